"""What the mixture lessons share: their settings, their responsibilities and their starts."""

from typing import Any

import numpy as np
import pymc as pm

from pointpost.common import limits
from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.core.lesson import Example
from pointpost.core.settings import at_least_one, count
from pointpost.tables.rows import Rows, Schema

SETTINGS = {"components": count(2, limits.COMPONENTS), "concentration": at_least_one(2.0)}
RESTARTS = 24


def responsibilities(weight: Any, log_densities: Any) -> Any:
    """r[k] ∝ weight[k] p(row | k), as a Deterministic, from `log_densities` (rows, components)."""
    shares = pm.math.softmax(pm.math.log(weight) + log_densities, axis=1)
    return pm.Deterministic("responsibility", shares, dims=(None, "component"))


def check(data: Rows, components: int) -> None:
    if components > len(data):
        raise InputError(f"There are {components} components and only {len(data)} rows.")


def example(schema: Schema, truth: Any, settings: Any) -> Example:
    """A mixture needs more rows than other lessons, and each fit takes longer."""
    return Example(schema, truth, settings, 200, (30, 100, 300, 1000), (24, 4))


def example_weights(components: int) -> Array:
    shares = np.arange(2.0, components + 2)
    return shares / shares.sum()


def random_weights(components: int, rng: np.random.Generator) -> Array:
    """Near enough to equal that no component starts out empty."""
    return rng.dirichlet(np.full(components, 5.0))


def scattered(points: Array, counts: Array, k: int, rng: np.random.Generator) -> Array:
    """The positions of k of `points` (rows, d), each drawn likelier far from those before.

    The power of the distance varies: 2 is k-means++, and lower ones trust outliers less.
    """
    chosen: list[int] = []
    distance, power = np.ones(len(points)), rng.choice([0.25, 1.0, 2.0])
    for i in range(k):
        chances = counts * distance**power + np.finfo(float).tiny
        chosen.append(int(rng.choice(len(points), p=chances / chances.sum())))
        gap = np.linalg.norm(points - points[chosen[-1]], axis=1)
        distance = np.minimum(distance, gap) if i else gap
    return np.array(chosen)
