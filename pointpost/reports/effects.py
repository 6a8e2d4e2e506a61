"""The groups' effects in a hierarchy: their kinds, and the estimates that a page sets together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pointpost.common.arrays import Array
from pointpost.common.digits import within
from pointpost.core.layout import Layout, Variable
from pointpost.core.records import Comparison
from pointpost.reports.names import Role, estimated, leading

KINDS = 6  # as many as a figure has panels
TABLED = 50  # groups of each kind


@dataclass(frozen=True, eq=False)
class Kind:
    """One effect for each group, such as the subjects' slopes."""

    title: str
    groups: tuple[str, ...]
    positions: Array  # (groups,), in the layout
    standardised: bool


@dataclass(frozen=True, eq=False)
class Effects:
    """The estimates of one comparison's effects. Any of the three may be missing."""

    record: Comparison
    kinds: list[Kind]
    marginal: Role | None
    posterior: Role | None

    @classmethod
    def of(cls, record: Comparison) -> Effects | None:
        roles = estimated(record.fits)
        # The joint MAP is left out: its effects go with a spread that is far from the others'.
        modes = leading(r for r in roles if r.entry.marginal or r.entry.aims_at == "mle")
        marginal = modes.get("map") or modes.get("mle")
        posterior = leading(roles, record.posterior).get("posterior")
        found = kinds(record.run.layout)
        if not found or not (marginal or posterior):
            return None
        return cls(record, found, marginal, posterior)

    @property
    def roles(self) -> list[Role]:
        return [role for role in (self.marginal, self.posterior) if role is not None]

    def values(self, role: Role, positions: Array) -> Array:
        """Columns of `Fit.values`."""
        return np.asarray(self.record.fits[role.name].values[:, positions])

    def unpooled(self, positions: Array) -> Array:
        if self.record.unpooled is None:
            return np.full(len(positions), np.nan)
        return np.asarray(self.record.unpooled[positions])

    def centre(self, kind: Kind) -> float:
        """What the effects are drawn towards: 0 if they are standardised, or else their average."""
        if kind.standardised:
            return 0.0
        return float(self.values(self.roles[0], kind.positions)[0].mean())

    def spread_out(self, kind: Kind, most: int) -> Array:
        """At most `most` groups at even ranks, from the highest effect to the lowest."""
        pooled = self.values(self.roles[-1], kind.positions)[0]
        order = np.lexsort((-pooled, -self.unpooled(kind.positions)))
        ranks = np.linspace(0, len(order) - 1, min(most, len(order))).round().astype(int)
        return np.asarray(order[ranks])

    def table(self) -> tuple[pd.DataFrame, str]:
        """One row an effect, and a title for them."""
        shown = np.concatenate(
            [kind.positions[np.sort(self.spread_out(kind, TABLED))] for kind in self.kinds[:KINDS]]
        )
        errors = self.values(self.roles[-1], shown)[1] / 10  # finer digits say nothing of a group
        if self.roles[-1].status == "boundary":  # a spread of 0 leaves only rounding errors
            errors = np.full(len(shown), np.nan)
        layout = self.record.run.layout
        table = pd.DataFrame({"effect": [layout.labels[i] for i in shown]})
        columns = [(role.label + role.flag, self.values(role, shown)[0]) for role in self.roles]
        if self.record.unpooled is not None:
            columns.insert(0, ("unpooled", self.unpooled(shown)))
        for title, values in columns:
            cells = list(map(within, values, errors, strict=True))
            table.insert(table.shape[1], title, cells, allow_duplicates=True)
        lower, upper = self.values(self.roles[-1], shown)[2:]
        if np.isfinite(lower + upper).all():
            ends = zip(
                map(within, lower, errors, strict=True),
                map(within, upper, errors, strict=True),
                strict=True,
            )
            table["its 95% interval"] = [f"{low} to {high}" for low, high in ends]
        total = sum(len(kind.groups) for kind in self.kinds)
        title = "The groups' effects, as numbers"
        if len(shown) < total:
            title += f": {len(shown):,} of {total:,} (`estimates.csv` has them all)"
        return table, title


def kinds(layout: Layout) -> list[Kind]:
    """The effects in their readable form. Imputed values and discrete labels are not effects."""
    latent = [v for v in layout.free.variables if v.latent and not v.imputed]
    replaced = {len(v.labels) for v in latent if v.auxiliary}
    return [
        kind
        for v in layout.variables
        if v.latent and v.identified and not v.auxiliary and len(v.labels) > 1
        if v in latent or (v.derived and len(v.labels) in replaced)
        for kind in _kinds_in(v, layout.slices[v.name])
    ]


def effect_labels(layout: Layout) -> list[str]:
    return [layout.labels[i] for kind in kinds(layout) for i in kind.positions]


def _kinds_in(variable: Variable, span: slice) -> list[Kind]:
    """The longest axis is taken to run over the groups, and the others over kinds."""
    axis = int(np.argmax(variable.shape))
    positions = np.moveaxis(np.arange(span.start, span.stop).reshape(variable.shape), axis, -1)
    others = variable.coords[:axis] + variable.coords[axis + 1 :]
    found = []
    for index in np.ndindex(positions.shape[:-1]):
        names = [coord[i] for coord, i in zip(others, index, strict=True)]
        names.insert(axis, "·")
        title = f"{variable.name}[{', '.join(names)}]" if others else variable.name
        found.append(Kind(title, variable.coords[axis], positions[index], variable.standardised))
    return found
