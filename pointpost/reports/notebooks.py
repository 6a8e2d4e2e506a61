"""A page as a Jupyter notebook: its text and pictures, its cells, and its exercises to fill in."""

import re
from dataclasses import dataclass, field

from pointpost.reports import markup, pictures
from pointpost.reports.cells import Cell

SETUP_NOTE = """\
Run the next cell first. If pointpost is missing, it installs the file `pointpost-….whl` that came
with this notebook. In Jupyter, keep that file in the notebook's folder. In Colab, the cell asks you
to upload it. You need Python 3.14."""

# notebooks/start.ipynb opens with the same cell.
SETUP = """\
import subprocess
import sys
from importlib import metadata
from pathlib import Path

if not any(metadata.distributions(name="pointpost")):
    if "google.colab" in sys.modules and not any(Path().glob("pointpost-*.whl")):
        from google.colab import files

        files.upload()  # choose pointpost-….whl
    found = sorted(Path().glob("pointpost-*.whl"), reverse=True)
    found += [p for p in ("pointpost", ".", "..") if Path(p, "pointpost/__init__.py").exists()]
    if not found:
        raise FileNotFoundError("Put the pointpost wheel, or a clone, beside this notebook.")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", str(Path(found[0]).resolve())]
    done = subprocess.run(pip, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    print("Installed. Restart the kernel (in Colab: Runtime, Restart session), and go on.")"""

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
# Code and formulas, which are left alone, or the start of a tag or of an outside picture.
MARKUP = re.compile(r"(`+).*?\1|\$\$.*?\$\$|\$[^$]*\$|(<(?=[a-zA-Z/!])|!(?=\[))", re.DOTALL)


@dataclass
class Notebook:
    """Cells as ("markdown" or "code", source)."""

    cells: list[tuple[str, str]] = field(default_factory=list)

    def text(self, markdown: str) -> None:
        self._markdown(_without_html(markdown))

    def code(self, source: str) -> None:
        self.cells.append(("code", source))

    def listing(self, source: str, language: str) -> None:
        """Code to read, which need not run."""
        self._markdown(_fenced(source, language))

    def folded(self, title: str, markdown: str) -> None:
        self._markdown(_details(title, _without_html(markdown)))

    def figure(self, png: bytes | None, caption: str) -> None:
        """Colab shows neither attachments nor SVG in text, so a picture is a PNG in its address."""
        image = f"![Figure]({pictures.url(png, 'png')})" if png else "*The page has a figure here.*"
        self._markdown(f"{image}\n\n{_without_html(caption)}")

    def html(self, block: str, caption: str = "") -> None:
        """A table or a list. A dollar sign in an element of its own starts no formula."""
        block = re.sub(r"\n+", " ", block).replace("$", "<span>$</span>")
        self._markdown(f"{_without_html(caption)}\n\n{block}")

    def exercise(self, heading: str, question: str) -> None:
        self.text(f"### {markup.plain(heading)}\n\n{question}")
        self.code("# Your answer")

    def answer(self, markdown: str, solution: Cell | None) -> None:
        parts = [_without_html(markdown)]
        if solution is not None:
            parts.append(_fenced(solution.source, "python"))
            if solution.printed:
                parts.append(_fenced(solution.printed, "text"))
        self._markdown(_details("Answer", "\n\n".join(parts)))

    def json(self, opening: str) -> str:
        """The file. It starts with the Markdown `opening`, and the cell that installs pointpost."""
        from nbformat import v4, writes

        makers = {"markdown": v4.new_markdown_cell, "code": v4.new_code_cell}
        start = [("markdown", _without_html(opening)), ("markdown", SETUP_NOTE), ("code", SETUP)]
        cells = [
            makers[kind](source, id=f"cell-{i}")
            for i, (kind, source) in enumerate(start + self.cells)
        ]
        return str(writes(v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL})))

    def _markdown(self, source: str) -> None:
        self.cells.append(("markdown", source.strip()))


def _without_html(markdown: str) -> str:
    """A page shows tags as text, where a notebook would obey them."""
    return MARKUP.sub(lambda found: markup.plain(found[0]) if found[2] else found[0], markdown)


def _details(title: str, body: str) -> str:
    return f"<details><summary>{markup.inline(title)}</summary>\n\n{body}\n\n</details>"


def _fenced(source: str, language: str) -> str:
    fence = "```" + max(re.findall("`+", source), key=len, default="")
    return f"{fence}{language}\n{source}\n{fence}"
