"""The grid of panels behind every report figure.

Margins are estimated from the lengths of the labels. Matplotlib's layout engines measure them
instead, which draws each figure twice and would double the time that a page takes.
"""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, Formatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy

from pointpost.common.arrays import Array
from pointpost.common.digits import number, to_place
from pointpost.reports import style
from pointpost.reports.names import Role
from pointpost.reports.style import Look

CHARACTER = 0.092  # inches, of 11-point text
BOLD_CHARACTER = 0.118  # of a title
TICK = 0.15  # inches, from an axis to its tick labels
LINE = 0.26  # inches, of a row of the legend
RING: Look = {"color": style.INK, "marker": "o", "fillstyle": "none", "ms": 13, "ls": "none"}
REACH = 1.0  # widths of a window that it may grow on each side, to take in an estimate


@dataclass(frozen=True)
class Exhibit:
    """A figure with its caption, in Markdown."""

    figure: Figure
    caption: str


class Panels:
    """`count` titled axes in rows of up to three. Draw on `axes`, then call `finish`."""

    def __init__(self, titles: Sequence[str], height: float | None = None) -> None:
        count = len(titles)
        self.columns = 2 if count == 4 else min(count, 3)
        self.rows = math.ceil(count / self.columns)
        self.width = {1: 7.8, 2: 8.6, 3: 10.4}[self.columns]
        self.height = height or (3.0 if count == 1 else 2.2 if self.rows == 1 else 1.7)
        self.figure = style.StyledFigure()
        self.axes: list[Axes] = [self.figure.add_axes((0, 0, 1, 1)) for _ in titles]
        self.titles = titles
        for ax in self.axes:
            for axis in (ax.xaxis, ax.yaxis):
                axis.set_major_locator(MaxNLocator(int(self.height) + 3, steps=[1, 2, 5, 10]))
                axis.set_major_formatter(PlainTicks())

    def finish(self, caption: str, x: str = "", y: str = "") -> Exhibit:
        """Label the outer axes, place the panels, and put one legend above them."""
        for i, ax in enumerate(self.axes):
            # An inner panel's labels are hidden until the panels are stacked.
            if x:
                is_outer = i + self.columns >= len(self.axes)
                ax.set_xlabel(style.literal(x, 90 // self.columns), visible=is_outer)
            if y:
                ax.set_ylabel(
                    style.literal(y, int(self.height * 12)), visible=i % self.columns == 0
                )
        ticks = [  # the room that each column's tick labels take
            max(_tick_room(ax) if _shows_ticks(ax) else TICK for ax in self.axes[i :: self.columns])
            for i in range(self.columns)
        ]
        label = 0.3 * any(ax.get_ylabel() for ax in self.axes)
        inner = 0.3 * any(ax.get_ylabel() and not y for ax in self.axes[1 : self.columns])
        overhang = max(_longest_tick(ax.xaxis) for ax in self.axes) * CHARACTER / 2 + 0.05
        left, right = max(ticks[0] + label + 0.1, overhang), max(0.25, overhang)
        gap = max(max(ticks[1:], default=0) + inner + 0.25, min(2 * overhang, 0.7))
        width = (self.width - left - right - gap * (self.columns - 1)) / self.columns
        pitch = self._titles(width + 0.2) + self.height + 0.4
        below = 0.25 * any(ax.get_xlabel() for ax in self.axes)
        total = self._legend() + self.rows * pitch + below
        self.figure.set_size_inches(self.width, total)
        for i, ax in enumerate(self.axes):
            row, column = divmod(i, self.columns)
            corner = (left + column * (width + gap), below + 0.4 + (self.rows - 1 - row) * pitch)
            box = np.array([corner, (width, self.height)]) / (self.width, total)
            ax.set_position(tuple(box.ravel()))
            ax.xaxis.set_label_coords(0.5, -0.34 / self.height)
            beside = max(ticks[column], _tick_room(ax)) + 0.04
            ax.yaxis.set_label_coords(0, 0.5, offset_copy(ax.transAxes, self.figure, x=-beside))
            _thin_ticks(ax, width)
        return Exhibit(self.figure, caption)

    def _titles(self, width: float) -> float:
        """Add the titles, on two small lines if one is too long. Return their height in inches."""
        long = max(map(len, self.titles)) * BOLD_CHARACTER > width
        size = 10.5 if long else 13
        room = max(int(width / BOLD_CHARACTER * 13 / size), 8)
        tallest = 0
        for ax, title in zip(self.axes, self.titles, strict=True):
            first, *rest = textwrap.wrap(title, room) or [""]
            parts = filter(None, [first, title[len(first) :].strip() if rest else ""])
            lines = [style.literal(part, room) for part in parts]
            ax.set_title("\n".join(lines), y=1, size=size)  # a given y is not searched for
            tallest = max(tallest, len(lines))
        return 0.15 + 0.22 * tallest

    def _legend(self) -> float:
        """Add the legend, and return its height in inches."""
        entries: dict[str, Any] = {}
        for ax in self.axes:
            handles, labels = ax.get_legend_handles_labels()
            entries = entries | dict(zip(labels, handles, strict=True))
        if not entries:
            return 0
        lengths = [len(text) * CHARACTER + 0.7 for text in entries]
        for rows in range(1, len(entries) + 1):
            columns = math.ceil(len(entries) / rows)
            if sum(max(part) for part in np.array_split(lengths, columns)) < self.width:
                break
        self.figure.legend(
            entries.values(), entries, loc="upper center", ncols=columns, columnspacing=1.3
        )
        return rows * LINE + 0.12


class PlainTicks(Formatter):
    """Tick labels that can be read alone, with no offset or factor in a corner."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return number(x)

    def format_ticks(self, values: Any) -> list[str]:
        steps = np.abs(np.diff(values))
        if len(steps) and steps.min() > 0 and np.allclose(steps, steps[0], rtol=0.01, atol=0):
            place = math.floor(math.log10(steps[0] * 1.01))
            return [to_place(value, place) for value in values]
        return [_shortest(value) for value in values]


def line(role: Role, **changes: Any) -> Look:
    """Keywords for a role's line, with its entry in the legend."""
    known = role.estimator if role.estimator in style.LOOKS else "data"
    own = {"color": style.class_colour(role.repeat + 1)} if role.repeat else {}
    return style.style(known) | own | {"label": style.literal(role.label, 30) + role.flag} | changes


def points(role: Role) -> Look:
    """Keywords for a role's markers, with its entry in the legend."""
    known = role.estimator if role.estimator in style.LOOKS else "data"
    return line(role) | style.marker(known) | {"color": line(role)["color"]}


def joined(role: Role, **changes: Any) -> Look:
    """Keywords for markers on a line."""
    return points(role) | line(role) | {"markersize": 5.5, "linewidth": 1.8} | changes


def truth(label: str = "truth") -> Look:
    """Keywords for the line that the estimates aim at."""
    return style.style("truth") | {"label": label, "linewidth": 1.3, "zorder": 1.5}


def window(core: Iterable[float], wanted: Iterable[float] = ()) -> tuple[float, float]:
    """Limits that hold all of `core`, and as much of `wanted` as is near it."""
    extra = [value for value in wanted if math.isfinite(value)]
    held = [value for value in core if math.isfinite(value)] or extra or [0.0]
    low, high = min(held), max(held)
    spread = high - low if high - low > 1e-12 * abs(high) else abs(high) or 1.0
    held += [value for value in extra if low - REACH * spread <= value <= high + REACH * spread]
    margin = 0.06 * max(spread, max(held) - min(held))
    return min(held) - margin, max(held) + margin


def mark(ax: Axes, value: float, look: Look, level: float = 0.9) -> None:
    """A vertical line at `value`. Outside the limits, an arrow at the edge says where it is."""
    low, high = ax.get_xlim()
    if low <= value <= high:
        ax.plot([value, value], [0, 1], transform=ax.get_xaxis_transform(), **look)
    elif math.isfinite(value):
        ax.plot([], [], **look)  # for the legend
        beyond(ax, value, level, look["color"])


def beyond(ax: Axes, value: float, level: float, colour: str) -> None:
    """Write an off-scale value at the nearer edge, at a height from 0 to 1."""
    left = value < ax.get_xlim()[0]
    text = f"◀ {number(value, 3)}" if left else f"{number(value, 3)} ▶"
    place: Look = {"ha": "left" if left else "right", "va": "center", "transform": ax.transAxes}
    paper = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    ax.text(0.01 if left else 0.99, level, text, place, color=colour, size=10, bbox=paper)


def named_rows(ax: Axes, labels: list[str], labelled: bool = True) -> None:
    """A vertical axis of ruled rows, the first on top."""
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.set_yticks(range(len(labels)), labels)
    ax.tick_params(axis="y", labelleft=labelled, length=0, labelcolor=style.INK)
    ax.spines["left"].set_visible(False)
    ax.hlines(
        np.arange(len(labels) - 1) + 0.5, *ax.get_xlim(), color=style.RULE, linewidth=0.6, zorder=0
    )


def bars(ax: Axes, values: Array, rows: Array, look: Look) -> None:
    """Estimates with their intervals, from columns of `Fit.values`."""
    (low, high), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    estimate, _, lower, upper = values
    ends = np.clip([lower, upper, np.full(len(rows), np.nan)], low, high).T.ravel()
    ax.plot(ends, rows.repeat(3), color=look["color"], solid_capstyle="butt")
    inside = (low <= estimate) & (estimate <= high)
    ax.plot(estimate[inside], rows[inside], **look)
    for k in np.flatnonzero(~inside & ~np.isnan(estimate)):
        beyond(ax, estimate[k], (rows[k] - bottom) / (top - bottom), look["color"])


def no_heights(ax: Axes) -> None:
    """Drop the vertical axis of a density, whose numbers say little."""
    ax.yaxis.set_major_locator(NullLocator())
    ax.spines["left"].set_visible(False)


def size_axis(ax: Axes, sizes: Sequence[int]) -> None:
    """A logarithmic horizontal axis that is labelled at the sample sizes."""
    ax.set_xscale("log")
    ax.set_xlim(min(sizes) / 1.3, max(sizes) * 1.3)
    ax.xaxis.set_major_locator(FixedLocator(sizes))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(PlainTicks())


def log_heights(ax: Axes, values: Array, beneath: float) -> None:
    """A logarithmic vertical axis around positive `values`, with a share left free `beneath`."""
    low, high = values.min() / 1.2, values.max() * 1.3
    low /= (high / low) ** beneath
    ax.set_ylim(low, high)
    ax.set_yscale("log")
    steps = (1,) if high > 200 * low else (1, 3) if high > 15 * low else (1, 2, 5)
    ax.yaxis.set_major_locator(LogLocator(subs=steps, numticks=6))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter(PlainTicks())


def _shortest(value: float) -> str:
    texts = (number(value, digits) for digits in range(1, 7) if _needs(value, digits))
    return next(texts, number(value))


def _needs(value: float, digits: int) -> bool:
    return math.isclose(float(f"{value:.{digits}g}"), value)


def _shows_ticks(ax: Axes) -> bool:
    return bool(ax.yaxis.majorTicks[0].label1.get_visible())


def _tick_room(ax: Axes) -> float:
    return _longest_tick(ax.yaxis) * CHARACTER + TICK


def _longest_tick(axis: Any) -> int:
    low, high = sorted(axis.get_view_interval())
    places = axis.get_majorticklocs()
    texts = axis.get_major_formatter().format_ticks(places)
    return max((len(t) for t, p in zip(texts, places, strict=True) if low <= p <= high), default=0)


def _thin_ticks(ax: Axes, width: float) -> None:
    """Keep only as many labels along the bottom as fit in `width` inches."""
    room = max(int(width / (_longest_tick(ax.xaxis) * CHARACTER + 0.2)), 1)
    locator = ax.xaxis.get_major_locator()
    if isinstance(locator, MaxNLocator):
        locator.set_params(nbins=min(room, int(width * 1.3) + 2), min_n_ticks=min(room, 2))
    elif isinstance(locator, FixedLocator) and ax.get_xscale() == "log":
        sizes = list(locator())
        ax.xaxis.set_major_locator(FixedLocator(sizes[:: math.ceil(len(sizes) / room)]))
