"""From flags to the arguments of the Python calls."""

import runpy
import sys
import traceback
from argparse import Namespace
from pathlib import Path
from typing import Any

from pointpost.common.errors import InputError, unknown
from pointpost.core.formulas import is_bambi
from pointpost.core.problem import Problem
from pointpost.estimators import estimator
from pointpost.studies import problems, runs

READING = ("sheet", "missing", "decimal", "encoding", "header", "totals")


def lesson(options: Namespace) -> Any:
    """A built-in lesson, or the user's own from `file.py:name`, with its settings."""
    settings = dict(options.set)
    if options.potential:
        settings["potentials"] = dict(options.potential)
    given = {"family": options.family, "latent": options.latent}
    settings |= {name: value for name, value in given.items() if value is not None}
    if options.model.endswith(".py"):
        raise InputError(f"Name the model within the file too, as in {options.model}:model.")
    file, _, name = options.model.rpartition(":")
    model = _defined_in(file, name) if file.endswith(".py") else options.model
    return problems.lesson(model, **settings)


def data(options: Namespace) -> dict[str, Any]:
    """What `problems.problem` and `problems.prepare` are told of the data."""
    chosen = {name: getattr(options, name) for name in ("data", "response", "features", "seed")}
    return chosen | {"truth": dict(getattr(options, "truth", [])) or None}


def reading(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in READING}


def estimators(options: Namespace, problem: Problem) -> runs.Chosen:
    """Those of `--estimators`, or else the default ones, each with its `--option`s."""
    listed: list[str] | None = options.estimators
    if not options.option:
        return listed
    only_draws = options.command == "calibrate" and listed is None
    chosen = runs.choose(listed, problem, in_study=options.command != "compare")
    given: dict[str, dict[str, Any]] = {
        name: {} for name in chosen if chosen[name].draws or not only_draws
    }
    for key, value in options.option:
        name, dot, option = key.partition(".")
        if not dot:
            raise InputError(f"Name the estimator too, as in --option nuts.{key}={value}.")
        if name not in given:
            raise unknown("chosen estimator", name, given)
        given[name][option] = value
    return {name: estimator(name, **own) for name, own in given.items()}


def _defined_in(file: str, name: str) -> Any:
    """Run the file as an import would: beside its neighbours, and not as `__main__`."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no file {file}.")
    sys.path.insert(0, str(path.parent))
    try:
        defined = runpy.run_path(str(path), run_name="pointpost_user_file")
    except (Exception, SystemExit) as error:
        steps = traceback.extract_tb(error.__traceback__)
        lines = [step.lineno for step in steps if step.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"Running {file} failed{where} with {cause}") from None
    usable = [
        key
        for key, value in defined.items()
        if not key.startswith("__")
        and (callable(value) or hasattr(value, "free_RVs") or is_bambi(value))
    ]
    if name not in defined:
        raise unknown(f"model or function in {file} named", name, usable)
    return defined[name]
