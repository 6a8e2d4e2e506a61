"""What each command does. All input is checked before anything is compiled or written."""

import json
import re
import runpy
import sys
import textwrap
import warnings
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pointpost import tables
from pointpost.core.errors import InputError, unknown
from pointpost.core.lesson_problem import LessonProblem
from pointpost.core.output import write_file
from pointpost.core.problem import Problem
from pointpost.estimators import Estimator, estimator
from pointpost.studies import decisions, folders, problems, results, runs
from pointpost.studies.calibration import CalibratePlan
from pointpost.studies.comparison import ComparePlan
from pointpost.studies.convergence import ConvergePlan
from pointpost.studies.workers import Workers

READING = ("sheet", "missing", "decimal", "encoding", "header")
PRINTED_ROWS = 40


def compare(options: Namespace) -> None:
    with redirect_stdout(sys.stderr):  # a user's file may print
        problem = problems.problem(
            _lesson(options),
            options.data,
            response=options.response,
            features=options.features,
            n=options.n,
            truth=dict(options.truth) or None,
            seed=options.seed,
            **_reading(options),
        )
    plan = ComparePlan.of(
        problem, _estimators(options, problem), dict(options.threshold), options.parameters
    )
    reading = {name: getattr(options, name) for name in ("decimal", "encoding")}
    if options.predict and not isinstance(problem, LessonProblem):
        problem.predict(options.predict, {})
    elif options.predict and isinstance(problem, LessonProblem):
        problem.new_rows(options.predict, **reading)
        decisions.loss_matrix(options.loss, problem.lesson.outputs())
    elif options.loss is not None:
        raise InputError("--loss applies to the rows of --predict.")
    _run(
        options,
        plan,
        plan.run,
        lambda result: _predictions(result, options, reading) if options.predict else {},
    )


def converge(options: Namespace) -> None:
    workers, base = (
        Workers.of(options.jobs, options.scheduler),
        _prepare(options, dict(options.truth) or None),
    )
    plan = ConvergePlan.of(
        base,
        _estimators(options, base),
        options.sizes,
        options.replicates,
        options.posterior_replicates,
        dict(options.threshold),
        options.parameters,
    )
    _run(options, plan, lambda: plan.run(workers))


def calibrate(options: Namespace) -> None:
    workers, base = Workers.of(options.jobs, options.scheduler), _prepare(options, None)
    plan = CalibratePlan.of(base, _estimators(options, base), options.n, options.replicates)
    _run(options, plan, lambda: plan.run(workers))


def report(options: Namespace) -> None:
    result = results.load(options.result)
    if options.out:
        page = result.save(options.out, options.force)
    else:
        page = (
            options.result if options.result.is_dir() else options.result.parent
        ) / "report.html"
        if options.result.is_file() and options.result.name != "result.nc":
            page = options.result.with_suffix(".html")  # report.html may belong to another run
        write_file(page, result.html().encode())
    print(f"Report: {page}")


def course(options: Namespace) -> None:
    from pointpost.studies.course import build

    page = build(
        options.out,
        options.name,
        seed=options.seed,
        quick=options.quick,
        answers=not options.no_answers,
    )
    print(f"Course: {page}")


def _run(
    options: Namespace,
    plan: Any,
    run: Callable[[], Any],
    extra: Callable[[Any], dict[str, bytes]] = lambda _: {},
) -> None:
    name = re.sub(r"[^\w-]+", "-", plan.problem.describe().name)
    folder = options.out or Path("reports", f"{options.command}-{name}-{plan.identity[:8]}")
    folders.check(folder, plan.identity, options.force)
    with redirect_stdout(sys.stderr):
        result = run()
        page = result.save(folder, options.force, extra=extra(result))
    with redirect_stdout(sys.stderr if options.json else sys.stdout):
        _summarise(result, brief=options.json)
        print(f"\nReport: {page}")
    if options.json:
        print(json.dumps([folders.finite(row) for row in result.table.to_dict("records")]))


def _summarise(result: Any, brief: bool) -> None:
    run = result.record.run
    lines = [result.finding.sentence] if hasattr(result, "finding") else []
    print("\n".join(textwrap.fill(line, 100) for line in [*lines, *run.schema.notes]))
    if brief:
        return
    table = (
        result.table.drop(columns="reason")
        if isinstance(result, results.Result)
        else result.summary
    )
    if isinstance(result, results.Study):
        table = table[table["n"] == run.n].dropna(axis="columns", how="all")
    print(
        f"\n{table.to_string(index=False, max_rows=PRINTED_ROWS, na_rep='', float_format='{:.6g}'.format)}"
    )
    for name, fit in getattr(result, "fits", {}).items():
        if fit.status != "ok":
            print(textwrap.fill(f"{name} is {fit.status}. {fit.reason}", 100))


def _predictions(
    result: results.Result, options: Namespace, reading: dict[str, Any]
) -> dict[str, bytes]:
    """One block of rows for each estimator that has an estimate, with its status."""
    blocks = []
    for name, fit in result.fits.items():
        if not np.isnan(fit.estimate).any():
            with warnings.catch_warnings(action="ignore"):  # the status column says it
                predicted = result.predict(options.predict, name, **reading)
            if isinstance(predicted, pd.DataFrame):
                block = predicted.rename(columns="P({})".format).assign(
                    decision=decisions.decide(predicted, options.loss)
                )
            else:
                block = predicted.to_frame("prediction")
            head = pd.DataFrame(
                {"estimator": name, "status": fit.status, "row": np.arange(1, len(block) + 1)}
            )
            blocks.append(pd.concat([head, block.reset_index(drop=True)], axis="columns"))
    return {"predictions.csv": tables.csv_bytes(pd.concat(blocks))} if blocks else {}


def _prepare(options: Namespace, truth: dict[str, float] | None) -> Problem:
    with redirect_stdout(sys.stderr):
        return problems.prepare(
            _lesson(options),
            options.data,
            options.response,
            options.features,
            truth,
            options.seed,
            None,
            _reading(options),
        )


def _reading(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in READING}


def _lesson(options: Namespace) -> Any:
    settings = dict(options.set) | (
        {"potentials": dict(options.potential)} if options.potential else {}
    )
    file, _, name = options.model.rpartition(":")
    if not file.endswith(".py"):
        if options.model.endswith(".py"):
            raise InputError(f"Name the model within the file too, as in {options.model}:model.")
        return problems.lesson(options.model, **settings)
    if not Path(file).is_file():
        raise InputError(f"There is no file {file}.")
    sys.path.insert(0, str(Path(file).resolve().parent))
    try:
        defined = runpy.run_path(file, run_name="pointpost_user_file")
    except Exception as error:
        raise InputError(f"Running {file} failed with {type(error).__name__}: {error}") from None
    if name not in defined:
        raise unknown(
            f"model or function in {file} named",
            name,
            [key for key in defined if not key.startswith("_")],
        )
    return problems.lesson(defined[name], **settings)


def _estimators(options: Namespace, problem: Problem) -> dict[str, Estimator] | None:
    if not options.option:
        return options.estimators  # type: ignore[no-any-return]
    chosen = runs.choose(options.estimators, problem)
    given: dict[str, dict[str, Any]] = {
        name: {}
        for name in chosen
        if options.command != "calibrate" or options.estimators or chosen[name].draws
    }
    for key, value in options.option:
        name, _, option = key.partition(".")
        if name not in given:
            raise unknown("chosen estimator", name, given)
        given[name][option] = value
    return {name: estimator(name, **own) for name, own in given.items()}
