"""Maxima where the density drops to zero, as Uniform(0, θ)'s does once θ passes the largest row."""

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.optimise.newton import Objective

REACH = 1e-3  # a wall is near if the way to it gains less than this in log density
HALVINGS = 50


def walls(f: Objective, x: Array, basis: Array) -> tuple[Array, list[Array]] | None:
    """x moved right up to the walls that block single coordinates, and the way into each.

    A slanted wall blocks several coordinates while the density may still rise along it, so
    it gives None, as does the lack of any wall.
    """
    slope = f(x)[1]
    free = np.flatnonzero(basis.any(axis=1) & (slope != 0))
    steps = np.eye(len(x))[free] * (REACH / slope[free])[:, None]
    steps = steps[np.isneginf(f.many(x + steps)[0]) & np.isfinite(f.many(x - steps)[0])]
    steps = steps[f.many(x - steps)[0] > f(x)[0] - 2 * REACH]  # the slope holds that far
    retreat = x - 10 * steps.sum(axis=0)
    if not len(steps) or not np.isneginf(f.many(retreat + 11 * steps)[0]).all():
        return None
    for step in steps:
        for share in 0.5 ** np.arange(1, HALVINGS):
            x = x + share * step if np.isfinite(f(x + share * step)[0]) else x
    return x, [np.sign(step) for step in steps]
