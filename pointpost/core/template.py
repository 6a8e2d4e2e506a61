"""A built-in lesson with its rows."""

import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pointpost.common import limits, seeds
from pointpost.common.errors import InputError
from pointpost.core.components import Components
from pointpost.core.fit import Verdict
from pointpost.core.layout import Layout, Parameters
from pointpost.core.lesson import Lesson
from pointpost.core.points import Point, labelled, read_points, several
from pointpost.core.problem import LARGE_ROWS, Description, Problem
from pointpost.core.solutions import ExactPosterior, Solution
from pointpost.tables.rows import Array, Rows, Schema

if TYPE_CHECKING:
    import pymc as pm

    from pointpost.engine.compile.density import Density
    from pointpost.engine.compile.graph import LessonGraph

STUDY_SHARE = 3  # a study's fits make this many times fewer restarts
PILOT_ROWS = 3_000  # enough to find the right hill
CHECKED_ROWS = 2_000  # pointwise checks cost draws × rows
PREDICTED_AT_ONCE = 2_000_000  # draws × rows


class _Shared:
    """What the data sets of one study have in common within a process."""

    graph: "LessonGraph | None" = None

    def __getstate__(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True, eq=False, repr=False)
class LessonProblem(Problem):
    """The `lesson` has its schema and all its priors. `tables` converts to and from DataFrames."""

    lesson: Lesson
    rows: Rows
    to_frame: Callable[[Rows], pd.DataFrame]
    from_table: Callable[..., tuple[Rows, pd.Index]]
    simulated: bool = False
    _shared: _Shared = field(default_factory=_Shared)

    @property
    def data(self) -> pd.DataFrame:
        return self.to_frame(self.rows)

    @property
    def model(self) -> "pm.Model":
        return self.once("model", lambda: self.lesson.model(self.rows))

    @property
    def source(self) -> str:
        text = inspect.getsource(type(self.lesson).model)
        block = re.search(r"(?ms)^ *with pm\.Model.*(?=^ *return model)", text)
        return textwrap.dedent(block[0] if block else text)

    def predict(self, new_data: Any, at: Point) -> Any:
        rows, index = self.new_rows(new_data)
        return self.label(self.lesson.predict(self.read("at", at), rows), index)

    def new_rows(self, new_data: Any, **reading: Any) -> tuple[Rows, pd.Index]:
        """Rows to predict, read as the fitted ones were."""
        if not self.lesson.outputs():
            raise InputError(
                f"The {self.lesson.name} lesson has no response or components to predict."
            )
        return self.from_table(new_data, **reading)

    def average(self, draws: Array, rows: Rows) -> Array:
        """The posterior predictive: `predict` averaged over `draws` (m, size)."""
        parts, span = [], max(1, PREDICTED_AT_ONCE // (len(draws) * max(1, rows.x.shape[1])))
        p = self.layout.split(draws)
        for at in range(0, max(len(rows), 1), span):
            parts.append(self.lesson.average(p, rows.take(slice(at, at + span))))
        return np.concatenate(parts)

    def label(self, predictions: Array, index: pd.Index) -> Any:
        """A Series for a mean response; for probabilities, a DataFrame."""
        frame = pd.DataFrame(predictions, index, list(self.lesson.outputs()))
        return frame.iloc[:, 0] if self.lesson.family == "regression" else frame

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def schema(self) -> Schema:
        return self.lesson.schema

    @property
    def layout(self) -> Layout:
        return self.lesson.layout

    @property
    def graph(self) -> "LessonGraph":
        from pointpost.engine.compile.graph import LessonGraph

        if self._shared.graph is None:
            blank = Rows(np.zeros(2), np.zeros((2, self.rows.x.shape[1])))  # only its shape counts
            self._shared.graph = LessonGraph(self.lesson.model(blank))
        return self._shared.graph

    @property
    def compressed(self) -> Rows:
        return self.once("compressed", lambda: self.lesson.compress(self.rows))

    @property
    def likelihood(self) -> "Density":
        return self.once("likelihood", lambda: self.graph.bind_rows(self.compressed))

    @property
    def components(self) -> Components | None:
        names = self.lesson.exchangeable
        return self.once("components", lambda: Components(self.layout, names)) if names else None

    @property
    def interior_only(self) -> bool:
        return bool(self.lesson.exchangeable)

    @property
    def symmetric(self) -> bool:
        return bool(self.lesson.restarts)

    @property
    def single_peaked(self) -> bool:
        return not self.lesson.restarts and self.conflict_start() is None

    @property
    def is_blank(self) -> bool:
        return not len(self.rows)

    @property
    def is_large(self) -> bool:
        return len(self.compressed) > LARGE_ROWS

    @property
    def usual_replicates(self) -> tuple[int, int]:
        return self.lesson.example_replicates

    @property
    def pointwise_rows(self) -> int:
        return min(len(self), CHECKED_ROWS)

    def offers(self, estimator: str) -> bool:
        method = {
            "reference-mle": "textbook_mode",
            "reference-map": "textbook_mode",
            "reference-posterior": "textbook_posterior",
        }.get(estimator)
        return method is None or getattr(type(self.lesson), method) is not getattr(Lesson, method)

    def describe(self) -> Description:
        it = self.lesson
        return Description(it.name, it.title, it.family, it.settings, tuple(it.priors()))

    def fingerprint(self) -> list[Any]:
        return [repr(self.lesson), self.layout.labels, self.rows.x, self.rows.y]

    def obstacle(self, prior: bool, potentials_only: bool = False) -> Verdict | None:
        free = sum(int(v.distinct.sum()) for v in self.layout.variables if not v.derived)
        if free <= limits.GRADIENT_PARAMETERS or potentials_only:
            return None
        return Verdict(
            "not-applicable",
            f"The model has {free:,} free parameters, and the PyMC estimators take at most "
            f"{limits.GRADIENT_PARAMETERS:,}. Use fewer columns, or the reference estimators.",
        )

    def flatten(self, parameters: Parameters) -> Array:
        return self.layout.join(self.lesson.derive(parameters))

    def expand(self, points: Array) -> Array:
        return self.layout.join(self.graph.natural(points, list(self.layout.slices)))

    def random_starts(self) -> list[Parameters]:
        """Distinct starts, taken from the data and not from any fit of it."""

        def draw() -> list[Parameters]:
            rows, rng = self.compressed, self.rng("starts")
            rows = rows.take(np.lexsort((rows.y, *rows.x.T)))  # row order must not matter
            count = self.lesson.restarts // (STUDY_SHARE if self.in_study else 1)
            return [self.lesson.random_start(rows, rng) for _ in range(count)]

        return self.once("starts", draw)

    def starts(self) -> list[Array]:
        if not self.lesson.restarts:
            return [self.graph.start]
        return [self.graph.unconstrained(several(start))[0] for start in self.random_starts()]

    def conflict_start(self) -> Array | None:
        start = self.once("conflict", lambda: self.lesson.conflict_start(self.compressed))
        return None if start is None else self.graph.unconstrained(several(start))[0]

    def pilot(self) -> Self | None:
        rows, wanted = self.compressed, max(PILOT_ROWS, 10 * self.layout.size)
        if len(rows) < 4 * wanted:
            return None
        sample = rows.take(np.sort(self.rng("pilot").choice(len(rows), wanted, replace=False)))
        weight = sample.counts * rows.counts.sum() / sample.counts.sum()
        return self.once("pilot", lambda: replace(self, rows=replace(sample, weight=weight)))

    def take(self, index: Array | slice, *key: int | str) -> Self:
        return replace(self, rows=self.rows.take(index), key=(*self.key, *key), in_study=True)

    def simulate(self, truth: Parameters, n: int, *key: int | str) -> Self:
        rng = seeds.generator(*self.key, *key, "data")
        if self.simulated:
            x = self.lesson.predictors(n, rng)
        else:
            x = self.rows.x[rng.integers(len(self.rows), size=n)]
        rows = self.lesson.simulate(truth, x, rng)
        return replace(self, rows=rows, true_parameters=truth, key=(*self.key, *key))

    @property
    def checked_rows(self) -> Rows:
        """All the rows, or a random sample of a large table."""
        if len(self) <= CHECKED_ROWS:
            return self.rows
        index = self.rng("checked rows").choice(len(self), CHECKED_ROWS, replace=False)
        return self.rows.take(np.sort(index))

    def observed(self) -> dict[str, Array]:
        return self._columns(self.checked_rows)

    def replicate(self, parameters: Parameters, rng: np.random.Generator) -> dict[str, Array]:
        x = self.once("checked x", lambda: self.checked_rows.x)
        return self._columns(self.lesson.simulate(parameters, x, rng))

    def by_row(self, draws: Array, observed: dict[str, Array] | None = None) -> Array:
        rows = self.checked_rows
        if observed is not None:
            measured = [observed[name] for name in self._measured]
            x = np.column_stack(measured) if measured else rows.x
            rows = Rows(observed.get(self.schema.response or "", rows.y), x)
        span = max(1, PREDICTED_AT_ONCE // (len(rows) * max(1, rows.x.shape[1])))
        parts = [self.layout.split(draws[at : at + span]) for at in range(0, len(draws), span)]
        with np.errstate(all="ignore"):
            return np.concatenate([self.lesson.log_density(p, rows) for p in parts])

    def textbook_mode(self, prior: bool) -> Solution | None:
        return self.lesson.textbook_mode(self.compressed, prior)

    def textbook_likelihood(self, parameters: Parameters) -> float:
        rows = self.compressed
        return float(self.lesson.log_density(parameters, rows) @ rows.counts)

    def textbook_posterior(self) -> ExactPosterior | None:
        return self.lesson.textbook_posterior(self.compressed)

    def why_no_mle(self) -> Verdict | None:
        return self.once("why no mle", lambda: self.lesson.why_no_mle(self.compressed))

    def read_start(self, point: Any) -> Parameters:
        """A mixture's start may leave values to the first random start."""
        return self.read("start", point, self.random_starts()[0] if self.symmetric else None)

    def read_many(self, what: str, points: Any, defaults: Parameters | None = None) -> Parameters:
        given = self.lesson.underive(labelled(what, points))
        parameters = read_points(what, given, self.layout, defaults)
        if rule := self.lesson.outside_support(parameters):
            raise InputError(f"In {what}, {rule}.")
        return parameters

    @property
    def _measured(self) -> tuple[str, ...]:
        """The columns of x that the model describes, and does not only condition on."""
        return self.schema.columns if self.lesson.needs().features == "measurements" else ()

    def _columns(self, rows: Rows) -> dict[str, Array]:
        columns = dict(zip(self._measured, rows.x.T, strict=False))
        return columns | ({self.schema.response: rows.y} if self.schema.response else {})
