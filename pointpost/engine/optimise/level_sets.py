"""Maximising while a curved function of x, such as a standard deviation √(a² + b²), is held."""

from collections.abc import Callable

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.optimise.curvature import length
from pointpost.engine.optimise.objective import Objective

type Quantity = Callable[[Array], tuple[float, Array]]  # at x: its value and its gradient

RETURNS = 12  # Newton steps back to the level
ARRIVED = 1e-7  # the length of the last one, which leaves about its square


class OnLevel:
    """`f` where `quantity` has its value at `origin`, as an `Objective` on the tangent plane there.

    A point of that plane stands for the one on the level set that lies straight above it.
    """

    def __init__(self, f: Objective, quantity: Quantity, origin: Array) -> None:
        self.f, self.quantity = f, quantity
        self.level, normal = quantity(origin)
        self.up = normal / length(normal)

    def __call__(self, x: Array) -> tuple[float, Array]:
        if (found := self.above(x)) is None:
            return -np.inf, np.full(len(x), np.nan)
        above, normal = found
        value, gradient = self.f(above)
        return value, gradient - normal * (self.up @ gradient) / (self.up @ normal)

    def many(self, points: Array) -> tuple[Array, Array]:
        values, gradients = zip(*map(self, points), strict=True)
        return np.array(values), np.array(gradients)

    def above(self, y: Array) -> tuple[Array, Array] | None:
        """The point, and the quantity's gradient there. None if there is none near."""
        for _ in range(RETURNS):
            value, normal = self.quantity(y)
            if not self.up @ normal > 0:
                return None
            step = (self.level - value) / (self.up @ normal)
            y = y + step * self.up
            if abs(step) < ARRIVED * (1 + abs(self.up @ y)):
                return y, normal
        return None
