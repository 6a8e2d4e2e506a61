"""Every lesson through the command, with its report, in seconds on all cores.

`compare` reads a CSV file of so many rows. `converge` and `calibrate` have their defaults.
"""

import time
from subprocess import TimeoutExpired

import pointpost as pp
from benchmarks.jobs import command
from benchmarks.race import Run, header, row

ROWS = (30, 3_000, 300_000)
PATIENCE = 45  # seconds


def seconds(run: Run) -> str:
    began = time.perf_counter()
    try:
        run(0)
    except TimeoutExpired as late:
        return f"over {late.timeout:.0f}"
    return f"{time.perf_counter() - began:.1f}"


def compare(name: str, n: int, cold: bool = False) -> Run:
    problem = pp.problem(name, n=n, seed=n)
    words = ["pointpost", "compare", name, "--data", "DATA", "--out", "OUT"]
    words += ["--response", problem.schema.response] if problem.schema.response else []
    words += ["--set", "trials=10"] if name == "coin-mixture" else []
    return command(words, problem.data, cold, PATIENCE)


def main() -> None:
    header(["Lesson", "30, cold", *(f"{n:,}" for n in ROWS), "converge", "calibrate"])
    for name in pp.lessons():
        pp.compare(name, estimators=["map"])  # fills the cache
        runs = [compare(name, ROWS[0], cold=True), *(compare(name, n) for n in ROWS)]
        runs += [
            command(["pointpost", job, name, "--out", "OUT"], timeout=PATIENCE)
            for job in ("converge", "calibrate")
        ]
        row(name, *map(seconds, runs))
