"""Numbers as text, with digits that stop where their error begins."""

import math

BLANK = "–"
MOST_DIGITS = 15  # all that a float holds
ROUNDING = 1e-7  # an error below this share of its value comes from arithmetic, not from chance
FIXED = range(-4, 9)  # the powers of ten that are written out in full


def number(value: float, digits: int = 4) -> str:
    """`value` to so many significant digits. A whole part under a billion is kept whole."""
    if value == 0 or not math.isfinite(value):
        return to_place(value, 0)
    place = _power(float(f"{value:.{digits - 1}e}")) - digits + 1
    return to_place(value, min(place, 0) if _power(value) in FIXED else place)


def within(value: float, error: float) -> str:
    """`value` down to the leading digit of `error`."""
    if not (math.isfinite(error) and error > 0):
        return number(value)
    return to_place(value, _power(error))


def plus_minus(value: float, error: float) -> str:
    """A value with its error, such as "0.31 ± 0.02"."""
    if not (math.isfinite(value) and math.isfinite(error) and error > ROUNDING * abs(value)):
        return number(value, 3)
    error = float(f"{error:.0e}")
    shown, spread = within(value, error), within(error, error)
    if "e" not in shown and error < 1 and abs(value) >= error:  # "0.00074 ± 0.00007", not 7e−5
        spread = f"{error:.{-_power(error)}f}"
    return f"{shown} ± {spread}"


def to_place(value: float, place: int) -> str:
    """`value` rounded to a multiple of 10 ** place."""
    if math.isnan(value):
        return BLANK
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if value == 0:
        return "0"
    place = max(place, _power(value) - MOST_DIGITS + 1)
    value = round(float(value), -place) + 0.0  # adding zero turns −0 into 0
    if value == 0:
        text = f"{0:.{-place}f}" if FIXED.start <= place < 0 else "0"
    elif _power(value) in FIXED:
        text = f"{value:{',' if abs(value) >= 10_000 else ''}.{max(-place, 0)}f}"
    else:
        mantissa, power = f"{value:.{max(_power(value) - place, 0)}e}".split("e")
        text = f"{mantissa}e{int(power)}"
    return text.replace("-", "−")


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 row", "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _power(value: float) -> int:
    return math.floor(math.log10(abs(value)))
