"""The look of every figure: one colour and line style an estimator, legible on a projector.

Nothing here uses pyplot, or leaves a change in matplotlib's settings.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.patches import Ellipse
from numpy.typing import ArrayLike

from pointpost.common.errors import unknown
from pointpost.estimators import DASHED, REGISTRY
from pointpost.reports.names import label

__all__ = ["class_colour", "colour", "ellipse", "figure", "label", "literal", "marker", "style"]

type Look = dict[str, Any]  # keywords for matplotlib

INK, SOFT, RULE = "#1c2430", "#525d6b", "#d9dee5"
LOOKS: dict[str, tuple[str, Any, str]] = {name: entry.look for name, entry in REGISTRY.items()}
LOOKS |= {
    "truth": ("#000000", (0, (8, 2)), "*"),
    "prior": ("#8A929C", DASHED, "o"),
    "data": (SOFT, "solid", "o"),
}
LOOKS |= {"likelihood": LOOKS["mle"], "posterior": LOOKS["nuts"]}

# Paul Tol's colours, so that a class is not taken for an estimator.
CLASS_COLOURS = (
    *("#4477AA", "#EE7733", "#AA3377", "#44AA99", "#CCBB44"),
    *("#332288", "#88CCEE", "#CC3311", "#117733", "#999999"),
)

# Tried in turn, where installed, for characters that matplotlib's own font lacks.
FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
    *("PingFang SC", "Hiragino Sans", "Arial Unicode MS", "Nirmala UI", "Noto Sans Devanagari"),
    *("Noto Sans Thai", "Leelawadee UI"),
)

SETTINGS: dict[str, Any] = {
    "font.size": 12,
    "text.usetex": False,
    "text.parse_math": True,
    "figure.facecolor": "white",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.facecolor": "white",
    "axes.grid": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 13,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.labelsize": 12,
    "axes.prop_cycle": mpl.rcsetup.cycler(color=CLASS_COLOURS),
    "grid.color": RULE,
    "lines.linewidth": 2.2,
    "legend.frameon": False,
    "legend.handlelength": 2.4,
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 11),
    **dict.fromkeys(["text.color", "axes.labelcolor"], INK),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], SOFT),
}


def style(estimator: str) -> Look:
    """Keywords for a line: `ax.plot(x, y, **style("map"))`.

    Beside the estimators there are "truth", "prior", "likelihood", "posterior" and "data".
    """
    return {"color": colour(estimator), "linestyle": _look(estimator)[1]}


def marker(estimator: str) -> Look:
    """Keywords for points: `ax.plot(x, y, **marker("map"))`."""
    shape = _look(estimator)[2]
    size = 12 if shape == "*" else 7
    return {"color": colour(estimator), "marker": shape, "markersize": size, "linestyle": "none"}


def colour(estimator: str) -> str:
    """The colour alone, for bands and bars."""
    return _look(estimator)[0]


def class_colour(position: int) -> str:
    """The colour of a class, a component or a chain. They repeat after ten."""
    return CLASS_COLOURS[position % len(CLASS_COLOURS)]


def literal(text: object, most: int = 40) -> str:
    """A name from data, to be shown as it is in a figure. Past `most` it loses its middle."""
    shown = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
    if len(shown) > most:
        shown = f"{shown[: most - most // 3 - 1]}…{shown[-(most // 3) :]}"
    # A legend skips labels that start with an underscore, so a space of no width goes first.
    return ("\u200b" if shown.startswith("_") else "") + shown.replace("$", r"\$")


def ellipse(ax: Axes, mean: ArrayLike, cov: ArrayLike, sds: float = 2, **look: Any) -> Ellipse:
    """Draw the points at a Mahalanobis distance of `sds` from a two-dimensional Gaussian's mean."""
    variances, directions = np.linalg.eigh(np.asarray(cov, dtype=float))
    width, height = 2 * sds * np.sqrt(variances.clip(0))
    angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
    x, y = np.asarray(mean, dtype=float)
    patch = Ellipse((x, y), width, height, angle=angle, **{"fill": False, "linewidth": 2} | look)
    ax.add_patch(patch)
    return patch


def figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A styled figure and its axes, like `plt.subplots`. `size` is in inches.

    Other options go to `Figure.subplots`: `sharex`, `width_ratios`, `subplot_kw` and so on.
    """
    width, height = {1: (7.6, 4.2), 2: (8.6, 3.6)}.get(columns, (10.4, 3.3))
    if rows > 1:
        height = 2.9 * rows
    options.setdefault("subplot_kw", {"axes_class": StyledAxes})
    with styled():
        made = StyledFigure(figsize=size or (width, height), layout="constrained")
        return made, made.subplots(rows, columns, **options)


@contextmanager
def styled() -> Iterator[None]:
    """Apply the style to all that matplotlib makes inside the block."""
    with mpl.rc_context(_settings()):
        yield


def _in_style(method: Callable[..., Any]) -> Any:
    @wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        with styled():
            return method(*args, **kwargs)

    return call


class StyledAxes(Axes):
    """Axes that keep the style. These methods read matplotlib's settings each time they run."""

    plot = _in_style(Axes.plot)
    axhline = _in_style(Axes.axhline)
    axvline = _in_style(Axes.axvline)
    text = _in_style(Axes.text)
    annotate = _in_style(Axes.annotate)
    legend = _in_style(Axes.legend)
    set_title = _in_style(Axes.set_title)
    clear = _in_style(Axes.clear)


class StyledFigure(Figure):
    """A figure that keeps the style, and shows itself in a notebook without pyplot."""

    draw = _in_style(Figure.draw)
    legend = _in_style(Figure.legend)
    colorbar = _in_style(Figure.colorbar)
    suptitle = _in_style(Figure.suptitle)

    def _repr_svg_(self) -> str:
        from pointpost.reports.pictures import svg

        return svg(self).decode()


@cache
def _settings() -> Any:
    installed = {font.name for font in fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed)]
    return SETTINGS | {"font.family": fonts}


def _look(estimator: str) -> tuple[str, Any, str]:
    if estimator not in LOOKS:
        raise unknown("style", estimator, LOOKS)
    return LOOKS[estimator]
