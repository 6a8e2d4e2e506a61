"""Rewrites that give a graph's costly steps plain loops, which LLVM can vectorise."""

from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.graph.traversal import graph_inputs
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.math import Dot

from pointpost.engine.compile import vector_math
from pointpost.engine.compile.hoist import DATA


class Map(Op):
    """One of `vector_math`'s functions over a whole array. Fused with others, it stays scalar."""

    __props__ = ("function",)

    def __init__(self, function: str) -> None:
        self.function = function

    def make_node(self, x: Variable) -> Apply:
        return Apply(self, [x], [x.type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = getattr(np, self.function)(inputs[0])


class MatVec(Op):
    """A matrix times a vector. BLAS is slow on the tall, thin matrices of regressions."""

    __props__ = ()

    def make_node(self, matrix: Variable, vector: Variable) -> Apply:
        return Apply(self, [matrix, vector], [pt.vector(shape=matrix.type.shape[:1])])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = inputs[0] @ inputs[1]


@register_funcify_default_op_cache_key(Map)
def _map(op: Map, **_: Any) -> Any:
    function = getattr(vector_math, op.function)

    @numba_njit(fastmath=False)
    def map_array(x: Any) -> Any:
        out = np.empty(x.shape)
        target = out.flat
        for i, value in enumerate(np.ascontiguousarray(x).flat):  # strides would stop vectorising
            target[i] = function(value)
        return out

    return map_array


@register_funcify_default_op_cache_key(MatVec)
def _matvec(op: MatVec, **_: Any) -> Any:
    @numba_njit
    def matvec(matrix: Any, vector: Any) -> Any:
        rows, columns = matrix.shape
        if columns != len(vector):
            raise ValueError("The shapes of a product do not match.")
        out = np.empty(rows)
        if matrix.strides[0] < matrix.strides[1]:  # stored by column
            for i in range(rows):
                out[i] = 0.0
            for j in range(columns):
                scale = vector[j]
                for i in range(rows):
                    out[i] += matrix[i, j] * scale
        else:
            for i in range(rows):
                total = 0.0
                for j in range(columns):
                    total += matrix[i, j] * vector[j]
                out[i] = total
        return out

    return matvec


_MAPPED = {ps.Exp: "exp", ps.Log: "log", ps.Log1p: "log1p", ps.Tanh: "tanh"}


@node_rewriter([Elemwise])
def _map_transcendentals(_: Any, node: Apply) -> list[Variable] | None:
    kind, x = type(node.op.scalar_op), node.inputs[0]
    if kind not in (*_MAPPED, ps.Sigmoid, ps.Softplus) or x.type.dtype != "float64":
        return None
    arrays = [v for v in graph_inputs([x]) if v.name == DATA and not all(v.type.broadcastable)]
    if not arrays or all(x.type.broadcastable):  # too short to repay a function of its own
        return None
    if kind in _MAPPED:
        return [Map(_MAPPED[kind])(x)]
    # Written through exp(-|x|), the sigmoid and softplus of x and of -x share one pass.
    negated = x.owner and getattr(x.owner.op, "scalar_op", None) == ps.neg
    small = Map("exp")(-pt.abs(x.owner.inputs[0] if negated else x))
    if kind is ps.Sigmoid:
        return [pt.switch(x >= 0, 1.0, small) / (1 + small)]
    return [pt.switch(x > 0, x, 0.0) + Map("log1p")(small)]


@node_rewriter([Dot])
def _thin_products(_: Any, node: Apply) -> list[Variable] | None:
    left, right = node.inputs
    if left.type.dtype == right.type.dtype == "float64" and right.type.broadcastable[1]:
        return [MatVec()(left, right.squeeze(1))[:, None]]
    return None


use_loops = dfs_rewriter(_map_transcendentals, _thin_products)
