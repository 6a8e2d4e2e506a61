"""Far out along an edge, a density's values can be mere rounding error.

PyMC's Student-t density subtracts two huge logarithms, for instance. It loses digits from ν = 10⁷,
and at 10¹⁶ it can be thousands too high.
"""

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.compile.space import Space
from pointpost.engine.optimise.objective import Objective

NOISY = 1e-6  # rounding error in a log density, past which its values are not followed
ORDINARY = 1e-11  # relative: the rounding of any long sum
PROBE = 1e-5  # on a log scale: so short a move that Simpson's rule is exact for it
FAR_OUT = 8.0  # log units from the model's start
ON_THE_WAY = (18.0, 21.0, 24.0, 32.0)  # further still, a wrong value can be smooth again
SUSPECTS = 3  # edges that are checked


def noise(f: Objective, x: Array, direction: Array) -> float:
    """How far a change in value is from the integral of the slope. NaN if either is not finite."""
    values, gradients = f.many(x + PROBE * np.arange(-2, 3)[:, None] * direction)
    slopes = gradients @ direction
    integrals = PROBE / 3 * (slopes[:-2] + 4 * slopes[1:-1] + slopes[2:])
    error = np.abs(values[2:] - values[:-2] - integrals).max() - ORDINARY * abs(values[2])
    return float(error) if np.isfinite(error) else np.nan


def noisy_edge(f: Objective, x: Array, space: Space) -> Array | None:
    """The direction of an edge that x has gone too far towards, if there is one."""
    if not space.edges:
        return None
    depths = space.edge_directions @ (x - space.start)
    for i in np.argsort(-depths)[:SUSPECTS]:
        direction, depth = space.edge_directions[i], depths[i]
        backs = [depth - place for place in (depth, *ON_THE_WAY) if FAR_OUT < place <= depth]
        if any(noise(f, x - back * direction, direction) > NOISY for back in backs):
            return np.asarray(direction)
    return None


def last_sound(f: Objective, points: list[Array], space: Space) -> Array | None:
    """The last of a search's points before rounding took over."""
    return next((x for x in points[::-1] if noisy_edge(f, x, space) is None), None)
