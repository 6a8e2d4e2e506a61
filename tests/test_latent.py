"""Latent variables are integrated out: against closed forms, and against brute force."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import optimize, special, stats
from support import fit, values

import pointpost as pp

SIX_DIGITS = 1e-6  # where the integral is exact and the answer has a closed form
SEARCHED = 1e-3  # standard errors, where the reference is itself a numerical search
QUADRATURE = 0.01  # standard errors: what is promised for independent groups
LOG_QUADRATURE = 0.02  # a rule is chosen for its slope, so its height may be off by this much
PROFILE_END = 1e-3  # of an interval's width: the tracing stops at about this
HALF_CHI2 = stats.chi2.ppf(0.95, 1) / 2
ONE_WAY = ("mu", "tau", "sigma")


def maximum(function, start):
    options = {"xatol": 1e-8, "fatol": 1e-11, "maxfev": 20_000}
    found = optimize.minimize(lambda p: -function(p), start, method="Nelder-Mead", options=options)
    assert found.success
    return found.x, -found.fun


def standard_errors_from(right, found, *labels):
    return np.abs((values(found, *labels) - right) / values(found, *labels, row=1)).max()


def normal_log_density(residuals, covariance):
    quadratic = residuals @ np.linalg.solve(covariance, residuals)
    return -(np.linalg.slogdet(2 * np.pi * covariance)[1] + quadratic) / 2


def together(labels):
    return np.equal.outer(np.asarray(labels), np.asarray(labels))


# One factor: the random-effects lesson.


def one_way(seed, counts, tau=2.0):
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    y = 10 + tau * rng.normal(size=len(counts))[group] + rng.normal(size=len(group))
    return pd.DataFrame({"group": group, "y": y})


def without_spread():
    """The groups' means differ by less than noise alone would make them."""
    data = one_way(0, [4] * 6, tau=0)
    return data.assign(y=data["y"] - 0.6 * (data.groupby("group")["y"].transform("mean") - 10))


def one_way_log_likelihood(data, mu, tau, sigma):
    covariance = tau**2 * together(data["group"]) + sigma**2 * np.eye(len(data))
    return normal_log_density(data["y"].to_numpy() - mu, covariance)


def one_way_fit(data, estimator, **settings):
    return fit(pp.lesson("random-effects", **settings), data, estimator, response="y")


@pytest.mark.parametrize("estimator", ["mle", "reference-mle"])
@pytest.mark.parametrize("seed", range(3))
def test_a_balanced_design_has_the_anova_estimates(seed, estimator):
    groups, each = 6 + seed, 3 + seed
    data = one_way(seed, [each] * groups)
    y = data["y"].to_numpy().reshape(groups, each)
    within, between = y.var(axis=1, ddof=1).mean(), y.mean(axis=1).var()
    right = [y.mean(), np.sqrt(between - within / each), np.sqrt(within)]
    shrunk = (1 - within / each / between) * (y.mean(axis=1) - y.mean())

    found = one_way_fit(data, estimator)
    assert found.status == "ok"
    assert values(found, *ONE_WAY) == pytest.approx(right, rel=SIX_DIGITS)
    assert values(found, "mu", row=1) == pytest.approx(np.sqrt(between / groups), rel=SEARCHED)
    assert found.log_likelihood == pytest.approx(
        one_way_log_likelihood(data, *right), abs=SIX_DIGITS
    )
    effects = values(found, *(f"effect[{group}]" for group in range(groups)))
    assert effects == pytest.approx(shrunk, abs=SIX_DIGITS * right[1])


@pytest.mark.parametrize("seed", range(5))
def test_em_and_pymc_agree_on_unbalanced_groups(seed):
    data = one_way(seed, np.random.default_rng(seed).integers(1, 9, size=12))
    ours, em = (one_way_fit(data, name) for name in ("mle", "reference-mle"))
    assert (ours.status, em.status) == ("ok", "ok")
    assert values(ours, *ONE_WAY) == pytest.approx(values(em, *ONE_WAY), rel=SIX_DIGITS)


@pytest.mark.parametrize("estimator", ["mle", "reference-mle"])
def test_a_spread_of_zero_is_a_boundary(estimator):
    data = without_spread()
    found = one_way_fit(data, estimator)
    assert found.status == "boundary"
    right = [data["y"].mean(), 0, data["y"].std(ddof=0)]
    assert values(found, *ONE_WAY) == pytest.approx(right, rel=SIX_DIGITS, abs=SIX_DIGITS)


def test_the_marginal_map_is_the_mode_of_the_marginal_posterior():
    data = one_way(1, [2, 5, 3, 4, 1, 6])

    def log_posterior(p):
        prior = stats.norm.logpdf(p, [8, 0, 0], [1, 0.7, 2]).sum()
        return one_way_log_likelihood(data, *p) + prior

    right = np.abs(maximum(log_posterior, [9, 1, 1])[0])
    found = one_way_fit(data, "marginal-map", m0=8, s0=1, tau_scale=0.7, sigma_scale=2)
    assert found.status == "ok"
    assert standard_errors_from(right, found, *ONE_WAY) < SEARCHED


@pytest.mark.parametrize("at_an_edge", [False, True])
def test_profile_intervals_end_at_the_likelihood_ratios_roots(at_an_edge):
    data = without_spread() if at_an_edge else one_way(2, [2, 5, 3, 4, 1, 6])
    best, top = maximum(lambda p: one_way_log_likelihood(data, *p), [10, 1, 1])
    best, found = np.abs(best), one_way_fit(data, "profile")

    def above_the_cut(value, place):
        def held(others):
            return one_way_log_likelihood(data, *np.insert(others, place, value))

        return maximum(held, np.delete(best, place) + 0.1)[1] - (top - HALF_CHI2)

    for place, (name, least) in enumerate({"mu": 0, "tau": 0, "sigma": 0.2}.items()):
        lower, upper = 0, optimize.brentq(above_the_cut, best[place], 30, (place,), xtol=1e-6)
        if not (at_an_edge and name == "tau"):
            lower = optimize.brentq(above_the_cut, least, best[place], (place,), xtol=1e-6)
        ends = [values(found, name, row=row)[0] for row in (2, 3)]
        assert ends == pytest.approx([lower, upper], abs=PROFILE_END * (upper - lower))


# Two factors, in a user's model. Its one graph serves slopes, and nested and crossed factors.


def effects(name, codes, centred):
    spread, shape = pm.HalfNormal(f"{name}_sd", 3), int(codes.max()) + 1
    group = pm.Data(f"{name}_group", codes)
    if centred:
        return pm.Normal(name, 0, spread, shape=shape)[group]
    return spread * pm.Normal(name, shape=shape)[group]


def two_factors(data, centred):
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * data["x"].to_numpy()
        mean += effects("u", data["first"], centred)
        mean += effects("v", data["second"], centred) * pm.Data("weight", data["weight"])
        pm.Normal("y", mean, pm.HalfNormal("sigma", 3), observed=data["y"])
    return model


def unbalanced(design, seed):
    rng = np.random.default_rng(seed)
    first = np.repeat(np.arange(9), rng.integers(3, 10, size=9))
    x, weight = rng.normal(size=len(first)), np.ones(len(first))
    if design == "slopes":
        second, weight = first, x
    elif design == "nested":
        second = pd.factorize(3 * first + rng.integers(3, size=len(first)))[0]
    else:
        second = pd.factorize(rng.integers(12, size=len(first)))[0]
    u, v = 2 * rng.normal(size=9), 1.5 * rng.normal(size=second.max() + 1)
    y = 1 + x + u[first] + v[second] * weight + 0.5 * rng.normal(size=len(first))
    return pd.DataFrame({"first": first, "second": second, "x": x, "weight": weight, "y": y})


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("design", ["slopes", "nested", "crossed"])
def test_centred_or_not_a_linear_model_has_the_multivariate_normal_likelihood(design, seed):
    data = unbalanced(design, seed)
    x, y, weight = (data[name].to_numpy() for name in ("x", "y", "weight"))
    first, second = together(data["first"]), together(data["second"]) * np.outer(weight, weight)

    def log_likelihood(p):
        covariance = p[2] ** 2 * first + p[3] ** 2 * second + p[4] ** 2 * np.eye(len(y))
        return normal_log_density(y - p[0] - p[1] * x, covariance)

    right, top = maximum(log_likelihood, [1, 1, 2, 1.5, 0.5])
    names = ("a", "b", "u_sd", "v_sd", "sigma")
    forms = [fit(pp.lesson(two_factors, centred=each), data, "mle") for each in (True, False)]
    for found in forms:
        assert found.status == "ok"
        assert standard_errors_from(right, found, *names) < SEARCHED
        assert found.log_likelihood == pytest.approx(top, abs=SIX_DIGITS)
    assert values(forms[0], *names, row=1) == pytest.approx(
        values(forms[1], *names, row=1), rel=SEARCHED
    )


def test_latent_replaces_the_choice_of_what_is_integrated_out():
    """With the intercept integrated out too, its prior adds to every covariance."""
    data, lesson = unbalanced("crossed", 0), pp.lesson(two_factors, centred=True)
    x, y = data["x"].to_numpy(), data["y"].to_numpy()
    first, second = together(data["first"]), together(data["second"])

    def log_likelihood(p):
        covariance = 10**2 + p[1] ** 2 * first + p[2] ** 2 * second + p[3] ** 2 * np.eye(len(y))
        return normal_log_density(y - p[0] * x, covariance)

    right, top = maximum(log_likelihood, [1, 2, 1.5, 0.5])
    found = fit(lesson, data, "mle", latent=["a", "u", "v"])
    assert standard_errors_from(right, found, "b", "u_sd", "v_sd", "sigma") < SEARCHED
    assert found.log_likelihood == pytest.approx(top, abs=SIX_DIGITS)
    assert pp.problem(lesson, data).latent == ["u", "v"]
    assert pp.problem(lesson, data, latent=[]).latent == []


@pytest.mark.parametrize(
    ("latent", "message"),
    [
        (["w"], "'w'"),
        (["y"], "'y'"),
        (3, "list of names"),
        (["a", "b", "u", "v", "u_sd", "v_sd", "sigma"], "nothing is left"),
    ],
)
def test_a_bad_choice_of_latent_variables_is_refused(latent, message):
    with pytest.raises(pp.InputError, match=message):
        pp.problem(pp.lesson(two_factors, centred=True), unbalanced("slopes", 0), latent=latent)


# Responses that are not Gaussian.


def generalised(data, counts):
    with pm.Model() as model:
        line = pm.Normal("a", 0, 5) + effects("u", data["group"], centred=counts)
        if counts:
            pm.Poisson("y", pm.math.exp(line), observed=data["y"])
        else:
            pm.Bernoulli("y", logit_p=line, observed=data["y"])
    return model


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("counts", [False, True], ids=["binary", "poisson"])
def test_small_groups_get_the_mle_of_brute_force_quadrature(counts, seed):
    """With so few rows a group, Laplace's approximation alone is well off."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(50), rng.integers(1, 5, size=50))
    line = -0.5 + 1.5 * rng.normal(size=50)[group]
    y = rng.poisson(np.exp(line)) if counts else rng.binomial(1, special.expit(line))
    z, step = np.linspace(-7, 7, 701, retstep=True)
    rows, totals = np.bincount(group)[:, None], np.bincount(group, y)[:, None]

    def log_likelihood(p):
        line = p[0] + p[1] * z
        groups = totals * line - rows * (np.exp(line) if counts else np.logaddexp(0, line))
        integrals = special.logsumexp(groups + stats.norm.logpdf(z), b=step, axis=1)
        return integrals.sum() - special.gammaln(y + 1).sum()

    right, top = maximum(log_likelihood, [-0.5, 1.5])
    found = fit(pp.lesson(generalised, counts=counts), {"group": group, "y": y}, "mle")
    assert found.status == "ok"
    assert standard_errors_from(right, found, "a", "u_sd") < QUADRATURE
    assert found.log_likelihood == pytest.approx(top, abs=LOG_QUADRATURE)


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_gaps_in_a_predictor_are_integrated_out():
    """Anderson (1957): the likelihood factors into y's, and that of x given y."""
    rng = np.random.default_rng(0)
    x = rng.normal(3, 1, 40)
    y, seen = 1 + 2 * x + rng.normal(size=40), np.arange(40) >= 12
    with pm.Model() as model:
        gappy = np.where(seen, x, np.nan)
        filled = pm.Normal("x", pm.Normal("m", 0, 5), pm.HalfNormal("s", 3), observed=gappy)
        line = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * filled
        pm.Normal("y", line, pm.HalfNormal("sigma", 3), observed=y)

    slope, intercept = np.polyfit(y[seen], x[seen], 1)
    m = intercept + slope * y.mean()
    variance = np.var(x[seen] - slope * y[seen]) + slope**2 * y.var()
    b = slope * y.var() / variance
    right = [m, np.sqrt(variance), y.mean() - b * m, b, np.sqrt(y.var() - b**2 * variance)]
    found = fit(model, None, "mle")
    assert values(found, "m", "s", "a", "b", "sigma") == pytest.approx(right, rel=SIX_DIGITS)


def test_centred_eight_schools_gets_a_sound_posterior_by_default():
    y = np.array([28, 8, -3, 7, -1, 1, 18, 12])
    se = np.array([15, 10, 16, 11, 9, 11, 10, 18])
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        pm.Normal("y", pm.Normal("theta", mu, tau, shape=8), se, observed=y)
    result = pp.compare(model)

    grid = np.array(np.meshgrid(np.arange(-20, 30, 0.2), np.arange(0.05, 60, 0.1))).reshape(2, -1)
    likelihood = stats.norm.pdf(y, grid[0, :, None], np.hypot(grid[1, :, None], se)).prod(axis=1)
    density = likelihood * stats.norm.pdf(grid[0], 0, 5) * stats.halfcauchy.pdf(grid[1], 0, 5)
    posterior = result.fits[result.record.posterior]
    monte_carlo = 0.15  # standard deviations: three errors of the mean of 400 effective draws
    assert posterior.status == "ok"
    assert (
        standard_errors_from(grid @ density / density.sum(), posterior, "mu", "tau") < monte_carlo
    )
    assert (result.fits["mle"].status, result.fits["map"].status) == ("boundary", "no-maximum")
    assert result.finding.answer == "not-enough"


# Discrete latent variables.


def two_classes(y, with_classes):
    with pm.Model() as model:
        mu, w = pm.Normal("mu", [-2, 2], 1), pm.Dirichlet("w", [3, 2])
        if with_classes:
            pm.Normal("y", mu[pm.Categorical("z", w, shape=len(y))], observed=y)
        else:
            pm.Mixture("y", w, pm.Normal.dist(mu), observed=y)
    return model


@pytest.mark.parametrize("estimator", ["mle", "map"])
def test_a_mixture_with_hidden_classes_has_the_modes_of_pymcs_own(estimator):
    rng = np.random.default_rng(0)
    y = np.concatenate([rng.normal(-1, 1, 35), rng.normal(2, 1, 25)])
    own = pp.problem(two_classes(y, with_classes=False))

    def objective(x):
        """Interpreted, since compiling a Mixture takes long."""
        prior = own.bound.log_prior(x) if estimator == "map" else 0
        return own.uncompiled_log_likelihood(x) + prior

    best = maximum(objective, own.bound.space.start)[0]
    found = fit(two_classes(y, with_classes=True), None, estimator)
    assert found.status == "ok"
    assert standard_errors_from(own.expand(best[None])[0], found, *own.layout.labels) < SEARCHED
    assert found.log_likelihood == pytest.approx(
        own.uncompiled_log_likelihood(best), abs=SIX_DIGITS
    )


def test_a_switchpoint_is_summed_out():
    years = np.arange(30)
    y = np.random.default_rng(0).poisson(np.where(years < 12, 6, 2))
    with pm.Model() as model:
        early, late = pm.Exponential("early", 0.2), pm.Exponential("late", 0.2)
        rate = pm.math.switch(years < pm.DiscreteUniform("switch", 1, 29), early, late)
        pm.Poisson("y", rate, observed=y)

    def by_switch(p):
        return stats.poisson.logpmf(y, np.where(years < years[1:, None], *p)).sum(axis=1)

    right, top = maximum(lambda p: special.logsumexp(by_switch(p), b=1 / 29), [6, 2])
    found = fit(model, None, "mle")
    assert standard_errors_from(right, found, "early", "late") < SEARCHED
    assert found.log_likelihood == pytest.approx(top, abs=SIX_DIGITS)
    assert values(found, "switch") == 1 + by_switch(right).argmax()


# What cannot be integrated out.


def laplace_effects(y):
    pm.Normal("y", pm.Laplace("u", 0, pm.HalfNormal("tau"), shape=len(y)), observed=y)


def unbounded_counts(y):
    pm.Normal("y", pm.Poisson("count", pm.HalfNormal("rate"), shape=len(y)), observed=y)


def hidden_chain(y):
    state = pm.Bernoulli("state", 0.5, shape=len(y) + 1)
    pm.Normal("y", pm.Normal("step") * state[1:] + state[:-1], observed=y)


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        (laplace_effects, "kink"),
        (unbounded_counts, "count has no short list of values"),
        (hidden_chain, "state depend on one another"),
    ],
)
def test_what_cannot_be_integrated_is_not_applicable(variables, reason):
    with pm.Model() as model:
        variables(np.array([0.3, 2.1, 1.2, 0.4, 3.3, 1.9]))
    found = fit(model, None, "mle")
    assert found.status == "not-applicable"
    assert reason in found.reason
    assert np.isnan(found.estimate).all()
