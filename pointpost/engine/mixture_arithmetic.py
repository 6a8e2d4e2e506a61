"""The sums inside EM, as compiled loops over blocks of rows that stay in the CPU's cache."""

import math
from typing import Any

import numpy as np

from pointpost.engine.compile import vector_math
from pointpost.engine.compile.disk_cache import jit

BLOCK = 512


@jit
def normalise(log_joint: Any) -> Any:
    """Each column's shares and the log of its total, from `log_joint` (components, rows).

    The largest entry is taken out first, so that an outlier cannot make every density 0.
    """
    count, rows = log_joint.shape
    shares, log_total = np.empty((count, rows)), np.empty(rows)
    total = np.empty(BLOCK)
    for first in range(0, rows, BLOCK):
        top = log_total[first : first + BLOCK]
        size = len(top)
        for i in range(size):
            top[i], total[i] = -np.inf, 0.0
        for k in range(count):
            own = log_joint[k, first : first + size]
            for i in range(size):
                top[i] = own[i] if own[i] > top[i] else top[i]
        for k in range(count):
            own, share = log_joint[k, first : first + size], shares[k, first : first + size]
            for i in range(size):
                share[i] = vector_math.exp(own[i] - top[i])
                total[i] += share[i]
        for i in range(size):
            top[i] += vector_math.log(total[i])
            total[i] = 1 / total[i]
        for k in range(count):
            share = shares[k, first : first + size]
            for i in range(size):
                share[i] *= total[i]
    return shares, log_total


@jit
def gaussian_log_densities(columns: Any, mu: Any, root: Any) -> Any:
    """(components, rows), from `columns` (d, rows) and lower triangles with root rootᵀ = cov⁻¹."""
    order, rows = columns.shape
    found, gaps, z = np.empty((len(mu), rows)), np.empty((order, BLOCK)), np.empty(BLOCK)
    for first in range(0, rows, BLOCK):
        size = min(BLOCK, rows - first)
        for k in range(len(mu)):
            constant = -order * math.log(2 * math.pi) / 2
            for j in range(order):
                constant += math.log(root[k, j, j])
                column, centre = columns[j, first : first + size], mu[k, j]
                for i in range(size):
                    gaps[j, i] = column[i] - centre
            out = found[k, first : first + size]
            for i in range(size):
                out[i] = constant
            for j in range(order):
                for i in range(size):
                    z[i] = 0.0
                for m in range(j, order):
                    entry = root[k, m, j]
                    for i in range(size):
                        z[i] += entry * gaps[m, i]
                for i in range(size):
                    out[i] -= z[i] * z[i] / 2
    return found


@jit
def weighted_moments(columns: Any, weights: Any) -> Any:
    """Each component's count, mean and scatter, from `weights` (components, rows)."""
    (order, rows), count = columns.shape, len(weights)
    n, mean = np.zeros(count), np.zeros((count, order))
    scatter, gaps, weighted = (
        np.zeros((count, order, order)),
        np.empty((order, BLOCK)),
        np.empty(BLOCK),
    )
    for first in range(0, rows, BLOCK):
        for k in range(count):
            weight = weights[k, first : first + BLOCK]
            total = 0.0
            for i in range(len(weight)):
                total += weight[i]
            n[k] += total
            for j in range(order):
                column, origin, total = columns[j, first : first + BLOCK], columns[j, 0], 0.0
                for i in range(len(weight)):
                    total += weight[i] * (
                        column[i] - origin
                    )  # far from 0, a plain sum loses digits
                mean[k, j] += total
    for k in range(count):
        for j in range(order):
            mean[k, j] = columns[j, 0] + mean[k, j] / (n[k] + 1e-300)
    for first in range(0, rows, BLOCK):
        size = min(BLOCK, rows - first)
        for k in range(count):
            weight = weights[k, first : first + size]
            for j in range(order):
                column, centre = columns[j, first : first + size], mean[k, j]
                for i in range(size):
                    gaps[j, i] = column[i] - centre
                    weighted[i] = weight[i] * gaps[j, i]
                for m in range(j + 1):
                    total = 0.0
                    for i in range(size):
                        total += weighted[i] * gaps[m, i]
                    scatter[k, j, m] += total
                    scatter[k, m, j] = scatter[k, j, m]
    return n, mean, scatter
