"""Hard problems: how many are right, flagged, and wrong without a flag, with each tool's defaults.

An MLE is right within 0.005 of the highest log-likelihood, or if it says that there is no maximum
where there is none. A posterior is right if its distribution function is within 0.1 of the grid's
everywhere, and its mean within half a standard deviation.
"""

import logging
import multiprocessing
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import arviz as az
import numpy as np
import pymc as pm

import pointpost as pp
from benchmarks.hard import Likelihood, Posterior, likelihoods, posteriors
from benchmarks.race import header, row
from pointpost.common.machine import cores
from pointpost.common.seeds import generator

type Tool = Callable[[Likelihood | Posterior, int], str]

KINDS = likelihoods.KINDS | posteriors.KINDS
EACH = 32  # problems of a kind
OUTCOMES = ("right", "flagged", "wrong")
SAME_HEIGHT, SAME_PROBABILITY, SAME_MEAN = 0.005, 0.1, 0.5


def pointpost(case: Likelihood | Posterior, seed: int) -> str:
    if isinstance(case, Posterior):
        result = pp.compare(case.model, seed=seed)
        exact = [result.fits[name] for name in ("nuts", "importance") if name in result.fits]
        judged = [_by_draws(case, f.draws, f.estimate[0]) for f in exact if f.status == "ok"]
        return max(judged, key=OUTCOMES.index, default="flagged")
    fit = pp.compare(case.model, estimators="mle", seed=seed).fits["mle"]
    if fit.status == "no-maximum":
        return "right" if case.top is None else "flagged"
    return _by_height(case, fit.log_likelihood) if fit.status in ("ok", "boundary") else "flagged"


def plain_pymc(case: Likelihood | Posterior, seed: int) -> str:
    """`pm.sample` with its warnings, or `find_MAP` with a Potential that cancels the priors."""
    model = case.model
    try:
        if isinstance(case, Posterior):
            tree = pm.sample(chains=4, model=model, random_seed=seed, progressbar=False, quiet=True)
            r_hat, ess = (float(f(tree)[case.name]) for f in (az.rhat, az.ess))
            if r_hat > 1.01 or ess < 400 or tree["sample_stats"]["diverging"].any():
                return "flagged"
            draws = tree["posterior"][case.name].to_numpy()
            return _by_draws(case, draws, draws.mean())
        with model:
            pm.Potential("flat", -sum(pm.logp(rv, rv).sum() for rv in model.free_RVs))
        _, found = pm.find_MAP(model=model, seed=seed, progressbar=False, return_raw=True)
    except pm.exceptions.SamplingError, RuntimeError:
        return "flagged"
    return _by_height(case, -found.fun) if found is not None and found.success else "flagged"


def _by_height(case: Likelihood, height: float) -> str:
    return "right" if case.top is not None and height > case.top - SAME_HEIGHT else "wrong"


def _by_draws(case: Posterior, draws: np.ndarray, mean: float) -> str:
    if case.is_angle:
        draws, mean = draws % (2 * np.pi), mean % (2 * np.pi)
    below = np.searchsorted(np.sort(draws.ravel()), case.grid) / draws.size
    right = case.mass @ case.grid
    sd = np.sqrt(case.mass @ (case.grid - right) ** 2)
    is_near = np.abs(below - case.mass.cumsum()).max() < SAME_PROBABILITY
    return "right" if is_near and abs(mean - right) < SAME_MEAN * sd else "wrong"


TOOLS: dict[str, Tool] = {"pointpost": pointpost, "plain PyMC": plain_pymc}


def outcomes(name: str) -> Counter[tuple[str, str]]:
    """Of one kind's problems, by tool."""
    warnings.simplefilter("ignore")
    logging.getLogger("pymc").setLevel(logging.ERROR)
    return Counter(
        (tool, judge(KINDS[name](generator(seed, name)), seed))
        for seed in range(EACH)
        for tool, judge in TOOLS.items()
    )


def main() -> None:
    columns = [(tool, outcome) for tool in TOOLS for outcome in OUTCOMES]
    header(["Kind", *(f"{tool}: {outcome}" for tool, outcome in columns)])
    totals: Counter[tuple[str, str]] = Counter()
    with ProcessPoolExecutor(cores(), multiprocessing.get_context("forkserver")) as pool:
        each = list(pool.map(outcomes, KINDS))
    for name, counts in zip(KINDS, each, strict=True):
        row(name, *(str(counts[column]) for column in columns))
        totals += counts
    count = EACH * len(KINDS)
    row(f"All {count}", *(f"{totals[column] / count:.1%}" for column in columns))
