"""A name for a graph that differs between any two graphs that compute differently."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.op import HasInnerGraph, Op
from pytensor.graph.traversal import toposort
from pytensor.graph.type import Type
from pytensor.scalar import ScalarOp

# An Op from anywhere else may hold data or code that no description of it would show.
KNOWN_PACKAGES = ("pytensor", "pymc", "pointpost")
WRAPS_A_FUNCTION = "FromFunctionOp"


class UndescribableError(Exception):
    """The graph holds something whose behaviour cannot be told from outside."""


def digest(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> str | None:
    """None where the graph cannot be fully described, and so must not be cached."""
    try:
        return sha256(_describe_graph(inputs, outputs).encode()).hexdigest()
    except UndescribableError:
        return None


def has_foreign_op(outputs: Sequence[Variable]) -> bool:
    """Whether any Op runs a user's own code."""
    return not all(map(_is_known, _ops(outputs)))


def _ops(outputs: Sequence[Variable]) -> Iterator[Op]:
    for node in toposort(outputs):
        wrapped = [getattr(node.op, name, None) for name in ("core_op", "scalar_op")]
        for op in filter(None, [node.op, *wrapped]):
            yield op
            if isinstance(op, HasInnerGraph):
                yield from _ops(op.inner_outputs)


def _is_known(value: object) -> bool:
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    return package in KNOWN_PACKAGES and kind.__name__ != WRAPS_A_FUNCTION


def _describe_graph(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> str:
    names = {variable: f"in{i}" for i, variable in enumerate(inputs)}
    lines = [_describe_type(variable) for variable in inputs]

    def name(variable: Variable) -> str:
        if isinstance(variable, Constant):
            return f"{_describe_type(variable)} {_describe(variable.data)}"
        if variable not in names:
            raise UndescribableError(variable)
        return names[variable]

    for i, node in enumerate(toposort(outputs, blockers=inputs)):
        arguments = [name(variable) for variable in node.inputs]
        results = [_describe_type(variable) for variable in node.outputs]
        lines.append(f"{_describe_op(node.op)} {arguments} {results}")
        names.update((variable, f"{i}.{j}") for j, variable in enumerate(node.outputs))
    return "\n".join([*lines, *map(name, outputs)])


def _describe_type(variable: Variable) -> str:
    return f"{variable.type!r} {getattr(variable.type, 'shape', None)}"


def _describe_op(op: Op) -> str:
    if not _is_known(op) or getattr(op, "pullback_overrides", None):
        raise UndescribableError(op)
    kind = type(op)
    parts = [kind.__module__, kind.__qualname__, repr(getattr(op, "info", None))]
    settings = [*getattr(op, "__props__", ()), "truncate_gradient"]  # a Scan's is not in `info`
    parts += [_describe(getattr(op, setting, None)) for setting in settings]
    if isinstance(op, HasInnerGraph):
        parts.append(_describe_graph(op.inner_inputs, op.inner_outputs))
    elif isinstance(op, ScalarOp):
        parts.append(str(op))
    return f"({', '.join(parts)})"


def _describe(value: Any) -> str:
    if isinstance(value, Op):
        return _describe_op(value)
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype}{value.shape}{sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_describe, value))}]"
    plain = type(value).__module__ == "builtins" or _is_known(value)
    if isinstance(value, type | Type) or (plain and not callable(value)):
        return repr(value)
    raise UndescribableError(value)
