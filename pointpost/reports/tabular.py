"""A DataFrame as an HTML table. Every cell is shown as plain text."""

import html
import math
import re
from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np
import pandas as pd

from pointpost.common.digits import BLANK, FIXED, number, to_place

NUMERIC = re.compile(r"[-−+<>≤≥ ]*[\d∞][-−+\d.,e%±×∞ ]*(to [-−\d.,e∞]+)?|–|")
THOUSANDS = re.compile(r"^(−?\d)(?=\d{3}\b)")
PROSE = 36  # characters; a column with longer cells wraps


def table(frame: pd.DataFrame, digits: int = 4, flagged: Iterable[bool] | None = None) -> str:
    """The index is shown if it has a name or holds labels. `flagged` rows are tinted."""
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    columns = [cells(frame.iloc[:, i].tolist(), digits) for i in range(frame.shape[1])]
    kinds = [_kind(column) for column in columns]
    titles = [" ".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in frame.columns]
    flags = [False] * len(frame) if flagged is None else list(flagged)

    def row(tag: str, texts: Iterable[str], flag: bool = False) -> str:
        pairs = zip(kinds, texts, strict=True)
        inner = "".join(f"<{tag}{kind}>{_lines(cell)}</{tag}>" for kind, cell in pairs)
        return f'<tr class="flagged">{inner}</tr>' if flag else f"<tr>{inner}</tr>"

    body = "\n".join(row("td", texts, flag) for flag, *texts in zip(flags, *columns, strict=True))
    return f"<table><thead>{row('th', titles)}</thead><tbody>{body}</tbody></table>"


def cells(values: list[object], digits: int = 4) -> list[str]:
    """Numbers of like size share their decimal places, and never get more than they need.

    If one number needs a power of ten, all get one, and each shows `digits` digits.
    """
    sizes = [abs(v) for v in values if isinstance(v, float) and math.isfinite(v) and v != 0]
    if any(math.floor(math.log10(size)) not in FIXED for size in sizes):
        return [_with_power(value, digits) for value in values]
    place = None
    if sizes and max(sizes) < 10**digits:
        finest = math.floor(math.log10(max(sizes))) - digits + 1
        enough = (p for p in range(0, finest - 1, -1) if _already_rounded(sizes, p))
        place = next(enough, finest if max(sizes) <= 100 * min(sizes) else None)
    texts = [_cell(value, digits, place) for value in values]
    if not any(isinstance(value, str) for value in values) and any("," in text for text in texts):
        return [THOUSANDS.sub(r"\1,", text) for text in texts]  # 1,000 beside 10,000
    return texts


def _with_power(value: object, digits: int) -> str:
    if not (isinstance(value, float) and math.isfinite(value) and value != 0):
        return _cell(value, digits, None)
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(power)}".replace("-", "−")


def _already_rounded(sizes: list[float], place: int) -> bool:
    return all(math.isclose(round(size, -place), size) for size in sizes)


def is_numeric(column: list[str]) -> bool:
    """Whether a column of `cells` is to be aligned on the right."""
    return all(NUMERIC.fullmatch(cell.partition("\n")[0]) for cell in column)


def _cell(value: object, digits: int, place: int | None) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return to_place(int(value), 0) if abs(int(value)) < 1e9 else f"{value:,}"
    if isinstance(value, Real):
        real = float(value)
        if place is not None:
            return to_place(real, place)
        return to_place(real, 0) if real % 1 == 0 and abs(real) < 1e9 else number(real, digits)
    return BLANK if value is None or value is pd.NA or value is pd.NaT else str(value)


def _lines(cell: str) -> str:
    """What follows a line break is set below, in small type."""
    first, _, rest = html.escape(cell).partition("\n")
    return f"{first}<small>{rest}</small>" if rest else first


def _kind(column: list[str]) -> str:
    if is_numeric(column):
        return ' class="number"'
    longest = max(len(line) for cell in column for line in cell.split("\n"))
    return ' class="prose"' if longest > PROSE else ""
