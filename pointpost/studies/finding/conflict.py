"""Whether the prior conflicts with the data.

It does if the data put a parameter where the prior all but rules it out (Evans and Moshonov 2006).
That is only worth a warning if the prior then moves the answer.
"""

import numpy as np
from scipy.special import chdtrc, ndtr

from pointpost.common.digits import within
from pointpost.core.fit import SOUND, TAILS, Fit
from pointpost.core.problem import Problem
from pointpost.studies import checks

FALSE_ALARMS = 0.005  # over all parameters
MOVED = 0.3  # standard errors of the MLE
PRIOR_DRAWS = (2_000, 20_000)  # the fewest and the most
MOST_NUMBERS = 5_000_000  # in more than the fewest
GLANCE, NEAR_A_TAIL = 300, 0.05  # so few draws clear a prior under which nothing is this rare
DRAWS_IN_A_TAIL = 5  # that a probability of false alarm should hold
ROWS_A_PARAMETER = 5  # with fewer, twice the fall is no χ²
ADVICE = "Check the prior's scale, and the data's units."


def prior_conflict(problem: Problem, mle: Fit, mode: Fit, posterior: Fit) -> str | None:
    """A sentence, if it does. `mode` is the MAP."""
    if mle.status not in SOUND or mode.status not in SOUND or not problem.layout.identified:
        return None
    return _in_one_parameter(problem, mle, mode, posterior) or _as_a_whole(problem, mle, mode)


def _in_one_parameter(problem: Problem, mle: Fit, mode: Fit, posterior: Fit) -> str | None:
    layout, population = problem.layout, problem.layout.population
    best = layout.near(mle.estimate, mode.estimate)
    error = np.where(mle.sd > 0, mle.sd, posterior.sd)  # an edge has no standard error
    moved = np.abs(best - mode.estimate) / error
    suspects = [i for i in population if moved[i] > MOVED and i not in layout.circular]
    if not suspects:
        return None

    level = FALSE_ALARMS / len(population)
    # The MLE is a draw of the prior plus its own error, which with few rows Wald's may understate.
    error = np.fmax(error, np.where(np.isfinite(posterior.sd), posterior.sd, 0))
    most = min(PRIOR_DRAWS[1], MOST_NUMBERS // layout.size)
    enough = int(max(PRIOR_DRAWS[0], min(DRAWS_IN_A_TAIL / level, most)))
    for count, bound in [(GLANCE, NEAR_A_TAIL), (enough, level)]:
        if (draws := checks.prior_draws(problem, count)) is None:
            return None
        below = ndtr((best[suspects] - draws[:, suspects]) / error[suspects]).mean(axis=0)
        chances = np.nan_to_num(2 * np.minimum(below, 1 - below), nan=1)
        if chances.min() >= bound:
            return None

    assert draws is not None
    i = suspects[int(np.lexsort((-moved[suspects], chances))[0])]
    ends = np.quantile(draws[:, i], TAILS)
    lower, upper = (within(end, np.ptp(ends) / 10) for end in ends)
    alone, pulled = (within(v[i], abs(best - mode.estimate)[i] / 3) for v in (best, mode.estimate))
    return (
        f"The prior conflicts with the data. It expects {layout.labels[i]} between {lower} and "
        f"{upper}, but the data alone say {alone}, and the MAP is pulled to {pulled}. {ADVICE}"
    )


def _as_a_whole(problem: Problem, mle: Fit, mode: Fit) -> str | None:
    """By the likelihood-ratio test of the MAP, which needs no draws of the prior."""
    if mle.log_likelihood is None or mode.log_likelihood is None:
        return None
    count, fall = problem.parameter_count, mle.log_likelihood - mode.log_likelihood
    if len(problem) < ROWS_A_PARAMETER * count or not chdtrc(count, 2 * fall) < FALSE_ALARMS:
        return None
    return (
        f"The prior conflicts with the data. It pulls the MAP to where the log-likelihood is "
        f"{fall:,.1f} below its maximum, which is far more than chance explains. {ADVICE}"
    )
