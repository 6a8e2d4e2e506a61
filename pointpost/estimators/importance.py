"""Draws from the Laplace approximation, corrected by Pareto-smoothed importance weights."""

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.fit import Fit, Verdict
from pointpost.engine.diagnostics import ENOUGH_DRAWS, K_HAT, pareto_smooth
from pointpost.estimators.shared.gaussian import from_draws, gaussian, no_posterior
from pointpost.estimators.shared.targets import Target

METHOD = "Pareto-smoothed importance sampling"


def importance(target: Target, rng: np.random.Generator, *, draws: int = 4000) -> Fit:
    """`ok` needs k-hat ≤ 0.7 and an effective sample size of 400."""
    if flaw := no_posterior(target):
        return target.decline(flaw, METHOD)
    proposal = gaussian(target)
    z = rng.standard_normal((draws, len(proposal.centre)))
    x = proposal.at(z)
    weights, k_hat = weigh(target, x, z)
    ess = 1 / (weights @ weights)
    figures = f"k-hat is {k_hat:.2f} and the effective sample size {ess:,.0f}"
    if proposal.rivals:
        judged = Verdict(
            "not-converged", "The posterior has several modes, and the draws cover one."
        )
    elif k_hat <= K_HAT and ess >= ENOUGH_DRAWS:
        judged = Verdict("ok", f"The weights are even enough: {figures}.")
    else:
        reason = f"A few draws carry the weight: {figures}. The posterior is too far from Gaussian."
        judged = Verdict("not-converged", reason + " Use nuts.")
    # Systematic resampling adds the least noise.
    chosen = np.searchsorted(np.cumsum(weights), (np.arange(draws) + rng.random()) / draws)
    chosen = rng.permutation(np.minimum(chosen, draws - 1))
    return from_draws(
        target.problem, x[None, chosen], judged, METHOD, diagnostics={"k_hat": k_hat, "ess": ess}
    )


def weigh(target: Target, x: Array, z: Array) -> tuple[Array, float]:
    """Normalised weights and k-hat for draws x, which are a linear map of standard normal z."""
    log_density = target.density.many(x)[0]
    return pareto_smooth(
        np.nan_to_num(log_density, nan=-np.inf, neginf=-np.inf) + (z**2).sum(axis=1) / 2
    )
