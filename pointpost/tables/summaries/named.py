"""Rows whose label names a statistic, checked against the rows that they would summarise."""

import numpy as np
import pandas as pd
import pyarrow as pa

from pointpost.core.data import Array
from pointpost.tables.numerals import matches
from pointpost.tables.summaries.figures import FLOAT_ERROR, Figures, rounding
from pointpost.tables.summaries.labels import Labels
from pointpost.tables.summaries.words import SHORT_WORDS, SUBTOTAL, TOTAL, WORDS, alone, within
from pointpost.tables.table import SAMPLE

UNLIKELY = 0.005  # a chance of agreement below which even SD among state codes is a summary


def find_named(figures: Figures, labels: Labels, known: Array) -> tuple[Array, Array]:
    """Two masks: the rows where label and arithmetic agree, and those left in doubt.

    `known` marks the summaries that were found by other means.
    """
    sure, doubtful = np.zeros_like(known), np.zeros_like(known)
    if labels.worded.empty:
        return sure, doubtful
    claims = _claims(figures, labels, known)
    # "SD" may be data, and so part of the total below it. A second round counts it in.
    for _ in range(2):
        agrees = _agrees(figures, labels, claims, known)
        claims = claims.assign(agrees=agrees)[_credible(claims, agrees)]
    sure[claims.index[claims["agrees"]]] = True
    doubtful[claims.index[~claims["agrees"]]] = True
    if len(claims) == 1 and sure.any() and _could_be_a_name(figures, labels, claims):
        return doubtful, sure
    return sure, doubtful


def _claims(figures: Figures, labels: Labels, known: Array) -> pd.DataFrame:
    """By row: the label, its statistic, and how plainly it announces a summary."""
    rows = labels.worded.index.to_numpy()
    codes, distinct = pd.factorize(labels.worded)
    text = pa.array(distinct, pa.string())

    def fits(pattern: str) -> Array:
        return np.asarray(matches(text, pattern)[codes])

    shorts = [fits(alone(words)) for words in SHORT_WORDS.values()]
    longs = [fits(within(words)) for words in WORDS.values()]
    statistic = np.select([*shorts, *longs], [*SHORT_WORDS, *WORDS], "")
    short = np.any(shorts, axis=0)

    filled = figures.filled
    ordinary = filled & ~known
    ordinary[rows] = False
    footer = rows > np.flatnonzero(ordinary).max(initial=-1)
    if not filled.any():
        footer = rows == len(filled) - 1
    own = np.bincount(codes)[codes] == 1
    plain = fits(alone("|".join(WORDS.values()))) | labels.odd[rows]
    announces = own & fits(within(TOTAL)) & (plain | footer)
    announces |= fits(alone(SUBTOTAL))
    announces |= own & ~short & plain & footer & filled[rows]
    # Once the footer has begun, SD is no longer a state.
    announces |= np.maximum.accumulate(announces & footer)
    claims = {"label": codes, "statistic": statistic, "short": short, "footer": footer}
    return pd.DataFrame({**claims, "announces": announces, "plain": own & plain}, rows)


def _credible(claims: pd.DataFrame, agrees: Array) -> Array:
    """Which rows are not plain data. "Average" as a rating agrees now and then, by chance."""
    usually = pd.Series(agrees, claims.index).groupby(claims["label"]).transform("mean") >= 0.5
    # Where each group has its mean, the last group has one too.
    closing = claims["statistic"][claims["footer"] & (agrees | claims["announces"])]
    expected = claims["statistic"].isin(["sum", *closing.unique()])
    expected &= agrees | ~claims["short"]
    return np.asarray(claims["announces"] | (expected & usually))


def _agrees(figures: Figures, labels: Labels, claims: pd.DataFrame, known: Array) -> Array:
    """Whether each row holds its statistic: of the table, of the rows above, or of its group."""
    aside = known.copy()
    aside[claims.index] = True
    agrees = np.zeros(len(aside), bool)
    if claims.empty or aside.all():
        return agrees[claims.index]
    data = pd.DataFrame(figures.values[~aside])
    for start in labels.starts(aside):
        groups = data.groupby(start[~aside])
        for statistic, claimed in claims[~agrees[claims.index]].groupby("statistic"):
            rows = claimed.index.to_numpy()
            size = groups.size().reindex(start[rows]).to_numpy()
            written = figures.values[rows]
            tolerance = _tolerance(figures, rows, size, str(statistic))
            close = np.zeros(written.shape, bool)
            for result in _results(groups, str(statistic)):
                close |= abs(result.reindex(start[rows]).to_numpy() - written) <= tolerance
            holds = _enough(close, written, str(statistic))
            # To repeat one row tells little, unless the label is plain or sums longer groups too.
            proven = claimed["label"].isin(claimed["label"][holds & (size > 1)])
            agrees[rows] = holds & (claimed["plain"] | proven)
    return agrees[claims.index]


def _tolerance(figures: Figures, rows: Array, size: Array, statistic: str) -> Array:
    """What rounding allows: that of each cell, and that of the `size` values behind it."""
    own = figures.units(rows) / 2 + FLOAT_ERROR * abs(figures.values[rows])
    unit = np.where(figures.unit < 1, figures.unit, 0)  # whole numbers count as exact
    if statistic == "count":
        return np.asarray(own)
    if statistic == "sum":
        return np.asarray(own + unit * rounding(size)[:, None])
    return np.asarray(own + unit / 2)


def _results(groups: "pd.api.typing.DataFrameGroupBy", statistic: str) -> list[pd.DataFrame]:
    """The values that people mean by `statistic`."""
    if statistic in ("std", "var"):
        return [groups.agg(statistic, ddof=ddof) for ddof in (0, 1)]
    if statistic == "count":
        return [groups.count(), groups.size().to_frame()]
    return [groups.agg(statistic)]


def _enough(close: Array, written: Array, statistic: str) -> Array:
    """Whether enough cells agree. A row of totals may hold averages too, as of prices."""
    agreeing, filled = close.sum(axis=1), (~np.isnan(written)).sum(axis=1)
    enough = 2 * agreeing > filled
    if statistic == "sum":
        enough |= (close & (written != 0)).any(axis=1)
    return np.asarray(enough)


def _could_be_a_name(figures: Figures, labels: Labels, claims: pd.DataFrame) -> bool:
    """Whether a lone SD or Max looks like the labels above, and could well agree by chance."""
    row = int(claims.index[0])
    label = labels.worded[row]
    if not claims["short"].all() or labels.first is None:
        return False
    if label.isupper():
        alike = f"^[A-Z]{{{len(label)}}}$"
    elif label in ("Min", "Max") and not labels.odd[row]:
        alike = r"^\p{Lu}\p{Ll}+$"
    else:
        return False
    rows, others = np.array([row]), np.arange(len(labels.odd)) != row
    widths = figures.units(rows).T
    chances = [figures.chance(at, rows, width, others) for at, width in enumerate(widths)]
    return bool(matches(labels.first[:SAMPLE], alike).all() and np.nanprod(chances) > UNLIKELY)
