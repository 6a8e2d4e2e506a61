"""What pages call the estimators, and which of them and of the parameters they show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.fit import SOUND, Fit
from pointpost.core.layout import Layout, Variable
from pointpost.core.records import Finding, Method
from pointpost.estimators import REGISTRY, Aim, Entry

AIMS: tuple[Aim, ...] = ("mle", "map", "posterior")  # the answers that a page sets side by side


def label(estimator: str, method: str = "") -> str:
    """An estimator's name on a page. A reference goes by its method: "MLE (EM)"."""
    if estimator not in REGISTRY:
        return estimator
    entry = REGISTRY[estimator]
    how = method.removeprefix("MAP-") or "reference"
    return f"{entry.label} ({how})" if entry.is_reference else entry.label


@dataclass(frozen=True)
class Role:
    """How one of a result's estimators appears on its page."""

    name: str  # the key in the record
    estimator: str
    label: str
    status: str  # "ok" in a study, where each fit has its own
    repeat: int  # how many earlier ones use the same estimator

    @property
    def entry(self) -> Entry:
        return REGISTRY[self.estimator]

    @property
    def is_posterior(self) -> bool:
        return self.entry.draws

    @property
    def can_lead(self) -> bool:
        """A marginal MAP with a spread of 0 is still a better point than the joint mode."""
        return self.status in SOUND if self.entry.marginal else self.status == "ok"

    @property
    def flag(self) -> str:
        """What follows the label wherever a fit that is not `ok` is shown."""
        return "" if self.status == "ok" else f" ⚠ {self.status}"


def cast(entries: Mapping[str, Fit] | Mapping[str, Method]) -> dict[str, Role]:
    """A role for every fit or method. One that the user named keeps that name."""
    roles: dict[str, Role] = {}
    for name, entry in entries.items():
        estimator = entry.estimator or name
        shown = label(estimator, entry.method) if name == estimator else name
        repeat = sum(role.estimator == estimator for role in roles.values())
        roles[name] = Role(name, estimator, shown, getattr(entry, "status", "ok"), repeat)
    return roles


def leading(roles: Iterable[Role], posterior: str | None = None) -> dict[str, Role]:
    """By kind, the one role that stands for it: an `ok` one first, and `posterior` if given."""
    candidates = list(roles)
    chosen: dict[str, Role] = {}
    for kind in AIMS:
        ranked = [
            (role.name != posterior, not role.can_lead, role.entry.rank, i)
            for i, role in enumerate(candidates)
            if role.entry.aims_at == kind and (role.entry.exact or role.is_posterior)
        ]
        if ranked:
            chosen[kind] = candidates[min(ranked)[-1]]
    return chosen


def estimated(fits: Mapping[str, Fit]) -> list[Role]:
    """The roles of the fits that have numbers to show."""
    return [role for name, role in cast(fits).items() if np.isfinite(fits[name].estimate).any()]


def readable(layout: Layout) -> Array:
    """Positions of the parameters that a page leads with: the population's, less any constant."""
    constant = np.concatenate([_unit_diagonal(variable) for variable in layout.variables])
    population = layout.population[~constant[layout.population]]
    return np.asarray(population if len(population) else layout.judged)


def few(layout: Layout, finding: Finding, most: int) -> list[int]:
    """Positions of at most `most` readable parameters, in the layout's order.

    Those that the finding names come first, and then each variable gives one in turn.
    """
    leads = readable(layout)
    named = [m.parameter for m in finding.measures.values() if m.parameter in layout.labels]
    fresh = leads[~np.concatenate([_implied(variable) for variable in layout.variables])[leads]]
    queues = [
        fresh[(fresh >= part.start) & (fresh < part.stop)][:most].tolist()
        for part in layout.slices.values()
    ]
    in_turn = (i for i in chain.from_iterable(zip_longest(*queues)) if i is not None)
    first = [layout.labels.index(str(name)) for name in named]
    return sorted(list(dict.fromkeys([*first, *in_turn, *leads[:most].tolist()]))[:most])


def _implied(variable: Variable) -> Array:
    """Flat mask of the entries that say nothing new: the last of weights that sum to one."""
    mask = np.zeros(variable.shape, dtype=bool)
    if variable.simplex:
        mask[..., -1] = True
    return mask.ravel()


def _unit_diagonal(variable: Variable) -> Array:
    """Flat mask of the ones in a correlation matrix, which `LKJCholeskyCov` names `…_corr`."""
    mask = np.zeros(variable.shape, dtype=bool)
    if variable.symmetric and variable.name.endswith("_corr"):
        mask |= np.eye(variable.shape[-1], dtype=bool)
    return mask.ravel()


def of_all(shown: int, layout: Layout) -> str:
    """A sentence for a caption, where not every parameter is shown."""
    total = len(readable(layout))
    if shown >= total:
        return ""
    noun = "population parameters" if layout.latent.any() else "parameters"
    return f" Shown: {shown} of {total:,} {noun}; `estimates.csv` has them all."
