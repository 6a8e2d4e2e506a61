"""A model's log density, taken apart into its likelihood, its priors and its Jacobians."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable as Node


@dataclass(frozen=True)
class Terms:
    """Graphs of `values`, the free variables on the unconstrained scale. None is summed yet."""

    values: list[Node]
    likelihood: list[Node]  # of each observed variable, then of each Potential declared so
    priors: list[Node]  # of each free variable
    jacobians: list[Node]  # of each free variable's transform
    penalties: list[Node]  # the Potentials that count as prior

    @classmethod
    def of(cls, model: pm.Model, likelihood_potentials: Collection[str]) -> "Terms":
        factors = model.logp(jacobian=False, sum=False)
        free, random = len(model.free_RVs), len(model.basic_RVs)
        likelihood, penalties = factors[free:random], []
        for potential, factor in zip(model.potentials, factors[random:], strict=True):
            if potential.name in likelihood_potentials:
                likelihood.append(factor)
            else:
                penalties.append(factor)
        jacobians = model.replace_rvs_by_values([_jacobian(model, rv) for rv in model.free_RVs])
        values = [model.rvs_to_values[rv] for rv in model.free_RVs]
        return cls(values, likelihood, factors[:free], jacobians, penalties)

    @property
    def all(self) -> list[Node]:
        return [*self.likelihood, *self.priors, *self.jacobians, *self.penalties]

    def weights(self) -> list[Node]:
        """New inputs: a weight for each entry of each term of the likelihood."""
        return [pt.tensor(dtype="float64", shape=_broadcasting(term)) for term in self.likelihood]

    def sums(self, weights: Sequence[Node]) -> list[Node]:
        """The weighted log-likelihood, the log prior and the log Jacobian."""
        weighted = [weight * term for weight, term in zip(weights, self.likelihood, strict=True)]
        return [total(weighted), total([*self.priors, *self.penalties]), total(self.jacobians)]


def total(terms: Sequence[Node]) -> Node:
    return sum((term.sum() for term in terms), pt.constant(0.0, dtype="float64"))


def _jacobian(model: pm.Model, rv: Node) -> Node:
    transform = model.rvs_to_transforms.get(rv)
    if transform is None:
        return pt.constant(0.0, dtype="float64")
    return transform.log_jac_det(model.rvs_to_values[rv], *rv.owner.inputs)


def _broadcasting(term: Node) -> tuple[int | None, ...]:
    return tuple(1 if length == 1 else None for length in term.type.shape)
