"""The latent entries u given the parameters θ: their mode, and the Gaussian around it."""

from dataclasses import dataclass

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.compile.density import Density
from pointpost.engine.integrate.arrowhead import Arrowhead
from pointpost.engine.integrate.blocks import EMPTY, Blocks

# In standard deviations.
DIFFERENCE = 1e-3  # the step, unless the density is Gaussian and any step is exact
ARRIVED = 1e-8  # what is left adds up over the blocks
ROUNDED = 1e-3  # accepted where rounding stops further progress
NOTHING_LEFT = 1e-11  # of the gradient, by which the mode could still move
FAR = 1e3  # a longer step loses digits
CLOSE = 0.05  # from here a step needs no check on its gain

ITERATIONS = 40
SLOW = 0.3  # the Hessian is measured again if a step leaves this share of the distance
RESCALED = 30.0  # or if it has changed a standard deviation by this factor
HALVINGS = 12
LINEAR = 1e-9  # relative: the gradient of a Gaussian's log density is linear


@dataclass(frozen=True)
class Mode:
    """The value and the gradient are of the joint density there."""

    u: Array
    value: float
    gradient: Array  # in θ, and then in u
    gaussian: Arrowhead


class Conditional:
    """`joint` is a density of x, which holds θ at the coordinates `outer`.

    Blocks are padded to one width, with entries that are standard normal and touch nothing.
    """

    def __init__(self, joint: Density, blocks: Blocks, outer: Array) -> None:
        self.joint, self.blocks, self.outer = joint, blocks, outer
        self.count, self.width = blocks.members.shape
        inner = np.concatenate([blocks.members.ravel(), blocks.border])
        self.padding = np.flatnonzero(inner == EMPTY)
        self.entries, self.size = len(inner), len(outer)
        self.in_x = np.concatenate([outer, inner])  # for each entry of (θ, u)
        self.of_x = np.argsort(self.in_x)[len(self.padding) :]  # and the reverse
        self.is_gaussian = False
        self._axes = np.zeros((blocks.directions, self.entries))
        rows = np.concatenate(
            [np.tile(np.arange(self.width), self.count), self.width + np.arange(len(blocks.border))]
        )
        self._axes[rows, np.arange(self.entries)] = 1

    def points(self, theta: Array, u: Array) -> Array:
        """x, for each of u (m, entries)."""
        both = np.empty((len(u), self.size + self.entries))
        both[:, : self.size], both[:, self.size :] = theta, u
        return both.take(self.of_x, axis=1)

    def at(self, theta: Array, u: Array) -> tuple[Array, Array]:
        """Values, and gradients in (θ, u), for each of u (m, entries)."""
        values, gradients = self.joint.many(self.points(theta, u))
        gradients = gradients.take(self.in_x, axis=1)
        if len(self.padding):
            gradients[:, self.size + self.padding] = -u[:, self.padding]
            values = values - (u[:, self.padding] ** 2).sum(axis=1) / 2
        return values, gradients

    def start(self, x: Array) -> tuple[Array, Array]:
        """u, and a guess at its standard deviations."""
        u = x[self.in_x[self.size :]]
        u[self.padding] = 0
        return u, np.full(self.entries, 0.1)

    def is_linear(self, theta: Array, u: Array, move: Array) -> bool:
        gradients = self.at(theta, u + np.array([[0.0], [1], [-2]]) * move)[1][:, self.size :]
        one, other = gradients[1] - gradients[0], gradients[2] - gradients[0]
        scale = np.abs(gradients).max(axis=0)
        return bool((np.abs(2 * one + other) <= LINEAR * (scale + scale.mean())).all())

    def mode(self, theta: Array, u: Array, sd: Array, guess: Arrowhead | None) -> Mode | None:
        """Newton's method. A Hessian, such as `guess`, is used again while it serves."""
        [value], [gradient] = self.at(theta, u[None])
        gaussian, is_fresh = None if self.is_gaussian else guess, False
        last = measured = np.inf  # the length of the last step, and of the last with a new Hessian
        for _ in range(ITERATIONS):
            if not np.isfinite(value + gradient.sum()):
                return None
            if gaussian is None:
                gaussian = self._curvature(theta, u, sd, gradient[self.size :])
                is_fresh, before, sd = True, sd, gaussian.sd
                if np.abs(np.log(sd / before)).max() > np.log(RESCALED):
                    gaussian = None
                    continue
            step, length = gaussian.newton_step(gradient[self.size :])
            if is_fresh and (length < ARRIVED or SLOW * measured < length < ROUNDED):
                return Mode(u, value, gradient, gaussian) if gaussian.is_peak else None
            if length < ARRIVED or (length > SLOW * last and not is_fresh):
                gaussian, last = None, np.inf
                continue

            measured = length if is_fresh else measured
            for _ in range(HALVINGS if is_fresh else 1):
                [new_value], [new_gradient] = self.at(theta, (u + step)[None])
                if new_value > value or (
                    length < (CLOSE if is_fresh else ROUNDED) and np.isfinite(new_value)
                ):
                    u, value, gradient, last = u + step, new_value, new_gradient, length
                    is_fresh = self.is_gaussian and length < FAR  # its Hessian is the same there
                    break
                step = step / 3
            else:
                if is_fresh:
                    return None
                gaussian, last = None, np.inf
        return None

    def _curvature(self, theta: Array, u: Array, sd: Array, gradient: Array) -> Arrowhead:
        if self.is_gaussian:
            gradients = self.at(theta, u + self._axes * sd)[1][:, self.size :]
            return Arrowhead.of(gradient - gradients, sd, self.count, self.width)
        moves = self._axes * (DIFFERENCE * sd)
        gradients = self.at(theta, np.concatenate([u + moves, u - moves]))[1][:, self.size :]
        change = gradients[len(moves) :] - gradients[: len(moves)]
        return Arrowhead.of(change, 2 * DIFFERENCE * sd, self.count, self.width)
