"""A Scan of plain numbers, such as a time series' recursion, as one loop for numba.

PyTensor's general form makes an array for every number at every step, which is most of its time.
"""

from collections.abc import Callable
from typing import Any

from pytensor.compile.ops import DeepCopyOp, ViewOp
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.scalar import get_scalar_type
from pytensor.scan.op import Scan
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.type import TensorType


def is_of_numbers(op: Scan) -> bool:
    """Whether it takes a fixed count of steps, each of which is arithmetic on single numbers."""
    inner = op.fgraph
    return (
        not op.info.as_while
        and all(isinstance(n.op, Elemwise | DeepCopyOp | ViewOp) for n in inner.apply_nodes)
        and all(type(v.type) is TensorType and not v.type.ndim for v in inner.variables)
    )


def loop(
    node: Apply, compiled: Callable[[Apply], Any], names: dict[str, Any]
) -> tuple[list[str], list[str]]:
    """The arguments and the lines of the function. What those call is added to `names`.

    PyTensor keeps only the end of a trace if that is all that is used. Here each is made whole.
    """
    op, info = node.op, node.op.info
    arguments = [f"a{i}" for i in range(len(node.inputs))]
    before, results = [f"steps = {arguments[0]}.item()"], list[str]()
    reads, writes = [f"{name}[t]" for name in op.outer_seqs(arguments)], list[str]()

    def trace(name: str, length: str, back: int) -> None:
        dtype = node.outputs[len(results)].type.dtype
        before.append(f"whole_{name} = np.zeros(max({length}, steps + {back}), np.{dtype})")
        results.append(f"whole_{name}[len(whole_{name}) - {length} :]")
        writes.append(f"whole_{name}[t + {back}]")

    gradients = op.outer_mitmot(arguments), info.mit_mot_in_slices, info.mit_mot_out_slices
    for name, taps, written in zip(*gradients, strict=True):
        back = -min(0, *taps)
        before.append(f"whole_{name} = {name}.copy()")
        results.append(f"whole_{name}")
        reads += [f"whole_{name}[t + {back + tap}]" for tap in taps]
        writes += [f"whole_{name}[t + {back + tap}]" for tap in written]
    states = op.outer_mitsot(arguments) + op.outer_sitsot(arguments)
    for name, taps in zip(states, info.mit_sot_in_slices + info.sit_sot_in_slices, strict=True):
        back = -min(taps)
        trace(name, f"len({name})", back)
        before.append(f"for t in range({back}): whole_{name}[t] = {name}[t]")
        reads += [f"whole_{name}[t + {back + tap}]" for tap in taps]
    for name in op.outer_nitsot(arguments):  # no step reads these
        trace(name, f"{name}.item()", 0)
    for name in op.outer_untraced_sit_sot(arguments):
        before.append(f"last_{name} = {name}.item()")
        results.append(f"np.asarray(last_{name})")
        reads.append(f"last_{name}")
        writes.append(f"last_{name}")
    reads += [f"{name}.item()" for name in op.outer_non_seqs(arguments)]

    step = [f" {line}" for line in _step(op, reads, writes, compiled, names)]
    return arguments, [*before, "for t in range(steps):", *step, f"return {', '.join(results)}"]


def _step(
    op: Scan,
    reads: list[str],
    writes: list[str],
    compiled: Callable[[Apply], Any],
    names: dict[str, Any],
) -> list[str]:
    known: dict[Variable, str] = {}

    def name(variable: Variable) -> str:
        known.setdefault(variable, f"v{len(known)}")
        if isinstance(variable, Constant):
            names[known[variable]] = variable.data[()]
        return known[variable]

    lines = [f"{name(v)} = {read}" for v, read in zip(op.inner_inputs, reads, strict=True)]
    for i, node in enumerate(op.fgraph.toposort()):
        results, value = (", ".join(map(name, some)) for some in (node.outputs, node.inputs))
        if isinstance(node.op, Elemwise):
            numbers = [get_scalar_type(variable.type.dtype)() for variable in node.inputs]
            names[f"step{i}"] = compiled(node.op.scalar_op.make_node(*numbers))
            value = f"step{i}({value})"
        lines.append(f"{results} = {value}")
    return lines + [f"{to} = {name(v)}" for to, v in zip(writes, op.inner_outputs, strict=True)]
