"""How people spell numbers, gaps, dates and outcomes.

The patterns are plain enough for both `re` and pyarrow.
"""

import re

GROUPING = " \u00a0\u202f\u2009'’"  # between thousands, whatever the decimal mark
MINUS = "−–"


def _number(mark: str, thousands: str) -> str:
    groups = f"[1-9][0-9]{{0,2}}(?:[{thousands}{GROUPING}][0-9]{{3}})+"
    lakhs = f"[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}}"
    digits = f"(?:(?:[0-9]+|{groups}|{lakhs})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return f"^[-+{MINUS}]?(?:{digits}(?:[eE][-+{MINUS}]?[0-9]+)?|(?i:inf|infinity))$"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}  # by decimal mark
EITHER_NUMBER = "|".join(NUMBER.values())

# Meant as a number, though not one that can be read: 12%, $5, (3.5), <0.1, 4-.
NUMBER_LIKE = (
    f"{EITHER_NUMBER}|^[-+(<>~≈≤≥$€£¥ ]*[.,]?[0-9][0-9.,{GROUPING}]*[-%‰°$€£¥)*{GROUPING}]*$"
)

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    "^(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}(?:[ T].*)?"
    f"|[0-9]{{1,2}}[-. ]+{_MONTH}[-., ]+[0-9]{{2,4}}|{_MONTH}[. ]+[0-9]{{1,2}},? [0-9]{{4}}"
    "|(?:-?[0-9]+ days?,? )?[0-9]{1,2}:[0-9]{2}(?::[0-9.]+)?(?: ?[AP]M)?)$"
)

# "None" and "-" are often real labels, so only among numbers do they stand for a gap.
MISSING_LABELS = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
MISSING_NUMBERS = frozenset(
    {label.lower() for label in MISSING_LABELS} | {"", "none", "n.a.", ".", "-", "–", "—", "?"}
)

# The word for 0, then the word for 1.
OUTCOMES = (
    ("no", "yes"),
    ("n", "y"),
    ("false", "true"),
    ("f", "t"),
    ("tails", "heads"),
    ("tail", "head"),
    ("t", "h"),
    ("failure", "success"),
    ("fail", "pass"),
    ("failed", "passed"),
    ("loss", "win"),
    ("lose", "win"),
    ("lost", "won"),
    ("miss", "hit"),
    ("negative", "positive"),
    ("absent", "present"),
    ("off", "on"),
    ("incorrect", "correct"),
    ("nein", "ja"),
    ("falsch", "wahr"),
    ("non", "oui"),
    ("faux", "vrai"),
)

_EITHER_NUMBER = re.compile(EITHER_NUMBER)


def is_number(cell: str) -> bool:
    """Whether `cell` is a number under either decimal mark."""
    return _EITHER_NUMBER.match(cell) is not None


def is_word(cell: str) -> bool:
    """Whether `cell` is neither a number nor a gap among numbers."""
    return cell.lower() not in MISSING_NUMBERS and not is_number(cell)


def cell_text(value: object, decimal: str | None) -> str:
    """A cell of a sheet or of a mixed column as text that reads back as the same value."""
    if not isinstance(value, float):
        return str(value).strip()
    text = repr(float(value)).removesuffix(".0")
    if re.search(r"\.\d{3}$", text):
        text += "0"  # 1.2340 cannot be taken for thousands
    return text.replace(".", decimal or ".")
