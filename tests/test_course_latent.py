"""The course's pages on latent variables, against exact values."""

import re

import numpy as np
import pytest
from course_support import built, run
from scipy import stats

approx = pytest.approx


def test_gaussian_mixture():
    facts, finding = run("gaussian_mixture")
    height = facts["height"]
    assert facts["miss"] < 0.3
    assert np.diff(height).min() > -1e-8
    assert facts["bound"] == approx(facts["bound_by_definition"], abs=1e-6)
    assert height[1] < facts["bound"] < height[2]
    assert (facts["by_pymc"], facts["by_pointpost"]) == approx((height[-1], height[-1]), abs=1e-4)
    assert facts["shortfall"] > 100
    assert facts["tenfold"] == approx(2 * np.log(10), abs=1e-3)
    assert facts["mle"] == "no-maximum"
    assert facts["smallest"] > 0.02
    assert facts["least_with_prior"] > 1 / 46
    assert facts["padded"] > 100
    assert facts["relabelled_sd"] < 0.1 < 1 < facts["raw_sd"]
    assert f"In {facts['steps']} steps" in finding


def test_the_slider_of_em_starts_at_step_0():
    html = built("gaussian_mixture")[0].html()
    assert re.search(r"<output>(\d+)</output>", html)[1] == "0"


def test_two_coins():
    facts, finding = run("two_coins")
    assert facts["answer"] == approx([0.797, 0.52], abs=1e-3)
    assert facts["by_pointpost"] == approx(facts["answer"][::-1], abs=1e-6)
    rows = stats.binom.pmf([[5], [9], [8], [4], [7]], 10, facts["answer"]).mean(axis=1)
    assert facts["by_pymc"] == approx(np.log(rows).sum())
    assert facts["disagreement"] < 1e-6
    assert facts["free_error"] < 1e-6
    assert facts["saddle"] == approx([33 / 50, 33 / 50])
    assert "0.80 and 0.52" in finding

    assert facts["ends"].sum(axis=1) == approx(1.2)
    assert np.ptp(facts["ends"][:, 0]) > 0.5
    assert facts["verdict"] == facts["verdict_of_many"] == "not-unique"
    # With single tosses the posterior is a polynomial, which Gauss's rule integrates exactly.
    nodes, weights = np.polynomial.legendre.leggauss(5)
    a, b = np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2)
    mass = np.outer(weights, weights) * (a + b) ** 3 * (2 - a - b) ** 2
    cov = np.cov([a.ravel(), b.ravel()], aweights=mass.ravel())
    assert facts["mean"] == approx(np.average(a, weights=mass), abs=1e-4)
    assert facts["correlation"] == approx(cov[0, 1] / cov[0, 0], abs=1e-4)


def test_exponential_mixture():
    facts, finding = run("exponential_mixture")
    share, slow, fast = facts["theta"]
    parts = stats.expon.pdf(facts["y"][:, None], scale=[1 / slow, 1 / fast])
    assert facts["by_pymc"] == approx(np.log(parts @ [share, 1 - share]).sum())
    assert facts["by_pointpost"] == approx(facts["theta"], rel=1e-6)
    assert max(facts["map_error"], facts["mean_error"]) < 1e-6
    assert facts["price"] > 1.2
    assert facts["error_many"] < 0.04 < facts["error_few"]
    lucky, *others = sorted(facts["steps"][10])
    assert lucky < 10 < 15 < min(others) <= max(others) < 40
    assert 1000 < min(facts["steps"][2]) <= max(facts["steps"][2]) < 2000
    assert facts["hasty"] - facts["best"] > 0.1
    assert f"{lucky} to {max(others)} steps" in finding


def test_ems_factor_is_the_share_of_missing_information():
    y, top, factor = built("exponential_mixture")[1]["case"]
    share, slow, fast = top
    r = 1 / (1 + (1 - share) * fast / (share * slow) * np.exp((slow - fast) * y))
    labelled = len(y) * np.array([1 / share / (1 - share), share / slow**2, (1 - share) / fast**2])
    # What is missing is the variance, over a call's kind, of its score with the label.
    change = np.array([np.full_like(y, 1 / share / (1 - share)), 1 / slow - y, y - 1 / fast])
    missing = (change * r * (1 - r)) @ change.T
    assert factor == approx(np.linalg.eigvals(missing / labelled[:, None]).real.max(), abs=1e-5)


def test_pooling():
    facts, finding = run("pooling")
    (mu, tau, sigma), tree, y = facts["theta"], facts["tree"], facts["y"]
    cov = tau**2 * (tree[:, None] == tree) + sigma**2 * np.eye(len(y))
    assert facts["height"] == approx(stats.multivariate_normal(np.full(len(y), mu), cov).logpdf(y))
    assert facts["height"] == approx(facts["fit"].log_likelihood)
    assert facts["stock_tau"] < 1e-3
    assert facts["gains"] == approx(15 * np.log(1000))
    assert facts["without_v"] < tau / 10

    theirs = facts["pointpost"]
    assert list(theirs["status"]) == ["no-maximum", "ok", "ok"]
    assert theirs.loc["reference-mle", "estimate"] == approx(tau, rel=1e-5)
    drawn = theirs.loc["importance", ["estimate", "lower", "upper"]].tolist()
    assert [facts["mean_tau"], facts["low"], facts["high"]] == approx(drawn, rel=0.08)
    assert facts["widening"] > 1.05

    counts = np.bincount(tree)
    assert facts["none"] == approx(np.sqrt(np.mean(15**2 / counts)), rel=0.06)
    knowing_theta = np.sqrt(np.mean(1 / (counts / 15**2 + 1 / 10**2)))
    assert knowing_theta < facts["partial"] < 0.85 * min(facts["none"], facts["complete"])
    assert 0.8 < facts["coverage"] < 0.93
    assert f"τ = {tau:.1f} g" in finding
    assert 'type="range"' in built("pooling")[0].html()
