"""The marginal density p(θ) = ∫ p(θ, u) du and its gradient, from gradients of p(θ, u) alone.

Laplace's approximation, which is exact for a Gaussian u, is
    log p(θ, û) − ½ log det H + const.
With L Lᵀ = H⁻¹, the gradient of its second term is half the sum of the second differences of the
joint gradient along L's columns. Independent blocks can instead be integrated by quadrature around
û. The gradient is then the mean of the joint gradient over the nodes (Fisher's identity).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from pointpost.common.arrays import Array
from pointpost.engine.integrate import gaussian_blocks
from pointpost.engine.integrate.arrowhead import Arrowhead
from pointpost.engine.integrate.conditional import NOTHING_LEFT, Conditional, Mode
from pointpost.engine.integrate.quadrature import Rule

# In standard deviations. For a Gaussian, differences a whole one wide have no error.
SECOND_DIFFERENCE = 0.03
SHIFT = 1e-3  # for the change in the gradient as the mode moves

PROBES = (1e-3, 0.3)  # from the start, where the density is tested for being Gaussian
AT_ONCE, MOST_AT_ONCE = 100_000, 64  # numbers in one array, and values of θ
FAINT = 1e-12  # a node with no more weight than this in any block is left out of the gradient


@dataclass(frozen=True)
class Solution:
    """The integral at one or more θ, whose latent entries lie end to end."""

    thetas: Array
    values: Array
    gradients: Array
    u: Array
    gaussian: Arrowhead


class Marginal:
    """An `Objective` of θ. If it is only to be `profiled`, u is held at its mode instead."""

    def __init__(self, conditional: Conditional, start: Array, profiled: bool = False) -> None:
        self.conditional, self.profiled = conditional, profiled
        self.rule: Rule | None = None  # without one, Laplace's approximation
        self._cold = conditional.start(start)
        self._anchor: Solution | None = None  # the highest so far: each solution starts from it
        self._last: Solution | None = None
        self._constant = (conditional.entries - len(conditional.padding)) * np.log(2 * np.pi) / 2

        rng, (u, sd) = np.random.default_rng(0), self._cold
        theta, move = start[conditional.outer], 10 * sd * rng.uniform(0.5, 1, len(u))
        nudge = rng.uniform(0.5, 1, len(theta))
        conditional.is_gaussian = all(
            conditional.is_linear(theta + p * nudge, u, move) for p in PROBES
        )

    def __call__(self, theta: Array) -> tuple[float, Array]:
        found = self.solve(theta)
        if found is None:
            return -np.inf, np.full(len(theta), np.nan)
        return float(found.values[0]), found.gradients[0]

    def many(self, points: Array) -> tuple[Array, Array]:
        values, gradients = np.full(len(points), -np.inf), np.full(points.shape, np.nan)
        for where, found in self.solutions(points):
            values[where], gradients[where] = found.values, found.gradients
        return values, gradients

    @property
    def nominal_calls(self) -> int:
        """Of the joint gradient, for one value."""
        directions = self.conditional.blocks.directions
        if self.conditional.is_gaussian:
            return 3 * directions + 2
        return 2 * directions + 6 + 2 * (len(self.rule.nodes) if self.rule else directions)

    def use(self, rule: Rule | None) -> None:
        self.rule, self._last = rule, None
        if (anchor := self._anchor) is not None:  # its value no longer holds
            self._anchor = replace(
                anchor, thetas=anchor.thetas + np.nan, values=np.array([-np.inf])
            )

    def solve(self, theta: Array) -> Solution | None:
        """None where the latent entries have no mode that can be found."""
        anchor, found, thetas = self._anchor, None, theta[None].copy()
        for known in (self._last, anchor):
            if known is not None and (thetas == known.thetas).all():
                return known
        if anchor is not None:
            found = self._from(thetas, anchor.u, anchor.gaussian.sd, anchor.gaussian)
        found = found or self._from(thetas, *self._cold, None)
        if found is not None and (anchor is None or found.values[0] > anchor.values[0]):
            self._anchor = found
        self._last = found
        return found

    def solutions(self, points: Array) -> Iterator[tuple[slice, Solution]]:
        """For each of `points` that has one: many at a time where that can be done."""
        conditional, span = self.conditional, 1
        if self._has_gaussian_blocks:
            span = max(1, min(AT_ONCE // (conditional.entries * self.nominal_calls), MOST_AT_ONCE))
        for at in range(0, len(points), span):
            some, anchor = np.array(points[at : at + span], order="C"), self._anchor
            if len(some) > 1 and anchor is not None:
                if together := self._from(some, anchor.u, anchor.gaussian.sd, None):
                    yield slice(at, at + span), together
                    continue
            for i, theta in enumerate(some, at):
                if found := self.solve(theta):
                    yield slice(i, i + 1), found

    def by_block(self, theta: Array, u: Array) -> Array:
        """The log integrand at each of u (m, entries): (m, blocks)."""
        conditional = self.conditional
        span, sums = (
            max(1, AT_ONCE // len(conditional.joint.weights)),
            np.empty((len(u), conditional.count)),
        )
        for at in range(0, len(u), span):
            terms = conditional.joint.terms(conditional.points(theta, u[at : at + span]))
            sums[at : at + span] = (self._adding @ terms.T).T
        if len(padding := conditional.padding):
            np.subtract.at(sums.T, padding // conditional.width, u[:, padding].T ** 2 / 2)
        return np.nan_to_num(sums, nan=-np.inf, neginf=-np.inf)

    @cached_property
    def _adding(self) -> csr_array:
        """The matrix that adds each block's terms up."""
        weights, owners = self.conditional.joint.weights, self.conditional.blocks.of_terms
        terms = np.flatnonzero((weights != 0) & (owners < self.conditional.count))
        return csr_array(
            (weights[terms], (owners[terms], terms)), (self.conditional.count, len(weights))
        )

    @property
    def _has_gaussian_blocks(self) -> bool:
        return self.conditional.is_gaussian and not len(self.conditional.blocks.border)

    def _from(self, thetas: Array, u: Array, sd: Array, guess: Arrowhead | None) -> Solution | None:
        if self._has_gaussian_blocks:
            found = self._exactly(thetas, u, sd)
        else:
            mode = self.conditional.mode(thetas[0], u, sd, guess)
            found = None if mode is None else self._around(thetas[0], mode)
        if found is None or not math.isfinite(found.values.sum() + found.gradients.sum()):
            return None
        return found

    def _around(self, theta: Array, mode: Mode) -> Solution:
        value, mean = mode.value, mode.gradient
        if self.rule is not None:
            gain, mean = self._by_quadrature(theta, mode.u, mode.gaussian, self.rule)
            value += gain
        elif not self.profiled:
            mean = mean + self._second_differences(theta, mode.u, mode.gaussian, mean)
        if not self.profiled:
            value += mode.gaussian.log_volumes.sum() + self._constant
        gradient, left = mean[: len(theta)], mean[len(theta) :]
        gradient = gradient + self._through_the_mode(theta, mode.u, mode.gaussian, left)
        return Solution(theta[None], np.array([value]), gradient[None], mode.u, mode.gaussian)

    def _exactly(self, thetas: Array, u: Array, sd: Array) -> Solution | None:
        found = gaussian_blocks.integrals(self.conditional, thetas, u, sd, self.profiled)
        if found is None:
            return None
        values, gradients, u, gaussian = found
        if not self.profiled:
            values += gaussian.log_volumes[:-1].reshape(len(thetas), -1).sum(axis=1)
            values += self._constant
        return Solution(thetas, values, gradients, u, gaussian)

    def _second_differences(
        self, theta: Array, u: Array, gaussian: Arrowhead, here: Array
    ) -> Array:
        step = 1.0 if self.conditional.is_gaussian else SECOND_DIFFERENCE
        moves = step * gaussian.columns
        gradients = self.conditional.at(theta, np.concatenate([u + moves, u - moves]))[1]
        return np.asarray((gradients - here).sum(axis=0) / (2 * step**2))

    def _through_the_mode(
        self, theta: Array, u: Array, gaussian: Arrowhead, left: Array
    ) -> Array | float:
        """The mode moves with θ, and what is `left` of the gradient in u says what that gains.

        That also cancels the rounding of a mode that is narrow beside its own size.
        """
        step, length = gaussian.newton_step(left)
        if length < NOTHING_LEFT:
            return 0.0
        shift = 1.0 if self.conditional.is_gaussian else SHIFT
        move = shift / length * step
        ahead, behind = self.conditional.at(theta, np.array([u + move, u - move]))[1]
        return np.asarray((ahead - behind)[: len(theta)] * length / (2 * shift))

    def _by_quadrature(
        self, theta: Array, u: Array, gaussian: Arrowhead, rule: Rule
    ) -> tuple[float, Array]:
        """The log of the integral beside Laplace's, and the mean of the joint gradient."""
        conditional = self.conditional
        nodes = u + rule.nodes @ gaussian.columns
        heights = (
            self.by_block(theta, nodes) + rule.log_weights[:, None] - self.by_block(theta, u[None])
        )
        highest = heights.max(axis=0)
        all_shares = np.exp(heights - highest)
        totals = all_shares.sum(axis=0)
        all_shares /= totals

        # Each term takes its block's share of a node. What has no block counts once, at the start.
        weights, owners = conditional.joint.weights, conditional.blocks.of_terms
        own, mean = weights.copy(), np.zeros(len(theta) + len(u))
        try:
            weights[:] = 0
            alone = conditional.at(theta, u[None])[1][0]  # of the parameters' priors
            alone[len(theta) :] = 0
            weights[:] = own * (owners == conditional.count)
            mean[: len(theta)] = conditional.at(theta, u[None])[1][0, : len(theta)]
            by_owner = np.zeros(conditional.count + 1)
            for node, shares in zip(nodes, all_shares, strict=True):
                if shares.max() > FAINT:
                    by_owner[:-1] = shares
                    np.multiply(own, by_owner.take(owners), out=weights)
                    if not shares.all():  # 0 times an infinite slope would be NaN
                        node = np.where(shares.repeat(conditional.width) > 0, node, u)
                    mean += conditional.at(theta, node[None])[1][0] - alone
        finally:
            weights[:] = own
        mean[len(theta) + conditional.padding] = 0
        return float((highest + np.log(totals)).sum()), mean
