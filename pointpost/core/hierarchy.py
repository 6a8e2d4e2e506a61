"""What a model's latent variables are, and why they cannot be integrated out, if they cannot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pymc as pm
from pytensor.graph.traversal import ancestors

from pointpost.common import limits
from pointpost.common.errors import InputError, unknown
from pointpost.common.words import joined
from pointpost.core.layout import IMPUTED

if TYPE_CHECKING:
    from pointpost.core.problem import Problem

KINKED = (pm.Laplace, pm.AsymmetricLaplace)


def named(model: pm.Model, asked: Sequence[str] | None) -> list[str] | None:
    """The user's choice, checked. An observed variable's name stands for its gaps."""
    if asked is None:
        return None
    free = [rv.name for rv in model.free_RVs]
    names = [name + IMPUTED if name + IMPUTED in free else name for name in asked]
    for name in names:
        if name not in free:
            raise unknown("free variable to integrate out, named", name, free)
    if set(names) == set(free):
        raise InputError("latent names every free variable, so nothing is left to estimate.")
    return names


def why_not_integrated(problem: Problem) -> str | None:
    """A clause on the continuous latent variables, with a next step."""
    terms, names = problem.template.bound.compiler.terms, joined(problem.latent)
    values = [terms.values[i] for i in terms.latent]
    others = [
        (rv.name, terms.priors[i]) for i, rv in enumerate(terms.free) if i not in terms.latent
    ]
    for name, term in [*others, *zip(terms.owners[1], terms.penalties, strict=True)]:
        if set(values).intersection(ancestors([term])):
            return (
                f"{names} cannot be integrated out, since the prior term {name} depends on it. "
                "Name that as latent too, or write the effects' prior as a distribution"
            )
    if any(isinstance(terms.free[i].owner.op, KINKED) for i in terms.latent) or any(
        isinstance(rv.owner.op, KINKED) for rv in problem.template.bound.graph.model.observed_RVs
    ):
        return (
            f"{names} cannot be integrated out, since a Laplace density has a kink where its "
            "curvature is needed. Use the posterior, or a Student-t in its place"
        )

    blocks = problem.blocks
    dependent = blocks.directions + problem.parameter_count
    cells = blocks.directions * (blocks.members.size + len(blocks.border))
    if dependent > limits.GRADIENT_PARAMETERS or cells > limits.EFFECT_CELLS:
        return (
            f"{blocks.directions:,} entries of {names} depend on one another, which is too many to "
            "integrate out. Use fewer levels, or sample with pm.sample"
        )
    return None
