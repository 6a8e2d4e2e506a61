"""Finding the components of a model's mixture, whether they were declared or not."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable as Node

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError, unknown
from pointpost.common.words import joined
from pointpost.core import row_tests
from pointpost.core.components import Components
from pointpost.core.layout import Layout
from pointpost.core.lesson import Lesson
from pointpost.engine.compile import structure
from pointpost.engine.compile.bound import BoundModel
from pointpost.engine.compile.graph import ModelGraph
from pointpost.engine.compile.interpreter import Program
from pointpost.engine.compile.terms import Summed


def components_of(lesson: Lesson, bound: BoundModel, layout: Layout) -> Components | None:
    """None unless renumbering them leaves the posterior density as it is."""
    positions = layout.split(np.arange(layout.size))
    if lesson.columns is not None:  # a setting may fix the weights, and leave them out
        names = [name for name in lesson.exchangeable if name in positions]
        return _by_first_axis(names, positions, layout) if names else None
    if lesson.exchangeable:
        return _declared(lesson.exchangeable, positions, bound, layout)
    for mixture in mixtures_in(bound.graph.model):
        found = _of_mixture(mixture, positions, bound, layout)
        if found is not None and _is_symmetric(found, bound, layout, prior=True):
            return found
    for summed in classes_in(bound.graph):
        names = [n for n in bound.graph.names if positions[n].shape[:1] == (len(summed.values),)]
        names.sort(key=lambda name: bound.space.kinds[name] != "real")  # a place orders them
        found = _by_first_axis(names, positions, layout) if names else None
        if found is not None and _is_symmetric(found, bound, layout, prior=True):
            return found
    return None


def classes_in(graph: ModelGraph) -> list[Summed]:
    """The hidden classes, one for each row, that make a model a mixture."""
    return [summed for summed in graph.terms.summed if summed.by_row and summed.rv.ndim]


def mixtures_in(model: pm.Model) -> list[Node]:
    return [rv for rv in model.observed_RVs if isinstance(rv.owner.op, pm.Mixture)]


def log_joint(bound: BoundModel, x: Array) -> tuple[Array, int] | None:
    """log weight[k] p(row | k) at x, as (components, rows), and the number of entries in a row.

    None unless the model has a mixture whose components have both a place and a spread.
    """
    found = _log_joint_program(bound.graph)
    if found is None:
        return None
    joint, observed = found(*bound.data, *bound.space.split(x))
    joint = joint.reshape(-1, joint.shape[-1]).T
    return joint, observed.size // joint.shape[1]


@lru_cache(maxsize=4)
def _log_joint_program(graph: ModelGraph) -> Program | None:
    for mixture in mixtures_in(graph.model):
        (_, weights, *parts), observed = mixture.owner.inputs, graph.model.rvs_to_values[mixture]
        if not any(map(_has_place_and_spread, parts)):
            continue
        if len(parts) == 1:  # the components run along its last axis before a row's own
            each = pm.logp(parts[0], pt.expand_dims(observed, -1 - parts[0].owner.op.ndim_supp))
        else:
            each = pt.stack([pm.logp(part, observed) for part in parts], axis=-1)
        nodes = graph.model.replace_rvs_by_values([pt.log(weights) + each])
        return graph.program([*nodes, observed], *graph.terms.values)
    observed_RVs = graph.model.observed_RVs
    if len(graph.summed) == len(observed_RVs) == len(classes_in(graph)) == 1:
        [rv], [summed] = observed_RVs, classes_in(graph)
        if _has_place_and_spread(rv):
            nodes = [pt.moveaxis(summed.log_joint, 0, -1), graph.model.rvs_to_values[rv]]
            return graph.program(nodes, *graph.terms.values)
    return None


def _has_place_and_spread(rv: Node) -> bool:
    settings = rv.owner.op.dist_params(rv.owner) if hasattr(rv.owner.op, "dist_params") else ()
    return rv.dtype.startswith("float") and len(settings) > 1


def _declared(
    names: Sequence[str], positions: dict[str, Array], bound: BoundModel, layout: Layout
) -> Components:
    for name in names:
        if name not in bound.graph.names:
            raise unknown("free variable", name, bound.graph.names)
    if len({positions[name].shape[:1] for name in names}) > 1 or not positions[names[0]].ndim:
        raise InputError(
            f"The first axes of {joined(names)} must all run over the components, and their "
            f"shapes are {joined(positions[name].shape for name in names)}."
        )
    components = _by_first_axis(names, positions, layout)
    if not _is_symmetric(components, bound, layout, prior=False):
        raise InputError(
            f"Swapping two components of {joined(names)} changes the likelihood, or leaves the "
            "model's support. Name every variable that has an entry for each component as "
            "exchangeable, and none with the `ordered` transform."
        )
    return components


def _by_first_axis(names: Sequence[str], positions: dict[str, Array], layout: Layout) -> Components:
    parts = [positions[name].reshape(len(positions[name]), -1) for name in names]
    return Components(np.hstack(parts), layout.size)


def _of_mixture(
    mixture: Node, positions: dict[str, Array], bound: BoundModel, layout: Layout
) -> Components | None:
    """A guess: the variables with an entry for each component, or with a component of their own."""
    _, weights, *parts = mixture.owner.inputs
    inputs, nodes = bound.graph.of_free_variables([weights])
    point = bound.natural(bound.space.start[None], bound.graph.names)
    [shares] = bound.graph.program(nodes, *inputs)(*bound.data, *(v[0] for v in point.values()))
    count = shares.shape[-1]

    by_part = [
        [name for node in part.owner.inputs for name in structure.parents(bound.graph.free, [node])]
        for part in parts
    ]
    own = [[name for name in names if sum(name in o for o in by_part) == 1] for names in by_part]
    columns = []
    if len(parts) == count and all(own):
        rows = [np.concatenate([positions[name].ravel() for name in names]) for names in own]
        if len(set(map(len, rows))) > 1:
            return None
        columns.append(np.array(rows))
    listed = [
        *(name for names in by_part for name in names),
        *structure.parents(bound.graph.free, [weights]),
    ]
    for name in dict.fromkeys(listed):
        is_own = len(parts) == count and any(name in names for names in own)
        if positions[name].shape[:1] == (count,) and not is_own:
            columns.append(positions[name].reshape(count, -1))
    return Components(np.hstack(columns), layout.size) if columns else None


def _is_symmetric(components: Components, bound: BoundModel, layout: Layout, prior: bool) -> bool:
    """A swap and a rotation between them make every renumbering."""
    x, count = row_tests.generic_point(bound), len(components.entries)
    flat = layout.join(bound.natural(x[None], list(layout.slices)))[0]
    numbers = np.arange(count)
    orders = np.array([numbers, np.roll(numbers, 1), [*numbers[:2][::-1], *numbers[2:]]])
    graph, heights = bound.graph, []
    for point in bound.unconstrained(layout.split(flat[components.index(orders)])):
        counted = len(graph.terms.likelihood) + (len(graph.names) if prior else 0)
        heights.append(sum(np.sum(term) for term in bound.all_terms(point)[:counted]))
    return bool(np.allclose(heights, heights[0], rtol=row_tests.ROUNDING, atol=0))
