"""The report of `compare`."""

import math

import numpy as np
import pandas as pd

from pointpost.common.digits import BLANK, counted, number, plus_minus, to_place, within
from pointpost.core.records import Comparison
from pointpost.reports import answers, terminal, words
from pointpost.reports.effects import Effects
from pointpost.reports.markup import plain
from pointpost.reports.names import Role, cast, few, of_all, readable
from pointpost.reports.page import Page

TABLES, ABREAST = 2, 6  # tables of estimates, and parameters in each of them
TABLED = TABLES * ABREAST
COLLAPSED = 1e-5  # an error below this share of the credible interval is that of a spread at 0
ROUNDING = 1e-14  # an error below this share of its estimate is that of a constant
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
    made = words.opening(run, question, record.finding)
    if latent := _latent(record):
        made.text(latent)
    words.show(made, exhibits, "posterior")
    answers.measures(made, record.finding)
    if flags := _flags(record):
        made.warning(words.bullets(flags))

    if exhibits.keys() & {"fit", "uncertainty", "coefficients"}:
        made.section("The fit")
        words.show(made, exhibits, "fit", "uncertainty", "coefficients")

    effects = Effects.of(record)
    made.section("Estimates" if effects is None else "The population")
    words.show(made, exhibits, "intervals")
    _numbers(made, record)
    words.show(made, exhibits, "profiles")
    _verdicts(made, record)

    if effects is not None:
        made.section("The groups")
        words.show(made, exhibits, "shrinkage")
        made.table(*effects.table(), folded=True)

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
    finding = words.verdict(record.finding)
    return words.Summary(finding, table, flagged, caption, warnings, _latent(record))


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
    modes = "A mode has a Wald interval"
    if any(fit.profiles for fit in record.fits.values()):
        modes += ", and the profile a likelihood-ratio one"
    return (
        f"**The numbers**, with 95% intervals beneath. {modes}. A posterior has its mean and "
        "central credible interval; if it was sampled, its digits stop at the Monte Carlo error."
        + of_all(len(shown), record.run.layout)
    )


def _latent(record: Comparison) -> str:
    roles = cast(record.fits).values()
    return words.latent(record.run, (r.estimator for r in roles if r.status != "not-applicable"))


def _numbers(made: Page, record: Comparison) -> None:
    """The estimates, in one or two tables that each fit the page."""
    layout = record.run.layout
    if not (shown := few(layout, record.finding, TABLED)):
        return
    widths = [
        PADDING + max(map(len, [*str(title).split(), *"\n".join(column).splitlines()]))
        for title, column in estimates(record, shown)[0].items()
    ]
    abreast = int(np.clip((PAGE_WIDTH - sum(widths[:2])) // max(widths[2:]), 1, ABREAST))
    shown = few(layout, record.finding, TABLES * abreast)
    table, flagged = estimates(record, shown)
    groups = np.array_split(np.arange(len(shown)) + 2, math.ceil(len(shown) / abreast))
    for k, group in enumerate(groups):
        caption = "" if k else about_estimates(record, shown)
        made.table(table.iloc[:, [0, 1, *group]], caption, flagged=flagged)


def _estimate(record: Comparison, role: Role, i: int) -> str:
    fit = record.fits[role.name]
    estimate, sd, lower, upper = fit.values[:, i]
    least = _least_error(record, i, estimate)
    if not sd > least:  # four digits, or as many more as it takes to compare it with the others
        sds = [other.sd[i] for other in record.fits.values() if other.sd[i] > least]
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


def _least_error(record: Comparison, i: int, estimate: float) -> float:
    """A standard error no larger than this says nothing of how many digits are worth showing."""
    least = ROUNDING * abs(estimate)
    if record.posterior is None:
        return least
    lower, upper = record.fits[record.posterior].values[2:, i]
    return float(max(least, COLLAPSED * (upper - lower))) if np.isfinite(upper - lower) else least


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
    if any(variable.latent for variable in record.run.layout.free.variables):
        caption += (
            " A joint mode's is given its latent values, and cannot be compared with one that "
            "integrates them out."
        )
    made.table(table, caption, flagged=table["verdict"] != "ok")


def _doubt(record: Comparison) -> str:
    role = cast(record.fits).get(record.posterior or "")
    if role is None or role.status == "ok":
        return ""
    return f" This rests on the draws of {plain(role.label)}{role.flag}."


def _sensitivity(made: Page, record: Comparison) -> None:
    if record.sensitivity is None or record.sensitivity.empty:
        return
    layout = record.run.layout
    leads = [layout.labels[i] for i in readable(layout)]
    checked = record.sensitivity[record.sensitivity["parameter"].isin(leads)]
    if checked.empty:
        return
    table = checked.nlargest(ABREAST, "prior").sort_index()
    table = table.assign(
        prior=[to_place(value, -2) for value in table["prior"]],
        likelihood=[to_place(value, -2) for value in table["likelihood"]],
    )
    caption = (
        "**Prior sensitivity**, by power scaling: how far the posterior moves when the prior or "
        "the likelihood is raised to a power near 1. Above 0.05 it is sensitive, "
        "which is no fault: with few data, any informative prior matters."
    )
    if len(table) < len(checked):
        caption += f" Shown: the {len(table)} most sensitive of {len(checked):,}."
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
