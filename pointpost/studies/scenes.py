"""Predictions on a grid, for the picture of a regression, a classifier or a mixture."""

from collections.abc import Mapping

import numpy as np

from pointpost.core.fit import TAILS, Fit
from pointpost.core.lesson import Lesson
from pointpost.core.records import Scene
from pointpost.core.template import LessonProblem
from pointpost.tables.rows import Array, Rows

LINE_POINTS, MAP_POINTS = 120, 48  # along each axis
BAND_DRAWS = 200
BAND_NUMBERS = 20_000_000  # draws × grid points × outputs × columns


def scene(problem: LessonProblem, fits: Mapping[str, Fit], posterior: str | None) -> Scene | None:
    """Along the one or two columns that say most about the response."""
    lesson, rows = problem.lesson, problem.checked_rows
    # A mixture of coins or of waiting times is drawn along its response.
    of_response = bool(lesson.exchangeable) and lesson.needs().response is not None
    table = rows.y[:, None] if of_response else rows.x
    names = (str(lesson.schema.response),) if of_response else lesson.schema.columns
    usable = {
        name: fit
        for name, fit in fits.items()
        if np.isfinite(fit.estimate).all() and (fit.draws is None or name == posterior)
    }
    if not (lesson.outputs() and usable and table.shape[1]):
        return None
    shown = _telling(table, rows.y, lesson.family)
    axes = (_response_axis(lesson, rows),) if of_response else _axes(table[:, shown])

    def at(values: Array) -> Rows:
        """Rows with `values` in the shown columns, and typical values in the others."""
        typical = np.ceil(np.median(rows.x, axis=0)) if of_response else rows.x.mean(axis=0)
        x = np.tile(typical, (len(values), 1))
        if not of_response:
            x[:, shown] = values
        return Rows(values[:, 0], x)

    shape = tuple(map(len, axes))
    grid = at(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes)))
    columns, outputs = tuple(names[j] for j in shown), tuple(map(str, lesson.outputs()))
    made = Scene(columns, axes, outputs, table[:, shown], rows.y.copy(), {}, {}, {}, {}, {})
    count = np.clip(BAND_NUMBERS // (len(grid) * len(outputs) * table.shape[1]), 10, BAND_DRAWS)
    for name, fit in usable.items():
        sample = (fit.estimate if fit.draws is None else fit.draws).reshape(-1, fit.layout.size)
        p = problem.layout.split(sample[:: max(1, len(sample) // count)])
        each = lesson.predict(p, grid)  # (draws, grid points, outputs)
        made.mean[name] = each.mean(axis=0).reshape(*shape, -1)
        if fit.draws is not None:
            band = np.quantile(each, TAILS, axis=0).reshape(2, *shape, -1)
            made.lower[name], made.upper[name] = band
        if lesson.family == "regression":  # the mean line is exactly the line of the mean
            made.mean[name] = lesson.predict(problem.layout.split(fit.estimate), grid)
        if lesson.exchangeable:
            made.membership[name] = lesson.average(p, rows)
        if lesson.exchangeable and table.shape[1] == 1:
            total = np.exp(lesson.log_density(p, grid))
            made.density[name] = (each * total[..., None]).mean(axis=0)
    if lesson.family == "regression":
        fit = usable.get(posterior or "") or next(iter(usable.values()))
        p = problem.layout.split(fit.estimate)
        made.response[:] += (lesson.predict(p, at(made.points)) - lesson.predict(p, rows))[:, 0]
    return made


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


def _response_axis(lesson: Lesson, rows: Rows) -> Array:
    """Counts up to the usual number of trials, or waiting times from 0 to short of the longest."""
    if lesson.needs().trials is not None:
        return np.unique(np.linspace(0, np.ceil(np.median(rows.x)), LINE_POINTS).round())
    return np.linspace(0, 1.15 * np.quantile(rows.y, 0.97) or 1, LINE_POINTS)
