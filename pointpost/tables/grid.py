"""The cells of a text file or a sheet, before anything is known of their meaning."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import batched, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pointpost.common.arrays import Array
from pointpost.tables.table import Text, check_size

type Record = tuple[int, list[str]]  # a line's number and its cells

BATCH = 2_000  # rows held as Python strings at one time
MARGIN = 100  # rows above and below a table that do not count towards the limits


@dataclass
class Grid:
    """Rows of trimmed text, stored by column. Short rows are padded with ""."""

    source: str
    separator: str | None = None  # None for a sheet
    notes: list[str] = field(default_factory=list)
    caveat: str = ""  # on a guessed encoding
    height: int = 0
    blocks: list[tuple[list[Text], Array, Array]] = field(default_factory=list)

    @property
    def row_word(self) -> str:
        return "row" if self.separator is None else "line"

    def add_records(self, records: Iterable[Record]) -> None:
        """Append rows of any lengths."""
        for batch in batched(records, BATCH, strict=False):
            lines, rows = zip(*batch, strict=True)
            columns = [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")]
            self.add_block(columns, np.array(lines), np.array([len(row) for row in rows]))

    def add_block(self, columns: list[Text], lines: Array, lengths: Array) -> None:
        """Append rows, given by column, with the line and the number of cells of each."""
        self.blocks.append(([pc.utf8_trim_whitespace(c) for c in columns], lines, lengths))
        self.height += len(lines)
        check_size(self.source, self.height - MARGIN, self.width)

    @property
    def width(self) -> int:
        return max((len(columns) for columns, _, _ in self.blocks), default=0)

    @property
    def lines(self) -> Array:
        """The line on which each row starts."""
        return np.concatenate([lines for _, lines, _ in self.blocks])

    @property
    def lengths(self) -> Array:
        """The number of cells that each row was written with."""
        return np.concatenate([lengths for _, _, lengths in self.blocks])

    def column(self, position: int) -> Text:
        """One whole column."""
        return pa.chunked_array(
            columns[position] if position < len(columns) else pa.repeat("", len(lines))
            for columns, lines, _ in self.blocks
        )
