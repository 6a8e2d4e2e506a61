"""Tracing a profile from a maximum, until it has fallen far enough for an interval's end.

The signed root r = ±√(2 × fall) is nearly linear in the parameter, so steps aim at equal gains
in r (Bates and Watts 1988, chapter 6).
"""

import math
from dataclasses import dataclass

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.compile.space import Space
from pointpost.engine.optimise.curvature import first_factor, length
from pointpost.engine.optimise.level_sets import OnLevel, Quantity
from pointpost.engine.optimise.line_search import Position
from pointpost.engine.optimise.local import local_maximum
from pointpost.engine.optimise.newton import newton
from pointpost.engine.optimise.noise import FAR_OUT, noisy_edge
from pointpost.engine.optimise.objective import Maximum, Objective, across, given
from pointpost.engine.optimise.profiles import LONGEST_LOG_STEP

STEPS_TO_THE_END = 3  # and one more is taken, for the curve
MOST_STEPS = 80
GROWTH = 4.0  # of a step, at most
SHORTEST = 1e-9  # of the first step: a wall lies nearer than this
LEVELLED = 1e-3  # in r², twice over, while the steps grow
BEGUN = 0.01  # in r
SOLVED = 1e-4  # standard errors from the best of the rest, whose square is the error in height
STALLED = 0.02  # accepted where an integral's error stops further progress
NEWTON_STEPS, END_STEPS = 5, 12
GAIN = 1e-6  # the least that is more than rounding
INSIDE = np.array([7.0, 4, 2, 1, 0])  # log units from the start, tried for a way off an edge
AT_THE_END = 1e-4  # in r. A last Newton step leaves about its square.
HIGHER = 0.005


class HigherPoint(Exception):
    """The maximum was not the highest."""

    def __init__(self, x: Array) -> None:
        self.x = x


@dataclass(frozen=True)
class Point:
    x: Array
    root: float
    gradient: Array


@dataclass(frozen=True)
class Side:
    """`end` is None if the profile never falls far enough, and a wall's place if it meets one."""

    points: list[Point]
    end: Array | None


class Tracer:
    """One quantity's profile, down to `cutoff` in r. It is `linear` if its normal never turns."""

    def __init__(
        self,
        f: Objective,
        space: Space,
        top: Maximum,
        quantity: Quantity,
        linear: bool,
        cutoff: float,
    ) -> None:
        self.f, self.space, self.top, self.quantity = f, space, top, quantity
        self.linear, self.cutoff = linear, cutoff
        self.is_smooth = top.cause in ("peak", "edge") and not space.l1_kinks
        self.rest = top.factor

    def side(self, sign: float) -> Side:
        top, aim, normal = self.top, self.cutoff / STEPS_TO_THE_END, self.normal(self.top.x)
        last = Point(top.x, self._root(self.f(top.x)[0]), 0 * top.x)
        if self.linear and top.exact is not None and sign * normal @ (top.exact - top.x) > 0:
            return Side([last], None)
        self.rest = given(top.factor, normal[None])
        points, step = [last], sign * aim * self._tangent(normal / length(normal))
        shortened, idle, has_met_wall = 1.0, 0, False
        for _ in range(MOST_STEPS):
            has_begun = last.root > BEGUN  # until then it may be coming in from an edge
            is_capped = self.space.bounded & (has_begun | (normal == 0))
            step = np.where(is_capped, np.clip(step, -LONGEST_LOG_STEP, LONGEST_LOG_STEP), step)
            point = self._solve(last.x + step)
            if point is None or point.root > last.root + 2 * aim:
                step, shortened, has_met_wall = (
                    step / 2,
                    shortened / 2,
                    has_met_wall or point is None,
                )
                if shortened < SHORTEST:
                    return Side(points, self._end(points) if last.root > self.cutoff else last.x)
                continue
            points.append(point)
            idle = idle + 1 if has_begun and abs(point.root**2 - last.root**2) < LEVELLED else 0
            if point.root > self.cutoff + aim / 2 or (idle > 1 and not has_met_wall):
                break
            gain = point.root - last.root
            has_met_wall = has_met_wall and gain < aim / 2
            growth = min(1 if has_met_wall else GROWTH, aim / gain if gain > 0 else GROWTH)
            step, last = growth * (point.x - last.x), point
        return Side(points, self._end(points))

    def normal(self, x: Array) -> Array:
        return self.quantity(x)[1]

    def _root(self, value: float) -> float:
        return math.sqrt(2 * max(self.top.value - value, 0))

    def _tangent(self, normal: Array) -> Array:
        """One standard error along the profile. An edge has none, and a guess stands in."""
        spread = normal @ self.top.factor
        if length(spread) > 0:
            return np.asarray(self.top.factor @ spread / length(spread))
        return (
            normal if self.top.cause == "edge" else normal * 1e-3 * (1 + abs(normal @ self.top.x))
        )

    def _end(self, points: list[Point]) -> Array | None:
        """Newton's method in r, along the chord between the two points around the cutoff."""
        cutoff = self.cutoff
        past = next((i for i, point in enumerate(points) if point.root > cutoff), None)
        if past is None:
            return None
        inner, outer = points[past - 1], points[past]
        for _ in range(END_STEPS):
            near, chord = min(inner, outer, key=lambda p: abs(p.root - cutoff)), outer.x - inner.x
            normal = self.normal(near.x)  # the rest's own slope is only what a search has left
            slope = (
                -(near.gradient @ normal)
                * (normal @ chord)
                / (normal @ normal)
                / max(near.root, BEGUN)
            )
            share = (
                (near is outer) + (cutoff - near.root) / slope
                if slope > 0 and self.is_smooth
                else -1
            )
            if not 0 <= share <= 1:
                share = (cutoff - inner.root) / (outer.root - inner.root)
            x = inner.x + share * chord
            if abs(near.root - cutoff) < AT_THE_END or (point := self._solve(x)) is None:
                break
            inner, outer = (inner, point) if point.root > cutoff else (point, outer)
        return np.asarray(x)

    def _solve(self, x: Array) -> Point | None:
        """The best of the rest, with the quantity held as it is at x."""
        level = None if self.linear else OnLevel(self.f, self.quantity, x)
        here, normal = Position(level or self.f, x), self.normal(x)
        if here.value == -np.inf:
            return None
        if self.is_smooth:
            here = self._off_the_edges(self._ascended(here, normal), normal)
        else:
            found = local_maximum(here.f, x, self.space, held=[normal / length(normal)])
            here = here if found.cause == "collapse" else Position(here.f, found.x)
        if level is not None and (above := level.above(here.x)) is not None:
            here = Position(self.f, above[0])
        if here.value > self.top.value + HIGHER:
            raise HigherPoint(here.x)
        return Point(here.x, self._root(here.value), here.gradient)

    def _ascended(self, here: Position, normal: Array) -> Position:
        """BFGS steps with the last point's curvature, and failing those a new Hessian."""
        rest = self.rest - np.outer(normal, normal @ self.rest) / (normal @ normal)
        self.rest = here.bfgs_steps(rest, 10 + 3 * len(normal), SOLVED**2)
        if length(here.gradient @ self.rest) < STALLED:
            return here
        return self._afresh(here, here.x, normal)

    def _off_the_edges(self, here: Position, normal: Array) -> Position:
        """One of the rest that lies at an edge has no slope, and yet may do better inside."""
        start = self.space.start
        is_far = self.space.bounded & (np.abs(here.x - start) > FAR_OUT) & (normal == 0)
        if not is_far.any():
            return here
        inside = np.where(is_far, start + np.sign(here.x - start) * INSIDE[:, None], here.x)
        values = np.nan_to_num(here.f.many(inside)[0], nan=-np.inf)
        if values.max() > here.value + GAIN:
            here = self._afresh(here, inside[values.argmax()], normal)
        elif self._root(here.value) > self.cutoff - AT_THE_END:  # there may be a second peak
            here = self._afresh(here, inside[-1], normal)
        return here

    def _afresh(self, here: Position, x: Array, normal: Array) -> Position:
        f = here.f
        if f(x)[0] == -np.inf:
            return here
        end = newton(f, x, first_factor(f, x, across([normal], len(x))), iterations=NEWTON_STEPS)
        if end.value <= here.value or noisy_edge(f, end.x, self.space) is not None:
            return here
        self.rest = end.factor
        return Position(f, end.x)
