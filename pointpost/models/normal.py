"""Normal measurements with mean ȳ and sum of squares S, under the conjugate prior.

MLE        mu = ȳ, variance = S / n
posterior  κₙ = κ + n, mₙ = (κ m₀ + n ȳ) / κₙ, aₙ = a + n/2, bₙ = b + S/2 + κ n (ȳ − m₀)² / 2κₙ
MAP        mu = mₙ, variance = bₙ / (aₙ + 3/2)
"""

import numpy as np
import pymc as pm
from scipy import stats

from pointpost.common.arrays import Parameters
from pointpost.core.fit import Verdict
from pointpost.core.lesson import Example, Lesson
from pointpost.core.settings import positive, real
from pointpost.core.solutions import ClosedForm, ExactPosterior
from pointpost.models.shared.compression import gaussian_response
from pointpost.models.shared.scales import ROUNDING, mean, spread
from pointpost.tables.rows import REAL, Needs, Rows


def measurements(data: Rows, m0: float, kappa: float, a: float, b: float) -> pm.Model:
    with pm.Model() as model:
        variance = pm.InverseGamma("variance", a, b)
        sigma = pm.Deterministic("sigma", pm.math.sqrt(variance))
        mu = pm.Normal("mu", m0, sigma / pm.math.sqrt(kappa))
        pm.Normal("measurement", mu, sigma, observed=pm.Data("y", data.y))
    return model


def mle(data: Rows) -> ClosedForm:
    if flaw := why_no_mle(data):
        return ClosedForm(None, verdict=flaw)
    average, squares = _moments(data)
    return _mode(average, count=data.n, power=data.n / 2, scale=squares / 2)


def map_estimate(data: Rows, m0: float, kappa: float, a: float, b: float) -> ClosedForm:
    m_n, kappa_n, a_n, b_n = _updated(data, m0, kappa, a, b)
    return _mode(m_n, count=kappa_n, power=a_n + 3 / 2, scale=b_n)


def posterior(data: Rows, m0: float, kappa: float, a: float, b: float) -> ExactPosterior:
    m_n, kappa_n, a_n, b_n = _updated(data, m0, kappa, a, b)

    def draw(rng: np.random.Generator, count: int) -> Parameters:
        variance = b_n / rng.gamma(a_n, size=count)
        return {"mu": rng.normal(m_n, np.sqrt(variance / kappa_n)), "variance": variance}

    marginals = {
        "mu": stats.t(2 * a_n, m_n, np.sqrt(b_n / (a_n * kappa_n))),
        "variance": stats.invgamma(a_n, scale=b_n),
        "sigma": stats.gengamma(a_n, -2, scale=np.sqrt(b_n)),
    }
    return ExactPosterior(marginals, draw)


def why_no_mle(data: Rows) -> Verdict | None:
    average, squares = _moments(data)
    if np.sqrt(squares / data.n) > ROUNDING / 10 * abs(average):
        return None
    reason = (
        "The values have no spread, so the likelihood grows without limit as sigma shrinks. "
        "Use the MAP, or get more data."
    )
    return Verdict("no-maximum", reason)


def default_priors(data: Rows, a: float) -> dict[str, float]:
    return {"m0": float(mean(data.y)), "b": a * float(spread(data.y)) ** 2}


def _moments(data: Rows) -> tuple[float, float]:
    """ȳ and S."""
    average = float(mean(data.y, data.counts))
    return average, float(data.counts @ (data.y - average) ** 2)


def _updated(data: Rows, m0: float, kappa: float, a: float, b: float) -> tuple[float, ...]:
    """mₙ, κₙ, aₙ and bₙ."""
    (average, squares), n = _moments(data), data.n
    kappa_n, gap = kappa + n, average - m0
    b_n = b + squares / 2 + kappa * n * gap**2 / (2 * kappa_n)
    return average - kappa * gap / kappa_n, kappa_n, a + n / 2, b_n


def _mode(centre: float, count: float, power: float, scale: float) -> ClosedForm:
    """The maximum of variance^−power exp(−(scale + count (mu − centre)² / 2) / variance)."""
    variance = scale / power
    sd = {
        "mu": np.sqrt(variance / count),
        "variance": variance / np.sqrt(power),
        "sigma": np.sqrt(variance / power) / 2,
    }
    return ClosedForm({"mu": centre, "variance": variance}, sd)


LESSON = Lesson(
    measurements,
    title="Normal measurements",
    family="sample",
    columns=Needs(REAL),
    declared={"m0": real(), "kappa": positive(0.01), "a": positive(2.0), "b": positive()},
    default_priors=default_priors,
    compress=gaussian_response,
    example=Example(truth={"mu": 5, "variance": 4}, settings=lambda a: {"m0": 0, "b": a}),
    order=("mu", "variance"),
    inverses={"sigma": ("variance", lambda sigma: sigma * abs(sigma))},
    mle=mle,
    map=map_estimate,
    posterior=posterior,
    why_no_mle=why_no_mle,
    single_peaked=True,
)
