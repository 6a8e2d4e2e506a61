"""Which rows are left out as summaries, and the error for a row in doubt."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.tables.reading import KEEP, Reading
from pointpost.tables.summaries.figures import columns_to_add, holds_numbers, read_figures
from pointpost.tables.summaries.labels import Labels, read_labels
from pointpost.tables.summaries.named import find_named
from pointpost.tables.summaries.unnamed import find_unnamed
from pointpost.tables.table import LONGEST_FOOTER, Table, Text, counted, first, listed, shown


def summary_rows(table: Table, reading: Reading) -> Array:
    """A mask of the rows to leave out, which get a note. Every column must be `Text`."""
    none = np.zeros(len(table.index), bool)
    if reading.totals == "keep" or len(none) < 2:
        return none
    numeric = [name for name, cells in table.columns.items() if holds_numbers(cells)]
    if not numeric and len(table.columns) == 1:
        return none
    with np.errstate(all="ignore"):  # a sum that overflows simply matches nothing
        figures = read_figures(table, numeric, reading)
        labels = read_labels(table, [n for n in table.columns if n not in numeric], figures)
        named, unproven = find_named(figures, labels, none)
        unnamed, suspect = find_unnamed(figures, labels, named | unproven)
        if unnamed.any():
            named, unproven = find_named(figures, labels, unnamed)
    sure = named | unnamed
    _refuse(table, suspect & ~sure, "adds up the rows above it, so it may be a total")
    _refuse(table, unproven, "is labelled like a total or a summary, but its numbers leave doubt")
    below = _below_the_last(sure, labels)
    _refuse(table, below & figures.filled, "follows a total, so it may be a summary too")
    sure |= below
    if sure.any():
        table.notes.append(
            f"Skipped {counted(int(sure.sum()), table.row_word.split()[0])} of totals or other "
            f"summaries, from {table.row(first(sure))}: {_quoted(table, first(sure))}."
        )
    return sure


def typed_summary_rows(table: Table, reading: Reading) -> Array:
    """`summary_rows` for a file whose columns are Series."""
    numbers = {name: cells for name, cells in table.columns.items() if cells.dtype.kind in "iuf"}
    by_last = sorted(numbers, key=lambda name: -numbers[name].tail(1).abs().sum())
    spared = by_last[columns_to_add(table) :]  # writing numbers as text is slow
    text = {name: _as_text(cells) for name, cells in table.columns.items() if name not in spared}
    return summary_rows(replace(table, columns=text), replace(reading, decimal="."))


def _as_text(cells: pd.Series) -> Text:
    if cells.dtype.kind not in "biufM":
        cells = cells.astype("str")
    return pa.table({"cells": cells})["cells"].cast(pa.string()).fill_null("")


def _below_the_last(summaries: Array, labels: Labels) -> Array:
    """The few rows that follow the last summary, unless their labels show them to be data."""
    below = ~np.logical_or.accumulate(summaries[::-1])[::-1]
    has_data_above = (~summaries & ~below).any()
    if has_data_above and below.sum() <= LONGEST_FOOTER and labels.free[below].all():
        return below
    return np.zeros_like(below)


def _quoted(table: Table, row: int) -> str:
    cells = [column[row].as_py() for column in table.columns.values()]
    return shown(" ".join(filter(None, cells)))


def _refuse(table: Table, rows: Array, reason: str) -> None:
    if not rows.any():
        return
    others = table.index[rows][1:].to_numpy()
    also = f" The same holds for {table.row_word} {listed(others)}." if len(others) else ""
    raise InputError(
        f"{table.source}, {table.row(first(rows))}: {_quoted(table, first(rows))} {reason}.{also} "
        f"If it is not data, remove it. If it is, pass {KEEP} to read every row as data."
    )
