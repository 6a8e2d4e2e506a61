"""Whether the coordinates decide if the MAP is a good estimate.

A mode moves when a parameter s is written as t(s), because the density gains the factor |ds/dt|.
So the same model with a precision in place of a variance has another MAP.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit

from pointpost.common.arrays import Array
from pointpost.common.words import joined
from pointpost.engine.optimise.budget import hessian_seconds
from pointpost.engine.optimise.local import local_maximum
from pointpost.engine.optimise.objective import Objective
from pointpost.estimators import REGISTRY
from pointpost.estimators.shared.targets import Target
from pointpost.studies.finding.marginals import Sample
from pointpost.studies.finding.measuring import Measuring

CLEARLY = 0.04  # posterior standard deviations: more than the noise of a mean of the draws
MOST_NAMED = 3
A_HESSIAN = 0.3  # seconds, past which a remark is not worth a search on each scale


@dataclass(frozen=True)
class Scale:
    """Another way to write the parameters that PyMC gives the `transform` to x."""

    transform: str
    words: str
    of: Callable[[Array], Array]  # t(s)
    log_jacobian: Callable[[Array], tuple[Array, Array]]  # log |ds/dt| and its slope, at x


SCALES = (
    Scale("log", "1 / {}", np.reciprocal, lambda x: (2 * x, np.full_like(x, 2))),
    Scale("log", "log {}", np.log, lambda x: (x, np.ones_like(x))),
    Scale(
        "logodds",
        "the log odds of {}",
        logit,
        lambda x: (log_expit(x) + log_expit(-x), 1 - 2 * expit(x)),
    ),
)


@dataclass(frozen=True)
class Rewritten:
    """The density `f` with its `coordinates` on another scale."""

    f: Objective
    coordinates: Array
    scale: Scale

    def __call__(self, x: Array) -> tuple[float, Array]:
        [value], [gradient] = self.many(x[None])
        return float(value) if np.isfinite(value + gradient.sum()) else -np.inf, gradient

    def many(self, points: Array) -> tuple[Array, Array]:
        values, gradients = (each.copy() for each in self.f.many(points))
        heights, slopes = self.scale.log_jacobian(points[:, self.coordinates])
        gradients[:, self.coordinates] += slopes
        return values + heights.sum(axis=1), gradients


def remark(measuring: Measuring, is_enough: bool) -> str:
    """A sentence, if some usual other scale would give the other answer."""
    problem, threshold = measuring.problem, measuring.criteria.thresholds["mode_shift"]
    target = measuring.fitting.target(REGISTRY[measuring.mode.estimator].target)
    if hessian_seconds(target.cost, target.space.size) > A_HESSIAN:
        return ""
    model = problem.template.bound.graph.model
    transforms = {rv.name: getattr(t, "name", None) for rv, t in model.rvs_to_transforms.items()}
    for scale in SCALES:
        names = [
            name
            for name in target.space.slices
            if transforms.get(name) == scale.transform and _entries(measuring, name)
        ]
        shift = _largest_shift(measuring, target, scale, names) if names else np.nan
        if shift > threshold + CLEARLY if is_enough else shift < threshold - CLEARLY:
            written = joined((scale.words.format(name) for name in names), MOST_NAMED)
            outcome = "would not be enough" if is_enough else "would be enough"
            return (
                f" The coordinates decide this: had the same model been written in {written}, "
                f"its MAP {outcome}."
            )
    return ""


def _entries(measuring: Measuring, name: str) -> list[int]:
    span = measuring.problem.layout.slices.get(name, slice(0, 0))
    return [i for i in measuring.watched if span.start <= i < span.stop]


def _largest_shift(measuring: Measuring, target: Target, scale: Scale, names: list[str]) -> float:
    """Over the watched parameters, without those that merely restate the rewritten ones."""
    every, layout = np.arange(target.space.size), measuring.problem.layout
    coordinates = np.concatenate([every[target.space.slices[name]] for name in names])
    top = target.maxima.top
    found = local_maximum(Rewritten(target.density, coordinates, scale), top.x, target.space)
    if found.status != "ok":
        return np.nan
    mode = target.expand(found.x[None], top.x)[0]
    mode = measuring.marginals.like_posterior(mode, mode)
    points = np.concatenate([mode[None], Sample.of(measuring.posterior).draws])
    rewritten = [i for name in names for i in _entries(measuring, name)]
    points[:, rewritten] = scale.of(points[:, rewritten])
    order = np.argsort(points[1:, rewritten], axis=0).T
    kept = [
        i
        for i in measuring.watched
        if not (layout.derived[i] and any(_is_monotone(points[1:, i][o]) for o in order))
    ]
    mode, draws = points[0, kept], points[1:, kept]
    return float((np.abs(draws.mean(axis=0) - mode) / draws.std(axis=0)).max())


def _is_monotone(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())
