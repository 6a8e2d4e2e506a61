"""Rules for a mean under the standard normal density, from coarse to fine."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.special import ndtri

from pointpost.common.arrays import Array

# By a block's width: how many Gauss–Hermite nodes to try along each of its axes.
HERMITE = {1: (7, 13, 25, 51, 101), 2: (5, 9, 15, 25), 3: (3, 5, 9, 13), 4: (3, 5, 7)}
SOBOL = (8, 10, 12, 14)  # for wider blocks, the binary logarithm of the number of points
NEGLIGIBLE = 1e-13  # the weight of a node in a grid's corner


@dataclass(frozen=True, eq=False)
class Rule:
    nodes: Array  # (count, width)
    log_weights: Array  # divided by the normal density's kernel, exp(−z² / 2)
    name: str


def ladder(width: int) -> list[int]:
    return list(HERMITE.get(width, SOBOL))


@cache
def rule(width: int, rung: int) -> Rule:
    if width in HERMITE:
        places, masses = np.polynomial.hermite_e.hermegauss(rung)
        nodes = np.array(list(product(places, repeat=width)))
        weights = np.prod(list(product(masses / masses.sum(), repeat=width)), axis=1)
        nodes, weights = nodes[weights > NEGLIGIBLE], weights[weights > NEGLIGIBLE]
        name = f"adaptive Gauss–Hermite quadrature with {rung} nodes"
    else:
        nodes, weights = _sobol(width, rung), np.full(2**rung, 2.0**-rung)
        name = f"importance sampling at {2**rung:,} points"
    return Rule(nodes, np.log(weights) + (nodes**2).sum(axis=1) / 2, name)


def _sobol(width: int, power: int) -> Array:
    """Mirrored and whitened, so that they are exact for a Gaussian."""
    from scipy.stats import qmc

    half = ndtri(qmc.Sobol(width, rng=power).random_base2(power - 1))
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.concatenate([half, -half])
