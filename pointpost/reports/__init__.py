"""Figures and pages, drawn from the record of a result alone. Nothing is fitted here.

Matplotlib and ArviZ are imported only when a figure is drawn.
"""

from typing import TYPE_CHECKING

from pointpost.core.records import Comparison, Growth, Ranks
from pointpost.reports import calibration, comparison, growth, markup, tabular
from pointpost.reports.page import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Page", "figures", "page", "summary_html"]

type Record = Comparison | Growth | Ranks

# Colours are inherited or translucent, to suit light and dark notebooks alike.
NOTEBOOK_STYLE = """<style>
.pointpost { max-width: 60em; overflow-x: auto; }
.pointpost td, .pointpost th { text-align: left; vertical-align: top; }
.pointpost .number { text-align: right; white-space: nowrap; }
.pointpost small { display: block; opacity: 0.7; }
.pointpost tr.flagged td { background: #e69f0033; }
</style>"""


def figures(record: Record) -> dict[str, "Figure"]:
    """The figures of the record's report, by name."""
    from pointpost.reports.exhibits import draw

    return {name: exhibit.figure for name, exhibit in draw(record).items()}


def page(record: Record) -> Page:
    """The record's report."""
    from pointpost.reports.exhibits import draw
    from pointpost.reports.style import styled
    from pointpost.reports.trends import Trends

    with styled():
        if isinstance(record, Comparison):
            return comparison.page(record, draw(record))
        if isinstance(record, Growth):
            return growth.page(record, draw(record), Trends(record).frames())
        return calibration.page(record, draw(record))


def summary_html(record: Record) -> str:
    """The finding and one table, with no figure, for display in a notebook."""
    if isinstance(record, Comparison):
        finding, table, flagged, below = comparison.summary(record)
    elif isinstance(record, Growth):
        finding, table, flagged, below = growth.summary(record)
    else:
        finding, table, flagged, below = calibration.summary(record)
    above = markup.block(f"#### {markup.plain(record.run.title)}\n\n{finding}")
    parts = above + tabular.table(table, flagged=flagged) + markup.block(below)
    # The classes keep a notebook's MathJax from reading a `$` in a name as a formula.
    return f'{NOTEBOOK_STYLE}<div class="pointpost tex2jax_ignore mathjax_ignore">{parts}</div>'
