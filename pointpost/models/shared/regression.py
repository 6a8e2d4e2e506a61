"""Linear regression with Gaussian noise: all that ridge and lasso share, least squares included."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from pointpost.core.fit import Verdict
from pointpost.core.layout import Parameters, Variable
from pointpost.core.settings import positive
from pointpost.core.solutions import ClosedForm
from pointpost.models.shared.compression import gaussian_response
from pointpost.models.shared.linear import DEPENDENT, WIDTH, Linear
from pointpost.models.shared.scales import ROUNDING, mean, spread
from pointpost.tables.rows import REAL, Array, Needs, Rows, Schema

CONFLICT = 1 / 8  # a penalty on least squares of less than this a row makes no second hill


@dataclass(frozen=True)
class Regression(Linear):
    """With `sigma` unset, sigma² ~ InverseGamma(a, b)."""

    family = "regression"
    example = Schema("simulated data", "y", features=("x1", "x2"), columns=("x1", "x2"))

    sigma: float | None = positive()
    a: float = positive(2.0)
    b: float = positive()

    def needs(self) -> Needs:
        return Needs(REAL, "predictors")

    def variables(self) -> list[Variable]:
        w = Variable("w", ("feature",), (self.schema.columns,))
        return [
            *[Variable("intercept")] * self.intercept,
            w,
            *[Variable("sigma")] * (not self.sigma),
        ]

    def default_priors(self, rows: Rows | None) -> tuple[dict[str, Any], Array]:
        """The settings for the intercept and the noise, and a prior sd for each weight."""
        centre, scale = self.column_scales(rows)
        level, size, noise = 0.0, 2.0, 1.0
        if rows is not None:
            level = float(mean(rows.y)) * self.intercept
            size = float(spread(rows.y, level))
            noise = self._residual_sd(rows, centre, level) or size / 10
        settings = {"centre": centre, "intercept_mean": level, "intercept_sd": WIDTH * size}
        return settings | {"b": self.a * noise**2}, WIDTH * size / scale

    def other_priors(self) -> list[str]:
        noise = (
            f"sigma = {self.sigma:g}, fixed"
            if self.sigma
            else f"sigma² ~ InverseGamma({self.a:g}, {self.b:.6g})"
        )
        return [*self.intercept_prior(), noise]

    def example_truth(self) -> Parameters:
        w = np.resize([2.0, -0.5, 0.0, 1.0], len(self.schema.columns))
        return {"intercept": np.array(1.0), "w": w, "sigma": np.array(1.0)}

    def outside_support(self, p: Parameters) -> str | None:
        return None if np.all(p.get("sigma", 1) > 0) else "sigma must be greater than 0"

    def outputs(self) -> tuple[Any, ...]:
        return (self.schema.response,)

    def predict(self, p: Parameters, rows: Rows) -> Array:
        level = np.asarray(p["intercept"] if self.intercept else 0.0)
        return np.asarray(level[..., None] + p["w"] @ rows.x.T)[..., None]

    def average(self, p: Parameters, rows: Rows) -> Array:
        return self.predict({name: draws.mean(axis=0) for name, draws in p.items()}, rows)

    def simulate(self, p: Parameters, x: Array, rng: np.random.Generator) -> Rows:
        line = self.predict(p, Rows(x[:, :0], x))[:, 0]
        return Rows(rng.normal(line, self.sigma or p["sigma"]), x)

    def log_density(self, p: Parameters, rows: Rows) -> Array:
        sigma = np.asarray(self.sigma or p["sigma"])[..., None]
        z = (rows.y - self.predict(p, rows)[..., 0]) / sigma
        return np.asarray(-(z**2) / 2 - np.log(sigma * np.sqrt(2 * np.pi)))

    def compress(self, rows: Rows) -> Rows:
        return gaussian_response(rows)

    def weighted(self, rows: Rows) -> tuple[Array, Array]:
        """The design and the response about the intercept's prior mean, as unweighted rows."""
        root = np.sqrt(rows.counts)
        return self.design(rows.x) * root[:, None], (
            rows.y - self.intercept_mean * self.intercept
        ) * root

    def parameters(self, c: Array, sigma: Array | float, *, shift: bool = True) -> Parameters:
        """From intercept and weights (..., k), the intercept measured from its prior mean."""
        level = c[..., 0] + self.intercept_mean * shift if self.intercept else np.array(0.0)
        return {"intercept": level, "w": c[..., self.intercept :], "sigma": np.asarray(sigma)}

    def best_variance(self, squares: float, n: float) -> float:
        """The noise variance at the mode in sigma, given the residual sum of squares."""
        return self.sigma**2 if self.sigma else (squares + 2 * self.b) / (n + 2 * self.a + 1)

    def noise_log_density(self, squares: float, n: float, variance: float) -> float:
        """The log-likelihood and sigma's log prior, up to a constant."""
        if self.sigma:
            return -squares / (2 * variance)
        return float(
            -(squares + 2 * self.b) / (2 * variance) - (n + 2 * self.a + 1) * np.log(variance) / 2
        )

    def with_errors(
        self, c: Array, variance: float, count: float, inverse_root: Array, pull: Array
    ) -> tuple[Parameters, Parameters]:
        """The mode and its standard errors.

        Given sigma, c has covariance `inverse_root` times its transpose. `pull` is Xᵀr, which
        ties c to sigma, and `count` is the power of 1/sigma in the density.
        """
        basis, sigma = self.uncentre(), np.sqrt(variance)
        tie = 2 * pull @ inverse_root / sigma**3
        sigma_variance = 0.0 if self.sigma else 1 / (2 * count / variance - tie @ tie)
        root = basis @ inverse_root
        sd = np.sqrt((root**2).sum(axis=1) + (root @ tie) ** 2 * sigma_variance)
        errors = self.parameters(np.where(sd > 0, sd, np.nan), np.sqrt(sigma_variance), shift=False)
        return self.parameters(basis @ c, sigma), errors

    @abstractmethod
    def penalty(self, w: Array) -> float:
        """How far the weights' log prior lies below its top."""

    def conflict_start(self, rows: Rows) -> Parameters | None:
        """With sigma free, the data can be read as signal or, if the prior insists, as noise."""
        if self.sigma:
            return None
        (x, y), n = self.weighted(rows), rows.counts.sum()
        c = _least_squares(x, y)[0]
        level = (c[: self.intercept] ** 2).sum() / (2 * self.intercept_sd**2)
        if level + self.penalty(c[self.intercept :]) < CONFLICT * n:
            return None
        return self.parameters(0 * c, np.sqrt(self.best_variance(float(y @ y), n)))

    def why_no_mle(self, rows: Rows) -> Verdict | None:
        c, squares = _least_squares(*self.weighted(rows))
        reach = np.abs(rows.y) + np.abs(rows.x) @ np.abs(c[self.intercept :])
        if not self.sigma and squares <= ROUNDING**2 * (rows.counts @ reach**2):
            reason = (
                "The predictors fit the response exactly, so the likelihood grows without "
                "limit as sigma shrinks."
            )
            return Verdict("no-maximum", reason)
        return self.collinear(rows)

    def least_squares(self, rows: Rows) -> ClosedForm:
        """The MLE, by QR decomposition. Its variance divides by n."""
        (x, y), n, flaw = self.weighted(rows), rows.counts.sum(), self.why_no_mle(rows)
        if flaw and flaw.status == "no-maximum":
            return ClosedForm(None, None, flaw, "QR")
        if flaw:
            c, squares = _least_squares(x, y)
            return ClosedForm(
                self.parameters(self.uncentre() @ c, np.sqrt(squares / n)), None, flaw, "QR"
            )
        c, inverse_root, _ = solve_by_qr(x, y)
        variance = self.sigma**2 if self.sigma else float(((y - x @ c) ** 2).sum() / n)
        return ClosedForm(
            *self.with_errors(c, variance, n, inverse_root * np.sqrt(variance), 0 * c), method="QR"
        )

    def _residual_sd(self, rows: Rows, centre: Array, level: float) -> float:
        """The noise that least squares leaves, or 0. The response's own spread may be far more."""
        few, freedom = self.compress(rows), len(rows) - rows.x.shape[1] - self.intercept
        root = np.sqrt(few.counts)
        squares = _least_squares((few.x - centre) * root[:, None], (few.y - level) * root)[1]
        exact = freedom <= 0 or squares <= (1e2 * ROUNDING) ** 2 * (few.counts @ few.y**2)
        return 0.0 if exact else float(np.sqrt(squares / freedom))


def solve_by_qr(x: Array, y: Array) -> tuple[Array, Array, float]:
    """Least squares at full rank: the coefficients, R⁻¹, and the residual sum of squares."""
    k = x.shape[1]
    r = np.linalg.qr(np.column_stack([x, y]), mode="r")
    both = solve_triangular(r[:k, :k], np.column_stack([r[:k, k], np.eye(k)]), check_finite=False)
    return both[:, 0], both[:, 1:], float((r[k:, k] ** 2).sum())


def _least_squares(x: Array, y: Array) -> tuple[Array, float]:
    """At any rank: the shortest coefficients of unit-length columns, and the sum of squares."""
    lengths = np.linalg.norm(x, axis=0)
    lengths[lengths == 0] = 1
    c = np.linalg.lstsq(x / lengths, y, rcond=DEPENDENT)[0] / lengths
    return c, float(((y - x @ c) ** 2).sum())
