"""Exact marginal posteriors, summarised without the cost of building SciPy distributions."""

from collections.abc import Callable

import numpy as np
from scipy import special

from pointpost.core.fit import TAILS
from pointpost.tables.rows import Array

type Numbers = Array | float


def summary(mean: Numbers, variance: Numbers, quantile: Callable[[float], Numbers]) -> Array:
    """Mean, sd, lower and upper, stacked. A moment that does not exist is infinite."""
    return np.array(np.broadcast_arrays(mean, np.sqrt(variance), *map(quantile, TAILS)))


def beta(a: Numbers, b: Numbers) -> Array:
    variance = a * b / (a + b) ** 2 / (a + b + 1)
    return summary(a / (a + b), variance, lambda q: special.betaincinv(a, b, q))


def gamma(shape: Numbers, rate: Numbers) -> Array:
    return summary(shape / rate, shape / rate**2, lambda q: special.gammaincinv(shape, q) / rate)


def inverse_gamma(a: Numbers, b: Numbers) -> Array:
    mean = b / np.maximum(a - 1, 0.0)
    return summary(mean, mean**2 / np.maximum(a - 2, 0.0), lambda q: b / special.gammainccinv(a, q))


def root_inverse_gamma(a: float, b: float) -> Array:
    """Of sigma, where sigma² is inverse-gamma."""
    mean, square = np.sqrt(b) / special.poch(a - 0.5, 0.5), inverse_gamma(a, b)
    return np.array([mean, np.sqrt(square[0] - mean**2), *np.sqrt(square[2:])])


def student(freedom: Numbers, centre: Numbers, scale: Numbers) -> Array:
    variance = scale**2 * freedom / np.maximum(freedom - 2, 0.0)
    return summary(centre, variance, lambda q: centre + scale * special.stdtrit(freedom, q))


def normal_mixture(shares: Array, means: Array, sds: Array) -> Array:
    """Of each column of `means` and `sds` (parts, columns), mixed in `shares` (parts,)."""
    mean = shares @ means
    variance = shares @ (sds**2 + (means - mean) ** 2)

    def quantile(q: float) -> Array:
        each = means + sds * special.ndtri(q)
        low, high = each.min(axis=0), each.max(axis=0)
        for _ in range(45):
            middle = (low + high) / 2
            short = shares @ special.ndtr((middle - means) / sds) < q
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.asarray(low)

    return summary(mean, variance, quantile)
