"""What each command does. All input is checked before anything is compiled or written.

Whatever a library or a user's file prints goes to standard error, so `--json` can be piped.
"""

import json
import re
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from pointpost.cli import inputs, predictions
from pointpost.common import progress
from pointpost.common.errors import whole_number
from pointpost.common.output import write_file
from pointpost.core.problem import Problem
from pointpost.saving import folders
from pointpost.studies import checkpoint, problems, results
from pointpost.studies.calibrate import CalibratePlan
from pointpost.studies.compare import ComparePlan
from pointpost.studies.converge import ConvergePlan
from pointpost.studies.parallel import Workers
from pointpost.studies.results import Calibration, Result, Study


def compare(options: Namespace) -> None:
    with redirect_stdout(sys.stderr), progress.shown():
        lesson, given = inputs.lesson(options), inputs.data(options) | inputs.reading(options)
        problem = problems.problem(lesson, n=options.n, **given)
        chosen = inputs.estimators(options, problem)
        by_default = options.estimators is None
        plan = ComparePlan.of(
            problem, chosen, dict(options.threshold), options.parameters, by_default
        )
        predictions.check(options, problem)
        folder = _folder(options, plan)
        result = plan.run()
        extra = predictions.files(options, result)
        page = result.save(folder, options.force, extra=extra)
    _tell(options, result, page)
    if extra and not options.json:
        print(f"Predictions: {folder / 'predictions.csv'}")


def converge(options: Namespace) -> None:
    base = _base(options)
    plan = ConvergePlan.of(
        base,
        inputs.estimators(options, base),
        options.sizes,
        options.replicates,
        options.posterior_replicates,
        dict(options.threshold),
        options.parameters,
        options.by,
    )
    _study(options, plan)


def calibrate(options: Namespace) -> None:
    base = _base(options)
    chosen = inputs.estimators(options, base)
    _study(options, CalibratePlan.of(base, chosen, options.n, options.replicates, options.by))


def report(options: Namespace) -> None:
    result, saved = results.load(options.result), options.result
    if options.out:
        page = result.save(options.out, options.force)
    else:
        saved = saved / "result.nc" if saved.is_dir() else saved
        # Beside a file of another name, report.html may belong to another run.
        name = "report.html" if saved.name == "result.nc" else f"{saved.stem}.report.html"
        page = saved.with_name(name)
        write_file(page, result.html().encode(errors="replace"))
    print(f"Report: {page}")


def course(options: Namespace) -> None:
    from pointpost.course.site import build

    seed, answers = whole_number("seed", options.seed, least=0), not options.no_answers
    page = build(options.out, options.name, seed=seed, quick=options.quick, answers=answers)
    print(f"Course: {page}")


def _base(options: Namespace) -> Problem:
    with redirect_stdout(sys.stderr), progress.shown():
        lesson, reading = inputs.lesson(options), inputs.reading(options)
        return problems.prepare(lesson, declared={}, reading=reading, **inputs.data(options))


def _study(options: Namespace, plan: ConvergePlan | CalibratePlan) -> None:
    """The finished replicates are kept until the result is saved, so a full disk loses none."""
    with redirect_stdout(sys.stderr), progress.shown():
        workers = replace(Workers.of(options.jobs, options.scheduler), keep=True)
        folder = _folder(options, plan)
        with workers.connected() as ready:
            result = plan.run(ready)
        page = result.save(folder, options.force)
    checkpoint.forget(plan.identity)
    _tell(options, result, page)


def _folder(options: Namespace, plan: ComparePlan | ConvergePlan | CalibratePlan) -> Path:
    name = re.sub(r"[^\w-]+", "-", plan.problem.lesson.name).strip("-")[:40]
    folder: Path = options.out or Path("reports", f"{options.command}-{name}-{plan.identity[:8]}")
    folders.check(folder, plan.identity, options.force)
    return folder


def _tell(options: Namespace, result: Result | Study | Calibration, page: Path) -> None:
    print(f"{result!r}\n\nReport: {page}", file=sys.stderr if options.json else sys.stdout)
    if options.json:
        print(json.dumps([folders.finite(row) for row in result.table.to_dict("records")]))
