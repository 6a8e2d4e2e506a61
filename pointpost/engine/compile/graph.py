"""Everything that is derived from one PyMC model. The model itself is never changed."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pytensor.gradient import NullTypeGradError
from pytensor.graph.basic import Variable as Node
from pytensor.graph.replace import graph_replace, vectorize_graph

from pointpost.core.layout import Parameters
from pointpost.engine.compile import structure
from pointpost.engine.compile.density import Density
from pointpost.engine.compile.hoist import Hoisted, digest, hoist
from pointpost.engine.compile.interpreter import Program
from pointpost.engine.compile.kernel import kernel
from pointpost.tables.rows import Array, Rows

BLOCK_ROWS = 4096  # a block's working arrays stay in the CPU's cache


class ModelGraph:
    """A model's parameters, in natural form and as one unconstrained vector x.

    `likelihood` names the Potentials that belong to the likelihood. The others count as prior.
    """

    checked = False  # whether the data are known to lie inside the model's supports

    def __init__(self, model: pm.Model, likelihood: Collection[str] = ()) -> None:
        self.model = model
        self.values = [model.rvs_to_values[rv] for rv in model.free_RVs]
        self.likelihood_potentials = [p for p in model.potentials if p.name in likelihood]
        initial = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values,
            return_transformed=True,
        )
        parts = Program([], initial)(rng=np.random.default_rng(0))
        self.shapes = [np.shape(part) for part in parts]
        self.start = np.concatenate([np.ravel(part) for part in parts]).astype(float)
        self._ends = np.cumsum([0, *map(np.size, parts)]).tolist()
        self._maps: dict[tuple[str, ...], Program] = {}

    @cached_property
    def edges(self) -> list[structure.Edge]:
        return structure.edges(self.model, self.shapes)

    @cached_property
    def corners(self) -> dict[int, float]:
        return structure.corners(self.model, self.shapes)

    @cached_property
    def upper_level(self) -> list[str]:
        """The free variables that reach the data only through other free variables."""
        model = self.model
        direct = structure.parents(model, [*model.observed_RVs, *self.likelihood_potentials])
        above = structure.parents(model, [i for rv in model.free_RVs for i in rv.owner.inputs])
        return [name for name in above if name not in direct]

    @cached_property
    def improper(self) -> list[str]:
        """The free variables with a flat prior."""
        return structure.of_kind(self.model, pm.Flat, pm.HalfFlat)

    def differentiable(self) -> bool:
        """Whether the density has a gradient. This compiles it."""
        try:
            return bool(self._kernel)
        except (NotImplementedError, NullTypeGradError):
            return False

    def drawable(self) -> bool:
        """Whether the observed variables can be simulated. A `CustomDist` may have no way."""
        start = self.natural(self.start[None], [rv.name for rv in self.model.free_RVs])
        try:
            self.draw_observed(
                {name: value[0] for name, value in start.items()}, np.random.default_rng(0)
            )
        except (NotImplementedError, ValueError):
            return False
        return True

    def fingerprint(self) -> list[Any]:
        """The structure of the density, and all the numbers in it."""
        hoisted = self._hoisted
        return [
            digest([*self.values, *hoisted.inputs], hoisted.outputs),
            *self._data(*self.observed),
        ]

    def span(self, name: str) -> range:
        """The coordinates of x that belong to a free variable."""
        i = [rv.name for rv in self.model.free_RVs].index(name)
        return range(self._ends[i], self._ends[i + 1])

    def derive(self, parameters: Mapping[str, Array], names: Sequence[str]) -> Parameters:
        """The deterministics `names`, from the free variables at one point."""
        program = Program(self.model.free_RVs, [self.model[name] for name in names])
        values = program(
            *(parameters[rv.name] for rv in self.model.free_RVs), rng=np.random.default_rng(0)
        )
        return dict(zip(names, values, strict=True))

    def split(self, points: Array) -> list[Array]:
        """(m, size) to one array (m, *shape) for each free variable."""
        return [
            points[:, self._ends[i] : self._ends[i + 1]].reshape(len(points), *shape)
            for i, shape in enumerate(self.shapes)
        ]

    def natural(self, points: Array, names: Sequence[str]) -> Parameters:
        """The free or deterministic variables `names` at `points` (m, size)."""
        key = tuple(names)
        if key not in self._maps:
            nodes = self.model.replace_rvs_by_values([self.model[name] for name in names])
            self._maps[key] = _batched(self.values, nodes)
        arrays = self._maps[key](*self.split(points))
        return {
            name: array if len(array) == len(points) else np.repeat(array, len(points), axis=0)
            for name, array in zip(names, arrays, strict=True)
        }

    def unconstrained(self, parameters: Mapping[str, Array]) -> Array:
        """x (m, size) from the free variables, each (m, *shape). NaN outside their supports."""
        parts = self._forward(*(parameters[rv.name] for rv in self.model.free_RVs))
        return np.hstack([part.reshape(len(part), part[0].size) for part in parts])

    def natural_slope(self, parameters: Mapping[str, Array], slope: Array) -> Parameters:
        """A gradient in x as a gradient in the free variables, at one point."""
        names = [rv.name for rv in self.model.free_RVs]
        parts = [part[0] for part in self.split(slope[None])]
        return dict(zip(names, self._pull(*(parameters[n] for n in names), *parts), strict=True))

    def draw_prior(self, rng: np.random.Generator) -> Parameters:
        """One draw of the free variables. Transforms such as `ordered` are not enforced."""
        names = [rv.name for rv in self.model.free_RVs]
        return dict(zip(names, self._prior(rng=rng), strict=True))

    def draw_observed(
        self, parameters: Mapping[str, Array], rng: np.random.Generator
    ) -> list[Array]:
        """New values of the observed variables, given the free ones."""
        return self._predictive(*(parameters[rv.name] for rv in self.model.free_RVs), rng=rng)

    @cached_property
    def observed(self) -> list[Array]:
        """The values of the observed variables."""
        return Program([], [self.model.rvs_to_values[rv] for rv in self.model.observed_RVs])()

    def bind(self, observed: Sequence[Array] | None = None) -> Density:
        """The likelihood of the model's own data, or of other values of the same shapes."""
        values = self.observed if observed is None else observed
        count = sum(
            np.size(v) // _event_size(rv, v)
            for rv, v in zip(self.model.observed_RVs, values, strict=True)
        )
        return Density.bind(self._kernel, self.shapes, [self._data(*values)], count)

    def _data(self, *sources: Array) -> list[Array]:
        hoisted = self._hoisted
        arrays = zip(hoisted.compute(*sources), hoisted.inputs, hoisted.orders, strict=True)
        return [np.asarray(array, node.type.dtype, order) for array, node, order in arrays]

    def _sources_and_rows(self, terms: list[Node]) -> tuple[list[Node], Node, list[Node]]:
        """The data to be swapped, the log-likelihood, and that of single rows."""
        sources = [self.model.rvs_to_values[rv] for rv in self.model.observed_RVs]
        return sources, _total(terms), terms

    @cached_property
    def _hoisted(self) -> Hoisted:
        model, free = self.model, len(self.values)
        terms = model.logp(jacobian=False, sum=False)
        observed = terms[free : free + len(model.observed_RVs)]
        potentials = dict(zip(model.potentials, terms[free + len(observed) :], strict=True))
        sources, likelihood, rows = self._sources_and_rows(observed)
        likelihood += _total([potentials.pop(p) for p in self.likelihood_potentials])
        jacobians = [
            transform.log_jac_det(value, *rv.owner.inputs)
            for rv, value in zip(model.free_RVs, self.values, strict=True)
            if (transform := model.rvs_to_transforms.get(rv)) is not None
        ]
        [jacobian] = model.replace_rvs_by_values([_total(jacobians)])
        prior = _total([*terms[:free], *potentials.values()])
        return hoist([likelihood, prior, jacobian, *rows], self.values, sources)

    @cached_property
    def _kernel(self) -> int:
        return kernel(self.values, self._hoisted, checked=self.checked)

    @cached_property
    def _to_x(self) -> tuple[list[Node], list[Node]]:
        rvs = self.model.free_RVs
        nodes = [
            rv
            if (t := self.model.rvs_to_transforms.get(rv)) is None
            else t.forward(rv, *rv.owner.inputs)
            for rv in rvs
        ]
        inputs = [rv.type() for rv in rvs]
        return inputs, graph_replace(nodes, dict(zip(rvs, inputs, strict=True)), strict=False)

    @cached_property
    def _forward(self) -> Program:
        return _batched(*self._to_x)

    @cached_property
    def _pull(self) -> Program:
        inputs, nodes = self._to_x
        slopes = [node.type() for node in nodes]
        inner = _total([slope * node for slope, node in zip(slopes, nodes, strict=True)])
        return Program([*inputs, *slopes], pt.grad(inner, inputs))

    @cached_property
    def _prior(self) -> Program:
        return Program([], self.model.free_RVs)

    @cached_property
    def _predictive(self) -> Program:
        return Program(self.model.free_RVs, self.model.observed_RVs)


class LessonGraph(ModelGraph):
    """A lesson's model, whose rows are the `pm.Data` named x and y. They can be swapped."""

    checked = True

    def bind_rows(self, rows: Rows) -> Density:
        """The likelihood of `rows`, with their weights."""
        counts = rows.counts
        spans = [slice(at, at + BLOCK_ROWS) for at in range(0, len(rows), BLOCK_ROWS)]
        blocks = [self._data(rows.x[span], rows.y[span], counts[span]) for span in spans]
        return Density.bind(self._kernel, self.shapes, blocks)

    def _sources_and_rows(self, terms: list[Node]) -> tuple[list[Node], Node, list[Node]]:
        weight, named = pt.dvector(), self.model.named_vars
        sources = [named.get("x", pt.dmatrix()), named.get("y", pt.dvector()), weight]
        return sources, _total([weight * term for term in terms]), []


def _total(terms: Sequence[Node]) -> Node:
    return sum((term.sum() for term in terms), pt.constant(0.0, dtype="float64"))


def _event_size(rv: Node, value: Array) -> int:
    return int(np.prod(np.shape(value)[np.ndim(value) - rv.owner.op.ndim_supp :]))


def _batched(inputs: Sequence[Node], outputs: Sequence[Node]) -> Program:
    """A program whose inputs and outputs all have one more axis in front."""
    stacks = [pt.tensor(dtype=v.type.dtype, shape=(None, *v.type.shape)) for v in inputs]
    results = vectorize_graph(list(outputs), dict(zip(inputs, stacks, strict=True)))
    return Program(
        stacks, [pt.atleast_Nd(r, n=o.type.ndim + 1) for r, o in zip(results, outputs, strict=True)]
    )
