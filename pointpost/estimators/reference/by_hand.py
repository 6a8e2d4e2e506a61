"""Plain EM and plain gradient ascent from a chosen start, with every step kept for teaching."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pointpost.core.fit import Fit, Verdict, no_fit, wald
from pointpost.core.points import Point
from pointpost.core.problem import Problem
from pointpost.core.solutions import Concave, EMSteps
from pointpost.core.template import LessonProblem
from pointpost.estimators.reference import em
from pointpost.estimators.reference.em_loop import Loop
from pointpost.estimators.reference.newton import history
from pointpost.tables.rows import Array

ARRIVED = 0.01  # standard errors from the verified answer
ASCENT = "gradient ascent"

type Slope = Callable[[Array], tuple[float, Array, float]]  # objective, gradient, log prior


def run(
    problem: Problem,
    best: Fit,
    prior: bool,
    method: str,
    start: Point | None,
    steps: int,
    rate: float | None,
) -> Fit:
    """The verdict comes from comparing the last step with `best`, the verified reference."""
    solution = problem.textbook_mode(prior)
    if isinstance(problem, LessonProblem):
        if method == "em" and isinstance(solution, EMSteps):
            return _em(problem, solution, best, prior, start, steps)
        if method == "gradient" and (slope := _slope(problem, solution, prior)):
            return _ascent(problem, slope, best, prior, start, steps, rate)
    reason = {
        "em": "EM needs a mixture lesson.",
        "gradient": "Plain gradient ascent needs a smooth objective and untied parameters.",
    }[method]
    return no_fit(problem.layout, Verdict("not-applicable", reason), method)


def _em(
    problem: LessonProblem,
    solution: EMSteps,
    best: Fit,
    prior: bool,
    start: Point | None,
    steps: int,
) -> Fit:
    loop = Loop(solution, problem.compressed)
    path = [loop.at(solution.inward(problem.read_start(start or {})))]
    while len(path) <= steps and path[-1].objective > -np.inf:
        path.append(loop.step(path[-1]))
    limit = em.finish(problem, loop, path[-1:])
    if path[-1].objective == -np.inf:
        fit = em.as_fit(problem, em.Ending("no-maximum", path, {}), solution, prior)
        return replace(
            fit,
            method=f"plain {fit.method}",
            reason=fit.reason.replace("every start", "this start"),
        )
    fit = em.as_fit(
        problem,
        replace(
            limit,
            status=limit.status.replace("no-maximum", "not-converged"),
            path=path,
            state=path[-1].state,
        ),
        solution,
        prior,
    )
    assert problem.components is not None
    assert fit.log_likelihood is not None
    fit = replace(
        fit,
        method=f"plain {fit.method}",
        values=fit.values[:, problem.components.ascending(fit.estimate)],
    )
    if not limit.path[-1].objective - path[-1].objective < ARRIVED**2 / 2:
        return _short(fit, f"After {steps} steps EM is still climbing.")
    top = loop.at(solution.inward(problem.layout.split(best.estimate))).objective
    if top > path[-1].objective + 1e-3:
        gap = top - path[-1].objective
        return _short(fit, f"EM stopped at a local optimum. Another start ends {gap:.3g} higher.")
    return fit


def _ascent(
    problem: LessonProblem,
    slope: Slope,
    best: Fit,
    prior: bool,
    start: Point | None,
    steps: int,
    rate: float | None,
) -> Fit:
    """θ ← θ + rate × the mean gradient of a row. Without a rate, each step is made to gain."""
    free, n = problem.layout.free, len(problem)
    lesson = problem.lesson
    if start is not None:
        point = free.join(problem.read_start(start))
    elif lesson.restarts:
        point = free.join(problem.random_starts()[0])
    else:
        point = free.join(lesson.example_truth()) * (lesson.family != "classifier")
    value, gradient, log_prior = slope(point)
    path, size = [(point, value - log_prior, value)], rate or 1.0
    for _ in range(steps):
        trial = slope(point + size * gradient / n)
        while (
            rate is None
            and not trial[0] >= value + size * (gradient @ gradient) / (2 * n) - 1e-13 * abs(value)
            and size > 1e-300
        ):
            size /= 2
            trial = slope(point + size * gradient / n)
        if not np.isfinite(trial[0]):
            break
        point, (value, gradient, log_prior) = point + size * gradient / n, trial
        path.append((point, value - log_prior, value))
        size = rate or 2 * size

    points = problem.flatten(free.split(np.array([row[0] for row in path])))
    columns = {"log_likelihood": [row[1] for row in path]}
    columns |= {"log_posterior": [row[2] for row in path]} if prior else {}
    fit = replace(best, method=ASCENT, history=history(problem, points, **columns))
    if best.status == "no-maximum":
        return fit
    fit = replace(fit, values=wald(points[-1], best.sd), log_likelihood=path[-1][1])
    arrived = np.abs(points[-1] - best.estimate) <= ARRIVED * best.sd
    if best.status == "ok" and arrived.all():
        return replace(fit, reason=f"Within {ARRIVED} standard errors of the verified maximum.")
    return _short(fit, f"After {len(path) - 1} steps the ascent has not reached the maximum.")


def _slope(problem: LessonProblem, solution: object, prior: bool) -> Slope | None:
    if isinstance(solution, Concave):
        inverse = np.linalg.inv(solution.basis)

        def textbook(point: Array) -> tuple[float, Array, float]:
            value, gradient, _ = solution.derivatives(inverse @ point)
            return value, gradient @ inverse, solution.log_prior(inverse @ point)

        return textbook
    free, rows = problem.layout.free, problem.compressed
    if prior or any(v.simplex or v.symmetric for v in free.variables):
        return None

    def by_differences(point: Array) -> tuple[float, Array, float]:
        moves = np.diag(1e-6 * (np.abs(point) + 1e-3))
        points = free.split(np.concatenate([point[None], point + moves, point - moves]))
        if problem.lesson.outside_support(points):
            return -np.inf, point, 0.0
        values = problem.lesson.log_density(points, rows) @ rows.counts
        ahead, behind = np.split(values[1:], 2)
        return values[0], (ahead - behind) / (2 * moves.diagonal()), 0.0

    return by_differences


def _short(fit: Fit, reason: str) -> Fit:
    values = wald(fit.estimate, np.nan * fit.sd)
    return replace(fit, status="not-converged", reason=reason, values=values)
