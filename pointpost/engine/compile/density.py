"""A compiled log density, bound to its data."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pointpost.engine.compile import native
from pointpost.tables.rows import Array

_evaluate = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 5)(native.log_density.address)


@dataclass(frozen=True, eq=False)
class Density:
    """log p as a function of the unconstrained vector x. By default, the likelihood alone."""

    size: int
    plan: Array  # see `native`
    row_count: int
    keep: Any  # the arrays whose addresses the plan holds

    @classmethod
    def bind(
        cls,
        kernel: int,
        shapes: Sequence[tuple[int, ...]],
        blocks: Sequence[Sequence[Array]],
        row_count: int = 0,
    ) -> "Density":
        """`shapes` are the parameters'. Each of `blocks` holds the kernel's data."""
        head, size = [1, 0, 0], 0
        for shape in shapes:
            head += [8 * size, *shape]
            size += int(np.prod(shape))
        tables = [
            [*head, *(n for array in block for n in (_address(array), *array.shape))]
            for block in blocks
        ]
        fields = [kernel, len(tables), len(tables[0]), 0, 0, 0]
        plan = np.array(fields + [n for table in tables for n in table], dtype=np.int64)
        return cls(size, plan, row_count, blocks)

    def of(self, *, likelihood: bool = True, prior: bool, jacobian: bool = False) -> "Density":
        """The sum of the chosen terms. The prior and Jacobian count in the first block only."""
        plan = self.plan.copy()
        plan[native.TABLES :: plan[native.TABLE_LENGTH]] = likelihood
        plan[native.TABLES + 1 : native.TABLES + 3] = prior, jacobian
        plan[native.BLOCKS] = plan[native.BLOCKS] if likelihood else 1
        return replace(self, plan=plan)

    def whitened(self, centre: Array, factor: Array) -> "Density":
        """The same as a function of z, where x = centre + factor z."""
        arrays = np.array(centre, order="C"), np.array(factor, order="C")
        plan = self.plan.copy()
        plan[[native.CENTRE, native.FACTOR]] = [_address(array) for array in arrays]
        return replace(self, plan=plan, keep=(self.keep, arrays))

    def __call__(self, x: Array) -> tuple[float, Array]:
        """The value and gradient at one point. The value is -inf unless both are finite."""
        point, gradient, value, arguments = self._scratch
        point[:] = x
        return -np.inf if _evaluate(*arguments) else value.item(), gradient.copy()

    def many(self, points: Array) -> tuple[Array, Array]:
        """Values (m,) and gradients (m, size) at `points` (m, size), whether finite or not."""
        size, plan = self.size, self._scratch[-1][-1]
        work = np.empty((len(points), 2 * size + 1))
        work[:, :size] = points
        first, width = _address(work), 8 * size
        for row in range(first, first + work.nbytes, 2 * width + 8):
            _evaluate(size, row, row + width, row + 2 * width, plan)
        return work[:, -1], work[:, size:-1]

    def by_row(self, points: Array) -> Array:
        """The log-likelihood of each row at each of `points`: (m, row_count)."""
        rows, recorder = (
            np.zeros((len(points), self.row_count)),
            replace(self, plan=self.plan.copy()),
        )
        for i, point in enumerate(points):
            recorder.plan[native.ROWS] = _address(rows[i])
            recorder(point)
        return rows

    @cached_property
    def _scratch(self) -> tuple[Array, Array, Array, tuple[int, ...]]:
        arrays = np.empty(self.size), np.empty(self.size), np.empty(())
        return *arrays, (self.size, *map(_address, (*arrays, self.plan)))


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])
