"""Profile likelihoods, beside the parabolas that Wald's intervals take them to be."""

import numpy as np
from matplotlib.axes import Axes
from scipy.interpolate import PchipInterpolator

from pointpost.common.arrays import Array
from pointpost.core.fit import Z
from pointpost.core.records import Comparison
from pointpost.reports import style
from pointpost.reports.names import cast, few, of_all
from pointpost.reports.panels import Exhibit, Panels, line, mark, truth, window
from pointpost.reports.style import Look

PANELS = 6
CUT_OFF = Z**2  # χ²₁'s 95% point, 3.84
TOP = 5.5  # a profile is traced only a little way past the cut-off
GRID = 120


def profiles(record: Comparison) -> Exhibit | None:
    """Twice the fall of the log-likelihood, as each parameter is held away from its MLE."""
    layout = record.run.layout
    role = next((r for r in cast(record.fits).values() if record.fits[r.name].profiles), None)
    if role is None:
        return None
    fit = record.fits[role.name]
    shown = [i for i in few(layout, record.finding, PANELS) if layout.labels[i] in fit.profiles]
    if not shown:
        return None
    panels = Panels([layout.labels[i] for i in shown])
    for ax, i in zip(panels.axes, shown, strict=True):
        estimate, sd, lower, upper = fit.values[:, i]
        x, fall = curve(fit.profiles[layout.labels[i]])
        ends = np.array([lower, upper])
        low, high = window(
            [estimate, *x[fall <= TOP]], [*ends, *(estimate + Z * sd * np.r_[-1, 1])]
        )
        ax.set(xlim=(low, high), ylim=(-0.15, TOP))
        ax.plot(x, fall, **line(role, linestyle="solid", zorder=3))
        if sd > 0:
            _parabola(ax, estimate, sd)
        ax.axhline(CUT_OFF, color=style.SOFT, linewidth=1, label=f"cut-off, {CUT_OFF:.2f}")
        band: Look = {"color": line(role)["color"], "alpha": 0.1, "linewidth": 0}
        ax.axvspan(*ends.clip(low, high), label="95% profile interval", **band)
        if record.run.truth is not None:
            mark(ax, float(record.run.truth[i]), truth())
    caption = (
        "**Profile likelihoods.** Hold one parameter, maximise over the others, and plot the "
        "deviance: twice the fall of the log-likelihood. The 95% interval is where that stays "
        f"below {CUT_OFF:.2f}. "
        "Wald's interval takes the curve to be a parabola: where the two part, as they may for a "
        "spread, prefer the profile."
    )
    if not (fit.sd[shown] > 0).all():
        caption += " An estimate on an edge has no parabola, and still has a profile."
    return panels.finish(caption + of_all(len(shown), layout), y="deviance")


def curve(traced: Array) -> Array:
    """(2, m): a line through the few traced points, smooth in the signed root of the fall.

    That root is nearly linear in the parameter, and exactly so where the profile is a parabola.
    """
    values, falls = traced[:, np.isfinite(traced).all(axis=0)]
    if not len(values):
        return np.empty((2, 0))
    best = values[falls.argmin()]
    order = np.lexsort((falls, values))
    places, first = np.unique(values[order], return_index=True)
    falls = falls[order][first].clip(0)
    if len(places) < 2:
        return np.array([places, falls])
    root = PchipInterpolator(places, np.sign(places - best) * np.sqrt(falls))
    x = np.union1d(places, np.linspace(places[0], places[-1], GRID))
    return np.array([x, root(x) ** 2])


def _parabola(ax: Axes, estimate: float, sd: float) -> None:
    z = np.linspace(-np.sqrt(TOP), np.sqrt(TOP), GRID)
    ax.plot(estimate + sd * z, z**2, label="Wald's parabola", linewidth=1.7, **style.style("mle"))
