"""What a gradient costs, counted from the graph.

Budgets are spent by this count and never by a clock, so that a seed always gives one result.
"""

import math

import numpy as np
from pytensor.graph.op import Op

from pointpost.engine.compile.bound import BoundModel
from pointpost.engine.compile.scans import is_of_numbers

# Seconds, roughly, on one core of a laptop.
CALL = 1e-6
STEP = 2e-8  # to set up an operation
ENTRY = 2.5e-10  # for each number that an operation reads or writes, its gradient included
MULTIPLY_ADD = 2e-10  # inside a matrix product or a decomposition
PYTHON_STEP = 1e-5  # on PyMC's route
SCAN_STEP, SCAN_OF_NUMBERS = 1e-6, 1e-8  # for each turn of a loop

DECOMPOSITIONS = {"Cholesky", "MatrixInverse", "Solve", "Eigh", "Det", "SLogDet"}
# Seconds for each number, of the functions that take far longer than arithmetic.
SLOW = {
    **dict.fromkeys(["Exp", "Tanh", "Log1mexp", "GammaLn"], 2e-9),
    **dict.fromkeys(["LogSumExp", "Softmax", "LogSoftmax"], 6e-9),
    **dict.fromkeys(["BetaInc", "Erf", "Erfc", "Erfcx", "GammaInc", "GammaIncC", "Ive"], 3e-8),
}


def gradient_cost(bound: BoundModel, can_take: bool) -> float:
    """If the model `can_take` some of its rows, a block of them stands for all."""
    scale = 1.0
    if can_take:
        bound, scale = bound.take(slice(bound.block_rows)), bound.rows / bound.block_rows
    shapes = tuple(np.shape(value) for value in bound.data)
    if shapes not in bound.compiler.costs:  # a study's data sets have only a few sizes
        bound.compiler.costs[shapes] = _counted(bound)
    return CALL + scale * bound.compiler.costs[shapes]


def _counted(bound: BoundModel) -> float:
    arguments = bound.compiler.arguments(bound.space, bound.space.start)
    step = STEP if bound.compiler.is_fast else PYTHON_STEP
    seconds, varying = 0.0, set(bound.graph.terms.values)
    for node, shapes in bound.graph.each_term.shapes(*bound.data, *arguments):
        if varying.intersection(node.inputs):  # the rest is computed once
            varying.update(node.outputs)
            seconds += step + _operation(node.op, shapes)
    return seconds


def _operation(op: Op, shapes: list[tuple[int, ...]]) -> float:
    kind = type(getattr(op, "core_op", getattr(op, "scalar_op", op))).__name__
    sizes = [math.prod(shape) for shape in shapes]
    if kind == "Dot":
        return MULTIPLY_ADD * sizes[-1] * shapes[0][-1]
    if kind in DECOMPOSITIONS:
        return MULTIPLY_ADD * sizes[0] * shapes[0][-1]
    if kind == "Scan":
        turn = SCAN_OF_NUMBERS if is_of_numbers(op) else SCAN_STEP
        return turn * max(shape[0] for shape in shapes if shape) + ENTRY * sum(sizes)
    if kind == "DimShuffle":
        return 0.0
    return SLOW.get(kind, ENTRY) * max(sizes, default=0)
