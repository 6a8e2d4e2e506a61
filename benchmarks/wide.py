"""Wide and long tables: a default `compare` through the command, with its report, on all cores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import pointpost as pp


@dataclass(frozen=True)
class Case:
    words: list[str]
    table: Callable[[], pd.DataFrame]


def regression(n: int, columns: int, binary: bool) -> pd.DataFrame:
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
    centres = rng.normal(0, 3, (count, columns))
    return pd.DataFrame(rng.normal(centres[rng.integers(count, size=n)])).add_prefix("x")


def example(lesson: str, n: int) -> pd.DataFrame:
    return pp.problem(lesson, n=n, seed=n).data


Y = ["--response", "y"]
CASES = {
    "ridge": Case(["ridge", *Y], partial(regression, 3000, 1000, False)),
    "logistic": Case(["logistic", *Y], partial(regression, 3000, 1000, True)),
    "levels": Case(["logistic", *Y], partial(levels, 6000, 300)),
    "network": Case(["network", *Y], partial(regression, 3000, 50, True)),
    "mvnormal": Case(["mvnormal"], partial(correlated, 1000, 69)),
    "gm": Case(["gaussian-mixture", "--set", "components=5"], partial(clusters, 1000, 5, 5)),
    "longnet": Case(["network", *Y], partial(example, "network", 300_000)),
    "net3": Case(["network", *Y], partial(example, "network", 3_000)),
    "longgm": Case(["gaussian-mixture"], partial(example, "gaussian-mixture", 300_000)),
    "longem": Case(["exponential-mixture"], partial(example, "exponential-mixture", 300_000)),
    "longre": Case(["random-effects", *Y], partial(example, "random-effects", 300_000)),
    "longsoft": Case(["softmax", *Y], partial(example, "softmax", 300_000)),
}
