"""From the end of a climb to a verdict: a maximum, an edge, a ridge, or no top at all."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.linalg import null_space, qr

from pointpost.common.arrays import Array
from pointpost.engine.compile.space import Space
from pointpost.engine.optimise.l1_kinks import climb_with_corners
from pointpost.engine.optimise.newton import (
    EPSILON,
    ITERATIONS,
    Climb,
    Objective,
    climb,
    first_factor,
)
from pointpost.engine.optimise.support_limits import walls

type Status = Literal["ok", "boundary", "no-maximum", "not-unique", "not-converged"]
COLLAPSED = 0.03  # once rounding spans this many standard errors, the spread has gone to zero
SPIKE = 10.0  # log units by which a spread has shrunk, while the density still rises
VAGUE = 30.0  # a standard error of so many log units may hide a slope towards an edge
LEVEL = 1e-7  # a change in log density this small is no change
BEYOND = 20.0  # further along an edge's direction: e⁻²⁰ of the remaining way
DISTANT = 600.0  # a transform may leave a coordinate in the data's units, where 20 is nothing
EDGE = 2000.0  # far enough for exp to underflow, which gives the edge exactly


@dataclass(frozen=True)
class Summit:
    """The result of one search. `cause` says which way a maximum failed to exist."""

    status: Status
    x: Array
    value: float
    factor: Array  # for `ok`, L Lᵀ is the covariance of x
    cause: str = ""  # "collapse", "runaway", "corner", "limit", "start", "wall"
    moving: Array | None = None  # the direction of the ridge or of the escape
    exact: Array | None = None  # x with each edge reached exactly
    trail: list[tuple[float, Array]] = field(default_factory=list)


def summit(
    f: Objective,
    x: Array,
    graph: Space,
    *,
    factor: Array | None = None,
    held: list[Array] | None = None,
    iterations: int = ITERATIONS,
) -> Summit:
    """Climb from x, holding coordinates that reach an edge. `held` directions never move."""
    corners = dict(graph.l1_kinks)
    if not np.isfinite(f(x)[0]):
        return Summit("not-converged", x, -np.inf, np.empty((len(x), 0)), "start")
    at_edge: list[Array] = []
    at_wall: list[Array] = []
    trail: list[tuple[float, Array]] = []
    origin, height = x, -np.inf
    for _ in range(2 * len(graph.edges) + 4):
        fixed = [*(held or []), *at_edge, *at_wall]
        basis = _across(fixed, len(x))
        if corners:
            end = climb_with_corners(f, x, corners, basis)
        else:
            end = climb(
                f, x, first_factor(f, x, basis) if factor is None else factor, iterations=iterations
            )
        x, factor, trail = end.x, None, trail + end.trail
        if end.ending == "spent" and iterations < ITERATIONS:
            break
        precise = all(np.abs(e.direction @ end.factor).max(initial=0) < VAGUE for e in graph.edges)
        peaked = end.ending == "verified" and not end.ridges
        if peaked and precise:
            break
        edges = [
            e.direction for e in graph.edges if np.abs(e.direction @ basis).max(initial=0) > 1e-9
        ]
        reached, better = _survey(f, end, edges)
        if better is not None:
            x = better
        elif reached:
            at_edge += reached
            further = (x + BEYOND * share * sum(reached) for share in (1, 0.5, 0.25, 0.1))
            x = next((point for point in further if np.isfinite(f(point)[0])), x)
        elif blocked := walls(f, x, basis):
            x, at_wall = blocked[0], at_wall + blocked[1]
        elif not (corners or fixed or peaked) and (level := _across_ridge(f, end, origin, basis)):
            return Summit(
                "not-unique",
                level.x,
                level.value,
                level.factor,
                "",
                level.ridges[0],
                trail=level.trail,
            )
        elif end.ridges and end.resolution < COLLAPSED and end.value > height + 10 * LEVEL:
            height = end.value  # a ridge seen on the way up may be poor scaling: look again
        else:
            break
    found = replace(_judge(f, end, graph, origin), trail=trail)
    if at_wall and found.status == "ok" and not at_edge:
        return replace(found, status="boundary", cause="wall", moving=np.sum(at_wall, axis=0))
    if not at_edge or found.status not in ("ok", "not-unique"):
        return found
    outward = np.sum(at_edge, axis=0)
    exact = x + EDGE * outward
    if not graph.is_finite(exact):
        return replace(found, status="no-maximum", cause="runaway", moving=outward)
    if found.status == "ok":
        return replace(found, status="boundary", moving=outward, exact=exact)
    return replace(found, exact=exact)


def _across_ridge(f: Objective, end: Climb, origin: Array, basis: Array) -> Climb | None:
    """As high a point with one coordinate a ridge left at its start, if there is one.

    That proves the ridge. It also undoes any drift along it, which would cost digits.
    """
    ridges, near = [], end
    for _ in range(3):
        longest = np.argmax(near.precision @ np.abs(near.factor)) if near.factor.size else 0
        ridges += near.ridges or [near.factor[:, longest]]
        scaled = np.array(ridges) * near.precision
        scaled = np.nan_to_num(scaled / np.abs(scaled).max(axis=1, keepdims=True))
        held = qr(scaled, mode="r", pivoting=True)[1][: len(ridges)]
        near = climb(f, origin, first_factor(f, origin, basis[:, ~basis[held].any(axis=0)]))
        if near.ending == "verified" and not near.ridges:
            rounding = 100 * EPSILON * near.precision @ np.abs(end.x)
            if not near.value > end.value - LEVEL - rounding:
                return None
            apart = np.abs(near.x - end.x)[held] @ end.precision[held] > 1
            return replace(near, ridges=ridges) if end.ridges or apart else None
        if not near.ridges:
            break
    return None


def _across(directions: list[Array], size: int) -> Array:
    """A basis for the moves that leave `directions` alone, of single axes wherever possible."""
    if not directions:
        return np.eye(size)
    touched = np.any(directions, axis=0)
    within = null_space(np.array(directions)[:, touched])
    return np.hstack([np.eye(size)[:, ~touched], np.eye(size)[:, touched] @ within])


def _survey(f: Objective, end: Climb, edges: list[Array]) -> tuple[list[Array], Array | None]:
    """The edges that the climb has reached, or a better point that it overshot on the way."""
    if not edges or end.resolution > COLLAPSED:
        return [], None
    level = LEVEL + 1e-13 * abs(end.value)
    onward = f.many(end.x + BEYOND * np.array(edges))[0]
    reached = []
    for direction, value in zip(edges, onward, strict=True):
        if abs(value - end.value) < level:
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


def _judge(f: Objective, end: Climb, graph: Space, origin: Array) -> Summit:
    def found(status: Status, cause: str = "", moving: Array | None = None) -> Summit:
        return Summit(status, end.x, end.value, end.factor, cause, moving)

    slope = f(end.x)[1]
    rising = [e.direction for e in graph.edges if e.direction @ slope > 0.01]
    overflowing = [v for v in rising if v @ end.x > 100 and not np.isfinite(f(end.x + 700 * v)[0])]
    # A ridge is level. One that still rises is a spike, too narrow for rounding to follow.
    spike = end.ridges and any(v @ (end.x - origin) > SPIKE for v in rising)
    if end.resolution > COLLAPSED or spike or (overflowing and end.ending != "verified"):
        furthest = max(graph.edges, key=lambda e: e.direction @ (end.x - origin), default=None)
        return found("no-maximum", "collapse", furthest.direction if furthest else None)
    if end.ending == "spent":
        return found("not-converged", "limit")
    if end.ending == "verified" and not end.ridges:
        return found("ok")
    if (escape := _escape(f, end)) is not None:
        return found("no-maximum", "runaway", escape)
    if end.ridges and not rising:
        return found("not-unique", moving=end.ridges[0])
    if end.cornered:
        return found("not-converged", "corner")
    if end.ridges or np.abs(slope @ end.factor).max() > 0.01:
        return found("not-converged", "limit")
    return found("not-unique", moving=np.linalg.svd(end.factor)[0][:, 0])


def _escape(f: Objective, end: Climb) -> Array | None:
    """The way the climb was heading, if going as far again loses nothing.

    Past a true top, the density falls about as much as it rose on the way up.
    """
    earlier = [(end.value - value, x) for value, x in end.trail if end.value - value > LEVEL]
    for gain, x in [pair for pair in earlier if pair[0] < 0.01][::-1] or earlier[-1:]:
        heading = end.x - x
        if all(end.value - f(end.x + k * heading)[0] < 0.02 * gain for k in (1, 2)):
            return heading
    return None
