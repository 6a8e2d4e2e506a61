"""The textbook solutions, coded directly in NumPy and SciPy. They never use PyMC."""

import numpy as np

from pointpost.core.fit import Fit, Verdict, no_fit, summarise, wald
from pointpost.core.points import Point
from pointpost.core.problem import Problem
from pointpost.core.solutions import ClosedForm, Concave, EMSteps, L1Penalised
from pointpost.core.template import LessonProblem
from pointpost.estimators.reference import by_hand, coordinate_descent, em, newton

DRAWN_NUMBERS = 8_000_000  # draws × parameters, for a posterior with very many parameters
FEWEST_DRAWS = 200


def mle(
    problem: Problem,
    *,
    method: str | None = None,
    start: Point | None = None,
    steps: int = 100,
    rate: float | None = None,
) -> Fit:
    """With `method`, plain EM or gradient ascent takes `steps` steps from `start`."""
    if method:
        return by_hand.run(problem, _mode(problem, False), False, method, start, steps, rate)
    return _mode(problem, prior=False)


def map_estimate(
    problem: Problem,
    *,
    method: str | None = None,
    start: Point | None = None,
    steps: int = 100,
    rate: float | None = None,
) -> Fit:
    """As `mle`, with the prior."""
    if method:
        return by_hand.run(problem, _mode(problem, True), True, method, start, steps, rate)
    return _mode(problem, prior=True)


def posterior(problem: Problem, *, draws: int = 4000) -> Fit:
    """Exact summaries where the marginals have formulas, and independent draws."""
    exact, layout = problem.textbook_posterior(), problem.layout
    if exact is None:
        return _none(problem, "posterior")
    assert isinstance(problem, LessonProblem)
    count = min(draws, max(FEWEST_DRAWS, DRAWN_NUMBERS // layout.size))
    sample = problem.flatten(exact.draw(problem.rng("reference-posterior"), count))
    values = summarise(sample)
    for name, where in layout.slices.items():
        known = exact.marginals.get(name, values[:, where]).reshape(4, -1)
        values[:, where] = np.where(np.isnan(known), values[:, where], known)
    reason = "Computed from the textbook formula."
    return Fit(layout, "ok", reason, exact.method, values, draws=sample[None])


def _mode(problem: Problem, prior: bool) -> Fit:
    def solve() -> Fit:
        match solution := problem.textbook_mode(prior):
            case None:
                return _none(problem, "MAP" if prior else "MLE")
            case ClosedForm():
                return _fit(problem, solution)
            case L1Penalised():
                return _fit(problem, coordinate_descent.solve(solution))
        assert isinstance(problem, LessonProblem)
        if isinstance(solution, Concave):
            return newton.solve(problem, solution, prior)
        assert isinstance(solution, EMSteps)
        return em.solve(problem, solution, prior)

    return problem.once(("textbook mode", prior), solve)


def _fit(problem: Problem, solved: ClosedForm) -> Fit:
    layout, judged = problem.layout, solved.verdict
    if solved.estimate is None:
        return no_fit(layout, judged, solved.method)
    estimate = problem.flatten(solved.estimate)
    sd = layout.join(solved.sd) if solved.sd and judged.status == "ok" else np.nan * estimate
    likelihood = problem.textbook_likelihood(solved.estimate)
    return Fit(
        layout,
        judged.status,
        judged.reason,
        solved.method,
        wald(estimate, sd),
        log_likelihood=likelihood,
    )


def _none(problem: Problem, what: str) -> Fit:
    judged = Verdict("not-applicable", f"This model has no textbook solution for its {what}.")
    return no_fit(problem.layout, judged, "none")
