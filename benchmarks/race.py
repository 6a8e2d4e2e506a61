"""Timing contestants on one piece of work, each in a process of its own."""

import multiprocessing
import os
import resource
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np

# A contestant prepares, untimed, and returns the function to time. That takes a run's number.
type Run = Callable[[int], Any]
type Contestant = Callable[..., Run]

HEADER = ["Work", "Tool", "Median", "Range", "Peak MB", "Digits", "We are"]


class Timed(NamedTuple):
    """The answer of a contestant that keeps its own time."""

    seconds: float
    answer: Any


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(names: list[str] = HEADER) -> None:
    row(*names)
    row(*["---"] * len(names))


def race(
    work: str,
    contestants: Mapping[str, Contestant],
    *arguments: Any,
    runs: int,
    one_core: bool = True,
    warm_up: bool = True,
    exact: np.ndarray | None = None,
    worth: Callable[[Any], float] | None = None,
) -> None:
    """One row a contestant. Those named "pointpost…" are ours, and the ratios are to them.

    Answers are held against `exact`. With `worth`, the figure is that of an answer per second.
    """
    ours = []
    for name, contestant in contestants.items():
        try:
            seconds, answers, peak = timed(contestant, arguments, runs, one_core, warm_up)
        except ImportError as error:
            row(work, name, f"not run: {error}", "", "", "", "")
            continue
        costs = seconds / [worth(answer) if worth else 1 for answer in answers]
        cost, ends = np.median(costs), np.array([costs.min(), costs.max()])
        figures = [1 / cost, *1 / ends[::-1]] if worth else [cost, *ends]
        median, low, high = (
            f"{x:,.{0 if x > 100 else 2}f}/s" if worth else duration(x) for x in figures
        )
        ours += [cost] * name.startswith("pointpost")
        ratios = "" if name.startswith("pointpost") else ", ".join(f"{cost / c:.1f}×" for c in ours)
        correct = "" if exact is None else f"{digits(answers[-1], exact):.1f}"
        row(work, name, median, f"{low} – {high}" * (runs > 1), f"{peak:,.0f}", correct, ratios)


def timed(
    contestant: Contestant,
    arguments: tuple[Any, ...],
    runs: int,
    one_core: bool = True,
    warm_up: bool = True,
) -> tuple[np.ndarray, list[Any], float]:
    """Each run's seconds and answer, and the peak memory. ImportError if the tool is missing."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measure, contestant, arguments, runs, one_core, warm_up).result()


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def digits(answer: Any, exact: np.ndarray) -> float:
    """The correct digits of the worst entry."""
    error = np.max(np.abs(np.asarray(answer) - exact) / np.abs(exact))
    return float(np.clip(-np.log10(np.nan_to_num(error, nan=1) + 1e-16), 0, 15))


def peak_megabytes() -> float:
    """Of this process or of its largest child."""
    most = max(resource.getrusage(who).ru_maxrss for who in (0, resource.RUSAGE_CHILDREN))
    return most / (1e6 if sys.platform == "darwin" else 1e3)


def _measure(
    contestant: Contestant, arguments: tuple[Any, ...], runs: int, one_core: bool, warm_up: bool
) -> tuple[np.ndarray, list[Any], float]:
    from threadpoolctl import threadpool_limits

    warnings.simplefilter("ignore")

    if one_core and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    run, seconds, answers = contestant(*arguments), [], []
    with threadpool_limits(1 if one_core else None):
        if warm_up:
            run(runs)
        for i in range(runs):
            began = time.perf_counter()
            found = run(i)
            if not isinstance(found, Timed):
                found = Timed(time.perf_counter() - began, found)
            seconds.append(found.seconds)
            answers.append(found.answer)
    return np.array(seconds), answers, peak_megabytes()
