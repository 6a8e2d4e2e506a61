"""What the logistic and softmax lessons share. The first class is the base, with score 0.

With z a row of the design, t its class as 0s and 1s, and p its probabilities, the log-likelihood
has the gradient Σ (t − p) z and the Hessian −Σ (diag p − p pᵀ) ⊗ z zᵀ.
"""

from typing import Any

import numpy as np

from pointpost.common.arrays import Array
from pointpost.common.words import joined
from pointpost.core.fit import Verdict
from pointpost.core.settings import positive
from pointpost.core.solutions import Concave
from pointpost.engine.softmax_arithmetic import softmax_sums
from pointpost.models.shared import linear
from pointpost.models.shared.linear import WIDTH, Design
from pointpost.models.shared.scales import spread
from pointpost.models.shared.separation import separating_columns
from pointpost.tables.rows import Rows

SETTINGS = linear.SETTINGS | {"prior_sd": positive(each=True)}
EXAMPLE_SETTINGS = {"centre": 0, "intercept_mean": 0, "intercept_sd": WIDTH, "prior_sd": WIDTH}


def log_likelihood(data: Rows, intercept: bool, centre: Array) -> Concave:
    design = Design(intercept, centre)
    none = np.zeros(len(design.uncentre))
    return _objective(data, design, prior_mean=none, prior_precision=none)


def log_posterior(
    data: Rows,
    prior_sd: Array,
    intercept: bool,
    intercept_mean: float,
    intercept_sd: float,
    centre: Array,
) -> Concave:
    design = Design(intercept, centre)
    mean = design.with_intercept(intercept_mean, np.zeros(len(centre)))
    return _objective(data, design, mean, design.with_intercept(intercept_sd, prior_sd) ** -2.0)


def why_no_mle(data: Rows, intercept: bool) -> Verdict | None:
    centre, _ = linear.column_scales(data, intercept)
    z = Design(intercept, 0 * centre).matrix((data.x - centre) / spread(data.x, centre))
    used = separating_columns(z, data.y.astype(int), len(data.classes), intercept)
    if used is None:
        return linear.collinear(data, intercept)
    names = np.array(data.columns)[used[int(intercept) :]]
    cause = "A class has no rows"
    if len(names):
        cause = f"The classes are separated, wholly or in part, by {joined(names)}"
    return Verdict(
        "no-maximum",
        f"{cause}. Larger coefficients always fit better, so the MLE does not exist. Use the MAP.",
    )


def default_priors(data: Rows, intercept: bool) -> dict[str, Any]:
    centre, scale = linear.column_scales(data, intercept)
    return EXAMPLE_SETTINGS | {"centre": centre, "prior_sd": WIDTH / scale}


def _objective(data: Rows, design: Design, prior_mean: Array, prior_precision: Array) -> Concave:
    """Of each class's coefficients in turn, on columns scaled to a mean square of 1."""
    z = design.matrix(data.x).T
    scale = np.sqrt(np.einsum("ij,ij->i", z, z) / len(data))
    scale[scale == 0] = 1
    z *= 1 / scale[:, None]
    others, width, counts = len(data.classes) - 1, len(z), data.counts
    observed = (((data.y == np.arange(1, others + 1)[:, None]) * counts) @ z.T).ravel()  # Σ t z
    mean = np.tile(prior_mean * scale, others)
    precision = np.tile(prior_precision / scale**2, others)

    def log_prior(c: Array) -> float:
        return float(-precision @ (c - mean) ** 2 / 2)

    def derivatives(c: Array) -> tuple[float, Array, Array]:
        log_normaliser, expected, information = softmax_sums(z, counts, c.reshape(others, width))
        value = observed @ c - log_normaliser + log_prior(c)
        gradient = observed - expected - precision * (c - mean)
        return value, gradient, -information - np.diag(precision)

    each = np.eye(others)[:, None, :, None] * (design.uncentre / scale)[:, None]
    basis = each.reshape(others * width, others * width)  # block diagonal
    is_weight = np.tile(design.with_intercept(0, np.ones(len(design.centre))), others)
    intercepts_first = np.argsort(is_weight, kind="stable")
    return Concave(derivatives, basis[intercepts_first], log_prior)
