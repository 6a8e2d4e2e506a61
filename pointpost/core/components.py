"""A mixture's components have no names. These functions number them consistently."""

from dataclasses import dataclass

import numpy as np

from pointpost.common.arrays import Array

ROUNDS = 4  # of relabelling draws. Each sharpens the pivot and the scale.


@dataclass(frozen=True, eq=False)
class Components:
    """Reorders whole components within flat vectors of `size` entries."""

    entries: Array  # (components, entries of each): positions. The first entry orders them.
    size: int

    def ascending(self, flat: Array) -> Array:
        """The index that puts the components in the order of their first entry."""
        return self.index(np.argsort(flat[..., self.entries[:, 0]], kind="stable"))

    def matching(self, flat: Array, pivot: Array, scale: Array) -> Array:
        """For each of `flat` (m, size), the index that brings it nearest to `pivot` (size,).

        Distances are in units of `scale` (size,), where that is positive and finite.
        """
        from scipy.optimize import linear_sum_assignment

        unit = scale[self.entries]
        weight = np.divide(1, unit**2, out=np.zeros_like(unit), where=unit > 0)
        weight = np.exp(np.log(weight + np.finfo(float).tiny).mean(axis=0))
        own = flat[:, self.entries]
        costs = np.stack([(own - target) ** 2 @ weight for target in pivot[self.entries]], axis=1)
        orders = np.nan_to_num(costs).argmin(axis=2)
        for i in np.flatnonzero((np.sort(orders) != np.arange(len(unit))).any(axis=1)):
            orders[i] = linear_sum_assignment(np.nan_to_num(costs[i]))[1]
        return self.index(orders)

    def match(self, estimate: Array, pivot: Array, sd: Array) -> Array:
        """`matching` for one estimate, whose `sd` may be missing."""
        spread = np.ptp(np.concatenate([estimate[self.entries], pivot[self.entries]]), axis=0)
        scale = sd.copy()
        if not (sd[self.entries] > 0).all():
            scale[self.entries] = spread
        return np.asarray(self.matching(estimate[None], pivot, scale)[0])

    def numbering(self, estimate: Array, sd: Array, pivot: Array | None) -> Array:
        """The index that numbers one estimate like `pivot` or, without one, in ascending order."""
        if pivot is None:
            return self.ascending(estimate)
        return self.match(estimate, pivot, sd)

    def relabel(self, draws: Array, pivot: Array | None) -> Array:
        """Draws (m, size) with each component under one number throughout."""
        scale = np.ones(self.size)
        scale[self.entries] = draws[:, self.entries].std(axis=(0, 1))
        centre = draws[0]
        for _ in range(ROUNDS):
            draws = np.take_along_axis(draws, self.matching(draws, centre, scale), axis=1)
            centre, scale = draws.mean(axis=0), draws.std(axis=0)
        return draws[:, self.numbering(centre, scale, pivot)]

    def index(self, order: Array) -> Array:
        """The positions that put the components in `order` (..., components)."""
        index = np.tile(np.arange(self.size), (*order.shape[:-1], 1))
        index[..., self.entries] = self.entries[order]
        return index
