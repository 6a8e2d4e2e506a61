"""The maximum of the likelihood: the priors made flat, their supports kept, no Jacobian."""

import numpy as np

from pointpost.core.fit import SOUND, Fit
from pointpost.core.points import Point
from pointpost.estimators.shared.modes import at_maximum, search
from pointpost.estimators.shared.targets import Target

METHOD = "Newton"


def mle(
    target: Target,
    rng: np.random.Generator,
    *,
    start: Point | None = None,
    steps: int | None = None,
) -> Fit:
    if target.obstacle:
        return target.decline(target.obstacle, METHOD)
    top, judged = search(target, start, steps)
    if judged.status not in SOUND and steps is None:
        flaw = target.problem.call(target.problem.lesson.why_no_mle)  # a lesson may know the cause
        if flaw and flaw.status in ("no-maximum", judged.status):
            judged = flaw
    return at_maximum(target, top, judged, METHOD)
