"""The normal-inverse-Wishart prior, and what it gives for groups of Gaussian rows.

cov ~ InverseWishart(nu, scale) and mu ~ Normal(m0, cov / kappa). After n rows with mean x̄ and
scatter S: κₙ = κ + n, mₙ = (κ m0 + n x̄) / κₙ, νₙ = ν + n, and
scaleₙ = scale + S + κ n (x̄ − m0)(x̄ − m0)ᵀ / κₙ. The MAP of cov is scaleₙ / (νₙ + d + 2).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pointpost.common.errors import InputError
from pointpost.core.fit import Verdict
from pointpost.core.layout import Parameters, Variable
from pointpost.core.lesson import Lesson
from pointpost.core.settings import matrix, positive, real
from pointpost.models.shared import gaussians, marginals
from pointpost.models.shared.gaussians import diagonal, outer
from pointpost.models.shared.linear import listed
from pointpost.models.shared.scales import ROUNDING, mean, shown, spread, within
from pointpost.tables.rows import Array, Rows

SINGULAR = 1e-12  # the least eigenvalue of a correlation matrix that is more than rounding


@dataclass(frozen=True)
class Moments:
    """For each group: its count (k,), mean (k, d) and scatter (k, d, d)."""

    n: Array
    mean: Array
    scatter: Array

    @classmethod
    def of(cls, rows: Rows, groups: int) -> "Moments":
        parts = []
        for k in range(groups):
            x, counts = rows.x[rows.y == k], rows.counts[rows.y == k]
            centre = mean(x, counts) if len(x) else mean(rows.x)
            parts.append((counts.sum(), centre, ((x - centre).T * counts) @ (x - centre)))
        return cls(*(np.array(column) for column in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Belief:
    """kappa (k,), m (k, d), and nu (j,) and scale (j, d, d), where j is k, or 1 if shared."""

    kappa: Array
    m: Array
    nu: Array
    scale: Array

    @classmethod
    def flat(cls, d: int) -> "Belief":
        return cls(np.zeros(1), np.zeros((1, d)), np.zeros(1), np.zeros((1, d, d)))

    def after(self, data: Moments, shared: bool = False) -> "Belief":
        kappa, gap = self.kappa + data.n, data.mean - self.m
        pull = np.divide(self.kappa, kappa, out=np.zeros_like(kappa), where=kappa > 0)
        scatter, n = data.scatter + (pull * data.n)[:, None, None] * outer(gap), data.n
        if shared:
            scatter, n = scatter.sum(axis=0, keepdims=True), n.sum(keepdims=True)
        return Belief(kappa, data.mean - pull[:, None] * gap, self.nu + n, self.scale + scatter)

    def divisor(self, prior: bool) -> Array:
        """The prior on each mean that shares a covariance adds 1."""
        return np.asarray(self.nu + prior * (self.m.shape[1] + 1 + len(self.kappa) // len(self.nu)))

    def mode(self, prior: bool) -> tuple[Parameters, Parameters]:
        """mu and cov, and their standard errors."""
        count = self.divisor(prior)[:, None, None]
        cov = self.scale / count
        sd = {
            "mu": np.sqrt(diagonal(cov) / self.kappa[:, None]),
            "cov": np.sqrt((cov**2 + outer(diagonal(cov))) / count),
        }
        return {"mu": self.m, "cov": cov}, sd

    def draw(self, rng: np.random.Generator, draws: int) -> Parameters:
        cov = gaussians.draw_inverse_wishart(
            self.nu, np.broadcast_to(self.scale, (draws, *self.scale.shape)), rng
        )
        return {
            "mu": gaussians.draw_normal(self.m, cov / self.kappa[:, None, None], rng),
            "cov": cov,
        }

    def marginals(self) -> Parameters:
        """A mean is Student's t and a variance inverse-gamma. A covariance has only its moments."""
        d, squares = self.m.shape[1], diagonal(self.scale)
        freedom = (self.nu - d + 1)[:, None]
        mu = marginals.student(freedom, self.m, np.sqrt(squares / (freedom * self.kappa[:, None])))
        f = freedom[..., None]
        variance = (f * self.scale**2 + (f - 2) * outer(squares)) / (
            (f - 1) * (f - 2) ** 2 * np.maximum(f - 4, 0)
        )
        cov = marginals.summary(
            self.scale / np.maximum(f - 2, 0), np.abs(variance), lambda q: np.nan
        )
        cov[..., np.arange(d), np.arange(d)] = marginals.inverse_gamma(freedom / 2, squares / 2)
        return {"mu": mu, "cov": cov}

    def log_predictive(self, x: Array) -> Array:
        """(k, rows): the multivariate Student's t density of a new row from each group."""
        from scipy.special import gammaln

        d = x.shape[1]
        freedom = (self.nu - d + 1)[:, None]
        shape = self.scale * ((1 + 1 / self.kappa)[:, None] / freedom)[..., None]
        root = gaussians.precision_root(shape)
        distance = ((root.swapaxes(-1, -2) @ (x.T - self.m[..., None])) ** 2).sum(axis=1)
        constant = (
            gammaln((freedom + d) / 2) - gammaln(freedom / 2) - d * np.log(freedom * np.pi) / 2
        )
        constant = constant + np.log(diagonal(root)).sum(axis=1, keepdims=True)
        return np.asarray(constant - (freedom + d) * np.log1p(distance / freedom) / 2)


@dataclass(frozen=True)
class WishartLesson(Lesson):
    """`scale` is a number, one number a column, or a whole matrix."""

    m0: Any = real(each=True)
    kappa: float = positive()
    nu: float = positive()
    scale: Any = matrix()

    @property
    def order(self) -> int:
        return len(self.schema.columns)

    def gaussian_variables(
        self, dim: str | None = None, names: tuple[str, ...] = (), shared: bool = False
    ) -> list[Variable]:
        columns, dims, coords = self.schema.columns, (dim,) if dim else (), (names,) if dim else ()
        mu = Variable("mu", (*dims, "column"), (*coords, columns))
        dims, coords = ((), ()) if shared else (dims, coords)
        return [
            mu,
            Variable(
                "cov", (*dims, "column", "other"), (*coords, columns, columns), symmetric=True
            ),
        ]

    def default_priors(self, x: Array | None, residuals: Array | None) -> dict[str, Any]:
        """The prior mean of cov is the spread within groups. mu's prior spans all the data."""
        if x is None or residuals is None:
            return {"m0": 0.0, "kappa": 0.05, "nu": self.order + 2.0, "scale": 1.0}
        inner = within(residuals, x) ** 2
        kappa = min(0.01, float((inner / spread(x) ** 2).min()) / 10)
        return {"m0": mean(x), "kappa": kappa, "nu": self.order + 2.0, "scale": inner}

    def belief(self, prior: bool = True) -> Belief:
        if not prior:
            return Belief.flat(self.order)
        return Belief(
            np.array([self.kappa]),
            self.by_column("m0")[None],
            np.array([self.nu]),
            self.scale_matrix()[None],
        )

    def scale_matrix(self) -> Array:
        d = self.order
        scale = (
            np.array(self.scale) if np.ndim(self.scale) > 1 else np.diag(self.by_column("scale"))
        )
        if (
            scale.shape != (d, d)
            or not np.allclose(scale, scale.T, atol=0)
            or np.isnan(gaussians.cholesky(scale)).any()
        ):
            raise InputError(f"scale must be positive, or a positive definite {d} × {d} matrix.")
        if self.nu <= d - 1:
            raise InputError(f"nu must be greater than {d - 1} for {d} columns, not {self.nu:g}.")
        return scale

    def wishart_priors(self) -> list[str]:
        scale = (
            "a given matrix"
            if np.ndim(self.scale) > 1
            else f"diag {shown(diagonal(self.scale_matrix()))}"
        )
        self.scale_matrix()
        return [
            f"cov ~ InverseWishart({self.nu:g}, {scale})",
            f"mu ~ Normal({shown(self.by_column('m0'))}, cov / {self.kappa:.3g})",
        ]

    def singular(self, belief: Belief, groups: list[str]) -> Verdict | None:
        """Why a covariance has no MLE. `groups` says where each one applies."""
        names = np.array(self.schema.columns)
        for where, n, scatter in zip(groups, belief.nu, belief.scale, strict=True):
            sd = np.sqrt(diagonal(scatter) / max(n, 1))
            still = sd <= ROUNDING * np.abs(belief.m).max(axis=0)
            if not n:
                continue
            if still.any():
                cause = f"{listed(names[still])} never varies"
            elif np.linalg.eigvalsh(scatter / n / outer(sd))[0] < SINGULAR:
                cause = (
                    "there are too few rows"
                    if n <= self.order
                    else "a column is a combination of the others"
                )
            else:
                continue
            reason = f"The covariance is singular, since {cause}{where}, "
            return Verdict("no-maximum", reason + "so the likelihood grows without limit.")
        return None
