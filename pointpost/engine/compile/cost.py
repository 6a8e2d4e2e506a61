"""What a gradient costs, counted from the graph.

Budgets are spent by this count and never by a clock, so that a seed always gives one result.
"""

import math

from pointpost.engine.compile.bound import BLOCK_ROWS, BoundModel

# Seconds, roughly, on one core of a laptop.
CALL = 1e-6
STEP = 2e-8  # to set up an operation
ENTRY = 2.5e-10  # for each number that an operation reads or writes, its gradient included
MULTIPLY_ADD = 2e-10  # inside a matrix product or a decomposition
PYTHON_STEP = 1e-5  # on PyMC's route
SCAN_STEP = 1e-6  # for each turn of a loop

DECOMPOSITIONS = {"Cholesky", "MatrixInverse", "Solve", "Eigh", "Det", "SLogDet"}


def gradient_cost(bound: BoundModel, can_take: bool) -> float:
    """If the model `can_take` some of its rows, a block of them stands for all."""
    scale = 1.0
    if can_take:
        bound, scale = bound.take(slice(BLOCK_ROWS)), bound.rows / BLOCK_ROWS
    arguments = bound.compiler.arguments(bound.space, bound.space.start)
    step = STEP if bound.compiler.is_fast else PYTHON_STEP
    seconds, varying = 0.0, set(bound.graph.terms.values)
    for node, shapes in bound.graph.each_term.shapes(*bound.data, *arguments):
        if varying.intersection(node.inputs):  # the rest is computed once
            varying.update(node.outputs)
            kind = type(getattr(node.op, "core_op", node.op)).__name__
            seconds += step + _operation(kind, shapes)
    return CALL + scale * seconds


def _operation(kind: str, shapes: list[tuple[int, ...]]) -> float:
    sizes = [math.prod(shape) for shape in shapes]
    if kind == "Dot":
        return MULTIPLY_ADD * sizes[-1] * shapes[0][-1]
    if kind in DECOMPOSITIONS:
        return MULTIPLY_ADD * sizes[0] * shapes[0][-1]
    if kind == "Scan":
        return SCAN_STEP * max(shape[0] for shape in shapes if shape) + ENTRY * sum(sizes)
    if kind == "DimShuffle":
        return 0.0
    return ENTRY * max(sizes, default=0)
