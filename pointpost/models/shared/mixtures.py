"""What the mixture lessons share: the weights, the responsibilities and the checks."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import xlogy

from pointpost.common import limits
from pointpost.common.errors import InputError
from pointpost.core.layout import Parameters, Variable
from pointpost.core.lesson import Lesson
from pointpost.core.settings import at_least_one, count
from pointpost.core.solutions import EMSteps
from pointpost.models.shared.classes import draw_classes, log_softmax
from pointpost.tables.rows import Array, Rows

VANISHED = 1e-7  # rows' worth of responsibility: less, and a share has reached 0


@dataclass(frozen=True)
class Mixture(Lesson):
    """weight ~ Dirichlet(concentration)."""

    family, example_rows, restarts = "mixture", 200, 24
    example_sizes, example_replicates = (30, 100, 300, 1000), (24, 4)

    components: int = count(2, limits.COMPONENTS)
    concentration: float = at_least_one(2.0)

    @abstractmethod
    def each_log_density(self, p: Parameters, rows: Rows) -> Array:
        """Of each row under each component: (..., components, rows)."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.components)))

    @property
    def free_weights(self) -> bool:
        return self.components > 1

    def weight_variables(self) -> list[Variable]:
        return [Variable("weight", ("component",), (self.names,), simplex=True)] * self.free_weights

    def weight_priors(self) -> list[str]:
        return [f"weight ~ Dirichlet({self.concentration:g})"] * self.free_weights

    def weights(self, p: Parameters) -> Array:
        return p["weight"] if self.free_weights else np.full(self.components, 1 / self.components)

    def example_weights(self) -> Array:
        shares = np.arange(2.0, self.components + 2)
        return shares / shares.sum()

    def pick(self, p: Parameters, n: int, rng: np.random.Generator) -> Array:
        """The unseen component of each of n rows."""
        return draw_classes(np.broadcast_to(self.weights(p), (n, self.components)), rng)

    def check(self, rows: Rows) -> None:
        if self.components > len(rows):
            raise InputError(f"There are {self.components} components and only {len(rows)} rows.")

    def joint(self, p: Parameters, rows: Rows) -> Array:
        """log weight[k] p(row | k): (..., components, rows)."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.weights(p))[..., None] + self.each_log_density(p, rows))

    def log_density(self, p: Parameters, rows: Rows) -> Array:
        joint = self.joint(p, rows)
        top = np.maximum(joint.max(axis=-2), -1e300)
        return np.asarray(top + np.log(np.exp(joint - top[..., None, :]).sum(axis=-2)))

    def outputs(self) -> tuple[Any, ...]:
        return tuple(range(self.components))

    def predict(self, p: Parameters, rows: Rows) -> Array:
        return np.exp(log_softmax(self.joint(p, rows), axis=-2)).swapaxes(-1, -2)


class MixtureSteps(EMSteps):
    """The weights' part of EM: weight[k] ∝ Σ responsibility[k] + concentration − 1."""

    def __init__(self, lesson: Mixture, prior: bool) -> None:
        self.lesson, self.prior = lesson, prior
        self.extra = prior * (lesson.concentration - 1)

    def best_weights(self, sums: Array) -> Parameters:
        counts = sums[:, 0] + self.extra
        return {"weight": counts / counts.sum()}

    def log_weights(self, state: Parameters) -> Array:
        return np.asarray(np.log(self.lesson.weights(state)))

    def weight_log_prior(self, state: Parameters) -> float:
        return float(xlogy(self.extra, self.lesson.weights(state)).sum())


def scattered(points: Array, counts: Array, k: int, rng: np.random.Generator) -> Array:
    """The positions of k of `points` (rows, d), each drawn likelier far from those before.

    The power of the distance varies: 2 is k-means++, and lower ones trust outliers less.
    """
    chosen: list[int] = []
    distance, power = np.ones(len(points)), rng.choice([0.25, 1.0, 2.0])
    for i in range(k):
        chances = counts * distance**power + 1e-300
        chosen.append(int(rng.choice(len(points), p=chances / chances.sum())))
        gap = np.linalg.norm(points - points[chosen[-1]], axis=1)
        distance = np.minimum(distance, gap) if i else gap
    return np.array(chosen)
