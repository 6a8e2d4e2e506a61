"""How a lesson describes its textbook solution to the reference estimators.

Its `mle` and `map` return labelled values, or a `Solution`. Its `posterior` returns a SciPy
distribution for each label, or an `ExactPosterior`. None of this involves PyMC: the references
are the independent check on it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pointpost.common.arrays import Array, Parameters
from pointpost.core.fit import Verdict

SOLVED = Verdict("ok", "Computed from the textbook formula.")


@dataclass(frozen=True)
class ClosedForm:
    """A mode that the lesson has worked out, by variable. `estimate` is None if there is none."""

    estimate: Mapping[str, Any] | None
    sd: Mapping[str, Any] | None = None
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


class MixtureSteps(ABC):
    """What EM needs to know of one kind of component. The weights are the same for all kinds.

    For the MLE, the prior's counts are zero. Arrays have the components on their first axis.
    """

    has_spikes = False  # whether a component can close in on any few rows, as a Gaussian can

    @abstractmethod
    def log_densities(self, p: Parameters) -> Array:
        """log p(row | component): (components, rows). NaN if a component has collapsed."""

    @abstractmethod
    def m_step(self, responsibilities: Array) -> Parameters:
        """The best components, each with its rows counted `responsibilities` times."""

    @abstractmethod
    def log_prior(self, p: Parameters) -> float:
        """Of the components, up to a constant."""

    @abstractmethod
    def complete_errors(self, p: Parameters, responsibilities: Array) -> list[Parameters]:
        """Independent changes in `p`, each of one standard error if the labels had been seen.

        Each has an entry for every component. A variable that it leaves out does not change.
        """

    def on_edge(self, p: Parameters) -> Parameters | None:
        """`p` moved exactly to the edge of its support, if it has all but reached it."""
        return None


@dataclass(frozen=True)
class Mixture:
    """A mixture for EM. Its weights are Dirichlet(`concentration`), or equal if that is None."""

    steps: MixtureSteps
    concentration: float | None


class EffectSteps(ABC):
    """What EM needs to know of a model with `mu`, `tau`, `sigma` and a Gaussian `effect`."""

    @abstractmethod
    def start(self) -> Parameters:
        """The three parameters, from the data's moments."""

    @abstractmethod
    def e_step(self, p: Parameters) -> tuple[Array, Array]:
        """Each effect's mean and variance, given its rows."""

    @abstractmethod
    def m_step(self, effect: Array, variance: Array) -> Parameters:
        """The parameters that do best on average over such effects."""

    @abstractmethod
    def log_likelihood(self, p: Parameters) -> float:
        """With the effects integrated out."""


@dataclass(frozen=True)
class ExactPosterior:
    """A posterior that can be drawn from directly.

    `marginals` holds distributions by label or by variable. Whatever they leave as NaN is
    summarised from the draws. `draw(rng, count)` gives the free variables jointly.
    """

    marginals: Mapping[str, Any]
    draw: Callable[[np.random.Generator, int], Parameters] | None = None
    method: str = "closed form"


type Solution = ClosedForm | Concave | L1Penalised | Mixture | EffectSteps
