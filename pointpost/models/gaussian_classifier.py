"""A generative classifier: pick a class, then draw the row from that class's Gaussian.

`covariance` is "separate" (curved boundaries), "shared" (hyperplanes) or "identity" (the nearest
mean wins). All three have conjugate priors: `shared/wishart.py` has the formulas.
"""

from typing import Any

import numpy as np
import pymc as pm
from scipy import special, stats

from pointpost.common.arrays import Array, Parameters
from pointpost.core.fit import Verdict
from pointpost.core.lesson import Example, Lesson
from pointpost.core.settings import at_least_one, choice
from pointpost.core.solutions import SOLVED, ClosedForm, ExactPosterior
from pointpost.models.shared import wishart
from pointpost.models.shared.compression import gaussian_groups
from pointpost.models.shared.covariance import (
    conjugate_normal,
    gaussian_log_densities,
    gaussian_rows,
    inverse_wishart,
)
from pointpost.models.shared.distributions import symmetric_dirichlet
from pointpost.models.shared.scales import spread
from pointpost.models.shared.wishart import Moments, NormalInverseWishart
from pointpost.tables.rows import Needs, Rows, Schema


def gaussian_classifier(
    data: Rows,
    covariance: str,
    concentration: float,
    m0: Array,
    kappa: float,
    nu: float,
    scale: Array,
) -> pm.Model:
    coords = {"class": data.classes, "column": data.columns, "other": data.columns}
    with pm.Model(coords=coords) as model:
        class_prob = symmetric_dirichlet("class_prob", concentration, dims="class")
        if covariance == "separate":
            cov = inverse_wishart("cov", nu, scale, dims=("class", "column", "other"))
        elif covariance == "shared":
            cov = inverse_wishart("cov", nu, scale, dims=("column", "other"))
        else:
            cov = pm.Data("identity", np.eye(len(data.columns)))
        mu = conjugate_normal("mu", m0, cov, kappa, dims=("class", "column"))  # N(m0, cov / kappa)

        x = pm.Data("x", data.x)
        label = pm.Categorical("label", class_prob, observed=pm.Data("y", data.y))
        gaussian_rows("row", mu, cov, label=label, observed=x)

        log_joint = pm.math.log(class_prob) + gaussian_log_densities(x, mu, cov).T
        pm.Deterministic("prediction", pm.math.softmax(log_joint, axis=1), dims=(None, "class"))
        pm.Deterministic("log_evidence", pm.math.logsumexp(log_joint, axis=1))
    return model


def mle(data: Rows, covariance: str) -> ClosedForm:
    verdict = why_no_mle(data, covariance) or SOLVED
    if verdict.status == "no-maximum":
        return ClosedForm(None, verdict=verdict)
    return _mode(*_updated(data, covariance, NormalInverseWishart.flat(data)), verdict)


def map_estimate(data: Rows, covariance: str, concentration: float, **prior: Any) -> ClosedForm:
    counts, gaussians = _updated(data, covariance, NormalInverseWishart.of(prior))
    counts, verdict = counts + concentration - 1, SOLVED
    if not counts.all():
        reason = "A class has no rows, so its probability is highest at 0. Raise concentration."
        verdict = Verdict("boundary", reason)
    return _mode(counts, gaussians, verdict)


def posterior(data: Rows, covariance: str, concentration: float, **prior: Any) -> ExactPosterior:
    counts, gaussians = _updated(data, covariance, NormalInverseWishart.of(prior))
    counts = counts + concentration

    def draw(rng: np.random.Generator, count: int) -> Parameters:
        return {"class_prob": rng.dirichlet(counts, count)} | gaussians.draw(rng, count)

    shares = stats.beta(counts, counts.sum() - counts)
    return ExactPosterior({"class_prob": shares} | gaussians.marginals(), draw)


def exact_prediction(
    data: Rows, new: Rows, covariance: str, concentration: float, **prior: Any
) -> Array:
    """P(class | row) ∝ (count + concentration) × the class's posterior predictive density."""
    counts, gaussians = _updated(data, covariance, NormalInverseWishart.of(prior))
    log_joint = np.log(counts + concentration) + gaussians.log_predictive(new.x).T
    return np.asarray(special.softmax(log_joint, axis=1))


def why_no_mle(data: Rows, covariance: str) -> Verdict | None:
    counts, gaussians = _updated(data, covariance, NormalInverseWishart.flat(data))
    places = [f" in class {name}" for name in data.classes]
    if covariance == "shared":
        places = [" within the classes"]
    if covariance != "identity" and (flaw := wishart.singular(gaussians, data.columns, places)):
        return flaw
    if not counts.all():
        reason = "A class has no rows, so any Gaussian would do for it. Use the MAP."
        return Verdict("not-unique", reason)
    return None


def default_priors(data: Rows, covariance: str) -> dict[str, Any]:
    means = Moments.of(data, len(data.classes)).mean
    settings = wishart.default_priors(data.x, data.x - means[data.y.astype(int)])
    if covariance == "identity":
        settings["kappa"] = wishart.WEAK / max(1.0, float(spread(data.x).max()) ** 2)
    return settings


def example_truth(data: Rows, covariance: str) -> Parameters:
    """Means around a circle, with correlations of alternating sign."""
    count, order = len(data.classes), len(data.columns)
    k, eye = np.arange(count), np.eye(order)
    cov = eye + np.where(k % 2, -0.5 / order, 0.5)[:, None, None] * (1 - eye)
    mu = 1.2 * np.cos(2 * np.pi * k[:, None] / count - np.arange(order))
    return {
        "class_prob": np.full(count, 1 / count),
        "mu": mu.round(1),
        "cov": cov if covariance == "separate" else cov[0],
    }


def _updated(
    data: Rows, covariance: str, prior: NormalInverseWishart
) -> tuple[Array, NormalInverseWishart]:
    """Each class's count, and what its rows say of its Gaussian."""
    moments = Moments.of(data, len(data.classes))
    return moments.n, prior.after(moments, covariance)


def _mode(counts: Array, gaussians: NormalInverseWishart, verdict: Verdict) -> ClosedForm:
    shares, (estimate, sd) = counts / counts.sum(), gaussians.mode()
    errors = np.sqrt(shares * (1 - shares) / counts.sum())
    return ClosedForm({"class_prob": shares} | estimate, {"class_prob": errors} | sd, verdict)


LESSON = Lesson(
    gaussian_classifier,
    title="A Gaussian classifier",
    family="classifier",
    columns=Needs("class", "measurements"),
    declared=wishart.SETTINGS
    | {"covariance": choice("separate", "shared", "identity"), "concentration": at_least_one(2.0)},
    default_priors=default_priors,
    compress=gaussian_groups,
    example=Example(
        Schema("simulated data", "y", ("a", "b"), ("x1", "x2"), columns=("x1", "x2")),
        truth=example_truth,
        settings=wishart.example_settings,
        rows=100,
    ),
    predict="prediction",
    evidence="log_evidence",
    order=("class_prob", "mu", "cov"),
    mle=mle,
    map=map_estimate,
    posterior=posterior,
    why_no_mle=why_no_mle,
    exact_prediction=exact_prediction,
    single_peaked=True,
)
