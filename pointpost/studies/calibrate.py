"""`calibrate`: simulation-based calibration (Talts et al. 2018).

Draw parameters from the prior and data from them. If the posterior is computed correctly,
the parameters' rank among its draws is uniform.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pointpost.common import limits
from pointpost.common.arrays import Array
from pointpost.common.errors import InputError, whole_number
from pointpost.common.machine import exclusively, one_thread
from pointpost.core import simulation
from pointpost.core.fit import Fit, summarise
from pointpost.core.groups import Groups, groups_of
from pointpost.core.problem import Problem
from pointpost.core.records import Ranks
from pointpost.estimators import Estimator
from pointpost.estimators.shared.fitting import Fitting
from pointpost.estimators.shared.targets import BRIEF
from pointpost.studies import problems, replicates, runs
from pointpost.studies.parallel import Workers
from pointpost.studies.replicates import Outcome
from pointpost.studies.results import Calibration

THINNED = 99  # draws this far apart in a chain are as good as independent
FALSE_ALARM = 0.01  # for an estimator, over all its parameters
FEWEST = 10
BINS = 10
SORTED = "Components are put in ascending order in every draw, and in the truth."


def calibrate(
    lesson: Any,
    data: Any = None,
    *,
    response: str | None = None,
    features: Sequence[str] | None = None,
    n: int | None = None,
    by: str | None = None,
    replicates: int | None = None,
    estimators: runs.Chosen = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Any = None,
    potentials: Mapping[str, str] | None = None,
    latent: Sequence[str] | None = None,
    family: str | None = None,
    **reading: Any,
) -> Calibration:
    """Check estimators that draw, on `replicates` simulated data sets of n rows.

    `data` supplies predictors to resample. Your own function needs it; a built-in lesson does not.
    With `by`, a column, n counts its groups.
    """
    workers = Workers.of(jobs, scheduler)
    declared = {"potentials": potentials, "latent": latent, "family": family}
    base = problems.prepare(lesson, data, response, features, None, seed, declared, reading)
    return CalibratePlan.of(base, estimators, n, replicates, by).run(workers)


@dataclass(frozen=True, eq=False)
class CalibratePlan:
    """A checked request. Calling it with a replicate's number fits that replicate."""

    problem: Problem
    chosen: dict[str, Estimator]
    n: int
    count: int
    groups: Groups | None

    @classmethod
    def of(
        cls,
        base: Problem,
        estimators: runs.Chosen,
        n: int | None,
        count: int | None,
        by: str | None,
    ) -> CalibratePlan:
        chosen, groups = runs.choose(estimators, base, in_study=True), groups_of(base, by)
        modes = [name for name, estimator in chosen.items() if not estimator.draws]
        if modes and estimators is not None:
            raise InputError(f"Calibration ranks the truth among draws, and {modes[0]} makes none.")
        with exclusively():
            reason = simulation.why_no_prior_draws(base.template.bound)
        if reason:
            raise InputError(f"Calibration draws parameters from the prior, and {reason}.")
        size = _size(base, groups, n)
        usual = 10 * replicates.usual(base)[1]
        count = whole_number(
            "replicates", usual if count is None else count, FEWEST, limits.REPLICATES
        )
        plan = cls(base, {name: e for name, e in chosen.items() if e.draws}, size, count, groups)
        replicates.within_limits(count * len(plan.chosen), len(plan.shown))
        return plan

    @property
    def by(self) -> str | None:
        return None if self.groups is None else self.groups.by

    @cached_property
    def shown(self) -> Array:
        """New groups have no labels in common, and a summed variable's truth is not kept."""
        layout, summed = self.problem.layout, bool(self.problem.template.bound.graph.summed)
        return replicates.reported(layout, layout.latent & (summed or self.groups is not None))

    @cached_property
    def identity(self) -> str:
        return runs.identity(self.problem, "calibrate", self.chosen, self.n, self.count, self.by)

    @cached_property
    def wide(self) -> bool:
        """Whether the first replicates have rival maxima, so that all are searched widely."""
        first = range(replicates.SCOUTS if replicates.needs_scouts(self.problem) else 0)
        return any(replicates.has_rivals(self.data_set(i), self.chosen) for i in first)

    def data_set(self, replicate: int) -> Problem:
        base, rng = self.problem, self.problem.rng("truth", replicate)
        if self.groups is None:
            return base.simulate(simulation.draw_prior(base.template.bound, rng), self.n, replicate)
        design = self.groups.design(self.n)
        return design.simulated_from(simulation.draw_prior(design.bound, rng), replicate)

    def __call__(self, replicate: int) -> Outcome:
        base, rng = self.problem, self.problem.rng("calibrate", replicate)
        part, shown = self.data_set(replicate), self.shown
        assert part.true_parameters is not None
        truth = part.in_ascending_order(part.flatten(part.true_parameters)[None])[0]
        entries, ranks = [], []
        for i, fit in enumerate(
            Fitting(part, replace(BRIEF, wide=self.wide)).run(self.chosen).values()
        ):
            values, rank = _ranked(part, fit, truth, rng)
            entries.append(
                (i, 0, fit, replicates.in_layout(values, part.layout, base.layout)[:, shown])
            )
            ranks.append(replicates.in_layout(rank, part.layout, base.layout)[:, shown])
        return replicates.outcome(entries, ranks=ranks)

    def run(self, workers: Workers) -> Calibration:
        base = self.problem
        with exclusively(), one_thread():
            self.wide  # noqa: B018  (workers get it with the plan)
        outcomes = workers.map(self, self.count, self.identity)
        truth, rank, draws, pit = np.concatenate([o["ranks"] for o in outcomes]).swapaxes(0, 1)
        labels = [base.layout.labels[i] for i in self.shown]
        table, methods = replicates.gather(
            outcomes, self.chosen, [self.n], labels, truth=truth, rank=rank, draws=draws, pit=pit
        )
        groups = table.assign(flagged=table["status"] != "ok").groupby(
            ["estimator", "parameter"], sort=False
        )
        summary = groups.agg(
            p_value=("pit", _uniformity), fits=("pit", "count"), flagged=("flagged", "sum")
        ).reset_index()
        flagged = table[table["status"] != "ok"].groupby("estimator")["reason"].first()
        summary["reason"] = [flagged.get(name, "") for name in summary["estimator"]]
        summary["passed"] = summary["p_value"] > FALSE_ALARM / len(labels)
        notes = [SORTED] if base.components else []
        notes += [] if self.groups else runs.study_notes(base, self.n)
        run = replace(runs.record(base, self.n, self.identity, None, *notes), by=self.by)
        return Calibration(Ranks(run, methods, table, summary))


def _size(base: Problem, groups: Groups | None, n: int | None) -> int:
    if n is not None:
        return problems.checked_count(base, groups, "n", n)
    rows = len(base) if base.design is None else problems.checked_size(base, "n", None)
    return rows if groups is None else math.ceil(rows * len(groups) / len(base))


def _ranked(part: Problem, fit: Fit, truth: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The fit's values, and (truth, rank, draws, pit). Flagged fits are ranked too.

    Matching components to the truth would peek at it, so each draw is sorted alone.
    """
    if fit.draws is None:
        return fit.values, np.array([truth, *np.full((3, len(truth)), np.nan)])
    flat = part.in_ascending_order(fit.draws.reshape(-1, len(truth)))
    truth = part.layout.near(truth, fit.estimate)
    draws = flat[np.unique(np.linspace(0, len(flat) - 1, THINNED).astype(int))]
    rank = (draws < truth).sum(axis=0) + rng.integers((draws == truth).sum(axis=0) + 1)
    rank = np.where(np.isnan(draws[0]), np.nan, rank)
    pit = (rank + rng.random(len(truth))) / (len(draws) + 1)
    values = summarise(flat) if part.components else fit.values
    return values, np.array([truth, rank, np.full(len(truth), len(draws)), pit])


def _uniformity(pit: pd.Series) -> float:
    """Kolmogorov–Smirnov sees a shift best, and chi-square a wrong width. Twice the smaller p."""
    from scipy import stats

    values = pit.dropna().to_numpy()
    if len(values) < FEWEST:
        return np.nan
    counts = np.histogram(values, bins=min(BINS, len(values) // 5), range=(0, 1))[0]
    return float(
        min(1, 2 * stats.kstest(values, "uniform").pvalue, 2 * stats.chisquare(counts).pvalue)
    )
