"""The command's flags."""

import json
import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from pointpost import __version__


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="pointpost",
        description="The MLE, the MAP and the full posterior of one PyMC model, each with a verdict.",
    )
    top.add_argument("--version", action="version", version=f"pointpost {__version__}")
    commands = top.add_subparsers(dest="command", required=True)
    commands.add_parser("list", help="name the lessons")

    compare = _job(commands.add_parser("compare", help="fit one data set every way"))
    converge = _job(commands.add_parser("converge", help="do the same as the data grows"))
    calibrate = _job(
        commands.add_parser("calibrate", help="check posteriors against simulated truths")
    )
    for command in (compare, calibrate):
        command.add_argument("--n", type=value, help="rows to simulate")
    for command in (compare, converge):
        _pairs(command, "--truth", "LABEL=VALUE", "a true parameter, such as 'w[x1]=2'")
        _pairs(command, "--threshold", "MEASURE=VALUE", "mode_shift, laplace_gap or plug_in_loss")
        command.add_argument(
            "--parameters",
            type=names,
            metavar="A,B",
            help="the parameters that the finding is about",
        )
    for command in (converge, calibrate):
        command.add_argument("--replicates", type=value, metavar="R", help="data sets to fit")
        command.add_argument(
            "--jobs", type=value, metavar="J", help="processes (default: all cores)"
        )
        command.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster")
    compare.add_argument("--predict", metavar="FILE", help="new rows, for predictions.csv")
    compare.add_argument(
        "--loss",
        type=value,
        metavar="MATRIX",
        help="for --predict: '[[0,1],[5,0]]', one row a true class",
    )
    converge.add_argument(
        "--sizes",
        type=lambda text: [value(size) for size in names(text)],
        metavar="10,100",
        help="the sample sizes",
    )
    converge.add_argument(
        "--posterior-replicates", type=value, metavar="R", help="how many of them get posteriors"
    )

    report = commands.add_parser("report", help="redraw a saved result, without fitting")
    report.add_argument("result", type=Path, help="result.nc, or its folder")
    report.add_argument("--out", type=Path, metavar="DIR", help="default: beside the result")
    report.add_argument("--force", action="store_true", help="replace a different run in --out")

    course = commands.add_parser("course", help="build the course's pages")
    course.add_argument("name", nargs="?", help="one experiment (default: all, with an index)")
    course.add_argument("--out", type=Path, default=Path("reports"), metavar="DIR")
    course.add_argument("--seed", type=int, default=0)
    course.add_argument("--quick", action="store_true", help="fewer replicates")
    course.add_argument(
        "--no-answers", action="store_true", help="leave out the exercises' answers"
    )
    return top


def _job(command: ArgumentParser) -> ArgumentParser:
    add = command.add_argument
    add("model", help="a lesson (see `pointpost list`), or file.py:name")
    add("--data", metavar="FILE", help="CSV, TSV, Excel or Parquet (default: simulate)")
    add("--response", metavar="COLUMN")
    add("--features", type=names, metavar="A,B", help="default: every other column")
    _pairs(command, "--set", "KEY=VALUE", "a setting of the lesson")
    _pairs(command, "--potential", "NAME=ROLE", "declare a Potential as prior or likelihood")
    add(
        "--estimators",
        type=names,
        metavar="A,B",
        help="default: all that apply, but advi and importance",
    )
    _pairs(command, "--option", "ESTIMATOR.KEY=VALUE", "such as nuts.draws=4000")
    add("--seed", type=value, default=0)
    add(
        "--out", type=Path, metavar="DIR", help="default: a folder in reports/, named after the run"
    )
    add("--force", action="store_true", help="replace a different run in --out")
    add("--json", action="store_true", help="print the table's rows as JSON, and nothing else")
    add = command.add_argument_group("reading the file").add_argument
    add("--sheet", help="of a workbook")
    add("--missing", choices=["refuse", "drop"], default="refuse", help="rows with a gap")
    add("--decimal", metavar="MARK", help="a point or a comma, where the file is ambiguous")
    add("--encoding", help="such as cp1251")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    return command


def _pairs(command: ArgumentParser, flag: str, form: str, about: str) -> None:
    def pair(text: str) -> tuple[str, Any]:
        key, equals, given = text.rpartition("=")
        if not (key and equals):
            raise ArgumentTypeError(f"{text!r} is not of the form {form}")
        return key.strip(), value(given)

    command.add_argument(
        flag, type=pair, action="append", default=[], metavar=form, help=f"{about}; may be repeated"
    )


def names(text: str) -> list[str]:
    """Split at commas, but not within the brackets of a label such as cov[a, b]."""
    return [name.strip() for name in re.split(r",(?![^\[]*\])", text) if name.strip()]


def value(text: str) -> Any:
    """A number, true, false or a JSON list where the text is one. Otherwise the text itself."""
    for read in (int, float, json.loads, lambda word: {"true": True, "false": False}[word.lower()]):
        try:
            return read(text)
        except (ValueError, KeyError):
            continue
    return text
