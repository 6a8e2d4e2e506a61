"""The labels of a model's parameters, from its variables and their dims."""

import math
from collections import Counter
from dataclasses import replace

import pymc as pm
from pymc.distributions.transforms import CholeskyCovPacked, CholeskyCovTransform
from pytensor.tensor import TensorVariable, get_underlying_scalar_constant_value
from pytensor.tensor.exceptions import NotScalarConstantError

from pointpost.common.errors import InputError
from pointpost.core.layout import Layout, Variable
from pointpost.core.lesson import Lesson
from pointpost.core.points import CENTRED
from pointpost.engine.compile import structure
from pointpost.engine.compile.bound import BoundModel

DERIVED_ENTRIES = 50  # a larger Deterministic is a fitted value for each row, not a parameter


def layout_of(
    lesson: Lesson, bound: BoundModel, rows: int | None, like: Layout | None = None
) -> Layout:
    """The free variables and the small Deterministics. One with `rows` entries is left out.

    A model of some of the rows shows the same Deterministics as the whole table's, its `like`.
    """
    graph, model = bound.graph, bound.graph.model
    derived = [*(rv.name for rv in graph.summed), *graph.deterministics]
    derived = [name for name in derived if name not in predictions_of(lesson)]
    if like is not None:
        derived = [name for name in derived if name in like.slices]
    values = bound.natural(bound.space.start[None], [*graph.names, *derived])
    hidden = [*(model[name] for name in bound.compiler.latent), *graph.summed]

    variables = []
    for name, stack in values.items():
        shape = stack.shape[1:]
        behind = structure.parents([*graph.free, *graph.summed], [model[name]])
        latent = [each for each in behind if model[each] in hidden]
        most = max(
            [DERIVED_ENTRIES, *(values[each].size for each in latent if each in graph.names)]
        )
        is_small = 0 < math.prod(shape) <= most and shape[:1] != (rows,)
        if name not in derived or name in lesson.order or like is not None or is_small:
            variables.append(
                replace(
                    describe(lesson, model, name, shape),
                    latent=bool(latent),
                    derived=name in derived,
                    standardised=bool(latent) and _is_standard_normal(model[name]),
                )
            )
    variables = [replace(v, auxiliary=_is_auxiliary(v, variables, model)) for v in variables]
    variables = _uncentred_in_place(variables)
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
        symmetric=getattr(transform, "symmetric", isinstance(transform, CholeskyCovTransform))
        or (name.endswith("_corr") and _is_packed(model, name.removesuffix("_corr"))),
        simplex=getattr(transform, "name", "") == "simplex",
        identified=name not in lesson.unidentified,
        circular=getattr(transform, "name", "") == "circular",
    )


def _uncentred_in_place(variables: list[Variable]) -> list[Variable]:
    """A formula's intercept goes beside the centred one that it is computed from."""
    place = {v.name: i for i, v in enumerate(variables)}
    return sorted(variables, key=lambda v: place.get(v.name + CENTRED, place[v.name]))


def _is_standard_normal(rv: TensorVariable) -> bool:
    if rv.owner is None or not isinstance(rv.owner.op, pm.Normal):
        return False
    try:
        mu, sigma = map(get_underlying_scalar_constant_value, rv.owner.op.dist_params(rv.owner))
    except NotScalarConstantError:
        return False
    return bool(mu == 0 and sigma == 1)


def _is_packed(model: pm.Model, name: str) -> bool:
    """Whether it is the Cholesky factor of an `LKJCholeskyCov`, as one vector."""
    transform = model.rvs_to_transforms.get(model.named_vars.get(name))
    return isinstance(transform, CholeskyCovPacked)


def _is_auxiliary(variable: Variable, all_variables: list[Variable], model: pm.Model) -> bool:
    """A packed factor beside its spreads, or standardised effects beside the effects themselves."""
    if _is_packed(model, variable.name):
        return any(other.name == f"{variable.name}_stds" for other in all_variables)
    if variable.name.endswith(CENTRED):
        return variable.name.removesuffix(CENTRED) in model.named_vars
    if variable.derived or not variable.latent:
        return False
    return any(
        other.derived
        and len(other.distinct) == len(variable.distinct)
        and variable.name in structure.parents(model.free_RVs, [model[other.name]])
        for other in all_variables
    )
