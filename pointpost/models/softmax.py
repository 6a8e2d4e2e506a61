"""Softmax regression: P(class) ∝ exp(intercept[class] + x·w[class]), with Gaussian priors.

Adding the same to every score changes nothing, so the first class is the base, with score 0.
"""

import numpy as np
import pymc as pm

from pointpost.common.arrays import Array, Parameters
from pointpost.core.lesson import Example, Lesson
from pointpost.models.shared import classifiers, linear
from pointpost.models.shared.compression import repeats
from pointpost.models.shared.distributions import categorical_from_scores, softmax_with_base
from pointpost.tables.rows import Needs, Rows, Schema


def softmax(
    data: Rows,
    prior_sd: Array,
    intercept: bool,
    intercept_mean: float,
    intercept_sd: float,
    centre: Array,
) -> pm.Model:
    coords = {"feature": data.columns, "outcome": data.classes, "class": data.classes[1:]}
    with pm.Model(coords=coords) as model:
        w = pm.Normal("w", 0, prior_sd, dims=("class", "feature"))
        scores = w @ pm.Data("x", data.x).T
        if intercept:  # its prior is on the level at the centre, a typical row
            usual = intercept_mean - (w * centre).sum(axis=1)
            scores += pm.Normal("intercept", usual, intercept_sd, dims="class")[:, None]
        categorical_from_scores("label", scores, observed=pm.Data("y", data.y))
        pm.Deterministic("prediction", softmax_with_base(scores), dims=(None, "outcome"))
    return model


def example_truth(data: Rows) -> Parameters:
    """Each class's weights point another way."""
    others, columns = np.arange(len(data.classes) - 1), np.arange(len(data.columns))
    w = 2 * np.cos(1.5 * others[:, None] - 1.9 * columns)
    return {"intercept": 0.25 * (-1.0) ** others, "w": w.round(1)}


LESSON = Lesson(
    softmax,
    title="Softmax regression",
    family="classifier",
    columns=Needs("class", "predictors"),
    declared=classifiers.SETTINGS,
    check=linear.check,
    default_priors=classifiers.default_priors,
    compress=repeats,
    example=Example(
        Schema("simulated data", "y", ("a", "b", "c"), ("x1", "x2"), columns=("x1", "x2")),
        truth=example_truth,
        settings=classifiers.EXAMPLE_SETTINGS,
        rows=150,
    ),
    predict="prediction",
    order=("intercept", "w"),
    mle=classifiers.log_likelihood,
    map=classifiers.log_posterior,
    why_no_mle=classifiers.why_no_mle,
    single_peaked=True,
)
