"""A multivariate normal's gradient in its covariance K, without going back through Cholesky.

Its density holds the diagonal of K's factor L, and the sum of squares of L⁻¹ b. Each keeps its
value, and takes its gradient from a stand-in that is linear in K. That halves the work in a
Gaussian process.
"""

from typing import Any

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad as fixed
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.tensor.basic import ExtractDiag
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.math import Sum


@node_rewriter([Sum])
def _sum_of_squares(fgraph: Any, node: Apply) -> dict[Variable, Variable] | None:
    if node.op.axis != (1,) or (solved := _squared(node.inputs[0])) is None:
        return None
    solve = _core_op(solved)
    if not isinstance(solve, SolveTriangular) or solved.type.ndim != 2:
        return None
    stacked, b = solved.owner.inputs
    if not solve.lower or solve.unit_diagonal or solve.b_ndim != 1:
        return None
    if not isinstance(_core_op(stacked), DimShuffle) or stacked.owner.op.new_order != ("x", 0, 1):
        return None
    [root] = stacked.owner.inputs
    if not isinstance(_core_op(root), Cholesky) or not _core_op(root).lower:
        return None

    [given] = root.owner.inputs
    k = pt.tril(given) + pt.tril(given, -1).T  # Cholesky reads only that half
    inverse_root = pt.linalg.solve_triangular(root, pt.eye(root.shape[0]), lower=True)
    weights = fixed(solved @ inverse_root)  # K⁻¹ b
    [squares] = node.outputs
    found = {squares: _with_slope(squares, (weights * (2 * b - weights @ k)).sum(axis=1))}
    for client, _ in fgraph.clients[root]:
        if isinstance(client.op, ExtractDiag) and not client.op.offset:
            [diagonal], inverse = client.outputs, fixed(inverse_root)
            stand_in = fixed(diagonal) / 2 * ((inverse @ k) * inverse).sum(axis=1)
            found[diagonal] = _with_slope(diagonal, stand_in)
    return found


def _with_slope(value: Variable, stand_in: Variable) -> Variable:
    twin = value.owner.clone().outputs[0]  # the value itself is about to be replaced
    return fixed(twin) + (stand_in - fixed(stand_in))


def _squared(x: Variable) -> Variable | None:
    if not isinstance(getattr(_core_op(x), "scalar_op", None), ps.Pow):
        return None
    base, power = x.owner.inputs
    return base if isinstance(power, Constant) and (power.data == 2).all() else None


def _core_op(x: Variable) -> Any:
    return x.owner and getattr(x.owner.op, "core_op", x.owner.op)


direct_gradients = in2out(_sum_of_squares, ignore_newtrees=True)
