"""Maxima at kinks, such as a median or a quantile regression, where no gradient is zero.

BFGS with a weak Wolfe line search converges on such functions too (Lewis and Overton 2013). The
point is a maximum if zero lies in the convex hull of the gradients around it.
"""

import numpy as np
from scipy.optimize import nnls

from pointpost.common.arrays import Array
from pointpost.engine.optimise.curvature import first_factor, length, wide_factor
from pointpost.engine.optimise.line_search import ARMIJO
from pointpost.engine.optimise.objective import Maximum, Objective, given, rounding

WOLFE = 0.5  # a step is long enough once this share of the slope is gone
BISECTIONS = 60
STEPS = 100  # for each parameter
RESTARTS = 4

# In standard errors.
RADIUS = 1e-6  # within which gradients are sampled
STATIONARY = 1e-4  # the shortest mean of those gradients, at a maximum
JUMP = 1e-3  # a change of gradient, or of value, within RADIUS that no curvature explains
TILT = 1e-5  # a slope that moves an isolated maximum no further than this
SLID = 1e-3  # and moves one on a flat top at least so far
NEAR = 3e-3  # a tilted search may stop so far short of the kink at that top's end


def maximum_at_kink(f: Objective, x: Array, basis: Array) -> Maximum | None:
    """None unless a search from x, within the span of `basis`, ends at a kink that is a maximum."""
    factor = first_factor(f, x, basis)
    for _ in range(RESTARTS):
        factor = wide_factor(f, x, factor)
        x = bfgs(f, x, factor)
        factor = wide_factor(f, x, factor)
        if (leaps := _leaps(f, x, factor)).any():
            return Maximum("jump", x, f(x)[0], given(factor, np.eye(len(x))[leaps]), leaps * 1.0)
        shortest, jump = shortest_subgradient(f, x, factor)
        if length(shortest) < STATIONARY:
            break
        x = x + 10 * RADIUS * factor @ shortest / length(shortest)  # off the kink, uphill
    else:
        return None

    value = f(x)[0]
    flat = _flat_top(f, x, value, factor)
    if flat is not None and _has_kink_near(f, x + flat, factor):
        return Maximum("ridge", x, value, factor, direction=flat)
    return Maximum("kink", x, value, factor) if jump > JUMP and flat is None else None


def bfgs(f: Objective, x: Array, factor: Array, tilt: Array | None = None) -> Array:
    """Climb until no step gains. `tilt` is a small slope, in z, that is added to f."""
    z, inverse = np.zeros(factor.shape[1]), np.eye(factor.shape[1])
    slope = np.zeros(len(z)) if tilt is None else tilt

    def in_z(z: Array) -> tuple[float, Array]:
        value, gradient = f(x + factor @ z)
        return float(value + slope @ z), gradient @ factor + slope

    value, gradient = in_z(z)
    for _ in range(STEPS * (len(z) + 1)):
        step = inverse @ gradient
        promise, low, high, share = gradient @ step, 0.0, np.inf, 1.0
        for _ in range(BISECTIONS):
            new_value, new_gradient = in_z(z + share * step)
            if not new_value > value + ARMIJO * share * promise:
                high = share
            elif new_gradient @ step > WOLFE * promise:
                low = share
            else:
                break
            share = (low + high) / 2 if high < np.inf else 2 * share
        else:
            break
        s, y = share * step, gradient - new_gradient
        left = np.eye(len(z)) - np.outer(s, y) / (s @ y)
        inverse = left @ inverse @ left.T + np.outer(s, s) / (s @ y)
        z, value, gradient = z + s, new_value, new_gradient
    return np.asarray(x + factor @ z)


def shortest_subgradient(f: Objective, x: Array, factor: Array) -> tuple[Array, float]:
    """The shortest mean of gradients around x, in z, and the largest jump between them.

    Each new gradient is taken in the direction that the mean so far calls uphill.
    """
    gradients = [f(x)[1] @ factor]
    shortest = gradients[0]
    for _ in range(10 * factor.shape[1] + 10):
        if length(shortest) < STATIONARY:
            break
        gradients.append(f(x + RADIUS * factor @ shortest / length(shortest))[1] @ factor)
        columns = np.array(gradients).T
        if not np.isfinite(columns).all():
            break
        weights = nnls(np.vstack([columns, np.ones(len(gradients))]), np.eye(len(columns) + 1)[-1])[
            0
        ]
        shortest = columns @ weights / weights.sum()
    around = f.many(x + RADIUS * np.concatenate([factor.T, -factor.T]))[1] @ factor
    return shortest, float(np.ptp(around, axis=0).max())


def _leaps(f: Objective, x: Array, factor: Array) -> Array:
    """The coordinates in which the least move makes the value drop."""
    nudges = np.diag(RADIUS * np.linalg.norm(factor, axis=1))
    lowest = np.minimum(f.many(x + nudges)[0], f.many(x - nudges)[0])
    return np.asarray(np.isfinite(lowest) & (lowest < f(x)[0] - JUMP))


def _flat_top(f: Objective, x: Array, value: float, factor: Array) -> Array | None:
    """A move that loses nothing, as between the two middle values of an even count."""
    tilt = np.random.default_rng(0).standard_normal((factor.shape[1],))
    for sign in (1, -1):
        moved = bfgs(f, x, factor, sign * TILT * tilt / length(tilt))
        distance = length(np.linalg.lstsq(factor, moved - x)[0])
        if distance > SLID and f(moved)[0] > value - rounding(value):
            return np.asarray(moved - x)
    return None


def _has_kink_near(f: Objective, x: Array, factor: Array) -> bool:
    around = f.many(x + NEAR * np.concatenate([factor.T, -factor.T]))[1] @ factor
    return bool(np.ptp(around, axis=0).max() > 10 * NEAR)  # curvature explains 2 NEAR
