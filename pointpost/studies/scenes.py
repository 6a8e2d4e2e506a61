"""Predictions on a grid, for the picture of a regression, a classifier or a mixture."""

from collections.abc import Mapping

import numpy as np

from pointpost.core.data import Array, Rows
from pointpost.core.fit import TAILS, Fit
from pointpost.core.lesson_problem import LessonProblem
from pointpost.core.records import Scene

LINE_POINTS, MAP_POINTS = 120, 56
BAND_DRAWS = 200
BAND_NUMBERS = 20_000_000  # draws × grid points × outputs × columns


def scene(problem: LessonProblem, fits: Mapping[str, Fit], posterior: str | None) -> Scene | None:
    """Along the one or two columns that say most about the response."""
    lesson, rows = problem.lesson, problem.checked_rows
    of_response = bool(lesson.exchangeable) and lesson.needs().response is not None
    usable = {name: fit for name, fit in fits.items() if np.isfinite(fit.estimate).all()}
    if not (lesson.outputs() and usable and (of_response or rows.x.shape[1])):
        return None
    table, names = (
        (rows.y[:, None], (str(lesson.schema.response),))
        if of_response
        else (rows.x, lesson.schema.columns)
    )
    shown = _telling(table, rows.y, lesson.family)
    axes = _axes(table[:, shown])
    if lesson.needs().trials is not None:
        axes = (np.unique(np.linspace(0, np.median(rows.x), LINE_POINTS).round()),)
    elif of_response:
        axes = (np.linspace(0, axes[0][-1], LINE_POINTS),)

    def at(values: Array) -> Rows:
        """Rows with `values` in the shown columns, and typical values in the others."""
        x = np.tile(
            np.ceil(np.median(rows.x, axis=0)) if of_response else rows.x.mean(axis=0),
            (len(values), 1),
        )
        if not of_response:
            x[:, shown] = values
        return Rows(values[:, 0], x)

    shape = tuple(map(len, axes))
    grid = at(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes)))
    result = Scene(
        tuple(names[j] for j in shown),
        axes,
        tuple(map(str, lesson.outputs())),
        table[:, shown],
        rows.y.copy(),
        {},
        {},
        {},
        {},
        {},
    )
    count = np.clip(
        BAND_NUMBERS // (len(grid) * len(result.outputs) * table.shape[1]), 10, BAND_DRAWS
    )
    for name, fit in usable.items():
        sample = (
            fit.estimate[None] if fit.draws is None else fit.draws.reshape(-1, len(fit.estimate))
        )
        p = problem.layout.split(sample[:: max(1, len(sample) // count)])
        each = lesson.predict(p, grid)
        result.mean[name] = each.mean(axis=0).reshape(*shape, -1)
        if fit.draws is not None:
            result.lower[name], result.upper[name] = np.quantile(each, TAILS, axis=0).reshape(
                2, *shape, -1
            )
        if lesson.exchangeable:
            result.membership[name] = lesson.average(p, rows)
            if table.shape[1] == 1:
                result.density[name] = (each * np.exp(lesson.log_density(p, grid))[..., None]).mean(
                    axis=0
                )
    if lesson.family == "regression":
        p = problem.layout.split(
            usable[posterior if posterior in usable else next(iter(usable))].estimate
        )
        result.response[:] += (lesson.predict(p, at(result.points)) - lesson.predict(p, rows))[:, 0]
    return result


def _telling(table: Array, y: Array, family: str) -> list[int]:
    """The columns most related to the response, in their own order. Constant ones come last."""
    z = np.nan_to_num((table - table.mean(axis=0)) / table.std(axis=0))
    if family == "regression":
        return [int(np.abs((y - y.mean()) @ z).argmax())]
    between = sum(z[y == k].sum(axis=0) ** 2 / (y == k).sum() for k in np.unique(y))
    strength = np.round(between, 6) + z.any(axis=0)
    return sorted(np.argsort(-strength, kind="stable")[:2].tolist())


def _axes(points: Array) -> tuple[Array, ...]:
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.where(high > low, 0.15 * (high - low), np.abs(high) * 0.1 + 1)
    count = LINE_POINTS if points.shape[1] == 1 else MAP_POINTS
    return tuple(np.linspace(low - margin, high + margin, count).T)
