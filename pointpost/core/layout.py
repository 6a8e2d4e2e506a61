"""Named parameter arrays, laid end to end as one labelled vector."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from pointpost.common.arrays import Array, Parameters, within_half_a_turn
from pointpost.common.errors import unknown

IMPUTED = "_unobserved"  # PyMC's ending for the gaps of an observed variable


@dataclass(frozen=True)
class Variable:
    """One named array of parameters, such as `w` with the entries `w[age]` and `w[dose]`."""

    name: str
    dims: tuple[str, ...] = ()
    coords: tuple[tuple[str, ...], ...] = ()
    derived: bool = False  # computed from the others, as sigma is from the variance
    symmetric: bool = False  # in its last two axes
    simplex: bool = False  # sums to one along its last axis
    identified: bool = True  # False where many values give the same predictions
    circular: bool = False  # an angle, in radians
    latent: bool = False  # integrated out by the marginal estimators, or computed from one that is
    auxiliary: bool = False  # a packed or standardised form of others that are easier to read
    standardised: bool = False  # latent, with a standard normal prior: a non-centred form's effects

    @property
    def imputed(self) -> bool:
        return self.name.endswith(IMPUTED)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(coord) for coord in self.coords)

    @cached_property
    def labels(self) -> list[str]:
        if not self.coords:
            return [self.name]
        return [f"{self.name}[{', '.join(entry)}]" for entry in product(*self.coords)]

    @cached_property
    def distinct(self) -> Array:
        """Flat mask that leaves out the mirrored half of a symmetric matrix."""
        mask = np.ones(self.shape, dtype=bool)
        return (np.triu(mask) if self.symmetric else mask).ravel()


@dataclass(frozen=True)
class Layout:
    """The order of the variables in a flat vector. Leading axes pass through every method."""

    variables: tuple[Variable, ...]

    @cached_property
    def labels(self) -> list[str]:
        return [label for variable in self.variables for label in variable.labels]

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum([0, *(math.prod(variable.shape) for variable in self.variables)]).tolist()
        return {v.name: slice(ends[i], ends[i + 1]) for i, v in enumerate(self.variables)}

    @cached_property
    def size(self) -> int:
        return sum(math.prod(variable.shape) for variable in self.variables)

    @cached_property
    def free(self) -> Layout:
        """The variables that are not derived."""
        return Layout(tuple(v for v in self.variables if not v.derived))

    @cached_property
    def without_latent(self) -> Layout:
        return Layout(tuple(v for v in self.variables if not v.latent))

    @cached_property
    def judged(self) -> Array:
        """Positions of the entries that fits are compared by: identified, and not mirrored."""
        return np.flatnonzero(np.concatenate([v.distinct & v.identified for v in self.variables]))

    @cached_property
    def latent(self) -> Array:
        """A mask."""
        return np.concatenate([np.full(len(v.distinct), v.latent) for v in self.variables])

    @cached_property
    def population(self) -> Array:
        """Those of `judged` that are parameters of the whole population, in their readable form."""
        masks = [np.full(len(v.distinct), not (v.latent or v.auxiliary)) for v in self.variables]
        return np.asarray(self.judged[np.concatenate(masks)[self.judged]])

    @cached_property
    def derived(self) -> Array:
        """A mask of the entries that are computed from the others."""
        return np.concatenate([np.full(len(v.distinct), v.derived) for v in self.variables])

    @cached_property
    def identified(self) -> bool:
        """Whether every variable is."""
        return all(v.identified for v in self.variables)

    @cached_property
    def circular(self) -> Array:
        """The positions of the angles."""
        masks = [np.full(len(v.distinct), v.circular) for v in self.variables]
        return np.flatnonzero(np.concatenate(masks))

    def near(self, flat: Array, pivot: Array) -> Array:
        """`flat` (..., size) with each angle on the turn that brings it nearest to `pivot`'s."""
        angles = self.circular
        if not len(angles):
            return flat
        turned, centre = flat.copy(), np.nan_to_num(pivot[angles])
        turned[..., angles] = centre + within_half_a_turn(flat[..., angles] - centre)
        return turned

    def on_one_turn(self, draws: Array) -> Array:
        """`draws` (m, size) with each angle gathered round its circular mean."""
        centre = np.zeros(self.size)
        centre[self.circular] = np.angle(np.exp(1j * draws[:, self.circular]).sum(axis=0))
        return self.near(draws, centre)

    def position(self, label: str) -> int:
        """Where a label is. Spaces beside its commas and brackets need not match."""
        where = self._positions.get(label, self._positions.get(_tight(label)))
        if where is None:
            raise unknown("parameter", label, self.labels)
        return where

    @cached_property
    def _positions(self) -> dict[str, int]:
        loose = {_tight(label): i for i, label in enumerate(self.labels)}
        return loose | {label: i for i, label in enumerate(self.labels)}

    def split(self, flat: Array) -> Parameters:
        """(..., size) to a dict of (..., *shape)."""
        return {
            v.name: flat[..., self.slices[v.name]].reshape(flat.shape[:-1] + v.shape)
            for v in self.variables
        }

    def join(self, parameters: Mapping[str, Array | float]) -> Array:
        """A dict of (..., *shape) to (..., size). Names outside the layout are ignored."""
        first = self.variables[0]
        shape = np.shape(parameters[first.name])
        batch = shape[: len(shape) - len(first.shape)]
        flat = np.empty((*batch, self.size))
        for name, where in self.slices.items():
            flat[..., where] = np.reshape(parameters[name], (*batch, where.stop - where.start))
        return flat


def _tight(label: str) -> str:
    return re.sub(r" *([\[,\]]) *", r"\1", label.strip())
