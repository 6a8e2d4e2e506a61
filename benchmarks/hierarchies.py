"""Hierarchies: one verified marginal MLE of a user's model, on one core, once compiled."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import expit

import pointpost as pp
from benchmarks.race import Run, Timed, header, race
from benchmarks.users import KINDS, in_pymc, simulated
from pointpost.estimators.shared.fitting import Fitting
from pointpost.estimators.shared.targets import BRIEF, THOROUGH, Effort

type Build = Callable[[pd.DataFrame], pm.Model]

R_SCRIPT = """
options(warn = -1)
suppressMessages({{library(lme4); library({package})}})
d <- read.csv("{path}"); if ("g" %in% names(d)) d$g <- factor(d$g)
{before}
for (i in 1:{calls}) {{ began <- Sys.time(); answer <- {call} }}
cat(as.numeric(Sys.time() - began, units = "secs"), sprintf("%.15g", answer))
"""
SMALL = 10_000  # rows, below which R's first call, which loads code, is left untimed

# The users' models that R can fit too: in lme4, and in glmmTMB.
R_MODELS = [
    ("hierarchy", "lmer(y ~ x + (1 | g), d, REML = FALSE)", "glmmTMB(y ~ x + (1 | g), d)"),
    ("counts", None, "glmmTMB(y ~ g + x, d, nbinom2)"),
    ("zeros", None, "glmmTMB(y ~ x, d, poisson, ziformula = ~1)"),
    (
        "items",
        "glmer(y ~ (1 | g) + (1 | h), d, binomial)",
        "glmmTMB(y ~ (1 | g) + (1 | h), d, binomial)",
    ),
]


def slopes(data: pd.DataFrame) -> pm.Model:
    g, x = data["g"].to_numpy(), data["x"].to_numpy()
    with pm.Model() as model:
        b = pm.Normal("b", [250, 0], [100, 25])
        spreads = pm.HalfNormal.dist(50, shape=2)
        root = pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=spreads)[0]
        line = b + (root @ pm.Normal("z", shape=(2, data["g"].nunique()))).T[g]
        sigma = pm.HalfNormal("sigma", 50)
        pm.Normal("y", line[:, 0] + line[:, 1] * x, sigma, observed=data["y"])
    return model


def intercepts(data: pd.DataFrame) -> pm.Model:
    g, x = data["g"].to_numpy(), data["x"].to_numpy()
    with pm.Model() as model:
        b = pm.Normal("b", [250, 0], [100, 25])
        u = pm.HalfNormal("tau", 50) * pm.Normal("z", shape=data["g"].nunique())
        pm.Normal("y", b[0] + b[1] * x + u[g], pm.HalfNormal("sigma", 50), observed=data["y"])
    return model


def reaction_times() -> pd.DataFrame:
    """Simulated with the design and the estimates of Belenky et al.'s (2003) sleep study."""
    rng, (g, x) = np.random.default_rng(0), np.divmod(np.arange(180), 10)
    line = rng.normal([251, 10.5], [24, 6], (18, 2))[g]
    return pd.DataFrame({"g": g, "x": x, "y": rng.normal(line[:, 0] + line[:, 1] * x, 26)})


def outcomes(rows: int, groups: int) -> pd.DataFrame:
    rng, g = np.random.default_rng(0), np.arange(rows) // (rows // groups)
    x = rng.normal(size=rows)
    chance = expit(x - 0.5 + rng.normal(size=groups)[g])
    return pd.DataFrame({"g": g, "x": x, "y": rng.binomial(1, chance)})


def pointpost(build: Build, estimator: str, effort: Effort, data: pd.DataFrame) -> Run:
    """The two fixed effects, or for `profile` the ends of their intervals."""
    problem, chosen = pp.problem(build(data)), pp.estimator(estimator)

    def run(_: int) -> np.ndarray:
        fit = Fitting(problem, effort).fit(chosen)
        assert fit.status == "ok", fit.reason
        values = fit.values[:, problem.layout.slices["b"]]
        return values[2:].ravel() if estimator == "profile" else values[0]

    return run


def own_mle(kind: str, data: pd.DataFrame) -> Run:
    """The log-likelihood at the MLE of one of the users' models."""
    problem = pp.problem(getattr(in_pymc, kind), data)

    def run(_: int) -> np.ndarray:
        fit = Fitting(replace(problem), BRIEF).fit(pp.estimator("mle"))
        assert fit.log_likelihood is not None, fit.reason
        return np.array([fit.log_likelihood])

    return run


def in_r(call: str, data: pd.DataFrame, before: str = "", package: str = "lme4") -> Run:
    """R times its own call, so its start and its reading of the data do not count."""
    if not shutil.which("Rscript"):
        raise ImportError("Rscript is not on PATH")

    def run(_: int) -> Timed:
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(path := Path(folder, "data.csv"), index=False)
            calls = 3 if len(data) < SMALL else 1
            script = R_SCRIPT.format(
                package=package, path=path, before=before, calls=calls, call=call
            )
            printed = subprocess.check_output(["Rscript", "-"], input=script, text=True)
        seconds, *answer = map(float, printed.split())
        return Timed(seconds, np.array(answer))

    return run


def glmer(nodes: int) -> partial[Run]:
    return partial(in_r, f"fixef(glmer(y ~ x + (1 | g), d, binomial, nAGQ = {nodes}))")


def main() -> None:
    header()
    data = reaction_times()
    lmer = partial(in_r, "fixef(lmer(y ~ x + (x | g), d, REML = FALSE))")
    peers = {
        "pointpost": partial(pointpost, slopes, "mle", BRIEF),
        "pointpost, wide search": partial(pointpost, slopes, "mle", THOROUGH),
        "lmer": lmer,
    }
    race("Correlated slopes, 180 rows in 18 groups", peers, data, runs=11)

    fitted = "fit <- lmer(y ~ x + (1 | g), d, REML = FALSE)"
    confint = partial(in_r, "as.vector(confint(fit, quiet = TRUE)[3:4, ])", before=fitted)
    peers = {"pointpost": partial(pointpost, intercepts, "profile", BRIEF), "confint": confint}
    race("Profile intervals, the same rows", peers, data, runs=11, exact=confint(data)(0).answer)

    data, ours = outcomes(20_000, 1_000), partial(pointpost, in_pymc.binary, "mle", BRIEF)
    tmb = "fixef(glmmTMB(y ~ x + (1 | g), d, binomial))$cond"
    peers = {
        "pointpost": ours,
        "pointpost, wide search": partial(pointpost, in_pymc.binary, "mle", THOROUGH),
        "glmer, 9 nodes": glmer(9),
        "glmer": glmer(1),
        "glmmTMB": partial(in_r, tmb, package="glmmTMB"),
    }
    exact = glmer(25)(data)(0).answer
    race("Binary, 20,000 rows in 1,000 groups", peers, data, runs=5, exact=exact)

    for kind, lme4, tmb in R_MODELS:
        peers = {"pointpost": partial(own_mle, kind)}
        peers |= {"lme4": partial(in_r, f"logLik({lme4})")} if lme4 else {}
        peers["glmmTMB"] = partial(in_r, f"logLik({tmb})", package="glmmTMB")
        data = simulated.table(kind, KINDS[kind].rows[1])
        work = f"{KINDS[kind].about}, {len(data):,} rows" + " †" * KINDS[kind].held_out
        race(work, peers, data, runs=3, exact=own_mle(kind, data)(0))

    peers = {"pointpost": ours, "glmer": glmer(1)}
    data = outcomes(1_000_000, 100_000)
    race("Binary, 1,000,000 rows in 100,000 groups", peers, data, runs=1, warm_up=False)
