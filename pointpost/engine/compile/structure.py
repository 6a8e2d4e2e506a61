"""What can be read from the way a model is put together: its names, supports and hierarchy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pymc as pm
from pymc.logprob.transforms import SimplexTransform
from pytensor.graph.basic import Variable as Node
from pytensor.graph.traversal import ancestors

from pointpost.core.layout import Variable
from pointpost.engine.compile.interpreter import Program
from pointpost.tables.rows import Array


@dataclass(frozen=True)
class Edge:
    """A direction in x that carries an entry of `variable` to the edge of its support."""

    variable: str
    direction: Array


def edges(model: pm.Model, shapes: Sequence[tuple[int, ...]]) -> list[Edge]:
    """Both ways along each transformed coordinate; for a simplex, each weight to zero."""
    axes, found, at = np.eye(sum(int(np.prod(shape)) for shape in shapes)), [], 0
    for rv, shape in zip(model.free_RVs, shapes, strict=True):
        own, transform = axes[at : at + int(np.prod(shape))], model.rvs_to_transforms.get(rv)
        at += len(own)
        if isinstance(transform, SimplexTransform) and len(own):
            for group in own.reshape(-1, shape[-1], len(axes)):
                spread = group.sum(axis=0) / (len(group) + 1)
                found += [Edge(rv.name, direction) for direction in (*(spread - group), spread)]
        elif transform is not None and transform.name not in ("zerosum", "circular"):
            found += [Edge(rv.name, direction) for direction in (*-own, *own)]
    return found


def corners(model: pm.Model, shapes: Sequence[tuple[int, ...]]) -> dict[int, float]:
    """The coordinates of x that have a Laplace prior, each with the place of its corner."""
    found: dict[int, float] = {}
    at = 0
    for rv, shape in zip(model.free_RVs, shapes, strict=True):
        if isinstance(rv.owner.op, pm.Laplace) and model.rvs_to_transforms.get(rv) is None:
            centre = rv.owner.op.dist_params(rv.owner)[0]
            if not parents(model, [centre]):
                places = np.broadcast_to(Program([], [centre])()[0], shape).ravel()
                found |= {at + i: float(place) for i, place in enumerate(places)}
        at += int(np.prod(shape))
    return found


def parents(model: pm.Model, nodes: Iterable[Node]) -> list[str]:
    """The free variables that `nodes` read directly, and not through another free variable."""
    reached = set(ancestors(nodes, blockers=model.free_RVs))
    return [rv.name for rv in model.free_RVs if rv in reached]


def of_kind(model: pm.Model, *kinds: type) -> list[str]:
    """The names of the model's random variables that follow any of the distributions `kinds`."""
    return [rv.name for rv in model.basic_RVs if isinstance(rv.owner.op, kinds)]


def describe(model: pm.Model, node: Node, shape: tuple[int, ...]) -> Variable:
    """A free or deterministic variable's labels, from its dims where it has them."""
    named = model.named_vars_to_dims.get(node.name) or ()
    dims: list[str] = []
    coords = []
    for axis, length in enumerate(shape):
        dim = named[axis] if len(named) == len(shape) else None
        given = tuple(map(str, model.coords.get(dim) or ()))
        usable = len(set(given)) == length == len(given) and dim not in (*dims, "chain", "draw")
        dims.append(str(dim) if usable else f"{node.name}_dim_{axis}")
        coords.append(given if usable else tuple(map(str, range(length))))
    simplex = isinstance(model.rvs_to_transforms.get(node), SimplexTransform)
    derived = node not in model.free_RVs
    return Variable(node.name, tuple(dims), tuple(coords), derived=derived, simplex=simplex)
