"""The Laplace approximation: a Gaussian on the unconstrained scale, mapped back."""

from pointpost.core.fit import Fit, Verdict, no_fit
from pointpost.core.problem import Problem
from pointpost.estimators.shared.gaussian import from_draws, gaussian, no_posterior

METHOD = "Gaussian at the mode"


def laplace(problem: Problem, *, draws: int = 4000) -> Fit:
    """`ok` means that the mode and its curvature are verified. It is still an approximation."""
    if flaw := no_posterior(problem) or gaussian(problem).flaw:
        status = "not-applicable" if flaw.status == "not-applicable" else "not-converged"
        return no_fit(problem.layout, Verdict(status, flaw.reason), METHOD)  # type: ignore[arg-type]
    fit = gaussian(problem)
    judged = Verdict(
        "ok", "A Gaussian with the verified mode and curvature. It is an approximation."
    )
    if fit.rivals:
        judged = Verdict("not-converged", "The posterior has several modes, and this covers one.")
    z = problem.rng("laplace").standard_normal((1, draws, len(fit.centre)))
    return from_draws(problem, fit.at(z), judged, METHOD)
