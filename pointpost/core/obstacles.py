"""Why the PyMC estimators cannot work on a problem, where they cannot."""

from typing import TYPE_CHECKING

from pointpost.common import limits
from pointpost.common.errors import InputError
from pointpost.common.words import joined
from pointpost.core.fit import Verdict
from pointpost.engine.compile import structure

if TYPE_CHECKING:
    from pointpost.core.problem import Problem


def to_posterior(problem: Problem) -> Verdict | None:
    """And to the joint mode. Effects that can be integrated out do not count towards the limit."""
    size = problem.parameter_count
    if size <= limits.GRADIENT_PARAMETERS:
        if reason := _no_gradient(problem):
            return _not_applicable(reason)
        if problem.latent and problem.why_not_integrated:
            size = problem.working_model[0].space.size
    if size > limits.GRADIENT_PARAMETERS:
        return _not_applicable(
            f"The model has {size:,} free parameters that depend on one another, and the PyMC "
            f"estimators take at most {limits.GRADIENT_PARAMETERS:,}. Use fewer columns, or the "
            "reference estimators."
        )
    return None


def to_marginal(problem: Problem) -> Verdict | None:
    if obstacle := to_posterior(problem):
        return obstacle
    if problem.latent and problem.why_not_integrated:
        return _not_applicable(f"The latent {problem.why_not_integrated}.")
    return None


def to_mle(problem: Problem) -> Verdict | None:
    graph = problem.template.bound.graph
    if (
        obstacle := to_posterior(problem)
        or _not_applicable(_undeclared(problem))
        or to_marginal(problem)
    ):
        return obstacle
    if not graph.terms.likelihood:
        return _not_applicable("The model has no observed variable, so it has no likelihood.")
    priors = [setting for name in problem.latent for setting in graph.model[name].owner.inputs]
    known = [*problem.latent, *structure.parents(graph.free, priors)]
    if stranded := [name for name in graph.upper_level if name not in known]:
        return _not_applicable(
            f"The data depend on {joined(stranded)} only through other unknowns, so flat priors "
            "would remove the model itself. Leave latent= out, or name those unknowns in it."
        )
    return None


def why_no_likelihood(problem: Problem) -> str | None:
    """Why the likelihood and the prior cannot be evaluated apart."""
    return _no_gradient(problem) or _undeclared(problem)


def insist_on_likelihood(problem: Problem) -> None:
    if reason := why_no_likelihood(problem):
        raise InputError(reason)


def _no_gradient(problem: Problem) -> str | None:
    bound = problem.template.bound
    discrete = [rv.name for rv in bound.graph.free if not rv.dtype.startswith("float")]
    if discrete:
        why = bound.compiler.cannot_sum or "latent= leaves it out"
        return (
            f"The density has no gradient in the discrete {joined(discrete)}, which is not summed "
            f"out: {why}. Sample with pm.sample."
        )
    if not bound.compiler.differentiable:
        return "An operation in the model has no gradient. Sample with pm.sample."
    return None


def _undeclared(problem: Problem) -> str | None:
    potentials = problem.template.bound.graph.model.potentials
    names = [p.name for p in potentials if p.name not in problem.lesson.potentials]
    if not names:
        return None
    return (
        f"The Potential {joined(names)} could be prior or likelihood, and the MLE depends on "
        f'which. Declare it: potentials={{"{names[0]}": "prior"}} or "likelihood" '
        f"(--potential {names[0]}=prior)."
    )


def _not_applicable(reason: str | None) -> Verdict | None:
    return None if reason is None else Verdict("not-applicable", reason)
