"""Self-whitening Newton's method. No step of it depends on the parameters' units.

It keeps a factor L such that, with x = x₀ + L z, the negative Hessian in z is near the identity.
The Hessian comes from central differences of the gradient along L's columns. At a maximum,
L Lᵀ is the covariance of the Laplace approximation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from scipy.linalg.lapack import dsyevd

from pointpost.common.arrays import Array

EPSILON = float(np.finfo(float).eps)
ITERATIONS = 150
STEP = 3e-3  # of the differences, in standard errors
DECREMENT = 1e-6  # distance to the maximum, in standard errors, from which one last step ends
NOISY_DECREMENT = 1e-3  # accepted where rounding stops further progress
STEADY = 0.2  # up an endless, flattening slope, each step widens a standard error by e^0.5
ROUGH = 0.15  # slopes and values of a smooth hill agree on its curvature better than this
FLOOR = 1e-9  # eigenvalues below this are rounding, so a column grows by at most its inverse root
ILL_CONDITIONED = 1e6  # a column this much longer than its coordinates' own scales may be a ridge
RIDGE = 1e13  # and at this ratio nothing but rounding is left to measure
PATIENCE = 5  # iterations without gain before the search has stalled


class Objective(Protocol):
    def __call__(self, x: Array) -> tuple[float, Array]: ...

    def many(self, points: Array) -> tuple[Array, Array]: ...


@dataclass(frozen=True)
class Climb:
    """Where a search ended.

    verified: a smooth, isolated maximum within the span of `factor`.
    stalled:  no more gain, yet not that. fenced: stopped by `fence`. spent: out of iterations.
    """

    ending: Literal["verified", "stalled", "fenced", "spent"]
    x: Array
    value: float
    factor: Array  # (size, directions)
    trail: list[tuple[float, Array]]
    ridges: list[Array]  # straight directions in which nothing changes, left out of `factor`
    resolution: float  # how many standard errors the rounding of x amounts to
    precision: Array  # one over each coordinate's conditional standard error
    cornered: bool  # values showed more curvature than slopes, as at the tip of |x|


def first_factor(f: Objective, x: Array, directions: Array | None = None) -> Array:
    """A guess at L: far from the maximum, everything is steep."""
    basis = np.eye(len(x)) if directions is None else directions
    return np.asarray(basis / math.sqrt(1 + min(abs(f(x)[0]), 1e200)))


def climb(
    f: Objective,
    x: Array,
    factor: Array,
    *,
    fence: Callable[[Array, Array], float] | None = None,
    iterations: int = ITERATIONS,
) -> Climb:
    """Maximise f from x within the span of `factor`. `fence(x, step)` limits a step's share."""
    walker = _Walker(f, x, fence)
    ridges: list[Array] = []
    resolution, precision, idle, cornered = 0.0, np.ones(len(x)), 0, False
    ending: Literal["verified", "stalled", "fenced", "spent"] = "spent"
    for _ in range(iterations):
        if not factor.shape[1]:
            ending = "verified"
            break
        # Differences must stand clear of rounding. When idle, shorter ones look for a narrow top.
        noise = min(resolution, 1e-3) + 10 * EPSILON * abs(walker.value)
        steepness = 1e-5 * min(_length(walker.slope @ factor), math.sqrt(abs(walker.value) + 1))
        step = max(STEP * 0.1 ** min(max(idle - 1, 0), 2), 30 * math.sqrt(noise), steepness)
        bend = _measure(f, walker.x, walker.value, factor, step)
        if bend.overshot.any():
            factor = factor * np.where(bend.overshot, 1e-2, 1.0)
            continue

        lengths = bend.precision() @ np.abs(factor)
        lost = (lengths > ILL_CONDITIONED) & (bend.roughness > ROUGH) & (abs(bend.diagonal) > 0.05)
        lost |= (lengths > RIDGE) | (np.abs(factor).max(axis=0) > 1e100)
        if lost.any() and not idle:
            precision = bend.precision()
            found, factor = _split_off(factor, lost, precision)
            ridges += found
            continue

        turn, eigenvalues = _whiten(bend.hessian)
        stretch = np.sqrt((turn**2).sum(axis=0))
        settled = eigenvalues[0] > 0 and stretch.min() > 0.3 and stretch.max() < 3
        smooth = settled and max(bend.roughness.max(), bend.lopsided(walker.slope, factor)) < ROUGH
        cornered = bool((bend.by_value > 1.3 * bend.diagonal)[bend.diagonal > 0.1].any())
        precision, factor = bend.precision(), factor @ turn
        resolution = EPSILON * float(precision @ np.abs(walker.x))
        unmeasured = (stretch > 5) & (precision @ np.abs(factor) > ILL_CONDITIONED / 100)
        if not idle and unmeasured.any():
            continue  # a step along an unmeasured ridge would go arbitrarily far

        pull = walker.slope @ factor
        decrement = _length(pull)
        tolerance = NOISY_DECREMENT if idle > 2 else DECREMENT + min(10 * resolution, 0.01)
        if smooth and decrement < NOISY_DECREMENT * 10 and not walker.limited(factor @ pull):
            walker.accept(walker.x + factor @ pull)  # the gain is too small for values to confirm
            idle += 1
            if decrement < (tolerance if np.abs(stretch - 1).max() < STEADY else DECREMENT):
                ending = "verified"
                break
            if idle < 3 * PATIENCE:
                continue

        before = walker.value
        if eigenvalues[0] < 0 and decrement < 0.1:  # a saddle: leave along its upward curve
            pull[0] = math.copysign(1, pull[0])
        if walker.search(factor @ pull) and decrement > 0.01:
            factor = walker.coast(factor)
        if walker.fenced:
            ending = "fenced"
            break
        idle = 0 if walker.value - before > 1e-11 + 100 * EPSILON * abs(before) else idle + 1
        if idle >= PATIENCE:
            ending = "stalled"
            break
    return Climb(
        ending,
        walker.x,
        walker.value,
        factor,
        walker.trail,
        ridges,
        resolution,
        precision,
        cornered,
    )


def _split_off(factor: Array, lost: Array, precision: Array) -> tuple[list[Array], Array]:
    """The distinct ridges among the `lost` columns, and the other columns with those taken out.

    One ridge may have swamped several columns. Each is eliminated by its largest coordinate.
    """
    ridges, lengths = [], precision @ np.abs(factor)
    kept = np.ones(len(lost), dtype=bool)
    for j in np.flatnonzero(lost)[np.argsort(-lengths[lost])]:
        ridge = factor[:, j]
        if precision @ np.abs(ridge) >= 1e-3 * lengths[j] and ridge.any():
            pivot = np.argmax((precision + 1e-300) * np.abs(ridge))
            factor = factor - np.outer(ridge / ridge[pivot], factor[pivot])
            ridges.append(ridge)
            kept[j] = False
    return ridges, factor[:, kept]


def rough_factor(f: Objective, x: Array, factor: Array) -> Array:
    """L from differences a whole standard error wide, which see past a corner."""
    value = f(x)[0]
    for _ in range(12):
        bend = _measure(f, x, value, factor, 1.0)
        turn = np.diag(np.where(bend.overshot, 0.1, 1.0))
        if not bend.overshot.any():
            eigenvalues, vectors = np.linalg.eigh(bend.hessian)
            scales = np.clip(np.abs(eigenvalues), 1e-4, 1e4) ** -0.5
            turn = (vectors * scales) @ vectors.T
        factor = factor @ turn
        if np.abs(turn - np.eye(len(turn))).max() < 0.1:
            break
    return factor


@dataclass(frozen=True)
class _Bend:
    """The curvature along the columns of a factor."""

    change: Array  # (directions, size): minus the gradient's change along each column
    middle: Array  # (directions, size): the mean of the gradients on the two sides
    step: float
    hessian: Array  # negative, in z
    diagonal: Array
    by_value: Array  # the diagonal again, from the values alone
    roughness: Array
    overshot: Array  # the columns whose step was far too long to tell anything

    def lopsided(self, slope: Array, factor: Array) -> float:
        """How much the curvature differs on the two sides, as where a slope flattens for ever."""
        return _length(((self.middle - slope) @ factor).ravel()) * 2 / self.step

    def precision(self) -> Array:
        """One over each coordinate's conditional standard error."""
        squares = self.change**2 / np.maximum(np.abs(self.diagonal), 1e-2)[:, None]
        return np.asarray(np.sqrt(squares.sum(axis=0)))


def _measure(f: Objective, x: Array, value: float, factor: Array, step: float) -> _Bend:
    moves, count = step * factor.T, factor.shape[1]
    values, slopes = f.many(np.concatenate([x + moves, x - moves]))
    change = (slopes[count:] - slopes[:count]) / (2 * step)
    raw = change @ factor
    diagonal = raw.diagonal()
    by_value = (2 * value - values[:count] - values[count:]) / step**2
    roughness = np.abs(by_value - diagonal)
    overshot = ~(np.abs(by_value) + np.abs(diagonal) < 1e5)
    return _Bend(
        change,
        slopes[count:] - step * change,
        step,
        (raw + raw.T) / 2,
        diagonal,
        by_value,
        roughness,
        overshot,
    )


def _whiten(hessian: Array) -> tuple[Array, Array]:
    """T with Tᵀ |H| T = I, and H's eigenvalues after its diagonal is scaled to 1."""
    scale = np.maximum(np.abs(hessian).max(axis=0) ** 2 * FLOOR, np.abs(hessian.diagonal()))
    scale = np.maximum(scale, FLOOR) ** -0.5
    eigenvalues, vectors, _ = dsyevd(hessian * scale * scale[:, None])
    return scale[:, None] * vectors / np.sqrt(np.maximum(np.abs(eigenvalues), FLOOR)), eigenvalues


def _length(vector: Array) -> float:
    return math.sqrt(vector @ vector)


class _Walker:
    """The current point, and the ways of moving it uphill."""

    def __init__(self, f: Objective, x: Array, fence: Callable[[Array, Array], float] | None):
        self.f, self.fence, self.fenced = f, fence, False
        self.x, (self.value, self.slope) = x, f(x)
        self.trail = [(self.value, x)]

    def limited(self, step: Array) -> bool:
        return self.fence is not None and self.fence(self.x, step) <= 1

    def accept(self, x: Array) -> None:
        value, slope = self.f(x)
        if value > self.value - 0.01:
            self._move(x, value, slope)

    def search(self, step: Array) -> bool:
        """Go along `step`, less far if that loses height, further while that gains much."""
        most = self.fence(self.x, step) if self.fence else math.inf
        share, shrink, promise = min(1.0, most), 0.5, float(self.slope @ step)
        value, slope = self.f(x := self.x + share * step)
        while not value >= self.value + 1e-4 * share * promise and share > 0:
            if shrink < 1e-12:
                return False
            share, shrink = share * shrink, shrink * 0.4
            value, slope = self.f(x := self.x + share * step)
        while share >= 1 and slope @ step > 0.2 * promise / share and 2 * share < min(most, 100):
            further = self.f(self.x + 2 * share * step)
            if not further[0] > value + 1e-12:
                break
            share, (value, slope), x = 2 * share, further, self.x + 2 * share * step
        self.fenced = share == most
        self._move(x, value, slope)
        return not self.fenced

    def coast(self, factor: Array) -> Array:
        """BFGS steps, which cost one gradient each where a Hessian costs many."""
        for _ in range(4 + 2 * factor.shape[1]):
            pull, x = self.slope @ factor, self.x
            step = factor @ pull
            if pull @ pull < 1e-9 or not self.search(step):
                break
            moved = pull * ((self.x - x) @ step / (step @ step))
            turned = pull - self.slope @ factor
            bend, length = moved @ turned, moved @ moved
            if not 1e-4 * length < bend < 1e4 * length:
                break
            update = moved / math.sqrt(length * bend) - turned / bend
            factor = factor + (self.x - x)[:, None] * update
        return factor

    def _move(self, x: Array, value: float, slope: Array) -> None:
        self.x, self.value, self.slope = x, value, slope
        self.trail.append((value, x))
