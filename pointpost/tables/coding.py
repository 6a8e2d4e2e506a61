"""Complete columns as the numbers that a model reads: values, class codes and indicators."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pointpost.common import limits
from pointpost.common.arrays import Array
from pointpost.tables.casing import case_may_matter
from pointpost.tables.rows import REAL, Label, Support
from pointpost.tables.spelling import OUTCOMES
from pointpost.tables.table import Table, first, folded, label_key, listed, shown

# A column names its rows, and does not group them, if all values differ or if most of many do.
FEW_ROWS = 4
MANY_LABELS = 20


def numbers(table: Table, name: str, support: Support = REAL) -> Array:
    """A number column as floats, all inside `support`."""
    values = np.asarray(table.columns[name], dtype=float)
    for needed in dict.fromkeys((REAL, support)):
        if not (holds := needed.holds(values)).all():
            row = first(~holds)
            raise table.error(name, f"{shown(values[row])} is not {needed.words}.", row)
    return values


def labels_of(table: Table, name: str) -> list[Label]:
    """A column's distinct labels, sorted. Numbers must be whole."""
    column = table.columns[name]
    if isinstance(column, pd.Categorical):
        return sorted(column.unique(), key=lambda label: (folded(label), label))
    if column.dtype == bool:
        return [bool(value) for value in np.unique(column)]
    values = numbers(table, name)
    if (fractional := values % 1 != 0).any():
        row = first(fractional)
        problem = f"{shown(values[row])} is a continuous measurement, and the model needs labels."
        raise table.error(name, problem, row)
    return [int(value) for value in np.unique(column)]


def classes(table: Table, name: str, kind: str) -> tuple[Label, ...]:
    """The classes of a response. Of two outcomes, the one that counts as 1 comes second."""
    labels = labels_of(table, name)
    if len(labels) == 1 and kind != "toss":
        raise table.error(name, f"every row is {shown(labels[0])}; two classes are needed.")
    if kind != "class":
        return _outcomes(table, name, labels, any_numbers=kind == "binary")
    if len(labels) > limits.CLASSES or _names_rows(table, labels, few=MANY_LABELS):
        raise table.error(
            name,
            f"{len(labels):,} different values ({listed(labels)}) look like a continuous "
            f"measurement or names, not classes. The limit is {limits.CLASSES} classes.",
        )
    return tuple(labels)


def _outcomes(table: Table, name: str, labels: list[Label], any_numbers: bool) -> tuple[Label, ...]:
    if isinstance(labels[0], bool):
        return (False, True)
    if set(labels) <= {0, 1}:
        return (0, 1)
    if not isinstance(labels[0], str) and not (any_numbers and len(labels) == 2):
        numbers(table, name, Support("0 or 1", lambda y: (y == 0) | (y == 1)))
    if len(labels) > 2:
        positions = codes(table, name, labels)
        rarest = int(np.bincount(positions).argmin())
        raise table.error(
            name,
            f"{shown(labels[rarest])} is one of {len(labels):,} labels ({listed(labels)}), "
            "and the model takes two.",
            first(positions == rarest),
        )
    spelled = {label_key(label): label for label in labels}
    known = [pair for pair in OUTCOMES if len(spelled) == len(labels) and set(spelled) <= set(pair)]
    if len({pair.index(next(iter(spelled))) for pair in known}) == 1:
        labels = [spelled.get(word, word) for word in known[0]]
    elif len(labels) == 1:
        raise table.error(
            name, f"every row is {shown(labels[0])}, which could mean 0 or 1. Write 0 or 1."
        )
    table.notes.append(
        f"In column {name!r}, {shown(labels[1])} counts as 1 and {shown(labels[0])} as 0."
    )
    return tuple(labels)


def levels(table: Table, name: str) -> tuple[str, ...]:
    """The levels of a text predictor, the base first."""
    labels = [str(label) for label in labels_of(table, name)]
    if _names_rows(table, labels, few=FEW_ROWS):
        raise table.error(
            name,
            f"{len(labels):,} different texts in {len(table.index):,} rows ({listed(labels)}) "
            "look like names or IDs. Choose the predictors with features= or --features.",
        )
    table.notes.append(
        f"Column {name!r} became indicator columns; its base level is {shown(labels[0])}."
        if len(labels) > 1
        else f"Column {name!r} is {shown(labels[0])} in every row, so it adds no predictor."
    )
    return tuple(labels)


def _names_rows(table: Table, labels: Sequence[Label], few: int) -> bool:
    rows = len(table.index)
    return len(labels) == rows > few or len(labels) > max(MANY_LABELS, rows / 2)


def codes(table: Table, name: str, known: Sequence[Label]) -> Array:
    """The position in `known` of each row's label."""
    rows, distinct = pd.factorize(table.columns[name])
    by_key: dict[str, list[int]] = {}
    for at, label in enumerate(known):
        by_key.setdefault(label_key(label), []).append(at)
    exact = {label: at for at, label in enumerate(known)}
    found = [exact[label] if label in exact else _slip(label, known, by_key) for label in distinct]
    positions: Array = np.array(found)[rows]
    if (unseen := positions < 0).any():
        row = first(unseen)
        raise table.error(
            name,
            f"{shown(table.columns[name][row])} was not in the fitted data, "
            f"which had {listed(known)}.",
            row,
        )
    return positions


def _slip(label: Label, known: Sequence[Label], by_key: dict[str, list[int]]) -> int:
    """The position of the one known label that `label` is a slip for, or else -1."""
    alike = by_key.get(label_key(label), [])
    if isinstance(label, str):
        alike = [at for at in alike if not case_may_matter([label, str(known[at])], by_key)]
    return alike[0] if len(alike) == 1 else -1
