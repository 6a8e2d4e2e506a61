"""Rows from several Gaussians, without the labels.

E step  r[k] ∝ weight[k] N(x | mu[k], cov[k])
M step  each component's mean and covariance from the rows, weighted by r[k]

The likelihood grows without limit as a component closes in on one point, so the MLE is the best
interior maximum. The inverse-Wishart prior removes those spikes.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm

from pointpost.common.arrays import Array, Parameters
from pointpost.core.lesson import Lesson
from pointpost.core.solutions import Mixture, MixtureSteps
from pointpost.engine import mixture_arithmetic
from pointpost.models.shared import gaussians, mixtures, wishart
from pointpost.models.shared.compression import repeats
from pointpost.models.shared.covariance import (
    conjugate_normal,
    gaussian_log_densities,
    gaussian_rows,
    inverse_wishart,
)
from pointpost.models.shared.distributions import symmetric_dirichlet
from pointpost.models.shared.gaussians import diagonal, outer
from pointpost.models.shared.scales import mean, spread, within
from pointpost.models.shared.wishart import Moments, NormalInverseWishart
from pointpost.tables.rows import Needs, Rows, Schema


def gaussian_mixture(
    data: Rows,
    components: int,
    concentration: float,
    m0: Array,
    kappa: float,
    nu: float,
    scale: Array,
) -> pm.Model:
    coords = {"component": range(components), "column": data.columns, "other": data.columns}
    with pm.Model(coords=coords) as model:
        weight = symmetric_dirichlet("weight", concentration, dims="component")
        cov = inverse_wishart("cov", nu, scale, dims=("component", "column", "other"))
        mu = conjugate_normal("mu", m0, cov, kappa, dims=("component", "column"))  # cov / kappa

        x = pm.Data("x", data.x)
        gaussian_rows("row", mu, cov, weight=weight, observed=x)
        mixtures.responsibilities(weight, gaussian_log_densities(x, mu, cov).T)
    return model


COLLAPSED = 1e-11  # a variance this small beside those that it is computed from is rounding
CLUSTERED_ROWS = 2_000  # enough to measure the spread within clusters
CLUSTERINGS, ROUNDS = 8, 5  # of k-means, for that spread


class GaussianSteps(MixtureSteps):
    has_spikes = True

    def __init__(self, data: Rows, prior: NormalInverseWishart) -> None:
        self.columns, self.prior = np.ascontiguousarray(data.x.T), prior
        self.least_variance = (COLLAPSED * (spread(data.x) + np.abs(mean(data.x)) / 100)) ** 2

    def log_densities(self, p: Parameters) -> Array:
        root = gaussians.precision_root(p["cov"])
        conditional_variance = 1 / (root**2).sum(axis=2)  # of each column, given the others
        floor = self.least_variance + COLLAPSED * diagonal(p["cov"])
        root[~(conditional_variance > floor).all(axis=1)] = np.nan
        return mixture_arithmetic.gaussian_log_densities(self.columns, p["mu"], root)

    def m_step(self, responsibilities: Array) -> Parameters:
        moments = Moments(*mixture_arithmetic.weighted_moments(self.columns, responsibilities))
        updated = self.prior.after(moments)
        return {"mu": updated.m, "cov": updated.scale / updated.divisor[:, None, None]}

    def log_prior(self, p: Parameters) -> float:
        return self.prior.log_density(p["mu"], p["cov"])

    def complete_errors(self, p: Parameters, responsibilities: Array) -> list[Parameters]:
        """With cov = L Lᵀ, a mean varies along L's columns, and cov along their products."""
        axes, counts = np.moveaxis(gaussians.cholesky(p["cov"]), 2, 0), responsibilities.sum(axis=1)
        for_mean = np.sqrt(counts + self.prior.kappa)[:, None]
        for_cov = np.sqrt(counts + self.prior.divisor)[:, None, None]
        errors = [{"mu": axis / for_mean} for axis in axes]
        for i, axis in enumerate(axes):
            errors.append({"cov": np.sqrt(2) * outer(axis) / for_cov})
            for other in axes[:i]:
                product = axis[:, :, None] * other[:, None, :]
                errors.append({"cov": (product + product.swapaxes(1, 2)) / for_cov})
        return errors


def mle(data: Rows) -> Mixture:
    return Mixture(GaussianSteps(data, NormalInverseWishart.flat(data)), concentration=1)


def map_estimate(data: Rows, concentration: float, **prior: Any) -> Mixture:
    return Mixture(GaussianSteps(data, NormalInverseWishart.of(prior)), concentration)


def starts(data: Rows, rng: np.random.Generator, components: int) -> Iterator[Parameters]:
    """Scattered means, after up to two rounds of k-means, with their pooled covariance."""
    centre, scale = mean(data.x), spread(data.x)
    z = (data.x - centre) / scale
    while True:
        means, nearest = _k_means(z, data.counts, components, rng, rounds=int(rng.integers(3)))
        residuals = z - means[nearest]
        sd = within(residuals, z)
        counts = np.bincount(nearest, data.counts, components) + 1
        pooled = residuals.T @ residuals / len(z) + np.diag(sd**2) / 4
        means = means + 0.01 * sd * rng.standard_normal(means.shape)  # no two may coincide
        yield {
            "weight": counts / counts.sum(),
            "mu": centre + scale * means,
            "cov": np.tile(pooled * outer(scale), (components, 1, 1)),
        }


def default_priors(data: Rows, components: int) -> dict[str, Any]:
    """The prior mean of cov is the spread within the tightest of a few clusterings."""
    x = data.x[np.lexsort(data.x.T)[:: 1 + len(data) // CLUSTERED_ROWS]]
    z, rng = (x - mean(x)) / spread(x), np.random.default_rng(0)
    tries = [_k_means(z, np.ones(len(z)), components, rng, ROUNDS) for _ in range(CLUSTERINGS)]
    residuals = min((z - means[nearest] for means, nearest in tries), key=np.linalg.norm)
    return wishart.default_priors(data.x, residuals * spread(x))


def example_truth(data: Rows, components: int) -> Parameters:
    """Means in a zigzag, with correlations of alternating sign."""
    order = len(data.columns)
    k, eye = np.arange(components), np.eye(order)
    mu = np.where(np.arange(order) == 0, 3.0 * k[:, None], 3.0 * (k[:, None] % 2))
    cov = eye + np.where(k % 2, -0.5 / order, 0.4)[:, None, None] * (1 - eye)
    return {"weight": mixtures.example_weights(components), "mu": mu, "cov": cov}


def _k_means(
    z: Array, counts: Array, k: int, rng: np.random.Generator, rounds: int
) -> tuple[Array, Array]:
    """The means, and the nearest one to each row."""

    def assign() -> Array:
        return np.asarray(((means**2).sum(axis=1) - 2 * z @ means.T).argmin(axis=1))

    means = z[mixtures.scattered(z, counts, k, rng)]
    for _ in range(rounds):
        nearest = assign()
        for j in np.unique(nearest):
            means[j] = mean(z[nearest == j], counts[nearest == j])
    return means, assign()


LESSON = Lesson(
    gaussian_mixture,
    title="A mixture of Gaussians",
    family="mixture",
    columns=Needs(None, "measurements"),
    declared=wishart.SETTINGS | mixtures.SETTINGS,
    check=mixtures.check,
    default_priors=default_priors,
    compress=repeats,
    example=mixtures.example(
        Schema("simulated data", features=("x1", "x2"), columns=("x1", "x2")),
        truth=example_truth,
        settings=wishart.example_settings,
    ),
    predict="responsibility",
    exchangeable=("mu", "cov", "weight"),
    order=("weight", "mu", "cov"),
    mle=mle,
    map=map_estimate,
    starts=starts,
    restarts=mixtures.RESTARTS,
)
