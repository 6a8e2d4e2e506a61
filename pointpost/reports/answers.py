"""The top of a report: the finding's warnings, its three answers, and the numbers behind them."""

import math

import pandas as pd

from pointpost.common.digits import BLANK, plus_minus, within
from pointpost.core.records import Answer, Finding, Judged
from pointpost.reports.markup import plain
from pointpost.reports.page import Page

# By question: its short name, and its words.
QUESTIONS = {
    "estimate": ("Estimate", "Is the MAP a good single estimate?"),
    "uncertainty": (
        "Uncertainty",
        "Does the MAP, with its curvature, say how unsure we should be?",
    ),
    "prediction": ("Prediction", "Does the MAP predict new data as well as the posterior does?"),
}
# By measure: its name, and what it is.
MEASURES = {
    "mode_shift": ("Mode shift", "From the MAP to the posterior mean, in posterior sds"),
    "laplace_gap": (
        "Laplace gap",
        "Largest gap in probability from the posterior to its Laplace fit",
    ),
    "plug_in_loss": ("Plug-in loss", "Log score lost on each unseen row by using the MAP, in nats"),
}
WARNINGS = {"misfit": "Check the model", "prior-conflict": "Check the prior"}
ANSWERS: dict[Answer, str] = {
    "enough": "enough",
    "not-enough": "not enough",
    "undecided": "undecided",
}
TALLIES = "**Data sets for which the MAP is enough**, of those that could be judged."
PARAMETERS = 6  # rows of the table
RESOLUTION = 20  # an interval's ends get the digits of this fraction of its length


def warnings(finding: Finding) -> list[str]:
    """One paragraph of Markdown each."""
    return [
        f"**⚠ {WARNINGS.get(kind, 'Warning')}.** {plain(sentence)}"
        for kind, sentence in finding.warnings.items()
    ]


def questions(finding: Finding) -> list[tuple[str, Answer, str]]:
    """Each question that applies, with its answer and its reply in Markdown."""
    return [
        (QUESTIONS[key][1], answer, plain(finding.replies.get(key, "")))
        for key, answer in finding.answers.items()
    ]


def listed(finding: Finding) -> str:
    """The same as a Markdown list."""
    return "\n".join(
        f"- **[{ANSWERS[answer]}] {question}** {reply}".strip()
        for question, answer, reply in questions(finding)
    )


def show(page: Page, finding: Finding) -> None:
    """Add the warnings, the questions and the parameters."""
    for warning in warnings(finding):
        page.warning(warning)
    if finding.answers:
        page.verdicts(
            (question, ANSWERS[answer], reply) for question, answer, reply in questions(finding)
        )
    if len(table := parameters(finding)):
        caption = "**Parameter by parameter.** A sound point can still be a vague one."
        if len(table) < len(finding.parameters):
            caption += f" Shown: {len(table)} of {len(finding.parameters):,}, the worst first."
        page.table(table, caption, flagged=failing(table))


def parameters(finding: Finding) -> pd.DataFrame:
    """Of many, those that a measure names come first, and then those that fail most."""
    named = {measure.parameter for measure in finding.measures.values()}

    def rank(each: Judged) -> tuple[bool, int]:
        return each.label not in named, sum(a == "enough" for a in each.answers.values())

    shown = list(finding.parameters)
    if len(shown) > PARAMETERS:
        shown = sorted(shown, key=rank)[:PARAMETERS]
    return pd.DataFrame(map(_row, shown))


def failing(table: pd.DataFrame) -> list[bool]:
    """Which rows of `parameters` have a "not enough"."""
    return [bool(row) for row in (table.iloc[:, 1:] == ANSWERS["not-enough"]).any(axis=1)]


def measured(finding: Finding) -> pd.DataFrame:
    """One row for each of the finding's measures that has a value."""
    table = pd.DataFrame(
        {
            "measure": "\n".join(MEASURES.get(key, (key,))),
            "value": plus_minus(measure.value, measure.mcse),
            "threshold": f"{measure.threshold:g}",
            "matters": measure.value > measure.threshold,
            "largest for": measure.parameter,
        }
        for key, measure in finding.measures.items()
        if not math.isnan(measure.value)
    )
    return table.dropna(axis="columns", how="all").fillna(BLANK)


def measures(page: Page, finding: Finding, where: str = "") -> None:
    """The numbers behind the finding, folded if it has answers to stand in their place."""
    if len(table := measured(finding)):
        caption = (
            f"**How far the MAP is from full Bayes**{where}, ± the Monte Carlo error. A "
            "difference matters when it is above its threshold."
        )
        missing = [key for key, measure in finding.measures.items() if math.isnan(measure.value)]
        if missing:
            names = ", ".join(MEASURES.get(key, (key,))[0] for key in missing)
            caption += f" Not measurable here: {plain(names)}."
        page.table(table, caption, flagged=table["matters"], folded=bool(finding.answers))
    if finding.find_map_reaches is False and "find_MAP" not in finding.sentence:
        page.text("Stock `pm.find_MAP`, with its defaults, **does not reach** a verified mode.")


def tallies(finding: Finding) -> pd.DataFrame:
    """By size and question: for how many of a study's data sets the MAP is enough."""
    rows: dict[int, dict[str, object]] = {}
    for tally in finding.tallies:
        row = rows.setdefault(tally.n, {"n": tally.n})
        row[tally.question] = f"{tally.enough:,} of {tally.judged:,}"
    return pd.DataFrame(list(rows.values()))


def _row(each: Judged) -> dict[str, str]:
    error = (each.upper - each.lower) / RESOLUTION
    return {
        "parameter": each.label,
        "MAP": within(each.mode, error),
        "posterior's 95% interval": f"{within(each.lower, error)} to {within(each.upper, error)}",
    } | {question: ANSWERS[answer] for question, answer in each.answers.items()}
