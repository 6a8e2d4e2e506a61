"""Text to numbers, exactly: decimal commas, thousands separators and typographic minus signs."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.tables.reading import COMMA, POINT, Reading
from pointpost.tables.spelling import GROUPING, MINUS, MISSING_NUMBERS, NUMBER
from pointpost.tables.table import SAMPLE, Table, Text, first, shown


def matches(cells: Text, pattern: str) -> Array:
    """Which cells match `pattern`."""
    return np.asarray(pc.match_substring_regex(cells, pattern))


def gaps(cells: Text) -> Array:
    """Which cells spell a missing number."""
    return np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(sorted(MISSING_NUMBERS))))


def parse(table: Table, name: str, cells: Text, reading: Reading) -> Array:
    """The numbers in `cells`, NaN where missing. Whole numbers stay integers if none is missing."""
    mark = reading.decimal or _decimal_mark(table, name, cells)
    if mark == ".":
        with suppress(pa.ArrowInvalid):  # some cell is not a plain number: look at each
            return _cast(cells)
    missing = gaps(cells)
    if (bad := ~missing & ~matches(cells, NUMBER[mark])).any():
        raise table.error(name, _why_not(cells, bad, mark), first(bad))

    cells, changes = _plain(pc.if_else(missing, "nan", cells), mark)
    table.notes.extend(f"Column {name!r} was read with {what}." for what in changes)
    return _cast(cells)


def lenient(table: Table, name: str, reading: Reading) -> tuple[Text, Array]:
    """A column as plain numerals and as floats, with NaN for whatever is not a number."""
    cells = table.columns[name]
    try:
        mark = reading.decimal or _decimal_mark(table, name, cells)
    except InputError:  # `parse` will ask, if the doubt outlasts the removal of a total
        mark = "," if table.separator == ";" else "."
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            return cells, np.asarray(pc.cast(cells, pa.float64()))
    cells, _ = _plain(pc.if_else(matches(cells, NUMBER[mark]), cells, "nan"), mark)
    return cells, np.asarray(pc.cast(cells, pa.float64()))


def _plain(cells: Text, mark: str) -> tuple[Text, list[str]]:
    """Valid numbers as Python writes them, and what had to change."""
    thousands = "," if mark == "." else "."
    changes = []
    for pattern, plain, what in (
        (f"[{thousands}{GROUPING}]", "", "thousands separators"),
        (",", ".", "decimal commas"),
        (f"[{MINUS}]", "-", "typographic minus signs"),
    ):
        if matches(cells, pattern).any():
            cells = pc.replace_substring_regex(cells, pattern, plain)
            changes.append(what)
    return cells, changes


def _cast(cells: Text) -> Array:
    numbers = np.array(pc.cast(cells, pa.float64()))
    if (numbers == np.floor(numbers)).all() and matches(cells, "^-?[0-9]{1,18}$").all():
        return np.array(pc.cast(cells, pa.int64()))
    return numbers


def _why_not(cells: Text, bad: Array, mark: str) -> str:
    value = cells[first(bad)].as_py()
    other = "," if mark == "." else "."
    if matches(pa.array([value]), NUMBER[other])[0]:
        return (
            f"{shown(value)} is not a number with the decimal mark {mark!r}. "
            "Use either the point or the comma throughout the column."
        )
    if bad[0] and bad.sum() == 1 and len(bad) > 1:
        return f"{shown(value)} is not a number. If this row holds units or more names, remove it."
    return f"{shown(value)} is not a number."


def _evidence(cells: Text) -> str | None:
    """The decimal mark shown by the cells that can be read in one way only."""
    point, comma = (matches(cells, NUMBER[mark]) for mark in ".,")
    if (point == comma).all():
        return None
    return "." if (point & ~comma).sum() >= (comma & ~point).sum() else ","


def _decimal_mark(table: Table, name: str, cells: Text) -> str:
    """The column's own mark, else that of the other columns. 1,234 alone is not guessed at."""
    if mark := _evidence(cells[:SAMPLE]):
        return mark
    marked = matches(cells, "[.,]")
    if not marked.any():
        return "."
    if mark := _evidence(cells):
        return mark
    doubtful = marked & matches(cells, NUMBER["."])
    commas = (doubtful & matches(cells, ",")).any()
    if not doubtful.any() or (not commas and table.separator in (None, ",")):
        return "."
    if table.separator:
        others = {_evidence(column[:SAMPLE]) for column in table.columns.values()}
        if len(marks := [mark for mark in others if mark]) == 1:
            return marks[0]
    # Three decimals on every value is ordinary. 987 beside 1.234, or semicolons, are suspect.
    if not commas and table.separator != ";" and not matches(cells, "^-?[1-9][0-9]*$").any():
        return "."
    value = cells[first(doubtful)].as_py()
    raise table.error(
        name,
        f"the {'comma' if ',' in value else 'point'} in {shown(value)} could mark decimals or "
        f"thousands. Name the decimal mark: {POINT} for a point, {COMMA} for a comma.",
        first(doubtful),
    )
