"""Several columns from one multivariate Gaussian, under the normal-inverse-Wishart prior.

The MLE is the sample mean and the scatter over n. `shared/wishart.py` has the posterior.
"""

from typing import Any

import numpy as np
import pymc as pm

from pointpost.common.arrays import Array, Parameters
from pointpost.core.fit import Verdict
from pointpost.core.lesson import Example, Lesson
from pointpost.core.solutions import ClosedForm, ExactPosterior
from pointpost.models.shared import wishart
from pointpost.models.shared.compression import gaussian_groups
from pointpost.models.shared.covariance import conjugate_normal, gaussian_rows, inverse_wishart
from pointpost.models.shared.scales import mean
from pointpost.models.shared.wishart import Moments, NormalInverseWishart
from pointpost.tables.rows import Needs, Rows, Schema


def gaussian(data: Rows, m0: Array, kappa: float, nu: float, scale: Array) -> pm.Model:
    with pm.Model(coords={"column": data.columns, "other": data.columns}) as model:
        cov = inverse_wishart("cov", nu, scale, dims=("column", "other"))
        mu = conjugate_normal("mu", m0, cov, kappa, dims=("column",))  # Normal(m0, cov / kappa)
        gaussian_rows("row", mu, cov, observed=pm.Data("x", data.x))
    return model


def mle(data: Rows) -> ClosedForm:
    if flaw := why_no_mle(data):
        return ClosedForm(None, verdict=flaw)
    return ClosedForm(*NormalInverseWishart.flat(data).after(Moments.of(data, 1)).mode())


def map_estimate(data: Rows, **prior: Any) -> ClosedForm:
    return ClosedForm(*NormalInverseWishart.of(prior).after(Moments.of(data, 1)).mode())


def posterior(data: Rows, **prior: Any) -> ExactPosterior:
    updated = NormalInverseWishart.of(prior).after(Moments.of(data, 1))
    return ExactPosterior(updated.marginals(), updated.draw)


def why_no_mle(data: Rows) -> Verdict | None:
    updated = NormalInverseWishart.flat(data).after(Moments.of(data, 1))
    return wishart.singular(updated, data.columns, [""])


def default_priors(data: Rows) -> dict[str, Any]:
    return wishart.default_priors(data.x, data.x - mean(data.x))


def example_truth(data: Rows) -> Parameters:
    return {"mu": np.array([1.0, -1.0]), "cov": 0.6 + 0.4 * np.eye(len(data.columns))}


LESSON = Lesson(
    gaussian,
    title="A multivariate Gaussian",
    family="gaussian",
    columns=Needs(None, "measurements"),
    declared=wishart.SETTINGS,
    default_priors=default_priors,
    compress=gaussian_groups,
    example=Example(
        Schema("simulated data", features=("x1", "x2"), columns=("x1", "x2")),
        truth=example_truth,
        settings=wishart.example_settings,
    ),
    order=("mu", "cov"),
    mle=mle,
    map=map_estimate,
    posterior=posterior,
    why_no_mle=why_no_mle,
    single_peaked=True,
)
