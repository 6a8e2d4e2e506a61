"""Softmax regression: P(class) ∝ exp(intercept[class] + x·w[class]), with Gaussian priors.

Adding the same to every score changes nothing, so the first class is the base, with score 0.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pointpost.core.layout import Parameters, Variable
from pointpost.models.shared.classes import LinearClassifier
from pointpost.tables.rows import Needs, Rows, Schema

if TYPE_CHECKING:
    from pymc import Model


@dataclass(frozen=True)
class Softmax(LinearClassifier):
    name, title = "softmax", "Softmax regression"
    example = Schema("simulated data", "y", ("a", "b", "c"), ("x1", "x2"), columns=("x1", "x2"))
    example_rows = 150

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        from pointpost.models.shared.distributions import intercept_of, softmax

        with pm.Model(coords=self.coords) as model:
            prior_sd = pm.Data("prior_sd", self.by_column("prior_sd"))
            w = pm.Normal("w", 0, prior_sd, dims=("class", "feature"))
            intercept = intercept_of(self, w, dims="class")  # Normal, at the predictors' centre
            scores = intercept[..., None] + w @ pm.Data("x", rows.x).T
            softmax(
                "label", scores, classes=len(self.schema.classes), observed=pm.Data("y", rows.y)
            )
        return model

    def needs(self) -> Needs:
        return Needs("class", "predictors")

    def variables(self) -> list[Variable]:
        others = tuple(map(str, self.schema.classes[1:]))
        w = Variable("w", ("class", "feature"), (others, self.schema.columns))
        return [*[Variable("intercept", ("class",), (others,))] * self.intercept, w]

    def example_truth(self) -> Parameters:
        others, columns = (
            np.arange(len(self.schema.classes) - 1),
            np.arange(len(self.schema.columns)),
        )
        return {
            "intercept": 0.25 * (-1.0) ** others,
            "w": np.round(2 * np.cos(1.5 * others[:, None] - 1.9 * columns), 1),
        }
