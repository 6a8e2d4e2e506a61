"""The words with which people label a summary row."""

# These announce a summary wherever they stand: a subtotal even if its label is repeated.
SUBTOTAL = "sub-? ?totals?|sous-total|zwischensumme"
TOTAL = (
    "(?:sub-? ?|grand)?total(?:s|e|es|i|t)?|totaux|(?:sub)?totaal|(?:zwischen|gesamt)?summe"
    "|(?:ins)?gesamt|gesamtergebnis|razem|ogółem|celkem|összesen|yhteensä|toplam|итого|всего"
    "|合計|合计|总计|總計|小計|小计|합계"
)

# By pandas' name for the statistic. These may be part of a longer label, as in "North Average".
WORDS = {
    "sum": f"{TOTAL}|sums?|suma|summa|somme|somma|soma",
    "std": r"std\.? ?(?:dev(?:iation)?)?|st\.? ?dev|standard deviation|standardabweichung",
    "sem": "standard error",
    "var": "variance",
    "mean": "means?|averages?|avg|mittelwert|durchschnitt|moyenne|promedio|gemiddelde|średnia",
    "median": "median|mediana|médiane",
    "count": "count|anzahl",
    "min": "minimum",
    "max": "maximum",
}

# These must be the whole label, and are as likely to be a state, a compass point or a person.
SHORT_WORDS = {
    "std": r"s\.?d",
    "sem": r"s\.?e|sem|std\.? ?err(?:or)?",
    "var": "var",
    "count": "n",
    "min": "min",
    "max": "max",
}


def within(words: str) -> str:
    """A pattern for labels that hold one of `words`."""
    return rf"(?i)(?:^|\PL)(?:{words})(?:$|\PL)"


def alone(words: str) -> str:
    """A pattern for labels that are one of `words`, but for punctuation or a bracketed remark."""
    return rf"(?i)^[^\pL\pN]*(?:grand |overall )?(?:{words})[^\pL\pN]*(?:\(.*\))?:?$"


ANY_WORD = f"{within('|'.join(WORDS.values()))}|{alone('|'.join(SHORT_WORDS.values()))}"
