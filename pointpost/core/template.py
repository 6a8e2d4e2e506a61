"""A lesson on its whole table: what all the data sets made from that table share."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor

from pointpost.common.arrays import Array
from pointpost.core import building, hierarchy, labels, mixtures, row_tests
from pointpost.core.building import Table
from pointpost.core.components import Components
from pointpost.core.layout import Layout
from pointpost.core.lesson import Hook, Lesson, call
from pointpost.core.supports import supports
from pointpost.engine.compile import refusals
from pointpost.engine.compile.bound import BoundModel
from pointpost.engine.compile.compiler import Compiler
from pointpost.tables.rows import Needs, Rows, Schema

TRIAL_ROWS = 5  # a model that reads `Rows` is built on these few, and the rest are swapped in
MODELS_KEPT = 64

_declared_models: dict[tuple[Any, ...], tuple[BoundModel, Layout]] = {}


@dataclass(frozen=True, eq=False)
class Template:
    """The lesson has all its settings. A DataFrame's index counts its rows from 0."""

    lesson: Lesson
    table: Table
    schema: Schema
    like: Compiler | None = None  # of the same function on other rows, and already checked

    @cached_property
    def settings(self) -> dict[str, Any]:
        """As the lesson's functions take them: a number for each column, a whole matrix."""
        settings = dict(self.lesson.settings)
        for name, declared in self.lesson.declared.items():
            if declared.as_array and settings[name] is not None:
                settings[name] = declared.as_array(name, settings[name], self.schema.columns)
        return settings

    def call(self, hook: Hook | Any, *arguments: Any) -> Any:
        return call(hook, self.settings, *arguments)

    @cached_property
    def needs(self) -> Needs | None:
        needs: Needs | None = self.call(self.lesson.columns)
        return needs

    @property
    def bound(self) -> BoundModel:
        """The model. If it reads `Rows`, it holds only a few of them."""
        return self._bound_and_layout[0]

    @property
    def layout(self) -> Layout:
        return self._bound_and_layout[1]

    @cached_property
    def components(self) -> Components | None:
        return mixtures.components_of(self.lesson, self.bound, self.layout)

    @cached_property
    def supports(self) -> Array:
        return supports(self.bound, self.layout)

    # What the model does with its rows. A lesson that declares its columns promises these.

    @cached_property
    def independent(self) -> bool:
        return self.needs is not None or row_tests.independent(self.bound)

    @cached_property
    def swappable(self) -> bool:
        """Whether other rows need no new model."""
        if not isinstance(self.table, pd.DataFrame):
            return self.needs is not None
        if self.lesson.one_design:
            return len(self.table) == self.bound.rows and self.independent
        return len(self.table) == self.bound.rows and row_tests.swappable(self.bound, self._of_rows)

    @cached_property
    def ordered(self) -> bool:
        """Whether the order of the rows matters."""
        if not isinstance(self.table, pd.DataFrame):
            return False
        if self.lesson.one_design:
            return False
        return row_tests.order_matters(self.bound, self._of_rows, len(self.table))

    # Other rows.

    def bind(self, table: Table) -> BoundModel:
        """The model of `table`. A DataFrame's index gives its rows' places in the whole table."""
        if isinstance(table, Rows):
            return self.bound.with_data({"x": table.x, "y": table.y}, same_space=True)
        if table is None or table is self.table:
            return self.bound
        if self.swappable:
            return self.bound.take(table.index.to_numpy())
        return self.rebuild(table)

    def rebuild(self, frame: pd.DataFrame) -> BoundModel:
        """The function's own model of `frame`."""
        model = building.build(self.lesson, frame, self.settings)
        compiler = self._compiler(model, like=self.bound.compiler)
        return BoundModel(compiler, compiler.data)

    @cached_property
    def observed_columns(self) -> list[str | None]:
        """For each observed variable, the column that holds its values, if one does."""
        graph = self.bound.graph
        if isinstance(self.table, Rows):
            return [graph.data_behind(graph.sources[i])[0] for i in graph.observed]
        found = []
        for rv, held in zip(graph.model.observed_RVs, self.bound.observed, strict=True):
            columns = () if self.table is None else self.table.items()
            same = [str(name) for name, column in columns if np.array_equal(column, held)]
            found.append(rv.name if rv.name in same else next(iter(same), None))
        return found

    def filled(self, table: Rows | pd.DataFrame, observed: Sequence[Array]) -> Rows | pd.DataFrame:
        """`table` with `observed` in the columns that hold them."""
        pairs = zip(self.observed_columns, observed, strict=True)
        columns: dict[str, Any] = {name: values for name, values in pairs if name is not None}
        if isinstance(table, Rows):
            return replace(table, **{name: v.astype(float) for name, v in columns.items()})
        return table.assign(**columns)

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code stays in its process."""
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"like": None}

    def _compiler(self, model: pm.Model, like: Compiler | None) -> Compiler:
        latent = hierarchy.named(model, self.lesson.latent)
        return Compiler(model, self.lesson.likelihood_potentials, like=like, latent=latent)

    def _of_rows(self, index: Array) -> BoundModel:
        assert isinstance(self.table, pd.DataFrame)
        return self.rebuild(self.table.take(index))

    @cached_property
    def _bound_and_layout(self) -> tuple[BoundModel, Layout]:
        if isinstance(self.table, Rows):
            return self._declared(self.table)
        model = building.build(self.lesson, self.table, self.settings)
        compiler = self._compiler(model, self.like)
        bound = BoundModel(compiler, compiler.data)
        if self.table is None:
            return bound, labels.layout_of(self.lesson, bound, None)
        building.check_counts(self.table, bound)
        return bound, labels.layout_of(self.lesson, bound, len(self.table))

    def _declared(self, rows: Rows) -> tuple[BoundModel, Layout]:
        """Numbers enter the model as named data, so one graph serves all their values."""
        refusals.check_precision()
        numbers = {
            name: np.asarray(value)
            for name, value in self.settings.items()
            if self.lesson.declared[name].as_array and value is not None
        }
        form = {name: value.shape for name, value in numbers.items()}
        names = self.schema.columns, self.schema.classes, self.schema.levels
        key = self.lesson.build, repr(self.settings | form), repr(names)
        if key not in _declared_models:
            symbols = {name: pytensor.shared(value, name) for name, value in numbers.items()}
            few = rows.take(np.arange(min(len(rows), TRIAL_ROWS)))
            model = building.build(self.lesson, few, self.settings | symbols)
            compiler = Compiler(model, checked=True, latent=self.lesson.latent or ())
            bound = BoundModel(compiler, compiler.data)
            if len(_declared_models) >= MODELS_KEPT:
                del _declared_models[next(iter(_declared_models))]
            _declared_models[key] = bound, labels.layout_of(self.lesson, bound, None)
        bound, layout = _declared_models[key]
        return bound.with_data(numbers, same_space=False), layout
