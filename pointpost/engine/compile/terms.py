"""A model's log density, taken apart into its likelihood, its priors and its Jacobians."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable as Node

from pointpost.common.arrays import Array


@dataclass(frozen=True)
class Summed:
    """A discrete variable that has been summed out."""

    rv: Node
    values: Array  # those that it can take
    log_joint: Node  # (values, *shape): of each entry's value and all that depends on it
    by_row: bool  # whether each term of the likelihood is still one row's own


@dataclass(frozen=True)
class Terms:
    """Graphs of `values`, the free variables on the unconstrained scale. None is summed yet."""

    free: list[Node]  # the random variables that `values` stand for
    values: list[Node]
    likelihood: list[Node]  # of each observed variable, then of each Potential declared so
    priors: list[Node]  # of each free variable
    jacobians: list[Node]  # of each free variable's transform
    penalties: list[Node]  # the Potentials that count as prior
    owners: tuple[list[str], list[str]]  # the names behind `likelihood`, and behind `penalties`
    summed: tuple[Summed, ...] = ()
    latent: tuple[int, ...] = ()  # the positions of the free variables that can be integrated out

    @classmethod
    def of(cls, model: pm.Model, likelihood_potentials: Collection[str]) -> Terms:
        factors = model.logp(jacobian=False, sum=False)
        free, random = len(model.free_RVs), len(model.basic_RVs)
        likelihood, penalties = factors[free:random], []
        owners: tuple[list[str], list[str]] = [rv.name for rv in model.observed_RVs], []
        for potential, factor in zip(model.potentials, factors[random:], strict=True):
            if potential.name in likelihood_potentials:
                likelihood.append(factor)
                owners[0].append(potential.name)
            else:
                penalties.append(factor)
                owners[1].append(potential.name)
        jacobians = model.replace_rvs_by_values([_jacobian(model, rv) for rv in model.free_RVs])
        values = [model.rvs_to_values[rv] for rv in model.free_RVs]
        return cls(model.free_RVs, values, likelihood, factors[:free], jacobians, penalties, owners)

    @property
    def all(self) -> list[Node]:
        return [*self.likelihood, *self.priors, *self.jacobians, *self.penalties]

    @property
    def names(self) -> list[str]:
        """Of the variable behind each of `all`."""
        free = [rv.name for rv in self.free]
        return [*self.owners[0], *free, *free, *self.owners[1]]

    def with_latent(self, names: Collection[str]) -> Terms:
        return replace(self, latent=tuple(i for i, rv in enumerate(self.free) if rv.name in names))

    @property
    def weighted(self) -> list[Node]:
        """The terms of a marginal likelihood's integrand. Each entry can be given a weight."""
        priors, jacobians = (
            [each[i] for i in self.latent] for each in (self.priors, self.jacobians)
        )
        return [*self.likelihood, *priors, *jacobians]

    def weights(self) -> list[Node]:
        """New inputs: a weight for each entry of each of `weighted`."""
        return [pt.tensor(dtype="float64", shape=_broadcasting(term)) for term in self.weighted]

    def sums(self, weights: Sequence[Node]) -> list[Node]:
        """The five sums that can be switched on: see `native.SWITCHES`."""
        weighted = [weight * term for weight, term in zip(weights, self.weighted, strict=True)]
        rows, count = len(self.likelihood), len(self.latent)
        others = [i for i in range(len(self.free)) if i not in self.latent]
        return [
            total(weighted[:rows]),
            total([*(self.priors[i] for i in others), *self.penalties]),
            total([self.jacobians[i] for i in others]),
            total(weighted[rows : rows + count]),
            total(weighted[rows + count :]),
        ]


def total(terms: Sequence[Node]) -> Node:
    return sum((term.sum() for term in terms), pt.constant(0.0, dtype="float64"))


def _jacobian(model: pm.Model, rv: Node) -> Node:
    transform = model.rvs_to_transforms.get(rv)
    if transform is None:
        return pt.constant(0.0, dtype="float64")
    return transform.log_jac_det(model.rvs_to_values[rv], *rv.owner.inputs)


def _broadcasting(term: Node) -> tuple[int | None, ...]:
    return tuple(1 if length == 1 else None for length in term.type.shape)
