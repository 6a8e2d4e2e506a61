"""The finding's three answers, its measures against exact values, and its warnings."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, special, stats

import pointpost as pp
from benchmarks import wide
from pointpost.core.distribution_functions import DistributionFunction
from pointpost.core.pointwise import Pointwise
from pointpost.studies.finding import measuring, noise
from pointpost.studies.finding.misfit import misfit

EXACT = ["reference-posterior"]
LENIENT = {"mode_shift": 50, "laplace_gap": 1, "plug_in_loss": 50}  # nothing more is drawn
EVEN_SAMPLE = 5 + 2 * stats.norm.ppf((np.arange(60) + 0.5) / 60)


def waiting_times(n):
    """A user's model, whose posterior is Gamma(n + 2, n + 1)."""
    waits = np.random.default_rng(0).exponential(size=n)
    with pm.Model() as model:
        pm.Exponential("wait", pm.Gamma("rate", 2, 1), observed=waits / waits.mean())
    return model


@cache
def exact_measures(n):
    a, b = n + 2, n + 1
    rate = stats.gamma.ppf(np.linspace(1e-4, 1 - 1e-4, 4001), a, scale=1 / b)
    laplace = stats.norm.cdf(np.log(rate), np.log(a / b), a**-0.5)
    predictive, plug_in = stats.lomax(a, scale=b), stats.expon(scale=b / (a - 1))
    loss = integrate.quad(
        lambda y: predictive.pdf(y) * (predictive.logpdf(y) - plug_in.logpdf(y)), 0, np.inf
    )[0]
    return np.array([a**-0.5, np.abs(stats.gamma.cdf(rate, a, scale=1 / b) - laplace).max(), loss])


def test_each_question_names_its_parameters_and_the_coordinates():
    finding = pp.compare("normal", EVEN_SAMPLE).finding
    right = {"estimate": "not-enough", "uncertainty": "enough", "prediction": "enough"}
    assert (finding.answers, finding.answer) == (right, "not-enough")
    assert finding.replies["estimate"].startswith("Yes for mu. No for variance and sigma.")
    assert "written in 1 / variance, its MAP would be enough" in finding.sentence
    assert "find_MAP" not in finding.sentence
    assert finding.find_map_reaches


def test_the_coordinates_can_be_why_the_map_is_enough():
    """A rate's shift is 1/√a, and that of its reciprocal is about 2/√a."""
    sentence = pp.compare(waiting_times(30)).finding.sentence
    assert "written in 1 / rate, its MAP would not be enough" in sentence
    assert "coordinates" not in pp.compare(waiting_times(500)).finding.sentence


def test_a_sound_point_stands_beside_its_wide_interval():
    finding = pp.compare("bernoulli", [0, 1]).finding
    assert finding.answer == "enough"
    assert "from 0.15 to 0.85" in finding.sentence


@pytest.mark.parametrize(("heads", "tails"), [(4, 0), (7, 3), (700, 300)])
def test_a_coin_s_measures_are_exact(heads, tails):
    a, b = heads + 2, tails + 2
    posterior, mode = stats.beta(a, b), (a - 1) / (a + b - 2)
    theta = posterior.ppf(np.linspace(1e-4, 1 - 1e-4, 4001))
    laplace = stats.norm.cdf(special.logit(theta), np.log(a / b), np.sqrt(1 / a + 1 / b))
    result = pp.compare("bernoulli", [1] * heads + [0] * tails)
    shift, gap, loss = result.finding.measures.values()
    assert (shift.value, shift.mcse) == (
        pytest.approx((mode - posterior.mean()) / posterior.std()),
        0,
    )
    assert (gap.value, gap.mcse) == (
        pytest.approx(np.abs(posterior.cdf(theta) - laplace).max(), abs=1e-4),
        0,
    )
    right = special.rel_entr([a / (a + b), b / (a + b)], [mode, 1 - mode]).sum()
    assert abs(loss.value - right) < 4 * loss.mcse + 1e-6

    at, density = DistributionFunction.of(result.fits[EXACT[0]].exact_cdf, 0).density
    assert density == pytest.approx(posterior.pdf(at), abs=density.max() / 500)  # a pixel


@pytest.mark.parametrize("has_weights", [True, False])
def test_measures_are_unbiased_and_their_errors_true(has_weights, monkeypatch):
    if not has_weights:
        monkeypatch.setattr(measuring, "K_HAT", -np.inf)
    model, seeds = waiting_times(15), range(16)
    findings = [
        pp.compare(model, estimators="nuts", seed=seed, thresholds=LENIENT).finding
        for seed in seeds
    ]
    values, errors = np.array(
        [[(m.value, m.mcse) for m in f.measures.values()] for f in findings]
    ).T
    off = values - exact_measures(15)[:, None]
    claimed = np.sqrt((errors**2).mean(axis=1))
    assert (np.abs(off.mean(axis=1)) < 3 * claimed / np.sqrt(len(seeds))).all()
    assert np.sqrt((off**2).mean(axis=1)) / claimed == pytest.approx(1, abs=0.5)
    assert (claimed[1] < 0.003) == has_weights


def test_the_worst_of_many_differences_of_zero_is_not_inflated():
    rng, noise_of_a_mean = np.random.default_rng(0), noise.BATCHES**-0.5
    differences = rng.normal(size=(noise.BATCHES, 300, 40))
    plain = np.abs(differences.mean(axis=0)).max(axis=1)
    assert noise.largest(differences).value.mean() < plain.mean() / 4
    differences[..., 7] -= 12 * noise_of_a_mean
    found = noise.largest(differences)
    assert found.value.mean() == pytest.approx(12 * noise_of_a_mean, rel=0.02)
    assert (found.place == 7).all()


def test_a_gaussian_posterior_of_many_parameters_has_no_gap():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 40))
    with pm.Model() as model:
        pm.Normal("y", x @ pm.Normal("w", shape=40), 1, observed=rng.normal(size=200))
    shift, gap, _ = pp.compare(model, estimators="nuts").finding.measures.values()
    assert shift.value < 1e-6
    assert gap.value < 1e-6


def test_near_a_threshold_more_is_drawn_and_on_it_the_answer_is_undecided():
    model, right = waiting_times(15), exact_measures(15)[0]

    def judged(threshold):
        limits = LENIENT | {"mode_shift": threshold}
        return pp.compare(model, estimators="nuts", thresholds=limits).finding

    far, near, on = judged(1), judged(right + 0.01), judged(right)
    assert near.answers["estimate"] == "enough"
    assert near.measures["mode_shift"].mcse < far.measures["mode_shift"].mcse / 1.5
    assert on.answers["estimate"] == on.answer == "undecided"
    assert "too close to call" in on.sentence


def test_thresholds_and_parameters_are_the_user_s_to_choose():
    assert pp.compare("normal", EVEN_SAMPLE, parameters=["mu"]).finding.answer == "enough"
    assert (
        pp.compare("normal", EVEN_SAMPLE, thresholds={"mode_shift": 2}).finding.answer == "enough"
    )


def test_without_a_trustworthy_posterior_the_answer_is_undecided():
    assert pp.compare("normal", estimators=["map", "laplace"]).finding.answer == "undecided"
    short = {"nuts": pp.estimator("nuts", draws=20)}
    assert set(pp.compare("normal", estimators=short).finding.answers.values()) == {"undecided"}


def test_a_few_exact_draws_still_give_a_finding():
    few = pp.estimator("reference-posterior", draws=20)
    finding = pp.compare("normal", EVEN_SAMPLE, estimators=[few, "laplace"]).finding
    assert finding.answers["estimate"] == "not-enough"


def test_a_question_that_does_not_apply_is_left_out():
    assert list(pp.compare("normal", estimators=EXACT).finding.answers) == [
        "estimate",
        "prediction",
    ]


def test_a_hierarchy_s_finding_says_what_the_joint_mode_does():
    sentence = pp.compare("random-effects", n=60).finding.sentence
    assert "marginal MAP" in sentence
    assert "find_MAP seeks does not exist" in sentence


def line(rng, shape):
    x, errors = rng.normal(size=(2, 100))
    return "ridge", pd.DataFrame({"x": x, "y": shape(x, errors)})


def warnings_of(lesson, data, **more):
    response = "y" if isinstance(data, pd.DataFrame) else None
    asked = {"response": response, "estimators": EXACT, "thresholds": LENIENT}
    return pp.compare(lesson, data, **asked, **more).finding.warnings


MISFITS = {
    "two clusters": lambda rng: ("normal", rng.normal(size=40) + np.repeat([-5, 5], 20)),
    "lopsided": lambda rng: ("normal", rng.exponential(size=150)),
    "outside their 90%": lambda rng: ("poisson", rng.negative_binomial(1, 0.1, 100)),
    "a curve along x": lambda rng: line(rng, lambda x, errors: x**2 + errors),
    "changes with x": lambda rng: line(rng, lambda x, errors: errors * np.exp(x / 1.5)),
}


@pytest.mark.parametrize("words", MISFITS)
def test_a_misfit_is_named(words):
    assert words in warnings_of(*MISFITS[words](np.random.default_rng(0)))["misfit"]


def test_sound_models_are_rarely_accused():
    lessons = ["bernoulli", "normal", "exponential", "poisson", "ridge", "mvnormal"]
    found = [
        warnings_of(lesson, None, n=n, seed=seed)
        for lesson in lessons
        for n in (5, 30, 300)
        for seed in range(2)
    ]
    assert sum(map(bool, found)) <= 1


def test_a_prior_in_conflict_is_named_and_a_vague_one_is_not():
    heights = np.random.default_rng(0).normal(170, 8, 20)
    in_metres = pp.lesson("normal", m0=1.7, kappa=1, b=0.01)
    assert "expects mu between" in warnings_of(in_metres, heights)["prior-conflict"]
    assert "theta" in warnings_of(pp.lesson("bernoulli", beta=50), [1] * 30)["prior-conflict"]
    assert not warnings_of(pp.lesson("exponential", alpha=1, beta=1e-6), [0.5, 1, 2])


def test_a_study_counts_data_sets():
    """Of all runs of ten tosses, the MAP is a good estimate for those with 3 to 7 heads."""
    heads = np.arange(11)
    posterior = stats.beta(heads + 2, 12 - heads)
    is_enough = np.abs((heads + 1) / 12 - posterior.mean()) <= 0.25 * posterior.std()
    right = stats.binom.pmf(heads, 10, 0.7) @ is_enough
    asked = {"truth": {"theta": 0.7}, "estimators": ["reference-map", *EXACT], "jobs": 1}
    study = pp.converge("bernoulli", sizes=[10, 1000], posterior_replicates=200, **asked)
    assert list(study.finding.shares["estimate"]) == pytest.approx([right, 1], abs=0.1)
    assert study.finding.from_n == 1000
    assert "smallest" not in study.finding.sentence.split(". ")[0]

    large = pp.converge("bernoulli", sizes=[500, 1000], replicates=10, **asked).finding
    assert large.from_n == 500
    assert "merely the smallest size tried" in large.sentence
    small = pp.converge("exponential", sizes=[1, 2], replicates=4, estimators=EXACT, jobs=1).finding
    assert small.from_n is None
    assert "not by n = 2" in small.sentence


def test_estimators_are_summarised_on_the_replicates_that_they_share():
    record = pp.converge(
        "bernoulli", sizes=[20], replicates=30, posterior_replicates=5, jobs=1
    ).record
    fits = record.shared_summary.set_index("estimator")["fits"]
    assert record.shared_replicates == fits["mle"] == fits["nuts"] == 5
    assert record.summary.set_index("estimator")["fits"]["mle"] == 30


def test_a_sound_regression_with_a_column_for_every_third_row_is_not_accused():
    """Its rows' ranks depart from uniform by 0.022, which would count in a rigid model."""
    data = wide.regression(3000, 1000, binary=False)
    result = pp.compare("ridge", data, response="y", estimators="reference-posterior")
    draws = np.vstack(result.fits["reference-posterior"].draws)
    assert misfit(Pointwise(result.problem), draws) is None
