"""The posterior's modes, each with its Gaussian, from which every drawing estimator sets out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from pointpost.common.arrays import Array
from pointpost.common.words import joined
from pointpost.core.fit import Fit, Verdict, summarise
from pointpost.core.problem import Problem
from pointpost.engine.optimise.curvature import first_factor, wide_factor
from pointpost.engine.optimise.local import local_maximum
from pointpost.engine.optimise.objective import Maximum
from pointpost.engine.optimise.search import SAME_HEIGHT
from pointpost.estimators.shared.reasons import verdict
from pointpost.estimators.shared.targets import Target

NEGLIGIBLE = 0.01  # a mode with less than this share of the mass is left out
TAIL = (6.0, 12.0)  # log units along a flat prior, where the mass must be seen to fall
FALLING = 0.5  # by at least so much, in log mass
ROUNDING = 1e-15
KINKED = Verdict(
    "not-applicable",
    "The mode sits on a kink of the prior, where no Gaussian has its curvature. Use nuts.",
)


@dataclass(frozen=True)
class Gaussian:
    """x = centre + factor z, on the unconstrained scale."""

    centre: Array
    factor: Array

    def at(self, z: Array) -> Array:
        return np.asarray(self.centre + z @ self.factor.T)

    def whitened(self, x: Array) -> Array:
        return np.asarray(np.linalg.solve(self.factor, (x - self.centre).T).T)

    @property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.factor)[1])


@dataclass(frozen=True)
class Modes:
    """With a `flaw`, the one Gaussian is only a scaling, and no Laplace approximation."""

    weighty: list[Gaussian]  # the heaviest first
    shares: Array  # of the mass, by Laplace's approximation
    negligible: int = 0
    flaw: Verdict | None = None

    @property
    def main(self) -> Gaussian:
        return self.weighty[0]

    @property
    def left_out(self) -> str:
        """A sentence for a reason."""
        if not self.negligible:
            return ""
        modes = "One mode" if self.negligible == 1 else f"{self.negligible} modes"
        return f" {modes} of negligible mass {'is' if self.negligible == 1 else 'are'} left out."


def modes_of(target: Target) -> Modes:
    """Of the posterior of x, whose density includes the Jacobian."""
    f, found = target.density, target.maxima
    top, whole = found.top, np.ones(1)
    if top.status == "ok" and _is_smooth(top):
        peaks = [top, *filter(_is_smooth, found.rivals)]
        if target.problem.is_mixture:  # equally high ones only number the components otherwise
            peaks = _one_of_each_height(peaks)
        shares = softmax([peak.log_mass for peak in peaks])
        heavy = [i for i in np.argsort(-shares.round(6), kind="stable") if shares[i] >= NEGLIGIBLE]
        heavy = heavy or [int(shares.argmax())]
        weighty = [Gaussian(peaks[i].x, peaks[i].factor) for i in heavy]
        return Modes(weighty, shares[heavy], len(peaks) - len(heavy))
    if top.status == "ok":
        scaling = Gaussian(top.x, wide_factor(f, top.x, first_factor(f, top.x)))
        return Modes([scaling], whole, flaw=KINKED)
    reason = f"There is no single smooth mode to build on. {verdict(target, found).reason}"
    centre = target.starts[0] if top.status == "no-maximum" else top.x
    scaling = Gaussian(centre, np.eye(len(centre)))
    return Modes([scaling], whole, flaw=Verdict("not-converged", reason))


def described(shares: Array) -> str:
    percentages = joined(f"{share:.0%}" for share in shares)
    return f"The posterior has {len(shares)} modes, with about {percentages} of its mass"


def no_posterior(target: Target) -> Verdict | None:
    """Why the posterior cannot be drawn from, if it cannot."""
    if target.obstacle:
        return target.obstacle
    if target.maxima.top.cause == "undefined":
        return verdict(target, target.maxima)
    flat = target.problem.template.bound.graph.improper
    if flat and _is_improper(target):
        return Verdict(
            "not-applicable",
            f"With a flat prior on {joined(flat)}, these data leave the posterior improper: its "
            "total probability is infinite. Give a proper prior, or more data.",
        )
    return None


def from_draws(problem: Problem, x: Array, judged: Verdict, method: str, **more: Any) -> Fit:
    """The fit that draws of the joint density (chain, draw, size) make."""
    flat = problem.layout.on_one_turn(
        problem.expand(x.reshape(-1, x.shape[-1]), problem.rng("classes", method))
    )
    # A constant such as a correlation's diagonal varies by rounding, which is not worth judging.
    still = np.abs(flat - flat[0]).max(axis=0) <= ROUNDING * np.abs(flat[0])
    flat[:, still] = flat[0, still]
    shape, draws, raw = (*x.shape[:2], flat.shape[-1]), flat, None
    if problem.components:
        draws = problem.rederived(problem.components.relabel(flat, problem.pivot))
        raw = flat.reshape(shape)
    fit = Fit(problem.layout, judged.status, judged.reason, method, summarise(draws), **more)
    return replace(fit, draws=draws.reshape(shape), raw_draws=raw)


def _is_smooth(peak: Maximum) -> bool:
    """A weight that a Laplace prior holds at its kink has no column in the factor."""
    return bool(peak.factor.shape[1] == len(peak.x))


def _one_of_each_height(peaks: list[Maximum]) -> list[Maximum]:
    kept: list[Maximum] = []
    for peak in peaks:
        if all(abs(peak.value - other.value) > SAME_HEIGHT for other in kept):
            kept.append(peak)
    return kept


def _is_improper(target: Target) -> bool:
    graph, top = target.problem.template.bound.graph, target.maxima.top
    if top.status != "ok":
        is_funnel = top.cause == "collapse" and bool(graph.upper_level)
        return not (is_funnel or top.cause in ("support", "unfinished"))
    outward = [
        e for e in target.space.edges if e.variable in graph.improper and e.direction.sum() > 0
    ]
    return any(_mass_persists(target, top.x, edge.direction) for edge in outward)


def _mass_persists(target: Target, x: Array, direction: Array) -> bool:
    """A peak may stand beside a tail that widens as fast as it falls."""
    f, space = target.density, target.space
    near, far = (local_maximum(f, x + t * direction, space, held=[direction]) for t in TAIL)
    return near.status == far.status == "ok" and far.log_mass > near.log_mass - FALLING
