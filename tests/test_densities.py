"""Each model's log-likelihood and log prior against SciPy, away from any mode."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, logsumexp

import pointpost as pp
from pointpost.core.pointwise import Pointwise

norm, mvn = stats.norm.logpdf, stats.multivariate_normal.logpdf


def regression(it, p, x, y):
    w = p["w"]
    weights = (
        norm(w, 0, it.prior_sd)
        if it.name == "ridge"
        else stats.laplace.logpdf(w, 0, it.prior_scale)
    )
    noise = stats.invgamma.logpdf(p["sigma"] ** 2, it.a, scale=it.b) + np.log(2 * p["sigma"])
    return norm(y, p["intercept"] + x @ w, p["sigma"]), weights.sum() + level(it, p) + noise


def level(it, p):
    return norm(p["intercept"] + p["w"] @ it.centre, it.intercept_mean, it.intercept_sd).sum()


def chosen(scores, y):
    full = np.column_stack([np.zeros(len(y)), scores])
    return log_softmax(full, axis=1)[np.arange(len(y)), y.astype(int)]


def classifier(it, p, x, y):
    prior = norm(p["w"], 0, it.prior_sd).sum() + level(it, p)
    return chosen(p["intercept"] + x @ p["w"].T, y), prior


def network(it, p, x, y):
    hidden = np.tanh(p["b_in"] + (x - it.centre) / it.scale @ p["w_in"].T)
    prior = sum(norm(p[name], 0, it.prior_sd).sum() for name in ("w_in", "b_in", "w_out", "b_out"))
    return chosen(p["b_out"] + hidden @ p["w_out"].T, y), prior


def wishart(it, mus, covs):
    return sum(
        stats.invwishart.logpdf(cov, it.nu, np.diag(it.scale)) + mvn(mu, it.m0, cov / it.kappa)
        for mu, cov in zip(mus, covs, strict=True)
    )


def shares(it, values):
    return stats.dirichlet.logpdf(values, [it.concentration] * len(values))


def mixed(p, each):
    return logsumexp(np.log(p["weight"]) + each, axis=1)


def each_gaussian(p, x):
    return np.column_stack([mvn(x, mu, cov) for mu, cov in zip(p["mu"], p["cov"], strict=True)])


SCIPY = {
    "bernoulli": lambda it, p, x, y: (
        stats.bernoulli.logpmf(y, p["theta"]),
        stats.beta.logpdf(p["theta"], it.alpha, it.beta),
    ),
    "normal": lambda it, p, x, y: (
        norm(y, p["mu"], p["sigma"]),
        stats.invgamma.logpdf(p["variance"], it.a, scale=it.b)
        + norm(p["mu"], it.m0, p["sigma"] / it.kappa**0.5),
    ),
    "exponential": lambda it, p, x, y: (
        stats.expon.logpdf(y, scale=1 / p["rate"]),
        stats.gamma.logpdf(p["rate"], it.alpha, scale=1 / it.beta),
    ),
    "poisson": lambda it, p, x, y: (
        stats.poisson.logpmf(y, p["rate"]),
        stats.gamma.logpdf(p["rate"], it.alpha, scale=1 / it.beta),
    ),
    "random-effects": lambda it, p, x, y: (
        norm(y, p["mu"] + p["effect"][x[:, 0].astype(int)], p["sigma"]),
        norm(p["mu"], it.m0, it.s0)
        + stats.halfnorm.logpdf([p["tau"], p["sigma"]], 0, [it.tau_scale, it.sigma_scale]).sum()
        + norm(p["effect"], 0, p["tau"]).sum(),
    ),
    "ridge": regression,
    "lasso": regression,
    "logistic": classifier,
    "softmax": classifier,
    "network": network,
    "mvnormal": lambda it, p, x, y: (mvn(x, p["mu"], p["cov"]), wishart(it, [p["mu"]], [p["cov"]])),
    "gaussian-classifier": lambda it, p, x, y: (
        (np.log(p["class_prob"]) + each_gaussian(p, x))[np.arange(len(y)), y.astype(int)],
        shares(it, p["class_prob"]) + wishart(it, p["mu"], p["cov"]),
    ),
    "gaussian-mixture": lambda it, p, x, y: (
        mixed(p, each_gaussian(p, x)),
        shares(it, p["weight"]) + wishart(it, p["mu"], p["cov"]),
    ),
    "coin-mixture": lambda it, p, x, y: (
        mixed(p, stats.binom.logpmf(y[:, None], x, p["theta"])),
        shares(it, p["weight"]) + stats.beta.logpdf(p["theta"], it.alpha, it.beta).sum(),
    ),
    "exponential-mixture": lambda it, p, x, y: (
        mixed(p, stats.expon.logpdf(y[:, None], scale=1 / p["rate"])),
        shares(it, p["weight"]) + stats.gamma.logpdf(p["rate"], it.alpha, scale=1 / it.beta).sum(),
    ),
}


def on_a_table(name, n=5000):
    """With priors that follow the data, and more rows than one compiled block holds."""
    simulated = pp.problem(name, n=n, seed=1)
    settings = {"trials": 10} if name == "coin-mixture" else {}
    return pp.problem(
        pp.lesson(name, **settings), simulated.data, response=simulated.schema.response
    )


def somewhere(problem, seed):
    space = problem.bound.space
    x = space.start + np.random.default_rng(seed).normal(0, 0.4, space.size)
    flat = problem.expand(x[None])[0]
    return problem.layout.split(flat), dict(zip(problem.layout.labels, flat, strict=True))


@pytest.mark.parametrize("name", pp.lessons())
def test_log_density_against_scipy(name):
    problem = on_a_table(name)
    for seed in range(3):
        p, at = somewhere(problem, seed)
        settings = SimpleNamespace(name=name, **problem.lesson.settings)
        rows, prior = SCIPY[name](settings, p, problem.table.x, problem.table.y)
        assert problem.log_likelihood(at) == pytest.approx(rows.sum(), rel=1e-11)
        assert problem.log_prior(at) == pytest.approx(prior, rel=1e-10)
        pointwise, x = Pointwise(problem), problem.unconstrained(problem.flatten(p)[None])
        assert pointwise.log_likelihood(x)[0] == pytest.approx(rows[pointwise.index], rel=1e-9)


@pytest.mark.parametrize("name", pp.lessons())
def test_the_compiled_gradient_is_the_slope_of_the_value(name):
    problem = on_a_table(name, n=60)
    density = problem.likelihood.of(prior=True, jacobian=True)
    x = problem.bound.space.start + np.random.default_rng(0).normal(0, 0.4, density.size)
    steps = 1e-6 * np.eye(density.size)
    slope = (density.many(x + steps)[0] - density.many(x - steps)[0]) / 2e-6
    assert density(x)[1] == pytest.approx(slope, rel=1e-5, abs=1e-5)


def test_derivatives_are_on_the_natural_scale():
    problem = pp.problem("normal", [2, 4, 9])
    gradient, hessian = problem.derivatives({"mu": 4, "variance": 2})
    assert list(gradient) == pytest.approx([3 / 2, 29 / 8 - 3 / 4])
    assert hessian.to_numpy().ravel() == pytest.approx([-3 / 2, -3 / 4, -3 / 4, 3 / 8 - 29 / 8])
