"""Pages 13 to 15 of the course, checked against exact values."""

import numpy as np
from course_support import run
from pytest import approx  # noqa: PT013
from scipy import integrate, optimize, stats
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

COLUMNS = ["x1", "x2"]


def predictive_on_a_grid(clean, new_part):
    """Logistic regression's posterior predictive, under N(0, 2.5²) priors."""
    axes = np.linspace(-5, 5, 31), np.linspace(-2, 12, 41), np.linspace(-2, 12, 41)
    w = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    scores = w[:, :1] + w[:, 1:] @ clean[COLUMNS].to_numpy().T
    log_likelihood = -np.logaddexp(0, scores * (1 - 2 * clean["y"].to_numpy())).sum(axis=1)
    return softmax(log_likelihood - (w**2).sum(axis=1) / (2 * 2.5**2)) @ expit(w @ new_part)


def pumps_bayes_risk():
    """Along x2 the two joint densities cross at the roots of a quadratic, so that part is exact."""
    classes = [(0.6, -0.6, 0.4, 0.3, 0.5), (0.4, 0.6, 2.5, 0.8, 1.5)]

    def along_x2(x1):
        share, mean, var1, cov, var2 = np.transpose(classes)
        weight = share * stats.norm.pdf(x1, mean, np.sqrt(var1))
        m, v = cov / var1 * (x1 - mean), var2 - cov**2 / var1
        logs = np.array([-1 / (2 * v), m / v, np.log(weight / np.sqrt(v)) - m**2 / (2 * v)])
        roots = np.roots(logs[:, 0] - logs[:, 1])
        if np.iscomplexobj(roots):  # the broader class wins everywhere
            return weight[0]
        inside = np.diff(stats.norm.cdf(np.sort(roots)[:, None], m, np.sqrt(v)), axis=0)[0]
        return weight[0] * (1 - inside[0]) + weight[1] * inside[1]

    return integrate.quad(along_x2, -6, 5, epsabs=1e-6)[0]


def test_logistic():
    facts, finding = run("logistic")
    x, y = facts["parts"][COLUMNS], facts["parts"]["y"]
    theirs = optimize.minimize(
        lambda w: log_loss(y, expit(w[0] + x @ w[1:]), normalize=False), np.zeros(3)
    )
    assert facts["w_hat"] == approx(theirs.x, abs=1e-4)
    assert facts["newton"] == approx(facts["w_hat"], abs=1e-6)
    assert facts["loss"] == approx(theirs.fun)
    assert facts["logp"] == approx(-facts["loss"])
    assert (facts["mle"], facts["map"], facts["odd"]) == ("no-maximum", "ok", "ok")
    assert facts["late"] > 3 * max(facts["early"], facts["map_length"])
    assert facts["against_sklearn"] < 1e-3
    assert facts["plug_in"] == approx(0.99, abs=1e-3)
    exact = predictive_on_a_grid(facts["clean"], facts["new_part"])
    assert facts["predictive"] == approx(exact, abs=0.03)
    assert 0.55 < exact < 0.9
    assert f"predictive says {facts['predictive']:.0%}" in finding


def test_network():
    facts, finding = run("network")
    assert facts["from_pymc"] == approx(facts["loss"])
    assert facts["slope"] == approx(facts["derived"], rel=1e-4)
    assert facts["weights"] == 22
    assert facts["map_loss"] <= facts["loss"] + 1e-6
    scores = [facts[f"{name}_near"] for name in ("map", "advi", "nuts")]
    assert facts["mle_near"] < -np.log(3) < -0.5 < min(scores)
    assert facts["mle_far"] < facts["map_far"] < facts["nuts_far"] - 0.1
    assert facts["mle_doubt"] < facts["map_doubt"] < facts["nuts_doubt"]
    trained, mirror, mean = facts["mirrors"]
    assert mirror == approx(trained)
    assert mean >= 60 * np.log(3)
    assert facts["surest"] == approx(1 / 3, abs=0.01)
    assert f"only to {facts['nuts_far']:.2f}" in finding


def test_bayes_classifier():
    facts, finding = run("bayes_classifier")
    assert facts["bayes_risk"] == approx(pumps_bayes_risk(), abs=2e-5)
    assert facts["logp"] == approx(facts["best"])
    assert max(facts["formula_error"], facts["hyperplane_error"]) < 1e-10
    assert facts["bayes_risk"] < facts["separate"] < facts["shared"] - 0.015
    assert 0 <= facts["right_risk"] - facts["bayes_risk"] < 0.005
    assert facts["wrong_risk"] - facts["bayes_risk"] > 0.015
    assert facts["loss"] < facts["plug_in_loss"]
    assert facts["cautious_errors"] > facts["bayes_risk"]
    assert (facts["templates"], facts["neighbour"]) == approx((0.9, 0.985), abs=0.02)
    assert "less than 14.82%" in finding
