"""What the three jobs share: the choice of estimators, and the record of what was asked."""

import platform
from collections.abc import Iterable, Mapping
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from pointpost import estimators as registry
from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.common.machine import exclusively
from pointpost.common.words import joined
from pointpost.core.labels import predictions_of
from pointpost.core.lesson import DECLARATIONS, source_of
from pointpost.core.problem import Problem
from pointpost.core.records import Run
from pointpost.engine.compile import printing
from pointpost.engine.compile.digest import digest
from pointpost.estimators import Estimator
from pointpost.estimators.shared.fitting import Fitting

type Chosen = str | Estimator | Iterable[str | Estimator] | Mapping[str, str | Estimator] | None

LIBRARIES = "pointpost pymc pytensor nutpie numba arviz numpy scipy pandas".split()  # noqa: SIM905


def choose(given: Chosen, problem: Problem, in_study: bool = False) -> dict[str, Estimator]:
    """The estimators by the names that results will show. By default, all that apply."""
    if given is None:
        given = [name for name, entry in registry.REGISTRY.items() if _is_default(entry, problem)]
        if in_study and problem.latent:  # `compare` waits to see whether NUTS fails
            given = [*given, "importance"]
    if isinstance(given, str | Estimator):
        given = [given]
    if not isinstance(given, Iterable):
        raise InputError(f"estimators must be a list of names or a mapping, not {given!r}.")
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [(getattr(each, "name", each), each) for each in given]
    chosen = {
        str(name): each if isinstance(each, Estimator) else registry.estimator(str(each))
        for name, each in pairs
    }
    if not chosen:
        raise InputError(f"Choose at least one estimator. Known: {', '.join(registry.REGISTRY)}.")
    if len(chosen) < len(pairs):
        raise InputError(
            "An estimator is listed twice. To run it two ways, map names of your own to them."
        )
    for each in chosen.values():
        if each.options.get("start") is not None:  # refused now, before any work is done
            with exclusively():
                Fitting(problem).target(each.entry.target).read_start(each.options["start"])
    return chosen


@exclusively()
def identity(problem: Problem, *asked: Any) -> str:
    """A digest of all that decides a run's numbers."""
    found = sha256()
    for part in [*_fingerprint(problem), problem.key, problem.truth, *asked]:
        if isinstance(part, np.ndarray):
            found.update(repr(part.shape).encode())
            found.update(np.ascontiguousarray(part).data)
        else:
            found.update(repr(part).encode(errors="backslashreplace"))
    return found.hexdigest()


@exclusively()
def record(problem: Problem, n: int, digest: str, truth: Array | None, *notes: str) -> Run:
    lesson = problem.lesson
    return Run(
        lesson=lesson.name,
        title=lesson.title,
        family=lesson.family,
        settings={name: _plain(value) for name, value in lesson.settings.items()},
        priors=tuple(printing.priors(problem.template.bound)),
        source=problem.source,
        coordinates=", ".join(v.name for v in problem.layout.free.variables),
        layout=problem.layout,
        schema=problem.schema,
        n=n,
        truth=truth,
        notes=(*_notes(problem), *notes),
        seed=int(problem.key[0]),
        versions=versions(),
        identity=digest,
    )


@exclusively()
def study_notes(problem: Problem, n: int) -> list[str]:
    """What a study of data sets as small as n should say about a user's function."""
    if not isinstance(problem.design, pd.DataFrame) or problem.template.swappable:
        return []
    part = problem.take(problem.rng("notes").integers(len(problem), size=n))
    if part.layout != problem.layout:
        return ["The model's parameters depend on the rows, so they are matched by label."]
    x, first = problem.bound.space.start + 0.1, len(problem.bound.graph.terms.likelihood)
    priors = [sum(map(np.sum, each.bound.all_terms(x)[first:])) for each in (problem, part)]
    if np.isclose(priors[0], priors[1], equal_nan=True):
        return []
    return ["The function sets its prior from the rows, so the prior changes with them."]


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def _is_default(entry: registry.Entry, problem: Problem) -> bool:
    if entry.is_reference:
        return getattr(problem.lesson, entry.aims_at) is not None
    if entry.marginal:
        return bool(problem.latent)
    return entry.by_default


def _fingerprint(problem: Problem) -> list[Any]:
    """Arrays and text that differ between any two problems with different answers."""
    lesson, bound, graph = problem.lesson, problem.bound, problem.bound.graph
    declared = [getattr(lesson, name) for name in DECLARATIONS]
    parts: list[Any] = [lesson.name, problem.source, problem.layout.labels]
    parts += [source_of(each) if callable(each) else each for each in declared]
    parts += [{name: _plain(value) for name, value in lesson.settings.items()}]
    parts += [value for value in bound.data if isinstance(value, np.ndarray)]
    parts += [problem.expand(bound.space.start[None] + [[0], [0.1]])]
    if isinstance(problem.design, pd.DataFrame):
        parts.append(pd.util.hash_pandas_object(problem.design).to_numpy())
    structure = digest([*graph.terms.values, *graph.sources], graph.terms.all)
    return [
        *parts,
        structure if structure and bound.compiler.is_plain else bound.compiler.check_values,
    ]


def _notes(problem: Problem) -> list[str]:
    lesson = problem.lesson
    notes = [
        f"The Potential {name!r} counts as {role}." for name, role in lesson.potentials.items()
    ]
    graph = problem.template.bound.graph
    if problem.latent:
        notes.append(
            f"Latent, and integrated out for the MLE and marginal MAP: {joined(problem.latent)}."
        )
    if graph.summed:
        summed = joined(rv.name for rv in graph.summed)
        notes.append(f"Discrete, and summed out by every estimator: {summed}.")
    shown = [*problem.layout.slices, *predictions_of(lesson)]
    if left_out := [name for name in graph.deterministics if name not in shown]:
        notes.append(f"Left out of the table for their size: {joined(left_out)}.")
    return notes


def _plain(value: Any) -> Any:
    """A setting as numbers and text, which is all that a result saves."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, bool | int | float | str | None):
        return value
    return getattr(value, "__name__", type(value).__name__)
