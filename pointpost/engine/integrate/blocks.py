"""How a model's latent entries hang together: small blocks, and a border that they all touch.

Given the parameters and the border, the blocks are independent. A group's random intercept and
slope are one block, and so is a school with its classes. Of two crossed factors, the smaller is
the border. The Hessian then has the shape of an arrowhead, and costs as many gradients as a block
and the border have entries.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pointpost.common.arrays import Array
from pointpost.engine.compile.density import Density
from pointpost.engine.compile.space import Space
from pointpost.engine.integrate import dependence
from pointpost.engine.integrate.quadrature import HERMITE

LARGEST_BLOCK = 48  # a larger one is cheaper as part of the border
OFF_THE_START = 1e-6  # so that no parameter is 0, and none so large that a probability is 1
MOVE = 0.1
EMPTY = -1


@dataclass(frozen=True)
class Blocks:
    members: Array  # (blocks, size of the largest): coordinates of x, padded with `EMPTY`
    border: Array  # coordinates of x
    of_terms: Array  # each single term's block, or the number of blocks if it has none

    @property
    def are_independent(self) -> bool:
        """And so can be integrated one by one. A lone block must be small for that."""
        count, width = self.members.shape
        return not len(self.border) and (count > 1 or width in HERMITE)

    @property
    def directions(self) -> int:
        """Along which gradients are taken for one Hessian."""
        return int(self.members.shape[1] + len(self.border))


@dataclass(frozen=True)
class Units:
    """One variable, cut into parts such that no term depends on two of them."""

    coordinates: Array  # (units, entries of each)
    of_terms: Array  # each single term's unit, or `dependence.NONE`


def find_blocks(integrand: Density, space: Space, latent: Sequence[str]) -> Blocks:
    rng = np.random.default_rng(0)
    x = space.start + OFF_THE_START * rng.uniform(1, 2, space.size) * (1 + np.abs(space.start))
    moved = x + MOVE * rng.uniform(0.5, 1, space.size)
    inner = [_units(integrand, x, moved, space, name) for name in latent]

    # Variables go to the border, the smallest first, for as long as that saves gradients.
    inner.sort(key=lambda units: (len(units.coordinates) > 1, units.coordinates.size))
    best: Blocks | None = None
    for count in range(len(inner) + 1):
        border = np.concatenate([np.empty(0, int), *(u.coordinates.ravel() for u in inner[:count])])
        if best is not None and (best.are_independent or len(border) >= best.directions):
            break
        found = _connected(inner[count:], border, len(integrand.weights))
        if found is not None and (best is None or found.directions < best.directions):
            best = found
    assert best is not None
    return best


def _units(integrand: Density, x: Array, moved: Array, space: Space, name: str) -> Units:
    """Along the variable's longest axis that will do. With none, it is a single unit."""
    shape, here = space.shapes[name], integrand.terms(x[None])[0]
    whole = np.arange(space.size)[space.slices[name]].reshape(shape)
    cuts = [whole.reshape(-1, 1)]
    if len(shape) > 1:
        axes = sorted(range(len(shape)), key=lambda axis: -shape[axis])
        cuts += [np.moveaxis(whole, axis, 0).reshape(shape[axis], -1) for axis in axes]

    def owners(cut: Array) -> Array:
        def changed(chosen: Array) -> Array:
            point = x.copy()
            point[cut[chosen]] = moved[cut[chosen]]
            return dependence.differs(integrand.terms(point[None])[0], here)

        return dependence.owners(changed, len(cut))

    for cut in cuts[1:] or cuts:
        if not ((found := owners(cut)) == dependence.SEVERAL).any():
            return Units(cut, found)
    return Units(whole.reshape(1, math.prod(shape)), owners(whole.reshape(1, -1)))


def _connected(inner: list[Units], border: Array, terms: int) -> Blocks | None:
    """Units that share a term are in one block. None if a block would be too large."""
    if not inner:
        return Blocks(np.empty((0, 0), int), border, np.zeros(terms, int))
    firsts = np.cumsum([0, *(len(units.coordinates) for units in inner)])
    of_terms = np.array(
        [np.where(u.of_terms < 0, -1, u.of_terms + n) for u, n in zip(inner, firsts, strict=False)]
    )
    anchor, labels = of_terms.max(axis=0), np.arange(firsts[-1])
    if len(inner) > 1:
        linked = (of_terms >= 0) & (of_terms != anchor)
        pairs = of_terms[linked], np.broadcast_to(anchor, linked.shape)[linked]
        links = coo_array((np.ones(linked.sum()), pairs), shape=(firsts[-1], firsts[-1]))
        labels = connected_components(links, directed=False)[1]

    coordinates = np.concatenate([units.coordinates.ravel() for units in inner])
    sizes = [np.full(len(units.coordinates), units.coordinates.shape[1]) for units in inner]
    block = np.repeat(labels, np.concatenate(sizes))
    counts = np.bincount(block)
    if counts.max() > LARGEST_BLOCK:
        return None
    members = np.full((len(counts), counts.max()), EMPTY)
    members[np.arange(counts.max()) < counts[:, None]] = coordinates[
        np.argsort(block, kind="stable")
    ]
    return Blocks(members, border, np.where(anchor < 0, len(counts), labels[anchor]))
