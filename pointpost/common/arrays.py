"""The names of the array types, and arithmetic on angles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Parameters = dict[str, Array]  # by variable, on the natural scale


def within_half_a_turn(angles: Array) -> Array:
    return np.asarray(angles - 2 * np.pi * np.round(angles / (2 * np.pi)))
