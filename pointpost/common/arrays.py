"""The names of the array types."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Parameters = dict[str, Array]  # by variable, on the natural scale
