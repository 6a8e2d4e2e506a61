"""An active-set method for Laplace priors, whose kinks hold weights at exactly zero."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.optimise.curvature import first_factor
from pointpost.engine.optimise.newton import Ascent, newton
from pointpost.engine.optimise.objective import Objective, given

SLACK = 1e-9  # a weight leaves its kink when its gradient exceeds the penalty by this share
NEARLY_AT_KINK = 1e-2  # of the largest weight: where a smooth optimiser leaves its "zeros"
CHANGES = 20  # of the active set, for each weight


@dataclass(frozen=True)
class Orthant:
    """f with each |x| replaced by sign × x, which is smooth and equals f on the chosen side."""

    f: Objective
    where: Array
    places: Array
    signs: Array
    penalty: Array

    def __call__(self, x: Array) -> tuple[float, Array]:
        values, gradients = self.many(x[None])
        finite = np.isfinite(values[0] + gradients[0].sum())
        return float(values[0]) if finite else -np.inf, gradients[0]

    def many(self, points: Array) -> tuple[Array, Array]:
        values, gradients = self.f.many(points)
        offsets = points[:, self.where] - self.places
        gradients[:, self.where] += self.penalty * (np.sign(offsets) - self.signs)
        return values + (np.abs(offsets) - self.signs * offsets) @ self.penalty, gradients

    def max_step(self, x: Array, step: Array) -> float:
        """The share of `step` that brings the first weight back to its kink."""
        return float(self.shares(x, step).min(initial=np.inf))

    def shares(self, x: Array, step: Array) -> Array:
        closing = -self.signs * step[self.where]
        room = np.maximum(self.signs * (x[self.where] - self.places), 0)
        return np.where(closing > 0, room / closing, np.inf)


def active_set(f: Objective, x: Array, kinks: Mapping[int, float], basis: Array) -> Ascent:
    """Maximise over the free weights, free the one whose gradient is steepest, and repeat."""
    where, places = np.array(list(kinks)), np.array(list(kinks.values()))
    movable = basis[where].any(axis=1)
    x, offsets = x.copy(), np.abs(x[where] - places)
    x[where] = np.where(movable & (offsets < NEARLY_AT_KINK * offsets.max()), places, x[where])
    signs = np.sign(x[where] - places)

    def fresh_factor() -> Array:
        return first_factor(f, x, basis[:, ~basis[where[signs == 0]].any(axis=0)])

    factor = fresh_factor()
    for _ in range(CHANGES * (len(where) + 1)):
        orthant = Orthant(f, where, places, signs, _subgradient(f, x, where, places)[1])
        end = newton(orthant, x, factor, max_step=orthant.max_step)
        x, factor = end.x.copy(), np.column_stack([end.factor, *end.ridges])

        if end.ending == "blocked":
            travelled = np.abs(end.trail[-2][1] - x)[where] + np.finfo(float).tiny
            j = np.argmin(np.where(signs != 0, signs * (x[where] - places) / travelled, np.inf))
            x[where[j]], signs[j] = places[j], 0
            factor = given(factor, np.eye(1, len(x), where[j]))
        elif (slid := _along_ridge(orthant, end)) is not None:
            x, k = slid
            x[where[k]], signs[k] = places[k], 0
            factor = fresh_factor()
        else:
            gradient, penalty = _subgradient(f, x, where, places)
            excess = np.where(movable & (signs == 0), np.abs(gradient) / penalty - 1, -np.inf)
            j = np.argmax(excess)
            if end.ending != "verified" or excess[j] <= SLACK:
                tied = where[np.abs(excess) <= SLACK]
                return replace(end, ridges=end.ridges + _ties(f, end, tied))
            signs[j] = np.sign(gradient[j])
            column = np.eye(1, len(x), where[j])[0] / (np.abs(gradient[j]) + penalty[j])
            factor = np.column_stack([factor, column])
    return replace(end, ending="spent")


def _along_ridge(orthant: Orthant, end: Ascent) -> tuple[Array, int] | None:
    """Along a ridge of the likelihood the penalty may still fall, as far as some kink."""
    for step in (sign * ridge for ridge in end.ridges for sign in (1, -1)):
        shares = orthant.shares(end.x, step)
        j = int(shares.argmin())
        if np.isfinite(shares[j]):
            x = end.x + shares[j] * step
            if orthant(x)[0] > end.value + SLACK:
                return x, j
    return None


def _subgradient(f: Objective, x: Array, where: Array, places: Array) -> tuple[Array, Array]:
    """The smooth part of the gradient, and the penalty: half the jump in slope at the kink."""
    points = np.tile(x, (3, 1))
    gap = np.maximum(np.spacing(np.abs(places)), 1e-150)
    points[1, where], points[2, where] = places + gap, places - gap
    here, above, below = f.many(points)[1][:, where]
    return here, (below - above) / 2


def _ties(f: Objective, end: Ascent, tied: Array) -> list[Array]:
    """Ridges that open where a weight at its kink could stand in for others at no cost."""
    ridges = []
    for coordinate in tied:
        step = 1e-3 * np.eye(1, len(end.x), coordinate)[0] / f(end.x)[1][coordinate]
        change = f(end.x + 2 * step)[1] - f(end.x + step)[1]
        explained = change @ end.factor  # the part of its curvature that the others can undo
        if explained @ explained > -(change @ step) * (1 - 1e-6):
            ridges.append(step + end.factor @ explained)
    return ridges
