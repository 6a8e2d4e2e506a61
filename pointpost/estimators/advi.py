"""PyMC's mean-field ADVI: the independent Gaussians, on the unconstrained scale, that fit best."""

import numpy as np

from pointpost.core.fit import Fit, Verdict
from pointpost.engine.compile.density import Frame
from pointpost.engine.diagnostics import K_HAT, pareto_smooth
from pointpost.engine.pymc_bridge import mean_field
from pointpost.estimators.shared.gaussian import from_draws, modes_of, no_posterior
from pointpost.estimators.shared.targets import Target
from pointpost.estimators.shared.weights import log_weights

METHOD = "mean-field ADVI"
EFFICIENT = 0.5  # the least effective share of the draws, once they are weighted
NEARLY_EXACT = 0.9  # with weights this even, k-hat describes a tail that holds no mass
NARROWEST = 0.7  # of the Laplace fit's sd: less, and correlations have been cut away


def advi(target: Target, rng: np.random.Generator, *, steps: int = 2000, draws: int = 4000) -> Fit:
    """`ok` needs importance weights that show the fit to be close to the posterior."""
    if flaw := no_posterior(target):
        return target.decline(flaw, METHOD)
    modes, joint = modes_of(target), target.joint_density
    start = target.frame(modes.main.centre, modes.main.factor)
    # Rescaling each coordinate leaves the family of independent Gaussians as it is.
    scale = start.sd
    if start.sparse is None:
        scale = 1 / np.linalg.norm(np.linalg.pinv(start.dense, rtol=0), axis=0)
    mean, sd = mean_field(joint.whitened(Frame.diagonal(start.centre, scale)), steps, rng)

    z = rng.standard_normal((draws, len(scale)))
    x = start.centre + scale * (mean + sd * z)
    angles = (x - start.centre)[:, target.joint_space.circular]
    weights, k_hat = pareto_smooth(log_weights(joint.many(x)[0], -(z**2).sum(axis=1) / 2, angles))
    efficiency = 1 / (draws * (weights @ weights))
    even = efficiency >= (EFFICIENT if k_hat <= K_HAT else NEARLY_EXACT)
    narrow = not modes.flaw and (scale * sd / start.sd).min() < NARROWEST
    figures = f"weighted, its draws keep {efficiency:.0%} of their worth, and k-hat is {k_hat:.2f}"
    judged = Verdict("ok", f"An approximation, close to the posterior: {figures}.")
    if not even or narrow or len(modes.weighty) > 1:
        reason = f"Independent Gaussians miss this posterior's shape: {figures}. Use nuts."
        judged = Verdict("not-converged", reason)
    return from_draws(target.problem, x[None], judged, METHOD, diagnostics={"k_hat": k_hat})
