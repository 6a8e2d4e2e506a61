"""Draws from around the posterior's modes, corrected by Pareto-smoothed importance weights."""

import numpy as np

from pointpost.core.fit import Fit, Verdict
from pointpost.engine.diagnostics import ENOUGH_DRAWS, K_HAT
from pointpost.estimators.shared import budget
from pointpost.estimators.shared.gaussian import from_draws, modes_of, no_posterior
from pointpost.estimators.shared.targets import Target
from pointpost.estimators.shared.weights import weighted_draws

METHOD = "Pareto-smoothed importance sampling"
DRAWS = (800, 4000)  # the fewest that a budget may leave, and the usual


def importance(target: Target, rng: np.random.Generator, *, draws: int | None = None) -> Fit:
    """`ok` needs k-hat ≤ 0.7 and an effective sample size of 400."""
    if flaw := no_posterior(target):
        return target.decline(flaw, METHOD)
    modes = modes_of(target)
    each = target.weighing_cost + budget.AN_ENTRY * target.problem.layout.size
    count = draws or target.draws_within(budget.IMPORTANCE, each, *DRAWS)
    if count is None:
        return target.decline(budget.left_out(DRAWS[1] * each), METHOD)
    weighted = weighted_draws(target, modes, count, rng, joint=True, share=budget.IMPORTANCE)

    figures = f"k-hat is {weighted.k_hat:.2f} and the effective sample size {weighted.ess:,.0f}"
    if weighted.k_hat <= K_HAT and weighted.ess >= ENOUGH_DRAWS:
        covered = f" It covers {len(modes.weighty)} modes." if len(modes.weighty) > 1 else ""
        judged = Verdict("ok", f"The weights are even enough: {figures}.{covered}{modes.left_out}")
    else:
        reason = f"A few draws carry the weight: {figures}. The posterior is too far from Gaussian."
        judged = Verdict("not-converged", reason + " Use nuts.")
    diagnostics = {"k_hat": weighted.k_hat, "ess": weighted.ess}
    x = weighted.resampled(rng)[None]
    return from_draws(target.problem, x, judged, METHOD, diagnostics=diagnostics)
