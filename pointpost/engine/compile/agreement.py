"""Holding the engine against PyMC.

The engine interprets and caches graphs by rules of its own, and any rule that differed from
PyTensor's would be a wrong answer that nothing else shows. So each new model's start and log
density are also worked out by PyMC alone.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile.mode import Mode

from pointpost.common.arrays import Array
from pointpost.engine.compile.interpreter import in_python
from pointpost.engine.compile.routes import compile_in_pymc
from pointpost.engine.compile.terms import Terms, total

# PyTensor takes the logarithm of a small whole number in single precision, and we do not.
TOLERANCE = 1e-6
NUDGE = 0.1  # a start is often a point of symmetry, so a second point lies this far from it


@dataclass(frozen=True, eq=False)
class PymcAnswers:
    """PyMC's own start, and its log density at `points`: that start, and one nearby."""

    variables: list[Any]
    log_density: Any
    points: list[list[Array]]

    @classmethod
    def of(cls, model: pm.Model) -> PymcAnswers:
        with in_python():
            initial = model.initial_point(random_seed=0)
        start = [initial[model.rvs_to_values[rv].name] for rv in model.free_RVs]
        rng = np.random.default_rng(0)
        variables = [model.rvs_to_values[rv] for rv in model.free_RVs]
        return cls(variables, model.logp(), [start, [_nudged(value, rng) for value in start]])

    def of_terms(self, terms: Terms) -> PymcAnswers:
        """The same for a density that has had variables summed out."""
        kept = [self.variables.index(value) for value in terms.values]
        points = [[point[i] for i in kept] for point in self.points]
        return PymcAnswers(terms.values, total(terms.all), points)

    @cached_property
    def values(self) -> Array:
        """By PyTensor's Python code, with no rewrite, which takes no time to compile."""
        with in_python(), suppress(ValueError):  # a few graphs are valid only once rewritten
            function = pm.pytensorf.compile(
                self.variables,
                self.log_density,
                mode=Mode("py", "None"),
                on_unused_input="ignore",
            )
            return np.array([function(*point) for point in self.points])
        return self._compiled_values

    @property
    def flat_points(self) -> Array:
        return np.array([np.concatenate([np.ravel(v) for v in point]) for point in self.points])

    def agree(self, ours: Array) -> bool:
        """Rewrites keep digits that plain Python loses, so PyMC's compiled function decides."""
        return close(ours, self.values) or close(ours, self._compiled_values)

    @cached_property
    def _compiled_values(self) -> Array:
        function: Callable[..., Any] = compile_in_pymc(self.variables, [self.log_density])
        return np.array([function(*point)[0] for point in self.points])


def close(ours: Array | Sequence[float], theirs: Array) -> bool:
    """NaN and -inf both say that a point is impossible."""
    one, other = (np.where(np.isnan(values), -np.inf, values) for values in (ours, theirs))
    return bool(np.allclose(one, other, rtol=TOLERANCE, atol=TOLERANCE))


def _nudged(value: Array, rng: np.random.Generator) -> Array:
    if value.dtype.kind != "f":
        return value
    return np.asarray(
        np.where(np.isfinite(value), value, 0) + rng.uniform(-NUDGE, NUDGE, value.shape)
    )
