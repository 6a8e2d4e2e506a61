"""Which continuous variables of a model are latent, and not parameters.

- Centred effects: their prior has an unknown that reaches the data in no other way.
- Non-centred effects: a vector that a free scale multiplies, so that the data cannot tell a
  larger vector from a larger scale. That tells them from fixed effects.
- The values that PyMC imputes for gaps.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.scalar as ps
from pytensor.graph.basic import Variable as Node
from pytensor.graph.traversal import toposort
from pytensor.tensor.math import Dot

from pointpost.common.arrays import Array
from pointpost.engine.compile import structure
from pointpost.engine.compile.graph import ModelGraph

NUDGES = 0.3 * 0.1 ** np.arange(5)  # from the start: a predictor in large units may overflow
STEP = 1e-5  # of central differences
EXACT = 1e-5  # the share of a vector's effect that no scale can mimic
NEARLY = 0.05  # allowed for a standard normal vector: a Gaussian process has a fixed jitter
MOST_SCALES = 60  # coordinates that are tried as the scale


def find_latent(graph: ModelGraph, data: list[Any]) -> list[str]:
    free, upper = graph.free, set(graph.upper_level)
    found = [
        rv
        for rv in free
        if rv.name.endswith("_unobserved")
        or upper.intersection(structure.parents(free, rv.owner.inputs))
    ]
    readers = [*graph.model.observed_RVs, *graph.likelihood_potentials]
    readers += [setting for rv in found for setting in rv.owner.inputs]
    terms = [*graph.terms.likelihood, *(graph.terms.priors[free.index(rv)] for rv in found)]
    suspects = [rv for rv in _multiplied(free, readers) if rv not in found and rv.ndim]
    found += [rv for rv in suspects if _is_scaled(graph, data, terms, rv)]
    return [] if len(found) == len(free) else [rv.name for rv in free if rv in found]


def _multiplied(free: Sequence[Node], readers: Sequence[Node]) -> list[Node]:
    """The free variables that meet another one in a product."""
    reads: dict[Node, frozenset[Node]] = {rv: frozenset([rv]) for rv in free}
    found: set[Node] = set()
    for node in toposort(readers, blockers=free):
        parts = [reads[variable] for variable in node.inputs if variable in reads]
        if not parts or node.outputs[0] in free:
            continue
        together = frozenset().union(*parts)
        reads |= dict.fromkeys(node.outputs, together)
        op = structure.scalar_op(node.outputs[0]) or getattr(node.op, "core_op", node.op)
        has_inner_graph = hasattr(op, "inner_outputs") and node.outputs[-1] not in readers
        if len(set(parts)) > 1 and (isinstance(op, ps.Mul | ps.TrueDiv | Dot) or has_inner_graph):
            found |= together
    return [rv for rv in free if rv in found]


def _is_scaled(graph: ModelGraph, data: list[Any], terms: list[Node], rv: Node) -> bool:
    """Whether stretching `rv` changes every term as some change of smaller variables would."""
    place, program = graph.free.index(rv), graph.program(terms, *graph.terms.values)
    start, rng = graph.start(*data), np.random.default_rng(0)
    transform = graph.model.rvs_to_transforms.get(rv)
    is_log = getattr(transform, "name", "") == "log"

    def at(point: list[Array]) -> Array:
        return np.concatenate([np.ravel(term) for term in program(*data, *point)])

    def slope(i: int, move: Array) -> Array:
        ahead, behind = ([*point[:i], point[i] + s * STEP * move, *point[i + 1 :]] for s in (1, -1))
        return np.asarray(at(ahead) - at(behind))

    moves = [
        rng.uniform(0.3, 1, np.shape(part)) * rng.choice([-1, 1], np.shape(part)) for part in start
    ]
    for nudge in NUDGES:
        point = [part + nudge * move for part, move in zip(start, moves, strict=True)]
        if np.isfinite(at(point)).all():
            break
    smaller = [i for i, part in enumerate(start) if np.size(part) < np.size(start[place])]
    smaller.sort(key=lambda i: np.size(start[i]))
    axes = [(i, j) for i in smaller for j in range(min(np.size(start[i]), MOST_SCALES))][
        :MOST_SCALES
    ]
    stretch = slope(place, np.ones_like(point[place]) if is_log else point[place])
    if (
        not axes
        or len(stretch) <= len(axes) + 1
        or not np.isfinite(stretch).all()
        or not stretch.any()
    ):
        return False

    units = [(i, np.eye(1, np.size(start[i]), j).reshape(np.shape(start[i]))) for i, j in axes]
    others = np.nan_to_num(np.column_stack([slope(i, unit) for i, unit in units]))
    others /= np.linalg.norm(others, axis=0) + np.finfo(float).tiny
    left = stretch - others @ np.linalg.lstsq(others, stretch, rcond=EXACT)[0]
    allowed = NEARLY if _is_standard_normal(graph, data, rv) else EXACT
    return bool(np.linalg.norm(left) < allowed * np.linalg.norm(stretch))


def _is_standard_normal(graph: ModelGraph, data: list[Any], rv: Node) -> bool:
    if not isinstance(rv.owner.op, pm.Normal) or structure.parents(graph.free, rv.owner.inputs):
        return False
    mean, sd = graph.program(rv.owner.op.dist_params(rv.owner))(*data)
    return bool(np.all(mean == 0) and np.all(sd == 1))
