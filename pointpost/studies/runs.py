"""What the three jobs share: the choice of estimators, and the record of what was asked."""

import platform
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from typing import Any

import numpy as np
from tqdm import tqdm

from pointpost import estimators as registry
from pointpost.common.errors import InputError
from pointpost.core.problem import Problem
from pointpost.core.records import Run
from pointpost.estimators import Estimator
from pointpost.tables.rows import Array

type Chosen = str | Estimator | Iterable[str | Estimator] | Mapping[str, str | Estimator] | None

LIBRARIES = (
    "pointpost",
    "pymc",
    "pytensor",
    "nutpie",
    "numba",
    "arviz",
    "numpy",
    "scipy",
    "pandas",
)


def choose(given: Chosen, problem: Problem) -> dict[str, Estimator]:
    """The estimators by the names that results will show. By default, all that apply."""
    if given is None:
        given = [
            n for n, entry in registry.REGISTRY.items() if entry.by_default and problem.offers(n)
        ]
    if isinstance(given, str | Estimator):
        given = [given]
    if not isinstance(given, Iterable):
        raise InputError(f"estimators must be a list of names or a mapping, not {given!r}.")
    pairs = (
        list(given.items())
        if isinstance(given, Mapping)
        else [(getattr(e, "name", e), e) for e in given]
    )
    chosen = {
        str(name): e if isinstance(e, Estimator) else registry.estimator(str(e))
        for name, e in pairs
    }
    if not chosen:
        raise InputError(f"Choose at least one estimator. Known: {', '.join(registry.REGISTRY)}.")
    if len(chosen) < len(pairs):
        raise InputError(
            "An estimator is listed twice. To run it two ways, map names of your own to them."
        )
    for each in chosen.values():
        each.check(problem)
    return chosen


def identity(problem: Problem, *asked: Any) -> str:
    """A digest of all that decides a run's numbers."""
    digest = sha256()
    for part in [*problem.fingerprint(), problem.key, problem.truth, *asked]:
        if isinstance(part, np.ndarray):
            digest.update(repr(part.shape).encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(repr(part).encode(errors="backslashreplace"))
    return digest.hexdigest()


def record(problem: Problem, n: int, digest: str, truth: Array | None, *notes: str) -> Run:
    about = problem.describe()
    return Run(
        lesson=about.name,
        title=about.title,
        family=about.family,
        settings=about.settings,
        priors=about.priors,
        source=problem.source,
        coordinates=", ".join(v.name for v in problem.layout.free.variables),
        layout=problem.layout,
        schema=problem.schema,
        n=n,
        truth=truth,
        notes=(*about.notes, *notes),
        seed=int(problem.key[0]),
        versions=versions(),
        identity=digest,
    )


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def progress(total: int, unit: str, done: int = 0) -> "tqdm[Any]":
    """A bar on standard error, for a terminal or a notebook. It clears itself when done."""
    watched = "ipykernel" in sys.modules or getattr(sys.stderr, "isatty", bool)()
    return tqdm(total=total, initial=done, unit=unit, leave=False, delay=0.5, disable=not watched)
