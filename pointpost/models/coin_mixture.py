"""Several coins. For each row one is picked unseen, and tossed `trials` times.

E step  r[k] ∝ weight[k] theta[k]^heads (1 − theta[k])^tails
M step  theta[k] = (Σ r[k] heads + α − 1) / (Σ r[k] trials + α + β − 2)

With fewer than 2 × components − 1 tosses a row, the coins cannot be told apart.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
from scipy.special import gammaln, xlog1py, xlogy

from pointpost.common.arrays import Array, Parameters
from pointpost.common.errors import InputError, whole_number
from pointpost.core.lesson import Lesson
from pointpost.core.settings import Setting, at_least_one, flag
from pointpost.core.solutions import Mixture, MixtureSteps
from pointpost.models.shared import mixtures
from pointpost.models.shared.compression import repeats
from pointpost.models.shared.distributions import symmetric_dirichlet
from pointpost.tables.rows import COUNT, Needs, Rows, Schema


def coin_mixture(
    data: Rows,
    components: int,
    equal_weights: bool,
    concentration: float,
    alpha: float,
    beta: float,
) -> pm.Model:
    with pm.Model(coords={"component": range(components)}) as model:
        if equal_weights:
            weight = pm.Data("weight", np.full(components, 1 / components))
        else:
            weight = symmetric_dirichlet("weight", concentration, dims="component")
        theta = pm.Beta("theta", alpha, beta, dims="component")

        trials, heads = pm.Data("x", data.x)[:, 0].astype("int64"), pm.Data("y", data.y)
        coins = pm.Binomial.dist(trials[:, None], theta)
        pm.Mixture("heads", weight, coins, observed=heads)
        mixtures.responsibilities(weight, pm.logp(coins, heads[:, None]))
    return model


AT_EDGE = 1e-7  # a coin this near to 0 or 1 is on its way there


class CoinSteps(MixtureSteps):
    def __init__(self, data: Rows, alpha: float, beta: float) -> None:
        self.heads, self.trials = data.y, data.x[:, 0]
        self.tails = self.trials - self.heads
        self.log_choose = (
            gammaln(self.trials + 1) - gammaln(self.heads + 1) - gammaln(self.tails + 1)
        )
        self.prior_heads, self.prior_tails = alpha - 1, beta - 1

    def log_densities(self, p: Parameters) -> Array:
        theta = p["theta"][:, None]
        return np.asarray(self.log_choose + xlogy(self.heads, theta) + xlog1py(self.tails, -theta))

    def m_step(self, responsibilities: Array) -> Parameters:
        heads = responsibilities @ self.heads + self.prior_heads
        tails = responsibilities @ self.tails + self.prior_tails
        return {"theta": heads / (heads + tails)}

    def log_prior(self, p: Parameters) -> float:
        theta = p["theta"]
        return float((xlogy(self.prior_heads, theta) + xlog1py(self.prior_tails, -theta)).sum())

    def complete_errors(self, p: Parameters, responsibilities: Array) -> list[Parameters]:
        theta = (self.on_edge(p) or p)["theta"]
        tosses = responsibilities @ self.trials + self.prior_heads + self.prior_tails
        return [{"theta": np.sqrt(theta * (1 - theta) / tosses)}]

    def on_edge(self, p: Parameters) -> Parameters | None:
        theta = p["theta"]
        near = np.minimum(theta, 1 - theta) < AT_EDGE
        return p | {"theta": np.where(near, np.round(theta), theta)} if near.any() else None


def mle(data: Rows, equal_weights: bool) -> Mixture:
    return Mixture(CoinSteps(data, alpha=1, beta=1), None if equal_weights else 1)


def map_estimate(
    data: Rows, equal_weights: bool, concentration: float, alpha: float, beta: float
) -> Mixture:
    return Mixture(CoinSteps(data, alpha, beta), None if equal_weights else concentration)


def starts(data: Rows, rng: np.random.Generator, components: int) -> Iterator[Parameters]:
    """Coins like scattered rows' shares of heads, each kept off 0 and 1 by a random toss or two."""
    heads, trials = data.y, data.x[:, 0]
    shares = heads / np.maximum(trials, 1)
    while True:
        chosen = mixtures.scattered(shares[:, None], data.counts, components, rng)
        theta = (heads[chosen] + rng.uniform(0.3, 1.7, components)) / (trials[chosen] + 2)
        yield {"weight": mixtures.random_weights(components, rng), "theta": theta}


def columns(trials: int | str | None) -> Needs:
    if trials is None:
        raise InputError(
            "Say how many tosses each row has: trials=10 (--set trials=10), or a column's name."
        )
    return Needs(COUNT, trials=trials)


def example_truth(data: Rows, components: int) -> Parameters:
    return {
        "weight": mixtures.example_weights(components),
        "theta": np.linspace(0.3, 0.8, components),
    }


def _number_or_column(name: str, value: Any) -> int | str:
    return value if isinstance(value, str) else whole_number(name, value)


LESSON = Lesson(
    coin_mixture,
    title="A mixture of coins",
    family="mixture",
    columns=columns,
    declared=mixtures.SETTINGS
    | {
        "trials": Setting(None, _number_or_column),
        "equal_weights": flag(False),
        "alpha": at_least_one(2.0),
        "beta": at_least_one(2.0),
    },
    check=mixtures.check,
    compress=repeats,
    example=mixtures.example(Schema("simulated data", "heads"), example_truth, {"trials": 10}),
    predict="responsibility",
    exchangeable=("theta", "weight"),
    mle=mle,
    map=map_estimate,
    starts=starts,
    restarts=mixtures.RESTARTS,
)
