"""Normal measurements with mean ȳ and sum of squares S, under the conjugate prior.

MLE        mu = ȳ, variance = S / n
posterior  κₙ = κ + n, mₙ = (κ m₀ + n ȳ) / κₙ, aₙ = a + n/2, bₙ = b + S/2 + κ n (ȳ − m₀)² / 2κₙ
MAP        mu = mₙ, variance = bₙ / (aₙ + 3/2)
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pointpost.common.errors import InputError
from pointpost.core.fit import Verdict
from pointpost.core.layout import Parameters, Variable
from pointpost.core.lesson import Lesson
from pointpost.core.settings import positive, real
from pointpost.core.solutions import ClosedForm, ExactPosterior
from pointpost.models.shared import marginals
from pointpost.models.shared.compression import gaussian_response
from pointpost.models.shared.scales import ROUNDING, mean, spread
from pointpost.tables.rows import REAL, Array, Needs, Rows, Schema

if TYPE_CHECKING:
    from pymc import Model


@dataclass(frozen=True)
class Normal(Lesson):
    name, title, family = "normal", "Normal measurements", "sample"
    example = Schema("simulated data", "y")

    m0: float = real()
    kappa: float = positive(0.01)
    a: float = positive(2.0)
    b: float = positive()

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        with pm.Model() as model:
            variance = pm.InverseGamma("variance", pm.Data("a", self.a), pm.Data("b", self.b))
            sigma = pm.Deterministic("sigma", pm.math.sqrt(variance))
            kappa = pm.Data("kappa", self.kappa)
            mu = pm.Normal("mu", pm.Data("m0", self.m0), sigma / pm.math.sqrt(kappa))
            pm.Normal("measurement", mu, sigma, observed=pm.Data("y", rows.y))
        return model

    def needs(self) -> Needs:
        return Needs(REAL)

    def variables(self) -> list[Variable]:
        return [Variable("mu"), Variable("variance"), Variable("sigma", derived=True)]

    def with_priors(self, rows: Rows | None) -> Self:
        if rows is None:
            return self.unless_set(m0=0.0, b=self.a)
        return self.unless_set(m0=float(mean(rows.y)), b=self.a * float(spread(rows.y)) ** 2)

    def priors(self) -> list[str]:
        return [
            f"variance ~ InverseGamma({self.a:g}, {self.b:.6g})",
            f"mu ~ Normal({self.m0:.8g}, √(variance / {self.kappa:g}))",
        ]

    def example_truth(self) -> Parameters:
        return {"mu": np.array(5.0), "variance": np.array(4.0)}

    def derive(self, p: Parameters) -> Parameters:
        return p | {"sigma": np.sqrt(p["variance"])}

    def underive(self, given: dict[str, Array]) -> dict[str, Array]:
        if "sigma" not in given:
            return given
        variance = given["sigma"] * np.abs(given["sigma"])
        if not np.allclose(given.get("variance", variance), variance, rtol=1e-4, atol=0):
            raise InputError("sigma and variance disagree. Give one of them.")
        return {"variance": variance} | given

    def outside_support(self, p: Parameters) -> str | None:
        return None if np.all(p["variance"] > 0) else "variance and sigma must be greater than 0"

    def simulate(self, p: Parameters, x: Array, rng: np.random.Generator) -> Rows:
        return Rows(rng.normal(p["mu"], np.sqrt(p["variance"]), len(x)), x)

    def log_density(self, p: Parameters, rows: Rows) -> Array:
        mu, variance = np.asarray(p["mu"])[..., None], np.asarray(p["variance"])[..., None]
        return np.asarray(-((rows.y - mu) ** 2) / (2 * variance) - np.log(2 * np.pi * variance) / 2)

    def compress(self, rows: Rows) -> Rows:
        return gaussian_response(rows)

    def why_no_mle(self, rows: Rows) -> Verdict | None:
        n, average, squares = _moments(rows)
        if np.sqrt(squares / n) > ROUNDING / 10 * abs(average):
            return None
        reason = (
            "The values have no spread, so the likelihood grows without limit as sigma shrinks."
        )
        return Verdict("no-maximum", reason)

    def textbook_mode(self, rows: Rows, prior: bool) -> ClosedForm:
        if prior:
            count, mu, a, b = self._updated(rows)
            half = a + 1.5
        elif flaw := self.why_no_mle(rows):
            return ClosedForm(None, verdict=flaw)
        else:
            count, mu, squares = _moments(rows)
            half, b = count / 2, squares / 2
        variance = np.array(b / half)
        sd = {"mu": np.sqrt(variance / count), "variance": variance / np.sqrt(half)}
        return ClosedForm(
            {"mu": np.array(mu), "variance": variance}, sd | {"sigma": np.sqrt(variance / half) / 2}
        )

    def textbook_posterior(self, rows: Rows) -> ExactPosterior:
        kappa, m, a, b = self._updated(rows)

        def draw(rng: np.random.Generator, draws: int) -> Parameters:
            variance = b / rng.gamma(a, size=draws)
            return {"mu": rng.normal(m, np.sqrt(variance / kappa)), "variance": variance}

        known = {
            "mu": marginals.student(2 * a, m, np.sqrt(b / (a * kappa))),
            "variance": marginals.inverse_gamma(a, b),
            "sigma": marginals.root_inverse_gamma(a, b),
        }
        return ExactPosterior(draw, known)

    def _updated(self, rows: Rows) -> tuple[float, float, float, float]:
        n, average, squares = _moments(rows)
        kappa, gap = self.kappa + n, average - self.m0
        b = self.b + squares / 2 + self.kappa * n * gap**2 / (2 * kappa)
        return kappa, average - self.kappa * gap / kappa, self.a + n / 2, b


def _moments(rows: Rows) -> tuple[float, float, float]:
    average = float(mean(rows.y, rows.counts))
    return float(rows.counts.sum()), average, float(rows.counts @ (rows.y - average) ** 2)
