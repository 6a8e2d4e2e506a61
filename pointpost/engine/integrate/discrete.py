"""Summing discrete latent variables out of a model's terms.

p(y) = Σₖ p(z = k) p(y | z = k), for each entry of z by itself. That needs a z with few values, and
no term that depends on two of its entries, as one of a Markov chain's does.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable as Node
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import ancestors

from pointpost.common import limits
from pointpost.common.arrays import Array
from pointpost.engine.compile import structure
from pointpost.engine.compile.terms import Summed, Terms
from pointpost.engine.integrate import dependence

if TYPE_CHECKING:
    from pointpost.engine.compile.graph import ModelGraph

NUDGE = 0.1  # from the start, where two classes may be alike and hide what depends on them
ROUNDING = 1e-9


class CannotSum(Exception):
    """Its text says why."""


class Trial:
    """Evaluates any of a model's graphs at one point near its start."""

    def __init__(self, graph: ModelGraph) -> None:
        self.graph, self.data, rng = graph, graph.own_data(), np.random.default_rng(0)
        self.point = dict(zip(graph.terms.values, graph.start(*self.data), strict=True))
        for value, start in self.point.items():
            if value.dtype == "float64":
                self.point[value] = start + rng.uniform(-NUDGE, NUDGE, np.shape(start))

    def as_function_of(self, z: Node, nodes: list[Node]) -> Callable[[Array], list[Array]]:
        program = self.graph.program(nodes, *self.point)
        return lambda given: program(*self.data, *(self.point | {z: given}).values())


def sum_out(graph: ModelGraph, names: Collection[str]) -> Terms:
    """`graph.terms` without those variables. One is summed before any that it depends on."""
    terms, trial = graph.terms, Trial(graph)
    for rv in [rv for rv in terms.free if rv.name in names][::-1]:
        terms = _without(terms, rv, trial)
    return terms


def _without(terms: Terms, rv: Node, trial: Trial) -> Terms:
    place = terms.free.index(rv)
    z, own, shape = (
        terms.values[place],
        terms.priors[place],
        np.shape(trial.point[terms.values[place]]),
    )
    rest: dict[str, Any] = {
        name: [*getattr(terms, name)[:place], *getattr(terms, name)[place + 1 :]]
        for name in ("free", "values", "priors", "jacobians")
    }
    terms = replace(terms, **rest)
    children = [term for term in terms.all if z in ancestors([term])]
    if not children:  # a gap in a response: its probabilities sum to 1
        return terms
    values, terms_at = (
        _values(rv, trial.graph, trial.data),
        trial.as_function_of(z, [own, *children]),
    )
    entries = sum(map(np.size, terms_at(trial.point[z])))
    if len(values) > limits.SUMMED_VALUES or len(values) * entries > limits.CELLS:
        raise CannotSum(f"{rv.name} has {len(values):,} values, which is too many")
    maps = _entry_maps(rv.name, terms_at, shape, values)

    each_value = pt.as_tensor(values.reshape(-1, *[1] * len(shape)), dtype=z.dtype)
    stack = pt.broadcast_to(each_value, (len(values), *shape))
    stacks = vectorize_graph([own, *children], {z: stack})
    parts = [_by_entry(s, m, shape) for s, m in zip(stacks, maps, strict=True)]
    log_joint = sum(parts[1:], parts[0])
    combined = pt.logsumexp(log_joint, axis=0)

    is_aligned = len(children) == 1 and _is_aligned(maps[1], shape) and maps[1].shape == shape
    summed = (*terms.summed, Summed(rv, values, log_joint, by_row=is_aligned))
    if is_aligned:
        return replace(_swapped(terms, {children[0]: combined}), summed=summed)
    unlinked = {
        child: pt.switch(m == dependence.NONE, s[0], 0.0)
        for child, s, m in zip(children, stacks[1:], maps[1:], strict=True)
    }
    if not any(child in terms.likelihood for child in children):
        terms = _swapped(terms, unlinked)
        owners = terms.owners[0], [*terms.owners[1], rv.name]
        return replace(terms, penalties=[*terms.penalties, combined], owners=owners, summed=summed)
    if not all(child in terms.likelihood for child in children):
        raise CannotSum(f"{rv.name} is part of both a prior and the likelihood")
    terms = _swapped(terms, unlinked)
    owners = [*terms.owners[0], rv.name], terms.owners[1]
    return replace(terms, likelihood=[*terms.likelihood, combined], owners=owners, summed=summed)


def _values(rv: Node, graph: ModelGraph, data: list[Any]) -> Array:
    op, settings = rv.owner.op, list(rv.owner.op.dist_params(rv.owner))
    if isinstance(op, pm.Bernoulli):
        return np.arange(2)
    if isinstance(op, pm.Categorical):
        ends = [pt.constant(0), settings[0].shape[-1] - 1]
    elif isinstance(op, pm.DiscreteUniform):
        ends = settings
    elif isinstance(op, pm.Binomial | pm.BetaBinomial):
        ends = [pt.constant(0), settings[0]]
    else:
        raise CannotSum(f"{rv.name} has no short list of values")
    if not isinstance(op, pm.Categorical) and structure.parents(graph.free, ends):
        raise CannotSum(f"the range of {rv.name} depends on other unknowns")
    least, greatest = graph.program(ends)(*data)
    return np.arange(np.min(least), np.max(greatest) + 1)


def _entry_maps(name: str, terms_at: Any, shape: tuple[int, ...], values: Array) -> list[Array]:
    """For each term, which entry of z each of its own entries depends on."""
    count, lowest = int(np.prod(shape)), terms_at(np.full(shape, values[0]))
    shapes = [np.shape(term) for term in lowest]
    if count == 1:
        return [np.zeros(each, dtype=int) for each in shapes]

    def flat(given: Array) -> Array:
        return np.concatenate([np.ravel(term) for term in terms_at(given.reshape(shape))])

    def split(found: Array) -> list[Array]:
        ends = np.cumsum([int(np.prod(each)) for each in shapes])[:-1]
        return [p.reshape(s) for p, s in zip(np.split(found, ends), shapes, strict=True)]

    uniform = np.array([flat(np.full(count, value)) for value in values])
    mixed = np.random.default_rng(0).integers(len(values), size=(3, count))

    def explains(found: Array) -> bool:
        entries = np.arange(len(found))
        return all(
            np.allclose(flat(values[k]), uniform[k[found], entries], ROUNDING, equal_nan=True)
            for k in mixed
        )

    def changed(moved: Array) -> Array:
        others = [flat(np.where(moved, value, values[0])) for value in (values[1], values[-1])]
        return np.asarray(np.any([dependence.differs(o, uniform[0]) for o in others], axis=0))

    if all(each[: len(shape)] == shape for each in shapes):  # most often, an entry for each row
        aligned = np.concatenate([np.arange(count).repeat(np.prod(s) // count) for s in shapes])
        if explains(aligned):
            return split(aligned)
    found = dependence.owners(changed, count)
    if (found == dependence.SEVERAL).any() or not explains(found):
        raise CannotSum(f"the entries of {name} depend on one another, as a hidden chain's do")
    return split(found)


def _is_aligned(entry_map: Array, shape: tuple[int, ...]) -> bool:
    if entry_map.shape[: len(shape)] != shape:
        return False
    count = int(np.prod(shape))
    return bool((entry_map.reshape(count, -1) == np.arange(count)[:, None]).all())


def _by_entry(stack: Node, entry_map: Array, shape: tuple[int, ...]) -> Node:
    """A term for each value (values, ...), summed into (values, *shape)."""
    if _is_aligned(entry_map, shape):
        return stack.sum(axis=list(range(1 + len(shape), stack.ndim)))
    linked = np.flatnonzero(entry_map.ravel() >= 0)
    rows = stack.reshape((stack.shape[0], -1)).T[linked]
    sums = pt.zeros((int(np.prod(shape)), stack.shape[0]))[entry_map.ravel()[linked]].inc(rows)
    return sums.T.reshape((-1, *shape))


def _swapped(terms: Terms, new: dict[Node, Node]) -> Terms:
    groups = ("likelihood", "priors", "jacobians", "penalties")
    changes: dict[str, Any] = {g: [new.get(t, t) for t in getattr(terms, g)] for g in groups}
    return replace(terms, **changes)
