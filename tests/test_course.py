"""The site around the pages, built from three tiny scripts, and the real scripts' source."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote
from zipfile import ZipFile

import nbformat
import pytest
from nbclient import NotebookClient

import pointpost as pp
from pointpost.cli import main
from pointpost.course import contents, site

TERMS = {"one": ["zero", "Évidence"], "two": ["Bayes' rule"], "three": ["EM", "average"]}
SCRIPT = """
import numpy as np

import pointpost as pp


@pp.experiment("Title {name}", "Question {name}?")
def {name}(page, seed, quick):
    page.section("A problem")
    for term in {terms}:
        page.definition(term, f"**{{term}}** means $x$.")
    with page.cell():
        y = np.random.default_rng(seed).normal(size=1000)
    with page.cell():
        print(f"{{y @ y:.9f}}")
    if "{name}" == "one":
        figure, ax = pp.style.figure(size=(2, 2))
        ax.plot(y[:5])
        page.figure(figure, "Five values.")
    with page.solution() as code:
        print(y.size, "secret values")
    page.exercise("How many?", "A secret answer.", "code", code)
    page.finding(f"The mean of {name} is {{y.mean():.4f}}.")
"""


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scripts")
    for name, terms in TERMS.items():
        (folder / f"{name}.py").write_text(SCRIPT.format(name=name, terms=terms), "utf-8")
    return folder


def substitute(patch, scripts):
    patch.setattr(contents, "PARTS", {"First": ("one", "two"), "Last": ("three",)})
    patch.setattr(contents, "NAMES", tuple(TERMS))
    patch.setattr(contents, "scripts", lambda: scripts)


@pytest.fixture
def tiny(monkeypatch, scripts):
    substitute(monkeypatch, scripts)


@pytest.fixture(scope="module")
def built(scripts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        substitute(patch, scripts)
        site.build(folder, None, seed=0, quick=True, answers=True, jobs=1)
    return folder


def read(path):
    return path.read_text(encoding="utf-8")


def links(path, relation=None):
    rel = f'rel="{relation}" ' if relation else "[^>]*"
    return re.findall(f'<a {rel}href="([^"]+)"', read(path))


def texts(folder):
    return {path.name: read(path) for path in folder.iterdir() if path.suffix != ".whl"}


def test_every_script_is_listed_and_tested():
    assert {path.stem for path in contents.scripts().glob("*.py")} == set(contents.NAMES)
    tests = "".join(map(read, Path(__file__).parent.glob("test_course_*.py")))
    assert [name for name in contents.NAMES if f"def test_{name}(" not in tests] == []


@pytest.mark.parametrize("name", contents.NAMES)
def test_a_script_s_links_lead_to_the_pages_that_they_name(name):
    numbers = {each: number for number, each in enumerate(contents.NAMES, start=1)}
    wrong = []
    for words, target in re.findall(r"\[([^][]*)\]\((\w+)\.html", read(site.script(name))):
        named = re.search(r"[Pp]age\s+(\d+)", words)
        exists = target in numbers or target in ("index", "glossary")
        if not exists or (named and int(named[1]) != numbers.get(target)):
            wrong.append((words, target))
    assert wrong == []


@pytest.mark.parametrize("name", contents.NAMES)
def test_a_script_uses_only_the_public_interface(name):
    source = read(site.script(name))
    imports = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom)]
    ours = [line for line in map(ast.unparse, imports) if "pointpost" in line]
    assert ours == ["import pointpost as pp"]
    assert set(re.findall(r"\bpp\.(\w+)", source)) <= set(pp.__all__)
    assert source.endswith(f'if __name__ == "__main__":\n    {name}.main()\n')


def test_pages_are_numbered_and_chained_at_top_and_bottom(built):
    chain = [None, "one.html", "two.html", "three.html", None]
    for number in (1, 2, 3):
        before, page, after = chain[number - 1], built / chain[number], chain[number + 1]
        assert f"<h1>{number}. Title {page.stem}</h1>" in read(page)
        assert links(page, "prev") == ([before] * 2 if before else [])
        assert links(page, "next") == ([after] * 2 if after else [])
        for other in ("index.html", "glossary.html", f"{page.stem}.ipynb"):
            assert links(page).count(other) == 2


def test_every_link_leads_to_a_file_and_its_anchor(built):
    found = [(page, link) for page in built.glob("*.html") for link in links(page)]
    assert len(found) > 30
    for page, link in found:
        file, _, anchor = unquote(link).partition("#")
        target = built / file if file else page
        assert target.exists()
        assert not anchor or f'id="{anchor}"' in read(target)


def test_the_index_leads_to_the_glossary_the_pages_and_the_notebooks(built):
    [wheel] = built.glob("*.whl")
    pages, notebooks = ([f"{name}.{kind}" for name in TERMS] for kind in ("html", "ipynb"))
    assert links(built / "index.html") == ["glossary.html", *pages, wheel.name, *notebooks]
    for part in ("2. Title two", "Question two?", "The mean of two", "<img"):
        assert part in read(built / "index.html")


def test_the_glossary_is_alphabetical(built):
    glossary = read(built / "glossary.html")
    defined = re.findall(r"<strong>(.*?)</strong> means", glossary)
    assert defined == ["average", "Bayes' rule", "EM", "Évidence", "zero"]
    assert '<a href="two.html#term-bayes-rule">' in glossary


def test_the_site_is_the_same_from_any_number_of_workers(built, tiny, tmp_path):
    site.build(tmp_path, None, seed=0, quick=True, answers=True, jobs=2)
    assert texts(tmp_path) == texts(built)


def test_a_notebook_runs_in_jupyter_and_prints_what_its_page_shows(built, tmp_path):
    notebook = nbformat.read(built / "one.ipynb", as_version=4)
    nbformat.validate(notebook)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    [printed] = [out.text for cell in notebook.cells for out in cell.get("outputs", [])]
    assert printed in read(built / "one.html")
    sources = [cell.source for cell in notebook.cells]
    assert sources[0].startswith("# 1&#46; Title one\n\nQuestion one?\n\nThe mean of one")
    assert {"**zero** means $x$.", "## A problem"} <= set(sources)
    assert sum("](data:image/png;base64," in source for source in sources) == 1
    answer = sources[sources.index("# Your answer") + 1]
    assert re.match("<details>.*A secret answer.*```python.*1000 secret values", answer, re.S)


def test_the_wheel_installs_this_pointpost(built, tmp_path):
    [wheel] = built.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*pip, "--target", tmp_path, wheel], check=True, capture_output=True)
    for file in ("__init__.py", "reports/page.css"):
        assert read(tmp_path / "pointpost" / file) == read(Path(pp.__file__).parent / file)
    assert (tmp_path / "pointpost" / "experiments" / "two.py").exists()
    [installed] = tmp_path.glob("*.dist-info")
    assert "Requires-Dist: pymc" in read(installed / "METADATA")
    assert "pointpost.cli:main" in read(installed / "entry_points.txt")


def test_a_print_gives_no_answer_away(built, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None or shutil.which("pdftotext") is None:
        pytest.skip("Chromium or pdftotext is not installed")
    pdf = tmp_path / "page.pdf"
    command = [browser, "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}"]
    command += [f"--print-to-pdf={pdf}", (built / "two.html").as_uri()]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    text = subprocess.check_output(["pdftotext", pdf, "-"], text=True)
    assert ("How many?" in text, "secret" in text) == (True, False)


def test_no_file_holds_the_answers_when_they_are_left_out(tiny, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(site, "MOST_WORKERS", 1)
    assert main(["course", "--quick", "--no-answers", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr()
    assert str(tmp_path / "index.html") in printed.out
    assert sorted(re.findall(r"\d/3 (\w+) +[\d.]+ s", printed.err)) == sorted(TERMS)
    written = texts(tmp_path)
    assert all("How many?" in written[name] for name in ("two.html", "two.ipynb"))
    assert [name for name, text in written.items() if "secret" in text] == []
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert [name for name in wheel.namelist() if "experiments/" in name] == []


def test_a_page_built_alone_follows_its_seed_and_has_no_dead_link(built, tiny, tmp_path):
    page = site.build(tmp_path, "two", seed=1, quick=True, answers=True)
    assert sorted(texts(tmp_path)) == ["two.html", "two.ipynb"]
    assert set(links(page)) == {"two.ipynb"}
    assert "<h1>2. Title two" in read(page)
    alone, first = (re.search("The mean .*", read(path))[0] for path in (page, built / page.name))
    assert alone != first


def test_a_script_renews_its_page_within_a_built_site(built, tiny, tmp_path):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    (tmp_path / "two.html").unlink()
    (tmp_path / "two.ipynb").unlink()
    site.load("two").main(["--quick", "--out", str(tmp_path)])
    assert texts(tmp_path) == texts(built)


def test_a_teacher_s_script_of_the_same_name_is_no_page_of_the_course(tiny, scripts, tmp_path):
    assert contents.course_of(scripts / "two.py") == tuple(TERMS)
    assert contents.course_of(Path(shutil.copy(scripts / "two.py", tmp_path))) == ()


@pytest.mark.parametrize(
    ("name", "seed", "out", "message"),
    [
        ("coins", 0, "pages", "Did you mean 'coin'.*likelihood.*growing_data"),
        ("coin", -1, "pages", "seed must be at least 0"),
        ("coin", 0, "taken/pages", "taken is a file"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, name, seed, out, message):
    (tmp_path / "taken").touch()
    with pytest.raises(pp.InputError, match=message):
        site.build(tmp_path / out, name, seed=seed, quick=True, answers=True)
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_the_manual_s_own_script_runs_from_the_command_line(tmp_path):
    manual = (contents.scripts().parent / "docs" / "course.md").read_text(encoding="utf-8")
    (tmp_path / "streak.py").write_text(re.search("```python\n(.*?)```", manual, re.S)[1], "utf-8")

    def call(*flags):
        command = [sys.executable, "streak.py", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    done = call("--seed", "3", "--quick", "--no-answers")
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "reports" / "streak.html").read_text(encoding="utf-8")
    assert "After 10 heads" in page
    assert f"{2 / 14:.0%}" in page
    assert "quick run with seed 3" in page
    assert "<summary>Answer" not in page
    assert "runs = [1, 3, 10]" in read(tmp_path / "reports" / "streak.ipynb")
    assert any((tmp_path / "reports").glob("pointpost-*.whl"))
    refused = call("--seed", "-1", "--out", "other")
    assert (refused.returncode, refused.stderr) == (2, "streak: seed must be at least 0, not -1.\n")
    assert not (tmp_path / "other").exists()
