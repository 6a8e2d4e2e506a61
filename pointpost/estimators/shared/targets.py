"""What an estimator is given: a density, and the maxima that have been found of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from pointpost.common import progress
from pointpost.common.arrays import Array, Parameters
from pointpost.core import obstacles
from pointpost.core.fit import Fit, Verdict, no_fit
from pointpost.core.points import several
from pointpost.core.problem import Problem
from pointpost.engine import pymc_bridge
from pointpost.engine.compile.density import Density, Frame
from pointpost.engine.compile.space import Space
from pointpost.engine.optimise.budget import hessian_seconds
from pointpost.engine.optimise.objective import Maximum, Objective
from pointpost.engine.optimise.search import TIE, Landscape, Maxima, Search, Start
from pointpost.estimators.shared import budget, searching, spikes

FOLLOWING = 0.02  # seconds, to pick the best of another estimator's draws
PILOT_ROWS = 3_000  # enough to find the right maximum
PILOT_SAVING = 4  # a table with fewer times as many rows is searched whole


@dataclass(frozen=True)
class Effort:
    """What is worth doing for one data set, and not for each of a study's hundreds."""

    wide: bool = True  # whether rival maxima are looked for, even if the first search ends well
    find_map: bool = True  # whether `pm.find_MAP` makes the MAP's first search
    history: bool = True  # whether a search's steps are kept
    restart_share: float = 1.0  # of the lesson's restarts
    all_cores: bool = True  # for the chains
    budgeted: bool = False  # whether each part keeps to its share of a minute: see `budget`


THOROUGH = Effort()
BRIEF = Effort(wide=False, find_map=False, history=False, restart_share=1 / 3, all_cores=False)


@dataclass(frozen=True)
class Lead:
    """Another estimator's point, in the problem's layout."""

    estimator: str
    point: Array


@dataclass(frozen=True, eq=False)
class Target:
    """The likelihood. With the `prior` it has the MAP; with the `jacobian` too, the posterior."""

    problem: Problem
    effort: Effort
    prior: bool
    jacobian: bool = False
    nearby: Target | None = None  # its maxima are good starts
    needs_integral: bool = False  # whether it has no meaning with the latent effects left in
    leads: list[Lead] = field(default_factory=list)  # higher than a reference got alone

    @property
    def name(self) -> str:
        return "posterior density" if self.prior else "likelihood"

    @cached_property
    def obstacle(self) -> Verdict | None:
        """Why the PyMC estimators cannot use this density, if they cannot."""
        if not self.prior:
            found = obstacles.to_mle(self.problem)
        elif self.needs_integral:
            found = obstacles.to_marginal(self.problem)
        else:
            found = obstacles.to_posterior(self.problem)
        if found is None and self.effort.budgeted:
            seconds = budget.HESSIANS * hessian_seconds(self.cost, self.space.size)
            return budget.left_out(seconds) if seconds > budget.SEARCH else None
        return found

    def affords(self, seconds: float, share: float) -> bool:
        return seconds <= share or not self.effort.budgeted

    def draws_within(self, share: float, each: float, fewest: int, most: int) -> int | None:
        """As many as a `share` of the budget pays for, at `each` seconds. None if too few."""
        if self.affords(most * each, share):
            return most
        return 2 * int(share / each / 2) if fewest * each <= share else None

    def decline(self, verdict: Verdict, method: str) -> Fit:
        """A fit with no numbers."""
        return no_fit(self.problem.layout, verdict, method)

    # The density.

    @property
    def is_marginal(self) -> bool:
        """Whether latent effects are integrated out. See `IntegratedTarget` for all such."""
        return False

    @cached_property
    def outer(self) -> Array:
        """The coordinates of the joint density that `density` is a function of."""
        return np.arange(self.joint_space.size)

    @cached_property
    def density(self) -> Objective:
        return self.joint_density

    @cached_property
    def space(self) -> Space:
        return self.joint_space

    @property
    def cost(self) -> float:
        """Seconds, roughly, for a value and gradient of `density`."""
        return self.problem.gradient_cost

    @property
    def completing_cost(self) -> float:
        """The same for one draw of `completed`."""
        return 0.0

    @property
    def weighing_cost(self) -> float:
        """And for one of `weighed`."""
        return self.cost

    @cached_property
    def joint_density(self) -> Density:
        return self.problem.likelihood.of(prior=self.prior, jacobian=self.jacobian)

    @cached_property
    def joint_space(self) -> Space:
        bound = self.problem.working_model[0]
        kinks = bound.space.l1_kinks if self.prior else {}
        if bound.compiler.checked and kinks is bound.space.l1_kinks:
            return bound.space
        return replace(bound.space, l1_kinks=kinks, conditions=bound.conditions(self.prior))

    @property
    def single_peaked(self) -> bool:
        return self.problem.single_peaked

    @property
    def symmetric(self) -> bool:
        """Whether renumbering components or units gives copies of every maximum."""
        return bool(self.problem.components) or not self.problem.layout.identified

    @cached_property
    def landscape(self) -> Landscape:
        if self.single_peaked:
            return Landscape(self.density, self.space)
        return Landscape(self.density, self.space, self.cost, self.symmetric, self._is_spike)

    def _is_spike(self, end: Maximum) -> bool:
        if end.cause == "peak" and not self.problem.is_mixture:
            return False
        joint = replace(end, x=self.joint_points(end.x[None], end.x)[0])
        return spikes.is_spike(self.problem, self.prior, joint)

    # Its maxima.

    @cached_property
    def search(self) -> Search:
        """First this target's own. Other estimators' points may be added to it later."""
        if self.jacobian and self.nearby and not self.space.edges:
            return self.nearby.search
        return searching.alone(self)

    @property
    def is_searched(self) -> bool:
        return "search" in vars(self)

    @property
    def has_own_search(self) -> bool:
        shared = self.nearby is not None and self.nearby.is_searched and not self.space.edges
        return self.is_searched and not shared

    @property
    def maxima(self) -> Maxima:
        """Of twins, a study takes the one that lies nearest its truth."""
        found, pivot = self.search.result(), self.problem.pivot
        if pivot is None or not found.twins or found.top.status != "ok":
            return found
        x = self.coordinates(pivot[None])[0]
        nearest = min([found.top, *found.twins], key=lambda m: np.linalg.norm(m.x - x))
        others = [m for m in [found.top, *found.others] if m is not nearest]
        return replace(found, top=nearest, others=others)

    def offer(self, lead: Lead) -> None:
        """A reference that got nowhere from this point before is not sent there again."""
        if not any(np.array_equal(lead.point, known.point) for known in self.leads):
            self.leads.append(lead)

    def follow(self, estimator: str, points: Array) -> None:
        """Search on from the best of another estimator's `points` (m, layout.size)."""
        points = self.coordinates(points[:: 1 + int(len(points) * self.cost / FOLLOWING)])
        values, top = np.nan_to_num(self.density.many(points)[0], nan=-np.inf), self.maxima.top
        is_higher = values.max() > top.value + TIE
        is_worth_a_try = self.effort.wide and top.cause != "collapse" and not self.search.is_spent
        if is_higher or (is_worth_a_try and values.max() > -np.inf):
            self.search.finish_from(Start(points[values.argmax()], led_by=estimator))

    @property
    def can_compare(self) -> bool:
        """Whether `heights` mean anything here. A user's formula may be of another density."""
        if self.single_peaked:
            return False
        return self.is_searched or self.problem.lesson.columns is not None

    def heights(self, modes: list[Fit]) -> Array:
        """This density at each of their points. Nothing is compiled for it."""
        heights = np.array([fit.log_likelihood for fit in modes], dtype=float)
        if self.prior:
            points = self.problem.unconstrained(np.array([fit.estimate for fit in modes]))
            without = self.problem.latent if self.is_marginal else ()
            heights += [self.problem.working_model[0].log_prior(x, without) for x in points]
        return heights

    def judge_integral(self, judged: Verdict) -> Verdict:
        """The verdict on a maximum, with a word on any integral behind it."""
        return judged

    @property
    def stock_seconds(self) -> float:
        return budget.STOCK_GRADIENTS * self.problem.gradient_cost

    @property
    def begins_with_find_map(self) -> bool:
        is_wanted = self.prior and self.effort.find_map
        return is_wanted and self.affords(self.stock_seconds, budget.SEARCH)

    @cached_property
    @progress.stage("running find_MAP")
    def stock_find_map(self) -> Array | None:
        """Where `pm.find_MAP` ends, from the model's initial point. None if it fails."""
        return pymc_bridge.find_map(self.joint_density, self.joint_space.initial_point)

    # Starts.

    @cached_property
    def lesson_starts(self) -> list[Parameters]:
        """The lesson's own, taken from the data and not from any fit of it."""
        problem, lesson = self.problem, self.problem.lesson
        if lesson.starts is None or self.single_peaked:
            return []
        rows = problem.compressed
        rows = rows.take(np.lexsort((rows.y, *rows.x.T)))  # their order must not matter
        count = max(2, round(lesson.restarts * self.effort.restart_share))
        starts = problem.template.call(lesson.starts, rows, problem.rng("starts"))
        return list(islice(starts, count))

    @cached_property
    def starts(self) -> list[Array]:
        """The same, unconstrained. Without any, PyMC's initial point."""
        return [self.unconstrained(start) for start in self.lesson_starts] or [self.space.start]

    @cached_property
    def pilot(self) -> Target | None:
        """The same on a sample of a large table, which is cheaper and has nearly its maxima."""
        wanted = max(PILOT_ROWS, 10 * self.problem.layout.size)
        sample = self.problem.sample(wanted, unless_under=PILOT_SAVING * wanted)
        if sample is None:
            return None
        return Target(sample, replace(self.effort, find_map=False), self.prior)

    # Points. Those of the joint density have every free variable, and others may have fewer.

    def coordinates(self, flat: Array) -> Array:
        """Of vectors (m, layout.size)."""
        return self.problem.unconstrained(flat)

    def joint_points(self, x: Array, near: Array) -> Array:
        """For x (m, size), with any latent effects at their mode given the one point `near`."""
        return x

    def expand(self, x: Array, near: Array) -> Array:
        return self.problem.expand(self.joint_points(x, near))

    def log_likelihoods(self, x: Array) -> Array:
        return self.problem.likelihood.many(x)[0]

    def effect_errors(self, top: Maximum, shown: Array) -> Array | None:
        """Standard errors (layout.size,) for the latent entries, if `top` has none for them."""
        return None

    def completed(self, x: Array, rng: np.random.Generator) -> Array:
        """Joint points, with any latent effects drawn from their Gaussian given each of x."""
        return x

    def weighed(self, x: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """The log density at each of x, or an unbiased estimate of it, and its joint point."""
        return self.density.many(x)[0], x

    def frame(self, centre: Array, factor: Array) -> Frame:
        """Coordinates for the joint density, from a Gaussian of this one."""
        return Frame(centre, factor)

    def unconstrained(self, point: Parameters) -> Array:
        return np.asarray(self.problem.working_model[0].inside(several(point))[0])

    def read_start(self, point: Any) -> Parameters:
        """A start that a user chose. A mixture's may leave values to the first random start."""
        defaults = self.lesson_starts[0] if self.lesson_starts and self.symmetric else None
        return self.problem.read("start", point, defaults or self.problem.effects_at_start)
