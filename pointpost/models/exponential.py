"""Waiting times: n of them with total T, under a Gamma(α, β) prior on the rate.

MLE        n / T
MAP        (n + α − 1) / (T + β)
posterior  Gamma(n + α, T + β)
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pointpost.core.fit import Verdict
from pointpost.core.layout import Parameters, Variable
from pointpost.core.lesson import Lesson
from pointpost.core.settings import positive
from pointpost.core.solutions import ClosedForm, ExactPosterior
from pointpost.models.shared import marginals
from pointpost.tables.rows import NON_NEGATIVE, Array, Needs, Rows, Schema

if TYPE_CHECKING:
    from pymc import Model


@dataclass(frozen=True)
class Exponential(Lesson):
    name, title, family = "exponential", "Waiting times", "sample"
    example = Schema("simulated data", "wait")

    alpha: float = positive(2.0)
    beta: float = positive()

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        with pm.Model() as model:
            rate = pm.Gamma("rate", pm.Data("alpha", self.alpha), pm.Data("beta", self.beta))
            pm.Exponential("wait", rate, observed=pm.Data("y", rows.y))
        return model

    def needs(self) -> Needs:
        return Needs(NON_NEGATIVE)

    def variables(self) -> list[Variable]:
        return [Variable("rate")]

    def with_priors(self, rows: Rows | None) -> Self:
        return self.unless_set(beta=1.0 if rows is None else self.alpha * (rows.y.mean() or 1.0))

    def priors(self) -> list[str]:
        return [f"rate ~ Gamma({self.alpha:g}, {self.beta:.6g})"]

    def example_truth(self) -> Parameters:
        return {"rate": np.array(1.5)}

    def outside_support(self, p: Parameters) -> str | None:
        return None if np.all(p["rate"] > 0) else "rate must be greater than 0"

    def simulate(self, p: Parameters, x: Array, rng: np.random.Generator) -> Rows:
        return Rows(rng.exponential(1 / p["rate"], len(x)), x)

    def log_density(self, p: Parameters, rows: Rows) -> Array:
        rate = np.asarray(p["rate"])[..., None]
        return np.asarray(np.log(rate) - rate * rows.y)

    def compress(self, rows: Rows) -> Rows:
        n, total = _totals(rows)
        return Rows(np.array([total / n]), np.empty((1, 0)), np.array([n]))

    def why_no_mle(self, rows: Rows) -> Verdict | None:
        reason = "Every wait is 0, so the likelihood grows without limit with the rate."
        return None if rows.y.any() else Verdict("no-maximum", reason)

    def textbook_mode(self, rows: Rows, prior: bool) -> ClosedForm:
        n, total = _totals(rows)
        if prior:
            n, total = n + self.alpha - 1, total + self.beta
        elif flaw := self.why_no_mle(rows):
            return ClosedForm(None, verdict=flaw)
        return ClosedForm({"rate": np.array(n / total)}, {"rate": np.sqrt(n) / total})

    def textbook_posterior(self, rows: Rows) -> ExactPosterior:
        n, total = _totals(rows)
        shape, rate = n + self.alpha, total + self.beta
        return ExactPosterior(
            lambda rng, draws: {"rate": rng.gamma(shape, 1 / rate, draws)},
            {"rate": marginals.gamma(shape, rate)},
        )


def _totals(rows: Rows) -> tuple[float, float]:
    return float(rows.counts.sum()), float(rows.counts @ rows.y)
