"""Lessons from Bambi: a formula such as "y ~ x + (1 | g)", or a `bambi.Model`.

A formula can call Python. So it comes only from the caller, and never from a file that is read.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from pointpost.common.errors import InputError, unknown
from pointpost.core.lesson import Lesson
from pointpost.core.points import CENTRED

FUNCTIONS = {"np": np, "log": np.log, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs}
ORDINAL = ("cumulative", "sratio")


def is_formula(model: Any) -> bool:
    return isinstance(model, str) and "~" in model


def is_bambi(model: Any) -> bool:
    return any(kind.__module__.startswith("bambi.") for kind in type(model).__mro__)


def from_bambi(model: Any) -> Lesson:
    name = str(model.formula.main)
    return Lesson(_in_pymc(model), name, name, predict=_mean_of(model))


def from_formula(
    formula: str, family: str = "gaussian", link: str | None = None, **others: Any
) -> Lesson:
    """It reads only the columns that the formula names."""
    try:
        from bambi.defaults.families import BUILTIN_FAMILIES
        from formulae import model_description
    except ImportError:
        raise InputError("A formula needs Bambi: install pointpost's `formulas` extra.") from None
    for name in others:
        raise unknown("setting of a formula named", name, ["family", "link"])
    if family not in BUILTIN_FAMILIES:
        raise unknown("family", family, BUILTIN_FAMILIES)
    try:
        described = model_description(formula)
        columns = sorted(described.var_names)
    except Exception as error:  # its parser has many kinds
        raise InputError(f"The formula {formula!r} cannot be read: {error}") from None
    if described.response is None:
        raise InputError(f"The formula {formula!r} has no response before its ~.")
    return Lesson(
        Formula(formula, described.response.term.name),
        formula,
        formula,
        settings={"family": family, "link": link},
        reads=tuple(columns),
        one_design=True,
        predict=BUILTIN_FAMILIES[family]["likelihood"]["parent"],
    )


@dataclass(frozen=True)
class Formula:
    """A function from a DataFrame to its model."""

    text: str
    response: str

    def __call__(self, data: pd.DataFrame, family: str, link: str | None) -> pm.Model:
        import bambi

        if family in (*ORDINAL, "categorical") and self.response in data:
            data = data.assign(**{self.response: _as_classes(data[self.response], family)})
        try:
            with _quietly():
                model = bambi.Model(
                    self.text, data, family=family, link=link, extra_namespace=FUNCTIONS
                )
                return _in_pymc(model)
        except Exception as error:  # the formula's own Python may raise anything
            raise InputError(f"Bambi cannot build {self.text!r} as {family}: {error}") from error


def _as_classes(response: pd.Series, family: str) -> pd.Series:
    if isinstance(response.dtype, pd.CategoricalDtype) and response.cat.ordered:
        return response
    if family in ORDINAL and not pd.api.types.is_numeric_dtype(response):
        raise InputError(
            f"The family {family} needs the order of the levels of {response.name!r}, and the "
            "alphabet's may be wrong. Number them 1, 2, 3, …, or give an ordered Categorical."
        )
    return response.astype(pd.CategoricalDtype(sorted(response.unique()), ordered=True))


def _in_pymc(model: Any) -> pm.Model:
    """Bambi samples an intercept for centred predictors, and reports the one for the raw ones."""
    from bambi.backend import PyMCModel

    shifted = {
        name: part.intercept_term
        for name, part in model.conditional_parameters.items()
        if model.center_predictors and part.intercept_term and part.common_terms
    }
    states = {name: dict(vars(term)) for name, term in shifted.items()}
    labels = {name: term.alias or term.name for name, term in shifted.items()}
    backend = PyMCModel()
    try:
        for name, term in shifted.items():
            term.alias = labels[name] + CENTRED
        with _quietly():
            backend.build(model)
    finally:
        for name, term in shifted.items():
            term.__dict__ = states[name]  # the user's model is left as it was

    built: pm.Model = backend.model
    for name, label in labels.items():
        part, centred = backend.components[name], built[label + CENTRED]
        slopes = [built[term.alias or term.name] for term in part.component.common_terms.values()]
        columns = pt.concatenate([each.reshape((-1, *centred.shape)) for each in slopes])
        shift = pt.dot(part.design_matrix_without_intercept.mean(axis=0), columns)
        dims = built.named_vars_to_dims.get(centred.name)
        pm.Deterministic(label, centred - shift, model=built, dims=dims)
    return built


def _mean_of(model: Any) -> str:
    parent = model.family.likelihood.parent
    return str(model.conditional_parameters[parent].alias or parent)


@contextmanager
def _quietly() -> Iterator[None]:
    logger = logging.getLogger("bambi")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.Pandas4Warning)  # Bambi's to mend
            yield
    finally:
        logger.setLevel(level)
