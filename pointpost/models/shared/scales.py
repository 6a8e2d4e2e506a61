"""The scale of a user's data, which priors follow unless they are set."""

import numpy as np

from pointpost.common.arrays import Array

ROUNDING = 1e-14  # a spread this small beside the values themselves is no spread


def mean(values: Array, counts: Array | None = None) -> Array:
    """Down the rows. A second pass recovers the digits that the first one lost."""
    shares = np.full(len(values), 1 / len(values)) if counts is None else counts / counts.sum()
    first = shares @ values
    return np.asarray(first + shares @ (values - first))


def spread(values: Array, centre: Array | float | None = None) -> Array:
    """Each column's root mean square about `centre` (its mean). Failing that its size, or 1."""
    middle = mean(values)
    gaps = values - (middle if centre is None else centre)
    sd = np.sqrt(np.einsum("i...,i...->...", gaps, gaps) / len(values))
    return np.where(sd > ROUNDING * np.abs(middle), sd, np.where(middle != 0, np.abs(middle), 1.0))


def within(residuals: Array, values: Array) -> Array:
    """The spread that a fit leaves. Where it leaves none, a tenth of the values' own."""
    left, whole = np.sqrt(np.mean(residuals**2, axis=0)), spread(values)
    exact = left <= 1e3 * ROUNDING * np.maximum(whole, np.abs(mean(values)) / 1e3)
    return np.where(exact, np.where(np.ptp(values, axis=0) > 0, whole / 10, whole), left)
