"""Why the PyMC estimators cannot work on a problem, where they cannot."""

from typing import TYPE_CHECKING

from pointpost.common import limits
from pointpost.common.errors import InputError
from pointpost.common.words import joined
from pointpost.core.fit import Verdict

if TYPE_CHECKING:
    from pointpost.core.problem import Problem


def to_posterior(problem: "Problem") -> Verdict | None:
    size = problem.template.bound.space.size
    if size > limits.GRADIENT_PARAMETERS:
        return _not_applicable(
            f"The model has {size:,} free parameters, and the PyMC estimators take at most "
            f"{limits.GRADIENT_PARAMETERS:,}. Use fewer columns, or the reference estimators."
        )
    return _not_applicable(_no_gradient(problem))


def to_mle(problem: "Problem") -> Verdict | None:
    graph = problem.template.bound.graph
    if obstacle := to_posterior(problem) or _not_applicable(_undeclared(problem)):
        return obstacle
    if not graph.terms.likelihood:
        return _not_applicable("The model has no observed variable, so it has no likelihood.")
    if graph.upper_level:
        return _not_applicable(
            f"The data depend on {joined(graph.upper_level)} only through other unknowns. In such "
            "a hierarchy, flat priors would remove the model itself: its MLE would have to "
            "integrate the latent effects out."
        )
    return None


def why_no_likelihood(problem: "Problem") -> str | None:
    """Why the likelihood and the prior cannot be evaluated apart."""
    return _no_gradient(problem) or _undeclared(problem)


def insist_on_likelihood(problem: "Problem") -> None:
    if reason := why_no_likelihood(problem):
        raise InputError(reason)


def _no_gradient(problem: "Problem") -> str | None:
    bound = problem.template.bound
    discrete = [rv.name for rv in bound.graph.model.free_RVs if not rv.dtype.startswith("float")]
    if discrete:
        return (
            f"The density has no gradient in the discrete {joined(discrete)}. Sum that out of "
            "the model, for instance with pm.Mixture, or sample with pm.sample."
        )
    if not bound.compiler.differentiable:
        return "An operation in the model has no gradient. Sample with pm.sample."
    return None


def _undeclared(problem: "Problem") -> str | None:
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
