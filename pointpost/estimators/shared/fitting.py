"""Running estimators on one data set."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from pointpost.common.machine import exclusively
from pointpost.core.fit import Fit
from pointpost.core.pointwise import more_groups
from pointpost.core.problem import Problem
from pointpost.estimators import Aim, Estimator
from pointpost.estimators.shared.targets import THOROUGH, Effort, Target, targets_of


@dataclass(frozen=True, eq=False)
class Fitting:
    """Estimators with one aim share a target, and so its search. Each is run once."""

    problem: Problem
    effort: Effort = THOROUGH
    _fits: dict[str, Fit] = field(default_factory=dict)

    @cached_property
    def targets(self) -> dict[Aim, Target]:
        return targets_of(self.problem, self.effort)

    @exclusively()
    def fit(self, estimator: Estimator) -> Fit:
        key = repr(estimator)
        if key not in self._fits:
            target, rng = self.targets[estimator.entry.aims_at], self.problem.rng(estimator.name)
            fit = estimator.function(target, rng, **estimator.options)
            groups = partial(more_groups, self.problem)
            self._fits[key] = replace(fit, estimator=estimator.name, more_groups=groups)
        return self._fits[key]
