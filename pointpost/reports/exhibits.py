"""Which figures each kind of record has, by name. One that does not apply is left out."""

import warnings

import numpy as np
from arviz_plots import plot_ecdf_pit

from pointpost.core.fit import Z
from pointpost.core.records import Comparison, Growth, Ranks
from pointpost.reports import chains, checks, posteriors, profiles, scenes, shares, shrinkage, style
from pointpost.reports.calibration import p_value, worst
from pointpost.reports.densities import by_panel, collection
from pointpost.reports.markup import plain
from pointpost.reports.names import Role, cast, of_all
from pointpost.reports.panels import Exhibit, Panels, line
from pointpost.reports.trends import Trends

OF_A_COMPARISON = (
    *(posteriors.posterior, scenes.fit, scenes.uncertainty, posteriors.coefficients),
    *(posteriors.intervals, profiles.profiles, shrinkage.shrinkage, posteriors.prior),
    *(checks.predictive, checks.climb, chains.trace, chains.rank),
)
OF_A_STUDY = (
    *(Trends.estimates, Trends.narrowing),
    *(Trends.error, Trends.gaps, Trends.coverage),
)
RANK_PANELS = 6


def draw(record: Comparison | Growth | Ranks) -> dict[str, Exhibit]:
    """Every figure of the record's report, with its caption."""
    with style.styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=FutureWarning, module="arviz")  # from xarray
        # Of the thinned draws that are plotted. The verdict has the ESS of them all.
        warnings.filterwarnings("ignore", "At least one parameter has an ESS below")
        if isinstance(record, Comparison):
            made = {figure.__name__: figure(record) for figure in OF_A_COMPARISON}
        elif isinstance(record, Growth):
            trends = Trends(record)
            made = {"shares": shares.shares(record), "measures": shares.measures(record)}
            made |= {figure.__name__: figure(trends) for figure in OF_A_STUDY}
        else:
            made = {name: _ranks(record, role) for name, role in cast(record.methods).items()}
    return {name: exhibit for name, exhibit in made.items() if exhibit is not None}


def _ranks(record: Ranks, role: Role) -> Exhibit | None:
    """ArviZ's plot of how far one estimator's ranks are from uniform."""
    tests = worst(record, RANK_PANELS).dropna(subset="p_value")
    tests = tests[tests["estimator"] == role.name]
    rows = record.table[record.table["estimator"] == role.name]
    pits = rows[rows["parameter"].isin(tests["parameter"])].pivot_table(
        "pit", "replicate", "parameter"
    )
    pits = pits.reindex(columns=tests["parameter"]).dropna()
    if tests.empty or len(pits) < 2:
        return None
    panels = Panels(tests["parameter"].tolist())
    data = by_panel(pits.to_numpy(), ["replicate", "panel"])
    plot_ecdf_pit(
        data,
        sample_dims=["replicate"],
        envelope_prob=0.99,
        plot_collection=collection(panels, data),
        visuals={
            "ecdf_lines": {"color": line(role)["color"], "label": line(role)["label"]},
            # ArviZ would mark the points by a test of its own, which is not the summary's.
            **dict.fromkeys(["suspicious_points", "p_value_text"], False),
            **dict.fromkeys(["title", "xlabel", "remove_axis"], False),
        },
    )
    u = np.linspace(0, 1, 81)
    chance = Z * np.sqrt(u * (1 - u) / len(pits))
    for ax, p, passed in zip(panels.axes, tests["p_value"], tests["passed"], strict=True):
        ax.fill_between(u, -chance, chance, color=style.RULE, alpha=0.7, lw=0, label="chance")
        ax.lines[0].set(color=style.SOFT, linewidth=0.8)  # ArviZ's line at 0
        ax.set_ylim(np.array(ax.get_ylim()) * 1.35)
        text = f"{'passes' if passed else '⚠ fails'}, p-value {p_value(p)}"
        ax.text(0.03, 1, text, transform=ax.transAxes, va="top", size=11)
    caption = (
        f"**{plain(role.label)}**: the distribution of the truth's rank, less the uniform one. At "
        "any one place, uniform ranks stay in the grey 95% of the time."
    )
    return panels.finish(
        caption + of_all(len(tests), record.run.layout), "fractional rank", "Δ ECDF"
    )
