"""Known answers where stock optimisers report success and are wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_diabetes, load_digits
from sklearn.linear_model import Lasso
from support import MAPS, MLES, fit, values

import pointpost as pp


@pytest.mark.parametrize("estimator", MLES)
@pytest.mark.parametrize("side", [0, 1])
def test_a_one_sided_coin_is_on_the_boundary(estimator, side):
    found = fit("bernoulli", [side] * 7, estimator)
    assert (found.status, found.estimate[0]) == ("boundary", side)
    assert found.log_likelihood == pytest.approx(0, abs=1e-9)
    assert np.isnan(found.values[1:]).all()


@pytest.mark.parametrize("estimator", MLES)
@pytest.mark.parametrize(("shift", "unit"), [(0, 1e-12), (0, 1e12), (1e8, 1)])
def test_a_normal_sample_in_any_unit(estimator, shift, unit):
    found = fit("normal", shift + unit * np.array([1, 2, 6]), estimator)
    assert found.status == "ok"
    mu, sigma = values(found, "mu", "sigma")
    assert [(mu - shift) / unit, sigma / unit] == pytest.approx([3, (14 / 3) ** 0.5], rel=1e-7)


@pytest.mark.parametrize("estimator", MLES)
@pytest.mark.parametrize(
    ("name", "data", "status", "words"),
    [
        ("normal", {"y": [0.3] * 4}, "no-maximum", "no spread"),
        ("exponential", {"y": [0, 0]}, "no-maximum", "Every wait is 0"),
        ("ridge", {"a": [1, 2, 4], "y": [3, 5, 9]}, "no-maximum", "exactly"),
        (
            "ridge",
            {"a": [1, 2, 4, 5], "b": [3, 6, 12, 15], "y": [1, 3, 2, 7]},
            "not-unique",
            "a and b",
        ),
        ("logistic", {"a": [1, 2, 3, 4], "y": [0, 0, 1, 1]}, "no-maximum", "by a"),
        (
            "logistic",
            {"a": [1, 2, 3, 4, 2, 3], "b": [0, 0, 0, 0, 1, 1], "y": [0, 1, 0, 1, 1, 1]},
            "no-maximum",
            "by b.",
        ),
        ("logistic", {"a": 1e4 + np.array([-1, 0, 0, 1]), "y": [0, 0, 1, 1]}, "no-maximum", "by a"),
        ("logistic", {"a": [-2, -1, 0.001, 0, 1, 2], "y": [0, 0, 0, 1, 1, 1]}, "ok", ""),
    ],
)
def test_degenerate_data_gets_its_verdict(estimator, name, data, status, words):
    found = fit(name, data, estimator, response="y")
    assert found.status == status
    assert words in found.reason


@pytest.mark.parametrize("estimator", MLES)
def test_a_polynomial_design_keeps_its_digits(estimator):
    t = np.arange(21.0)
    x = np.column_stack([t**power for power in range(6)])
    noise = np.random.default_rng(0).normal(size=21)
    noise -= np.linalg.qr(x)[0] @ (noise @ np.linalg.qr(x)[0])  # so the answer is all ones
    data = pd.DataFrame(x[:, 1:]).add_prefix("x").assign(y=x.sum(axis=1) + noise)
    assert fit("ridge", data, estimator, response="y").estimate[:6] == pytest.approx(1, rel=1e-7)


@pytest.mark.parametrize("estimator", MAPS)
@pytest.mark.parametrize("penalty", [100, 2000])
def test_the_lasso_has_scikit_learn_s_zeros(estimator, penalty):
    x, y = load_diabetes(return_X_y=True, as_frame=True)
    x = x / x.std(ddof=0)
    lasso = pp.lesson("lasso", sigma=50, prior_scale=50**2 / penalty)
    found = fit(lasso, x.assign(y=y), estimator, response="y")
    expected = Lasso(penalty / len(y), tol=1e-13, max_iter=10**6).fit(x, y).coef_
    assert found.status == "ok"
    assert found.estimate[1:] == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize(("slope", "signal_wins"), [(12, True), (40, False)])
def test_the_higher_hill_wins_where_prior_and_data_conflict(slope, signal_wins):
    rng = np.random.default_rng(0)
    x = rng.normal(size=40)
    data = {"x": x, "y": slope * x + rng.normal(0, 0.1, 40)}
    fits = pp.compare(pp.lesson("ridge", prior_sd=1), data, response="y").fits
    assert fits["map"].estimate == pytest.approx(fits["reference-map"].estimate, rel=1e-6)
    assert (values(fits["map"], "w[x]")[0] > slope / 2) == signal_wins
    exact = fits["reference-posterior"]
    assert (np.abs(fits["nuts"].estimate - exact.estimate) < 0.15 * exact.sd).all()


@pytest.mark.parametrize("estimator", MLES)
def test_a_spike_is_never_taken_for_a_ridge(estimator):
    for n, seed in [(2, 0), (3, 6), (5, 0)]:
        data = pp.problem("gaussian-mixture", n=n, seed=seed).data
        assert fit("gaussian-mixture", data, estimator).status == "no-maximum"


@pytest.mark.parametrize("estimator", MLES)
def test_a_coin_that_never_falls_tails_is_on_the_boundary(estimator):
    found = fit(pp.lesson("coin-mixture", trials=10), [10, 10, 10, 2, 3, 4], estimator)
    assert (found.status, values(found, "theta[1]")[0]) == ("boundary", 1)


@pytest.mark.parametrize("estimator", MLES)
def test_two_tosses_a_row_cannot_tell_two_coins_apart(estimator):
    found = fit(pp.lesson("coin-mixture", trials=2), [0] * 9 + [1] * 6 + [2] * 5, estimator)
    assert found.status == "not-unique"
    weight, theta = np.split(found.estimate, 2)
    expected = stats.binom.pmf(np.arange(3)[:, None], 2, theta) @ weight
    assert expected == pytest.approx([0.45, 0.3, 0.25], abs=1e-6)


def test_the_references_classify_digits_with_constant_pixels():
    x, y = load_digits(return_X_y=True, as_frame=True)
    shared = pp.lesson("gaussian-classifier", covariance="shared")
    result = pp.compare(shared, x.assign(y=y), response="y", estimators=[MLES[1], MAPS[1]])
    assert "pixel_0_0" in result.fits["reference-mle"].reason
    assert (result.decide(x, "reference-map") == y).mean() > 0.95


def test_a_mode_in_a_corner_has_no_laplace_fit():
    fits = pp.compare("lasso").fits
    assert (fits["map"].estimate == 0).any()
    assert [fits[e].status for e in ("laplace", "nuts")] == ["not-applicable", "ok"]


def test_importance_mends_a_poor_gaussian_and_refuses_a_hopeless_one():
    data = {"a": [-2, -1, 1, 2], "b": [1, 3, 2, 9], "y": [0, 0, 1, 1]}
    lesson = pp.lesson("logistic", prior_sd=100)
    names = ["laplace", "importance", "nuts"]
    fits = pp.compare(lesson, data, response="y", estimators=names).fits
    assert [fit.status for fit in fits.values()] == ["not-converged", "ok", "ok"]
    assert (
        np.abs(fits["importance"].estimate - fits["nuts"].estimate) < 0.2 * fits["nuts"].sd
    ).all()

    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 60))).add_prefix("x")
    found = fit(lesson, wide.assign(y=np.arange(30) % 2), "importance", response="y")
    assert found.status == "not-converged"


def test_a_network_is_not_sampled_for_hours_unasked():
    found = pp.compare("network", n=50_000, estimators=["nuts"]).fits["nuts"]
    assert found.status == "not-applicable"
    assert "draws" in found.reason
