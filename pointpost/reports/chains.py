"""ArviZ's plots of a sampler's chains."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from arviz_plots import plot_rank, plot_trace

from pointpost.core.records import Comparison
from pointpost.reports import style
from pointpost.reports.densities import by_panel, collection
from pointpost.reports.names import Role, cast, few, of_all
from pointpost.reports.panels import Exhibit, Panels, window

PANELS = 3
THINNED = 250  # draws a chain: as many as a panel can show
OWN_LABELS = dict.fromkeys(["title", "xlabel"], False)


@dataclass(frozen=True)
class _Chains:
    """A NUTS fit's thinned draws of a few parameters, and the panels to draw them on."""

    role: Role
    data: xr.Dataset
    panels: Panels

    def collection(self) -> Any:
        colours = [style.class_colour(chain) for chain in range(self.data.sizes["chain"])]
        return collection(self.panels, self.data, aes={"color": ["chain"]}, color=colours)


def trace(record: Comparison) -> Exhibit | None:
    """The path of each chain."""
    if (chains := _chains(record)) is None:
        return None
    plot_trace(
        chains.data,
        sample_dims=["chain", "draw"],
        plot_collection=chains.collection(),
        visuals={"trace": {"width": 0.7, "alpha": 0.8}, "ticklabels": False, **OWN_LABELS},
    )
    diverging = record.fits[chains.role.name].diverging
    divergent = np.array([]) if diverging is None else np.flatnonzero(diverging.any(axis=0))
    divergent = divergent[:: 1 + len(divergent) // THINNED]
    for ax, draws in zip(chains.panels.axes, chains.data["value"].to_numpy().T, strict=True):
        ax.set_ylim(window([draws.min(), draws.max()]))
        if len(divergent):  # marked here, since thinning would hide most of them from ArviZ
            floor = np.full(len(divergent), ax.get_ylim()[0])
            ax.plot(divergent, floor, "|", color=style.INK, markersize=14, label="divergence")
    caption = (
        f"**Trace**{chains.role.flag}, one colour a chain, thinned. Chains that have mixed "
        "overlap in one level band."
    )
    shown = len(chains.panels.axes)
    return chains.panels.finish(caption + of_all(shown, record.run.layout), x="draw")


def rank(record: Comparison) -> Exhibit | None:
    """The chains compared by the ranks of their draws."""
    if (chains := _chains(record)) is None or chains.data.sizes["chain"] < 2:
        return None
    plot_rank(
        chains.data,
        sample_dims=["chain", "draw"],
        envelope_prob=0.99,
        plot_collection=chains.collection(),
        visuals={"ecdf_lines": {"width": 1.3}, "remove_axis": False, **OWN_LABELS},
    )
    for ax in chains.panels.axes:  # ArviZ marks the curves by a test that is not the verdict's
        for mark in [*ax.texts, *ax.collections]:
            mark.remove()
    caption = (
        f"**Ranks**{chains.role.flag}: each chain's distribution of ranks among all those draws, "
        "less the uniform one. Chains that sample the same posterior stay near 0."
    )
    return chains.panels.finish(caption, x="fractional rank", y="Δ ECDF")


def _chains(record: Comparison) -> _Chains | None:
    """Of the first NUTS fit, for parameters that move."""
    layout = record.run.layout
    for name, role in cast(record.fits).items():
        draws = record.fits[name].draws
        if role.estimator == "nuts" and draws is not None:
            steps = np.arange(0, draws.shape[1], 1 + (draws.shape[1] - 1) // THINNED)
            draws = draws[:, steps]
            shown = few(layout, record.finding, PANELS)
            shown = [i for i in shown if np.isfinite(draws[..., i]).all() and np.ptp(draws[..., i])]
            if shown:
                data = by_panel(draws[..., shown], ["chain", "draw", "panel"])
                panels = Panels([layout.labels[i] for i in shown], height=1.8)
                return _Chains(role, data.assign_coords(draw=steps), panels)
    return None
