"""Whether labels that differ only in case are one label, as Red and RED, or two, as AA and Aa."""

import re
import unicodedata
from collections.abc import Collection

from pointpost.tables.spelling import OUTCOMES
from pointpost.tables.table import label_key

SHORTEST_WORD = 3  # letters; anything shorter is a code, unless it is among WORDS
LONGEST_CODE = 4  # letters; odd capitals in a longer word, as in McDonald, are only spelling
WORDS = {"ok", "up", "in", "of", "si", "sí"}
WORDS |= {word for pair in OUTCOMES for word in pair if len(word) > 1}
WORD = re.compile(r"[^\W\d_]+")
ALLELES = re.compile(r"(?i)(?:([a-z])/?\1+[/ ]?)+")  # Aa, A/a, AaBb
PAIRS = [{*pair} for pair in (*OUTCOMES, ("f", "m"))]


def are_genotypes(labels: Collection[str]) -> bool:
    """Whether all `labels` spell the same pairs of alleles, as AA, Aa and aa do."""
    keys = {label_key(label) for label in labels}
    return len(keys) == 1 and ALLELES.fullmatch(keys.pop()) is not None


def case_may_matter(spellings: Collection[str], keys: Collection[str]) -> bool:
    """Whether two `spellings` of one label differ in nothing but the case of a short code.

    `keys` are the `label_key`s of the whole column: y beside Y is a slip where the other is N.
    """
    if len(keys) == 2 and set(keys) in PAIRS:
        return False
    phrases = {tuple(WORD.findall(unicodedata.normalize("NFKC", label))) for label in spellings}
    codes = {word.casefold() for phrase in phrases for word in phrase if _is_code(word)}
    rest = {tuple(word for word in phrase if word.casefold() not in codes) for phrase in phrases}
    return len(rest) < len(phrases)


def _is_code(word: str) -> bool:
    if word.casefold() in WORDS:
        return False
    if len(word) < SHORTEST_WORD or ALLELES.fullmatch(word):
        return True
    return len(word) <= LONGEST_CODE and word not in (word.lower(), word.upper(), word.title())
