"""How far an integral's error may move the estimate, in standard errors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from pointpost.common.arrays import Array
from pointpost.engine.integrate import quadrature
from pointpost.engine.integrate.marginal import Marginal, Solution
from pointpost.engine.integrate.quadrature import Rule
from pointpost.engine.optimise.curvature import length

INDEPENDENT, CROSSED = 0.01, 0.1  # what is promised
LAPLACE = "Laplace's approximation"
MARGIN = 0.4  # of that: the next rule is not exact either
BATCHES = 8  # of importance draws, whose spread gives the Monte Carlo error
DRAWS = (256, 2048)  # the first number of them, and the most


@dataclass(frozen=True)
class Accuracy:
    method: str
    error: float  # infinite if it could not be told
    promised: float

    @property
    def is_enough(self) -> bool:
        return self.error <= self.promised


def finer_rule(marginal: Marginal, theta: Array, factor: Array, most_calls: float) -> Accuracy:
    """Take the coarsest rule whose score at θ agrees with the next one's. It may be Laplace's."""
    width, own = marginal.conditional.width, marginal.rule
    rules = [None, *(quadrature.rule(width, rung) for rung in quadrature.ladder(width))]
    rules = rules[:2] + [rule for rule in rules[2:] if rule and 2 * len(rule.nodes) <= most_calls]
    first = 0 if own is rules[-1] else rules.index(own)  # the finest may not be needed at this θ

    def score(rule: Rule | None) -> Array:
        if rule is not marginal.rule:
            marginal.use(rule)
        return np.asarray(marginal(theta)[1] @ factor)

    coarser = score(rules[first])
    for place in range(first, len(rules) - 1):
        finer = score(rules[place + 1])
        error, coarser = length(finer - coarser), finer
        if error < MARGIN * INDEPENDENT:
            break
    else:
        place += 1
    chosen = rules[place]
    marginal.use(chosen)
    return Accuracy(chosen.name if chosen else LAPLACE, error, INDEPENDENT)


def by_importance(marginal: Marginal, theta: Array, factor: Array, most_calls: float) -> Accuracy:
    """The slope of Laplace's error, from the same draws one standard error to each side."""
    sides = [marginal.solve(theta + sign * column) for column in factor.T for sign in (1, -1)]
    solved = [side for side in sides if side is not None]
    if len(solved) < len(sides):
        return Accuracy(LAPLACE, np.inf, CROSSED)
    rng, count = np.random.default_rng(0), DRAWS[0]
    log_weights = np.empty((len(solved), BATCHES, 0))
    while True:
        z = rng.standard_normal((count // 2, marginal.conditional.entries))
        z = np.stack([z, -z], axis=1).reshape(count, -1)
        more = [log_ratios(marginal, side, z).reshape(BATCHES, -1) for side in solved]
        log_weights = np.concatenate([log_weights, more], axis=2)
        batches = logsumexp(log_weights, axis=2)
        whole = logsumexp(batches, axis=1)
        slope = length(whole[::2] - whole[1::2]) / 2
        noise = length((batches[::2] - batches[1::2]).std(axis=1, ddof=1)) / 2 / np.sqrt(BATCHES)
        count = log_weights[0].size
        is_decided = abs(slope - CROSSED) > 2 * noise
        if is_decided or 2 * count > min(DRAWS[1], most_calls / max(len(solved), 1)):
            return Accuracy(LAPLACE, float(np.nan_to_num(slope + 2 * noise, nan=np.inf)), CROSSED)


def log_ratios(marginal: Marginal, at: Solution, z: Array) -> Array:
    """Of the integrand to its Gaussian, at standard normal z (m, entries)."""
    values = [
        marginal.conditional.at(at.thetas, at.u + at.gaussian.coloured(some))[0]
        for some in np.array_split(np.concatenate([0 * z[:1], z]), 1 + z.size // 1_000_000)
    ]
    found = np.nan_to_num(np.concatenate(values), nan=-np.inf, neginf=-np.inf)
    return np.asarray(found[1:] - found[0] + (z**2).sum(axis=1) / 2)
