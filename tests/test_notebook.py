"""The starter notebook runs from top to bottom, and finds what to install from."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from pointpost.reports.notebooks import SETUP

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "start.ipynb"


def read():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    return notebook, [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_the_notebook_makes_a_first_report(tmp_path):
    notebook, cells = read()
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    install, compare, picture, _, converge, _, lessons = (cell.outputs for cell in cells)
    assert install == []
    assert "The MAP is" in compare[-1].data["text/html"]
    assert any(kind.startswith("image/") for kind in picture[-1].data)
    assert "The MAP is enough from n = " in "".join(out.get("text", "") for out in converge)
    assert "gaussian-mixture" in lessons[-1].data["text/plain"]
    assert "<h1>A coin" in (tmp_path / "first-report" / "report.html").read_text(encoding="utf-8")
    table = pd.read_csv(tmp_path / "first-report" / "estimates.csv", index_col="estimator")
    assert table.loc[["mle", "map"], "estimate"].tolist() == pytest.approx([0.8, 0.75])


def test_it_installs_as_the_course_s_notebooks_do():
    assert read()[1][0].source == SETUP


def test_in_colab_the_first_cell_asks_for_the_wheel_and_reports_a_failure(tmp_path, monkeypatch):
    wheel = tmp_path / "pointpost-0.1.0-py3-none-any.whl"
    colab = SimpleNamespace(files=SimpleNamespace(upload=wheel.touch))
    monkeypatch.setitem(sys.modules, "google", SimpleNamespace(colab=colab))
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(metadata, "distributions", lambda **_: [])
    monkeypatch.setattr(
        subprocess, "run", lambda pip, **_: SimpleNamespace(returncode=1, stderr=f"Bad {pip[-1]}")
    )
    with pytest.raises(RuntimeError, match=f"Bad .*{wheel.name}"):
        exec(SETUP, {})


@pytest.mark.parametrize(
    ("present", "source"),
    [
        ("here/pointpost-0.1.0-py3-none-any.whl", "here/pointpost-0.1.0-py3-none-any.whl"),
        ("here/pointpost/pointpost/__init__.py", "here/pointpost"),
        ("pointpost/__init__.py", "."),
        ("here/notes.txt", None),
    ],
)
def test_the_first_cell_installs_from_what_is_at_hand(tmp_path, monkeypatch, present, source):
    (tmp_path / "here").mkdir()
    (tmp_path / present).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / present).touch()
    commands = []

    def pip(command, **_):
        commands.append(command)
        return subprocess.CompletedProcess(command, 0)

    cell = read()[1][0].source
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setattr(metadata, "distributions", lambda **_: [])
    monkeypatch.setattr(subprocess, "run", pip)
    if source is None:
        with pytest.raises(FileNotFoundError, match="Put the pointpost wheel"):
            exec(cell, {})
    else:
        exec(cell, {})
    assert [Path(c[-1]) for c in commands] == ([(tmp_path / source).resolve()] if source else [])


def test_a_real_kernel_shows_sampling_as_it_goes_and_then_clears_the_line(tmp_path):
    cell = nbformat.v4.new_code_cell(
        "import pointpost as pp\n"
        "from pointpost.common import progress\n"
        "progress.DELAY, progress.TICK = 0, 0.01\n"
        "result = pp.compare('bernoulli', estimators=pp.estimator('nuts', draws=50_000))"
    )
    notebook = nbformat.v4.new_notebook(cells=[cell])
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [output["text"] for output in notebook.cells[0].outputs]
    *lines, cleared, _ = "".join(shown).split("\r")
    assert sum(" left" in text for text in shown) > 1
    assert any("nuts: sampling" in line for line in lines)
    assert not cleared.strip()
