"""The gradient and Hessian of a log density on the parameters' natural scale."""

import numpy as np
import pandas as pd

from pointpost.common.arrays import Array, Parameters
from pointpost.common.errors import InputError
from pointpost.core.layout import Layout, Variable
from pointpost.core.points import several
from pointpost.engine.compile.bound import BoundModel
from pointpost.engine.compile.density import Density

STEP = 1e-4  # of a conditional standard error: truncation and rounding are then both small
BEND = 1e-3  # a step is too long if the curvature differs by more on its two sides
ATTEMPTS = 12


def natural_derivatives(
    bound: BoundModel, density: Density, layout: Layout, at: Parameters
) -> tuple[pd.Series, pd.DataFrame]:
    """The gradient is exact. The Hessian is its central difference."""
    free = layout.free
    labels, moves = [], []
    for variable in free.variables:
        for label, move in _moves(variable):
            labels.append(label)
            moves.append(np.zeros(free.size))
            moves[-1][free.slices[variable.name]] = move.ravel()
    basis, centre = np.array(moves), free.join(at)

    def gradient(flat: Array) -> Array:
        point = free.split(flat)
        slope = density(bound.unconstrained(several(point))[0])[1]
        return np.asarray(basis @ free.join(bound.natural_gradient(point, slope)))

    here = gradient(centre)
    if not np.isfinite(here).all():
        where = ", ".join(np.array(labels)[~np.isfinite(here)])
        raise InputError(f"The log-likelihood has no derivative in {where} at that point.")

    def column(i: int) -> Array:
        step = STEP * (np.abs(basis[i] * centre).max() or 1.0)
        for _ in range(ATTEMPTS):
            ahead, behind = (gradient(centre + s * step * basis[i]) for s in (1, -1))
            change, bend = abs(ahead[i] - behind[i]), abs(ahead[i] + behind[i] - 2 * here[i])
            rounding = 1e-12 * abs(here[i])
            if not np.isfinite(ahead + behind).all() or bend > BEND * change + rounding:
                step /= 8
            elif change * step < 1e-4 * STEP**2 and bend < BEND / 100 * change + rounding:
                step *= 30
                continue
            else:
                break
        return np.asarray(
            (gradient(centre + step * basis[i]) - gradient(centre - step * basis[i])) / (2 * step)
        )

    hessian = np.array([column(i) for i in range(len(labels))])
    return pd.Series(here, labels), pd.DataFrame((hessian + hessian.T) / 2, labels, labels)


def _moves(variable: Variable) -> list[tuple[str, Array]]:
    """For each independent entry, the change in the whole variable when that entry rises by 1."""
    moves = []
    for label, distinct, index in zip(
        variable.labels, variable.distinct, np.ndindex(variable.shape), strict=True
    ):
        move = np.zeros(variable.shape)
        move[index] = 1
        if variable.symmetric:
            move = np.maximum(move, move.swapaxes(-1, -2))
        if variable.simplex:
            move[(*index[:-1], -1)] -= 1
        if distinct and move.any():
            moves.append((label, move))
    return moves
