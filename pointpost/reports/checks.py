"""Figures that check a comparison: predictions of the data, and iterations."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pointpost.common.arrays import Array
from pointpost.core.fit import TAILS
from pointpost.core.records import Comparison, PredictiveCheck
from pointpost.reports import style
from pointpost.reports.densities import bulk, density, filled
from pointpost.reports.names import cast
from pointpost.reports.panels import Exhibit, Panels, joined, line, no_heights, window
from pointpost.reports.style import Look

PANELS = 4
CURVES = 20  # replicated data sets drawn
BARS = 30  # more values than this read better as a density
FEW_ROWS = 10
MARKED_STEPS = 30
# Their history starts wherever `find_MAP` ended, often at the top.
POLISHED = ("mle", "map", "marginal-map")


def predictive(record: Comparison) -> Exhibit | None:
    """The data beside data sets drawn from the posterior."""
    checks = dict(list(record.predictive.items())[:PANELS])
    if not checks:
        return None
    role = cast(record.fits).get(record.posterior or "")
    label = "drawn from the posterior" + (role.flag if role else "")
    panels = Panels(list(checks), height=2.2 if len(checks) < 4 else None)
    for ax, check in zip(panels.axes, checks.values(), strict=True):
        ends = [*bulk(check.replicated), *check.observed]
        low, high = min(ends), max(ends)
        if check.classes:
            _shares(ax, check, np.arange(len(check.classes)), label)
        elif check.discrete and high - low < BARS:
            _shares(ax, check, np.arange(np.floor(low), np.ceil(high) + 1), label)
        elif len(check.observed) < FEW_ROWS:
            _few_rows(ax, check, label)
        else:
            _curves(ax, check, label)
    caption = (
        "**Posterior predictive check.** If the model suits the data, the observed values look "
        "like one more of the data sets drawn from it."
    )
    if any(ax.containers for ax in panels.axes):
        caption += " Whiskers hold 95% of those."
    if len(checks) < len(record.predictive):
        caption += f" Shown: {len(checks)} of {len(record.predictive):,} columns."
    return panels.finish(caption)


def _shares(ax: Axes, check: PredictiveCheck, values: Array, label: str) -> None:
    observed = (check.observed[:, None] == values).mean(axis=0)
    drawn = np.array([(check.replicated == value).mean(axis=1) for value in values])
    colour = style.colour("posterior")
    ax.bar(values, observed, width=0.7, color="#c3cad3", label="observed")
    ax.vlines(values, *np.quantile(drawn, TAILS, axis=1), color=colour)
    ax.plot(values, drawn.mean(axis=1), label=label, **style.marker("posterior"))
    ax.set_ylabel("share of rows")
    if 0 < len(check.classes) <= 12:
        most = max(60 // len(check.classes), 4)
        ax.set_xticks(values, [style.literal(name, most) for name in check.classes])
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))


def _few_rows(ax: Axes, check: PredictiveCheck, label: str) -> None:
    """Too few for a density: the rows themselves, under all the drawn ones together."""
    top = filled(ax, check.replicated.ravel(), style.style("posterior") | {"label": label}) or 1
    floor = np.full(len(check.observed), 0.05 * top)
    ax.plot(check.observed, floor, "o", color=style.INK, label="observed")
    ax.set_xlim(window([*check.observed, *bulk(check.replicated, tail=0.01)]))
    ax.set_ylim(0, 1.1 * top)
    ax.set_ylabel("density")
    no_heights(ax)


def _curves(ax: Axes, check: PredictiveCheck, label: str) -> None:
    pooled = np.append(check.replicated, check.observed)
    drawn = np.array([density(values, pooled) for values in check.replicated[:CURVES]])[..., ::2]
    colour = style.colour("posterior")
    ax.plot(drawn[:, 0].T, drawn[:, 1].T, color=colour, linewidth=0.9, alpha=0.35)
    ax.plot([], [], color=colour, linewidth=1.2, label=label)
    x, height = density(check.observed, pooled)
    ax.plot(x, height, color=style.INK, linewidth=2.6, label="observed")
    rug = check.observed[:: 1 + len(check.observed) // 200]
    ax.plot(rug, np.full(len(rug), 0.03), "|", color=style.INK, transform=ax.get_xaxis_transform())
    ax.set_xlim(window([*bulk(check.observed, tail=0), *bulk(check.replicated, tail=0.01)]))
    usual = np.quantile(np.nan_to_num(drawn[:, 1]).max(axis=1), 0.8)
    ax.set_ylim(0, 1.2 * max(usual, np.nan_to_num(height).max()) or 1)
    ax.set_ylabel("density")
    no_heights(ax)


def climb(record: Comparison) -> Exhibit | None:
    """What each iterative method maximises, step by step."""
    histories = {
        role: history
        for name, role in cast(record.fits).items()
        if (history := record.fits[name].history) is not None
        and len(history) > 1
        and role.name not in POLISHED
        and (role.entry.aims_at == "mle" or "log_posterior" in history)
    }
    if not histories:
        return None
    histories = dict(list(histories.items())[:PANELS])
    panels = Panels([role.label + role.flag for role in histories], height=2.2)
    caption = "**The climb**, from the start to the last step."
    for ax, (role, history) in zip(panels.axes, histories.items(), strict=True):
        objective = "log_posterior" if "log_posterior" in history else "log_likelihood"
        heights = history[objective].to_numpy(float)
        draw = joined if len(history) <= MARKED_STEPS else line
        ax.plot(heights, **draw(role, label=None))
        if "lower_bound" in history:
            bound: Look = {"label": "EM's lower bound", "linewidth": 1.5, "zorder": 1}
            log_prior = heights - history["log_likelihood"]  # the bound is on the likelihood
            ax.plot(
                (history["lower_bound"] + log_prior).to_numpy(), **style.style("prior"), **bound
            )
        ax.set_ylim(window(heights))
        ax.set_ylabel(objective.replace("_", " "))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if any("lower_bound" in history for history in histories.values()):
        caption += (
            " Each E-step lifts a lower bound until it touches the objective, and each M-step "
            "maximises that bound. So EM never goes down."
        )
    return panels.finish(caption, x="step")
