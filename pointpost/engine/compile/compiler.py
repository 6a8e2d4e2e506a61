"""From a PyMC model to a graph and a kernel that have been held against PyMC's own answers."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pytensor.gradient import NullTypeGradError
from pytensor.graph.traversal import ancestors
from pytensor.scalar import Cast
from pytensor.tensor.type import TensorType

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.engine.compile import refusals, structure
from pointpost.engine.compile.agreement import PymcAnswers, close
from pointpost.engine.compile.density import Density
from pointpost.engine.compile.digest import has_foreign_op
from pointpost.engine.compile.graph import ModelGraph
from pointpost.engine.compile.hoist import is_dense
from pointpost.engine.compile.routes import FastRoute, PymcRoute, Route
from pointpost.engine.compile.space import Space
from pointpost.engine.compile.terms import Terms
from pointpost.engine.integrate.discrete import CannotSum, sum_out
from pointpost.engine.integrate.latent import find_latent


class Compiler:
    """One model's graph, and its kernel once that is asked for.

    `checked` data are known to lie inside the model's supports. A model that is `like` another
    came from the same function with other rows, and is trusted as far as that one was.
    `latent` names the variables to integrate out. By default they are found from the model.
    """

    def __init__(
        self,
        model: pm.Model,
        likelihood: Collection[str] = (),
        checked: bool = False,
        like: Compiler | None = None,
        latent: Collection[str] | None = None,
    ) -> None:
        refusals.check_variables(model)
        refusals.check_not_random([model.rvs_to_values[rv] for rv in model.observed_RVs])
        self.checked, self._like = checked, like
        self.costs: dict[tuple[Any, ...], float] = {}  # of a gradient, by the data's shapes
        verbatim = like is not None and like.graph.verbatim
        self.graph: ModelGraph = ModelGraph(model, likelihood, verbatim)
        refusals.check_not_random(self.graph.terms.all)
        if like is None:
            self._start = self._interpreted_start()
            self._pymc = self._ask_pymc()
            if not self._interpreter_agrees():
                self.graph = ModelGraph(model, likelihood, verbatim=True)
        self.cannot_sum: str | None = None
        self._asked = latent
        discrete = [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]
        if summed := [name for name in discrete if latent is None or name in latent]:
            self._sum_out(summed, likelihood)
        self.data = self.graph.own_data()

    @cached_property
    def latent(self) -> list[str]:
        """The continuous latent variables."""
        if self._like is not None:
            return self._like.latent
        if self._asked is None:
            return find_latent(self.graph, self.data)
        return [name for name in self.graph.names if name in self._asked]

    @cached_property
    def terms(self) -> Terms:
        return self.graph.terms.with_latent(self.latent)

    @property
    def check_values(self) -> Array:
        """PyMC's log density at two points. It shows data that a user's Op keeps to itself."""
        return self._like.check_values if self._like else self._pymc.values

    @cached_property
    def route(self) -> Route:
        """Ours if it can take the model and agrees with PyMC, and otherwise PyMC's."""
        terms, sources = self.terms, self.graph.sources
        if self._suits_fast_route():
            with suppress(Exception):  # whatever went wrong, PyMC's route has the last word
                fast = FastRoute(terms, sources, self.checked)
                if self._like or self._pymc.agree(self._values_by(fast)):
                    return fast
        return PymcRoute(terms, sources)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the density has only dense arrays, and no Op of a user's own."""
        terms = self.graph.terms.all
        sparse = any(isinstance(v.type, TensorType) and not is_dense(v) for v in ancestors(terms))
        return not (sparse or has_foreign_op(terms))

    @property
    def is_fast(self) -> bool:
        return isinstance(self.route, FastRoute)

    @cached_property
    def differentiable(self) -> bool:
        """Whether the density has a gradient. This compiles it."""
        try:
            return bool(self.route.address)
        except NotImplementedError, NullTypeGradError:
            return False

    def arguments(self, space: Space, x: Array) -> list[Array]:
        """The free variables' unconstrained values, each of its own type."""
        parts = zip(space.split(x), self.graph.terms.values, strict=True)
        return [part if v.dtype == "float64" else part.astype(np.int64) for part, v in parts]

    def term_shapes(self, data: Sequence[Any]) -> list[tuple[int, ...]]:
        """Of the likelihood's terms. One that has its observed variable's shape follows that."""
        shapes = self._own_term_shapes[: len(self.graph.terms.likelihood)]
        for k, i in enumerate(self.graph.observed):
            axes = len(shapes[k])
            if shapes[k] == self.data[i].shape[:axes]:
                shapes[k] = data[i].shape[:axes]
        return shapes

    def bind(
        self,
        route: Route,
        shapes: Sequence[tuple[int, ...]],
        blocks: Sequence[tuple[Sequence[Any], Array | None]],
    ) -> Density:
        """The density of blocks of data, each with the weights of its rows."""
        rows = len(self.graph.terms.likelihood)
        each = [[*self.term_shapes(data), *self._own_term_shapes[rows:]] for data, _ in blocks]
        flat = np.zeros(sum(math.prod(shape) for own in each for shape in own))
        inputs, firsts, at = list[list[Array]](), [], 0
        for (data, row_weights), own in zip(blocks, each, strict=True):
            weights = []
            firsts.append(at)
            for k, shape in enumerate(own):
                weights.append(flat[at : (at := at + math.prod(shape))].reshape(shape))
                if k < rows:
                    weights[k].T[...] = 1 if row_weights is None else row_weights
                elif not inputs:  # the latent variables' own terms count in the first block
                    weights[k][...] = 1
            inputs.append(route.inputs(data, weights))
        ends = np.cumsum([0, *map(math.prod, each[0])]).tolist()
        return Density.bind(route, shapes, inputs, flat, firsts, slice(ends[rows], ends[-1]))

    @cached_property
    def _own_term_shapes(self) -> list[tuple[int, ...]]:
        """Of `Terms.weighted`."""
        graph = self.graph
        program = graph.program(self.terms.weighted, *graph.terms.values)
        return [np.shape(term) for term in program(*self.data, *graph.start(*self.data))]

    def _sum_out(self, names: list[str], likelihood: Collection[str]) -> None:
        try:
            terms = sum_out(self.graph, names)
        except CannotSum as error:
            self.cannot_sum = str(error)
            return
        if not terms.free:
            self.cannot_sum = "no continuous parameter would be left"
            return
        self.graph = ModelGraph(self.graph.model, likelihood, self.graph.verbatim, terms)
        if self._like is None:
            self._pymc = self._pymc.of_terms(terms)

    def _interpreted_start(self) -> list[Array] | None:
        """It also refuses what PyMC would take silently, or fail on without naming the cause."""
        graph, data = self.graph, self.graph.own_data()
        try:
            start = graph.start(*data)
            terms = graph.likelihood_terms(*data, *start)
        except InputError:
            raise
        except Exception:  # PyMC is asked next
            return None
        for rv, i, term in zip(graph.model.observed_RVs, graph.observed, terms, strict=False):
            node, given = graph.sources[i], data[i]
            if isinstance(structure.scalar_op(node), Cast):
                [given] = graph.program(node.owner.inputs)(*data)
            refusals.check_observed(rv, given, data[i], np.asarray(term))
        return start

    def _ask_pymc(self) -> PymcAnswers:
        try:
            answers = PymcAnswers.of(self.graph.model)
            answers.values  # noqa: B018
            return answers
        except (ValueError, IndexError, AssertionError) as error:
            if has_foreign_op(self.graph.terms.all):
                raise
            raise refusals.cannot_evaluate(self.graph.model, error) from error

    def _interpreter_agrees(self) -> bool:
        graph, data = self.graph, self.graph.own_data()
        if self._start is None:
            return False
        if not structure.draws_at_random(graph.initial_point):
            start = np.concatenate([np.ravel(part) for part in self._start])
            if not close(start, self._pymc.flat_points[0]):
                return False
        each = [graph.each_term(*data, *point) for point in self._pymc.points]
        return self._pymc.agree(np.array([sum(map(np.sum, terms)) for terms in each]))

    def _suits_fast_route(self) -> bool:
        if self._like is not None:
            return self._like.is_fast
        return self.is_plain and not self.graph.verbatim

    def _values_by(self, route: Route) -> Array:
        shapes = [np.shape(part) for part in self._pymc.points[0]]
        density = self.bind(route, shapes, [(self.data, None)]).of(prior=True, jacobian=True)
        return density.many(self._pymc.flat_points)[0]
