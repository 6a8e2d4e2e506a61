"""The report of `calibrate`."""

import pandas as pd

from pointpost.common.digits import counted, number
from pointpost.core.records import Ranks
from pointpost.reports import words
from pointpost.reports.growth import failures
from pointpost.reports.markup import plain
from pointpost.reports.names import cast
from pointpost.reports.page import Page

TABLED = 8  # parameters of each estimator


def page(record: Ranks, exhibits: words.Exhibits) -> Page:
    """Finding, one figure an estimator, the summary, and last the model."""
    run = record.run
    finding, table, flagged, caption, _ = summary(record)
    question = f"Do the posteriors mean what they say, with {counted(run.n, 'row')} of data?"
    made = words.opening(run, question, finding)
    made.text(
        "Draw parameters from the prior, simulate data from them, and fit. If the posterior is "
        "right, the true value is like one more of its draws, so its rank among them is uniform. "
        f"This was done {counted(record.table['replicate'].nunique(), 'time')}."
    )
    if exhibits:
        made.section("Ranks of the truth")
        words.show(made, exhibits, *exhibits)
        made.text(
            "A hump above 0 means that the truth is too often low among the draws: the posterior "
            "lies too high. A dip means the opposite. A hump and then a dip mean that it is too "
            "narrow; a dip and then a hump, too wide."
        )
    made.section("Summary").table(table, caption, flagged=flagged)
    failures(made, record)
    words.model(made, run, with_map=False)
    words.provenance(made, run)
    return made


def summary(record: Ranks) -> words.Summary:
    """Who passes, and the tests with the lowest p-values."""
    roles = cast(record.methods)
    rows = record.summary.loc[record.summary.index.isin(worst(record, TABLED).index)]
    tested = rows["p_value"].notna()
    table = pd.DataFrame(
        {
            "estimator": [roles[name].label for name in rows["estimator"]],
            "parameter": rows["parameter"],
            "p-value": [p_value(p) for p in rows["p_value"]],
            "passed": rows["passed"].astype(object).where(tested, None),
            "fits with draws": rows["fits"],
            "not ok": rows["flagged"],
        }
    )
    count = record.summary["parameter"].nunique()
    caption = (
        "**Tests that the ranks are uniform.** A parameter passes with a p-value above 0.01"
        + (f" / {count:,}, since {count:,} are tested." if count > 1 else ".")
    )
    if len(rows) < len(record.summary):
        caption += f" Shown: each estimator's {TABLED} lowest."
    return words.Summary(_finding(record), table, (~rows["passed"].astype(bool)).tolist(), caption)


def worst(record: Ranks, most: int) -> pd.DataFrame:
    """The summary's rows with each estimator's lowest p-values, in their own order."""
    return record.summary.sort_values("p_value").groupby("estimator").head(most).sort_index()


def p_value(p: float) -> str:
    """Two digits, and no claim to know a very small one."""
    return "< 0.0001" if p < 1e-4 else number(p, 2)


def _finding(record: Ranks) -> str:
    passing, others = [], []
    for name, role in cast(record.methods).items():
        rows = record.summary[record.summary["estimator"] == name].dropna(subset="p_value")
        if rows.empty:
            others.append(f"**{plain(role.label)} could not be tested**: too few fits had draws.")
        elif rows["passed"].all():
            passing.append(plain(role.label))
        else:
            low = rows.sort_values("p_value").iloc[0]
            others.append(
                f"**{plain(role.label)} fails**, most clearly for {plain(low['parameter'])} "
                f"(p-value {plain(p_value(low['p_value']))})."
            )
    if passing:
        names = " and ".join(filter(None, [", ".join(passing[:-1]), passing[-1]]))
        verb = "passes" if len(passing) == 1 else "pass"
        others.insert(0, f"**{names} {verb}**: no departure from uniform ranks was found.")
    return "\n\n".join(others)
