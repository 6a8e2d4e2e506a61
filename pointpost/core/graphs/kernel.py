"""Compiling a log density and its gradient to one C function, kept on disk between runs."""

import uuid
import warnings
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from itertools import batched
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numba.core.ccallback import CFunc
from pymc.logprob.utils import local_check_parameter_to_ninf_switch, local_remove_check_parameter
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.aliasing import add_supervisor_to_fgraph
from pytensor.compile.mode import get_mode
from pytensor.graph.basic import Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify

from pointpost.core.graphs.hoist import Hoisted, digest
from pointpost.core.graphs.loops import use_loops
from pointpost.core.graphs.native import BLOCK_SIGNATURE, add_to, pointer

BEFORE_FUSION = 47  # in PyTensor's order of rewrites, where fusion begins at 48

LONGEST_TUPLE = 30  # Python builds a longer one from a list, which numba cannot follow
GENERATORS = ("kernel", "loops", "native", "vector_math")  # the modules that end up in a kernel
_loaded: dict[str, CFunc] = {}


def kernel(parameters: Sequence[Variable], hoisted: Hoisted, *, checked: bool) -> CFunc:
    """The C function `block(x, gradient, rows, table) -> value` for one block of rows.

    The graph's outputs are the log-likelihood, the log prior and the log Jacobian, then the
    log-likelihood of single rows. `table` holds a switch for each of the first three; then each
    parameter's offset in `x` and its shape; then each hoisted input's address and its shape.
    The function adds to `gradient`, and to `rows` unless that is 0.
    `checked` data cannot leave the supports, so PyMC's tests for that are removed.
    """
    inputs, terms = [*parameters, *hoisted.inputs], hoisted.outputs
    graph, source = digest(inputs, terms), _source(parameters, hoisted)
    key = sha256(f"{graph or uuid.uuid4()} {source} {checked} {_toolchain()}".encode()).hexdigest()
    if key not in _loaded:
        names = {
            "C": numba.carray,
            "F": numba.farray,
            "pointer": pointer,
            "add_to": add_to,
            "np": np,
        }
        names["__name__"] = __name__  # numba imports this when it loads from its cache
        block = compile_numba_function_src(source, "block", names, cache_key=key)
        compile_block = numba.cfunc(
            BLOCK_SIGNATURE, cache=bool(graph and pytensor.config.numba__cache)
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            warnings.filterwarnings("ignore", "Numba will use object mode")
            try:  # this succeeds from the cache on disk, with no need to differentiate or rewrite
                _loaded[key] = compile_block(block)
            except numba.TypingError:
                names["graph"] = _translate(inputs, len(parameters), terms, checked)
                _loaded[key] = compile_block(block)
    return _loaded[key]


@cache
def _toolchain() -> str:
    """All that shapes the machine code, apart from the graph."""
    own = sha256(b"".join(Path(__file__).with_stem(name).read_bytes() for name in GENERATORS))
    versions = pm.__version__, pytensor.__version__, numba.__version__
    return f"{own.hexdigest()} {versions} {pytensor.config.numba__fastmath}"


def _translate(inputs: list[Variable], count: int, terms: Sequence[Variable], checked: bool) -> Any:
    """(switches, inputs) -> (value, gradients, rows), as a numba function."""
    bounds = local_remove_check_parameter if checked else local_check_parameter_to_ninf_switch
    terms = rewrite_pregrad(rewrite_graph(terms, include=(), custom_rewrite=dfs_rewriter(bounds)))
    switches = [pt.lscalar() for _ in range(3)]
    slopes = [
        pt.grad(term, inputs[:count], disconnected_inputs="ignore", return_disconnected="none")
        for term in terms[:3]
    ]

    def total(parts: Sequence[Variable | None], otherwise: Variable) -> Variable:
        # A term that is off may be infinite, so it is switched and not multiplied by zero.
        pairs = zip(switches, parts, strict=True)
        on = [pt.switch(switch, part, 0) for switch, part in pairs if part is not None]
        return sum(on[1:], on[0]).astype("float64") if on else otherwise

    value = total(terms[:3], pt.constant(0.0))
    if not checked:  # a prior made flat still keeps its support
        value += pt.switch(switches[0] * pt.isneginf(terms[1]), -np.inf, 0.0)
    gradients = [total(s, pt.zeros_like(x)) for x, *s in zip(inputs[:count], *slopes, strict=True)]

    mode = get_mode("NUMBA").register((use_loops, BEFORE_FUSION))
    fgraph = FunctionGraph([*switches, *inputs], [value, *gradients, *terms[3:]], clone=True)
    add_supervisor_to_fgraph(fgraph, [pytensor.In(v) for v in fgraph.inputs])
    # PyTensor's cache of single operations would add a layer that doubles the time to compile.
    with pytensor.config.change_flags(numba__cache=False, mode="NUMBA"):
        mode.optimizer.rewrite(fgraph)
        return numba_funcify(fgraph)


def _source(parameters: Sequence[Variable], hoisted: Hoisted) -> str:
    """Python for numba, which views the memory that the table names and calls the graph."""
    views, at = [f"C(pointer(address + {8 * i}), (), np.int64)" for i in range(3)], 3
    orders, rows = ["C"] * len(parameters) + hoisted.orders, len(hoisted.outputs) - 3
    for i, variable in enumerate([*parameters, *hoisted.inputs]):
        start = f"x + table[{at}]" if i < len(parameters) else f"table[{at}]"
        shape = "".join(f"table[{at + 1 + axis}], " for axis in range(variable.type.ndim))
        views.append(f"{orders[i]}(pointer({start}), ({shape}), np.{variable.type.dtype})")
        at += 1 + variable.type.ndim
    lines = [
        "def block(x, gradient, rows, address):",
        f"table = C(pointer(address), ({at},), np.int64)",
        "views = " + " + ".join(f"({', '.join(some)},)" for some in batched(views, LONGEST_TUPLE)),
        "try:",
        "    out = graph(*views)",
        "except Exception:",
        "    return np.nan",
        *(f"gradient = add_to(gradient, out[{1 + i}])" for i in range(len(parameters))),
        *(f"rows = add_to(rows, out[{1 + len(parameters) + i}])" for i in range(rows)),
        "return np.asarray(out[0]).item()",
    ]
    return "\n    ".join(lines)
