"""The EM algorithm for a mixture (Dempster, Laird and Rubin 1977).

E step  r[k, i] = weight[k] p(row i | k) / p(row i), the responsibility of component k for row i
M step  weight[k] ∝ Σᵢ r[k, i], and each component is fitted with row i counted r[k, i] times

The E step lifts a lower bound until it touches the log-likelihood, and the M step maximises that
bound. So no step goes down. A lesson supplies its components' part: see `MixtureSteps`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from pointpost.common.arrays import Array, Parameters
from pointpost.core.solutions import Mixture
from pointpost.engine.mixture_arithmetic import normalise

LOG_ZERO = -1e300  # a finite stand-in, so that a responsibility of 0 times it is 0
WORTH_EXTRAPOLATING = 1.2  # a SQUAREM step of length 1 is just the two plain ones


@dataclass(frozen=True)
class Step:
    """A point on EM's path, with the result of the E step there."""

    p: Parameters
    log_joint: Array  # (components, rows): log weight[k] p(row | k)
    responsibilities: Array  # (components, rows), times each row's count
    log_likelihood: float
    objective: float  # with the log prior; -inf once a component has collapsed

    @property
    def collapsed(self) -> bool:
        return self.objective == -np.inf


@dataclass(frozen=True)
class EM:
    """A row of the data counts `counts` times, or once if that is None."""

    mixture: Mixture
    counts: Array | None

    def e_step(self, p: Parameters) -> Step:
        log_joint = self.mixture.steps.log_densities(p)
        log_joint += np.log(p["weight"])[:, None]
        responsibilities, log_rows = normalise(log_joint)
        if self.counts is not None:
            responsibilities *= self.counts
            log_rows *= self.counts
        log_likelihood = float(log_rows.sum())
        objective = log_likelihood + self.log_prior(p)
        if not np.isfinite(objective):
            objective = -np.inf
        return Step(p, log_joint, responsibilities, log_likelihood, objective)

    def m_step(self, responsibilities: Array) -> Parameters:
        counts = self.weight_counts(responsibilities)
        return {"weight": counts / counts.sum()} | self.mixture.steps.m_step(responsibilities)

    def step(self, here: Step) -> Step:
        """One plain step: M, and then the next E."""
        return self.e_step(self.m_step(here.responsibilities))

    def squarem_step(self, here: Step) -> Step:
        """Two steps, extrapolated where that gains more (Varadhan and Roland 2008)."""
        one = self.step(here)
        if one.collapsed:
            return one
        two = self.step(one)
        velocity = one.responsibilities - here.responsibilities
        acceleration = two.responsibilities - one.responsibilities - velocity
        length = np.sqrt(np.vdot(velocity, velocity) / np.vdot(acceleration, acceleration))
        while WORTH_EXTRAPOLATING < length < np.inf:
            ahead = here.responsibilities + 2 * length * velocity + length**2 * acceleration
            far = self.e_step(self.m_step(ahead))
            if far.objective >= here.objective:
                far = self.step(far)
                if far.objective >= two.objective:
                    return far
            length = length**0.6 if length > 2 else 1
        return two

    def weight_counts(self, responsibilities: Array) -> Array:
        """The Dirichlet prior counts as concentration − 1 more rows in each component."""
        if self.mixture.concentration is None:
            return np.ones(len(responsibilities))
        return np.asarray(responsibilities.sum(axis=1) + self.mixture.concentration - 1)

    def log_prior(self, p: Parameters) -> float:
        """Up to a constant. 0 for the MLE."""
        extra_rows = (self.mixture.concentration or 1) - 1
        return self.mixture.steps.log_prior(p) + float(xlogy(extra_rows, p["weight"]).sum())

    def start(self, p: Parameters) -> Step:
        """Weights that are fixed need not be given."""
        count = len(next(iter(p.values())))
        if self.mixture.concentration is None or "weight" not in p:
            p = p | {"weight": np.full(count, 1 / count)}
        return self.e_step(p)


def lower_bound(before: Step, after: Step) -> float:
    """On the log-likelihood `after`, from the responsibilities `before`: Σ r log(joint / r)."""
    gain = np.maximum(after.log_joint, LOG_ZERO) - np.maximum(before.log_joint, LOG_ZERO)
    return before.log_likelihood + float(np.vdot(before.responsibilities, gain))
