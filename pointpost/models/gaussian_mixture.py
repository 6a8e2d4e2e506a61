"""Rows from several Gaussians, without the labels.

E step  r[k] ∝ weight[k] N(x | mu[k], cov[k])
M step  each component's mean and covariance from the rows, weighted by r[k]

The likelihood grows without limit as a component closes in on one point, so the MLE is the best
interior maximum. The inverse-Wishart prior removes those spikes.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pointpost.core.layout import Parameters, Variable
from pointpost.models.shared import gaussians
from pointpost.models.shared.compression import repeats
from pointpost.models.shared.gaussians import diagonal, outer
from pointpost.models.shared.mixtures import Mixture, MixtureSteps, scattered
from pointpost.models.shared.scales import mean, spread, within
from pointpost.models.shared.wishart import Belief, Moments, WishartLesson
from pointpost.tables.rows import Array, Needs, Rows, Schema

if TYPE_CHECKING:
    from pymc import Model

COLLAPSED = 1e-11  # a variance this small beside the component's mean square is lost to rounding
CLUSTERED_ROWS = 2_000  # enough to measure the spread within clusters


@dataclass(frozen=True)
class GaussianMixture(Mixture, WishartLesson):
    name, title = "gaussian-mixture", "A mixture of Gaussians"
    example = Schema("simulated data", features=("x1", "x2"), columns=("x1", "x2"))
    exchangeable = ("mu", "cov", "weight")

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        from pointpost.models.shared.covariance import gaussian_mean, gaussian_rows, inverse_wishart
        from pointpost.models.shared.distributions import weight_of

        with pm.Model(coords=self.coords) as model:
            weight = weight_of(self)  # Dirichlet(concentration)
            nu, scale = pm.Data("nu", self.nu), pm.Data("scale", self.scale_matrix())
            m0, kappa = pm.Data("m0", self.by_column("m0")), pm.Data("kappa", self.kappa)
            cov = inverse_wishart("cov", nu, scale, dims=("component", "column", "other"))
            mu = gaussian_mean("mu", m0, cov, kappa, dims=("component", "column"))
            gaussian_rows("row", mu, cov, weight=weight, observed=pm.Data("x", rows.x))
        return model

    def needs(self) -> Needs:
        return Needs(None, "measurements")

    def variables(self) -> list[Variable]:
        return [*self.weight_variables(), *self.gaussian_variables("component", self.names)]

    def with_priors(self, rows: Rows | None) -> Self:
        if rows is None:
            return self.unless_set(**self.default_priors(None, None))
        x = rows.x[np.lexsort(rows.x.T)[:: 1 + len(rows) // CLUSTERED_ROWS]]
        z, rng = (x - mean(x)) / spread(x), np.random.default_rng(0)
        tries = [self._residuals(z, np.ones(len(z)), rng, rounds=5)[2] for _ in range(8)]
        residuals = min(tries, key=lambda r: (r**2).sum()) * spread(x)
        return self.unless_set(**self.default_priors(rows.x, residuals))

    def priors(self) -> list[str]:
        return [*self.weight_priors(), *self.wishart_priors()]

    def example_truth(self) -> Parameters:
        k, eye = np.arange(self.components), np.eye(self.order)
        mu = np.where(np.arange(self.order) == 0, 3.0 * k[:, None], 3.0 * (k[:, None] % 2))
        cov = eye + np.where(k % 2, -0.5 / self.order, 0.4)[:, None, None] * (1 - eye)
        return {"weight": self.example_weights(), "mu": mu, "cov": cov}

    def simulate(self, p: Parameters, x: Array, rng: np.random.Generator) -> Rows:
        picked = self.pick(p, len(x), rng)
        return Rows(np.zeros(len(x)), gaussians.draw_rows(p["mu"], p["cov"], picked, rng))

    def each_log_density(self, p: Parameters, rows: Rows) -> Array:
        return gaussians.log_density(rows.x, p["mu"], p["cov"])

    def compress(self, rows: Rows) -> Rows:
        return repeats(rows)

    def random_start(self, rows: Rows, rng: np.random.Generator) -> Parameters:
        centre, scale = mean(rows.x), spread(rows.x)
        z = (rows.x - centre) / scale
        means, nearest, residuals = self._residuals(
            z, rows.counts, rng, rounds=int(rng.integers(3))
        )
        counts = np.bincount(nearest, rows.counts, self.components) + 1
        pooled = residuals.T @ residuals / len(z) + np.diag(within(residuals, z) ** 2) / 4
        jitter = 0.01 * within(residuals, z) * rng.standard_normal(means.shape)
        cov = np.broadcast_to(pooled * outer(scale), (self.components, *pooled.shape))
        return {
            "weight": counts / counts.sum(),
            "mu": centre + scale * (means + jitter),
            "cov": cov,
        }

    def textbook_mode(self, rows: Rows, prior: bool) -> "GaussianSteps":
        return GaussianSteps(self, prior, mean(rows.x), spread(rows.x))

    def _residuals(
        self, z: Array, counts: Array, rng: np.random.Generator, rounds: int
    ) -> tuple[Array, Array, Array]:
        """A few rounds of k-means: the means, each row's nearest one, and the row less that."""
        means = z[scattered(z, counts, self.components, rng)]
        for step in range(rounds + 1):
            nearest = ((means**2).sum(axis=1) - 2 * z @ means.T).argmin(axis=1)
            for k in np.unique(nearest) if step < rounds else ():
                means[k] = mean(z[nearest == k], counts[nearest == k])
        return means, nearest, z - means[nearest]


class GaussianSteps(MixtureSteps):
    """In standardised units z, with the features 1, z and the distinct products zᵢ zⱼ."""

    def __init__(self, lesson: GaussianMixture, prior: bool, centre: Array, scale: Array) -> None:
        super().__init__(lesson, prior)
        self.centre, self.scale, self.d = centre, scale, len(centre)
        self.i, self.j = np.triu_indices(self.d)
        self.halve = np.where(self.i == self.j, 0.5, 1.0)
        self.place = np.zeros((self.d, self.d), dtype=int)
        self.place[self.i, self.j] = self.place[self.j, self.i] = (
            1 + self.d + np.arange(len(self.i))
        )
        own = lesson.belief(prior)
        self.belief = Belief(
            own.kappa, (own.m - centre) / scale * prior, own.nu, own.scale / outer(scale)
        )

    def features(self, rows: Rows) -> Array:
        return self._features(np.ascontiguousarray(((rows.x - self.centre) / self.scale).T))

    def constant(self, rows: Rows) -> float:
        return float(-rows.counts.sum() * np.log(self.scale * np.sqrt(2 * np.pi)).sum())

    def coefficients(self, state: Parameters) -> Array:
        mu, root = state["mu"], gaussians.precision_root(state["cov"])
        precision = root @ root.swapaxes(1, 2)
        linear = (precision @ mu[..., None])[..., 0]
        level = (
            self.log_weights(state)
            + np.log(diagonal(root)).sum(axis=1)
            - (linear * mu).sum(axis=1) / 2
        )
        intact = (diagonal(precision) * (diagonal(state["cov"]) + mu**2 + 1e-9)).max(
            axis=1
        ) < 1 / COLLAPSED
        return np.column_stack(
            [np.where(intact, level, np.nan), linear, -self.halve * precision[:, self.i, self.j]]
        )

    def maximise(self, sums: Array) -> Parameters:
        n = sums[:, 0]
        means = sums[:, 1 : 1 + self.d] / (n[:, None] + 1e-300)
        belief = self.belief.after(
            Moments(n, means, sums[:, self.place] - n[:, None, None] * outer(means))
        )
        cov = belief.scale / belief.divisor(self.prior)[:, None, None]
        return self.best_weights(sums) | {"mu": belief.m, "cov": cov}

    def log_prior(self, state: Parameters) -> float:
        if not self.prior:
            return 0.0
        root, belief = gaussians.precision_root(state["cov"]), self.belief
        scatter = belief.scale + belief.kappa * outer(state["mu"] - belief.m)
        fit = (belief.nu[0] + self.d + 2) * np.log(diagonal(root)).sum() - (
            (scatter @ root) * root
        ).sum() / 2
        return float(fit) + self.weight_log_prior(state)

    def nudges(self, state: Parameters, sums: Array) -> Array:
        """The features of a few points within each component: mu, mu + cᵢ, and mu − cᵢ − cⱼ."""
        axes = gaussians.cholesky(state["cov"])
        offsets = np.concatenate(
            [0 * axes[..., :1], axes, -(axes[..., self.i] + axes[..., self.j]) * self.halve], axis=2
        )
        points = state["mu"][..., None] + offsets
        return np.array([self._features(z).T for z in points]) * (sums[:, :1, None] + self.prior)

    def inward(self, parameters: Parameters) -> Parameters:
        return parameters | {
            "mu": (parameters["mu"] - self.centre) / self.scale,
            "cov": parameters["cov"] / outer(self.scale),
        }

    def outward(self, state: Parameters) -> Parameters:
        return state | {
            "mu": self.centre + self.scale * state["mu"],
            "cov": state["cov"] * outer(self.scale),
        }

    def _features(self, z: Array) -> Array:
        return np.concatenate([np.ones_like(z[:1]), z, z[self.i] * z[self.j]])
