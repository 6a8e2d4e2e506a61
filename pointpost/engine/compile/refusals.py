"""Models that cannot be used, each refused by its cause."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.graph.basic import Variable as Node

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.common.words import joined
from pointpost.engine.compile.hoist import is_dense
from pointpost.engine.compile.interpreter import held_by
from pointpost.engine.compile.structure import draws_at_random


def check_precision() -> None:
    if pytensor.config.floatX != "float64":
        raise InputError(
            f"PyTensor's floatX is {pytensor.config.floatX}, which has too few digits to verify "
            "a mode. Set floatX=float64 in PYTENSOR_FLAGS, and build the model again."
        )


def check_variables(model: pm.Model) -> None:
    if not all(map(is_dense, model.basic_RVs)):
        raise InputError("Variables from pymc.dims are not supported. Use pm.Normal and the like.")
    for rv in model.free_RVs:
        if rv.dtype.startswith("float") and rv.dtype != "float64":
            raise InputError(
                f"{rv.name} is {rv.dtype}, which has too few digits to verify a mode. "
                "Build the model with floatX=float64."
            )
    for rv in model.observed_RVs:
        if isinstance(rv.owner.op, MinibatchRandomVariable):
            raise InputError(
                f"{rv.name} has a total_size, as with pm.Minibatch, so its likelihood is not that "
                "of the data. Give it all the rows, and leave out total_size."
            )


def check_not_random(nodes: Sequence[Node]) -> None:
    if draws_at_random(nodes):
        raise InputError(
            "The model's density draws random numbers, as pm.Minibatch and pm.Simulator do, so it "
            "has no fixed maximum. Give the model all its rows, and a density of its own."
        )


def check_observed(rv: Node, given: Array, held: Array, term: Array) -> None:
    """`given` is what the user passed, `held` what PyMC made of it, and `term` its log density."""
    if held.dtype.kind != "f" and given.shape == held.shape and (given != held).any():
        raise fractions(rv.name, given[given != held][0])
    if term.size > held.size:
        raise InputError(
            f"The observed values of {rv.name} have the shape {held.shape}, and its parameters "
            f"broadcast them to the shape {term.shape}, which counts each value several times. "
            "Give both one shape, for instance with .ravel()."
        )


def fractions(name: str, example: float) -> InputError:
    return InputError(
        f"{name} takes whole numbers, and {np.round(example, 6):g} would be rounded down. "
        "Round the data yourself, or use a continuous distribution."
    )


def cannot_evaluate(model: pm.Model, error: Exception) -> InputError:
    """Shapes that do not fit together are the usual cause."""
    message = f"PyMC cannot evaluate the model at its start: {str(error).splitlines()[0]}"
    shapes = [f"{data.name} {np.shape(held_by(data))}" for data in model.data_vars]
    if shapes:
        message += f" Check the shapes of its data: {joined(shapes)}."
    return InputError(message)
