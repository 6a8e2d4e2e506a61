"""Following a profile: hold one direction at growing values, and maximise the rest.

Its shape tells what no Hessian can. A profile that turns down has a peak, however flat. One that
levels off has a limit, one that keeps its slope is unbounded, and one that never changes is a
ridge.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.optimise.newton import Ascent
from pointpost.engine.optimise.noise import NOISY, noise
from pointpost.engine.optimise.objective import Objective, rounding

type Shape = Literal["peak", "limit", "unbounded", "flat", "unknown"]
type MaximiseRest = Callable[[Array], Ascent]  # from a point, with the direction held

FALLEN = 0.05  # in log density: far enough below the best to be sure of a fall
MEASURED = 1e-4  # a fall this large gives the profile's curvature
LEVELLED = 1e-5  # a step that gains less than this has reached the limit
STILL_RISING = 0.05  # a last step that gains more is no limit
LEAST_SLOPE, STEADY = 0.01, 0.8  # an unbounded profile keeps such a slope, and this share of it
STEPS = 24  # on each side
LONGEST_LOG_STEP = 4.0
RISE_SEEN = 12.0  # log units over which a steady rise counts as unbounded


@dataclass(frozen=True)
class Profile:
    """`points` run along `direction`, which is turned to point at any limit."""

    shape: Shape
    points: list[Ascent]
    direction: Array

    @property
    def best(self) -> Ascent:
        if self.shape in ("limit", "unbounded"):
            return self.points[-1]
        return max(self.points, key=lambda point: point.value)


def follow(
    f: Objective, rest: MaximiseRest, x: Array, direction: Array, step: float, log_scale: bool
) -> Profile:
    """Both ways from x. On a `log_scale`, steps stay short enough to see a slope that is steady."""
    centre = rest(x)
    ahead, fell_ahead = _one_way(f, rest, centre, direction, step, log_scale)
    behind, fell_behind = _one_way(f, rest, centre, -direction, step, log_scale)
    points = [*behind[::-1], centre, *ahead]
    values = np.array([point.value for point in points])

    if fell_ahead == fell_behind and _has_flat_top(values):
        return Profile("flat", points, direction)
    if fell_ahead and fell_behind:
        return Profile("peak", points, direction)
    if fell_ahead or (not fell_behind and values[0] > values[-1]):
        points, values, direction = points[::-1], values[::-1], -direction
    places = np.array([point.x @ direction for point in points])
    return Profile(_open_end(places, values), points, direction)


def rises_without_limit(rest: MaximiseRest, x: Array, direction: Array) -> Ascent | None:
    """Far out along `direction`, past any valley on the way. Returns the last point if so."""
    far = [rest(x)]
    for point in _walk(rest, far[0], direction, LONGEST_LOG_STEP, log_scale=True):
        if not np.isfinite(point.value):
            return None
        far.append(point)
        if LONGEST_LOG_STEP * (len(far) - 1) >= 2 * RISE_SEEN:
            break
    gains = np.diff([point.value for point in far])[-3:]
    return far[-1] if (gains > STILL_RISING).all() else None


def _walk(
    rest: MaximiseRest, centre: Ascent, direction: Array, step: float, log_scale: bool
) -> Iterator[Ascent]:
    """Each point starts from the last one, carried on as the rest had been moving."""
    last, heading = centre, direction
    for _ in range(STEPS):
        point = rest(last.x + step * heading)
        if heading is not direction and not point.value > last.value - FALLEN:
            point = max(point, rest(last.x + step * direction), key=lambda each: each.value)
        yield point
        last, heading = point, (point.x - last.x) / step
        step = min(2 * step, LONGEST_LOG_STEP) if log_scale else 3 * step


def _one_way(
    f: Objective, rest: MaximiseRest, centre: Ascent, direction: Array, step: float, log_scale: bool
) -> tuple[list[Ascent], bool]:
    """The points, and whether the profile ended by falling."""
    points: list[Ascent] = []
    best, rising_for = centre.value, 0.0
    for point in _walk(rest, centre, direction, step, log_scale):
        last = points[-1] if points else centre
        gain = point.value - last.value
        if log_scale and not noise(f, point.x, direction) < NOISY and point.value > -np.inf:
            break
        if point.value < best - FALLEN:
            return [*points, point], True
        points.append(point)
        best = max(best, point.value)
        rising_for = rising_for + abs((point.x - last.x) @ direction) if gain > STILL_RISING else 0
        if log_scale and rising_for >= 2 * RISE_SEEN:
            break
        if len(points) > 1 and best > centre.value + LEVELLED and abs(gain) < LEVELLED / 100:
            break
    return points, False


def _has_flat_top(values: Array) -> bool:
    """Several points are level with the best, and the fall after them is no parabola's."""
    falls = np.sort(values.max() - values)
    level = falls <= rounding(values.max())
    if level.sum() < 3:
        return False
    return bool(level.all() or falls[level.sum()] > 1e4 * rounding(values.max()))


def _open_end(places: Array, values: Array) -> Shape:
    """Of a profile that did not fall at its far end."""
    if len(values) < 3:
        return "unknown"
    if values[-1] < values.max() - LEVELLED:
        return "peak"
    before, last = (np.diff(values) / np.diff(places))[-2:]
    return "unbounded" if last > LEAST_SLOPE and last > STEADY * before else "limit"
