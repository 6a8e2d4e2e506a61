"""Several coins. For each row one is picked unseen, and tossed `trials` times.

E step  r[k] ∝ weight[k] theta[k]^heads (1 − theta[k])^tails
M step  theta[k] = (Σ r[k] heads + α − 1) / (Σ r[k] trials + α + β − 2)

With fewer than 2 × components − 1 tosses a row, the coins cannot be told apart.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from pointpost.common.errors import InputError, whole_number
from pointpost.core.layout import Parameters, Variable
from pointpost.core.settings import at_least_one, flag, setting
from pointpost.models.shared.compression import repeats
from pointpost.models.shared.mixtures import VANISHED, Mixture, MixtureSteps, scattered
from pointpost.tables.rows import COUNT, Array, Needs, Rows, Schema

if TYPE_CHECKING:
    from pymc import Model

EXAMPLE_TRIALS = 10


def _trials(name: str, value: Any) -> int | str:
    return value if isinstance(value, str) else whole_number(name, value)


@dataclass(frozen=True)
class CoinMixture(Mixture):
    name, title = "coin-mixture", "A mixture of coins"
    example = Schema("simulated data", "heads")
    exchangeable = ("theta", "weight")

    trials: int | str = setting(None, _trials)
    equal_weights: bool = flag(False)
    alpha: float = at_least_one(2.0)
    beta: float = at_least_one(2.0)

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        from pointpost.models.shared.distributions import weight_of

        with pm.Model(coords=self.coords) as model:
            weight = weight_of(self)  # Dirichlet(concentration), or equal
            alpha, beta = pm.Data("alpha", self.alpha), pm.Data("beta", self.beta)
            theta = pm.Beta("theta", alpha, beta, dims="component")
            coins = pm.Binomial.dist(n=pm.Data("x", rows.x)[:, 0, None], p=theta)
            pm.Mixture("heads", weight, coins, observed=pm.Data("y", rows.y))
        return model

    @property
    def free_weights(self) -> bool:
        return self.components > 1 and not self.equal_weights

    def needs(self) -> Needs:
        if self.trials is None:
            raise InputError(
                "Say how many tosses each row has: trials=10 (--set trials=10), "
                "or the name of a column."
            )
        return Needs(COUNT, trials=self.trials)

    def variables(self) -> list[Variable]:
        return [*self.weight_variables(), Variable("theta", ("component",), (self.names,))]

    def with_priors(self, rows: Rows | None) -> "CoinMixture":
        if rows is None and isinstance(self.trials, str):
            raise InputError(
                f"To simulate, trials must be a number, not the column {self.trials!r}."
            )
        return self.unless_set(trials=EXAMPLE_TRIALS)

    def priors(self) -> list[str]:
        return [*self.weight_priors(), f"theta ~ Beta({self.alpha:g}, {self.beta:g})"]

    def example_truth(self) -> Parameters:
        return {"weight": self.example_weights(), "theta": np.linspace(0.3, 0.8, self.components)}

    def outside_support(self, p: Parameters) -> str | None:
        return None if np.all(np.abs(p["theta"] - 0.5) <= 0.5) else "theta must lie from 0 to 1"

    def predictors(self, n: int, rng: np.random.Generator) -> Array:
        return np.full((n, 1), float(self.trials))

    def simulate(self, p: Parameters, x: Array, rng: np.random.Generator) -> Rows:
        theta = p["theta"][self.pick(p, len(x), rng)]
        return Rows(rng.binomial(x[:, 0].astype(int), theta).astype(float), x)

    def each_log_density(self, p: Parameters, rows: Rows) -> Array:
        theta = p["theta"][..., None]
        return np.asarray(
            _log_choose(rows) + xlogy(rows.y, theta) + xlog1py(rows.x[:, 0] - rows.y, -theta)
        )

    def compress(self, rows: Rows) -> Rows:
        return repeats(rows)

    def random_start(self, rows: Rows, rng: np.random.Generator) -> Parameters:
        chosen = scattered(
            (rows.y / (rows.x[:, 0] + 1e-9))[:, None], rows.counts, self.components, rng
        )
        theta = (rows.y[chosen] + rng.uniform(0.3, 1.7, len(chosen))) / (rows.x[chosen, 0] + 2)
        return {"weight": rng.dirichlet(np.full(self.components, 5.0)), "theta": theta}

    def textbook_mode(self, rows: Rows, prior: bool) -> "CoinSteps":
        return CoinSteps(self, prior)


class CoinSteps(MixtureSteps):
    """The features are 1, heads and tails."""

    def __init__(self, lesson: CoinMixture, prior: bool) -> None:
        super().__init__(lesson, prior)
        self.tosses = prior * np.array([lesson.alpha - 1, lesson.beta - 1])

    def features(self, rows: Rows) -> Array:
        return np.array([np.ones(len(rows)), rows.y, rows.x[:, 0] - rows.y])

    def constant(self, rows: Rows) -> float:
        return float(rows.counts @ _log_choose(rows))

    def coefficients(self, state: Parameters) -> Array:
        sides = np.log(np.column_stack([state["theta"], 1 - state["theta"]]))
        # A finite stand-in for log 0 keeps 0 × log 0 at 0.
        return np.column_stack([self.log_weights(state), np.maximum(sides, -700)])

    def maximise(self, sums: Array) -> Parameters:
        heads, tails = (sums[:, 1:] + self.tosses).T
        return self.best_weights(sums) | {"theta": heads / (heads + tails)}

    def log_prior(self, state: Parameters) -> float:
        fit = xlogy(self.tosses[0], state["theta"]) + xlog1py(self.tosses[1], -state["theta"])
        return float(fit.sum()) + self.weight_log_prior(state)

    def nudges(self, state: Parameters, sums: Array) -> Array:
        return super().nudges(state, sums + np.append(self.extra, self.tosses))

    def on_edge(self, state: Parameters) -> Parameters | None:
        theta = state["theta"]
        near = np.minimum(theta, 1 - theta) < VANISHED
        return state | {"theta": np.where(near, np.round(theta), theta)} if near.any() else None


def _log_choose(rows: Rows) -> Array:
    trials = rows.x[:, 0]
    return np.asarray(gammaln(trials + 1) - gammaln(rows.y + 1) - gammaln(trials - rows.y + 1))
