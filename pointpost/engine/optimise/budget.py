"""What a search may spend. It is counted in gradients, never timed, so a seed has one result."""

import numpy as np

from pointpost.common.arrays import Array
from pointpost.common.progress import Stage
from pointpost.engine.optimise.newton import ITERATIONS
from pointpost.engine.optimise.objective import Objective

# Seconds, roughly.
CALL = 1e-5  # of Python around one gradient
BATCH = 1e-4  # and around the many of one Hessian
CUBE = 3e-10  # times its order cubed, to decompose it
FEWEST_ITERATIONS = 8


class Spent(Exception):
    """A search has reached its limit."""


class Metered:
    """An objective that adds up what its gradients cost, at `cost` seconds each."""

    def __init__(self, f: Objective, cost: float) -> None:
        self.f, self.cost, self.spent = f, cost, 0.0
        self.stage = Stage("")  # whose count they add to

    def __call__(self, x: Array) -> tuple[float, Array]:
        self.spent += self.cost + CALL
        self.stage.done += 1
        return self.f(x)

    def many(self, points: Array) -> tuple[Array, Array]:
        count, size = points.shape
        self.spent += count * self.cost + BATCH + CUBE * min(count / 2, size) * size**2
        self.stage.done += count
        return self.f.many(points)

    def iterations(self, seconds: float, size: int) -> int:
        """Of Newton's method, that so many seconds pay for."""
        each = (4 * size + 8) * self.cost + (2 * size + 4) * CALL + BATCH + CUBE * size**3
        return int(min(ITERATIONS, max(FEWEST_ITERATIONS, seconds / each)))


class Limited:
    """The same, until it has spent `limit` in all. It remembers the highest point of one ascent."""

    def __init__(self, f: Metered, limit: float, start: Array) -> None:
        self.f, self.limit = f, limit
        self.x, self.value = start, f(start)[0]

    def __call__(self, x: Array) -> tuple[float, Array]:
        self._check()
        value, gradient = self.f(x)
        if value > self.value:
            self.x, self.value = np.array(x), value
        return value, gradient

    def many(self, points: Array) -> tuple[Array, Array]:
        self._check()
        return self.f.many(points)

    def _check(self) -> None:
        if self.f.spent > self.limit:
            raise Spent


def hessian_seconds(cost: float, size: int) -> float:
    return 2 * size * cost + BATCH + CUBE * size**3
