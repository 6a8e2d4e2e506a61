"""The mode of the parameters' posterior, with the latent effects integrated out."""

import numpy as np

from pointpost.core.fit import Fit
from pointpost.core.points import Point
from pointpost.estimators.shared.modes import at_maximum, search
from pointpost.estimators.shared.targets import Target

METHOD = "Newton"


def marginal_map(
    target: Target,
    rng: np.random.Generator,
    *,
    start: Point | None = None,
    steps: int | None = None,
) -> Fit:
    """Unlike the joint mode, it cannot gain by shrinking a spread and its effects together."""
    if target.obstacle:
        return target.decline(target.obstacle, METHOD)
    top, judged = search(target, start, steps)
    return at_maximum(target, top, judged, METHOD)
