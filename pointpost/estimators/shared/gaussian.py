"""The Gaussian fit on the unconstrained scale, from which every drawing estimator sets out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.fit import Fit, Verdict, summarise
from pointpost.core.problem import Problem
from pointpost.engine.optimise.local import Summit, summit
from pointpost.engine.optimise.newton import first_factor, rough_factor
from pointpost.estimators.shared.reasons import verdict
from pointpost.estimators.shared.targets import Target

NEGLIGIBLE = np.log(0.01)  # a mode with less than this share of the mass does not matter
TAIL = (6.0, 12.0)  # log units along a flat prior, where the mass must be seen to fall


@dataclass(frozen=True)
class Gaussian:
    """x = centre + factor z. With a `flaw` it is only a scaling, and no Laplace approximation."""

    centre: Array
    factor: Array
    rivals: list[Array]  # other modes with a fair share of the mass
    flaw: Verdict | None = None

    def at(self, z: Array) -> Array:
        return np.asarray(self.centre + z @ self.factor.T)


def no_posterior(target: Target) -> Verdict | None:
    """Why the posterior cannot be drawn from, if it cannot."""
    return target.obstacle or _improper(target)


def from_draws(problem: Problem, x: Array, judged: Verdict, method: str, **more: Any) -> Fit:
    """The fit that unconstrained draws (chain, draw, size) make."""
    flat = problem.expand(x.reshape(-1, x.shape[-1]))
    # A constant such as a correlation's diagonal varies by rounding, which is not worth judging.
    still = np.abs(flat - flat[0]).max(axis=0) <= 1e-15 * np.abs(flat[0])
    flat[:, still] = flat[0, still]
    shape = (*x.shape[:2], flat.shape[-1])
    draws = (
        problem.rederived(problem.components.relabel(flat, problem.pivot))
        if problem.components
        else flat
    )
    fit = Fit(problem.layout, judged.status, judged.reason, method, summarise(draws), **more)
    raw = flat.reshape(shape) if problem.components else None
    return replace(fit, draws=draws.reshape(shape), raw_draws=raw)


def gaussian(target: Target) -> Gaussian:
    """Around the mode of the posterior of x, whose density includes the Jacobian."""
    problem, f, found = target.problem, target.density, target.maxima
    top = found.top
    if top.status == "ok" and top.factor.shape[1] == len(top.x):
        rivals = [s.x for s in found.others if _mass(s) - _mass(top) > NEGLIGIBLE]
        return Gaussian(top.x, top.factor, [_aligned(problem, x, top.x) for x in rivals])
    if top.status == "ok":
        reason = "The mode sits in a corner of the prior, where no Gaussian has its curvature."
        return Gaussian(
            top.x,
            rough_factor(f, top.x, first_factor(f, top.x)),
            [],
            Verdict("not-applicable", reason),
        )
    flaw = verdict(target, found)
    flaw = replace(flaw, reason=f"There is no single smooth mode to build on. {flaw.reason}")
    centre = target.starts[0] if top.status == "no-maximum" else top.x
    return Gaussian(centre, np.eye(len(centre)), [], flaw)


def _aligned(problem: Problem, x: Array, pivot: Array) -> Array:
    """The copy of x whose components are numbered most like those of `pivot`."""
    if not problem.components:
        return x
    own, target = problem.expand(np.array([x, pivot]))
    own = own[problem.components.match(own, target, np.nan * own)]
    return np.asarray(problem.unconstrained(own[None])[0])


def _mass(found: Summit) -> float:
    """The log of a mode's mass, up to a constant, by the Laplace approximation."""
    return found.value + float(np.log(np.linalg.svd(found.factor, compute_uv=False)).sum())


def _improper(target: Target) -> Verdict | None:
    graph = target.problem.template.bound.graph
    if not graph.improper:
        return None
    f, top = target.density, target.maxima.top
    harmless = top.cause == "wall" or (top.cause == "collapse" and graph.upper_level)
    unbounded = top.status in ("not-unique", "no-maximum", "boundary") and not harmless
    for edge in target.space.edges if top.status == "ok" else []:
        if edge.variable in graph.improper and edge.direction.sum() > 0:
            near, far = (
                summit(
                    f,
                    top.x + t * edge.direction,
                    target.space,
                    held=[edge.direction],
                )
                for t in TAIL
            )
            unbounded |= near.status == far.status == "ok" and _mass(far) > _mass(near) - 0.5
    if not unbounded:
        return None
    return Verdict(
        "not-applicable",
        f"With a flat prior on {', '.join(graph.improper)}, these data leave the posterior "
        "improper: its total probability is infinite. Give a proper prior, or more data.",
    )
