"""Formulas and Bambi models, against statsmodels and SciPy."""

import json
import sys

import bambi
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from scipy import special, stats
from support import fit, values

import pointpost as pp
from pointpost.cli import main
from pointpost.core.groups import groups_of

SIX_DIGITS = 1e-6  # both sides converge further than this
ROUNDING = 1e-9  # the same sum in another order
LINE = {"Intercept": 0.5, "x": 0.2}


@pytest.fixture
def data():
    rng, row = np.random.default_rng(0), np.arange(48)
    x, trials = rng.normal(3, 1, 48), rng.integers(1, 30, 48)
    y = 1 + x + 2 * rng.normal(size=8)[row // 6] + rng.normal(size=48)
    columns = {
        "x": x,
        "y": y,
        "g": np.array(list("abcdefgh"))[row // 6],
        "room": row // 3,
        "arm": np.array(["control", "high", "low", "mid"])[row // 12],
        "trials": trials,
        "hits": rng.binomial(trials, special.expit(x - 1)),
        "count": rng.poisson(trials * np.exp(0.3 * x - 2)),
        "cured": np.where(rng.random(48) < special.expit(x - 3), "yes", "no"),
        "grade": np.digitize(y, np.quantile(y, [0.3, 0.7])) + 1,
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    ("formula", "family", "theirs"),
    [
        ("cured ~ x", "bernoulli", "I(1 * (cured == 'yes')) ~ x"),
        ("p(hits, trials) ~ x", "binomial", "hits + I(trials - hits) ~ x"),
        ("count ~ x + offset(log(trials))", "poisson", "count ~ x"),
    ],
)
def test_generalised_linear_models_fit_and_predict_as_in_statsmodels(data, formula, family, theirs):
    if family == "poisson":
        right = smf.glm(theirs, data, sm.families.Poisson(), exposure=data["trials"]).fit()
    else:
        right = smf.glm(theirs, data, sm.families.Binomial()).fit()
    result = pp.compare(formula, data, family=family, estimators="mle")
    found = result.fits["mle"]
    assert values(found, "Intercept", "x") == approx(list(right.params), rel=SIX_DIGITS)
    assert found.log_likelihood == approx(right.llf, rel=SIX_DIGITS)
    assert list(result.predict(data[["x", "trials"]])) == approx(right.predict(), rel=SIX_DIGITS)


def test_the_notes_say_which_label_counts_as_one(data):
    notes = pp.problem("cured ~ x", data, family="bernoulli").schema.notes
    assert any("'yes' counts as 1" in note for note in notes)


@pytest.mark.parametrize("terms", ["scale(x) + I(x ** 2)", "bs(x, df=4)", "x * arm"])
def test_new_rows_get_the_fitted_scales_knots_and_levels(data, terms):
    right = smf.ols(f"y ~ {terms}", data).fit()
    new = pd.DataFrame({"x": [2.5, 2.6, 4.0], "arm": "low"})
    result = pp.compare(f"y ~ {terms}", data, estimators="mle")
    assert list(result.predict(new)) == approx(list(right.predict(new)), rel=SIX_DIGITS)


def test_other_families_have_scipys_likelihood(data):
    data = data.assign(capped=data["y"].clip(upper=5), end=np.where(data["y"] > 5, "right", "none"))
    line = 0.5 + 0.2 * data["x"]

    censored = pp.problem("censored(capped, end) ~ x", data)
    rows = np.where(
        data["y"] > 5, stats.norm.logsf(5, line, 2), stats.norm.logpdf(data["y"], line, 2)
    )
    assert censored.log_likelihood(LINE | {"sigma": 2}) == approx(rows.sum(), rel=ROUNDING)

    counts = pp.problem("count ~ x", data, family="negativebinomial")
    rows = stats.nbinom.logpmf(data["count"], 3, 3 / (3 + np.exp(line)))
    assert counts.log_likelihood(LINE | {"alpha": 3}) == approx(rows.sum(), rel=ROUNDING)


def test_an_ordinal_model_predicts_each_class(data):
    at = {"x": 0.4, "threshold[0]": 0.5, "threshold[1]": 2}
    predicted = pp.problem("grade ~ x", data, family="cumulative").predict({"x": [2.0]}, at)
    right = np.diff([0, *special.expit([0.5 - 0.8, 2 - 0.8]), 1])
    assert list(map(str, predicted)) == ["1", "2", "3"]
    assert list(predicted.iloc[0]) == approx(right, rel=ROUNDING)


@pytest.mark.filterwarnings("ignore::pandas.errors.Pandas4Warning")  # Bambi's own
def test_a_bambi_model_shows_the_intercept_that_bambi_reports_and_is_left_as_it_was(data):
    model, right = bambi.Model("y ~ x * arm", data), smf.ols("y ~ x * arm", data).fit()
    before, found = str(model), fit(model, None, "mle")
    assert values(found, "Intercept", "x") == approx(right.params[["Intercept", "x"]], SIX_DIGITS)
    assert str(model) == before


def test_a_mixed_model_from_a_spreadsheet_on_the_command_line(data, tmp_path, capsys):
    """Balanced groups have the ANOVA estimates. The row with a gap is dropped, and no other."""
    gap = pd.DataFrame({"g": ["a"]})
    table = pd.concat([data, gap]).assign(unread=np.nan).rename(columns={"y": "Body mass"})
    table.to_excel(tmp_path / "data.xlsx", index=False)
    request = ["compare", "`body mass` ~ (1 | g)", "--data", str(tmp_path / "data.xlsx")]
    request += ["--estimators", "mle", "--json", "--out", str(tmp_path / "out")]
    assert main(request) == 2
    assert "Body mass" in capsys.readouterr().err

    assert main([*request, "--missing", "drop"]) == 0
    rows = pd.DataFrame(json.loads(capsys.readouterr().out)).set_index("parameter")["estimate"]
    y = data["y"].to_numpy().reshape(8, 6)
    within = y.var(axis=1, ddof=1).mean()
    right = [y.mean(), np.sqrt(y.mean(axis=1).var() - within / 6), np.sqrt(within)]
    assert list(rows[["Intercept", "1|g_sigma", "sigma"]]) == approx(right, rel=SIX_DIGITS)

    saved = pp.load(tmp_path / "out")
    assert values(saved.fits["mle"], "Intercept") == approx(y.mean(), rel=SIX_DIGITS)
    with pytest.raises(pp.InputError, match="does not hold your model's code"):
        saved.predict(data)  # that would run a formula that came from a file


def test_a_formula_in_a_data_file_is_only_text(data, tmp_path):
    python = "I(1 / 0)"
    table = data.assign(arm=data["arm"].replace("low", python), **{python: 1.0})
    table.to_csv(tmp_path / "data.csv", index=False)
    assert f"arm[{python}]" in pp.problem("y ~ x * arm", tmp_path / "data.csv").layout.labels


def test_some_of_the_groups_keep_the_whole_tables_scales_and_levels(data):
    base = pp.problem("y ~ scale(x) + arm + (scale(x) | g) + (1 | room)", data)
    part = groups_of(base, "g").chosen(np.array([7, 2, 7]))
    assert part.data["room"].nunique() == 6

    at = dict.fromkeys(part.layout.free.labels, 1.0) | {"Intercept": 0, "arm[mid]": 3}
    scaled = (part.data["x"] - data["x"].mean()) / data["x"].std(ddof=0)
    mean = 2 * scaled + np.where(part.data["arm"] == "mid", 3, 1) + 2
    assert list(
        part.bound.derived({n: v[None] for n, v in part.read("at", at).items()}, ["mu"])["mu"][0]
    ) == approx(list(mean), rel=ROUNDING)


def test_a_study_by_groups_takes_the_truth_by_the_formulas_names(data):
    truth = LINE | {"sigma": 0.1, "1|g_sigma": 0.2}
    study = pp.converge(
        "y ~ x + (1 | g)",
        data,
        truth=truth,
        by="g",
        sizes=[40],
        replicates=2,
        estimators="mle",
        jobs=1,
    )
    table = study.table
    assert dict(zip(table["parameter"], table["truth"], strict=True)) == approx(truth)
    assert ((table["estimate"] - table["truth"]).abs() < 4 * table["sd"]).all()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x +", {}, r"'y ~ x \+' cannot be read"),
        ("y ~ height", {}, "no column 'height'"),
        ("y ~ wiggle(x)", {}, "name 'wiggle'"),
        ("y ~ x", {"family": "poison"}, "family 'poison'. Did you mean 'poisson'"),
        ("y ~ x", {"family": "poisson"}, "whole numbers"),
        ("y ~ x", {"response": "y"}, "names its own columns"),
        ("arm ~ x", {"family": "bernoulli"}, "takes two"),
        ("arm ~ x", {"family": "cumulative"}, "order of the levels"),
        ("y ~ (1 | g)", {"latent": ["school"]}, "'school'"),
        ("y ~ (1 | g)", {"by": "room"}, "of the formula to group by, named 'room'"),
        ("y ~ x", {"truth": {"x": 1, "sigma": 1}}, r"no value for Intercept\."),
    ],
)
def test_bad_requests_are_refused_by_name(data, formula, options, message):
    with pytest.raises(pp.InputError, match=message):
        pp.converge(formula, data, estimators="mle", **options)


def test_too_many_groups_for_bambi_are_refused_at_once():
    rows = np.arange(30_000)
    with pytest.raises(pp.InputError, match="15,000 groups"):
        pp.problem("y ~ (1 | g)", {"y": np.sin(rows), "g": rows // 2})


def test_without_bambi_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "bambi", None)
    with pytest.raises(pp.InputError, match="`formulas` extra"):
        pp.lesson("y ~ x")
