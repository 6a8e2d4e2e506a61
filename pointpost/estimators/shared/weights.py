"""Importance sampling: draw x from a proposal q, and give it the weight p(x) / q(x).

The proposal has a part at each mode. Each part is mostly that mode's Gaussian, and otherwise a
Student-t of the same shape, whose long tails keep any one weight from dominating.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from pointpost.common import progress
from pointpost.common.arrays import Array
from pointpost.engine.diagnostics import K_HAT, pareto_smooth
from pointpost.estimators.shared import budget
from pointpost.estimators.shared.gaussian import Gaussian, Modes
from pointpost.estimators.shared.targets import Target

NU = 4.0  # the Student-t's degrees of freedom
HEAVY = (0.2, 0.6)  # its share of the draws: at first, and once the Gaussian has proved poor
EFFICIENT = 0.3  # with a smaller effective share of the draws, the proposal is fitted again
REFITS = 4
FEWEST_TO_FIT = 10  # effective draws for each coordinate: weights are flattened to have so many


@dataclass(frozen=True)
class Proposal:
    parts: list[Gaussian]
    shares: Array
    heavy: float = HEAVY[0]

    def draw(self, count: int, rng: np.random.Generator, mirrored: bool = False) -> Array:
        """`mirrored` draws come in pairs, to either side of a part's centre."""
        count = count // 2 if mirrored else count
        z = rng.standard_normal((count, len(self.parts[0].centre)))
        in_tail = rng.random(count) < self.heavy
        z[in_tail] /= np.sqrt(rng.chisquare(NU, (in_tail.sum(), 1)) / NU)
        chosen = rng.choice(len(self.parts), count, p=self.shares)
        if mirrored:
            z, chosen = np.stack([z, -z], axis=1).reshape(2 * count, -1), chosen.repeat(2)
        for k, part in enumerate(self.parts):
            z[chosen == k] = part.at(z[chosen == k])
        return z

    def log_parts(self, x: Array) -> Array:
        """log share[k] q[k](x), as (parts, draws)."""
        d, found = x.shape[1], []
        student = gammaln((NU + d) / 2) - gammaln(NU / 2) - d / 2 * np.log(NU * np.pi)
        for part, share in zip(self.parts, self.shares, strict=True):
            square = (part.whitened(x) ** 2).sum(axis=1)
            light = np.log1p(-self.heavy) - square / 2 - d / 2 * np.log(2 * np.pi)
            heavy = np.log(self.heavy) + student - (NU + d) / 2 * np.log1p(square / NU)
            found.append(np.log(share) + np.logaddexp(light, heavy) - part.log_volume)
        return np.array(found)


@dataclass(frozen=True)
class Weighted:
    """Unconstrained draws (count, size), and their Pareto-smoothed weights, which sum to 1."""

    x: Array
    log_q: Array  # the proposal's density at each
    weights: Array
    k_hat: float

    @property
    def ess(self) -> float:
        return float(1 / (self.weights @ self.weights))

    def resampled(self, rng: np.random.Generator) -> Array:
        """As many draws without weights. Systematic resampling adds the least noise."""
        count = len(self.x)
        chosen = np.searchsorted(np.cumsum(self.weights), (np.arange(count) + rng.random()) / count)
        return np.asarray(self.x[rng.permutation(np.minimum(chosen, count - 1))])


def proposal_at(modes: Modes) -> Proposal:
    """A light mode gets more draws than its share, so that its share is well measured."""
    roots = np.sqrt(modes.shares)
    return Proposal(modes.weighty, roots / roots.sum())


def log_weights(log_p: Array, log_q: Array, angles: Array) -> Array:
    """A density repeats with each turn, so only `angles` within half of one have weight."""
    log_p = np.nan_to_num(log_p, nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
    return np.where((np.abs(angles) > np.pi).any(axis=1), -np.inf, log_p - log_q)


@progress.stage("weighing draws")
def weighted_draws(
    target: Target,
    modes: Modes,
    count: int,
    rng: np.random.Generator,
    joint: bool = False,
    mirrored: bool = False,
    share: float = budget.APPROXIMATION,
) -> Weighted:
    """While the weights are uneven, the proposal is moved to the weighted draws' own moments.

    The draws are of the target's own density, or else of the `joint` one, with any latent effects.
    """
    proposal, rounds = proposal_at(modes), []
    seconds = count * (target.weighing_cost if joint else target.cost)
    can_refit = count >= FEWEST_TO_FIT * target.space.size
    for _ in range(1 + REFITS):
        x = proposal.draw(count, rng, mirrored)
        parts = proposal.log_parts(x)
        log_p, kept = target.weighed(x, rng) if joint else (target.density.many(x)[0], x)
        angles = (x - modes.main.centre)[:, target.space.circular]
        log_q = logsumexp(parts, axis=0)
        raw = log_weights(log_p, log_q, angles)
        usable = np.isfinite(raw)
        if usable.any():  # a draw of no weight may have no effects either
            kept = np.where(usable[:, None], kept, kept[usable.argmax()])
        latest = Weighted(kept, np.where(usable, log_q, np.inf), *pareto_smooth(raw))
        rounds.append(latest)
        if (latest.k_hat <= K_HAT and latest.ess > EFFICIENT * count) or not np.isfinite(raw).any():
            break
        if not (can_refit and target.affords((len(rounds) + 1) * seconds, share)):
            break
        belonging = parts - log_q
        refitted = [
            _refitted(p, x, raw + b) for p, b in zip(proposal.parts, belonging, strict=True)
        ]
        proposal = Proposal(refitted, proposal.shares, HEAVY[1])
    return max(rounds, key=lambda each: (each.k_hat <= K_HAT, each.ess))


def _refitted(part: Gaussian, x: Array, raw: Array) -> Gaussian:
    """A few draws cannot give a covariance, so their weights are flattened, and trusted less."""
    size, weights = x.shape[1], softmax(raw)
    wanted = min(FEWEST_TO_FIT * (size + 1), np.isfinite(raw).sum() / 4)
    while 1 / (weights @ weights) < wanted:
        weights = softmax(raw := raw / 2)
    z = part.whitened(x)
    mean = weights @ z
    trust = 1 / (1 + size * (weights @ weights))
    covariance = trust * ((z - mean).T * weights) @ (z - mean) + (1 - trust) * np.eye(size)
    return Gaussian(part.at(trust * mean), part.factor @ np.linalg.cholesky(covariance))
