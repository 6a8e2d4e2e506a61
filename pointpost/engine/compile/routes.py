"""The two ways from a model's terms to a function that machine code can call.

Ours is several times as fast. PyMC's takes any Op, and is the standard that ours is held against.
Both give a kernel: see `kernel.kernel` for what one does.
"""

import ctypes
import math
import threading
import warnings
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pymc as pm
import pytensor
from pytensor.compile.mode import Mode
from pytensor.graph.basic import Variable as Node
from pytensor.graph.replace import clone_replace

from pointpost.common import progress
from pointpost.common.arrays import Array
from pointpost.engine.compile.digest import has_foreign_op
from pointpost.engine.compile.hoist import hoist
from pointpost.engine.compile.interpreter import in_python
from pointpost.engine.compile.kernel import OBJECT_MODE, kernel, value_and_gradient
from pointpost.engine.compile.native import SWITCHES
from pointpost.engine.compile.terms import Terms

# numba's calling convention: where the result goes, where an error would go, the arguments.
_KERNEL = ctypes.CFUNCTYPE(
    ctypes.c_int32, ctypes.POINTER(ctypes.c_double), ctypes.c_void_p, *[ctypes.c_int64] * 4
)


class Route(Protocol):
    address: int
    any_size: bool  # whether it takes other numbers of rows than the model's own

    def inputs(self, data: Sequence[Any], weights: Sequence[Array]) -> list[Array]:
        """The arrays whose addresses and shapes go into the kernel's table."""

    def raise_failure(self) -> None:
        """Raise what a call raised since this was last asked. Machine code cannot pass it on."""


class FastRoute:
    """The data are hoisted out, and the rest is one function in machine code."""

    def __init__(self, terms: Terms, sources: Sequence[Node], checked: bool) -> None:
        weights = terms.weights()
        outputs = [*terms.sums(weights), *terms.weighted]
        self._hoisted = hoist(outputs, terms.values, [*sources, *weights])
        self.any_size = self._hoisted.any_size
        self.address = kernel(self._hoisted.parameters, self._hoisted, checked=checked)

    def inputs(self, data: Sequence[Any], weights: Sequence[Array]) -> list[Array]:
        return self._hoisted.arrays([*data, *weights])

    def raise_failure(self) -> None:
        """No Python runs inside."""


class PymcRoute:
    """PyMC compiles the terms as it would for any sampler, and Python calls its function."""

    any_size = False

    def __init__(self, terms: Terms, sources: Sequence[Node]) -> None:
        weights, self._data = terms.weights(), [source.type() for source in sources]
        outputs = [*terms.sums(weights), *terms.weighted]
        outputs = clone_replace(outputs, dict(zip(sources, self._data, strict=True)))
        switches, outputs = value_and_gradient(terms.values, outputs, checked=False)
        self._function = compile_in_pymc([*switches, *terms.values, *weights, *self._data], outputs)
        self._values, self._weights = terms.values, weights
        self._failure: BaseException | None = None
        self._one_chain = threading.Lock()  # the function keeps its working arrays between calls
        self._callback = _KERNEL(self._call)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def inputs(self, data: Sequence[Any], weights: Sequence[Array]) -> list[Array]:
        """The data need not be plain arrays, so the table only points at the list of them."""
        held = np.empty((), dtype=object)
        held[()] = [
            node.type.filter(value, allow_downcast=True)
            for node, value in zip(self._data, data, strict=True)
        ]
        return [*weights, held]

    def raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    def _call(self, result: Any, _: int, x: int, gradient: int, rows: int, table: int) -> int:
        try:
            result[0] = np.nan
            with self._one_chain, np.errstate(all="ignore"):
                if self._failure is None:
                    result[0] = self._evaluate(x, gradient, rows, table)
        except BaseException as error:  # Ctrl-C too
            self._failure = error
        return 0

    def _evaluate(self, x: int, gradient: int, rows: int, table: int) -> float:
        entries = ctypes.cast(table, ctypes.POINTER(ctypes.c_int64))
        arguments, at = [np.array(entry) for entry in entries[:SWITCHES]], SWITCHES
        for base, nodes in [(x, self._values), (0, self._weights)]:
            for node in nodes:
                offset, *shape = entries[at : at + 1 + node.type.ndim]
                arguments.append(_view(base + offset, shape).copy())
                at += 1 + node.type.ndim
        data: Any = ctypes.py_object.from_address(entries[at]).value
        value, *results = self._function(*arguments, *data)
        _add_to(gradient, results[: len(self._values)])
        if rows:
            _add_to(rows, results[len(self._values) :])
        return float(value)


@progress.stage("compiling")
def compile_in_pymc(inputs: Sequence[Node], outputs: Sequence[Node]) -> Any:
    """A graph with a user's own Op runs in Python.

    numba would run a pickled copy of the Op, and might find an earlier one in its cache.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", OBJECT_MODE)
        if not has_foreign_op(outputs):
            return pm.pytensorf.compile(inputs, outputs, on_unused_input="ignore")
        mode = Mode("py", pytensor.compile.mode.OPT_FAST_RUN.excluding("fusion", "cxx_only"))
        with in_python():
            return pm.pytensorf.compile(inputs, outputs, mode=mode, on_unused_input="ignore")


def _view(address: int, shape: Sequence[int]) -> Array:
    memory = (ctypes.c_double * math.prod(shape)).from_address(address)
    return np.frombuffer(memory).reshape(shape)


def _add_to(address: int, arrays: Sequence[Array]) -> None:
    if arrays:
        flat = np.concatenate([np.ravel(array) for array in arrays])
        _view(address, flat.shape)[:] += flat
