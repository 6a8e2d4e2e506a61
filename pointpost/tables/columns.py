"""What a column holds, numbers or labels, and what becomes of its gaps."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.tables import numerals
from pointpost.tables.casing import are_genotypes, case_may_matter
from pointpost.tables.quantities import refuse_quantities
from pointpost.tables.reading import DROP, Reading
from pointpost.tables.spelling import DATE, EITHER_NUMBER, MISSING_LABELS, NUMBER_LIKE, cell_text
from pointpost.tables.table import (
    SAMPLE,
    Table,
    Text,
    counted,
    first,
    label_key,
    listed,
    shown,
    tidy,
)

type Column = Array | pd.Categorical  # numbers with NaN for a gap, or labels

# "either" lets the cells decide. So do "predictor", which refuses numbers with units as well, and
# "verbatim", which leaves labels and dates as they are. "labels" are declared or already fitted.
type Kind = Literal["numbers", "labels", "either", "predictor", "verbatim"]


def typed(table: Table, kinds: Mapping[str, Kind], reading: Reading) -> Table:
    """The columns named in `kinds`, each as a `Column`."""
    columns = {name: _column(table, name, kind, reading) for name, kind in kinds.items()}
    return replace(table, columns=columns)


def is_categorical(cells: Any) -> bool:
    """Whether the user has declared a column's values to be labels."""
    return isinstance(getattr(cells, "dtype", None), pd.CategoricalDtype)


def _column(table: Table, name: str, kind: Kind, reading: Reading) -> Column:
    cells = table.columns[name]
    from_file = isinstance(cells, pa.ChunkedArray)
    if not from_file:
        numbers = _as_numbers(cells)
        if numbers is not None and kind != "labels":
            return numbers
    text = cells if from_file else _as_text(cells, reading)
    if kind in ("numbers", "either", "predictor"):
        _refuse_dates(table, name, text)
    if kind == "numbers" or (kind != "labels" and _meant_as_numbers(text)):
        if not from_file:
            table.notes.append(f"Column {name!r} holds text, which was read as numbers.")
        return numerals.parse(table, name, text, reading)
    if kind == "predictor":
        refuse_quantities(table, name, text)
    merge = kind in ("either", "predictor") and not is_categorical(cells)
    return _labels(table, name, text, merge)


def _as_numbers(cells: Any) -> Array | None:
    """A column in memory as an array, if its type is one of numbers or booleans."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return np.asarray(cells)
    series = pd.Series(cells)
    if is_categorical(series):
        series = series.astype(object)
    held = pd.api.types.infer_dtype(series, skipna=True)
    if held == "boolean" and not series.hasnans:
        return series.to_numpy(bool)
    if held in ("boolean", "integer", "floating", "mixed-integer-float", "decimal"):
        return series.to_numpy(float, na_value=np.nan)
    return None


def _as_text(cells: Any, reading: Reading) -> Text:
    series = pd.Series(cells)
    if isinstance(series.dtype, pd.StringDtype):
        return pc.utf8_trim_whitespace(pa.array(series.fillna(""), pa.string()))
    pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
    return pa.array(["" if gap else cell_text(cell, reading.decimal) for cell, gap in pairs])


def _refuse_dates(table: Table, name: str, text: Text) -> None:
    sample = text[:SAMPLE]
    dates = numerals.matches(sample, DATE) & ~numerals.matches(sample, EITHER_NUMBER)
    if 2 * dates.sum() > (~numerals.gaps(sample)).sum():
        raise table.error(
            name,
            f"{shown(text[first(dates)].as_py())} is a date or a time. Turn the column into "
            "numbers, such as days since the start, or leave it out with features= or --features.",
            first(dates),
        )


def _meant_as_numbers(text: Text) -> bool:
    """Whether half of the cells are numbers, so that the others are slips and not labels."""
    if numerals.matches(text[:SAMPLE], EITHER_NUMBER).all():
        return True
    for cells in (text, pc.unique(text)):
        numbers = numerals.matches(cells, NUMBER_LIKE) & ~numerals.matches(cells, DATE)
        if numbers.any() and 2 * numbers.sum() >= (~numerals.gaps(cells)).sum():
            return True
    return False


def _labels(table: Table, name: str, text: Text, merge: bool) -> pd.Categorical:
    """Labels in their most common spelling."""
    codes, distinct = pd.factorize(text.to_pandas())
    spellings = [tidy(label) for label in distinct]
    present = []  # the most common first
    for code in np.argsort(-np.bincount(codes), kind="stable").tolist():
        label = spellings[code]
        if label in MISSING_LABELS and not table.has_nulls:
            table.notes.append(f"In column {name!r}, {label!r} was read as a missing value.")
        elif label:
            present.append(code)
    key = _merging(table, name, [spellings[code] for code in present]) if merge else str
    groups: dict[str, list[int]] = {}
    for code in present:
        groups.setdefault(key(spellings[code]), []).append(code)
    recode = np.full(len(spellings), -1)
    for position, group in enumerate(groups.values()):
        recode[group] = position
        if len(variants := list(dict.fromkeys(spellings[code] for code in group))) > 1:
            table.notes.append(
                f"In column {name!r}, {listed(variants)} were all read as {shown(variants[0])}."
            )
    labels = pd.Index([spellings[group[0]] for group in groups.values()], dtype=object)
    return pd.Categorical.from_codes(recode[codes], labels)


def _merging(table: Table, name: str, labels: list[str]) -> Callable[[str], str]:
    """What the spellings of one label share in this column. A doubtful case is refused."""
    if are_genotypes(labels):
        return lambda label: label.removesuffix(".")
    by_key: dict[str, list[str]] = {}
    for label in dict.fromkeys(labels):
        by_key.setdefault(label_key(label), []).append(label)
    for spellings in by_key.values():
        if len(spellings) > 1 and case_may_matter(spellings, by_key):
            raise table.error(
                name,
                f"{listed(spellings)} differ only in case. If they are one label, spell them "
                "alike. If not, rename them, or give the column pandas' category type.",
            )
    return label_key


def complete(table: Table, raw: Table, missing: str, *, can_drop: bool = True) -> Table:
    """`table` with no missing value: refused by row and column, or dropped and counted."""
    gaps = {name: np.asarray(pd.isna(column)) for name, column in table.columns.items()}
    gaps = {name: mask for name, mask in gaps.items() if mask.any()}
    if not gaps:
        return table
    for name, mask in gaps.items():
        if mask.all() and len(mask) > 1:
            raise table.error(name, "every value is missing.")
    lost = np.any(list(gaps.values()), axis=0)
    row, count = first(lost), int(lost.sum())
    if missing != "drop" or not can_drop:
        name = next(name for name, mask in gaps.items() if mask[row])
        problem = _gap_words(raw.columns[name], table.columns[name], row)
        if can_drop:
            problem += f" To leave out the {counted(count, 'row')} with a gap, pass {DROP}."
        raise table.error(name, problem, row)
    if lost.all():
        raise InputError(f"{table.source}: every row has a gap in {listed(list(gaps))}.")
    table.notes.append(
        f"Dropped {counted(count, 'row')} of {len(lost):,} for a missing value in "
        f"{listed(list(gaps))}, starting with {table.row(row)}."
    )
    columns = {name: column[~lost] for name, column in table.columns.items()}
    return replace(table, columns=columns, index=table.index[~lost], dropped=count)


def _gap_words(cells: Any, column: Column, row: int) -> str:
    written = cells[row].as_py() if isinstance(cells, pa.ChunkedArray) else ""
    if not written:
        return "the value is missing."
    problem = f"{shown(written)} is a missing value."
    if is_categorical(column):
        problem += " If it is a real label, spell it another way."
    return problem
