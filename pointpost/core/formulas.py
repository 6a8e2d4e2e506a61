"""Lessons from Bambi: a formula such as "y ~ x + (1 | g)", or a `bambi.Model`.

A formula can call Python. So it comes only from the caller, and never from a file that is read.
"""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from pointpost import tables
from pointpost.common import limits
from pointpost.common.errors import InputError, unknown
from pointpost.core.lesson import Lesson
from pointpost.core.points import CENTRED
from pointpost.core.template import Template
from pointpost.tables.rows import Needs, Schema

FUNCTIONS = {"np": np, "log": np.log, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs}
ORDINAL = ("cumulative", "sratio")


def is_formula(model: Any) -> bool:
    return isinstance(model, str) and "~" in model


def is_bambi(model: Any) -> bool:
    return any(kind.__module__.startswith("bambi.") for kind in type(model).__mro__)


def from_bambi(model: Any) -> Lesson:
    name, response, notes = str(model.formula.main), model.response_term, []
    if model.family.name == "bernoulli" and response.categorical:
        notes.append(f"In {response.name}, Bambi counts {response.success!r} as 1.")
    return Lesson(_in_pymc(model), name, name, predict=_mean_of(model), notes=tuple(notes))


def from_formula(
    formula: str, family: str = "gaussian", link: str | None = None, **others: Any
) -> Lesson:
    """It reads only the columns that the formula names."""
    try:
        import bambi  # noqa: F401
        from formulae import model_description
    except ImportError:
        raise InputError("A formula needs Bambi: install pointpost's `formulas` extra.") from None
    for name in others:
        raise unknown("setting of a formula named", name, ["family", "link"])
    try:
        described = model_description(formula)
        if described.response is None:
            raise ValueError("it has no response before its ~.")
        response, predictors = _columns([described.response]), _columns(described.terms)
        factors = _columns(term.factor for term in described.group_terms)
    except Exception as error:  # its parser has many kinds
        raise InputError(f"The formula {formula!r} cannot be read: {error}") from None
    only_in_response = tuple(name for name in response if name not in predictors)
    return Lesson(
        Formula(formula, described.response.term.name, only_in_response, factors),
        formula,
        formula,
        settings={"family": family, "link": link},
        reads=(*only_in_response, *predictors),
        one_design=True,
        predict=_parent_of(family),
    )


def on_table(lesson: Lesson, schema: Schema, frame: pd.DataFrame) -> Template:
    """A formula's lesson, tied to the table that sets its levels, scales, knots and priors."""
    formula, family = lesson.build, lesson.settings["family"]
    frame = frame.set_axis(list(lesson.reads), axis="columns")  # as the formula spells them
    if formula.response in frame:  # and is not a call, such as log(y)
        response = frame[formula.response]
        if family in (*ORDINAL, "categorical"):
            frame[formula.response] = _as_classes(response, family)
        elif family == "bernoulli":
            frame[formula.response], notes = _as_outcomes(response, schema.source)
            schema = replace(schema, notes=(*schema.notes, *notes))
        elif not pd.api.types.is_numeric_dtype(response):
            raise InputError(
                f"The family {family} takes numbers, and column {formula.response!r} of "
                f"{schema.source} does not hold them. For labels, choose the family bernoulli or "
                "categorical."
            )
    tied = replace(lesson, build=replace(formula, table=frame), predict=_parent_of(family))
    return Template(tied, frame, schema)


@dataclass(frozen=True, eq=False)
class Formula:
    """A function from a DataFrame to its model."""

    text: str
    response: str
    only_in_response: tuple[str, ...]  # columns
    factors: tuple[str, ...]  # the columns that follow a bar
    table: pd.DataFrame | None = None  # the whole one

    def __call__(self, data: pd.DataFrame, family: str, link: str | None) -> pm.Model:
        import bambi

        table = data if self.table is None else self.table
        for name in self.factors:
            _check_levels(data, name)
        try:
            with _quietly():
                model = bambi.Model(
                    self.text, table, family=family, link=link, extra_namespace=FUNCTIONS
                )
                if not data.equals(table):
                    _move_to(model, data)
                return _in_pymc(model)
        except KeyError as error:
            raise InputError(f"In {self.text!r}, Bambi does not know the name {error}.") from error
        except Exception as error:  # the formula's own Python may raise anything
            raise InputError(f"Bambi cannot build {self.text!r} as {family}: {error}") from error

    def with_any_response(self, new: pd.DataFrame) -> pd.DataFrame:
        """Rows to predict, with the first fitted row's response, which is sure to be valid."""
        assert self.table is not None
        first = self.table[list(self.only_in_response)].iloc[np.zeros(len(new), dtype=int)]
        return new.assign(**{name: first[name].array for name in self.only_in_response})


def _columns(terms: Iterable[Any]) -> tuple[str, ...]:
    """The parser gives each number in a call an empty name."""
    return tuple(sorted({name for term in terms for name in term.var_names} - {""}))


def _parent_of(family: str) -> str:
    """The name of the likelihood's parameter that the formula describes."""
    from bambi.defaults.families import BUILTIN_FAMILIES

    if not isinstance(family, str) or family not in BUILTIN_FAMILIES:
        raise unknown("family", family, BUILTIN_FAMILIES)
    return str(BUILTIN_FAMILIES[family]["likelihood"]["parent"])


def _check_levels(data: pd.DataFrame, factor: str) -> None:
    """Bambi makes a dense matrix with a column for each group."""
    levels = data[factor].nunique()
    if len(data) * levels > limits.CELLS:
        raise InputError(
            f"A formula's rows times its groups may be at most {limits.CELLS:,}, and {factor!r} "
            f"has {levels:,} groups in {len(data):,} rows. Write the model in PyMC instead."
        )


def _as_classes(response: pd.Series, family: str) -> pd.Series:
    if isinstance(response.dtype, pd.CategoricalDtype) and response.cat.ordered:
        return response.cat.remove_unused_categories()
    if family in ORDINAL and not pd.api.types.is_numeric_dtype(response):
        raise InputError(
            f"The family {family} needs the order of the levels of {response.name!r}, and the "
            "alphabet's may be wrong. Number them 1, 2, 3, …, or give an ordered Categorical."
        )
    return response.astype(pd.CategoricalDtype(sorted(response.unique()), ordered=True))


def _as_outcomes(response: pd.Series, source: str) -> tuple[pd.Series, tuple[str, ...]]:
    """0 and 1 as the logistic lesson has them, and a note. Bambi would count "no" as the 1."""
    try:
        schema, rows = tables.select(response.to_frame(), Needs("binary", None))
    except InputError as error:
        raise InputError(str(error).replace("the DataFrame", source, 1)) from None
    return pd.Series(rows.y.astype("int64"), response.index), schema.notes


def _move_to(model: Any, rows: pd.DataFrame) -> None:
    """Give a Bambi model other rows. Only the groups' levels are found afresh.

    A model built from those rows would have its own baseline levels, scales, knots and priors, so
    that a parameter of the same name would mean something else.
    """
    from formulae.terms import Intercept

    [part] = model.conditional_parameters.values()
    design = part.design
    design.response.term.set_type(rows, design.env)
    design.response.term.set_data()
    for term in design.common.terms.values() if design.common else []:
        term.data = term.eval_new_data(rows)
    for common in [*part.common_terms.values(), *part.offset_terms.values()]:
        common.data = common.term.data.reshape(len(rows), *common.data.shape[1:])
    for effects in part.group_specific_terms.values():
        term, whole = effects.term, effects.term.expr
        term.expr = Intercept()  # so that only the factor is read again
        term.set_type(rows, design.env)
        term.set_data(True)
        term.expr, term.kind, whole.data = whole, whole.kind, whole.eval_new_data(rows)
        effects.data = term.eval_new_data(rows)
        effects.group_index = term.factor.data.argmax(axis=1)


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
    for name, part in model.conditional_parameters.items():
        if not part.is_parent:  # it has a value for each row, and is not a parameter to report
            built.deterministics.remove(built[part.alias or name])
    if model.family.name in ORDINAL:
        _show_class_probabilities(built, _mean_of(model))
    return built


def _show_class_probabilities(built: pm.Model, name: str) -> None:
    """Under that name Bambi keeps one chance for each threshold, and not for each class."""
    [response], at_thresholds = built.observed_RVs, built.named_vars.pop(name)
    built.deterministics.remove(at_thresholds)
    at_thresholds.name = None
    [probabilities] = response.owner.op.dist_params(response.owner)
    pm.Deterministic(name, probabilities, model=built, dims=built.named_vars_to_dims.pop(name))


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
            warnings.filterwarnings("ignore", "The intercept is omitted in ordinal families")
            yield
    finally:
        logger.setLevel(level)
