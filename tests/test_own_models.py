"""Users' own PyMC models, each against SciPy, statsmodels or an exact answer."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from support import fit, values

import pointpost as pp


def test_a_regression_with_dims_data_a_deterministic_and_an_ill_scaled_column():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 2)) * [1, 1000] + [0, 5e4]
    y = rng.poisson(np.exp(1 + 0.5 * x[:, 0]))
    with pm.Model(coords={"column": ["dose", "income"]}) as model:
        w = pm.Normal("w", 0, 1, dims="column")
        pm.Deterministic("ratio", pm.math.exp(w[0]))
        pm.Poisson("y", pm.math.exp(pm.Normal("a", 0, 100) + pm.Data("x", x) @ w), observed=y)
    before = model.str_repr(), list(model.named_vars)
    fits = pp.compare(model).fits
    expected = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit(tol=1e-13)
    labels = ["a", "w[dose]", "w[income]"]
    assert values(fits["mle"], *labels) == pytest.approx(expected.params, rel=1e-7)
    assert values(fits["mle"], *labels, row=1) == pytest.approx(expected.bse, rel=1e-4)
    assert values(fits["mle"], "ratio") == pytest.approx(np.exp(expected.params[1]))
    assert fits["nuts"].status == "ok"
    assert (model.str_repr(), list(model.named_vars)) == before


def test_a_simplex_a_matrix_and_two_observed_variables():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(20, 3)), rng.normal(size=(20, 2))
    with pm.Model() as model:
        pm.Multinomial("counts", 12, pm.Dirichlet("p", np.full(3, 2)), observed=[8, 0, 4])
        pm.Normal("y", x @ pm.Normal("b", shape=(3, 2)), 1, observed=y)
    fits = pp.compare(model, estimators=["mle", "map"]).fits
    assert fits["mle"].status == "boundary"
    assert fits["mle"].estimate == pytest.approx([2 / 3, 0, 1 / 3, *np.linalg.lstsq(x, y)[0].flat])
    assert fits["map"].estimate[:3] == pytest.approx([9 / 15, 1 / 15, 5 / 15])


def test_ordered_means_in_large_units():
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        mu = pm.Normal("mu", 0, 1e7, shape=2, transform=ordered, initval=[-1, 1])
        pm.Normal("y", mu, 1e6, observed=[[1e6, 4e6], [2e6, 6e6]])
    found = fit(model, None, "mle")
    assert found.status == "ok"
    assert found.estimate == pytest.approx([1.5e6, 5e6])


def test_censored_lifetimes():
    t = np.random.default_rng(2).weibull(1.5, 60) * 500
    with pm.Model() as model:
        life = pm.Weibull.dist(pm.Gamma("k", 2, 1), pm.LogNormal("scale", 6, 1))
        pm.Censored("t", life, lower=None, upper=600, observed=np.minimum(t, 600))
    seen = stats.CensoredData.right_censored(np.minimum(t, 600), t > 600)
    k, _, scale = stats.weibull_min.fit(seen, floc=0)
    assert fit(model, None, "mle").estimate == pytest.approx([k, scale], rel=1e-4)


def test_a_gaussian_process():
    x = np.linspace(0, 5, 25)[:, None]
    y = np.sin(x[:, 0]) + np.random.default_rng(0).normal(0, 0.2, 25)
    with pm.Model() as model:
        kernel = pm.HalfNormal("height", 2) ** 2 * pm.gp.cov.ExpQuad(1, pm.Gamma("length", 2, 1))
        pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", x, y, pm.HalfNormal("noise"))

    def loss(logs):
        height, length, noise = np.exp(2 * logs)
        cov = height * np.exp(-((x - x.T) ** 2) / (2 * length)) + (noise + 1e-6) * np.eye(25)
        return -stats.multivariate_normal.logpdf(y, cov=cov)

    expected = np.exp(optimize.minimize(loss, np.zeros(3)).x)
    assert fit(model, None, "mle").estimate == pytest.approx(expected, rel=1e-4)


def test_a_bounded_prior_s_edge_is_a_boundary():
    with pm.Model() as model:
        pm.Normal("y", pm.Uniform("mu", 0, 2), pm.HalfNormal("sigma"), observed=[3, 5])
    found = fit(model, None, "mle")
    assert found.status == "boundary"
    assert found.estimate == pytest.approx([2, 5**0.5])


def test_a_support_that_depends_on_a_parameter():
    y = np.array([5.0, 6, 9, 20])
    with pm.Model() as model:
        pm.Pareto("y", pm.Gamma("a", 2, 1), pm.HalfNormal("least", 5, initval=1), observed=y)
    found = fit(model, None, "mle")
    assert found.status == "boundary"
    assert found.estimate == pytest.approx([4 / np.log(y / 5).sum(), 5], rel=1e-8)


def test_a_potential_counts_as_it_is_declared():
    with pm.Model() as model:
        mu = pm.Flat("mu")
        pm.Potential("pull", -(mu**2) / 2)
        pm.Normal("y", mu, 1, observed=[2, 4])
    assert "pull" in fit(model, None, "mle").reason
    for role, expected in {"prior": 3, "likelihood": 2}.items():
        found = fit(model, None, "mle", potentials={"pull": role})
        assert found.estimate == pytest.approx([expected])
    with pytest.raises(pp.InputError, match="pull"):
        pp.compare(model, potentials={"push": "prior"})


def test_a_centred_hierarchy_has_a_marginal_mle_but_no_joint_mode():
    group = np.repeat(np.arange(8), 6)
    y = 3 * group + np.random.default_rng(3).normal(size=48)
    with pm.Model() as model:
        effect = pm.Normal("effect", pm.Normal("mu", 0, 20), pm.HalfNormal("tau", 10), shape=8)
        pm.Normal("y", effect[group], 1, observed=y)
    result = pp.compare(model, estimators=["mle", "map", "nuts"])
    assert [f.status for f in result.fits.values()] == ["ok", "no-maximum", "ok"]
    assert result.finding.answer == "not-enough"


def test_a_saddle_is_left_and_the_second_maximum_is_named():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a") * pm.Normal("b"), 1, observed=5.0)
    found = fit(model, None, "map")
    assert np.abs(found.estimate) == pytest.approx([2, 2])
    assert "just as high" in found.reason


def test_an_improper_posterior_is_never_sampled():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=[3, 7])
    fits = pp.compare(model, estimators=["mle", "nuts"]).fits
    assert fits["mle"].estimate == pytest.approx([5, 2])
    assert fits["nuts"].status == "not-applicable"


@pytest.mark.parametrize("seed", range(6))
def test_an_edge_that_only_ends_a_ridge_is_not_unique(seed):
    """With one row a group, tau² + sigma² is all that is known."""
    y = np.random.default_rng(seed).normal(size=30) * (1 + seed)
    with pm.Model() as model:
        effect = pm.HalfNormal("tau", 3) * pm.Normal("z", shape=30)
        pm.Normal("y", pm.Normal("mu", 0, 5) + effect, pm.HalfNormal("sigma", 2), observed=y)
    found = fit(model, None, "mle")
    assert found.status == "not-unique"
    assert "tau and sigma" in found.reason


def test_a_constant_deterministic_does_not_spoil_the_diagnostics():
    with pm.Model() as model:
        angle = pm.Normal("angle")
        pm.Deterministic("one", pm.math.sin(angle) ** 2 + pm.math.cos(angle) ** 2)
        pm.Normal("y", angle, observed=[1, 2])
    assert {f.status for f in pp.compare(model).fits.values()} == {"ok"}


def counts(data):
    with pm.Model() as model:
        pm.Poisson(
            "count", pm.Gamma("rate", 2, 1) * data["hours"].to_numpy(), observed=data["count"]
        )
    return model


def test_a_function_simulates_beyond_its_rows_and_can_be_calibrated():
    data = pd.DataFrame({"hours": [1.0, 2, 4], "count": [2, 3, 9]})
    own = pp.lesson(counts, mle=lambda d: {"rate": d["count"].sum() / d["hours"].sum()})
    study = pp.converge(
        own, data, truth={"rate": 3}, sizes=[10, 2000], replicates=6,
        estimators=["mle", "reference-mle"], jobs=1,
    )  # fmt: skip
    ours, formula = study.table["estimate"].to_numpy().reshape(2, -1)
    assert ours == pytest.approx(formula)
    assert study.summary["rmse"].iloc[1] < 0.06
    check = pp.calibrate(counts, data, n=5, replicates=40, estimators=["importance"], jobs=1)
    assert check.summary["passed"].all()
