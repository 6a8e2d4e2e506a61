"""Reports of hierarchies: mostly from records built here, and then from the lesson itself."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from test_reports import FINDING, comparison, growth, mode, ranks, run, words, written

import pointpost as pp
from pointpost import reports
from pointpost.core.fit import Z
from pointpost.core.layout import Layout, Variable
from pointpost.core.records import Measure, Method
from pointpost.reports.profiles import curve


def array(name, *coords, **traits):
    coords = [range(each) if isinstance(each, int) else each for each in coords]
    dims = tuple(f"{name}_dim_{axis}" for axis in range(len(coords)))
    return Variable(name, dims, tuple(tuple(map(str, each)) for each in coords), **traits)


def intercepts(groups):
    return Layout((array("u", groups, latent=True), Variable("mu"), Variable("tau")))


SLOPES = Layout(
    (
        array("chol", 3, auxiliary=True),
        array("z", 2, 18, latent=True, auxiliary=True, standardised=True),
        array("b", 2),
        array("chol_corr", 2, 2, derived=True, symmetric=True),
        array("chol_stds", 2, derived=True),
        array("line", 18, ["intercept", "slope"], derived=True, latent=True),
    )
)


def hierarchy(layout):
    """Entry i has the marginal estimate i, and the unpooled estimate 2i."""
    places = np.arange(layout.size, dtype=float)
    record = comparison(layout, centre=places, unpooled=2 * places)
    record.fits["marginal-map"] = mode(layout, "marginal-map", places)
    return record


def drawn(ax, label):
    (line,) = (line for line in ax.lines if line.get_label() == label)
    return np.array(line.get_data(), dtype=float)


def titles(figure):
    return [ax.get_title("left") for ax in figure.axes]


def test_the_population_leads_and_raw_coordinates_are_hidden():
    labels = SLOPES.labels
    sensitivity = pd.DataFrame({"parameter": labels, "prior": 0.1, "likelihood": 0.1})
    record = replace(hierarchy(SLOPES), sensitivity=sensitivity)
    figures, page = reports.figures(record), words(record)
    population = ["b[0]", "b[1]", "chol_corr[0, 1]", "chol_stds[0]", "chol_stds[1]"]
    assert titles(figures["posterior"]) == population
    assert titles(figures["shrinkage"]) == ["line[·, intercept]", "line[·, slope]"]
    for text in (page, reports.summary_text(record), html.unescape(reports.summary_html(record))):
        assert not re.search(r"chol\[|z\[|chol_corr\[0, 0\]", text)
        assert "Latent: z." in text
    assert page.index("chol_stds[1]") < page.index("The groups' effects") < page.index("line[0, ")
    assert re.search(r"<details.*line\[0, slope\].*</details>", reports.page(record).html(), re.S)


def test_an_effect_that_the_finding_names_is_still_shown():
    finding = replace(FINDING, measures={"mode_shift": Measure(1, 0.1, 0.2, "u[5]")})
    record = replace(hierarchy(intercepts(8)), finding=finding)
    assert titles(reports.figures(record)["posterior"]) == ["u[5]", "mu", "tau"]


def test_each_group_s_three_estimates_share_its_row():
    record = hierarchy(intercepts("abcdefgh"))
    (ax,) = reports.figures(record)["shrinkage"].axes
    assert [label.get_text() for label in ax.get_yticklabels()] == list("hgfedcba")
    descending = np.arange(8)[::-1]
    means = record.fits["nuts"].estimate[descending]
    for label, values in [
        ("unpooled", 2 * descending),
        ("Marginal MAP", descending),
        ("Posterior (NUTS)", means),
    ]:
        x, rows = drawn(ax, label)
        assert x == pytest.approx(values)
        assert rows.round().tolist() == list(range(8))
    assert drawn(ax, "population's centre")[0] == pytest.approx(3.5)


def test_an_unbounded_effect_is_an_arrow_at_the_edge():
    record = hierarchy(intercepts("abcd"))
    record.unpooled[[0, 3]] = -np.inf, np.inf
    (ax,) = reports.figures(record)["shrinkage"].axes
    assert [text.get_text() for text in ax.texts] == ["∞ ▶", "◀ −∞"]
    assert "u[a] −∞" in words(record)


def test_of_many_groups_a_spread_out_sample_is_shown():
    record = hierarchy(intercepts(1000))
    (ax,) = reports.figures(record)["shrinkage"].axes
    assert drawn(ax, "Marginal MAP")[0] == pytest.approx(np.linspace(999, 0, 20), abs=0.5)
    text = words(record)
    assert "Shown: 20 of 1,000 groups" in text
    assert "50 of 1,000" in text


def test_crossed_factors_have_a_panel_each_and_imputed_values_have_none():
    layout = Layout(
        (
            Variable("mu"),
            array("plate", 24, latent=True, standardised=True),
            array("sample", 6, latent=True),
            array("x_unobserved", 5, latent=True),
            array("label", 9, latent=True, derived=True),
        )
    )
    figure = reports.figures(hierarchy(layout))["shrinkage"]
    assert titles(figure) == ["plate, standardised", "sample"]
    assert drawn(figure.axes[0], "population's centre")[0] == pytest.approx(0)


def test_the_joint_mode_never_stands_in_for_a_marginal_one_on_the_boundary():
    record = replace(hierarchy(intercepts(8)), unpooled=None, posterior=None)
    del record.fits["nuts"], record.fits["mle"]
    record.fits["marginal-map"] = mode(record.run.layout, "marginal-map", np.pi, 1e-14, "boundary")
    (ax,) = reports.figures(record)["shrinkage"].axes
    assert drawn(ax, "Marginal MAP ⚠ boundary")[0] == pytest.approx(np.pi)
    text = words(record)
    assert "pooled completely" in text
    assert "unpooled" not in text
    assert "3.14159" not in text


def test_names_of_groups_stay_text():
    name = "<script>$x_{ $"
    record = hierarchy(Layout((Variable("mu"), array(name, [name, "b"], latent=True))))
    page = reports.page(record).html().split("</main>")[0]
    assert "<script>" not in page
    assert "<math" not in page
    assert written(reports.figures(record)["shrinkage"]).count(name) == 2


def test_many_parameters_get_few_tables_and_few_digits():
    layout = Layout((Variable("mu"), Variable("tau"), array("z", 87)))
    record = comparison(layout, centre=-123456.789, sd=0.01)
    record.fits["map"] = mode(layout, "map", -123456.789123456, sd=1e-8, status="boundary")
    page = reports.page(record).html()
    assert 1 <= page.count('<td>Posterior (NUTS)</td><td>ok</td><td class="number">−123') <= 2
    assert not re.search(r"\.\d{6}", words(record))


def test_a_profile_is_drawn_with_its_cut_off_and_wald_s_parabola():
    record = comparison()
    x = np.linspace(0.2, 7, 9)
    traced = np.array([x, (3 * np.log(x / x[3])) ** 2])
    profile = mode(record.run.layout, "profile", x[3], sd=0.5)
    record.fits["profile"] = replace(profile, profiles={"mu": traced})
    (ax,) = reports.figures(record)["profiles"].axes
    assert np.interp(x, *drawn(ax, "MLE (profile)")) == pytest.approx(traced[1])
    places, heights = drawn(ax, "Wald's parabola")
    assert heights == pytest.approx(((places - x[3]) / 0.5) ** 2)
    assert drawn(ax, "cut-off, 3.84")[1] == pytest.approx(Z**2)


def test_a_profile_s_curve_is_exact_for_a_parabola_and_starts_at_an_edge():
    x = np.array([2.0, 1, 0, -1, -2.5])
    places, falls = curve(np.array([x, x**2]))
    assert falls == pytest.approx(places**2)
    places, falls = curve(np.array([[0, 0, 0, 1, 3, np.inf], [0, 0, 0, 1, 9, 20]]))
    assert places[[0, -1]].tolist() == [0, 3]
    assert falls == pytest.approx(places**2)


def test_a_study_by_groups_says_so_and_sets_the_profile_s_coverage_beside_wald_s():
    record = growth()

    def with_more(table):
        like = {"profile": "mle", "marginal-map": "map"}
        more = [table[table["estimator"] == old].assign(estimator=new) for new, old in like.items()]
        return pd.concat([table, *more], ignore_index=True)

    record = replace(
        record,
        run=replace(record.run, by="*herd*"),
        methods=record.methods | {name: Method(name, "") for name in ("profile", "marginal-map")},
        table=with_more(record.table),
        summary=with_more(record.summary),
    )
    figures, text = reports.figures(record), words(record)
    wanted = {"MLE", "MLE (profile)", "Marginal MAP", "Posterior (NUTS)", "groups, n"}
    assert wanted <= set(written(figures["coverage"]))
    assert "MLE to Marginal MAP" in written(figures["gaps"])
    assert "From how many groups" in text
    assert "Sizes count the groups in the column “*herd*”" in text
    assert "MLE (profile)" in reports.summary_text(record)
    assert "n = 1,000 groups" in reports.summary_text(record)


def test_a_study_folds_the_effects_that_it_follows():
    record, layout = growth(), Layout((array("u", 2, latent=True), Variable("mu")))

    def for_each(table):
        return pd.concat([table.assign(parameter=label) for label in layout.labels])

    record = replace(
        record,
        run=replace(record.run, layout=layout, truth=np.zeros(3)),
        table=for_each(record.table),
        summary=for_each(record.summary),
        draws={},
    )
    text = words(record)
    assert titles(reports.figures(record)["coverage"]) == ["mu"]
    assert text.index("The same for the groups' effects") < text.index("u[0]")
    assert "u[0]" not in reports.summary_text(record)


@pytest.mark.parametrize(("p_of_mu", "named"), [(1e-5, "mu"), (0.5, "u[1]")])
def test_calibration_leads_with_the_population_and_hides_no_failure(p_of_mu, named):
    record, layout = ranks(), intercepts(2)
    p = np.array([0.3, 1e-9, p_of_mu, 0.6])
    summary = pd.DataFrame({"estimator": "nuts", "parameter": layout.labels, "p_value": p})
    nuts = record.table[record.table["estimator"] == "nuts"]
    record = replace(
        record,
        run=run(layout, by="herd"),
        methods={"nuts": Method("nuts", "")},
        table=pd.concat([nuts.assign(parameter=label) for label in layout.labels]),
        summary=summary.assign(fits=50, flagged=0, passed=p > 0.0025),
    )
    brief, text = reports.summary_text(record), words(record)
    assert f"fails, most clearly for {named} " in brief
    assert "u[0]" not in brief
    assert "with 50 groups of data" in text
    assert text.index("tau") < text.index("The same for the groups' effects") < text.index("u[0]")


def test_only_standard_normal_effects_count_as_standardised():
    with pm.Model() as model:
        tau, group = pm.HalfNormal("tau"), np.arange(12) % 3
        effects = tau * pm.Normal("z", shape=3) + pm.Normal("u", 0, tau, shape=3)
        pm.Normal("y", pm.Normal("mu") + effects[group], observed=np.arange(12.0))
    layout = pp.problem(model, latent=["z", "u"]).layout
    assert [v.name for v in layout.variables if v.standardised] == ["z"]


def test_the_lesson_shrinks_its_group_means_and_its_report_survives_saving(tmp_path):
    rng = np.random.default_rng(0)
    group = np.arange(40) % 8
    data = pd.DataFrame({"y": rng.normal(size=8)[group] * 2 + rng.normal(size=40)})
    data["group"] = np.array(list("abcdefgh"))[group]
    estimators = ["mle", "marginal-map", "profile", "laplace"]
    result = pp.compare("random-effects", data, response="y", estimators=estimators)

    (ax,) = result.figures["shrinkage"].axes
    fit = result.fits["marginal-map"]
    mu, tau, sigma = fit.estimate[:3]
    alone = data.groupby("group")["y"].mean().sort_values(ascending=False) - mu
    assert [label.get_text() for label in ax.get_yticklabels()] == alone.index.tolist()
    assert drawn(ax, "unpooled")[0] == pytest.approx(alone.to_numpy(), abs=1e-3)
    shrunk = alone.to_numpy() * tau**2 / (tau**2 + sigma**2 / 5)
    assert drawn(ax, "Marginal MAP")[0] == pytest.approx(shrunk, abs=1e-3)
    assert titles(result.figures["profiles"]) == ["mu", "tau", "sigma"]

    saved = result.save(tmp_path / "run")
    assert pp.load(saved.parent).html() == saved.read_text(encoding="utf-8")
