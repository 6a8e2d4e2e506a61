"""Figures and pages, drawn from the record of a result alone. Nothing is fitted here.

Matplotlib and ArviZ are imported only when a figure is drawn.
"""

from typing import TYPE_CHECKING

from pointpost.core.records import Comparison, Growth, Ranks
from pointpost.reports import (
    answers,
    calibration,
    comparison,
    growth,
    markup,
    tabular,
    terminal,
    words,
)
from pointpost.reports.page import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Page", "figures", "page", "summary_html", "summary_text"]

type Record = Comparison | Growth | Ranks

# Colours are inherited or translucent, to suit light and dark notebooks alike.
NOTEBOOK_STYLE = """<style>
.pointpost { max-width: 60em; overflow-x: auto; }
.pointpost td, .pointpost th { text-align: left; vertical-align: top; padding: 0.25em 0.7em; }
.pointpost table { margin-block: 1em; border-collapse: collapse; }
.pointpost .number { text-align: right; white-space: nowrap; }
.pointpost small { display: block; opacity: 0.7; }
.pointpost tr.flagged td { background: #e69f0033; }
.pointpost .warning { padding: 0 0.8em; border-left: 4px solid #d55e00; background: #e69f0033; }
</style>"""


def figures(record: Record) -> dict[str, Figure]:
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
    """The finding and its tables, with no figure, for display in a notebook."""
    brief, notes = _summary(record), words.bullets(map(markup.plain, record.run.schema.notes))
    above = markup.block(f"#### {markup.plain(record.run.title)}\n\n{brief.finding}")
    below = markup.block(f"{brief.caption}\n\n{brief.latent}\n\n{brief.warnings}\n{notes}")
    if not isinstance(record, Ranks):
        finding = record.finding
        for warning in answers.warnings(finding):
            above += f'<div class="warning">{markup.block(warning)}</div>'
        above += markup.block(answers.listed(finding))
        if len(parameters := answers.parameters(finding)):
            above += tabular.table(parameters, flagged=answers.failing(parameters))
        if len(tallies := answers.tallies(finding)):
            above += markup.block(answers.TALLIES) + tabular.table(tallies)
        if len(measures := answers.measured(finding)):
            table = tabular.table(measures, flagged=measures["matters"])
            folded = f"<details><summary>The measures</summary>{table}</details>"
            above += folded if finding.answers else table
    parts = above + tabular.table(brief.table, flagged=brief.flagged) + below
    # The classes keep a notebook's MathJax from reading a `$` in a name as a formula.
    return f'{NOTEBOOK_STYLE}<div class="pointpost tex2jax_ignore mathjax_ignore">{parts}</div>'


def summary_text(record: Record) -> str:
    """The same as plain text, for a terminal."""
    brief, run = _summary(record), record.run
    parts = [terminal.paragraphs(brief.finding)]
    if not isinstance(record, Ranks):
        finding = record.finding
        parts += map(terminal.paragraphs, [*answers.warnings(finding), answers.listed(finding)])
        parts.append(terminal.table(answers.parameters(finding)))
        if finding.tallies:
            parts += [
                terminal.paragraphs(answers.TALLIES),
                terminal.table(answers.tallies(finding)),
            ]
        parts.append(terminal.table(answers.measured(finding)))
    if isinstance(record, Comparison):
        parts += comparison.printed(record)
    else:
        parts += [terminal.table(brief.table), terminal.paragraphs(brief.caption)]
    notes = words.bullets(map(markup.plain, run.schema.notes))
    parts += map(terminal.paragraphs, [brief.latent, brief.warnings, notes])
    return "\n\n".join(filter(None, parts))


def _summary(record: Record) -> words.Summary:
    if isinstance(record, Comparison):
        return comparison.summary(record)
    return growth.summary(record) if isinstance(record, Growth) else calibration.summary(record)
