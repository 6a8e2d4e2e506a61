"""The manual's code runs, and gives what the manual says."""

import re
from pathlib import Path

import pytest

import pointpost as pp
from pointpost.common import limits
from pointpost.estimators import REGISTRY

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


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
    for link in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists()
