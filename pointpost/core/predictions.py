"""Predictions: the lesson's `predict` Deterministic, at new rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pointpost import tables
from pointpost.common.arrays import Array, Parameters
from pointpost.common.errors import InputError
from pointpost.common.words import joined
from pointpost.core import row_tests
from pointpost.core.formulas import Formula
from pointpost.core.lesson import Lesson
from pointpost.core.points import recentred
from pointpost.engine.compile.bound import BoundModel
from pointpost.tables import Reading
from pointpost.tables.rows import Rows

if TYPE_CHECKING:
    from pointpost.core.problem import Problem

AT_ONCE = 2_000_000  # draws × numbers in the data


@dataclass(frozen=True, eq=False)
class NewRows:
    """A model whose last `len(index)` rows are to be predicted."""

    lesson: Lesson
    bound: BoundModel
    index: pd.Index
    response: str | None = None
    rows: Rows | None = None

    def each(self, points: Parameters) -> Array:
        """(points, rows, ...), from the free variables, each (points, *shape)."""
        return self._evaluate(points, str(self.lesson.predict))

    def average(self, draws: Parameters) -> Array:
        """The posterior predictive. A row that the model describes favours the draws it fits."""
        count = len(next(iter(draws.values())))
        span = max(1, AT_ONCE // max(1, sum(np.size(array) for array in self.bound.data)))
        mean, log_mass = np.array(0.0), np.full(len(self.index), -np.inf)
        for at in range(0, count, span):
            some = {name: values[at : at + span] for name, values in draws.items()}
            each = self.each(some)
            log_weights = np.zeros(each.shape[:2])
            if self.lesson.evidence:
                log_weights = self._evaluate(some, self.lesson.evidence)
            total = np.logaddexp(log_mass, np.logaddexp.reduce(log_weights, axis=0))
            added = np.einsum("dr,dr...->...r", np.exp(log_weights - total), each)
            mean, log_mass = mean * np.exp(log_mass - total) + added, total
        return np.moveaxis(mean, -1, 0)

    @cached_property
    def outputs(self) -> list[Any] | None:
        """Names for the columns of a prediction. None if it is one number a row."""
        model, name = self.bound.graph.model, str(self.lesson.predict)
        if model[name].ndim == 1:
            return None
        dims = model.named_vars_to_dims.get(name) or [None]
        if (coords := model.coords.get(dims[-1])) and model[name].ndim == 2:
            return list(coords)
        start = self.bound.natural(self.bound.space.start[None], [name])[name]
        return list(range(math.prod(start.shape[2:])))

    def labelled(self, predictions: Array) -> Any:
        """A Series for one number a row, and otherwise a DataFrame."""
        if self.outputs is None:
            return pd.Series(predictions, self.index, name=self.response or self.lesson.predict)
        return pd.DataFrame(predictions.reshape(len(self.index), -1), self.index, self.outputs)

    def _evaluate(self, points: Parameters, name: str) -> Array:
        values = self.bound.derived(recentred(self.bound, points, points), [name])[name]
        return np.asarray(values[:, values.shape[1] - len(self.index) :], dtype=float)


def new_rows(problem: Problem, data: Any, reading: Reading) -> NewRows:
    """The rows of `data`, read as the fitted ones were."""
    lesson, needs = problem.lesson, problem.template.needs
    if lesson.predict is None and needs is not None:
        raise InputError(f"The {lesson.name} lesson has no response or components to predict.")
    if lesson.predict is None or problem.design is None:
        raise InputError(
            "To predict, your lesson must be a function of a DataFrame, and name a Deterministic "
            'with an entry for each row: pp.lesson(build, predict="mean"), or --set predict=mean. '
            "In place of a bambi.Model, give its formula and the data."
        )
    if needs is None:
        return _after_fitted_rows(problem, data, reading)
    if lesson.family == "mixture" and needs.response is not None:
        rows = tables.encode_rows(data, problem.schema, needs, reading)
        index = _index_of(data, len(rows))
    else:
        x, index = tables.encode(data, problem.schema, needs, reading)
        rows = Rows(np.zeros(len(x)), x)
    return replace(at_rows(problem, rows), index=index)


def at_rows(problem: Problem, rows: Rows) -> NewRows:
    bound, index = problem.template.bind(rows), pd.RangeIndex(len(rows))
    return NewRows(problem.lesson, bound, index, problem.schema.response, rows)


def _after_fitted_rows(problem: Problem, data: Any, reading: Reading) -> NewRows:
    """The user's function gets the fitted rows and then the new ones.

    Groups then keep their numbers. And if the new rows change what it makes of the fitted ones,
    as they do when it standardises, the fitted parameters would be on another scale.
    """
    fitted, name = problem.design, str(problem.lesson.predict)
    assert isinstance(fitted, pd.DataFrame)
    if isinstance(formula := problem.lesson.build, Formula):
        predictors = fitted.drop(columns=list(formula.only_in_response))
        new = formula.with_any_response(tables.read_like(data, predictors, reading))
    else:
        new = tables.read_like(data, fitted, reading)
    point = problem.layout.split(problem.expand(row_tests.generic_point(problem.bound)[None]))
    before = problem.bound.derived(point, [name])[name][0]
    if before.shape[:1] != (len(fitted),):
        raise InputError(f"{name} has the shape {before.shape}, and not an entry for each row.")

    def extended(stand_ins: Mapping[str, Any]) -> tuple[BoundModel, Array]:
        filled = new.assign(**stand_ins).astype({c: fitted[c].dtype for c in stand_ins})
        bound = problem.template.rebuild(pd.concat([fitted, filled[list(fitted)]]))
        if bound.space.shapes != problem.bound.space.shapes:
            raise InputError(
                f"With the new rows, {problem.lesson.name} has other parameters than were fitted. "
                "Do they hold a group or a level that the fitted rows lack?"
            )
        return bound, bound.derived(recentred(bound, point, point), [name])[name][0]

    absent = {str(c): fitted[c].unique() for c in fitted if c not in new}
    bound, after = extended({column: values[0] for column, values in absent.items()})
    if not row_tests.same([after[: len(fitted)]], [before]):
        raise InputError(
            f"{problem.lesson.name} works out {name} from all its rows together, as standardising "
            "does, so new rows would be on another scale than the fitted ones. Take the means and "
            "spreads outside the function, or pass them as settings."
        )

    def needed(columns: list[str]) -> bool:
        others = {c: values[-1] if c in columns else values[0] for c, values in absent.items()}
        return not row_tests.same([extended(others)[1][len(fitted) :]], [after[len(fitted) :]])

    if absent and needed(list(absent)):
        names = [repr(column) for column in absent if needed([column])] or list(absent)
        raise InputError(f"To predict {name}, the new rows need the column {joined(names)}.")
    if row_tests.independent(bound):
        few = bound.take(slice(len(fitted), None))
        if row_tests.holds(
            lambda: row_tests.same(
                [few.derived(recentred(few, point, point), [name])[name][0]], [after[len(fitted) :]]
            )
        ):
            bound = few
    return NewRows(problem.lesson, bound, _index_of(data, len(new)))


def _index_of(data: Any, count: int) -> pd.Index:
    return data.index if isinstance(data, pd.DataFrame | pd.Series) else pd.RangeIndex(count)
