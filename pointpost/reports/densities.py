"""Densities of draws, and ArviZ's plots on our own axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from arviz_plots import PlotCollection
from arviz_stats.base import array_stats
from matplotlib.axes import Axes

from pointpost.common.arrays import Array
from pointpost.core.distribution_functions import DistributionFunction
from pointpost.core.fit import Fit
from pointpost.reports.panels import Panels
from pointpost.reports.style import Look

GRID = 128
SMOOTHER = 1.2  # times Scott's bandwidth, which leaves bumps in a chain's correlated draws
SHARPER = 0.7  # the same for data, whose clusters a predictive check must not blur
NORMAL_IQR = 1.349  # in standard deviations
FEWEST = 5  # draws that a density can be made from
TAIL = 6.0  # on the scale of `density`: about 400 interquartile ranges
CROWDED = 0.4  # the span of the first 4% of draws over that of the next 16%: 0.25 at a level edge


def density(draws: Array, like: Array | None = None) -> Array:
    """(2, GRID): places and heights of ArviZ's kernel estimate. NaN where there is no spread.

    It is made on the scale z = asinh((x − median) / spread), which is nearly linear over the bulk
    and logarithmic in the tails. So neither the units nor a few wild draws matter. A small sample
    can take that scale, and the edges of its support, from a larger one that it is `like`.
    """
    finite = draws[np.isfinite(draws)].astype(float)
    guide = finite if like is None else like[np.isfinite(like)]
    if finite.size < FEWEST or not np.ptp(finite):
        return np.full((2, GRID), np.nan)
    low, centre, high = np.quantile(guide, [0.25, 0.5, 0.75])
    spread = 2 * (high - low)
    if spread <= 1e-13 * abs(centre):
        return np.full((2, GRID), np.nan)

    def scaled(x: Array) -> Array:
        z = np.arcsinh((x - centre) / spread)
        return np.asarray(z[np.abs(z) < TAIL])

    z = scaled(finite)
    if z.size < FEWEST or not np.ptp(z):
        return np.full((2, GRID), np.nan)
    fade = 2.5 * z.std() * z.size**-0.2  # some bandwidths
    whole = scaled(guide)
    at_edge = [_crowded(whole), _crowded(-whole)]
    if like is not None:  # sets that follow the same predictors crowd anywhere: only 0 is an edge
        at_edge = [at_edge[0] and 0 <= guide.min() < 0.1 * centre, False]
    ends = [whole.min() - fade * (not at_edge[0]), whole.max() + fade * (not at_edge[1])]
    # Heavy tails inflate the standard deviation, from which Scott's rule takes its bandwidth.
    core = np.ptp(np.quantile(z, [0.25, 0.75])) / NORMAL_IQR
    factor = SMOOTHER * np.clip(core / z.std(), 0.5, 1) if like is None else SHARPER
    grid, heights, _ = array_stats.kde(
        z, grid_len=GRID, bw="scott", bw_fct=factor, custom_lims=ends
    )
    x, stretch = centre + spread * np.sinh(grid), spread * np.cosh(grid)
    if guide.min() >= 0:  # the fading must not reach a negative variance, or a probability above 1
        x = x.clip(0, 1 if guide.max() <= 1 else None)
    return np.array([x, heights / stretch * z.size / finite.size])


def marginal(draws: Array, exact: DistributionFunction | None) -> Array:
    """As `density`, but from the distribution function where that is known."""
    if exact is None:
        return density(draws)
    x, heights = exact.density
    kept = np.linspace(0, len(x) - 1, GRID).round().astype(int)
    is_sound = np.isfinite(heights[kept]).all() and (heights[kept] > 0).all()
    return np.array([x[kept], heights[kept]]) if is_sound else density(draws)


def of_fit(fit: Fit, entry: int) -> Array:
    """The `marginal` of one entry of a fit that has draws."""
    exact = DistributionFunction.of(fit.exact_cdf, entry)
    return marginal(np.asarray(fit.draws)[..., entry], exact)


def _crowded(z: Array) -> bool:
    """Whether the lowest draws press against an edge, and do not thin out as a tail does."""
    least, near, far = np.quantile(z, [0, 0.04, 0.2])
    return bool(near - least <= CROWDED * (far - near))


def bulk(draws: Array, tail: float = 0.003) -> list[float]:
    """The ends of the range that is worth drawing. A heavy tail is cut short."""
    finite = draws[np.isfinite(draws)]
    if not finite.size:
        return []
    least, low, high, most = np.quantile(finite, [tail, 0.25, 0.75, 1 - tail])
    return [max(least, low - 4 * (high - low)), min(most, high + 4 * (high - low))]


def filled(ax: Axes, draws: Array, look: Look, exact: DistributionFunction | None = None) -> float:
    """Draw a shaded density, or a line where the draws are all alike. Return its height."""
    x, height = marginal(draws, exact)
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
