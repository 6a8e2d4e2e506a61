"""What `pm.find_MAP` returns with its defaults, judged against the verified mode."""

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.fit import Fit, Verdict, wald
from pointpost.estimators.map import map_estimate
from pointpost.estimators.shared import budget
from pointpost.estimators.shared.targets import Target

METHOD = "L-BFGS-B"
MISS = 0.1  # standard errors from the verified mode at which find_MAP has missed it


def stock_find_map(target: Target, rng: np.random.Generator) -> Fit:
    if target.obstacle:
        return target.decline(target.obstacle, METHOD)
    if not target.affords(target.stock_seconds, budget.SEARCH):
        return target.decline(budget.left_out(target.stock_seconds), METHOD)
    problem, x = target.problem, target.stock_find_map
    if x is None:
        reason = "find_MAP stopped with an error at the model's initial point. Use map."
        return target.decline(Verdict("not-converged", reason), METHOD)

    verified, estimate = map_estimate(target, rng), problem.expand(x[None])[0]
    if problem.components and verified.status == "ok":
        order = problem.components.match(estimate, verified.estimate, verified.sd)
        estimate = problem.rederived(estimate[None, order])[0]
    estimate = problem.layout.near(estimate, verified.estimate)
    distance = _distance(target, x, estimate, verified)
    judged = _judge(target, x, distance, verified)
    return Fit(
        problem.layout,
        judged.status,
        judged.reason,
        METHOD,
        wald(estimate, np.full_like(estimate, np.nan)),
        log_likelihood=problem.likelihood(x)[0],
        diagnostics={"distance": distance},
    )


def _distance(target: Target, x: Array, estimate: Array, verified: Fit) -> float:
    """In standard errors. Where there are none, a fall of d²/2 in log density stands for d."""
    if verified.status in ("no-maximum", "not-converged"):
        return np.nan
    fall = target.maxima.top.value - target.joint_density(x)[0]
    judged = target.problem.layout.judged
    gaps = np.abs(estimate - verified.estimate)[judged] / verified.sd[judged]
    return float(np.max([np.sqrt(2 * max(fall, 0)), *gaps[verified.sd[judged] > 0]]))


def _judge(target: Target, x: Array, distance: float, verified: Fit) -> Verdict:
    if verified.status in ("no-maximum", "not-converged"):
        reason = f"find_MAP returned numbers, but there is no verified mode. {verified.reason}"
        return Verdict("not-converged", reason)
    if not distance < MISS:
        reason = f"find_MAP stopped {distance:.3g} standard errors from the verified mode. Use map."
        return Verdict("not-converged", reason)
    top = target.maxima.top.x
    if missed := [
        j for j, place in target.space.l1_kinks.items() if top[j] == place != x[target.outer[j]]
    ]:
        return Verdict(
            "not-converged",
            f"find_MAP came within {distance:.2g} standard errors of the verified mode, but "
            f"missed {len(missed)} of its exact zeros. Use map.",
        )
    reason = f"find_MAP came within {MISS} standard errors of the verified mode."
    if verified.status != "ok":
        reason += f" {verified.reason}"
    return Verdict(verified.status, reason)
