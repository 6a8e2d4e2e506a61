"""`compare`: every estimator on one data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pointpost.common import progress
from pointpost.common.arrays import Array
from pointpost.common.machine import one_thread
from pointpost.core.fit import Fit
from pointpost.core.points import Point
from pointpost.core.pointwise import Pointwise
from pointpost.core.problem import Problem
from pointpost.core.records import Comparison, Finding
from pointpost.estimators import REGISTRY, Estimator
from pointpost.estimators.profile import is_quick
from pointpost.estimators.shared import budget
from pointpost.estimators.shared.fitting import Fitting
from pointpost.estimators.shared.integrated import IntegratedTarget
from pointpost.estimators.shared.targets import Effort
from pointpost.studies import checks, finding, problems, runs, scenes
from pointpost.studies.finding import Criteria
from pointpost.studies.results import Result
from pointpost.tables.rows import Rows


def compare(
    lesson: Any,
    data: Any = None,
    *,
    response: str | None = None,
    features: Sequence[str] | None = None,
    estimators: runs.Chosen = None,
    n: int | None = None,
    truth: Point | None = None,
    seed: int = 0,
    potentials: Mapping[str, str] | None = None,
    latent: Sequence[str] | None = None,
    family: str | None = None,
    thresholds: Mapping[str, float] | None = None,
    parameters: Sequence[str] | None = None,
    **reading: Any,
) -> Result:
    """The MLE, the MAP and the posterior of one data set, each with its verdict.

    The data's arguments are those of `problem`. `thresholds` and `parameters` say when the
    difference between the MAP and the posterior matters, and for which parameters.
    """
    problem = problems.problem(
        lesson,
        data,
        response=response,
        features=features,
        n=n,
        truth=truth,
        seed=seed,
        potentials=potentials,
        latent=latent,
        family=family,
        **reading,
    )
    return ComparePlan.of(problem, estimators, thresholds, parameters, estimators is None).run()


@dataclass(frozen=True, eq=False)
class ComparePlan:
    """A checked request. Its finding and its record are worked out only when asked for."""

    problem: Problem
    chosen: dict[str, Estimator]
    criteria: Criteria
    by_default: bool  # whether the estimators were left to us

    @classmethod
    def of(
        cls,
        problem: Problem,
        estimators: runs.Chosen,
        thresholds: Mapping[str, float] | None,
        parameters: Sequence[str] | None,
        by_default: bool,
    ) -> ComparePlan:
        criteria = Criteria.of(problem, thresholds, parameters)
        return cls(problem, runs.choose(estimators, problem), criteria, by_default)

    @cached_property
    def identity(self) -> str:
        return runs.identity(self.problem, "compare", self.chosen, self.criteria, self.by_default)

    def run(self) -> Result:
        return Result(self.fits, lambda: self.problem, lambda: self.finding, self.record)

    @cached_property
    def fitting(self) -> Fitting:
        return Fitting(self.problem, Effort(budgeted=self.by_default))

    @cached_property
    def fits(self) -> dict[str, Fit]:
        with progress.shown(), one_thread():
            chosen = self.chosen
            if self.by_default and is_quick(self.fitting.target("mle")):
                chosen = _with(chosen, "profile")
            fits = self.fitting.run(chosen)
            if self.by_default and _needs_another_posterior(fits):
                fits = self.fitting.run(_with(chosen, "importance"))
        return fits

    @cached_property
    def finding(self) -> Finding:
        with progress.shown(), progress.stage("measuring the finding"), one_thread():
            found = finding.find(self.fitting, self.fits, self.criteria, thorough=True)
            return replace(found, warnings=finding.warnings(self.fitting, self.fits))

    def record(self) -> Comparison:
        problem, fits = self.problem, self.fits
        shown, extras = _shown_posterior(fits), {}
        with progress.shown(), progress.stage("checking the model"), one_thread():
            if shown is not None:
                extras = self._checks(fits[shown])
            scene = scenes.scene(problem, fits, shown)
            extras["unpooled"] = self._unpooled(None if shown is None else fits[shown].estimate)
            agreement = checks.agreement(problem, fits)
            run = runs.record(problem, len(problem), self.identity, self._truth(shown))
        rows = problem.table if isinstance(problem.table, Rows) else None
        return Comparison(run, rows, fits, self.finding, agreement, shown, scene=scene, **extras)

    def _checks(self, posterior: Fit) -> dict[str, Any]:
        assert posterior.draws is not None
        problem, rows = self.problem, Pointwise(self.problem)
        draws = posterior.draws.reshape(-1, problem.layout.size)
        found: dict[str, Any] = {"prior_draws": checks.prior_draws(problem)}
        if posterior.is_joint:
            found["predictive"] = checks.predictive(rows, draws)
            if posterior.status == "ok" and finding.is_exact_posterior(posterior):
                found["loo"] = checks.loo(rows, draws)
                found["sensitivity"] = checks.sensitivity(problem, draws)
        return found

    def _unpooled(self, inside: Array | None) -> Array | None:
        """At the marginal MAP, or else at the MLE, if either was sought."""
        for target in map(
            self.fitting.target, ["marginal-map", "mle"] if self.problem.latent else []
        ):
            if isinstance(target, IntegratedTarget) and target.is_searched:
                if (found := target.unpooled(inside)) is not None:
                    return found
        return None

    def _truth(self, shown: str | None) -> Any:
        """With its components numbered as the fits number theirs."""
        problem = self.problem
        if problem.true_parameters is None:
            return None
        truth = problem.true_vector
        fit = self.fits[shown] if shown else next(iter(self.fits.values()))
        if problem.components and np.isfinite(fit.estimate).all():
            order = problem.components.match(truth, fit.estimate, fit.sd)
            return problem.rederived(truth[None, order])[0]
        return truth


def _with(chosen: dict[str, Estimator], name: str) -> dict[str, Estimator]:
    more = {name: Estimator(name)} | chosen
    return {each: more[each] for each in REGISTRY if each in more}


def _needs_another_posterior(fits: Mapping[str, Fit]) -> bool:
    """Importance sampling may succeed where NUTS fails, as in a funnel, or takes too long."""
    nuts = fits["nuts"]
    is_lacking = nuts.status == "not-converged" or budget.is_left_out(nuts.reason)
    return is_lacking and nuts.layout.identified and finding.trusted(fits) is None


def _shown_posterior(fits: Mapping[str, Fit]) -> str | None:
    """The fit that a page draws: a sound and exact one if there is any, and then by rank."""

    def preference(name: str) -> tuple[bool, int]:
        fit = fits[name]
        is_trusted = fit.status == "ok" and finding.is_exact_posterior(fit)
        return not is_trusted, REGISTRY[fit.estimator].rank

    drawn = [name for name, fit in fits.items() if fit.draws is not None]
    return min(drawn, key=preference, default=None)
