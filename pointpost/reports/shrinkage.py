"""The figure of a hierarchy: how far each group is drawn from its own rows to the population."""

import numpy as np
from matplotlib.axes import Axes

from pointpost.common.arrays import Array
from pointpost.core.records import Comparison
from pointpost.reports import style
from pointpost.reports.effects import KINDS, Effects, Kind
from pointpost.reports.panels import Exhibit, Panels, bars, named_rows, points, window
from pointpost.reports.style import Look

GROUPS, STACKED_GROUPS = 20, 12  # that a projector shows at once, in one row of panels or in two
ROW = 0.25  # inches
APART = 0.17  # rows, from the middle of a group's row to each of its two lines
NAME = 14  # characters of a group's name
# Large enough to show around a marginal estimate that has hardly moved.
UNPOOLED: Look = {"color": style.SOFT, "marker": "o", "mfc": "white", "ms": 9, "ls": "none"}


def shrinkage(record: Comparison) -> Exhibit | None:
    """One panel for each kind of effect, and one row a group."""
    if (effects := Effects.of(record)) is None:
        return None
    kinds = effects.kinds[:KINDS]
    most = GROUPS if len(kinds) <= 3 else STACKED_GROUPS
    rows = min(most, max(len(kind.groups) for kind in kinds))
    titles = [f"{k.title}, standardised" if k.standardised else k.title for k in kinds]
    panels = Panels(titles, height=max(ROW * rows + 0.2, 2.6))
    for ax, kind in zip(panels.axes, kinds, strict=True):
        _panel(ax, effects, kind, effects.spread_out(kind, most))
    is_standardised = all(kind.standardised for kind in kinds)
    x = "population sds from the centre" if is_standardised else "the group's effect"
    return panels.finish(_caption(effects, kinds, most), x, "group")


def _panel(ax: Axes, effects: Effects, kind: Kind, groups: Array) -> None:
    shown, rows, centre = kind.positions[groups], np.arange(len(groups)), effects.centre(kind)
    unpooled, truth = effects.unpooled(shown), effects.record.run.truth
    core = [centre, *effects.values(effects.roles[0], shown)[0]]
    core += effects.values(effects.roles[-1], shown)[[0, 2, 3]].ravel().tolist()
    ax.set_xlim(window(core, [*unpooled, *([] if truth is None else truth[shown])]))
    named_rows(ax, [style.literal(kind.groups[g], NAME) for g in groups])

    if not np.isnan(unpooled).all():
        bars(ax, _alone(unpooled), rows - APART, UNPOOLED | {"label": "unpooled", "zorder": 3})
    if effects.marginal is not None:
        modes = effects.values(effects.marginal, shown)[0]
        start = np.clip(unpooled, *ax.get_xlim())
        ax.hlines(rows - APART, start, modes, color=style.SOFT, linewidth=0.9, zorder=1.6)
        bars(ax, _alone(modes), rows - APART, points(effects.marginal) | {"zorder": 4})
    if effects.posterior is not None:
        look = points(effects.posterior) | {"markersize": 6}
        bars(ax, effects.values(effects.posterior, shown), rows + APART, look)
    if truth is not None and np.isfinite(truth[shown]).any():
        star: Look = style.marker("truth") | {"label": "truth", "markersize": 7, "zorder": 5}
        ax.plot(truth[shown], rows + APART, **star)
    ax.axvline(centre, color=style.INK, linewidth=1, zorder=1.5, label="population's centre")


def _alone(estimates: Array) -> Array:
    """As `Fit.values`, with no interval."""
    return np.array([estimates, *np.full((3, len(estimates)), np.nan)])


def _caption(effects: Effects, kinds: list[Kind], most: int) -> str:
    record = effects.record
    parts = ["**Shrinkage: each group borrows strength from the others.**"]
    if record.unpooled is not None:
        parts.append("An open circle is the *unpooled* estimate, from the group's own rows alone.")
    parts.append(
        "The hierarchy draws each effect towards the population's centre, the further the less "
        "the group's rows say."
    )
    if effects.marginal is not None:
        point = "marginal MAP" if effects.marginal.entry.marginal else "MLE"
        parts.append(
            f"The *marginal* estimate is the effect's mode with the population held at the {point}."
        )
        if effects.marginal.status == "boundary":
            parts.append("Where that puts a spread at 0, the groups are pooled completely.")
    if effects.posterior is not None:
        parts.append(
            "The *posterior* mean and 95% interval also allow for doubt about the population."
        )
    if not all(kind.standardised for kind in kinds):
        parts.append("The centre is drawn at the effects' average.")
    if any(kind.standardised for kind in kinds):
        parts.append(
            "For standardised effects in the data's units, name the scaled ones with "
            "`pm.Deterministic`."
        )
    if record.unpooled is not None and np.isinf(record.unpooled).any():
        parts.append("An arrow to ∞ marks a group whose own rows do not bound its effect.")
    if counts := {len(kind.groups) for kind in kinds if len(kind.groups) > most}:
        totals = " or ".join(f"{count:,}" for count in sorted(counts))
        parts.append(f"Shown: {most} of {totals} groups, at even ranks from highest to lowest.")
    if len(kinds) < len(effects.kinds):
        parts.append(f"These are the first {len(kinds)} of {len(effects.kinds):,} kinds of effect.")
    return " ".join(parts)
