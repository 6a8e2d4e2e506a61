"""Whether the classes can be separated, decided by a linear programme."""

import numpy as np

from pointpost.common.arrays import Array

ROWS_AT_ONCE = 1_000  # the rest join only where they break the current answer
OVERLAP = 1e-9  # of a typical margin: a row further than this on the wrong side is a real overlap


def separating_columns(z: Array, y: Array, classes: int, intercept: bool) -> Array | None:
    """A mask of the few columns of `z` that suffice to separate, or None if none can.

    Separation means a direction in which no row's own class loses against any other class,
    and some gain. Among those, this finds the one with the least absolute weights.
    """
    from scipy.optimize import linprog

    own, k = np.eye(classes)[y], z.shape[1]
    gain = ((classes * own - 1).T @ z)[1:].ravel() / len(z)
    cost = np.tile(np.where(np.arange(k) < intercept, 1e-3, 1.0), 2 * (classes - 1))
    chosen = np.unique(np.linspace(0, len(z) - 1, ROWS_AT_ONCE // classes).astype(int))
    while True:
        contrasts = (own[chosen, None] - np.eye(classes))[..., 1:]
        margins = np.einsum("ioc,ik->iock", contrasts, z[chosen]).reshape(-1, len(gain))
        needed = -np.vstack([margins, gain])
        limits = np.append(np.zeros(len(margins)), -1)
        options = {"primal_feasibility_tolerance": OVERLAP / 10}
        answer = linprog(cost, np.hstack([needed, -needed]), limits, options=options)
        if not answer.success:
            return None
        direction = np.subtract(*np.split(answer.x, 2)).reshape(classes - 1, k)
        scores = np.column_stack([np.zeros(len(z)), z @ direction.T])
        shortfall = scores.max(axis=1) - (scores * own).sum(axis=1)
        shortfall[chosen] = 0
        broken = np.flatnonzero(shortfall > OVERLAP)
        if not len(broken):
            return np.asarray(np.abs(direction).max(axis=0) > 1e-7 * np.abs(direction).max())
        chosen = np.append(
            chosen, broken[np.argsort(-shortfall[broken])[: ROWS_AT_ONCE // classes]]
        )
