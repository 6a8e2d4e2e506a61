"""The one error that users are meant to see, and the checks that raise it."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real

NAMES_LISTED = 30  # more than this and the list hides the message


class InputError(ValueError):
    """Data, a setting or a name that cannot be used. The message names the cause."""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, listing the ones that do."""
    names = list(known)
    listed = ", ".join(names[:NAMES_LISTED]) + (", …" if len(names) > NAMES_LISTED else "")
    close = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"There is no {what} {name!r}.{hint} Known: {listed or 'none'}.")


def whole_number(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    """`value` as an int within the bounds."""
    if isinstance(value, bool) or not isinstance(value, Real) or float(value) % 1 != 0:
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    number = int(value) if isinstance(value, Integral) else int(float(value))
    if number < least:
        raise InputError(f"{name} must be at least {least}, not {number}.")
    if number > most:
        raise InputError(f"{name} is {number:,}, and the limit is {most:,}.")
    return number


def real_number(name: str, value: object, above: float = -math.inf) -> float:
    """`value` as a finite float greater than `above`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if float(value) <= above:
        raise InputError(f"{name} must be greater than {above:g}, not {float(value):g}.")
    return float(value)
