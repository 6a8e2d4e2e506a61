"""The reference MLE or MAP: whatever the lesson's `mle` or `map` says that it is."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pointpost.common.arrays import Array, Parameters
from pointpost.common.errors import InputError
from pointpost.core import obstacles
from pointpost.core.fit import Fit, Verdict, wald
from pointpost.core.layout import Layout
from pointpost.core.points import Point, several
from pointpost.core.problem import Problem
from pointpost.core.solutions import ClosedForm, Concave, EffectSteps, L1Penalised, Mixture
from pointpost.estimators.reference import (
    coordinate_descent,
    em_effects,
    em_search,
    gradient_ascent,
    newton,
)
from pointpost.estimators.shared import budget
from pointpost.estimators.shared.targets import Target

NO_COLUMN = Verdict(
    "not-applicable",
    "The model observes values that are in no column, so your formula cannot be given the "
    "simulated ones. Add those values to the table, and observe that column.",
)


def mode(
    target: Target,
    rng: np.random.Generator,
    *,
    method: str | None = None,
    start: Point | None = None,
    steps: int = 100,
    rate: float | None = None,
) -> Fit:
    """With `method`, plain EM or gradient ascent takes `steps` steps from `start`."""
    problem = target.problem
    formula = problem.lesson.map if target.prior else problem.lesson.mle
    if formula is not None and not problem.table_is_whole:
        return target.decline(NO_COLUMN, "none")
    solution = problem.call(formula)
    if method == "em":
        if isinstance(solution, Mixture):
            return em_search.plain(target, solution, start, steps)
        if isinstance(solution, EffectSteps):
            return em_effects.plain(target, solution, start, steps)
        reason = "EM needs a mixture or the random-effects lesson. Leave method out."
        return target.decline(Verdict("not-applicable", reason), method)
    if target.effort.budgeted and (left_out := _over_budget(target, solution)):
        return left_out
    best = _solved(target, solution)
    if method == "gradient":
        return gradient_ascent.ascend(target, solution, best, start, steps, rate)
    return best


def _over_budget(target: Target, solution: Any) -> Fit | None:
    """Newton's method and EM read every row at each step. The others are quick at any size.

    Steps are counted in gradients, so a model that is too wide to be compiled has no budget.
    """
    size = target.problem.layout.size
    if obstacles.to_posterior(target.problem):
        return None
    if isinstance(solution, Concave):
        method = newton.METHOD
        gradients = budget.NEWTON_STEPS * (1 + size / budget.COLUMNS_A_GRADIENT)
    elif isinstance(solution, Mixture):
        method = "EM"
        measured = size if size <= em_search.MOST_ENTRIES else 0
        gradients = budget.EM_STEPS + budget.EM_STEPS_A_PARAMETER * measured
    else:
        return None
    seconds = gradients * target.problem.gradient_cost
    share = budget.LAST_RESORT if target.prior and target.obstacle else budget.REFERENCE
    return target.decline(budget.left_out(seconds), method) if seconds > share else None


def _solved(target: Target, solution: Any) -> Fit:
    match solution:
        case None:
            what = "MAP" if target.prior else "MLE"
            reason = f"This model has no textbook solution for its {what}. Use {what.lower()}."
            return target.decline(Verdict("not-applicable", reason), "none")
        case Concave():
            return newton.solve(target, solution)
        case Mixture():
            return em_search.solve(target, solution)
        case EffectSteps():
            return em_effects.solve(target, solution)
        case L1Penalised():
            return _closed_form(target, coordinate_descent.solve(solution))
        case ClosedForm():
            return _closed_form(target, solution)
    return _closed_form(target, _from_labels(target.problem, solution))


def _from_labels(problem: Problem, answer: Any) -> ClosedForm:
    """A user's formula gives a number for each label."""
    if not hasattr(answer, "items"):
        raise InputError(f"A reference solution must map labels to numbers, not be {answer!r}.")
    if not np.isfinite(np.array([value for _, value in answer.items()], dtype=float)).all():
        reason = "Your formula has no finite answer. Check it, or use the posterior."
        return ClosedForm(None, verdict=Verdict("no-maximum", reason), method="your formula")
    estimate = problem.read("the reference solution", answer, problem.effects_at_start)
    return ClosedForm(estimate, None, Verdict("ok", "From your own formula."), "your formula")


def _closed_form(target: Target, solved: ClosedForm) -> Fit:
    problem, judged = target.problem, solved.verdict
    if solved.estimate is None:
        return target.decline(judged, solved.method)
    point = _shaped(problem.layout.free, solved.estimate)
    estimate = problem.flatten(point)
    sd = np.full(problem.layout.size, np.nan)
    if solved.sd and judged.status == "ok":
        sd = problem.layout.join(_shaped(problem.layout, solved.sd))
    if problem.components:
        order = problem.components.numbering(estimate, sd, problem.pivot)
        estimate, sd = problem.rederived(estimate[None, order])[0], sd[order]
    fit = Fit(problem.layout, judged.status, judged.reason, solved.method, wald(estimate, sd))
    x = problem.working_model[0].inside(several(point))[0]
    if not problem.latent or target.prior:
        return replace(fit, log_likelihood=problem.uncompiled_log_likelihood(x))
    if all(np.array_equal(point[name], start) for name, start in problem.effects_at_start.items()):
        fit.values[:, problem.layout.latent] = np.nan  # the formula says nothing of them
    return fit


def _shaped(layout: Layout, values: Mapping[str, Array]) -> Parameters:
    """A formula for several groups may leave an axis of length 1 where there is only one."""
    return {v.name: np.reshape(values[v.name], v.shape) for v in layout.variables}
