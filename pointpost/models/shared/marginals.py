"""Marginal posteriors that SciPy has no distribution for, with the methods of one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from pointpost.common.arrays import Array

HALVINGS = 45  # of the bracket around a quantile, which leave 13 digits
REFINEMENT = 40  # points between two nodes, for a distribution function


@dataclass(frozen=True)
class NormalMixture:
    """Normals with `means` and `sds` (parts, ...), mixed in `shares` (parts,)."""

    shares: Array
    means: Array
    sds: Array

    def mean(self) -> Array:
        return np.asarray(self.shares @ self.means)

    def std(self) -> Array:
        return np.sqrt(self.shares @ (self.sds**2 + (self.means - self.mean()) ** 2))

    def cdf(self, x: Array) -> Array:
        parts = zip(self.shares, self.means, self.sds, strict=True)
        return np.asarray(sum(share * special.ndtr((x - mean) / sd) for share, mean, sd in parts))

    def ppf(self, level: float) -> Array:
        each = self.means + self.sds * special.ndtri(level)
        low, high = each.min(axis=0), each.max(axis=0)
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            short = self.shares @ special.ndtr((middle - self.means) / self.sds) < level
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.asarray(low)


@dataclass(frozen=True)
class Tabulated:
    """A positive number whose logarithm has the probabilities `shares` at evenly spaced `logs`."""

    logs: Array
    shares: Array

    def mean(self) -> float:
        return float(self.shares @ np.exp(self.logs))

    def std(self) -> float:
        return float(np.sqrt(self.shares @ (np.exp(self.logs) - self.mean()) ** 2))

    def cdf(self, x: Array) -> Array:
        return np.asarray(np.interp(np.log(x), *self._table))

    def ppf(self, level: Array | float) -> Array:
        return np.asarray(np.exp(np.interp(level, *self._table[::-1])))

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Logarithms, and the probability below each."""
        nodes = np.arange(len(self.logs))
        fine = np.interp(np.arange(REFINEMENT * nodes[-1] + 1) / REFINEMENT, nodes, self.logs)
        spline = CubicSpline(self.logs, np.log(self.shares + 1e-30))
        density = np.exp(np.minimum(spline(fine), 0))
        mass = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
        return fine, mass / mass[-1]
