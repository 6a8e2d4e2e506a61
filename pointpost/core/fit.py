"""One estimator's answer on one data set, with its verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.layout import Layout, Variable

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

type Status = Literal[
    "ok", "boundary", "no-maximum", "not-unique", "not-converged", "not-applicable"
]

type Groups = dict[str, list[tuple[Variable, Array]]]  # of a DataTree

SOUND = ("ok", "boundary")  # the statuses that count as a fit
LEVEL = 0.95
TAILS = (0.025, 0.975)
Z = 1.959963984540054  # the standard normal's 97.5% point


@dataclass(frozen=True)
class Verdict:
    """Whether an estimate can be trusted, and why, in a student's words."""

    status: Status
    reason: str


@dataclass(frozen=True, eq=False)
class Fit:
    """An estimate of every entry of `layout`. What is not defined is NaN.

    A mode has a Wald interval; a posterior has its mean and a central credible interval.
    """

    layout: Layout
    status: Status
    reason: str
    method: str  # "closed form", "EM", "Newton", "NUTS", ...
    values: Array  # (4, size): estimate, sd, lower, upper
    estimator: str = ""  # the registry's name, whatever the user called this fit
    log_likelihood: float | None = None  # at a mode, all constants included
    draws: Array | None = None  # (chain, draw, size)
    raw_draws: Array | None = None  # the same before mixture components were relabelled
    diverging: Array | None = None  # (chain, draw)
    history: pd.DataFrame | None = None  # one row a step
    # Any of: r_hat (largest), ess (smallest bulk), ess_tail, divergences, k_hat, and for
    # find-map, distance (from the verified mode, in standard errors).
    diagnostics: dict[str, float] = field(default_factory=dict)
    # By label, (2, points): values, and twice the fall of the profile log-likelihood at each.
    profiles: dict[str, Array] = field(default_factory=dict)
    # (2, points, size): values, and the exact probability up to each. NaN without a formula.
    exact_cdf: Array | None = None
    exact_moments: Array | None = None  # a mask of the entries whose mean and sd are by formula
    # From the draws, what `posterior` holds beside the table's parameters. It needs the model.
    more_groups: Callable[[Array], Groups] | None = field(default=None, metadata={"saved": False})

    def __repr__(self) -> str:
        return f"Fit({self.estimator} by {self.method}: {self.status}. {self.reason})"

    @property
    def estimate(self) -> Array:
        return np.asarray(self.values[0])

    @property
    def sd(self) -> Array:
        return np.asarray(self.values[1])

    @cached_property
    def posterior(self) -> xr.DataTree | None:
        """The draws as an ArviZ DataTree, or None for a method that does not draw."""
        import xarray as xr

        if self.draws is None:
            return None
        groups: Groups = {"posterior": []}
        for group, flat in [("posterior", self.draws), ("raw_posterior", self.raw_draws)]:
            if flat is not None:
                groups[group] = list(
                    zip(self.layout.variables, self.layout.split(flat).values(), strict=True)
                )
        if self.diverging is not None:
            groups["sample_stats"] = [(Variable("diverging"), self.diverging)]
        if self.more_groups is not None and self.is_joint:
            for group, entries in self.more_groups(self.draws).items():
                groups[group] = groups.get(group, []) + entries
        return xr.DataTree.from_dict({name: _dataset(e) for name, e in groups.items() if e})

    @property
    def is_joint(self) -> bool:
        """False if each parameter was drawn from its marginal, with no regard to the others."""
        return "marginals_only" not in self.diagnostics

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"more_groups": None}  # compiled code stays in its process


def _dataset(entries: list[tuple[Variable, Array]]) -> xr.Dataset:
    import xarray as xr

    arrays = {}
    coords: dict[str, Array] = {}
    for variable, values in entries:
        sampled = ("chain", "draw")[: values.ndim - len(variable.dims)]
        arrays[variable.name] = ((*sampled, *variable.dims), values)
        coords |= dict(zip(sampled, map(np.arange, values.shape), strict=False))
        coords |= dict(zip(variable.dims, map(np.array, variable.coords), strict=True))
    return xr.Dataset(arrays, coords)


def no_fit(layout: Layout, verdict: Verdict, method: str) -> Fit:
    """A verdict with no numbers."""
    return Fit(layout, verdict.status, verdict.reason, method, np.full((4, layout.size), np.nan))


def wald(estimate: Array, sd: Array) -> Array:
    """`Fit.values` for a mode."""
    return np.array([estimate, sd, estimate - Z * sd, estimate + Z * sd])


def summarise(draws: Array) -> Array:
    """`Fit.values` from draws (..., size)."""
    flat = np.sort(draws.reshape(-1, draws.shape[-1]).T, axis=1)
    position = np.array(TAILS) * (flat.shape[1] - 1)
    below, share = position.astype(int), position % 1
    lower, upper = (flat[:, below] * (1 - share) + flat[:, below + 1] * share).T
    return np.array([flat.mean(axis=1), flat.std(axis=1, ddof=1), lower, upper])
