"""Calling a lesson's function, and making sure that what it returns can be used."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from pymc.model.core import MODEL_MANAGER

from pointpost.common import limits
from pointpost.common.errors import InputError, unknown
from pointpost.core.lesson import Lesson, call
from pointpost.engine.compile import refusals
from pointpost.engine.compile.bound import BoundModel
from pointpost.tables.rows import Rows

type Table = Rows | pd.DataFrame | None  # None for a model that holds its own data


def build(lesson: Lesson, table: Table, settings: Mapping[str, Any]) -> pm.Model:
    """The lesson's model of `table`."""
    refusals.check_precision()
    model = lesson.build
    if not isinstance(model, pm.Model):
        with _no_enclosing_model():
            model = _called(lesson, table, settings)
    if not isinstance(model, pm.Model):
        raise InputError(f"{lesson.name} must return a pm.Model, not {type(model).__name__}.")
    if not model.free_RVs:
        raise InputError(f"{lesson.name} has no free variable to estimate.")
    _check_names(lesson, model)
    _check_size(lesson, model)
    return model


def check_counts(frame: pd.DataFrame, bound: BoundModel) -> None:
    """PyMC rounds a column down without a word, if its distribution takes whole numbers."""
    for rv, held in zip(bound.graph.model.observed_RVs, bound.observed, strict=True):
        if held.dtype.kind == "f" or held.shape != (len(frame),):
            continue
        columns = [column.to_numpy() for _, column in frame.select_dtypes(["number", bool]).items()]
        if any(np.array_equal(column, held) for column in columns):
            continue
        for name, column in frame.select_dtypes(["float64", "float32"]).items():
            if np.array_equal(np.trunc(column), held):
                example = column[column % 1 != 0].iloc[0]
                raise refusals.fractions(f"{rv.name} (column {name!r})", example)


def _called(lesson: Lesson, table: Table, settings: Mapping[str, Any]) -> Any:
    if table is None:
        return lesson.build()
    if isinstance(table, Rows):
        return call(lesson.build, settings, table)
    try:
        return call(lesson.build, settings, table.reset_index(drop=True))
    except KeyError as error:
        if not error.args or not isinstance(error.args[0], str) or error.args[0] in table:
            raise
        raise unknown("column", error.args[0], map(str, table)) from error
    except pm.exceptions.ShapeError as error:
        raise InputError(f"The observed values have the wrong shape: {error}") from error


@contextmanager
def _no_enclosing_model() -> Iterator[None]:
    """Inside `with pm.Model():`, a new model would add its variables to that one."""
    enclosing, MODEL_MANAGER.active_contexts = MODEL_MANAGER.active_contexts, []
    try:
        yield
    finally:
        MODEL_MANAGER.active_contexts = enclosing


def _check_names(lesson: Lesson, model: pm.Model) -> None:
    for what, given, known in [
        ("Potential", lesson.potentials, model.potentials),
        ("Deterministic", filter(None, [lesson.predict]), model.deterministics),
    ]:
        for name in given:
            if name not in [variable.name for variable in known]:
                raise unknown(what, name, [variable.name for variable in known])


def _check_size(lesson: Lesson, model: pm.Model) -> None:
    """From the dims alone, so that nothing too large is ever evaluated."""
    size = 0
    for rv in model.free_RVs:
        dims = model.named_vars_to_dims.get(rv.name) or ()
        size += int(np.prod([len(model.coords.get(dim) or [0]) for dim in dims]))
    if size > limits.PARAMETERS:
        raise InputError(
            f"{lesson.name} has {size:,} parameters, and the limit is {limits.PARAMETERS:,}."
        )
