"""The normal-inverse-Wishart prior, and what it gives for groups of Gaussian rows.

cov ~ InverseWishart(nu, scale) and mu ~ Normal(m0, cov / kappa). After n rows with mean x̄ and
scatter S: κₙ = κ + n, mₙ = (κ m0 + n x̄) / κₙ, νₙ = ν + n, and
scaleₙ = scale + S + κ n (x̄ − m0)(x̄ − m0)ᵀ / κₙ. The MAP of cov is scaleₙ / (νₙ + d + 2).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special, stats

from pointpost.common.arrays import Array, Parameters
from pointpost.common.errors import InputError
from pointpost.common.words import joined
from pointpost.core.fit import Verdict
from pointpost.core.settings import Columns, Setting, by_column, matrix, positive, real
from pointpost.models.shared import gaussians
from pointpost.models.shared.gaussians import diagonal, outer
from pointpost.models.shared.scales import ROUNDING, mean, spread, within
from pointpost.tables.rows import Rows

SINGULAR = 1e-12  # the least eigenvalue of a correlation matrix that is more than rounding
WEAK = 0.01  # the prior of a mean is worth at most this share of a row


@dataclass(frozen=True)
class Moments:
    """For each group: its count (k,), mean (k, d) and scatter (k, d, d)."""

    n: Array
    mean: Array
    scatter: Array

    @classmethod
    def of(cls, data: Rows, groups: int) -> Self:
        parts = []
        for k in range(groups):
            x, counts = data.x[data.y == k], data.counts[data.y == k]
            centre = mean(x, counts) if len(x) else mean(data.x)
            parts.append((counts.sum(), centre, ((x - centre).T * counts) @ (x - centre)))
        return cls(*(np.array(column) for column in zip(*parts, strict=True)))


@dataclass(frozen=True)
class NormalInverseWishart:
    """kappa (k,) and m (k, d); nu (j,) and scale (j, d, d), where j is k, or 1 if cov is shared."""

    kappa: Array
    m: Array
    nu: Array
    scale: Array
    is_flat: bool = False  # no prior at all, for the MLE
    is_identity: bool = False  # cov is known to be the identity

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        kappa, m, nu, scale = (np.array([settings[n]]) for n in ("kappa", "m0", "nu", "scale"))
        return cls(kappa, m, nu, scale)

    @classmethod
    def flat(cls, data: Rows) -> Self:
        d = data.x.shape[1]
        return cls(np.zeros(1), np.zeros((1, d)), np.zeros(1), np.zeros((1, d, d)), is_flat=True)

    def after(self, data: Moments, covariance: str = "separate") -> Self:
        kappa, gap = self.kappa + data.n, data.mean - self.m
        shrinkage = np.divide(self.kappa, kappa, out=np.zeros_like(kappa), where=kappa > 0)
        scatter, n = data.scatter + (shrinkage * data.n)[:, None, None] * outer(gap), data.n
        if covariance != "separate":
            scatter, n = scatter.sum(axis=0, keepdims=True), n.sum(keepdims=True)
        return replace(
            self,
            kappa=kappa,
            m=data.mean - shrinkage[:, None] * gap,
            nu=self.nu + n,
            scale=self.scale + scatter,
            is_identity=covariance == "identity",
        )

    @property
    def divisor(self) -> Array:
        """The mode of cov is scale over this. The prior of each mean that shares it adds 1."""
        if self.is_flat:
            return self.nu
        return np.asarray(self.nu + self.m.shape[1] + 1 + len(self.kappa) // len(self.nu))

    def mode(self) -> tuple[Parameters, Parameters]:
        """mu and cov, and their standard errors. A group with no rows gets the identity."""
        count, eye = self.divisor[:, None, None], np.eye(self.m.shape[1])
        cov = eye[None] if self.is_identity else np.where(count > 0, self.scale / count, eye)
        sd = {
            "mu": np.sqrt(diagonal(cov) / self.kappa[:, None]),
            "cov": np.sqrt((cov**2 + outer(diagonal(cov))) / count),
        }
        return {"mu": self.m, "cov": cov}, sd

    def log_density(self, mu: Array, cov: Array) -> float:
        """Of each group's mean and covariance under this one prior, up to a constant."""
        if self.is_flat:
            return 0.0
        root = gaussians.precision_root(cov)
        scatter = self.scale + self.kappa * outer(mu - self.m)
        return float(
            self.divisor[0] * np.log(diagonal(root)).sum() - np.vdot(scatter @ root, root) / 2
        )

    def draw(self, rng: np.random.Generator, count: int) -> Parameters:
        cov = np.broadcast_to(np.eye(self.m.shape[1]), (count, *self.scale.shape))
        if not self.is_identity:
            cov = gaussians.draw_inverse_wishart(
                self.nu, np.broadcast_to(self.scale, cov.shape), rng
            )
        mu = gaussians.draw_normal(self.m, cov / self.kappa[:, None, None], rng)
        return {"mu": mu, "cov": cov}

    def marginals(self) -> dict[str, Any]:
        """A mean is Student's t, or normal if cov is known."""
        if self.is_identity:
            return {"mu": stats.norm(self.m, self.kappa[:, None] ** -0.5)}
        spreads = np.sqrt(diagonal(self.scale) / (self._freedom * self.kappa[:, None]))
        return {
            "mu": stats.t(self._freedom, self.m, spreads),
            "cov": InverseWishartEntries(self._freedom[..., None], self.scale),
        }

    def log_predictive(self, x: Array) -> Array:
        """(k, rows): the density of a new row from each group, a multivariate Student's t."""
        d, widening = x.shape[1], (1 + 1 / self.kappa)[:, None, None]
        if self.is_identity:
            return np.asarray(stats.norm.logpdf(x, self.m[:, None], np.sqrt(widening)).sum(axis=2))
        freedom = self._freedom
        root = gaussians.precision_root(self.scale * widening / freedom[..., None])
        distance = ((root.swapaxes(-1, -2) @ (x.T - self.m[..., None])) ** 2).sum(axis=1)
        constant = special.gammaln((freedom + d) / 2) - special.gammaln(freedom / 2)
        constant = constant - d * np.log(freedom * np.pi) / 2
        constant = constant + np.log(diagonal(root)).sum(axis=1, keepdims=True)
        return np.asarray(constant - (freedom + d) * np.log1p(distance / freedom) / 2)

    @property
    def _freedom(self) -> Array:
        return np.asarray((self.nu - self.m.shape[1] + 1)[:, None])


@dataclass(frozen=True)
class InverseWishartEntries:
    """A variance is inverse-gamma. A covariance has formulas only for its moments."""

    freedom: Array  # ν − d + 1
    scale: Array

    def mean(self) -> Array:
        return np.asarray(self.scale / np.maximum(self.freedom - 2, 0))

    def std(self) -> Array:
        f = self.freedom
        above = f * self.scale**2 + (f - 2) * outer(diagonal(self.scale))
        return np.sqrt(np.abs(above / ((f - 1) * (f - 2) ** 2 * np.maximum(f - 4, 0))))

    def cdf(self, x: Array) -> Array:
        return np.asarray(stats.invgamma.cdf(x, self.freedom / 2, scale=self._diagonal / 2))

    def ppf(self, level: float) -> Array:
        return np.asarray(self._diagonal / 2 / special.gammainccinv(self.freedom / 2, level))

    @property
    def _diagonal(self) -> Array:
        return np.where(np.eye(self.scale.shape[-1]), self.scale, np.nan)


def default_priors(x: Array, residuals: Array) -> dict[str, Any]:
    """The prior mean of cov is the spread within groups. mu's prior spans all the data."""
    inner = within(residuals, x) ** 2
    kappa = min(WEAK, float((inner / spread(x) ** 2).min()) / 10)
    return {"m0": mean(x), "kappa": kappa, "nu": x.shape[1] + 2, "scale": inner}


def example_settings(order: int) -> dict[str, Any]:
    return {"m0": 0, "kappa": 0.05, "nu": order + 2, "scale": 1}


def singular(fit: NormalInverseWishart, columns: Columns, places: Sequence[str]) -> Verdict | None:
    """Why a covariance has no MLE. `places` says where each one applies."""
    for where, n, scatter in zip(places, fit.nu, fit.scale, strict=True):
        if not n:
            continue
        sd = np.sqrt(diagonal(scatter) / n)
        constant = sd <= ROUNDING * np.abs(fit.m).max(axis=0)
        if constant.any():
            cause = f"{joined(np.array(columns)[constant])} never varies"
        elif np.linalg.eigvalsh(scatter / n / outer(sd))[0] >= SINGULAR:
            continue
        elif n <= len(columns):
            cause = "there are too few rows"
        else:
            cause = "a column is a combination of the others"
        return Verdict(
            "no-maximum",
            f"The covariance is singular, since {cause}{where}, so the likelihood grows without "
            "limit. Use the MAP.",
        )
    return None


def _scale_matrix(name: str, value: Any, columns: Columns) -> Array:
    """From a number, one number a column, or a whole matrix."""
    d = len(columns)
    scale = np.array(value) if np.ndim(value) > 1 else np.diag(by_column(name, value, columns))
    symmetric = scale.shape == (d, d) and np.allclose(scale, scale.T, atol=0)
    if not symmetric or np.isnan(gaussians.cholesky(scale)).any():
        raise InputError(f"{name} must be positive, or a positive definite {d} × {d} matrix.")
    return scale


def _degrees_of_freedom(name: str, value: Any, columns: Columns) -> Any:
    d = len(columns)
    if value <= d - 1:
        raise InputError(f"{name} must be greater than {d - 1} for {d} columns, not {value:g}.")
    return np.float64(value)


SETTINGS: dict[str, Setting] = {
    "m0": real(each=True),
    "kappa": positive(),
    "nu": replace(positive(), as_array=_degrees_of_freedom),
    "scale": matrix(_scale_matrix),
}
