"""A user's function gets what a built-in lesson gets."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from support import fit, values

import pointpost as pp
from pointpost.cli import main

RNG = np.random.default_rng(0)
DOSE = RNG.uniform(0, 1, 40)
TRIAL = pd.DataFrame({"dose": DOSE, "visits": RNG.poisson(np.exp(0.5 + DOSE))})
CALLS = pd.DataFrame({"calls": [3, 0, 2, 5]})


def counts(data, alpha=2):
    with pm.Model() as model:
        rate = pm.Gamma("rate", alpha, 1)
        pm.Deterministic("wait", 1 / rate)
        pm.Poisson("calls", rate, observed=data["calls"])
    return model


def visits(data, standardise=False):
    dose = data["dose"].to_numpy()
    if standardise:
        dose = (dose - dose.mean()) / dose.std()
    with pm.Model() as model:
        line = pm.Normal("level", 0, 2) + pm.Normal("slope", 0, 1) * dose
        pm.Poisson("visits", pm.Deterministic("mean", pm.math.exp(line)), observed=data["visits"])
    return model


def test_settings_reach_the_model_and_its_exact_posterior():
    def exact(data, alpha):
        return {"rate": stats.gamma(alpha + data["calls"].sum(), scale=1 / (1 + len(data)))}

    fits = pp.compare(pp.lesson(counts, posterior=exact, alpha=5), CALLS).fits
    assert values(fits["map"], "rate") == pytest.approx([2.8])
    assert values(fits["reference-posterior"], "rate") == pytest.approx([3])
    assert values(fits["reference-posterior"], "wait") == pytest.approx([5 / 14], rel=0.02)
    by_default = fit(pp.lesson(counts, posterior=exact), CALLS, "reference-posterior")
    assert values(by_default, "rate") == pytest.approx([12 / 5])


def test_marginals_alone_are_never_taken_for_the_joint_posterior():
    def exact(data):
        return {"level": stats.norm(0.5, 0.2), "slope": stats.Normal(mu=1, sigma=0.3)}

    lesson = pp.lesson(visits, posterior=exact, predict="mean")
    result = pp.compare(lesson, TRIAL, estimators=["reference-posterior", "map"])
    assert result.fits["reference-posterior"].sd == pytest.approx([0.2, 0.3])
    with pytest.raises(pp.InputError, match="marginal"):
        result.predict({"dose": [1]}, "reference-posterior")
    assert np.isnan(result.finding.measures["plug_in_loss"].value)


@pytest.mark.parametrize(
    ("lesson", "data", "named"),
    [
        (lambda: pp.lesson(counts, alhpa=1), CALLS, "alpha"),
        (lambda: pp.lesson(counts, predict="mena"), CALLS, "mena"),
        (lambda: pp.lesson(counts, exchangeable=["rate"]), CALLS, "components"),
        (lambda: pp.lesson(counts, posterior=lambda data: {}), CALLS, "rate"),
        (lambda: counts, pd.DataFrame({"calls": [0.9, 2.7]}), "'calls'.*0.9"),
    ],
)
def test_a_lesson_that_cannot_work_is_refused_by_name(lesson, data, named):
    with pytest.raises(pp.InputError, match=named):
        pp.compare(lesson(), data)


def test_predictions_plug_in_a_mode_and_average_a_posterior():
    result = pp.compare(pp.lesson(visits, predict="mean"), TRIAL, estimators=["map", "nuts"])
    new = pd.DataFrame({"Dose ": [0.0, 2.0]}, index=["low", "high"])
    level, slope = result.fits["map"].estimate
    assert result.predict(new, "map").to_dict() == pytest.approx(
        {"low": np.exp(level), "high": np.exp(level + 2 * slope)}
    )
    draws = result.fits["nuts"].draws.reshape(-1, 2)
    assert result.predict(new)["high"] == pytest.approx(np.exp(draws @ [1, 2]).mean())
    with pytest.raises(pp.InputError, match="need the column 'dose'"):
        result.predict({"visits": [1]})

    tree = result.fits["nuts"].posterior
    assert tree["posterior"]["mean"].shape == (4, 1000, 40)
    first = stats.poisson.logpmf(TRIAL["visits"], tree["posterior"]["mean"][0, 0])
    assert tree["log_likelihood"]["visits"][0, 0].to_numpy() == pytest.approx(first)
    assert az.loo(tree).elpd == pytest.approx(result.record.loo["elpd"], abs=0.5)


def test_a_function_that_standardises_never_predicts_on_another_scale():
    lesson = pp.lesson(visits, predict="mean", standardise=True)
    with pytest.raises(pp.InputError, match="another scale"):
        pp.compare(lesson, TRIAL, estimators="map").predict({"dose": [3.0, 4.0]})


def test_the_command_predicts_by_groups_that_keep_their_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "import pandas as pd, pymc as pm\n"
        "def build(data, width=1):\n"
        "    codes, names = pd.factorize(data['g'])\n"
        "    with pm.Model(coords={'g': names}) as model:\n"
        "        mean = pm.Deterministic('mean', pm.Normal('m', 0, width, dims='g')[codes])\n"
        "        pm.Normal('y', mean, 1, observed=data['y'])\n"
        "    return model\n"
    )
    (tmp_path / "data.csv").write_text("g,y\nred,1\nblue,8\nred,3\nblue,6\n")
    (tmp_path / "new.csv").write_text("g,id\nblue,1\nred,2\n")
    words = "compare mine.py:build --data data.csv --estimators mle --set predict=mean --out out"
    assert main([*words.split(), "--set", "width=9", "--predict", "new.csv"]) == 0
    assert list(pd.read_csv("out/predictions.csv")["prediction"]) == pytest.approx([7, 2])
    (tmp_path / "new.csv").write_text("g,id\ngreen,1\n")
    assert main([*words.split(), "--predict", "new.csv"]) == 2


def clusters(data):
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 10, shape=2)
        pm.Deterministic("gap", mu[1] - mu[0])
        pm.NormalMixture("y", pm.Dirichlet("w", [2, 2]), mu, 1, observed=data["y"])
    return model


def clusters_by_name(data):
    with pm.Model() as model:
        p = pm.Beta("p", 2, 2)
        parts = [pm.Normal.dist(pm.Normal(name, 0, 10), 1) for name in ("a", "b")]
        pm.Mixture("y", [p, 1 - p], parts, observed=data["y"])
    return model


@pytest.mark.parametrize(
    ("lesson", "truth"),
    [
        (clusters, {"mu[0]": 4, "mu[1]": -2, "w[0]": 0.3}),
        (pp.lesson(clusters, exchangeable="mu,w"), {"mu[0]": 4, "mu[1]": -2, "w[0]": 0.3}),
        (clusters_by_name, {"a": 4, "b": -2, "p": 0.3}),
    ],
)
def test_swapped_labels_are_never_reported_as_bias(lesson, truth):
    data = pd.DataFrame({"y": np.arange(20.0)})
    settings = {"sizes": [300], "replicates": 6, "posterior_replicates": 2, "jobs": 1}
    study = pp.converge(lesson, data, truth=truth, estimators=["mle", "map", "nuts"], **settings)
    assert (study.summary["failed"] == 0).all()
    assert study.summary["rmse"].max() < 0.3


def test_exchangeable_variables_must_be_all_of_them():
    with pytest.raises(pp.InputError, match="changes the likelihood"):
        pp.problem(pp.lesson(clusters, exchangeable=["mu"]), {"y": [1.0, 2, 7]})


def series(kind):
    def build(data):
        y = data["y"].to_numpy()
        with pm.Model() as model:
            phi = pm.Normal("phi")
            if kind == "lagged":
                pm.Normal("y", phi * y[:-1], 1, observed=y[1:])
            elif kind == "trend":
                pm.Normal("y", phi * np.arange(len(y)), 1, observed=y)
            elif kind == "states":
                walk = pm.GaussianRandomWalk("x", init_dist=pm.Normal.dist(), shape=len(y))
                pm.Normal("y", phi + walk, 1, observed=y)
            elif kind == "groups":
                codes, names = pd.factorize(data["g"])
                pm.Normal("y", phi + pm.Normal("m", shape=len(names))[codes], 1, observed=y)
            else:
                pm.Normal("y", phi * data["g"].to_numpy(), 1, observed=y)
        return model

    return build


def autoregressive(n=120):
    y = np.random.default_rng(1).normal(size=n)
    for i in range(1, n):
        y[i] += 0.8 * y[i - 1]
    return pd.DataFrame({"y": y, "g": np.arange(n) % 5})


@pytest.mark.parametrize(
    ("kind", "ordered"),
    [("lagged", True), ("trend", True), ("states", True), ("groups", False), ("plain", False)],
)
def test_whether_the_order_of_the_rows_matters(kind, ordered):
    assert pp.problem(series(kind), autoregressive()).template.ordered == ordered


def test_a_study_of_lagged_rows_takes_stretches_of_them():
    data = autoregressive()
    study = pp.converge(series("lagged"), data, sizes=[60, 120], replicates=5, estimators="mle")
    y, (half, whole) = data["y"].to_numpy(), study.table["estimate"].to_numpy().reshape(2, 5)
    assert whole == pytest.approx([y[1:] @ y[:-1] / (y[:-1] @ y[:-1])] * 5)
    assert len(set(half)) > 1
    assert half.min() > 0.5


@pytest.mark.parametrize("standardise", [False, True])
def test_a_study_fits_the_function_s_own_model_of_each_data_set(standardise):
    base = pp.problem(pp.lesson(visits, standardise=standardise), TRIAL)
    assert base.template.swappable != standardise
    some, at = np.array([3, 1, 4, 1, 5, 9]), {"level": 0.3, "slope": 0.7}
    alone = pp.problem(base.lesson, TRIAL.iloc[some])
    assert base.take(some).log_likelihood(at) == pytest.approx(alone.log_likelihood(at))


def test_a_label_is_matched_exactly_before_its_spaces_are_ignored():
    data = {"a b": [1, 2, 4, 3], "ab": [2, 1, 1, 5], "y": [1, 3, 2, 5]}
    layout = pp.problem("ridge", data, response="y").layout
    assert [layout.position(label) for label in ("w[a b]", "w[ab]", "w[ ab ]")] == [1, 2, 2]
    with pytest.raises(pp.InputError, match=r"w\[a b\]"):
        pp.compare("ridge", data, response="y", features=["a b"], parameters=["w[ab]"])
