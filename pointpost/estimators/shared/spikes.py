"""Spikes: places where a few rows alone lift the likelihood. The MLE is the best other maximum.

A mixture's component can close in on single rows, where the likelihood is unbounded. It can also
settle on a few that happen to lie close, in a spurious maximum (McLachlan and Peel 2000, 3.10).
"""

import numpy as np
from scipy.special import logsumexp

from pointpost.common.arrays import Array
from pointpost.core import mixtures
from pointpost.core.points import single
from pointpost.core.problem import Problem
from pointpost.core.solutions import Mixture
from pointpost.engine.optimise.objective import Maximum
from pointpost.estimators.reference.em import EM

# A row's log density, above both the median row's and what the data's own spread would give.
STANDS_OUT = 8.0  # where the likelihood is known to be unbounded: this row makes it so
TOWERS = 20.0  # and here it does, whatever the search made of its end

TINY = 0.02  # a component's generalised variance, as a share of the other components'
EMPTY = 0.5  # rows


def is_spike(problem: Problem, prior: bool, end: Maximum) -> bool:
    """A posterior's narrow mode is a true one: its prior has had its say."""
    if end.cause == "collapse":
        return problem.is_mixture or _standing_out(problem, end.x) > STANDS_OUT
    if end.cause != "peak" and _standing_out(problem, end.x) > TOWERS:
        return True
    if prior or not problem.is_mixture:
        return False
    parts = _components(problem, end.x)
    return parts is not None and is_spurious(*parts)


def is_spurious(log_joint: Array, counts: Array | None, columns: int) -> bool:
    """Whether a component is tiny, and has no more rows than chance would put so close together.

    `log_joint` (components, rows) holds log weight[k] p(row | k). A row counts `counts` times.
    """
    counts = np.ones(log_joint.shape[1]) if counts is None else counts
    log_rows = logsumexp(log_joint, axis=0)
    responsibilities = np.exp(log_joint - log_rows) * counts
    sizes, n = responsibilities.sum(axis=1), counts.sum()
    # A component's mean log density on its own rows is −½ log of its generalised variance.
    totals = np.where(responsibilities > 0, responsibilities * log_joint, 0).sum(axis=1)
    totals -= sizes * np.log(np.maximum(sizes, np.finfo(float).tiny) / n)
    parameters = (columns + 1) * (columns + 2) / 2  # of one component

    for k in np.flatnonzero((sizes > EMPTY) & (sizes < n / 2)):
        others = np.arange(len(sizes)) != k
        excess = totals[k] / sizes[k] - totals[others].sum() / sizes[others].sum()
        if np.exp(-2 * excess) < TINY:
            without = logsumexp(log_joint[others], axis=0) - np.log1p(-sizes[k] / n)
            gain = counts @ (log_rows - without)
            if sizes[k] < 2 * (columns + 1) + EMPTY or gain < parameters * np.log(n):
                return True
    return False


def _standing_out(problem: Problem, x: Array) -> float:
    """No row does when a curve fits them all exactly, nor in a prior's funnel."""
    bound, heights = problem.working_model[0], [0.0]
    for term, values in zip(bound.likelihood_terms(x), bound.observed, strict=False):
        if values.dtype.kind == "f" and np.size(term):  # a probability is never above 1
            rows = np.nan_to_num(np.ravel(term), nan=np.inf, neginf=np.inf)
            usual = -values.size / len(rows) * np.log(values.std() or 1.0)
            if not problem.is_mixture:  # where each row may have a spike of its own
                usual = max(usual, np.median(rows))
            heights.append(rows.max() - usual)
    return float(np.nanmax(heights))


def _components(problem: Problem, x: Array) -> tuple[Array, Array | None, int] | None:
    """The arguments of `is_spurious`. None unless components have both a place and a spread."""
    bound, counts = problem.working_model
    solution = problem.call(problem.lesson.mle) if problem.lesson.columns else None
    if isinstance(solution, Mixture):
        if not solution.steps.has_spikes:
            return None
        point = single(bound.natural(x[None], list(problem.layout.slices)))
        return EM(solution, counts).e_step(point).log_joint, counts, len(problem.schema.columns)
    found = mixtures.log_joint(bound, x)
    return None if found is None else (found[0], counts, found[1])
