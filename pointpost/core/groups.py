"""Data sets of so many groups, for a study in which a hierarchy grows by whole groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pointpost.common.arrays import Array, Parameters
from pointpost.common.errors import InputError, unknown
from pointpost.core import row_tests
from pointpost.core.formulas import Formula
from pointpost.core.points import recentred, several, single
from pointpost.core.problem import Problem
from pointpost.core.template import Template
from pointpost.engine.compile.bound import BoundModel
from pointpost.tables.rows import Rows


def groups_of(base: Problem, by: str | None) -> Groups | None:
    """A lesson that reads a group column always grows by it."""
    needs, table = base.template.needs, base.design
    if not isinstance(by, str | None):
        raise InputError(f"by must be the name of one column, not {by!r}.")
    if needs is not None and needs.features == "group":
        if by not in (None, *base.schema.features):
            raise unknown("group column", by, base.schema.features)
        return Groups(base, base.schema.features[0])
    if by is None:
        return None
    if table is None:
        raise InputError(
            f"by={by!r} needs the data, and a formula or a function from a DataFrame to the model."
        )
    if isinstance(table, Rows):
        raise InputError(f"The {base.lesson.name} lesson has no groups, so leave by={by!r} out.")
    if by not in table and base.lesson.reads:
        raise unknown("column of the formula to group by, named", by, base.lesson.reads)
    if by not in table:
        raise unknown("column to group by, named", by, map(str, table))
    return Groups(base, by)


@dataclass(frozen=True, eq=False)
class Groups:
    base: Problem
    by: str
    _designs: dict[int, Problem] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def __getstate__(self) -> dict[str, Any]:
        return {"base": self.base, "by": self.by, "_designs": {}}

    @cached_property
    def rows(self) -> list[Array]:
        """The positions of each group's."""
        table = self.base.design
        assert table is not None
        labels = table.x[:, 0] if isinstance(table, Rows) else table[self.by]
        codes = pd.factorize(labels)[0]
        return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])

    def design(self, count: int) -> Problem:
        """The table's groups in a random order, over and over. Every replicate has the same."""
        if count not in self._designs:
            order = self.base.rng("groups").permutation(len(self))
            self._designs[count] = self.chosen(np.resize(order, count))
        return self._designs[count]

    def simulate(self, truth: Parameters, sizes: Sequence[int], *key: int | str) -> list[Problem]:
        """With new effects. Each data set holds the smaller ones."""
        base = self.base
        population = {name: value for name, value in truth.items() if name not in base.latent}
        point = base.effects_at_start | population
        shown = base.layout.split(base.flatten(point)[None])
        largest = self.design(sizes[-1]).simulated_from(self._truth(sizes[-1], shown), *key)
        assert largest.simulated is not None
        found = []
        for count in sizes[:-1]:
            part, own = self.design(count), self._truth(count, shown)
            if all(np.shape(values)[:1] == (len(largest),) for values in largest.simulated):
                first = [values[: len(part)] for values in largest.simulated]
                found.append(part.observing(first, own, *key, count))
            else:
                found.append(part.simulated_from(own, *key, count))
        return [*found, largest]

    def chosen(self, numbers: Array, *key: int | str) -> Problem:
        """Those groups, of which one that comes twice counts as two."""
        base, table = self.base, self.base.design
        assert table is not None
        index = np.concatenate([self.rows[number] for number in numbers])
        codes = np.repeat(np.arange(len(numbers)), [len(self.rows[number]) for number in numbers])
        schema, taken = base.schema, table.take(index)
        if isinstance(taken, Rows):
            schema = replace(
                schema, levels={self.by: tuple(str(i + 1) for i in range(len(numbers)))}
            )
            taken = replace(taken, x=codes[:, None].astype(float), schema=schema)
        else:
            taken = self._relabelled(taken.reset_index(drop=True), codes)
        template = Template(base.lesson, taken, schema, like=base.template.bound.compiler)
        if not isinstance(taken, Rows):
            self._check(template, len(numbers))
        return Problem(template, taken, key=(*base.key, *key))

    def _check(self, template: Template, count: int) -> None:
        try:
            template.bound.likelihood_terms(template.bound.space.start)
        except Exception as error:  # the user's function may raise anything
            raise InputError(
                f"{self.base.lesson.name} fails on {count:,} groups of {self.by!r} with new "
                "labels. It must find the groups, and their number, from the rows it is given. "
                f"{type(error).__name__}: {error}"
            ) from error

    def _truth(self, count: int, shown: Parameters) -> Parameters:
        design = self.design(count)
        free = {v.name: shown[v.name] for v in design.layout.free.variables if not v.latent}
        start = several(design.effects_at_start)
        point = single(recentred(design.for_points, start | free, shown))
        return {name: point[name] for name in free}

    def _relabelled(self, frame: pd.DataFrame, codes: Array) -> pd.DataFrame:
        """New labels of the old kind, for the groups and for any that are nested in them."""
        for name in [self.by, *self._nested]:
            column = frame[name]
            if pd.api.types.is_numeric_dtype(column):
                numbers = pd.MultiIndex.from_arrays([codes, column]).factorize()[0]
                frame[name] = numbers + int(self._table[name].min())
            else:
                labels = column.astype(str) + " #" + pd.Series(codes + 1).astype(str)
                frame[name] = labels.astype("category") if column.dtype == "category" else labels
        return frame

    @cached_property
    def _nested(self) -> list[Any]:
        """Columns of labels, each of which lies within one group: pupils within schools."""
        table = self._table
        return [
            name
            for name in table
            if name != self.by
            and table[self.by].groupby(table[name], observed=True).nunique().max() == 1
            and self._is_label(name)
        ]

    def _is_label(self, name: Any) -> bool:
        """Whole numbers are, if other numbers give the same model. A group's size would not."""
        base, column = self.base, self._table[name]
        if isinstance(base.lesson.build, Formula):
            return name in base.lesson.build.factors
        if not pd.api.types.is_numeric_dtype(column):
            return True
        if not pd.api.types.is_integer_dtype(column) or name in base.template.observed_columns:
            return False
        codes, values = pd.factorize(column)
        renumbered = self._table.copy()
        renumbered[name] = np.random.default_rng(0).permutation(len(values))[codes] + column.min()

        def log_likelihood(bound: BoundModel) -> Array:
            terms = bound.likelihood_terms(row_tests.generic_point(bound, level=True))
            return np.concatenate([np.ravel(term) for term in terms])

        return row_tests.holds(
            lambda: row_tests.same(
                [log_likelihood(base.template.rebuild(renumbered))], [log_likelihood(base.bound)]
            )
        )

    @property
    def _table(self) -> pd.DataFrame:
        assert isinstance(self.base.design, pd.DataFrame)
        return self.base.design
