"""Modes: one fit of a new data set, on one core, once compiled."""

from functools import partial

import numpy as np
import pandas as pd

import pointpost as pp
from benchmarks import problems
from benchmarks.race import Run, header, race
from pointpost.estimators.shared.fitting import Fitting
from pointpost.estimators.shared.targets import BRIEF


def pointpost(estimator: str, kind: str, data: pd.DataFrame) -> Run:
    """As in a study: compressing the rows, the search, its verification and the errors."""
    problem, fit = problems.ours(kind, data), pp.estimator(estimator)
    return lambda i: Fitting(problem.take(slice(None), i), BRIEF).fit(fit).estimate[: data.shape[1]]


def cmdstan(kind: str, data: pd.DataFrame) -> Run:
    model, given = problems.stan_model(kind), problems.stan_data(data)
    return lambda i: problems.stan_coefficients(model.optimize(given, inits=0, sig_figs=12))


def find_map(kind: str, data: pd.DataFrame) -> Run:
    import pymc as pm

    model = problems.pymc_model(kind, data)

    def run(_: int) -> np.ndarray:
        point = pm.find_MAP(model=model, jitter=False, progressbar=False)
        return np.append(point["intercept"], point["w"])

    return run


def statsmodels(kind: str, data: pd.DataFrame) -> Run:
    import statsmodels.api as sm

    x, y = problems.arrays(data)
    design = sm.add_constant(x)
    return lambda i: sm.Logit(y, design, check_rank=False).fit(disp=False).params


def main() -> None:
    header()
    peers = {"pointpost": partial(pointpost, "map"), "CmdStan": cmdstan, "find_MAP": find_map}
    for kind, n, columns in [("ridge", 100, 10), ("ridge", 10_000, 10), ("logistic", 10_000, 5)]:
        data = problems.table(kind, n, columns)
        exact = pointpost("reference-map", kind, data)(0)
        race(f"MAP, {kind}, {n:,} × {columns}", peers, kind, data, runs=31, exact=exact)
    peers = {"pointpost": partial(pointpost, "reference-mle"), "statsmodels": statsmodels}
    exact = pointpost("mle", kind, data)(0)
    race("reference-mle, the same", peers, kind, data, runs=101, exact=exact)
