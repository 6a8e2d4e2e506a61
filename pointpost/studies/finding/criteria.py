"""The three questions, and when a difference between the MAP and the posterior matters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pointpost.common.errors import InputError, real_number, unknown
from pointpost.core.layout import Layout
from pointpost.core.problem import Problem
from pointpost.core.records import Answer

# A quarter of a standard deviation moves a Gaussian's probabilities by at most 0.1, so the first
# two thresholds are equally strict. The third is a hundredth of each prediction's probability.
THRESHOLDS = {"mode_shift": 0.25, "laplace_gap": 0.1, "plug_in_loss": 0.01}
SURE = 3.0  # Monte Carlo errors between a measure and its threshold, for the answer not to flip


def judged(value: float, error: float, threshold: float) -> Answer:
    if abs(value - threshold) < SURE * error:
        return "undecided"
    return "not-enough" if value > threshold else "enough"


@dataclass(frozen=True)
class Criteria:
    """The thresholds, and the positions in the layout of the parameters that matter."""

    thresholds: dict[str, float]
    watched: tuple[int, ...]

    @classmethod
    def of(
        cls,
        problem: Problem,
        thresholds: Mapping[str, float] | None,
        parameters: Sequence[str] | None,
    ) -> Criteria:
        if not isinstance(thresholds, Mapping | None):
            raise InputError(f"thresholds must map any of {', '.join(THRESHOLDS)} to numbers.")
        limits, layout = dict(THRESHOLDS), problem.layout
        for name, value in (thresholds or {}).items():
            if name not in limits:
                raise unknown("threshold", name, limits)
            limits[name] = real_number(name, value, above=0)
        watched: list[int] = []
        for name in [parameters] if isinstance(parameters, str) else parameters or ():
            if name in layout.slices:
                watched += range(layout.size)[layout.slices[name]]
            else:
                watched.append(layout.position(str(name)))
        return cls(limits, tuple(watched or layout.population.tolist()))

    def within(self, layout: Layout, other: Layout) -> Criteria:
        """The same, for a data set whose model may lack some of the parameters of `layout`."""
        if other is layout or other == layout:
            return self
        labels = {layout.labels[i] for i in self.watched}
        watched = [i for i, label in enumerate(other.labels) if label in labels]
        return Criteria(self.thresholds, tuple(watched or other.population.tolist()))
