"""A page of text, formulas, figures, tables, sliders and exercises, in one HTML file."""

import html
from collections.abc import Iterable
from itertools import takewhile
from os import PathLike
from pathlib import Path
from textwrap import dedent
from typing import TYPE_CHECKING, Self

from pointpost.common.errors import InputError
from pointpost.common.output import write_file
from pointpost.reports import markup, page_html, pictures, tabular
from pointpost.reports.cells import Cell, Program
from pointpost.reports.notebooks import Notebook
from pointpost.reports.page_html import Frame, Link, anchor, prose

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

SECTIONS_FOR_CONTENTS = 4  # a shorter page needs no list of its sections
WARNING = '<aside class="warning">'


class Page:
    """A page that opens offline. Each method adds to its end, and returns the page.

    The title, table cells and slider labels are plain text. All other text is Markdown with
    `$inline$` and `$$display$$` formulas; pass names from data through `Page.plain`.

    Attributes: `title`, `question`, `finding_text`, `terms` (each with its definition), and
    `cover`, the SVG of the picture that stands for the page (the first, unless another was added
    with `cover=True`). A site sets the page's `number`, and the `links` at its top and bottom.

    Figures are drawn a second time, for `notebook()`, only under `notebook_figures=True`.
    """

    plain = staticmethod(markup.plain)

    def __init__(
        self,
        title: str,
        question: str | None = None,
        answers: bool = True,
        notebook_figures: bool = False,
    ) -> None:
        self.title = title
        self.question = question
        self.answers = answers
        self.finding_text: str | None = None
        self.cover: bytes | None = None
        self.terms: dict[str, str] = {}
        self.number: int | None = None
        self.links: list[Link] = []
        self._blocks: list[str] = []
        self._sections: list[str] = []
        self._exercises = 0
        self._program, self._notebook = Program(), Notebook()
        self._notebook_figures = notebook_figures

    @property
    def heading(self) -> str:
        """The title, after the page's number if it has one."""
        return self.title if self.number is None else f"{self.number}. {self.title}"

    def finding(self, text: str) -> Self:
        """Say what the run showed. It stands first on the page, whenever this is called."""
        self.finding_text = markup.cleaned(text)
        return self

    def section(self, title: str) -> Self:
        """Start a section."""
        self._notebook.text(f"## {title}")
        self._sections.append(markup.inline(title))
        return self._add(f'<h2 id="section-{len(self._sections)}">{self._sections[-1]}</h2>')

    def text(self, markdown: str) -> Self:
        """Add paragraphs. The indentation of a triple-quoted string is removed."""
        self._notebook.text(markup.cleaned(markdown))
        return self._add(prose(markdown))

    def definition(self, term: str, markdown: str) -> Self:
        """Add the paragraph that defines `term`. A glossary repeats it, so it must stand alone."""
        if anchor(term) in map(anchor, self.terms):
            raise InputError(f"The page already defines {term!r}.")
        self.terms[term] = markup.cleaned(markdown)
        self._notebook.text(self.terms[term])
        return self._add(f'<div class="definition" id="{anchor(term)}">{prose(markdown)}</div>')

    def folded(self, title: str, markdown: str) -> Self:
        """Add long algebra, which shows only its title until that is clicked or printed."""
        self._notebook.folded(title, markup.cleaned(markdown))
        summary = f"<summary>{markup.inline(title)}</summary>"
        return self._add(f'<details class="long steps">{summary}{prose(markdown)}</details>')

    def cell(self) -> Cell:
        """A `with` block, whose code runs as usual, and is then shown with what it printed."""

        def show(cell: Cell) -> None:
            self._notebook.code(cell.source)
            self._add(page_html.cell(cell))

        return Cell(self._program, show)

    def solution(self) -> Cell:
        """The same for an exercise's answer. Later cells cannot use what it makes."""
        return Cell(self._program.copy())

    def warning(self, markdown: str) -> Self:
        """Add paragraphs that the reader must not miss."""
        self._notebook.text(markup.cleaned(markdown))
        return self._add(f"{WARNING}{prose(markdown)}</aside>")

    def verdicts(self, rows: Iterable[tuple[str, str, str]]) -> Self:
        """Add (question, verdict, reason) rows. The verdict is a word or two of plain text."""
        items = page_html.verdicts(rows)
        self._notebook.html(items)
        return self._add(items)

    def code(self, source: str, language: str = "python") -> Self:
        """Add source code, coloured."""
        source = dedent(source).strip("\n")
        self._notebook.listing(source, language)
        return self._add(page_html.code(source, language))

    def figure(self, figure: Figure, caption: str = "", cover: bool = False) -> Self:
        """Add a matplotlib figure, as it looks now. On a phone its panels are stacked."""
        picture = self._picture(pictures.svg(figure), cover)
        image = pictures.image(
            picture, page_html.description(caption), narrow=pictures.narrow_svg(figure)
        )
        self._notebook.figure(self._png(figure), markup.cleaned(caption))
        return self._add(
            f'<figure><div class="picture">{image}</div>{page_html.caption(caption)}</figure>'
        )

    def table(
        self,
        frame: pd.DataFrame,
        caption: str = "",
        digits: int = 4,
        flagged: Iterable[bool] | None = None,
        folded: bool = False,
    ) -> Self:
        """Add a table with so many significant digits. `flagged` has one truth value a row.

        A `folded` table shows only its caption until that is clicked, or the page is printed.
        """
        table = tabular.table(frame, digits, flagged)
        self._notebook.html(table, markup.cleaned(caption))
        table = f'<div class="scroll" tabindex="0">{table}</div>'
        if folded:
            summary = f"<summary>{markup.inline(caption or 'Table')}</summary>"
            return self._add(f'<details class="long">{summary}{table}</details>')
        return self._add(f'<figure class="table">{page_html.caption(caption)}{table}</figure>')

    def slider(
        self,
        label: str,
        frames: Iterable[tuple[object, Figure]],
        caption: str = "",
        start: int = 0,
        cover: bool = False,
    ) -> Self:
        """Add a slider that steps through (value, figure) pairs, from the one at `start`.

        Each figure is drawn as it arrives, so a generator may change and yield the same one.
        """
        drawn, stills = [], {}
        for i, (value, figure) in enumerate(frames):
            drawn.append(Frame(str(value), pictures.svg(figure), pictures.narrow_svg(figure)))
            if i == start or start < 0:  # counted from the end, any frame may be the one
                stills[i] = self._png(figure)
        if not -len(drawn) <= start < len(drawn):
            raise InputError(f"The slider {label!r} has {len(drawn)} frames, and no frame {start}.")
        start %= len(drawn)
        self._picture(drawn[start].picture, cover)
        setting = f"{label}: {markup.plain(drawn[start].value)}"
        note = f"{setting}. *The web page has a slider to change this.*"
        self._notebook.figure(stills[start], f"{note}\n\n{markup.cleaned(caption)}")
        return self._add(page_html.slider(label, drawn, start, caption))

    def exercise(
        self, question: str, answer: str, kind: str | None = None, solution: Cell | None = None
    ) -> Self:
        """Add an exercise. Its answer is folded, or left out of the file under `answers=False`.

        `kind` is a word for its heading. `solution` is code for the answer, from `solution()`.
        """
        if solution is not None and not (isinstance(solution, Cell) and solution.source):
            raise InputError("A solution comes from a finished `with page.solution()` block.")
        self._exercises += 1
        heading = f"Exercise {self._exercises}{f' · {kind}' if kind else ''}"
        self._notebook.exercise(heading, markup.cleaned(question))
        parts = f"<h3>{html.escape(heading)}</h3>{prose(question)}"
        if self.answers:
            self._notebook.answer(markup.cleaned(answer), solution)
            worked = prose(answer) + (page_html.cell(solution) if solution else "")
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
        words = heading + page_html.question(question) + markup.block(finding or "")
        self._notebook.text(
            f"### [{markup.plain(title)}]({markup.plain(link)})\n\n{question or ''}"
        )
        return self._add(f'<article class="card">{image}<div>{words}</div></article>')

    def html(self) -> str:
        """The whole page."""
        return self._document(linked=True)

    def notebook(self) -> str:
        """The same as the text of an `.ipynb` file."""
        opening = [f"# {markup.plain(self.heading)}", self.question, self.finding_text]
        return self._notebook.json("\n\n".join(filter(None, opening)))

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the page, whole or not at all, and return its path."""
        write_file(path, self.html().encode(errors="replace"))
        return Path(path)

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and the notebook's apart. Links would leave it.
        return (
            f'<iframe title="{html.escape(self.title)}" style="width:100%;height:80vh;'
            f'min-height:600px;border:0" srcdoc="{html.escape(self._document(linked=False))}">'
            "</iframe>"
        )

    def _add(self, block: str) -> Self:
        self._blocks.append(block)
        return self

    def _picture(self, picture: bytes, cover: bool) -> bytes:
        if cover or self.cover is None:
            self.cover = picture
        return picture

    def _png(self, figure: Figure) -> bytes | None:
        return pictures.png(figure) if self._notebook_figures else None

    def _document(self, linked: bool) -> str:
        navigation = page_html.navigation(self.links) if linked else ""
        top = [navigation, page_html.header(self.heading, self.question)]
        if self.finding_text:
            top.append(f'<section class="finding">{markup.block(self.finding_text)}</section>')
        # Warnings that open the page belong with its finding, above the list of sections.
        opening = list(takewhile(lambda block: block.startswith(WARNING), self._blocks))
        top += opening
        if linked and len(self._sections) >= SECTIONS_FOR_CONTENTS:
            top.append(page_html.contents(self._sections))
        return page_html.document(self.heading, [*top, *self._blocks[len(opening) :], navigation])
