"""What the logistic and softmax lessons share. The first class is the base, with score 0."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from pointpost.core.fit import Verdict
from pointpost.core.layout import Parameters
from pointpost.core.settings import positive
from pointpost.core.solutions import Concave
from pointpost.models.shared.compression import repeats
from pointpost.models.shared.linear import WIDTH, Linear, listed
from pointpost.models.shared.scales import shown, spread
from pointpost.models.shared.separation import separating_columns
from pointpost.tables.rows import Array, Rows

OVERFLOW = 500.0  # larger scores are shifted before exp


def log_softmax(scores: Array, axis: int = -1) -> Array:
    shifted = scores - scores.max(axis=axis, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True)))


def log_probabilities(scores: Array) -> Array:
    """(..., rows, classes), from the scores (..., classes − 1, rows) of all but the base."""
    full = np.concatenate([np.zeros_like(scores[..., :1, :]), scores], axis=-2)
    return log_softmax(full, axis=-2).swapaxes(-1, -2)


def own_class(table: Array, rows: Rows) -> Array:
    """From (..., rows, classes), the entry of each row's own class."""
    return table[..., np.arange(len(rows)), rows.y.astype(int)]


def draw_classes(probabilities: Array, rng: np.random.Generator) -> Array:
    """One position for each row of `probabilities` (rows, classes)."""
    passed = rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)[:, :-1]
    return np.asarray(passed.sum(axis=1))


def _symmetric_product(a: Array, b: Array) -> Array:
    """a bᵀ, known to be symmetric. BLAS is slow on a few long rows, so those go one by one."""
    if len(a) > 12 or a.shape[1] < 2000:
        return np.asarray(a @ b.T)
    product = np.empty((len(a), len(a)))
    for i, row in enumerate(a):
        product[i, i:] = product[i:, i] = b[i:] @ row
    return product


@dataclass(frozen=True)
class LinearClassifier(Linear):
    family, example_rows = "classifier", 100

    prior_sd: Any = positive(each=True)

    def with_priors(self, rows: Rows | None) -> Self:
        centre, scale = self.column_scales(rows)
        return self.unless_set(
            centre=centre, intercept_mean=0.0, intercept_sd=WIDTH, prior_sd=WIDTH / scale
        )

    def priors(self) -> list[str]:
        weights = f"w ~ Normal(0, {shown(self.by_column('prior_sd'))})"
        return [weights] * bool(self.schema.columns) + self.intercept_prior()

    def scores(self, p: Parameters, x: Array) -> Array:
        """(..., classes − 1, rows)."""
        level = np.asarray(p["intercept"] if self.intercept else 0.0)
        return np.asarray(level[..., None] + p["w"] @ x.T)

    def outputs(self) -> tuple[Any, ...]:
        return self.schema.classes

    def predict(self, p: Parameters, rows: Rows) -> Array:
        return np.asarray(np.exp(log_probabilities(self.scores(p, rows.x))))

    def simulate(self, p: Parameters, x: Array, rng: np.random.Generator) -> Rows:
        return Rows(
            draw_classes(np.exp(log_probabilities(self.scores(p, x))), rng).astype(float), x
        )

    def log_density(self, p: Parameters, rows: Rows) -> Array:
        return own_class(log_probabilities(self.scores(p, rows.x)), rows)

    def compress(self, rows: Rows) -> Rows:
        return repeats(rows)

    def why_no_mle(self, rows: Rows) -> Verdict | None:
        middle = rows.x.mean(axis=0) * self.intercept
        z = np.column_stack(
            [np.ones((len(rows), int(self.intercept))), (rows.x - middle) / spread(rows.x, middle)]
        )
        used = separating_columns(z, rows.y.astype(int), len(self.schema.classes), self.intercept)
        if used is None:
            return self.collinear(rows)
        names = np.array(self.schema.columns)[used[self.intercept :]]
        cause = (
            f"The classes are separated, wholly or in part, by {listed(names)}"
            if len(names)
            else "A class has no rows"
        )
        return Verdict(
            "no-maximum",
            f"{cause}. Larger coefficients always fit better, so the MLE does not exist.",
        )

    def textbook_mode(self, rows: Rows, prior: bool) -> Concave:
        """The gradient is Σ (t − p) z, and the Hessian −Σ (diag p − p pᵀ) ⊗ z zᵀ."""
        z = self.design(rows.x).T
        scale = np.sqrt(np.einsum("ij,ij->i", z, z) / len(rows))
        scale[scale == 0] = 1
        z *= 1 / scale[:, None]
        count, k, counts = len(self.schema.classes) - 1, len(z), rows.counts
        targets = ((rows.y == np.arange(1, count + 1)[:, None]) * counts) @ z.T
        sd = np.concatenate([[self.intercept_sd] * self.intercept, self.by_column("prior_sd")])
        precision = np.tile(prior / (sd * scale) ** 2, count)
        usual = np.tile((np.arange(k) < self.intercept) * self.intercept_mean, count)

        weighted = np.empty_like(z)

        def log_prior(c: Array) -> float:
            return float(-precision @ (c - usual) ** 2 / 2)

        def derivatives(c: Array) -> tuple[float, Array, Array]:
            p = c.reshape(count, k) @ z
            value, base = targets.ravel() @ c, np.ones(1)
            if p.max(initial=0) > OVERFLOW:
                top = p.max(axis=0, initial=0.0)
                p, base, value = p - top, np.exp(-top), value - counts @ top
            total = base + reduce(np.add, np.exp(p, out=p))
            p /= total
            value -= counts @ np.log(total)
            expected = p if rows.weight is None else p * counts
            hessian = np.empty((count, k, count, k))
            for i in range(count):
                for j in range(i + 1):
                    np.multiply(z, expected[i] * (p[j] - (i == j)), out=weighted)
                    hessian[i, :, j] = hessian[j, :, i] = _symmetric_product(weighted, z)
            gradient = (targets - expected @ z.T).ravel() - precision * (c - usual)
            return value + log_prior(c), gradient, hessian.reshape(len(c), -1) - np.diag(precision)

        basis = (np.eye(count)[:, None, :, None] * (self.uncentre() / scale)[:, None]).reshape(
            count * k, -1
        )
        intercepts_first = np.argsort(np.arange(count * k) % k >= self.intercept, kind="stable")
        return Concave(derivatives, basis[intercepts_first], log_prior)
