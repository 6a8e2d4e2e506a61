"""Linear regression with Gaussian noise: what ridge and lasso share, least squares included."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from pointpost.common.arrays import Array, Parameters
from pointpost.core.fit import Verdict
from pointpost.core.settings import positive
from pointpost.core.solutions import ClosedForm
from pointpost.models.shared import linear
from pointpost.models.shared.compression import gaussian_response
from pointpost.models.shared.linear import DEPENDENT, WIDTH, Design
from pointpost.models.shared.scales import ROUNDING, mean, spread
from pointpost.tables.rows import Rows

SETTINGS = linear.SETTINGS | {"sigma": positive(), "a": positive(2.0), "b": positive()}
EXAMPLE_SETTINGS: dict[str, Any] = {"centre": 0, "intercept_mean": 0, "intercept_sd": 5}
CONFLICT = 1 / 8  # a penalty on least squares of less than this a row makes no second maximum


@dataclass(frozen=True)
class Regression:
    """y ≈ x c, as unweighted rows, with y measured from the intercept's prior mean.

    With `sigma` unset, sigma² ~ InverseGamma(a, b).
    """

    x: Array
    y: Array
    n: float
    design: Design
    offset: float
    intercept_sd: float
    sigma: float | None
    a: float
    b: float

    @classmethod
    def of(cls, data: Rows, settings: Mapping[str, Any]) -> Self:
        design, root = Design(settings["intercept"], settings["centre"]), np.sqrt(data.counts)
        offset = settings["intercept_mean"] if design.intercept else 0.0
        x, y = design.matrix(data.x) * root[:, None], (data.y - offset) * root
        priors = {name: settings[name] for name in ("intercept_sd", "sigma", "a", "b")}
        return cls(x, y, data.n, design, offset, **priors)

    def squares(self, c: Array) -> float:
        """The residual sum of squares."""
        return float(((self.y - self.x @ c) ** 2).sum())

    def coefficients(self, c: Array) -> Array:
        """The intercept, if there is one, and the weights."""
        offsets = self.design.with_intercept(self.offset, np.zeros(len(self.design.centre)))
        return np.asarray(c @ self.design.uncentre.T + offsets)

    def by_name(self, coefficients: Array) -> Parameters:
        named = {"w": self.design.weights(coefficients)}
        if self.design.intercept:
            named["intercept"] = coefficients[..., 0]
        return named

    def point(self, c: Array, variance: float) -> Parameters:
        return self.by_name(self.coefficients(c)) | {"sigma": np.sqrt(variance)}

    def best_variance(self, squares: float) -> float:
        """The noise variance at the posterior's mode in sigma."""
        if self.sigma:
            return self.sigma**2
        return (squares + 2 * self.b) / (self.n + 2 * self.a + 1)

    def noise_log_density(self, squares: float, variance: float) -> float:
        """The log-likelihood and sigma's log prior, up to a constant."""
        if self.sigma:
            return -squares / (2 * variance)
        power = self.n + 2 * self.a + 1
        return float(-(squares + 2 * self.b) / (2 * variance) - power * np.log(variance) / 2)

    def map_with_errors(
        self, c: Array, variance: float, inverse_root: Array
    ) -> tuple[Parameters, Parameters]:
        """Given sigma, `inverse_root` is a factor of c's covariance. Xᵀr ties c to sigma."""
        tie = 2 * ((self.y - self.x @ c) @ self.x) @ inverse_root / variance**1.5
        information = 2 * (self.n + 2 * self.a + 1) / variance - tie @ tie
        sigma_variance = 0.0 if self.sigma else 1 / information
        root = self.design.uncentre @ inverse_root
        sd = np.sqrt((root**2).sum(axis=1) + (root @ tie) ** 2 * sigma_variance)
        errors = self.by_name(np.where(sd > 0, sd, np.nan)) | {"sigma": np.sqrt(sigma_variance)}
        return self.point(c, variance), errors

    def conflicts(self, penalty: Callable[[Array], float]) -> bool:
        """With sigma free, the data can be read as signal or, if the prior insists, as noise.

        `penalty(w)` is how far the weights' log prior lies below its top.
        """
        if self.sigma:
            return False
        c = _any_least_squares(self.x, self.y)
        level = c[0] ** 2 / (2 * self.intercept_sd**2) if self.design.intercept else 0.0
        return bool(level + penalty(self.design.weights(c)) >= CONFLICT * self.n)


def least_squares(data: Rows, **settings: Any) -> ClosedForm:
    """The MLE, by QR decomposition. Its variance divides by n."""
    line, flaw = Regression.of(data, settings), why_no_mle(data, **settings)
    if flaw and flaw.status == "no-maximum":
        return ClosedForm(None, None, flaw, "QR")
    if flaw:
        c = _any_least_squares(line.x, line.y)
        return ClosedForm(line.point(c, line.squares(c) / line.n), None, flaw, "QR")
    c, inverse_root, _ = solve_by_qr(line.x, line.y)
    variance = line.sigma**2 if line.sigma else line.squares(c) / line.n
    sd = np.sqrt(variance) * np.linalg.norm(line.design.uncentre @ inverse_root, axis=1)
    errors = line.by_name(sd) | {"sigma": np.sqrt(variance / (2 * line.n))}
    return ClosedForm(line.point(c, variance), errors, method="QR")


def why_no_mle(data: Rows, **settings: Any) -> Verdict | None:
    line = Regression.of(data, settings)
    c = _any_least_squares(line.x, line.y)
    reach = np.abs(data.y) + np.abs(data.x) @ np.abs(line.design.weights(c))
    if not line.sigma and line.squares(c) <= ROUNDING**2 * (data.counts @ reach**2):
        reason = (
            "The predictors fit the response exactly, so the likelihood grows without limit as "
            "sigma shrinks. Use the MAP, or set sigma."
        )
        return Verdict("no-maximum", reason)
    return linear.collinear(data, line.design.intercept)


def signal_and_noise(data: Rows, rng: np.random.Generator, **settings: Any) -> Iterator[Parameters]:
    """Where prior and data conflict: a start that heeds only the data, and one only the prior."""
    line = Regression.of(data, settings)
    fitted = _any_least_squares(line.x, line.y)
    for c in (fitted, np.zeros_like(fitted)):
        yield line.point(c, line.best_variance(line.squares(c)))


def default_priors(data: Rows, intercept: bool, a: float) -> tuple[dict[str, Any], Array]:
    """The settings for the intercept and the noise, and a prior sd for each weight."""
    centre, scale = linear.column_scales(data, intercept)
    level = float(mean(data.y)) if intercept else 0.0
    size = float(spread(data.y, level))
    noise = _residual_sd(data, intercept, centre, level) or size / 10
    settings = {"centre": centre, "intercept_mean": level, "intercept_sd": WIDTH * size}
    return settings | {"b": a * noise**2}, WIDTH * size / scale


def solve_by_qr(x: Array, y: Array) -> tuple[Array, Array, float]:
    """Least squares at full rank: the coefficients, R⁻¹, and the residual sum of squares."""
    k = x.shape[1]
    r = np.linalg.qr(np.column_stack([x, y]), mode="r")
    both = solve_triangular(r[:k, :k], np.column_stack([r[:k, k], np.eye(k)]), check_finite=False)
    return both[:, 0], both[:, 1:], float((r[k:, k] ** 2).sum())


def _any_least_squares(x: Array, y: Array) -> Array:
    """At any rank: the shortest coefficients of unit-length columns."""
    lengths = np.linalg.norm(x, axis=0)
    lengths[lengths == 0] = 1
    return np.asarray(np.linalg.lstsq(x / lengths, y, rcond=DEPENDENT)[0] / lengths)


def _residual_sd(data: Rows, intercept: bool, centre: Array, level: float) -> float:
    """The noise that least squares leaves, or 0. The response's own spread may be far more."""
    few, freedom = gaussian_response(data), len(data) - len(data.columns) - int(intercept)
    root = np.sqrt(few.counts)
    x, y = (few.x - centre) * root[:, None], (few.y - level) * root
    squares = ((y - x @ _any_least_squares(x, y)) ** 2).sum()
    if freedom <= 0 or squares <= (100 * ROUNDING) ** 2 * (few.counts @ few.y**2):
        return 0.0
    return float(np.sqrt(squares / freedom))
