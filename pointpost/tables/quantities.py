"""Numbers written with a unit or a currency, which must not pass for labels."""

import re

import numpy as np
import pyarrow.compute as pc

from pointpost.common.arrays import Array
from pointpost.tables.numerals import gaps, matches
from pointpost.tables.spelling import GROUPING, MINUS
from pointpost.tables.table import Table, Text, first, shown

# Of the distinct cells. "Placebo" beside "5 mg" and "10 mg" names the arms of a trial.
QUANTITY_SHARE = 0.8

SPACE = r"[\s\p{Zs}]"
AMOUNT = f"[-+{MINUS}]?[.,]?[0-9](?:[0-9.,{GROUPING}]*[0-9])?(?:[eE][-+]?[0-9]+)?(?:[.,]-)?"
CURRENCY = (
    r"[A-Z]{0,3}\p{Sc}|(?i:USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|SEK|NOK|DKK|ISK|PLN|CZK|HUF"
    "|RON|BGN|RUB|UAH|TRY|BRL|MXN|ARS|CLP|ZAR|NGN|KES|EGP|AED|SAR|ILS|KRW|HKD|SGD|TWD|THB|IDR|MYR"
    "|PHP|VND|PKR|BTC|zł|zl|kr|Kč|SFr|lei|руб|грн|лв)|Rs|Rp|Ft|Fr|TL|RM|円|元|원"
)
UNIT = (
    "[kcdmµμunp]?(?:g|m|l|L|s|mol)|(?i:kgs?|km|cm|mm|mg|ml|lbs?|oz|ft|in|mi|yd|ha|gal|hrs?|mins?"
    "|secs?|yrs?|mph|kph|bpm|rpm|ppm|mmHg|psi|bar|k?cal|[kmg]?Hz|[kmg]?Wh|[kmgt]B|pcs|bn|IU"
    "|(?:second|minute|hour|day|week|month|year|gram|kilo|mile|tonne)s?)"
    "|[kmM]?[WVJ]|[hkM]?Pa|[mµμn]M|[hktKM]|[°º] ?[CF]|[℃℉㎡%]|[кмс]?[гмл]"
)
SIGNED = f"^[-+{MINUS}(<>~≈≤≥ ]*"
QUANTITY = "|".join(
    [
        rf"{SIGNED}{AMOUNT}{SPACE}*(?:{UNIT}|{CURRENCY})[23²³]?(?:/\pL+[23²³]?)?[.)]?$",
        rf"{SIGNED}(?:{CURRENCY})\.?{SPACE}*{AMOUNT}{SPACE}*(?i:k|m|bn|million|billion)?\)?$",
        rf"{SIGNED}{AMOUNT}{SPACE}*(?:[kKmM]|bn){SPACE}*(?:{CURRENCY})$",
        rf"^(?:[A-Z]{{3}}|R){SPACE}*{AMOUNT}[.,][0-9]{{2}}$",  # any currency, if it has cents
    ]
)

# Any other words are a unit if they follow every number. 3G, 4a and 5th are names, though.
ANY_UNIT = rf"{SIGNED}{AMOUNT}(?P<unit>{SPACE}+[^0-9]+[23]?|[^\s0-9]+)$"
DECADE = "^(?:1[0-9]|20)[0-9]0s$"
NAME = re.compile(r"[A-Za-z]|[A-Z]{2}|[-+.ºª°].*|(?:st|nd|rd|th|er|re|[eè]me)\b.*")


def refuse_quantities(table: Table, name: str, text: Text) -> None:
    """Refuse a column of cells such as "30 kg" or "USD 30"."""
    distinct = pc.unique(text)
    distinct = distinct.filter(~gaps(distinct))
    found = matches(distinct, QUANTITY) | _share_a_unit(distinct)
    found &= ~matches(distinct, DECADE)
    numbers = matches(distinct, f"^{AMOUNT}$")
    if found.any() and (found | numbers).mean() >= QUANTITY_SHARE:
        value = distinct[first(found)].as_py()
        raise table.error(
            name,
            f"{shown(value)} is not a number. Remove the unit or currency from the cells. "
            "If they are labels, start each with a word, or give the column pandas' category type.",
            pc.index(text, value).as_py(),
        )


def _share_a_unit(cells: Text) -> Array:
    """Which cells are a number with the most common ending, if several are."""
    endings = pc.struct_field(pc.extract_regex(cells, ANY_UNIT), "unit").to_pandas()
    units = endings.str.strip().str.lower().str.removesuffix("s")
    counts = units.value_counts()
    if counts.empty or counts.iloc[0] < 2:
        return np.zeros(len(cells), bool)
    found = (units == counts.index[0]).to_numpy(bool)
    has_fractions = matches(cells.filter(found), "[0-9][.,][0-9]").any()
    if NAME.fullmatch(endings[first(found)]) and not has_fractions:
        return np.zeros(len(cells), bool)
    return found
