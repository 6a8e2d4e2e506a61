"""`converge`: every estimator as the data grows, with replicates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pointpost.common import limits, progress
from pointpost.common.arrays import Array
from pointpost.common.errors import InputError, whole_number
from pointpost.common.machine import exclusively, one_core
from pointpost.core.groups import Groups, groups_of
from pointpost.core.points import Point
from pointpost.core.problem import Problem
from pointpost.core.records import Growth
from pointpost.estimators import Estimator
from pointpost.estimators.shared.fitting import Fitting
from pointpost.estimators.shared.targets import BRIEF
from pointpost.studies import finding, measures, problems, replicates, runs
from pointpost.studies.finding import Criteria, shares
from pointpost.studies.parallel import Workers
from pointpost.studies.replicates import Outcome
from pointpost.studies.results import Study

SIZES, GROUP_SIZES = (10, 30, 100, 300, 1000), (5, 15, 50, 150)
KEPT_DRAWS = 1_000
REAL_DATA = (
    "Each replicate is the same table in a random order, so there is no truth to measure bias or "
    "coverage against. Levels and default priors come from the whole table."
)
WINDOWS = (
    "The order of the rows matters to this model, so each replicate is a stretch of consecutive "
    "rows, at a random place. There is no truth to measure bias or coverage against."
)
REAL_GROUPS = (
    "Sizes count the groups of {!r}, and each replicate takes them in a random order. There is no "
    "truth to measure bias or coverage against."
)
NEW_GROUPS = (
    "Sizes count the groups of {!r}. Each is laid out like one of the table's, and its effects and "
    "responses are drawn afresh from the truth."
)
IN_ORDER = "The data are simulated from the truth, at the table's rows in their own order."
RESAMPLED = "The data are simulated from the truth, with predictors resampled from the table."


def converge(
    lesson: Any,
    data: Any = None,
    *,
    response: str | None = None,
    features: Sequence[str] | None = None,
    estimators: runs.Chosen = None,
    sizes: Sequence[int] | None = None,
    replicates: int | None = None,
    posterior_replicates: int | None = None,
    truth: Point | None = None,
    by: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Any = None,
    potentials: Mapping[str, str] | None = None,
    latent: Sequence[str] | None = None,
    family: str | None = None,
    thresholds: Mapping[str, float] | None = None,
    parameters: Sequence[str] | None = None,
    **reading: Any,
) -> Study:
    """Fit `replicates` data sets at each of `sizes`. Smaller samples are prefixes of the largest.

    Estimators that draw run on the first `posterior_replicates` only. `jobs` limits the cores
    used; `scheduler` is a Dask address or `Client`. Neither changes the result.

    With `by`, a column, sizes count its groups. Effects that `truth` leaves out are drawn afresh.
    """
    workers = Workers.of(jobs, scheduler)
    declared = {"potentials": potentials, "latent": latent, "family": family}
    base = problems.prepare(lesson, data, response, features, truth, seed, declared, reading)
    return ConvergePlan.of(
        base, estimators, sizes, replicates, posterior_replicates, thresholds, parameters, by
    ).run(workers)


@dataclass(frozen=True, eq=False)
class ConvergePlan:
    """A checked request. Calling it with a replicate's number fits that replicate."""

    problem: Problem
    chosen: dict[str, Estimator]
    sizes: tuple[int, ...]
    count: int
    posterior_count: int
    criteria: Criteria
    groups: Groups | None

    @classmethod
    def of(
        cls,
        base: Problem,
        estimators: runs.Chosen,
        sizes: Sequence[int] | None,
        count: int | None,
        posterior_count: int | None,
        thresholds: Mapping[str, float] | None,
        parameters: Sequence[str] | None,
        by: str | None,
    ) -> ConvergePlan:
        groups = groups_of(base, by)
        if groups is not None and base.true_parameters is not None:
            kept = {n: v for n, v in base.true_parameters.items() if n not in base.latent}
            base = replace(base, true_parameters=kept)
        chosen, checked = runs.choose(estimators, base, in_study=True), _sizes(base, groups, sizes)
        usual, usual_posteriors = replicates.usual(base)
        only_draws = all(e.draws for e in chosen.values())
        if posterior_count is not None:
            posterior_count = whole_number(
                "posterior_replicates", posterior_count, most=limits.REPLICATES
            )
        if count is None:
            count = max(usual_posteriors if only_draws else usual, posterior_count or 0)
        count = whole_number("replicates", count, most=limits.REPLICATES)
        posterior_count = min(count, posterior_count or (count if only_draws else usual_posteriors))
        plan = cls(
            base,
            chosen,
            checked,
            count,
            posterior_count,
            Criteria.of(base, thresholds, parameters),
            groups,
        )
        replicates.within_limits(
            len(checked) * sum(map(plan.replicates_of, chosen.values())), len(plan.shown)
        )
        if base.true_parameters is not None:
            with exclusively():
                replace(plan, sizes=checked[:1]).data_sets(0)  # a model that cannot is refused now
        return plan

    def replicates_of(self, estimator: Estimator) -> int:
        if estimator.entry.replicates is not None:
            return min(estimator.entry.replicates, self.count)
        return self.posterior_count if estimator.draws else self.count

    @property
    def shared_count(self) -> int:
        """The replicates that all estimators have, but for one that is only there to be shown."""
        compared = [e for e in self.chosen.values() if e.entry.replicates is None]
        return min(map(self.replicates_of, compared or self.chosen.values()))

    @cached_property
    def identity(self) -> str:
        return runs.identity(
            self.problem,
            "converge",
            self.chosen,
            self.sizes,
            self.count,
            self.posterior_count,
            self.criteria,
            self.by,
        )

    @cached_property
    def truth(self) -> Array | None:
        return None if self.problem.true_parameters is None else self.problem.true_vector

    @property
    def by(self) -> str | None:
        return None if self.groups is None else self.groups.by

    @cached_property
    def shown(self) -> Array:
        """Effects that are not the same from one data set to the next are not reported."""
        layout = self.problem.layout
        changing = layout.latent if self.truth is None else np.isnan(self.truth) & layout.latent
        return replicates.reported(
            layout, changing & (self.groups is not None or self.truth is not None)
        )

    @cached_property
    def full_fit(self) -> dict[str, Array]:
        """With real data, each estimator on the whole table. Components follow the first."""
        if self.truth is not None:
            return {}
        whole, found = self.problem.take(slice(None), "whole"), {}
        for name, estimator in self.chosen.items():
            found[name] = Fitting(whole, replace(BRIEF, wide=True)).fit(estimator).estimate
            if whole.is_mixture and whole.pivot is None and np.isfinite(found[name]).all():
                whole = replace(whole, pivot=found[name])
        return found

    @cached_property
    def pivot(self) -> Array | None:
        """Components are numbered like the truth's before any error is measured."""
        points = [self.truth, *self.full_fit.values()]
        return next((p for p in points if p is not None and np.isfinite(p[self.shown]).all()), None)

    @cached_property
    def rivals_up_to(self) -> int:
        """The largest size at which the first replicates have rival maxima. Smaller may too."""
        if not replicates.needs_scouts(self.problem):
            return 0
        first = [self.data_sets(i) for i in range(min(self.count, replicates.SCOUTS))]
        for j, size in reversed(list(enumerate(self.sizes))):
            if any(replicates.has_rivals(sets[j], self.chosen) for sets in first):
                return size
        return 0

    def data_sets(self, replicate: int) -> list[Problem]:
        """One for each size. Each holds the smaller ones."""
        base, rng = self.problem, self.problem.rng("order", replicate)
        if self.groups is not None and base.true_parameters is not None:
            return self.groups.simulate(base.true_parameters, self.sizes, replicate)
        if self.groups is not None:
            order = rng.permutation(len(self.groups))
            return [self.groups.chosen(order[:n], replicate, n) for n in self.sizes]
        if base.true_parameters is not None:
            largest = base.simulate(base.true_parameters, self.sizes[-1], replicate)
        elif base.template.ordered:
            place = rng.random()
            firsts = [int(place * (len(base) - n + 1)) for n in self.sizes]
            spans = [slice(first, first + n) for first, n in zip(firsts, self.sizes, strict=True)]
            return [
                base.take(span, replicate, n) for span, n in zip(spans, self.sizes, strict=True)
            ]
        else:
            largest = base.take(rng.permutation(len(base))[: self.sizes[-1]], replicate)
        return [largest.take(slice(n), n) for n in self.sizes]

    def __call__(self, replicate: int) -> Outcome:
        layout = self.problem.layout
        entries, found, more, shown = [], [], {}, self.shown
        for j, part in enumerate(self.data_sets(replicate)):
            if part.layout is layout or part.layout == layout:
                part = part.numbered_like(self.pivot)
            fitting = Fitting(part, replace(BRIEF, wide=self.sizes[j] <= self.rivals_up_to))
            fits = fitting.run(
                {n: e for n, e in self.chosen.items() if replicate < self.replicates_of(e)}
            )
            for i, name in enumerate(self.chosen):
                if name in fits:
                    values = replicates.in_layout(fits[name].values, part.layout, layout)
                    entries.append((i, j, fits[name], self._on_one_turn(values)[:, shown]))
            posterior = fits.get(self.shown_posterior or "")
            if replicate == 0 and posterior is not None and posterior.draws is not None:
                draws = posterior.draws.reshape(-1, part.layout.size)
                draws = draws[:: max(1, len(draws) // KEPT_DRAWS)]
                more[f"draws {self.sizes[j]}"] = replicates.in_layout(draws, part.layout, layout)
            for fit in fits.values() if replicate == 0 else ():
                if fit.estimator == "reference-posterior" and fit.exact_cdf is not None:
                    table = replicates.in_layout(fit.exact_cdf, part.layout, layout)
                    more[f"cdf {self.sizes[j]}"] = table
            if replicate < self.posterior_count:
                criteria = self.criteria.within(layout, part.layout)
                found.append(
                    shares.as_numbers(finding.find(fitting, fits, criteria, thorough=False))
                )
        return replicates.outcome(entries, found=found, **more)

    @property
    def shown_posterior(self) -> str | None:
        drawing = [name for name, e in self.chosen.items() if e.draws]
        return min(drawing, key=lambda name: self.chosen[name].entry.rank, default=None)

    def run(self, workers: Workers) -> Study:
        base = self.problem
        with one_core(), progress.shown():  # workers get these with the plan
            full_fit, _ = self.full_fit, self.rivals_up_to
        outcomes = workers.map(
            self, max(map(self.replicates_of, self.chosen.values())), self.identity
        )
        shown = self.shown
        table, methods = replicates.gather(
            outcomes, self.chosen, self.sizes, [base.layout.labels[i] for i in shown]
        )
        if self.truth is not None:
            table["truth"] = np.resize(self.truth[shown], len(table))
        stock = table.loc[
            table["estimator"].isin([k for k, e in self.chosen.items() if e.name == "find-map"]),
            "status",
        ]
        reaches = (
            None
            if stock.empty or (stock == "not-applicable").all()
            else bool((stock != "not-converged").all())
        )
        found = np.array([o["found"] for o in outcomes[: self.posterior_count]])
        answer, by_size = shares.across_sizes(
            found, self.sizes, self.criteria.thresholds, reaches, " groups" if self.groups else ""
        )
        run = runs.record(
            base,
            self.sizes[-1],
            self.identity,
            self.truth,
            *self._notes(),
            *([] if self.groups else runs.study_notes(base, self.sizes[0])),
        )
        run = replace(run, by=self.by)
        draws, exact_cdfs = (_by_size(outcomes[0], kind) for kind in ("draws ", "cdf "))
        posterior = self.shown_posterior if draws else None
        return Study(
            Growth(
                run,
                methods,
                table,
                measures.summary(table),
                answer,
                by_size,
                full_fit,
                posterior,
                draws,
                exact_cdfs,
                measures.summary(table[table["replicate"] < self.shared_count]),
                self.shared_count,
            )
        )

    def _on_one_turn(self, values: Array) -> Array:
        """An angle's estimate and interval, on the turn of the truth."""
        if self.pivot is None or not len(self.problem.layout.circular):
            return values
        turns = self.problem.layout.near(values[0], self.pivot) - values[0]
        return np.asarray(values + np.outer([1, 0, 1, 1], np.nan_to_num(turns)))

    @exclusively()
    def _notes(self) -> list[str]:
        if self.groups is not None:
            return [(REAL_GROUPS if self.truth is None else NEW_GROUPS).format(self.by)]
        ordered = self.problem.template.ordered
        if self.truth is None:
            return [WINDOWS if ordered else REAL_DATA]
        if problems.is_example(self.problem):
            return []
        return [IN_ORDER if ordered else RESAMPLED]


def _by_size(outcome: Outcome, prefix: str) -> dict[str, Array]:
    return {k.removeprefix(prefix): value for k, value in outcome.items() if k.startswith(prefix)}


def _sizes(base: Problem, groups: Groups | None, sizes: Any) -> tuple[int, ...]:
    usual = problems.checked_size(base, "sizes", None)
    available, unit = (len(base), "rows") if groups is None else (len(groups), "groups")
    usual = usual if groups is None else available
    if sizes is None and base.true_parameters is None:
        return tuple(
            sorted(
                {int(n) for n in np.geomspace(min(usual, max(5, usual // 300)), usual, 5).round()}
            )
        )
    if sizes is None:
        if base.lesson.example:
            return base.lesson.example.sizes
        return SIZES if groups is None else GROUP_SIZES
    listed = list(sizes) if np.ndim(sizes) == 1 else [sizes]
    checked = sorted({problems.checked_count(base, groups, "A size", n) for n in listed})
    if not 0 < len(checked) <= limits.SIZES:
        raise InputError(f"Give from 1 to {limits.SIZES} sizes, not {len(checked)}.")
    if base.true_parameters is None and checked[-1] > available:
        raise InputError(
            f"A size of {checked[-1]:,} is more than the {available:,} {unit} of "
            f"{base.schema.source}. Give smaller sizes, or a truth to simulate from."
        )
    return tuple(checked)
