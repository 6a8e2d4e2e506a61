"""Users' models on which an estimator that judged itself alone would be wrong, and say `ok`."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats
from support import fit, values

import pointpost as pp
from benchmarks import sweep
from benchmarks.hard import likelihoods, posteriors
from pointpost.estimators.shared.fitting import Fitting
from pointpost.estimators.shared.spikes import is_spurious
from pointpost.estimators.shared.targets import Lead

# A few kinds of the sweep, for their different rules. Each one compiles a model.
SWEPT = [
    likelihoods.wave,
    likelihoods.nearly_poisson,
    likelihoods.threshold,
    likelihoods.quantile_regression,
    likelihoods.uniform_ends,
    posteriors.two_modes,
    posteriors.direction,
]


@pytest.mark.parametrize("kind", SWEPT)
def test_hard_problems_get_the_answer_of_a_grid_or_a_formula(kind):
    outcomes = [sweep.pointpost(kind(np.random.default_rng(seed)), seed) for seed in range(4)]
    assert outcomes == ["right"] * 4


def cauchy(data):
    with pm.Model() as model:
        pm.Cauchy("y", pm.Normal("centre", 0, 100), 1, observed=data["y"])
    return model


def test_chains_that_cannot_cross_between_modes_are_not_ok_and_importance_is():
    fits = pp.compare(cauchy, {"y": [-0.5, 0, 0.5, 59, 60, 61]}).fits
    assert [fits[n].status for n in ("laplace", "nuts", "importance")] == ["not-converged"] * 2 + [
        "ok"
    ]
    assert "2 modes" in fits["nuts"].reason
    assert sorted(fits["nuts"].draws.mean(axis=1).round(-1).ravel()) == [0, 0, 60, 60]


def test_a_mode_of_negligible_mass_is_left_out_and_said_to_be():
    found = fit(cauchy, {"y": [0, 0.5, 59, 60, 60.5, 61]}, "nuts")
    assert (found.status, found.estimate[0]) == ("ok", pytest.approx(60, abs=0.5))
    assert "negligible" in found.reason


def test_a_chosen_start_that_ends_on_a_lower_peak_is_not_ok():
    near = pp.estimator("mle", start={"centre": 0})
    found = pp.compare(cauchy, {"y": [0, 0.5, 59, 60, 61]}, estimators=near).fits["mle"]
    assert (found.status, "local maximum" in found.reason) == ("not-converged", True)


def test_a_study_searches_widely_where_its_first_replicates_have_rivals():
    table, truth = {"y": np.arange(9.0)}, {"centre": 40}
    study = pp.converge(
        cauchy, table, truth=truth, sizes=[3], replicates=60, estimators="mle", jobs=1
    )
    plan = pp.problem(cauchy, table, truth=truth)
    for replicate, found in enumerate(study.table["estimate"]):
        y = plan.simulate({"centre": np.array(40.0)}, 3, replicate).data["y"].to_numpy()
        grid = (y[:, None] + np.linspace(-1, 1, 201)).ravel()
        best = stats.cauchy.logpdf(y, grid[:, None]).sum(axis=1).max()
        assert stats.cauchy.logpdf(y, found).sum() > best - 1e-6


def test_a_wrong_formula_is_not_ok_beside_a_higher_point_or_a_sound_posterior():
    lesson = pp.lesson(
        cauchy,
        mle=lambda data: {"centre": data["y"].mean()},
        posterior=lambda data: {"centre": stats.norm(data["y"].mean(), 0.5)},
    )
    fits = pp.compare(lesson, {"y": [-1, -0.5, 0, 0.2, 0.6, 1, 30]}).fits
    assert [fits[name].status for name in ("mle", "nuts")] == ["ok", "ok"]
    for name in ("reference-mle", "reference-posterior"):
        assert (fits[name].status, "formula" in fits[name].reason) == ("not-converged", True)


def test_the_order_of_the_estimators_changes_nothing():
    names = ["mle", "map", "reference-mle", "reference-map", "laplace"]
    one, other = (
        pp.compare("gaussian-mixture", n=40, estimators=n).fits for n in (names, names[::-1])
    )
    for name in names:
        assert np.array_equal(one[name].values, other[name].values, equal_nan=True)
        assert one[name].reason == other[name].reason


@pytest.mark.parametrize("seed", range(8))
def test_a_mixture_and_its_em_agree_and_neither_is_a_spike(seed):
    rng = np.random.default_rng(seed)
    x = rng.choice([0, 1.5], 150) + rng.normal(size=150)
    names = ["mle", "reference-mle", "map", "reference-map"]
    fits = pp.compare("gaussian-mixture", x, estimators=names).fits
    sound = [fits[name] for name in names[:2] if fits[name].status == "ok"]
    assert fits["map"].estimate == pytest.approx(fits["reference-map"].estimate, abs=1e-4)
    for found in sound:
        assert found.log_likelihood == pytest.approx(sound[0].log_likelihood, abs=1e-5)
        assert found.log_likelihood > fits["map"].log_likelihood
        assert found.estimate[-2:].min() > 0.01


def test_em_is_not_sent_twice_to_one_point():
    fitting = Fitting(pp.problem("gaussian-mixture"))
    target, truth = fitting.target("mle"), fitting.problem.true_vector
    for point in (truth, truth.copy(), truth + 1):
        target.offer(Lead("map", point))
    assert len(target.leads) == 2


@pytest.mark.parametrize(
    ("rows", "place", "sd", "expected"),
    [(3, 0.5, 0.001, True), (8, 0.5, 0.02, True), (8, 9, 0.02, False), (60, 0.5, 0.02, False)],
)
def test_a_tiny_component_is_spurious_unless_chance_cannot_explain_it(rows, place, sd, expected):
    def sample(count):
        return stats.norm.ppf((np.arange(count) + 0.5) / count)

    y = np.concatenate([sample(300), place + sd * sample(rows)])
    weights = np.array([[300], [rows]]) / len(y)
    log_joint = np.log(weights) + stats.norm.logpdf(y, [[0], [place]], [[1], [sd]])
    assert is_spurious(log_joint, None, columns=1) == expected


def test_a_limit_names_the_model_that_it_tends_to():
    with pm.Model() as model:
        mu, spread = pm.HalfNormal("mu", 20), pm.Exponential("alpha", 0.1)
        pm.NegativeBinomial("y", mu=mu, alpha=spread, observed=[4, 5, 5, 6, 5, 4, 6])
    found = fit(model, None, "mle")
    assert found.status == "no-maximum"
    assert "alpha" in found.reason
    assert "Poisson" in found.reason


def test_a_nan_gradient_or_an_impossible_row_is_named_and_not_the_initval():
    def curve(data):
        with pm.Model() as model:
            mean = pm.math.sqrt(pm.HalfNormal("gamma", 2) * data["x"].to_numpy())
            pm.Gamma("y", mean + 1, 1, observed=data["y"])
        return model

    for x, y, words in [
        ([0.0, 1, 2], [1.0, 2, 3], "NaN in gamma"),
        ([3.0, 1, 2], [1.0, -2, 3], "entry 1 of y"),
    ]:
        for found in pp.compare(curve, {"x": x, "y": y}, estimators=["mle", "nuts"]).fits.values():
            assert words in found.reason
            assert "initval" not in found.reason


def test_angles_are_summarised_on_their_circle_in_a_study_too():
    def heading(data):
        with pm.Model() as model:
            pm.VonMises("y", pm.VonMises("direction", 0, 0.1), 4, observed=data["y"])
        return model

    options = {"sizes": [50], "replicates": 12, "posterior_replicates": 4, "jobs": 1}
    study = pp.converge(heading, {"y": np.linspace(-3, 3, 9)}, truth={"direction": 3.14}, **options)
    assert study.summary["rmse"].max() < 0.2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["bernoulli", "normal", "mvnormal", "exponential-mixture"])
def test_no_interval_leaves_its_support(name, seed):
    names = ["mle", "map", "reference-mle", "reference-map"]
    table = pp.compare(name, n=4, seed=seed, estimators=names).table.dropna(subset="lower")
    label = table["parameter"]
    positive = label.str.match(r"theta|variance|sigma|weight|rate|cov\[(\w+), \1\]")
    assert positive.any()
    assert (table["lower"][positive] >= 0).all()
    assert (table["upper"][label.str.match("theta|weight")] <= 1).all()
    free = table[~positive]
    assert np.allclose(free["upper"] - free["lower"], 2 * stats.norm.ppf(0.975) * free["sd"])


def test_an_edge_keeps_the_other_standard_errors():
    tosses = [10, 10, 10, 2, 3, 4]
    found = fit(pp.lesson("coin-mixture", trials=10), tosses, "mle")
    assert found.status == "boundary"
    assert values(found, "theta[0]", row=1) == pytest.approx(np.sqrt(0.3 * 0.7 / 30), rel=0.01)
    assert np.isnan(values(found, "theta[1]", row=1))


def test_a_laplace_fit_is_judged_by_weights_against_the_exact_posterior():
    for prior_sd, expected in [(1, "ok"), (100, "not-converged")]:
        data = pd.DataFrame({"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]})
        lesson = pp.lesson("logistic", prior_sd=prior_sd, intercept=False)
        found = fit(lesson, data, "laplace", response="y")
        grid = np.linspace(-5, 5, 5001) * prior_sd
        height = (
            2 * special.log_expit(np.outer(grid, [1, 2])).sum(axis=1) - (grid / prior_sd) ** 2 / 2
        )
        gap = np.abs(
            special.softmax(height).cumsum() - stats.norm.cdf(grid, *found.values[:2, 0])
        ).max()
        assert (found.status, gap < 0.2) == (expected, expected == "ok")
