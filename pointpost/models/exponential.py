"""Waiting times: n of them with total T, under a Gamma(α, β) prior on the rate.

MLE        n / T
MAP        (n + α − 1) / (T + β)
posterior  Gamma(n + α, T + β)
"""

from typing import Any

import numpy as np
import pymc as pm
from scipy import stats

from pointpost.core.fit import Verdict
from pointpost.core.lesson import Example, Lesson
from pointpost.core.settings import positive
from pointpost.core.solutions import ClosedForm
from pointpost.models.shared.compression import mean_row
from pointpost.tables.rows import NON_NEGATIVE, Needs, Rows, Schema


def waiting_times(data: Rows, alpha: float, beta: float) -> pm.Model:
    with pm.Model() as model:
        rate = pm.Gamma("rate", alpha, beta)
        pm.Exponential("wait", rate, observed=pm.Data("y", data.y))
    return model


def mle(data: Rows) -> ClosedForm:
    if flaw := why_no_mle(data):
        return ClosedForm(None, verdict=flaw)
    return _mode(events=data.n, time=data.total)


def map_estimate(data: Rows, alpha: float, beta: float) -> ClosedForm:
    """The prior counts as α − 1 more events in β more time."""
    return _mode(events=data.n + alpha - 1, time=data.total + beta)


def posterior(data: Rows, alpha: float, beta: float) -> dict[str, Any]:
    return {"rate": stats.gamma(data.n + alpha, scale=1 / (data.total + beta))}


def why_no_mle(data: Rows) -> Verdict | None:
    if data.total > 0:
        return None
    reason = "Every wait is 0, so the likelihood grows without limit with the rate. Use the MAP."
    return Verdict("no-maximum", reason)


def default_priors(data: Rows, alpha: float) -> dict[str, float]:
    """The prior's mean is the data's own rate."""
    return {"beta": alpha * (data.y.mean() or 1.0)}


def _mode(events: float, time: float) -> ClosedForm:
    """The maximum of rate^events exp(−rate × time)."""
    return ClosedForm({"rate": events / time}, {"rate": np.sqrt(events) / time})


LESSON = Lesson(
    waiting_times,
    title="Waiting times",
    family="sample",
    columns=Needs(NON_NEGATIVE),
    declared={"alpha": positive(2.0), "beta": positive()},
    default_priors=default_priors,
    compress=mean_row,
    example=Example(Schema("simulated data", "wait"), truth={"rate": 1.5}, settings={"beta": 1}),
    mle=mle,
    map=map_estimate,
    posterior=posterior,
    why_no_mle=why_no_mle,
    single_peaked=True,
)
