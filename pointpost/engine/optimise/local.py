"""One search: climb from a point, and find out what the end of the climb is.

Newton's method verifies a smooth peak by itself. Any other ending goes through `RULES`, the
cheapest first. A rule gives a verdict, or says from where to go on, or has nothing to say.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.compile.space import Space
from pointpost.engine.optimise import edges, kinks, noise, profiles, ridges, support_limits
from pointpost.engine.optimise.curvature import first_factor
from pointpost.engine.optimise.l1_kinks import active_set
from pointpost.engine.optimise.newton import ITERATIONS, Ascent, newton, resolution
from pointpost.engine.optimise.objective import (
    Cause,
    Maximum,
    Objective,
    Trail,
    across,
    rounding,
)

COLLAPSED = 0.03  # once rounding spans this many standard errors, a spread has gone to zero
VAGUE = 30.0  # a standard error of so many log units may hide a slope towards an edge
EXACTLY = 2000.0  # log units: far enough for exp to underflow, which gives an edge exactly
OVERFLOWING = 300.0  # log units: a square of such a value is near the end of the floats
RESTARTS = 6  # that rules may ask for, beside one for each edge
PROFILE_ITERATIONS = 40
REGAINED = edges.NEARLY_THERE / 1000  # what is left of a fall that other parameters make up for
FIRST_STEP = 1e-4  # of a profile in a parameter's own units, as a share of its size


@dataclass(frozen=True)
class GoOn:
    """From x, with more directions held at an edge."""

    x: Array
    at_edge: list[Array] = field(default_factory=list)
    factor: Array | None = None


@dataclass(frozen=True)
class Situation:
    """The end of an ascent that did not verify a peak."""

    f: Objective
    space: Space
    origin: Array  # where the whole search began
    held: list[Array]
    end: Ascent

    @property
    def basis(self) -> Array:
        return across(self.held, self.space.size)

    @property
    def free_edges(self) -> list[Array]:
        """Their directions, first those along which the search has come furthest."""
        basis, travelled = self.basis, self.end.x - self.origin
        free = [
            e.direction
            for e in self.space.edges
            if np.abs(e.direction @ basis).max(initial=0) > 1e-9
        ]
        return sorted(free, key=lambda direction: -direction @ travelled)

    def found(
        self, cause: Cause, direction: Array | None = None, at: Ascent | None = None
    ) -> Maximum:
        end = at or self.end
        return Maximum(cause, end.x, end.value, end.factor, direction)

    def profile(self, x: Array, direction: Array, step: float, log_scale: bool) -> profiles.Profile:
        rest = maximise_rest(self.f, self.space, [*self.held, direction])
        return profiles.follow(self.f, rest, x, direction, step, log_scale)


type Rule = Callable[[Situation], Maximum | GoOn | None]


def local_maximum(
    f: Objective,
    x: Array,
    space: Space,
    *,
    factor: Array | None = None,
    held: list[Array] | None = None,
    iterations: int = ITERATIONS,
) -> Maximum:
    """`held` directions never move. With fewer `iterations` than usual, running out is final."""
    if not np.isfinite(f(x)[0]):
        return Maximum("undefined", x, -np.inf, np.empty((len(x), 0)))
    origin, at_edge = x, list[Array]()
    trail: Trail = []
    for _ in range(RESTARTS + len(space.edges)):
        fixed = [*(held or []), *at_edge]
        end = ascend(f, x, space, fixed, factor, iterations)
        trail += end.trail
        outcome: Maximum | GoOn | None = None
        if end.is_peak and _is_precise(end, space):
            outcome = Maximum("peak", end.x, end.value, end.factor)
        elif end.ending != "spent" or iterations >= ITERATIONS:
            situation = Situation(f, space, origin, fixed, end)
            outcome = next(filter(None, (rule(situation) for rule in RULES)), None)
        if not isinstance(outcome, GoOn):
            break
        x, factor, at_edge = outcome.x, outcome.factor, at_edge + outcome.at_edge
    if not isinstance(outcome, Maximum):
        moved = end.x - end.trail[len(end.trail) // 2][1]
        sound = noise.last_sound(f, [x for _, x in trail], space)
        x = origin if sound is None else sound
        outcome = Maximum("unfinished", x, f(x)[0], end.factor, moved * end.precision)
    return _with_edges(f, replace(outcome, trail=trail), at_edge, held or [], space)


def ascend(
    f: Objective,
    x: Array,
    space: Space,
    held: list[Array],
    factor: Array | None = None,
    iterations: int = ITERATIONS,
) -> Ascent:
    """Newton's method, within an active set if there are Laplace priors."""
    if space.l1_kinks:
        return active_set(f, x, space.l1_kinks, across(held, len(x)))
    if factor is None:
        factor = first_factor(f, x, across(held, len(x)))
    return newton(f, x, factor, iterations=iterations)


def maximise_rest(f: Objective, space: Space, held: list[Array]) -> profiles.MaximiseRest:
    def rest(x: Array) -> Ascent:
        if np.isfinite(f(x)[0]):
            return ascend(f, x, space, held, iterations=PROFILE_ITERATIONS)
        return Ascent("stalled", x, -np.inf, np.empty((len(x), 0)), [], [], np.zeros(len(x)))

    return rest


# The rules.


def collapse(at: Situation) -> Maximum | None:
    """A spread has shrunk until the last digit of a location matters."""
    if at.end.resolution > COLLAPSED and not at.end.is_peak:
        return at.found("collapse", next(iter(at.free_edges), None))
    return None


def overflow(at: Situation) -> Maximum | None:
    """The density still rises where a value has met its edge to all its digits."""
    slopes = at.f(at.end.x)[1]
    for direction in at.free_edges:
        depth = direction @ (at.end.x - at.space.start)
        if depth > OVERFLOWING and direction @ slopes > profiles.LEAST_SLOPE:
            return at.found("collapse", direction)
    return None


def support_limit(at: Situation) -> Maximum | GoOn | None:
    """The way uphill is blocked, since the data would become impossible."""
    conditions = at.space.conditions
    if conditions is None or not support_limits.is_blocked(at.f, conditions, at.end.x, at.basis):
        return None
    if (outward := support_limits.pole(at.f, conditions, at.end.x)) is not None:
        return at.found("collapse", outward)
    found = support_limits.maximum_within(at.f, conditions, at.end, at.basis)
    if found is not None and found.cause == "unfinished":
        return GoOn(found.x)
    return found


def edge(at: Situation) -> GoOn | None:
    """Going on towards an edge changes nothing any more, so that direction is held there."""
    reached, better = edges.edges_reached(at.f, at.end, at.free_edges)
    if better is not None and noise.noisy_edge(at.f, better, at.space) is None:
        return GoOn(better)
    if reached:
        return GoOn(edges.deeper(at.f, at.end, np.sum(reached, axis=0)), reached)
    return None


def vague_peak(at: Situation) -> Maximum | None:
    """Its standard error is huge, and yet it has reached no edge."""
    return at.found("peak") if at.end.is_peak and at.end.resolution < COLLAPSED else None


def lost_in_rounding(at: Situation) -> Maximum | GoOn | None:
    """Far out along an edge the values are noise. So go back, and follow the profile out."""
    direction = noise.noisy_edge(at.f, at.end.x, at.space)
    if direction is None or not (direction @ at.basis).any():
        return None
    x = noise.last_sound(at.f, [at.origin, *(x for _, x in at.end.trail)], at.space)
    if x is None:
        depth = direction @ (at.end.x - at.space.start)
        x = at.end.x - (depth - noise.FAR_OUT) * direction
    return _read(at, at.profile(x - direction, direction, 0.5, True), log_scale=True)


def no_effect(at: Situation) -> Maximum | None:
    """A coordinate never had slope or curvature: it is unused, or on a stair's tread."""
    end = at.end
    idle = (end.precision == 0) & (end.x == end.trail[0][1]) & at.basis.any(axis=1)
    if end.ending == "verified" and end.ridges and idle.any():
        return at.found("ridge", idle * 1.0)
    return None


def kink(at: Situation) -> Maximum | None:
    """The density is not smooth, so no Hessian could verify its maximum."""
    if at.space.conditions is None or not at.space.conditions.has_kinks or not at.basis.size:
        return None
    found = kinks.maximum_at_kink(at.f, at.end.x, at.basis)
    if found is None:
        return None
    errors = np.linalg.norm(found.factor, axis=1)
    if resolution(np.where(errors > 0, 1 / errors, 0), found.x) > COLLAPSED:
        return at.found("collapse", next(iter(at.free_edges), None))
    return found


def ridge(at: Situation) -> Maximum | GoOn | None:
    """A point far along the flattest direction is just as high."""
    if at.space.l1_kinks:
        is_level = at.end.ending == "verified" and at.end.ridges
        return at.found("ridge", at.end.ridges[0]) if is_level else None
    origin = at.end.x + at.basis @ ((at.origin - at.end.x) @ at.basis)
    proof = ridges.ridge_through(at.f, at.end, origin, at.basis)
    if proof is None:
        return None
    if proof.value > at.end.value + profiles.MEASURED:
        return GoOn(proof.x)
    return at.found("ridge", proof.ridges[0], proof)


def straight_escape(at: Situation) -> Maximum | None:
    """The ascent was heading somewhere, and going twice as far again loses nothing."""
    heading = edges.escape(at.f, at.end) if at.end.ending != "spent" else None
    if heading is None or at.f(at.end.x + 2 * heading)[0] > at.end.value + profiles.STILL_RISING:
        return None
    if at.space.bounded[np.argmax(np.abs(heading) / (np.abs(at.end.x) + 1))]:
        return None  # its edge may be finite, which the profile tells
    return at.found("infinity", heading)


def profile(at: Situation) -> Maximum | GoOn | None:
    """The general test, on the coordinate that the flattest direction moves most."""
    end = at.end
    if not end.ridges and not end.factor.size:
        return None
    flattest = np.abs(ridges.flattest_direction(end))
    j = np.argmax(flattest / (np.abs(end.x) + 1))
    rising = [d for d in at.free_edges if d @ at.f(end.x)[1] > profiles.STILL_RISING]
    along = rising[:1] or [d for d in at.free_edges if d[j]][:1]
    if along:
        return _read(at, at.profile(end.x, along[0], 0.01, True), log_scale=True)
    step = FIRST_STEP * (abs(end.x[j]) + abs(end.x[j] - at.origin[j]) or 1.0)
    return _read(at, at.profile(end.x, np.eye(1, len(end.x), j)[0], step, False), log_scale=False)


RULES: tuple[Rule, ...] = (
    support_limit,
    lost_in_rounding,
    collapse,
    overflow,
    edge,
    vague_peak,
    no_effect,
    kink,
    ridge,
    straight_escape,
    profile,
)


def _read(at: Situation, found: profiles.Profile, log_scale: bool) -> Maximum | GoOn | None:
    best, direction = found.best, found.direction
    match found.shape:
        case "flat":
            nearest = min(
                (p for p in found.points if p.value > best.value - rounding(best.value)),
                key=lambda point: abs((point.x - at.origin) @ direction),
            )
            return at.found("ridge", found.points[-1].x - found.points[0].x, nearest)
        case "unbounded" if log_scale and direction @ (best.x - at.space.start) < 0:
            return GoOn(best.x)  # it is only coming in from the opposite edge
        case "unbounded":
            return at.found("collapse", direction, best)
        case "limit" if log_scale:
            return GoOn(best.x, [direction])
        case "limit":
            return at.found("infinity", best.x - found.points[-2].x, best)
        case "peak":
            factor = _across_profile(found)
            is_top = best.is_peak and abs(best.value - at.end.value) < rounding(best.value)
            if is_top and factor is not None and at.end.ending == "stalled":
                return Maximum("peak", best.x, best.value, factor)  # too curved for a Hessian
            return GoOn(best.x, factor=factor)
    return None


def _across_profile(found: profiles.Profile) -> Array | None:
    """A factor whose last column runs along the profile, as far as it takes to fall by a half."""
    best, ends = found.best, []
    for side in (-1, 1):
        lower = [
            point
            for point in found.points
            if side * (point.x - best.x) @ found.direction > 0
            and -np.inf < point.value < best.value - profiles.MEASURED
        ]
        if not lower or best.ridges:
            return None
        ends.append(max(lower, key=lambda point: point.value))
    span = sum(np.sqrt(2 * (best.value - point.value)) for point in ends)
    return np.column_stack([best.factor, (ends[1].x - ends[0].x) / span])


def _is_precise(end: Ascent, space: Space) -> bool:
    if end.resolution > COLLAPSED:
        return False
    return all(np.abs(e.direction @ end.factor).max(initial=0) < VAGUE for e in space.edges)


def _with_edges(
    f: Objective, found: Maximum, at_edge: list[Array], held: list[Array], space: Space
) -> Maximum:
    """A maximum with directions held at edges is on the boundary, or at infinity."""
    if not at_edge or not found.is_attained:
        return found
    endless = [d for d in at_edge if not space.is_finite(found.x + EXACTLY * d)]
    if endless:
        return replace(found, cause="infinity", direction=np.sum(endless, axis=0))
    if found.cause == "peak" and (inner := _ridge_from_an_edge(f, found, at_edge, held, space)):
        return inner
    outward = np.sum(at_edge, axis=0)
    found = replace(found, exact=found.x + EXACTLY * outward)
    return found if found.cause == "ridge" else replace(found, cause="edge", direction=outward)


def _ridge_from_an_edge(
    f: Objective, found: Maximum, at_edge: list[Array], held: list[Array], space: Space
) -> Maximum | None:
    """An edge is only the end of a ridge, if the other parameters can make up for leaving it."""
    for direction in at_edge if space.size > 1 else []:
        rest = maximise_rest(f, space, [*held, direction])
        inside = edges.just_inside(f, found.x, found.value, direction)
        if inside is not None and abs((best := rest(inside)).value - found.value) < REGAINED:
            making_up = inside - best.x
            along = direction + making_up / np.abs(making_up).max()
            return replace(found, cause="ridge", x=best.x, value=best.value, direction=along)
    return None
