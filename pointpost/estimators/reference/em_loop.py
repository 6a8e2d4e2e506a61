"""The one EM loop. A lesson supplies only its `EMSteps`."""

from dataclasses import dataclass

import numpy as np

from pointpost.core.layout import Parameters
from pointpost.core.solutions import EMSteps
from pointpost.tables.rows import Array, Rows

BLOCK_ROWS = 4096  # a block's responsibilities stay in the CPU's cache
KEPT_NUMBERS = 40_000_000  # features are stored up to this many, and otherwise recomputed


@dataclass(frozen=True)
class Step:
    """A point on EM's path, with the result of the E step there."""

    state: Parameters
    coefficients: Array
    sums: Array  # (components, features)
    log_likelihood: float
    objective: float  # with the log prior; -inf once a component has collapsed
    lower_bound: float  # on the log-likelihood here, from the step before's responsibilities


class Loop:
    """EM on one data set."""

    def __init__(self, steps: EMSteps, rows: Rows) -> None:
        self.steps, self.constant = steps, steps.constant(rows)
        self.blocks = [
            rows.take(slice(at, at + BLOCK_ROWS)) for at in range(0, len(rows), BLOCK_ROWS)
        ]
        room = KEPT_NUMBERS // (BLOCK_ROWS * len(steps.features(rows.take(slice(1)))))
        self.kept = [steps.features(block) for block in self.blocks[:room]]

    def expect(self, coefficients: Array) -> tuple[float, Array]:
        """The E step: the log-likelihood, and the features summed with each responsibility."""
        total, sums = self.constant, np.zeros_like(coefficients)
        for i, block in enumerate(self.blocks):
            features = self.kept[i] if i < len(self.kept) else self.steps.features(block)
            joint = coefficients @ features
            top = joint.max(axis=0)
            joint -= top  # in log space, an outlier cannot make every density 0
            np.exp(joint, out=joint)
            mass = joint.sum(axis=0)
            top += np.log(mass)
            total += top.sum() if block.weight is None else top @ block.weight
            joint *= (1 if block.weight is None else block.weight) / mass
            sums += joint @ features.T
        return float(total), sums

    def at(self, state: Parameters, before: Step | None = None) -> Step:
        coefficients = self.steps.coefficients(state)
        if not np.isfinite(coefficients).all():
            return Step(state, coefficients, coefficients, np.nan, -np.inf, np.nan)
        likelihood, sums = self.expect(coefficients)
        bound = likelihood
        if before is not None:
            bound = before.log_likelihood + float(
                np.vdot(before.sums, coefficients - before.coefficients)
            )
        return Step(
            state, coefficients, sums, likelihood, likelihood + self.steps.log_prior(state), bound
        )

    def step(self, here: Step) -> Step:
        """One plain step: M, and then the next E."""
        return self.at(self.steps.maximise(here.sums), here)

    def leap(self, here: Step) -> Step:
        """Two steps, extrapolated by SQUAREM (Varadhan and Roland 2008) where that gains more."""
        one = self.step(here)
        two = self.step(one) if one.objective > -np.inf else one
        first = one.sums - here.sums
        second = two.sums - one.sums - first
        length = np.sqrt(np.vdot(first, first) / np.vdot(second, second))
        while 1.2 < length < np.inf:
            far = self.at(self.steps.maximise(here.sums + 2 * length * first + length**2 * second))
            if (
                far.objective >= here.objective
                and (far := self.step(far)).objective >= two.objective
            ):
                return far
            length = length**0.6 if length > 2 else 1
        return two
