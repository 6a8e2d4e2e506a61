"""A search's verdict in a student's words. Each but `ok` gives a cause and a next step."""

import numpy as np

from pointpost.core.fit import Verdict
from pointpost.engine.optimise.objective import Maximum
from pointpost.engine.optimise.search import Maxima
from pointpost.estimators.shared import causes
from pointpost.estimators.shared.targets import Target

DIFFERENT = 1e-4  # relative: twins are told apart by the entries that differ more
SPIKES = " Spikes on a few rows are left out."
TO_GO_ON = "To let it go on, name it among the estimators."


def verdict(target: Target, found: Maxima) -> Verdict:
    if found.is_cut_short and found.top.cause == "unfinished":
        reason = f"The search was still climbing when its share of the time ran out. {TO_GO_ON}"
        return Verdict(found.top.status, reason)
    reason = _cause(target, found.top)
    if found.top.is_attained:
        reason += _rivals(target, found)
    if found.is_cut_short and not target.single_peaked:
        reason += f" The search for other maxima ran out of its share of the time. {TO_GO_ON}"
    return Verdict(found.top.status, reason + led_by(found.led_by))


def led_by(estimator: str | None) -> str:
    return (
        ""
        if estimator is None
        else f" The point of {estimator} led here, higher than it got alone."
    )


def _cause(target: Target, top: Maximum) -> str:
    density, names = target.name, causes.listed(causes.moving(target, top))
    match top.cause:
        case "peak":
            return f"The {density} is level here, and falls in every direction."
        case "kink":
            return (
                f"The {density} has a kink here, and falls in every direction. Its standard "
                "errors come from the curvature over a wider stretch."
            )
        case "edge":
            step = _limit(target, top) or " For an interval, use profile or the posterior."
            return f"The {density} is highest with {names} at the edge of the allowed range.{step}"
        case "support":
            return (
                f"The {density} is highest where one more step in {names} would make the data "
                "impossible. For an interval, use profile or the posterior."
            )
        case "jump":
            return (
                f"The {density} is highest just where it leaps, in {names}. For an interval, use "
                "the posterior, or smooth the step with a sigmoid."
            )
        case "collapse":
            return _collapse(target, top, names)
        case "infinity":
            step = _limit(target, top) or f" {_rein_in(target)}"
            return f"The {density} keeps rising on the way to infinity in {names}.{step}"
        case "ridge":
            return (
                f"The {density} has a ridge: {names} can change without lowering it. One point "
                "of the ridge is shown. Fix or drop a parameter, or use the posterior."
            )
        case "undefined":
            return f"No search could begin: at the start, {causes.why_undefined(target, top.x)}."
    return (
        f"The search was still moving in {names} when it stopped. Put the predictors on similar "
        "scales, or give a start nearer the maximum."
    )


def _collapse(target: Target, top: Maximum, names: str) -> str:
    density, upper_level = target.name, target.problem.template.bound.graph.upper_level
    if not target.is_marginal and any(
        name.partition("[")[0] in upper_level for name in causes.moving(target, top)
    ):
        return (
            f"The {density} grows without limit as {names} shrinks, and the effects shrink with "
            "it: a funnel. Use marginal-map, or try the non-centred form."
        )
    if target.problem.is_mixture:
        return (
            f"From every start a component closed in on a few points, where the {density} has a "
            f"spike. Try fewer components. {_rein_in(target)}"
        )
    return f"The {density} grows without limit as {names} runs to an edge. {_rein_in(target)}"


def _rein_in(target: Target) -> str:
    if target.prior:
        return "Use a prior that falls off there, or the posterior."
    return "A prior can rule that out: use the MAP or the posterior."


def _limit(target: Target, top: Maximum) -> str | None:
    names = causes.limiting_model(target, top.x)
    if names is None:
        return None
    return f" There the {names[0]} becomes a {names[1]}, which fits as well: use that model."


def _rivals(target: Target, found: Maxima) -> str:
    """How often the maximum was reached, and what else was."""
    words = ""
    if found.tried > 1 and not target.single_peaked:
        words += f" {found.reached} of {found.tried} searches ended here, and none higher."
    if found.twins and found.top.status == "ok":
        words += f" A separate maximum is just as high: {_twin(target, found.top, found.twins[0])}."
    elif found.rivals:
        gap = float(f"{found.top.value - found.rivals[0].value:.3g}")
        words += f" The next maximum is {gap:,g} lower, in logarithms."
    return words + SPIKES if found.spikes else words


def _twin(target: Target, top: Maximum, twin: Maximum) -> str:
    layout = target.problem.layout
    own, other = target.expand(np.array([top.x, twin.x]), top.x)
    differing = np.flatnonzero(~np.isclose(own, other, rtol=DIFFERENT, atol=0) & ~layout.derived)
    return causes.listed([f"{layout.labels[i]} = {other[i]:.4g}" for i in differing])
