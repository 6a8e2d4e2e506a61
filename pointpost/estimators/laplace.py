"""The Laplace approximation: a Gaussian on the unconstrained scale, mapped back."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from pointpost.common.arrays import Array
from pointpost.common.words import joined
from pointpost.core.distribution_functions import spread_ranks
from pointpost.core.fit import Fit, Verdict
from pointpost.estimators.shared import budget, weights
from pointpost.estimators.shared.closeness import far_off
from pointpost.estimators.shared.gaussian import (
    Gaussian,
    Modes,
    described,
    from_draws,
    modes_of,
    no_posterior,
)
from pointpost.estimators.shared.targets import Target

METHOD = "Gaussian at the mode"
GLANCE = 100  # draws, whose weights may show at once that the Gaussian is all but exact
EVEN = 0.3  # the standard deviation of their logarithms, if so
CHECKED = (500, 2000)  # draws otherwise: the fewest that a budget may leave, and the usual
DRAWS = (400, 4000)  # of the fit itself, likewise
TELLING = 200  # effective draws, with which Monte Carlo error is well short of "far off"
STEP = 0.1  # standard deviations, of the differences that find a parameter's direction
SWAPPED = 1e-6  # of a parameter's spread, by which rounding may put two draws out of order
SCALES = {"log": "log {}", "logodds": "the log odds of {}"}


def laplace(target: Target, rng: np.random.Generator, *, draws: int | None = None) -> Fit:
    """`ok` needs a verified mode, and importance weights that show the Gaussian to be near."""
    if flaw := no_posterior(target):
        return target.decline(flaw, METHOD)
    modes = modes_of(target)
    if modes.flaw:
        return target.decline(modes.flaw, METHOD)
    each = target.completing_cost + budget.AN_ENTRY * target.problem.layout.size
    draws = draws or target.draws_within(budget.APPROXIMATION, each, *DRAWS)
    if draws is None or not target.affords(GLANCE * target.cost, budget.APPROXIMATION):
        return target.decline(budget.left_out(DRAWS[1] * each + GLANCE * target.cost), METHOD)
    z = rng.standard_normal((max(draws, CHECKED[1]), len(modes.main.centre)))
    judged = _judge(target, modes, z, rng)
    x = target.completed(modes.main.at(z[:draws]), rng)
    fit = from_draws(target.problem, x[None], judged, METHOD)
    return replace(fit, exact_cdf=_exact_cdf(target, modes.main, z[:draws], fit))


def close_enough(target: Target) -> Verdict:
    """The reason says on which scale the fit is Gaussian, since its own row is not symmetric."""
    model = target.problem.template.bound.graph.model
    transforms = {rv.name: model.rvs_to_transforms.get(rv) for rv in model.free_RVs}
    scales = [
        SCALES.get(transform.name, "an unconstrained {}").format(name)
        for name, transform in transforms.items()
        if target.space.kinds.get(name) in ("bounded", "simplex")
    ]
    where = "at the verified mode, with its curvature"
    if scales:
        where = (
            f"in {joined(scales)}, at the mode on that scale. Mapped back it is skewed, and its "
            "mean is not the MAP"
        )
    return Verdict("ok", f"An approximation: a Gaussian {where}.{modes_of(target).left_out}")


def _judge(target: Target, modes: Modes, z: Array, rng: np.random.Generator) -> Verdict:
    if len(modes.weighty) > 1:
        reason = f"{described(modes.shares)}, and a Gaussian covers one. Use importance."
        return Verdict("not-converged", reason)
    x, log_q = modes.main.at(z[: CHECKED[1]]), -(z[:GLANCE] ** 2).sum(axis=1) / 2
    angles = (x[:GLANCE] - modes.main.centre)[:, target.space.circular]
    if weights.log_weights(target.density.many(x[:GLANCE])[0], log_q, angles).std() < EVEN:
        return close_enough(target)

    count = target.draws_within(budget.APPROXIMATION, target.cost, *CHECKED)
    if count is None:
        reason = "Checking this Gaussian was left out to save time. Name it among the estimators."
        return Verdict("not-converged", reason)
    weighted = weights.weighted_draws(target, modes, count, rng)
    fault: str | None = "a few draws carry all the weight"
    if weighted.ess >= TELLING:
        own, right = (_natural(target, each) for each in (x[:count], weighted.resampled(rng)))
        fault = far_off(target.problem, own, right)
    if fault is None:
        return close_enough(target)
    reason = f"Importance weights show that this Gaussian misses the posterior: {fault}. Use nuts."
    return Verdict("not-converged", reason)


def _natural(target: Target, x: Array) -> Array:
    joint = target.joint_points(x, target.maxima.top.x)
    draws = from_draws(target.problem, joint[None], Verdict("ok", ""), METHOD).draws
    assert draws is not None
    return np.asarray(draws[0])


def _exact_cdf(target: Target, gaussian: Gaussian, z: Array, fit: Fit) -> Array:
    """A parameter that rises with one direction of z has that direction's normal probabilities."""
    assert fit.draws is not None
    problem, draws, ranks = target.problem, fit.draws[0], spread_ranks(len(z))
    steps = np.diag(STEP * np.linalg.norm(gaussian.factor, axis=1))
    ends = target.expand(gaussian.centre + np.concatenate([steps, -steps]), gaussian.centre)
    if problem.components:
        ends = ends[:, problem.components.match(ends.mean(axis=0), fit.estimate, fit.sd)]
    entries = problem.layout.population
    slopes = np.subtract(*np.split(ends[:, entries], 2)) / steps.diagonal()[:, None]
    directions = gaussian.factor.T @ slopes
    scores = z @ (directions / np.linalg.norm(directions, axis=0))
    order = np.argsort(scores, axis=0)
    values = np.take_along_axis(draws[:, entries], order, axis=0)
    is_rising = (np.diff(values, axis=0) >= -SWAPPED * fit.sd[entries]).all(axis=0)

    table = np.full((2, len(ranks), problem.layout.size), np.nan)
    probabilities = ndtr(np.take_along_axis(scores, order[ranks], axis=0))
    table[:, :, entries] = np.where(is_rising, [values[ranks], probabilities], np.nan)
    return table
