"""The reference posterior: exact summaries where the marginals have formulas, and exact draws."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.common.words import joined
from pointpost.core.distribution_functions import spread_ranks
from pointpost.core.fit import TAILS, Fit, Verdict, summarise
from pointpost.core.layout import Layout
from pointpost.core.problem import Problem
from pointpost.core.solutions import SOLVED, ExactPosterior
from pointpost.engine.compile import structure
from pointpost.estimators.reference.mode import NO_COLUMN
from pointpost.estimators.shared.targets import Target

DRAWN_NUMBERS = 8_000_000  # draws × parameters, for a posterior with very many parameters
FEWEST_DRAWS = 200


def posterior(target: Target, rng: np.random.Generator, *, draws: int = 4000) -> Fit:
    problem, layout = target.problem, target.problem.layout
    if problem.lesson.posterior is None:
        reason = "This model has no textbook solution for its posterior. Use nuts."
        return target.decline(Verdict("not-applicable", reason), "none")
    if not problem.table_is_whole:
        return target.decline(NO_COLUMN, "none")
    exact = problem.call(problem.lesson.posterior)
    if isinstance(exact, Mapping):
        exact = ExactPosterior(exact)
    if not isinstance(exact, ExactPosterior):
        raise InputError(f"posterior must map labels to SciPy distributions, not be {exact!r}.")

    count, notes = min(draws, max(FEWEST_DRAWS, DRAWN_NUMBERS // layout.size)), {}
    marginals = [(_entries(layout, key), each) for key, each in exact.marginals.items()]
    if exact.draw is not None:
        drawn = exact.draw(rng, count)
        free = {v.name: drawn[v.name].reshape(count, *v.shape) for v in layout.free.variables}
        sample = problem.flatten_many(free)
    else:
        sample, is_joint = _from_marginals(problem, marginals, rng, count)
        notes = {} if is_joint else {"marginals_only": 1.0}

    values, has_moments = summarise(sample), np.zeros(layout.size, bool)
    at = np.sort(sample, axis=0)[spread_ranks(count)]
    below = np.full_like(at, np.nan)
    for where, distribution in marginals:
        if not _is_joint(distribution):
            below[:, where] = _ask(distribution, "cdf", at=(at[:, where],))
        known = _summary(distribution, where)
        has_moments[where.ravel()] = ~np.isnan(known[0])
        values[:, where.ravel()] = np.where(np.isnan(known), values[:, where.ravel()], known)
    return Fit(
        layout,
        "ok",
        SOLVED.reason,
        exact.method,
        values,
        draws=sample[None],
        diagnostics=notes,
        exact_cdf=np.array([at, below]),
        exact_moments=has_moments,
    )


def _entries(layout: Layout, key: str) -> Array:
    """The positions of a whole variable, in its shape, or of one label."""
    if key in layout.slices:
        return layout.split(np.arange(layout.size))[key]
    return np.array(layout.position(key))


def _summary(distribution: Any, where: Array) -> Array:
    """(4, entries): mean, sd, lower and upper. NaN where it has no formula."""
    rows = [_ask(distribution, "mean"), _ask(distribution, "std", "standard_deviation")]
    rows += [_ask(distribution, "ppf", "icdf", at=(level,)) for level in TAILS]
    try:
        return np.array([np.broadcast_to(np.ravel(row), where.size) for row in rows], dtype=float)
    except ValueError:
        return np.array([np.broadcast_to(row, where.shape).ravel() for row in rows], dtype=float)


def _ask(distribution: Any, *methods: str, at: tuple[Any, ...] = ()) -> Any:
    """SciPy has two families of distributions, which name their methods differently."""
    for method in methods:
        if hasattr(distribution, method):
            answer = getattr(distribution, method)
            return answer(*at) if callable(answer) else answer
    return np.nan


def _from_marginals(
    problem: Problem, marginals: list[tuple[Array, Any]], rng: np.random.Generator, count: int
) -> tuple[Array, bool]:
    """Draws, and whether they are of the joint posterior.

    Marginals do not say how parameters vary together. So unless one distribution covers them all,
    a Deterministic of several has no answer here.
    """
    layout = problem.layout
    sample = np.full((count, layout.size), np.nan)
    for where, distribution in marginals:
        sample[:, where.ravel()] = _draws(distribution, where, rng, count)
    if missing := [layout.labels[i] for i in np.flatnonzero(np.isnan(sample[0]) & ~layout.derived)]:
        raise InputError(f"The lesson's posterior has no distribution for {joined(missing)}.")

    together = [where.size for where, each in marginals if where.size == 1 or _is_joint(each)]
    is_joint = layout.free.size == 1 or (len(marginals) == 1 and together == [layout.free.size])
    derived, model = problem.rederived(sample), problem.bound.graph.model
    for variable in layout.variables:
        span = layout.slices[variable.name]
        if variable.derived and np.isnan(sample[0, span]).any():
            parents = structure.parents(model.free_RVs, [model[variable.name]])
            if is_joint or sum(len(sample[0, layout.slices[name]]) for name in parents) <= 1:
                sample[:, span] = derived[:, span]
    return sample, is_joint


def _is_joint(distribution: Any) -> bool:
    return not (hasattr(distribution, "ppf") or hasattr(distribution, "icdf"))


def _draws(distribution: Any, where: Array, rng: np.random.Generator, count: int) -> Array:
    if hasattr(distribution, "rvs") and _is_joint(distribution):
        drawn = distribution.rvs(size=count, random_state=rng)
    elif hasattr(distribution, "rvs"):
        drawn = distribution.rvs(size=(count, *where.shape), random_state=rng)
    elif hasattr(distribution, "icdf"):
        drawn = distribution.icdf(rng.random((count, *where.shape)))
    else:
        raise InputError(f"The lesson's posterior must give SciPy distributions: {distribution!r}.")
    return np.reshape(drawn, (count, where.size))
