"""Figures of a study's finding: from which size the MAP is enough, and by what measures."""

from pointpost.core.records import Growth
from pointpost.reports import style
from pointpost.reports.answers import MEASURES, QUESTIONS
from pointpost.reports.panels import Exhibit, Panels, size_axis, truth, window

MOST = 0.9  # of the data sets, for which the MAP must be enough


def shares(record: Growth) -> Exhibit | None:
    """For each question, the share of data sets for which the MAP is enough."""
    table = record.finding.shares.dropna(axis="columns", how="all")
    if table.empty:
        return None
    panels = _against_n(record, [QUESTIONS[str(question)][0] for question in table])
    for ax, (_, share) in zip(panels.axes, table.items(), strict=True):
        ax.axhspan(MOST, 1, color=style.RULE, alpha=0.55, linewidth=0)
        ax.axhline(MOST, **truth("nine in ten"))
        ax.plot(share.index, share, "o-", color=style.INK, markersize=5, linewidth=1.8)
        ax.set_ylim(-0.04, 1.04)
    caption = (
        "**For how many data sets is the MAP enough?** Each is judged alone. The answer at a size "
        "is “enough” when at least nine in ten are."
    )
    return panels.finish(caption, sizes_label(record), "share of data sets")


def measures(record: Growth) -> Exhibit | None:
    """The finding's measures, against their thresholds."""
    groups = list(record.measures.dropna(subset="value").groupby("measure", sort=False))
    if not groups:
        return None
    panels = _against_n(record, [MEASURES.get(str(key), (str(key),))[0] for key, _ in groups])
    for ax, (_, rows) in zip(panels.axes, groups, strict=True):
        value, error, threshold = rows["value"], rows["mcse"].fillna(0), rows["threshold"].max()
        low, high = window([0, 1.3 * threshold, *(value - error), *(value + error)])
        ax.axhspan(low, threshold, color=style.RULE, alpha=0.55, lw=0, label="below threshold")
        ax.vlines(rows["n"], value - error, value + error, color=style.INK, linewidth=1.3)
        ax.plot(rows["n"], value, "o-", color=style.INK, markersize=5, linewidth=1.8)
        ax.set_ylim(low, high)
    caption = (
        "**How the differences shrink.** Means over replicates, ± their Monte Carlo error. A mean "
        "in the grey may still hide data sets that are above it."
    )
    return panels.finish(caption, sizes_label(record))


def sizes_label(record: Growth) -> str:
    """What the horizontal axis counts."""
    return "rows of data, n" if record.run.by is None else "groups, n"


def _against_n(record: Growth, titles: list[str]) -> Panels:
    panels = Panels(titles)
    for ax in panels.axes:
        size_axis(ax, sorted(record.table["n"].unique().tolist()))
    return panels
