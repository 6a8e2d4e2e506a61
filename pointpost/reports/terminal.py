"""A result's summary as plain text, for a terminal."""

import textwrap

import pandas as pd

from pointpost.reports import markup, tabular

WIDTH = 100


def paragraphs(markdown: str) -> str:
    """The words of some Markdown, wrapped. A list keeps its dashes."""
    lines = (markup.words(line) for line in markdown.splitlines())
    return "\n".join(
        textwrap.fill(
            _printable(line),
            WIDTH,
            subsequent_indent="  " if line.startswith("- ") else "",
            break_on_hyphens=False,
        )
        for line in lines
    ).strip()


def table(frame: pd.DataFrame) -> str:
    """Aligned columns. What a page sets beneath a cell is left out."""
    columns = []
    for title, column in frame.items():
        cells = [cell.partition("\n")[0] for cell in tabular.cells(column.tolist())]
        texts = [_printable(text) for text in (str(title), *cells)]
        pad = str.rjust if tabular.is_numeric(cells) else str.ljust
        columns.append([pad(text, max(map(len, texts))) for text in texts])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _printable(text: str) -> str:
    """A name from a file must not send control codes to the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
