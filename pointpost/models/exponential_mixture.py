"""Waiting times from several exponentials, without knowing which made each.

E step  r[k] ∝ weight[k] rate[k] exp(−rate[k] wait)
M step  rate[k] = (Σ r[k] + α − 1) / (Σ r[k] wait + β)
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pointpost.core.fit import Verdict
from pointpost.core.layout import Parameters, Variable
from pointpost.core.settings import at_least_one, positive
from pointpost.models.shared.compression import repeats
from pointpost.models.shared.mixtures import Mixture, MixtureSteps, scattered
from pointpost.tables.rows import NON_NEGATIVE, Array, Needs, Rows, Schema

if TYPE_CHECKING:
    from pymc import Model

COLLAPSED = 1e6  # a rate this far above one over the shortest wait explains only the zeros


@dataclass(frozen=True)
class ExponentialMixture(Mixture):
    name, title = "exponential-mixture", "A mixture of waiting times"
    example = Schema("simulated data", "wait")
    exchangeable = ("rate", "weight")

    alpha: float = at_least_one(2.0)
    beta: float = positive()

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        from pointpost.models.shared.distributions import weight_of

        with pm.Model(coords=self.coords) as model:
            weight = weight_of(self)  # Dirichlet(concentration)
            alpha, beta = pm.Data("alpha", self.alpha), pm.Data("beta", self.beta)
            rate = pm.Gamma("rate", alpha, beta, dims="component")
            pm.Mixture("wait", weight, pm.Exponential.dist(rate), observed=pm.Data("y", rows.y))
        return model

    def needs(self) -> Needs:
        return Needs(NON_NEGATIVE)

    def variables(self) -> list[Variable]:
        return [*self.weight_variables(), Variable("rate", ("component",), (self.names,))]

    def with_priors(self, rows: Rows | None) -> Self:
        """β acts as one more wait in each component, so it follows the short waits."""
        return self.unless_set(
            beta=1.0 if rows is None else float(np.quantile(_positive(rows), 0.25))
        )

    def priors(self) -> list[str]:
        return [*self.weight_priors(), f"rate ~ Gamma({self.alpha:g}, {self.beta:.6g})"]

    def example_truth(self) -> Parameters:
        return {"weight": self.example_weights(), "rate": 0.4 * 10.0 ** np.arange(self.components)}

    def outside_support(self, p: Parameters) -> str | None:
        return None if np.all(p["rate"] > 0) else "rate must be greater than 0"

    def simulate(self, p: Parameters, x: Array, rng: np.random.Generator) -> Rows:
        return Rows(rng.exponential(1 / p["rate"][self.pick(p, len(x), rng)]), x)

    def each_log_density(self, p: Parameters, rows: Rows) -> Array:
        rate = p["rate"][..., None]
        return np.asarray(np.log(rate) - rate * rows.y)

    def compress(self, rows: Rows) -> Rows:
        return repeats(rows)

    def random_start(self, rows: Rows, rng: np.random.Generator) -> Parameters:
        logs = np.log(_positive(rows))
        chosen = logs[scattered(logs[:, None], np.ones(len(logs)), self.components, rng)]
        rate = np.exp(-chosen + rng.normal(0, 0.2, len(chosen)))
        return {"weight": rng.dirichlet(np.full(self.components, 5.0)), "rate": rate}

    def why_no_mle(self, rows: Rows) -> Verdict | None:
        reason = "Every wait is 0, so the likelihood grows without limit with the rates."
        return None if rows.y.any() else Verdict("no-maximum", reason)

    def textbook_mode(self, rows: Rows, prior: bool) -> "ExponentialSteps":
        return ExponentialSteps(self, prior, _positive(rows))


class ExponentialSteps(MixtureSteps):
    """The features are 1 and the wait, in units of the mean wait."""

    def __init__(self, lesson: ExponentialMixture, prior: bool, waits: Array) -> None:
        super().__init__(lesson, prior)
        self.unit = waits.mean()
        self.fastest = np.inf if prior else COLLAPSED * self.unit / waits.min()
        self.events, self.time = prior * (lesson.alpha - 1), prior * lesson.beta / self.unit

    def features(self, rows: Rows) -> Array:
        return np.array([np.ones(len(rows)), rows.y / self.unit])

    def constant(self, rows: Rows) -> float:
        return float(-rows.counts.sum() * np.log(self.unit))

    def coefficients(self, state: Parameters) -> Array:
        rate = np.where(state["rate"] < self.fastest, state["rate"], np.nan)
        return np.column_stack([self.log_weights(state) + np.log(rate), -rate])

    def maximise(self, sums: Array) -> Parameters:
        return self.best_weights(sums) | {
            "rate": (sums[:, 0] + self.events) / (sums[:, 1] + self.time)
        }

    def log_prior(self, state: Parameters) -> float:
        fit = self.events * np.log(state["rate"]) - self.time * state["rate"]
        return float(fit.sum()) + self.weight_log_prior(state)

    def nudges(self, state: Parameters, sums: Array) -> Array:
        return super().nudges(state, sums + np.array([self.events, self.time]))

    def inward(self, parameters: Parameters) -> Parameters:
        return parameters | {"rate": parameters["rate"] * self.unit}

    def outward(self, state: Parameters) -> Parameters:
        return state | {"rate": state["rate"] / self.unit}


def _positive(rows: Rows) -> Array:
    return rows.y[rows.y > 0] if rows.y.any() else np.ones(1)
