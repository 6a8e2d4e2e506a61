"""A lesson together with one data set."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm

from pointpost import tables
from pointpost.common import seeds
from pointpost.common.arrays import Array, Parameters
from pointpost.common.errors import InputError
from pointpost.common.machine import exclusively
from pointpost.core import building, hierarchy, labels, mixtures, obstacles, predictions, simulation
from pointpost.core.building import Table
from pointpost.core.components import Components
from pointpost.core.derivatives import natural_derivatives
from pointpost.core.layout import Layout
from pointpost.core.lesson import Hook, Lesson, source_of
from pointpost.core.points import CENTRED, Point, labelled, read_points, recentred, several, single
from pointpost.core.supports import supports
from pointpost.core.template import Template
from pointpost.engine.compile import structure
from pointpost.engine.compile.bound import FEWEST_IN_A_BLOCK, BoundModel
from pointpost.engine.compile.cost import gradient_cost
from pointpost.engine.compile.density import Density
from pointpost.engine.integrate.blocks import Blocks, find_blocks
from pointpost.tables.rows import Rows, Schema

AGREEING = 1e-4  # a derived value and its free one were typed with at least these digits


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """A model and its data. Points are mappings from the table's parameter labels to numbers."""

    template: Template
    design: Table  # the template's table, or rows of it
    simulated: list[Array] | None = None  # stand in for the design's observed values
    true_parameters: Parameters | None = None
    key: tuple[int | str, ...] = (0,)  # the seed, and in a study which data set this is
    pivot: Array | None = None  # a point in `layout` that components are numbered like

    @property
    def data(self) -> pd.DataFrame:
        """The data as the model sees it."""
        if isinstance(self.table, Rows):
            assert self.template.needs is not None
            return tables.to_frame(self.schema, self.table, self.template.needs)
        names = [rv.name for rv in self.bound.graph.model.observed_RVs]
        observed = {
            n: pd.Series(np.ravel(v)) for n, v in zip(names, self.bound.observed, strict=True)
        }
        if self.table is None:
            return pd.DataFrame(observed)
        frame = self.table.reset_index(drop=True)
        if not self.table_is_whole:
            frame = frame.assign(**{f"simulated {n}": values for n, values in observed.items()})
        return frame

    @cached_property
    def model(self) -> pm.Model:
        """The PyMC model, holding all the data."""
        with exclusively():
            if self.table_is_whole:
                return building.build(self.lesson, self.table, self.template.settings)
            model = building.build(self.lesson, self.design, self.template.settings)
            return pm.observe(
                model, dict(zip(model.observed_RVs, self.bound.observed, strict=True))
            )

    @property
    def source(self) -> str:
        """The text of the model."""
        return source_of(self.lesson.build) or str(self.bound.graph.model.str_repr())

    @property
    def truth(self) -> dict[str, float] | None:
        """The true parameters, where they are known."""
        if self.true_parameters is None:
            return None
        pairs = zip(self.layout.labels, self.true_vector.tolist(), strict=True)
        return {label: value for label, value in pairs if not np.isnan(value)}

    @cached_property
    def true_vector(self) -> Array:
        """In `layout`. A latent variable that is drawn afresh for each data set has NaN."""
        assert self.true_parameters is not None
        known, graph = self.true_parameters, self.for_points.graph
        flat = self.flatten(self.effects_at_start | known)
        unknown = [rv for rv in [*graph.free, *graph.summed] if rv.name not in known]
        for variable in self.layout.variables:
            if variable.latent and structure.parents(unknown, [graph.model[variable.name]]):
                flat[self.layout.slices[variable.name]] = np.nan
        return flat

    @exclusively()
    def log_likelihood(self, at: Point | pd.DataFrame) -> Any:
        """log p(data | at), all constants included. An array for a DataFrame of points."""
        obstacles.insist_on_likelihood(self)
        return self._evaluate(self.likelihood, at)

    @exclusively()
    def log_prior(self, at: Point | pd.DataFrame) -> Any:
        """log p(at), as a density of the model's free variables on their natural scale."""
        obstacles.insist_on_likelihood(self)
        return self._evaluate(self.likelihood.of(likelihood=False, prior=True), at)

    @exclusively()
    def derivatives(self, at: Point) -> tuple[pd.Series, pd.DataFrame]:
        """The gradient and Hessian of the log-likelihood, on the natural scale.

        Entries fixed by the others (a last weight, a matrix's lower half) are left out.
        """
        obstacles.insist_on_likelihood(self)
        return natural_derivatives(self.bound, self.likelihood, self.layout, self.read("at", at))

    @exclusively()
    def predict(self, new_data: Any, at: Point) -> Any:
        """The lesson's prediction for new rows, with `at` plugged in."""
        new = predictions.new_rows(self, new_data, tables.Reading())
        flat = self.flatten(self.read("at", at))  # with a formula's plain intercept
        return new.labelled(new.each(self.layout.split(flat[None]))[0])

    # The model and its data.

    @property
    def lesson(self) -> Lesson:
        return self.template.lesson

    @property
    def schema(self) -> Schema:
        return self.template.schema

    @cached_property
    def table(self) -> Table:
        """The design, with any simulated values in their columns."""
        if self.simulated is None or self.design is None:
            return self.design
        return self.template.filled(self.design, self.simulated)

    @property
    def table_is_whole(self) -> bool:
        """False if simulated values have no column, as when the model observes its logarithm."""
        return self.simulated is None or all(self.template.observed_columns)

    @cached_property
    def bound(self) -> BoundModel:
        if self.simulated is None:
            return self.design_model
        return self.design_model.with_observed(self.simulated)

    @cached_property
    def design_model(self) -> BoundModel:
        return self.template.bind(self.design)

    @cached_property
    def layout(self) -> Layout:
        """The template's, unless the function made other variables for these rows."""
        if isinstance(self.design, Rows) or self.bound.compiler is self.template.bound.compiler:
            return self.template.layout
        return labels.layout_of(self.lesson, self.bound, len(self), like=self.template.layout)

    @cached_property
    def components(self) -> Components | None:
        if self.layout is self.template.layout or self.layout == self.template.layout:
            return self.template.components
        return mixtures.components_of(self.lesson, self.bound, self.layout)

    @property
    def is_mixture(self) -> bool:
        graph = self.template.bound.graph
        return bool(
            self.components or mixtures.mixtures_in(graph.model) or mixtures.classes_in(graph)
        )

    @cached_property
    def compressed(self) -> Any:
        """The data as the lesson's own functions take them."""
        if not isinstance(self.table, Rows):
            return self.data
        if self.lesson.compress is None:
            return self.table
        return self.template.call(self.lesson.compress, self.table)

    @cached_property
    def working_model(self) -> tuple[BoundModel, Array | None]:
        """The model on as few rows as have its likelihood, and those rows' weights."""
        if isinstance(self.design, Rows):
            return self.template.bind(self.compressed), self.compressed.weight
        if (repeats := self.bound.repeats()) is not None and self.rows_independent:
            return self.bound.take(repeats[0]), repeats[1]
        return self.bound, None

    @cached_property
    def likelihood(self) -> Density:
        """Compiled on first use. `likelihood.of(prior=True)` adds the prior."""
        bound, weights = self.working_model
        return bound.density(weights, in_blocks=self._is_in_blocks)

    @property
    def rows_independent(self) -> bool:
        """Whether any of the rows can be taken from `bound` without building another model."""
        return self.bound.compiler is self.template.bound.compiler and self.template.independent

    @cached_property
    def single_peaked(self) -> bool:
        return bool(self.call(self.lesson.single_peaked))

    @property
    def latent(self) -> list[str]:
        """The continuous latent variables."""
        return self.template.bound.compiler.latent

    @property
    def parameter_count(self) -> int:
        """Of unconstrained coordinates, without those of `latent`."""
        spans = self.for_points.space.slices.items()
        return sum(span.stop - span.start for name, span in spans if name not in self.latent)

    @cached_property
    def blocks(self) -> Blocks:
        integrand = self.likelihood.of(prior=False, effects=True)
        return find_blocks(integrand, self.working_model[0].space, self.latent)

    @cached_property
    def why_not_integrated(self) -> str | None:
        return hierarchy.why_not_integrated(self)

    @cached_property
    def gradient_cost(self) -> float:
        """About how many seconds a gradient takes. It is counted, so it never varies."""
        return gradient_cost(self.working_model[0], can_take=self._is_in_blocks)

    def uncompiled_log_likelihood(self, x: Array) -> float:
        """At one unconstrained point, for the references, which never wait for a compiler."""
        bound, weights = self.working_model
        terms = bound.likelihood_terms(x)
        return float(sum(np.sum(term if weights is None else term.T * weights) for term in terms))

    def call(self, hook: Hook | Any, *arguments: Any) -> Any:
        """One of the lesson's functions, on these data."""
        if not callable(hook):
            return hook
        return self.template.call(hook, self.compressed, *arguments)

    def __len__(self) -> int:
        if self.design is not None:
            return len(self.design)
        return sum(len(np.atleast_1d(values)) for values in self.bound.observed)

    def __repr__(self) -> str:
        return f"Problem({self.lesson.name}, {len(self):,} rows of {self.schema.source})"

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code stays in its process."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    # Other data sets.

    def take(self, index: Array | slice, *key: int | str) -> Self:
        """The same model and prior on some of the rows, as one data set of a study."""
        design: Table
        if isinstance(self.design, pd.DataFrame):
            design = self.design.iloc[index]
        else:
            assert self.design is not None
            design = self.design.take(index)
        part = replace(self, design=design, simulated=None, key=(*self.key, *key))
        if self.simulated is None:
            return part
        if all(np.shape(values)[:1] == (len(self),) for values in self.simulated):
            return replace(part, simulated=[values[index] for values in self.simulated])
        return part._redrawn(part.rng("data"))  # the model groups or lags its rows

    def sample(self, count: int, unless_under: int) -> Self | None:
        """So many of the rows, weighted to stand for them all. None if that cannot be done."""
        bound, counts = self.working_model
        if bound.rows < unless_under or not self.rows_independent:
            return None
        index = np.sort(self.rng("pilot").choice(bound.rows, count, replace=False))
        if isinstance(self.design, Rows):
            rows, few = self.compressed, self.compressed.take(index)
            weighted = replace(few, weight=few.counts * rows.n / few.n)
            return replace(self, design=weighted, simulated=None)
        other = self._sharing_model(replace(self))
        weights = np.ones(count) if counts is None else counts[index]
        vars(other)["working_model"] = bound.take(index), weights * self.bound.rows / weights.sum()
        return other

    def simulate(self, truth: Parameters, n: int, *key: int | str) -> Self:
        """The same model and prior on n rows drawn from `truth`."""
        rng = self.rng(*key, "data")
        design = simulation.design(self.template, n, rng)
        fresh = replace(
            self, design=design, simulated=None, true_parameters=truth, key=(*self.key, *key)
        )
        return fresh._redrawn(rng)

    def simulated_from(self, truth: Parameters, *key: int | str) -> Self:
        """The same rows, with responses drawn from `truth`."""
        fresh = self._sharing_model(replace(self, true_parameters=truth, key=(*self.key, *key)))
        return fresh._redrawn(fresh.rng("data"))

    def observing(self, values: list[Array], truth: Parameters, *key: int | str) -> Self:
        changed = replace(self, simulated=values, true_parameters=truth, key=(*self.key, *key))
        return self._sharing_model(changed)

    def numbered_like(self, pivot: Array | None) -> Self:
        """The same, with a mixture's components to be numbered like those of `pivot`."""
        return self._sharing_model(replace(self, pivot=pivot))

    def rng(self, *purpose: int | str) -> np.random.Generator:
        return seeds.generator(*self.key, *purpose)

    # Points.

    def expand(self, points: Array, rng: np.random.Generator | None = None) -> Array:
        """Unconstrained points (m, size) as vectors (m, layout.size).

        A discrete variable that was summed out is drawn with `rng`, or else takes its mode.
        """
        return self.layout.join(self.for_points.natural(points, list(self.layout.slices), rng))

    @cached_property
    def supports(self) -> Array:
        """(2, layout.size): the least and the greatest value of each entry."""
        if self.for_points is self.template.bound:
            return self.template.supports
        if self.template.swappable and self.rows_independent and not self.layout.derived.any():
            return self.template.supports  # no prior depends on the rows
        return supports(self.bound, self.layout)

    def unconstrained(self, flat: Array) -> Array:
        """The reverse. A point on an edge comes just inside it."""
        return self.for_points.inside(self.layout.split(flat))

    def flatten(self, point: Mapping[str, Array]) -> Array:
        """The free variables at one point as a vector in `layout`, derived ones included."""
        return np.asarray(self.flatten_many(several(dict(point)))[0])

    def flatten_many(self, points: Mapping[str, Array]) -> Array:
        derived = [variable.name for variable in self.layout.variables if variable.derived]
        more = self.for_points.derived(points, derived) if derived else {}
        return self.layout.join({**points, **more})

    def rederived(self, flat: Array) -> Array:
        """Vectors (m, layout.size) with their derived entries worked out again."""
        return self.flatten_many(self.layout.split(flat)) if self.layout.derived.any() else flat

    def in_ascending_order(self, flat: Array) -> Array:
        """Vectors (m, layout.size), each with its own components sorted."""
        if self.components is None:
            return flat
        return self.rederived(np.take_along_axis(flat, self.components.ascending(flat), axis=1))

    @cached_property
    def effects_at_start(self) -> Parameters:
        """Defaults for a point that leaves the latent variables out."""
        bound = self.for_points
        return single(bound.natural(bound.space.start[None], self.latent)) if self.latent else {}

    def read(self, what: str, point: Any, defaults: Parameters | None = None) -> Parameters:
        """One checked point."""
        return single(self.read_many(what, point, defaults))

    def read_many(self, what: str, points: Any, defaults: Parameters | None = None) -> Parameters:
        given = labelled(what, points)
        for derived, (free, inverse) in self.lesson.inverses.items():
            if derived in given:
                implied = inverse(given[derived])
                if not np.allclose(given.setdefault(free, implied), implied, rtol=AGREEING, atol=0):
                    raise InputError(f"{derived} and {free} disagree. Give one of them.")
        parameters = read_points(what, given, self.layout, defaults)
        bound = self.for_points
        plain = [
            v
            for v in self.layout.variables
            if v.name + CENTRED in parameters and v.labels[0] in given
        ]
        stacks = {
            v.name: np.stack([given[label] for label in v.labels], -1).reshape(-1, *v.shape)
            for v in plain
        }
        parameters = recentred(bound, parameters, stacks)
        parts = bound.space.split(bound.unconstrained(parameters))
        for name, part in zip(bound.graph.names, parts, strict=True):
            if np.isnan(part).any() and bound.space.kinds[name] != "simplex":
                raise InputError(f"In {what}, {name} is outside its support.")
        return parameters

    @property
    def for_points(self) -> BoundModel:
        """Where rows are declared, no parameter depends on them, and a study saves binding them."""
        return self.template.bound if isinstance(self.design, Rows) else self.bound

    @property
    def _is_in_blocks(self) -> bool:
        bound = self.working_model[0]
        if bound.rows <= FEWEST_IN_A_BLOCK or not bound.compiler.is_plain:
            return False
        return bound.rows > bound.block_rows and self.rows_independent

    def _redrawn(self, rng: np.random.Generator) -> Self:
        assert self.true_parameters is not None
        truth = self.design_model.draw_effects(self.true_parameters, rng)
        simulated = simulation.observed(self, truth, rng)
        return self._sharing_model(replace(self, simulated=simulated, true_parameters=truth))

    def _sharing_model(self, other: Self) -> Self:
        """Of the same design, whose model may have taken a call of the user's function."""
        vars(other)["design_model"] = self.design_model
        return other

    def _evaluate(self, density: Density, at: Point | pd.DataFrame) -> Any:
        values = density.many(self.for_points.inside(self.read_many("at", at)))[0].copy()
        return values if isinstance(at, pd.DataFrame) else float(values[0])
