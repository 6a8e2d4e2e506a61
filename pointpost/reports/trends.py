"""Figures of a study: what happens to each estimator as the data grows."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pointpost.common.arrays import Array
from pointpost.common.digits import to_place
from pointpost.core.distribution_functions import DistributionFunction
from pointpost.core.fit import LEVEL, SOUND
from pointpost.core.records import Growth
from pointpost.reports import shared, shares
from pointpost.reports.densities import bulk, filled, marginal
from pointpost.reports.names import Role, cast, few, leading, of_all, readable
from pointpost.reports.panels import (
    RING,
    Exhibit,
    Panels,
    joined,
    line,
    log_heights,
    mark,
    no_heights,
    size_axis,
    truth,
    window,
)
from pointpost.reports.style import Look

SIZES_DRAWN = 10  # as densities, and as frames of the slider
ROUNDING = 1e-9  # a distance below this share of the estimate is no distance
WHOLE = 0.1  # standard errors: a sample this near the full fit is all of the table
SYMBOLS = dict(zip("sDdpo^vP", "■◆♦⬟●▲▼✚", strict=True))  # markers, as text
GAPS = {
    ("mle", "map"): ("MLE to {map}", "mle"),
    ("map", "posterior"): ("{map} to posterior mean", "map"),
    ("mle", "posterior"): ("MLE to posterior mean", "posterior"),
}


class Trends:
    """The figures of one `Growth`, which all show the same few parameters."""

    def __init__(self, record: Growth) -> None:
        self.record, layout = record, record.run.layout
        self.shown = few(layout, record.finding, 3 if len(readable(layout)) > 4 else 4)
        self.labels = [layout.labels[i] for i in self.shown]
        self.rest = of_all(len(self.shown), layout)
        table = shared.table(record)
        self.table = table[table["parameter"].isin(self.labels)]
        self.sizes = sorted(record.table["n"].unique().tolist())
        self.sound = self.table[self.table["status"].isin(SOUND)]
        self.roles = cast(record.methods)
        present = set(self.sound["estimator"])
        self.leads = leading(
            [r for r in self.roles.values() if r.name in present], record.posterior
        )
        self.target = "truth" if record.run.truth is not None else "fit to all rows"
        self.sizes_label = shares.sizes_label(record)

    def estimates(self) -> Exhibit | None:
        """One growing data set."""
        if not self.leads:
            return None
        panels = self._against_n(self.labels)
        first = self.table[self.table["replicate"] == 0]
        for ax, i, label in zip(panels.axes, self.shown, self.labels, strict=True):
            own = first[first["parameter"] == label]
            for k, role in enumerate(self.leads.values()):
                rows = own[own["estimator"] == role.name].sort_values("n")
                n = rows["n"].to_numpy() * self._nudge(k, len(self.leads))
                ax.vlines(n, rows["lower"], rows["upper"], color=line(role)["color"], linewidth=1.3)
                ax.plot(n, rows["estimate"], **joined(role))
                if (poor := (rows["status"] != "ok") & rows["estimate"].notna()).any():
                    ax.plot(n[poor], rows["estimate"][poor], label="⚠ not ok", **RING)
            ax.axhline(self._aim(i), **truth(self.target))
            led = own[own["estimator"].isin([role.name for role in self.leads.values()])]
            core = [*led.loc[led["status"].isin(SOUND), "estimate"], self._aim(i)]
            ends = led[["lower", "upper"]].to_numpy(float)
            ax.set_ylim(window([*core, *bulk(ends, tail=0.1)], ends.ravel()))
        caption = (
            "**One data set as it grows** (the first replicate). Bars are 95% intervals: Wald for "
            "modes, central credible for a posterior. A gap is a fit with no estimate."
        )
        return panels.finish(caption + self.rest, self.sizes_label, "estimate")

    def narrowing(self) -> Exhibit | None:
        """The posterior at each size, one beneath another."""
        if not self._draws or not self.shown:
            return None
        panels = Panels(self.labels, height=0.33 * len(self._draws) + 0.6)
        colour = line(self._sampler)["color"]
        for k, (ax, i) in enumerate(zip(panels.axes, self.shown, strict=True)):
            for row, (n, draws) in enumerate(self._draws.items()):
                x, height = marginal(draws[:, i], self._exact(n, i))
                ridge = 1.15 * height / height.max() - row
                ax.fill_between(x, -row, ridge, facecolor=colour, alpha=0.3, linewidth=0)
                ax.plot(x, ridge, color=colour, linewidth=1.4)
            ax.set_xlim(self._whole_range(i))
            ax.set_ylim(0.8 - len(self._draws), 1.3)
            no_heights(ax)
            ax.set_yticks(-np.arange(len(self._draws)), [self._size(n) for n in self._draws])
            ax.tick_params(axis="y", length=0, labelleft=k % panels.columns == 0)
            mark(ax, self._aim(i), truth(self.target))
        caption = "**The posterior narrows.** Densities of the first replicate, at equal heights."
        return panels.finish(caption + self.rest)

    def frames(self) -> Iterator[tuple[str, Figure]]:
        """For the slider: at each size, one parameter on a fixed axis and from close by."""
        if len(self._draws) < 2 or not self.shown:
            return
        label = self._most_telling()
        i = self.shown[self.labels.index(label)]
        first = self.table[(self.table["replicate"] == 0) & (self.table["parameter"] == label)]
        modes = [role for role in self.leads.values() if not role.is_posterior]
        for n, draws in self._draws.items():
            rows = first[first["n"] == n].set_index("estimator")
            panels = Panels(["On a fixed axis", "From close by"])
            close = window(bulk(draws[:, i]), rows["estimate"].reindex([r.name for r in modes]))
            for ax, limits in zip(panels.axes, (self._whole_range(i), close), strict=True):
                ax.set_xlim(limits)
                top = filled(ax, draws[:, i], line(self._sampler), self._exact(n, i))
                ax.set_ylim(0, 1.1 * top or 1)
                for k, role in enumerate(modes):
                    value = rows["estimate"].get(role.name, math.nan)
                    status = str(rows["status"].get(role.name, "ok"))
                    look = line(replace(role, status=status), linewidth=1.8)
                    ax.plot([], [], **look)  # a fit with no estimate is still in the legend
                    mark(ax, value, look, 0.9 - 0.12 * k)
                mark(ax, self._aim(i), truth(self.target), 0.6)
                no_heights(ax)
            yield self._size(n), panels.finish("", label, "density").figure

    def error(self) -> Exhibit | None:
        """The root-mean-square distance from the truth, or from the fit to all rows."""
        curves = {}
        for i, label in zip(self.shown, self.labels, strict=True):
            for role in self.leads.values():
                values = self._estimates(role, label)
                squares = _distances(values, pd.Series(self._aim(i, role), values.index)) ** 2
                distance = squares.groupby("n").mean() ** 0.5
                curves[label, role.name] = self._short_of_whole(distance, label), joined(role)
        if self.record.run.truth is not None:
            caption = (
                "**Error against n**, on logarithmic axes: the root mean square over replicates. "
                "Theory says that in a regular model it ends up falling as $n^{-1/2}$."
            )
            return self._power_laws(curves, caption + self._replicates(), "error")
        caption = (
            "**Real data have no known truth**, so this is the root-mean-square distance from each "
            "estimator's own fit to all rows. It falls faster than an error would, as the sample "
            "becomes the whole table."
        )
        return self._power_laws(curves, caption + shared.note(self.record), "distance")

    def gaps(self) -> Exhibit | None:
        """The distances between the three answers on the same data."""
        curves = {}
        is_marginal = "map" in self.leads and self.leads["map"].entry.marginal
        point = "Marginal MAP" if is_marginal else "MAP"
        for label in self.labels:
            for pair in combinations(self.leads, 2):
                first, second = (self._estimates(self.leads[kind], label) for kind in pair)
                name, look = GAPS[pair]
                name = name.format(map=point)
                keywords = joined(self.leads[look], label=name)
                curves[label, name] = _distances(first, second).groupby("n").mean(), keywords
        caption = (
            "**The three answers meet.** The mean distance between them on the same data. In a "
            "regular model it falls as $1/n$, faster than the error, until it reaches the Monte "
            "Carlo error of a sampled mean."
        )
        return self._power_laws(curves, caption + shared.note(self.record), "gap")

    def coverage(self) -> Exhibit | None:
        """How often the intervals hold the truth."""
        summary = shared.summary(self.record).dropna(subset="coverage")
        summary = summary[summary["parameter"].isin(self.labels)]
        if summary.empty or not self.leads:
            return None
        panels, roles = self._against_n(self.labels), list(self.leads.values())
        profiles = [r for r in self.roles.values() if r.estimator == "profile"]
        roles[1:1] = [role for role in profiles if role not in roles]  # beside the MLE
        for ax, label in zip(panels.axes, self.labels, strict=True):
            for k, role in enumerate(roles):
                own = summary[summary["estimator"] == role.name]
                rows = own[own["parameter"] == label]
                n = rows["n"] * self._nudge(k, len(roles))
                share, error = rows["coverage"], rows["coverage_mcse"]
                ax.vlines(n, share - error, share + error, color=line(role)["color"], linewidth=1.3)
                ax.plot(n, share, **joined(role))
            ax.axhline(LEVEL, **truth("the promised 95%"))
            ax.set_ylim(min(ax.get_ylim()[0], 0.78), 1.02)
        caption = (
            "**Coverage**: the share of 95% intervals that hold the truth, ± its Monte Carlo "
            "error. A fit on the boundary has no Wald interval, and counts as a miss."
        )
        if profiles:
            caption += " The profile's likelihood-ratio interval is defined there too."
        return panels.finish(caption + self._replicates() + self.rest, self.sizes_label, "coverage")

    def _power_laws(
        self, curves: dict[tuple[str, str], tuple[pd.Series, Look]], caption: str, y: str
    ) -> Exhibit | None:
        """Curves by (parameter, name) on logarithmic axes, each with its fitted slope."""
        kept = {key: (v[v > 0], look) for key, (v, look) in curves.items() if (v > 0).any()}
        labels = list(dict.fromkeys(label for label, _ in kept))
        if not labels:
            return None
        panels = self._against_n(labels)
        for ax, label in zip(panels.axes, labels, strict=True):
            own = [curve for key, curve in kept.items() if key[0] == label]
            heights = np.concatenate([values for values, _ in own])
            log_heights(ax, heights, beneath=0.22 * len(own) / panels.height)  # for the slopes
            for k, (values, look) in enumerate(own):
                ax.plot(values.index, values, **look)
                _write_slope(ax, values, look, len(own) - 1 - k)
        return panels.finish(
            f"{caption} Slopes are fitted to the points shown.{self.rest}", self.sizes_label, y
        )

    def _short_of_whole(self, distance: pd.Series, label: str) -> pd.Series:
        """Without the whole table, where a sampler's distance is only its Monte Carlo error."""
        n = self.sizes[-1]
        sd = self.sound.loc[(self.sound["n"] == n) & (self.sound["parameter"] == label), "sd"]
        if self.record.run.truth is None and distance.get(n, math.inf) < WHOLE * sd.mean():
            return distance.drop(n)
        return distance

    def _most_telling(self) -> str:
        """The parameter on which the estimators disagree most, at the smallest size."""
        first = self.sound[(self.sound["replicate"] == 0) & (self.sound["n"] == self.sizes[0])]
        groups = first.groupby("parameter")
        apart = (groups["estimate"].std() / groups["sd"].median()).dropna()
        return str(apart.idxmax()) if len(apart) else self.labels[0]

    def _replicates(self) -> str:
        """A sentence for a caption, where the estimators have different numbers of data sets."""
        if self.record.shared_replicates is not None:
            return shared.note(self.record)
        names = {kind: role.name for kind, role in self.leads.items()}
        counts = self.table.groupby("estimator")["replicate"].nunique()
        most = counts[list(names.values())].max()
        fewer = counts[names["posterior"]] if "posterior" in names else most
        if fewer == most:
            return ""
        return f" The posterior is the noisier: it has {fewer:,} of the {most:,} replicates."

    def _against_n(self, titles: list[str]) -> Panels:
        panels = Panels(titles)
        for ax in panels.axes:
            size_axis(ax, self.sizes)
        return panels

    def _nudge(self, k: int, count: int) -> float:
        """A factor on n that sets the k-th estimator's bars beside the others'."""
        span = 1.7 * self.sizes[-1] / self.sizes[0]
        return float(span ** (0.016 * (k - (count - 1) / 2)))

    def _estimates(self, role: Role, label: str) -> pd.Series:
        rows = self.sound[
            (self.sound["estimator"] == role.name) & (self.sound["parameter"] == label)
        ]
        return rows.set_index(["n", "replicate"])["estimate"]

    def _aim(self, i: int, role: Role | None = None) -> float:
        """The truth or, failing that, a fit to all rows: `role`'s, or the last leading one's."""
        if self.record.run.truth is not None:
            return float(self.record.run.truth[i])
        names = [r.name for r in ([role] if role else self.leads.values())]
        fits = [self.record.full_fit[name] for name in names if name in self.record.full_fit]
        return float(fits[-1][i]) if fits else math.nan

    @property
    def _sampler(self) -> Role:
        return self.roles[str(self.record.posterior)]

    @cached_property
    def _draws(self) -> dict[int, Array]:
        sizes = sorted(map(int, self.record.draws))
        picked = np.linspace(0, len(sizes) - 1, min(len(sizes), SIZES_DRAWN)).round().astype(int)
        return {sizes[k]: self.record.draws[str(sizes[k])] for k in picked}

    def _exact(self, n: int, i: int) -> DistributionFunction | None:
        return DistributionFunction.of(self.record.exact_cdfs.get(str(n)), i)

    def _size(self, n: int) -> str:
        """A size, flagged where the posterior drawn for it is not `ok`."""
        rows = self.table[(self.table["n"] == n) & (self.table["replicate"] == 0)]
        status = rows.loc[rows["estimator"] == self.record.posterior, "status"]
        return f"n = {n:,}" + " ⚠" * bool((status != "ok").any())

    def _whole_range(self, i: int) -> tuple[float, float]:
        ends = [end for draws in self._draws.values() for end in bulk(draws[:, i], tail=0.01)]
        return window(ends, [self._aim(i)])


def _distances(first: pd.Series, second: pd.Series) -> pd.Series:
    """Absolute differences where both have a value, with rounding error set to 0."""
    first, second = first.align(second, join="inner")
    distance = (first - second).abs()
    return distance.mask(distance < ROUNDING * first.abs(), 0)


def _write_slope(ax: Axes, values: pd.Series, look: Look, row: int) -> None:
    if len(values) > 1:
        slope = np.polyfit(np.log(values.index.to_numpy(float)), np.log(values), 1)[0]
        place: Look = {"xycoords": "axes fraction", "textcoords": "offset points"}
        text = f"{SYMBOLS[look['marker']]} slope {to_place(slope, -2)}"
        ax.annotate(text, (0, 0), (5, 5 + 13 * row), color=look["color"], size=10.5, **place)
