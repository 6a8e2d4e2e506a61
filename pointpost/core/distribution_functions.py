"""A marginal's exact distribution function, kept as a table of a few dozen points.

As a function of the normal score z = Φ⁻¹(probability), a quantile is so smooth that a spline
through the table gives the probabilities and the density to several digits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from pointpost.common.arrays import Array

SCORES = np.linspace(-3.7, 3.7, 61)  # where a table's points lie, as far as the draws reach
FINE = 801  # points of the spline that are interpolated between
FEWEST_POINTS = 20


def spread_ranks(count: int) -> Array:
    """Which of so many sorted draws to tabulate at."""
    return np.unique((ndtr(SCORES) * count).astype(int))


@dataclass(frozen=True)
class DistributionFunction:
    """P(parameter ≤ value) at increasing values."""

    values: Array
    probabilities: Array

    @classmethod
    def of(cls, table: Array | None, entry: int) -> DistributionFunction | None:
        """From `Fit.exact_cdf`. None if it has no smooth one for that entry."""
        if table is None:
            return None
        values, probabilities = table[:, :, entry]
        usable = (probabilities > 0) & (probabilities < 1)
        values, probabilities = values[usable], probabilities[usable]
        is_rising = (np.diff(values) > 0).all() and (np.diff(probabilities) > 0).all()
        return cls(values, probabilities) if is_rising and len(values) >= FEWEST_POINTS else None

    def __call__(self, at: Array) -> Array:
        quantiles, scores, _ = self._curve
        return np.asarray(ndtr(np.interp(at, quantiles, scores, left=-np.inf, right=np.inf)))

    @property
    def density(self) -> tuple[Array, Array]:
        """Values, and the density at each."""
        quantiles, scores, slopes = self._curve
        return quantiles, np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi) / slopes

    @cached_property
    def _curve(self) -> tuple[Array, Array, Array]:
        """Quantiles, their normal scores, and their slopes in those."""
        from scipy.interpolate import CubicSpline

        scores = ndtri(self.probabilities)
        spline, fine = CubicSpline(scores, self.values), np.linspace(scores[0], scores[-1], FINE)
        return np.maximum.accumulate(spline(fine)), fine, spline(fine, 1)
