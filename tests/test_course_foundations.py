"""The first five pages of the course run, and what they claim agrees with exact values."""

import numpy as np
from course_support import built, run
from pytest import approx  # noqa: PT013
from scipy import integrate, special, stats


def test_likelihood():
    facts, finding = run("likelihood")
    assert (facts["total"], facts["area"]) == approx((1, 1 / 11))
    assert (facts["mle"], facts["searched"]) == approx((0.7, 0.7))
    assert facts["ratio"] == approx(0.7**7 * 0.3**3 / 0.5**10)
    assert [facts["highest"], facts["model"]] == approx([np.log(0.7**7 * 0.3**3)] * 2)
    entropy = -0.7 * np.log(0.7) - 0.3 * np.log(0.3)
    assert facts["lost"] == approx(745 / entropy, rel=0.08)
    assert facts["narrower"] == approx(np.sqrt(10), rel=0.1)
    assert facts["three_heads"] == "boundary"
    assert "area over θ is 0.091" in finding


def test_normal_mle():
    facts, finding = run("normal_mle")
    assert (facts["five_mu"], facts["five_variance"]) == approx((30, 200))
    mu, sigma = facts["estimate"]
    assert (mu, sigma) == approx((5, 2), abs=0.7)
    assert facts["errors"] == approx(sigma / np.sqrt([100, 200]))

    result = facts["result"]
    assert result.fits["mle"].estimate == approx([mu, sigma])
    assert result.fits["mle"].sd == approx(facts["errors"])
    gradient, hessian = result.problem.derivatives({"mu": mu, "sigma": sigma})
    assert np.array(gradient) == approx(0, abs=1e-8)
    assert np.array(hessian) == approx(facts["hessian"], abs=1e-4)
    slope, _ = result.problem.derivatives({"mu": 5, "sigma": np.hypot(sigma, mu - 5)})
    assert slope["sigma"] == approx(0, abs=1e-8)

    assert facts["cov_hat"] == approx(np.cov(facts["leaves"].T, bias=True))
    assert (facts["rate"], facts["rate_error"]) == approx((5 / 3, np.sqrt(5) / 3), abs=1e-4)
    assert facts["one_row"] == "no-maximum"
    assert f"μ = {mu:.2f}" in finding


def test_mle_properties():
    facts, finding = run("mle_properties")
    assert (facts["variance_ratio"], facts["rate_ratio"]) == approx((4 / 5, 5 / 4), abs=0.04)
    assert facts["spread"] == approx(1, abs=0.05)
    assert abs(facts["skew"][1]) < 0.5 < 1 < facts["skew"][0]

    # The profile's ends solve log u − u + 1 = −z² / 2n, where u is the rate over its MLE.
    ends = -special.lambertw(-np.exp(-1 - 1.96**2 / 10), [0, -1]).real
    assert facts["profile"] == approx(5 / 3 * ends)
    reported = facts["table"][["lower", "upper"]].to_numpy()
    assert reported == approx(np.array([facts["wald"], facts["profile"]]), abs=1e-3)

    chance = stats.binom.pmf(np.arange(21), 20, 0.05)
    assert facts["wald_covers"] == approx(chance[1:5].sum())
    assert facts["profile_covers"] == approx(chance[:4].sum())
    assert facts["fisher"] == approx(20 / 0.21)
    assert facts["rmse"] == approx(np.sqrt(0.21 / 20), rel=0.25)
    assert facts["mse"] == approx([1 / 2, 9 / 25, 1 / 3], abs=0.02)
    assert "25% too large" in finding
    assert "20% too small" in finding


def test_bayes_rule():
    facts, finding = run("bayes_rule")
    weights = np.array([1, 8, 1]) * stats.binom.pmf(7, 10, [0.3, 0.5, 0.7])
    assert facts["fair"] == approx(weights[1] / weights.sum())
    assert facts["predictive"] == approx(stats.betabinom.pmf(range(11), 10, 2, 2), abs=0.01)
    evidence, _ = integrate.quad(lambda t: t**7 * (1 - t) ** 3 * 6 * t * (1 - t), 0, 1)
    assert facts["evidence"] == approx(evidence)
    assert facts["pymc_density"] == approx(stats.beta.pdf(0.6, 9, 5))
    assert facts["favours_heads"] == approx(stats.binom.cdf(8, 13, 0.5))

    table = facts["table"]
    assert [facts["map"], table.estimate["reference-map"]] == approx([2 / 3] * 2, abs=1e-4)
    assert facts["interval"] == approx(list(table.loc["reference-posterior", ["lower", "upper"]]))
    assert facts["kept"] == approx(facts["interval"], abs=0.01)
    assert 1 < facts["fair_over_bent"] < 1.1
    assert "between 0.39 and 0.86" in finding
    assert 'type="range"' in built("bayes_rule")[0].html()


def test_coin():
    facts, finding = run("coin")
    assert list(facts["few"].values()) == approx([0.8, 0.75, 10 / 14])
    assert facts["many"]["MAP"] == approx(801 / 1002)
    assert facts["find_map"] == approx(0.75, abs=5e-5)
    assert list(facts["table"].estimate) == approx([0.75, 0.75, 10 / 14])
    assert facts["best_of_points"] == approx([0.7524, 0.8019], abs=5e-5)
    assert (facts["tails_by_mle"], facts["tails_by_posterior"]) == approx((0, 2 / 7))
    assert (facts["mode_in_theta"], facts["mode_in_log_odds"]) == approx((0.8, 0.75))
    assert facts["needed"] == 1105
    assert (facts["run_plugged"], facts["run_averaged"]) == approx(
        (0.75**20, stats.betabinom.pmf(20, 20, 10, 4))
    )
    assert "from 0.80 to 0.75" in finding
    assert "0.7994" in finding

    page, _ = built("coin")
    assert 'type="range"' in page.html()
    assert b"MAP 0.750" in page.cover
