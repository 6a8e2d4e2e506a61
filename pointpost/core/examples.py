"""A lesson's own example: the table and the truth that it simulates from without data."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pointpost.common.arrays import Parameters
from pointpost.common.errors import InputError
from pointpost.core import simulation
from pointpost.core.lesson import Lesson, call
from pointpost.core.points import Point, labelled
from pointpost.core.template import TRIAL_ROWS, Template
from pointpost.tables.rows import Schema

COLUMN_DIMS = ("feature", "column", "other")


def template(
    lesson: Lesson, response: str | None, features: Sequence[str] | None, truth: Point | None
) -> Template:
    """The columns and classes are the example's, unless `features` or the truth names others."""
    assert lesson.example is not None
    schema = lesson.example.schema
    if features and not schema.columns:
        raise InputError(f"The {lesson.name} lesson takes no features.")
    named = _named_by(lesson, truth)
    if isinstance(features, str):
        features = [features]
    columns = tuple(dict.fromkeys(features or named.get("column", schema.columns)))
    if schema.response and response:
        schema = replace(schema, response=response)
    if "class" in named:
        schema = replace(schema, classes=_classes(lesson, named["class"]))
    if schema.levels:  # its one group column
        schema = replace(schema, levels={columns[0]: next(iter(schema.levels.values()))})
    return _with_schema(lesson, replace(schema, features=columns, columns=columns))


def truth(made: Template) -> Parameters:
    assert made.lesson.example is not None
    values = made.call(made.lesson.example.truth, made.table)
    variables = made.layout.free.without_latent.variables
    return {v.name: np.resize(np.asarray(values[v.name], float), v.shape) for v in variables}


def _with_schema(lesson: Lesson, schema: Schema) -> Template:
    assert lesson.example is not None
    known = {**lesson.settings, "order": len(schema.columns)}
    lesson = lesson.unless_set(call(lesson.example.settings, known))
    needs = call(lesson.columns, lesson.settings)
    if isinstance(needs.trials, str):
        raise InputError(f"To simulate, trials must be a number, not the column {needs.trials!r}.")
    rows = simulation.example_rows(schema, needs, TRIAL_ROWS, np.random.default_rng(0))
    return Template(lesson, rows, schema)


def _named_by(lesson: Lesson, given: Point | None) -> dict[str, list[str]]:
    """The entries that the truth's labels name, by dim."""
    assert lesson.example is not None
    labels = [re.fullmatch(r"(\w+)\[(.*)\]", label) for label in labelled("truth", given or {})]
    if not any(labels):
        return {}
    bare = replace(lesson, settings={n: v for n, v in lesson.settings.items() if np.ndim(v) == 0})
    usual = _with_schema(bare.with_settings({}), lesson.example.schema)
    dims = {variable.name: variable.dims for variable in usual.layout.variables}
    named: dict[str, list[str]] = {}
    for label in filter(None, labels):
        for dim, entry in zip(dims.get(label[1], ()), label[2].split(","), strict=False):
            named.setdefault("column" if dim in COLUMN_DIMS else dim, []).append(entry.strip())
    return named


def _classes(lesson: Lesson, names: list[str]) -> tuple[str | int, ...]:
    """A classifier with scores has no weights for its base class, so the truth cannot name it."""
    assert lesson.example is not None
    numeric = all(name.isdigit() for name in names)
    classes: set[str | int] = {int(name) if numeric else name for name in names}
    if lesson.evidence is None:
        classes.add(0 if numeric else "a")
    if len(classes) < 2:
        return lesson.example.schema.classes  # type: ignore[return-value]
    return tuple(sorted(classes))
