"""The starter notebook runs from top to bottom, and finds what to install from."""

import subprocess
from importlib import metadata
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "start.ipynb"


def read():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    return notebook, [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_the_notebook_makes_a_first_report(tmp_path):
    notebook, cells = read()
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    install, compare, picture, _, converge, lessons = (cell.outputs for cell in cells)
    assert install == []
    assert "The MAP is" in compare[-1].data["text/html"]
    assert any(kind.startswith("image/") for kind in picture[-1].data)
    assert "The MAP is enough from n = " in "".join(out.get("text", "") for out in converge)
    assert "gaussian-mixture" in lessons[-1].data["text/plain"]
    assert "<h1>A coin" in (tmp_path / "first-report" / "report.html").read_text(encoding="utf-8")
    table = pd.read_csv(tmp_path / "first-report" / "estimates.csv", index_col="estimator")
    assert table.loc[["mle", "map"], "estimate"].tolist() == pytest.approx([0.8, 0.75])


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
