"""The fast paths against the libraries that they stand in for."""

import warnings

import numba
import numpy as np
import nutpie
import pymc as pm
import pytest
from arviz_stats.base import array_stats

import pointpost as pp
from pointpost.engine import diagnostics
from pointpost.engine.compile import vector_math

SPECIAL = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 709.7, 710, -745, -746]


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh"])
def test_vectorised_functions_agree_with_numpy(name):
    function, rng = getattr(vector_math, name), np.random.default_rng(0)
    wide = rng.choice([-1, 1], 20_000) * 10 ** rng.uniform(-300, 300, 20_000)
    x = np.concatenate([SPECIAL, wide, rng.normal(0, 1, 20_000), rng.uniform(-700, 700, 20_000)])
    with np.errstate(all="ignore"):
        ours = numba.njit(lambda values: np.array([function(v) for v in values]))(x)
        np.testing.assert_allclose(ours, getattr(np, name)(x), rtol=1e-15, atol=1e-323)


@pytest.mark.parametrize(("memory", "offset"), [(0, 0), (0.9, 0), (-0.4, 0), (0.5, 0.5)])
def test_r_hat_and_ess_agree_with_arviz(memory, offset):
    chains = np.random.default_rng(1).normal(size=(4, 1000))
    for i in range(1, 1000):
        chains[:, i] += memory * chains[:, i - 1]
    chains[0] += offset
    ours = diagnostics.convergence(chains[..., None])
    assert ours["r_hat"] == pytest.approx(array_stats.rhat(chains), abs=2e-4)
    assert ours["ess"] == pytest.approx(array_stats.ess(chains), rel=0.03)
    tail = array_stats.ess(chains, method="tail", prob=0.05)
    assert ours["ess_tail"] == pytest.approx(tail, rel=0.05)


@pytest.mark.parametrize("spread", [0.5, 1.5, 3])
def test_pareto_smoothing_agrees_with_arviz(spread):
    log_weights = np.random.default_rng(2).normal(0, spread, 4000)
    weights, k_hat = diagnostics.pareto_smooth(log_weights)
    with warnings.catch_warnings(action="ignore"):
        theirs, their_k_hat = array_stats.psislw(-log_weights)
    assert k_hat == pytest.approx(their_k_hat, abs=0.02)
    assert weights == pytest.approx(np.exp(theirs), rel=0.05)


def test_the_bridge_to_nutpie_draws_what_nutpie_draws_from_the_plain_model():
    result = pp.compare("exponential", [0.5, 4, 1.2], estimators=["nuts"])
    plain = nutpie.compile_pymc_model(result.problem.model)
    theirs = nutpie.sample(plain, chains=4, cores=1, seed=0, progress_bar=False)["posterior"][
        "rate"
    ]
    levels = [0.1, 0.5, 0.9]
    ours = np.quantile(result.fits["nuts"].draws, levels)
    assert ours == pytest.approx(np.quantile(theirs, levels), rel=0.08)


@pytest.mark.parametrize("unit", [1, 1e4])
def test_find_map_is_what_stock_pymc_returns(unit):
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=np.arange(1, 6) * unit)
    with warnings.catch_warnings(action="ignore"):
        stock = pm.find_MAP(model=model, jitter=False, progressbar=False)
    ours = pp.compare(model, estimators=["find-map"]).fits["find-map"]
    assert ours.estimate == pytest.approx(np.array([stock["mu"], stock["sigma"]]), rel=1e-4)
    assert ours.status == ("ok" if unit == 1 else "not-converged")
