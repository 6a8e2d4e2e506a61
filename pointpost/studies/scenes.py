"""Predictions on a grid, for the picture of a regression, a classifier or a mixture."""

from collections.abc import Mapping

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.fit import TAILS, Fit
from pointpost.core.pointwise import Pointwise
from pointpost.core.predictions import NewRows, at_rows
from pointpost.core.problem import Problem
from pointpost.core.records import Scene
from pointpost.tables.rows import Rows

LINE_POINTS, MAP_POINTS = 120, 48  # along each axis
BAND_DRAWS = 200
BAND_NUMBERS = 20_000_000  # draws × grid points × outputs × columns


def scene(problem: Problem, fits: Mapping[str, Fit], posterior: str | None) -> Scene | None:
    """Along the one or two columns that say most about the response."""
    lesson, schema = problem.lesson, problem.schema
    if not isinstance(problem.table, Rows) or lesson.predict is None:
        return None
    if lesson.family == "groups":  # nothing lies between two groups: its picture is their shrinkage
        return None
    rows, is_mixture = problem.table.take(Pointwise(problem).index), lesson.family == "mixture"
    # A mixture of coins or of waiting times is drawn along its response.
    of_response = is_mixture and schema.response is not None
    table = rows.y[:, None] if of_response else rows.x
    names = (str(schema.response),) if of_response else schema.columns
    usable = {
        name: fit
        for name, fit in fits.items()
        if np.isfinite(fit.estimate).all() and (fit.draws is None or name == posterior)
    }
    if not (usable and table.shape[1]):
        return None
    shown = _telling(table, rows.y, lesson.family)
    axes = (_response_axis(rows),) if of_response else _axes(table[:, shown])

    def at(values: Array) -> NewRows:
        """Rows with `values` in the shown columns, and typical values in the others."""
        if of_response:
            x = np.tile(np.ceil(np.median(rows.x, axis=0)), (len(values), 1))
            return at_rows(problem, Rows(values[:, 0], x))
        x = np.tile(rows.x.mean(axis=0), (len(values), 1))
        x[:, shown] = values
        return at_rows(problem, Rows(np.zeros(len(x)), x))

    shape, own = tuple(map(len, axes)), at_rows(problem, rows)
    grid = at(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes)))
    columns, outputs = (
        tuple(names[j] for j in shown),
        tuple(map(str, grid.outputs or [schema.response])),
    )
    made = Scene(columns, axes, outputs, table[:, shown], rows.y.copy(), {}, {}, {}, {}, {})
    numbers = len(grid.index) * len(outputs) * table.shape[1]
    count = np.clip(BAND_NUMBERS // numbers, 10, BAND_DRAWS)
    for name, fit in usable.items():
        sample = (fit.estimate if fit.draws is None else fit.draws).reshape(-1, fit.layout.size)
        sample = sample[:: max(1, len(sample) // count)]
        each = grid.each(fit.layout.split(sample)).reshape(len(sample), *shape, -1)
        made.mean[name] = each.mean(axis=0)
        if fit.draws is not None:
            made.lower[name], made.upper[name] = np.quantile(each, TAILS, axis=0)
        if lesson.family == "regression":  # the mean line is exactly the line of the mean
            made.mean[name] = grid.each(fit.layout.split(fit.estimate[None])).T
        if is_mixture:
            made.membership[name] = own.average(fit.layout.split(sample))
        if is_mixture and table.shape[1] == 1:
            totals = [grid.bound.likelihood_terms(x)[0] for x in problem.unconstrained(sample)]
            made.density[name] = (each * np.exp(totals)[..., None]).mean(axis=0)
    if lesson.family == "regression":
        fit = usable.get(posterior or "") or next(iter(usable.values()))
        p = fit.layout.split(fit.estimate[None])
        made.response[:] += (at(made.points).each(p) - own.each(p))[0]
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


def _response_axis(rows: Rows) -> Array:
    """Counts up to the usual number of trials, or waiting times from 0 to short of the longest."""
    if rows.x.size:
        return np.unique(np.linspace(0, np.ceil(np.median(rows.x)), LINE_POINTS).round())
    return np.linspace(0, 1.15 * np.quantile(rows.y, 0.97) or 1, LINE_POINTS)
