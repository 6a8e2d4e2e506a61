"""A model's priors as lines of text, with the numbers in use."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.scalar as ps
from pytensor.graph.basic import Variable as Node
from pytensor.graph.traversal import ancestors
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.random.type import RandomGeneratorType
from pytensor.tensor.type_other import NoneTypeT

from pointpost.engine.compile import structure
from pointpost.engine.compile.bound import BoundModel

LISTED = 8  # entries of an array
DEEPEST = 4  # operations in an expression. Past that, only its variables are named.
SIGNS = {ps.Add: " + ", ps.Sub: " − ", ps.Mul: " × ", ps.TrueDiv: " / ", ps.Pow: "^"}
WRITTEN_WITH_A_RATE = (pm.Gamma, pm.Exponential)  # PyMC keeps the scale, and takes the rate


def priors(bound: BoundModel) -> list[str]:
    """One line a free variable, such as "rate ~ Gamma(2, 0.5)"."""
    return [f"{rv.name} ~ {_distribution(bound, rv)}" for rv in bound.graph.model.free_RVs]


def numbers(value: Any) -> str:
    """An array in brief. Equal entries are written once."""
    array = np.asarray(value, dtype=float)
    flat = array.ravel()
    if len(flat) and np.all(flat == flat[0]):
        return f"{flat[0]:.6g}"
    if array.ndim == 2 and np.array_equal(array, np.diag(array.diagonal())):
        return f"diag({numbers(array.diagonal())})"
    entries = [f"{entry:.4g}" for entry in flat[:LISTED]]
    if len(flat) > LISTED:
        entries.append("…")
    return f"[{', '.join(entries)}]"


def _distribution(bound: BoundModel, rv: Node) -> str:
    op = rv.owner.op
    name = getattr(op, "_print_name", [type(op).__name__])[0]
    try:
        arguments = list(op.dist_params(rv.owner))
    except AttributeError, TypeError:  # a distribution made of others may have no signature
        plumbing = RandomGeneratorType | NoneTypeT
        arguments = [node for node in rv.owner.inputs if not isinstance(node.type, plumbing)]
    if isinstance(op, WRITTEN_WITH_A_RATE):
        arguments[-1] = _reciprocal(arguments[-1])
    return f"{name}({', '.join(_expression(bound, node, DEEPEST) for node in arguments)})"


def _reciprocal(node: Node) -> Node:
    node = _bare(node)
    if isinstance(structure.scalar_op(node), ps.Reciprocal):
        return node.owner.inputs[0]
    return 1.0 / node


def _expression(bound: BoundModel, node: Node, depth: int) -> str:
    node, model = _bare(node), bound.graph.model
    if not structure.draws_at_random([node]):
        return numbers(bound.graph.program([node])(*bound.data)[0])
    if node in (*model.basic_RVs, *model.deterministics):
        return str(node.name)
    if any(isinstance(part.type, RandomGeneratorType) for part in node.owner.inputs):
        return _distribution(bound, node)

    if isinstance(node.owner.op, Sum):
        return f"sum({_expression(bound, node.owner.inputs[0], depth)})"

    op = structure.scalar_op(node)
    is_product = isinstance(getattr(node.owner.op, "core_op", node.owner.op), Dot)
    if depth == 0 or not (op or is_product):
        named = [*model.basic_RVs, *model.deterministics]
        reached = [v.name for v in ancestors([node], blockers=named) if v in named]
        return f"f({', '.join(reached)})"
    parts = [_expression(bound, part, depth - 1) for part in node.owner.inputs]
    if is_product:
        return " · ".join(parts)
    if type(op) not in SIGNS:
        return f"{op.name or op}({', '.join(parts)})"
    if not isinstance(op, ps.Add):
        pairs = zip(parts, node.owner.inputs, strict=True)
        parts = [f"({text})" if _is_compound(text, part) else text for text, part in pairs]
    return SIGNS[type(op)].join(parts)


def _is_compound(text: str, node: Node) -> bool:
    return (
        " " in text and not text.startswith("[") and type(structure.scalar_op(_bare(node))) in SIGNS
    )


def _bare(node: Node) -> Node:
    """Without the casts and the added axes that change no number."""
    while node.name is None and node.owner is not None:
        if not (
            isinstance(node.owner.op, DimShuffle) or isinstance(structure.scalar_op(node), ps.Cast)
        ):
            break
        node = node.owner.inputs[0]
    return node
