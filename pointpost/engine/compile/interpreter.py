"""Evaluating a PyTensor graph with NumPy, for work too light to be worth compiling."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
import scipy.special
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.raise_op import Assert
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomGeneratorType

from pointpost.common.errors import InputError

type Step = Callable[..., Sequence[Any]]

GENERATOR = 0  # the slot that holds the call's random generator


def in_python() -> Any:
    """A context in which PyTensor runs each Op's Python code, and calls no compiler."""
    return pytensor.config.change_flags(mode=Mode(linker="py", optimizer="merge"), cxx="")


class Program:
    """`outputs` as a function of `inputs`, in 64-bit numbers.

    Whatever does not depend on the inputs is worked out once, here. Random variables draw from
    the `rng` given to the call, or else from a fixed seed, and never from the model's own.

    `verbatim` gives up our shortcuts, and runs only PyTensor's own code for each Op.
    """

    def __init__(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], verbatim: bool = False
    ) -> None:
        slot = {variable: i + 1 for i, variable in enumerate(inputs)}
        self._known: list[Any] = [None] * (len(inputs) + 1)
        self._steps: list[tuple[Step, list[int], slice, Apply]] = []
        varying = set(range(len(inputs) + 1))

        def place(variable: Variable) -> int:
            if variable not in slot:
                if isinstance(variable.type, RandomGeneratorType):
                    return GENERATOR
                slot[variable] = len(self._known)
                self._known.append(held_by(variable, widen=not verbatim))
            return slot[variable]

        for node in toposort(outputs, blockers=inputs):
            reads = [place(variable) for variable in node.inputs]
            writes = range(len(self._known), len(self._known) + len(node.outputs))
            for variable, where in zip(node.outputs, writes, strict=True):
                slot.setdefault(variable, where)
            step = _step(node, verbatim)
            if varying.isdisjoint(reads):
                with np.errstate(all="ignore"):
                    self._known += step(*(self._known[i] for i in reads))
            else:
                self._known += [None] * len(writes)
                varying.update(writes)
                self._steps.append((step, reads, slice(writes.start, writes.stop), node))
        self._outputs = [place(variable) for variable in outputs]
        self._draws = any(GENERATOR in reads for _, reads, _, _ in self._steps)

    def __call__(self, *inputs: Any, rng: np.random.Generator | None = None) -> list[Any]:
        values = self._run(inputs, rng)
        return [values[i] for i in self._outputs]

    def shapes(self, *inputs: Any) -> list[tuple[Apply, list[tuple[int, ...]]]]:
        """Each step with the shapes of what it reads and writes, from which its cost follows."""
        values = self._run(inputs, None)
        return [
            (node, [np.shape(value) for value in [*(values[i] for i in reads), *values[writes]]])
            for _, reads, writes, node in self._steps
        ]

    def _run(self, inputs: Sequence[Any], rng: np.random.Generator | None) -> list[Any]:
        if rng is None and self._draws:
            rng = np.random.default_rng(0)
        values = [rng, *inputs, *self._known[len(inputs) + 1 :]]
        with np.errstate(all="ignore"):
            for step, reads, writes, _ in self._steps:
                values[writes] = step(*[values[i] for i in reads])
        return values


def held_by(variable: Variable, widen: bool = True) -> Any:
    """The value of a constant or of a `pm.Data`."""
    if not isinstance(variable, Constant | SharedVariable):
        raise ValueError(f"{variable} has no value.")
    value = variable.data if isinstance(variable, Constant) else variable.get_value()
    if widen and isinstance(value, np.ndarray | np.generic):
        return np.asarray(value, widened(str(value.dtype)))
    return value


def widened(dtype: str) -> str:
    """PyTensor stores 10 in eight bits, and would take its logarithm in single precision."""
    return {"f": "float64", "i": "int64", "u": "int64"}.get(np.dtype(dtype).kind, dtype)


def _step(node: Apply, verbatim: bool) -> Step:
    op = node.op
    if isinstance(op, RandomVariable):
        return _draw(op)
    if isinstance(op, OpFromGraph):
        return Program(op.inner_inputs, op.inner_outputs, verbatim)
    if isinstance(op, CAReduce) and not node.inputs[0].type.ndim:  # its Python code would fail
        return lambda x: (np.asarray(x, widened(node.outputs[0].type.dtype)),)
    if isinstance(op, CheckParameterValue):  # as PyMC compiles it
        return lambda value, *conditions: (np.where(np.all(conditions), value, -np.inf),)
    if isinstance(op, Assert):  # PyMC's rewrites drop some that would fail
        return lambda value, *_: (value,)
    if verbatim:
        return _own_code(node)
    if isinstance(op, Elemwise) and (function := _ufunc(node)):
        return _elementwise(node, function)
    if isinstance(getattr(op, "core_op", op), ViewOp):  # a Blockwise would loop over the points
        return lambda x: (x,)
    if isinstance(op, DimShuffle) and not op.drop:
        axes = tuple(None if axis == "x" else slice(None) for axis in op.new_order)
        return lambda x: (np.asarray(x).transpose(op.shuffle)[(*axes, ...)],)
    return _own_code(node)


def _draw(op: RandomVariable) -> Step:
    def draw(rng: np.random.Generator, size: Any, *parameters: Any) -> Sequence[Any]:
        shape = None if size is None else tuple(size)
        return rng, np.asarray(op.rng_fn(rng, *parameters, shape), dtype=widened(op.dtype))

    return draw


def _elementwise(node: Apply, function: Callable[..., Any]) -> Step:
    """PyTensor computes in the type of the result, and NumPy in that of the arguments.

    So 1/2 by `reciprocal` would be 0 here, and True + True would be True.
    """
    wanted = np.dtype(widened(node.outputs[0].type.dtype))
    kinds = {np.dtype(variable.type.dtype).kind for variable in node.inputs}
    keeps_types = isinstance(node.op.scalar_op, ps.Switch | ps.Second | ps.Cast)
    if wanted.kind == "b" or keeps_types or kinds == {wanted.kind}:
        return lambda *args: (np.asarray(function(*args), wanted),)
    common = np.float64 if "f" in kinds else wanted
    return lambda *args: (np.asarray(function(*(np.asarray(a, common) for a in args)), wanted),)


def _own_code(node: Apply) -> Step:
    """The Op's Python code. One that draws, as a Scan may, gets generators of its own.

    It works on copies of them, so the caller's would never advance.
    """
    storage: dict[Variable, list[Any]] = {v: [None] for v in [*node.inputs, *node.outputs]}
    with in_python():
        thunk = node.op.make_thunk(node, storage, {v: [True] for v in storage}, [], impl="py")
    random = [isinstance(variable.type, RandomGeneratorType) for variable in node.inputs]

    def run(*args: Any) -> Sequence[Any]:
        for variable, value, is_generator in zip(node.inputs, args, random, strict=True):
            storage[variable][0] = value.spawn(1)[0] if is_generator else value
        thunk()
        results = [storage[variable][0] for variable in node.outputs]
        for cell in storage.values():
            cell[0] = None
        return results

    return run


def _ufunc(node: Apply) -> Callable[..., Any] | None:
    op = node.op.scalar_op
    if isinstance(op, ps.Add | ps.Mul):
        binary = np.add if isinstance(op, ps.Add) else np.multiply
        return lambda *args: reduce(binary, args)
    if isinstance(op, ps.Cast):
        return lambda x: x
    if isinstance(op, ps.Second):
        return lambda like, value: np.broadcast_arrays(like, value)[1]
    if isinstance(op, ps.Softplus):
        return lambda x: np.logaddexp(0.0, x)
    if isinstance(op, ps.Pow) and np.dtype(node.outputs[0].type.dtype).kind != "f":
        return _whole_power
    path = (getattr(op, "nfunc_spec", None) or [""])[0]
    module = scipy.special if path.startswith("scipy.special.") else np
    return getattr(module, path.rpartition(".")[2], None)


def _whole_power(base: Any, exponent: Any) -> Any:
    if np.any(exponent < 0):
        raise InputError(
            "The model raises whole numbers to a negative whole power, which PyTensor rounds to "
            "0. Write the power as a float: x ** -2.0, or 10.0 ** -x."
        )
    return np.power(base, exponent)
