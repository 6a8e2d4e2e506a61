"""Posteriors: the least bulk ESS of the coefficients or means a second, on one core.

4 chains of 1,000 draws, with warm-up and without compiling. Our time alone also holds the search
for the mode and the diagnostics.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pointpost as pp
from benchmarks import problems
from benchmarks.race import Run, header, race
from pointpost.estimators.shared.fitting import Fitting
from pointpost.estimators.shared.targets import BRIEF

CHAINS, DRAWS, TUNE = 4, 1000, 400


def pointpost(estimator: str, kind: str, data: pd.DataFrame) -> Run:
    problem = problems.ours(kind, data)

    def run(i: int) -> Any:
        fit = Fitting(problem.take(slice(None), i), BRIEF).fit(pp.estimator(estimator))
        assert fit.status == "ok", fit
        if estimator == "importance":
            return fit.diagnostics["ess"]
        return fit.layout.split(fit.draws)["mu" if "mixture" in kind else "w"]

    return run


def whole_call(kind: str, data: pd.DataFrame) -> Run:
    """From the DataFrame, with its checks and default priors, to the result's draws."""

    def run(i: int) -> Any:
        fit = pp.compare(kind, data, response="y", estimators="nuts", seed=i).fits["nuts"]
        return fit.layout.split(fit.draws)["w"]

    return run


def nutpie(kind: str, data: pd.DataFrame) -> Run:
    import nutpie

    model = nutpie.compile_pymc_model(problems.pymc_model(kind, data))
    options = {"chains": CHAINS, "draws": DRAWS, "tune": TUNE, "cores": 1, "progress_bar": False}
    name = "mu" if "mixture" in kind else "w"
    return lambda i: nutpie.sample(model, seed=i, **options)["posterior"][name].to_numpy()


def cmdstan(kind: str, data: pd.DataFrame) -> Run:
    model, given = problems.stan_model(kind), problems.stan_data(data)
    options = {"iter_warmup": TUNE, "iter_sampling": DRAWS, "show_progress": False}

    def run(i: int) -> np.ndarray:
        fit = model.sample(given, chains=CHAINS, parallel_chains=1, seed=i, **options)
        return fit.stan_variable("w").reshape(CHAINS, DRAWS, -1)

    return run


def numpyro(kind: str, data: pd.DataFrame) -> Run:
    """The whole run is one compiled function, in double precision like the others."""
    import jax
    import numpyro as ny
    from numpyro import distributions as dist

    ny.enable_x64()
    x, y = problems.arrays(data)

    def model() -> None:
        w = ny.sample("w", dist.Normal(0, problems.SD).expand([x.shape[1]]))
        score = ny.sample("intercept", dist.Normal(0, problems.SD)) + jax.numpy.dot(x, w)
        if kind == "logistic":
            ny.sample("y", dist.Bernoulli(logits=score), obs=y)
        else:
            variance = ny.sample("variance", dist.InverseGamma(problems.A, problems.B))
            ny.sample("y", dist.Normal(score, variance**0.5), obs=y)

    @jax.jit
    def chain(key: Any) -> Any:
        mcmc = ny.infer.MCMC(
            ny.infer.NUTS(model), num_warmup=TUNE, num_samples=DRAWS, progress_bar=False
        )
        mcmc.run(key)
        return mcmc.get_samples()["w"]

    return lambda i: np.array([chain(jax.random.key(CHAINS * i + c)) for c in range(CHAINS)])


def least_ess(draws: Any) -> float:
    """By ArviZ, for every tool alike. Importance sampling brings the ESS of its weights."""
    from arviz_stats.base import array_stats

    if np.ndim(draws) == 0:
        return float(draws)
    if draws.ndim == 4:  # chains may number the components differently
        order = np.argsort(draws.sum(axis=-1), axis=-1)
        draws = np.take_along_axis(draws, order[..., None], axis=2)
    return float(array_stats.ess(draws, chain_axis=0, draw_axis=1).min())


def main() -> None:
    header()
    nuts = {"pointpost nuts": partial(pointpost, "nuts")}
    both = nuts | {"pointpost importance": partial(pointpost, "importance")}
    peers = {"nutpie": nutpie, "CmdStan": cmdstan, "NumPyro": numpyro}
    for kind, n, columns, contestants in [
        ("ridge", 100, 10, nuts | peers),
        ("ridge", 10_000, 10, nuts | peers),
        ("ridge", 10_000, 7, {"pointpost, a whole compare": whole_call, "nutpie": nutpie}),
        ("logistic", 10_000, 5, both | peers),
        ("gaussian-mixture", 900, 2, nuts | {"nutpie": nutpie}),
    ]:
        data = problems.table(kind, n, columns)
        race(
            f"{kind}, {n:,} × {columns}",
            contestants,
            kind,
            data,
            runs=15 if n <= 100 else 3,
            worth=least_ess,
        )
