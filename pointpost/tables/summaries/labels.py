"""What the labels say of each row: whether it stands out, and which group it follows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pointpost.common.arrays import Array
from pointpost.tables import numerals
from pointpost.tables.summaries.figures import Figures
from pointpost.tables.summaries.words import ANY_WORD
from pointpost.tables.table import SAMPLE, Table, Text

LABEL_COLUMNS = 5  # a summary's label stands among the first columns of text


@dataclass
class Labels:
    """Masks over the rows, and the labels that may name a statistic."""

    free: Array  # a label is blank or the row's own, or the table has no labels
    odd: Array  # a label is blank where most are filled, or its own where most repeat
    unusual: Array  # odd, or less so: a gap in a first column of numbers, or a label between groups
    groups: list[Array]  # the codes of each column whose labels repeat
    worded: pd.Series  # by row, the labels that hold a word such as "total"
    first: Text | None  # the first column of labels

    def starts(self, aside: Array) -> list[Array]:
        """Where a summary's rows could start, for each row that they could end on.

        That is the top, the row after the last one set `aside`, and the top of the row's group.
        """
        rows = np.flatnonzero(~aside)
        breaks = [np.diff(rows, prepend=0) > 1]
        breaks += [np.diff(codes[rows], prepend=-1) != 0 for codes in self.groups]
        starts = [np.zeros(len(aside), int)]
        for is_first in filter(np.any, breaks):
            start = np.zeros(len(aside), int)
            start[rows[is_first]] = rows[is_first]
            starts.append(np.maximum.accumulate(start))
        return starts


def read_labels(table: Table, names: list[str], figures: Figures) -> Labels:
    """The labels in the text columns `names`, and any words among the figures."""
    height = len(table.index)
    columns = [table.columns[name] for name in names[:LABEL_COLUMNS]]
    free, odd, unusual = (np.zeros(height, bool) for _ in range(3))
    groups, worded = [], []
    for cells in columns:
        blank = np.asarray(pc.equal(cells, ""))
        if 2 * blank.sum() < height:
            odd |= blank
        if len(pc.unique(cells[:SAMPLE])) == SAMPLE:  # names, which are slow to count
            free[:] = True
            worded.append(_worded(cells, np.arange(height)))
            continue
        encoded = pc.dictionary_encode(cells.combine_chunks())
        codes = np.asarray(encoded.indices)
        own = np.bincount(codes)[codes] == 1
        free |= blank | own
        if 2 * (blank | own).sum() < height:
            odd |= own
            groups.append(codes)
            unusual |= _between_groups(codes)
        rows = np.flatnonzero(numerals.matches(encoded.dictionary, ANY_WORD)[codes])
        worded.append(pd.Series(cells.take(rows).to_pandas().array, rows))
    for name, values in zip(figures.names, figures.values.T, strict=True):
        rows = np.flatnonzero(np.isnan(values))
        cells = table.columns[name].take(rows)
        odd[rows[~numerals.gaps(cells)]] = True
        worded.append(_worded(cells, rows))
        if name == next(iter(table.columns)):
            unusual[rows] = True
    unusual |= odd
    free |= unusual | (not columns)
    words = pd.concat(worded)
    words = words[~words.index.duplicated()].sort_index()
    return Labels(free, odd, unusual, groups, words, columns[0] if columns else None)


def _between_groups(codes: Array) -> Array:
    """In a column sorted into groups, the rows of any label that never follows itself."""
    follows = np.diff(codes, prepend=-1) == 0
    is_sorted = 2 * follows.sum() > len(codes)
    return np.asarray(is_sorted & (np.bincount(codes, follows) == 0)[codes])


def _worded(cells: Text, rows: Array) -> pd.Series:
    found = numerals.matches(cells, ANY_WORD)
    return pd.Series(cells.filter(found).to_pandas().array, rows[found])
