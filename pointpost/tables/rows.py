"""A checked table: its numbers (`Rows`) and what they stand for (`Schema`)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from pointpost.common.arrays import Array

type Label = str | int | float | bool


@dataclass(frozen=True)
class Support:
    """The values that a number column may hold, and the words for them."""

    words: str
    holds: Callable[[Array], Array]


REAL = Support("a finite number", np.isfinite)
NON_NEGATIVE = Support("a number that is 0 or more", lambda y: y >= 0)
COUNT = Support("a whole number that is 0 or more", lambda y: (y >= 0) & (y % 1 == 0))


@dataclass(frozen=True)
class Needs:
    """What a lesson reads from a table.

    response:
        a `Support`  one number column;
        "toss"       0/1, yes/no and the like, where one outcome alone is allowed;
        "binary"     exactly two labels;
        "class"      two labels or more;
        None         no response: the chosen columns all go into `x`.
    features:
        "predictors"    numbers, or text that becomes indicator columns;
        "measurements"  numbers only, at least one column;
        "group"         one column of labels, which `x` holds as positions among its levels;
        None            no features.
    trials:
        the most that the response can be: one number, or the name of a count column.
        It becomes the only column of `x`.
    """

    response: Support | Literal["toss", "binary", "class"] | None
    features: Literal["predictors", "measurements", "group"] | None = None
    trials: int | str | None = None


@dataclass(frozen=True)
class Schema:
    """The names behind `Rows`, and all that is needed to read new rows the same way."""

    source: str  # "sales.csv", "the DataFrame" or "simulated data"; never a folder
    response: str | None = None
    classes: tuple[Label, ...] = ()  # sorted; `Rows.y` holds positions in this tuple
    features: tuple[str, ...] = ()  # the user's columns
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of text features; base first
    columns: tuple[str, ...] = ()  # of `Rows.x`; an indicator is "colour=red"
    notes: tuple[str, ...] = ()  # a sentence for everything skipped, dropped or converted
    dropped: int = 0  # rows left out under missing="drop"


@dataclass(frozen=True)
class Rows:
    """Float64 arrays: `y` (n,), zero without a response; `x` (n, columns); `weight` (n,).

    A row of weight w counts as w rows. None stands for all ones.
    """

    y: Array
    x: Array
    weight: Array | None = None
    schema: Schema = field(default=Schema(""), metadata={"saved": False})  # a run saves its own

    def __len__(self) -> int:
        return len(self.y)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns of `x`."""
        return self.schema.columns

    @property
    def classes(self) -> tuple[Label, ...]:
        """What the values 0, 1, … of `y` stand for."""
        return self.schema.classes

    @property
    def n(self) -> float:
        """How many rows these stand for."""
        return float(len(self) if self.weight is None else self.weight.sum())

    @property
    def total(self) -> float:
        """The sum of the response."""
        return float(self.counts @ self.y)

    @property
    def counts(self) -> Array:
        """The weight of every row."""
        return np.ones(len(self)) if self.weight is None else self.weight

    def take(self, index: slice | Array) -> Rows:
        """The rows at `index`."""
        weight = None if self.weight is None else self.weight[index]
        return Rows(self.y[index], self.x[index], weight, self.schema)
