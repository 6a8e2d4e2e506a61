"""An active-set finish for Laplace priors, whose corners hold weights at exactly zero."""

from dataclasses import dataclass, replace

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.optimise.newton import Climb, Objective, climb, first_factor

SLACK = 1e-9  # a weight leaves its corner when the pull exceeds the penalty by this share
NEARLY_AT_CORNER = 1e-2  # of the largest weight: where a smooth optimiser leaves its "zeros"


@dataclass(frozen=True)
class _OneSide:
    """f with each |x| replaced by sign × x, which is smooth and equals f on the chosen side."""

    f: Objective
    where: Array
    places: Array
    signs: Array
    penalty: Array

    def __call__(self, x: Array) -> tuple[float, Array]:
        values, slopes = self.many(x[None])
        finite = np.isfinite(values[0] + slopes[0].sum())
        return float(values[0]) if finite else -np.inf, slopes[0]

    def many(self, points: Array) -> tuple[Array, Array]:
        values, slopes = self.f.many(points)
        offsets = points[:, self.where] - self.places
        slopes[:, self.where] += self.penalty * (np.sign(offsets) - self.signs)
        return values + (np.abs(offsets) - self.signs * offsets) @ self.penalty, slopes

    def fence(self, x: Array, step: Array) -> float:
        """The share of `step` that brings the first weight back to its corner."""
        return float(self.shares(x, step).min(initial=np.inf))

    def shares(self, x: Array, step: Array) -> Array:
        closing = -self.signs * step[self.where]
        room = np.maximum(self.signs * (x[self.where] - self.places), 0)
        return np.where(closing > 0, room / closing, np.inf)


def climb_with_corners(f: Objective, x: Array, corners: dict[int, float], basis: Array) -> Climb:
    """Maximise over the free weights, free the one pulled hardest from its corner, and repeat."""
    where, places = np.array(list(corners)), np.array(list(corners.values()))
    x, offsets = x.copy(), np.abs(x[where] - places)
    x[where] = np.where(offsets < NEARLY_AT_CORNER * offsets.max(), places, x[where])
    signs = np.sign(x[where] - places)
    factor = first_factor(f, x, basis[:, ~basis[where[signs == 0]].any(axis=0)])
    for _ in range(20 * len(where) + 20):
        side = _OneSide(f, where, places, signs, _pulls(f, x, where, places)[1])
        end = climb(side, x, factor, fence=side.fence)
        x, factor = end.x.copy(), end.factor
        if end.ending == "fenced":
            travelled = np.abs(end.trail[-2][1] - x)[where] + np.finfo(float).tiny
            left = np.where(signs != 0, signs * (x[where] - places) / travelled, np.inf)
            j = int(np.argmin(left))
            x[where[j]], signs[j] = places[j], 0
            factor = _without(np.column_stack([factor, *end.ridges]), where[j])
            continue
        if (slide := _slide(side, end)) is not None:
            x, j = slide
            x[where[j]], signs[j] = places[j], 0
            factor = first_factor(f, x, basis[:, ~basis[where[signs == 0]].any(axis=0)])
            continue
        pull, penalty = _pulls(f, x, where, places)
        excess = np.where(signs == 0, np.abs(pull) / penalty - 1, -np.inf)
        j = int(np.argmax(excess))
        if end.ending != "verified" or excess[j] <= SLACK:
            return replace(end, ridges=end.ridges + _ties(f, end, where[np.abs(excess) <= SLACK]))
        signs[j] = np.sign(pull[j])
        column = np.eye(len(x))[where[j]] / (np.abs(pull[j]) + penalty[j])
        factor = np.column_stack([factor, *end.ridges, column])
    return replace(end, ending="spent")


def _slide(side: _OneSide, end: Climb) -> tuple[Array, int] | None:
    """Along a ridge of the likelihood the penalty may still fall, as far as some corner."""
    for step in (sign * ridge for ridge in end.ridges for sign in (1, -1)):
        shares = side.shares(end.x, step)
        j = int(shares.argmin())
        if np.isfinite(shares[j]) and side(x := end.x + shares[j] * step)[0] > end.value + SLACK:
            return x, j
    return None


def _pulls(f: Objective, x: Array, where: Array, places: Array) -> tuple[Array, Array]:
    """The smooth part of the gradient, and the penalty: half the jump in slope at the corner."""
    points = np.tile(x, (3, 1))
    gap = np.maximum(np.spacing(np.abs(places)), 1e-150)
    points[1, where], points[2, where] = places + gap, places - gap
    here, above, below = f.many(points)[1][:, where]
    return here, (below - above) / 2


def _without(factor: Array, coordinate: int) -> Array:
    """The factor of the same Gaussian, given one coordinate."""
    rotation = np.linalg.qr(factor[coordinate][:, None], mode="complete")[0]
    smaller = factor @ rotation[:, 1:]
    smaller[coordinate] = 0
    return np.asarray(smaller)


def _ties(f: Objective, end: Climb, tied: Array) -> list[Array]:
    """Ridges that open where a weight at its corner could stand in for others at no cost."""
    ridges = []
    for coordinate in tied:
        axis = np.eye(len(end.x))[coordinate]
        pull = f(end.x)[1][coordinate]
        step = 1e-3 * axis / pull
        change = f(end.x + 2 * step)[1] - f(end.x + step)[1]
        explained = change @ end.factor
        if explained @ explained > -(change @ step) * (1 - 1e-6):
            ridges.append(step + end.factor @ explained)
    return ridges
