"""Linear regression with Laplace priors on the weights.

Given sigma, the MAP is the lasso with λ = sigma² / prior_scale, and some of its weights are
exactly zero. No draw from the posterior has any.
"""

from typing import Any

import numpy as np
import pymc as pm

from pointpost.common.arrays import Array, Parameters
from pointpost.core.lesson import Example, Lesson
from pointpost.core.settings import positive
from pointpost.core.solutions import L1Penalised
from pointpost.models.shared import linear, regression
from pointpost.models.shared.compression import gaussian_response
from pointpost.models.shared.distributions import root_inverse_gamma
from pointpost.models.shared.linear import WIDTH
from pointpost.models.shared.regression import Regression
from pointpost.tables.rows import REAL, Needs, Rows, Schema


def lasso(
    data: Rows,
    prior_scale: Array,
    intercept: bool,
    intercept_mean: float,
    intercept_sd: float,
    centre: Array,
    sigma: float | None,
    a: float,
    b: float,
) -> pm.Model:
    with pm.Model(coords={"feature": data.columns}) as model:
        w = pm.Laplace("w", 0, prior_scale, dims="feature")
        level = 0
        if intercept:  # its prior is on the level at the centre, a typical row
            level = pm.Normal("intercept", intercept_mean - (w * centre).sum(), intercept_sd)
        if sigma is None:
            sigma = root_inverse_gamma("sigma", a, b)  # sigma² ~ InverseGamma(a, b)
        mean = pm.Deterministic("mean", level + pm.Data("x", data.x) @ w)
        pm.Normal("response", mean, sigma, observed=pm.Data("y", data.y))
    return model


def map_estimate(data: Rows, prior_scale: Array, **settings: Any) -> L1Penalised:
    """The weights have an absolute penalty, and the intercept a squared one."""
    line = Regression.of(data, settings)
    penalty = line.design.with_intercept(0.0, 1 / prior_scale)
    precision = line.design.with_intercept(1 / line.intercept_sd**2, 0 * prior_scale)

    def variance(c: Array) -> float:
        return line.best_variance(line.squares(c))

    def objective(c: Array) -> float:
        fit = line.noise_log_density(line.squares(c), variance(c))
        return float(fit - penalty @ np.abs(c) - precision @ c**2 / 2)

    def finish(c: Array) -> tuple[Parameters, Parameters]:
        free = (c != 0) | (penalty == 0)  # a weight held at zero has no standard error
        stacked = np.vstack([line.x / np.sqrt(variance(c)), np.diag(np.sqrt(precision))])[:, free]
        lengths = np.linalg.norm(stacked, axis=0)
        inverse = np.linalg.pinv(np.linalg.qr(stacked / lengths, mode="r"), rtol=0)
        return line.map_with_errors(c, variance(c), np.eye(len(c))[:, free] / lengths @ inverse)

    return L1Penalised(line.x, line.y, penalty, precision, variance, objective, finish)


def single_peaked(data: Rows, prior_scale: Array, **settings: Any) -> bool:
    return not Regression.of(data, settings).conflicts(lambda w: (np.abs(w) / prior_scale).sum())


def default_priors(data: Rows, intercept: bool, a: float) -> dict[str, Any]:
    """The scale shares the response's variance out among the columns."""
    settings, weight_sd = regression.default_priors(data, intercept, a)
    return settings | {"prior_scale": weight_sd / WIDTH / np.sqrt(2 * len(weight_sd))}


COLUMNS = ("x1", "x2", "x3", "x4", "x5", "x6")

LESSON = Lesson(
    lasso,
    title="Lasso regression",
    family="regression",
    columns=Needs(REAL, "predictors"),
    declared=regression.SETTINGS | {"prior_scale": positive(each=True)},
    check=linear.check,
    default_priors=default_priors,
    compress=gaussian_response,
    example=Example(
        Schema("simulated data", "y", features=COLUMNS, columns=COLUMNS),
        truth={"intercept": 1, "w": [1.5, -0.75, 0, 0, 0, 0], "sigma": 1},
        settings=lambda a: regression.EXAMPLE_SETTINGS | {"b": a, "prior_scale": 0.15},
    ),
    predict="mean",
    order=("intercept", "w"),
    mle=regression.least_squares,
    map=map_estimate,
    why_no_mle=regression.why_no_mle,
    single_peaked=single_peaked,
    starts=regression.signal_and_noise,
)
