"""From a user's arguments to a checked `Problem`. Nothing is compiled or written here."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pointpost import models, tables
from pointpost.common import limits, progress
from pointpost.common.errors import InputError, whole_number
from pointpost.common.machine import exclusively
from pointpost.core import examples, formulas, simulation
from pointpost.core.groups import Groups, groups_of
from pointpost.core.lesson import DECLARATIONS, Lesson, call
from pointpost.core.points import Point
from pointpost.core.problem import Problem
from pointpost.core.template import Template
from pointpost.tables import Reading
from pointpost.tables.rows import Schema


def lessons() -> list[str]:
    """The names of the built-in lessons."""
    return list(models.REGISTRY)


def lesson(model: Any, /, **settings: Any) -> Lesson:
    """A built-in lesson by name, or your own: a formula, a model, or a function that makes one.

    `settings` go to the function; a formula has `family` and `link`. Your own lesson may also
    declare its `potentials`, the Deterministic to `predict`, its `exchangeable` and its `latent`
    variables, and the reference solutions `mle`, `map` and `posterior`.
    """
    if formulas.is_formula(model):
        declared = {name: settings.pop(name) for name in DECLARATIONS if name in settings}
        return replace(formulas.from_formula(model, **settings), **_checked(declared))
    if isinstance(model, str):
        return models.named(model, **settings)
    if not isinstance(model, Lesson):
        model = _own(model)
    if model.columns is not None:
        return model.with_settings(settings)
    declared = {name: settings.pop(name) for name in DECLARATIONS if name in settings}
    return replace(model, **_checked(declared)).with_settings(settings)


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
    latent: Sequence[str] | None = None,
    family: str | None = None,
    **reading: Any,
) -> Problem:
    """A lesson with its data, whose likelihood, prior and derivatives can be read anywhere.

    Without `data`, n rows are simulated from `truth`. With `data`, `truth` and `n`, the rows
    are simulated too, from resampled predictors. `reading` says how to read a file: `sheet`,
    `missing`, `decimal`, `encoding` and `header`.
    """
    declared = {"potentials": potentials, "latent": latent, "family": family}
    base = prepare(lesson, data, response, features, truth, seed, declared, reading)
    if n is None and not is_example(base):
        return base
    if base.true_parameters is None:
        raise InputError("n is the number of rows to simulate, and with data that needs a truth.")
    with exclusively():
        count, groups = checked_size(base, "n", n), groups_of(base, None)
        if groups is None:
            drawn = base.simulate(base.true_parameters, count)
        else:  # n counts rows here, and a study's sizes count groups
            whole = groups.design(math.ceil(count * len(groups) / len(base))).take(slice(count))
            drawn = whole.simulated_from(
                {n: v for n, v in base.true_parameters.items() if n not in base.latent}
            )
    drawn.template.call(drawn.lesson.check, drawn.design)
    return drawn


@exclusively()
@progress.shown()
@progress.stage("reading the data and the model")
def prepare(
    given: Any,
    data: Any,
    response: str | None,
    features: Sequence[str] | None,
    truth: Point | None,
    seed: int,
    declared: Mapping[str, Any],
    reading: Mapping[str, Any],
) -> Problem:
    """The problem on the user's whole table or, for a lesson that will simulate, on its example."""
    key = (whole_number("seed", seed, least=0),)
    chosen = lesson(given, **{name: v for name, v in declared.items() if v is not None})
    how = reading_options(reading)
    if chosen.columns is None:
        template = _on_frame(chosen, data, response, features, how)
    elif data is None:
        template = examples.template(chosen, response, features, truth)
    else:
        template = _on_rows(chosen, data, response, features, how)
    template.components  # noqa: B018  (building the model shows whether it can be used)

    made = Problem(template, template.table, key=key)
    if truth is None and not is_example(made):
        return made
    defaults = examples.truth(template) if is_example(made) else {}
    values = made.read("truth", {} if truth is None else truth, made.effects_at_start | defaults)
    given = {str(label).partition("[")[0] for label in ({} if truth is None else truth).keys()}  # noqa: SIM118
    kept = {n: v for n, v in values.items() if n in given or n not in made.latent}
    return replace(made, true_parameters=kept)


def is_example(base: Problem) -> bool:
    """Whether the user gave no data, so that the lesson simulates its own."""
    return base.schema.source == simulation.SIMULATED


def checked_size(base: Problem, name: str, n: Any) -> int:
    """A number of rows to simulate. None stands for the table's, or the example's."""
    if base.design is None:
        raise InputError(
            f"A pm.Model holds its own data, so {name} cannot be chosen. "
            "Give a function from a DataFrame to the model, and the data."
        )
    if n is None:
        return base.lesson.example.rows if base.lesson.example and is_example(base) else len(base)
    most = min(limits.ROWS, limits.CELLS // max(1, len(base.schema.columns)))
    return whole_number(name, n, most=most)


def checked_count(base: Problem, groups: Groups | None, name: str, n: Any) -> int:
    """A number of groups if there are any, and otherwise of rows."""
    count = checked_size(base, name, n)
    if groups is not None:
        rows = math.ceil(count * len(base) / len(groups))
        checked_size(base, f"The number of rows in {count:,} groups", rows)
    return count


def reading_options(options: Mapping[str, Any]) -> Reading:
    if unknown := set(options) - set(Reading.__dataclass_fields__):
        known = ", ".join(Reading.__dataclass_fields__)
        raise InputError(f"There is no option {min(unknown)!r}. For reading files: {known}.")
    return Reading(**options)


def _own(model: Any) -> Lesson:
    if formulas.is_bambi(model):
        return formulas.from_bambi(model)
    if hasattr(model, "free_RVs"):
        name = model.name or "model"
    elif callable(model):
        name = getattr(model, "__name__", "function")
    else:
        raise InputError(
            f"A lesson is a name, a formula, a model or a function of a DataFrame, not {model!r}."
        )
    return Lesson(model, name, "Your model" if name == "model" else f"Your model: {name}")


def _checked(declared: dict[str, Any]) -> dict[str, Any]:
    for name in ("mle", "map", "posterior"):
        if not (declared.get(name) is None or callable(declared[name])):
            raise InputError(f"{name} must be a function of the data, not {declared[name]!r}.")
    if "exchangeable" in declared:
        declared["exchangeable"] = _names("exchangeable", declared["exchangeable"] or ())
    if declared.get("latent") is not None:
        declared["latent"] = _names("latent", declared["latent"])
    return declared


def _names(what: str, names: Any) -> tuple[str, ...]:
    if isinstance(names, str):
        return tuple(filter(None, map(str.strip, names.split(","))))
    if not isinstance(names, Iterable):
        raise InputError(f"{what} must be a list of names, not {names!r}.")
    return tuple(str(getattr(name, "name", name)) for name in names)


def _on_rows(
    chosen: Lesson, data: Any, response: str | None, features: Sequence[str] | None, how: Reading
) -> Template:
    needs = call(chosen.columns, chosen.settings)
    schema, rows = tables.select(data, needs, response=response, features=features, reading=how)
    rows = replace(rows, schema=schema)
    call(chosen.check, chosen.settings, rows)
    chosen = chosen.unless_set(call(chosen.default_priors, chosen.settings, rows) or {})
    return Template(chosen, rows, schema)


def _on_frame(
    chosen: Lesson, data: Any, response: str | None, features: Sequence[str] | None, how: Reading
) -> Template:
    if not chosen.takes_data:
        if data is not None or response or features:
            raise InputError(
                "A pm.Model holds its own data. "
                "To give other data, use a function from a DataFrame to the model."
            )
        return Template(chosen, None, Schema("the model's own data", notes=chosen.notes))
    if data is None:
        raise InputError(f"{chosen.name} is a function of a DataFrame, so it needs data.")
    wanted = list(chosen.reads) or None
    if chosen.reads and (response or features):
        raise InputError("A formula names its own columns, so leave response and features out.")
    if features:
        wanted = [features] if isinstance(features, str) else list(features)
        if response:
            wanted.append(response)
    schema, frame = tables.read_frame(data, how, wanted)
    if isinstance(chosen.build, formulas.Formula):
        return formulas.on_table(chosen, schema, frame)
    return Template(chosen, frame, schema)
