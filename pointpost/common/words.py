"""Small pieces of sentences."""

from collections.abc import Iterable

MOST_NAMED = 8  # a longer list hides the sentence around it


def joined(names: Iterable[object], most: int = MOST_NAMED, last: str = "and") -> str:
    """Names as in a sentence: "a, b and c"."""
    texts = [str(name) for name in names]
    if len(texts) > most + 1:  # "1 more" would be no shorter than its name
        return f"{', '.join(texts[:most])} and {len(texts) - most:,} more"
    if len(texts) > 1:
        return f"{', '.join(texts[:-1])} {last} {texts[-1]}"
    return "".join(texts)
