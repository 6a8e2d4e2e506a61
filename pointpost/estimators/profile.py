"""The MLE with likelihood-ratio intervals.

The profile of a parameter is the highest log-likelihood that the others can reach while it is
held. Its interval is where that lies within 1.92 of the maximum: half of χ²₁'s 95% point. Unlike
Wald's, it follows a lopsided likelihood, and has a meaning at an edge.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.fit import SOUND, Fit, Verdict, Z
from pointpost.engine.optimise.intervals import HigherPoint, Side, Tracer
from pointpost.engine.optimise.level_sets import Quantity
from pointpost.engine.optimise.local import EXACTLY
from pointpost.engine.optimise.objective import Maximum
from pointpost.engine.optimise.search import Start
from pointpost.estimators.mle import mle
from pointpost.estimators.shared.targets import Target

METHOD = "profile likelihood"
EVALUATIONS = 50  # of the likelihood for one interval, roughly
AROUND_EACH = 4e-5  # seconds of Python
QUICK, MOST_QUICK = 1.5, 30  # seconds, and parameters
STEP = 1e-6  # of differences, for the gradient of a Deterministic
RESTARTS = 3


def profile(target: Target, rng: np.random.Generator) -> Fit:
    """Latent effects keep the intervals that `mle` gives them."""
    if not target.problem.layout.identified:
        reason = "Weights that are not identified have flat profiles. Use the posterior."
        return target.decline(Verdict("not-applicable", reason), METHOD)
    for _ in range(RESTARTS):
        fit = replace(mle(target, rng), method=METHOD, history=None)
        if fit.status not in SOUND:
            return fit
        try:
            return _with_profiles(target, fit)
        except HigherPoint as higher:
            target.search.finish_from(Start(higher.x, led_by="profile"))
    reason = "A profile keeps rising past the maximum, towards a spike. Use the posterior."
    return replace(fit, status="not-converged", reason=reason)


def is_quick(target: Target) -> bool:
    problem, count = target.problem, len(target.problem.layout.population)
    if count > MOST_QUICK or problem.is_mixture or target.symmetric or target.obstacle:
        return False
    if target.is_marginal:
        target.maxima  # noqa: B018  (the search settles what an integral costs)
    return count * EVALUATIONS * (target.cost + AROUND_EACH) < QUICK


def _with_profiles(target: Target, fit: Fit) -> Fit:
    found, layout = target.maxima, target.problem.layout
    tops = [found.top, *(m for m in found.rivals if found.top.value - m.value < Z**2 / 2)]
    if target.problem.is_mixture:  # their components would have to be matched
        tops = tops[:1]
    values, curves, profiles = fit.values.copy(), {}, Profiles(target, fit)
    for entry in layout.population.tolist():
        if len(profiles.coordinates_of(entry)):
            ends, curve = zip(*(profiles.of(entry, top) for top in tops), strict=True)
            values[2:, entry] = min(map(min, ends)), max(map(max, ends))
            curves[layout.labels[entry]] = curve[0]
    for variable in layout.variables:
        if variable.symmetric:
            bounds = values[2:, layout.slices[variable.name]].reshape(2, *variable.shape)
            mirrored = np.where(
                variable.distinct.reshape(variable.shape), bounds, bounds.swapaxes(-1, -2)
            )
            values[2:, layout.slices[variable.name]] = mirrored.reshape(2, -1)

    reason = fit.reason.replace(" For an interval, use profile or the posterior.", "")
    reason += " Each interval holds the values whose profile is within 1.92 of the maximum."
    if len(tops) > 1:
        reason += " Another maximum is too, so an interval may span a gap."
    return replace(fit, values=values, reason=reason, profiles=curves)


class Profiles:
    """Entries that are functions of one and the same coordinate share its trace."""

    def __init__(self, target: Target, fit: Fit) -> None:
        self.target, self.best, self.fit = target, target.maxima.top, fit
        self.traced: dict[tuple[int, int], list[Side]] = {}
        self.order: Array | slice = slice(None)
        if components := target.problem.components:
            self.order = components.match(self.values(self.best.x[None])[0], fit.estimate, fit.sd)
        generic = target.space.start + np.random.default_rng(0).uniform(0.1, 0.3, target.space.size)
        self.reach = self.slopes(generic) != 0

    def values(self, x: Array) -> Array:
        flat = self.target.expand(x, self.best.x)[:, self.order]
        return self.target.problem.layout.near(flat, self.fit.estimate)

    def slopes(self, x: Array) -> Array:
        """(coordinates, entries)."""
        steps = STEP * (1 + np.abs(x))
        ahead, behind = np.split(
            self.values(x + np.concatenate([np.diag(steps), -np.diag(steps)])), 2
        )
        is_rounding = np.abs(ahead - behind) <= 1e-15 * np.abs(ahead)
        return np.where(is_rounding, 0, ahead - behind) / (2 * steps[:, None])

    def coordinates_of(self, entry: int) -> Array:
        return np.flatnonzero(self.reach[:, entry])

    def of(self, entry: int, top: Maximum) -> tuple[list[float], Array]:
        """The values at the interval's ends, and the curve: values, and twice the fall at each."""
        coordinates = self.coordinates_of(entry)
        if len(coordinates) > 1:
            sides = self._sides(top, partial(self._quantity, entry), linear=False)
        else:
            key, axis = (id(top), coordinates[0]), np.eye(1, len(top.x), coordinates[0])[0]
            if key not in self.traced:
                self.traced[key] = self._sides(top, lambda x: (axis @ x, axis), linear=True)
            sides = self.traced[key]
        points = [*sides[0].points[:0:-1], *sides[1].points]
        ends = [
            self._far(top, s, coordinates, sign) if s.end is None else s.end
            for s, sign in zip(sides, (-1, 1), strict=True)
        ]
        values = self.values(np.array([*ends, *(point.x for point in points)]))[:, entry]
        falls = np.array([point.root**2 for point in points])
        return [*values[:2], *values[2:][falls < Z**2]], np.array([values[2:], falls])

    def _quantity(self, entry: int, x: Array) -> tuple[float, Array]:
        return float(self.values(x[None])[0, entry]), self._normal(entry, x)

    def _normal(self, entry: int, x: Array) -> Array:
        """At an edge the gradient may round to nothing. Nearer the start it points the same way."""
        start = self.target.space.start
        for reach in (np.inf, 10.0, 3.0):
            inner = np.where(self.target.space.bounded, np.clip(x, start - reach, start + reach), x)
            if (normal := self.slopes(inner)[:, entry]).any():
                return np.asarray(normal)
        return np.asarray(self.reach[:, entry] * 1.0)

    def _sides(self, top: Maximum, quantity: Quantity, linear: bool) -> list[Side]:
        from_the_best = replace(top, value=self.best.value)
        tracer = Tracer(self.target.density, self.target.space, from_the_best, quantity, linear, Z)
        return [tracer.side(-1), tracer.side(1)]

    def _far(self, top: Maximum, side: Side, coordinates: Array, sign: int) -> Array:
        """Where a profile that never falls far enough is heading: an edge, or infinity."""
        x, last = top.x.copy(), side.points[-1].x
        if len(coordinates) > 1:
            return np.asarray(last + (last - x) / (np.abs(last - x).max() or 1) * EXACTLY / 10)
        x[coordinates] = sign * (EXACTLY if self.target.space.bounded[coordinates[0]] else np.inf)
        return x
