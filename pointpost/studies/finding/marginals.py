"""Parameter by parameter: the mode against the posterior's mean, and Laplace against its CDF."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.distribution_functions import DistributionFunction
from pointpost.core.fit import Fit, Z
from pointpost.core.problem import Problem
from pointpost.core.records import Answer
from pointpost.studies.finding.criteria import judged
from pointpost.studies.finding.noise import (
    BATCHES,
    Largest,
    batch_means,
    batch_probabilities,
    largest,
)

LEVELS = np.linspace(0.01, 0.99, 50)  # of the posterior, at which the two CDFs are compared


@dataclass(frozen=True)
class Differences:
    """One measure's signed differences: (batches, parameters, places on a parameter's range)."""

    batches: Array
    inflation: float = 1.0  # of the errors, where the batches share draws

    @cached_property
    def each(self) -> Largest:
        found = largest(self.batches)
        return Largest(found.value, self.inflation * found.error, found.place)

    @cached_property
    def worst(self) -> tuple[float, float, int]:
        """The value, its error, and the parameter's position."""
        if np.isinf(self.each.value).any():
            return np.inf, 0.0, int(self.each.value.argmax())
        found = largest(self.batches.reshape(BATCHES, 1, -1))
        position = int(found.place[0]) // self.batches.shape[2]
        return float(found.value[0]), float(self.inflation * found.error[0]), position

    def answers(self, threshold: float) -> list[Answer]:
        return [
            judged(v, e, threshold) for v, e in zip(self.each.value, self.each.error, strict=True)
        ]


@dataclass(frozen=True)
class Sample:
    """Draws (count, layout.size), with weights that make them the posterior's and Laplace's."""

    draws: Array
    weights: Array
    laplace_weights: Array | None = None
    inflation: float = 1.0

    @classmethod
    def of(cls, fit: Fit) -> Sample:
        """Draws that were resampled by their weights repeat one another."""
        assert fit.draws is not None
        draws = fit.draws.reshape(-1, fit.layout.size)
        repeats = len(draws) / fit.diagnostics["ess"] if "k_hat" in fit.diagnostics else 0
        return cls(draws, np.full(len(draws), 1 / len(draws)), inflation=np.sqrt(1 + repeats))


@dataclass(frozen=True, eq=False)
class Marginals:
    """Formulas come first, where `exact` has them."""

    problem: Problem
    watched: list[int]
    posterior: Fit
    exact: Fit | None

    def like_posterior(self, flat: Array, centre: Array) -> Array:
        """`flat`, which lies about `centre`, with the posterior's components and turns."""
        if self.problem.components:
            flat = flat[..., self._order(centre)]
        return self.problem.layout.near(flat, self.posterior.estimate)

    def shifts(self, mode: Fit, sample: Sample) -> Differences:
        """(mean − mode) / sd. Without a finite sd, the width of the interval stands for it."""
        at = self.like_posterior(mode.estimate, mode.estimate)[self.watched]
        draws, weights = sample.draws[:, self.watched], sample.weights
        mean = weights @ draws
        sd = np.sqrt(weights @ (draws - mean) ** 2)
        scores = (draws - mean) / sd
        shift = (mean - at) / sd
        batches = shift + batch_means(scores - shift * (scores**2 - 1) / 2, weights)
        known = self.exact.exact_moments if self.exact else None
        for k, entry in enumerate(self.watched):
            if self.exact is not None and known is not None and known[entry]:
                mean, sd, lower, upper = self.exact.values[:, entry]
                sd = sd if np.isfinite(sd) else (upper - lower) / (2 * Z)
                batches[:, k] = (mean - at[k]) / sd if np.isfinite(mean) else np.inf
        batches = np.nan_to_num(batches, posinf=np.inf, neginf=np.inf)
        return Differences(batches[..., None], sample.inflation)

    def gaps(self, laplace: Fit, sample: Sample) -> Differences:
        """The posterior's distribution function less Laplace's."""
        entries = self._order(laplace.estimate)
        own = Sample.of(laplace)
        own_draws = self.like_posterior(own.draws, laplace.estimate)
        batches = np.zeros((BATCHES, len(self.watched), len(LEVELS)))
        for k, entry in enumerate(self.watched):
            right = DistributionFunction.of(self.exact.exact_cdf if self.exact else None, entry)
            gaussian = DistributionFunction.of(laplace.exact_cdf, entries[entry])
            if entry in self.problem.layout.circular:  # its table may be on another turn
                gaussian = None
            if right and gaussian:
                at = right.density[0]
                batches[:, k] = np.abs(right(at) - gaussian(at)).max()
                continue

            values = sample.draws[:, entry]
            at = np.sort(values)[(LEVELS * len(values)).astype(int)]
            below = batch_probabilities(values, sample.weights, at)
            if sample.laplace_weights is not None:  # the same draws, so their noise cancels
                batches[:, k] = below - batch_probabilities(values, sample.laplace_weights, at)
            elif gaussian:
                batches[:, k] = below - gaussian(at)
            else:
                below = right(at) if right else below
                batches[:, k] = below - batch_probabilities(own_draws[:, entry], own.weights, at)
        return Differences(batches, sample.inflation)

    def _order(self, centre: Array) -> Array:
        """For each of the posterior's entries, its place in `centre`."""
        components, posterior = self.problem.components, self.posterior
        if components:
            return components.match(centre, posterior.estimate, posterior.sd)
        return np.arange(self.problem.layout.size)
