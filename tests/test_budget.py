"""What a default run leaves out, what it says of that, and its line of progress."""

import io
import sys
import time

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import pointpost as pp
from benchmarks import wide
from pointpost.common import progress
from pointpost.engine.compile.space import Space
from pointpost.engine.optimise.search import Landscape, Search, Start
from pointpost.estimators.nuts import nuts
from pointpost.estimators.shared import budget, chains
from pointpost.estimators.shared.fitting import Fitting
from pointpost.estimators.shared.gaussian import modes_of
from pointpost.estimators.shared.targets import BRIEF, Effort

TOSSES = [1] * 30 + [0] * 12


def coin(data):
    with pm.Model() as model:
        pm.Bernoulli("y", pm.Beta("theta", 2, 2), observed=data["y"])
    return model


def tossed(**more):
    return pp.compare(coin, pd.DataFrame({"y": TOSSES}), **more)


def test_importance_stands_in_for_a_run_of_nuts_that_is_too_long(monkeypatch):
    monkeypatch.setattr(budget, "SAMPLING", 0.01)
    result = tossed()
    assert result.fits["nuts"].status == "not-applicable"
    assert "nuts.draws" in result.fits["nuts"].reason
    assert "Left out" in repr(result)
    assert result.fits["importance"].estimate == pytest.approx([32 / 46], abs=0.005)
    assert result.finding.answer == "enough"
    assert tossed(estimators="nuts").fits["nuts"].status == "ok"


def test_without_a_search_nuts_still_runs_and_the_finding_waits(monkeypatch):
    monkeypatch.setattr(budget, "SEARCH", 1e-5)
    result = tossed()
    for name in ("mle", "map", "find-map", "laplace"):
        assert "name it among the estimators" in result.fits[name].reason
    nuts = result.fits["nuts"]
    assert nuts.status == "ok"
    assert "search for other modes was left out" in nuts.reason
    assert nuts.estimate == pytest.approx([32 / 46], abs=0.01)
    assert result.finding.answer == "undecided"
    assert "Left out" in result.html()


@pytest.mark.parametrize("lesson", ["logistic", "exponential-mixture"])
def test_a_reference_that_takes_too_long_is_left_out_unless_it_is_named(lesson, monkeypatch):
    monkeypatch.setattr(budget, "REFERENCE", 1e-6)
    fitting = Fitting(pp.problem(lesson), Effort(budgeted=True))
    assert "name it among the estimators" in fitting.fit(pp.estimator("reference-map")).reason
    assert pp.compare(lesson, estimators="reference-map").fits["reference-map"].status == "ok"


def test_the_reference_map_has_the_time_that_the_others_leave(monkeypatch):
    for share in ("SEARCH", "REFERENCE", "SAMPLING"):
        monkeypatch.setattr(budget, share, 1e-6)
    fits = pp.compare("logistic").fits
    assert [name for name, fit in fits.items() if fit.status == "ok"] == ["reference-map"]


def test_a_mixture_too_wide_to_compile_keeps_both_references():
    lesson = pp.lesson("gaussian-mixture", components=2)
    result = pp.compare(lesson, wide.clusters(1000, 55, 2))
    assert result.fits["reference-mle"].status == result.fits["reference-map"].status == "ok"


def test_no_time_goes_to_the_hills_beside_a_funnel():
    fitting = Fitting(pp.problem("random-effects", n=15))
    assert fitting.fit(pp.estimator("map")).status == "no-maximum"
    found = fitting.target("map").maxima
    assert found.tried <= 3  # from find_MAP's end, from the model's start, and down the funnel
    assert not fitting.has_rivals({"map": pp.estimator("map")})


def test_a_reference_is_judged_when_the_search_is_left_out(monkeypatch):
    monkeypatch.setattr(budget, "SEARCH", 1e-5)
    answers = pp.compare("bernoulli", TOSSES).finding.answers
    assert (answers["estimate"], answers["uncertainty"]) == ("enough", "undecided")


def test_with_no_time_to_draw_nothing_is_decided(monkeypatch):
    for share in ("SAMPLING", "IMPORTANCE", "APPROXIMATION"):
        monkeypatch.setattr(budget, share, 1e-5)
    result = tossed()
    assert result.fits["map"].estimate == pytest.approx([31 / 44])
    assert all(fit.draws is None for fit in result.fits.values())
    assert result.finding.answer == "undecided"
    assert "nuts.draws" in result.finding.sentence


@pytest.mark.parametrize("is_separated", [True, False])
def test_a_wide_likelihood_is_judged_like_its_reference(is_separated):
    level = np.arange(720) // 6
    y = np.where(is_separated & (level == 7), 1, np.arange(720) % 6 < 1 + level % 5)
    data = pd.DataFrame({"shop": [f"shop {i}" for i in level], "y": y})
    result = pp.compare("logistic", data, response="y", estimators=["mle", "reference-mle"])
    ours, reference = result.fits.values()
    assert ours.status == reference.status == ("no-maximum" if is_separated else "ok")
    assert ("shop 7" in ours.reason) == is_separated
    assert ours.estimate == pytest.approx(reference.estimate, abs=1e-8, nan_ok=True)


class Banana:
    def __call__(self, x):
        bend = x[1] - x[0] ** 2
        slope = np.array([2 * (1 - x[0]) + 400 * x[0] * bend, -200 * bend])
        return -((1 - x[0]) ** 2) - 100 * bend**2, slope

    def many(self, points):
        return tuple(map(np.array, zip(*map(self, points), strict=True)))


@pytest.mark.parametrize(("limit", "status"), [(15, "not-converged"), (1000, "ok")])
def test_a_search_stops_at_its_limit_with_its_highest_point(limit, status):
    start = np.array([-1.2, 1.0])
    space = Space({"x": (2,)}, {"x": "real"}, start, lambda _: True)
    search = Search(Landscape(Banana(), space, cost=1.0), seconds=1e6, limit=limit)
    search.finish_from(Start(start))
    found = search.result()
    assert (found.top.status, found.is_cut_short) == (status, status != "ok")
    assert found.top.value == Banana()(found.top.x)[0] > Banana()(start)[0]
    assert search.f.spent < limit + 5  # one Hessian


def test_trajectories_that_are_exact_for_a_gaussian_are_right_for_a_skewed_posterior():
    counts = np.arange(12)
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 6, 1, shape=12), observed=counts)
    fit = pp.compare(model, estimators=pp.estimator("nuts", draws=10_000)).fits["nuts"]
    ranks = stats.gamma(6 + counts, scale=0.5).cdf(fit.draws)
    assert fit.status == "ok"
    for level in (0.01, 0.1, 0.5, 0.9, 0.99):  # five errors, if a quarter of the draws count
        error = np.sqrt(level * (1 - level) / (ranks.size / 4))
        assert np.mean(ranks < level) == pytest.approx(level, abs=5 * error)


def test_a_line_names_the_stages_that_have_lasted_and_the_time_left():
    began = time.monotonic() - 10
    sampling = progress.Stage("sampling", "draws", total=4000, done=1000, began=began)
    stages = [progress.Stage("nuts", began=began), sampling, progress.Stage("compiling")]
    line = progress.line(stages, 12)
    assert line.startswith("00:12 nuts: sampling  25%")
    assert line.endswith("1,000/4,000 draws, 00:30 left")
    searching = progress.Stage("searching", "gradients", done=1234, began=began)
    assert progress.line([searching], 61) == "01:01 searching, 1,234 gradients"


def test_sampling_is_shown_as_it_goes_and_changes_no_draw(monkeypatch):
    long = pp.estimator("nuts", draws=30_000)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    unseen = tossed(estimators=long).fits["nuts"].draws
    stream = io.StringIO()
    stream.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(progress, "TICK", 0.005)
    assert np.array_equal(tossed(estimators=long).fits["nuts"].draws, unseen)
    *lines, cleared, _ = stream.getvalue().split("\r")
    assert any("nuts: sampling" in line for line in lines)
    assert not cleared.strip()


def test_many_parameters_that_are_nearly_independent_are_sampled_on_their_own_scales():
    scales = np.geomspace(0.01, 100, 400)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mean", 0, scales), scales, observed=scales)
    target = Fitting(pp.problem(model), BRIEF).target("posterior")
    [frame] = chains.whitened_frames(target, modes_of(target))
    assert chains.cheaper_diagonal(target, frame).sd == pytest.approx(scales / 2**0.5, rel=1e-6)
    fit = nuts(target, np.random.default_rng(0), draws=2000)
    assert fit.status == "ok"
    assert fit.estimate / scales == pytest.approx(0.5, abs=0.05)
    assert fit.sd / scales == pytest.approx(0.5**0.5, rel=0.08)
