"""From a maximum of a density to a `Fit`, with standard errors on the natural scale."""

import numpy as np
import pandas as pd

from pointpost.common.arrays import Array
from pointpost.core.fit import SOUND, Fit, Verdict, wald
from pointpost.core.layout import Layout
from pointpost.core.points import Point
from pointpost.engine.optimise.local import local_maximum
from pointpost.engine.optimise.newton import ITERATIONS
from pointpost.engine.optimise.objective import Maximum
from pointpost.engine.optimise.search import SAME_HEIGHT, Maxima
from pointpost.estimators.shared.reasons import verdict
from pointpost.estimators.shared.targets import Target

DELTA_STEP = 1e-3  # standard errors, for the derivative of the map to the natural scale
RUN_AWAY = 1e15  # times the start's size: such a value is only where a search gave up
SAME_DENSITY = 1e-4  # of a point as it is shown, and as it was found


def search(target: Target, start: Point | None, steps: int | None) -> tuple[Maximum, Verdict]:
    """The target's best, unless the user chose where one search starts or how long it runs."""
    if start is None and steps is None:
        found = target.maxima
        return found.top, target.judge_integral(verdict(target, found))

    best = None if target.single_peaked else target.maxima.top  # it settles any integral's rule
    x = target.starts[0] if start is None else target.unconstrained(target.read_start(start))
    limit = ITERATIONS if steps is None else steps
    end = local_maximum(target.density, x, target.space, iterations=limit)
    if end.status in SOUND and best is not None:
        gap = best.value - end.value
        if gap > SAME_HEIGHT:
            reason = (
                f"This is a local maximum: another start ends {gap:.3g} higher. Leave start out."
            )
            return end, Verdict("not-converged", reason)
    return end, verdict(target, Maxima(end))


def at_maximum(target: Target, top: Maximum, judged: Verdict, method: str) -> Fit:
    problem = target.problem
    if judged.status == "no-maximum" or top.cause == "undefined":
        return target.decline(judged, method)
    moves = DELTA_STEP * top.factor.T if judged.status in SOUND else top.factor.T[:0]
    x = _shown_point(target, top)
    values = target.expand(np.concatenate([x[None], x + moves, x - moves]), top.x)
    if judged.status not in SOUND and _has_run_away(target, values[0]):
        reason = judged.reason.replace(" One point of the ridge is shown.", "")
        return target.decline(Verdict(judged.status, reason), method)
    values = problem.layout.near(values, values[0])
    if problem.components:
        order = problem.components.numbering(values[0], _delta_method(values), problem.pivot)
        values = problem.rederived(values[:, order])
    sd = _delta_method(values)
    if judged.status in SOUND and (of_effects := target.effect_errors(top, x)) is not None:
        sd = np.where(problem.layout.latent, of_effects, sd)
    rounding = 1e-15 / DELTA_STEP * np.abs(values[0]) * problem.layout.derived
    sd[sd <= rounding] = np.nan  # held at an edge or a kink, or a constant
    return Fit(
        problem.layout,
        judged.status,
        judged.reason,
        method,
        wald(values[0], sd),
        log_likelihood=float(target.log_likelihoods(top.x[None])[0]),
        history=_history(target, top) if target.effort.history and top.trail else None,
    )


def history_table(layout: Layout, points: Array, columns: dict[str, Array]) -> pd.DataFrame:
    """One row for each of `points` (steps, size), after `columns`."""
    labels = [f"{label} (parameter)" if label in columns else label for label in layout.labels]
    return pd.DataFrame(np.column_stack([*columns.values(), points]), columns=[*columns, *labels])


def _history(target: Target, top: Maximum) -> pd.DataFrame:
    problem = target.problem
    heights, points = (np.array(column) for column in zip(*top.trail, strict=True))
    columns = {"log_likelihood": target.log_likelihoods(points) if target.prior else heights}
    if target.prior:
        columns["log_posterior"] = heights
    if not problem.latent:
        return history_table(problem.layout, problem.expand(points), columns)
    shown = problem.layout.without_latent
    values = problem.for_points.natural(target.joint_points(points, top.x), list(shown.slices))
    return history_table(shown, shown.join(values), columns)


def _shown_point(target: Target, top: Maximum) -> Array:
    """Exactly on its edges, unless that loses something, as when a huge value makes up for one."""
    if top.exact is None:
        return top.x
    nearly = top.x + (top.exact - top.x) / 100  # where the density can still be evaluated
    value = target.density.many(nearly[None])[0][0]
    return top.x if abs(value - top.value) > SAME_DENSITY and np.isfinite(value) else top.exact


def _has_run_away(target: Target, values: Array) -> bool:
    start = target.problem.expand(target.joint_space.start[None])[0]
    return not (np.abs(values) < RUN_AWAY * (1 + np.nan_to_num(np.abs(start)).max())).all()


def _delta_method(values: Array) -> Array:
    """From a point, then steps ahead along the covariance's factor, then steps behind.

    At a maximum this gives exactly the natural scale's observed information.
    """
    ahead, behind = np.split(values[1:], 2)
    return np.asarray(np.linalg.norm(ahead - behind, axis=0) / (2 * DELTA_STEP))
