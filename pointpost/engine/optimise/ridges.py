"""Proving a ridge, by finding as high a point far along it."""

from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from pointpost.common.arrays import Array
from pointpost.engine.optimise.curvature import first_factor
from pointpost.engine.optimise.newton import Ascent, newton
from pointpost.engine.optimise.objective import LEVEL, Objective, rounding

ROUNDS = 3  # a curved ridge shows its directions a few at a time
SHORT = 1e-6  # a difference's step, beside its coordinate
NO_CURVATURE = 1e-6  # beside the coordinates' own
APART = 0.1  # of their size: a valley can be level to rounding over a shorter stretch


def flattest_direction(end: Ascent) -> Array:
    if end.ridges:
        return end.ridges[0]
    return np.asarray(end.factor[:, np.argmax(end.precision @ np.abs(end.factor))])


def ridge_through(f: Objective, end: Ascent, origin: Array, basis: Array) -> Ascent | None:
    """As high a point as `end`, with one coordinate of each ridge left at the `origin`.

    That proves the ridge. It also undoes any drift along it, so that a modest point is shown.
    """
    ridges: list[Array] = []
    near = end
    for _ in range(ROUNDS):
        ridges += near.ridges or [flattest_direction(near)]
        scaled = np.array(ridges) * np.where(near.precision > 0, near.precision, 1)
        scaled = np.nan_to_num(scaled / np.abs(scaled).max(axis=1, keepdims=True))
        held = qr(scaled, mode="r", pivoting=True)[1][: len(ridges)]
        near = newton(f, origin, first_factor(f, origin, basis[:, ~basis[held].any(axis=0)]))
        if near.is_peak:
            lost_digits = 100 * replace(near, x=end.x).resolution
            as_high = near.value > end.value - LEVEL - lost_digits
            sizes = np.abs(near.x) + np.abs(end.x) + 1 / end.precision
            apart = (np.abs(near.x - end.x) > APART * sizes)[held].any()
            if as_high and (apart or _is_level(f, near, ridges[0])):
                return replace(near, ridges=ridges)
            return None
        if not near.ridges:
            break
    return None


def share_in_ridges(f: Objective, x: Array) -> Array:
    """Each coordinate's part, from 0 to 1, in the directions that have no curvature at x."""
    steps = np.diag(SHORT * (np.abs(x) + 1))
    change = (f.many(x - steps)[1] - f.many(x + steps)[1]) @ steps
    scale = np.sqrt(np.abs(change.diagonal())) + np.finfo(float).tiny ** 0.5
    eigenvalues, vectors = np.linalg.eigh(
        np.nan_to_num((change + change.T) / 2 / scale / scale[:, None])
    )
    return np.asarray(np.linalg.norm(vectors[:, np.abs(eigenvalues) < NO_CURVATURE], axis=1))


def _is_level(f: Objective, end: Ascent, ridge: Array) -> bool:
    """Along a straight line, both ways."""
    step = ridge / (np.abs(ridge) / (np.abs(end.x) + 1)).max()
    values = f.many(end.x + np.array([[-APART], [APART]]) * step)[0]
    return bool((np.abs(values - end.value) < rounding(end.value) + 100 * end.resolution).all())
