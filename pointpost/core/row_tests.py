"""What a model does with its rows, found by trying it on others.

A function may lag its rows, standardise them or number its groups by them, and nothing in the
model that it returns says so.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.points import single
from pointpost.engine.compile.agreement import close
from pointpost.engine.compile.bound import BoundModel

type Rebuild = Callable[[Array], BoundModel]  # the function's model of the rows at an index

ROUNDING = 1e-9  # sums in another order agree better than this
SAMPLE = 500  # rows
NUDGE = 0.3  # from the start, where many parameters are 0 and hide their effect


def generic_point(bound: BoundModel, level: bool = False) -> Array:
    """Near the start, with no special values. If `level`, a variable's entries move alike."""
    space, rng = bound.space, np.random.default_rng(0)
    moves = rng.uniform(0.2, 1, space.size) * rng.choice([-1, 1], space.size)
    for name, where in space.slices.items():
        if not bound.graph.model[name].dtype.startswith("float"):
            moves[where] = 0
        elif level and where.stop > where.start:
            moves[where] = moves[where.start]
    for nudge in NUDGE * 0.1 ** np.arange(6):  # a predictor in large units may overflow
        x = space.start + nudge * moves
        if np.isfinite(_total(bound.likelihood_terms(x))):
            return np.asarray(x)
    return space.start


def independent(bound: BoundModel) -> bool:
    """Whether the likelihood has a term for each row, which depends on that row alone."""
    x, count = generic_point(bound), len(bound.graph.terms.likelihood)
    whole = bound.all_terms(x)
    if not count or any(np.shape(term)[:1] != (bound.rows,) for term in whole[:count]):
        return False

    def agrees(index: Array) -> bool:
        expected = [*(term[index] for term in whole[:count]), *whole[count:]]
        return _has_terms(bound.take(index), x, expected)

    return all(holds(partial(agrees, index)) for index in _samples(bound.rows))


def swappable(bound: BoundModel, rebuild: Rebuild) -> bool:
    """Whether the function's model of some rows is this one with those rows in its arrays."""
    x = generic_point(bound)
    point = single(bound.natural(x[None], bound.graph.names))

    def agrees(index: Array) -> bool:
        swapped, rebuilt = bound.take(index), rebuild(index)
        draws = [each.draw_observed(point, np.random.default_rng(0)) for each in (swapped, rebuilt)]
        return (
            same([swapped.space.start], [rebuilt.space.start])
            and same(*draws)
            and _has_terms(swapped, x, rebuilt.all_terms(x))
        )

    return all(holds(partial(agrees, index)) for index in _samples(bound.rows))


def _has_terms(bound: BoundModel, x: Array, expected: list[Array]) -> bool:
    """Both as it is interpreted and as it is compiled, which may have fixed the number of rows."""
    if not same(bound.all_terms(x), expected):
        return False
    compiled = bound.density().of(prior=True, jacobian=True).many(x[None])[0]
    return bound.compiler.route.any_size and close(compiled, _total(expected))


def order_matters(bound: BoundModel, rebuild: Rebuild, rows: int) -> bool:
    """Whether the same rows in another order make another model, as a time series's do.

    Shuffling may renumber groups, so all the entries of a variable are given one value. That
    hides a state for each row, which shows in its prior instead.
    """
    rng = np.random.default_rng(0)

    def same_when_shuffled() -> bool:
        shuffled, x = rebuild(rng.permutation(rows)), generic_point(bound, level=True)
        return same([_total(shuffled.likelihood_terms(x))], [_total(bound.likelihood_terms(x))])

    x = generic_point(bound)
    moved = x.copy()
    for part in bound.space.split(moved):
        if part.shape[:1] in [(rows,), (rows - 1,)]:
            part[...] = part[rng.permutation(len(part))]
    priors = [bound.all_terms(point)[len(bound.graph.terms.likelihood) :] for point in (x, moved)]
    same_prior = same([_total(priors[0])], [_total(priors[1])])
    return not (same_prior and all(holds(same_when_shuffled) for _ in range(2)))


def _samples(rows: int) -> list[Array]:
    """Two sets of rows with none in common, one of them with repeats."""
    order = np.random.default_rng(0).permutation(rows)
    first, rest = order[: rows // 2], order[rows // 2 :]
    first, rest = first[:SAMPLE], rest[:SAMPLE]
    return [index for index in (first, np.resize(rest, len(rest) + 2)) if len(index)]


def holds(test: Callable[[], bool]) -> bool:
    try:
        return test()
    except Exception:  # a model that fails on other rows does not have the property
        return False


def same(ours: Sequence[Array], theirs: Sequence[Array]) -> bool:
    return len(ours) == len(theirs) and all(
        np.shape(one) == np.shape(other)
        and np.allclose(one, other, rtol=ROUNDING, atol=ROUNDING, equal_nan=True)
        for one, other in zip(ours, theirs, strict=True)
    )


def _total(terms: Sequence[Array]) -> Array:
    return np.asarray(sum(np.sum(term) for term in terms))
