"""Hard problems made at random, each with its answer by a grid, a closed form or brute force."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm


@dataclass(frozen=True)
class Likelihood:
    """`top` is the highest log-likelihood, or None if no finite parameters reach it."""

    model: pm.Model
    top: float | None


@dataclass(frozen=True)
class Posterior:
    """One parameter's marginal, as masses on an ascending grid."""

    model: pm.Model
    name: str
    grid: np.ndarray
    mass: np.ndarray
    is_angle: bool = False


type Kind = Callable[[np.random.Generator], Likelihood | Posterior]
