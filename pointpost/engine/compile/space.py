"""The unconstrained coordinates of a model: all its free variables, end to end in one vector x."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from pointpost.common.arrays import Array, within_half_a_turn

# "real" has no edge. A "circle" wraps around. Each entry of a "bounded" variable may have edges.
type Kind = Literal["real", "circle", "simplex", "bounded"]


@dataclass(frozen=True)
class Edge:
    """A direction in x that carries an entry of `variable` to the edge of its support."""

    variable: str
    direction: Array


class Conditions(Protocol):
    """What a density's graph says about where it is zero, and where it is not smooth."""

    @property
    def has_kinks(self) -> bool: ...

    def slacks(self, x: Array) -> Array:
        """None may be negative, as θ − y for Uniform(0, θ)."""

    def slack_gradient(self, x: Array, weights: Array) -> Array:
        """Of their weighted sum."""


@dataclass(frozen=True, eq=False)
class Space:
    """`shapes` and `kinds` go by the free variables' names, in their order in x."""

    shapes: Mapping[str, tuple[int, ...]]
    kinds: Mapping[str, Kind]
    initial_point: Array  # PyMC's, which may lie on an edge
    is_finite: Callable[[Array], bool]  # whether all the variables are, at a point x
    l1_kinks: Mapping[int, float] = field(default_factory=dict)  # under Laplace priors: places
    conditions: Conditions | None = None

    @property
    def size(self) -> int:
        return len(self.initial_point)

    @cached_property
    def start(self) -> Array:
        return np.where(np.isfinite(self.initial_point), self.initial_point, 0.0)

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum([0, *map(math.prod, self.shapes.values())]).tolist()
        return {name: slice(ends[i], ends[i + 1]) for i, name in enumerate(self.shapes)}

    def split(self, points: Array) -> list[Array]:
        """(..., size) to one array (..., *shape) for each free variable."""
        batch = points.shape[:-1]
        return [
            points[..., where].reshape(batch + self.shapes[name])
            for name, where in self.slices.items()
        ]

    @cached_property
    def circular(self) -> Array:
        """A mask of the coordinates that are angles."""
        mask = np.zeros(self.size, dtype=bool)
        for name, where in self.slices.items():
            mask[where] = self.kinds[name] == "circle"
        return mask

    def difference(self, one: Array, other: Array) -> Array:
        """Between two angles, the short way round."""
        gap = one - other
        return np.where(self.circular, within_half_a_turn(gap), gap)

    @cached_property
    def edges(self) -> list[Edge]:
        """Both ways along each bounded coordinate; for a simplex, each weight to zero."""
        found = []
        for name, where in self.slices.items():
            count = where.stop - where.start
            if self.kinds[name] == "bounded":
                axes = np.eye(count, self.size, where.start)
                found += [Edge(name, direction) for direction in (*-axes, *axes)]
            elif self.kinds[name] == "simplex" and count:
                axes = np.eye(count, self.size, where.start)
                for group in axes.reshape(-1, self.shapes[name][-1], self.size):
                    last = group.sum(axis=0) / (len(group) + 1)
                    found += [Edge(name, direction) for direction in (*(last - group), last)]
        return found

    @cached_property
    def edge_directions(self) -> Array:
        """(edges, size)."""
        return np.reshape([edge.direction for edge in self.edges], (-1, self.size))

    @cached_property
    def bounded(self) -> Array:
        """A mask of the coordinates that lead to an edge."""
        return np.asarray(self.edge_directions.any(axis=0))
