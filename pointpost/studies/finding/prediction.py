"""What plugging in the MAP loses on unseen rows, beside averaging over the posterior.

The loss is the mean of log(predictive / plug-in) over rows drawn from the posterior predictive, at
the data's own predictors: their Kullback–Leibler divergence.
"""

from dataclasses import dataclass

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.pointwise import Pointwise
from pointpost.studies.finding.noise import BATCHES

# A row's loss has a standard deviation of about so many times its mean. That is from rare rows,
# which a small sample may lack, so the error is never taken to be less.
UNEVEN = 8.0
AVERAGED = 200  # draws, whose mean density stands for the posterior predictive
STRETCHES = 10  # of those, whose spread gives that mean's noise though neighbours are alike


@dataclass(frozen=True, eq=False)
class PlugIn:
    """`draws` (count, layout.size) are in their order, so that batches are independent."""

    rows: Pointwise
    mode: Array
    draws: Array

    def loss(self, sets: int, rng: np.random.Generator) -> tuple[float, float]:
        """With its error, from so many data sets of unseen rows.

        The sets take the batches of draws in turn, so that the error holds the draws' noise too.
        """
        batches = np.array_split(self.draws, min(BATCHES, len(self.draws) // STRETCHES))
        losses = np.array([self._loss(batches[i % len(batches)], rng) for i in range(sets)])
        if np.isinf(losses).any():
            return np.inf, 0.0
        means = losses.reshape(-1, min(sets, BATCHES)).mean(axis=0)
        value, error = max(means.mean(), 0), means.std(ddof=1) / np.sqrt(len(means))
        return float(value), float(max(error, value * UNEVEN / np.sqrt(sets * self.rows.rows)))

    def _loss(self, batch: Array, rng: np.random.Generator) -> float:
        """With r = plug-in / predictive, E[r] = 1. So r − 1 − log r has the mean of −log r, and far
        less noise. Noise in the predictive adds half its relative variance, which is taken off.
        """
        problem, count = self.rows.problem, min(AVERAGED, len(batch))
        draws = batch[np.sort(rng.choice(len(batch), count, replace=False))]
        x = problem.unconstrained(np.concatenate([self.mode[None], draws]))
        chances = _favouring_the_far(x[1:])
        unseen = self.rows.replicate(problem.layout.split(rng.choice(draws, p=chances)), rng)
        scores = self.rows.log_likelihood(x, unseen)
        top = scores[1:].max(axis=0)
        densities = np.exp(scores[1:] - top)
        predictive = densities.mean(axis=0)
        log_ratio = scores[0] - top - np.log(predictive)
        stretches = np.array([part.mean(axis=0) for part in np.array_split(densities, STRETCHES)])
        noise = stretches.var(axis=0, ddof=1) / (STRETCHES * predictive**2)
        weights = predictive / (chances @ densities)
        return float(np.mean(weights * (np.expm1(log_ratio) - log_ratio - noise / 2)))


def _favouring_the_far(x: Array) -> Array:
    """Chances for each of the draws x to make the unseen rows. Far ones cause most of the loss."""
    squares = np.nansum(((x - x.mean(axis=0)) / x.std(axis=0)) ** 2, axis=1)
    far = squares**2 + np.finfo(float).tiny
    return np.asarray((1 / len(x) + far / far.sum()) / 2)
