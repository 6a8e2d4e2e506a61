"""The sums inside Newton's method for a softmax regression, whose first class has score 0."""

from typing import Any

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.compile import vector_math
from pointpost.engine.compile.disk_cache import jit

BLOCK = 512
NARROW = 24  # columns. Past this, BLAS multiplies faster than a plain loop.


def softmax_sums(z: Array, counts: Array, coefficients: Array) -> tuple[float, Array, Array]:
    """Σ log Σ exp(score), Σ p z and Σ (diag p − p pᵀ) ⊗ z zᵀ, over the rows with their `counts`.

    `z` is (columns, rows), and `coefficients` (classes − 1, columns).
    """
    (others, width), narrow = coefficients.shape, len(z) <= NARROW
    log_normaliser, p = _probabilities(coefficients @ z, counts)
    expected = p * counts
    information = np.empty((others, width, others, width))
    for i in range(others):
        for j in range(i + 1):
            weight = expected[i] * ((i == j) - p[j])
            product = _weighted_gram(z, weight) if narrow else (z * weight) @ z.T
            information[i, :, j] = information[j, :, i] = product
    return log_normaliser, (expected @ z.T).ravel(), information.reshape(others * width, -1)


@jit
def _probabilities(scores: Any, counts: Any) -> Any:
    """It writes them over the scores."""
    others, rows = scores.shape
    top, total, log_normaliser = np.empty(BLOCK), np.empty(BLOCK), 0.0
    for first in range(0, rows, BLOCK):
        size = min(BLOCK, rows - first)
        for i in range(size):
            top[i] = 0.0
        for k in range(others):
            own = scores[k, first : first + size]
            for i in range(size):
                top[i] = own[i] if own[i] > top[i] else top[i]
        for i in range(size):
            total[i] = vector_math.exp(-top[i])
        for k in range(others):
            own = scores[k, first : first + size]
            for i in range(size):
                own[i] = vector_math.exp(own[i] - top[i])
                total[i] += own[i]
        weight = counts[first : first + size]
        for i in range(size):
            log_normaliser += weight[i] * (top[i] + vector_math.log(total[i]))
        for k in range(others):
            own = scores[k, first : first + size]
            for i in range(size):
                own[i] /= total[i]
    return log_normaliser, scores


@jit
def _weighted_gram(z: Any, weight: Any) -> Any:
    width, rows = z.shape
    gram, weighted = np.zeros((width, width)), np.empty(BLOCK)
    for first in range(0, rows, BLOCK):
        own = weight[first : first + BLOCK]
        for j in range(width):
            column = z[j, first : first + BLOCK]
            for i in range(len(own)):
                weighted[i] = own[i] * column[i]
            for m in range(j + 1):
                other, total = z[m, first : first + BLOCK], 0.0
                for i in range(len(own)):
                    total += weighted[i] * other[i]
                gram[j, m] += total
                gram[m, j] = gram[j, m]
    return gram
