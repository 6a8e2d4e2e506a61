"""Point estimates from the PyMC model: the MLE, the MAP, and stock `find_MAP`'s answer."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from pointpost.core.fit import Fit, Verdict, no_fit, wald
from pointpost.core.points import Point, several
from pointpost.core.problem import Problem
from pointpost.engine.optimise.search import Mode, limited_search, mode
from pointpost.estimators.shared.reasons import verdict
from pointpost.tables.rows import Array

MISS = 0.1  # standard errors from the verified mode at which find_MAP has missed it
DELTA_STEP = 1e-3  # standard errors, for the derivative of the map to the natural scale


def mle(problem: Problem, *, start: Point | None = None, steps: int | None = None) -> Fit:
    """The maximum of the likelihood: the priors made flat, their supports kept, no Jacobian."""
    if obstacle := problem.obstacle(prior=False):
        return no_fit(problem.layout, obstacle, "Newton")
    # Nothing tells how a user's mixture numbers its components, so the MLE follows the MAP.
    first = (
        posterior_mode(problem).top.x if problem.interior_only and not problem.components else None
    )
    found = _chosen(problem, False, start, steps) or mode(problem, prior=False, first=first)
    judged = verdict(problem, found, "likelihood")
    if judged.status not in ("ok", "boundary") and steps is None:
        flaw = problem.why_no_mle()
        judged = flaw if flaw and flaw.status in ("no-maximum", judged.status) else judged
    return _fit(problem, found, judged, "Newton", prior=False)


def map_estimate(problem: Problem, *, start: Point | None = None, steps: int | None = None) -> Fit:
    """The posterior mode in the model's own variables: `pm.find_MAP`, polished and verified."""
    method = "Newton" if problem.in_study or start or steps else "find_MAP, then Newton"
    if obstacle := problem.obstacle(prior=True):
        return no_fit(problem.layout, obstacle, method)
    found = _chosen(problem, True, start, steps) or posterior_mode(problem)
    return _fit(problem, found, verdict(problem, found, "posterior density"), method, prior=True)


def stock_find_map(problem: Problem) -> Fit:
    """What `pm.find_MAP` returns with its defaults, judged against the verified mode."""
    if obstacle := problem.obstacle(prior=True):
        return no_fit(problem.layout, obstacle, "L-BFGS-B")
    verified, x = map_estimate(problem), _find_map(problem)
    if x is None:
        failure = Verdict("not-converged", "find_MAP stopped with an error at its starting point.")
        return no_fit(problem.layout, failure, "L-BFGS-B")
    estimate, top = problem.expand(x[None])[0], posterior_mode(problem).top
    if problem.components and verified.status == "ok":
        estimate = estimate[problem.components.match(estimate, verified.estimate, verified.sd)]
    # Where there is no standard error, a fall of d²/2 in log density stands for a distance d.
    fall = top.value - problem.likelihood.of(prior=True)(x)[0]
    judged = problem.layout.judged
    gaps = np.abs(estimate - verified.estimate)[judged] / verified.sd[judged]
    distance = np.max([np.sqrt(2 * max(fall, 0)), *gaps[verified.sd[judged] > 0]])
    if verified.status in ("no-maximum", "not-converged"):
        status, distance = "not-converged", np.nan
        reason = f"find_MAP returned numbers, but there is no verified mode. {verified.reason}"
    elif not distance < MISS:
        status = "not-converged"
        reason = f"find_MAP stopped {distance:.3g} standard errors from the verified mode."
    elif zeros := [j for j, at in problem.graph.corners.items() if top.x[j] == at != x[j]]:
        status = "not-converged"
        reason = (
            f"find_MAP came within {distance:.2g} standard errors of the verified mode, but "
            f"missed {len(zeros)} of its exact zeros."
        )
    else:
        status = verified.status
        reason = f"find_MAP came within {MISS} standard errors of the verified mode."
        reason += "" if status == "ok" else f" {verified.reason}"
    values = wald(estimate, np.full_like(estimate, np.nan))
    fit = Fit(problem.layout, status, reason, "L-BFGS-B", values)  # type: ignore[arg-type]
    likelihood = problem.likelihood(x)[0]
    return replace(fit, log_likelihood=likelihood, diagnostics={"distance": float(distance)})


def posterior_mode(problem: Problem) -> Mode:
    """Outside a study, `pm.find_MAP` makes the first search."""
    return mode(problem, prior=True, first=None if problem.in_study else _find_map(problem))


def _find_map(problem: Problem) -> Array | None:
    """`pm.find_MAP` on the model's density, in its coordinates and from its initial point."""
    import pymc as pm

    from pointpost.engine.pymc_bridge import Compiled, uncompiled

    def run() -> Array | None:
        op = Compiled(problem.likelihood.size)
        op.density, model = problem.likelihood.of(prior=True), op.model()
        with uncompiled(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # its own opinion of its answer is not relied on
            try:
                point = pm.find_MAP(
                    model=model,
                    initvals={"x": problem.graph.start},
                    jitter=False,
                    progressbar=False,
                )
            except pm.exceptions.SamplingError:
                return None
        return np.asarray(point["x"])

    return problem.once("find_MAP", run)


def _chosen(problem: Problem, prior: bool, start: Point | None, steps: int | None) -> Mode | None:
    if start is None and steps is None:
        return None
    x = problem.starts()[0]
    if start is not None:
        x = problem.graph.unconstrained(several(problem.read_start(start)))[0]
    return limited_search(problem, prior, x, steps)


def _fit(problem: Problem, found: Mode, judged: Verdict, method: str, prior: bool) -> Fit:
    top, layout = found.top, problem.layout
    if judged.status == "no-maximum" or top.cause == "start":
        return no_fit(layout, judged, method)
    moves = DELTA_STEP * top.factor.T if judged.status == "ok" else top.factor.T[:0]
    x = top.x if top.exact is None else top.exact
    # At a maximum, the delta method gives exactly the natural scale's observed information.
    values = problem.expand(np.concatenate([x[None], x + moves, x - moves]))
    slopes = (values[1 : 1 + len(moves)] - values[1 + len(moves) :]) / (2 * DELTA_STEP)
    sd = np.sqrt((slopes**2).sum(axis=0))
    rounding = 1e-15 / DELTA_STEP * np.abs(values[0]) * layout.derived
    sd[sd <= rounding] = np.nan  # held at an edge or a corner, or a constant
    order = problem.components.ascending(values[0]) if problem.components else slice(None)
    history = None
    if not problem.in_study:
        points = np.array([point for _, point in top.trail])
        history = pd.DataFrame(problem.expand(points), columns=layout.labels)
        history.insert(0, "log_likelihood", problem.likelihood.many(points)[0])
        if prior:
            history.insert(1, "log_posterior", [value for value, _ in top.trail])
    return Fit(
        layout,
        judged.status,
        judged.reason,
        method,
        wald(values[0], sd)[:, order],
        log_likelihood=problem.likelihood(top.x)[0],
        history=history,
    )
