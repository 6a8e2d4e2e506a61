"""Wide tables, and ten times the usual: a default `compare` through the command, on all cores.

Each is one run with its report, once compiled. "Left out" is what the budget did not pay for.
"""

import json
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import pointpost as pp
from benchmarks.jobs import OWN_MODELS, command
from benchmarks.race import Run, header, row, timed
from benchmarks.users import in_pymc, simulated
from pointpost.estimators.shared.budget import is_left_out


def regression(n: int, columns: int, binary: bool = True) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((n, columns))
    score = 0.3 + x @ rng.normal(0, columns**-0.5, columns)
    y = rng.binomial(1, expit(score)) if binary else rng.normal(score)
    return pd.DataFrame(x.round(4)).add_prefix("x").assign(y=y)


def levels(n: int, count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    level, x = rng.integers(count, size=n), rng.normal(size=n)
    y = rng.binomial(1, expit(x + rng.normal(0, 0.7, count)[level]))
    return pd.DataFrame({"shop": [f"shop {i}" for i in level], "x": x, "y": y})


def correlated(n: int, columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(n, columns)) + rng.normal(size=(n, 1))).add_prefix("x")


def clusters(n: int, columns: int, count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 1.5 * count ** (2 / columns) + 1, (count, columns))
    return pd.DataFrame(rng.normal(centres[rng.integers(count, size=n)])).add_prefix("x")


# A lesson or one of the users' models, its settings, and its table.
CASES: dict[str, tuple[str, dict[str, Any], Any]] = {
    "`logistic`, 30,000 × 5": ("logistic", {}, partial(regression, 30_000, 5)),
    "… 300,000 × 5": ("logistic", {}, partial(regression, 300_000, 5)),
    "`ridge`, 3,000 × 100": ("ridge", {}, partial(regression, 3000, 100, False)),
    "… 3,000 × 1,000": ("ridge", {}, partial(regression, 3000, 1000, False)),
    "Your own logistic, 1,000 groups of 20": (
        "binary",
        {},
        partial(simulated.table, "binary", 20_000),
    ),
    "… 10,000 groups": ("binary", {}, partial(simulated.table, "binary", 200_000)),
    "`gaussian-mixture`, 2,000 × 2, 2 components": (
        "gaussian-mixture",
        {"components": 2},
        partial(clusters, 2000, 2, 2),
    ),
    "… 20 components": ("gaussian-mixture", {"components": 20}, partial(clusters, 2000, 2, 20)),
    "`gaussian-mixture`, 1,000 × 5, 5 components": (
        "gaussian-mixture",
        {"components": 5},
        partial(clusters, 1000, 5, 5),
    ),
    "`logistic`, 3,000 × 1,000": ("logistic", {}, partial(regression, 3000, 1000)),
    "`logistic`, 6,000 rows, 300 levels": ("logistic", {}, partial(levels, 6000, 300)),
    "`network`, 3,000 × 50": ("network", {}, partial(regression, 3000, 50)),
    "`mvnormal`, 1,000 × 69": ("mvnormal", {}, partial(correlated, 1000, 69)),
}


def compare(name: str, settings: dict[str, Any], data: pd.DataFrame) -> Run:
    words = ["pointpost", "compare", name if name in pp.lessons() else f"{OWN_MODELS}:{name}"]
    words += ["--data", "DATA", "--out", "OUT", "--json"]
    words += [f"--set={key}={value}" for key, value in settings.items()]
    return command(words + ["--response", "y"] * (name in pp.lessons() and "y" in data), data)


def compile_once(name: str, settings: dict[str, Any], data: pd.DataFrame) -> Run:
    lesson = pp.lesson(name, **settings) if name in pp.lessons() else getattr(in_pymc, name)
    response = "y" if name in pp.lessons() and "y" in data else None
    return lambda _: pp.problem(lesson, data, response=response).gradient_cost


def main() -> None:
    header(["Work", "Seconds", "Peak MB", "Sound posterior", "Left out"])
    for work, (name, settings, table) in CASES.items():
        arguments = name, settings, table()
        timed(compile_once, arguments, runs=1, one_core=False, warm_up=False)
        [seconds], [printed], peak = timed(compare, arguments, 1, one_core=False, warm_up=False)
        fits = {fit["estimator"]: fit for fit in json.loads(printed)}
        exact = [fit for fit in ("nuts", "importance", "reference-posterior") if fit in fits]
        sound = [fit for fit in exact if fits[fit]["status"] == "ok"]
        left_out = [fit for fit in fits if is_left_out(fits[fit]["reason"])]
        row(work, f"{seconds:.0f}", f"{peak:,.0f}", ", ".join(sound) or "none", ", ".join(left_out))
