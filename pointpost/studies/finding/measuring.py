"""The three measures, as precisely as their thresholds need.

A formula has no noise. Next best are importance weights: the same draws stand for the posterior
and for Laplace's Gaussian, so most of the noise cancels. Otherwise the posterior's own draws are
used. While a measure is too close to its threshold to call, there are four times as many.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from pointpost.core.fit import Fit, Verdict
from pointpost.core.pointwise import Pointwise
from pointpost.core.problem import Problem
from pointpost.core.records import overall
from pointpost.engine.diagnostics import ENOUGH_DRAWS, K_HAT
from pointpost.estimators import Estimator
from pointpost.estimators.shared.fitting import Fitting
from pointpost.estimators.shared.gaussian import from_draws, modes_of
from pointpost.estimators.shared.weights import weighted_draws
from pointpost.studies.finding.criteria import Criteria, judged
from pointpost.studies.finding.marginals import Differences, Marginals, Sample
from pointpost.studies.finding.noise import BATCHES
from pointpost.studies.finding.prediction import AVERAGED, PlugIn

MORE = 4  # times as many draws, which halve the error
WEIGHTED = (1024, 4096)  # draws at first: the fewest, and the most
FIRST_SECONDS, MORE_SECONDS = 0.5, 4.0  # for those, and for one round of more
MOST_NUMBERS = 20_000_000  # draws × parameters in one round
MOST_DRAWS = 300_000
AROUND_A_DRAW = 1e-5  # seconds, beside the density's own
GRADIENTS = {"nuts": 20, "importance": 1, "reference-posterior": 0}  # for one draw, roughly
DISAGREEING = 6.0  # standard errors: the weights have then missed some of the posterior
UNSEEN_ROWS = 250  # in one set of them, at least: a few far rows make most of the loss
ALL_UNSEEN_ROWS = 20_000  # in all the sets at first
BRIEF_SETS, BRIEF_SECONDS = 4, 0.05  # in a study: such sets at first, and the time for more
AROUND_A_SET, A_SCORE = 1e-3, 3e-8  # seconds: for one such set, and for one row at one draw


@dataclass(frozen=True)
class Measured:
    shifts: Differences
    gaps: Differences | None

    @property
    def parts(self) -> dict[str, Differences]:
        return {"mode_shift": self.shifts} | ({"laplace_gap": self.gaps} if self.gaps else {})

    def is_decided(self, criteria: Criteria) -> bool:
        answers = (each.answers(criteria.thresholds[name]) for name, each in self.parts.items())
        return all(overall(of_parameters) != "undecided" for of_parameters in answers)

    def noise(self, criteria: Criteria) -> float:
        """The largest error, as a share of its threshold."""
        return max(d.each.error.max() / criteria.thresholds[name] for name, d in self.parts.items())

    def agrees_with(self, other: Measured) -> bool:
        pairs = zip(self.parts.values(), other.parts.values(), strict=True)
        return not any(
            (
                np.abs(one.each.value - two.each.value)
                > DISAGREEING * np.hypot(one.each.error, two.each.error)
            ).any()
            for one, two in pairs
        )


@dataclass(frozen=True, eq=False)
class Measuring:
    """Unless it is `thorough`, little more is drawn: a study's count averages the noise out."""

    fitting: Fitting
    criteria: Criteria
    posterior: Fit
    exact: Fit | None
    mode: Fit
    laplace: Fit | None  # only if it has draws
    thorough: bool

    @property
    def problem(self) -> Problem:
        return self.fitting.problem

    @cached_property
    def watched(self) -> list[int]:
        """A constant, such as a correlation's diagonal, has nothing to get wrong."""
        varying = [i for i in self.criteria.watched if self.posterior.sd[i] > 0]
        return varying or list(self.criteria.watched)

    @cached_property
    def marginals(self) -> Marginals:
        return Marginals(self.problem, self.watched, self.posterior, self.exact)

    def of_parameters(self) -> Measured:
        best = self._measured(Sample.of(self.posterior), self.laplace)
        if not self.thorough or best.noise(self.criteria) == 0:
            return best
        by_weights = self._by_weights()
        first, rounds = next(by_weights, None), self._by_more_draws()
        if first and first.agrees_with(best):
            if first.noise(self.criteria) < best.noise(self.criteria):
                best, rounds = first, by_weights
        while not best.is_decided(self.criteria) and (better := next(rounds, None)):
            best = better
        return best

    def plug_in_loss(self) -> tuple[float, float] | None:
        """With its error. None where the likelihood is not a sum over rows."""
        rows = Pointwise(self.problem, fewest=UNSEEN_ROWS)
        plug_in = PlugIn(rows, self.mode.estimate, Sample.of(self.posterior).draws)
        if not self.posterior.is_joint or not rows.rows:
            return None
        rng, threshold = self.problem.rng("unseen rows"), self.criteria.thresholds["plug_in_loss"]
        share = min(1, rows.rows / len(self.problem))  # of a gradient's work
        a_set = AROUND_A_SET + AVERAGED * (share * self.problem.gradient_cost + rows.rows * A_SCORE)
        sets, seconds, larger = BRIEF_SETS, BRIEF_SECONDS, iter(list[Fit]())
        if self.thorough:
            affordable = min(FIRST_SECONDS / a_set, ALL_UNSEEN_ROWS / rows.rows)
            sets = BATCHES * max(1, int(affordable / BATCHES))
            seconds, larger = MORE_SECONDS, self._larger_fits()

        loss = plug_in.loss(sets, rng)
        while judged(*loss, threshold) == "undecided" and MORE * sets * a_set <= seconds:
            if fit := next(larger, None):
                plug_in = replace(plug_in, draws=Sample.of(fit).draws)
            loss = plug_in.loss(sets := MORE * sets, rng)
        return loss

    def _measured(self, sample: Sample, laplace: Fit | None) -> Measured:
        gaps = None if laplace is None else self.marginals.gaps(laplace, sample)
        return Measured(self.marginals.shifts(self.mode, sample), gaps)

    def _by_weights(self) -> Iterator[Measured]:
        """Ever more precise, for as long as the weights are even enough and the time lasts."""
        is_promising = self.laplace is not None and self.laplace.status == "ok"
        if not (is_promising or self.posterior.estimator == "importance"):
            return
        target = self.fitting.target("posterior")
        modes = modes_of(target)
        count = 2 * int(np.clip(FIRST_SECONDS / target.weighing_cost, *WEIGHTED) / 2)
        while self._can_afford(count, target.weighing_cost):
            rng = self.problem.rng("finding", count)
            found = weighted_draws(target, modes, count, rng, joint=True, mirrored=True)
            if not (found.k_hat <= K_HAT and found.ess >= ENOUGH_DRAWS):
                return
            fit = from_draws(self.problem, found.x[None], Verdict("ok", ""), "weights")
            draws = self.marginals.like_posterior(Sample.of(fit).draws, fit.estimate)
            log_gaussian = -(modes.main.whitened(found.x[:, target.outer]) ** 2).sum(axis=1) / 2
            sample = Sample(draws, found.weights, softmax(log_gaussian - found.log_q))
            yield self._measured(sample, self.laplace)
            count *= MORE

    def _by_more_draws(self) -> Iterator[Measured]:
        for fit in self._larger_fits():
            sample, laplace = Sample.of(fit), self.laplace
            count = len(sample.draws)
            if laplace and self._can_afford(count, self.fitting.target("posterior").cost):
                laplace = self.fitting.fit(Estimator("laplace", {"draws": count}))
            aligned = self.marginals.like_posterior(sample.draws, fit.estimate)
            yield self._measured(replace(sample, draws=aligned), laplace)

    def _larger_fits(self) -> Iterator[Fit]:
        """The posterior again, with ever more draws, for as long as the time lasts."""
        assert self.posterior.draws is not None
        name, (chains, draws, _) = self.posterior.estimator, self.posterior.draws.shape
        cost = GRADIENTS[name] * self.problem.gradient_cost
        if name == "importance":
            cost = self.fitting.target("posterior").weighing_cost
        while self._can_afford(chains * (draws := MORE * draws), cost):
            fit = self.fitting.fit(Estimator(name, {"draws": draws}))
            if fit.status != "ok":
                return
            yield fit

    def _can_afford(self, count: int, seconds_each: float) -> bool:
        fits_memory = count <= min(MOST_DRAWS, MOST_NUMBERS / self.problem.layout.size)
        return fits_memory and count * (seconds_each + AROUND_A_DRAW) <= MORE_SECONDS
