"""Maxima where the density drops to zero, as Uniform(0, θ)'s does once θ passes the largest row.

The model's own conditions give slacks c(x) that must stay positive. A logarithmic barrier,
f + μ Σ log c, has a smooth maximum, which tends to f's as μ shrinks (Boyd and Vandenberghe, 11.2).
"""

from dataclasses import dataclass

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.compile.space import Conditions
from pointpost.engine.optimise.curvature import first_factor
from pointpost.engine.optimise.newton import Ascent, newton
from pointpost.engine.optimise.objective import Maximum, Objective, given

FIRST_WEIGHT = 0.1  # μ, shared out among the slacks
LAST_WEIGHT = 1e-10  # a limit is then missed by about this much log density
SHRINK = 0.01
BINDING = 10 * SHRINK  # a slack that binds shrinks as μ does, and no other shrinks at all
DECADES = 10.0 ** np.arange(3, 7)  # back from a limit, as multiples of its last digit
POLE = 0.02  # the least gain in each of them
PROBES = 10.0 ** np.arange(-8, 1, 2)  # steps uphill, by the log density that they would gain


@dataclass(frozen=True)
class Barrier:
    f: Objective
    conditions: Conditions
    counted: Array  # a mask of the slacks
    weight: float

    def __call__(self, x: Array) -> tuple[float, Array]:
        value, gradient = self.f(x)
        if value == -np.inf:
            return value, gradient
        slack = self.conditions.slacks(x)
        if not (slack[self.counted] > 0).all():
            return -np.inf, gradient
        push = self.conditions.slack_gradient(x, np.where(self.counted, self.weight / slack, 0))
        return value + self.weight * np.log(slack[self.counted]).sum(), gradient + push

    def many(self, points: Array) -> tuple[Array, Array]:
        values, gradients = zip(*map(self, points), strict=True)
        return np.array(values), np.array(gradients)


def is_blocked(f: Objective, conditions: Conditions, x: Array, basis: Array) -> bool:
    """Whether a short step uphill breaks one of the model's conditions."""
    uphill = basis @ (f(x)[1] @ basis)
    if not uphill.any():
        return False
    before = conditions.slacks(x)
    steps = (gain * uphill / (uphill @ uphill) for gain in PROBES)
    return any(((conditions.slacks(x + step) < 0) & (before >= 0)).any() for step in steps)


def pole(f: Objective, conditions: Conditions, x: Array) -> Array | None:
    """The way to a limit at which the density is infinite: it gains alike at each tenfold step."""
    slack, uphill = conditions.slacks(x), f(x)[1]
    broken = (conditions.slacks(x + uphill / (uphill @ uphill)) < 0) & (slack >= 0)
    if not broken.any():
        return None
    nearest = np.flatnonzero(broken)[slack[broken].argmin()]
    inward = conditions.slack_gradient(x, np.eye(1, len(slack), nearest)[0])
    last_digit = np.abs(inward) @ np.spacing(np.abs(x))
    moves = (last_digit * DECADES - slack[nearest])[:, None] * inward / (inward @ inward)
    gains = -np.diff(f.many(x + moves)[0])
    return -inward if gains.min() > max(POLE, gains.max() / 2) else None


def maximum_within(
    f: Objective, conditions: Conditions, ascent: Ascent, basis: Array
) -> Maximum | None:
    """Its cause is "support" if a condition binds, and "unfinished" if the way is now clear."""
    x = next((x for value, x in ascent.trail[::-1] if value < ascent.value - 1), ascent.trail[0][1])
    slack = conditions.slacks(x)
    counted = (slack > 0) & np.isfinite(slack)
    if not counted.any():
        return None
    weight, factor, stages = FIRST_WEIGHT / counted.sum(), first_factor(f, x, basis), []
    while weight > LAST_WEIGHT:
        stage = newton(Barrier(f, conditions, counted, weight), x, factor)
        x, weight = stage.x, SHRINK * weight
        if not stage.is_peak:  # rounding has taken over, or there is no maximum
            break
        stages.append(stage)
        factor = stage.factor
    if len(stages) < 2:
        return None

    factor = stages[-1].factor
    binding = counted & (
        conditions.slacks(stages[-1].x) < BINDING * conditions.slacks(stages[-2].x)
    )
    if not binding.any():
        return Maximum("unfinished", x, f(x)[0], factor)
    each = [np.eye(1, len(binding), i)[0] for i in np.flatnonzero(binding)[: 10 * len(x)]]
    normals = np.array([conditions.slack_gradient(x, one) for one in each])
    direction = (np.abs(normals) / np.abs(normals).max(axis=1, keepdims=True)).sum(axis=0)
    return Maximum("support", x, f(x)[0], given(factor, normals), direction)
