"""`effects[group]` and its gradient, as loops of their own.

PyTensor would fuse them with the arithmetic around them, which LLVM could then not vectorise.
"""

from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor.subtensor import AdvancedIncSubtensor, AdvancedSubtensor

from pointpost.engine.compile.hoist import DATA


class Gather(Op):
    """values[index]"""

    __props__ = ()

    def make_node(self, values: Variable, index: Variable) -> Apply:
        return Apply(self, [values, index], [index.type.clone(dtype="float64")()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = inputs[0][inputs[1]]


class AddAt(Op):
    """A copy of `totals`, with each of `values` added at its index."""

    __props__ = ()

    def make_node(self, totals: Variable, values: Variable, index: Variable) -> Apply:
        return Apply(self, [totals, values, index], [totals.type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = inputs[0].copy()
        np.add.at(outputs[0][0], inputs[2], inputs[1])


@register_funcify_default_op_cache_key(Gather)
def _gather(op: Gather, **_: Any) -> Any:
    @numba_njit(boundscheck=True)
    def gather(values: Any, index: Any) -> Any:
        out = np.empty(len(index))
        for i in range(len(index)):
            out[i] = values[index[i]]
        return out

    return gather


@register_funcify_default_op_cache_key(AddAt)
def _add_at(op: AddAt, **_: Any) -> Any:
    @numba_njit(boundscheck=True)
    def add_at(totals: Any, values: Any, index: Any) -> Any:
        out = np.empty(len(totals))
        for i in range(len(totals)):
            out[i] = totals[i]
        for i in range(len(index)):
            out[index[i]] += values[i]
        return out

    return add_at


@node_rewriter([AdvancedSubtensor, AdvancedIncSubtensor])
def plain_lookups(_: Any, node: Apply) -> list[Variable] | None:
    *numbers, index = node.inputs
    are_vectors = all(v.type.broadcastable == (False,) for v in node.inputs)
    if not (are_vectors and node.op.idx_list == (0,) and index.name == DATA):
        return None
    if index.type.dtype != "int64" or any(v.type.dtype != "float64" for v in numbers):
        return None
    if isinstance(node.op, AdvancedSubtensor):
        return [Gather()(*node.inputs)]
    if node.op.set_instead_of_inc or node.op.ignore_duplicates:
        return None
    return [AddAt()(*node.inputs)]
