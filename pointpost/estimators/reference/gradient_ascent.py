"""Plain gradient ascent from a chosen start, with every step kept for teaching.

θ ← θ + rate × the mean gradient of a row
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core import examples
from pointpost.core.fit import Fit, Verdict, wald
from pointpost.core.points import Point
from pointpost.core.solutions import Concave
from pointpost.estimators.shared.modes import history_table
from pointpost.estimators.shared.targets import Target

type Objective = Callable[[Array], tuple[float, Array, float]]  # value, gradient, log prior

METHOD = "gradient ascent"
ARRIVED = 0.01  # standard errors from the verified answer
RELATIVE_STEP = 1e-6  # of central differences


def ascend(
    target: Target, solution: object, best: Fit, start: Point | None, steps: int, rate: float | None
) -> Fit:
    """Without a `rate`, each step is made to gain. The verdict comes from `best`, the reference."""
    problem, objective = target.problem, _objective(target, solution)
    if objective is None:
        reason = "Plain gradient ascent needs a smooth objective and untied parameters."
        return target.decline(Verdict("not-applicable", reason), "gradient")

    point, n, size = _start(target, solution, start), len(problem), rate or 1.0
    value, gradient, log_prior = objective(point)
    path = [(point, value - log_prior, value)]
    for _ in range(steps):
        trial = objective(point + size * gradient / n)
        while rate is None and size > 0 and not _gains_enough(trial[0], value, size / n, gradient):
            size /= 2
            trial = objective(point + size * gradient / n)
        if not np.isfinite(trial[0]):
            break
        point, (value, gradient, log_prior) = point + size * gradient / n, trial
        path.append((point, value - log_prior, value))
        size = rate or 2 * size

    free, likelihoods, heights = (np.array(column) for column in zip(*path, strict=True))
    points = problem.flatten_many(problem.layout.free.split(free))
    columns = {"log_likelihood": likelihoods}
    if target.prior:
        columns["log_posterior"] = heights
    fit = replace(best, method=METHOD, history=history_table(problem.layout, points, columns))
    if best.status == "no-maximum":
        return fit
    fit = replace(fit, values=wald(points[-1], best.sd), log_likelihood=float(likelihoods[-1]))
    if best.status == "ok" and (np.abs(points[-1] - best.estimate) <= ARRIVED * best.sd).all():
        return replace(fit, reason=f"Within {ARRIVED} standard errors of the verified maximum.")
    reason = f"After {len(path) - 1} steps the ascent has not reached the maximum. Give it more."
    return replace(
        fit, status="not-converged", reason=reason, values=wald(points[-1], np.nan * best.sd)
    )


def _gains_enough(new: float, old: float, size: float, gradient: Array) -> bool:
    """Armijo's rule: half of what the slope promises, give or take rounding."""
    return bool(new >= old + size * (gradient @ gradient) / 2 - 1e-13 * abs(old))


def _start(target: Target, solution: object, start: Point | None) -> Array:
    problem, free = target.problem, target.problem.layout.free
    if start is not None:
        return free.join(target.read_start(start))
    if isinstance(solution, Concave):
        return np.zeros(free.size)
    if target.lesson_starts:
        return free.join(target.lesson_starts[0])
    if problem.lesson.example is not None:
        return free.join(examples.truth(problem.template))
    return free.join(problem.layout.split(problem.expand(target.space.start[None])[0]))


def _objective(target: Target, solution: object) -> Objective | None:
    if isinstance(solution, Concave):
        inverse = np.linalg.inv(solution.basis)

        def textbook(point: Array) -> tuple[float, Array, float]:
            value, gradient, _ = solution.derivatives(inverse @ point)
            return value, gradient @ inverse, solution.log_prior(inverse @ point)

        return textbook

    problem, free = target.problem, target.problem.layout.free
    if target.prior or problem.latent or any(v.simplex or v.symmetric for v in free.variables):
        return None

    def by_differences(point: Array) -> tuple[float, Array, float]:
        moves = np.diag(RELATIVE_STEP * (np.abs(point) + 1e-3))
        points = np.concatenate([point[None], point + moves, point - moves])
        x = problem.working_model[0].unconstrained(free.split(points))
        if not np.isfinite(x).all():
            return -np.inf, point, 0.0
        values = np.array([problem.uncompiled_log_likelihood(each) for each in x])
        ahead, behind = np.split(values[1:], 2)
        return values[0], (ahead - behind) / (2 * moves.diagonal()), 0.0

    return by_differences
