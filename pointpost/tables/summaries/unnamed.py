"""Rows that add up the rows above them, under a label that does not say so.

Data adds up by coincidence too. So each match is weighed by how many such matches a table
of ordinary rows would be expected to show.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import comb

from pointpost.common.arrays import Array
from pointpost.tables.summaries.figures import FLOAT_ERROR, Figures, rounding
from pointpost.tables.summaries.labels import Labels

FEWEST_ROWS = 5  # shorter sums are too often a coincidence
FEWEST_TERMS = 2  # other than zero; with one, the row only repeats a value
ROUNDS = 3  # subtotals, then those that the first ones hid, then the grand total
LONGEST_CHAIN = 5  # subtotals followed one by one, each with a pass over the table
WEAKEST_LINK = 0.3  # expected coincidences above which a match adds too little to follow it
OUTSIZED = 1.5  # times the largest ordinary value, as a sum of positive values nearly always is

# Expected coincidences below which a row is named in an error. The more it looks like a total
# for other reasons, the less the arithmetic has to show.
SUSPECT = 0.001
SUSPECT_IF_OUTSIZED = 0.02
SUSPECT_IF_UNUSUAL = 0.05
SUSPECT_IF_BOTH = 0.2

# The same, below which a row whose label stands out is left out.
CERTAIN = 1e-6
CERTAIN_IF_OUTSIZED = 0.001


@dataclass(frozen=True)
class Matches:
    """The rows that are sums, the chance of each as a coincidence, and which are outsized."""

    rows: Array
    chance: Array
    outsized: Array


def find_unnamed(figures: Figures, labels: Labels, known: Array) -> tuple[Array, Array]:
    """Two masks: the rows that are surely sums, and those in doubt. `known` rows are no data."""
    unusual = labels.unusual & ~known
    # Suppose first that no unusual row is data, and then that each is until it is found out.
    found = _match(figures, labels, unusual, known | unusual)
    sure, doubtful = _weigh(found, figures, labels, known)
    for _ in range(ROUNDS):
        aside = known | sure
        found = _match(figures, labels, labels.free & ~aside, aside)
        more, suspect = _weigh(found, figures, labels, aside)
        sure |= more
        doubtful |= suspect
        if not more.any():
            break
    if sure.any():
        doubtful[_companions(figures, labels, known, sure)] = True
    else:
        doubtful[_chain(found, figures, labels, known)] = True
    return sure, doubtful & ~sure


def _weigh(found: Matches, figures: Figures, labels: Labels, known: Array) -> tuple[Array, Array]:
    """Masks of the matches that are sure, and of those that are at least suspect."""
    all_unusual = labels.unusual & ~known
    unusual = all_unusual[found.rows]
    trials = np.where(unusual, all_unusual.sum(), labels.free.sum())
    if 2 * unusual.sum() > all_unusual.sum():
        trials[unusual] = 1  # it is no coincidence if most unusual rows add up
    last = np.flatnonzero(figures.filled & ~known).max(initial=0)
    trials[found.rows == last] = 1  # where a total is expected
    expected = found.chance * trials
    suspect = np.select(
        [unusual & found.outsized, unusual, found.outsized],
        [SUSPECT_IF_BOTH, SUSPECT_IF_UNUSUAL, SUSPECT_IF_OUTSIZED],
        SUSPECT,
    )
    certain = np.where(found.outsized, CERTAIN_IF_OUTSIZED, CERTAIN)
    sure, doubtful = np.zeros_like(known), np.zeros_like(known)
    sure[found.rows] = labels.odd[found.rows] & (expected < certain)
    doubtful[found.rows] = expected < suspect
    return sure, doubtful


def _companions(figures: Figures, labels: Labels, known: Array, sure: Array) -> Array:
    """The unusual rows that `sure` totals cast doubt on.

    These are the sums of shorter groups, and a row such as a count that the total below omits.
    """
    rest = labels.unusual & ~known & ~sure
    short = _match(figures, labels, rest, known | labels.unusual, fewest=1).rows
    if 2 * len(short) < rest.sum():
        short = short[:0]
    below = sure & np.roll(rest, 1)
    including = _match(figures, labels, below, known | sure).rows
    return np.union1d(short, np.setdiff1d(np.flatnonzero(below), including) - 1)


def _chain(found: Matches, figures: Figures, labels: Labels, known: Array) -> list[int]:
    """Rows that each sum those since the one before, if together they are suspect.

    Subtotals resemble each other, so among rows that all have names no single one stands out.
    """
    aside, links, expected = known.copy(), [0], 1.0
    while len(found.rows) and len(links) <= LONGEST_CHAIN:
        row = int(found.rows[0])
        link = found.chance[0] * (row - links[-1])
        # A block that is simply repeated shows the same coincidence again.
        repeats = np.array_equal(figures.values[row], figures.values[links[-1]], equal_nan=True)
        if link > WEAKEST_LINK or repeats:
            break
        expected *= link
        links.append(row)
        if expected < SUSPECT:
            return links[1:]
        aside[row] = True
        below = np.arange(len(aside)) > row
        found = _match(figures, labels, labels.free & below & ~aside, aside)
    return []


def _match(
    figures: Figures, labels: Labels, tried: Array, aside: Array, fewest: int = FEWEST_ROWS
) -> Matches:
    """The rows `tried` that hold a sum of `fewest` or more rows above them."""
    rows = np.flatnonzero(tried)
    chance, outsized = np.full(len(rows), np.inf), np.zeros(len(rows), bool)
    if not len(rows):
        return Matches(rows, chance, outsized)
    starts = [start[np.maximum(rows - 1, 0)] for start in labels.starts(aside)]
    # A total may be printed with fewer digits. In the midst of a table, that is too weak a match.
    units = np.zeros((len(rows), len(figures.names)), order="F")
    coarse = labels.unusual[rows] | (rows == rows[-1])
    units[coarse] = figures.units(rows[coarse])
    for start in starts:
        agreeing, joint = np.zeros(len(rows), int), np.ones(len(rows))
        for column, values in enumerate(figures.values.T):
            unit = np.maximum(units[:, column], figures.unit[column])
            hits, width = _sums(values, aside, start, rows, unit, figures.unit[column], fewest)
            if not len(hits):
                continue
            ordinary = ~aside
            ordinary[rows[hits]] = False
            agreeing[hits] += 1
            joint[hits] *= figures.chance(column, rows[hits], width, ordinary)
            largest = np.fmax.reduce(abs(values[ordinary]), initial=0)
            outsized[hits] |= abs(values[rows[hits]]) >= OUTSIZED * largest
        hits = np.flatnonzero(agreeing)
        filled = (~np.isnan(figures.values[rows[hits]])).sum(axis=1)
        chance[hits] = np.fmin(chance[hits], joint[hits] * comb(filled, agreeing[hits]))
    found = np.isfinite(chance)
    return Matches(rows[found], chance[found], outsized[found])


def _sums(
    values: Array, aside: Array, start: Array, rows: Array, unit: Array, usual: float, fewest: int
) -> tuple[Array, Array]:
    """Which of `rows` hold the sum from `start` in one column, and the width of each match."""
    terms = np.where(aside | np.isnan(values), 0, values)
    written = values[rows]
    error = abs(_between(terms, start, rows) - written)
    noise = FLOAT_ERROR * abs(terms).sum()
    count = _between(~aside, start, rows)
    close = error <= unit / 2 + usual * rounding(count) + noise
    hits = np.flatnonzero(close & (count >= fewest))
    if len(hits):
        nonzero = _between(terms != 0, start[hits], rows[hits])
        # In a series such as 1, 2, 4, 8, every value is all but the sum of those before it.
        doubled = abs(written[hits] - 2 * terms[rows[hits] - 1]) <= usual
        doubled &= abs(written[hits] - 4 * terms[np.maximum(rows[hits] - 2, 0)]) <= 3 * usual
        hits = hits[(nonzero >= min(FEWEST_TERMS, fewest)) & ~doubled]
    return hits, unit[hits] + 2 * error[hits] + noise


def _between(terms: Array, start: Array, stop: Array) -> Array:
    """The sums of `terms[start:stop]`."""
    running = np.concatenate([[0], np.cumsum(terms)])
    return np.asarray(running[stop] - running[start])
