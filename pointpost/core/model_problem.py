"""A user's own PyMC model, or their function from a DataFrame to one."""

import inspect
import textwrap
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm

from pointpost.common import limits, seeds
from pointpost.common.errors import InputError
from pointpost.core.fit import Verdict
from pointpost.core.layout import Layout, Parameters
from pointpost.core.own import OwnLesson
from pointpost.core.points import several
from pointpost.core.problem import Description, Problem
from pointpost.core.solutions import ClosedForm, Solution
from pointpost.engine.compile import structure
from pointpost.engine.compile.density import Density
from pointpost.engine.compile.graph import ModelGraph
from pointpost.tables.rows import Array, Schema

DERIVED_ENTRIES = 50  # a larger Deterministic is a fitted value for each row, not a parameter
RESTARTS, RESTARTS_IN_STUDY = 6, 1
RESTART_PARAMETERS = 200  # past this, a restart costs more than it is likely to find
POINTWISE_ROWS = 20_000
PRIOR_ATTEMPTS = 2_000


@dataclass(frozen=True, eq=False, repr=False)
class ModelProblem(Problem):
    """`simulated` holds values that stand in for those of the model's observed variables."""

    lesson: OwnLesson
    frame: pd.DataFrame | None
    table_schema: Schema
    simulated: list[Array] | None = None

    @property
    def data(self) -> pd.DataFrame:
        observed = self.observed()
        if self.frame is None:
            return pd.DataFrame({name: pd.Series(values) for name, values in observed.items()})
        frame = self.frame.copy()
        for name, held in zip(observed, self.graph.observed, strict=True):
            same = [column for column in frame if np.array_equal(self.frame[column], held)]
            if self.simulated is not None and len(observed[name]) == len(frame):
                frame[name if name in same or not same else same[0]] = observed[name]
        return frame

    @property
    def model(self) -> pm.Model:
        return self.graph.model if self.simulated is None else self.lesson.model(self.data)

    @property
    def source(self) -> str:
        try:
            return textwrap.dedent(inspect.getsource(self.lesson.build))
        except (OSError, TypeError):  # a model object, or a function typed at the prompt
            return str(self.graph.model.str_repr())

    def __len__(self) -> int:
        if self.frame is not None:
            return len(self.frame)
        return sum(len(np.atleast_1d(values)) for values in self.graph.observed)

    @property
    def schema(self) -> Schema:
        return self.table_schema

    @property
    def graph(self) -> ModelGraph:
        return self.once(
            "graph",
            lambda: ModelGraph(self.lesson.model(self.frame), self.lesson.likelihood_potentials),
        )

    @property
    def layout(self) -> Layout:
        return self.once("layout", self._layout)

    @property
    def likelihood(self) -> Density:
        return self.once("likelihood", lambda: self.graph.bind(self.simulated))

    @property
    def interior_only(self) -> bool:
        return bool(structure.of_kind(self.graph.model, pm.Mixture))

    def describe(self) -> Description:
        model = self.graph.model
        priors = tuple(pm.printing.str_for_dist(rv) for rv in model.free_RVs)
        notes = [
            f"The Potential {name!r} counts as {role}."
            for name, role in self.lesson.potentials.items()
        ]
        if left_out := [d.name for d in model.deterministics if d.name not in self.layout.slices]:
            notes.append(f"Left out of the table for their size: {', '.join(left_out)}.")
        name = self.lesson.name
        title = "Your model" if name == "model" else f"Your model: {name}"
        return Description(name, title, "own", {}, priors, tuple(notes))

    def fingerprint(self) -> list[Any]:
        values = (
            [pd.util.hash_pandas_object(self.frame).to_numpy()] if self.frame is not None else []
        )
        values += self.graph.fingerprint()
        return [self.source, self.lesson.potentials, *self.observed().values(), *values]

    def obstacle(self, prior: bool, potentials_only: bool = False) -> Verdict | None:
        model = self.graph.model
        undeclared = [p.name for p in model.potentials if p.name not in self.lesson.potentials]
        if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
            reason = (
                f"The density has no gradient in the discrete {_listed(discrete)}. Sum that out "
                "of the model, for instance with pm.Mixture, or sample with pm.sample."
            )
        elif len(self.graph.start) > limits.GRADIENT_PARAMETERS:
            reason = (
                f"The model has {len(self.graph.start):,} free parameters, and the limit is "
                f"{limits.GRADIENT_PARAMETERS:,}."
            )
        elif not self.once("differentiable", self.graph.differentiable):
            reason = "An operation in the model has no gradient. Sample with pm.sample."
        elif not prior and undeclared:
            reason = (
                f"The Potential {_listed(undeclared)} could be prior or likelihood, and the MLE "
                f'depends on which. Declare it: potentials={{"{undeclared[0]}": "prior"}} or '
                f'"likelihood" (--potential {undeclared[0]}=prior).'
            )
        elif prior or potentials_only:
            return None
        elif not (model.observed_RVs or self.graph.likelihood_potentials):
            reason = "The model has no observed variable, so it has no likelihood."
        elif self.graph.upper_level:
            reason = (
                f"The data depend on {_listed(self.graph.upper_level)} only through other "
                "unknowns. In such a hierarchy, flat priors would remove the model itself: its "
                "MLE would have to integrate the latent effects out."
            )
        else:
            return None
        return Verdict("not-applicable", reason)

    def flatten(self, parameters: Parameters) -> Array:
        derived = [v.name for v in self.layout.variables if v.derived]
        return np.asarray(self.layout.join(parameters | self.graph.derive(parameters, derived)))

    def expand(self, points: Array) -> Array:
        return self.layout.join(self.graph.natural(points, list(self.layout.slices)))

    def starts(self) -> list[Array]:
        """The model's initial point, then others: jittered, and drawn from the prior."""
        start, rng = self.graph.start, self.rng("starts")
        count = RESTARTS_IN_STUDY if self.in_study and not self.interior_only else RESTARTS
        starts = [start]
        for i in range(1, count if len(start) <= RESTART_PARAMETERS else 1):
            x = start + rng.uniform(-1, 1, len(start))
            if i % 2 and not self.why_no_prior_draws():
                drawn = self.graph.unconstrained(several(self.draw_prior(rng)))[0]
                x = np.where(np.isfinite(drawn), drawn, x)
            starts.append(x)
        return starts

    def take(self, index: Array | slice, *key: int | str) -> Self:
        assert self.frame is not None
        frame = self.frame.iloc[index].reset_index(drop=True)
        part = replace(self, frame=frame, key=(*self.key, *key), in_study=True, simulated=None)
        if self.simulated is None:
            return part
        if all(np.shape(values)[:1] == (len(self),) for values in self.simulated):
            return part._holding([values[index] for values in self.simulated])
        assert self.true_parameters is not None  # the model groups its rows, so draw afresh
        return part._holding(part._draw(self.true_parameters, part.rng("data")))

    def simulate(self, truth: Parameters, n: int, *key: int | str) -> Self:
        if not self.can_simulate:
            raise InputError(
                "To simulate, the whole likelihood must be observed variables that can be drawn "
                "from, and any Potential a declared prior."
            )
        rng, frame = seeds.generator(*self.key, *key, "data"), self.frame
        if frame is not None:
            frame = frame.iloc[rng.integers(len(frame), size=n)].reset_index(drop=True)
        fresh = replace(self, frame=frame, true_parameters=truth, key=(*self.key, *key))
        return fresh._holding(fresh._draw(truth, rng))

    def observed(self) -> dict[str, Array]:
        return self._named(self.graph.observed if self.simulated is None else self.simulated)

    def replicate(self, parameters: Parameters, rng: np.random.Generator) -> dict[str, Array]:
        return self._named(self.graph.draw_observed(parameters, rng))

    @property
    def pointwise_rows(self) -> int:
        count = self.likelihood.row_count if self.can_simulate else 0
        whole = count == 1 < len(self)  # a time series, or a Gaussian process
        return 0 if whole or count > POINTWISE_ROWS else count

    @property
    def can_resize(self) -> bool:
        return self.frame is not None

    @property
    def can_simulate(self) -> bool:
        """Only if observed variables make up the whole likelihood, and can all be drawn from."""
        model, roles = self.graph.model, list(self.lesson.potentials.values())
        whole = bool(model.observed_RVs) and roles.count("prior") == len(model.potentials)
        return whole and self.once("drawable", self.graph.drawable)

    def offers(self, estimator: str) -> bool:
        formulas = {"reference-mle": self.lesson.mle, "reference-map": self.lesson.map}
        return not estimator.startswith("reference") or formulas.get(estimator) is not None

    def why_no_prior_draws(self) -> str | None:
        if self.graph.improper:
            return f"the prior of {_listed(self.graph.improper)} is flat"
        if self.graph.model.potentials:
            return "a model with a Potential cannot be drawn from"
        try:
            self.draw_prior(self.rng("trial"))
        except NotImplementedError as error:
            return f"that is not possible here ({error})"
        return None

    def draw_prior(self, rng: np.random.Generator) -> Parameters:
        """PyMC's draws ignore constraints such as `ordered`: one that breaks any is redrawn."""
        for _ in range(PRIOR_ATTEMPTS):
            drawn = self.graph.draw_prior(rng)
            if not np.isnan(self.graph.unconstrained(several(drawn))).any():
                return drawn
        raise NotImplementedError("almost no draw meets the model's constraints")

    def flatten_many(self, parameters: Parameters) -> Array:
        return self.expand(self.graph.unconstrained(parameters))

    def study_notes(self, n: int) -> list[str]:
        if self.frame is None or self.obstacle(prior=True):
            return []
        part = self.take(self.rng("notes").integers(len(self), size=n))
        if part.layout != self.layout:
            return ["The model's parameters depend on the rows, so they are matched by label."]
        priors = [
            p.likelihood.of(likelihood=False, prior=True)(self.graph.start + 0.1)[0]
            for p in (self, part)
        ]
        if np.isclose(priors[0], priors[1]):
            return []
        return ["The function sets its prior from the rows, so the prior changes with them."]

    def by_row(self, draws: Array, observed: dict[str, Array] | None = None) -> Array:
        graph, density = self.graph, self.likelihood
        if observed is not None:
            pairs = zip(observed.values(), graph.observed, strict=True)
            density = graph.bind([values.reshape(np.shape(held)) for values, held in pairs])
        return density.by_row(graph.unconstrained(self.layout.split(draws)))

    def textbook_mode(self, prior: bool) -> Solution | None:
        formula = self.lesson.map if prior else self.lesson.mle
        if formula is None:
            return None
        answer = formula(self.data)
        if not np.isfinite(np.array(list(dict(answer).values()), dtype=float)).all():
            return ClosedForm(
                None, verdict=Verdict("no-maximum", "Your formula has no finite answer.")
            )
        verdict = Verdict("ok", "From your own formula.")
        return ClosedForm(
            self.read("the reference solution", answer), None, verdict, "your formula"
        )

    def read_many(self, what: str, points: Any, defaults: Parameters | None = None) -> Parameters:
        parameters = super().read_many(what, points, defaults)
        parts = self.graph.split(self.graph.unconstrained(parameters))
        for name, part in zip(parameters, parts, strict=True):
            if np.isnan(part).any():
                raise InputError(f"In {what}, {name} is outside its support.")
        return parameters

    def _layout(self) -> Layout:
        model = self.graph.model
        nodes = [*model.free_RVs, *model.deterministics]
        values = self.graph.natural(self.graph.start[None], [node.name for node in nodes])
        variables = [structure.describe(model, node, values[node.name].shape[1:]) for node in nodes]
        return Layout(tuple(v for v in variables if not v.derived or self._is_parameter(v.shape)))

    def _is_parameter(self, shape: tuple[int, ...]) -> bool:
        per_row = self.frame is not None and shape[:1] == (len(self.frame),)
        return not per_row and 0 < int(np.prod(shape)) <= DERIVED_ENTRIES

    def _draw(self, truth: Parameters, rng: np.random.Generator) -> list[Array]:
        for v in self.layout.variables:
            if not v.derived and np.shape(truth[v.name]) != v.shape:
                raise InputError(
                    f"The shape of {v.name} changes with the rows, so one truth cannot serve "
                    "every size. Fix its levels outside the function, or with a categorical column."
                )
        return self.graph.draw_observed(truth, rng)

    def _holding(self, simulated: list[Array]) -> Self:
        twin = replace(self, simulated=simulated)
        twin.once("graph", lambda: self.graph)
        return twin

    def _named(self, values: list[Array]) -> dict[str, Array]:
        rvs = self.graph.model.observed_RVs
        return {rv.name: np.ravel(array) for rv, array in zip(rvs, values, strict=True)}


def _listed(names: list[str]) -> str:
    return " and ".join(names)
