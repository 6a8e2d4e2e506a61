"""A summit's verdict in a student's words."""

import numpy as np

from pointpost.core.fit import Verdict
from pointpost.engine.optimise.local import Summit
from pointpost.engine.optimise.search import TIE, Mode
from pointpost.estimators.shared.targets import Target

NAMED = 4  # parameters listed in a reason


def verdict(target: Target, mode: Mode) -> Verdict:
    top, problem, density = mode.top, target.problem, target.name
    moving = _moving(target, top)
    match top.status, top.cause:
        case "ok", _:
            reason = f"The {density} is level here, and falls in every direction."
            if problem.is_mixture:
                reason += " It is the best interior maximum found from many starts."
            elif mode.others and mode.others[0].value > top.value - TIE:
                reason += " Another, separate maximum is just as high."
            elif mode.others:
                reason += " It is the highest of several maxima."
        case "boundary", "wall":
            reason = (
                f"The {density} is highest where one more step in {moving} would make the data "
                "impossible. A Wald interval has no meaning there."
            )
        case "boundary", _:
            reason = (
                f"The {density} is highest with {moving} at the edge of the allowed range. "
                "A Wald interval has no meaning there."
            )
        case "no-maximum", "collapse" if problem.is_mixture:
            reason = (
                f"From every start a component closed in on a few points, where the {density} "
                "grows without limit."
            )
        case "no-maximum", "collapse":
            reason = f"The {density} grows without limit towards the edge of the range of {moving}."
        case "no-maximum", _:
            reason = f"The {density} keeps rising on the way to infinity in {moving}."
        case "not-unique", _:
            reason = (
                f"The {density} has a ridge: {moving} can change without lowering it. "
                "One point of the ridge is shown."
            )
        case _, "start":
            reason = (
                f"The {density} is zero or undefined at every start. "
                "Give an initval that fits the data."
            )
        case _, "corner":
            reason = f"The search ended at a corner of the {density}, where it cannot be verified."
        case _:
            reason = "The search stopped before it reached a maximum."
    return Verdict(top.status, reason)


def _moving(target: Target, top: Summit) -> str:
    """The free parameters that the direction `top.moving` involves most."""
    if top.moving is None:
        return "a parameter"
    problem, labels = target.problem, []
    for variable in problem.layout.variables:
        if not variable.derived:
            count = len(range(target.space.size)[target.space.slices[variable.name]])
            labels.append(
                (
                    range(target.space.size)[target.space.slices[variable.name]],
                    variable.labels if len(variable.labels) == count else [variable.name] * count,
                )
            )
    names = {i: name for span, own in labels for i, name in zip(span, own, strict=True)}
    share = np.abs(top.moving)
    if top.status == "not-unique":  # compare in each coordinate's own units
        f = problem.likelihood.of(prior=False)
        steps = np.diag(1e-6 * top.moving / share.max())
        share = np.sqrt(np.abs(((f.many(top.x + steps)[1] - f(top.x)[1]) * steps).sum(axis=1)))
        share = share if share.max() > 0 else np.abs(top.moving)
    chosen = list(dict.fromkeys(names[int(i)] for i in np.flatnonzero(share >= 0.05 * share.max())))
    return (
        ", ".join(chosen[:NAMED]) + (" and others" if len(chosen) > NAMED else "") or "a parameter"
    )
