"""What a lesson provides. The first seven methods are required; the others have defaults."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from pointpost.common.errors import InputError
from pointpost.core.fit import Verdict
from pointpost.core.layout import Layout, Parameters, Variable
from pointpost.core.solutions import ExactPosterior, Solution
from pointpost.tables.rows import Array, Needs, Rows, Schema

if TYPE_CHECKING:
    import pymc as pm

    from pointpost.core.records import Family


@dataclass(frozen=True)
class Lesson(ABC):
    """A model, with its settings as fields.

    A problem first gives it a `schema`, and then fills in the unset priors by `with_priors`.
    Methods that take `p` take a dict of parameter arrays. `log_density`, `derive` and `predict`
    allow those arrays leading axes, for many points at once.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    family: ClassVar["Family"]
    example: ClassVar[Schema]  # the columns of simulated data
    example_rows: ClassVar[int] = 30
    example_sizes: ClassVar[tuple[int, ...]] = (10, 30, 100, 300, 1000)
    example_replicates: ClassVar[tuple[int, int]] = (100, 20)  # of modes, and of posteriors
    # The variables whose first axis is a mixture's components. The first gives their order.
    exchangeable: ClassVar[tuple[str, ...]] = ()
    restarts: ClassVar[int] = 0  # searches from `random_start`, if there are several hills

    schema: Schema = field(default=Schema(""), repr=False, kw_only=True)

    @abstractmethod
    def model(self, rows: Rows) -> "pm.Model":
        """The PyMC model. It reads the rows only through `pm.Data` named "x" and "y"."""

    @abstractmethod
    def needs(self) -> Needs:
        """What to read from a table."""

    @abstractmethod
    def variables(self) -> list[Variable]:
        """The model's free variables and deterministics."""

    @abstractmethod
    def priors(self) -> list[str]:
        """One line for each prior, with the values in use."""

    @abstractmethod
    def example_truth(self) -> Parameters:
        """The parameters to simulate from unless others are given."""

    @abstractmethod
    def simulate(self, p: Parameters, x: Array, rng: np.random.Generator) -> Rows:
        """One row for each row of `x`, which holds the predictors if the lesson has any."""

    @abstractmethod
    def log_density(self, p: Parameters, rows: Rows) -> Array:
        """The textbook log-likelihood of each row: (..., rows)."""

    def with_priors(self, rows: Rows | None) -> Self:
        """The lesson with unset priors scaled to `rows`, or fixed if it simulates (None)."""
        return self

    def predictors(self, n: int, rng: np.random.Generator) -> Array:
        """The `x` to simulate from."""
        return rng.standard_normal((n, len(self.schema.columns)))

    def check(self, rows: Rows) -> None:  # noqa: B027
        """Raise an InputError if a whole table does not suit the settings."""

    def derive(self, p: Parameters) -> Parameters:
        """`p` with its derived variables."""
        return p

    def underive(self, given: dict[str, Array]) -> dict[str, Array]:
        """Labelled values, with any that were given in a derived form put in their free one."""
        return given

    def outside_support(self, p: Parameters) -> str | None:
        """The rule that `p` breaks, if any. Simplexes and covariances are checked elsewhere."""
        return None

    def compress(self, rows: Rows) -> Rows:
        """Fewer, weighted rows with exactly the same likelihood."""
        return rows

    def textbook_mode(self, rows: Rows, prior: bool) -> Solution | None:
        """The reference MAP, or without `prior` the reference MLE, from compressed rows."""
        return None

    def textbook_posterior(self, rows: Rows) -> ExactPosterior | None:
        return None

    def why_no_mle(self, rows: Rows) -> Verdict | None:
        """A flaw in the data that rules out a unique MLE. Asked only when a fit looks suspect."""
        return None

    def random_start(self, rows: Rows, rng: np.random.Generator) -> Parameters:
        """Where to start one of several searches."""
        raise NotImplementedError

    def conflict_start(self, rows: Rows) -> Parameters | None:
        """A start that heeds only the prior, where it may give the posterior a second hill."""
        return None

    def outputs(self) -> tuple[Any, ...]:
        """Names for the last axis of `predict`. Empty if there is nothing to predict."""
        return ()

    def predict(self, p: Parameters, rows: Rows) -> Array:
        """The mean response, or each class's or component's chance: (..., rows, outputs)."""
        raise NotImplementedError

    def average(self, p: Parameters, rows: Rows) -> Array:
        """`predict` averaged over the draws on the first axis of `p`."""
        return np.asarray(self.predict(p, rows).mean(axis=0))

    def textbook_predictive(self, fitted: Rows, rows: Rows) -> Array | None:
        """`predict` averaged over the exact posterior given `fitted`, where that has a formula."""
        return None

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = getattr(self, entry.name)
            if "check" in entry.metadata and not (value is None and entry.default is None):
                object.__setattr__(self, entry.name, entry.metadata["check"](entry.name, value))

    @property
    def settings(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "schema"}

    @cached_property
    def layout(self) -> Layout:
        return Layout(tuple(self.variables()))

    @property
    def coords(self) -> dict[str, tuple[str, ...]]:
        """The PyMC model's `coords`."""
        return {d: c for v in self.layout.variables for d, c in zip(v.dims, v.coords, strict=True)}

    def unless_set(self, **defaults: Any) -> Self:
        """The lesson with `defaults` in place of the settings that are None."""
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self, **unset)

    def by_column(self, name: str) -> Array:
        """A setting as one number for each column."""
        value, columns = np.asarray(getattr(self, name), dtype=float), self.schema.columns
        if value.ndim and len(value) != len(columns):
            raise InputError(
                f"{name} has {len(value)} values, for {len(columns)} columns: {', '.join(columns)}."
            )
        return np.full(len(columns), value)
