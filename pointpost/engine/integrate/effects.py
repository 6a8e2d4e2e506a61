"""Draws of the latent entries given θ, and the coordinates in which NUTS moves over both."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from pointpost.common.arrays import Array
from pointpost.engine.compile.density import Frame
from pointpost.engine.integrate.marginal import Marginal, Solution

CANDIDATES = (4, 64)  # the fewest and the most draws for each θ
VARIANCE = 0.5  # of the log of an estimated integral, that is aimed at
WIDER, WIDER_SHARE = 2.0, 0.25  # some candidates are so much wider, for a long tail's sake
SLOPE_STEP = 0.5  # standard errors of θ


def from_gaussians(
    marginal: Marginal, thetas: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The marginal density at each θ, and x with u drawn from the Gaussian at its mode."""
    values, u = (
        np.full(len(thetas), -np.inf),
        np.full((len(thetas), marginal.conditional.entries), np.nan),
    )
    for where, found in marginal.solutions(thetas):
        drawn = found.u + found.gaussian.coloured(rng.standard_normal((1, len(found.u))))
        values[where], u[where] = found.values, drawn.reshape(len(found.thetas), -1)
    return values, marginal.conditional.points(thetas, u)


def weighed(marginal: Marginal, thetas: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The same without approximation: an unbiased estimate of the density, and u to go with it.

    Each block keeps one of several candidates, by their importance weights. Weighted by that
    estimate, the draws are then of the exact posterior (Tran et al. 2013, "IS squared").
    """
    conditional = marginal.conditional
    if conditional.is_gaussian:
        return from_gaussians(marginal, thetas, rng)
    values, u = np.full(len(thetas), -np.inf), np.full((len(thetas), conditional.entries), np.nan)
    count = 0
    for where, found in marginal.solutions(thetas):
        if not count:
            spread = np.exp(_candidates(marginal, found, CANDIDATES[1], rng)[1])
            variance = np.nansum(spread.var(axis=0) / spread.mean(axis=0) ** 2)
            count = 2 * int(np.clip(variance / VARIANCE, *CANDIDATES) / 2)
        drawn, log_weights, base = _candidates(marginal, found, count, rng)
        values[where] = base + (logsumexp(log_weights, axis=0) - np.log(count)).sum()
        kept = (log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=0)
        u[where] = drawn[
            kept.repeat(conditional.entries // len(kept)), np.arange(conditional.entries)
        ]
    return values, conditional.points(thetas, u)


def _candidates(
    marginal: Marginal, at: Solution, count: int, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """Draws, their log weights (count, blocks) beside Laplace's approximation, and its value."""
    conditional = marginal.conditional
    blocks = conditional.count if conditional.blocks.are_independent else 1
    width = conditional.entries // blocks
    wider = WIDER ** (1 / np.sqrt(width))  # in many dimensions, a little is much
    z = rng.standard_normal((count // 2, blocks, width))
    z *= np.where(rng.random((count // 2, blocks, 1)) < WIDER_SHARE, wider, 1)
    z = np.concatenate([0 * z[:1], z, -z])
    squares = (z[1:] ** 2).sum(axis=2) / 2
    wide = np.log(WIDER_SHARE) - width * np.log(wider) - squares / wider**2
    log_q = np.logaddexp(np.log1p(-WIDER_SHARE) - squares, wide)

    u = at.u + at.gaussian.coloured(z.reshape(len(z), -1))
    if blocks > 1:
        heights = marginal.by_block(at.thetas[0], u)
    else:
        heights = np.nan_to_num(conditional.at(at.thetas, u)[0], nan=-np.inf, neginf=-np.inf)[
            :, None
        ]
    return u[1:], heights[1:] - heights[0] - log_q, float(at.values[0])


def frame(marginal: Marginal, theta: Array, factor: Array) -> Frame | None:
    """u moves with θ as its mode does, and about that mode by its own Gaussian's factor."""
    conditional, here = marginal.conditional, marginal.solve(theta)
    moves = SLOPE_STEP * np.concatenate([factor.T, -factor.T])
    sides = [found.u for found in map(marginal.solve, theta + moves) if found is not None]
    if here is None or len(sides) < len(moves):
        return None
    slopes = np.subtract(*np.split(np.array(sides), 2)) / (2 * SLOPE_STEP)
    width, columns = conditional.width, here.gaussian.columns
    dense = [conditional.points(factor.T, slopes), conditional.points(0 * theta, columns[width:])]

    members = conditional.blocks.members
    is_real = members >= 0
    numbers = np.cumsum(is_real).reshape(members.shape) - 1  # each entry's own coordinate in z
    roots = columns[:width, : members.size].reshape(width, *members.shape)
    k, block, i = np.nonzero((roots != 0) & is_real & is_real.T[:, :, None])
    shape = len(conditional.of_x), int(is_real.sum())
    sparse = csr_array((roots[k, block, i], (members[block, i], numbers[block, k])), shape=shape)
    return Frame(conditional.points(theta, here.u[None])[0], np.concatenate(dense).T, sparse)


def unpooled(marginal: Marginal, at: Solution, weight: float) -> Array | None:
    """x with the effects' mode at the same θ, once their prior has only that little `weight`."""
    conditional = marginal.conditional
    weights, of_effects = conditional.joint.weights, conditional.joint.latent_terms
    weights[of_effects] *= weight
    try:
        mode = conditional.mode(at.thetas[0], at.u, at.gaussian.sd, None)
    finally:
        weights[of_effects] = 1
    return None if mode is None else np.asarray(conditional.points(at.thetas, mode.u[None])[0])
