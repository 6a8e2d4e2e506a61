"""A coin: k heads in n tosses, under a Beta(α, β) prior.

MLE        k / n
MAP        (k + α − 1) / (n + α + β − 2)
posterior  Beta(k + α, n − k + β)
"""

from typing import Any

import numpy as np
import pymc as pm
from scipy import stats

from pointpost.core.fit import Verdict
from pointpost.core.lesson import Example, Lesson
from pointpost.core.settings import positive
from pointpost.core.solutions import ClosedForm
from pointpost.models.shared.compression import count_outcomes
from pointpost.tables.rows import Needs, Rows, Schema


def coin(data: Rows, alpha: float, beta: float) -> pm.Model:
    with pm.Model() as model:
        theta = pm.Beta("theta", alpha, beta)
        pm.Bernoulli("toss", theta, observed=pm.Data("y", data.y))
    return model


def mle(data: Rows) -> ClosedForm:
    return _mode(heads=data.total, tails=data.n - data.total)


def map_estimate(data: Rows, alpha: float, beta: float) -> ClosedForm:
    """The prior counts as α − 1 more heads and β − 1 more tails."""
    return _mode(heads=data.total + alpha - 1, tails=data.n - data.total + beta - 1)


def posterior(data: Rows, alpha: float, beta: float) -> dict[str, Any]:
    return {"theta": stats.beta(data.total + alpha, data.n - data.total + beta)}


def _mode(heads: float, tails: float) -> ClosedForm:
    """The maximum of θ^heads (1 − θ)^tails."""
    if min(heads, tails) < 0:
        reason = (
            "With α or β below 1, the posterior density is infinite at one end. Raise both to 1."
        )
        return ClosedForm(None, verdict=Verdict("no-maximum", reason))
    theta = heads / (heads + tails)
    if min(heads, tails) == 0:
        reason = (
            "Every toss fell the same way, so the maximum is at the edge of theta's range. "
            "For an interval, use the posterior."
        )
        return ClosedForm({"theta": theta}, verdict=Verdict("boundary", reason))
    return ClosedForm({"theta": theta}, {"theta": np.sqrt(theta * (1 - theta) / (heads + tails))})


LESSON = Lesson(
    coin,
    title="A coin",
    family="sample",
    columns=Needs("toss"),
    declared={"alpha": positive(2.0), "beta": positive(2.0)},
    compress=count_outcomes,
    example=Example(Schema("simulated data", "toss", classes=(0, 1)), truth={"theta": 0.7}),
    mle=mle,
    map=map_estimate,
    posterior=posterior,
    single_peaked=True,
)
