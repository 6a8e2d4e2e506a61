"""How far one target is searched, before it hears of any other estimator's point.

1. From the model's start, or from the maxima of a cheaper density that is nearly the same.
2. From the lesson's other starts. A model that has none is searched far and wide instead.
3. In a hierarchy, down each funnel. That comes before the wide search too, which it may spare.

A lesson that is known to have one peak stops after the first step.
"""

from typing import TYPE_CHECKING

import numpy as np

from pointpost.common import progress
from pointpost.common.arrays import Array
from pointpost.core.fit import SOUND
from pointpost.engine.optimise import profiles
from pointpost.engine.optimise.budget import FEWEST_ITERATIONS
from pointpost.engine.optimise.local import ascend, maximise_rest
from pointpost.engine.optimise.objective import Maximum
from pointpost.engine.optimise.search import ROUNDS, Search, Start
from pointpost.estimators.shared import budget

if TYPE_CHECKING:
    from pointpost.estimators.shared.targets import Target

# Seconds, as counted from the gradients that are spent.
ONE_SEARCH = 15.0
RESTARTS = 5.0
WIDE = (0.15, 1.0)  # the least and the most for a round of the wide search. A hierarchy has three.
WIDE_GRADIENTS = 10_000  # between those, as many as a short run of NUTS
FOR_EACH, MANY = 0.04, 10  # and at least so long for each parameter, up to so many

PRIOR_DRAWS, PRIOR_NUMBERS = (10, 100), 100_000
WIDE_MODEL = 100  # parameters
FINALISTS = 4  # of a cheaper density's maxima, taken on to this one
FINALIST_GAP = 30.0  # in log density: a lower maximum of it has no chance here


def alone(target: Target) -> Search:
    limit = budget.SEARCH if target.effort.budgeted else np.inf
    search = Search(target.landscape, ONE_SEARCH, limit)
    with progress.stage("searching", "gradients") as search.f.stage:
        _fill(target, search)
    return search


def _fill(target: Target, search: Search) -> None:
    near = target.nearby or target.pilot
    inherited = _finalists(near, every=near is target.nearby) if near else []
    if not inherited and (known := _with_the_lessons_help(target, search)):
        search.add(known)
        return
    for start in [*_stock(target), *(inherited or [Start(target.starts[0])])]:
        found = search.finish_from(start)
        if target.single_peaked and found.status == "ok":
            break
    if target.single_peaked:
        return

    is_settled = search.result().top.status in SOUND
    if (target.effort.wide or not is_settled) and _rises_down_a_funnel(target, search):
        return  # without limit, so no hill elsewhere can be higher
    if target.problem.lesson.starts is not None:
        if not (inherited and is_settled):
            search.scout(target.starts[0 if inherited else 1 :], RESTARTS)
    elif not is_settled or (target.effort.wide and not (near and _is_plain(near))):
        wanted = max(
            WIDE_GRADIENTS * target.landscape.cost, FOR_EACH * min(target.space.size, MANY)
        )
        seconds = WIDE[0] if target.problem.latent else float(np.clip(wanted, *WIDE))
        rng = target.problem.rng("wide search", int(target.prior), int(target.jacobian))
        rounds = 1 if inherited and is_settled else ROUNDS  # the cheaper density had the others
        search.widely(_prior_draws(target, rng), seconds, rng, rounds)
    _rises_down_a_funnel(target, search)


def _with_the_lessons_help(target: Target, search: Search) -> Maximum | None:
    """Proving that a wide likelihood has no maximum takes many Hessians. Its lesson may know."""
    if target.prior or not target.single_peaked or target.space.size < WIDE_MODEL:
        return None
    end = ascend(search.f, target.starts[0], target.space, [], iterations=FEWEST_ITERATIONS)
    if end.is_peak:
        return Maximum("peak", end.x, end.value, end.factor, trail=end.trail)
    flaw = target.problem.call(target.problem.lesson.why_no_mle)
    if flaw and flaw.status == "no-maximum":
        return Maximum("infinity", end.x, end.value, end.factor, end.x - target.starts[0])
    return None


def _stock(target: Target) -> list[Start]:
    """The MAP's first search goes on from where `pm.find_MAP` stops."""
    if target.jacobian or target.is_marginal or not target.begins_with_find_map:
        return []
    found = target.stock_find_map
    return [] if found is None else [Start(found[target.outer])]


def _finalists(near: Target, every: bool) -> list[Start]:
    """A sample of the rows ranks its maxima less surely than their heights suggest."""
    found = near.maxima
    peaks = [m for m in [found.top, *found.others] if m.status == "ok"]
    if every:
        peaks = [m for m in peaks if m.value > peaks[0].value - FINALIST_GAP]
    return [Start(m.x, m.factor) for m in peaks[: None if every else FINALISTS]]


def _is_plain(near: Target) -> bool:
    """Whether a wide search of it found one peak, and no other."""
    return near.maxima.top.status == "ok" and not near.maxima.rivals


def _prior_draws(target: Target, rng: np.random.Generator) -> Array:
    """Unconstrained. Where a draw breaks a constraint such as an order, the start stands in."""
    bound = target.problem.working_model[0]
    try:
        count = np.clip(PRIOR_NUMBERS // bound.space.size, *PRIOR_DRAWS)
        draws = [bound.draw_proper_prior(rng) for _ in range(count)]
    except NotImplementedError, ValueError:  # a CustomDist may have no way to draw
        return np.empty((0, target.space.size))
    x = bound.unconstrained({name: np.array([d[name] for d in draws]) for name in draws[0]})
    return np.where(np.isfinite(x), x, target.joint_space.start)[:, target.outer]


def _rises_down_a_funnel(target: Target, search: Search) -> bool:
    """The density rises without end as a group's spread shrinks to zero, past any local hill.

    If it does, the search is told.
    """
    upper_level, top = target.problem.template.bound.graph.upper_level, search.result().top
    is_joint_map = target.prior and not (target.jacobian or target.is_marginal)
    if not (upper_level and is_joint_map):
        return False
    if top.cause in ("collapse", "undefined"):
        return top.cause == "collapse"
    x = top.x if top.is_attained else target.space.start
    for edge in target.space.edges:
        if edge.variable in upper_level and edge.direction.sum() < 0:
            rest = maximise_rest(search.f, target.space, [edge.direction])
            if far := profiles.rises_without_limit(rest, x, edge.direction):
                search.add(Maximum("collapse", far.x, far.value, far.factor, edge.direction))
                return True
    return False
