"""The report of `calibrate`."""

import pandas as pd

from pointpost.common.digits import counted, number
from pointpost.core.records import Ranks
from pointpost.reports import words
from pointpost.reports.effects import effect_labels
from pointpost.reports.growth import failures
from pointpost.reports.markup import plain
from pointpost.reports.names import cast, readable
from pointpost.reports.page import Page

TABLED, FOLDED = 8, 20  # parameters of each estimator, and effects


def page(record: Ranks, exhibits: words.Exhibits) -> Page:
    """Finding, one figure an estimator, the summary, and last the model."""
    run = record.run
    finding, table, flagged, caption, *_ = summary(record)
    question = (
        f"Do the posteriors mean what they say, with {counted(run.n, words.unit(run))} of data?"
    )
    made = words.opening(run, question, finding)
    made.text(
        "Draw parameters from the prior, simulate data from them, and fit. If the posterior is "
        "right, the true value is like one more of its draws, so its rank among them is uniform. "
        f"This was done {counted(record.table['replicate'].nunique(), 'time')}."
    )
    if latent := words.latent(run, ()):
        made.text(f"{latent} The population's parameters come first.")
    if exhibits:
        made.section("Ranks of the truth")
        words.show(made, exhibits, *exhibits)
        made.text(
            "A hump above 0 means that the truth is too often low among the draws: the posterior "
            "lies too high. A dip means the opposite. A hump and then a dip mean that it is too "
            "narrow; a dip and then a hump, too wide."
        )
    made.section("Summary").table(table, caption, flagged=flagged)
    effects = record.summary[record.summary["parameter"].isin(effect_labels(run.layout))]
    if len(effects):
        lowest = _lowest(effects, FOLDED)
        title = "The same for the groups' effects"
        if len(lowest) < len(effects):
            title += f": each estimator's {FOLDED} lowest"
        made.table(_table(record, lowest), title, flagged=~lowest["passed"], folded=True)
    failures(made, record)
    words.model(made, run, with_map=False)
    words.provenance(made, run)
    return made


def summary(record: Ranks) -> words.Summary:
    """Who passes, and the tests with the lowest p-values."""
    rows = worst(record, TABLED)
    count = record.summary["parameter"].nunique()
    caption = (
        "**Tests that the ranks are uniform.** A parameter passes with a p-value above 0.01"
        + (f" / {count:,}, since {count:,} are tested." if count > 1 else ".")
    )
    if len(rows) < len(_leading(record)):
        caption += f" Shown: each estimator's {TABLED} lowest."
    flagged = (~rows["passed"].astype(bool)).tolist()
    caption += words.sizes(record.run)
    return words.Summary(_finding(record), _table(record, rows), flagged, caption)


def worst(record: Ranks, most: int) -> pd.DataFrame:
    """The leading rows with each estimator's lowest p-values, in their own order."""
    return _lowest(_leading(record), most)


def p_value(p: float) -> str:
    """Two digits, and no claim to know a very small one."""
    return "< 0.0001" if p < 1e-4 else number(p, 2)


def _lowest(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    return rows.sort_values("p_value").groupby("estimator").head(most).sort_index()


def _leading(record: Ranks) -> pd.DataFrame:
    """The summary's rows for the population. Where those all pass, any other that fails."""
    rows, layout = record.summary, record.run.layout
    leads = rows["parameter"].isin([layout.labels[i] for i in readable(layout)])
    fails = rows["p_value"].notna() & ~rows["passed"].astype(bool)
    is_explained = rows["estimator"].isin(rows.loc[leads & fails, "estimator"])
    return rows[leads | (fails & ~is_explained)]


def _table(record: Ranks, rows: pd.DataFrame) -> pd.DataFrame:
    roles = cast(record.methods)
    return pd.DataFrame(
        {
            "estimator": [roles[name].label for name in rows["estimator"]],
            "parameter": rows["parameter"],
            "p-value": [p_value(p) for p in rows["p_value"]],
            "passed": rows["passed"].astype(object).where(rows["p_value"].notna(), None),
            "fits with draws": rows["fits"],
            "not ok": rows["flagged"],
        }
    )


def _finding(record: Ranks) -> str:
    passing, others, leads = [], [], _leading(record)
    for name, role in cast(record.methods).items():
        rows = leads[leads["estimator"] == name].dropna(subset="p_value")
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
