"""Linear regression with Gaussian priors on the weights.

Given sigma, the MAP and the posterior mean are both ridge regression with λ = sigma² / prior_sd².
With sigma free, the MAP alternates between it and the weights, and the posterior is a
one-dimensional integral over it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm

from pointpost.common.arrays import Array, Parameters
from pointpost.core.fit import Verdict
from pointpost.core.lesson import Example, Lesson
from pointpost.core.settings import positive
from pointpost.core.solutions import SOLVED, ClosedForm, ExactPosterior
from pointpost.models.shared import linear, regression
from pointpost.models.shared.compression import gaussian_response
from pointpost.models.shared.distributions import root_inverse_gamma
from pointpost.models.shared.marginals import NormalMixture, Tabulated
from pointpost.models.shared.regression import Regression, solve_by_qr
from pointpost.tables.rows import REAL, Needs, Rows, Schema


def ridge(
    data: Rows,
    prior_sd: Array,
    intercept: bool,
    intercept_mean: float,
    intercept_sd: float,
    centre: Array,
    sigma: float | None,
    a: float,
    b: float,
) -> pm.Model:
    with pm.Model(coords={"feature": data.columns}) as model:
        w = pm.Normal("w", 0, prior_sd, dims="feature")
        level = 0
        if intercept:  # its prior is on the level at the centre, a typical row
            level = pm.Normal("intercept", intercept_mean - (w * centre).sum(), intercept_sd)
        if sigma is None:
            sigma = root_inverse_gamma("sigma", a, b)  # sigma² ~ InverseGamma(a, b)
        mean = pm.Deterministic("mean", level + pm.Data("x", data.x) @ w)
        pm.Normal("response", mean, sigma, observed=pm.Data("y", data.y))
    return model


ROUNDS = 5_000
SETTLED = 1e-11  # a relative change in the variance that is little more than rounding
NODE_SPACING = 0.5  # of log sigma's sd: the trapezoid rule is then exact to rounding
NEGLIGIBLE = 25.0  # fall in log density at which the integral over sigma stops
FURTHEST = 50.0  # and how much more is allowed on the right, to keep sigma's second moment


def map_estimate(data: Rows, prior_sd: Array, **settings: Any) -> ClosedForm:
    line = Regression.of(data, settings)
    _, variance, settled = max(_local_maxima(line, prior_sd))
    c, inverse_root, _ = _given_variance(line, prior_sd, variance)
    verdict = SOLVED
    if not settled:
        reason = "Alternating between sigma and the weights did not settle. Use map."
        verdict = Verdict("not-converged", reason)
    method = "QR" if line.sigma else "iterated QR"
    return ClosedForm(*line.map_with_errors(c, variance, inverse_root), verdict, method)


def posterior(data: Rows, prior_sd: Array, **settings: Any) -> ExactPosterior:
    """p(w | y) = ∫ p(w | sigma, y) p(sigma | y) dsigma, by the trapezoid rule in log sigma."""
    line = Regression.of(data, settings)
    variances = [variance for _, variance, _ in sorted(_local_maxima(line, prior_sd), reverse=True)]
    given = GivenSigma.of(line, prior_sd, min(variances))
    log_sigmas, log_densities = _sigma_nodes(given, variances)
    shares = np.exp(log_densities - np.logaddexp.reduce(log_densities))
    centres, spreads = given.gaussian(np.exp(log_sigmas))
    means = line.coefficients(centres @ given.basis.T)
    sds = np.sqrt(spreads**2 @ (line.design.uncentre @ given.basis).T ** 2)

    means_of, sds_of = line.by_name(means), line.by_name(sds)
    marginals: dict[str, Any] = {n: NormalMixture(shares, means_of[n], sds_of[n]) for n in means_of}
    if line.sigma is None:
        marginals["sigma"] = Tabulated(log_sigmas, shares)

    def draw(rng: np.random.Generator, count: int) -> Parameters:
        sigma = (
            np.full(count, line.sigma) if line.sigma else marginals["sigma"].ppf(rng.random(count))
        )
        c = rng.normal(*given.gaussian(sigma)) @ given.basis.T
        return line.by_name(line.coefficients(c)) | {"sigma": sigma}

    return ExactPosterior(marginals, draw, "closed form" if line.sigma else "quadrature")


def single_peaked(data: Rows, prior_sd: Array, **settings: Any) -> bool:
    return not Regression.of(data, settings).conflicts(lambda w: ((w / prior_sd) ** 2).sum() / 2)


def default_priors(data: Rows, intercept: bool, a: float) -> dict[str, Any]:
    settings, weight_sd = regression.default_priors(data, intercept, a)
    return settings | {"prior_sd": weight_sd}


def _given_variance(
    line: Regression, prior_sd: Array, variance: float
) -> tuple[Array, Array, float]:
    """The Gaussian posterior of the coefficients. The prior adds one row for each."""
    sd = line.design.with_intercept(line.intercept_sd, prior_sd)
    x = np.vstack([line.x / np.sqrt(variance), np.diag(1 / sd)])
    y = np.concatenate([line.y / np.sqrt(variance), np.zeros(len(sd))])
    return solve_by_qr(x, y)


def _local_maxima(line: Regression, prior_sd: Array) -> Iterator[tuple[float, float, bool]]:
    """(log density, variance, settled), from no noise and from nothing but noise."""
    for squares in (0.0, float(line.y @ line.y)):
        variance, settled = line.best_variance(squares), False
        for _ in range(ROUNDS):
            c, _, penalised = _given_variance(line, prior_sd, variance)
            previous, variance = variance, line.best_variance(line.squares(c))
            settled = abs(variance - previous) <= SETTLED * variance
            if settled:
                break
        yield line.noise_log_density(penalised * variance, variance), variance, settled


@dataclass(frozen=True)
class GivenSigma:
    """The posterior of c = basis u, in which the entries of u are independent whatever sigma is.

    The precision of each is `of_data` / sigma² + `of_prior`.
    """

    line: Regression
    basis: Array
    of_data: Array
    of_prior: Array
    projections: Array  # of y, on the columns of x basis

    @classmethod
    def of(cls, line: Regression, prior_sd: Array, variance: float) -> GivenSigma:
        """Whiten the posterior at one variance, and then turn to the axes of the prior."""
        sd = line.design.with_intercept(line.intercept_sd, prior_sd)
        _, inverse_root, _ = _given_variance(line, prior_sd, variance)
        _, roots, axes = np.linalg.svd(inverse_root / sd[:, None])
        basis = inverse_root @ axes.T
        x = line.x @ basis
        return cls(line, basis, (x**2).sum(axis=0), roots**2, line.y @ x)

    def gaussian(self, sigma: Array) -> tuple[Array, Array]:
        """The means and standard deviations of u, with a row for each sigma."""
        variance = np.asarray(sigma)[..., None] ** 2
        precision = self.of_data / variance + self.of_prior
        return self.projections / variance / precision, precision**-0.5

    def log_density(self, log_sigma: float) -> float:
        """Of log sigma, with u integrated out."""
        variance, (u, sd) = np.exp(2 * log_sigma), self.gaussian(np.exp(log_sigma))
        squares = self.line.squares(self.basis @ u) + variance * self.of_prior @ u**2
        return float(self.line.noise_log_density(squares, variance) + log_sigma + np.log(sd).sum())


def _sigma_nodes(given: GivenSigma, variances: list[float]) -> tuple[Array, Array]:
    """Evenly spaced values of log sigma, out from each maximum, and their log densities."""
    line = given.line
    if line.sigma:
        return np.log([line.sigma]), np.zeros(1)
    spacing = NODE_SPACING / np.sqrt(2 * line.n + 4 * line.a)
    nodes: dict[int, float] = {}
    for variance in variances:
        first = round(np.log(variance) / 2 / spacing)
        for direction in (1, -1):
            i = first
            while True:
                if i not in nodes:
                    nodes[i] = given.log_density(i * spacing)
                allowance = np.clip(2 * (i - first) * spacing, 0, FURTHEST)
                if not nodes[i] > max(nodes.values()) - NEGLIGIBLE - allowance:
                    break
                i += direction
    places = sorted(nodes)
    return spacing * np.array(places), np.array([nodes[i] for i in places])


LESSON = Lesson(
    ridge,
    title="Ridge regression",
    family="regression",
    columns=Needs(REAL, "predictors"),
    declared=regression.SETTINGS | {"prior_sd": positive(each=True)},
    check=linear.check,
    default_priors=default_priors,
    compress=gaussian_response,
    example=Example(
        Schema("simulated data", "y", features=("x1", "x2"), columns=("x1", "x2")),
        truth={"intercept": 1, "w": [2, -0.5, 0, 1], "sigma": 1},
        settings=lambda a: regression.EXAMPLE_SETTINGS | {"b": a, "prior_sd": 5},
    ),
    predict="mean",
    order=("intercept", "w"),
    mle=regression.least_squares,
    map=map_estimate,
    posterior=posterior,
    why_no_mle=regression.why_no_mle,
    single_peaked=single_peaked,
    starts=regression.signal_and_noise,
)
