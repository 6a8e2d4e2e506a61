"""The conditions under which a density is not zero, and whether it has kinks, from its graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph.basic import Constant
from pytensor.graph.basic import Variable as Node
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.basic import Alloc, MakeVector, ScalarFromTensor
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import All, Any, Max, Min

from pointpost.common.arrays import Array
from pointpost.engine.compile.interpreter import Program
from pointpost.engine.compile.structure import scalar_op

if TYPE_CHECKING:
    from pointpost.engine.compile.bound import BoundModel
    from pointpost.engine.compile.graph import ModelGraph

KINKED = (ps.Abs, ps.Maximum, ps.Minimum, ps.Clip, ps.Sign)
RESHAPING = (DimShuffle, MakeVector, ScalarFromTensor, ps.Cast)
ALL_TRUE, ALL_FALSE = (ps.AND, ps.Mul, All), (ps.OR, Any)  # the result says this of the parts


@dataclass(frozen=True, eq=False)
class ConditionGraphs:
    """Of one model, whatever its data. Few searches need any of them, so each waits until asked."""

    graph: ModelGraph

    @cached_property
    def slack(self) -> Node:
        found = slacks(self.graph.terms.all, self.graph.terms.values)
        return pt.concatenate([pt.zeros(0), *(each.ravel() for each in found)])

    @cached_property
    def values(self) -> Program:
        return self.graph.program([self.slack], *self.graph.terms.values)

    @cached_property
    def gradient(self) -> Program:
        parameters, weights = self.graph.terms.values, self.slack.type()
        slopes = pt.grad(
            None, parameters, known_grads={self.slack: weights}, disconnected_inputs="ignore"
        )
        return self.graph.program(slopes, *parameters, weights)

    @cached_property
    def kinks(self) -> tuple[bool, bool]:
        """Whether the likelihood has any, and whether the posterior density has."""
        terms = self.graph.terms
        return has_kinks(terms.likelihood, terms.values), has_kinks(terms.all, terms.values)


@dataclass(frozen=True, eq=False)
class BoundConditions:
    """The same for one data set: see `space.Conditions`."""

    bound: BoundModel
    prior: bool

    @property
    def has_kinks(self) -> bool:
        return self.bound.graph.conditions.kinks[self.prior]

    def slacks(self, x: Array) -> Array:
        bound = self.bound
        return np.asarray(bound.graph.conditions.values(*bound.data, *bound.space.split(x))[0])

    def slack_gradient(self, x: Array, weights: Array) -> Array:
        bound = self.bound
        parts = bound.graph.conditions.gradient(*bound.data, *bound.space.split(x), weights)
        return np.concatenate([np.ravel(part) for part in parts])


def slacks(terms: Sequence[Node], parameters: Sequence[Node]) -> list[Node]:
    """Graphs of the parameters that must not be negative, such as θ − y for Uniform(0, θ)."""
    found: list[Node] = []
    for node in toposort(terms):
        if isinstance(node.op, CheckParameterValue):
            for condition in node.inputs[1:]:
                found += _required(condition, True)
        elif isinstance(scalar_op(node.outputs[0]), ps.Switch):
            condition, if_true, if_false = node.inputs
            if _is_impossible(if_true) != _is_impossible(if_false):
                found += _required(condition, _is_impossible(if_false))
    return [slack for slack in found if set(parameters).intersection(ancestors([slack]))]


def has_kinks(terms: Sequence[Node], parameters: Sequence[Node]) -> bool:
    """Whether an absolute value, a maximum or a choice between two finite values involves them."""
    reached = set(parameters)
    for node in toposort(terms):
        if not reached.intersection(node.inputs):
            continue
        reached.update(node.outputs)
        op = scalar_op(node.outputs[0])
        if isinstance(op, ps.Switch):
            if node.inputs[0] in reached and not any(map(_is_impossible, node.inputs[1:])):
                return True
        elif isinstance(op, KINKED) or isinstance(node.op, Max | Min):
            return True
        elif op is not None and node.outputs[0].type.dtype.startswith("float"):
            if any(v in reached and v.type.dtype == "bool" for v in node.inputs):  # x * (x > 0)
                return True
    return False


def _required(condition: Node, holds: bool) -> Iterator[Node]:
    """The slacks of the comparisons that must all pass, for `condition` to be `holds`."""
    if condition.owner is None:
        return
    op, parts = scalar_op(condition) or condition.owner.op, condition.owner.inputs
    if isinstance(op, ps.Invert):
        yield from _required(parts[0], not holds)
    elif isinstance(op, ps.GT | ps.GE | ps.LT | ps.LE):
        first_is_larger = isinstance(op, ps.GT | ps.GE) == holds
        larger, smaller = parts if first_is_larger else parts[::-1]
        yield pt.cast(larger, "float64") - smaller
    elif isinstance(op, RESHAPING + (ALL_TRUE if holds else ALL_FALSE)):
        for part in parts:
            yield from _required(part, holds)


def _is_impossible(node: Node) -> bool:
    while node.owner is not None and isinstance(node.owner.op, DimShuffle | Alloc):
        node = node.owner.inputs[0]
    return isinstance(node, Constant) and not (np.asarray(node.data) > -np.inf).any()
