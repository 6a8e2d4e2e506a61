"""Distributions that several lessons use, and that PyMC lacks or computes slowly.

Arrays keep the rows on their last axis, where compiled loops can take several at a time.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad


def symmetric_dirichlet(name: str, concentration: Any, dims: str) -> Any:
    """Shares along `dims`. A single share is simply 1."""
    model = pm.modelcontext(None)
    if len(model.coords[dims]) == 1:
        return pm.Data(name, np.ones(1))
    return pm.Dirichlet(name, pt.full(model.dim_lengths[dims], concentration), dims=dims)


def root_inverse_gamma(name: str, a: Any, b: Any) -> Any:
    """sigma, where sigma² ~ InverseGamma(a, b). The MAP is then a mode in sigma itself."""

    def logp(sigma: Any, a: Any, b: Any) -> Any:
        constant = np.log(2) + a * pt.log(b) - pt.gammaln(a)
        return constant - (2 * a + 1) * pt.log(sigma) - b / sigma**2

    return pm.CustomDist(
        name,
        a,
        b,
        logp=logp,
        random=lambda a, b, rng, size: np.sqrt(b / rng.gamma(a, size=size)),
        support_point=lambda rv, size, a, b: pt.sqrt(b / a),
        default_transform=pm.distributions.transforms.log,
        class_name="RootInverseGamma",
    )


def categorical_from_scores(name: str, scores: Any, *, observed: Any) -> Any:
    """A class for each row, from `scores` (classes − 1, rows). Class 0 has score 0."""
    others = np.arange(1, len(pm.modelcontext(None).coords["outcome"]))

    def logp(label: Any, by_row: Any) -> Any:
        own = pt.eq(others[:, None], label)
        top = disconnected_grad(pt.maximum(by_row.T.max(axis=0), 0))
        total = pt.exp(-top) + pt.exp(by_row.T - top).sum(axis=0)
        return (own * by_row.T).sum(axis=0) - top - pt.log(total)

    def random(by_row: Any, rng: np.random.Generator, size: Any) -> Any:
        """The Gumbel-max trick."""
        every = np.column_stack([np.zeros(len(by_row)), by_row])
        return (every + rng.gumbel(size=every.shape)).argmax(axis=1)

    return pm.CustomDist(
        name,
        scores.T,
        logp=logp,
        random=random,
        signature="(k)->()",
        dtype="int64",
        observed=observed,
    )


def softmax_with_base(scores: Any) -> Any:
    """The probabilities (rows, classes) that go with those `scores`."""
    return pm.math.softmax(pt.concatenate([pt.zeros_like(scores[:1]), scores]), axis=0).T


def log_mixture(weight: Any, log_densities: Any) -> Any:
    """log Σ weight[k] exp(log_densities[k]), for `log_densities` (components, rows)."""
    top = disconnected_grad(log_densities.max(axis=0))
    return top + pt.log((weight[:, None] * pt.exp(log_densities - top)).sum(axis=0))
