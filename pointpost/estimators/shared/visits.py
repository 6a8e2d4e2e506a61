"""Whether chains visit each of the posterior's modes in its share."""

import numpy as np

from pointpost.common.arrays import Array
from pointpost.common.words import joined
from pointpost.engine.diagnostics import R_HAT, convergence
from pointpost.estimators.shared import weights
from pointpost.estimators.shared.gaussian import Modes, described
from pointpost.estimators.shared.targets import Target

WEIGHTED_DRAWS = 4000
TELLING = 100  # effective draws that measure the modes' masses better than Laplace does
SHARE_RATIO = 2.0  # between a mode's draws and its mass, which is itself an estimate
SWITCHES = 100  # effective draws of which mode a chain is in


def wrong_shares(target: Target, modes: Modes, x: Array, rng: np.random.Generator) -> str | None:
    """Why the draws x (chain, draw, size) do not weigh the modes rightly, if they do not."""
    numbers, masses = np.arange(len(modes.weighty)), modes.shares
    weighted = weights.weighted_draws(target, modes, WEIGHTED_DRAWS, rng)
    if weighted.ess >= TELLING:
        masses = np.bincount(
            nearest_mode(target, modes, weighted.x), weighted.weights, len(numbers)
        )

    visited = nearest_mode(target, modes, x.reshape(-1, x.shape[-1])[:, target.outer]).reshape(
        x.shape[:2]
    )
    is_in = (visited[..., None] == numbers).astype(float)
    shares, mixing = is_in.mean(axis=(0, 1)), convergence(is_in)
    noise = 1 / SWITCHES
    ratios = (shares + noise / 2) / (masses + noise / 2)
    is_fair = np.abs(np.log(ratios)).max() < np.log(SHARE_RATIO)
    if is_fair and not (mixing["r_hat"] > R_HAT or mixing["ess"] < SWITCHES):
        return None
    percentages = joined(f"{share:.0%}" for share in shares)
    return (
        f"{described(masses)}. The chains seldom cross between them, so they cannot weigh them: "
        f"their draws fell {percentages}"
    )


def nearest_mode(target: Target, modes: Modes, x: Array) -> Array:
    """For each of x (draws, size), with its components numbered like each mode's in turn."""
    problem, proposal, heights = target.problem, weights.proposal_at(modes), []
    flat = target.expand(x, modes.main.centre)
    for k, mode in enumerate(modes.weighty):
        like = mode.centre + target.space.difference(x, mode.centre)
        if problem.components:
            around = target.expand(
                mode.at(np.eye(len(mode.centre) + 1, len(mode.centre), -1)), mode.centre
            )
            scale = np.linalg.norm(around[1:] - around[0], axis=0)
            order = problem.components.matching(flat, around[0], scale)
            like = target.coordinates(np.take_along_axis(flat, order, axis=1))
        heights.append(proposal.log_parts(like)[k])
    return np.asarray(np.nan_to_num(heights, nan=-np.inf).argmax(axis=0))
