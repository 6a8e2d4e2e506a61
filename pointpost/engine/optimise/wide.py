"""Where to start a wide search. A value costs microseconds, so thousands of points are scored."""

from itertools import dropwhile

import numpy as np

from pointpost.common.arrays import Array
from pointpost.engine.compile.space import Space
from pointpost.engine.optimise.noise import noisy_edge
from pointpost.engine.optimise.objective import Maximum, Objective

JUMPS = (0.1, 1e4)  # from the model's start, in the parameters' own units
LOG_REACH = 12.0  # log units from it
HOPS = (3.0, 1e4)  # from a maximum, in its standard errors
HOPPING = 0.4  # the share of the changes to a maximum that are hops
GROUP = 10  # starts of each kind: the best, the good, and any
GOOD = 200  # the good are among so many of the best


def scattered(space: Space, draws: Array, count: int, rng: np.random.Generator) -> Array:
    """A jump on a log scale is kept short: an ascent can go further by itself."""
    points = _scattered(space.start, draws, count, rng)
    reach = np.abs(draws - space.start).max(axis=0, initial=LOG_REACH)
    folded = space.start + np.fmod(points - space.start, reach)
    return np.where(space.bounded, folded, points)


def _scattered(start: Array, draws: Array, count: int, rng: np.random.Generator) -> Array:
    """Points like the prior's `draws`, the same shrunk towards `start`, and jumps from it."""
    shape = (count // 3 + 1, len(start))
    jumps = start + _log_uniform(JUMPS, shape, rng) * rng.choice([-1, 0, 1], shape)
    alike = start + _log_uniform(JUMPS, (shape[0], 1), rng) * rng.standard_normal(shape)
    if not len(draws):
        return np.concatenate([jumps, alike, _either(jumps, alike, rng)])
    mixed = _like(draws, shape, rng)
    shrunk = start + (_like(draws, shape, rng) - start) * _log_uniform((1e-3, 1), shape, rng)
    return np.concatenate([mixed, shrunk, jumps[::2], alike[::2]])


def around(
    f: Objective, top: Maximum, others: Array, count: int, rng: np.random.Generator
) -> Array:
    """A maximum with a coordinate or two changed: by a long hop, or to those of `others`.

    The rest then take one Newton step, with the maximum's own curvature. So a wave that has hopped
    to the right frequency gets the right phase too, and shows its height.
    """
    rows, columns = np.arange(count), rng.integers(len(top.x), size=(2, count))
    errors = np.linalg.norm(top.factor, axis=1)
    points = np.tile(top.x, (count, 1))
    for some, changed in [(rows[::3], columns[0, ::3]), (rows, columns[1])]:
        hops = _log_uniform(HOPS, (len(some), 1), rng)[:, 0] * rng.choice([-1, 1], len(some))
        drawn = others[rng.integers(len(others), size=len(some)), changed]
        is_hop = rng.random(len(some)) < HOPPING
        points[some, changed] = np.where(is_hop, top.x[changed] + errors[changed] * hops, drawn)

    values, gradients = f.many(points)
    held = np.nan_to_num(top.factor / errors[:, None])[columns[1]]
    steps = gradients @ top.factor
    steps -= held * (steps * held).sum(axis=1, keepdims=True)
    moved = points + np.nan_to_num(steps) @ top.factor.T
    return np.where((f.many(moved)[0] > values)[:, None], moved, points)


def crossed(f: Objective, top: Maximum, others: Array, rng: np.random.Generator) -> Array:
    """A maximum with a run of its coordinates taken from `others`, the best first.

    In a sum of terms, such as a spectrum's lines, that starts one term afresh and keeps the rest.
    """
    donors, size = others[: len(others) // 4 + 1], len(top.x)
    first, length = rng.integers(size, size=(2, len(donors), 1))
    is_changed = (np.arange(size) - first) % size <= np.maximum(length, size // 2)
    return beyond_a_valley(f, top, np.where(is_changed, donors, top.x))


def in_turns(*groups: Array) -> list[Array]:
    """The first of each group, then the second of each, and so on."""
    return [group[i] for i in range(max(map(len, groups))) for group in groups if i < len(group)]


def promising(f: Objective, space: Space, points: Array, rng: np.random.Generator) -> list[Array]:
    """The best points, some good ones and some at random, in turns. All have a finite gradient."""
    values, gradients = f.many(points)
    usable = np.flatnonzero(np.isfinite(values + gradients.sum(axis=1)))
    ranked = usable[np.argsort(-values[usable], kind="stable")]
    ranked = np.array(
        [*dropwhile(lambda i: noisy_edge(f, points[i], space) is not None, ranked)], int
    )
    groups = [ranked[:GROUP], rng.permutation(ranked[GROUP:GOOD]), rng.permutation(ranked[GOOD:])]
    return in_turns(*(points[group[:GROUP]] for group in groups))


def beyond_a_valley(f: Objective, top: Maximum, points: Array) -> Array:
    """Of `points`, best first, those from which the way to `top` is not uphill all along."""
    values, gradients = f.many(points)
    facing_away = ((top.x - points) * gradients).sum(axis=1) < 0
    midway = f.many((points + top.x) / 2)[0]
    apart = np.flatnonzero(np.isfinite(values) & (facing_away | (midway < values)))
    return np.asarray(points[apart[np.argsort(-values[apart], kind="stable")]])


def like_draws(space: Space, draws: Array, count: int, rng: np.random.Generator) -> Array:
    """Mostly points like the prior's `draws`."""
    others = scattered(space, draws, count // 2, rng)
    return np.concatenate([_like(draws, others.shape, rng), others]) if len(draws) else others


def _like(draws: Array, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Each coordinate by itself, anywhere between two neighbours among the draws."""
    ordered = np.sort(draws, axis=0)
    places = rng.random(shape) * (len(draws) - 1)
    below, columns = places.astype(int), np.arange(shape[1])
    above = np.minimum(below + 1, len(draws) - 1)
    return np.asarray(
        ordered[below, columns] * (1 - places % 1) + ordered[above, columns] * (places % 1)
    )


def _either(one: Array, other: Array, rng: np.random.Generator) -> Array:
    return np.where(rng.random(one.shape) < 0.5, one, other)


def _log_uniform(
    ends: tuple[float, float], shape: tuple[int, int], rng: np.random.Generator
) -> Array:
    return np.asarray(np.exp(rng.uniform(np.log(ends[0]), np.log(ends[1]), shape)))
