"""Any matplotlib figure, laid out for a phone: its panels in one column, at their own heights.

The artists are moved and then put back, so nothing is plotted twice and no layout engine runs.
Lengths are in inches, and a depth is measured down from the top of the figure.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

WIDTH = 5.0  # at 390 px a point is then a little more than a pixel
SMALLEST = 10  # points, of any text
EDGE, GAP = 0.08, 0.14  # around the figure, and between its rows
USUAL_LEFT = 0.7  # where the panels stand while their labels are measured
NARROWEST = 1.5  # of a panel, however long its labels are
THUMBNAIL = 1.3  # panels narrower than this, with no ticks, stay several abreast
GROWTH = 1.25  # at most, of a panel that keeps its shape
BAR = 0.15  # the thickness of a colour bar
COVERING = 0.7  # of a panel's width: a wider legend would hide the data, and moves above them
MOST_COLUMNS = 3  # of a legend
SLANT = 40  # degrees, of tick labels that would touch
TITLE_SIDES: Any = ("left", "center", "right")
LEGEND: Any = {"loc": "upper center", "frameon": False, "borderaxespad": 0, "columnspacing": 1}
NO_ENGINE: Any = {"figure.autolayout": False, "figure.constrained_layout.use": False}


def needs_stacking(figure: Figure) -> bool:
    """Subfigures have coordinates of their own, so such a figure only shrinks."""
    return bool(figure.axes) and not figure.subfigs and figure.get_figwidth() > WIDTH


@contextmanager
def stacked(figure: Figure) -> Iterator[None]:
    """Inside the block the figure, which has been drawn, is `WIDTH` wide."""
    with ExitStack() as undo:
        _Column(figure, undo).arrange()
        yield


@dataclass
class _Panel:
    """Axes with their twins, and any upright colour bars beside them."""

    axes: list[Axes]
    box: Bbox  # where it was
    bars: list[Axes] = field(default_factory=list)


class _Column:
    """Sets out a figure's parts from the top down, and notes in `undo` how to put each back."""

    def __init__(self, figure: Figure, undo: ExitStack) -> None:
        self.figure, self.undo = figure, undo
        self.renderer: Any = RendererAgg(1, 1, figure.dpi)
        self.depth = EDGE
        self.boxes: list[tuple[Axes, float, float, float, float]] = []  # left, depth, width, height
        self.captions: list[tuple[Text | Legend, float]] = []  # with their depths

    def arrange(self) -> None:
        figure, panels = self.figure, _panels(self.figure)
        self._release()
        texts = [text for text in figure.texts if text.get_visible() and text.get_text()]
        beneath = [text for text in texts if text.get_position()[1] < 0.5]
        for text in texts:
            if text not in beneath:
                self._add_text(text)
        for legend in list(figure.legends):
            self._add_legend(legend)
        if all(_is_thumbnail(panel) for panel in panels):
            self._add_thumbnails(panels)
        else:
            self._add_panels(panels)
        for text in beneath:
            self._add_text(text)
        self._place()

    def _release(self) -> None:
        """Take the figure from its layout engine, narrow it, and enlarge its small text."""
        figure = self.figure
        if (engine := figure.get_layout_engine()) is not None:
            self.undo.callback(figure.set_layout_engine, engine)
            with mpl.rc_context(NO_ENGINE):
                figure.set_layout_engine(None)
        for ax in figure.axes:
            self.undo.callback(ax.set_in_layout, ax.get_in_layout())  # `set_position` clears it
            self.undo.callback(ax.set_position, ax.get_position(original=True).frozen())
        self.undo.callback(figure.set_size_inches, tuple(figure.get_size_inches()), forward=False)
        figure.set_size_inches(WIDTH, figure.get_figheight(), forward=False)
        for text in figure.findobj(Text):
            if float(text.get_fontsize()) < SMALLEST:
                self._change(text, fontsize=SMALLEST)

    def _add_panels(self, panels: list[_Panel]) -> None:
        """All get the same left and right edges, so that their axes can be compared."""
        margins = np.array([self._margins(panel) for panel in panels])
        left, right = margins.max(axis=0) + EDGE
        beside = max(sum(map(self._bar_width, panel.bars)) for panel in panels)
        width = max(WIDTH - left - right - beside, NARROWEST)
        for panel in panels:
            main, height = panel.axes[0], panel.box.height
            if main.get_aspect() != "auto" and main.get_adjustable() == "box":
                height *= min(width / panel.box.width, GROWTH)
            for ax in panel.axes:
                self._move(ax, left, width, height)
                self._spread_ticks(ax)
                if (legend := ax.get_legend()) is not None and self._is_in_the_way(legend, ax):
                    self._add_legend(legend)
            above, below = np.max([self._overhang(ax) for ax in panel.axes], axis=0)
            self.depth += above
            self.boxes += [(ax, left, self.depth, width, height) for ax in panel.axes]
            edge = left + width + right
            for bar in panel.bars:
                self.boxes.append((bar, edge, self.depth, BAR, height))
                edge += self._bar_width(bar)
            self.depth += height + below + GAP

    def _add_thumbnails(self, panels: list[_Panel]) -> None:
        pitch = max(panel.box.width for panel in panels) + GAP
        abreast = int((WIDTH - GAP) / pitch)
        for start in range(0, len(panels), abreast):
            row = panels[start : start + abreast]
            above, below = np.max([self._overhang(panel.axes[0]) for panel in row], axis=0)
            for k, panel in enumerate(row):
                left = (WIDTH - abreast * pitch + GAP) / 2 + k * pitch
                box = (left, self.depth + above, panel.box.width, panel.box.height)
                self.boxes += [(ax, *box) for ax in panel.axes]
            self.depth += above + max(panel.box.height for panel in row) + below + GAP

    def _add_text(self, text: Text) -> None:
        self._change(text, position=(0.5, 0.5), rotation=0, wrap=True)
        self._change(text, horizontalalignment="center", verticalalignment="top")
        self.captions.append((text, self.depth))
        self.depth += self._extent(text).height + GAP

    def _add_legend(self, legend: Legend) -> None:
        """A copy, in as many columns as fit."""
        if not legend.get_visible() or not legend.get_texts():
            return
        self._change(legend, visible=False)
        size = float(legend.get_texts()[0].get_fontsize())
        longest = max(self._extent(text).width for text in legend.get_texts())
        handle = (legend.handlelength + legend.handletextpad + 1) * size / 72
        options: dict[str, Any] = {
            "title": legend.get_title().get_text() or None,
            "ncols": int(np.clip(WIDTH // (longest + handle), 1, MOST_COLUMNS)),
            "fontsize": size,
            "handlelength": legend.handlelength,
        }
        handles: Any = legend.legend_handles
        labels = [text.get_text() for text in legend.get_texts()]
        copy = self.figure.legend(handles, labels, **options, **LEGEND)
        self.undo.callback(copy.remove)
        self.captions.append((copy, self.depth))
        self.depth += self._extent(copy).height + EDGE

    def _place(self) -> None:
        total = self.depth
        self.figure.set_size_inches(WIDTH, total, forward=False)
        for ax, left, depth, width, height in self.boxes:
            bottom = 1 - (depth + height) / total
            ax.set_position((left / WIDTH, bottom, width / WIDTH, height / total))
        for caption, depth in self.captions:
            if isinstance(caption, Legend):
                caption.set_bbox_to_anchor((0.5, 1 - depth / total))
            else:
                caption.set_position((0.5, 1 - depth / total))

    def _margins(self, panel: _Panel) -> tuple[float, float]:
        """Give a panel the labels that it shared. Return the room they take, left and right."""
        left = right = 0.0
        self._label(panel.axes[0])
        for ax in panel.axes:
            self._move(ax, USUAL_LEFT, WIDTH - USUAL_LEFT - GAP, panel.box.height)
            parts: list[Artist] = [text for text in ax.texts if not text.get_clip_on()]
            if ax.axison:
                parts += [ax.yaxis, *_tick_labels(ax)]
            own, whole = self._extent(ax.patch), self._extent(ax.patch, *parts)
            left, right = max(left, own.x0 - whole.x0), max(right, whole.x1 - own.x1)
        return left, max(right, EDGE)

    def _label(self, ax: Axes) -> None:
        sides: list[tuple[Any, Any, str]] = [
            (ax.xaxis, ax.get_shared_x_axes(), "labelbottom"),
            (ax.yaxis, ax.get_shared_y_axes(), "labelleft"),
        ]
        for k, (axis, shared, side) in enumerate(sides):
            siblings = [(other.xaxis, other.yaxis)[k] for other in shared.get_siblings(ax)]
            self._change(axis.label, visible=True)
            if not axis.label.get_text():
                self._change(axis.label, text=max(other.label.get_text() for other in siblings))
            ticks = axis.majorTicks[0]
            if not ticks.label1.get_visible() and not ticks.label2.get_visible():
                self.undo.callback(partial(axis.set_tick_params, **{side: False}))
                axis.set_tick_params(**{side: True})

    def _overhang(self, ax: Axes) -> tuple[float, float]:
        """The room that titles and labels take, above and below. Long ones wrap."""
        titles = [t for t in ax.get_children() if isinstance(t, Text) and t not in ax.texts]
        for text in (*titles, ax.xaxis.label):
            self._change(text, wrap=True)
        parts: list[Artist] = [*titles, *(t for t in ax.texts if not t.get_clip_on())]
        own = self._extent(ax.patch)
        whole = self._extent(ax.patch, *parts, *([ax.xaxis] if ax.axison else []))
        return whole.y1 - own.y1, own.y0 - whole.y0

    def _spread_ticks(self, ax: Axes) -> None:
        """Where the labels along the bottom would touch, show fewer, or else slant them."""
        labels = _tick_labels(ax)
        boxes = sorted(map(self._extent, labels), key=lambda box: box.x0)
        if all(a.x1 + EDGE / 2 < b.x0 for a, b in pairwise(boxes)):
            return
        if isinstance(locator := ax.xaxis.get_major_locator(), MaxNLocator):
            self.undo.callback(ax.xaxis.set_major_locator, locator)
            ax.xaxis.set_major_locator(MaxNLocator(max(len(labels) // 2, 2), steps=[1, 2, 5, 10]))
        else:
            for label in labels:
                self._change(label, rotation=SLANT, horizontalalignment="right")

    def _is_in_the_way(self, legend: Legend, ax: Axes) -> bool:
        box, own = self._extent(legend), self._extent(ax.patch)
        is_inside = own.padded(EDGE).count_contains(box.corners()) == len(box.corners())
        return not is_inside or box.width > COVERING * own.width

    def _bar_width(self, bar: Axes) -> float:
        return BAR + GAP + self._extent(bar.patch, bar.yaxis).x1 - self._extent(bar.patch).x1

    def _move(self, ax: Axes, left: float, width: float, height: float) -> None:
        ax.set_position((left / WIDTH, 0, width / WIDTH, height / self.figure.get_figheight()))

    def _extent(self, *artists: Artist) -> Bbox:
        """The box around those that show. The first counts even if it does not."""
        first, *others = artists
        boxes = [first.get_window_extent(self.renderer)]
        boxes += filter(None, (a.get_tightbbox(self.renderer) for a in others if a.get_visible()))
        drawn = [box for box in boxes if np.isfinite(box.extents).all() and box.width > 0]
        return Bbox.union(drawn or boxes).transformed(self.figure.dpi_scale_trans.inverted())

    def _change(self, artist: Artist, **properties: Any) -> None:
        for name, value in properties.items():
            setter = getattr(artist, f"set_{name}")
            self.undo.callback(setter, getattr(artist, f"get_{name}")())
            setter(value)


def _panels(figure: Figure) -> list[_Panel]:
    """In the order in which they were made, or by column if only the top row has titles."""
    panels: list[_Panel] = []
    to_inches = figure.transFigure + figure.dpi_scale_trans.inverted()
    for ax in filter(Axes.get_visible, figure.axes):
        box = ax.get_position().transformed(to_inches)
        twin = next((p for p in panels if np.allclose(p.box.extents, box.extents)), None)
        if twin is not None:
            twin.axes.append(ax)
        elif panels and ax.get_label() == "<colorbar>" and box.height > box.width:
            min(reversed(panels), key=lambda p: abs(p.box.x1 - box.x0)).bars.append(ax)
        else:
            panels.append(_Panel([ax], box))
    top = max((panel.box.y0 for panel in panels), default=0)
    is_titled = [any(p.axes[0].get_title(side) for side in TITLE_SIDES) for p in panels]
    if not all(is_titled) and is_titled == [panel.box.y1 > top for panel in panels]:
        heads = [panel.box.x0 for panel in panels if panel.box.y1 > top]
        panels.sort(key=lambda panel: int(np.abs(np.subtract(heads, panel.box.x0)).argmin()))
    return panels


def _is_thumbnail(panel: _Panel) -> bool:
    ax = panel.axes[0]
    is_small = panel.box.width < THUMBNAIL and not panel.bars
    return is_small and not (ax.axison and len(ax.get_xticks()))


def _tick_labels(ax: Axes) -> list[Text]:
    """Those along the bottom that are in view."""
    low, high = sorted(ax.get_xlim())
    labels = ax.get_xticklabels() if ax.axison and ax.name == "rectilinear" else []
    return [
        label for label in labels if label.get_text() and low <= label.get_position()[0] <= high
    ]
