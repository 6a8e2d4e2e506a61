"""A classifier with one hidden layer of tanh units, and Gaussian priors (weight decay).

Swapping two units, or flipping one's signs, changes the weights and no prediction. So fits are
compared by `probability`: the predictions at a few typical rows, the probes.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm

from pointpost.common.arrays import Array, Parameters
from pointpost.common.errors import InputError
from pointpost.core.lesson import Example, Lesson
from pointpost.core.settings import Columns, count, matrix, positive, real
from pointpost.models.shared.compression import repeats
from pointpost.models.shared.distributions import categorical_from_scores, softmax_with_base
from pointpost.models.shared.scales import mean, spread
from pointpost.tables.rows import Needs, Rows, Schema


def network(
    data: Rows, hidden: int, prior_sd: float, centre: Array, scale: Array, probes: Array
) -> pm.Model:
    coords = {"feature": data.columns, "outcome": data.classes, "class": data.classes[1:]}
    coords |= {"unit": tuple(range(hidden)), "probe": _probe_names(probes)}
    with pm.Model(coords=coords) as model:
        w_in = pm.Normal("w_in", 0, prior_sd, dims=("unit", "feature"))
        b_in = pm.Normal("b_in", 0, prior_sd, dims="unit")
        w_out = pm.Normal("w_out", 0, prior_sd, dims=("class", "unit"))
        b_out = pm.Normal("b_out", 0, prior_sd, dims="class")

        def scores(x: Any) -> Any:  # of every class but the first, whose score is 0
            units = pm.math.tanh(b_in[:, None] + w_in @ ((x - centre) / scale).T)
            return b_out[:, None] + w_out @ units

        at_rows = scores(pm.Data("x", data.x))
        categorical_from_scores("label", at_rows, observed=pm.Data("y", data.y))
        pm.Deterministic("prediction", softmax_with_base(at_rows), dims=(None, "outcome"))
        at_probes = softmax_with_base(scores(probes))[:, 1:]
        pm.Deterministic("probability", at_probes, dims=("probe", "class"))
    return model


PROBES = 6
START_SD = 0.8  # of the weights: the units are then neither linear nor saturated


def starts(data: Rows, rng: np.random.Generator, hidden: int) -> Iterator[Parameters]:
    columns, others = len(data.columns), len(data.classes) - 1
    shapes = {
        "w_in": (hidden, columns),
        "b_in": (hidden,),
        "w_out": (others, hidden),
        "b_out": (others,),
    }
    while True:
        yield {name: rng.normal(0, START_SD, shape) for name, shape in shapes.items()}


def check(data: Rows) -> None:
    if not data.columns:
        raise InputError("A network needs at least one predictor.")


def default_priors(data: Rows) -> dict[str, Any]:
    """Inputs are standardised, and the probes are rows spread evenly through the sorted table."""
    order = np.lexsort(data.x.T[::-1])
    probes = data.x[order[(2 * np.arange(PROBES) + 1) * len(order) // (2 * PROBES)]]
    return {"centre": mean(data.x), "scale": spread(data.x), "probes": probes}


def example_truth(data: Rows, hidden: int) -> Parameters:
    weights = next(starts(data, np.random.default_rng(3), hidden))
    return {name: np.round(2 * values, 1) for name, values in weights.items()}


def example_settings(order: int) -> dict[str, Any]:
    probes = np.random.default_rng(0).standard_normal((PROBES, order))
    return {"centre": 0, "scale": 1, "probes": probes.round(1)}


def _probe_rows(name: str, value: Any, columns: Columns) -> Array:
    if np.shape(value)[1:] != (len(columns),):
        raise InputError(f"{name} must be rows of {len(columns)} numbers each.")
    return np.array(value)


def _probe_names(probes: Any) -> tuple[str, ...]:
    rows = probes.get_value() if hasattr(probes, "get_value") else probes
    return tuple(f"probe {i}" for i in range(len(rows)))


LESSON = Lesson(
    network,
    title="A small neural network",
    family="classifier",
    columns=Needs("class", "predictors"),
    declared={
        "hidden": count(5, most=200),
        "prior_sd": positive(1.5),
        "centre": real(each=True),
        "scale": positive(each=True),
        "probes": matrix(_probe_rows),
    },
    check=check,
    default_priors=default_priors,
    compress=repeats,
    example=Example(
        Schema("simulated data", "y", (0, 1), ("x1", "x2"), columns=("x1", "x2")),
        truth=example_truth,
        settings=example_settings,
        rows=100,
        sizes=(30, 100, 300),
        replicates=(10, 2),
    ),
    predict="prediction",
    unidentified=("w_in", "b_in", "w_out", "b_out"),
    order=("probability",),
    starts=starts,
    restarts=6,
)
