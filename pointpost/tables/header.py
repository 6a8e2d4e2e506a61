"""Where a table starts among the first rows of a file, and whether it has a header."""

import re
from dataclasses import dataclass
from itertools import takewhile

from pointpost.common.errors import InputError
from pointpost.tables.reading import HEADER, NO_HEADER
from pointpost.tables.spelling import MISSING_LABELS, OUTCOMES, is_number, is_word
from pointpost.tables.table import folded, listed

type Row = list[str]

LONGEST_TITLE = 40  # rows of titles and export details
REMARK = re.compile("# |.*: ")  # a comment, or a detail such as "Source: survey"


@dataclass(frozen=True)
class Shape:
    """The positions of the columns in use, and of those that hold numbers."""

    used: list[int]
    numeric: list[int]

    @classmethod
    def of(cls, rows: list[Row]) -> Shape:
        """Judged by the lower half of `rows`, well clear of any title."""
        rows = [row for row in rows if any(row)]
        used, numeric = [], []
        for position, cells in enumerate(zip(*rows[len(rows) // 2 :], strict=True)):
            numbers = sum(map(is_number, cells))
            if any(cells):
                used.append(position)
            if numbers and numbers >= sum(map(is_word, cells)):
                numeric.append(position)
        return cls(used, numeric)

    def is_data(self, row: Row) -> bool:
        """Whether `row` is mostly filled, with no word where numbers belong."""
        cells = [row[position] for position in self.numeric]
        return any(cells) and not any(map(is_word, cells)) and 2 * filled(row) > len(self.used)

    def is_names(self, row: Row) -> bool:
        """Whether `row` has a word over every column, but perhaps one of row numbers."""
        return all(is_word(row[position]) for position in self.used[1:] or self.used)


def filled(row: Row) -> int:
    """The number of cells that are not empty."""
    return len(row) - row.count("")


def find_start(rows: list[Row], shape: Shape) -> int:
    """The position of the table's first row, be it names or data."""
    present = [at for at, row in enumerate(rows) if any(row) and not row[0].startswith("```")]
    if not present:
        return len(rows)
    top = list(takewhile(lambda at: not shape.is_data(rows[at]), present[:LONGEST_TITLE]))
    if not top:
        return present[0]
    below = present[len(top) :]
    names = [at for at in top if shape.is_names(rows[at])]
    names = [at for at in names if not REMARK.match(rows[at][0])] or names[-1:]
    if names:
        # Export details can be as wide as the table, but an empty row sets them apart.
        apart = [at for at in names[1:] if not any(rows[at - 1])]
        return apart[-1] if apart and shape.numeric else names[0]
    wordiest = max(top, key=lambda at: sum(map(is_word, rows[at])))
    is_title = filled(rows[wordiest]) == 1 and any(map(is_word, rows[wordiest]))
    return below[0] if is_title and below and len(shape.used) > 2 else wordiest


def has_header(where: str, rows: list[Row], shape: Shape) -> bool:
    """Whether `rows[0]` holds column names. Where it could be either, the user is asked."""
    top, below = rows[0], [row for row in rows[1:] if any(row)]
    if not below:
        return not any(map(is_number, top))
    text = [position for position in shape.used if position not in shape.numeric]
    familiar = all(_belongs(top[position], [row[position] for row in below]) for position in text)
    if not shape.numeric:
        return not familiar
    cells = [top[position] for position in shape.numeric]
    if any(map(is_word, cells)):
        # A year can name a column; 1.5 hardly does.
        if not any(is_number(cell) and re.search("[.,]", cell) for cell in cells):
            return True
    elif not any(cells):
        return not familiar
    elif top == ["", *map(str, range(len(top) - 1))]:
        return True  # pandas' row numbers and its default names
    elif familiar and not _could_be_numbered(cells, below, shape):
        return False
    raise InputError(
        f"{where}: {listed([cell for cell in top if cell])} could be column names or data. "
        f"Pass {HEADER} for names, or {NO_HEADER} for data."
    )


def _belongs(cell: str, column: list[str]) -> bool:
    """Whether `cell` is one of a column's labels, or the other of a pair such as yes and no."""
    labels = {folded(label) for label in column if label}
    if folded(cell) in labels or cell in MISSING_LABELS:
        return True
    return any(labels | {folded(cell)} == set(pair) for pair in OUTCOMES)


def _could_be_numbered(cells: Row, below: list[Row], shape: Shape) -> bool:
    """Whether `cells` count up, as pandas' names or years do, over columns unlike them."""
    if not all(cell.isdecimal() and len(cell) <= len("2000") for cell in cells):
        return False
    start = int(cells[0])
    counts_up = [int(cell) for cell in cells] == list(range(start, start + len(cells)))
    values = [row[position] for row in below for position in shape.numeric]
    if start == 0:
        return counts_up and any(re.search("[.,]", value) for value in values)
    years = counts_up and len(cells) > 1 and cells[0][:2] in ("19", "20") and len(cells[0]) == 4
    return years and not all(len(value) == len(cells[0]) and value.isdecimal() for value in values)
