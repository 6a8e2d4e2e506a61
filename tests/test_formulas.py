"""Formulas and Bambi models, against statsmodels and SciPy."""

import json
import sys

import bambi
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special, stats
from support import values

import pointpost as pp
from pointpost.cli import main
from pointpost.core.groups import groups_of

SIX_DIGITS = 1e-6  # both sides converge further than this
ROUNDING = 1e-9  # the same sum in another order
LINE = {"Intercept": 0.5, "x": 0.2}
BAMBIS_WARNING = pytest.mark.filterwarnings("ignore::pandas.errors.Pandas4Warning")


@pytest.fixture
def data():
    """Eight groups, which all have the same six values of x."""
    rng, row = np.random.default_rng(0), np.arange(48)
    x, trials = np.tile([1, 1.5, 2.8, 3, 4.4, 5], 8), rng.integers(1, 30, 48)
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


def log_likelihood(problem, at):
    """Interpreted, since compiling each family would take seconds."""
    x = problem.unconstrained(problem.flatten(problem.read("at", at))[None])[0]
    return problem.uncompiled_log_likelihood(x)


@pytest.mark.parametrize(
    ("formula", "family", "theirs"),
    [
        ("cured ~ x", "bernoulli", "I(1 * (cured == 'yes')) ~ x"),
        ("p(hits, trials) ~ x", "binomial", "hits + I(trials - hits) ~ x"),
        ("count ~ x + offset(log(trials))", "poisson", "count ~ x"),
    ],
)
def test_generalised_linear_models_are_those_of_statsmodels(data, formula, family, theirs):
    if family == "poisson":
        right = smf.glm(theirs, data, family=sm.families.Poisson(), exposure=data["trials"]).fit()
    else:
        right = smf.glm(theirs, data, family=sm.families.Binomial()).fit()
    problem = pp.problem(formula, data, family=family)
    assert log_likelihood(problem, right.params) == pytest.approx(right.llf, rel=ROUNDING)


def test_successes_need_not_be_known_to_predict(data):
    """The first fitted row has more of them than this row has trials."""
    problem = pp.problem("p(hits, trials) ~ x", data.assign(hits=data["trials"]), family="binomial")
    predicted = problem.predict({"x": [2.0], "trials": [1]}, LINE)
    assert list(predicted) == pytest.approx([special.expit(0.9)], rel=ROUNDING)


@BAMBIS_WARNING
def test_the_notes_say_which_label_counts_as_one(data):
    notes = pp.problem("cured ~ x", data, family="bernoulli").schema.notes
    assert any("'yes' counts as 1" in note for note in notes)
    notes = pp.problem(bambi.Model("cured ~ x", data, family="bernoulli")).schema.notes
    assert notes == ("In cured, Bambi counts 'no' as 1.",)


def test_new_rows_get_the_fitted_scales_knots_and_levels(data):
    formula = "y ~ scale(trials) + I(trials ** 2) + bs(x, df=4) + arm"
    right, result = smf.ols(formula, data).fit(), pp.compare(formula, data, estimators="mle")
    new = pd.DataFrame({"x": [2.5, 2.6, 4.0], "trials": [3, 9, 20], "arm": "low"})
    at = {label.replace("[T.", "["): value for label, value in right.params.items()}
    for predicted in (result.predict(new), result.problem.predict(new, at | {"sigma": 1})):
        assert list(predicted) == pytest.approx(list(right.predict(new)), rel=SIX_DIGITS)


def test_censored_rows_count_by_their_tails(data):
    beyond, noise = data["y"] > 5, stats.norm(0.5 + 0.2 * data["x"], 2)
    data = data.assign(capped=data["y"].clip(upper=5), end=np.where(beyond, "right", "none"))
    right = np.where(beyond, noise.logsf(5), noise.logpdf(data["y"])).sum()
    found = log_likelihood(pp.problem("censored(capped, end) ~ x", data), LINE | {"sigma": 2})
    assert found == pytest.approx(right, rel=ROUNDING)


def test_a_link_can_be_chosen(data):
    problem = pp.problem(pp.lesson("trials ~ x", family="gamma", link="log"), data)
    right = stats.gamma.logpdf(data["trials"], 3, scale=np.exp(0.5 + 0.2 * data["x"]) / 3).sum()
    assert log_likelihood(problem, LINE | {"alpha": 3}) == pytest.approx(right, rel=ROUNDING)


def test_an_ordinal_model_has_a_chance_for_each_class(data):
    problem = pp.problem("grade ~ x", data, family="cumulative")
    point = {"x": np.array([0.4]), "threshold": np.array([[0.5, 2]])}
    first_row = problem.bound.derived(point, [problem.lesson.predict])["p"][0, 0]
    right = np.diff([0, *special.expit([0.5 - 0.4, 2 - 0.4]), 1])
    assert first_row == pytest.approx(right, rel=ROUNDING)


@BAMBIS_WARNING
def test_a_spread_for_each_row_is_not_listed_among_the_parameters(data):
    layout = pp.problem(bambi.Model(bambi.Formula("y ~ 1", "sigma ~ x"), data)).layout
    shown = {layout.labels[i] for i in layout.population}
    assert shown == {"Intercept", "sigma_Intercept", "sigma_x"}


@BAMBIS_WARNING
def test_a_bambi_model_shows_the_intercept_that_bambi_reports_and_is_left_as_it_was(data):
    model, right = bambi.Model("y ~ x + arm", data), smf.ols("y ~ x + arm", data).fit()
    before, problem = str(model), pp.problem(model)
    at = {label.replace("[T.", "["): value for label, value in right.params.items()}
    at["sigma"] = right.resid.std(ddof=0)
    assert log_likelihood(problem, at) == pytest.approx(right.llf, rel=ROUNDING)
    assert str(model) == before


def test_a_mixed_model_from_a_spreadsheet_on_the_command_line(data, tmp_path, capsys):
    """Balanced groups have the ANOVA estimates. The row with a gap is dropped, and no other."""
    gap = pd.DataFrame({"g": ["a"]})
    table = pd.concat([data, gap]).assign(unread=np.nan).rename(columns={"y": "Body mass"})
    table.to_excel(tmp_path / "data.xlsx", index=False)
    request = ["compare", "`body mass` ~ x + (1 | g)", "--data", str(tmp_path / "data.xlsx")]
    request += ["--estimators", "mle", "--json", "--out", str(tmp_path / "out")]
    assert main(request) == 2
    assert "Body mass" in capsys.readouterr().err

    assert main([*request, "--missing", "drop"]) == 0
    rows = pd.DataFrame(json.loads(capsys.readouterr().out)).set_index("parameter")["estimate"]
    slope, intercept = np.polyfit(data["x"], data["y"], 1)
    y = (data["y"] - slope * data["x"]).to_numpy().reshape(8, 6)
    within = y.var(axis=1, ddof=1).mean()
    right = [intercept, slope, np.sqrt(y.mean(axis=1).var() - within / 6), np.sqrt(within)]
    found = rows[["Intercept", "x", "1|g_sigma", "sigma"]]
    assert list(found) == pytest.approx(right, rel=SIX_DIGITS)

    saved = pp.load(tmp_path / "out")
    assert values(saved.fits["mle"], "Intercept") == pytest.approx(intercept, rel=SIX_DIGITS)
    with pytest.raises(pp.InputError, match="does not hold your model's code"):
        saved.predict(data)  # that would run a formula that came from a file


def test_a_formula_in_a_data_file_is_only_text(data, tmp_path):
    python = "sqrt(1 / 0)"
    table = data.assign(arm=data["arm"].replace("low", python), **{python: 1.0})
    table.to_csv(tmp_path / "data.csv", index=False)
    assert f"arm[{python}]" in pp.problem("y ~ x * arm", tmp_path / "data.csv").layout.labels


def test_some_of_the_groups_keep_the_whole_tables_scales_and_levels(data):
    data["x"] += data["room"]  # so that the groups' own scales differ
    base = pp.problem("y ~ scale(x) + arm + (scale(x) | g) + (1 | room)", data)
    part = groups_of(base, "g").chosen(np.array([7, 2, 7]))
    assert part.data["room"].nunique() == 6

    at = dict.fromkeys(part.layout.free.labels, 1.0) | {"Intercept": 0, "arm[mid]": 3}
    scaled = (part.data["x"] - data["x"].mean()) / data["x"].std(ddof=0)
    mean = 2 * scaled + np.where(part.data["arm"] == "mid", 3, 1) + 2
    right = stats.norm.logpdf(part.data["y"], mean).sum()
    assert log_likelihood(part, at) == pytest.approx(right, rel=ROUNDING)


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
    assert dict(zip(table["parameter"], table["truth"], strict=True)) == pytest.approx(truth)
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
        ("cured ~ x", {}, "choose the family bernoulli"),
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
