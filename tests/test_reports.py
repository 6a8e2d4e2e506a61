"""Reports, drawn from records that are built here so that nothing is compiled."""

import html
import re
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pointpost import reports
from pointpost.core.distribution_functions import SCORES
from pointpost.core.fit import Fit, Verdict, no_fit, summarise, wald
from pointpost.core.layout import Layout, Variable
from pointpost.core.records import (
    Comparison,
    Finding,
    Growth,
    Judged,
    Measure,
    Method,
    PredictiveCheck,
    Ranks,
    Run,
    Scene,
    Tally,
)
from pointpost.reports.densities import density
from pointpost.reports.pictures import svg
from pointpost.tables.rows import Rows, Schema

pytestmark = pytest.mark.filterwarnings("error")

MEAN = Layout((Variable("mu"),))
FINDING = Finding(
    "not-enough",
    "The MAP is not enough here: it is far from the posterior mean.",
    {"mode_shift": Measure(0.31416, 0.021, 0.2), "laplace_gap": Measure(np.nan, np.nan, 0.05)},
    find_map_reaches=False,
)
ANSWERED = replace(
    FINDING,
    find_map_reaches=True,
    answers={"estimate": "not-enough", "uncertainty": "enough", "prediction": "undecided"},
    replies={"estimate": "No for <mu>.", "uncertainty": "Yes for mu."},
    warnings={"misfit": "The data have two clusters."},
    parameters=(Judged("mu", 3.01234, 1.04321, 4.96, {"estimate": "not-enough"}),),
)
NO_AGREEMENT = pd.DataFrame(columns=["estimator", "reference", "parameter", "distance", "digits"])


def weights(*columns):
    return Layout((Variable("w", ("column",), (columns,)),))


def run(layout, **changes):
    made = Run(
        *("normal", "A Normal sample", "sample", {"m0": 0.5}, ("mu ~ Normal(0, 10)",)),
        *(
            'mu = pm.Normal("mu", 0, 10)',
            "mu",
            layout,
            Schema("data.csv", notes=("Skipped a title.",)),
        ),
        *(50, None, ("A note on the run.",), 1234, {"pymc": "6.5.1"}, "digest"),
    )
    return replace(made, **changes)


def mode(layout, estimator, value, sd=1.0, status="ok", reason="A verified maximum."):
    values = wald(np.zeros(layout.size) + value, np.full(layout.size, sd))
    return Fit(layout, status, reason, "Newton", values, estimator, log_likelihood=-12.3)


def sampled(layout, draws):
    return Fit(
        *(layout, "ok", "The chains agree.", "NUTS", summarise(draws), "nuts"),
        draws=draws,
        diagnostics={"r_hat": 1.0012, "ess": 400.0},
    )


def comparison(layout=MEAN, centre=3.0, sd=1.0, **changes):
    rng = np.random.default_rng(0)
    fits = {
        "mle": mode(layout, "mle", centre + sd / 2, sd),
        "map": mode(layout, "map", centre, sd),
        "nuts": sampled(layout, rng.normal(centre, sd, (4, 100, layout.size))),
    }
    made = Comparison(run(layout), None, fits, FINDING, NO_AGREEMENT, posterior="nuts")
    return replace(made, **changes)


def growth(sizes=(10, 100, 1000), truth=True):
    """Errors of exactly 1/√n, and a MAP that is exactly 1/n from the MLE."""
    rows = [
        (name, "mu", n, r, value, n**-0.5, value - 1, value + 1, 0.0, "ok", "Verified.")
        for n in sizes
        for r, sign in enumerate((1, -1))
        for name, value in [("mle", sign * n**-0.5), ("map", sign * n**-0.5 - 1 / n), ("nuts", 0.1)]
    ]
    columns = "estimator parameter n replicate estimate sd lower upper truth status reason"
    table = pd.DataFrame(rows, columns=columns.split())
    summary = table[["estimator", "parameter", "n"]].drop_duplicates().assign(fits=2, failed=0)
    for column in ("bias", "rmse", "coverage"):
        summary[[column, f"{column}_mcse"]] = (0.912, 0.03) if truth else (np.nan, np.nan)
    measures = pd.DataFrame({"n": sizes, "measure": "mode_shift", "value": 0.3, "mcse": 0.02})
    rng = np.random.default_rng(0)
    return Growth(
        run(MEAN, truth=np.zeros(1) if truth else None, n=sizes[-1]),
        {name: Method(name, "") for name in ("mle", "map", "nuts")},
        *(table, summary, FINDING, measures.assign(threshold=0.2, answer="not-enough")),
        full_fit={} if truth else {"mle": np.zeros(1)},
        posterior="nuts",
        draws={str(n): rng.normal(0, n**-0.5, (200, 1)) for n in sizes},
    )


def words(record):
    """The page as a reader sees it, less the pictures."""
    body = reports.page(record).html().split("<main>")[1].split("</main>")[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def written(figure):
    return [text for text in ElementTree.fromstring(svg(figure)).itertext() if text.strip()]


def test_a_comparison_gives_its_finding_first_and_says_how_it_was_made():
    text = words(comparison())
    in_order = ["not enough here", "0.31 ± 0.02", "does not reach", "Wald", "mu ~ Normal(0, 10)"]
    in_order += ["density over mu", "1.001", "1234", "pymc 6.5.1", "Skipped a title", "A note on"]
    places = [text.index(part) for part in in_order]
    assert places == sorted(places)


def test_warnings_answers_and_parameters_follow_the_headline_everywhere():
    record = comparison(finding=ANSWERED)
    terminal = " ".join(reports.summary_text(record).split())
    notebook = " ".join(html.unescape(re.sub("<[^>]*>", " ", reports.summary_html(record))).split())
    in_order = [ANSWERED.sentence, "two clusters", "single estimate?", "No for <mu>.", "unsure"]
    in_order += ["predict new data", "mu 3.0 1.0 to 5.0 not enough", "0.31 ± 0.02"]
    for text in (words(record), notebook, terminal):
        places = [text.index(part) for part in in_order]
        assert places == sorted(places)
        assert "find_MAP" not in text
    assert terminal.startswith(ANSWERED.sentence)


def test_of_many_judged_parameters_the_failing_one_is_shown():
    answers = [{"estimate": "not-enough" if i == 70 else "enough"} for i in range(89)]
    many = tuple(Judged(f"z[{i}]", 0.1, -1, 1, each) for i, each in enumerate(answers))
    text = reports.summary_text(comparison(finding=replace(ANSWERED, parameters=many)))
    assert re.findall(r"z\[(\d+)\]", text) == ["70", "0", "1", "2", "3", "4"]


def test_a_posterior_with_a_formula_is_drawn_exactly():
    exact, probabilities = stats.beta(3, 9), stats.norm.cdf(SCORES)
    table = np.array([exact.ppf(probabilities), probabilities])[..., None]
    record = comparison(centre=0.25, sd=0.1)
    record.fits["nuts"] = replace(record.fits["nuts"], exact_cdf=table)
    x, height = reports.figures(record)["posterior"].axes[0].lines[0].get_data()
    assert height == pytest.approx(exact.pdf(x), rel=0.01)
    study = replace(growth(), exact_cdfs={"10": table})
    x, ridge = reports.figures(study)["narrowing"].axes[0].lines[0].get_data()
    assert ridge / ridge.max() == pytest.approx(exact.pdf(x) / exact.pdf(x).max(), rel=0.01)


def test_a_study_shows_its_shares_and_their_counts():
    tallies = tuple(Tally(n, "estimate", k, 20) for n, k in [(10, 5), (100, 18), (1000, 20)])
    record = replace(growth(), finding=replace(ANSWERED, parameters=(), tallies=tallies))
    needed, shares = reports.figures(record)["shares"].axes[0].lines
    assert (needed.get_ydata()[0], *shares.get_ydata()) == (0.9, 0.25, 0.9, 1)
    assert "100 18 of 20" in words(record)


def test_estimators_are_compared_on_the_replicates_that_they_share():
    record = growth()
    record.table.loc[record.table["replicate"] == 1, "estimate"] = 50.0
    record = replace(record, shared_summary=record.summary.assign(rmse=0.456), shared_replicates=1)
    errors = reports.figures(record)["error"].axes[0].lines[0].get_ydata()
    assert errors == pytest.approx(np.array([10, 100, 1000]) ** -0.5)
    compared, precise = words(record).split("More precisely")
    assert "on the 1 of 2 replicates that they share" in compared
    assert ("0.46 ± 0.03" in compared, "0.46 ± 0.03" in precise) == (True, False)


def test_sampled_digits_stop_at_the_monte_carlo_error():
    record = comparison()  # an sd of 1 and an ESS of 400: the error is 0.05
    mean, _, lower, upper = record.fits["nuts"].values[:, 0]
    assert f">{mean:.2f}<small>{lower:.1f} to {upper:.1f}<" in reports.summary_html(record)


def test_a_far_and_unsound_estimate_is_flagged_at_the_edge():
    record = comparison(centre=30_000, sd=5_000)
    record.fits["find-map"] = mode(MEAN, "find-map", 4e-4, np.nan, "not-converged", "It stalled.")
    record.fits["mle"] = mode(MEAN, "mle", 1e9, np.nan, "not-converged", "It ran off.")
    figure = reports.figures(record)["posterior"]
    assert figure.axes[0].get_xlim()[1] < 60_000
    assert {"1.00e9 ▶", "MLE ⚠ not-converged", "stock find_MAP ⚠ not-converged"} <= {
        *written(figure)
    }
    assert "It stalled." in html.unescape(reports.summary_html(record))


@pytest.mark.parametrize(("centre", "sd"), [(1e-9, 1e-11), (1e12, 3.0), (5.0, 0.0)])
def test_any_scale_is_drawn_around_its_posterior(centre, sd):
    wild = centre + (sd or 1) * np.random.default_rng(1).standard_cauchy((500, 1)) ** 5
    figures = reports.figures(comparison(centre=centre, sd=sd, prior_draws=wild))
    for name in ("posterior", "prior", "intervals"):
        low, high = figures[name].axes[0].get_xlim()
        assert low < centre < high < low + 60 * (sd or centre)
        texts = written(figures[name])
        assert len(texts) == len(set(texts))  # no two ticks read the same


def test_a_density_is_right_under_heavy_tails():
    x, height = density(np.random.default_rng(0).standard_cauchy(20_000))
    at = np.array([-10, -3, 0, 3, 10])
    assert np.interp(at, x, height) == pytest.approx(1 / (np.pi * (1 + at**2)), rel=0.2)


def test_a_page_stands_when_every_fit_failed():
    failed = no_fit(MEAN, Verdict("no-maximum", "The classes separate."), "Newton")
    record = comparison(fits={"my fit": replace(failed, estimator="mle")}, posterior=None)
    assert reports.figures(record) == {}
    assert "my fit : no-maximum . The classes separate." in words(record)


def test_few_of_many_parameters_are_shown_with_the_one_that_matters():
    layout = weights(*map(str, range(40_000)))
    finding = replace(FINDING, measures={"mode_shift": Measure(1, 0.1, 0.2, "w[31415]")})
    fits = {"map": mode(layout, "map", 1.0)}
    record = Comparison(run(layout), None, fits, finding, NO_AGREEMENT)
    page = reports.page(record).html()
    assert len(page) < 300_000
    assert "of 40,000 parameters; <code>estimates.csv</code>" in page
    assert "w[31415]" in written(reports.figures(record)["intervals"])


def test_unidentified_weights_are_not_plotted():
    layout = Layout((Variable("w", identified=False), Variable("probability", derived=True)))
    panels = reports.figures(comparison(layout))["posterior"].axes
    assert [ax.get_title("left") for ax in panels] == ["probability"]


def test_a_sparse_mode_is_set_against_its_posterior():
    layout = weights("a", "b", "c")
    record = comparison(layout)
    record.fits["map"] = mode(layout, "map", np.array([0, 2, 0]))
    text = words(record)
    assert "sets 2 of 3 to exactly 0" in text
    assert "none of its 400 draws has a zero" in text


def test_names_stay_text_throughout():
    name = "_<script>身長 $x_{ $"
    layout, x = weights(name, "b" * 300), np.linspace(0, 1, 9)
    fitted = {"map": x[:, None], "nuts": x[:, None]}
    record = comparison(
        layout,
        run=run(layout, family="regression", title=name, notes=(name,), priors=(name,)),
        rows=Rows(x, x[:, None]),
        finding=replace(FINDING, sentence=f"Not for {name}."),
        scene=Scene((name,), (x,), (name,), x[:, None], x, fitted, {}, {}, {}, {}),
        predictive={name: PredictiveCheck(x.round(), np.eye(9), True, (name, "other"))},
    )
    record.fits[name] = record.fits.pop("mle")
    for text in (reports.page(record).html().split("</main>")[0], reports.summary_html(record)):
        assert "<script>" not in text
        assert "<math" not in text
        assert html.escape(name) in text
    figures = reports.figures(record)
    for key in ("posterior", "fit", "predictive"):
        assert "\u200b" + name in written(figures[key])


def test_a_study_fits_its_slopes_and_has_a_slider():
    record = growth()
    figures = reports.figures(record)
    assert "■ slope −0.50" in written(figures["error"])
    assert "■ slope −1.00" in written(figures["gaps"])
    page = reports.page(record).html()
    assert re.findall('data-value="(.*?)"', page) == ["n = 10", "n = 100", "n = 1,000"]
    assert "0.91 ± 0.03" in page


def test_a_study_of_real_data_at_one_size_counts_failures_and_claims_no_truth():
    record = growth(sizes=(10,), truth=False)
    record.table.loc[0, ["estimate", "status", "reason"]] = np.nan, "no-maximum", "All alike."
    text = words(record)
    assert "MLE no-maximum 1 of 2 10 All alike." in text
    assert "distance from each estimator's own fit to all rows" in text
    assert "Coverage" not in text


def test_a_study_says_which_curve_rests_on_fewer_replicates():
    record = growth()
    kept = (record.table["estimator"] != "nuts") | (record.table["replicate"] == 0)
    assert "it has 1 of the 2 replicates" in words(replace(record, table=record.table[kept]))
    assert "of the 2 replicates" not in words(record)


def test_a_sampler_s_noise_on_the_whole_table_does_not_steepen_the_slope():
    record = growth(truth=False)
    sampler = record.table["estimator"] == "nuts"
    record.table.loc[sampler, "estimate"] = record.table["n"].map({10: 1, 100: 0.1, 1000: 1e-5})
    record.full_fit["nuts"] = np.zeros(1)
    assert "● slope −1.00" in written(reports.figures(record)["error"])


def test_a_density_stays_within_the_support():
    rng = np.random.default_rng(0)
    assert density(rng.beta(7, 2, 4000))[0].max() <= 1
    x, height = density(1 / rng.gamma(2, 1 / 2, 4000))  # it fades towards 0
    assert x[0] >= 0
    assert height[0] < 0.1 * height.max()
    x, height = density(rng.exponential(size=4000))  # it is highest at 0
    assert height[0] > 0.7


def test_a_few_observed_rows_are_shown_as_points():
    drawn = np.random.default_rng(0).normal(size=(30, 3))
    check = PredictiveCheck(np.array([-1.0, 0.2, 4.0]), drawn, discrete=False)
    curve, rows = reports.figures(comparison(predictive={"y": check}))["predictive"].axes[0].lines
    assert np.isfinite(curve.get_ydata()).all()
    assert rows.get_xdata().tolist() == [-1, 0.2, 4]


def test_weights_of_unlike_columns_share_an_axis_by_their_spreads():
    layout, x = weights("metres", "microns"), np.array([[-1, -1e6], [1, 1e6]])
    fits = {"map": mode(layout, "map", np.array([2, 3e-6]), sd=1e-7)}
    record = Comparison(run(layout), Rows(np.zeros(2), x), fits, FINDING, NO_AGREEMENT)
    (ax,) = reports.figures(record)["coefficients"].axes
    assert ax.lines[-1].get_xdata() == pytest.approx([2, 3])
    assert "standard deviation" in ax.get_xlabel()


def test_an_estimate_without_an_error_has_the_digits_of_the_others():
    record = comparison(centre=1e7 + 0.2, sd=0.003)
    record.fits["find-map"] = mode(MEAN, "find-map", 1e7 + 0.2, sd=np.nan)
    assert re.search(r"stock find_MAP +ok +10,000,000\.20000\n", reports.summary_text(record))


def test_a_terminal_gets_what_fits_it_and_no_control_codes():
    record = comparison(weights(*(f"\x1b[2J a long name {i} " * 2 for i in range(6))))
    text = reports.summary_text(record)
    assert max(map(len, text.splitlines())) <= 100
    assert "\x1b" not in text
    assert re.search(r"Mode shift +0\.31 ± 0\.02 +0\.2 +yes", text)
    assert "of 6 parameters" in text


def ranks():
    table = pd.DataFrame({"replicate": range(50), "parameter": "mu", "n": 20, "status": "ok"})
    even = (np.arange(50) + 0.5) / 50
    pits = {"nuts": even, "laplace": even**3, "advi": np.nan}
    table = pd.concat([table.assign(estimator=name, pit=pit) for name, pit in pits.items()])
    summary = pd.DataFrame({"estimator": list(pits), "p_value": [0.8, 1e-9, np.nan]})
    summary = summary.assign(
        parameter="mu", fits=[50, 50, 0], flagged=0, passed=[True, False, False]
    )
    return Ranks(run(MEAN), {name: Method(name, "") for name in pits}, table, summary)


def test_calibration_says_who_passes():
    text = words(ranks())
    for claim in ("(NUTS) passes", "Laplace fails", "ADVI could not be tested"):
        assert claim in text
    figures = reports.figures(ranks())
    assert list(figures) == ["nuts", "laplace"]
    # The largest gap between u and the cube root of u is 2 / 3^1.5.
    assert figures["laplace"].axes[0].lines[-1].get_ydata().max() == pytest.approx(0.385, abs=0.03)


def test_drawing_opens_no_pyplot_figure():
    import matplotlib.pyplot as plt

    before = plt.get_fignums()
    assert {"posterior", "trace", "rank"} <= reports.figures(comparison()).keys()
    assert plt.get_fignums() == before


def test_importing_reports_loads_nothing_heavy():
    code = "import sys, pointpost.reports; print({'pymc', 'matplotlib'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
