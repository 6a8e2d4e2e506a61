"""A page of text, formulas, figures, tables, sliders and exercises, in one HTML file."""

import html
import re
import sys
from collections.abc import Iterable
from importlib.resources import files
from inspect import cleandoc
from itertools import takewhile
from os import PathLike
from pathlib import Path
from textwrap import dedent
from typing import TYPE_CHECKING, Self

from pointpost.common.errors import InputError
from pointpost.common.output import write_file
from pointpost.reports import markup, pictures, tabular
from pointpost.reports.cells import Cell, Program
from pointpost.reports.notebooks import Notebook

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

SECTIONS_FOR_CONTENTS = 4  # a shorter page needs no list of its sections
WARNING = '<aside class="warning">'

# The policy makes the browser itself refuse anything from outside the file.
DOCUMENT = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{css}</style>
</head>
<body><main>
{body}
</main><script>{script}</script></body>
</html>
"""


class Page:
    """A page that opens offline. Each method adds to its end, and returns the page.

    The title, table cells and slider labels are plain text. All other text is Markdown with
    `$inline$` and `$$display$$` formulas; pass names from data through `Page.plain`.

    Attributes: `title`, `question`, `finding_text`, and `cover`, the SVG of the picture that
    stands for the page (the first, unless another was added with `cover=True`).
    """

    plain = staticmethod(markup.plain)

    def __init__(self, title: str, question: str | None = None, answers: bool = True) -> None:
        self.title = title
        self.question = question
        self.answers = answers
        self.finding_text: str | None = None
        self.cover: bytes | None = None
        self._blocks: list[str] = []
        self._sections: list[str] = []
        self.terms: dict[str, str] = {}
        self._exercises = 0
        self._program, self._notebook = Program(), Notebook()

    def finding(self, text: str) -> Self:
        """Say what the run showed. It stands first on the page, whenever this is called."""
        self.finding_text = cleandoc(text)
        return self

    def section(self, title: str) -> Self:
        """Start a section."""
        self._notebook.text(f"## {title}")
        self._sections.append(markup.inline(title))
        return self._add(f'<h2 id="section-{len(self._sections)}">{self._sections[-1]}</h2>')

    def text(self, markdown: str) -> Self:
        """Add paragraphs. The indentation of a triple-quoted string is removed."""
        self._notebook.text(cleandoc(markdown))
        return self._add(_prose(markdown))

    def definition(self, term: str, markdown: str) -> Self:
        """Add the paragraph that defines `term`. A glossary repeats it, so it must stand alone."""
        if term in self.terms:
            raise InputError(f"The page already defines {term!r}.")
        self.terms[term] = cleandoc(markdown)
        self._notebook.text(self.terms[term])
        return self._add(f'<div class="definition" id="{anchor(term)}">{_prose(markdown)}</div>')

    def folded(self, title: str, markdown: str) -> Self:
        """Add long algebra, which shows only its title until that is clicked or printed."""
        self._notebook.text(f"**{title}**\n\n{cleandoc(markdown)}")
        summary = f"<summary>{markup.inline(title)}</summary>"
        return self._add(f'<details class="long steps">{summary}{_prose(markdown)}</details>')

    def cell(self) -> Cell:
        """A `with` block, whose code runs as usual, and is then shown with what it printed."""

        def show(cell: Cell) -> None:
            self._notebook.code(cell.source)
            self._add(_cell(cell))

        return Cell(self._program, sys._getframe(1), show)

    def solution(self) -> Cell:
        """The same for an exercise's answer. Later cells cannot use what it makes."""
        return Cell(Program(dict(self._program.names)), sys._getframe(1))

    def warning(self, markdown: str) -> Self:
        """Add paragraphs that the reader must not miss."""
        self._notebook.text(cleandoc(markdown))
        return self._add(f"{WARNING}{_prose(markdown)}</aside>")

    def verdicts(self, rows: Iterable[tuple[str, str, str]]) -> Self:
        """Add (question, verdict, reason) rows. The verdict is a word or two of plain text."""
        items = "".join(
            f'<li data-verdict="{html.escape(verdict)}"><strong>{markup.inline(question)}</strong> '
            f"<b>{html.escape(verdict)}</b> <span>{markup.inline(reason)}</span></li>"
            for question, verdict, reason in rows
        )
        return self._add(f'<ul class="verdicts">{items}</ul>')

    def code(self, source: str, language: str = "python") -> Self:
        """Add source code, coloured."""
        code = markup.coloured(dedent(source).strip("\n"), language)
        return self._add(f'<pre tabindex="0"><code>{code}</code></pre>')

    def figure(self, figure: "Figure", caption: str = "", cover: bool = False) -> Self:
        """Add a matplotlib figure, as it looks now. On a phone its panels are stacked."""
        picture = self._picture(pictures.svg(figure), cover)
        image = pictures.image(picture, _description(caption), narrow=pictures.narrow_svg(figure))
        return self._add(f'<figure><div class="picture">{image}</div>{_caption(caption)}</figure>')

    def table(
        self,
        frame: "pd.DataFrame",
        caption: str = "",
        digits: int = 4,
        flagged: Iterable[bool] | None = None,
        folded: bool = False,
    ) -> Self:
        """Add a table with so many significant digits. `flagged` has one truth value a row.

        A `folded` table shows only its caption until that is clicked, or the page is printed.
        """
        table = f'<div class="scroll" tabindex="0">{tabular.table(frame, digits, flagged)}</div>'
        if folded:
            summary = f"<summary>{markup.inline(caption or 'Table')}</summary>"
            return self._add(f'<details class="long">{summary}{table}</details>')
        return self._add(f'<figure class="table">{_caption(caption)}{table}</figure>')

    def slider(
        self,
        label: str,
        frames: Iterable[tuple[object, "Figure"]],
        caption: str = "",
        start: int = 0,
        cover: bool = False,
    ) -> Self:
        """Add a slider that steps through (value, figure) pairs, from the one at `start`.

        Each figure is drawn as it arrives, so a generator may change and yield the same one.
        """
        drawn = [
            (str(value), pictures.svg(figure), pictures.narrow_svg(figure))
            for value, figure in frames
        ]
        if not -len(drawn) <= start < len(drawn):
            raise InputError(f"The slider {label!r} has {len(drawn)} frames, and no frame {start}.")
        start %= len(drawn)
        self._picture(drawn[start][1], cover)
        images = "".join(
            pictures.image(
                picture,
                f"{_description(label)}: {value}",
                f'data-value="{html.escape(value)}"{"" if i == start else " hidden"}',
                narrow,
            )
            for i, (value, picture, narrow) in enumerate(drawn)
        )
        shown = html.escape(drawn[start][0])
        return self._add(
            f'<figure class="slider"><div class="picture">{images}</div><label>'
            f"<span>{markup.inline(label)}</span>"
            f'<input type="range" min="0" max="{len(drawn) - 1}" value="{start}" '
            f'autocomplete="off" aria-valuetext="{shown}"><output>{shown}</output>'
            f"</label>{_caption(caption)}</figure>"
        )

    def exercise(
        self, question: str, answer: str, kind: str | None = None, solution: Cell | None = None
    ) -> Self:
        """Add an exercise. Its answer is folded, or left out of the file under `answers=False`.

        `kind` is a word for its heading. `solution` is code for the answer, from `solution()`.
        """
        self._exercises += 1
        heading = f"Exercise {self._exercises}{f' · {kind}' if kind else ''}"
        self._notebook.text(f"### {heading}\n\n{cleandoc(question)}")
        self._notebook.code("# Your answer")
        parts = f"<h3>{html.escape(heading)}</h3>{_prose(question)}"
        if self.answers:
            worked = _prose(answer) + (_cell(solution) if solution else "")
            parts += f"<details><summary>Answer</summary>{worked}</details>"
        return self._add(f'<section class="exercise">{parts}</section>')

    def link_card(
        self,
        link: str,
        title: str,
        question: str | None = None,
        finding: str | None = None,
        picture: bytes | None = None,
    ) -> Self:
        """Add a card that leads to another page, from that page's four attributes."""
        image = pictures.image(picture, "") if picture else ""
        heading = f'<h3><a href="{html.escape(link)}">{html.escape(title)}</a></h3>'
        words = heading + _question(question) + markup.block(finding or "")
        return self._add(f'<article class="card">{image}<div>{words}</div></article>')

    def html(self) -> str:
        """The whole page."""
        return self._document(contents=len(self._sections) >= SECTIONS_FOR_CONTENTS)

    def notebook(self) -> str:
        """The same as the text of an `.ipynb` file."""
        opening = Notebook()
        opening.text(f"# {markup.plain(self.title)}\n\n{self.question or ''}")
        return self._notebook.json(opening)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the page, whole or not at all, and return its path."""
        write_file(path, self.html().encode(errors="replace"))
        return Path(path)

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and the notebook's apart. Links to sections would leave it.
        return (
            f'<iframe title="{html.escape(self.title)}" style="width:100%;height:80vh;'
            f'min-height:600px;border:0" srcdoc="{html.escape(self._document(contents=False))}">'
            "</iframe>"
        )

    def _add(self, block: str) -> Self:
        self._blocks.append(block)
        return self

    def _picture(self, picture: bytes, cover: bool) -> bytes:
        if cover or self.cover is None:
            self.cover = picture
        return picture

    def _document(self, contents: bool) -> str:
        title = html.escape(self.title)
        top = [f"<header><h1>{title}</h1>{_question(self.question)}</header>"]
        if self.finding_text:
            top.append(f'<section class="finding">{markup.block(self.finding_text)}</section>')
        # Warnings that open the page belong with its finding, above the list of sections.
        opening = list(takewhile(lambda block: block.startswith(WARNING), self._blocks))
        top += opening
        if contents:
            numbered = enumerate(self._sections, start=1)
            links = "".join(f'<a href="#section-{i}">{name}</a>' for i, name in numbered)
            top.append(f'<nav aria-label="Sections">{links}</nav>')
        body = "\n".join(top + self._blocks[len(opening) :])
        return DOCUMENT.format(title=title, css=_asset("css"), body=body, script=_asset("js"))


def anchor(term: str) -> str:
    """The id of a term's definition."""
    return "term-" + re.sub(r"\W+", "-", term.lower()).strip("-")


def _cell(cell: Cell) -> str:
    code = f'<pre tabindex="0"><code>{markup.coloured(cell.source, "python")}</code></pre>'
    printed = f'<pre class="printed"><samp>{html.escape(cell.printed)}</samp></pre>'
    return f'<div class="cell">{code}{printed if cell.printed else ""}</div>'


def _asset(kind: str) -> str:
    return (files("pointpost.reports") / f"page.{kind}").read_text(encoding="utf-8")


def _prose(markdown: str) -> str:
    return markup.block(cleandoc(markdown))


def _question(question: str | None) -> str:
    return f'<p class="question">{markup.inline(question)}</p>' if question else ""


def _caption(caption: str) -> str:
    return f"<figcaption>{markup.inline(cleandoc(caption))}</figcaption>" if caption else ""


def _description(markdown: str) -> str:
    """The words of a caption, for a screen reader."""
    return markup.words(cleandoc(markdown))
