"""A rewrite that transposes arrays of many rows and a few columns, such as a mixture's.

A loop over the last axis is the one that LLVM vectorises, and two or three entries are too few.
Each operation is replaced by its transposed twin, and the transposes between them cancel.
"""

from typing import Any

import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.tensor.basic import Alloc, Join, Split
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.subtensor import IncSubtensor, Subtensor, indices_from_subtensor


@node_rewriter([Elemwise, CAReduce, Alloc, Join, Split, Subtensor, IncSubtensor])
def rows_last(_: Any, node: Apply) -> list[Variable] | None:
    op, [first, *rest] = node.op, node.inputs
    if not _is_tall(first if isinstance(op, CAReduce | Split | Subtensor) else node.outputs[0]):
        return None
    match op:
        case Elemwise():
            twins = op(*map(_transposed, node.inputs), return_list=True)
        case CAReduce():
            axes = None if op.axis is None else tuple(sorted(1 - axis for axis in op.axis))
            twins = [op.clone(axis=axes)(_transposed(first))]
        case Alloc():
            twins = [pt.alloc(_transposed(first), *reversed(rest))]
        case Join():
            twins = [pt.join(1 - op.axis, *map(_transposed, node.inputs))]
        case Split():
            twins = Split(op.len_splits, 1 - op.axis)(_transposed(first), *rest, return_list=True)
        case Subtensor():
            twins = [_transposed(first)[_reversed_indices(op, rest)]]
        case _:
            part = _transposed(first)[_reversed_indices(op, rest[1:])]
            change = _transposed(rest[0]) if part.type.ndim == 2 else rest[0]
            twins = [part.set(change) if op.set_instead_of_inc else part.inc(change)]
    return [twin.T for twin in twins]


def _is_tall(variable: Variable) -> bool:
    """In a hoisted graph, only short axes have a fixed length."""
    shape = variable.type.shape
    return len(shape) == 2 and shape[0] is None and shape[1] not in (None, 1)


def _transposed(x: Variable) -> Variable:
    x = pt.atleast_2d(x)
    if x.owner and isinstance(x.owner.op, DimShuffle):
        [source], order = x.owner.inputs, x.owner.op.new_order[::-1]
        return source if order == tuple(range(source.type.ndim)) else source.dimshuffle(order)
    return x.T


def _reversed_indices(op: Subtensor | IncSubtensor, inputs: list[Variable]) -> tuple[Any, ...]:
    indices = [*indices_from_subtensor(inputs, op.idx_list), slice(None), slice(None)]
    return indices[1], indices[0]
