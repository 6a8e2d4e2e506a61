"""The names of the array types, arithmetic on angles, and the finding of repeated rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Parameters = dict[str, Array]  # by variable, on the natural scale

GLANCE = 256  # rows that show whether a column's values repeat


def within_half_a_turn(angles: Array) -> Array:
    return np.asarray(angles - 2 * np.pi * np.round(angles / (2 * np.pi)))


def distinct_rows(columns: Sequence[Array]) -> tuple[Array, Array] | None:
    """The rows' sorted order, and where in it each distinct row begins.

    None if a glance shows a column of measurements, whose values seldom repeat.
    """
    for column in columns:
        seen = column[:GLANCE]
        if seen.dtype.kind == "f" and (seen % 1).any() and len(set(seen.tolist())) > GLANCE / 2:
            return None
    order = np.lexsort(columns)
    is_first = np.arange(len(order)) == 0
    for column in columns:
        ordered = column[order]
        is_first[1:] |= ordered[1:] != ordered[:-1]
    return order, np.flatnonzero(is_first)
