"""The best of several searches: the mode of a problem's likelihood or posterior."""

from dataclasses import dataclass, replace

import numpy as np

from pointpost.core.problem import Problem
from pointpost.engine.optimise.local import Summit, summit
from pointpost.engine.optimise.newton import ITERATIONS
from pointpost.tables.rows import Array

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


def mode(
    problem: Problem, *, prior: bool, jacobian: bool = False, first: Array | None = None
) -> Mode:
    """Search from the problem's starts, and from `first`. The answer is remembered."""
    if jacobian and not problem.graph.edges:
        jacobian = False
    return problem.once(("mode", prior, jacobian), lambda: _search(problem, prior, jacobian, first))


def limited_search(problem: Problem, prior: bool, start: Array, iterations: int | None) -> Mode:
    """One search from a chosen start."""
    f, graph = problem.likelihood.of(prior=prior), problem.graph
    limit = ITERATIONS if iterations is None else iterations
    return Mode(
        summit(f, start, graph, corners=graph.corners if prior else {}, iterations=limit), []
    )


def _search(problem: Problem, prior: bool, jacobian: bool, first: Array | None) -> Mode:
    f, graph = problem.likelihood.of(prior=prior, jacobian=jacobian), problem.graph
    corners = graph.corners if prior else {}
    starts: list[tuple[Array, Array | None]] = []
    if (nearby := problem if jacobian else problem.pilot()) is not None:
        near = mode(nearby, prior=prior)
        finalists = [s for s in [near.top, *near.others][:FINALISTS] if s.status == "ok"]
        starts = [(s.x, s.factor) for s in finalists]
    if not starts:
        most = 1 if problem.is_large and not problem.interior_only else None
        starts = [(x, None) for x in problem.starts()[:most]]
    if prior and not jacobian and (sceptical := problem.conflict_start()) is not None:
        starts += [(sceptical, None), (_credulous(problem), None)]
    if first is not None:
        starts.insert(0, (first, None))

    # Weights that are not identified can creep for ever, and here each Hessian takes a second.
    creeping = problem.is_large and not problem.layout.identified
    summits, most_steps = [], CREEPING_ITERATIONS if creeping else ITERATIONS
    for x, factor in starts:
        summits.append(summit(f, x, graph, corners=corners, factor=factor, iterations=most_steps))
        if summits[-1].status == "ok" and problem.single_peaked:
            break
    interior = [s for s in summits if s.status in INTERIOR]
    top = _highest(interior if problem.interior_only and interior else summits)
    if top.status == "not-converged" and interior and _highest(interior).value > top.value - 1e-3:
        top = _highest(interior)
    if prior and not jacobian and top.status != "no-maximum":
        top = _funnel(problem, top) or top
    others: list[Summit] = []
    for found in sorted(summits, key=lambda s: -s.value):
        if found.status == "ok" and all(_apart(problem, found, s) for s in [top, *others]):
            others.append(found)
    return Mode(top, others)


def _credulous(problem: Problem) -> Array:
    """The best point while the noise is held small, so that the data outweigh the prior."""
    graph, f = problem.graph, problem.likelihood.of(prior=True)
    lower = [edge.direction for edge in graph.edges if edge.direction.sum() < 0]
    return summit(f, graph.start + 2 * sum(lower), graph, corners=graph.corners, held=lower).x


def _highest(summits: list[Summit]) -> Summit:
    height = max(s.value for s in summits)
    level = [s for s in summits if s.value >= height - TIE - 1e-12 * abs(height)]
    return min(level, key=lambda s: TELLING.index(s.status))


def _apart(problem: Problem, one: Summit, other: Summit) -> bool:
    """Whether two summits differ by more than a renumbering of components or hidden units."""
    if abs(one.value - other.value) > 1e-4:
        return True
    if problem.symmetric or not one.factor.size:
        return False
    return bool(np.abs(np.linalg.lstsq(one.factor, one.x - other.x)[0]).max() > 0.1)


def _funnel(problem: Problem, top: Summit) -> Summit | None:
    """In a hierarchy, the density can rise without end as a group's spread shrinks to zero.

    A search may stop on a local hill first, so each upper-level scale is pushed down directly.
    """
    graph = problem.graph
    f = problem.likelihood.of(prior=True)
    for edge in graph.edges:
        if edge.variable in graph.upper_level and edge.direction.sum() < 0:
            found, heights = top, []
            for depth in np.diff([0, *FUNNEL]) / 2:
                for _ in range(2):
                    x = found.x + depth / 2 * edge.direction
                    found = summit(f, x, graph, corners=graph.corners, held=[edge.direction])
                heights.append(found.value)
            if heights[1] > heights[0] + 1 and found.status in INTERIOR:
                return replace(found, status="no-maximum", cause="collapse", moving=edge.direction)
    return None
