"""A model together with its checked data: what every estimator is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pointpost.common import seeds
from pointpost.common.errors import InputError
from pointpost.core.components import Components
from pointpost.core.derivatives import natural_derivatives
from pointpost.core.fit import Verdict
from pointpost.core.layout import Layout, Parameters
from pointpost.core.points import Point, labelled, read_points, single
from pointpost.core.solutions import ExactPosterior, Solution
from pointpost.tables.rows import Array, Schema

if TYPE_CHECKING:
    import pymc as pm

    from pointpost.core.records import Family
    from pointpost.engine.compile.density import Density
    from pointpost.engine.compile.graph import ModelGraph

LARGE_ROWS = 50_000


@dataclass(frozen=True)
class Description:
    """What a page says about a model."""

    name: str
    title: str
    family: "Family"
    settings: dict[str, Any]
    priors: tuple[str, ...]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Problem(ABC):
    """A model and its data. Points are mappings from the table's parameter labels to numbers."""

    true_parameters: Parameters | None = None
    key: tuple[int | str, ...] = (0,)  # the seed, and in a study which data set this is
    in_study: bool = False  # one of many: no `find_MAP` search, fewer restarts, one thread
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @property
    @abstractmethod
    def data(self) -> pd.DataFrame:
        """The data as the model sees it."""

    @property
    @abstractmethod
    def model(self) -> "pm.Model":
        """The PyMC model, holding all the data."""

    @property
    @abstractmethod
    def source(self) -> str:
        """The text of the model."""

    @property
    def truth(self) -> dict[str, float] | None:
        """The true parameters, where they are known."""
        if self.true_parameters is None:
            return None
        flat = self.flatten(self.true_parameters)
        return dict(zip(self.layout.labels, flat.tolist(), strict=True))

    def log_likelihood(self, at: Point | pd.DataFrame) -> Any:
        """log p(data | at), all constants included. An array for a DataFrame of points."""
        self._insist(self.obstacle(prior=False, potentials_only=True))
        return self._evaluate(self.likelihood, at)

    def log_prior(self, at: Point | pd.DataFrame) -> Any:
        """log p(at), as a density of the model's free variables on their natural scale."""
        self._insist(self.obstacle(prior=False, potentials_only=True))
        return self._evaluate(self.likelihood.of(likelihood=False, prior=True), at)

    def derivatives(self, at: Point) -> tuple[pd.Series, pd.DataFrame]:
        """The gradient and Hessian of the log-likelihood, on the natural scale.

        Entries fixed by the others (a last weight, a matrix's lower half) are left out.
        """
        self._insist(self.obstacle(prior=False, potentials_only=True))
        return natural_derivatives(self.graph, self.likelihood, self.layout, self.read("at", at))

    def predict(self, new_data: Any, at: Point) -> Any:
        """The mean response, or each class's or component's probability, with `at` plugged in."""
        raise InputError("Only a lesson with a response or with components can predict.")

    # What estimators and studies use.

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def schema(self) -> Schema: ...

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    @abstractmethod
    def graph(self) -> "ModelGraph": ...

    @property
    @abstractmethod
    def likelihood(self) -> "Density":
        """Compiled on first use. `likelihood.of(prior=True)` adds the prior."""

    @abstractmethod
    def describe(self) -> Description: ...

    @abstractmethod
    def fingerprint(self) -> list[Any]:
        """Arrays and text that differ between any two problems with different answers."""

    @abstractmethod
    def obstacle(self, prior: bool, potentials_only: bool = False) -> Verdict | None:
        """Why the PyMC estimators cannot use the posterior or, without `prior`, the likelihood."""

    @abstractmethod
    def flatten(self, parameters: Parameters) -> Array:
        """The free variables at one point as a vector in `layout`, derived ones included."""

    @abstractmethod
    def expand(self, points: Array) -> Array:
        """Unconstrained points (m, graph size) as vectors (m, layout.size)."""

    @abstractmethod
    def starts(self) -> list[Array]:
        """Unconstrained points to search from."""

    @abstractmethod
    def take(self, index: Array | slice, *key: int | str) -> Self:
        """The same model and prior on some of the rows, as one data set of a study."""

    @abstractmethod
    def simulate(self, truth: Parameters, n: int, *key: int | str) -> Self:
        """The same model and prior on n rows drawn from `truth`."""

    @abstractmethod
    def replicate(self, parameters: Parameters, rng: np.random.Generator) -> dict[str, Array]:
        """The observed columns drawn afresh, for the rows of `observed`."""

    @abstractmethod
    def observed(self) -> dict[str, Array]:
        """The observed columns of the rows used in pointwise checks."""

    @abstractmethod
    def by_row(self, draws: Array, observed: dict[str, Array] | None = None) -> Array:
        """The log-likelihood (draws, rows) of those rows, or of a replicate of them."""

    @property
    @abstractmethod
    def pointwise_rows(self) -> int:
        """How many rows `by_row` gives. 0 where the likelihood cannot be split by row."""

    @abstractmethod
    def offers(self, estimator: str) -> bool:
        """Whether an estimator belongs among the defaults. A reference may not exist."""

    @property
    def is_blank(self) -> bool:
        """Whether this only stands for data sets that are yet to be simulated."""
        return False

    @property
    def is_large(self) -> bool:
        """Whether a gradient takes milliseconds, so that defaults should spend fewer of them."""
        return len(self) > LARGE_ROWS

    @property
    def can_resize(self) -> bool:
        return True

    @property
    def can_simulate(self) -> bool:
        return True

    @property
    def usual_replicates(self) -> tuple[int, int]:
        """For modes and for posteriors, so that a default study takes seconds."""
        return 40, 10

    def why_no_prior_draws(self) -> str | None:
        return None

    def draw_prior(self, rng: np.random.Generator) -> Parameters:
        return self.graph.draw_prior(rng)

    def flatten_many(self, parameters: Parameters) -> Array:
        return self.flatten(parameters)

    def study_notes(self, n: int) -> list[str]:
        """What a study of data sets as small as n should say about this model."""
        return []

    @property
    def components(self) -> Components | None:
        return None

    @property
    def interior_only(self) -> bool:
        """Whether the likelihood is known to have spikes, so that its best local maximum counts."""
        return False

    @property
    def symmetric(self) -> bool:
        """Whether renumbering components or units gives copies of every maximum."""
        return self.interior_only

    @property
    def single_peaked(self) -> bool:
        """Whether any verified maximum is known to be the only one."""
        return False

    def conflict_start(self) -> Array | None:
        """An unconstrained start on the prior's side, if prior and data may each make a hill."""
        return None

    def pilot(self) -> Self | None:
        """A cheaper problem with nearly the same answer, if this one is large."""
        return None

    def textbook_mode(self, prior: bool) -> Solution | None:
        return None

    def textbook_likelihood(self, parameters: Parameters) -> float | None:
        return None

    def textbook_posterior(self) -> ExactPosterior | None:
        return None

    def why_no_mle(self) -> Verdict | None:
        return None

    def read(self, what: str, point: Any, defaults: Parameters | None = None) -> Parameters:
        """One checked point."""
        return single(self.read_many(what, point, defaults))

    def read_start(self, point: Any) -> Parameters:
        return self.read("start", point)

    def read_many(self, what: str, points: Any, defaults: Parameters | None = None) -> Parameters:
        return read_points(what, labelled(what, points), self.layout, defaults)

    def rng(self, *purpose: int | str) -> np.random.Generator:
        return seeds.generator(*self.key, *purpose)

    def once[T](self, name: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, remembered so that estimators can share their work."""
        if name not in self._memo:
            self._memo[name] = compute()
        result: T = self._memo[name]
        return result

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_memo": {}}  # compiled code stays in its process

    def __repr__(self) -> str:
        return f"Problem({self.describe().name}, {len(self):,} rows of {self.schema.source})"

    def _evaluate(self, density: "Density", at: Point | pd.DataFrame) -> Any:
        x = self.graph.unconstrained(self.read_many("at", at))
        values = density.many(x)[0].copy()
        edge = np.isnan(values)  # 0 log 0, at the edge of a support: take its limit
        values[edge] = density.many(np.nan_to_num(x[edge], posinf=700, neginf=-700))[0]
        return values if isinstance(at, pd.DataFrame) else float(values[0])

    @staticmethod
    def _insist(obstacle: Verdict | None) -> None:
        if obstacle:
            raise InputError(obstacle.reason)
