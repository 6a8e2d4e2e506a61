"""From a grid of cells to a table: what lies around the data is set aside, with a note."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.tables.grid import Grid
from pointpost.tables.header import Row, Shape, filled, find_start, has_header
from pointpost.tables.reading import HEADER, Reading
from pointpost.tables.spelling import is_word
from pointpost.tables.summaries import summary_rows
from pointpost.tables.table import (
    LONGEST_FOOTER,
    SAMPLE,
    Table,
    Text,
    by_name,
    counted,
    default_names,
    first,
    listed,
    shown,
    tidy,
)


def lay_out(grid: Grid, reading: Reading) -> Table:
    """The table inside `grid`."""
    columns = [grid.column(position) for position in range(grid.width)]
    empty = [_is_empty(column) for column in columns]
    if all(cells.all() for cells in empty):
        raise InputError(f"{grid.source} is empty.")
    blank = np.all(empty, axis=0)
    lines, word = grid.lines, grid.row_word

    top = first(~blank)
    head = _rows(columns, top, top + SAMPLE)
    shape = Shape.of(head)
    start = top + find_start(head, shape)
    if reading.header is False and len(shape.used) == 1:
        start = top
    head = head[start - top :]
    header = reading.header
    if header is None and head:
        header = has_header(f"{grid.source}, {word} {lines[start]}", head, shape)
    body = start + bool(header)
    end = _find_end(columns, blank, body, shape)
    if blank[body:end].all():
        raise InputError(f"{grid.source} has no rows of data.")
    _note_skipped(grid, columns, np.flatnonzero(~blank[:start]), "above")
    _note_skipped(grid, columns, end + np.flatnonzero(~blank[end:]), "below")

    keep = body + np.flatnonzero(~blank[body:end])
    summaries = keep[_summaries(grid, columns, keep, reading)]
    keep = np.setdiff1d(keep, summaries, assume_unique=True)

    names = [tidy(cell) for cell in head[0]] if header else [""] * len(columns)
    if names[0] == "#" and grid.separator == " " and empty[-1][keep].all():
        names = [*names[1:], ""]  # NumPy's savetxt writes the header as a comment
    used = [at for at, name in enumerate(names) if name or not empty[at][keep].all()]
    if len(used) == 1:  # an empty row is then a missing value, and not spacing
        keep = np.setdiff1d(np.arange(body, keep[-1] + 1), summaries, assume_unique=True)
    if spacing := int(blank.sum() - blank[keep].sum()):
        grid.notes.append(f"Skipped {counted(spacing, f'empty {word}')}.")
    if len(used) < len(columns):
        grid.notes.append(f"Skipped {counted(len(columns) - len(used), 'empty column')}.")
    cells = [_take(columns[at], keep) for at in used]
    names = [names[at] for at in used]

    one_short = (grid.lengths[keep] == grid.lengths[start] + 1).all()
    if one_short and names[0] and not names[-1] and _labels_rows(cells[0], grid.separator):
        names = ["", *names[:-1]]  # R's write.table gives its row names no header cell
    if grid.separator:
        _check_lengths(grid, keep, used, names, cells, start if header else None)
    if header:
        names = [names[0], *(name or f"column {at}" for at, name in enumerate(names[1:], 2))]
    else:
        names = default_names(len(cells))
        if reading.header is None:
            grid.notes.append(
                f"There is no header, so {word} {lines[start]} is data, under the names "
                f"{listed(names)}. If it holds names, pass {HEADER}."
            )
    named, repeated = by_name(names, cells)
    return Table(
        grid.source,
        named,
        pd.Index(lines[keep]),
        row_word=word,
        notes=grid.notes,
        repeated=repeated,
        named=bool(header),
        separator=grid.separator,
        has_nulls=False,
        caveat=grid.caveat,
    )


def _summaries(grid: Grid, columns: list[Text], rows: Array, reading: Reading) -> Array:
    """Which of `rows` are totals and the like."""
    cells = {str(at): _take(column, rows) for at, column in enumerate(columns)}
    lines = pd.Index(grid.lines[rows])
    table = Table(grid.source, cells, lines, grid.row_word, grid.notes, separator=grid.separator)
    return summary_rows(table, reading)


def _take(cells: Text, rows: Array) -> Text:
    """The cells in `rows`, without a copy if they are adjacent."""
    if rows[-1] - rows[0] == len(rows) - 1:
        return cells[rows[0] : rows[-1] + 1]
    return cells.take(rows)


def _is_empty(cells: Text) -> Array:
    return np.asarray(pc.equal(cells, ""))


def _rows(columns: list[Text], start: int, stop: int) -> list[Row]:
    return [list(row) for row in zip(*(c[start:stop].to_pylist() for c in columns), strict=True)]


def _note_skipped(grid: Grid, columns: list[Text], rows: Array, place: str) -> None:
    if len(rows):
        text = " ".join(filter(None, _rows(columns, rows[0], rows[0] + 1)[0]))
        grid.notes.append(
            f"Skipped {counted(len(rows), grid.row_word)} {place} the table, "
            f"from {grid.row_word} {grid.lines[rows[0]]}: {shown(text)}."
        )


def _labels_rows(cells: Text, separator: str | None) -> bool:
    """Whether the cells start 1, 2, 3, …, or are names in a file that R could have written."""
    sample = cells[:SAMPLE].to_pylist()
    if separator in (" ", "\t") and all(map(is_word, sample)):
        return True
    return bool(sample == [str(number + 1) for number in range(len(sample))])


def _find_end(columns: list[Text], blank: Array, body: int, shape: Shape) -> int:
    """The position after the table's last row, above any remarks."""
    end = len(blank) - first(~blank[::-1])
    for at in range(end - 1, max(body, end - LONGEST_FOOTER), -1):
        if blank[at]:
            continue
        row = _rows(columns, at, at + 1)[0]
        position, label = next((place, cell) for place, cell in enumerate(row) if cell)
        alone = filled(row) == 1 and is_word(label)
        apart = bool(blank[at - 1])
        if pc.sum(pc.equal(columns[position][body:], label)).as_py() > 1:
            footer = False  # one of the column's own labels
        elif len(shape.used) == 1:
            footer = alone and apart and bool(shape.numeric)
        else:
            footer = alone and (apart or ": " in label or label.startswith("#"))
        if footer or label.startswith("```"):
            end = at - first(~blank[:at][::-1])
        elif not alone:
            break
    return end


def _check_lengths(
    grid: Grid,
    keep: Array,
    used: list[int],
    names: list[str],
    cells: list[Text],
    header: int | None,
) -> None:
    """Refuse a line with too many cells, since its values may sit under the wrong names."""
    lengths, lines = grid.lengths, grid.lines[keep]
    if header is None:
        expected = int(np.bincount(lengths[keep]).argmax())
    else:
        expected = max((at + 1 for at, name in zip(used, names, strict=True) if name), default=0)
    for at, column in zip(used, cells, strict=True):
        if at < max(expected, 1):
            continue
        present = ~_is_empty(column)
        if header is not None and at < lengths[header] and present.all():
            continue  # a whole column whose header cell is empty
        row = first(present)
        raise InputError(
            f"{grid.source}, line {lines[row]}: {shown(column[row].as_py())} is cell {at + 1}, but "
            f"the table has {counted(expected, 'column')}. A decimal comma or a separator inside "
            f"a value needs quotation marks around the value."
        )
    if len(used) > 1 and (short := lengths[keep] <= used[-1]).any():
        grid.notes.append(
            f"The last cells are absent from {counted(int(short.sum()), 'line')}, "
            f"first from line {lines[first(short)]}; they count as missing."
        )
