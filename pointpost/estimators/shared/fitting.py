"""Running estimators on one data set. Each works alone, and then they pool what they found."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from pointpost.common import progress
from pointpost.common.arrays import Array
from pointpost.common.machine import exclusively
from pointpost.core import obstacles
from pointpost.core.fit import Fit
from pointpost.core.pointwise import more_groups
from pointpost.core.problem import Problem
from pointpost.estimators import REGISTRY, Estimator
from pointpost.estimators.shared import doubts
from pointpost.estimators.shared.gaussian import modes_of
from pointpost.estimators.shared.integrated import IntegratedTarget
from pointpost.estimators.shared.targets import THOROUGH, Effort, Lead, Target

DENSE_ENOUGH = 60  # coordinates, up to which a joint mode is sought in all of them at once
ROUNDS = 4  # of fitting, and of passing points on
OFFERED_DRAWS = 400  # of a posterior, the best of which is a start


@dataclass(frozen=True, eq=False)
class Fitting:
    """Estimators with one aim share a target, and so its search."""

    problem: Problem
    effort: Effort = THOROUGH
    _fits: dict[str, tuple[Any, Fit]] = field(default_factory=dict)  # with what each one knew
    _followed: list[Fit] = field(default_factory=list)
    _targets: dict[str, Target] = field(default_factory=dict)

    def target(self, name: str) -> Target:
        """By `Entry.target`."""
        if name == "marginal-map" and not self.problem.latent:
            name = "map"
        if name not in self._targets:
            self._targets[name] = self._new_target(name)
        return self._targets[name]

    @exclusively()
    def run(self, chosen: Mapping[str, Estimator]) -> dict[str, Fit]:
        """The modes settle first, so that the costly draws are seldom made twice."""
        order = list(REGISTRY)
        names = sorted(chosen, key=lambda n: (order.index(chosen[n].name), repr(chosen[n])))
        modes = [name for name in names if not chosen[name].draws]
        names = modes + [name for name in names if name not in modes]
        for group in (modes, names):
            for _ in range(ROUNDS):
                fits = {name: self.fit(chosen[name]) for name in group}
                if not self._pass_on(fits):
                    break
        fits = doubts.weighed({name: self.fit(chosen[name]) for name in names}, self.target)
        return {name: fits[name] for name in chosen}

    @exclusively()
    def fit(self, estimator: Estimator) -> Fit:
        """By itself. It is run again only if its target has learnt something since."""
        key, target = repr(estimator), self.target(estimator.entry.target)
        if key in self._fits and self._fits[key][0] == _known(estimator, target):
            return self._fits[key][1]
        with progress.stage(estimator.name):
            fit = estimator.function(target, self.problem.rng(estimator.name), **estimator.options)
        fit = replace(
            fit,
            estimator=estimator.name,
            values=self._within_supports(fit),
            more_groups=partial(more_groups, self.problem),
        )
        self._fits[key] = _known(estimator, target), fit
        return fit

    def has_rivals(self, chosen: Mapping[str, Estimator]) -> bool:
        """Whether a wide search, for any of these estimators, meets more than one maximum."""
        aims = {each.entry.target for each in chosen.values() if not each.entry.is_reference}
        targets = [self.target(aim) for aim in sorted(aims)]
        found = [target.maxima for target in targets if not target.obstacle]
        return any(maxima.others for maxima in found if maxima.top.cause != "collapse")

    def _new_target(self, name: str) -> Target:
        problem, effort = self.problem, self.effort
        integrable = bool(problem.latent) and not obstacles.to_marginal(problem)
        kind = IntegratedTarget if integrable else Target
        if name == "mle":
            return kind(problem, effort, prior=False)
        if name == "marginal-map":
            return kind(problem, effort, prior=True, needs_integral=True)
        if name == "posterior":
            nearby = self.target("marginal-map" if integrable else "map")
            return kind(problem, effort, prior=True, jacobian=True, nearby=nearby)
        if integrable and problem.working_model[0].space.size > DENSE_ENOUGH:
            return IntegratedTarget(problem, effort, prior=True, profiled=True)
        return Target(problem, effort, prior=True)

    @progress.stage("searching from the others' points")
    def _pass_on(self, fits: Mapping[str, Fit]) -> bool:
        """Each fit's point is a start for the others. Returns whether there was any new one."""
        if self.problem.single_peaked:
            return False
        fresh = [fit for fit in fits.values() if all(fit is not f for f in self._followed)]
        self._followed.extend(fresh)
        for fit in fresh:
            self._follow(fit)
        for fit in fits.values():
            entry = REGISTRY[fit.estimator]
            target = self.target(entry.target)
            if entry.is_reference and fresh and (higher := doubts.higher_point(fit, fits, target)):
                target.offer(Lead(higher[0].estimator, higher[0].estimate))
        return bool(fresh)

    def _follow(self, fit: Fit) -> None:
        entry = REGISTRY[fit.estimator]
        points = fit.estimate[None]
        if fit.draws is not None:
            draws = fit.draws.reshape(-1, len(fit.estimate))
            points = draws[:: 1 + len(draws) // OFFERED_DRAWS]
        if not entry.exact or not np.isfinite(points).all():
            return
        for _, target in sorted(self._targets.items()):
            is_its_own = target is self.target(entry.target) and not (
                entry.is_reference or entry.draws
            )
            if target.has_own_search and not is_its_own:
                target.follow(fit.estimator, points)

    def _within_supports(self, fit: Fit) -> Array:
        """A Wald interval stops at the end of its parameter's range."""
        if fit.draws is not None or fit.profiles or np.isnan(fit.sd).all():
            return fit.values
        least, greatest = self.problem.supports
        values, is_within = fit.values.copy(), (least <= fit.estimate) & (fit.estimate <= greatest)
        values[2:, is_within] = np.clip(values[2:], least, greatest)[:, is_within]
        return values


def _known(estimator: Estimator, target: Target) -> Any:
    """All that an estimator's answer takes from its target, and that pooling can change."""
    if estimator.entry.is_reference:
        return len(target.leads)
    if not target.is_searched or target.single_peaked:
        return None
    if estimator.name == "nuts" and not target.problem.layout.identified:
        return None  # its chains do not set out from a mode
    found = target.maxima
    if estimator.draws:
        return found.top.value, found.top.cause, len(modes_of(target).weighty)
    return found.top.value, found.top.cause, len(found.others)
