"""Declaring a lesson's settings, each with the check that its values must pass."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError, real_number, unknown, whole_number

type Columns = tuple[str, ...]


@dataclass(frozen=True)
class Setting:
    """A `default` of None means "follow the data".

    A setting with `as_array(name, value, columns)` is a number of the model, and can change
    without compiling it again. Any other shapes the model itself.
    """

    default: Any
    check: Callable[[str, Any], Any]
    as_array: Callable[[str, Any, Columns], Array] | None = None

    def checked(self, name: str, value: Any) -> Any:
        if value is None and self.default is None:
            return None
        return self.check(name, value)


def real(default: float | None = None, *, above: float = -math.inf, each: bool = False) -> Setting:
    """A number. With `each`, the model gets one for every column, and the user may give as many."""

    def check(name: str, value: Any) -> float | tuple[float, ...]:
        if each and np.ndim(value) == 1:
            return tuple(real_number(name, entry, above) for entry in value)
        return real_number(name, value, above)

    return Setting(default, check, by_column if each else as_it_is)


def positive(default: float | None = None, *, each: bool = False) -> Setting:
    return real(default, above=0, each=each)


def at_least_one(default: float) -> Setting:
    """A prior count. Below 1 the density is infinite at an edge, and there would be no MAP."""

    def check(name: str, value: Any) -> float:
        if real_number(name, value) < 1:
            raise InputError(f"{name} must be at least 1 for the MAP to exist, not {value:g}.")
        return float(value)

    return Setting(default, check, as_it_is)


def count(default: int, most: int) -> Setting:
    return Setting(default, lambda name, value: whole_number(name, value, most=most))


def flag(default: bool) -> Setting:
    def check(name: str, value: Any) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be true or false, not {value!r}.")
        return bool(value)

    return Setting(default, check)


def choice(default: str, *others: str) -> Setting:
    def check(name: str, value: Any) -> str:
        if value not in (default, *others):
            raise unknown(name, value, (default, *others))
        return str(value)

    return Setting(default, check)


def matrix(as_array: Callable[[str, Any, Columns], Array]) -> Setting:
    """A number, a list of numbers, or a list of such lists."""

    def check(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple | np.ndarray):
            entries = tuple(check(name, entry) for entry in value)
            if len({np.shape(entry) for entry in entries}) > 1:
                raise InputError(f"The rows of {name} differ in length.")
            return entries
        return real_number(name, value)

    return Setting(None, check, as_array)


def as_it_is(name: str, value: Any, columns: Columns) -> Any:
    return np.float64(value)


def by_column(name: str, value: Any, columns: Columns) -> Array:
    if np.ndim(value) and len(value) != len(columns):
        raise InputError(
            f"{name} has {len(value)} values, for {len(columns)} columns: {', '.join(columns)}."
        )
    return np.full(len(columns), value, dtype=float)
