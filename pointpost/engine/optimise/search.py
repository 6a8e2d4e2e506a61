"""The best of several searches: the mode of a problem's likelihood or posterior."""

from dataclasses import dataclass, replace

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.compile.space import Space
from pointpost.engine.optimise.local import Summit, summit
from pointpost.engine.optimise.newton import ITERATIONS, Objective

TIE = 1e-6  # summits this close in log density are equally high
FINALISTS = 3  # of a pilot's summits, taken on to all the rows
CREEPING_ITERATIONS = 15
FUNNEL = (12.0, 24.0)  # how far down, in log units, to follow a hierarchy's scale
# Of equally high summits, the one that shows a flaw tells the truth.
TELLING = ("no-maximum", "not-unique", "ok", "boundary", "not-converged")
INTERIOR = ("ok", "boundary", "not-unique")


@dataclass(frozen=True)
class Mode:
    """The highest summit, and the other verified ones, highest first."""

    top: Summit
    others: list[Summit]


@dataclass(frozen=True)
class Start:
    x: Array
    factor: Array | None = None


def limited_search(f: Objective, space: Space, start: Array, iterations: int | None) -> Mode:
    """One search from a chosen start."""
    limit = ITERATIONS if iterations is None else iterations
    return Mode(summit(f, start, space, iterations=limit), [])


def search(
    f: Objective,
    graph: Space,
    starts: list[Start],
    single_peaked: bool,
    interior_only: bool,
    symmetric: bool,
    funnel: list[str],
    creeping: bool,
) -> Mode:
    summits, most_steps = [], CREEPING_ITERATIONS if creeping else ITERATIONS
    for start in starts:
        summits.append(summit(f, start.x, graph, factor=start.factor, iterations=most_steps))
        if summits[-1].status == "ok" and single_peaked:
            break
    interior = [s for s in summits if s.status in INTERIOR]
    top = _highest(interior if interior_only and interior else summits)
    if top.status == "not-converged" and interior and _highest(interior).value > top.value - 1e-3:
        top = _highest(interior)
    if funnel and top.status != "no-maximum":
        top = _funnel(f, graph, funnel, top) or top
    others: list[Summit] = []
    for found in sorted(summits, key=lambda s: -s.value):
        if found.status == "ok" and all(_apart(symmetric, found, s) for s in [top, *others]):
            others.append(found)
    return Mode(top, others)


def _highest(summits: list[Summit]) -> Summit:
    height = max(s.value for s in summits)
    level = [s for s in summits if s.value >= height - TIE - 1e-12 * abs(height)]
    return min(level, key=lambda s: TELLING.index(s.status))


def _apart(symmetric: bool, one: Summit, other: Summit) -> bool:
    """Whether two summits differ by more than a renumbering of components or hidden units."""
    if abs(one.value - other.value) > 1e-4:
        return True
    if symmetric or not one.factor.size:
        return False
    return bool(np.abs(np.linalg.lstsq(one.factor, one.x - other.x)[0]).max() > 0.1)


def _funnel(f: Objective, graph: Space, upper_level: list[str], top: Summit) -> Summit | None:
    """In a hierarchy, the density can rise without end as a group's spread shrinks to zero.

    A search may stop on a local hill first, so each upper-level scale is pushed down directly.
    """
    for edge in graph.edges:
        if edge.variable in upper_level and edge.direction.sum() < 0:
            found, heights = top, []
            for depth in np.diff([0, *FUNNEL]) / 2:
                for _ in range(2):
                    x = found.x + depth / 2 * edge.direction
                    found = summit(f, x, graph, held=[edge.direction])
                heights.append(found.value)
            if heights[1] > heights[0] + 1 and found.status in INTERIOR:
                return replace(found, status="no-maximum", cause="collapse", moving=edge.direction)
    return None
