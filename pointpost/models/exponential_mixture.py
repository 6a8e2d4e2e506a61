"""Waiting times from several exponentials, without knowing which made each.

E step  r[k] ∝ weight[k] rate[k] exp(−rate[k] wait)
M step  rate[k] = (Σ r[k] + α − 1) / (Σ r[k] wait + β)
"""

from collections.abc import Iterator

import numpy as np
import pymc as pm

from pointpost.common.arrays import Array, Parameters
from pointpost.core.lesson import Lesson
from pointpost.core.settings import at_least_one, positive
from pointpost.core.solutions import Mixture, MixtureSteps
from pointpost.models.exponential import why_no_mle
from pointpost.models.shared import mixtures
from pointpost.models.shared.compression import repeats
from pointpost.models.shared.distributions import symmetric_dirichlet
from pointpost.tables.rows import NON_NEGATIVE, Needs, Rows, Schema


def exponential_mixture(
    data: Rows, components: int, concentration: float, alpha: float, beta: float
) -> pm.Model:
    with pm.Model(coords={"component": range(components)}) as model:
        weight = symmetric_dirichlet("weight", concentration, dims="component")
        rate = pm.Gamma("rate", alpha, beta, dims="component")

        waits, sources = pm.Data("y", data.y), pm.Exponential.dist(rate)
        pm.Mixture("wait", weight, sources, observed=waits)
        mixtures.responsibilities(weight, pm.logp(sources, waits[:, None]))
    return model


COLLAPSED = 1e6  # a rate this far above one over the shortest wait explains only the zeros


class ExponentialSteps(MixtureSteps):
    def __init__(self, data: Rows, alpha: float, beta: float) -> None:
        self.waits, self.prior_events, self.prior_time = data.y, alpha - 1, beta
        self.fastest = np.inf if beta else COLLAPSED / _positive_waits(data).min()

    def log_densities(self, p: Parameters) -> Array:
        rate = np.where(p["rate"] < self.fastest, p["rate"], np.nan)[:, None]
        return np.asarray(np.log(rate) - rate * self.waits)

    def m_step(self, responsibilities: Array) -> Parameters:
        events = responsibilities.sum(axis=1) + self.prior_events
        time = responsibilities @ self.waits + self.prior_time
        return {"rate": events / time}

    def log_prior(self, p: Parameters) -> float:
        return float((self.prior_events * np.log(p["rate"]) - self.prior_time * p["rate"]).sum())

    def complete_errors(self, p: Parameters, responsibilities: Array) -> list[Parameters]:
        return [{"rate": p["rate"] / np.sqrt(responsibilities.sum(axis=1) + self.prior_events)}]


def mle(data: Rows) -> Mixture:
    return Mixture(ExponentialSteps(data, alpha=1, beta=0), concentration=1)


def map_estimate(data: Rows, concentration: float, alpha: float, beta: float) -> Mixture:
    return Mixture(ExponentialSteps(data, alpha, beta), concentration)


def starts(data: Rows, rng: np.random.Generator, components: int) -> Iterator[Parameters]:
    """Rates near one over some waits that are scattered on the log scale."""
    logs = np.log(_positive_waits(data))
    while True:
        chosen = logs[mixtures.scattered(logs[:, None], np.ones(len(logs)), components, rng)]
        rate = np.exp(-chosen + rng.normal(0, 0.2, components))
        yield {"weight": mixtures.random_weights(components, rng), "rate": rate}


def default_priors(data: Rows) -> dict[str, float]:
    """β acts as one more wait in each component, so it follows the short waits."""
    return {"beta": float(np.quantile(_positive_waits(data), 0.25))}


def example_truth(data: Rows, components: int) -> Parameters:
    return {
        "weight": mixtures.example_weights(components),
        "rate": 0.4 * 10.0 ** np.arange(components),
    }


def _positive_waits(data: Rows) -> Array:
    return data.y[data.y > 0] if data.y.any() else np.ones(1)


LESSON = Lesson(
    exponential_mixture,
    title="A mixture of waiting times",
    family="mixture",
    columns=Needs(NON_NEGATIVE),
    declared=mixtures.SETTINGS | {"alpha": at_least_one(2.0), "beta": positive()},
    check=mixtures.check,
    default_priors=default_priors,
    compress=repeats,
    example=mixtures.example(Schema("simulated data", "wait"), example_truth, {"beta": 1}),
    predict="responsibility",
    exchangeable=("rate", "weight"),
    mle=mle,
    map=map_estimate,
    why_no_mle=why_no_mle,
    starts=starts,
    restarts=mixtures.RESTARTS,
)
