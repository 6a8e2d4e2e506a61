"""A compiled log density, bound to its data."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from pointpost.common.arrays import Array
from pointpost.common.machine import share_out
from pointpost.engine.compile import native

if TYPE_CHECKING:
    from pointpost.engine.compile.routes import Route

_FIVE_INTEGERS = [ctypes.c_int64] * 5
_LOG_DENSITY = native.log_density.address
_evaluate = ctypes.CFUNCTYPE(ctypes.c_int64, *_FIVE_INTEGERS)(_LOG_DENSITY)
_evaluate_many = ctypes.CFUNCTYPE(None, *_FIVE_INTEGERS)(native.log_densities.address)
BATCH = 64  # points between two chances for Ctrl-C


@dataclass(frozen=True, eq=False)
class Frame:
    """x = centre + dense z[:h] + sparse z[h:]. A few columns may be full, and the rest short."""

    centre: Array
    dense: Array  # (size, h)
    sparse: csr_array | None = None  # (size, size − h)

    @classmethod
    def diagonal(cls, centre: Array, scale: Array | float) -> Frame:
        return cls(centre, np.empty((len(centre), 0)), diags_array(scale + 0 * centre).tocsr())

    def at(self, z: Array) -> Array:
        """For z (..., size)."""
        flat, head = z.reshape(-1, len(self.centre)), self.dense.shape[1]
        x = self.centre + flat[:, :head] @ self.dense.T
        if self.sparse is not None:
            x += flat[:, head:] @ self.sparse.T
        return np.asarray(x.reshape(z.shape))

    @property
    def sd(self) -> Array:
        """Of each coordinate of x, if z is standard normal."""
        short = 0 if self.sparse is None else (self.sparse**2).sum(axis=1)
        return np.asarray(np.sqrt((self.dense**2).sum(axis=1) + short))


@dataclass(frozen=True, eq=False)
class Density:
    """log p as a function of the unconstrained vector x. By default, the likelihood alone."""

    size: int
    plan: Array  # see `native`
    route: Route
    weights: Array  # of the single terms, block after block. The kernel reads them at each call.
    latent_terms: slice  # among those
    keep: Any  # the arrays whose addresses the plan holds

    @classmethod
    def bind(
        cls,
        route: Route,
        shapes: Sequence[tuple[int, ...]],
        blocks: Sequence[Sequence[Array]],
        weights: Array,
        first_terms: Sequence[int],
        latent_terms: slice,
    ) -> Density:
        """`shapes` are the parameters'. Each of `blocks` holds the kernel's inputs."""
        head, size = [1] + [0] * (native.SWITCHES - 1), 0
        for shape in shapes:
            head += [8 * size, *shape]
            size += int(np.prod(shape))
        tables = [
            [*head, *(n for array in block for n in (address(array), *array.shape)), first]
            for block, first in zip(blocks, first_terms, strict=True)
        ]
        fields = [route.address, len(tables), len(tables[0])] + [0] * (
            native.TABLES - native.CENTRE
        )
        plan = np.array(fields + [n for table in tables for n in table], dtype=np.int64)
        return cls(size, plan, route, weights, latent_terms, blocks)

    def of(
        self,
        *,
        likelihood: bool = True,
        prior: bool,
        jacobian: bool = False,
        effects: bool | None = None,
    ) -> Density:
        """The sum of the chosen terms. All but the likelihood count in the first block only.

        The latent variables' prior and Jacobian go with the others', unless `effects` decides.
        """
        plan = self.plan.copy()
        plan[native.TABLES :: plan[native.TABLE_LENGTH]] = likelihood
        of_effects = (prior, jacobian) if effects is None else (effects, effects)
        plan[native.TABLES + 1 : native.TABLES + native.SWITCHES] = prior, jacobian, *of_effects
        if not likelihood:
            plan[native.BLOCKS] = 1
        return replace(self, plan=plan)

    def whitened(self, frame: Frame) -> Density:
        """The same as a function of z."""
        arrays = [np.array(frame.centre), np.array(frame.dense.T, order="C")]
        if (sparse := frame.sparse) is not None:
            arrays += [sparse.indptr.astype(np.int64), sparse.indices.astype(np.int64), sparse.data]
        plan = self.plan.copy()
        plan[native.CENTRE : native.CENTRE + len(arrays)] = [address(array) for array in arrays]
        plan[native.HEAD] = frame.dense.shape[1]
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
        size, count, plan = self.size, len(points), self.plan_address
        work = np.empty((count, 2 * size + 1))
        work[:, :size] = points
        first, stride = address(work), 8 * (2 * size + 1)

        def batch(part: range) -> None:
            _evaluate_many(_LOG_DENSITY, size, len(part), first + part.start * stride, plan)

        share_out(batch, count, BATCH)
        self.route.raise_failure()
        return work[:, -1], work[:, size:-1]

    def terms(self, points: Array) -> Array:
        """The entries of `Terms.weighted` at each of `points`: (m, len(weights))."""
        found = np.zeros((len(points), len(self.weights)))
        first, stride = address(found), 8 * len(self.weights)

        def batch(part: range) -> None:
            recorder = replace(self, plan=self.plan.copy())
            for i in part:
                recorder.plan[native.ROWS] = first + i * stride
                recorder(points[i])

        share_out(batch, len(points), BATCH)
        return found

    @cached_property
    def plan_address(self) -> int:
        return address(self.plan)

    @cached_property
    def _scratch(self) -> tuple[Array, Array, Array, tuple[int, ...]]:
        arrays = np.empty(self.size), np.empty(self.size), np.empty(())
        return *arrays, (self.size, *map(address, arrays), self.plan_address)


def address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])
