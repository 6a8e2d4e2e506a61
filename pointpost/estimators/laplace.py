"""The Laplace approximation: a Gaussian on the unconstrained scale, mapped back."""

import numpy as np

from pointpost.core.fit import Fit, Verdict
from pointpost.estimators.shared.gaussian import from_draws, gaussian, no_posterior
from pointpost.estimators.shared.targets import Target

METHOD = "Gaussian at the mode"


def laplace(target: Target, rng: np.random.Generator, *, draws: int = 4000) -> Fit:
    """`ok` means that the mode and its curvature are verified. It is still an approximation."""
    if flaw := no_posterior(target) or gaussian(target).flaw:
        status = "not-applicable" if flaw.status == "not-applicable" else "not-converged"
        return target.decline(Verdict(status, flaw.reason), METHOD)  # type: ignore[arg-type]
    fit = gaussian(target)
    judged = Verdict(
        "ok", "A Gaussian with the verified mode and curvature. It is an approximation."
    )
    if fit.rivals:
        judged = Verdict("not-converged", "The posterior has several modes, and this covers one.")
    z = rng.standard_normal((1, draws, len(fit.centre)))
    return from_draws(target.problem, fit.at(z), judged, METHOD)
