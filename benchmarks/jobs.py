"""Whole jobs, on all cores. A command's time holds its imports, reading, drawing and saving."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import pointpost as pp
from benchmarks import problems
from benchmarks.race import Run, header, race

SIZES, REPLICATES, POSTERIORS = (30, 100, 300, 1000), 100, 10


def command(
    words: list[str],
    data: pd.DataFrame | None = None,
    cold: bool = False,
    timeout: float | None = None,
) -> Run:
    """`python -m words`, with DATA and OUT standing for paths. `cold` empties the caches."""
    home = TemporaryDirectory()
    if data is not None:
        data.to_csv(Path(home.name, "data.csv"), index=False)

    def run(_: int) -> None:
        with TemporaryDirectory() as scratch:
            paths = {"DATA": f"{home.name}/data.csv", "OUT": f"{scratch}/out"}
            empty = {"PYTENSOR_FLAGS": f"base_compiledir={scratch}", "NUMBA_CACHE_DIR": scratch}
            done = subprocess.run(
                [sys.executable, "-m", *(paths.get(word, word) for word in words)],
                env=os.environ | (empty if cold else {}),
                capture_output=True,
                text=True,
                timeout=timeout,
            )
            assert done.returncode == 0, done.stderr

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
    peers = {"pointpost": our_study, "plain PyMC": plain_study}
    race("Study of ridge, fits a second", peers, runs=1, one_core=False, worth=float)
    large = {"pointpost": partial(command, [*ours, "ridge", "--response", "y"])}
    data = problems.table("ridge", 1_000_000, 10)
    race("compare ridge, 1,000,000 × 10", large, data, runs=1, one_core=False, warm_up=False)
