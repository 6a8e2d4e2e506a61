"""The report of `compare`."""

import math

import numpy as np
import pandas as pd

from pointpost.common.digits import BLANK, counted, number, plus_minus, to_place, within
from pointpost.core.records import Comparison
from pointpost.reports import terminal, words
from pointpost.reports.markup import plain
from pointpost.reports.names import Role, cast, few, of_all
from pointpost.reports.page import Page

TABLED, ABREAST = 12, 6  # parameters in the tables of estimates, and in each of them
PAGE_WIDTH, PADDING = 140, 4  # in characters of a table
QUANTILE_ERROR = 2.7  # a 2.5% quantile's Monte Carlo error, over the mean's, for a Gaussian
DIAGNOSTICS = {
    "r_hat": ("R-hat", -3),
    "ess": ("bulk ESS", 0),
    "ess_tail": ("tail ESS", 0),
    "divergences": ("divergences", 0),
    "k_hat": ("Pareto k", -2),
}


def page(record: Comparison, exhibits: words.Exhibits) -> Page:
    """Finding, estimates, model, checks of the model, and last the checks of the fitting."""
    run = record.run
    question = f"Is the MAP enough for {counted(run.n, 'row')} of {plain(run.schema.source)}?"
    made = words.opening(run, question, words.verdict(record.finding))
    words.show(made, exhibits, "posterior")
    words.measures(made, record.finding)
    if flags := _flags(record):
        made.warning(words.bullets(flags))

    if exhibits.keys() & {"fit", "uncertainty", "coefficients"}:
        made.section("The fit")
        words.show(made, exhibits, "fit", "uncertainty", "coefficients")

    made.section("Estimates")
    words.show(made, exhibits, "intervals")
    _numbers(made, record)
    _verdicts(made, record)

    words.model(made, run)
    words.show(made, exhibits, "prior")
    _sensitivity(made, record)

    if "predictive" in exhibits or record.loo:
        made.section("Does it predict?")
        words.show(made, exhibits, "predictive")
        _loo(made, record)

    diagnostics = _diagnostics(record)
    if len(record.agreement) or len(diagnostics) or exhibits.keys() & {"climb", "trace"}:
        made.section("Diagnostics")
        _agreement(made, record)
        words.show(made, exhibits, "climb")
        if len(diagnostics):
            caption = (
                "**Diagnostics of the draws**, each at its worst parameter. NUTS is `ok` with "
                "R-hat ≤ 1.01, an effective sample size (ESS) ≥ 400 and no divergence."
            )
            made.table(diagnostics, caption, flagged=diagnostics["verdict"] != "ok")
        words.show(made, exhibits, "trace", "rank")
    words.provenance(made, run)
    return made


def summary(record: Comparison) -> words.Summary:
    """The finding, the estimates of a few parameters, and the fits that are not `ok`."""
    shown = few(record.run.layout, record.finding, ABREAST)
    table, flagged = estimates(record, shown)
    caption, warnings = about_estimates(record, shown), words.bullets(_flags(record))
    return words.Summary(words.verdict(record.finding), table, flagged, caption, warnings)


def printed(record: Comparison) -> list[str]:
    """For a terminal: as many parameters as fit its width, and a line on the rest."""
    layout = record.run.layout
    for most in range(ABREAST, 0, -1):
        shown = few(layout, record.finding, most)
        text = terminal.table(estimates(record, shown)[0])
        if max(map(len, text.splitlines())) <= terminal.WIDTH:
            break
    return [text, terminal.paragraphs(of_all(len(shown), layout))]


def estimates(record: Comparison, shown: list[int]) -> tuple[pd.DataFrame, list[bool]]:
    """One row an estimator and one column a parameter, and which rows are not `ok`."""
    roles = cast(record.fits).values()
    rows = [
        [role.label, role.status, *(_estimate(record, role, i) for i in shown)] for role in roles
    ]
    flagged = [role.status != "ok" for role in roles]
    if record.run.truth is not None:
        rows.append(["truth", "", *(number(value) for value in record.run.truth[shown])])
        flagged.append(False)
    labels = [record.run.layout.labels[i] for i in shown]
    return pd.DataFrame(rows, columns=["estimator", "verdict", *labels]), flagged


def about_estimates(record: Comparison, shown: list[int]) -> str:
    """The caption of `estimates`."""
    return (
        "**The numbers**, with 95% intervals beneath. A mode has a Wald interval. A posterior has "
        "its mean and central credible interval; if it was sampled, its digits stop at the Monte "
        "Carlo error." + of_all(len(shown), record.run.layout)
    )


def _numbers(made: Page, record: Comparison) -> None:
    """The estimates, in as many tables as it takes for each to fit the page."""
    if not (shown := few(record.run.layout, record.finding, TABLED)):
        return
    table, flagged = estimates(record, shown)
    widths = [
        PADDING + max(len(line) for cell in column for line in cell.splitlines() or [""])
        for _, column in table.items()
    ]
    abreast = np.clip((PAGE_WIDTH - sum(widths[:2])) // max(widths[2:]), 1, ABREAST)
    groups = np.array_split(np.arange(len(shown)) + 2, math.ceil(len(shown) / abreast))
    for k, group in enumerate(groups):
        caption = "" if k else about_estimates(record, shown)
        made.table(table.iloc[:, [0, 1, *group]], caption, flagged=flagged)


def _estimate(record: Comparison, role: Role, i: int) -> str:
    fit = record.fits[role.name]
    estimate, sd, lower, upper = fit.values[:, i]
    if not sd > 0:  # four digits, or as many more as it takes to compare it with the others
        sds = [other.sd[i] for other in record.fits.values() if other.sd[i] > 0]
        fine = min(sds, default=math.inf) / 100
        return within(estimate, fine) if fine < abs(estimate) / 1e4 else number(estimate)
    error, end_error = sd / 100, sd / 10  # finer digits of an exact answer would mean nothing
    if fit.draws is not None and role.estimator != "reference-posterior":
        ess = fit.diagnostics.get("ess", math.nan)
        error = sd / math.sqrt(ess if ess >= 1 else fit.draws[..., 0].size)
        end_error = QUANTILE_ERROR * error
    if math.isnan(lower) or math.isnan(upper):
        return within(estimate, error)
    return f"{within(estimate, error)}\n{within(lower, end_error)} to {within(upper, end_error)}"


def _flags(record: Comparison) -> list[str]:
    """A line for each reason that a fit is not `ok`, naming the fits that share it."""
    shared: dict[tuple[str, str], list[str]] = {}
    for name, role in cast(record.fits).items():
        if role.status != "ok":
            shared.setdefault((role.status, record.fits[name].reason), []).append(role.label)
    return [
        f"**{plain(', '.join(labels))}**: `{status}`. {plain(reason)}"
        for (status, reason), labels in shared.items()
    ]


def _verdicts(made: Page, record: Comparison) -> None:
    fits = record.fits.values()
    table = pd.DataFrame(
        {
            "estimator": [role.label for role in cast(record.fits).values()],
            "verdict": [fit.status for fit in fits],
            "reason": [fit.reason for fit in fits],
            "log-likelihood": [
                BLANK if fit.log_likelihood is None else to_place(fit.log_likelihood, -3)
                for fit in fits
            ],
        }
    )
    caption = "**Why each verdict was given.** The log-likelihood includes all constants."
    made.table(table, caption, flagged=table["verdict"] != "ok")


def _doubt(record: Comparison) -> str:
    role = cast(record.fits).get(record.posterior or "")
    if role is None or role.status == "ok":
        return ""
    return f" This rests on the draws of {plain(role.label)}{role.flag}."


def _sensitivity(made: Page, record: Comparison) -> None:
    if record.sensitivity is None or record.sensitivity.empty:
        return
    table = record.sensitivity.nlargest(ABREAST, "prior").sort_index()
    table = table.assign(
        prior=[to_place(value, -2) for value in table["prior"]],
        likelihood=[to_place(value, -2) for value in table["likelihood"]],
    )
    caption = (
        "**Prior sensitivity**, by power scaling: how far the posterior moves when the prior or "
        "the likelihood is raised to a power near 1. Above 0.05 it is sensitive."
    )
    if len(table) < len(record.sensitivity):
        caption += f" Shown: the {len(table)} most sensitive of {len(record.sensitivity):,}."
    made.table(table.reset_index(drop=True), caption + _doubt(record))


def _loo(made: Page, record: Comparison) -> None:
    if not (loo := record.loo):
        return
    rows, bad = int(loo["rows"]), int(loo["bad_rows"])
    made.text(
        f"**Leave-one-out cross-validation.** Predicting each of {counted(rows, 'row')} from the "
        f"others gives a total log score (elpd) of {plus_minus(loo['elpd'], loo['se'])} (its "
        f"standard error), with {to_place(loo['p_loo'], -1)} effective parameters.{_doubt(record)}"
    )
    if bad:
        made.warning(f"That score is unreliable: Pareto k is above 0.7 for {counted(bad, 'row')}.")


def _agreement(made: Page, record: Comparison) -> None:
    if record.agreement.empty:
        return
    roles, source = cast(record.fits), record.agreement
    pairs = [
        (roles[a], roles[b]) for a, b in zip(source["estimator"], source["reference"], strict=True)
    ]
    table = pd.DataFrame(
        {
            "estimator": [role.label + role.flag for role, _ in pairs],
            "reference": [role.label + role.flag for _, role in pairs],
            "furthest at": source["parameter"].tolist(),
            "distance, in sds": [number(value, 2) for value in source["distance"]],
            "digits alike": [to_place(np.floor(value), 0) for value in source["digits"]],
        }
    )
    caption = (
        "**Agreement with the textbook solutions**, which are coded without PyMC. Draws can agree "
        "only to their Monte Carlo error."
    )
    made.table(table, caption, flagged=[bool(a.flag or b.flag) for a, b in pairs])


def _diagnostics(record: Comparison) -> pd.DataFrame:
    rows = []
    for name, role in cast(record.fits).items():
        found = record.fits[name].diagnostics
        cells = {
            title: to_place(found[key], place)
            for key, (title, place) in DIAGNOSTICS.items()
            if key in found
        }
        if cells:
            rows.append({"estimator": role.label, "verdict": role.status} | cells)
    return pd.DataFrame(rows).fillna(BLANK)
