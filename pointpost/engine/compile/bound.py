"""A model with numbers in its data: what can be evaluated, differentiated and drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pointpost.common.arrays import Array, Parameters, distinct_rows
from pointpost.engine.compile import structure
from pointpost.engine.compile.compiler import Compiler
from pointpost.engine.compile.conditions import BoundConditions
from pointpost.engine.compile.density import Density
from pointpost.engine.compile.graph import ModelGraph
from pointpost.engine.compile.space import Conditions, Space

# A block's working arrays stay in the CPU's cache. So does a wide design, between its two uses.
BLOCK_ROWS, BLOCK_NUMBERS, FEWEST_IN_A_BLOCK = 4096, 64_000, 96
FOR_A_PARAMETER = 12  # numbers in a block, at the least
LANES = 8  # rows in one vector instruction
WORTH_MERGING = 150  # rows. With fewer, a gradient is mostly the cost of calling it.
AT_ONCE = 2_000_000  # numbers in one array of the interpreter's
FAR = 700.0  # on a log scale: the furthest that exp can follow, and an edge to all its digits


@dataclass(frozen=True, eq=False)
class BoundModel:
    """`data` holds a value for each of the graph's sources."""

    compiler: Compiler
    data: list[Any]
    known_space: Space | None = field(default=None, repr=False)  # if only the rows have changed

    @property
    def graph(self) -> ModelGraph:
        return self.compiler.graph

    @cached_property
    def space(self) -> Space:
        if self.known_space is not None:
            return self.known_space
        graph, model = self.graph, self.graph.model
        parts = graph.start(*self.data)
        space = Space(
            shapes={name: np.shape(part) for name, part in zip(graph.names, parts, strict=True)},
            kinds={rv.name: structure.kind_of(model, rv) for rv in graph.free},
            initial_point=np.concatenate([np.ravel(part) for part in parts]).astype(float),
            is_finite=self._is_finite,
        )
        names, places = graph.kink_places
        kinks: dict[int, float] = {}
        for name, place in zip(names, places(*self.data), strict=True):
            entries = np.broadcast_to(place, space.shapes[name]).ravel().tolist()
            kinks |= dict(enumerate(entries, space.slices[name].start))
        return replace(space, l1_kinks=kinks)

    # Other data.

    @property
    def observed(self) -> list[Array]:
        """The values of the observed variables."""
        return [self.data[i] for i in self.graph.observed]

    @property
    def rows(self) -> int:
        """The length of the longest observed variable."""
        return max((len(values) for values in self.observed if values.ndim), default=0)

    def with_data(self, named: Mapping[str, Any], same_space: bool) -> BoundModel:
        """Other values in the `pm.Data` of those names."""
        pairs = zip(self.graph.sources, self.data, strict=True)
        data = self.graph.completed([named.get(node.name, value) for node, value in pairs])
        return BoundModel(self.compiler, data, self.space if same_space else None)

    def with_observed(self, observed: Sequence[Array]) -> BoundModel:
        data = list(self.data)
        for i, values in zip(self.graph.observed, observed, strict=True):
            data[i] = np.asarray(values, data[i].dtype)
        return BoundModel(self.compiler, data, self.space)

    def take(self, index: Array | slice) -> BoundModel:
        """Some of the rows of each array that is as long as the data.

        Whether that is the model of those rows is for the caller to know.
        """
        data = list(self.data)
        count = len(range(self.rows)[index] if isinstance(index, slice) else index)
        arrays, counts = self._row_sources
        for i in arrays:
            data[i] = data[i][index]
        for i in counts:
            data[i] = data[i].copy()
            data[i].flat[0] = count
        return BoundModel(self.compiler, data, self.space)

    @property
    def row_arrays(self) -> list[Array]:
        """The arrays that `take` takes rows of."""
        return [self.data[i] for i in self._row_sources[0]]

    @cached_property
    def block_rows(self) -> int:
        """Each block passes over all the parameters, so it must hold far more numbers than that."""
        width = max(1, sum(array.size for array in self.row_arrays) // max(self.rows, 1))
        in_cache = int(np.clip(BLOCK_NUMBERS // width, FEWEST_IN_A_BLOCK, BLOCK_ROWS))
        return max(in_cache, FOR_A_PARAMETER * self.space.size // width) // LANES * LANES

    def repeats(self) -> tuple[Array, Array] | None:
        """The place of each distinct row, and its count. None if merging would save little."""
        if self.rows < WORTH_MERGING or not self.compiler.is_plain:
            return None
        columns = [column for a in self.row_arrays for column in a.reshape(self.rows, -1).T]
        if (distinct := distinct_rows(columns)) is None or len(distinct[1]) > self.rows / 2:
            return None
        order, firsts = distinct
        return order[firsts], np.diff(firsts, append=self.rows).astype(float)

    # Coordinates.

    def natural(
        self, points: Array, names: Sequence[str], rng: np.random.Generator | None = None
    ) -> Parameters:
        """The variables `names` at unconstrained `points` (m, size). `rng` is for `classes`."""
        classes = self.classes(points, rng).values() if self.graph.classes_behind(names) else ()
        arrays = self.graph.natural(names)(*self.data, *self.space.split(points), *classes)
        return _stacks(names, arrays, len(points))

    def derived(self, points: Mapping[str, Array], names: Sequence[str]) -> Parameters:
        """The Deterministics `names`, from the free variables, each (m, *shape)."""
        free = [points[name] for name in self.graph.names]
        summed = [rv.name for rv in self.graph.classes_behind(names)]
        if not set(summed) <= set(points):
            points = self.classes(self.inside(points), None)
        arrays = self.graph.derived(names)(*self.data, *free, *(points[name] for name in summed))
        return _stacks(names, arrays, len(free[0]))

    def classes(self, points: Array, rng: np.random.Generator | None) -> Parameters:
        """Each summed variable given `points` and the data: drawn, or else its likeliest value."""
        found: list[Array] = []
        for summed, odds in reversed(
            list(zip(self.graph.terms.summed, self.graph.class_odds, strict=True))
        ):
            span, parts = max(1, AT_ONCE // (len(summed.values) * max(self.rows, 1))), []
            for at in range(0, len(points), span):
                given = [
                    *self.space.split(points[at : at + span]),
                    *(z[at : at + span] for z in found),
                ]
                [log_joint] = odds(*self.data, *given)
                log_joint = np.broadcast_to(log_joint, (len(given[0]), *log_joint.shape[1:]))
                noise = (
                    0 if rng is None else rng.gumbel(size=log_joint.shape)
                )  # its argmax is a draw
                parts.append(summed.values[(log_joint + noise).argmax(axis=1)])
            found.insert(0, np.concatenate(parts))
        return {rv.name: z for rv, z in zip(self.graph.summed, found, strict=True)}

    def unconstrained(self, points: Mapping[str, Array]) -> Array:
        """x (m, size) from the free variables, each (m, *shape). NaN outside their supports."""
        parts = self.graph.forward(*self.data, *(points[name] for name in self.graph.names))
        return np.hstack([part.reshape(len(part), part[0].size) for part in parts])

    def inside(self, points: Mapping[str, Array]) -> Array:
        """The same, with a point on an edge moved just inside it, where 0 log 0 has its limit."""
        simplexes = [name for name, kind in self.space.kinds.items() if kind == "simplex"]
        positive = {name: np.maximum(points[name], np.exp(-FAR)) for name in simplexes}
        x = self.unconstrained({**points, **positive})
        return np.where(np.isinf(x), np.copysign(FAR, x), x)

    def natural_gradient(self, point: Mapping[str, Array], gradient: Array) -> Parameters:
        """A gradient in x as a gradient in the free variables, at one point."""
        names = self.graph.names
        free, slopes = [point[name] for name in names], self.space.split(gradient)
        return dict(zip(names, self.graph.pullback(*self.data, *free, *slopes), strict=True))

    # Drawing.

    def draw_prior(self, rng: np.random.Generator) -> Parameters:
        """One draw of the free variables. Transforms such as `ordered` are not enforced."""
        return dict(zip(self.graph.names, self.graph.prior(*self.data, rng=rng), strict=True))

    def draw_proper_prior(self, rng: np.random.Generator) -> Parameters:
        """The same, with each variable that has a flat prior left at its start."""
        graph = self.graph
        drawn = graph.proper_prior(*self.data, *self._flat_starts, rng=rng)
        return dict(zip(graph.names, drawn, strict=True))

    def draw_effects(self, point: Mapping[str, Array], rng: np.random.Generator) -> Parameters:
        """`point`, with the free variables that it lacks drawn from their priors."""
        lacking = [name for name in self.graph.names if name not in point]
        given = [point[name] for name in self.graph.names if name in point]
        drawn = self.graph.effects(lacking)(*self.data, *given, rng=rng) if lacking else []
        return dict(point) | dict(zip(lacking, drawn, strict=True))

    def draw_observed(self, point: Mapping[str, Array], rng: np.random.Generator) -> list[Array]:
        """New values of the observed variables, given the free ones."""
        free = [point[name] for name in self.graph.names]
        return self.graph.predictive(*self.data, *free, rng=rng)

    # The density.

    def likelihood_terms(self, x: Array) -> list[Array]:
        """Each observed variable's log density, entry by entry. Nothing is compiled."""
        return self.graph.likelihood_terms(*self.data, *self.compiler.arguments(self.space, x))

    def all_terms(self, x: Array) -> list[Array]:
        """The same for all the terms: see `Terms.all`."""
        return self.graph.each_term(*self.data, *self.compiler.arguments(self.space, x))

    def log_prior(self, x: Array, without: Sequence[str] = ()) -> float:
        """Of the free variables on their natural scale. Nothing is compiled."""
        *priors, penalties = self.graph.log_prior(
            *self.data, *self.compiler.arguments(self.space, x)
        )
        kept = [p for p, name in zip(priors, self.graph.names, strict=True) if name not in without]
        return float(sum(kept) + penalties)

    def density(self, weights: Array | None = None, in_blocks: bool = False) -> Density:
        """The compiled likelihood, in which a row of weight w counts as w rows.

        Only rows that are independent can be summed `in_blocks`.
        """
        route, rows = self.compiler.route, self.rows
        shapes, parts = list(self.space.shapes.values()), [(self, weights)]
        if in_blocks and route.any_size:
            block = self.block_rows
            spans = [slice(at, at + block) for at in range(0, rows, block)]
            parts = [(self.take(s), None if weights is None else weights[s]) for s in spans]
        return self.compiler.bind(route, shapes, [(part.data, w) for part, w in parts])

    def conditions(self, prior: bool) -> Conditions | None:
        """None for checked data, which lie inside every support."""
        return None if self.compiler.checked else BoundConditions(self, prior)

    @cached_property
    def _flat_starts(self) -> list[Array]:
        return [v[0] for v in self.natural(self.space.start[None], self.graph.improper).values()]

    @cached_property
    def _row_sources(self) -> tuple[list[int], list[int]]:
        rows = self.rows
        arrays = [i for i, value in enumerate(self.data) if np.shape(value)[:1] == (rows,)]
        counts = [i for i, value in enumerate(self.data) if structure.counts_rows(value, rows)]
        return arrays, counts

    def _is_finite(self, x: Array) -> bool:
        return all(np.isfinite(v).all() for v in self.natural(x[None], self.graph.names).values())


def _stacks(names: Sequence[str], arrays: Sequence[Array], count: int) -> Parameters:
    """A variable that no parameter reaches comes as a stack of one."""
    return {
        name: array if len(array) == count else np.repeat(array, count, axis=0)
        for name, array in zip(names, arrays, strict=True)
    }
