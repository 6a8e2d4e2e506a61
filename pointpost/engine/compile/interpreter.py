"""Evaluating a PyTensor graph with NumPy, for work too light to be worth compiling."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
import scipy.special
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomGeneratorType

type Step = Callable[..., Sequence[Any]]


class Program:
    """`outputs` as a function of `inputs`, always in 64-bit numbers.

    Whatever does not depend on the inputs is worked out once, here. Random variables draw
    from the `rng` given to the call, and never touch the model's own generators.
    """

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        slot = {variable: i + 1 for i, variable in enumerate(inputs)}  # slot 0 is the generator
        self._known: list[Any] = [None] * (len(inputs) + 1)
        self._steps: list[tuple[Step, list[int], list[int]]] = []
        varying = set(range(len(inputs) + 1))

        def place(variable: Variable) -> int:
            if variable not in slot:
                if isinstance(variable.type, RandomGeneratorType):
                    return 0
                slot[variable] = len(self._known)
                self._known.append(_held_by(variable))
            return slot[variable]

        for node in toposort(outputs, blockers=inputs):
            reads = [place(variable) for variable in node.inputs]
            writes = list(range(len(self._known), len(self._known) + len(node.outputs)))
            for variable, where in zip(node.outputs, writes, strict=True):
                slot.setdefault(variable, where)
            if varying.isdisjoint(reads):
                with np.errstate(all="ignore"):
                    self._known += _step(node)(*(self._known[i] for i in reads))
            else:
                self._known += [None] * len(writes)
                varying.update(writes)
                self._steps.append((_step(node), reads, writes))
        self._outputs = [place(variable) for variable in outputs]

    def __call__(self, *inputs: Any, rng: np.random.Generator | None = None) -> list[Any]:
        values = [rng, *inputs, *self._known[len(inputs) + 1 :]]
        with np.errstate(all="ignore"):
            for step, reads, writes in self._steps:
                results = step(*[values[i] for i in reads])
                values[writes[0] : writes[-1] + 1] = results
        return [values[i] for i in self._outputs]


def _held_by(variable: Variable) -> Any:
    if not isinstance(variable, Constant | SharedVariable):
        raise ValueError(f"{variable} has no value.")
    value = variable.data if isinstance(variable, Constant) else variable.get_value()
    if isinstance(value, np.ndarray | np.generic):
        return value.astype(widened(str(value.dtype)), copy=False)
    return value


def widened(dtype: str) -> str:
    """PyTensor stores 10 in eight bits, and would take its logarithm in single precision."""
    return {"f": "float64", "i": "int64", "u": "int64"}.get(np.dtype(dtype).kind, dtype)


def _step(node: Apply) -> Step:
    op = node.op
    if isinstance(op, Elemwise) and (function := _ufunc(op.scalar_op)):
        return lambda *args: (np.asarray(function(*args)),)
    if isinstance(op, DimShuffle) and not op.drop:
        axes = tuple(None if axis == "x" else slice(None) for axis in op.new_order)
        return lambda x: (np.asarray(x).transpose(op.shuffle)[(*axes, ...)],)
    if isinstance(op, RandomVariable):

        def draw(rng: np.random.Generator, size: Any, *parameters: Any) -> Sequence[Any]:
            shape = None if size is None else tuple(size)
            return rng, np.asarray(op.rng_fn(rng, *parameters, shape), dtype=widened(op.dtype))

        return draw
    if isinstance(op, OpFromGraph):
        inner = Program(op.inner_inputs, op.inner_outputs)
        return lambda *args: inner(*args)
    storage: dict[Variable, list[Any]] = {v: [None] for v in [*node.inputs, *node.outputs]}
    thunk = op.make_thunk(node, storage, {v: [True] for v in storage}, [], impl="py")

    def run(*args: Any) -> Sequence[Any]:
        for variable, value in zip(node.inputs, args, strict=True):
            storage[variable][0] = value
        for variable in node.outputs:
            storage[variable][0] = None
        thunk()
        return [storage[variable][0] for variable in node.outputs]

    return run


def _ufunc(op: ps.ScalarOp) -> Callable[..., Any] | None:
    if isinstance(op, ps.Add | ps.Mul):
        binary = np.add if isinstance(op, ps.Add) else np.multiply
        return lambda *args: reduce(binary, args)
    if isinstance(op, ps.Cast):
        dtype = widened(op.o_type.dtype)
        return lambda x: np.asarray(x, dtype=dtype)
    if isinstance(op, ps.Second):
        return lambda like, value: np.broadcast_arrays(like, value)[1]
    if isinstance(op, ps.Softplus):
        return lambda x: np.logaddexp(0.0, x)
    path = (getattr(op, "nfunc_spec", None) or [""])[0]
    module = scipy.special if path.startswith("scipy.special.") else np
    return getattr(module, path.rpartition(".")[2], None)
