"""Fields for a lesson's settings, each with the check that its values must pass."""

import math
from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

from pointpost.common.errors import InputError, real_number, unknown, whole_number


def setting(default: Any, check: Callable[[str, Any], Any]) -> Any:
    """A field whose values go through `check(name, value)`. None means "follow the data"."""
    return field(default=default, metadata={"check": check})


def real(default: float | None = None, *, above: float = -math.inf, each: bool = False) -> Any:
    """A number. With `each`, one for every column is allowed too."""

    def check(name: str, value: Any) -> float | tuple[float, ...]:
        if each and np.ndim(value) == 1:
            return tuple(real_number(name, entry, above) for entry in value)
        return real_number(name, value, above)

    return setting(default, check)


def positive(default: float | None = None, *, each: bool = False) -> Any:
    return real(default, above=0, each=each)


def at_least_one(default: float) -> Any:
    """A prior count. Below 1 the density is infinite at an edge, and there would be no MAP."""

    def check(name: str, value: Any) -> float:
        if real_number(name, value) < 1:
            raise InputError(f"{name} must be at least 1 for the MAP to exist, not {value:g}.")
        return float(value)

    return setting(default, check)


def count(default: int, most: int, least: int = 1) -> Any:
    return setting(default, lambda name, value: whole_number(name, value, least, most))


def flag(default: bool) -> Any:
    def check(name: str, value: Any) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be true or false, not {value!r}.")
        return bool(value)

    return setting(default, check)


def choice(default: str, *others: str) -> Any:
    def check(name: str, value: Any) -> str:
        if value not in (default, *others):
            raise unknown(name, value, (default, *others))
        return str(value)

    return setting(default, check)


def matrix() -> Any:
    """A number, a list of numbers, or a list of such lists."""

    def check(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple | np.ndarray):
            entries = tuple(check(name, entry) for entry in value)
            if len({np.shape(entry) for entry in entries}) > 1:
                raise InputError(f"The rows of {name} differ in length.")
            return entries
        return real_number(name, value)

    return setting(None, check)
