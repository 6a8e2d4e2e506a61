"""The report of `converge`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from pointpost.common.digits import BLANK, counted, plus_minus, within
from pointpost.core.fit import SOUND
from pointpost.core.records import Growth, Ranks
from pointpost.reports import answers, shared, words
from pointpost.reports.effects import effect_labels
from pointpost.reports.markup import plain
from pointpost.reports.names import cast, few, leading, of_all
from pointpost.reports.page import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLED, FOLDED = 3, 10  # parameters in the summary, and effects beneath it
FEW_ESTIMATORS = 4
FIT = ["estimator", "n", "replicate"]  # the columns that tell one fit from another


def page(record: Growth, exhibits: words.Exhibits, frames: Iterable[tuple[str, Figure]]) -> Page:
    """Finding, estimates, errors, failures, and last the model."""
    run = record.run
    question = f"From how many {words.unit(run)}s of {plain(run.schema.source)} is the MAP enough?"
    made = words.opening(run, question, record.finding)
    if about := f"{words.sizes(run)} {_latent(record)}".strip():
        made.text(about)
    words.show(made, exhibits, "shares")
    if record.finding.tallies:
        made.table(answers.tallies(record.finding), answers.TALLIES)
    elif by_size := _answers(record):
        made.text(f"Size by size, the MAP is {by_size}.")
    words.show(made, exhibits, "measures")
    answers.measures(made, record.finding, f" at {_size(record, run.n)}")

    if exhibits.keys() & {"estimates", "narrowing"}:
        made.section("As the data grows")
        words.show(made, exhibits, "estimates", "narrowing")
    if slides := list(frames):
        caption = (
            "**One size at a time.** On a fixed axis the posterior closes in. The other axis "
            "follows it, to show where the modes lie within it. ⚠ marks a fit that is not `ok`."
        )
        made.slider("Rows of data" if run.by is None else "Groups", slides, caption)

    if exhibits.keys() & {"error", "gaps", "coverage"}:
        made.section("Errors and gaps")
        words.show(made, exhibits, "error", "gaps", "coverage")

    made.section("Summary")
    _, table, flagged, caption, *_ = summary(record)
    made.table(table, caption, flagged=flagged)
    if shared.note(record):
        rows = record.summary[record.summary["n"] == record.summary["n"].max()]
        more = rows["fits"] + rows["failed"] > record.shared_replicates
        precise = _rows(record, rows[more & rows["estimator"].isin(_compared(record))])
        if len(precise) and run.truth is not None:
            title = "**More precisely**, for the estimators that have more replicates."
            made.table(precise, title, flagged=precise["failed"] > 0)
    every = _rows(record, record.summary)
    if len(every) > len(table) or shared.note(record):
        title = "The same for every estimator and size, each on all of its own replicates"
        made.table(every, title, flagged=every["failed"] > 0, folded=True)
    _effects(made, record)
    failures(made, record)
    words.model(made, run)
    words.provenance(made, run)
    return made


def summary(record: Growth) -> words.Summary:
    """The finding, and one MLE, one MAP and one posterior at the largest size."""
    largest = record.summary["n"].max()
    caption = f"**At {_size(record, largest)}**"
    if record.run.truth is None:
        caption += ". Real data have no known truth, so there is no bias, error or coverage."
    else:
        has_profile = any(method.estimator == "profile" for method in record.methods.values())
        profile = "likelihood-ratio for the profile, " if has_profile else ""
        caption += (
            f", ± the Monte Carlo error. Coverage is of 95% intervals: Wald for modes, {profile}"
            "central credible for posteriors." + of_all(TABLED, record.run.layout)
        )
    caption += shared.note(record)
    rows = shared.summary(record)
    rows = rows[rows["n"] == largest]
    table = _rows(record, rows[rows["estimator"].isin(_compared(record))])
    doubts = [
        f"**{plain(row['estimator'])}**: `{row['verdict']}` in {row['fits']} fits, "
        f"at n = {row['at n']}."
        for row in _not_ok(record)
    ]
    flagged = (table["failed"] > 0).tolist()
    finding = words.verdict(record.finding)
    return words.Summary(finding, table, flagged, caption, words.bullets(doubts), _latent(record))


def failures(made: Page, record: Growth | Ranks) -> None:
    """Count the fits that are not `ok`."""
    if not (rows := _not_ok(record)):
        count = len(record.table.drop_duplicates(FIT))
        made.text(f"Every fit is `ok`, of {counted(count, 'fit')} in all.")
        return
    caption = "**Fits that are not `ok`.** None was drawn again."
    if isinstance(record, Growth):
        caption += " One on the boundary counts as a fit; the others are left out of the averages."
    else:
        caption += " Those that have draws are ranked like the rest."
    made.table(pd.DataFrame(rows), caption, flagged=[row["verdict"] not in SOUND for row in rows])


def _effects(made: Page, record: Growth) -> None:
    """Folded. A study that draws new groups has none to follow from size to size."""
    rows = shared.summary(record)
    rows = rows[rows["n"] == record.run.n]
    rows, reported = rows[rows["estimator"].isin(_compared(record))], set(rows["parameter"])
    if labels := [label for label in effect_labels(record.run.layout) if label in reported]:
        table = _rows(record, rows, labels[:FOLDED])
        title = "The same for the groups' effects"
        if len(labels) > FOLDED:
            title += f": the first {FOLDED} of {len(labels):,}"
        made.table(table, title, flagged=table["failed"] > 0, folded=True)


def _size(record: Growth, n: int) -> str:
    return f"n = {n:,}" if record.run.by is None else f"n = {counted(n, 'group')}"


def _latent(record: Growth) -> str:
    applied = record.table.loc[record.table["status"] != "not-applicable", "estimator"].unique()
    roles = cast(record.methods)
    return words.latent(record.run, (roles[name].estimator for name in applied))


def _not_ok(record: Growth | Ranks) -> list[dict[str, str]]:
    """By estimator and verdict, with one reason for each."""
    fits = record.table.drop_duplicates(FIT)
    totals, roles = fits["estimator"].value_counts(), cast(record.methods)
    groups = fits[fits["status"] != "ok"].groupby(["estimator", "status"], sort=False)
    return [
        {
            "estimator": roles[str(name)].label,
            "verdict": str(status),
            "fits": f"{len(group):,} of {totals[str(name)]:,}",
            "at n": ", ".join(f"{n}" for n in sorted(group["n"].unique())),
            "the first one's reason": group["reason"].iloc[0],
        }
        for (name, status), group in groups
    ]


def _compared(record: Growth) -> list[str]:
    """Of many estimators, the three answers', the profile, and any that the user named."""
    roles = cast(record.methods).values()
    leads = [*leading(roles, record.posterior).values()]
    leads += [role for role in roles if role.estimator == "profile"]
    many = len(roles) > FEW_ESTIMATORS
    return [r.name for r in roles if not many or r in leads or r.name != r.estimator]


def _rows(record: Growth, source: pd.DataFrame, labels: list[str] | None = None) -> pd.DataFrame:
    """For `labels`, or else for the few leading parameters."""
    layout, roles = record.run.layout, cast(record.methods)
    known = record.run.truth is not None
    labels = labels or [layout.labels[i] for i in few(layout, record.finding, TABLED)]
    source = source[source["parameter"].isin(labels)]
    source = source.sort_values(
        "parameter", key=lambda names: names.map(labels.index), kind="stable"
    )
    table = source[["parameter", "estimator", "n", "fits", "failed"]].reset_index(drop=True)
    table["estimator"] = [roles[name].label for name in source["estimator"]]
    if known:
        for column, title in [("bias", "bias"), ("rmse", "RMSE"), ("coverage", "coverage")]:
            table[title] = list(
                map(plus_minus, source[column], source[f"{column}_mcse"], strict=True)
            )
    else:
        first = record.table[(record.table["n"] == record.run.n) & (record.table["replicate"] == 0)]
        sd = first.groupby("parameter")["sd"].median()
        table["fit to all rows"] = [
            within(record.full_fit[name][layout.labels.index(label)], sd[label] / 10)
            if name in record.full_fit
            else BLANK
            for name, label in zip(source["estimator"], source["parameter"], strict=True)
        ]
    return table


def _answers(record: Growth) -> str:
    """Such as "not enough at n = 10, 30; enough at n = 100"."""
    sizes = record.measures.drop_duplicates("n")
    return "; ".join(
        f"**{str(answer).replace('-', ' ')}** at n = {', '.join(str(n) for n in group['n'])}"
        for answer, group in sizes.groupby("answer", sort=False)
    )
