"""Measurements in groups: y = mu + effect[group] + noise, with effects ~ N(0, tau²).

The effects are latent, so the MLE integrates them out. For a group of n rows with the mean ȳ:

E step  effect ~ N(λ (ȳ − mu), (1 − λ) tau²), with the shrinkage λ = tau² / (tau² + sigma² / n)
M step  mu, sigma² and tau² are the mean of y − effect, of the squared noise, and of effect²
"""

from dataclasses import dataclass

import numpy as np
import pymc as pm

from pointpost.common.arrays import Array, Parameters
from pointpost.core.fit import Verdict
from pointpost.core.lesson import Example, Lesson
from pointpost.core.settings import positive, real
from pointpost.core.solutions import ClosedForm, EffectSteps
from pointpost.models.shared.compression import gaussian_levels
from pointpost.models.shared.scales import mean, spread
from pointpost.tables.rows import REAL, Needs, Rows, Schema


def random_effects(
    data: Rows, m0: float, s0: float, tau_scale: float, sigma_scale: float
) -> pm.Model:
    [groups] = data.schema.levels.values()
    with pm.Model(coords={"group": groups}) as model:
        mu = pm.Normal("mu", m0, s0)
        tau = pm.HalfNormal("tau", tau_scale)
        sigma = pm.HalfNormal("sigma", sigma_scale)
        effect = pm.Normal("effect", 0, tau, dims="group")

        group = pm.Data("x", data.x)[:, 0].astype("int64")
        level = pm.Deterministic("level", mu + effect[group])
        pm.Normal("measurement", level, sigma, observed=pm.Data("y", data.y))
    return model


@dataclass(frozen=True)
class GroupSteps(EffectSteps):
    """All that the likelihood needs: each group's count and mean, and the squares within them."""

    n: Array
    means: Array
    within: float

    def start(self) -> Parameters:
        mu = np.average(self.means, weights=self.n)
        between = np.average((self.means - mu) ** 2, weights=self.n)
        half = np.sqrt((between + self.within / self.n.sum()) / 2)
        return {"mu": mu, "tau": half, "sigma": half}

    def e_step(self, p: Parameters) -> tuple[Array, Array]:
        shrinkage = self.n * p["tau"] ** 2 / (self.n * p["tau"] ** 2 + p["sigma"] ** 2)
        return shrinkage * (self.means - p["mu"]), (1 - shrinkage) * p["tau"] ** 2

    def m_step(self, effect: Array, variance: Array) -> Parameters:
        mu = np.average(self.means - effect, weights=self.n)
        noise = self.within + self.n @ ((self.means - mu - effect) ** 2 + variance)
        tau = np.sqrt(np.mean(effect**2 + variance))
        return {"mu": mu, "tau": tau, "sigma": np.sqrt(noise / self.n.sum())}

    def log_likelihood(self, p: Parameters) -> float:
        """A group's mean has the variance tau² + sigma² / n, and the rest is noise alone."""
        noise, total = p["sigma"] ** 2, p["sigma"] ** 2 + self.n * p["tau"] ** 2
        between = np.log(total).sum() + (self.n * (self.means - p["mu"]) ** 2 / total).sum()
        within = (self.n - 1).sum() * np.log(noise) + self.within / noise
        return float(-(self.n.sum() * np.log(2 * np.pi) + between + within) / 2)


def mle(data: Rows) -> EffectSteps | ClosedForm:
    if flaw := why_no_mle(data):
        return ClosedForm(None, verdict=flaw, method="EM")
    return _steps(data)


def why_no_mle(data: Rows) -> Verdict | None:
    steps = _steps(data)
    if steps.n.max() == 1 < len(data):
        reason = "With one row a group, only tau² + sigma² is known. Give groups of more rows."
        return Verdict("not-unique", reason)
    if steps.within == 0:
        reason = "No group has any spread within it, so sigma runs to 0. Use the posterior."
        return Verdict("no-maximum", reason)
    return None


def _steps(data: Rows) -> GroupSteps:
    [groups], group = data.schema.levels.values(), data.x[:, 0].astype(int)
    n, first = np.bincount(group, data.counts, len(groups)), np.zeros(len(groups))
    first[group] = data.y  # sums about one of a group's own values keep their digits
    sums = np.bincount(group, data.counts * (data.y - first[group]), len(groups))
    means = first + sums / np.maximum(n, 1)
    return GroupSteps(n, means, float(data.counts @ (data.y - means[group]) ** 2))


def default_priors(data: Rows) -> dict[str, float]:
    scale = float(spread(data.y))
    return {
        "m0": float(mean(data.y)),
        "s0": 10 * scale,
        "tau_scale": 2 * scale,
        "sigma_scale": 2 * scale,
    }


LESSON = Lesson(
    random_effects,
    title="Random effects",
    family="groups",
    columns=Needs(REAL, "group"),
    declared={"m0": real(), "s0": positive(), "tau_scale": positive(), "sigma_scale": positive()},
    default_priors=default_priors,
    compress=gaussian_levels,
    example=Example(
        Schema(
            "simulated data", "y", features=("group",), levels={"group": ("1",)}, columns=("group",)
        ),
        truth={"mu": 5, "tau": 1, "sigma": 1},
        settings={"m0": 0, "s0": 10, "tau_scale": 3, "sigma_scale": 3},
        rows=40,
        sizes=(5, 15, 50, 150),
        replicates=(40, 5),
    ),
    predict="level",
    latent=("effect",),
    mle=mle,
    why_no_mle=why_no_mle,
)
