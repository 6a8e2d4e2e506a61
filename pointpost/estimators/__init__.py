"""The registry of estimators. Each is one file, with a function `(target, rng, *, options) -> Fit`.

Importing this imports no estimator, so reports can read the traits without loading PyMC.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from inspect import signature
from typing import TYPE_CHECKING, Any, Literal

from pointpost.common.errors import InputError, real_number, unknown, whole_number
from pointpost.core.fit import Fit

if TYPE_CHECKING:
    from pointpost.core.problem import Problem

type Aim = Literal["mle", "map", "posterior"]
type Look = tuple[str, Any, str]  # a colour, a line style and a marker

DASHED, DOTTED, DASH_DOT = (0, (4, 1.6)), (0, (1, 1.4)), (0, (5, 1.4, 1, 1.4))


@dataclass(frozen=True)
class Entry:
    """All an estimator's traits. Of those with one aim, a page shows the lowest `rank`."""

    place: str  # "module:function", within this package
    aims_at: Aim
    rank: int
    label: str
    look: Look
    reference: str | None = None  # what it is checked against. A reference has none itself.
    exact: bool = True  # whether its `ok` is the answer itself, and not an approximation
    by_default: bool = True
    replicates: int | None = None  # of a study, if a few show how it fares
    marginal: bool = False  # whether it is the MAP with latent effects integrated out

    @property
    def target(self) -> str:
        """The name of the density that it works on."""
        return "marginal-map" if self.marginal else self.aims_at

    @property
    def draws(self) -> bool:
        return self.aims_at == "posterior"

    @property
    def is_reference(self) -> bool:
        return self.reference is None


# The colours are Okabe and Ito's, which colour-blind readers can tell apart. A reference is a
# darker, dotted shade of what it checks.
REGISTRY = {
    "mle": Entry("mle:mle", "mle", 0, "MLE", ("#D55E00", DASHED, "s"), "reference-mle"),
    "map": Entry("map:map_estimate", "map", 0, "MAP", ("#0072B2", "solid", "D"), "reference-map"),
    "marginal-map": Entry(
        "marginal_map:marginal_map",
        "map",
        rank=-1,
        label="Marginal MAP",
        look=("#332288", (0, (6, 1.2)), "d"),
        reference="reference-marginal-map",  # which no lesson has
        marginal=True,
    ),
    "profile": Entry(
        "profile:profile",
        "mle",
        rank=2,
        label="MLE (profile)",
        look=("#8C8C00", (0, (3, 1, 1, 1)), "p"),
        reference="reference-mle",
        by_default=False,  # but `compare` adds it where it is quick
    ),
    "find-map": Entry(
        "find_map:stock_find_map",
        "map",
        rank=2,
        label="stock find_MAP",
        look=("#CC79A7", (0, (2, 1)), "X"),
        reference="reference-map",
        exact=False,
        replicates=1,
    ),
    "laplace": Entry(
        "laplace:laplace",
        "posterior",
        rank=3,
        label="Laplace",
        look=("#E69F00", DASH_DOT, "^"),
        reference="reference-posterior",
        exact=False,
    ),
    "nuts": Entry(
        "nuts:nuts",
        "posterior",
        rank=0,
        label="Posterior (NUTS)",
        look=("#009E73", "solid", "o"),
        reference="reference-posterior",
    ),
    "advi": Entry(
        "advi:advi",
        "posterior",
        rank=4,
        label="ADVI",
        look=("#56B4E9", (0, (7, 2)), "v"),
        reference="reference-posterior",
        exact=False,
        by_default=False,
    ),
    "importance": Entry(
        "importance:importance",
        "posterior",
        rank=2,
        label="Importance sampling",
        look=("#6A1B9A", (0, (4, 1.2, 1, 1.2, 1, 1.2)), "P"),
        reference="reference-posterior",
        by_default=False,
    ),
    "reference-mle": Entry("reference.mode:mode", "mle", 1, "MLE", ("#7A3600", DOTTED, "s")),
    "reference-map": Entry("reference.mode:mode", "map", 1, "MAP", ("#003A5C", DOTTED, "D")),
    "reference-posterior": Entry(
        "reference.posterior:posterior", "posterior", 1, "Posterior", ("#00513B", DOTTED, "o")
    ),
}

# The least and the most of each whole-number option.
COUNTS = {"draws": (20, 1_000_000), "tune": (20, 1_000_000), "chains": (2, 64), "steps": (0, 10**6)}


@dataclass(frozen=True)
class Estimator:
    """One of the registry's estimators with its options. Made by `pp.estimator`."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, problem: Problem) -> Fit:
        from pointpost.estimators.shared.fitting import Fitting

        return Fitting(problem).run({self.name: self})[self.name]

    @property
    def entry(self) -> Entry:
        return REGISTRY[self.name]

    @property
    def draws(self) -> bool:
        return self.entry.draws

    @property
    def function(self) -> Any:
        return _function(self.name)


def estimator(name: str, **options: Any) -> Estimator:
    """An estimator with options, such as `estimator("nuts", draws=4000)`."""
    if name not in REGISTRY:
        raise unknown("estimator", name, REGISTRY)
    for option, value in options.items():
        known = list(signature(_function(name)).parameters)[2:]
        if option not in known:
            raise unknown(f"option of {name} named", option, known)
        if option in COUNTS:
            options[option] = whole_number(option, value, *COUNTS[option])
        elif option == "method" and value not in ("em", "gradient"):
            raise unknown("method", value, ("em", "gradient"))
        elif option == "rate":
            real_number(option, value, above=0)
        elif option == "target_accept" and real_number(option, value, above=0) >= 1:
            raise InputError(f"target_accept must be below 1, not {value}.")
    by_hand = REGISTRY[name].is_reference and {"start", "steps", "rate"} & set(options)
    if by_hand and "method" not in options:
        raise InputError('start, steps and rate need method="em" or method="gradient".')
    return Estimator(name, options)


def exactness(name: str) -> tuple[bool, int]:
    """Lower for an estimator whose answer is the more exact: a formula's, and then by rank."""
    return not REGISTRY[name].is_reference, REGISTRY[name].rank


@cache
def _function(name: str) -> Any:
    module, function = REGISTRY[name].place.split(":")
    return getattr(import_module(f"{__name__}.{module}"), function)
