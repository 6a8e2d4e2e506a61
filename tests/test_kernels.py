"""The kernel's own loops against PyMC's density, and rows that are merged or summed in blocks."""

import numba
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats
from support import fit

import pointpost as pp
from benchmarks.users import in_pymc, simulated
from pointpost.common import machine
from pointpost.engine.compile import vector_math
from pointpost.engine.compile.interpreter import in_python


def assert_is_pymcs(model):
    """PyMC gives the value. Its own differences give the gradient."""
    problem = pp.problem(model)
    x = problem.bound.space.start + np.random.default_rng(0).normal(0, 0.2, problem.parameter_count)
    value, gradient = problem.likelihood.of(prior=True, jacobian=True)(x)
    assert problem.bound.compiler.is_fast
    with in_python():
        logp = model.compile_logp()
    names = [model.rvs_to_values[rv].name for rv in model.free_RVs]

    def theirs(point):
        return logp(dict(zip(names, problem.bound.space.split(point), strict=True)))

    slopes = [(theirs(x + step) - theirs(x - step)) / 2e-6 for step in 1e-6 * np.eye(len(x))]
    assert value == pytest.approx(theirs(x), rel=1e-7)  # PyMC takes some constants in float32
    assert gradient == pytest.approx(slopes, rel=1e-5, abs=1e-5)


def test_a_scan_with_two_lags_and_two_results_is_pymcs():
    y = np.random.default_rng(0).normal(size=30)
    with pm.Model() as model:
        a = pm.Normal("a", 0, 0.3, shape=2)

        def step(value, older, newer, total, first, second):
            level = first * newer + second * older + 0.5 * value
            return level, total + level**2, pt.tanh(level) * total

        levels, totals, products = pytensor.scan(
            step,
            sequences=[pt.as_tensor(y)],
            outputs_info=[{"initial": a * 2, "taps": [-2, -1]}, pt.zeros(()), None],
            non_sequences=[a[0], a[1]],
            return_updates=False,
        )
        pm.Normal("y", levels + products[-3:].sum() + totals[-1], 5, observed=y)
    assert_is_pymcs(model)


def test_rows_with_a_few_columns_each_are_pymcs():
    assert_is_pymcs(in_pymc.ordinal(simulated.table("ordinal", 40)))


def test_a_covariance_with_effects_looked_up_from_either_end_is_pymcs():
    rng, group = np.random.default_rng(0), np.array([0, -1, 2, 2, -3, 1, 0, 1, 1, 2])
    x, y = np.arange(10.0), rng.normal(size=(3, 10))
    with pm.Model() as model:
        near = pt.exp(-np.abs(x - x[:, None]) / pm.HalfNormal("length"))
        cov = pt.tril(near) + np.eye(10) + np.triu(np.ones((10, 10)), 1)  # one half is ignored
        pm.MvNormal("y", pm.Normal("effect", shape=3)[group], cov, observed=y)
    assert_is_pymcs(model)


def test_powers_and_special_functions_of_either_sign_are_pymcs():
    x = np.array([-2.5, -1.2, 0.3, 1.0, 1.7, 4.0, 12.0, 0.01, -0.4, 2.2])
    whole = np.array([3.0, 2, 0, 7, -1, 2, 1, 2, -3, 0])
    with pm.Model() as model:
        a = pm.Normal("a", 1, 0.1)
        terms = (a * x) ** whole + np.abs(x) ** a + pt.gammaln(a * x) + pt.log1mexp(-a * x**2)
        pm.Normal("y", terms, 10, observed=x)
    assert_is_pymcs(model)


@pytest.mark.parametrize("name", ["gammaln", "digamma"])
def test_gamma_functions_agree_with_scipy(name):
    rng, positive, reflected = np.random.default_rng(0), *_of(name)
    x = np.concatenate(
        [10 ** rng.uniform(-300, 300, 5_000), rng.uniform(0, 25, 20_000), [1, 2, 10]]
    )
    ours = numba.njit(lambda values: np.array([positive(v) for v in values]))(x)
    np.testing.assert_allclose(ours, getattr(special, name)(x), rtol=2e-15, atol=2e-14)
    x = np.concatenate([-rng.uniform(0, 25, 200), [0, -1, -2]])
    ours = numba.njit(lambda values: np.array([reflected(v) for v in values]))(x)
    np.testing.assert_allclose(ours, getattr(special, name)(x), rtol=1e-9)


def _of(name):
    return getattr(vector_math, name), vector_math.REFLECTED[name]


def counts(data):
    with pm.Model() as model:
        rate = pm.math.exp(pm.Normal("a", 0, 3, shape=4)[data["g"].to_numpy()])
        pm.Poisson("y", rate, observed=data["y"])
    return model


def test_repeated_rows_of_your_own_model_are_merged_and_change_nothing():
    data = simulated.table("counts", 3000)
    problem, found = pp.problem(counts, data), fit(counts, data, "mle")
    means = data.groupby("g")["y"].mean().to_numpy()
    assert problem.working_model[0].rows == len(data[["g", "y"]].drop_duplicates())
    assert found.estimate == pytest.approx(np.log(means))
    assert found.sd == pytest.approx((750 * means) ** -0.5, rel=1e-4)
    exact = stats.poisson.logpmf(data["y"], means[data["g"]]).sum()
    assert found.log_likelihood == pytest.approx(exact)


def test_rows_that_depend_on_one_another_are_not_merged():
    y = np.random.default_rng(0).integers(3, size=400)
    with pm.Model() as model:
        x = pm.Data("x", y.astype(float))
        pm.Poisson("y", pm.math.exp(pm.Normal("b") * (x - x.mean())), observed=y)
    problem = pp.problem(model)
    assert problem.working_model[0].rows == 400
    exact = stats.poisson.logpmf(y, np.exp(y - y.mean())).sum()
    assert problem.log_likelihood({"b": 1}) == pytest.approx(exact)


def test_a_group_of_many_rows_counts_as_two():
    rng, group = np.random.default_rng(0), np.append(np.arange(300) % 6, 6)
    y = rng.normal(rng.normal(size=7)[group])
    data = pd.DataFrame({"group": [f"g{i}" for i in group], "y": y})
    result = pp.compare("random-effects", data, response="y", estimators=["mle", "reference-mle"])
    assert len(result.problem.compressed) == 14
    for found in result.fits.values():
        mu, tau, sigma = found.estimate[:3]
        cov = tau**2 * (group == group[:, None]) + sigma**2 * np.eye(len(y))
        assert found.status == "ok"
        assert found.log_likelihood == pytest.approx(
            stats.multivariate_normal(cov=cov).logpdf(y - mu)
        )


def test_a_wide_table_in_blocks_and_on_all_cores_has_the_plain_likelihood(monkeypatch):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(700, 300)), rng.integers(2, size=700)
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)
    problem = pp.problem(pp.lesson("logistic", intercept=False), data, response="y")
    points = rng.normal(0, 0.1, (20, 300))
    monkeypatch.setattr(machine, "WORTH_THREADS", 0)
    values, gradients = problem.likelihood.many(points)
    chances = special.expit(points @ x.T)
    assert problem.working_model[0].block_rows < 700
    assert values == pytest.approx(stats.bernoulli.logpmf(y, chances).sum(axis=1))
    np.testing.assert_allclose(gradients, (y - chances) @ x, atol=1e-10)


def test_threads_change_no_digit_of_a_comparison(monkeypatch):
    data, found = simulated.table("hierarchy", 1000), []
    for seconds in (0, np.inf):
        monkeypatch.setattr(machine, "WORTH_THREADS", seconds)
        result = pp.compare(in_pymc.hierarchy, data, estimators=["map", "laplace", "nuts"])
        fits = result.fits
        found.append([fits["laplace"].draws, fits["nuts"].diagnostics, repr(result)])
    np.testing.assert_equal(*found)


@pytest.mark.parametrize("count", [0, 1, 2, 9, 200])
@pytest.mark.parametrize("seconds", [0, np.inf])
def test_shared_work_does_each_item_once_and_keeps_overflow_silent(count, seconds, monkeypatch):
    monkeypatch.setattr(machine, "WORTH_THREADS", seconds)
    done = np.zeros(count)

    def work(part):
        assert len(part) <= 7
        done[part] += np.isinf(np.exp(1000.0))

    with np.errstate(over="ignore"):
        machine.share_out(work, count, most=7)
    assert done.tolist() == [1] * count
