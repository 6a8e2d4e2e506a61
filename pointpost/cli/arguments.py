"""The command's flags."""

import json
import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from contextlib import suppress
from pathlib import Path
from typing import Any

from pointpost import __version__

FORCE = "replace a different run in --out"
EXAMPLES = "For example: pointpost compare ridge --data sales.csv --response price"


def parser() -> ArgumentParser:
    about = "The MLE, the MAP and the full posterior of one PyMC model, each with a verdict."
    top = ArgumentParser(prog="pointpost", description=about, epilog=EXAMPLES)
    top.add_argument("--version", action="version", version=f"pointpost {__version__}")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, about: str) -> ArgumentParser:
        return commands.add_parser(name, help=about, description=about, allow_abbrev=False)

    command("list", "name the lessons")
    _compare(command("compare", "fit one data set every way"))
    _converge(command("converge", "fit every way as the data grows"))
    _calibrate(command("calibrate", "check posteriors against simulated truths"))
    _report(command("report", "redraw a saved result, without fitting"))
    _course(command("course", "build the course's pages"))
    return top


def _compare(command: ArgumentParser) -> None:
    _job(command)
    _finding(command)
    add = command.add_argument
    add("--n", type=value, help="rows to simulate")
    add("--predict", metavar="FILE", help="new rows, for predictions.csv")
    add("--loss", type=value, metavar="MATRIX", help="such as '[[0,1],[5,0]]'; a row a true class")


def _converge(command: ArgumentParser) -> None:
    _job(command)
    _finding(command)
    _study(command)
    add = command.add_argument
    add("--sizes", type=values, metavar="10,100", help="the sample sizes")
    add("--posterior-replicates", type=value, metavar="R", help="data sets that get posteriors")


def _calibrate(command: ArgumentParser) -> None:
    _job(command)
    _study(command)
    command.add_argument("--n", type=value, help="rows in each data set")


def _report(command: ArgumentParser) -> None:
    add = command.add_argument
    add("result", type=path, help="result.nc, or its folder")
    add("--out", type=path, metavar="DIR", help="default: beside the result")
    add("--force", action="store_true", help=FORCE)


def _course(command: ArgumentParser) -> None:
    add = command.add_argument
    add("name", nargs="?", help="one experiment (default: all, with an index)")
    add("--out", type=path, default="reports", metavar="DIR", help="default: reports")
    add("--seed", type=value, default=0, help="default: 0")
    add("--quick", action="store_true", help="fewer replicates")
    add("--no-answers", action="store_true", help="leave out the exercises' answers")


def _job(command: ArgumentParser) -> None:
    add = command.add_argument
    add("model", help="a lesson (see `pointpost list`), file.py:name, or a formula: 'y ~ x'")
    _pairs(command, "--set", "KEY=VALUE", "a setting of the lesson")
    _pairs(command, "--potential", "NAME=ROLE", "declare a Potential as prior or likelihood")
    add("--family", help="of a formula's response, such as poisson (default: gaussian)")
    add("--latent", type=names, metavar="A,B", help="variables to integrate out; '' for none")
    add("--estimators", type=names, metavar="A,B", help="default: those that apply")
    _pairs(command, "--option", "ESTIMATOR.KEY=VALUE", "such as nuts.draws=4000")
    add("--seed", type=value, default=0, help="default: 0")

    add = command.add_argument_group("data").add_argument
    add("--data", metavar="FILE", help="CSV, TSV, Excel or Parquet (default: simulate)")
    add("--response", metavar="COLUMN", help="may be left out for a single column")
    add("--features", type=names, metavar="A,B", help="default: every other column")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--missing", choices=["refuse", "drop"], default="refuse", help="rows with a gap")
    add("--totals", choices=["check", "keep"], default="check", help="rows that sum others")
    add("--decimal", metavar="MARK", help="a point or a comma, where the file is ambiguous")
    add("--encoding", help="such as cp1251")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")

    add = command.add_argument_group("output").add_argument
    add("--out", type=path, metavar="DIR", help="default: in reports/, named after the run")
    add("--force", action="store_true", help=FORCE)
    add("--json", action="store_true", help="print the table's rows as JSON, and nothing else")


def _finding(command: ArgumentParser) -> None:
    _pairs(command, "--truth", "LABEL=VALUE", "a true parameter, such as 'w[x1]=2'")
    _pairs(command, "--threshold", "MEASURE=VALUE", "mode_shift, laplace_gap or plug_in_loss")
    command.add_argument("--parameters", type=names, metavar="A,B", help="those that matter")


def _study(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--replicates", type=value, metavar="R", help="data sets to fit")
    add("--by", metavar="COLUMN", help="sizes count this column's groups")
    add("--jobs", type=value, metavar="J", help="processes (default: all cores)")
    add("--scheduler", metavar="ADDRESS", help="run on a Dask cluster")


def _pairs(command: ArgumentParser, flag: str, form: str, about: str) -> None:
    def pair(text: str) -> tuple[str, Any]:
        key, equals, given = text.rpartition("=")  # a label such as w[colour=red] has one too
        if not (key and equals):
            raise ArgumentTypeError(f"{text!r} is not of the form {form}")
        return key.strip(), value(given.strip())

    about += "; may be repeated"
    command.add_argument(flag, type=pair, action="append", default=[], metavar=form, help=about)


def names(text: str) -> list[str]:
    """Split at commas, but not within the brackets of a label such as cov[a, b]."""
    return [name.strip() for name in re.split(r",(?![^\[]*\])", text) if name.strip()]


def value(text: str) -> Any:
    """A number, true, false or a JSON list where the text is one. Otherwise the text itself."""
    for read in (int, float, json.loads):
        with suppress(ValueError):
            return read(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def values(text: str) -> list[Any]:
    return [value(name) for name in names(text)]


def path(text: str) -> Path:
    """A Windows shell leaves `~` to the program."""
    return Path(text).expanduser()
