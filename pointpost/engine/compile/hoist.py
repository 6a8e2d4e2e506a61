"""Taking the data out of a graph, so that one compiled function serves every data set.

Each part of the graph that no parameter reaches (a column, log y!, a prior's setting) becomes
an input. It is then computed once for a data set, and not once for every gradient.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.builders import SymbolicOp
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import Split
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import Reshape
from pytensor.tensor.type import TensorType

from pointpost.common.arrays import Array
from pointpost.engine.compile.interpreter import Program, widened

# PyTensor's stabilising rewrites look for these, as in log(1 - sigmoid(x)), so they stay.
LITERAL_LENGTHS = range(-8, 9)
LITERALS = {-np.inf, -0.5, 0.5, np.inf, *LITERAL_LENGTHS}
DATA = "hoisted data"  # the name of every input


@dataclass(frozen=True)
class Hoisted:
    """A graph of `parameters` and `inputs`, and the program that computes those inputs."""

    parameters: list[Variable]
    inputs: list[Variable]
    outputs: list[Variable]
    compute: Program  # from the sources
    orders: list[Literal["C", "F"]]  # in memory: by column for a design matrix
    any_size: bool  # whether the inputs may have other lengths than the model's own

    def arrays(self, sources: Sequence[Array]) -> list[Array]:
        """The values of the inputs, laid out as the kernel reads them."""
        values = zip(self.compute(*sources), self.inputs, self.orders, strict=True)
        return [np.asarray(value, node.type.dtype, order) for value, node, order in values]


def hoist(
    outputs: Sequence[Variable], parameters: Sequence[Variable], sources: Sequence[Variable]
) -> Hoisted:
    """Split `outputs`. The `sources` are the variables that hold the data to be swapped."""
    reached, changeable, shapes = set(parameters), set(sources), set()
    frontier: dict[Variable, None] = {}
    for node in toposort(outputs, blockers=sources):
        if changeable.intersection(node.inputs):
            changeable.update(node.outputs)
        if reached.intersection(node.inputs) or not all(map(is_dense, node.outputs)):
            reached.update(node.outputs)
            frontier.update((v, None) for v in node.inputs if v not in reached and is_dense(v))
            if isinstance(node.op, Reshape | Split):
                shapes.update(node.inputs[1:])
    frontier.update((v, None) for v in outputs if v not in reached)

    fixed = [variable for variable in frontier if variable not in changeable]
    literals = {
        variable: pt.constant(value, dtype=variable.type.dtype)
        for variable, value in zip(fixed, Program([], fixed)(), strict=True)
        if variable in shapes or (np.size(value) == 1 and np.ravel(value)[0] in LITERALS)
    }
    lifted = [variable for variable in frontier if variable not in literals]
    try:
        inputs, any_size = [of_any_size(variable) for variable in lifted], True
        twins = [_of_any_length(parameter) for parameter in parameters]
        new = dict(zip([*lifted, *parameters], [*inputs, *twins], strict=True))
        rebuilt = rebuild(outputs, literals | new)
    except TypeError, ValueError:  # an Op with a graph inside may insist on its exact types
        inputs, any_size = [variable.type(DATA) for variable in lifted], False
        twins = list(parameters)
        rebuilt = rebuild(outputs, literals | dict(zip(lifted, inputs, strict=True)))

    designs = _design_matrices(rebuilt)
    orders: list[Literal["C", "F"]] = ["F" if v in designs else "C" for v in inputs]
    return Hoisted(twins, inputs, rebuilt, Program(sources, lifted), orders, any_size)


def is_dense(variable: Variable) -> bool:
    """Whether it is a plain array. The type of a sparse matrix is a subclass of theirs."""
    return type(variable.type) is TensorType


def of_any_size(variable: Variable) -> Variable:
    """An input like `variable`, with no fixed length but those of 1, which broadcast."""
    shape = tuple(1 if length == 1 else None for length in variable.type.shape)
    return pt.tensor(DATA, dtype=widened(variable.type.dtype), shape=shape)


def _of_any_length(parameter: Variable) -> Variable:
    """So that one kernel serves any number of groups. Short axes are more often a model's own."""
    shape = tuple(
        None if (length or 0) > max(LITERAL_LENGTHS) else length for length in parameter.type.shape
    )
    return pt.tensor(parameter.name, dtype=parameter.type.dtype, shape=shape)


def rebuild(outputs: Sequence[Variable], new: dict[Variable, Variable]) -> list[Variable]:
    """The graph with some variables replaced, and its types worked out afresh."""
    memo = dict(new)
    for node in toposort(outputs, blockers=list(new)):
        inputs = [memo.get(variable, variable) for variable in node.inputs]
        if isinstance(node.op, SymbolicOp):  # it builds its inner graph for the types it is given
            twins = node.op(*inputs, return_list=True)
        else:
            twins = node.clone_with_new_inputs(inputs, strict=False).outputs
        for old, fresh in zip(node.outputs, twins, strict=True):
            memo.setdefault(old, fresh)
    return [memo.get(variable, variable) for variable in outputs]


def _design_matrices(outputs: Sequence[Variable]) -> set[Variable]:
    """The matrices that multiply a vector."""
    found = set()
    for node in toposort(outputs):
        if isinstance(getattr(node.op, "core_op", node.op), Dot):
            left, right = node.inputs
            if left.type.ndim == 2 and right.type.broadcastable[-1]:
                found.add(left)
    return found
