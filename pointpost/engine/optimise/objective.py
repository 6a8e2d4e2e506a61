"""What is maximised, and what a search finds."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
from scipy.linalg import null_space

from pointpost.common.arrays import Array

type Trail = list[tuple[float, Array]]  # the values and points that a search passed
type Status = Literal["ok", "boundary", "no-maximum", "not-unique", "not-converged"]
type Cause = Literal[
    "peak",  # ok: level, and falling in every direction
    "kink",  # ok: the slope jumps from rising to falling
    "edge",  # boundary: of a parameter's own range
    "support",  # boundary: one step further, the data would be impossible
    "jump",  # boundary: one step further, the density drops by a leap
    "collapse",  # no-maximum: the density grows without limit
    "infinity",  # no-maximum: it rises for ever, towards a limit
    "ridge",  # not-unique
    "unfinished",  # not-converged: out of steps, or stuck
    "undefined",  # not-converged: the density or its gradient is not finite at the start
]

EPSILON = float(np.finfo(float).eps)
LEVEL = 1e-7  # a change in log density this small is no change

STATUS: dict[Cause, Status] = {
    "peak": "ok",
    "kink": "ok",
    "edge": "boundary",
    "support": "boundary",
    "jump": "boundary",
    "collapse": "no-maximum",
    "infinity": "no-maximum",
    "ridge": "not-unique",
    "unfinished": "not-converged",
    "undefined": "not-converged",
}


class Objective(Protocol):
    def __call__(self, x: Array) -> tuple[float, Array]:
        """The value and gradient. The value is -inf unless both are finite."""

    def many(self, points: Array) -> tuple[Array, Array]:
        """The same for each row of `points`, whether finite or not."""


@dataclass(frozen=True)
class Maximum:
    """Where one search ended, and what that point turned out to be."""

    cause: Cause
    x: Array
    value: float
    factor: Array  # (size, directions): L Lᵀ is the covariance of what is free to move
    direction: Array | None = None  # of the ridge, the edge or the escape
    exact: Array | None = None  # x with each edge reached exactly
    trail: Trail = field(default_factory=list)

    @property
    def status(self) -> Status:
        return STATUS[self.cause]

    @property
    def is_attained(self) -> bool:
        """Whether this is a true local maximum, isolated or not."""
        return self.status in ("ok", "boundary", "not-unique")

    @property
    def log_mass(self) -> float:
        """Of the density around an `ok` maximum, up to a constant, by Laplace's approximation."""
        return self.value + float(np.log(np.linalg.svd(self.factor, compute_uv=False)).sum())


def rounding(value: float) -> float:
    """How far two equal log densities may differ, once summed in different orders."""
    return LEVEL + 1e-13 * abs(value)


def across(directions: list[Array], size: int) -> Array:
    """A basis for the moves that leave `directions` alone, of single axes wherever possible."""
    if not directions:
        return np.eye(size)
    touched = np.any(directions, axis=0)
    within = null_space(np.array(directions)[:, touched])
    return np.hstack([np.eye(size)[:, ~touched], np.eye(size)[:, touched] @ within])


def given(factor: Array, normals: Array) -> Array:
    """The factor of the same Gaussian, given its value along each of `normals` (k, size)."""
    slopes = normals @ factor
    lengths = np.linalg.norm(slopes, axis=1, keepdims=True)
    smaller = factor @ null_space(slopes / np.where(lengths > 0, lengths, 1), rcond=1e-8)
    pinned = np.linalg.norm(smaller, axis=1) < 1e-6 * np.linalg.norm(factor, axis=1)
    smaller[pinned] = 0
    return np.asarray(smaller)
