"""Figures of one comparison's estimates: posteriors, priors, intervals and coefficients."""

import numpy as np
from arviz_plots import plot_dist
from matplotlib.axes import Axes

from pointpost.common.arrays import Array
from pointpost.core.distribution_functions import DistributionFunction
from pointpost.core.records import Comparison
from pointpost.reports import style
from pointpost.reports.densities import bulk, by_panel, collection, filled, of_fit
from pointpost.reports.names import Role, cast, estimated, few, leading, of_all, readable
from pointpost.reports.panels import (
    RING,
    Exhibit,
    Panels,
    bars,
    beyond,
    line,
    mark,
    named_rows,
    no_heights,
    points,
    truth,
    window,
)
from pointpost.reports.style import Look

PANELS = 6
COEFFICIENTS = 16
UNLIKE = 10  # a ratio of two columns' spreads
PRIOR_REACH = 3  # posterior ranges on each side; further out the posterior would be a spike


def posterior(record: Comparison) -> Exhibit | None:
    """Each parameter's posterior, by ArviZ, with the modes and the truth marked."""
    roles = estimated(record.fits)
    draws = {r: fit.draws for r in roles if (fit := record.fits[r.name]).draws is not None}
    main = leading(draws, record.posterior).get("posterior")
    shown, titles = _chosen(record, PANELS)
    if main is None or not shown:
        return None
    panels = Panels(titles)
    curves = np.stack([of_fit(record.fits[main.name], i) for i in shown], axis=1)
    _plot_dist(panels, record, main, shown, curves)
    modes = [role for role in roles if not role.is_posterior]
    for ax, i, curve in zip(panels.axes, shown, curves[1], strict=True):
        top = np.nan_to_num(curve).max()
        ax.plot([], [], **line(main))
        tops = [top]
        for role in (role for role in draws if role != main):
            x, height = of_fit(record.fits[role.name], i)
            ax.plot(x, height, linewidth=1.7, **line(role))
            tops.append(min(np.nan_to_num(height).max(), 2 * top))
        wanted = [record.fits[role.name].estimate[i] for role in modes]
        ax.set_xlim(window(bulk(draws[main][..., i]), [*wanted, _true_value(record, i)]))
        ax.set_ylim(0, 1.18 * max(tops) or 1)
        _mark_modes(ax, record, modes, i)
        no_heights(ax)
    caption = (
        "**The posterior, and the single points that stand in for it.** Curves are exact where "
        "there is a formula, and else smoothed from draws. The bar beneath is the central 95% "
        "credible interval, and its dot the mean. Upright lines are modes over all the parameters, "
        "so they need not meet one curve's peak."
    )
    if not all(variable.identified for variable in record.run.layout.variables):
        caption += " The weights are not identified, so these are predictions: see “The model”."
    return panels.finish(caption + of_all(len(shown), record.run.layout), y="density")


def prior(record: Comparison) -> Exhibit | None:
    """What the data changed."""
    shown, titles = _chosen(record, 3 if len(readable(record.run.layout)) > 4 else 4)
    draws = record.fits[record.posterior].draws if record.posterior else None
    if draws is None or record.prior_draws is None or not shown:
        return None
    role = cast(record.fits)[str(record.posterior)]
    panels = Panels(titles, height=2.2 if len(titles) < 4 else None)
    for ax, i in zip(panels.axes, shown, strict=True):
        before = filled(ax, record.prior_draws[:, i], style.style("prior") | {"label": "prior"})
        exact = DistributionFunction.of(record.fits[role.name].exact_cdf, i)
        after = filled(ax, draws[..., i], line(role), exact)
        low, high = window(bulk(draws[..., i]))
        reach = PRIOR_REACH * (high - low)
        ends = np.clip(bulk(record.prior_draws[:, i], tail=0.02), low - reach, high + reach)
        ax.set_xlim(window([low, high, *ends]))
        ax.set_ylim(0, 1.08 * max(after, min(before, 3 * after)) or 1)
        no_heights(ax)
    caption = (
        "**Prior against posterior**, on one scale. Where the prior is low and flat under the "
        "posterior, the data have decided. A wide prior runs on beyond the edges."
    )
    return panels.finish(caption + of_all(len(shown), record.run.layout), y="density")


def intervals(record: Comparison) -> Exhibit | None:
    """Every estimator's estimate and interval, one above another."""
    roles = estimated(record.fits)
    shown, titles = _chosen(record, 3 if len(readable(record.run.layout)) > 4 else 4)
    if not roles or not shown:
        return None
    panels = Panels(titles, height=0.25 * len(roles) + 0.3)
    trusted = [role for role in roles if role.status == "ok"] or roles
    if any(role.entry.marginal for role in roles):  # the joint mode's bars would dwarf the rest
        trusted = [r for r in trusted if r.entry.marginal or r.entry.aims_at != "map"] or trusted
    at_edge = [role for role in roles if role.status == "boundary"]
    for column, (ax, i) in enumerate(zip(panels.axes, shown, strict=True)):
        core = np.ravel([record.fits[role.name].values[[0, 2, 3], i] for role in trusted])
        wanted = [record.fits[role.name].estimate[i] for role in roles]
        wanted += [end for role in at_edge for end in record.fits[role.name].values[2:, i]]
        ax.set_xlim(window(core, [*wanted, _true_value(record, i)]))
        labelled = column % panels.columns == 0
        named_rows(ax, [line(role)["label"] for role in roles], labelled)
        for row, role in enumerate(roles):
            values = record.fits[role.name].values[:, [i]]
            bars(ax, values, np.array([row]), points(role) | {"label": None})
        mark(ax, _true_value(record, i), truth())
    caption = (
        "**Estimates with 95% intervals**: Wald intervals for modes, central credible intervals "
        "for posteriors."
    )
    if any(role.estimator == "profile" for role in roles):
        caption += " The profile's are likelihood-ratio intervals."
    return panels.finish(caption + of_all(len(shown), record.run.layout))


def coefficients(record: Comparison) -> Exhibit | None:
    """The weights `w` on one axis, where shrinkage and exact zeros can be seen."""
    layout = record.run.layout
    where = layout.slices.get("w", slice(0, 0))
    weights = layout.judged[(layout.judged >= where.start) & (layout.judged < where.stop)]
    roles = leading(estimated(record.fits), record.posterior)
    if record.run.family == "own" or len(weights) < 2 or not roles:
        return None
    shown = weights[:COEFFICIENTS]
    panels = Panels([""], height=max(0.14 * len(roles) + 0.06, 0.3) * len(shown) + 0.3)
    ax, rows = panels.axes[0], np.arange(len(shown))
    units = _units(record, shown - where.start)
    values = {kind: record.fits[role.name].values[:, shown] * units for kind, role in roles.items()}
    trusted = [v for kind, v in values.items() if roles[kind].status == "ok"] or values.values()
    core = np.ravel([v[[0, 2, 3]] for v in trusted])
    ax.set_xlim(window([0, *core], np.ravel([v[0] for v in values.values()])))
    named_rows(ax, [style.literal(layout.labels[i], 26) for i in shown])
    ax.axvline(0, color=style.SOFT, linewidth=0.8, zorder=1)
    offsets = dict(zip(roles, 0.25 * (np.arange(len(roles)) - (len(roles) - 1) / 2), strict=True))
    for kind, role in roles.items():
        bars(ax, values[kind], rows + offsets[kind], points(role))
    if record.run.truth is not None:
        tick: Look = truth() | {"linestyle": "solid"}
        ax.vlines(record.run.truth[shown] * units, rows - 0.45, rows + 0.45, **tick)
    caption = "**The coefficients**, with 95% intervals where they are defined."
    if "map" in roles and (zero := values["map"][0] == 0).any():
        ax.plot(np.zeros(zero.sum()), rows[zero] + offsets["map"], label="exactly 0", **RING)
    if "map" in roles:
        caption += _sparsity(record, roles, weights)
    if len(shown) < len(weights):
        caption += f" Shown: the first {len(shown)} of {len(weights):,}; see `estimates.csv`."
    scaled = " × its column's standard deviation" * bool((units != 1).any())
    return panels.finish(caption, x="coefficient" + scaled)


def _units(record: Comparison, entries: Array) -> Array:
    """Ones, or the columns' standard deviations where they are too unlike to share an axis."""
    if record.rows is not None and record.rows.x.size:
        x = record.rows.x
        spreads = np.array([x[:, entry % x.shape[1]].std() for entry in entries])
        if 0 < UNLIKE * spreads.min() < spreads.max():
            return spreads
    return np.ones(len(entries))


def _sparsity(record: Comparison, roles: dict[str, Role], weights: Array) -> str:
    zeros = int((record.fits[roles["map"].name].estimate[weights] == 0).sum())
    if not zeros:
        return ""
    text = f" **The mode is sparse**: the MAP sets {zeros:,} of {len(weights):,} to exactly 0."
    draws = record.fits[roles["posterior"].name].draws if "posterior" in roles else None
    if draws is not None and not (draws[..., weights] == 0).any():
        text += f" **The posterior is not**: none of its {draws[..., 0].size:,} draws has a zero."
    return text


def _plot_dist(
    panels: Panels, record: Comparison, role: Role, shown: list[int], curves: Array
) -> None:
    """ArviZ draws the fit's own interval and mean, so that figure and table agree."""
    fit, colour = record.fits[role.name], line(role)["color"]
    data = by_panel(np.asarray(fit.draws)[..., shown], ["chain", "draw", "panel"])
    dist = by_panel(curves, ["plot_axis", "panel", "kde_dim"]).assign_coords(plot_axis=["x", "y"])
    dist["value"].attrs["kind"] = "kde"
    ends = by_panel(fit.values[2:, shown], ["ci_bound", "panel"])
    on_top = {"color": colour, "zorder": 4}
    plot_dist(
        data,
        sample_dims=["chain", "draw"],
        kind="kde",
        ci_prob=0.95,
        plot_collection=collection(panels, data),
        stats={
            "dist": dist,
            "credible_interval": ends.assign_coords(ci_bound=["lower", "upper"]),
            "point_estimate": by_panel(fit.estimate[shown], ["panel"]),
        },
        visuals={
            "dist": {"color": colour, "linestyle": line(role)["linestyle"]},
            "face": {"color": colour, "alpha": 0.18},
            "credible_interval": on_top | {"width": 7, "solid_capstyle": "butt"},
            "point_estimate": on_top | {"size": 70, "edgecolor": "white", "clip_on": False},
            **dict.fromkeys(["point_estimate_text", "title", "remove_axis"], False),
        },
    )


def _mark_modes(ax: Axes, record: Comparison, modes: list[Role], i: int) -> None:
    """Lines for the leading modes, and a cap on top for each other one, which should meet them."""
    lines = leading(modes).values()
    low, high = ax.get_xlim()
    levels = iter(np.arange(0.85, -10, -0.13))  # for values off the scale
    for role in modes:
        value = record.fits[role.name].estimate[i]
        outside = np.isfinite(value) and not low <= value <= high
        level = next(levels) if outside else 0
        if role in lines:
            mark(ax, value, line(role, linewidth=1.8), level)
        elif not _repeats_another(role, modes):
            ax.plot([value], [0.95], transform=ax.get_xaxis_transform(), **points(role))
            if outside:
                beyond(ax, value, level, line(role)["color"])
    mark(ax, _true_value(record, i), truth(), next(levels))


def _repeats_another(role: Role, modes: list[Role]) -> bool:
    """A profile's point is the MLE, and a sound `find_MAP`'s is the MAP."""
    if role.estimator == "profile":
        return any(other.estimator == "mle" for other in modes)
    return role.estimator == "find-map" and role.status == "ok" and "map" in leading(modes)


def _chosen(record: Comparison, most: int) -> tuple[list[int], list[str]]:
    shown = few(record.run.layout, record.finding, most)
    return shown, [record.run.layout.labels[i] for i in shown]


def _true_value(record: Comparison, i: int) -> float:
    return np.nan if record.run.truth is None else float(record.run.truth[i])
