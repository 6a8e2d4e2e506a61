"""EM for a model whose missing data are Gaussian effects with the spread `tau`.

It crawls where tau is small, so steps are extrapolated (Varadhan and Roland 2008), and tau = 0,
which it would approach for ever, is tried by itself.
"""

from dataclasses import replace

import numpy as np

from pointpost.common.arrays import Array, Parameters
from pointpost.core.fit import Fit, Verdict, wald
from pointpost.core.points import Point
from pointpost.core.solutions import EffectSteps
from pointpost.estimators.reference.em_information import flat, like
from pointpost.estimators.shared.modes import history_table
from pointpost.estimators.shared.targets import Target

METHOD = "EM"
MOST_STEPS = 2000
SETTLED = 1e-11  # a step, beside sigma
TIE = 1e-10  # in log-likelihood
NUDGE = 1e-3  # of a rough standard error, for second differences
ARRIVED = 0.01  # standard errors from the maximum, for plain EM


def solve(target: Target, model: EffectSteps) -> Fit:
    inside = _accelerated(model, model.start())
    edge = _accelerated(model, model.start() | {"tau": np.array(0.0)})
    if model.log_likelihood(edge[-1]) > model.log_likelihood(inside[-1]) - TIE:
        reason = (
            "The likelihood is highest at tau = 0: the groups differ no more than noise would make "
            "them. For an interval, use profile or the posterior."
        )
        return _fit(target, model, [*inside, edge[-1]], Verdict("boundary", reason))
    if len(inside) > MOST_STEPS:
        reason = f"EM was still moving after {MOST_STEPS:,} steps. Use mle."
        return _fit(target, model, inside, Verdict("not-converged", reason))
    return _fit(target, model, inside, Verdict("ok", "EM reached its fixed point, a maximum."))


def plain(target: Target, model: EffectSteps, start: Point | None, steps: int) -> Fit:
    """With every step kept."""
    path = [model.start()]
    if start is not None:
        given = target.problem.read("start", start, path[0] | target.problem.effects_at_start)
        path = [{name: given[name] for name in path[0]}]
    for _ in range(steps):
        path.append(_step(model, path[-1]))
    best = solve(target, model)
    judged = Verdict(best.status, best.reason)
    assert best.log_likelihood is not None
    if model.log_likelihood(path[-1]) < best.log_likelihood - ARRIVED**2 / 2:
        reason = f"After {steps} steps EM is still climbing. Give it more steps."
        judged = Verdict("not-converged", reason)
    return replace(_fit(target, model, path, judged), method="plain EM")


def _step(model: EffectSteps, p: Parameters) -> Parameters:
    return model.m_step(*model.e_step(p))


def _accelerated(model: EffectSteps, p: Parameters) -> list[Parameters]:
    path = [p]
    while len(path) <= MOST_STEPS:
        one = _step(model, p)
        best = two = _step(model, one)
        velocity, acceleration = flat(one) - flat(p), flat(two) - 2 * flat(one) + flat(p)
        stretch = np.linalg.norm(velocity) / (np.linalg.norm(acceleration) or np.inf)
        while stretch > 1 and best is two:
            far = _step(
                model, like(p, flat(p) + 2 * stretch * velocity + stretch**2 * acceleration)
            )
            if model.log_likelihood(far) >= model.log_likelihood(two) - TIE / 100:
                best = far
            stretch /= 3
        path.append(best)
        if np.abs(flat(best) - flat(p)).max() < SETTLED * best["sigma"] + 1e-15 * abs(best["mu"]):
            break
        p = best
    return path


def _fit(target: Target, model: EffectSteps, path: list[Parameters], judged: Verdict) -> Fit:
    layout, p = target.problem.layout, path[-1]
    effect, variance = model.e_step(p)
    sd = layout.join(_errors(model, p) | {"effect": np.sqrt(variance)})
    sd[(sd == 0) | (judged.status == "not-converged")] = np.nan
    heights = np.array([model.log_likelihood(each) for each in path])
    history = None
    if target.effort.history:
        shown = layout.without_latent
        history = history_table(
            shown, np.array([shown.join(each) for each in path]), {"log_likelihood": heights}
        )
    values = wald(layout.join(p | {"effect": effect}), sd)
    return Fit(
        layout,
        judged.status,
        judged.reason,
        METHOD,
        values,
        log_likelihood=heights[-1],
        history=history,
    )


def _errors(model: EffectSteps, p: Parameters) -> Parameters:
    """From second differences of the log-likelihood. A spread of 0 has none."""
    centre, is_free = flat(p), np.array([name != "tau" or p[name] > 0 for name in p])
    rough = np.hypot(p["tau"], p["sigma"]) / np.sqrt(len(model.e_step(p)[0]))
    sizes = [min(rough, p[name]) if name == "sigma" else rough for name in p]
    steps = NUDGE * np.diag(sizes)[is_free]

    def second(one: Array, other: Array) -> float:
        corners = [
            centre + one + other,
            centre + one - other,
            centre - one + other,
            centre - one - other,
        ]
        return float(
            np.dot([1, -1, -1, 1], [model.log_likelihood(like(p, c)) for c in corners]) / 4
        )

    information = -np.array([[second(one, other) for other in steps] for one in steps])
    return like(p, np.sqrt((steps.T @ np.linalg.pinv(information) @ steps).diagonal()))
