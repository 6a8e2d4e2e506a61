"""Pages 6 to 9 of the course, against values computed in other ways."""

import numpy as np
from course_support import built, run
from pytest import approx  # noqa: PT013
from scipy import integrate, optimize, special, stats


def sliders(name):
    return built(name)[0].html().count('<figure class="slider">')


def test_computing_posteriors():
    facts, finding = run("computing_posteriors")

    def joint(phi):
        return stats.binom.pmf(9, 10, special.expit(phi)) * stats.norm.pdf(phi, 0, 3)

    def average(g, low=-15):
        return integrate.quad(lambda phi: g(phi) * joint(phi), low, 25)[0] / evidence

    evidence = integrate.quad(joint, -15, 25)[0]
    mean = average(lambda phi: phi)
    sd = np.sqrt(average(lambda phi: (phi - mean) ** 2))
    claim = average(lambda phi: 1, low=np.log(9))
    assert facts["grid"] == approx((mean, sd, claim), abs=3e-4)

    mode = optimize.minimize_scalar(lambda phi: -joint(phi), (0, 3)).x
    curvature = np.log(joint(mode + np.array([-1e-3, 0, 1e-3]))) @ [1, -2, 1] / 1e-6
    assert facts["Laplace"][:2] == approx((mode, (-curvature) ** -0.5), abs=1e-4)
    for method in ("importance sampling", "Metropolis", "NUTS"):
        assert facts[method][:2] == approx((mean, sd), abs=0.1)
        assert facts[method][2] == approx(claim, abs=0.045)
    assert abs(facts["variational"][0] - mean) < abs(mode - mean) / 5
    assert 0.85 * sd < facts["variational"][1] < sd
    assert facts["pointpost_laplace"] == approx(mode, abs=0.06)
    assert (facts["pointpost_importance"], facts["pointpost_nuts"]) == approx((mean, mean), abs=0.1)

    assert facts["ess_good"] == approx(facts["ess_by_arviz"], rel=0.1)
    assert facts["ess_good"] > 10 * max(facts["ess_tiny"], facts["ess_huge"])
    assert facts["r_hat_good"] < 1.01 < 1.5 < facts["r_hat_slow"]
    assert facts["energy_short"] < 0.01 < 100 < facts["energy_long"]
    assert facts["next_patient"] == approx(average(special.expit), abs=0.01)
    assert facts["sd_moves"] > facts["sd_all"] + 0.05
    assert f"exact answer is {claim:.2f}" in finding
    assert sliders("computing_posteriors") == 1


def test_which_point():
    facts, finding = run("which_point")
    points = (5 / 4.3, special.gammaincinv(5, 0.5) / 4.3, 4 / 4.3)
    assert (facts["mean"], facts["median"], facts["mode"]) == approx(points)
    best = (facts["squared"], facts["absolute"], facts["all-or-nothing"])
    assert best == approx(points, abs=0.005)

    u = np.linspace(-3, 3, 6001)
    gap = np.abs(stats.loggamma.cdf(u + np.log(5), 5) - stats.norm.cdf(u * 5**0.5)).max()
    plug_in = stats.expon(scale=4.3 / 4)
    predictive = stats.lomax(5, scale=4.3)
    exact = [5**-0.5, gap, -predictive.entropy() - predictive.expect(plug_in.logpdf)]
    assert facts["exact"] == approx(exact, abs=1e-5)
    assert facts["curves_at_3"] == approx(exact, abs=1e-5)

    shift, laplace_gap, loss = facts["measures"].values()
    assert (shift.value, laplace_gap.value) == approx(exact[:2], rel=0.15)
    assert exact[2] / 2 < loss.value < 2 * exact[2] + 3 * loss.mcse  # rare long waits skew it
    assert (shift.threshold, laplace_gap.threshold, loss.threshold) == (0.25, 0.1, 0.01)
    assert facts["answers"]["estimate"] == "not-enough"
    assert facts["answers"]["uncertainty"] == "enough"
    assert facts["answers"]["prediction"] in ("not-enough", "undecided")
    assert facts["from_n"] == {"Mode shift": 14, "Laplace gap": 1, "Plug-in loss": 6}
    assert facts["cautious_choice"] == approx(special.gammaincinv(5, 0.8) / 4.3, abs=0.04)
    assert facts["coin_shift"] == approx(0)
    assert "It takes 14 calls" in finding


def test_regularisation():
    facts, finding = run("regularisation")
    assert facts["against_sklearn"] < 1e-8
    assert (facts["zeros"], facts["zeros_drawn"]) == (5, 0)
    assert (facts["nuts"], facts["answer"]) == ("ok", "not-enough")
    assert facts["map"] == approx(facts["lasso"], abs=1e-5)
    assert facts["find_map"] == approx(facts["lasso"], abs=2)
    assert np.count_nonzero(facts["find_map"]) > 5
    assert facts["touched"]["lasso"][0] == 0 < facts["touched"]["ridge"][0]

    # The lasso's optimality conditions are on the residuals, and not on the responses.
    w, products = facts["lasso"], facts["with_residuals"]
    assert products[w != 0] == approx(2000 * np.sign(w[w != 0]))
    assert np.abs(products[w == 0]).max() < 2000
    assert (facts["kept"], facts["misled"]) == ([1, 0], 5)

    assert facts["searched"] == approx([8.7 / 14, 0.47], abs=1e-5)
    assert facts["checked"] == approx([8.7 / 14, 0.47])
    assert facts["narrow"]["Gaussian"] == approx((8.7 / 35, 8.7 / 35), abs=1e-3)
    assert facts["narrow"]["Laplace"][0] == 0 < 0.3 < facts["narrow"]["Laplace"][1]
    assert "5 of 10 weights" in finding
    assert sliders("regularisation") == 1


def test_overfitting():
    facts, finding = run("overfitting")
    sample, errors, lam = facts["sample"], facts["errors"], facts["chosen"]
    assert (np.diff(errors["training"]) <= 0).all()
    assert errors.loc[11, "training"] < 1e-8
    assert sample.sigma < errors.loc[3, "test"] < errors.loc[[1, 11], "test"].min()
    assert facts["map_error"] < facts["mle_error"]
    assert facts["by_pymc"] == approx(facts["by_hand"])
    assert max(facts["mean_apart"], facts["sd_apart"]) < 1e-9
    assert facts["answers"] == {"estimate": "enough", "prediction": "not-enough"}

    # The predictive again, by conditioning the joint Gaussian of old and new responses.
    old, new = (x[:, None] ** np.arange(10) for x in (sample.x, sample.grid))
    gain = np.linalg.solve(old @ old.T + lam * np.eye(12), old @ new.T).T
    variance = 1 + np.diag(new @ new.T - gain @ old @ new.T) / lam
    assert facts["centre"] == approx(gain @ sample.y, abs=1e-8)
    assert facts["sd"] == approx(sample.sigma * np.sqrt(variance))

    # Leaving a row out divides its residual by 1 − leverage.
    hat = old @ np.linalg.solve(old.T @ old + lam * np.eye(10), old.T)
    misses = (sample.y - hat @ sample.y) / (1 - np.diag(hat))
    assert facts["left_out"][lam] == approx(np.sqrt(np.mean(misses**2)))
    exact_loss = np.mean(np.diag(hat) - np.log1p(np.diag(hat))) / 2
    assert facts["plug_in_loss"].value == approx(exact_loss, rel=0.3)

    mle, by_leaving_out, by_evidence, posterior = facts["repeated"].values()
    assert by_evidence[0] < by_leaving_out[0] < mle[0] / 3
    assert by_evidence[1] < by_leaving_out[1]
    assert mle[2] < 0.7 < by_evidence[2] < 0.9 < posterior[2] < 0.95
    assert np.diff(list(facts["evidence_by_degree"].values()))[2] > 5
    assert facts["beyond"] > 20
    assert f"{posterior[2]:.0%} from the posterior" in finding
    assert sliders("overfitting") == 2
