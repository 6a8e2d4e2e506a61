"""Named columns that remember where each row came from, so that errors can point at it."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pointpost.common import limits
from pointpost.common.arrays import Array
from pointpost.common.errors import InputError, unknown

type Text = Any  # a pyarrow array of trimmed strings, "" where a cell is empty

SHOWN = 60  # characters of a value in a message
LISTED = 5  # examples in a message
SAMPLE = 200  # rows from which a table's layout and a column's kind are judged
LONGEST_FOOTER = 20  # rows


@dataclass
class Table:
    """A table on its way from a source to `Rows`. Every step adds its sentences to `notes`."""

    source: str
    columns: dict[str, Any]  # `Text` from a file, otherwise an array or a Series
    index: pd.Index  # what the user calls each row
    row_word: str = "row with index"
    notes: list[str] = field(default_factory=list)
    repeated: frozenset[str] = frozenset()  # names that several columns share
    named: bool = True  # False where the source gave no column names
    separator: str | None = None  # of a text file
    has_nulls: bool = True  # False where a missing label can only be spelled out, as NA
    dropped: int = 0
    caveat: str = ""  # on a guessed encoding, for the errors that a wrong guess would explain

    def find(self, wanted: object) -> str:
        """The column called `wanted`, exactly or else ignoring case and spaces."""
        text = str(wanted)
        matches = [text] if text in self.columns else self._like(text)
        if not matches:
            raise self._error(f"{self.source}: {unknown('column', text, self.columns)}")
        if len(matches) > 1:
            raise InputError(f"{self.source}: {text!r} could be any of {listed(matches)}.")
        if matches[0] in self.repeated:
            raise InputError(
                f"{self.source}: several columns are named {matches[0]!r}. Give each its own name."
            )
        return matches[0]

    def _like(self, text: str) -> list[str]:
        return [name for name in self.columns if folded(name) == folded(text)]

    def row(self, position: int) -> str:
        """A row as the user sees it: "line 7"."""
        return f"{self.row_word} {self.index[position]}"

    def error(self, name: str, problem: str, position: int | None = None) -> InputError:
        """The error for a column, or for one of its cells."""
        row = "" if position is None else f", {self.row(position)}"
        return self._error(f"{self.source}, column {name!r}{row}: {problem}")

    def _error(self, message: str) -> InputError:
        if self.caveat and not message.isascii():
            message += f" {self.caveat}"
        return InputError(message)


def by_name(names: Sequence[str], columns: Sequence[Any]) -> tuple[dict[str, Any], frozenset[str]]:
    """The columns under their names, and the names used more than once."""
    named: dict[str, Any] = {}
    repeated = set()
    for name, column in zip(names, columns, strict=True):
        if name in named:
            repeated.add(name)
        named[name] = column
    return named, frozenset(repeated)


def default_names(count: int) -> list[str]:
    """Names for columns that came without any."""
    return ["y"] if count == 1 else [f"x{number}" for number in range(1, count + 1)]


def check_size(source: str, rows: int, columns: int, *, used: bool = False) -> None:
    """Refuse a table past the limits. The limit on columns counts only those `used`."""
    for what, count, limit in (
        ("rows", rows, limits.ROWS),
        ("columns", columns if used else 0, limits.COLUMNS),
        ("cells", rows * columns, limits.CELLS),
    ):
        if count > limit:
            raise InputError(f"{source} has {count:,} {what} or more; the limit is {limit:,}.")


def tidy(text: str) -> str:
    """`text` with single spaces, composed accents and no invisible padding."""
    visible = text.replace("\0", "").replace("\ufeff", "").replace("\u200b", "")
    return " ".join(unicodedata.normalize("NFC", visible).split())


def folded(text: str) -> str:
    """What is left of `text` when case, spacing and letter width are ignored."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def label_key(label: object) -> str:
    """What the spellings of one label have in common: "Yes", " yes" and "YES." share it."""
    return folded(str(label)).removesuffix(".")


def shown(value: object) -> str:
    """A value in a message: text in quotes, a whole number without its ".0"."""
    if not isinstance(value, str):
        return str(value).removesuffix(".0")
    return repr(value if len(value) <= SHOWN else f"{value[:SHOWN]}…")


def listed(values: Sequence[object] | Array) -> str:
    """The first few of `values`."""
    text = ", ".join(map(shown, values[:LISTED]))
    return text if len(values) <= LISTED else f"{text}, …"


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 row", "2 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def first(mask: Array) -> int:
    """The position of the first True."""
    return int(np.argmax(mask))
