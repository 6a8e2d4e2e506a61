"""Taking the data out of a graph, so that one compiled function serves every data set.

Each part of the graph that no parameter reaches (a column, log y!, a prior's setting) becomes
an input. It is then computed once for a data set, and not once for every gradient.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.op import HasInnerGraph, Op
from pytensor.graph.traversal import toposort
from pytensor.scalar import ScalarOp, ScalarType
from pytensor.tensor.basic import Split
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import Reshape
from pytensor.tensor.type import TensorType

from pointpost.engine.compile.interpreter import Program, widened

# PyTensor's stabilising rewrites look for these, as in log(1 - sigmoid(x)), so they stay.
LITERALS = {-np.inf, -0.5, 0.5, np.inf, *range(-8, 9)}
DATA = "hoisted data"  # the name of every input
# An Op from elsewhere may hide its behaviour from `digest`.
KNOWN_PACKAGES = ("pytensor", "pymc", "pointpost")


@dataclass(frozen=True)
class Hoisted:
    """A graph of the parameters and `inputs`, and the program that computes those inputs."""

    inputs: list[Variable]
    outputs: list[Variable]
    compute: Program  # from the sources
    orders: list[
        Literal["C", "F"]
    ]  # of the inputs in memory: "F" for a design matrix, otherwise "C"


def hoist(
    outputs: Sequence[Variable], parameters: Sequence[Variable], sources: Sequence[Variable]
) -> Hoisted:
    """Split `outputs`. The `sources` are the variables that hold the data to be swapped."""
    reached, changeable, shapes = set(parameters), set(sources), set()
    frontier: dict[Variable, None] = {}
    for node in toposort(outputs, blockers=sources):
        if any(v in changeable or isinstance(v, SharedVariable) for v in node.inputs):
            changeable.update(node.outputs)
        if reached.intersection(node.inputs) or not all(map(_is_tensor, node.outputs)):
            reached.update(node.outputs)
            frontier.update((v, None) for v in node.inputs if v not in reached and _is_tensor(v))
            if isinstance(node.op, Reshape | Split):
                shapes.update(node.inputs[1:])
    frontier.update((v, None) for v in outputs if v not in reached)

    fixed = [v for v in frontier if v not in changeable and not isinstance(v, SharedVariable)]
    literals = {
        variable: pt.constant(value, dtype=variable.type.dtype)
        for variable, value in zip(fixed, Program([], fixed)(), strict=True)
        if variable in shapes or (np.size(value) == 1 and np.ravel(value)[0] in LITERALS)
    }
    lifted = [variable for variable in frontier if variable not in literals]
    try:
        inputs = [_any_size(variable) for variable in lifted]
        rebuilt = _rebuild(outputs, literals | dict(zip(lifted, inputs, strict=True)))
    except (TypeError, ValueError):  # an Op with a graph inside may insist on its exact types
        inputs = [variable.type(DATA) for variable in lifted]
        rebuilt = _rebuild(outputs, literals | dict(zip(lifted, inputs, strict=True)))
    products = [node for node in toposort(rebuilt) if isinstance(_core(node.op), Dot)]
    designs = {node.inputs[0] for node in products if node.inputs[1].type.broadcastable[-1]}
    compute = Program(sources, lifted)
    return Hoisted(
        inputs,
        rebuilt,
        compute,
        ["F" if v in designs and v.type.ndim == 2 else "C" for v in inputs],
    )


def _core(op: Op) -> Op:
    return getattr(op, "core_op", op)


def _is_tensor(variable: Variable) -> bool:
    return isinstance(variable.type, TensorType)


def _any_size(variable: Variable) -> Variable:
    shape = tuple(1 if length == 1 else None for length in variable.type.shape)
    return pt.tensor(DATA, dtype=widened(variable.type.dtype), shape=shape)


def _rebuild(outputs: Sequence[Variable], new: dict[Variable, Variable]) -> list[Variable]:
    memo = dict(new)
    for node in toposort(outputs, blockers=list(new)):
        twin = node.clone_with_new_inputs([memo.get(v, v) for v in node.inputs], strict=False)
        for old, fresh in zip(node.outputs, twin.outputs, strict=True):
            memo.setdefault(old, fresh)
    return [memo.get(variable, variable) for variable in outputs]


def digest(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> str | None:
    """The same for graphs that compute the same way; None where that cannot be told."""
    try:
        return sha256(_describe_graph(inputs, outputs).encode()).hexdigest()
    except LookupError:
        return None


def _describe_graph(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> str:
    names = {variable: f"in{i}" for i, variable in enumerate(inputs)}
    lines = [repr(variable.type) for variable in inputs]

    def name(variable: Variable) -> str:
        if isinstance(variable, Constant):
            return f"{variable.type!r} {_describe(variable.data)}"
        return names[variable]

    for i, node in enumerate(toposort(outputs, blockers=inputs)):
        lines.append(f"{_describe(node.op)} {[name(v) for v in node.inputs]}")
        names.update((v, f"{i}.{j}") for j, v in enumerate(node.outputs))
    return "\n".join([*lines, *map(name, outputs)])


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype}{value.shape}{sha256(value.tobytes()).hexdigest()}"
    if not isinstance(value, Op):
        foreign = not type(value).__module__.startswith(("builtins", *KNOWN_PACKAGES))
        if (callable(value) or foreign) and not isinstance(value, type | ScalarType | TensorType):
            raise LookupError(value)
        return repr(value)
    kind = type(value)
    if not kind.__module__.startswith(KNOWN_PACKAGES) or kind.__name__ == "FromFunctionOp":
        raise LookupError(value)
    parts = [kind.__module__, kind.__qualname__, repr(getattr(value, "info", None))]
    parts += [_describe(getattr(value, prop)) for prop in getattr(value, "__props__", ())]
    if isinstance(value, HasInnerGraph):
        parts.append(_describe_graph(value.inner_inputs, value.inner_outputs))
    elif isinstance(value, ScalarOp):
        parts.append(str(value))
    return f"({', '.join(parts)})"
