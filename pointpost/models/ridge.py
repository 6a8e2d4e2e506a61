"""Linear regression with Gaussian priors on the weights.

Given sigma, the MAP and the posterior mean are both ridge regression with λ = sigma² / prior_sd².
With sigma free, the MAP alternates between it and the weights, and the posterior is a
one-dimensional integral over it.
"""

from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pointpost.core.fit import Verdict
from pointpost.core.layout import Parameters
from pointpost.core.settings import positive
from pointpost.core.solutions import SOLVED, ClosedForm, ExactPosterior
from pointpost.models.shared import marginals
from pointpost.models.shared.regression import Regression, solve_by_qr
from pointpost.models.shared.scales import shown
from pointpost.tables.rows import Array, Rows

if TYPE_CHECKING:
    from pymc import Model

ROUNDS = 5_000
NODE_SPACING = 0.5  # of log sigma's sd: the trapezoid rule is then exact to rounding
NEGLIGIBLE = 25.0  # fall in log density at which the integral over sigma stops


@dataclass(frozen=True)
class Ridge(Regression):
    name, title = "ridge", "Ridge regression"

    prior_sd: Any = positive(each=True)

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        from pointpost.models.shared.distributions import intercept_of, sigma_of

        with pm.Model(coords=self.coords) as model:
            w = pm.Normal("w", 0, pm.Data("prior_sd", self.by_column("prior_sd")), dims="feature")
            intercept = intercept_of(self, w)  # Normal, at the centre of the predictors
            sigma = sigma_of(self)  # fixed, or sigma² ~ InverseGamma(a, b)
            line = intercept + pm.Data("x", rows.x) @ w
            pm.Normal("response", line, sigma, observed=pm.Data("y", rows.y))
        return model

    def with_priors(self, rows: Rows | None) -> Self:
        settings, weight_sd = self.default_priors(rows)
        return self.unless_set(prior_sd=weight_sd, **settings)

    def priors(self) -> list[str]:
        return [f"w ~ Normal(0, {shown(self.by_column('prior_sd'))})"] * bool(
            self.schema.columns
        ) + self.other_priors()

    def penalty(self, w: Array) -> float:
        return float(((w / self.by_column("prior_sd")) ** 2).sum() / 2)

    def textbook_mode(self, rows: Rows, prior: bool) -> ClosedForm:
        if not prior:
            return self.least_squares(rows)
        (x, y), n = self.weighted(rows), rows.counts.sum()
        _, variance, settled = max(self._hills(x, y, n))
        c, inverse_root, _ = self._given(x, y, variance)
        unsettled = Verdict(
            "not-converged", "Alternating between sigma and the weights did not settle."
        )
        mode = self.with_errors(c, variance, n + 2 * self.a + 1, inverse_root, (y - x @ c) @ x)
        return ClosedForm(
            *mode, SOLVED if settled else unsettled, "QR" if self.sigma else "iterated QR"
        )

    def textbook_posterior(self, rows: Rows) -> ExactPosterior:
        (x, y), basis = self.weighted(rows), self.uncentre()
        nodes = self._nodes(x, y, rows.counts.sum())
        logs, heights, means, sds = (np.array(column) for column in zip(*nodes, strict=True))
        shares = np.exp(heights - heights.max())
        shares /= shares.sum()
        quantile = _quantile_function(logs, shares)

        def draw(rng: np.random.Generator, draws: int) -> Parameters:
            log_sigma = quantile(rng.random(draws))
            nearest = np.abs(log_sigma[:, None] - logs).argmin(axis=1)
            c = rng.standard_normal((draws, len(basis)))
            for i in np.unique(nearest):
                root = basis @ self._given(x, y, np.exp(2 * logs[i]))[1]
                c[nearest == i] = means[i] + c[nearest == i] @ root.T
            return self.parameters(c, np.exp(log_sigma))

        sigma = shares @ np.exp(logs)
        noise = marginals.summary(
            sigma, shares @ (np.exp(logs) - sigma) ** 2, lambda q: np.exp(quantile(q))
        )
        known = self.parameters(marginals.normal_mixture(shares, means, sds), noise, shift=False)
        known["intercept"] = known["intercept"] + self.intercept_mean * np.array([1, 0, 1, 1])
        return ExactPosterior(draw, known, "closed form" if self.sigma else "quadrature")

    def _given(self, x: Array, y: Array, variance: float) -> tuple[Array, Array, float]:
        """The Gaussian posterior given the variance. The prior adds one row a coefficient."""
        sd = np.concatenate([[self.intercept_sd] * self.intercept, self.by_column("prior_sd")])
        scale = variance**-0.5
        return solve_by_qr(
            np.vstack([x * scale, np.diag(1 / sd)]), np.concatenate([y * scale, 0 * sd])
        )

    def _hills(self, x: Array, y: Array, n: float) -> list[tuple[float, float, bool]]:
        """(height, variance, settled), climbing from no noise and from nothing but noise."""
        hills = []
        for squares in (0.0, float(y @ y)):
            variance, settled = self.best_variance(squares, n), False
            for _ in range(ROUNDS):
                c, _, penalised = self._given(x, y, variance)
                previous, variance = (
                    variance,
                    self.best_variance(float(((y - x @ c) ** 2).sum()), n),
                )
                if settled := abs(variance - previous) <= 1e-11 * variance:
                    break
            hills.append(
                (self.noise_log_density(penalised * variance, n, variance), variance, settled)
            )
        return hills

    def _nodes(self, x: Array, y: Array, n: float) -> list[tuple[float, float, Array, Array]]:
        """Evenly spaced (log sigma, its log density, the coefficients' means and sds)."""
        basis, spacing = self.uncentre(), NODE_SPACING / np.sqrt(2 * n + 4 * self.a)

        def node(log_sigma: float) -> tuple[float, float, Array, Array]:
            variance = np.exp(2 * log_sigma)
            c, inverse_root, penalised = self._given(x, y, variance)
            height = self.noise_log_density(penalised * variance, n, variance) + log_sigma
            height += np.log(np.abs(inverse_root.diagonal())).sum()
            return log_sigma, height, basis @ c, np.linalg.norm(basis @ inverse_root, axis=1)

        if self.sigma:
            return [node(np.log(self.sigma))]
        nodes: dict[int, tuple[float, float, Array, Array]] = {}
        top = -np.inf
        for _, variance, _ in sorted(self._hills(x, y, n), reverse=True):
            first = round(np.log(variance) / 2 / spacing)
            for direction in (1, -1):
                for i in count(first, direction):
                    nodes[i] = nodes.get(i) or node(i * spacing)
                    top = max(top, nodes[i][1])
                    # The extra allowance on the right keeps sigma's second moment accurate.
                    if not nodes[i][1] > top - NEGLIGIBLE - min(
                        2 * max(i - first, 0) * spacing, 50
                    ):
                        break
        return [nodes[i] for i in sorted(nodes)]


def _quantile_function(logs: Array, shares: Array) -> Any:
    """Of log sigma, from its density at the nodes."""
    from scipy.interpolate import CubicSpline

    if len(logs) == 1:
        return lambda q: np.full(np.shape(q), logs[0])
    fine = np.interp(np.arange(40 * len(logs) - 39) / 40, np.arange(len(logs)), logs)
    density = np.exp(np.minimum(CubicSpline(logs, np.log(shares + 1e-30))(fine), 0))
    mass = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
    return lambda q: np.interp(q, mass / mass[-1], fine)
