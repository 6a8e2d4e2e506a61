"""The labels of a model's parameters, from its variables and their dims."""

import math
from collections import Counter

import pymc as pm
from pymc.distributions.transforms import CholeskyCovTransform

from pointpost.common.errors import InputError
from pointpost.core.layout import Layout, Variable
from pointpost.core.lesson import Lesson
from pointpost.engine.compile.bound import BoundModel

DERIVED_ENTRIES = 50  # a larger Deterministic is a fitted value for each row, not a parameter


def layout_of(
    lesson: Lesson, bound: BoundModel, rows: int | None, like: Layout | None = None
) -> Layout:
    """The free variables and the small Deterministics. One with `rows` entries is left out.

    A model of some of the rows shows the same Deterministics as the whole table's, its `like`.
    """
    model = bound.graph.model
    derived = [d.name for d in model.deterministics if d.name not in predictions_of(lesson)]
    if like is not None:
        derived = [name for name in derived if name in like.slices]
    values = bound.natural(bound.space.start[None], [*bound.graph.names, *derived])

    variables = []
    for name, stack in values.items():
        shape = stack.shape[1:]
        is_small = 0 < math.prod(shape) <= DERIVED_ENTRIES and shape[:1] != (rows,)
        if name not in derived or name in lesson.order or like is not None or is_small:
            variables.append(describe(lesson, model, name, shape))
    place = {name: i for i, name in enumerate(lesson.order)}
    layout = Layout(tuple(sorted(variables, key=lambda v: place.get(v.name, len(place)))))

    label, count = Counter(layout.labels).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"Two parameters would both be labelled {label!r}. Rename a variable, a column or "
            "a level, so that no name holds a comma or a bracket."
        )
    return layout


def predictions_of(lesson: Lesson) -> list[str]:
    """The Deterministics that have an entry for each row, and are not parameters."""
    return [name for name in (lesson.predict, lesson.evidence) if name]


def describe(lesson: Lesson, model: pm.Model, name: str, shape: tuple[int, ...]) -> Variable:
    """One variable's labels. An axis without usable coords is numbered."""
    named = model.named_vars_to_dims.get(name) or ()
    dims: list[str] = []
    coords = []
    for axis, length in enumerate(shape):
        dim = named[axis] if len(named) == len(shape) else None
        given = tuple(map(str, model.coords.get(dim) or ()))
        usable = len(set(given)) == length == len(given)
        if usable and dim not in (None, *dims, "chain", "draw"):
            dims.append(str(dim))
            coords.append(given)
        else:
            dims.append(f"{name}_dim_{axis}")
            coords.append(tuple(map(str, range(length))))

    transform = model.rvs_to_transforms.get(model[name])
    return Variable(
        name,
        tuple(dims),
        tuple(coords),
        derived=model[name] in model.deterministics,
        symmetric=getattr(transform, "symmetric", isinstance(transform, CholeskyCovTransform)),
        simplex=getattr(transform, "name", "") == "simplex",
        identified=name not in lesson.unidentified,
        circular=getattr(transform, "name", "") == "circular",
    )
