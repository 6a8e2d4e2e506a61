"""From a rewritten graph to Python for numba, spending as little as possible on compiling.

numba compiles every operation as a function of its own, at about a tenth of a second each. So
equal operations share one function, across models too, and the commonest ones get short forms
here in place of PyTensor's general ones.
"""

from collections.abc import Sequence
from functools import cache, singledispatch
from typing import Any

import numba
import numpy as np
import pytensor
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key, numba_njit, numba_typify
from pytensor.scan.op import Scan
from pytensor.tensor.basic import Split
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Sum
from pytensor.tensor.shape import SpecifyShape

from pointpost.engine.compile import scans

_shared: dict[tuple[Any, ...], Any] = {}


def statements(
    fgraph: FunctionGraph, inputs: Sequence[str], names: dict[str, Any]
) -> tuple[list[str], list[str]]:
    """Lines of Python that compute the graph from `inputs`, and the names of its outputs.

    The functions and constants that the lines use are added to `names`.
    """
    known: dict[Variable, str] = {}

    def name(variable: Variable) -> str:
        known.setdefault(variable, f"v{len(known)}")
        if isinstance(variable, Constant):
            names[known[variable]] = numba_typify(variable.data, variable=variable)
        return known[variable]

    lines = [f"{name(v)} = {source}" for v, source in zip(fgraph.inputs, inputs, strict=True)]
    for i, node in enumerate(fgraph.toposort()):
        names[f"step{i}"] = _short_form(node.op, node) or _general_form(node)
        results, arguments = (", ".join(map(name, some)) for some in (node.outputs, node.inputs))
        lines.append(f"{results} = step{i}({arguments})")
    return lines, [name(variable) for variable in fgraph.outputs]


def _general_form(node: Apply) -> Any:
    # PyTensor's cache of single operations would add a layer that doubles the time to compile.
    with pytensor.config.change_flags(numba__cache=False, mode="NUMBA"):
        function, key = numba_funcify_and_cache_key(node.op, node=node, storage_map={}, ofg_memo={})
    types = tuple(variable.type for variable in [*node.inputs, *node.outputs])
    return function if key is None else _shared.setdefault((key, *types), function)


@singledispatch
def _short_form(op: Op, node: Apply) -> Any:
    return None


@_short_form.register(DimShuffle)
def _shuffle(op: DimShuffle, node: Apply) -> Any:
    single = node.inputs[0].type.broadcastable
    if not single or not all(single[axis] for axis in op.drop):
        return None
    return _view(tuple(None if axis == "x" or single[axis] else axis for axis in op.new_order))


@_short_form.register(Sum)
def _sum(op: Sum, node: Apply) -> Any:
    [x] = node.inputs
    if x.type.dtype != "float64" or not node.outputs[0].type.ndim:
        return None
    axes = range(x.type.ndim)
    kept = [axis for axis in axes if axis not in op.axis]
    entry, target = (", ".join(f"i{axis}" for axis in some) for some in (axes, kept))
    lines = [f"out = np.zeros(({''.join(f'x.shape[{axis}], ' for axis in kept)}))"]
    lines += [f"{' ' * axis}for i{axis} in range(x.shape[{axis}]):" for axis in axes]
    indent = " " * axes[-1]
    if axes[-1] in kept:
        lines.append(f"{indent} out[{target}] += x[{entry}]")
    else:  # a running total in a register lets LLVM vectorise the loop
        lines.insert(-1, f"{indent}total = 0.0")
        lines += [f"{indent} total += x[{entry}]", f"{indent}out[{target}] += total"]
    return _function("x", *lines, "return out")


@_short_form.register(Split)
def _split(op: Split, node: Apply) -> Any:
    parts, before = range(op.len_splits), ":, " * op.axis
    return _function(
        "x, sizes",
        "end0 = 0",
        *(f"end{i + 1} = end{i} + sizes[{i}]" for i in parts),
        f"if end{len(parts)} != x.shape[{op.axis}]: raise ValueError",
        "return " + ", ".join(f"x[{before}end{i} : end{i + 1}]" for i in parts),
    )


@_short_form.register(SpecifyShape)
def _specify_shape(op: SpecifyShape, node: Apply) -> Any:
    known = [(i, n) for i, n in enumerate(node.outputs[0].type.shape) if n is not None]
    checks = [f"if x.shape[{axis}] != {length}: raise ValueError" for axis, length in known]
    return _function(
        ", ".join(["x", *(f"_{i}" for i in range(len(node.inputs) - 1))]), *checks, "return x"
    )


@_short_form.register(Scan)
def _scan(op: Scan, node: Apply) -> Any:
    if not scans.is_of_numbers(op):
        return None
    called: dict[str, Any] = {}
    arguments, lines = scans.loop(node, _general_form, called)
    return _compiled(", ".join(arguments), lines, called)


@cache
def _function(arguments: str, *lines: str) -> Any:
    return _compiled(arguments, lines, {})


def _compiled(arguments: str, lines: Sequence[str], called: dict[str, Any]) -> Any:
    source = "\n ".join([f"def operation({arguments}):", *lines])
    names = {"np": np, "__name__": __name__} | called
    return numba_njit(compile_numba_function_src(source, "operation", names))


@cache
def _view(order: tuple[int | None, ...]) -> Any:
    """The array with its axes in `order`, where None is an axis of length 1. Nothing is copied."""
    kept = [axis for axis in order if axis is not None]
    layouts = {}
    if kept == sorted(kept):
        layouts = {"C": "C", "F": "F" if len(kept) > 1 else "C"}
    elif kept == sorted(kept, reverse=True):
        layouts = {"C": "F", "F": "C"}

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        old = context.make_array(signature.args[0])(context, builder, args[0])
        new = context.make_array(signature.return_type)(context, builder)

        def reordered(values: Any, otherwise: int) -> list[Any]:
            entries = cgutils.unpack_tuple(builder, values)
            return [cgutils.intp_t(otherwise) if i is None else entries[i] for i in order]

        shape, strides = reordered(old.shape, 1), reordered(old.strides, 0)
        context.populate_array(
            new,
            data=old.data,
            shape=shape,
            strides=strides,
            itemsize=old.itemsize,
            meminfo=old.meminfo,
        )
        return impl_ret_borrowed(context, builder, signature.return_type, new._getvalue())

    @numba.extending.intrinsic
    def view(_: Any, x: Any) -> Any:
        return x.copy(ndim=len(order), layout=layouts.get(x.layout, "A"))(x), generate

    return view
