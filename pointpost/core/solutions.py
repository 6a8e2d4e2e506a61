"""How a lesson describes its textbook solution to the reference estimators.

None of this involves PyMC: the references are the independent check on it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pointpost.core.fit import Verdict
from pointpost.core.layout import Parameters
from pointpost.tables.rows import Array, Rows

SOLVED = Verdict("ok", "Computed from the textbook formula.")


@dataclass(frozen=True)
class ClosedForm:
    """A mode that the lesson has worked out. `estimate` is None where there is none."""

    estimate: Parameters | None
    sd: Parameters | None = None
    verdict: Verdict = SOLVED
    method: str = "closed form"


@dataclass(frozen=True)
class Concave:
    """A smooth concave objective of coefficients c, for Newton's method.

    The free parameters are `basis @ c`, and the search starts from c = 0.
    """

    derivatives: Callable[[Array], tuple[float, Array, Array]]  # value, gradient, Hessian
    basis: Array
    log_prior: Callable[[Array], float]  # the prior's part of the value


@dataclass(frozen=True)
class L1Penalised:
    """The maximum over w of −|y − x w|² / (2 variance) − Σ penalty |w| − Σ precision w² / 2."""

    x: Array
    y: Array
    penalty: Array
    precision: Array
    variance: Callable[[Array], float]  # the best noise variance, given w
    objective: Callable[[Array], float]  # the log posterior at w and that variance
    finish: Callable[[Array], tuple[Parameters, Parameters]]  # estimate and sd, given w


class EMSteps(ABC):
    """The E and M steps of a mixture of one exponential family.

    log(weight_k p_k(row)) = coefficients[k] · features(row) + a term free of the parameters.
    The first feature is 1. The steps may work in units of their own: see `inward`.
    """

    @abstractmethod
    def features(self, rows: Rows) -> Array:
        """(features, rows)."""

    @abstractmethod
    def constant(self, rows: Rows) -> float:
        """The part of the log-likelihood that no parameter enters."""

    @abstractmethod
    def coefficients(self, state: Parameters) -> Array:
        """(components, features), with NaN if a component has collapsed."""

    @abstractmethod
    def maximise(self, sums: Array) -> Parameters:
        """The M step, from each component's responsibility-weighted sums of the features."""

    @abstractmethod
    def log_prior(self, state: Parameters) -> float:
        """Up to a constant. 0 for the MLE."""

    def nudges(self, state: Parameters, sums: Array) -> Array:
        """(components, features, features): changes in `sums`, each on its component's scale."""
        return np.asarray(sums[:, None, :] * np.eye(sums.shape[1]))

    def inward(self, parameters: Parameters) -> Parameters:
        """Parameters in the data's units, as a state in the steps' own."""
        return parameters

    def outward(self, state: Parameters) -> Parameters:
        return state

    def on_edge(self, state: Parameters) -> Parameters | None:
        """The state moved exactly to the edge of its support, if it has all but reached it."""
        return None


@dataclass(frozen=True)
class ExactPosterior:
    """A posterior that can be drawn from directly.

    `marginals` holds, by variable, the exact mean, sd, lower and upper end: (4, *shape).
    Entries that it leaves as NaN are summarised from the draws.
    """

    draw: Callable[[np.random.Generator, int], Parameters]
    marginals: Parameters = field(default_factory=dict)
    method: str = "closed form"


type Solution = ClosedForm | Concave | L1Penalised | EMSteps
