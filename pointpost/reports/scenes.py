"""Each family's own picture: the data, and what the MLE, the MAP and the posterior make of it."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.ticker import MaxNLocator

from pointpost.common.arrays import Array
from pointpost.core.records import Comparison, Scene
from pointpost.reports import style
from pointpost.reports.names import Role, estimated, leading
from pointpost.reports.panels import Exhibit, Panels, line, window
from pointpost.reports.style import Look

DOTS = 400  # rows drawn; more would hide the fit
NAMED = 10  # classes in a legend: as many as there are colours
# How far the leading class is ahead of the next. With two classes, p = 0.5, 0.7 and 0.9.
LEADS, TINTS = (0, 0.4, 0.8, 1.01), (0.08, 0.2, 0.36)


def fit(record: Comparison) -> Exhibit | None:
    """The fitted line, class probabilities, decision regions, mixture or ellipses."""
    scene = record.scene
    if scene is None or not scene.mean:
        return _cloud(record) if record.run.family == "gaussian" else None
    roles = _leads(record, scene.mean)
    if not roles:
        return None
    if record.run.family == "regression":
        exhibit = _line(scene, roles)
    elif len(scene.axes) == 2:
        exhibit = _regions(record, scene, roles)
    elif all(role.name in scene.density for role in roles):
        exhibit = _components(scene, roles)
    else:
        exhibit = _probabilities(record, scene, roles)
    if len(record.run.schema.columns) > len(scene.columns):
        others = " Other columns are held at their means"
        if record.run.family == "regression":
            others += ", and their fitted effect is taken out of the data"
        return Exhibit(exhibit.figure, f"{exhibit.caption}{others}.")
    return exhibit


def uncertainty(record: Comparison) -> Exhibit | None:
    """Where the posterior is unsure of the probabilities themselves."""
    scene = record.scene
    if scene is None or record.run.family == "regression" or not _leads(record, scene.lower):
        return None
    role = _leads(record, scene.lower)[-1]
    if len(scene.axes) == 1:
        return _probabilities(record, scene, [role]) if role.name in scene.density else None
    width = np.nan_to_num(scene.upper[role.name] - scene.lower[role.name]).max(axis=-1)
    panels = Panels([role.label + role.flag], height=3.4)
    ax = panels.axes[0]
    shades = ["#ffffff", "#e4e1ef", "#c2bbdc", "#988cc2", "#6c5ba3"]
    ax.contourf(*scene.axes, width.T.clip(0, 1), np.linspace(0, 1, 6), colors=shades)
    for k, shade in enumerate(shades):
        label = f"{k / 5:g} to {(k + 1) / 5:g}"
        ax.fill([], [], facecolor=shade, edgecolor=style.RULE, label=label)
    _dots(ax, record, scene, role)
    _frame(ax, scene)
    caption = (
        "**What a single point cannot say.** Shading is the width of the 95% credible interval "
        "of the least certain probability. Where it is dark, plausible parameters disagree."
    )
    return panels.finish(caption, *scene.columns)


def _line(scene: Scene, roles: list[Role]) -> Exhibit:
    panels = Panels([""], height=3.4)
    ax, x, rows = panels.axes[0], scene.axes[0], _thinned(len(scene.points))
    dots: Look = {"color": style.SOFT, "alpha": 0.55, "markersize": 5, "markeredgewidth": 0}
    ax.plot(scene.points[rows, 0], scene.response[rows], "o", label="data", **dots)
    for role in reversed(roles):
        ax.plot(x, scene.mean[role.name][:, 0], **line(role))
        _band(ax, scene, role, 0, line(role)["color"])
    ends = np.ravel([scene.mean[role.name][[0, -1], 0] for role in roles])
    bands = [edge[r.name] for edge in (scene.lower, scene.upper) for r in roles if r.name in edge]
    waist = [band[len(x) // 2, 0] for band in bands]
    ax.set_ylim(window([*scene.response, *waist], ends))
    caption = "**The fitted line.**" + _about_band(scene, roles, "the line, not of new rows")
    return panels.finish(caption, scene.columns[0], scene.outputs[0])


def _probabilities(record: Comparison, scene: Scene, roles: list[Role]) -> Exhibit:
    """Two classes share a panel, to set the fits against each other. More need a panel a fit."""
    mixture = record.run.family == "mixture"
    x, rows = scene.axes[0], _thinned(len(scene.points))
    if len(scene.outputs) == 2 and not mixture:
        panels, height = Panels([""]), f"P({record.run.schema.response} = {scene.outputs[1]})"
        ax = panels.axes[0]
        ax.plot(scene.points[rows, 0], scene.response[rows], "|", color=style.SOFT, markersize=11)
        for role in reversed(roles):
            ax.plot(x, scene.mean[role.name][:, 1], **line(role))
            _band(ax, scene, role, 1, line(role)["color"])
    else:
        panels, height = _side_by_side(roles), "responsibility" if mixture else "probability"
        for ax, role in zip(panels.axes, roles, strict=True):
            for k in range(min(len(scene.outputs), NAMED)):
                colour = style.class_colour(k)
                ax.plot(x, scene.mean[role.name][:, k], color=colour, label=_name(record, scene, k))
                _band(ax, scene, role, k, colour)
    for ax in panels.axes:
        ax.set_ylim(-0.05, 1.05)
    caption = (
        "**Responsibilities**: the probability that a value came from each component."
        if mixture
        else "**Class probabilities.** A mode is plugged in; a posterior is averaged over."
    )
    return panels.finish(
        caption + _about_band(scene, roles, "each curve"), scene.columns[0], height
    )


def _components(scene: Scene, roles: list[Role]) -> Exhibit:
    panels, x, values = _side_by_side(roles), scene.axes[0], scene.points[:, 0]
    bins = int(np.clip(2 * len(values) ** 0.5, 8, 50))
    counts = bool((x % 1 == 0).all() and (np.diff(x) == 1).all())
    edges = np.append(x, x[-1] + 1) - 0.5 if counts else np.linspace(x[0], x[-1], bins + 1)
    heights = np.histogram(values, edges)[0] / len(values) / np.diff(edges)
    for ax, role in zip(panels.axes, roles, strict=True):
        parts = scene.density[role.name]
        ax.stairs(heights, edges, fill=True, color=style.RULE, label="data")
        for k, part in enumerate(parts.T[:NAMED]):
            ax.plot(x, part, color=style.class_colour(k), label=f"component {k}")
        ax.plot(x, parts.sum(axis=1), color=style.INK, linewidth=1.3, zorder=1.9, label="their sum")
        peak = np.clip(np.nan_to_num(parts).sum(axis=1).max(), heights.max(), 2.5 * heights.max())
        ax.set_ylim(0, 1.1 * peak or 1)
        if counts:
            ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    caption = "**The fitted mixture** over the data. Each component is scaled by its weight."
    return panels.finish(caption, scene.columns[0], "probability" if counts else "density")


def _regions(record: Comparison, scene: Scene, roles: list[Role]) -> Exhibit:
    panels, ellipses = _side_by_side(roles), False
    for ax, role in zip(panels.axes, roles, strict=True):
        chances = np.nan_to_num(scene.mean[role.name])
        for k in np.unique(chances.argmax(axis=-1)):
            lead = chances[..., k] - np.delete(chances, k, axis=-1).max(axis=-1, initial=0)
            tints = [to_rgba(style.class_colour(k), tint) for tint in TINTS]
            ax.contourf(*scene.axes, lead.T, LEADS, colors=tints)
        _dots(ax, record, scene, role)
        for k, (mean, cov) in enumerate(_gaussians(record, role, scene.columns)):
            style.ellipse(ax, mean, cov, color=style.class_colour(k), zorder=3)
            ellipses = True
        _frame(ax, scene)
    for k in range(min(len(scene.outputs), NAMED)):
        panels.axes[0].plot([], [], "o", color=style.class_colour(k), label=_name(record, scene, k))
    caption = (
        "**Responsibilities.** Each row is coloured by the components that may have made it."
        if record.run.family == "mixture"
        else "**Decision regions.** A mode is plugged in; a posterior is averaged over."
    )
    caption += " The ground takes the colour of the most probable, and is pale where that is close."
    if ellipses:
        caption += " Ellipses lie two standard deviations from each mean."
    return panels.finish(caption, *scene.columns)


def _cloud(record: Comparison) -> Exhibit | None:
    """One Gaussian, over the first two columns."""
    columns = record.run.schema.columns[:2]
    roles = _leads(record, record.fits)
    if record.rows is None or len(columns) < 2 or not roles:
        return None
    panels = Panels([""], height=3.8)
    ax, x = panels.axes[0], record.rows.x[_thinned(len(record.rows)), :2]
    ax.plot(*x.T, "o", color=style.SOFT, alpha=0.5, markersize=5, markeredgewidth=0, label="data")
    for role in reversed(roles):
        for mean, cov in _gaussians(record, role, columns):
            style.ellipse(ax, mean, cov, zorder=3, **line(role, label=None))
            ax.plot(*mean, marker="+", markersize=11, **line(role))
    ax.autoscale_view()
    caption = (
        "**The fitted Gaussian.** Ellipses lie two standard deviations from the mean. A "
        "posterior's is drawn at its mean parameters."
    )
    return panels.finish(caption, *columns)


def _gaussians(
    record: Comparison, role: Role, columns: tuple[str, ...]
) -> list[tuple[Array, Array]]:
    """The mean and covariance over two columns, of each class or component that has them."""
    layout, names = record.run.layout, record.run.schema.columns
    parts = layout.split(record.fits[role.name].estimate)
    if "mu" not in parts or parts["mu"].shape[-1:] != (len(names),) or set(columns) - set(names):
        return []
    pair, size = [names.index(column) for column in columns], len(names)
    means = parts["mu"].reshape(-1, size)
    covs = np.broadcast_to(parts.get("cov", np.eye(size)), (len(means), size, size))
    found = [(mean[pair], cov[np.ix_(pair, pair)]) for mean, cov in zip(means, covs, strict=True)]
    return [(mean, cov) for mean, cov in found if np.isfinite([mean, *cov]).all()]


def _dots(ax: Axes, record: Comparison, scene: Scene, role: Role) -> None:
    """The rows, in their class's colour or in a blend by their responsibilities."""
    rows = _thinned(len(scene.points))
    palette = to_rgba_array([style.class_colour(k) for k in range(len(scene.outputs))])
    if role.name in scene.membership:
        colours = (np.nan_to_num(scene.membership[role.name][rows]) @ palette).clip(0, 1)
    elif record.run.family == "mixture":
        colours = to_rgba_array(style.SOFT)
    else:
        colours = palette[scene.response[rows].astype(int)]
    size = 24 if len(rows) < 150 else 13
    x, y = scene.points[rows].T
    ax.scatter(x, y, s=size, c=colours, edgecolors="white", linewidths=0.4)


def _frame(ax: Axes, scene: Scene) -> None:
    ax.set_xlim(scene.axes[0][0], scene.axes[0][-1])
    ax.set_ylim(scene.axes[1][0], scene.axes[1][-1])


def _band(ax: Axes, scene: Scene, role: Role, output: int, colour: str) -> None:
    if role.name in scene.lower:
        lower, upper = scene.lower[role.name][:, output], scene.upper[role.name][:, output]
        ax.fill_between(scene.axes[0], lower, upper, color=colour, alpha=0.18, linewidth=0)


def _about_band(scene: Scene, roles: list[Role], what: str) -> str:
    banded = any(role.name in scene.lower for role in roles)
    return f" Shading is the 95% credible band of {what}." if banded else ""


def _name(record: Comparison, scene: Scene, k: int) -> str:
    if record.run.family == "mixture":
        return f"component {k}"
    name = scene.outputs[k]
    return style.literal(name if len(name) > 1 else f"{record.run.schema.response} = {name}")


def _leads(record: Comparison, names: Iterable[str]) -> list[Role]:
    roles = [role for role in estimated(record.fits) if role.name in names]
    return list(leading(roles, record.posterior).values())


def _side_by_side(roles: list[Role]) -> Panels:
    height = {1: 3.8, 2: 3.1, 3: 2.7}[len(roles)]
    return Panels([role.label + role.flag for role in roles], height)


def _thinned(count: int) -> Array:
    return np.linspace(0, count - 1, min(count, DOTS)).astype(int)
