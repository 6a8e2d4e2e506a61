"""Each model's table. `g` and `h` number groups from 0."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

type Columns = dict[str, np.ndarray]


def table(kind: str, n: int, seed: int = 0) -> pd.DataFrame:
    return pd.DataFrame(globals()[kind](np.random.default_rng(seed), n))


def hierarchy(rng: Generator, n: int) -> Columns:
    """Like a radon survey: groups of uneven size, and one indicator."""
    groups = n // 12
    g = np.append(np.arange(groups), rng.choice(groups, n - groups, p=rng.dirichlet([2] * groups)))
    x = rng.binomial(1, 0.3, n)
    return {"g": g, "x": x, "y": rng.normal(1.4 + rng.normal(0, 0.4, groups)[g] - 0.7 * x, 0.75)}


def survival(rng: Generator, n: int) -> Columns:
    x, treated = rng.normal(size=n), rng.binomial(1, 0.5, n)
    time, end = np.exp(1 - 0.4 * x + 0.5 * treated) * rng.weibull(1.5, n), rng.uniform(2, 9, n)
    return {"x": x, "treated": treated, "end": end, "y": np.minimum(time, end)}


def ordinal(rng: Generator, n: int) -> Columns:
    x, w = rng.normal(size=(2, n))
    return {"x": x, "w": w, "y": np.searchsorted([-1.5, -0.3, 0.6, 2], rng.logistic(x - 0.5 * w))}


def volatility(rng: Generator, n: int) -> Columns:
    y, variance = np.empty(n), 1.0
    for t in range(n):
        y[t] = rng.normal(0.1, variance**0.5)
        variance = 0.3 + 0.3 * (y[t] - 0.1) ** 2 + 0.4 * variance
    return {"y": y}


def process(rng: Generator, n: int) -> Columns:
    x = np.sort(rng.uniform(0, 10, n))
    return {"x": x, "y": rng.normal(np.sin(x) + 0.5 * np.cos(2.2 * x), 0.3)}


def mixture(rng: Generator, n: int) -> Columns:
    return {"y": np.where(rng.random(n) < 0.35, rng.normal(-2, 0.7, n), rng.normal(2, 1.1, n))}


def binary(rng: Generator, n: int) -> Columns:
    g, x = np.arange(n) // 20, rng.normal(size=n)
    return {"g": g, "x": x, "y": rng.binomial(1, expit(x - 0.5 + rng.normal(size=n // 20)[g]))}


def counts(rng: Generator, n: int) -> Columns:
    g, x = np.arange(n) % 4, rng.binomial(1, 0.5, n)
    mean = np.exp(np.array([0.5, 1, 1.3, 0.8])[g] + 0.4 * x)
    return {"g": g, "x": x, "y": rng.negative_binomial(3, 3 / (3 + mean))}


def robust(rng: Generator, n: int) -> Columns:
    x, w = rng.normal(size=(2, n))
    w = 0.8 * x + 0.6 * w
    return {"x": x, "w": w, "y": 1 + 2 * x - w + 0.8 * rng.standard_t(4, n)}


def dose(rng: Generator, n: int) -> Columns:
    x = np.resize([0.0, 1, 3, 10, 30, 100], n)
    return {"x": x, "y": rng.normal(2 + 10 * x / (8 + x), 1.2)}


def zeros(rng: Generator, n: int) -> Columns:
    x = rng.normal(size=n)
    return {"x": x, "y": rng.binomial(1, 0.7, n) * rng.poisson(np.exp(1 + 0.5 * x))}


def items(rng: Generator, n: int) -> Columns:
    g, h = np.divmod(np.arange(n), 10)
    score = 0.3 + rng.normal(0, 1.2, n // 10)[g] + rng.normal(0, 1, 10)[h]
    return {"g": g, "h": h, "y": rng.binomial(1, expit(score))}
