"""PyMC's mean-field ADVI: the independent Gaussians, on the unconstrained scale, that fit best."""

from functools import cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor

from pointpost.core.fit import Fit, Verdict, no_fit
from pointpost.core.problem import Problem
from pointpost.engine.diagnostics import K_HAT
from pointpost.engine.pymc_bridge import Compiled, uncompiled
from pointpost.estimators.importance import weigh
from pointpost.estimators.shared.gaussian import from_draws, gaussian, no_posterior

METHOD = "mean-field ADVI"
RATE = 0.05  # in conditional standard errors
UNIT_RHO = np.log(np.expm1(1))  # PyMC's sd is softplus(rho)
EFFICIENT = 0.5  # the least effective share of the draws, once they are weighted
NEARLY_EXACT = 0.9  # with weights this even, k-hat describes a tail that holds no mass
NARROWEST = 0.7  # of the Laplace fit's sd: less, and correlations have been cut away


def advi(problem: Problem, *, steps: int = 2000, draws: int = 4000) -> Fit:
    """`ok` needs importance weights that show the fit to be close to the posterior."""
    if flaw := no_posterior(problem):
        return no_fit(problem.layout, flaw, METHOD)
    start, rng = gaussian(problem), problem.rng("advi")
    # Rescaling each coordinate leaves the family of independent Gaussians as it is.
    scale = 1 / np.linalg.norm(np.linalg.pinv(start.factor, rtol=0), axis=0)
    density = problem.likelihood.of(prior=True, jacobian=True).whitened(
        start.centre, np.diag(scale)
    )
    mean, sd = _fit(density, steps, rng)

    z = rng.standard_normal((draws, len(scale)))
    x = start.centre + scale * (mean + sd * z)
    weights, k_hat = weigh(problem, x, z)
    efficiency = 1 / (draws * (weights @ weights))
    even = efficiency >= (EFFICIENT if k_hat <= K_HAT else NEARLY_EXACT)
    narrow = (
        not start.flaw and (scale * sd / np.linalg.norm(start.factor, axis=1)).min() < NARROWEST
    )
    figures = f"weighted, its draws keep {efficiency:.0%} of their worth, and k-hat is {k_hat:.2f}"
    judged = Verdict("ok", f"An approximation, close to the posterior: {figures}.")
    if not even or narrow or start.rivals:
        reason = f"Independent Gaussians miss this posterior's shape: {figures}. Use nuts."
        judged = Verdict("not-converged", reason)
    return from_draws(problem, x[None], judged, METHOD, diagnostics={"k_hat": k_hat})


def _fit(density: Any, steps: int, rng: np.random.Generator) -> tuple[Any, Any]:
    """Run the optimiser, and average its second half to cancel the noise of single draws."""
    op, step, initial, (mu, rho) = _optimiser(density.size)
    op.density = density
    for shared, value in initial.items():
        fresh = isinstance(value, np.random.Generator)
        shared.set_value(rng.spawn(1)[0] if fresh else value)
    rho.set_value(np.full(density.size, UNIT_RHO))
    kept = []
    for i in range(steps):
        step()
        if 2 * i >= steps - 1:
            kept.append([mu.get_value(), rho.get_value()])
    mean, spread = np.mean(kept or [[mu.get_value(), rho.get_value()]], axis=0)
    return mean, np.logaddexp(0, spread)


@cache
def _optimiser(size: int) -> tuple[Compiled, Any, dict[Any, Any], Any]:
    op = Compiled(size)
    with op.model(), uncompiled():
        inference = pm.ADVI()
        step = inference.objective.step_function(
            obj_optimizer=pm.adam(learning_rate=RATE),
            score=True,  # without an output, every step would reuse one random draw
            total_grad_norm_constraint=10.0 * size**0.5,
            compile_kwargs={"mode": pytensor.compile.mode.Mode("py", "fast_compile")},
        )
    return op, step, {s: s.get_value() for s in step.get_shared()}, inference.approx.params
