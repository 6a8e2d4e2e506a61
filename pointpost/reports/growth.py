"""The report of `converge`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from pointpost.core.fit import SOUND
from pointpost.core.records import Growth, Ranks
from pointpost.reports import words
from pointpost.reports.digits import counted, plus_minus
from pointpost.reports.markup import plain
from pointpost.reports.names import cast, few, of_all
from pointpost.reports.page import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLED = 3  # parameters in the summary


def page(record: Growth, exhibits: words.Exhibits, frames: Iterable[tuple[str, "Figure"]]) -> Page:
    """Finding, estimates, errors, failures, and last the model."""
    run = record.run
    question = f"From how many rows of {plain(run.schema.source)} is the MAP enough?"
    made = words.opening(run, question, words.verdict(record.finding))
    words.show(made, exhibits, "measures")
    words.measures(made, record.finding, f" at n = {run.n:,}")
    if answers := _answers(record):
        made.text(f"Size by size, the MAP is {answers}.")

    if exhibits.keys() & {"estimates", "narrowing"}:
        made.section("As the data grows")
        words.show(made, exhibits, "estimates", "narrowing")
    if slides := list(frames):
        caption = (
            "**Drag the slider.** On the left the posterior closes in. On the right the axis "
            "follows it, to show where the modes lie within it. ⚠ marks a fit that is not `ok`."
        )
        made.slider("Rows of data", slides, caption)

    if exhibits.keys() & {"error", "gaps", "coverage"}:
        made.section("Errors and gaps")
        words.show(made, exhibits, "error", "gaps", "coverage")

    made.section("Summary")
    _, table, flagged, caption = summary(record)
    made.table(table, caption, flagged=flagged)
    if record.summary["n"].nunique() > 1:
        table, flagged = _rows(record, record.summary)
        made.table(table, "The same at every size", flagged=flagged, folded=True)
    failures(made, record)
    words.model(made, run)
    words.provenance(made, run)
    return made


def summary(record: Growth) -> tuple[str, pd.DataFrame, list[bool], str]:
    """For a notebook: the finding, a table, its flagged rows, and what to say beneath."""
    largest = record.summary["n"].max()
    caption = f"**At n = {largest:,}**"
    if record.run.truth is None:
        caption += ". Real data have no known truth, so there is no bias, error or coverage."
    else:
        caption += (
            ", ± the Monte Carlo error. Coverage is of 95% intervals: Wald for modes, central "
            "credible for posteriors." + of_all(TABLED, record.run.layout)
        )
    table, flagged = _rows(record, record.summary[record.summary["n"] == largest])
    return words.verdict(record.finding), table, flagged, caption


def failures(made: Page, record: Growth | Ranks) -> None:
    """Count the fits that are not `ok`, by estimator and verdict, with one reason for each."""
    fits = record.table.drop_duplicates(["estimator", "n", "replicate"])
    totals, roles = fits["estimator"].value_counts(), cast(record.methods)
    poor = fits[fits["status"] != "ok"]
    if poor.empty:
        made.text(f"Every fit is `ok`, of {counted(len(fits), 'fit')} in all.")
        return
    rows = [
        {
            "estimator": roles[str(name)].label,
            "verdict": status,
            "fits": f"{len(group):,} of {totals[str(name)]:,}",
            "at n": ", ".join(f"{n}" for n in sorted(group["n"].unique())),
            "the first one's reason": group["reason"].iloc[0],
        }
        for (name, status), group in poor.groupby(["estimator", "status"], sort=False)
    ]
    caption = "**Fits that are not `ok`.** None was drawn again."
    if isinstance(record, Growth):
        caption += " One on the boundary counts as a fit; the others are left out of the averages."
    made.table(pd.DataFrame(rows), caption, flagged=[row["verdict"] not in SOUND for row in rows])


def _rows(record: Growth, source: pd.DataFrame) -> tuple[pd.DataFrame, list[bool]]:
    layout, roles = record.run.layout, cast(record.methods)
    known = record.run.truth is not None
    labels = [layout.labels[i] for i in few(layout, record.finding, TABLED if known else 1)]
    source = source[source["parameter"].isin(labels)]
    source = source.sort_values(
        "parameter", key=lambda names: names.map(labels.index), kind="stable"
    )
    table = source[["parameter", "estimator", "n", "fits", "failed"]].reset_index(drop=True)
    table["estimator"] = [roles[name].label for name in source["estimator"]]
    if known:
        for column, title in [("bias", "bias"), ("rmse", "RMSE"), ("coverage", "coverage")]:
            table[title] = list(map(plus_minus, source[column], source[f"{column}_mcse"]))
    return table if known else table.drop(columns="parameter"), (source["failed"] > 0).tolist()


def _answers(record: Growth) -> str:
    """Such as "not enough at n = 10, 30; enough at n = 100"."""
    sizes = record.measures.drop_duplicates("n")
    return "; ".join(
        f"**{words.ANSWERS[str(answer)]}** at n = {', '.join(str(n) for n in group['n'])}"
        for answer, group in sizes.groupby("answer", sort=False)
    )
