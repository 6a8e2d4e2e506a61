"""Compiling a log density and its gradient to one C function, kept on disk between runs."""

import uuid
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch, local_remove_check_parameter
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.aliasing import add_supervisor_to_fgraph
from pytensor.compile.mode import get_mode
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit

from pointpost.common import progress
from pointpost.engine.compile.digest import digest
from pointpost.engine.compile.disk_cache import address_of, keep_on_disk
from pointpost.engine.compile.gaussians import direct_gradients
from pointpost.engine.compile.hoist import Hoisted
from pointpost.engine.compile.loops import use_loops
from pointpost.engine.compile.native import KERNEL_SIGNATURE, SWITCHES, add_to, pointer
from pointpost.engine.compile.translate import statements

BEFORE_FUSION = 47  # in PyTensor's order of rewrites, where fusion begins at 48
BLOCK = "def block(x, gradient, rows, table): return graph(x, gradient, rows, table)"
# The modules that shape a kernel.
GENERATORS = (
    "gaussians",
    "kernel",
    "lookups",
    "loops",
    "native",
    "rows_last",
    "scans",
    "translate",
    "vector_math",
)
OBJECT_MODE = "Numba will use object mode"

_loaded: dict[str, Any] = {}


def kernel(parameters: Sequence[Variable], hoisted: Hoisted, *, checked: bool) -> int:
    """The address of the function `block(x, gradient, rows, table) -> value` for a block of rows.

    The graph's outputs are the sums that can be switched on, and then the single terms. `table`
    holds the switches; then each parameter's offset in `x` and its shape; then each hoisted
    input's address and its shape. The function adds to `gradient`, and to `rows` unless that is 0.

    `checked` data cannot leave the supports, so PyMC's tests for that are removed.
    """
    graph = digest([*parameters, *hoisted.inputs], hoisted.outputs)
    asked = f"{graph or uuid.uuid4()} {hoisted.orders} {checked} {_toolchain()}"
    key = sha256(asked.encode()).hexdigest()
    if key not in _loaded:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            warnings.filterwarnings("error", OBJECT_MODE)  # machine code would swallow its errors
            _loaded[key] = _load_or_compile(key, graph is not None, parameters, hoisted, checked)
    return address_of(_loaded[key])


def value_and_gradient(
    parameters: Sequence[Variable], outputs: Sequence[Variable], checked: bool, last: Any = None
) -> tuple[list[Variable], list[Variable]]:
    """The switches, and the graphs of the value, of its gradients and of the single terms.

    `last` is a rewrite to make just before the gradient is taken.
    """
    bounds = local_remove_check_parameter if checked else local_check_parameter_to_ninf_switch
    outputs = rewrite_graph(outputs, include=(), custom_rewrite=dfs_rewriter(bounds))
    outputs = rewrite_graph(rewrite_pregrad(outputs), include=(), custom_rewrite=last)
    sums, single_terms = outputs[:SWITCHES], outputs[SWITCHES:]
    switches = [pt.lscalar() for _ in sums]
    used = [i for i, term in enumerate(sums) if not isinstance(term, Constant) or term.data]
    slopes = [
        pt.grad(term, parameters, disconnected_inputs="ignore", return_disconnected="none")
        for term in sums
    ]

    def switched(parts: Sequence[Variable | None], otherwise: Variable) -> Variable:
        # A term that is off may be infinite, so it is switched and not multiplied by zero.
        on = [pt.switch(switches[i], parts[i], 0) for i in used if parts[i] is not None]
        return sum(on[1:], on[0]).astype("float64") if on else otherwise

    value = switched(sums, pt.constant(0.0))
    if not checked:  # a prior made flat still keeps its support
        value += pt.switch(switches[0] * pt.isneginf(sums[1]), -np.inf, 0.0)
    gradients = [switched(s, pt.zeros_like(x)) for x, *s in zip(parameters, *slopes, strict=True)]
    return switches, [value, *gradients, *single_terms]


def _load_or_compile(
    key: str, cacheable: bool, parameters: Sequence[Variable], hoisted: Hoisted, checked: bool
) -> Any:
    names: dict[str, Any] = {"__name__": __name__}  # numba imports this to load from its cache
    block = compile_numba_function_src(BLOCK, "block", names, cache_key=key)
    compiled = numba_njit(block, no_cpython_wrapper=False)
    if cacheable and pytensor.config.numba__cache:
        keep_on_disk(compiled, block)
        with suppress(numba.TypingError):  # loading from the disk needs no `graph`
            compiled.compile(KERNEL_SIGNATURE)
    if not compiled.overloads:
        with progress.stage("compiling"):
            names["graph"] = _graph_function(parameters, hoisted, checked)
            compiled._compiler._failed_cache.clear()
            compiled.compile(KERNEL_SIGNATURE)
    return compiled


@cache
def _toolchain() -> str:
    """All that shapes the machine code, apart from the graph."""
    own = sha256(b"".join(Path(__file__).with_stem(name).read_bytes() for name in GENERATORS))
    versions = pm.__version__, pytensor.__version__, numba.__version__
    return f"{own.hexdigest()} {versions} {pytensor.config.numba__fastmath}"


def _rewritten(parameters: Sequence[Variable], hoisted: Hoisted, checked: bool) -> FunctionGraph:
    """(switches, parameters, inputs) -> (value, gradients, single terms), rewritten for numba."""
    switches, outputs = value_and_gradient(parameters, hoisted.outputs, checked, direct_gradients)
    fgraph = FunctionGraph([*switches, *parameters, *hoisted.inputs], outputs, clone=True)
    add_supervisor_to_fgraph(fgraph, [pytensor.In(v) for v in fgraph.inputs])
    with pytensor.config.change_flags(mode="NUMBA"):
        get_mode("NUMBA").register((use_loops, BEFORE_FUSION)).optimizer.rewrite(fgraph)
    return fgraph


def _graph_function(parameters: Sequence[Variable], hoisted: Hoisted, checked: bool) -> Any:
    """Views the memory that the table names, runs the graph, and adds up what it gives."""
    fgraph = _rewritten(parameters, hoisted, checked)
    views = [f"C(pointer(address + {8 * i}), (), np.int64)" for i in range(SWITCHES)]
    at = SWITCHES
    orders = ["C"] * len(parameters) + hoisted.orders
    for i, variable in enumerate([*parameters, *hoisted.inputs]):
        start = f"x + table[{at}]" if i < len(parameters) else f"table[{at}]"
        shape = "".join(f"table[{at + 1 + axis}], " for axis in range(variable.type.ndim))
        views.append(f"{orders[i]}(pointer({start}), ({shape}), np.{variable.type.dtype})")
        at += 1 + variable.type.ndim

    names = {"C": numba.carray, "F": numba.farray, "pointer": pointer, "add_to": add_to, "np": np}
    steps, outputs = statements(fgraph, views, names)
    # numba's iterator reads stray memory from an array of no axes whose layout is unknown.
    value, *sums = (
        name if variable.type.ndim else f"np.asarray({name}).item()"
        for name, variable in zip(outputs, fgraph.outputs, strict=True)
    )
    lines = [
        "def graph(x, gradient, rows, address):",
        f"table = C(pointer(address), ({at},), np.int64)",
        *steps,
        *(f"gradient = add_to(gradient, {part})" for part in sums[: len(parameters)]),
        *(f"rows = add_to(rows, {part})" for part in sums[len(parameters) :]),
        f"return {value}",
    ]
    function = compile_numba_function_src("\n    ".join(lines), "graph", names)
    return numba_njit(function, inline="always")  # or LLVM would optimise all of it twice
