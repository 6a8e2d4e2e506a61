"""Rows whose label names a statistic, checked against the rows that they would summarise."""

import numpy as np
import pandas as pd
import pyarrow as pa

from pointpost.common.arrays import Array
from pointpost.tables.numerals import matches
from pointpost.tables.summaries.figures import FLOAT_ERROR, Figures, rounding
from pointpost.tables.summaries.labels import Labels
from pointpost.tables.summaries.words import SHORT_WORDS, SUBTOTAL, TOTAL, WORDS, alone, within
from pointpost.tables.table import SAMPLE

# The chance that a row of data agrees with its label by coincidence, below which ...
TELLING = 0.2  # ... it counts in favour of a label that several rows bear
UNLIKELY = 0.005  # ... even SD among state codes is a summary

RATINGS = "excellent|good|fair|poor|bad|high|low|average"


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
        claims["chance"] = _coincidence(figures, labels, claims, known)
        claims["proven"] = _proven(claims)
        claims = claims[claims["proven"] | claims["announces"] | _always_add_up(claims)].copy()
    agrees = claims["chance"].notna() & (claims["proven"] | claims["announces"])
    if _could_be_names(labels, claims):
        agrees[:] = False
    sure[claims.index[agrees]] = True
    doubtful[claims.index[~agrees]] = True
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
    return pd.DataFrame({**claims, "own": own, "plain": plain, "announces": announces}, rows)


def _proven(claims: pd.DataFrame) -> pd.Series:
    """The rows whose label is borne out. "Average" as a rating agrees now and then, by chance."""
    agrees = claims["chance"].notna()
    telling = claims["chance"] < TELLING
    usually = telling.groupby(claims["label"]).transform("mean") >= 0.5
    jointly = claims["chance"].groupby(claims["label"]).transform("prod") < UNLIKELY
    proven = (claims["own"] & agrees) | (usually & jointly & (agrees | ~claims["short"]))
    # Where each group has its mean, the last group has one too.
    closing = claims["statistic"][claims["footer"] & (agrees | claims["announces"])]
    expected = claims["statistic"].isin(["sum", *closing.unique()])
    return proven & expected


def _always_add_up(claims: pd.DataFrame) -> pd.Series:
    """The rows of a label such as Total that is a sum each time, however small the numbers."""
    sums = claims["chance"].notna() & (claims["statistic"] == "sum")
    return sums.groupby(claims["label"]).transform("all")


def _coincidence(figures: Figures, labels: Labels, claims: pd.DataFrame, known: Array) -> Array:
    """For each row that holds its statistic, the chance that data would. NaN for the others."""
    rows = claims.index.to_numpy()
    aside = known.copy()
    aside[rows] = True
    close = _agreement(figures, labels, claims, aside)
    chance = np.where(close.any(axis=1), 1.0, np.nan)
    for column, unit in enumerate(figures.units(rows).T):
        hits = close[:, column]
        chance[hits] *= figures.chance(column, rows[hits], unit[hits], ~aside)
        chance[hits] *= np.minimum(unit[hits] / figures.unit[column], 1)  # each extra digit
    return chance


def _agreement(figures: Figures, labels: Labels, claims: pd.DataFrame, aside: Array) -> Array:
    """The cells that hold their row's statistic: of the table, the rows above, or their group."""
    agreement = np.zeros(figures.values.shape, bool)
    data = pd.DataFrame(figures.values[~aside])
    for start in labels.starts(aside):
        groups = data.groupby(start[~aside])
        unsettled = claims[~agreement[claims.index].any(axis=1)]
        for statistic, claimed in unsettled.groupby("statistic"):
            rows = claimed.index.to_numpy()
            size = groups.size().reindex(start[rows]).to_numpy()
            written = figures.values[rows]
            tolerance = _tolerance(figures, rows, size, str(statistic))
            close = np.zeros(written.shape, bool)
            for result in _results(groups, str(statistic)):
                close |= abs(result.reindex(start[rows]).to_numpy() - written) <= tolerance
            holds = _enough(close, written, str(statistic))
            # To repeat one row tells little, unless the label is plain or sums longer groups too.
            longer = claimed["label"].isin(claimed["label"][holds & (size > 1)])
            holds &= (longer | (claimed["own"] & claimed["plain"])).to_numpy()
            agreement[rows[holds]] = close[holds]
    return agreement[claims.index]


def _tolerance(figures: Figures, rows: Array, size: Array, statistic: str) -> Array:
    """What rounding allows: that of each cell, and that of the `size` values behind it."""
    own = figures.units(rows) / 2 + FLOAT_ERROR * abs(figures.values[rows])
    unit = np.where(figures.unit < 1, figures.unit, 0)  # whole numbers count as exact
    if statistic == "count":
        return np.asarray(own)
    if statistic == "sum":
        return np.asarray(own + unit * rounding(size)[:, None])
    return np.asarray(own + unit / 2)


def _results(groups: pd.api.typing.DataFrameGroupBy, statistic: str) -> list[pd.DataFrame]:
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


def _could_be_names(labels: Labels, claims: pd.DataFrame) -> bool:
    """Whether SD, Max or Average looks like the labels above, and could well agree by chance."""
    if labels.first is None or claims.empty or not claims["chance"].min() > UNLIKELY:
        return False
    written = labels.worded[claims.index]
    label = written.iloc[0]
    if claims["short"].all() and written.str.isupper().all():
        alike = f"^[A-Z]{{{len(label)}}}$"
    elif list(written) in (["Min"], ["Max"]) and not labels.odd[claims.index[0]]:
        alike = r"^\p{Lu}\p{Ll}+$"
    elif (written.str.lower() == "average").all():
        alike = within(RATINGS)
    else:
        return False
    return bool(matches(labels.first[:SAMPLE], alike).all())
