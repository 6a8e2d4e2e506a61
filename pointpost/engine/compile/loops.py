"""Rewrites that give a graph's costly steps plain loops, which LLVM can vectorise."""

from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
import scipy.special
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import (
    MergeOptimizer,
    SequentialGraphRewriter,
    in2out,
    node_rewriter,
)
from pytensor.graph.traversal import graph_inputs
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.rewriting.ofg import inline_symbolic_for_fusion

from pointpost.engine.compile import vector_math
from pointpost.engine.compile.hoist import DATA
from pointpost.engine.compile.lookups import plain_lookups
from pointpost.engine.compile.rows_last import rows_last


class Map(Op):
    """One of `vector_math`'s functions over a whole array. Fused with others, it stays scalar."""

    __props__ = ("function",)

    def __init__(self, function: str) -> None:
        self.function = function

    def make_node(self, x: Variable) -> Apply:
        return Apply(self, [x], [x.type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        library = np if hasattr(np, self.function) else scipy.special
        outputs[0][0] = getattr(library, self.function)(inputs[0])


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
    reflected: Any = vector_math.REFLECTED.get(op.function)

    @numba_njit(fastmath=False)
    def map_array(x: Any) -> Any:
        out = np.empty(x.shape)
        target = out.flat
        for i, value in enumerate(np.ascontiguousarray(x).flat):  # strides would stop vectorising
            target[i] = function(value)
        return out

    @numba_njit(fastmath=False)
    def map_either_sign(x: Any) -> Any:
        out = map_array(x)
        target = out.flat
        for i, value in enumerate(x.flat):
            if value <= 0:
                target[i] = reflected(value)
        return out

    return map_array if reflected is None else map_either_sign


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


_MAPPED = {
    ps.Exp: "exp",
    ps.Expm1: "expm1",
    ps.Log: "log",
    ps.Log1p: "log1p",
    ps.Tanh: "tanh",
    ps.GammaLn: "gammaln",
    ps.Psi: "digamma",
}


@node_rewriter([Elemwise])
def _map_transcendentals(_: Any, node: Apply) -> list[Variable] | None:
    kind, x = type(node.op.scalar_op), node.inputs[0]
    if kind not in (*_MAPPED, ps.Log1mexp, ps.Sigmoid, ps.Softplus) or not _is_long(x):
        return None
    if kind in _MAPPED:
        return [Map(_MAPPED[kind])(x)]
    if kind is ps.Log1mexp:  # each form keeps its digits on one side of a half (Mächler 2012)
        far, near = Map("log1p")(-Map("exp")(x)), Map("log")(-Map("expm1")(x))
        return [pt.switch(x < -np.log(2), far, near)]
    # Written through exp(-|x|), the sigmoid and softplus of x and of -x share one pass.
    negated = x.owner and getattr(x.owner.op, "scalar_op", None) == ps.neg
    small = Map("exp")(-pt.abs(x.owner.inputs[0] if negated else x))
    if kind is ps.Sigmoid:
        return [pt.switch(x >= 0, 1.0, small) / (1 + small)]
    return [pt.switch(x > 0, x, 0.0) + Map("log1p")(small)]


@node_rewriter([Elemwise])
def _map_powers(_: Any, node: Apply) -> list[Variable] | None:
    """As exp(y log |x|), with the signs and the special cases that C's `pow` has."""
    if not isinstance(node.op.scalar_op, ps.Pow) or not _is_long(node.outputs[0]):
        return None
    x, y = (variable.astype("float64") for variable in node.inputs)
    size = Map("exp")(y * Map("log")(pt.abs(x)))
    if_negative = pt.switch(_is_whole(y / 2), size, pt.switch(_is_whole(y), -size, np.nan))
    return [pt.switch(pt.eq(y, 0) | pt.eq(x, 1), 1.0, pt.switch(x < 0, if_negative, size))]


def _is_whole(x: Variable) -> Variable:
    return pt.eq(pt.floor(x), x)


def _is_long(x: Variable) -> bool:
    """Whether it is floats as many as the data. Fewer would not repay a function of their own."""
    if x.type.dtype != "float64" or all(x.type.broadcastable):
        return False
    return any(v.name == DATA and not all(v.type.broadcastable) for v in graph_inputs([x]))


@node_rewriter([Dot])
def _thin_products(_: Any, node: Apply) -> list[Variable] | None:
    left, right = node.inputs
    if left.type.dtype == right.type.dtype == "float64" and right.type.broadcastable[1]:
        return [MatVec()(left, right.squeeze(1))[:, None]]
    return None


use_loops = SequentialGraphRewriter(
    in2out(inline_symbolic_for_fusion),  # such as a log-sum-exp, which the others must see into
    MergeOptimizer(),
    in2out(rows_last, ignore_newtrees=True),
    in2out(_map_transcendentals, _map_powers, _thin_products, plain_lookups),
)
