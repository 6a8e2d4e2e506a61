"""A point that moves only uphill: line searches, and BFGS steps."""

import math
from collections.abc import Callable

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.optimise.objective import Objective, Trail

type MaxStep = Callable[[Array, Array], float]  # of (x, step): the share of it that is allowed

ARMIJO = 1e-4  # a step must gain this share of what its slope promised
STILL_STEEP = 0.2  # with this share of the slope left at its end, a step is doubled
LONGEST, SHORTEST = 100, 1e-12  # multiples of the step that was proposed
NEAR_TOP = 0.01  # so near, values are too alike to judge a step, and one may lose this much
ALIKE = 1e-4  # a gain this small may be lost in rounding, or in an integral's error
ARRIVED = 1e-13  # the squared length of a BFGS step, in standard errors
LONG = 0.1  # of x's size: a step that long, which gains next to nothing, would chase rounding
SURPRISE = 1e4  # a curvature this far from the expected one calls for a new Hessian


class Position:
    """The current point of a search, with its value and gradient."""

    def __init__(self, f: Objective, x: Array, max_step: MaxStep | None = None) -> None:
        self.f, self.max_step = f, max_step
        self.x, (self.value, self.gradient) = x, f(x)
        self.trail: Trail = [(self.value, x)]
        self.blocked = False  # whether the last step went as far as `max_step` allows

    def allows(self, step: Array) -> bool:
        return self.max_step is None or self.max_step(self.x, step) > 1

    def take(self, step: Array) -> None:
        """A whole Newton step near the top."""
        value, gradient = self.f(x := self.x + step)
        if value > self.value - NEAR_TOP:
            self._move(x, value, gradient)

    def line_search(self, step: Array) -> bool:
        """Go along `step`: less far if that loses height, further while that gains much."""
        most = self.max_step(self.x, step) if self.max_step else math.inf
        share, shrink, promise = min(1.0, most), 0.5, float(self.gradient @ step)
        value, gradient = self.f(x := self.x + share * step)
        if share == 1 and promise < ALIKE and value > self.value - ALIKE:
            if abs(gradient @ step) < STILL_STEEP * promise:  # the slopes judge instead
                self.blocked = most == 1
                self._move(x, value, gradient)
                return not self.blocked
        while not value >= self.value + ARMIJO * share * promise and share > 0:
            if shrink < SHORTEST:
                return False
            share, shrink = share * shrink, shrink * 0.4  # ever faster, to cross many scales
            value, gradient = self.f(x := self.x + share * step)
        while (
            1 <= share < min(most, LONGEST) / 2 and gradient @ step > STILL_STEEP * promise / share
        ):
            further = self.x + 2 * share * step
            trial = self.f(further)
            if not trial[0] > value + SHORTEST:
                break
            share, x, (value, gradient) = 2 * share, further, trial
        self.blocked = share == most
        self._move(x, value, gradient)
        return not self.blocked

    def bfgs_steps(self, factor: Array, count: int, arrived: float = ARRIVED) -> Array:
        """They cost one gradient each, where a Hessian costs many. Returns the updated factor."""
        for _ in range(count):
            before, x = self.gradient @ factor, self.x
            step, square = factor @ before, before @ before
            if square < arrived or (square < ALIKE and self._is_long(step)):
                break
            if not self.line_search(step):
                break
            updated = self.bfgs_update(factor, x, before)
            if updated is None:
                break
            factor = updated
        return factor

    def bfgs_update(self, factor: Array, x: Array, before: Array) -> Array | None:
        """After a step from x, where the gradient in z was `before`. None if it was a surprise."""
        step = factor @ before
        moved = before * ((self.x - x) @ step / (step @ step))  # s and y of the textbooks, in z
        turned = before - self.gradient @ factor
        curvature, square = moved @ turned, moved @ moved
        if not square / SURPRISE < curvature < SURPRISE * square:
            return None
        update = moved / math.sqrt(square * curvature) - turned / curvature
        return np.asarray(factor + (self.x - x)[:, None] * update)

    def _is_long(self, step: Array) -> bool:
        return bool((np.abs(step) > LONG * (1 + np.abs(self.x))).any())

    def _move(self, x: Array, value: float, gradient: Array) -> None:
        self.x, self.value, self.gradient = x, value, gradient
        self.trail.append((value, x))
