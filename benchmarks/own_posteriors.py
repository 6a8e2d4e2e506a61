"""Users' posteriors: the least bulk ESS of any free variable a second, on one core.

4 chains, with warm-up and without compiling. Our time alone also holds the search for the mode and
the diagnostics. Name kinds of model in POINTPOST_KINDS, to time only those.
"""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import pointpost as pp
from benchmarks import problems
from benchmarks.posteriors import CHAINS, DRAWS, TUNE, least_ess
from benchmarks.race import Run, header, row, timed
from benchmarks.users import KINDS, in_pymc, simulated
from pointpost.estimators.shared.fitting import Fitting
from pointpost.estimators.shared.targets import BRIEF

type Draws = dict[str, np.ndarray]  # each (chain, draw, ...)

SAME_POSTERIOR = 0.3  # standard deviations between two tools' means: six errors at an ESS of 400


def pointpost(kind: str, data: pd.DataFrame) -> Run:
    problem = pp.problem(getattr(in_pymc, kind), data)

    def run(i: int) -> Draws:
        fit = Fitting(replace(problem, key=(i,)), BRIEF).fit(pp.estimator("nuts"))
        assert fit.status == "ok", fit.reason
        return dict(fit.layout.split(fit.draws))

    run(DRAWS)  # compiles, with a seed of its own
    return run


def nutpie(kind: str, data: pd.DataFrame) -> Run:
    import nutpie

    model = nutpie.compile_pymc_model(getattr(in_pymc, kind)(data))
    options = {"chains": CHAINS, "draws": DRAWS, "tune": TUNE, "cores": 1, "progress_bar": False}
    nutpie.sample(model, **options | {"chains": 1, "draws": 5, "tune": 5})  # loads its libraries

    def run(i: int) -> Draws:
        posterior = nutpie.sample(model, seed=i, **options)["posterior"]
        return {name: values.to_numpy() for name, values in posterior.items()}

    return run


def cmdstan(kind: str, data: pd.DataFrame) -> Run:
    model = problems.stan_model(kind)
    given = {name: column.to_numpy() + (name in "gh") for name, column in data.items()}
    options = {"iter_warmup": TUNE, "iter_sampling": DRAWS, "show_progress": False}

    def run(i: int) -> Draws:
        fit = model.sample(
            given | {"N": len(data)}, chains=CHAINS, parallel_chains=1, seed=i, **options
        )
        found = fit.stan_variables().items()
        return {name: values.reshape(CHAINS, DRAWS, *values.shape[1:]) for name, values in found}

    return run


def numpyro(kind: str, data: pd.DataFrame) -> Run:
    """A whole chain is one compiled function, in double precision like the others."""
    import jax
    import numpyro as ny

    from benchmarks.users import in_numpyro

    ny.enable_x64()
    columns = {name: column.to_numpy() for name, column in data.items()}

    def chain(key: Any) -> Any:
        sampler = ny.infer.NUTS(lambda: getattr(in_numpyro, kind)(**columns))
        mcmc = ny.infer.MCMC(sampler, num_warmup=TUNE, num_samples=DRAWS, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples()

    compiled = jax.jit(chain).lower(jax.random.key(0)).compile()

    def run(i: int) -> Draws:
        chains = [compiled(jax.random.key(CHAINS * i + c)) for c in range(CHAINS)]
        return {name: np.array([each[name] for each in chains]) for name in chains[0]}

    return run


TOOLS = {"pointpost": pointpost, "nutpie": nutpie, "CmdStan": cmdstan, "NumPyro": numpyro}


def side_by_side(draws: Draws, names: list[str]) -> np.ndarray:
    """(chain, draw, entries)."""
    return np.concatenate([draws[n].reshape(*draws[n].shape[:2], -1) for n in names], axis=2)


def cells(kind: str, n: int, runs: int) -> list[str]:
    data, found, ours = simulated.table(kind, n), [], None
    names = [rv.name for rv in getattr(in_pymc, kind)(data).free_RVs]
    for contestant in TOOLS.values():
        try:
            seconds, answers, _ = timed(contestant, (kind, data), runs, warm_up=False)
        except ImportError:
            found.append("not run")
            continue
        each = [side_by_side(answer, names) for answer in answers]
        rate, draws = np.median([*map(least_ess, each)] / seconds), np.vstack(each[0])
        if ours is None:
            ours = rate, draws.mean(axis=0), draws.std(axis=0)
            found.append(f"{rate:,.0f}")
            continue
        distance = np.max(np.abs(draws.mean(axis=0) - ours[1]) / ours[2])
        remark = "" if distance < SAME_POSTERIOR else f", but {distance:.1f} sd away"
        found.append(f"{rate:,.0f} ({ours[0] / rate:.1f}×{remark})")
    return found


def main() -> None:
    header(["Model", "Rows", *TOOLS])
    for name in os.environ.get("POINTPOST_KINDS", "").split() or KINDS:
        kind = KINDS[name]
        for n, runs in zip(kind.rows, (3, 1), strict=True):
            row(kind.about + " †" * kind.held_out, f"{n:,}", *cells(name, n, runs))
