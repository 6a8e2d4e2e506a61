"""The likelihood row by row, and data sets drawn in the place of the observed one."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from pointpost.common.arrays import Array, Parameters
from pointpost.common.machine import exclusively
from pointpost.core import labels, obstacles, simulation
from pointpost.core.fit import Groups
from pointpost.core.layout import Variable
from pointpost.core.problem import Problem
from pointpost.engine.compile.bound import BoundModel
from pointpost.tables.rows import Rows

CHECKED_ROWS = 2_000  # pointwise checks cost draws × rows, so a larger table is sampled
MOST_TERMS = 20_000  # where it cannot be sampled
GROUP_NUMBERS = 100_000_000  # draws × entries of one variable in `Fit.posterior`: 800 MB


@dataclass(frozen=True, eq=False)
class Pointwise:
    """All of a problem's rows, or a random sample of a large table."""

    problem: Problem
    fewest: int = 0  # a smaller table is repeated, if its rows are independent

    @cached_property
    def index(self) -> Array | slice:
        count = self.problem.bound.rows
        if 0 < count < self.fewest and self.problem.rows_independent:
            return np.tile(np.arange(count), math.ceil(self.fewest / count))
        if count <= CHECKED_ROWS or not self.problem.rows_independent:
            return slice(None)
        return np.sort(self.problem.rng("checked rows").choice(count, CHECKED_ROWS, replace=False))

    @cached_property
    def bound(self) -> BoundModel:
        problem = self.problem
        if isinstance(self.index, slice):
            return problem.bound
        if isinstance(problem.table, Rows):
            return problem.template.bind(problem.table.take(self.index))
        return problem.bound.take(self.index)

    @cached_property
    def can_simulate(self) -> bool:
        return simulation.can_simulate(self.problem)

    @cached_property
    def rows(self) -> int:
        """How many `log_likelihood` gives. 0 where the likelihood cannot be split."""
        if not self.can_simulate or obstacles.why_no_likelihood(self.problem):
            return 0
        if not all(summed.by_row for summed in self.bound.graph.terms.summed):
            return 0
        count = self.bound.rows if self._by_row else sum(map(np.prod, self._shapes))
        is_one_piece = count == 1 < len(self.problem)  # a time series, or a Gaussian process
        return 0 if is_one_piece or count > MOST_TERMS else int(count)

    @property
    def spans(self) -> list[slice]:
        """For each of `columns`, where its rows lie in `log_likelihood`."""
        if self._by_row:
            return [slice(0, self.rows)] * len(self.columns(self.bound.observed))
        ends = np.cumsum([0, *map(math.prod, self._shapes)]).tolist()
        return [slice(start, stop) for start, stop in pairwise(ends)]

    def replicate(self, parameters: Parameters, rng: np.random.Generator) -> list[Array]:
        """The observed variables drawn afresh."""
        return self.bound.draw_observed(parameters, rng)

    def log_likelihood(self, x: Array, observed: list[Array] | None = None) -> Array:
        """(points, rows) at unconstrained points x, of the observed rows or of a replicate."""
        bound = self.bound if observed is None else self.bound.with_observed(observed)
        terms = bound.density().terms(x)[:, : sum(map(math.prod, self._shapes))]
        if self._by_row and len(self._shapes) > 1:
            return np.asarray(terms.reshape(len(x), len(self._shapes), -1).sum(axis=1))
        return terms

    def columns(self, observed: list[Array]) -> dict[str, Array]:
        """Observed values by the names that the user knows them by."""
        problem = self.problem
        if not isinstance(problem.table, Rows):
            rvs = self.bound.graph.model.observed_RVs
            return {rv.name: np.ravel(values) for rv, values in zip(rvs, observed, strict=True)}
        held = dict(zip(problem.template.observed_columns, observed, strict=True))
        found = dict(zip(problem.schema.columns, held["x"].T, strict=True)) if "x" in held else {}
        if "y" in held:
            found[str(problem.schema.response)] = held["y"]
        return found

    @cached_property
    def _shapes(self) -> list[tuple[int, ...]]:
        return self.bound.compiler.term_shapes(self.bound.data)

    @property
    def _by_row(self) -> bool:
        """Whether each observed variable has one term for each row of a table."""
        rows = (self.bound.rows,)
        return self.problem.design is not None and all(shape == rows for shape in self._shapes)


@exclusively()
def more_groups(problem: Problem, draws: Array) -> Groups:
    """What ArviZ needs beside the table's parameters, for `draws` (chain, draw, size)."""
    bound, lesson, model = problem.bound, problem.lesson, problem.bound.graph.model
    flat = draws.reshape(-1, draws.shape[-1])

    def entry(name: str, values: Array) -> tuple[Variable, Any]:
        variable = labels.describe(lesson, model, name, values.shape[1:])
        return variable, values.reshape(*draws.shape[:2], *variable.shape)

    # A built-in lesson's predictions would put a panel for each row into ArviZ's plots.
    hidden = labels.predictions_of(lesson) if lesson.columns is not None else []
    groups: Groups = {"posterior": []}
    points = problem.layout.split(flat)
    if (
        any(rv.name not in points for rv in bound.graph.summed)
        and bound.rows * len(flat) <= GROUP_NUMBERS
    ):
        points = bound.classes(problem.unconstrained(flat), problem.rng("classes")) | points
        summed = [rv.name for rv in bound.graph.summed if rv.name not in problem.layout.slices]
        groups["posterior"] += [entry(name, points[name]) for name in summed]
    for name in bound.graph.deterministics:
        if name not in problem.layout.slices and name not in hidden:
            size = bound.derived(problem.layout.split(flat[:1]), [name])[name].size
            if size * len(flat) <= GROUP_NUMBERS:
                values = bound.derived(points, [name])[name]
                groups["posterior"].append(entry(name, values))

    names = [rv.name for rv in model.observed_RVs]
    groups["observed_data"] = [
        (labels.describe(lesson, model, name, values.shape), values)
        for name, values in zip(names, bound.observed, strict=True)
    ]
    shapes = bound.compiler.term_shapes(bound.data)
    sizes = [int(np.prod(shape)) for shape in shapes]
    by_row = all(summed.by_row for summed in bound.graph.terms.summed)
    if by_row and sum(sizes) * len(flat) <= GROUP_NUMBERS and bound.compiler.differentiable:
        parts = np.split(bound.density().terms(problem.unconstrained(flat)), np.cumsum(sizes), 1)
        names += [potential.name for potential in bound.graph.likelihood_potentials]
        terms = {n: part.reshape(-1, *s) for n, part, s in zip(names, parts, shapes, strict=False)}
        if lesson.columns is not None:  # a row is left out whole, with its label
            terms = {names[-1]: np.sum(list(terms.values()), axis=0)}
        groups["log_likelihood"] = [entry(name, values) for name, values in terms.items()]
    return groups
