"""A classifier with one hidden layer of tanh units, and Gaussian priors (weight decay).

Swapping two units, or flipping one's signs, changes the weights and no prediction. So fits are
compared by `probability`: the predictions at a few typical rows, the probes.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pointpost.common.errors import InputError
from pointpost.core.layout import Parameters, Variable
from pointpost.core.lesson import Lesson
from pointpost.core.settings import count, matrix, positive, real
from pointpost.models.shared.classes import draw_classes, log_probabilities, own_class
from pointpost.models.shared.compression import repeats
from pointpost.models.shared.scales import mean, shown, spread
from pointpost.tables.rows import Array, Needs, Rows, Schema

if TYPE_CHECKING:
    from pymc import Model

PROBES = 6
WEIGHTS = ("w_in", "b_in", "w_out", "b_out")


@dataclass(frozen=True)
class Network(Lesson):
    name, title, family = "network", "A small neural network", "classifier"
    example = Schema("simulated data", "y", (0, 1), ("x1", "x2"), columns=("x1", "x2"))
    example_rows, restarts = 100, 6
    example_sizes, example_replicates = (30, 100, 300), (10, 2)

    hidden: int = count(5, most=200)
    prior_sd: float = positive(1.5)
    centre: Any = real(each=True)
    scale: Any = positive(each=True)
    probes: Any = matrix()

    def model(self, rows: Rows) -> "Model":
        import pymc as pm

        from pointpost.models.shared.distributions import softmax, softmax_probabilities

        with pm.Model(coords=self.coords) as model:
            sd = pm.Data("prior_sd", self.prior_sd)
            w_in = pm.Normal("w_in", 0, sd, dims=("unit", "feature"))
            b_in = pm.Normal("b_in", 0, sd, dims="unit")
            w_out = pm.Normal("w_out", 0, sd, dims=("class", "unit"))
            b_out = pm.Normal("b_out", 0, sd, dims="class")

            def scores(x: Any) -> Any:
                z = (x - self.by_column("centre")) / self.by_column("scale")
                return b_out[:, None] + w_out @ pm.math.tanh(b_in[:, None] + w_in @ z.T)

            x, y = pm.Data("x", rows.x), pm.Data("y", rows.y)
            softmax("label", scores(x), classes=len(self.schema.classes), observed=y)
            at_probes = softmax_probabilities(scores(np.array(self.probes)))
            pm.Deterministic("probability", at_probes, dims=("probe", "class"))
        return model

    def needs(self) -> Needs:
        return Needs("class", "predictors")

    def variables(self) -> list[Variable]:
        coords = {
            "unit": tuple(map(str, range(self.hidden))),
            "feature": self.schema.columns,
            "class": tuple(map(str, self.schema.classes[1:])),
            "probe": tuple(f"probe {i}" for i in range(len(self.probes or range(PROBES)))),
        }
        dims = [("unit", "feature"), ("unit",), ("class", "unit"), ("class",)]
        weights = [
            Variable(name, d, tuple(map(coords.__getitem__, d)), identified=False)
            for name, d in zip(WEIGHTS, dims, strict=True)
        ]
        return [
            Variable(
                "probability", ("probe", "class"), (coords["probe"], coords["class"]), derived=True
            ),
            *weights,
        ]

    def check(self, rows: Rows) -> None:
        if not self.schema.columns:
            raise InputError("A network needs at least one predictor.")
        if self.probes and np.shape(self.probes)[1:] != (len(self.schema.columns),):
            raise InputError(f"probes must be rows of {len(self.schema.columns)} numbers each.")

    def with_priors(self, rows: Rows | None) -> Self:
        if rows is None:
            probes = np.random.default_rng(0).standard_normal((PROBES, len(self.schema.columns)))
            return self.unless_set(centre=0.0, scale=1.0, probes=probes.round(1))
        order = np.lexsort(rows.x.T[::-1])
        probes = rows.x[order[(2 * np.arange(PROBES) + 1) * len(order) // (2 * PROBES)]]
        return self.unless_set(centre=mean(rows.x), scale=spread(rows.x), probes=probes)

    def priors(self) -> list[str]:
        return [
            f"{', '.join(WEIGHTS)} ~ Normal(0, {self.prior_sd:g})",
            f"inputs are (x − {shown(self.centre)}) / {shown(self.scale)}",
            *(f"probe {i} is the row {shown(row)}" for i, row in enumerate(self.probes)),
        ]

    def example_truth(self) -> Parameters:
        p = self.random_start(None, np.random.default_rng(3))
        return {name: np.round(2 * values, 1) for name, values in p.items()}

    def random_start(self, rows: Rows | None, rng: np.random.Generator) -> Parameters:
        return {v.name: rng.normal(0, 0.8, v.shape) for v in self.layout.free.variables}

    def derive(self, p: Parameters) -> Parameters:
        return p | {
            "probability": np.exp(self._log_probabilities(p, np.array(self.probes)))[..., 1:]
        }

    def outputs(self) -> tuple[Any, ...]:
        return self.schema.classes

    def predict(self, p: Parameters, rows: Rows) -> Array:
        return np.asarray(np.exp(self._log_probabilities(p, rows.x)))

    def simulate(self, p: Parameters, x: Array, rng: np.random.Generator) -> Rows:
        return Rows(draw_classes(np.exp(self._log_probabilities(p, x)), rng).astype(float), x)

    def log_density(self, p: Parameters, rows: Rows) -> Array:
        return own_class(self._log_probabilities(p, rows.x), rows)

    def compress(self, rows: Rows) -> Rows:
        return repeats(rows)

    def _log_probabilities(self, p: Parameters, x: Array) -> Array:
        z = (x - self.by_column("centre")) / self.by_column("scale")
        hidden = np.tanh(p["b_in"][..., None] + p["w_in"] @ z.T)
        return log_probabilities(p["b_out"][..., None] + p["w_out"] @ hidden)
