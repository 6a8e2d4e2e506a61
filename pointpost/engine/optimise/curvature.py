"""The Hessian, from differences of the gradient along the columns of a factor L.

With x = x₀ + L z, the negative Hessian in z is near the identity once L is right. So the steps
of the differences are fractions of a standard error, whatever the parameters' units.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dsyevd

from pointpost.common.arrays import Array
from pointpost.engine.optimise.objective import Objective

FLOOR = 1e-9  # eigenvalues below this are rounding, so a column grows by at most its inverse root
OVERSHOT = 1e5  # a curvature in z this large means that the step was far too long
MEASURABLE = 1e-2  # a smaller one says little of a coordinate's own scale
SAME_RIDGE = 1e-3  # of a column's length: less is left of one that another ridge had swamped
WIDE_ROUNDS, WIDE_SETTLED = 12, 0.1


@dataclass(frozen=True)
class Curvature:
    """Along the columns of a factor."""

    change: Array  # (directions, size): minus the gradient's change along each column
    middle: Array  # (directions, size): the mean of the gradients on the two sides
    step: float
    hessian: Array  # negative, in z
    diagonal: Array
    by_value: Array  # the diagonal again, from the values alone

    @property
    def roughness(self) -> Array:
        """On a smooth hill, slopes and values agree on the curvature."""
        return np.asarray(np.abs(self.by_value - self.diagonal))

    @property
    def overshot(self) -> Array:
        """The columns whose step was too long to tell anything."""
        return ~(np.abs(self.by_value) + np.abs(self.diagonal) < OVERSHOT)

    def asymmetry(self, gradient: Array, factor: Array) -> float:
        """How much the curvature differs on the two sides, as where a slope flattens for ever."""
        return length(((self.middle - gradient) @ factor).ravel()) * 2 / self.step

    def precision(self) -> Array:
        """One over each coordinate's standard error, given all the others."""
        squares = self.change**2 / np.maximum(np.abs(self.diagonal), MEASURABLE)[:, None]
        return np.asarray(np.sqrt(squares.sum(axis=0)))


def measure(f: Objective, x: Array, value: float, factor: Array, step: float) -> Curvature:
    """By central differences, which take two gradients for each column."""
    moves, count = step * factor.T, factor.shape[1]
    values, gradients = f.many(np.concatenate([x + moves, x - moves]))
    change = (gradients[count:] - gradients[:count]) / (2 * step)
    raw = change @ factor
    by_value = (2 * value - values[:count] - values[count:]) / step**2
    middle = gradients[count:] - step * change
    return Curvature(change, middle, step, (raw + raw.T) / 2, raw.diagonal(), by_value)


def whitening(hessian: Array) -> tuple[Array, Array]:
    """T with Tᵀ |H| T = I, and H's eigenvalues after its diagonal is scaled to 1."""
    scale = np.maximum(np.abs(hessian).max(axis=0) ** 2 * FLOOR, np.abs(hessian.diagonal()))
    scale = np.maximum(scale, FLOOR) ** -0.5
    eigenvalues, vectors, _ = dsyevd(hessian * scale * scale[:, None])
    return scale[:, None] * vectors / np.sqrt(np.maximum(np.abs(eigenvalues), FLOOR)), eigenvalues


def first_factor(f: Objective, x: Array, directions: Array | None = None) -> Array:
    """A guess at L: far from the maximum, everything is steep."""
    basis = np.eye(len(x)) if directions is None else directions
    return np.asarray(basis / math.sqrt(1 + min(abs(f(x)[0]), 1e200)))


def wide_factor(f: Objective, x: Array, factor: Array) -> Array:
    """L from differences a whole standard error wide, which see past a kink."""
    value = f(x)[0]
    for _ in range(WIDE_ROUNDS):
        curvature = measure(f, x, value, factor, 1.0)
        if curvature.overshot.any():
            factor = factor * np.where(curvature.overshot, 0.1, 1.0)
            continue
        eigenvalues, vectors = np.linalg.eigh(curvature.hessian)
        scales = np.clip(np.abs(eigenvalues), 1e-4, 1e4) ** -0.5
        factor = factor @ (vectors * scales) @ vectors.T
        if np.abs(scales - 1).max() < WIDE_SETTLED:
            break
    return factor


def split_off_ridges(factor: Array, flat: Array, precision: Array) -> tuple[list[Array], Array]:
    """The distinct ridges among the `flat` columns, and the other columns with those taken out.

    One ridge may have swamped several columns. Each is eliminated by its largest coordinate.
    """
    ridges, lengths = [], precision @ np.abs(factor)
    kept = np.ones(len(flat), dtype=bool)
    for j in np.flatnonzero(flat)[np.argsort(-lengths[flat])]:
        ridge = factor[:, j]
        if precision @ np.abs(ridge) >= SAME_RIDGE * lengths[j] and ridge.any():
            pivot = np.argmax((precision + 1e-300) * np.abs(ridge))
            factor = factor - np.outer(ridge / ridge[pivot], factor[pivot])
            ridges.append(ridge)
            kept[j] = False
    return ridges, factor[:, kept]


def length(vector: Array) -> float:
    return math.sqrt(vector @ vector)
