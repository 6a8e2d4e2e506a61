"""How far one sample of a posterior lies from another, marginal by marginal."""

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.fit import TAILS
from pointpost.core.problem import Problem

LEVELS = np.linspace(0.01, 0.99, 99)
FAR_GAP = 0.2  # in probability: a Gaussian's, once it is moved by half a standard deviation
FAR_WIDTH = 1.6  # the ratio of two 95% intervals
TIED = 0.98  # an entry with this share of ties, such as an indicator, has no width to compare


def far_off(problem: Problem, draws: Array, right: Array) -> str | None:
    """Words for the worst way in which `draws` miss `right`, each (m, layout.size), if they do."""
    layout, centre = problem.layout, right.mean(axis=0)
    draws = layout.near(draws, centre)
    if problem.components:
        draws = draws[:, problem.components.match(draws.mean(axis=0), centre, right.std(axis=0))]
    judged = [i for i in layout.population if np.isfinite(draws[0, i] + centre[i])]
    if not judged:
        return None
    draws, right = np.sort(draws[:, judged].T), np.sort(right[:, judged].T)

    gaps = largest_gaps(draws, right)
    if gaps.max() > FAR_GAP:
        label = layout.labels[judged[gaps.argmax()]]
        return f"its probabilities for {label} are off by up to {gaps.max():.2f}"
    has_width = (np.diff(right) == 0).mean(axis=1) < TIED
    ratios = np.where(has_width, _width(draws) / _width(right), 1.0)
    worst = int(np.abs(np.log(ratios)).argmax())
    if not 1 / FAR_WIDTH < ratios[worst] < FAR_WIDTH:
        label = layout.labels[judged[worst]]
        return f"its interval for {label} is {ratios[worst]:.2g} times as wide as it should be"
    return None


def largest_gaps(one: Array, other: Array) -> Array:
    """Between the distribution functions of two sorted samples, each (entries, draws)."""
    gaps = []
    for own, theirs in zip(one, other, strict=True):
        at = theirs[(LEVELS * len(theirs)).astype(int)]
        below = [np.searchsorted(each, at, "right") / len(each) for each in (own, theirs)]
        gaps.append(np.abs(below[0] - below[1]).max() if at[0] < at[-1] else 0.0)
    return np.array(gaps)


def _width(ordered: Array) -> Array:
    lower, upper = (ordered[:, int(tail * ordered.shape[1])] for tail in TAILS)
    return np.asarray(upper - lower)
