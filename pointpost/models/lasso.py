"""Linear regression with Laplace priors on the weights.

Given sigma, the MAP is the lasso with λ = sigma² / prior_scale, and some of its weights are
exactly zero. No draw from the posterior has any.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pointpost.core.layout import Parameters
from pointpost.core.settings import positive
from pointpost.core.solutions import ClosedForm, L1Penalised
from pointpost.models.shared.linear import WIDTH
from pointpost.models.shared.regression import Regression
from pointpost.models.shared.scales import shown
from pointpost.tables.rows import Array, Rows, Schema

if TYPE_CHECKING:
    from pymc import Model

COLUMNS = ("x1", "x2", "x3", "x4", "x5", "x6")


@dataclass(frozen=True)
class Lasso(Regression):
    name, title = "lasso", "Lasso regression"
    example = Schema("simulated data", "y", features=COLUMNS, columns=COLUMNS)

    prior_scale: Any = positive(each=True)

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        from pointpost.models.shared.distributions import intercept_of, sigma_of

        with pm.Model(coords=self.coords) as model:
            scale = pm.Data("prior_scale", self.by_column("prior_scale"))
            w = pm.Laplace("w", 0, scale, dims="feature")
            intercept = intercept_of(self, w)  # Normal, at the centre of the predictors
            sigma = sigma_of(self)  # fixed, or sigma² ~ InverseGamma(a, b)
            line = intercept + pm.Data("x", rows.x) @ w
            pm.Normal("response", line, sigma, observed=pm.Data("y", rows.y))
        return model

    def with_priors(self, rows: Rows | None) -> Self:
        """The default scale shares the response's variance out among the columns."""
        settings, weight_sd = self.default_priors(rows)
        scale = weight_sd / WIDTH / np.sqrt(2 * len(weight_sd)) if rows else 0.15
        return self.unless_set(prior_scale=scale, **settings)

    def priors(self) -> list[str]:
        return [f"w ~ Laplace(0, {shown(self.by_column('prior_scale'))})"] * bool(
            self.schema.columns
        ) + self.other_priors()

    def example_truth(self) -> Parameters:
        return super().example_truth() | {
            "w": np.resize([1.5, -0.75, 0, 0, 0, 0], len(self.schema.columns))
        }

    def penalty(self, w: Array) -> float:
        return float((np.abs(w) / self.by_column("prior_scale")).sum())

    def textbook_mode(self, rows: Rows, prior: bool) -> ClosedForm | L1Penalised:
        if not prior:
            return self.least_squares(rows)
        (x, y), n = self.weighted(rows), rows.counts.sum()
        penalty = np.concatenate([[0.0] * self.intercept, 1 / self.by_column("prior_scale")])
        precision = (penalty == 0) / self.intercept_sd**2

        def squares(c: Array) -> float:
            return float(((y - x @ c) ** 2).sum())

        def variance(c: Array) -> float:
            return self.best_variance(squares(c), n)

        def objective(c: Array) -> float:
            fit = self.noise_log_density(squares(c), n, variance(c))
            return float(fit - penalty @ np.abs(c) - precision @ c**2 / 2)

        def finish(c: Array) -> tuple[Parameters, Parameters]:
            free = (c != 0) | (penalty == 0)  # a weight held at zero has no standard error
            stacked = np.vstack([x / np.sqrt(variance(c)), np.diag(np.sqrt(precision))])[:, free]
            lengths = np.linalg.norm(stacked, axis=0)
            inverse = np.linalg.pinv(np.linalg.qr(stacked / lengths, mode="r"), rtol=0)
            inverse_root = np.eye(len(c))[:, free] / lengths @ inverse
            return self.with_errors(
                c, variance(c), n + 2 * self.a + 1, inverse_root, (y - x @ c) @ x
            )

        return L1Penalised(x, y, penalty, precision, variance, objective, finish)
