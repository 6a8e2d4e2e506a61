"""A generative classifier: pick a class, then draw the row from that class's Gaussian.

`covariance` is "separate" (curved boundaries), "shared" (hyperplanes) or "identity" (the nearest
mean wins). All three have conjugate priors: `shared/wishart.py` has the formulas.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pointpost.core.fit import Verdict
from pointpost.core.layout import Parameters, Variable
from pointpost.core.settings import at_least_one, choice
from pointpost.core.solutions import SOLVED, ClosedForm, ExactPosterior
from pointpost.models.shared import gaussians, marginals
from pointpost.models.shared.classes import draw_classes, log_softmax
from pointpost.models.shared.compression import gaussian_groups
from pointpost.models.shared.scales import shown, spread
from pointpost.models.shared.wishart import Belief, Moments, WishartLesson
from pointpost.tables.rows import Array, Needs, Rows, Schema

if TYPE_CHECKING:
    from pymc import Model


@dataclass(frozen=True)
class GaussianClassifier(WishartLesson):
    name, title, family = "gaussian-classifier", "A Gaussian classifier", "classifier"
    example = Schema("simulated data", "y", ("a", "b"), ("x1", "x2"), columns=("x1", "x2"))
    example_rows = 100

    covariance: str = choice("separate", "shared", "identity")
    concentration: float = at_least_one(2.0)

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        from pointpost.models.shared.covariance import gaussian_mean, gaussian_rows, inverse_wishart

        with pm.Model(coords=self.coords) as model:
            counts = pm.Data("concentration", np.full(self.count, self.concentration))
            class_prob = pm.Dirichlet("class_prob", counts, dims="class")
            if self.covariance == "identity":
                cov = pm.Data("identity", np.eye(self.order))
            else:
                nu, scale = pm.Data("nu", self.nu), pm.Data("scale", self.scale_matrix())
                each = ("class",) if self.covariance == "separate" else ()
                cov = inverse_wishart("cov", nu, scale, dims=(*each, "column", "other"))
            m0, kappa = pm.Data("m0", self.by_column("m0")), pm.Data("kappa", self.kappa)
            mu = gaussian_mean("mu", m0, cov, kappa, dims=("class", "column"))
            label = pm.Categorical("label", class_prob, observed=pm.Data("y", rows.y))
            member = pm.math.eq(label[:, None], np.arange(self.count))
            gaussian_rows("row", mu, cov, member=member, observed=pm.Data("x", rows.x))
        return model

    @property
    def count(self) -> int:
        return len(self.schema.classes)

    def needs(self) -> Needs:
        return Needs("class", "measurements")

    def variables(self) -> list[Variable]:
        names = tuple(map(str, self.schema.classes))
        mu, cov = self.gaussian_variables("class", names, shared=self.covariance == "shared")
        class_prob = Variable("class_prob", ("class",), (names,), simplex=True)
        return [class_prob, mu, *[cov] * (self.covariance != "identity")]

    def with_priors(self, rows: Rows | None) -> Self:
        if rows is None:
            return self.unless_set(**self.default_priors(None, None))
        means = Moments.of(rows, self.count).mean
        settings = self.default_priors(rows.x, rows.x - means[rows.y.astype(int)])
        if self.covariance == "identity":
            settings["kappa"] = 0.01 / max(1.0, float(spread(rows.x).max()) ** 2)
        return self.unless_set(**settings)

    def priors(self) -> list[str]:
        shares = f"class_prob ~ Dirichlet({self.concentration:g})"
        if self.covariance == "identity":
            return [shares, f"mu ~ Normal({shown(self.by_column('m0'))}, I / {self.kappa:.3g})"]
        return [shares, *self.wishart_priors()]

    def example_truth(self) -> Parameters:
        k, eye = np.arange(self.count), np.eye(self.order)
        cov = eye + np.where(k % 2, -0.5 / self.order, 0.5)[:, None, None] * (1 - eye)
        return {
            "class_prob": np.full(self.count, 1 / self.count),
            "mu": np.round(
                1.2 * np.cos(2 * np.pi * k[:, None] / self.count - np.arange(self.order)), 1
            ),
            "cov": cov if self.covariance == "separate" else cov[0],
        }

    def outputs(self) -> tuple[Any, ...]:
        return self.schema.classes

    def predict(self, p: Parameters, rows: Rows) -> Array:
        return np.exp(log_softmax(self._joint(p, rows.x), axis=-2)).swapaxes(-1, -2)

    def average(self, p: Parameters, rows: Rows) -> Array:
        """A new row is evidence about the parameters too, so the joint density is averaged."""
        joint = self._joint(p, rows.x)
        mass = np.exp(joint - joint.max(axis=(0, 1))).mean(axis=0)
        return np.asarray((mass / mass.sum(axis=0)).T)

    def simulate(self, p: Parameters, x: Array, rng: np.random.Generator) -> Rows:
        y = draw_classes(np.broadcast_to(p["class_prob"], (len(x), self.count)), rng)
        return Rows(y.astype(float), gaussians.draw_rows(p["mu"], self._covariances(p), y, rng))

    def log_density(self, p: Parameters, rows: Rows) -> Array:
        cov, found = self._covariances(p), np.empty((*p["mu"].shape[:-2], len(rows)))
        for k in np.unique(rows.y.astype(int)):
            own = gaussians.log_density(
                rows.x[rows.y == k], p["mu"][..., k, :], cov[..., k % cov.shape[-3], :, :]
            )
            found[..., rows.y == k] = own + np.log(p["class_prob"][..., k, None])
        return found

    def compress(self, rows: Rows) -> Rows:
        return gaussian_groups(rows)

    def why_no_mle(self, rows: Rows) -> Verdict | None:
        counts, belief = self._updated(rows, prior=False)
        groups = (
            [f" in class {name}" for name in self.schema.classes]
            if self.covariance == "separate"
            else [" within the classes"]
        )
        if self.covariance != "identity" and (flaw := self.singular(belief, groups)):
            return flaw
        empty = Verdict("not-unique", "A class has no rows, so any Gaussian would do for it.")
        return None if counts.all() else empty

    def textbook_mode(self, rows: Rows, prior: bool) -> ClosedForm:
        counts, belief = self._updated(rows, prior)
        counts = counts - prior
        verdict = (None if prior else self.why_no_mle(rows)) or SOLVED
        if verdict.status == "no-maximum":
            return ClosedForm(None, verdict=verdict)
        if verdict is SOLVED and not counts.all():
            verdict = Verdict(
                "boundary", "A class has no rows, so its probability is highest at 0."
            )
        shares, (estimate, sd) = counts / counts.sum(), belief.mode(prior)
        estimate["cov"] = np.where(np.isnan(estimate["cov"]), np.eye(self.order), estimate["cov"])
        if self.covariance == "identity":
            sd["mu"] = np.broadcast_to(belief.kappa[:, None] ** -0.5, belief.m.shape)
        errors = {"class_prob": np.sqrt(shares * (1 - shares) / counts.sum())} | sd
        return ClosedForm(self._declared({"class_prob": shares} | estimate), errors, verdict)

    def textbook_posterior(self, rows: Rows) -> ExactPosterior:
        counts, belief = self._updated(rows, prior=True)
        known, sd = (
            belief.marginals(),
            np.broadcast_to(belief.kappa[:, None] ** -0.5, belief.m.shape),
        )
        if self.covariance == "identity":
            known["mu"] = marginals.normal_mixture(
                np.ones(1), belief.m.reshape(1, -1), sd.reshape(1, -1)
            )

        def draw(rng: np.random.Generator, draws: int) -> Parameters:
            shares = {"class_prob": rng.dirichlet(counts, draws)}
            if self.covariance == "identity":
                return shares | {"mu": rng.normal(belief.m, sd, (draws, *sd.shape))}
            return self._declared(shares | belief.draw(rng, draws))

        return ExactPosterior(
            draw, known | {"class_prob": marginals.beta(counts, counts.sum() - counts)}
        )

    def textbook_predictive(self, fitted: Rows, rows: Rows) -> Array:
        counts, belief = self._updated(fitted, prior=True)
        if self.covariance == "identity":
            each = gaussians.log_density(
                rows.x, belief.m, (1 + 1 / belief.kappa)[:, None, None] * np.eye(self.order)
            )
        else:
            each = belief.log_predictive(rows.x)
        return np.asarray(np.exp(log_softmax(each.T + np.log(counts))))

    def _updated(self, rows: Rows, prior: bool) -> tuple[Array, Belief]:
        moments = Moments.of(rows, self.count)
        belief = self.belief(prior).after(moments, shared=self.covariance != "separate")
        return moments.n + prior * self.concentration, belief

    def _declared(self, p: Parameters) -> Parameters:
        """A shared covariance has no axis over the classes."""
        return p | {"cov": p["cov"].squeeze(-3)} if self.covariance == "shared" else p

    def _covariances(self, p: Parameters) -> Array:
        """(..., classes or 1, d, d)."""
        if self.covariance == "separate":
            return p["cov"]
        return np.asarray(p["cov"] if self.covariance == "shared" else np.eye(self.order))[
            ..., None, :, :
        ]

    def _joint(self, p: Parameters, x: Array) -> Array:
        """log P(class) p(x | class): (..., classes, rows)."""
        with np.errstate(divide="ignore"):
            return np.asarray(
                np.log(p["class_prob"])[..., None]
                + gaussians.log_density(x, p["mu"], self._covariances(p))
            )
