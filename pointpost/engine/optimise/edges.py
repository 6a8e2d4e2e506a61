"""The quick tests for an ascent that did not end on a peak. None maximises anything again."""

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.optimise.newton import Ascent
from pointpost.engine.optimise.objective import LEVEL, Objective, rounding

BEYOND = 20.0  # further along an edge's direction: e⁻²⁰ of the remaining way
DISTANT = 600.0  # a transform may leave a coordinate in the data's units, where 20 is nothing
NEARLY_THERE = 0.01  # a gain this small is from the last stretch of an ascent
UNCHANGED = 1e-4  # a gradient, in standard errors
FINE = 0.25  # log units, over which a fall grows by no more than a few times
KEPT = 0.02  # the share of that gain which going on may lose, if there is no top


def edges_reached(
    f: Objective, end: Ascent, edges: list[Array]
) -> tuple[list[Array], Array | None]:
    """The edges along which nothing changes any more, or a better point that was overshot."""
    if not edges:
        return [], None
    level, reached = rounding(end.value), []
    onward = f.many(end.x + BEYOND * np.array(edges))[0]
    for direction, value in zip(edges, onward, strict=True):
        if not abs(value - end.value) < level:
            continue
        depth = max(direction @ end.x / (direction @ direction), 0)
        if -np.inf < f(end.x + (DISTANT + 2 * depth) * direction)[0] < end.value - level:
            continue
        back = np.concatenate([depth - np.arange(-30, min(depth, 40)), 2.0 ** np.arange(10)])
        points = end.x - back[:, None] * direction
        gains = np.nan_to_num(f.many(points)[0] - end.value, nan=-np.inf)
        if gains.max() > level:
            return [], points[gains.argmax()]
        if gains.min() < -level:  # otherwise the parameter has no effect anywhere
            reached.append(direction)
    return reached, None


def deeper(f: Objective, end: Ascent, outward: Array) -> Array:
    """The end moved on towards an edge that it has reached, as far as that changes nothing."""
    slopes = f(end.x)[1]
    for share in (1, 0.5, 0.25, 0.1):
        value, gradient = f(point := end.x + BEYOND * share * outward)
        if (
            np.isfinite(value)
            and (np.abs(gradient - slopes) <= UNCHANGED * (1 + end.precision)).all()
        ):
            return np.asarray(point)
    return end.x


def just_inside(f: Objective, x: Array, value: float, outward: Array) -> Array | None:
    """The point on the way back from an edge at which the density has begun to fall."""

    def has_fallen(back: float) -> bool:
        return not f(x - back * outward)[0] > value - NEARLY_THERE

    near, far = 0.0, BEYOND
    while not has_fallen(far):
        near, far = far, 2 * far
        if far > DISTANT:
            return None
    while far - near > FINE:
        middle = (near + far) / 2
        near, far = (near, middle) if has_fallen(middle) else (middle, far)
    return np.asarray(x - far * outward)


def escape(f: Objective, end: Ascent) -> Array | None:
    """The way the ascent was heading, if going as far again loses nothing.

    Past a true top, the density falls about as much as it rose on the way up. Under separation,
    it never does.
    """
    earlier = [(end.value - value, x) for value, x in end.trail if end.value - value > LEVEL]
    last_stretch = [(gain, x) for gain, x in earlier if gain < NEARLY_THERE]
    for gain, x in last_stretch[::-1] or earlier[-1:]:
        heading = end.x - x
        if all(end.value - f(end.x + k * heading)[0] < KEPT * gain for k in (1, 2)):
            return heading
    return None
