"""Whole jobs, on all cores. A command's time holds its imports, reading, drawing and saving."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import pointpost as pp
from benchmarks import problems
from benchmarks.race import Run, header, race
from benchmarks.users import KINDS, simulated
from pointpost.studies.converge import ConvergePlan

SIZES, REPLICATES, POSTERIORS = (30, 100, 300, 1000), 100, 10
OWN_MODELS = Path(__file__).with_name("users") / "in_pymc.py"


def command(
    words: list[str],
    data: pd.DataFrame | None = None,
    cold: bool = False,
) -> Run:
    """`python -m words`, with DATA and OUT standing for paths. `cold` empties the caches."""
    home = TemporaryDirectory()
    if data is not None:
        data.to_csv(Path(home.name, "data.csv"), index=False)

    def run(_: int) -> str:
        with TemporaryDirectory() as scratch:
            paths = {"DATA": f"{home.name}/data.csv", "OUT": f"{scratch}/out"}
            empty = {"PYTENSOR_FLAGS": f"base_compiledir={scratch}", "NUMBA_CACHE_DIR": scratch}
            done = subprocess.run(
                [sys.executable, "-m", *(paths.get(word, word) for word in words)],
                env=os.environ | (empty if cold else {}),
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def our_study() -> Run:
    truth = {f"w[x{j}]": j / 5 - 1 for j in range(10)}
    options = {"sizes": SIZES, "replicates": REPLICATES, "posterior_replicates": POSTERIORS}

    def run(i: int) -> int:
        study = pp.converge(
            "ridge", truth=truth, estimators=["mle", "map", "nuts"], seed=i, **options
        )
        return int((study.table["parameter"] == "sigma").sum())

    return run


def own_logistic(data: pd.DataFrame) -> Any:
    import pymc as pm

    with pm.Model() as model:
        x, y = pm.Data("x", data.drop(columns="y").to_numpy()), pm.Data("y", data["y"].to_numpy())
        score = pm.Normal("intercept", 0, 5) + x @ pm.Normal("w", 0, 5, shape=3)
        pm.Bernoulli("label", logit_p=score, observed=y)
    return model


def replicate(build: Any = None) -> Run:
    """The MLE and the MAP at three sizes. The study's first look for rival maxima is not timed."""
    data = problems.table("logistic", 1000, 3)
    problem = problems.ours("logistic", data) if build is None else pp.problem(build, data)
    return ConvergePlan.of(problem, ["mle", "map"], SIZES[1:], 100, 1, None, None, None)


def plain_study() -> Run:
    """A tenth of the study, since all of it takes ten minutes."""
    import pymc as pm

    def run(warm_up: int) -> int:
        fits = 0
        for replicate in range(1 if warm_up else REPLICATES // 10):
            whole = problems.table("ridge", SIZES[-1], 10, seed=replicate)
            for n in SIZES:
                for flat in (True, False):
                    model = problems.pymc_model("ridge", whole[:n], flat)
                    pm.find_MAP(model=model, progressbar=False)
                    fits += 1
                if replicate < POSTERIORS // 10:
                    pm.sample(model=model, chains=4, random_seed=replicate, progressbar=False)
                    fits += 1
        return fits

    return run


def main() -> None:
    header()
    ours = ["pointpost", "compare", "--data", "DATA", "--out", "OUT"]
    for name, lesson, data, runs in [
        ("normal", ["normal"], problems.table("ridge", 100, 1)[["y"]], 3),
        (
            "mixture",
            ["gaussian-mixture", "--set", "components=3"],
            problems.table("gaussian-mixture", 900, 2),
            1,
        ),
    ]:
        peers = {
            "pointpost": partial(command, ours + lesson),
            "plain PyMC": partial(command, [f"benchmarks.plain.{name}", "DATA", "OUT"]),
        }
        race(f"First report, {name}", peers, data, True, runs=runs, one_core=False, warm_up=False)
    for kind, n in [("hierarchy", 5_000), ("survival", 200)]:
        peers = {
            "pointpost": partial(command, [*ours, f"{OWN_MODELS}:{kind}"]),
            "plain PyMC": partial(command, ["benchmarks.plain.own", "DATA", "OUT", kind]),
        }
        work, data = f"{KINDS[kind].about}, {n:,} rows", simulated.table(kind, n)
        race(f"{work}, cold", peers, data, True, runs=1, one_core=False, warm_up=False)
        race(f"{work}, warm", peers, data, runs=1, one_core=False)
    peers = {"pointpost, your own": partial(replicate, own_logistic), "built in": replicate}
    race("Logistic in a study, 1,000 × 3: six fits", peers, runs=41)
    peers = {"pointpost": our_study, "plain PyMC": plain_study}
    race("Study of ridge, fits a second", peers, runs=1, one_core=False, worth=float)
    large = {"pointpost": partial(command, [*ours, "ridge", "--response", "y"])}
    data = problems.table("ridge", 1_000_000, 10)
    race("compare ridge, 1,000,000 × 10", large, data, runs=1, one_core=False, warm_up=False)
