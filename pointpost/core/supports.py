"""The least and the greatest value of each parameter, so that no interval passes them.

They are found by going far out in the unconstrained coordinates, which serves Deterministics too:
an entry that stops changing there has met its limit.
"""

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.layout import Layout
from pointpost.engine.compile.bound import BoundModel
from pointpost.engine.compile.digest import has_foreign_op

PROBES = 12
FAR = 150.0  # on a log scale. Twice as far, a square is still finite.
REAL = 1e6  # times as far, for a coordinate that has no edge
ZERO = 1e-20  # no more than this is left of e⁻¹⁵⁰, or of its cube root
SETTLED = 1e-12


def supports(bound: BoundModel, layout: Layout) -> Array:
    """(2, layout.size), infinite where there is no limit."""
    space, model = bound.space, bound.graph.model
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (PROBES, space.size))
    signs[0], signs[1] = -1, 1
    moves = signs * np.linspace(1, 0.5, space.size)
    for name, where in space.slices.items():
        if space.kinds[name] == "real":
            moves[:, where] *= REAL

    limits = np.array([[-np.inf], [np.inf]]).repeat(layout.size, axis=1)
    points = np.concatenate([signs + space.start, FAR * moves, 2 * FAR * moves])
    names = [v.name for v in layout.variables if not (v.circular or (v.latent and v.derived))]
    names = [n for n in names if n in space.shapes or not has_foreign_op([model[n]])]
    for name, values in bound.natural(points, names).items():
        near, far, further = values.reshape(3, PROBES, -1).astype(float)
        limits[0, layout.slices[name]] = _least(near, far, further)
        limits[1, layout.slices[name]] = 0 - _least(-near, -far, -further)
    return limits


def _least(near: Array, far: Array, further: Array) -> Array:
    """Each argument is (probes, entries). Without a limit, what is never negative has 0."""
    least = [np.fmin.reduce(np.where(np.abs(v) < ZERO, 0, v)) for v in (near, far, further)]
    is_limit = np.isclose(least[1], least[2], rtol=SETTLED, atol=0) & (least[2] <= least[0])
    otherwise = np.where(np.min(least, axis=0) >= 0, 0, -np.inf)
    return np.where(is_limit & np.isfinite(least[2]), least[2], otherwise)
