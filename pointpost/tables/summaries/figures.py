"""A table's numbers, read leniently, with the precision that they were printed to."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pointpost.common.arrays import Array
from pointpost.tables import numerals
from pointpost.tables.reading import Reading
from pointpost.tables.spelling import EITHER_NUMBER
from pointpost.tables.table import SAMPLE, Table, Text

MOST_CELLS = 2_000_000  # adding up more would slow the reading of a large file
FEWEST_COLUMNS = 2  # the first, which may hold the label, and one more
MOST_COLUMNS = 20  # further columns add time, and hardly any evidence
FLOAT_ERROR = 1e-12  # relative; well above what a long sum of 64-bit floats loses
DIGITS = r"^[^.eE]*\.?(?P<decimals>[0-9]*)(?:[eE]\+?(?P<exponent>-?[0-9]{1,3}))?"


@dataclass(frozen=True)
class Figures:
    """The number columns in which a summary would show.

    values:  (rows, columns), NaN where a cell holds no finite number.
    unit:    (columns,), the value of the last digit that a column is usually printed with.
    """

    names: list[str]
    text: list[Text]
    values: Array
    unit: Array
    from_sheet: bool

    @cached_property
    def filled(self) -> Array:
        """Which rows hold any number."""
        return np.asarray(~np.isnan(self.values).all(axis=1))

    def units(self, rows: Array) -> Array:
        """The value of the last printed digit of each cell in `rows`: 0.01 for 2.50."""
        units = np.empty((len(rows), len(self.text)))
        for column, text in enumerate(self.text):
            cells = text.take(rows)
            if self.from_sheet:  # undo the zero that `cell_text` appends
                cells = pc.replace_substring_regex(cells, r"(\.[0-9]{3})0$", r"\1")
            units[:, column] = _last_digit(cells)
        return units

    def chance(self, column: int, rows: Array, width: Array, ordinary: Array) -> Array:
        """How likely an `ordinary` row is to fall in a window of `width` around each of `rows`.

        The density comes from the nearest ordinary value, so a common value is no evidence.
        """
        values = self.values[rows, column]
        others = self.values[ordinary, column]
        others = np.sort(others[~np.isnan(others)])
        if not len(others) or not len(rows):
            return np.ones(len(rows))
        width = np.maximum(width, _step(others, self.unit[column]))
        above = np.searchsorted(others, values)
        neighbours = others.take([above - 1, above], mode="clip")
        reach = abs(neighbours - values).min(axis=0) + width / 2
        near = np.searchsorted(others, values + reach) - np.searchsorted(others, values - reach)
        return np.asarray((near + 1) / (len(others) + 1) * width / (2 * reach))


def holds_numbers(cells: Text) -> bool:
    """Whether a column starts with more numbers than words."""
    sample = cells[:SAMPLE]
    numbers = numerals.matches(sample, EITHER_NUMBER).sum()
    return bool(2 * numbers > (~numerals.gaps(sample)).sum())


def columns_to_add(table: Table) -> int:
    """How many number columns there is time to add up."""
    return int(np.clip(MOST_CELLS // max(len(table.index), 1), FEWEST_COLUMNS, MOST_COLUMNS))


def read_figures(table: Table, names: list[str], reading: Reading) -> Figures:
    """The columns `names`. Of a large table, the first and those whose last cell is outsized."""
    room = columns_to_add(table)
    if len(names) > room:
        ranked = sorted(names[1:], key=lambda name: -_extra_digits(table.columns[name]))
        names = [names[0], *ranked[: room - 1]]
    texts, values, units = [], [], []
    for name in names:
        text, numbers = numerals.lenient(table, name, reading)
        texts.append(text)
        values.append(np.where(np.isfinite(numbers), numbers, np.nan))
        sample = text[:SAMPLE].filter(np.isfinite(numbers[:SAMPLE]))
        # Not the finest digit, which a single mean or a formula's 0.30000000000000004 would set.
        digits = np.sort(_last_digit(sample))
        units.append(digits[len(digits) // 4] if len(digits) else 1.0)
    by_row = np.reshape(values, (len(names), len(table.index))).T
    return Figures(names, texts, by_row, np.array(units), from_sheet=table.separator is None)


def rounding(count: Array) -> Array:
    """How many last digits a sum of `count` rounded values may lie from the unrounded sum.

    Each is off by at most 1/2, and the square root is 3.5 standard deviations of the whole.
    """
    return np.asarray(np.minimum(count / 2, np.sqrt(count)))


def _last_digit(text: Text) -> Array:
    parts = pc.extract_regex(text, DIGITS)
    decimals = np.asarray(pc.utf8_length(pc.struct_field(parts, "decimals")))
    exponent = pc.struct_field(parts, "exponent")
    exponent = pc.cast(pc.if_else(pc.equal(exponent, ""), "0", exponent), pa.float64())
    return np.asarray(10.0 ** (np.asarray(exponent) - decimals))


def _extra_digits(cells: Text) -> int:
    """How much longer the last cell's whole part is than the first cell's."""
    top, last = (re.sub("[.,][0-9]*$|[^0-9]", "", cells[row].as_py()) for row in (0, -1))
    return len(last) - len(top)


def _step(values: Array, unit: float) -> float:
    """The spacing of the grid that `values` lie on: 50 for 100, 150 and 300."""
    steps = np.round(values / unit)
    if not abs(steps).max() < 1 / FLOAT_ERROR:
        return unit
    return unit * max(int(np.gcd.reduce(steps.astype(np.int64))), 1)
