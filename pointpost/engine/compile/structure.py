"""What can be read from the way a model is put together: its supports, data and hierarchy."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.logprob.transforms import CircularTransform, SimplexTransform
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.basic import Variable as Node
from pytensor.graph.traversal import ancestors
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.random.type import RandomGeneratorType

from pointpost.engine.compile.hoist import LITERALS, is_dense
from pointpost.engine.compile.space import Kind


def kind_of(model: pm.Model, rv: Node) -> Kind:
    transform = model.rvs_to_transforms.get(rv)
    if transform is None or transform.name == "zerosum":
        return "real"
    if isinstance(transform, CircularTransform):
        return "circle"
    return "simplex" if isinstance(transform, SimplexTransform) else "bounded"


def laplace_centres(model: pm.Model, free: Sequence[Node]) -> dict[str, Node]:
    """The free variables that have a Laplace prior with a known centre, and those centres."""
    found = {}
    for rv in free:
        if isinstance(rv.owner.op, pm.Laplace) and model.rvs_to_transforms.get(rv) is None:
            centre = rv.owner.op.dist_params(rv.owner)[0]
            if not parents(model.free_RVs, [centre]):
                found[rv.name] = centre
    return found


def parents(free: Sequence[Node], nodes: Iterable[Node]) -> list[str]:
    """Those of the `free` variables that `nodes` read directly, and not through another."""
    reached = set(ancestors(nodes, blockers=free))
    return [rv.name for rv in free if rv in reached]


def of_kind(model: pm.Model, *kinds: type) -> list[str]:
    """The names of the model's random variables that follow any of the distributions `kinds`."""
    return [rv.name for rv in model.basic_RVs if isinstance(rv.owner.op, kinds)]


def scalar_op(node: Node) -> Any:
    """What made `node` entry by entry, such as an addition. None if it was made otherwise."""
    if node.owner is None or not isinstance(node.owner.op, Elemwise):
        return None
    return node.owner.op.scalar_op


def draws_at_random(nodes: Sequence[Node]) -> bool:
    return any(isinstance(node.type, RandomGeneratorType) for node in ancestors(nodes))


def data_holders(nodes: Sequence[Node], rows: int) -> list[Node]:
    """Every `pm.Data` behind `nodes`, and the constants that may hold or count so many rows."""
    found = []
    for node in ancestors(nodes):
        if isinstance(node, SharedVariable) and not isinstance(node.type, RandomGeneratorType):
            found.append(node)
        elif isinstance(node, Constant) and is_dense(node) and rows not in LITERALS:
            if node.data.shape[:1] == (rows,) or counts_rows(node.data, rows):
                found.append(node)
    return found


def counts_rows(value: object, rows: int) -> bool:
    """Whether `value` could be a length or a shape that starts with the number of rows."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "iu":
        return False
    return value.ndim <= 1 and 0 < value.size < rows and bool(value.flat[0] == rows)
