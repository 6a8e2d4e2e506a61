"""A coin: k heads in n tosses, under a Beta(α, β) prior.

MLE        k / n
MAP        (k + α − 1) / (n + α + β − 2)
posterior  Beta(k + α, n − k + β)
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import xlog1py, xlogy

from pointpost.core.fit import Verdict
from pointpost.core.layout import Parameters, Variable
from pointpost.core.lesson import Lesson
from pointpost.core.settings import positive
from pointpost.core.solutions import ClosedForm, ExactPosterior
from pointpost.models.shared import marginals
from pointpost.tables.rows import Array, Needs, Rows, Schema

if TYPE_CHECKING:
    from pymc import Model


@dataclass(frozen=True)
class Bernoulli(Lesson):
    name, title, family = "bernoulli", "A coin", "sample"
    example = Schema("simulated data", "toss", classes=(0, 1))

    alpha: float = positive(2.0)
    beta: float = positive(2.0)

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        with pm.Model() as model:
            theta = pm.Beta("theta", pm.Data("alpha", self.alpha), pm.Data("beta", self.beta))
            pm.Bernoulli("toss", theta, observed=pm.Data("y", rows.y))
        return model

    def needs(self) -> Needs:
        return Needs("toss")

    def variables(self) -> list[Variable]:
        return [Variable("theta")]

    def priors(self) -> list[str]:
        return [f"theta ~ Beta({self.alpha:g}, {self.beta:g})"]

    def example_truth(self) -> Parameters:
        return {"theta": np.array(0.7)}

    def outside_support(self, p: Parameters) -> str | None:
        return None if np.all(np.abs(p["theta"] - 0.5) <= 0.5) else "theta must lie from 0 to 1"

    def simulate(self, p: Parameters, x: Array, rng: np.random.Generator) -> Rows:
        return Rows((rng.random(len(x)) < p["theta"]).astype(float), x)

    def log_density(self, p: Parameters, rows: Rows) -> Array:
        theta = np.asarray(p["theta"])[..., None]
        return np.asarray(xlogy(rows.y, theta) + xlog1py(1 - rows.y, -theta))

    def compress(self, rows: Rows) -> Rows:
        counts = np.array(_tally(rows))
        return Rows(np.array([1.0, 0.0]), np.empty((2, 0)), counts).take(counts > 0)

    def textbook_mode(self, rows: Rows, prior: bool) -> ClosedForm:
        heads, tails = _tally(rows)
        if prior:
            heads, tails = heads + self.alpha - 1, tails + self.beta - 1
        if min(heads, tails) < 0:
            reason = "With α or β below 1, the posterior density is infinite at one end."
            return ClosedForm(None, verdict=Verdict("no-maximum", reason))
        theta = np.array(heads / (heads + tails))
        if min(heads, tails) == 0:
            reason = "Every toss fell the same way, so the maximum is at the edge of theta's range."
            return ClosedForm({"theta": theta}, verdict=Verdict("boundary", reason))
        return ClosedForm(
            {"theta": theta}, {"theta": np.sqrt(theta * (1 - theta) / (heads + tails))}
        )

    def textbook_posterior(self, rows: Rows) -> ExactPosterior:
        heads, tails = _tally(rows)
        a, b = heads + self.alpha, tails + self.beta
        return ExactPosterior(
            lambda rng, draws: {"theta": rng.beta(a, b, draws)}, {"theta": marginals.beta(a, b)}
        )


def _tally(rows: Rows) -> tuple[float, float]:
    heads = float(rows.counts @ rows.y)
    return heads, float(rows.counts.sum()) - heads
