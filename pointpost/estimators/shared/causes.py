"""Naming what a search ran into: the parameters involved, a limiting model, a faulty term."""

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from pointpost.common.arrays import Array
from pointpost.common.words import joined
from pointpost.engine.compile.space import Space
from pointpost.engine.optimise.objective import Maximum
from pointpost.engine.optimise.ridges import share_in_ridges
from pointpost.estimators.shared.targets import Target

NAMED = 4  # parameters listed in a reason
INVOLVED = 0.05  # of the largest share in a direction
AS_GOOD_AS_INFINITE = 1e4

# As a parameter, given by its place, grows without limit, a distribution tends to a simpler one.
LIMITS = [
    (pm.StudentT, 0, "Student-t", "Normal"),
    (pm.MvStudentT, 0, "MvStudentT", "MvNormal"),
    (pm.NegativeBinomial, 0, "negative binomial", "Poisson"),
    (pm.BetaBinomial, 1, "beta-binomial", "Binomial"),
    (pm.DirichletMultinomial, 1, "Dirichlet-multinomial", "Multinomial"),
]


def labels_at(target: Target, space: Space, coordinates: Array) -> list[str]:
    """An entry's own label where each entry has a coordinate, and else the variable's name."""
    variables = {variable.name: variable for variable in target.problem.layout.variables}
    labels: list[str] = []
    for name, where in space.slices.items():
        own, count = variables[name].labels, where.stop - where.start
        labels += own if len(own) == count else [name] * count
    return list(dict.fromkeys(labels[i] for i in coordinates))


def listed(names: list[str]) -> str:
    if len(names) > NAMED:
        return f"{', '.join(names[:NAMED])} and others"
    return joined(names) or "a parameter"


def moving(target: Target, top: Maximum) -> list[str]:
    """The free parameters that a ridge, an edge or an escape involves most."""
    if top.direction is None or not top.direction.any():
        return []
    share = np.abs(top.direction)
    if top.cause == "ridge" and not target.space.l1_kinks:
        level = share_in_ridges(target.density, top.x)
        if top.exact is not None:
            level[top.exact != top.x] = 0
        share = level if level.any() else share
    return labels_at(target, target.space, np.flatnonzero(share >= INVOLVED * share.max()))


def limiting_model(target: Target, x: Array) -> tuple[str, str] | None:
    """The names of a distribution and of the simpler one that it has all but become at x."""
    bound = target.problem.working_model[0]
    graph = bound.graph
    point = [
        value[0] for value in bound.natural(target.joint_points(x[None], x), graph.names).values()
    ]
    for node in ancestors(graph.model.observed_RVs, blockers=graph.free):
        for kind, place, name, simpler in LIMITS:
            if node.owner is not None and isinstance(node.owner.op, kind):
                setting = node.owner.op.dist_params(node.owner)[place]
                inputs, outputs = graph.of_free_variables([setting])
                [value] = graph.program(outputs, *inputs)(*bound.data, *point)
                if np.min(value) > AS_GOOD_AS_INFINITE:
                    return name, simpler
    return None


def why_undefined(target: Target, x: Array) -> str:
    """What is wrong at x, where the density or its gradient is not finite, and what to do."""
    bound = target.problem.bound  # with its rows in the user's order
    model = bound.graph.model
    x = target.joint_points(x[None], x)[0]
    values, gradients = target.joint_density.many(x[None])
    if np.isfinite(values[0] + gradients.sum()):
        return (
            f"no mode of {joined(target.problem.latent)} can be found, to integrate around. Give "
            "the parameters an initval that suits the data, or use latent=[] and the posterior"
        )
    if np.isfinite(values[0]):
        faulty = np.flatnonzero(~np.isfinite(gradients[0]))
        names = listed(labels_at(target, target.joint_space, faulty))
        return (
            f"the gradient is NaN in {names}. Look for a root, a logarithm or a power of zero, "
            "in either branch of a switch too, and keep its argument above zero"
        )

    for owner, term in zip(bound.graph.terms.names, bound.all_terms(x), strict=True):
        faulty = np.flatnonzero(~np.isfinite(np.ravel(term)))
        if not len(faulty):
            continue
        value = np.ravel(term)[faulty[0]]
        if np.isnan(value):
            return (
                f"the log density of {owner} is NaN. Look for a gap in its predictors, or a "
                "root or a logarithm of a negative number"
            )
        if model[owner] not in model.observed_RVs:
            return f"the density of {owner} is {np.exp(value):g}. Give an initval that it allows"
        if len(faulty) == np.size(term):
            return (
                f"every value of {owner} is impossible. Check that its distribution's "
                "parameters are in range: a spread above 0, a probability from 0 to 1"
            )
        return (
            f"entry {faulty[0]} of {owner} has density {np.exp(value):g}. Check that value, "
            "and that the distribution can produce it"
        )
    return "the log density overflows. Rescale the data to moderate units"
