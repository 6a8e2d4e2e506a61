"""Densities of draws, and ArviZ's plots on our own axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from arviz_plots import PlotCollection
from arviz_stats.base import array_stats
from matplotlib.axes import Axes

from pointpost.core.data import Array
from pointpost.reports.panels import Panels
from pointpost.reports.style import Look

GRID = 128
FEWEST = 5  # draws that a density can be made from
TAIL = 6.0  # on the scale of `density`: about 400 interquartile ranges
CROWDED = 0.11  # on that scale, a tenth of the draws lie this near an edge of the support


def density(draws: Array) -> Array:
    """(2, GRID): places and heights of ArviZ's kernel estimate. NaN where there is no spread.

    It is made on the scale z = asinh((x − median) / spread), which is nearly linear over the bulk
    and logarithmic in the tails. So neither the units nor a few wild draws matter.
    """
    finite = draws[np.isfinite(draws)].astype(float)
    if finite.size < FEWEST:
        return np.full((2, GRID), np.nan)
    low, centre, high = np.quantile(finite, [0.25, 0.5, 0.75])
    spread = 2 * (high - low)
    if spread <= 1e-13 * abs(centre):
        return np.full((2, GRID), np.nan)
    z = np.arcsinh((finite - centre) / spread)
    kept = z[np.abs(z) < TAIL]
    grid, heights, _ = array_stats.kde(kept, grid_len=GRID, bw="scott", custom_lims=_ends(kept))
    stretch = spread * np.cosh(grid)
    return np.array([centre + spread * np.sinh(grid), heights / stretch * kept.size / z.size])


def _ends(z: Array) -> list[float]:
    """Where a density ends: at once where draws crowd against an edge, or else after fading out."""
    least, low, high, most = np.quantile(z, [0, 0.1, 0.9, 1])
    fade = 2.5 * z.std() * z.size**-0.2  # some bandwidths
    return [least - fade * (low - least > CROWDED), most + fade * (most - high > CROWDED)]


def bulk(draws: Array, tail: float = 0.003) -> list[float]:
    """The ends of the range that is worth drawing. A heavy tail is cut short."""
    finite = draws[np.isfinite(draws)]
    if not finite.size:
        return []
    least, low, high, most = np.quantile(finite, [tail, 0.25, 0.75, 1 - tail])
    return [max(least, low - 4 * (high - low)), min(most, high + 4 * (high - low))]


def filled(ax: Axes, draws: Array, look: Look) -> float:
    """Draw a shaded density, or a line where the draws are all alike. Return its height."""
    x, height = density(draws)
    if np.isnan(x[0]):
        ax.plot([draws.flat[0]] * 2, [0, 1], transform=ax.get_xaxis_transform(), **look)
        return 0.0
    ax.fill_between(x, height, color=look["color"], alpha=0.18, linewidth=0)
    ax.plot(x, height, **look)
    return float(height.max())


def by_panel(values: Array, dims: Sequence[str]) -> xr.Dataset:
    """An array as ArviZ takes it. One of `dims` is "panel"."""
    coords = {dim: np.arange(size) for dim, size in zip(dims, values.shape, strict=True)}
    return xr.Dataset({"value": (dims, values)}, coords)


def collection(panels: Panels, data: xr.Dataset, **aesthetics: Any) -> Any:
    """What lets an ArviZ plot draw on `panels`. Left alone, it would open a pyplot figure."""
    axes = np.empty(len(panels.axes), dtype=object)
    axes[:] = panels.axes
    targets = by_panel(axes, ["panel"]).rename(value="plot")
    targets["figure"] = np.array(panels.figure, dtype=object)
    return PlotCollection(data, xr.DataTree(targets), backend="matplotlib", **aesthetics)
