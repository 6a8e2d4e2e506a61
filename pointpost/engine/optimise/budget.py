"""What a search may spend. It is counted in gradients, never timed, so a seed has one result."""

from pointpost.common.arrays import Array
from pointpost.engine.optimise.newton import ITERATIONS
from pointpost.engine.optimise.objective import Objective

# Seconds, roughly.
CALL = 1e-5  # of Python around one gradient
BATCH = 1e-4  # and around the many of one Hessian
CUBE = 3e-10  # times its order cubed, to decompose it
FEWEST_ITERATIONS = 8


class Metered:
    """An objective that adds up what its gradients cost, at `cost` seconds each."""

    def __init__(self, f: Objective, cost: float) -> None:
        self.f, self.cost, self.spent = f, cost, 0.0

    def __call__(self, x: Array) -> tuple[float, Array]:
        self.spent += self.cost + CALL
        return self.f(x)

    def many(self, points: Array) -> tuple[Array, Array]:
        count, size = points.shape
        self.spent += count * self.cost + BATCH + CUBE * min(count / 2, size) * size**2
        return self.f.many(points)

    def iterations(self, seconds: float, size: int) -> int:
        """Of Newton's method, that so many seconds pay for."""
        each = (4 * size + 8) * self.cost + (2 * size + 4) * CALL + BATCH + CUBE * size**3
        return int(min(ITERATIONS, max(FEWEST_ITERATIONS, seconds / each)))
