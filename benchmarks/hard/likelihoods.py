"""Likelihoods with many peaks, limits, kinks, walls and narrow valleys."""

import numpy as np
import pymc as pm
from scipy import optimize, special, stats

from benchmarks.hard import Kind, Likelihood


def polished(f, grid: np.ndarray) -> tuple[float, float]:
    """The place and the height of the highest peak of f, from its best few grid points."""
    heights = np.array([f(x) for x in grid])
    padded = np.pad(heights, 1, constant_values=-np.inf)
    peaks = np.flatnonzero((heights >= padded[:-2]) & (heights >= padded[2:]))
    found = []
    for i in peaks[np.argsort(-heights[peaks])[:3]]:
        ends = grid[max(i - 1, 0)], grid[min(i + 1, len(grid) - 1)]
        best = optimize.minimize_scalar(lambda x: -f(x), bounds=ends, options={"xatol": 1e-11})
        found.append((-best.fun, best.x))
    return max(found)[::-1]


def gaussian_top(residuals: np.ndarray) -> float:
    return -len(residuals) / 2 * (np.log(2 * np.pi * np.mean(residuals**2)) + 1)


def linear_top(columns: list[np.ndarray], y: np.ndarray) -> float:
    basis = np.linalg.qr(np.column_stack(columns))[0]
    return gaussian_top(y - basis @ (y @ basis))


def wave(rng):
    t = np.sort(rng.uniform(0, rng.uniform(4, 12), rng.integers(60, 300)))
    y = rng.uniform(1, 3) * np.sin(rng.uniform(2, 55) * t + rng.uniform(0, 6))
    y += rng.normal(size=len(t))
    with pm.Model() as model:
        angle = pm.Uniform("speed", 0.1, 60) * t
        mean = pm.Normal("a", 0, 5) * pm.math.sin(angle) + pm.Normal("b", 0, 5) * pm.math.cos(angle)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 3), observed=y)
    grid = np.linspace(0.1, 60, 1500)
    return Likelihood(
        model, polished(lambda w: linear_top([np.sin(w * t), np.cos(w * t)], y), grid)[1]
    )


def cauchy_clusters(rng):
    y = np.concatenate([rng.normal(c, 1, rng.integers(2, 8)) for c in [0, *rng.normal(0, 200, 2)]])
    with pm.Model() as model:
        pm.Cauchy("y", pm.Normal("centre", 0, 100), 1, observed=y)
    grid = np.unique(y[:, None] + np.linspace(-2, 2, 21))
    return Likelihood(model, polished(lambda c: -np.log(np.pi * (1 + (y - c) ** 2)).sum(), grid)[1])


def spectral_line(rng):
    x, truth = (
        np.linspace(400, 700, 200),
        [0, rng.uniform(3, 9), rng.uniform(420, 680), rng.uniform(2, 9)],
    )

    def curve(p):
        return p[0] + p[1] * np.exp(-(((x - p[2]) / p[3]) ** 2) / 2)

    y = curve(truth) + rng.normal(0, 0.5, len(x))
    with pm.Model() as model:
        p = [pm.Normal("floor", 0, 5), pm.HalfNormal("height", 10), pm.Normal("centre", 550, 200)]
        mean = curve([*p, pm.HalfNormal("width", 30)])
        pm.Normal("y", mean, pm.HalfNormal("sigma", 3), observed=y)
    return Likelihood(
        model, gaussian_top(optimize.least_squares(lambda p: curve(p) - y, truth).fun)
    )


def two_decays(rng):
    t, unit = np.linspace(0, 10, 60), 10.0 ** rng.integers(-2, 4)
    truth = [rng.uniform(2, 5), rng.uniform(1.5, 4), rng.uniform(1, 3), rng.uniform(0.1, 0.5)]

    def curve(p):
        return p[0] * np.exp(-p[1] * t) + p[2] * np.exp(-p[3] * t)

    y = curve(truth) + rng.normal(0, 0.01, len(t))
    with pm.Model() as model:
        a, k = pm.Normal("a", 0, 10 * unit, shape=2), pm.Normal("k", 0, 5, shape=2)
        pm.Normal(
            "y", curve([a[0], k[0], a[1], k[1]]), pm.HalfNormal("sigma", unit), observed=unit * y
        )
    best = optimize.least_squares(lambda p: curve(p) - y, truth, ftol=1e-14, xtol=1e-14)
    return Likelihood(model, gaussian_top(unit * best.fun))


def nearly_poisson(rng):
    y = rng.negative_binomial(alpha := rng.choice([5, 30, 1e4]), alpha / (alpha + 6), 60)
    with pm.Model() as model:
        mu, spread = pm.HalfNormal("mu", 20), pm.Exponential("alpha", 0.1)
        pm.NegativeBinomial("y", mu=mu, alpha=spread, observed=y)
    if y.var() <= y.mean():
        return Likelihood(model, None)

    def profile(log_alpha):
        return stats.nbinom.logpmf(
            y, np.exp(log_alpha), special.expit(log_alpha - np.log(y.mean()))
        ).sum()

    return Likelihood(model, polished(profile, np.linspace(-2, 12, 30))[1])


def nearly_normal(rng):
    y = 10 + 3 * rng.standard_t(rng.choice([3, 10, 1e3]), 80)
    with pm.Model() as model:
        mu, sigma, nu = pm.Normal("mu", 0, 20), pm.HalfNormal("sigma", 9), pm.Gamma("nu", 2, 0.1)
        pm.StudentT("y", nu=nu, mu=mu, sigma=sigma, observed=y)

    def profile(log_nu):
        nu, mu, variance = np.exp(log_nu), y.mean(), y.var()
        for _ in range(100):  # EM
            weights = (nu + 1) / (nu + (y - mu) ** 2 / variance)
            mu = np.average(y, weights=weights)
            variance = np.average((y - mu) ** 2, weights=weights)
        return stats.t.logpdf(y, nu, mu, np.sqrt(variance)).sum()

    top = polished(profile, np.linspace(0, 10, 15))[1]
    return Likelihood(model, top if top > gaussian_top(y - y.mean()) else None)


def threshold(rng):
    y = rng.uniform(5, 50) + 4 * rng.weibull(rng.choice([0.5, 0.7, 2.0, 2.5]), 80)
    with pm.Model() as model:
        shape, scale = pm.HalfNormal("shape", 3), pm.HalfNormal("scale", 50)

        def shifted(shape, scale, shift, size):
            return shift + pm.Weibull.dist(shape, scale, size=size)

        pm.CustomDist("y", shape, scale, pm.Uniform("shift", 0, y.min()), dist=shifted, observed=y)

    def profile(log_gap):
        logs = np.log(y - y.min() + np.exp(log_gap))

        def given(k):
            return (
                len(y) * (np.log(k * len(y)) - special.logsumexp(k * logs) - 1)
                + (k - 1) * logs.sum()
            )

        return -optimize.minimize_scalar(lambda k: -given(k), bounds=(0.05, 200)).fun

    place, top = polished(profile, np.linspace(-9, np.log(y.min()), 40))
    return Likelihood(model, top if place > -8 else None)


def quantile_regression(rng):
    n, q = rng.integers(30, 150), rng.uniform(0.15, 0.85)
    x = np.column_stack([np.ones(n), rng.normal(size=(n, 2)) * [1, 30]])
    y = x @ rng.normal(size=3) + rng.standard_t(3, n)
    with pm.Model() as model:
        line = x @ pm.Normal("w", 0, 10, shape=3)
        pm.AsymmetricLaplace("y", b=pm.HalfNormal("b", 5), mu=line, q=q, observed=y)
    costs = np.concatenate([np.zeros(3), np.full(n, q), np.full(n, 1 - q)])
    bounds = [(None, None)] * 3 + [(0, None)] * (2 * n)
    loss = optimize.linprog(
        costs, A_eq=np.hstack([x, np.eye(n), -np.eye(n)]), b_eq=y, bounds=bounds
    ).fun
    return Likelihood(model, n * (np.log(q * (1 - q) * n / loss) - 1))


def uniform_ends(rng):
    y = rng.normal(0, 10) + rng.uniform(0, rng.uniform(1, 10), rng.integers(4, 100))
    with pm.Model() as model:
        pm.Uniform("y", pm.Normal("low", -5, 20), pm.Normal("high", 5, 20), observed=y)
    return Likelihood(model, -len(y) * np.log(np.ptp(y)))


def three_clusters(rng):
    y = rng.choice(rng.normal(0, 3, 3), 120, p=[0.6, 0.3, 0.1]) + rng.normal(size=120)
    with pm.Model() as model:
        weights, mu = pm.Dirichlet("w", np.ones(3)), pm.Normal("mu", 0, 10, shape=3)
        pm.NormalMixture("y", weights, mu, pm.HalfNormal("sigma", 3), observed=y)
    mu = rng.choice(y, (150, 3, 1))
    mu[:50, 0], mu[25:75, 1] = y.min(), y.max()
    w, sigma = np.full_like(mu, 1 / 3), np.full((150, 1, 1), y.std() / 2)
    for _ in range(1500):  # EM, from all the starts at once
        joint = w * np.exp(-(((y - mu) / sigma) ** 2) / 2) / sigma
        shares = joint / joint.sum(axis=1, keepdims=True)
        w = shares.mean(axis=2, keepdims=True)
        mu = (shares * y).mean(axis=2, keepdims=True) / w
        sigma = np.sqrt((shares * (y - mu) ** 2).sum(axis=(1, 2), keepdims=True) / len(y))
    return Likelihood(model, np.nanmax(np.log(joint.sum(axis=1) / np.sqrt(2 * np.pi)).sum(axis=1)))


def nearly_separated(rng):
    x = np.column_stack([np.ones(25), rng.normal(size=(25, 2))])
    y = rng.random(25) < special.expit(x @ [0, 4, -3])
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ pm.Normal("w", 0, 5, shape=3), observed=y)
    signed = x * np.where(y, 1, -1)[:, None]
    if optimize.linprog(-signed.sum(axis=0), -signed, np.zeros(25), bounds=(-1, 1)).fun < -1e-9:
        return Likelihood(model, None)
    best = optimize.minimize(lambda w: -special.log_expit(signed @ w).sum(), np.zeros(3), tol=1e-9)
    return Likelihood(model, -best.fun)


def few_extra_zeros(rng):
    y = rng.poisson(rng.uniform(1, 3), 60) * (rng.random(60) < rng.choice([0.9, 1]))
    with pm.Model() as model:
        pm.ZeroInflatedPoisson("y", pm.Beta("psi", 2, 2), pm.Gamma("mu", 2, 0.5), observed=y)

    def profile(psi):  # at the maximum, psi × mu is the mean
        return np.log(psi * stats.poisson.pmf(y, y.mean() / psi) + (1 - psi) * (y == 0)).sum()

    return Likelihood(model, polished(profile, np.linspace(0.3, 1, 30))[1])


def calendar_years(rng):
    years, degree = np.arange(1980.0, 2020), int(rng.integers(2, 4))
    z = (years - 2000) / 20
    y = np.polyval(rng.normal(size=degree + 1), z) + rng.normal(0, 0.1, len(z))
    with pm.Model() as model:
        mean = np.vander(years, degree + 1) @ pm.Normal("w", 0, 1000, shape=degree + 1)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 3), observed=y)
    return Likelihood(model, linear_top(list(np.vander(z, degree + 1).T), y))


KINDS: dict[str, Kind] = {
    "A wave's frequency": wave,
    "Clusters of Cauchy points": cauchy_clusters,
    "A narrow spectral line": spectral_line,
    "Two exponential decays": two_decays,
    "Counts that are nearly Poisson": nearly_poisson,
    "Tails that are nearly normal": nearly_normal,
    "A Weibull threshold": threshold,
    "Quantile regression": quantile_regression,
    "Both ends of a Uniform": uniform_ends,
    "Three overlapping clusters": three_clusters,
    "Nearly separated classes": nearly_separated,
    "Few extra zeros": few_extra_zeros,
    "A polynomial in calendar years": calendar_years,
}
