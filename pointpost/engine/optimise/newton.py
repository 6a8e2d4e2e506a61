"""Newton's method with BFGS steps in between. No step of it depends on the parameters' units.

It keeps a factor L that makes the Hessian near the identity: see `curvature`. At a maximum, L Lᵀ
is the covariance of the Laplace approximation, and the length of the gradient in z, the Newton
decrement, is the distance to the maximum in standard errors.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.optimise.curvature import (
    Curvature,
    length,
    measure,
    split_off_ridges,
    whitening,
)
from pointpost.engine.optimise.line_search import ARRIVED, MaxStep, Position
from pointpost.engine.optimise.objective import EPSILON, Objective, Trail

type Ending = Literal["verified", "stalled", "blocked", "spent"]

ITERATIONS = 150
BFGS_STEPS = 8  # between two Hessians, and four more for each direction
PATIENCE = 5  # iterations without gain before the search has stalled
GAIN = 1e-11  # less is no gain

# Distances, in standard errors.
STEP = 3e-3  # of the differences
DECREMENT = 1e-6  # to the maximum, from which one last step ends the search
NOISY_DECREMENT = 1e-3  # accepted where rounding stops further progress
NEAR = 1e-2  # from here, whole Newton steps need no line search
AT_SADDLE = 0.1
CLEAR = 1e3  # times the last digit of x: a shorter BFGS step would learn only from rounding

# A smooth maximum.
SETTLED = 3.0  # the factor by which a new Hessian may change a standard error
STEADY = 0.2  # up an endless, flattening slope, each step widens a standard error by e^0.5
ROUGH = 0.15  # slopes and values agree on its curvature better than this

# A ridge: a column of L, as a multiple of its coordinates' own standard errors.
SUSPECT = 1e4  # one that is still growing at this length is measured again before any step
ILL_CONDITIONED = 1e6  # from here it is a ridge if its curvature is rough
RIDGE = 1e13  # and here nothing but rounding is left to measure


@dataclass(frozen=True)
class Ascent:
    """Where a search ended.

    verified: a smooth, isolated maximum within the span of `factor`.
    stalled:  no more gain, yet not that. blocked: by `max_step`. spent: out of iterations.
    """

    ending: Ending
    x: Array
    value: float
    factor: Array  # (size, directions)
    trail: Trail
    ridges: list[Array]  # straight directions in which nothing changes, left out of `factor`
    precision: Array  # one over each coordinate's standard error, given the others

    @property
    def is_peak(self) -> bool:
        return self.ending == "verified" and not self.ridges

    @property
    def resolution(self) -> float:
        return resolution(self.precision, self.x)


def newton(
    f: Objective,
    x: Array,
    factor: Array,
    *,
    max_step: MaxStep | None = None,
    iterations: int = ITERATIONS,
) -> Ascent:
    """Maximise f from x within the span of `factor`."""
    here, precision, idle = Position(f, x, max_step), np.zeros(len(x)), 0
    ridges: list[Array] = []

    def ended(ending: Ending) -> Ascent:
        return Ascent(ending, here.x, here.value, factor, here.trail, ridges, precision)

    for _ in range(iterations):
        if not factor.shape[1]:
            return ended("verified")
        step = _difference_step(here, factor, precision, idle)
        curvature = measure(f, here.x, here.value, factor, step)
        if (overshot := curvature.overshot).any():
            factor = factor * np.where(overshot, 1e-2, 1.0)
            continue
        precision = curvature.precision()
        if not idle and (flat := _flat_columns(curvature, factor, precision)).any():
            found, factor = split_off_ridges(factor, flat, precision)
            ridges += found
            continue

        turn, eigenvalues = whitening(curvature.hessian)
        stretch = np.sqrt((turn**2).sum(axis=0))  # of each standard error
        smooth = eigenvalues[0] > 0 and _is_smooth(curvature, stretch, here.gradient, factor)
        factor = factor @ turn
        if (
            not idle
            and stretch.max() > 5
            and ((stretch > 5) & (precision @ np.abs(factor) > SUSPECT)).any()
        ):
            continue  # a step along an unmeasured ridge would go arbitrarily far

        gradient = here.gradient @ factor
        decrement = length(gradient)
        if smooth and decrement < NEAR and here.allows(factor @ gradient):
            tolerance = _tolerance(stretch, resolution(precision, here.x), idle)
            here.take(factor @ gradient)
            if decrement < tolerance:
                return ended("verified")
            idle += 1
            if idle < 3 * PATIENCE:
                continue

        before, origin = here.value, here.x
        is_saddle = eigenvalues[0] < 0 and decrement < AT_SADDLE
        if is_saddle:  # leave along its upward curve
            gradient[0] = math.copysign(1, gradient[0])
        if here.line_search(factor @ gradient) and decrement > NEAR:
            updated = None if is_saddle else here.bfgs_update(factor, origin, gradient)
            factor = factor if updated is None else updated
            arrived = max(ARRIVED, (CLEAR * resolution(precision, here.x)) ** 2)
            factor = here.bfgs_steps(factor, BFGS_STEPS + 4 * factor.shape[1], arrived)
        if here.blocked:
            return ended("blocked")
        gained = here.value - before > GAIN + 100 * EPSILON * abs(before)
        idle = 0 if gained else idle + 1
        if idle >= PATIENCE:
            return ended("stalled")
    return ended("spent")


def resolution(precision: Array, x: Array) -> float:
    """How many standard errors the last digit of x amounts to."""
    return EPSILON * float(precision @ np.abs(x))


def _difference_step(here: Position, factor: Array, precision: Array, idle: int) -> float:
    """Differences must stand clear of rounding. When idle, shorter ones look for a narrow top."""
    noise = min(resolution(precision, here.x), 1e-3) + 10 * EPSILON * abs(here.value)
    steepness = min(length(here.gradient @ factor), math.sqrt(abs(here.value) + 1))
    shortening = 0.1 ** min(max(idle - 1, 0), 2)
    return max(STEP * shortening, 30 * math.sqrt(noise), 1e-5 * steepness)


def _flat_columns(curvature: Curvature, factor: Array, precision: Array) -> Array:
    """Those that change nothing, or have grown so long that their curvature is only rounding."""
    sizes = np.abs(factor)
    lengths = precision @ sizes
    is_noise = (curvature.roughness > ROUGH) & (np.abs(curvature.diagonal) > ROUGH / 3)
    flat = (lengths > RIDGE) | ((lengths > ILL_CONDITIONED) & is_noise)
    flat |= ~curvature.change.any(axis=1) & ((curvature.middle * factor.T).sum(axis=1) == 0)
    return np.asarray(flat | (sizes.max(axis=0) > 1e100))


def _is_smooth(curvature: Curvature, stretch: Array, gradient: Array, factor: Array) -> bool:
    if not 1 / SETTLED < stretch.min() <= stretch.max() < SETTLED:
        return False
    return bool(max(curvature.roughness.max(), curvature.asymmetry(gradient, factor)) < ROUGH)


def _tolerance(stretch: Array, last_digit: float, idle: int) -> float:
    """The decrement that counts as arrived. Only a steady curvature excuses any rounding."""
    if np.abs(stretch - 1).max() >= STEADY:
        return DECREMENT
    if idle > 2:
        return NOISY_DECREMENT
    return DECREMENT + min(10 * last_digit, NEAR)
