"""The command: every flag reaches the Python call, and bad input stops it before any work."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import pointpost as pp
from pointpost.cli import main
from pointpost.estimators import Estimator

MLE = "--estimators reference-mle"
FILES = {
    "trial.csv": "dose,age,cured\n1,30,no\n2,50,no\n3,41,yes\n4,62,no\n5,35,yes\n6,44,yes\n",
    "new.csv": "dose\n-5\n3\n12\n",
    "other.csv": "height\n1\n",
    "gap.csv": "x,y\n1,2\n2,\n3,7\n4,8\n",
    "text.csv": "x,y\n1,2\n2,about 4\n3,7\n4,8\n",
    "negative.csv": "wait\n1\n-2.5\n",
    "one-class.csv": "x,y\n1,a\n2,a\n3,a\n",
    "heads.csv": "heads\n3\n12\n4\n",
    "counts.csv": "count\n3\n1\n4\n1\n5\n",
    "broken.py": "x = 1\nraise RuntimeError('no such data')\n",
    "mine.py": """
import pymc as pm
print("chatter")

def build(data):
    with pm.Model() as model:
        pm.Poisson("count", pm.Gamma("rate", 2, 1), observed=data["count"])
    return model

with pm.Model() as pulled:
    mu = pm.Flat("mu")
    pm.Potential("pull", -0.5 * mu**2)
    pm.Normal("y", mu, 1, observed=[1.0, 5.0])

if __name__ == "__main__":
    raise SystemExit("This part is the script's own.")
""",
}


@pytest.fixture
def run(tmp_path, tmp_path_factory, monkeypatch, capsys):
    """Runs a command in a folder that holds `FILES`, and gives its code and its two streams."""
    monkeypatch.setenv("POINTPOST_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)

    def command(line):
        try:
            code = main(line.split())
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return command


@pytest.fixture
def result(run, monkeypatch):
    """Runs a command that must succeed, and loads what it saved. No page is drawn."""
    for kind in (pp.Result, pp.Study, pp.Calibration):
        monkeypatch.setattr(kind, "html", lambda _: "")

    def command(line):
        code, _, errors = run(f"{line} --out out --force")
        assert code == 0, errors
        return pp.load("out")

    return command


@pytest.mark.parametrize(("words", "shown"), [("list", "gaussian-mixture"), ("--help", "converge")])
def test_help_and_list_import_nothing_heavy(words, shown):
    command = [sys.executable, "-X", "importtime", "-m", "pointpost", words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert shown in done.stdout
    assert "pointpost.cli" in imported
    assert not {"pymc", "numpy", "pandas"} & imported


def test_compare_prints_its_finding_and_never_overwrites_another_run(run):
    code, printed, _ = run("compare bernoulli --n 6 --truth theta=0.9")
    (folder,) = Path("reports").iterdir()
    finding = json.loads((folder / "finding.json").read_text("utf-8"))
    assert code == 0
    assert " ".join(printed.split()).startswith(finding["sentence"])
    assert all(part in printed for part in ("Mode shift", "threshold", "±", "Posterior (NUTS)"))
    assert printed.endswith(f"Report: {folder / 'report.html'}\n")
    assert max(map(len, printed.splitlines())) <= 100
    assert run(f"compare bernoulli {MLE}")[0] == 0
    assert len(list(Path("reports").iterdir())) == 2
    code, _, errors = run(f"compare bernoulli {MLE} --out {folder}")
    assert (code, "--force" in errors) == (2, True)


def test_json_is_all_that_goes_to_standard_output(run):
    line = "compare mine.py:build --data counts.csv --estimators map,find-map --json"
    code, printed, errors = run(line)
    rows = json.loads(printed, parse_constant=pytest.fail)
    assert (code, rows[0]["estimate"], rows[1]["sd"]) == (0, pytest.approx(15 / 6), None)
    assert "chatter" in errors
    assert "Report:" in errors


def test_a_model_s_potential_can_be_declared(result):
    fits = result("compare mine.py:pulled --potential pull=prior --estimators mle,map").fits
    assert [*fits["mle"].estimate, *fits["map"].estimate] == pytest.approx([3, 2])


def test_compare_s_flags_give_the_python_call(result):
    got = result(
        "compare normal --set m0=-1 --set kappa=2 --n 9 --truth mu=3 --seed 5 --parameters mu "
        "--estimators map,nuts --option nuts.draws=600 --threshold mode_shift=0.5"
    )
    expected = pp.compare(
        pp.lesson("normal", m0=-1, kappa=2),
        estimators=["map", pp.estimator("nuts", draws=600)],
        n=9,
        truth={"mu": 3},
        seed=5,
        parameters=["mu"],
        thresholds={"mode_shift": 0.5},
    )
    pd.testing.assert_frame_equal(got.table, expected.table)
    assert got.finding.measures["mode_shift"] == expected.finding.measures["mode_shift"]
    assert got.record.run.identity == expected.record.run.identity


def test_converge_s_flags_give_the_python_call(result):
    chosen = ["reference-map", "reference-posterior"]
    got = result(
        "converge bernoulli --sizes 4,1e2 --replicates 5 --posterior-replicates 2 --jobs 1 "
        f"--truth theta=0.2 --estimators {','.join(chosen)}"
    )
    settings = {"sizes": [4, 100], "replicates": 5, "posterior_replicates": 2, "jobs": 1}
    expected = pp.converge("bernoulli", truth={"theta": 0.2}, estimators=chosen, **settings)
    pd.testing.assert_frame_equal(got.table, expected.table)


def test_calibrate_s_options_keep_the_estimators_that_draw(result):
    got = result("calibrate bernoulli --n 4 --replicates 10 --option nuts.draws=100 --jobs 1")
    assert list(got.summary["estimator"]) == ["laplace", "nuts", "reference-posterior"]
    assert (set(got.table["n"]), got.table["replicate"].nunique()) == ({4}, 10)


def test_the_flags_for_reading_files(result):
    def mean(flags):
        return result(f"compare normal {MLE} {flags}").fits["reference-mle"].estimate[0]

    with pd.ExcelWriter("book.xlsx") as book:
        for sheet, values in {"2025": [1, 2], "2026": [10, 20]}.items():
            pd.DataFrame({"y": values}).to_excel(book, sheet_name=sheet, index=False)
    Path("russian.csv").write_bytes("рост\n1,500\n2,500\n".encode("cp1251"))
    Path("years.csv").write_text("2026\n1\n3\n")
    assert mean("--data book.xlsx --sheet 2026") == 15
    assert mean("--data russian.csv --encoding cp1251 --decimal , --response рост") == 2
    assert mean("--data years.csv --header") == 2
    assert mean("--data years.csv --no-header") == pytest.approx(2030 / 3)
    assert mean("--data gap.csv --response y --missing drop") == pytest.approx(17 / 3)


def test_predictions_are_written_for_every_estimator_with_an_estimate(result):
    line = "compare logistic --data trial.csv --response cured --predict new.csv --features dose"
    got = result(f"{line} --estimators reference-mle,reference-map --loss [[0,1],[9,0]]")
    table = pd.read_csv("out/predictions.csv")
    assert list(table) == ["estimator", "status", "row", "P(no)", "P(yes)", "decision"]
    for name, block in table.groupby("estimator"):
        assert block["P(yes)"].tolist() == pytest.approx(got.predict("new.csv", name)["yes"])
        assert block["decision"].tolist() == ["no", "yes", "yes"]
        assert block["P(yes)"].iloc[1] < 0.5
    got = result(
        f"compare ridge --data trial.csv --response age --features dose {MLE} --predict new.csv"
    )
    table = pd.read_csv("out/predictions.csv")
    assert table["prediction"].tolist() == pytest.approx(got.predict("new.csv").tolist())


def test_report_redraws_without_fitting(run, monkeypatch):
    run(f"compare bernoulli {MLE} --out out")
    page = Path("out/report.html").read_bytes()
    Path("out/report.html").unlink()
    Path("kept.nc").write_bytes(Path("out/result.nc").read_bytes())
    monkeypatch.setattr(Estimator, "__call__", pytest.fail)
    for line, path in [
        ("report out/result.nc", "out/report.html"),
        ("report kept.nc", "kept.report.html"),
        ("report out --out copy", "copy/report.html"),
    ]:
        assert run(line)[:2] == (0, f"Report: {Path(path)}\n")
        assert Path(path).read_bytes() == page


TRIAL = "compare logistic --data trial.csv --response cured --features dose"
BAD_INPUT = {
    "compare rigde": "Did you mean 'ridge'",
    "compare normal --data absent.csv": "absent.csv",
    "compare ridge --data trial.csv --response weight": "weight",
    "compare ridge --data trial.csv --response age --features height": "height",
    "compare ridge --data gap.csv --response y": "line 3",
    "compare ridge --data text.csv --response y": "about 4",
    "compare exponential --data negative.csv": "-2.5",
    "compare logistic --data one-class.csv --response y": "'a'",
    "compare gaussian-mixture --data negative.csv --set components=5": "components",
    "compare coin-mixture --data heads.csv --set trials=10": "12",
    "compare bernoulli --set alpha=-1": "alpha",
    "compare bernoulli --set alpha=many": "many",
    "compare bernoulli --set gamma=1": "gamma",
    "compare bernoulli --set alpha": "KEY=VALUE",
    "compare bernoulli --truth theta=1.5": "theta",
    "compare bernoulli --truth rate=1": "rate",
    "compare bernoulli --n 0": "at least 1",
    "compare bernoulli --n 1e12": "limit",
    "compare bernoulli --n ten": "ten",
    "compare bernoulli --seed -1": "seed",
    "compare bernoulli --estimators mle,gibbs": "gibbs",
    "compare bernoulli --option nuts.drawz=5": "drawz",
    "compare bernoulli --option draws=500": "nuts.draws=500",
    "compare bernoulli --option advi.steps=5": "advi",
    "compare bernoulli --threshold gap=1": "gap",
    "compare bernoulli --threshold mode_shift=wide": "wide",
    "compare bernoulli --parameters mu": "mu",
    "compare bernoulli --potential pull=prior": "potentials",
    "compare bernoulli --out trial.csv": "not a folder",
    "compare bernoulli --predict new.csv": "no response",
    "compare normal --data counts.csv --encoding klingon": "klingon",
    "compare normal --data counts.csv --decimal x": "decimal",
    f"{TRIAL} --predict other.csv": "dose",
    f"{TRIAL} --predict absent.csv": "absent.csv",
    f"{TRIAL} --predict new.csv --loss [[0,1,1]]": "(2, 2)",
    f"{TRIAL} --predict new.csv --loss cheap": "2 rows of 2 numbers",
    f"{TRIAL} --loss [[0,1],[1,0]]": "--predict",
    "compare ridge --features dose --predict new.csv --loss [[0]]": "regression",
    "compare mine.py": "mine.py:model",
    "compare absent.py:model": "absent.py",
    "compare broken.py:model": "line 2 with RuntimeError: no such data",
    "compare mine.py:bild": "build, pulled",
    "compare mine.py:pm": "a model or a function",
    "compare mine.py:build": "needs data",
    "compare mine.py:build --data other.csv": "count",
    "compare mine.py:pulled --potential pull=both": "both",
    "compare mine.py:pulled --predict new.csv": "predict=mean",
    "converge mine.py:pulled": "holds its own data",
    "converge bernoulli --sizes 10,x": "'x'",
    "converge bernoulli --replicates 1e9": "limit",
    "converge bernoulli --jobs 0": "jobs",
    "converge normal --data counts.csv --sizes 50": "5 rows",
    "converge normal --data counts.csv --scheduler nonsense://127.0.0.1:1": "Dask",
    "calibrate bernoulli --estimators mle": "mle",
    "calibrate bernoulli --replicates 3": "at least 10",
    "report absent.nc": "absent.nc",
    "report trial.csv": "not a pointpost result",
    "course nothing": "nothing",
}


@pytest.mark.parametrize("line", BAD_INPUT)
def test_bad_input_is_named_before_anything_is_fitted_or_written(line, run, monkeypatch):
    monkeypatch.setattr(Estimator, "__call__", lambda *_: pytest.fail("An estimator ran."))
    code, printed, errors = run(line)
    assert (code, printed) == (2, "")
    assert BAD_INPUT[line] in errors
    assert {path.name for path in Path().iterdir()} == set(FILES)
