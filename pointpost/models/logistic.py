"""Logistic regression: P(second class) = sigmoid(intercept + x·w), with Gaussian priors.

There is no closed form. Where a line separates the classes there is no MLE either.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pointpost.core.layout import Parameters, Variable
from pointpost.models.shared.classes import LinearClassifier
from pointpost.tables.rows import Array, Needs, Rows, Schema

if TYPE_CHECKING:
    from pymc import Model


@dataclass(frozen=True)
class Logistic(LinearClassifier):
    name, title = "logistic", "Logistic regression"
    example = Schema("simulated data", "y", (0, 1), ("x1", "x2"), columns=("x1", "x2"))

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        from pointpost.models.shared.distributions import intercept_of

        with pm.Model(coords=self.coords) as model:
            w = pm.Normal("w", 0, pm.Data("prior_sd", self.by_column("prior_sd")), dims="feature")
            intercept = intercept_of(self, w)  # Normal, at the centre of the predictors
            score = intercept + pm.Data("x", rows.x) @ w
            pm.Bernoulli("label", logit_p=score, observed=pm.Data("y", rows.y))
        return model

    def needs(self) -> Needs:
        return Needs("binary", "predictors")

    def variables(self) -> list[Variable]:
        return [
            *[Variable("intercept")] * self.intercept,
            Variable("w", ("feature",), (self.schema.columns,)),
        ]

    def example_truth(self) -> Parameters:
        return {"intercept": np.array(0.5), "w": np.resize([1.5, -1.0], len(self.schema.columns))}

    def scores(self, p: Parameters, x: Array) -> Array:
        return super().scores(p, x)[..., None, :]
