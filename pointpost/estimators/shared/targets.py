"""What an estimator is given: a density, the points to start from, and its maxima."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from pointpost.common.arrays import Array, Parameters
from pointpost.core import obstacles, simulation
from pointpost.core.fit import Fit, Verdict, no_fit
from pointpost.core.points import several
from pointpost.core.problem import Problem
from pointpost.engine import pymc_bridge
from pointpost.engine.compile.density import Density
from pointpost.engine.compile.space import Space
from pointpost.engine.optimise.search import Mode, Start, search
from pointpost.estimators import Aim
from pointpost.tables.rows import Rows

PILOT_ROWS = 3_000  # enough to find the right maximum
FINALISTS = 3  # of a pilot's maxima, taken on to all the rows
RESTARTS = 6


@dataclass(frozen=True)
class Effort:
    """What is worth doing for one data set, and not for each of a study's hundreds."""

    find_map: bool = True  # whether `pm.find_MAP` makes the MAP's first search
    history: bool = True  # whether a search's steps are kept
    restart_share: float = 1.0  # of the lesson's restarts
    all_cores: bool = True  # for the chains


THOROUGH = Effort()
BRIEF = Effort(find_map=False, history=False, restart_share=1 / 3, all_cores=False)


@dataclass(frozen=True, eq=False)
class Target:
    """The likelihood. With the `prior` it has the MAP; with the `jacobian` too, the posterior."""

    problem: Problem
    effort: Effort
    prior: bool
    jacobian: bool = False
    nearby: "Target | None" = None  # its maxima are good starts

    @property
    def name(self) -> str:
        return "posterior density" if self.prior else "likelihood"

    @cached_property
    def obstacle(self) -> Verdict | None:
        """Why the PyMC estimators cannot use this density, if they cannot."""
        return (
            obstacles.to_posterior(self.problem) if self.prior else obstacles.to_mle(self.problem)
        )

    @cached_property
    def density(self) -> Density:
        return self.problem.likelihood.of(prior=self.prior, jacobian=self.jacobian)

    @cached_property
    def space(self) -> Space:
        space = self.problem.working_model[0].space
        return space if self.prior or not space.l1_kinks else replace(space, l1_kinks={})

    @cached_property
    def maxima(self) -> Mode:
        if self.jacobian and self.nearby and not self.space.edges:
            return self.nearby.maxima
        problem, starts = self.problem, []
        near = self.nearby if self.jacobian else self.pilot
        if near is not None:
            finalists = [near.maxima.top, *near.maxima.others][:FINALISTS]
            starts = [Start(s.x, s.factor) for s in finalists if s.status == "ok"]
        starts = starts or [Start(x) for x in self.starts]
        if self.prior and not self.jacobian and self.effort.find_map:
            if self.stock_find_map is not None:
                starts.insert(0, Start(self.stock_find_map))
        if problem.is_mixture and not problem.components:
            if problem.pivot is not None:
                starts.insert(0, Start(problem.unconstrained(problem.pivot[None])[0]))
            elif not self.prior and self.nearby:
                starts.insert(0, Start(self.nearby.maxima.top.x))
        funnel = (
            problem.template.bound.graph.upper_level if self.prior and not self.jacobian else []
        )
        return search(
            self.density,
            self.space,
            starts,
            self.single_peaked,
            problem.is_mixture,
            self.symmetric,
            funnel,
            creeping=not problem.layout.identified and len(problem) > 50_000,
        )

    @cached_property
    def single_peaked(self) -> bool:
        return bool(self.problem.call(self.problem.lesson.single_peaked))

    @property
    def symmetric(self) -> bool:
        """Whether renumbering components or units gives copies of every maximum."""
        return self.problem.is_mixture or not self.problem.layout.identified

    @cached_property
    def lesson_starts(self) -> list[Parameters]:
        """The lesson's own, taken from the data and not from any fit of it."""
        problem, lesson = self.problem, self.problem.lesson
        if lesson.starts is None or self.single_peaked:
            return []
        rows = problem.compressed
        rows = rows.take(np.lexsort((rows.y, *rows.x.T)))  # their order must not matter
        count = max(2, round(lesson.restarts * self.effort.restart_share))
        return list(
            islice(problem.template.call(lesson.starts, rows, problem.rng("starts")), count)
        )

    @cached_property
    def starts(self) -> list[Array]:
        if self.lesson_starts:
            return [self.unconstrained(start) for start in self.lesson_starts]
        start, rng, bound = self.space.start, self.problem.rng("starts"), self.problem.bound
        starts = [start]
        if (
            self.single_peaked
            or len(start) > 200
            or (self.effort is BRIEF and not self.problem.is_mixture)
        ):
            return starts
        for i in range(1, RESTARTS):
            x = start + rng.uniform(-1, 1, len(start))
            if i % 2 and not simulation.why_no_prior_draws(bound):
                drawn = self.unconstrained(simulation.draw_prior(bound, rng))
                x = np.where(np.isfinite(drawn), drawn, x)
            starts.append(x)
        return starts

    @cached_property
    def pilot(self) -> "Target | None":
        """The same on a sample of a large table, which is cheaper and has nearly its maxima."""
        problem = self.problem
        if not isinstance(problem.design, Rows):
            return None
        rows, wanted = problem.compressed, max(PILOT_ROWS, 10 * problem.layout.size)
        if len(rows) < 4 * wanted:
            return None
        sample = rows.take(np.sort(problem.rng("pilot").choice(len(rows), wanted, replace=False)))
        sample = replace(sample, weight=sample.counts * rows.n / sample.n)
        brief = replace(self.effort, find_map=False)
        return Target(replace(problem, design=sample, simulated=None), brief, self.prior)

    @cached_property
    def stock_find_map(self) -> Array | None:
        """Where `pm.find_MAP` ends, from the model's initial point. None if it fails."""
        return pymc_bridge.find_map(self.density, self.space.initial_point)

    def unconstrained(self, point: Parameters) -> Array:
        return np.asarray(self.problem.working_model[0].inside(several(point))[0])

    def read_start(self, point: Any) -> Parameters:
        """A start that a user chose. A mixture's may leave values to the first random start."""
        defaults = self.lesson_starts[0] if self.lesson_starts and self.symmetric else None
        return self.problem.read("start", point, defaults)

    def decline(self, verdict: Verdict, method: str) -> Fit:
        """A fit with no numbers."""
        return no_fit(self.problem.layout, verdict, method)


def targets_of(problem: Problem, effort: Effort) -> dict[Aim, Target]:
    mode = Target(problem, effort, prior=True)
    return {
        "mle": Target(problem, effort, prior=False, nearby=mode),
        "map": mode,
        "posterior": Target(problem, effort, prior=True, jacobian=True, nearby=mode),
    }
