"""From a user's arguments to a checked `Problem`. Nothing is compiled or written here."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pointpost import models, tables
from pointpost.common import limits
from pointpost.common.errors import InputError, whole_number
from pointpost.core.lesson import Lesson
from pointpost.core.own import OwnLesson
from pointpost.core.points import Point, labelled
from pointpost.core.problem import Problem
from pointpost.core.template import LessonProblem
from pointpost.tables import Reading
from pointpost.tables.rows import Rows, Schema


def lessons() -> list[str]:
    """The names of the built-in lessons."""
    return list(models.REGISTRY)


def lesson(model: Any, /, **settings: Any) -> Lesson | OwnLesson:
    """A built-in lesson by name, with its settings, or a lesson of your own.

    Your own is a `pm.Model`, or a function from a DataFrame to one. Its settings are
    `potentials`, and the reference solutions `mle` and `map`.
    """
    if isinstance(model, str):
        return models.named(model, **settings)
    if isinstance(model, Lesson) and settings:
        return models.named(model.name, **(model.settings | settings))
    if unknown := set(settings) - {"potentials", "mle", "map"}:
        raise InputError(
            f"Your own lesson has no setting {min(unknown)!r}. Known: potentials, mle, map."
        )
    if isinstance(model, Lesson | OwnLesson):
        return replace(model, **settings)
    if hasattr(model, "free_RVs"):
        return OwnLesson(model, model.name or "model", **settings)
    if callable(model):
        return OwnLesson(model, getattr(model, "__name__", "function"), **settings)
    raise InputError(f"A lesson is a name, a pm.Model or a function of a DataFrame, not {model!r}.")


def problem(
    lesson: Any,
    data: Any = None,
    *,
    response: str | None = None,
    features: Sequence[str] | None = None,
    n: int | None = None,
    truth: Point | None = None,
    seed: int = 0,
    potentials: Mapping[str, str] | None = None,
    **reading: Any,
) -> Problem:
    """A lesson with its data, whose likelihood, prior and derivatives can be read anywhere.

    Without `data`, n rows are simulated from `truth`. With `data`, `truth` and `n`, the rows
    are simulated too, from resampled predictors. `reading` says how to read a file: `sheet`,
    `missing`, `decimal`, `encoding` and `header`.
    """
    base = prepare(lesson, data, response, features, truth, seed, potentials, reading)
    if n is None and not base.is_blank:
        return base
    if base.true_parameters is None:
        raise InputError("n is the number of rows to simulate, and with data that needs a truth.")
    drawn = base.simulate(base.true_parameters, checked_size(base, "n", n))
    if isinstance(drawn, LessonProblem) and len(drawn) < getattr(drawn.lesson, "components", 0):
        drawn.lesson.check(drawn.rows)
    return drawn


def prepare(
    given: Any,
    data: Any,
    response: str | None,
    features: Sequence[str] | None,
    truth: Point | None,
    seed: int,
    potentials: Mapping[str, str] | None,
    reading: Mapping[str, Any],
) -> Problem:
    """The problem on the user's whole table or, for a lesson that will simulate, on no rows."""
    key = (whole_number("seed", seed, least=0),)
    chosen = lesson(given, **({} if potentials is None else {"potentials": potentials}))
    how = _reading(reading)
    if isinstance(chosen, OwnLesson):
        made = _own(chosen, data, response, features, how)
    elif data is None:
        made = _blank(chosen, response, features, truth)
    else:
        schema, rows = tables.select(
            data, chosen.needs(), response=response, features=features, reading=how
        )
        bound = _within_limits(replace(chosen, schema=schema))
        bound.check(rows)
        made = on_rows(bound.with_priors(rows), rows)
    if isinstance(made, LessonProblem):
        made.lesson.priors()  # a setting that does not suit the columns is refused here
    if truth is None and not made.is_blank:
        return replace(made, key=key)
    defaults = (
        made.lesson.example_truth() if isinstance(made, LessonProblem) and made.is_blank else None
    )
    return replace(
        made, key=key, true_parameters=made.read("truth", {} if truth is None else truth, defaults)
    )


def on_rows(bound: Lesson, rows: Rows, simulated: bool = False) -> LessonProblem:
    """A lesson that has its schema and priors, with checked rows."""
    reader = _Reader(bound)
    return LessonProblem(bound, rows, reader.to_frame, reader.from_table, simulated)


def checked_size(base: Problem, name: str, n: Any) -> int:
    """A number of rows to simulate. None stands for the lesson's own example."""
    if not base.can_resize:
        raise InputError(
            f"A pm.Model holds its own data, so {name} cannot be chosen. "
            "Give a function from a DataFrame to the model, and the data."
        )
    if n is None:
        return (
            base.lesson.example_rows
            if isinstance(base, LessonProblem) and base.is_blank
            else len(base)
        )
    return whole_number(
        name, n, most=min(limits.ROWS, limits.CELLS // max(1, len(base.schema.columns)))
    )


@dataclass(frozen=True)
class _Reader:
    lesson: Lesson

    def to_frame(self, rows: Rows) -> pd.DataFrame:
        return tables.to_frame(self.lesson.schema, rows, self.lesson.needs())

    def from_table(self, data: Any, **reading: Any) -> tuple[Rows, pd.Index]:
        schema, needs, how = self.lesson.schema, self.lesson.needs(), _reading(reading)
        if self.lesson.exchangeable and needs.response is not None:
            rows = tables.encode_rows(data, schema, needs, how)
            return rows, data.index if isinstance(
                data, pd.DataFrame | pd.Series
            ) else pd.RangeIndex(len(rows))
        x, index = tables.encode(data, schema, needs, how)
        return Rows(np.zeros(len(x)), x), index


def _reading(options: Mapping[str, Any]) -> Reading:
    if unknown := set(options) - set(Reading.__dataclass_fields__):
        known = ", ".join(Reading.__dataclass_fields__)
        raise InputError(f"There is no option {min(unknown)!r}. For reading files: {known}.")
    return Reading(**options)


def _own(
    chosen: OwnLesson, data: Any, response: str | None, features: Sequence[str] | None, how: Reading
) -> Problem:
    from pointpost.core.model_problem import ModelProblem

    if not chosen.takes_data:
        if data is not None or response or features:
            raise InputError(
                "A pm.Model holds its own data. "
                "To give other data, use a function from a DataFrame to the model."
            )
        made = ModelProblem(chosen, None, Schema("the model's own data"))
    elif data is None:
        raise InputError(f"{chosen.name} is a function of a DataFrame, so it needs data.")
    else:
        wanted = (
            [*([features] if isinstance(features, str) else features), *[response] * bool(response)]
            if features
            else None
        )
        schema, frame = tables.read_frame(data, how, wanted)
        made = ModelProblem(chosen, frame, schema)
    made.graph.start  # noqa: B018  (building the model shows whether it can be used)
    return made


def _blank(
    chosen: Lesson, response: str | None, features: Sequence[str] | None, truth: Point | None
) -> LessonProblem:
    """The columns and classes are the example's, unless `features` or the truth names others."""
    schema = chosen.example
    named: dict[str, list[str]] = {}
    dims = {v.name: v.dims for v in replace(chosen, schema=schema).variables()}
    for label in labelled("truth", {} if truth is None else truth):
        if found := re.fullmatch(r"(\w+)\[(.*)\]", label):
            for dim, entry in zip(dims.get(found[1], ()), found[2].split(","), strict=False):
                named.setdefault("column" if dim in ("feature", "other") else dim, []).append(
                    entry.strip()
                )
    if features and not schema.columns:
        raise InputError(f"The {chosen.name} lesson takes no features.")
    columns = tuple(
        dict.fromkeys(
            [features]
            if isinstance(features, str)
            else features or named.get("column", schema.columns)
        )
    )
    classes = schema.classes
    if "class" in named:
        numeric = all(name.isdigit() for name in named["class"])
        given = {int(name) if numeric else name for name in named["class"]}
        base = {0 if numeric else "a"} if "class_prob" not in dims else set()
        classes = tuple(sorted(given | base)) if len(given | base) > 1 else classes
    schema = replace(
        schema,
        response=schema.response and (response or schema.response),
        classes=classes,
        features=columns,
        columns=columns,
    )
    bound = _within_limits(replace(chosen, schema=schema)).with_priors(None)
    return on_rows(
        bound, Rows(np.empty(0), bound.predictors(0, np.random.default_rng(0))), simulated=True
    )


def _within_limits(bound: Lesson) -> Lesson:
    if bound.layout.size > limits.PARAMETERS:
        raise InputError(
            f"With {len(bound.schema.columns):,} columns, {bound.name} has {bound.layout.size:,} "
            f"parameters, and the limit is {limits.PARAMETERS:,}."
        )
    return bound
