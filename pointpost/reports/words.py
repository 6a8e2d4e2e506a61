"""The parts that every report has: its finding, the model, and how the run was made."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from pointpost.common.digits import counted, number
from pointpost.common.words import joined
from pointpost.core.records import Finding, Run
from pointpost.reports import answers
from pointpost.reports.markup import plain
from pointpost.reports.page import Page

if TYPE_CHECKING:
    from pointpost.reports.panels import Exhibit

type Exhibits = Mapping[str, "Exhibit"]

PRIORS_LISTED = 30


class Summary(NamedTuple):
    """A result in brief, for a notebook or a terminal. Its text is Markdown."""

    finding: str
    table: pd.DataFrame
    flagged: list[bool]  # by row
    caption: str
    warnings: str = ""
    latent: str = ""


def opening(run: Run, question: str, finding: Finding | str) -> Page:
    """A new report. Rows that were left out are counted at its top."""
    page = Page(run.title, question).finding(
        finding if isinstance(finding, str) else verdict(finding)
    )
    if run.schema.dropped:
        page.warning(f"Left out for missing values: {counted(run.schema.dropped, 'row')}.")
    if isinstance(finding, Finding):
        answers.show(page, finding)
    return page


def show(page: Page, exhibits: Exhibits, *names: str) -> None:
    """Add those of the named figures that this record has."""
    for name in names:
        if name in exhibits:
            page.figure(exhibits[name].figure, exhibits[name].caption)


def bullets(lines: Iterable[str]) -> str:
    """A Markdown list."""
    return "\n".join(f"- {line}" for line in lines)


def verdict(finding: Finding) -> str:
    """The finding's sentence, with its first clause in bold."""
    ends = [at for mark in (". ", ": ") if (at := finding.sentence.find(mark)) > 0]
    cut = min(ends, default=len(finding.sentence)) + 1
    return f"**{plain(finding.sentence[:cut])}** {plain(finding.sentence[cut:])}".strip()


def unit(run: Run) -> str:
    """What a study's sizes count."""
    return "row" if run.by is None else "group"


def sizes(run: Run) -> str:
    """A sentence for a caption, where n does not count rows."""
    if run.by is None:
        return ""
    return f" Sizes count the groups in the column “{plain(run.by)}”, not rows."


def latent(run: Run, estimators: Iterable[str]) -> str:
    """Which variables are latent, and what the run's `estimators` do about them."""
    names = [v.name for v in run.layout.free.variables if v.latent]
    if not names:
        return ""
    ran = set(estimators)
    parts = [f"**Latent: {plain(joined(names))}.**"]
    them = "it" if len(names) == 1 else "them"
    if ran & {"mle", "profile", "reference-mle"}:
        parts.append(f"The MLE maximises the likelihood with {them} integrated out.")
    if "marginal-map" in ran:
        parts.append(
            f"The marginal MAP is the posterior's mode with {them} integrated out, and is the "
            "point that the finding judges."
        )
    if ran & {"map", "find-map"}:
        parts.append(f"The plain MAP is the joint mode, which maximises over {them} as well.")
    return " ".join(parts)


def model(page: Page, run: Run, with_map: bool = True) -> None:
    """The model's source, its priors and its settings."""
    page.section("The model")
    if run.source:
        page.code(run.source)
    if any(prior not in run.source for prior in run.priors):  # a pm.Model's source is its priors
        more = len(run.priors) - PRIORS_LISTED
        page.text("The priors, with the values used:")
        lines = [*run.priors[:PRIORS_LISTED], *([f"and {more:,} more"] if more > 0 else [])]
        page.code("\n".join(lines), "text")
    if run.coordinates and with_map:
        over = f"The MAP is the mode of the density over **{plain(run.coordinates)}**"
        population = [variable.name for variable in run.layout.free.without_latent.variables]
        if len(population) < len(run.layout.free.variables):
            over += f", and the marginal MAP over **{plain(', '.join(population))}**"
        page.text(f"{over}. In other coordinates the mode would move; the posterior would not.")
    if hidden := [v.name for v in run.layout.variables if not v.identified]:
        page.text(
            f"Many values of {plain(', '.join(hidden))} give the same predictions, so they are "
            "neither plotted nor compared."
        )


def provenance(page: Page, run: Run) -> None:
    """What is needed to repeat the run, and all that was skipped, converted or assumed."""
    used = {key: value for key, value in run.settings.items() if value is not None}
    settings = ", ".join(f"{key} = {_setting(value)}" for key, value in used.items())
    facts = {
        "Model": run.lesson + (f" ({settings})" if settings else ""),
        "Data": run.schema.source,
        "Seed": run.seed,
        "Versions": ", ".join(f"{name} {version}" for name, version in run.versions.items()),
    }
    page.section("This run")
    notes = map(plain, dict.fromkeys([*run.schema.notes, *run.notes]))
    page.text(bullets([*(f"**{name}:** {plain(fact)}" for name, fact in facts.items()), *notes]))


def _setting(value: object, most: int = 6) -> str:
    if isinstance(value, float):
        return number(value) if abs(value) >= 1e4 else f"{value:.4g}"
    if hasattr(value, "tolist"):
        return _setting(value.tolist())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_setting, value[:most]))}{', …' * (len(value) > most)}]"
    return str(value)
