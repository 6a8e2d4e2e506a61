"""Every lesson through the command, with its report, in seconds on all cores.

`compare` reads a CSV file of so many rows. `converge` and `calibrate` have their defaults.
"""

import time

import pointpost as pp
from benchmarks.jobs import command
from benchmarks.race import Run, header, row

ROWS = (3_000, 300_000)


def seconds(run: Run) -> str:
    began = time.perf_counter()
    run(0)
    return f"{time.perf_counter() - began:.1f}"


def compare(name: str, n: int) -> Run:
    problem = pp.problem(name, n=n, seed=n)
    words = ["pointpost", "compare", name, "--data", "DATA", "--out", "OUT"]
    words += ["--response", problem.schema.response] if problem.schema.response else []
    words += ["--set", "trials=10"] if name == "coin-mixture" else []
    return command(words, problem.data)


def main() -> None:
    header(["Lesson", *(f"{n:,}" for n in ROWS), "converge", "calibrate"])
    for name in pp.lessons():
        pp.problem(name).gradient_cost  # noqa: B018  (it compiles the model)
        runs = [compare(name, n) for n in ROWS]
        runs += [
            command(["pointpost", job, name, "--out", "OUT"]) for job in ("converge", "calibrate")
        ]
        row(name, *map(seconds, runs))
