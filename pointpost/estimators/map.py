"""The posterior mode in the model's own variables: `pm.find_MAP`, polished and verified."""

import numpy as np

from pointpost.core.fit import Fit
from pointpost.core.points import Point
from pointpost.estimators.shared.modes import at_maximum, search
from pointpost.estimators.shared.targets import Target


def map_estimate(
    target: Target,
    rng: np.random.Generator,
    *,
    start: Point | None = None,
    steps: int | None = None,
) -> Fit:
    method = "Newton"
    if target.obstacle:
        return target.decline(target.obstacle, method)
    if target.begins_with_find_map and start is None and steps is None:
        method = "find_MAP, then Newton"
    top, judged = search(target, start, steps)
    return at_maximum(target, top, judged, method)
