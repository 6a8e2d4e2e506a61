"""Pieces of PyMC model that several lessons use.

Arrays keep the rows on their last axis, where compiled loops can take several at a time.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from pointpost.models.shared.classes import draw_classes, log_probabilities

if TYPE_CHECKING:
    from pointpost.models.shared.linear import Linear
    from pointpost.models.shared.mixtures import Mixture
    from pointpost.models.shared.regression import Regression


def intercept_of(lesson: "Linear", w: Any, dims: str | None = None) -> Any:
    """intercept + centre·w ~ Normal(intercept_mean, intercept_sd), or 0 if there is none."""
    if not lesson.intercept:
        return pt.constant(0.0)
    level, centre = (
        pm.Data("intercept_mean", lesson.intercept_mean),
        pm.Data("centre", lesson.by_column("centre")),
    )
    sd = pm.Data("intercept_sd", lesson.intercept_sd)
    return pm.Normal("intercept", level - (w * centre).sum(axis=-1), sd, dims=dims)


def sigma_of(lesson: "Regression") -> Any:
    """The lesson's fixed sigma, or a free one with sigma² ~ InverseGamma(a, b)."""
    if lesson.sigma:
        return pm.Data("sigma", lesson.sigma)

    def logp(sigma: Any, a: Any, b: Any) -> Any:
        return (
            np.log(2) + a * pt.log(b) - pt.gammaln(a) - (2 * a + 1) * pt.log(sigma) - b / sigma**2
        )

    return pm.CustomDist(
        "sigma",
        pm.Data("a", lesson.a),
        pm.Data("b", lesson.b),
        logp=logp,
        random=lambda a, b, rng, size: np.sqrt(b / rng.gamma(a, size=size)),
        support_point=lambda rv, size, a, b: pt.sqrt(b / a),
        default_transform=pm.distributions.transforms.log,
    )


def softmax(name: str, scores: Any, *, classes: int, observed: Any) -> Any:
    """A class for each row, from `scores` (classes − 1, rows). Class 0 has score 0."""

    def logp(label: Any, by_row: Any) -> Any:
        own = pt.eq(np.arange(1, classes)[:, None], label)
        top = disconnected_grad(pt.maximum(by_row.T.max(axis=0), 0))
        total = pt.exp(-top) + pt.exp(by_row.T - top).sum(axis=0)
        return (own * by_row.T).sum(axis=0) - top - pt.log(total)

    def random(by_row: Any, rng: np.random.Generator, size: Any) -> Any:
        return draw_classes(np.exp(log_probabilities(by_row.T)), rng)

    return pm.CustomDist(
        name,
        scores.T,
        logp=logp,
        random=random,
        signature="(k)->()",
        dtype="int64",
        observed=observed,
    )


def softmax_probabilities(scores: Any) -> Any:
    """(rows, classes − 1): the probability of each class but the base."""
    top = pt.maximum(scores.max(axis=0), 0)
    return (pt.exp(scores - top) / (pt.exp(-top) + pt.exp(scores - top).sum(axis=0))).T


def log_mixture(weight: Any, log_densities: Any) -> Any:
    """log Σ weight[k] exp(log_densities[k]), for `log_densities` (components, rows)."""
    top = disconnected_grad(log_densities.max(axis=0))
    return top + pt.log((weight[:, None] * pt.exp(log_densities - top)).sum(axis=0))


def weight_of(lesson: "Mixture") -> Any:
    """A mixture's weights: Dirichlet(concentration), or fixed and equal."""
    if not lesson.free_weights:
        return pm.Data("weight", lesson.weights({}))
    concentration = pm.Data("concentration", np.full(lesson.components, lesson.concentration))
    return pm.Dirichlet("weight", concentration, dims="component")
