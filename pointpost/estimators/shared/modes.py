"""From a maximum of a density to a `Fit`, with standard errors on the natural scale."""

import numpy as np
import pandas as pd

from pointpost.common.arrays import Array
from pointpost.core.fit import Fit, Verdict, wald
from pointpost.core.layout import Layout
from pointpost.core.points import Point
from pointpost.engine.optimise.local import Summit
from pointpost.engine.optimise.search import Mode, limited_search
from pointpost.estimators.shared.targets import Target

DELTA_STEP = 1e-3  # standard errors, for the derivative of the map to the natural scale


def maxima_from(target: Target, start: Point | None, steps: int | None) -> Mode:
    """The target's own, unless the user chose where one search starts or how long it runs."""
    if start is None and steps is None:
        return target.maxima
    x = target.starts[0] if start is None else target.unconstrained(target.read_start(start))
    return limited_search(target.density, target.space, x, steps)


def at_maximum(target: Target, top: Summit, judged: Verdict, method: str) -> Fit:
    problem = target.problem
    if judged.status == "no-maximum" or top.cause == "start":
        return target.decline(judged, method)
    moves = DELTA_STEP * top.factor.T if judged.status == "ok" else top.factor.T[:0]
    x = top.x if top.exact is None else top.exact
    values = problem.expand(np.concatenate([x[None], x + moves, x - moves]))
    if problem.components:
        order = problem.components.numbering(values[0], _delta_method(values), problem.pivot)
        values = problem.rederived(values[:, order])
    sd = _delta_method(values)
    rounding = 1e-15 / DELTA_STEP * np.abs(values[0]) * problem.layout.derived
    sd[sd <= rounding] = np.nan  # held at an edge or a kink, or a constant

    history = None
    if target.effort.history:
        heights, points = (np.array(column) for column in zip(*top.trail, strict=True))
        columns = {"log_likelihood": problem.likelihood.many(points)[0]}
        if target.prior:
            columns["log_posterior"] = heights
        history = history_table(problem.layout, problem.expand(points), columns)
    return Fit(
        problem.layout,
        judged.status,
        judged.reason,
        method,
        wald(values[0], sd),
        log_likelihood=problem.likelihood(top.x)[0],
        history=history,
    )


def history_table(layout: Layout, points: Array, columns: dict[str, Array]) -> pd.DataFrame:
    """One row for each of `points` (steps, size), after `columns`."""
    labels = [f"{label} (parameter)" if label in columns else label for label in layout.labels]
    return pd.DataFrame(np.column_stack([*columns.values(), points]), columns=[*columns, *labels])


def _delta_method(values: Array) -> Array:
    """From a point, then steps ahead along the covariance's factor, then steps behind.

    At a maximum this gives exactly the natural scale's observed information.
    """
    ahead, behind = np.split(values[1:], 2)
    return np.asarray(np.linalg.norm(ahead - behind, axis=0) / (2 * DELTA_STEP))
