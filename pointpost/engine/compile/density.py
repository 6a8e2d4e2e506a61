"""A compiled log density, bound to its data."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.compile import native

if TYPE_CHECKING:
    from pointpost.engine.compile.routes import Route

_FIVE_INTEGERS = [ctypes.c_int64] * 5
_LOG_DENSITY = native.log_density.address
_evaluate = ctypes.CFUNCTYPE(ctypes.c_int64, *_FIVE_INTEGERS)(_LOG_DENSITY)
_evaluate_many = ctypes.CFUNCTYPE(None, *_FIVE_INTEGERS)(native.log_densities.address)
BATCH = 64  # points between two chances for Ctrl-C


@dataclass(frozen=True, eq=False)
class Density:
    """log p as a function of the unconstrained vector x. By default, the likelihood alone."""

    size: int
    plan: Array  # see `native`
    route: "Route"
    term_count: int  # of the likelihood's single terms
    keep: Any  # the arrays whose addresses the plan holds

    @classmethod
    def bind(
        cls,
        route: "Route",
        shapes: Sequence[tuple[int, ...]],
        blocks: Sequence[Sequence[Array]],
        term_count: int,
    ) -> "Density":
        """`shapes` are the parameters'. Each of `blocks` holds the kernel's inputs."""
        head, size = [1] + [0] * (native.SWITCHES - 1), 0
        for shape in shapes:
            head += [8 * size, *shape]
            size += int(np.prod(shape))
        tables = [
            [*head, *(n for array in block for n in (address(array), *array.shape))]
            for block in blocks
        ]
        fields = [route.address, len(tables), len(tables[0]), 0, 0, 0]
        plan = np.array(fields + [n for table in tables for n in table], dtype=np.int64)
        return cls(size, plan, route, term_count, blocks)

    def of(self, *, likelihood: bool = True, prior: bool, jacobian: bool = False) -> "Density":
        """The sum of the chosen terms. The prior and Jacobian count in the first block only."""
        plan = self.plan.copy()
        plan[native.TABLES :: plan[native.TABLE_LENGTH]] = likelihood
        plan[native.TABLES + 1 : native.TABLES + 3] = prior, jacobian
        if not likelihood:
            plan[native.BLOCKS] = 1
        return replace(self, plan=plan)

    def whitened(self, centre: Array, factor: Array) -> "Density":
        """The same as a function of z, where x = centre + factor z."""
        arrays = np.array(centre, order="C"), np.array(factor, order="C")
        plan = self.plan.copy()
        plan[[native.CENTRE, native.FACTOR]] = [address(array) for array in arrays]
        return replace(self, plan=plan, keep=(self.keep, arrays))

    def __call__(self, x: Array) -> tuple[float, Array]:
        """The value and gradient at one point. The value is -inf unless both are finite."""
        point, gradient, value, arguments = self._scratch
        point[:] = x
        if _evaluate(*arguments):
            self.route.raise_failure()
            return -np.inf, gradient.copy()
        return value.item(), gradient.copy()

    def many(self, points: Array) -> tuple[Array, Array]:
        """Values (m,) and gradients (m, size) at `points` (m, size), whether finite or not."""
        size, count, plan = self.size, len(points), self._scratch[-1][-1]
        work = np.empty((count, 2 * size + 1))
        work[:, :size] = points
        first, stride = address(work), 8 * (2 * size + 1)
        for at in range(0, count, BATCH):
            _evaluate_many(_LOG_DENSITY, size, min(BATCH, count - at), first + at * stride, plan)
        self.route.raise_failure()
        return work[:, -1], work[:, size:-1]

    def terms(self, points: Array) -> Array:
        """The likelihood's single terms at each of `points`: (m, term_count)."""
        assert self.plan[native.BLOCKS] == 1
        found = np.zeros((len(points), self.term_count))
        recorder, first = replace(self, plan=self.plan.copy()), address(found)
        for i, point in enumerate(points):
            recorder.plan[native.ROWS] = first + 8 * i * self.term_count
            recorder(point)
        return found

    @cached_property
    def _scratch(self) -> tuple[Array, Array, Array, tuple[int, ...]]:
        arrays = np.empty(self.size), np.empty(self.size), np.empty(())
        return *arrays, (self.size, *map(address, (*arrays, self.plan)))


def address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])
