"""No `ok` stands beside evidence against it: each fit is held against the others."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from pointpost.core.fit import SOUND, Fit
from pointpost.estimators import REGISTRY, exactness
from pointpost.estimators.laplace import close_enough
from pointpost.estimators.shared.closeness import far_off
from pointpost.estimators.shared.gaussian import modes_of
from pointpost.estimators.shared.targets import Target

HIGHER = 0.005  # in log density: what a tenth of a standard error costs


def weighed(fits: Mapping[str, Fit], target_of: Callable[[str], Target]) -> dict[str, Fit]:
    found = dict(fits)
    for name, fit in fits.items():
        target = target_of(REGISTRY[fit.estimator].target)
        if fit.draws is not None:
            found[name] = _against_a_posterior(fit, fits, target)
        elif higher := higher_point(fit, fits, target):
            reason = (
                f"This is not the highest point: the {target.name} is {higher[1]:.3g} higher at "
                f"that of {higher[0].estimator}. {_next_step(fit, target)}"
            )
            found[name] = replace(fit, status="not-converged", reason=reason)
    return found


def higher_point(fit: Fit, fits: Mapping[str, Fit], target: Target) -> tuple[Fit, float] | None:
    """The mode among `fits` that most exceeds a sound `fit` by its own density, and by how much."""
    if fit.status not in SOUND or not REGISTRY[fit.estimator].exact or not target.can_compare:
        return None
    others = [other for other in fits.values() if other is not fit and other.status in SOUND]
    others = [other for other in others if other.log_likelihood is not None]
    if target.problem.latent:  # a marginal likelihood and a conditional one cannot be compared
        others = [other for other in others if _is_marginal(other) == _is_marginal(fit)]
    if not others or fit.log_likelihood is None:
        return None
    own, *heights = target.heights([fit, *others])
    best = int(np.nan_to_num(heights, nan=-np.inf).argmax())
    gain = heights[best] - own
    return (others[best], gain) if gain > HIGHER + 1e-9 * abs(own) else None


def _is_marginal(fit: Fit) -> bool:
    return REGISTRY[fit.estimator].target != "map"


def _next_step(fit: Fit, target: Target) -> str:
    if REGISTRY[fit.estimator].is_reference and target.problem.lesson.columns is None:
        return "Check your formula."
    return "From there it rises to a spike. Try fewer components, or use the MAP."


def _against_a_posterior(fit: Fit, fits: Mapping[str, Fit], target: Target) -> Fit:
    """A sound posterior may also clear a Laplace fit that importance weights could not judge."""
    is_own_formula = target.problem.lesson.columns is None

    def trust(each: Fit) -> tuple[bool, tuple[bool, int]]:
        return is_own_formula and REGISTRY[each.estimator].is_reference, exactness(each.estimator)

    sound = [f for f in fits.values() if f.status == "ok" and f.draws is not None]
    best = min((f for f in sound if REGISTRY[f.estimator].exact), key=trust, default=None)
    is_laplace = fit.estimator == "laplace"
    if best is None or best.estimator == fit.estimator or not (fit.status == "ok" or is_laplace):
        return fit

    assert fit.draws is not None
    assert best.draws is not None
    flat = (each.reshape(-1, each.shape[-1]) for each in (fit.draws, best.draws))
    fault = far_off(target.problem, *flat)
    if fault and fit.status == "ok":
        step = "Check your formula." if REGISTRY[fit.estimator].is_reference else "Use that one."
        reason = f"Beside the sound posterior of {best.estimator}, {fault}. {step}"
        return replace(fit, status="not-converged", reason=reason)
    if not fault and fit.status != "ok" and len(modes_of(target).weighty) == 1:
        return replace(fit, status="ok", reason=close_enough(target).reason)
    return fit
