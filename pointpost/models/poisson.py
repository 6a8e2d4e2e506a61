"""Counts: n of them with total k, under a Gamma(α, β) prior on the rate.

MLE        k / n
MAP        (k + α − 1) / (n + β)
posterior  Gamma(k + α, n + β)
"""

from typing import Any

import numpy as np
import pymc as pm
from scipy import stats

from pointpost.core.fit import Verdict
from pointpost.core.lesson import Example, Lesson
from pointpost.core.settings import positive
from pointpost.core.solutions import ClosedForm
from pointpost.models.shared.compression import repeats
from pointpost.tables.rows import COUNT, Needs, Rows, Schema


def counts(data: Rows, alpha: float, beta: float) -> pm.Model:
    with pm.Model() as model:
        rate = pm.Gamma("rate", alpha, beta)
        pm.Poisson("count", rate, observed=pm.Data("y", data.y))
    return model


def mle(data: Rows) -> ClosedForm:
    return _mode(events=data.total, exposure=data.n)


def map_estimate(data: Rows, alpha: float, beta: float) -> ClosedForm:
    """The prior counts as α − 1 more events in β more rows."""
    return _mode(events=data.total + alpha - 1, exposure=data.n + beta)


def posterior(data: Rows, alpha: float, beta: float) -> dict[str, Any]:
    return {"rate": stats.gamma(data.total + alpha, scale=1 / (data.n + beta))}


def _mode(events: float, exposure: float) -> ClosedForm:
    """The maximum of rate^events exp(−rate × exposure)."""
    if events < 0:
        reason = "With α below 1 and no event, the density is infinite at rate 0. Raise α to 1."
        return ClosedForm(None, verdict=Verdict("no-maximum", reason))
    if events == 0:
        reason = (
            "Every count is 0, so the maximum is at rate 0. For an interval, use the posterior."
        )
        return ClosedForm({"rate": 0.0}, verdict=Verdict("boundary", reason))
    return ClosedForm({"rate": events / exposure}, {"rate": np.sqrt(events) / exposure})


LESSON = Lesson(
    counts,
    title="Counts",
    family="sample",
    columns=Needs(COUNT),
    declared={"alpha": positive(2.0), "beta": positive()},
    default_priors=lambda data, alpha: {"beta": alpha / (data.y.mean() or 1.0)},
    compress=repeats,
    example=Example(Schema("simulated data", "count"), truth={"rate": 3}, settings={"beta": 0.5}),
    mle=mle,
    map=map_estimate,
    posterior=posterior,
    single_peaked=True,
)
