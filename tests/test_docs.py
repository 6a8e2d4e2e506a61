"""The manual's code runs, and gives what the manual says."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pointpost as pp
from pointpost.common import limits
from pointpost.estimators import REGISTRY
from pointpost.saving import storage

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def names_after(page):
        names = {"__name__": "__main__"}
        exec("\n".join(re.findall(r"```python\n(.*?)```", text(page), re.S)), names)
        return names

    return names_after


def test_the_poisson_walkthrough(run):
    names = run("docs/own-models.md")
    fits = names["checked"].fits
    assert fits["mle"].estimate == pytest.approx(fits["reference-mle"].estimate, rel=1e-8)
    exact = names["exact"].fits
    assert exact["reference-posterior"].status == "ok"
    assert exact["nuts"].estimate == pytest.approx(exact["reference-posterior"].estimate, abs=0.03)
    study = names["study"]
    assert study.finding.answer == "enough"
    assert (study.summary.query("estimator == 'mle' and n == 1000")["rmse"] < 0.07).all()


def test_the_manual(run):
    names = run("docs/manual.md")
    assert Path("reports/coin/report.html").exists()
    assert names["study"].finding.from_n in (50, 500)


def test_the_readme(run):
    fits = run("README.md")["result"].fits
    assert (fits["map"].status, fits["find-map"].status) == ("ok", "not-converged")


def test_the_hierarchy_and_its_formula_have_one_mle(run):
    names = run("docs/hierarchies.md")
    fits = names["result"].fits
    assert fits["map"].status == "no-maximum"
    assert {fits[name].status for name in ("mle", "marginal-map", "profile")} == {"ok"}
    own, formula = (
        names[name].table.query("estimator == 'mle'").set_index("parameter")["estimate"]
        for name in ("result", "mixed")
    )
    assert "Intercept_centred" in formula
    assert list(formula[["Intercept", "hours", "1|school_sigma", "sigma"]]) == pytest.approx(
        list(own[["mu", "slope", "tau", "sigma"]]), rel=1e-4
    )
    assert set(names["study"].summary["n"]) == {6, 24}


def test_the_data_files(run):
    x, noise = np.random.default_rng(0).normal(size=(2, 30))
    pd.DataFrame({"dose": x, "effect": x + noise}).to_csv("trial.csv", index=False)
    sales = pd.DataFrame({"price": x, "won": np.where(x < noise, "yes", "no")})
    sales.to_excel("sales.xlsx", sheet_name="2026", index=False)
    run("docs/data.md")


def test_saving(run):
    names = run("docs/saving.md")
    pd.testing.assert_frame_equal(names["again"].table, names["result"].table)
    assert f"version is {storage.FORMAT}." in text("docs/saving.md")


def test_the_cluster(run):
    assert len(run("docs/cluster.md")["study"].summary)


def test_every_flag_is_documented():
    for flag in re.findall(r'"(--[a-z-]+)"', text("pointpost/cli/arguments.py")):
        assert flag == "--version" or flag in text("docs/command.md")


def test_every_lesson_setting_estimator_and_limit_is_documented():
    for name in pp.lessons():
        for word in (name, *pp.lesson(name).settings):
            assert f"`{word}" in text("docs/lessons.md")
    for name in REGISTRY:
        assert f"`{name}`" in text("docs/manual.md")
    for name in filter(str.isupper, vars(limits)):
        assert f"| {getattr(limits, name):,} |" in text("docs/manual.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / link if link else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
