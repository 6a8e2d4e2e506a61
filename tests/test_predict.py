"""Predictions and decisions, against formulas worked out here."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import pointpost as pp
from pointpost.studies.scenes import scene

RNG = np.random.default_rng(0)
PLANTS = pd.DataFrame({"water": RNG.normal(size=60), "soil": RNG.choice(["clay", "sand"], 60)})
PLANTS["height"] = 2 * PLANTS["water"] + 3 * (PLANTS["soil"] == "sand") + RNG.normal(size=60)
PLANTS["fate"] = np.where(PLANTS["water"] + RNG.logistic(size=60) > 0, "lives", "dies")
NEW = pd.DataFrame({"soil": ["sand", "clay", "clay"], "water": [-2, -0.5, 3]}, index=[*"abc"])


def estimates(result, name):
    return dict(zip(result.fits[name].layout.labels, result.fits[name].estimate, strict=True))


def fitted(lesson, response, features, *estimators):
    return pp.compare(lesson, PLANTS, response=response, features=features, estimators=estimators)


@pytest.fixture(scope="module")
def line():
    return fitted("ridge", "height", ["water", "soil"], "reference-mle", "reference-posterior")


@pytest.fixture(scope="module")
def classifier():
    return fitted("logistic", "fate", ["water"], "reference-mle")


def test_a_regression_predicts_the_least_squares_line_by_column_name(line):
    def design(rows):
        return np.column_stack([np.ones(len(rows)), rows["water"], rows["soil"] == "sand"])

    weights = np.linalg.lstsq(design(PLANTS), PLANTS["height"])[0]
    predicted = line.predict(NEW, "reference-mle")
    assert predicted.to_numpy() == pytest.approx(design(NEW) @ weights)
    assert (predicted.name, list(predicted.index)) == ("height", ["a", "b", "c"])


def test_the_default_is_the_posterior(line):
    pd.testing.assert_series_equal(line.predict(NEW), line.predict(NEW, "reference-posterior"))


def test_new_rows_may_come_from_a_file(line, tmp_path):
    NEW.to_csv(tmp_path / "new.csv", sep=";", decimal=",", index=False)
    assert line.predict(tmp_path / "new.csv").tolist() == line.predict(NEW).tolist()


def test_a_mode_is_plugged_in(classifier):
    at = estimates(classifier, "reference-mle")
    lives = special.expit(at["intercept"] + at["w[water]"] * NEW["water"])
    expected = pd.DataFrame({"dies": 1 - lives, "lives": lives})
    pd.testing.assert_frame_equal(classifier.predict(NEW), expected)


def test_a_posterior_is_averaged_over():
    result = fitted("logistic", "fate", ["water"], "laplace")
    draws = result.fits["laplace"].posterior["posterior"]
    scores = draws["intercept"].values.reshape(-1, 1) + draws["w"].values.reshape(-1, 1) * [-2, 3]
    predicted = result.predict(NEW.iloc[[0, 2]])["lives"].to_numpy()
    assert predicted == pytest.approx(special.expit(scores).mean(axis=0))
    assert predicted[1] < special.expit(scores.mean(axis=0))[1]


def test_a_mixture_predicts_responsibilities():
    result = pp.compare("exponential-mixture", estimators=["reference-map"])
    at, waits = estimates(result, "reference-map"), np.array([0.1, 1.0, 5.0])
    joint = np.array(
        [at[f"weight[{k}]"] * stats.expon.pdf(waits, 0, 1 / at[f"rate[{k}]"]) for k in "01"]
    )
    assert pytest.approx(joint / joint.sum(axis=0)) == result.predict(waits).to_numpy().T
    assert result.decide(waits).tolist() == joint.argmax(axis=0).tolist()


def test_a_loss_matrix_moves_the_threshold(classifier):
    rows = pd.DataFrame({"water": np.linspace(-4, 4, 81)})
    lives = classifier.predict(rows)["lives"]
    assert ((classifier.decide(rows) == "lives") == (lives > 1 / 2)).all()
    cautious = classifier.decide(rows, loss=[[0, 4], [1, 0]])  # a false "lives" costs 4
    assert ((cautious == "lives") == (lives > 4 / 5)).all()
    labelled = pd.DataFrame([[0, 1], [4, 0]], ["lives", "dies"], ["lives", "dies"])
    pd.testing.assert_series_equal(classifier.decide(rows, loss=labelled), cautious)


@pytest.mark.parametrize(
    ("loss", "named"),
    [
        (np.ones((3, 3)), r"\(3, 3\).*dies, lives"),
        ([[0, 1], [1]], "2 rows of 2 numbers"),
        ([[0, np.nan], [1, 0]], "finite"),
        (pd.DataFrame(np.eye(2), ["a", "b"], ["a", "b"]), "dies, lives"),
    ],
)
def test_a_wrong_loss_matrix_is_named(classifier, loss, named):
    with pytest.raises(pp.InputError, match=named):
        classifier.decide(NEW, loss=loss)


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        (NEW.drop(columns="soil"), "soil"),
        (NEW.assign(soil="peat"), "peat"),
        (NEW.assign(water=[1, None, 2]), "water"),
    ],
)
def test_new_rows_unlike_the_data_are_named(line, rows, named):
    with pytest.raises(pp.InputError, match=named):
        line.predict(rows)


def test_what_cannot_be_predicted_is_refused(line):
    with pytest.raises(pp.InputError, match="no fit 'nuts'"):
        line.predict(NEW, "nuts")
    with pytest.raises(pp.InputError, match="Use predict"):
        line.decide(NEW)
    with pytest.raises(pp.InputError, match="no response or components"):
        pp.compare("normal", estimators=["reference-mle"]).predict([1.0])


def test_a_missing_estimate_is_refused_and_a_doubtful_one_warns():
    data = pd.DataFrame({"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]})
    result = pp.compare(
        "logistic", data, response="y", estimators=["reference-mle", "reference-map"]
    )
    with pytest.raises(pp.InputError, match="no-maximum"):
        result.predict(data, "reference-mle")
    assert result.decide(data).tolist() == [0, 0, 1, 1]
    twins = pp.compare(
        "ridge", data.assign(z=data["x"]), response="y", estimators=["reference-mle"]
    )
    with pytest.warns(UserWarning, match="not-unique"):
        twins.predict(data.assign(z=data["x"]))


def test_a_scene_shows_the_line_along_the_most_telling_column(line):
    shown = scene(line.problem, line.fits, "reference-posterior")
    assert shown.columns == ("water",)
    at = estimates(line, "reference-posterior")
    sand = PLANTS["soil"] == "sand"
    height = at["intercept"] + at["w[water]"] * shown.axes[0] + at["w[soil=sand]"] * sand.mean()
    mean, lower, upper = (
        part["reference-posterior"][:, 0] for part in (shown.mean, shown.lower, shown.upper)
    )
    assert mean == pytest.approx(height)
    assert ((lower < mean) & (mean < upper)).all()
    assert shown.response == pytest.approx(
        PLANTS["height"] - at["w[soil=sand]"] * (sand - sand.mean())
    )


@pytest.mark.parametrize("name", ["coin-mixture", "exponential-mixture"])
def test_a_scene_s_mixture_density_holds_nearly_all_the_probability(name):
    shown = pp.compare(name, estimators=["reference-map"]).record.scene
    x, total = shown.axes[0], shown.density["reference-map"].sum(axis=1)
    mass = total.sum() if name == "coin-mixture" else np.trapezoid(total, x)
    assert mass == pytest.approx(np.mean(shown.points <= x[-1]), abs=0.03)
