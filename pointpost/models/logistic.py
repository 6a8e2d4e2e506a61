"""Logistic regression: P(second class) = sigmoid(intercept + x·w), with Gaussian priors.

There is no closed form, so the reference is Newton's method: see `shared/classifiers.py`. Where
a line separates the classes there is no MLE either.
"""

import pymc as pm

from pointpost.common.arrays import Array
from pointpost.core.lesson import Example, Lesson
from pointpost.models.shared import classifiers, linear
from pointpost.models.shared.compression import repeats
from pointpost.tables.rows import Needs, Rows, Schema


def logistic(
    data: Rows,
    prior_sd: Array,
    intercept: bool,
    intercept_mean: float,
    intercept_sd: float,
    centre: Array,
) -> pm.Model:
    with pm.Model(coords={"feature": data.columns, "outcome": data.classes}) as model:
        w = pm.Normal("w", 0, prior_sd, dims="feature")
        level = 0
        if intercept:  # its prior is on the level at the centre, a typical row
            level = pm.Normal("intercept", intercept_mean - (w * centre).sum(), intercept_sd)
        score = level + pm.Data("x", data.x) @ w
        pm.Bernoulli("label", logit_p=score, observed=pm.Data("y", data.y))
        both = pm.math.sigmoid(score[:, None] * [-1.0, 1.0])
        pm.Deterministic("prediction", both, dims=(None, "outcome"))
    return model


LESSON = Lesson(
    logistic,
    title="Logistic regression",
    family="classifier",
    columns=Needs("binary", "predictors"),
    declared=classifiers.SETTINGS,
    check=linear.check,
    default_priors=classifiers.default_priors,
    compress=repeats,
    example=Example(
        Schema("simulated data", "y", (0, 1), ("x1", "x2"), columns=("x1", "x2")),
        truth={"intercept": 0.5, "w": [1.5, -1]},
        settings=classifiers.EXAMPLE_SETTINGS,
        rows=100,
    ),
    predict="prediction",
    order=("intercept", "w"),
    mle=classifiers.log_likelihood,
    map=classifiers.log_posterior,
    why_no_mle=classifiers.why_no_mle,
    single_peaked=True,
)
