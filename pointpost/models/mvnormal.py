"""Several columns from one multivariate Gaussian, under the normal-inverse-Wishart prior.

The MLE is the sample mean and the scatter over n. `shared/wishart.py` has the posterior.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pointpost.core.fit import Verdict
from pointpost.core.layout import Parameters, Variable
from pointpost.core.solutions import ClosedForm, ExactPosterior
from pointpost.models.shared import gaussians
from pointpost.models.shared.compression import gaussian_groups
from pointpost.models.shared.scales import mean
from pointpost.models.shared.wishart import Moments, WishartLesson
from pointpost.tables.rows import Array, Needs, Rows, Schema

if TYPE_CHECKING:
    from pymc import Model


@dataclass(frozen=True)
class MvNormal(WishartLesson):
    name, title, family = "mvnormal", "A multivariate Gaussian", "gaussian"
    example = Schema("simulated data", features=("x1", "x2"), columns=("x1", "x2"))

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        from pointpost.models.shared.covariance import gaussian_mean, gaussian_rows, inverse_wishart

        with pm.Model(coords=self.coords) as model:
            nu, scale = pm.Data("nu", self.nu), pm.Data("scale", self.scale_matrix())
            m0, kappa = pm.Data("m0", self.by_column("m0")), pm.Data("kappa", self.kappa)
            cov = inverse_wishart("cov", nu, scale, dims=("column", "other"))
            mu = gaussian_mean("mu", m0, cov, kappa, dims=("column",))
            gaussian_rows("row", mu, cov, observed=pm.Data("x", rows.x))
        return model

    def needs(self) -> Needs:
        return Needs(None, "measurements")

    def variables(self) -> list[Variable]:
        return self.gaussian_variables()

    def with_priors(self, rows: Rows | None) -> Self:
        x = rows.x if rows else None
        return self.unless_set(**self.default_priors(x, None if x is None else x - mean(x)))

    def priors(self) -> list[str]:
        return self.wishart_priors()

    def example_truth(self) -> Parameters:
        return {"mu": np.resize([1.0, -1.0], self.order), "cov": 0.6 + 0.4 * np.eye(self.order)}

    def simulate(self, p: Parameters, x: Array, rng: np.random.Generator) -> Rows:
        y = np.zeros(len(x))
        return Rows(y, gaussians.draw_rows(p["mu"][None], p["cov"], y, rng))

    def log_density(self, p: Parameters, rows: Rows) -> Array:
        return gaussians.log_density(rows.x, p["mu"], p["cov"])

    def compress(self, rows: Rows) -> Rows:
        return gaussian_groups(rows)

    def why_no_mle(self, rows: Rows) -> Verdict | None:
        return self.singular(self.belief(prior=False).after(Moments.of(rows, 1)), [""])

    def textbook_mode(self, rows: Rows, prior: bool) -> ClosedForm:
        if not prior and (flaw := self.why_no_mle(rows)):
            return ClosedForm(None, verdict=flaw)
        estimate, sd = self.belief(prior).after(Moments.of(rows, 1)).mode(prior)
        return ClosedForm(_only(estimate, 0), _only(sd, 0))

    def textbook_posterior(self, rows: Rows) -> ExactPosterior:
        belief = self.belief().after(Moments.of(rows, 1))
        return ExactPosterior(
            lambda rng, draws: _only(belief.draw(rng, draws), 1), belief.marginals()
        )


def _only(p: Parameters, axis: int) -> Parameters:
    """Without the axis over groups, of which there is one."""
    return {name: values.squeeze(axis) for name, values in p.items()}
