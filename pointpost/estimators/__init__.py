"""The registry of estimators. Each is a function `(problem, *, options) -> Fit`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np

from pointpost.common.errors import InputError, real_number, unknown, whole_number
from pointpost.core.fit import Fit
from pointpost.core.problem import Problem


@dataclass(frozen=True)
class Entry:
    """`place` is "module:function", within this package."""

    place: str
    draws: bool = False
    by_default: bool = True


REGISTRY = {
    "mle": Entry("modes:mle"),
    "map": Entry("modes:map_estimate"),
    "find-map": Entry("modes:stock_find_map"),
    "laplace": Entry("laplace:laplace", draws=True),
    "nuts": Entry("nuts:nuts", draws=True),
    "advi": Entry("advi:advi", draws=True, by_default=False),
    "importance": Entry("importance:importance", draws=True, by_default=False),
    "reference-mle": Entry("reference:mle"),
    "reference-map": Entry("reference:map_estimate"),
    "reference-posterior": Entry("reference:posterior", draws=True),
}

# The least and the most of each whole-number option.
COUNTS = {"draws": (20, 1_000_000), "tune": (20, 1_000_000), "chains": (2, 64), "steps": (0, 10**6)}


@dataclass(frozen=True)
class Estimator:
    """One of the registry's estimators with its options. Made by `pp.estimator`."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, problem: Problem) -> Fit:
        def fit() -> Fit:
            with np.errstate(all="ignore"):  # a search meets overflow, and handles it
                return replace(_function(self.name)(problem, **self.options), estimator=self.name)

        return problem.once(("fit", repr(self)), fit)

    @property
    def draws(self) -> bool:
        return REGISTRY[self.name].draws

    def check(self, problem: Problem) -> None:
        """Refuse a `start` that does not suit the problem, before any work is done."""
        if self.options.get("start") is not None:
            problem.read_start(self.options["start"])


def estimator(name: str, **options: Any) -> Estimator:
    """An estimator with options, such as `estimator("nuts", draws=4000)`."""
    if name not in REGISTRY:
        raise unknown("estimator", name, REGISTRY)
    for option, value in options.items():
        known = list(signature(_function(name)).parameters)[1:]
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
    by_hand = name.startswith("reference-") and {"start", "steps", "rate"} & set(options)
    if by_hand and "method" not in options:
        raise InputError('start, steps and rate need method="em" or method="gradient".')
    return Estimator(name, options)


@cache
def _function(name: str) -> Any:
    module, function = REGISTRY[name].place.split(":")
    return getattr(import_module(f"{__name__}.{module}"), function)
