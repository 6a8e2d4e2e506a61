"""Saved results come back whole, and nothing that goes wrong harms an earlier one."""

import errno
import json
import os
import re
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pointpost as pp
from pointpost.saving import folders, storage

SAVED = Path(__file__).parent / "saved"
MODES = ["reference-mle", "reference-map"]
FILES = {"report.html", "estimates.csv", "result.nc", "finding.json"}
SETTINGS = {
    "bernoulli": {"alpha": 3, "beta": 0.5},
    "normal": {"m0": -1, "kappa": 2},
    "exponential": {"beta": 4},
    "poisson": {"beta": 4},
    "random-effects": {"tau_scale": 2},
    "ridge": {"prior_sd": [0.5, 2], "sigma": 1.5, "intercept": False},
    "lasso": {"prior_scale": 0.2},
    "logistic": {"prior_sd": 0.7},
    "softmax": {"intercept_sd": 1},
    "network": {"prior_sd": 1},
    "mvnormal": {"scale": [[2, 0.5], [0.5, 1]], "m0": [1, 2]},
    "gaussian-classifier": {"covariance": "shared"},
    "gaussian-mixture": {"components": 3},
    "coin-mixture": {"equal_weights": True, "trials": 12},
    "exponential-mixture": {"alpha": 3},
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("POINTPOST_CACHE", str(tmp_path_factory.mktemp("cache")))


def assert_same(one, other, where="record"):
    if is_dataclass(one):
        assert type(one) is type(other), where
        for field in filter(lambda field: field.metadata.get("saved", True), fields(one)):
            name = field.name
            assert_same(getattr(one, name), getattr(other, name), f"{where}.{name}")
    elif isinstance(one, dict):
        assert list(one) == list(other), where
        for key in one:
            assert_same(one[key], other[key], f"{where}[{key}]")
    elif isinstance(one, pd.DataFrame):
        pd.testing.assert_frame_equal(one, other, check_exact=True, obj=where)
    elif isinstance(one, np.ndarray):
        np.testing.assert_array_equal(one, other, err_msg=where, strict=True)
    else:
        np.testing.assert_equal(one, other, err_msg=where)


def reopened(result, folder):
    """Through the file alone, since drawing the page takes far longer."""
    (folder / "result.nc").write_bytes(storage.to_bytes(result.record))
    loaded = pp.load(folder)
    assert_same(result.record, loaded.record)
    assert_same(result.table, loaded.table)
    return loaded


def coin(heads):
    return pp.compare("bernoulli", [1] * heads + [0] * 3, estimators=MODES)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", pp.lessons())
def test_every_lesson_comes_back_whole_and_predicts_as_before(name, tmp_path):
    estimators = MODES if pp.lesson(name).map else ["marginal-map"]
    result = pp.compare(pp.lesson(name, **SETTINGS[name]), estimators=estimators)
    loaded, data = reopened(result, tmp_path), result.problem.data
    assert_same(data, loaded.problem.data)
    truths = [sorted(r.problem.truth.values()) for r in (loaded, result)]  # in any component order
    assert truths[0] == pytest.approx(truths[1])
    assert loaded.problem.lesson.settings == result.problem.lesson.settings
    if result.problem.lesson.predict:
        before, after = (pd.DataFrame(r.predict(data, estimators[-1])) for r in (result, loaded))
        assert_same(before, after)


def test_draws_checks_and_history_come_back(tmp_path):
    loaded = reopened(pp.compare("normal", n=12), tmp_path)
    assert loaded.fits["nuts"].posterior["posterior"]["mu"].shape == (4, 1000)
    assert loaded.fits["nuts"].diverging.dtype == bool
    assert {"log_likelihood", "mu"} <= set(loaded.fits["mle"].history)
    assert loaded.finding.answer == "not-enough"


def test_studies_come_back(tmp_path):
    chosen = [*MODES, "reference-posterior"]
    study = pp.converge("bernoulli", sizes=[2, 30], replicates=60, estimators=chosen, jobs=1)
    assert "boundary" in set(reopened(study, tmp_path).table["status"])
    check = pp.calibrate("bernoulli", replicates=20, estimators=chosen[-1], jobs=1)
    assert_same(check.summary, reopened(check, tmp_path).summary)


def test_awkward_names_and_a_huge_seed_come_back(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(300, 2)), columns=["km/h", "=身長 $x$"])
    data["../kind"] = rng.choice(["a/b", "."], 300)
    chosen = {"my/fit": "reference-mle", "Item0": "reference-map"}
    result = pp.compare("ridge", data, response="km/h", estimators=chosen, seed=2**70)
    assert_same(
        result.predict(data).to_frame(), reopened(result, tmp_path).predict(data).to_frame()
    )


def test_the_folder_holds_files_that_other_tools_read(tmp_path):
    result = pp.compare("normal", n=300, seed=7, estimators=MODES)
    assert result.save(tmp_path / "a" / "b") == tmp_path / "a" / "b" / "report.html"
    folder = tmp_path / "a" / "b"
    assert set(contents(folder)) == FILES
    table = pd.read_csv(folder / "estimates.csv")
    pd.testing.assert_frame_equal(table, result.table, check_exact=True)
    assert json.loads((folder / "finding.json").read_text("utf-8"))["answer"] == "undecided"
    tree = xr.load_datatree(folder / "result.nc")
    assert (tree.attrs["format_version"], tree.attrs["seed"]) == (storage.FORMAT, 7)
    assert "pymc" in json.loads(tree.attrs["versions"])
    np.testing.assert_array_equal(tree["rows"]["y"], result.problem.data["y"])
    assert result.tree.identical(tree)


def test_a_different_run_is_replaced_only_by_force(tmp_path):
    coin(1).save(tmp_path, extra={"predictions.csv": b"old"})
    (tmp_path / "notes.txt").write_text("mine")
    coin(1).save(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(pp.InputError, match="holds a different run"):
        coin(2).save(tmp_path)
    assert contents(tmp_path) == before
    coin(2).save(tmp_path, force=True)
    assert set(contents(tmp_path)) == FILES | {"notes.txt"}
    assert pp.load(tmp_path).record.run.n == 5


def test_a_users_own_report_is_not_overwritten(tmp_path):
    (tmp_path / "report.html").write_text("my thesis")
    with pytest.raises(pp.InputError, match=r"report\.html"):
        coin(1).save(tmp_path)
    with pytest.raises(pp.InputError, match="is not a folder"):
        coin(1).save(tmp_path / "report.html" / "inside", force=True)
    assert contents(tmp_path) == {"report.html": b"my thesis"}


def failing(function, error, at):
    """`function`, but for its call number `at`."""
    calls = iter(range(100))

    def call(*args):
        if next(calls) == at:
            raise error
        return function(*args)

    return call


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "Disk full"), KeyboardInterrupt()])
@pytest.mark.parametrize("at", [0, 3])
def test_a_failure_while_writing_leaves_the_earlier_result(error, at, tmp_path, monkeypatch):
    folders.write(tmp_path, "old", False, dict.fromkeys(FILES, b"old"))
    monkeypatch.setattr(os, "fsync", failing(os.fsync, error, at))
    with pytest.raises(type(error)):
        coin(2).save(tmp_path, force=True)
    assert contents(tmp_path) == dict.fromkeys(FILES, b"old")


def test_ctrl_c_between_two_files_still_leaves_one_run(tmp_path, monkeypatch):
    folders.write(tmp_path, "old", False, dict.fromkeys(FILES, b"old"))
    monkeypatch.setattr(os, "replace", failing(os.replace, KeyboardInterrupt(), at=2))
    with pytest.raises(KeyboardInterrupt):
        folders.write(tmp_path, "new", True, dict.fromkeys(FILES, b"new"))
    assert contents(tmp_path) == dict.fromkeys(FILES, b"new")


def test_a_file_that_cannot_be_replaced_stops_all_of_them(tmp_path):
    (tmp_path / "report.html").write_bytes(b"old")
    (tmp_path / "estimates.csv").mkdir()
    with pytest.raises(OSError, match=r"estimates\.csv"):
        coin(1).save(tmp_path, force=True)
    assert {path.name for path in tmp_path.iterdir()} == {"report.html", "estimates.csv"}
    assert (tmp_path / "report.html").read_bytes() == b"old"


def test_of_two_runs_into_one_folder_one_is_refused(tmp_path, monkeypatch):
    both_checked = threading.Barrier(2, timeout=30)

    def page(result):
        both_checked.wait()
        return f"{result.record.run.n} rows"

    monkeypatch.setattr(pp.Result, "html", page)
    with ThreadPoolExecutor(2) as pool:
        saves = [pool.submit(result.save, tmp_path) for result in (coin(1), coin(2))]
    errors = [type(save.exception()) for save in saves]
    assert set(errors) == {type(None), pp.InputError}
    assert set(contents(tmp_path)) == FILES
    assert (tmp_path / "report.html").read_text() == f"{pp.load(tmp_path).record.run.n} rows"


def test_damage_anywhere_is_named_or_harmless(tmp_path):
    whole, path = (SAVED / "lesson-1.nc").read_bytes(), tmp_path / "result.nc"
    sound, messages = pp.load(SAVED / "lesson-1.nc").record, []
    places = np.random.default_rng(0).integers(len(whole), size=150)
    flipped = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in places]
    for damaged in [b"", b"estimator,estimate\n", whole[: len(whole) // 2], *flipped]:
        path.write_bytes(damaged)
        try:
            assert_same(sound, pp.load(path).record)  # the byte was padding
        except pp.InputError as error:
            messages.append(str(error))
    assert len(messages) > 100
    assert all(re.match(rf"{re.escape(str(path))} is (damaged|not a)", m) for m in messages)


def test_a_newer_format_another_file_and_no_file_are_told_apart(tmp_path):
    path = tmp_path / "result.nc"
    with pytest.raises(pp.InputError, match="There is no file"):
        pp.load(tmp_path)
    xr.Dataset({"rain": ("day", [1.0])}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(pp.InputError, match="is not a pointpost result"):
        pp.load(path)
    path.write_bytes(storage.to_bytes(coin(1).record))
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = storage.FORMAT + 1
    with pytest.raises(pp.InputError, match=r"newer pointpost.*upgrade"):
        pp.load(path)


def test_code_in_a_file_is_shown_and_never_run(tmp_path):
    marker, record = tmp_path / "ran", coin(1).record
    code = f"open({str(marker)!r}, 'w')"
    record = replace(record, run=replace(record.run, source=code, lesson="os:system"))
    (tmp_path / "result.nc").write_bytes(storage.to_bytes(record))
    loaded = pp.load(tmp_path)
    assert "open" in loaded.html()
    with pytest.raises(pp.InputError, match="does not hold your model's code"):
        loaded.predict([1])
    assert not marker.exists()


def test_only_the_listed_types_are_built(tmp_path):
    record = replace(coin(1).record, loo=pp.estimator("mle"))
    (tmp_path / "result.nc").write_bytes(storage.to_bytes(record))
    with pytest.raises(pp.InputError, match=r"damaged.*Estimator"):
        pp.load(tmp_path)


def test_loading_needs_no_pymc_until_it_predicts():
    code = (
        "import sys, pandas, pointpost; result = pointpost.load(sys.argv[1]);"
        "print('pymc' in sys.modules, *result.decide(pandas.DataFrame({'dose': [0, 9]})))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code, SAVED / "lesson-1.nc"], text=True
    )
    assert printed.split() == ["False", "no", "yes"]


KEPT = {
    "lesson": (pp.Result, {"posterior", "fit", "predictive", "trace", "rank"}),
    "own": (pp.Result, {"posterior", "prior", "intervals"}),
    "converge": (pp.Study, {"measures", "narrowing", "error", "gaps", "coverage"}),
    "calibrate": (pp.Calibration, {"laplace", "nuts", "reference-posterior"}),
}


@pytest.mark.parametrize("version", range(1, storage.FORMAT + 1))
@pytest.mark.parametrize("kind", KEPT)
def test_results_of_every_format_open_and_redraw(kind, version, tmp_path):
    path, (expected, figures) = SAVED / f"{kind}-{version}.nc", KEPT[kind]
    result = pp.load(path)
    assert type(result) is expected
    assert figures <= result.figures.keys()
    assert result.save(tmp_path).read_text("utf-8").count("<img") >= len(figures)
    assert_same(result.record, pp.load(tmp_path).record)
    assert "<table" in result._repr_html_()
    assert "Posterior (NUTS)" in repr(result)
    assert not re.search(rb"site-packages|/home/|/Users/|\.py\b", path.read_bytes())


def test_a_kept_result_has_its_known_numbers():
    fits = pp.load(SAVED / "own-1.nc").fits  # the posterior is Gamma(2 + 14, 1 + 5)
    assert fits["map"].estimate == pytest.approx([15 / 6], rel=1e-8)
    assert fits["nuts"].estimate == pytest.approx([16 / 6], abs=0.1)


@pytest.mark.parametrize("name", json.loads((SAVED / "lessons-1/expected.json").read_text()))
def test_every_lesson_of_format_1_has_the_densities_and_predictions_that_it_had(name):
    expected = json.loads((SAVED / "lessons-1/expected.json").read_text())[name]
    result = pp.load(SAVED / f"lessons-1/{name}.nc")
    problem, mode = result.problem, result.fits["map"]
    at = dict(zip(mode.layout.labels, mode.estimate, strict=True))
    assert problem.layout == mode.layout
    assert problem.log_likelihood(at) == pytest.approx(expected["log_likelihood"], rel=1e-10)
    assert problem.log_prior(at) == pytest.approx(expected["log_prior"], rel=1e-10)
    for estimator, values in expected["predictions"].items():
        with warnings.catch_warnings(action="ignore"):  # a network's Laplace fit is flagged
            predicted = result.predict(problem.data[:2], estimator)
        assert np.ravel(predicted) == pytest.approx(values, rel=1e-9)
