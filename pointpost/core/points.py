"""Reading the one form that `truth`, `at` and `start` share: labels mapped to numbers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pointpost.common.arrays import Array, Parameters
from pointpost.common.errors import InputError, real_number
from pointpost.core.layout import Layout, Variable

if TYPE_CHECKING:
    from pointpost.engine.compile.bound import BoundModel

type Point = Mapping[str, float] | pd.Series
CENTRED = "_centred"  # ends the name of an intercept for centred predictors, beside the plain one
ROUNDING = 1e-6  # typed or printed values may miss a constraint by this much


def labelled(what: str, point: Any) -> dict[str, Array]:
    """A mapping, a Series or a DataFrame of points, as one array (points,) for each label."""
    if isinstance(point, pd.DataFrame):
        for name, column in point.items():
            if not pd.api.types.is_numeric_dtype(column) or not np.isfinite(column).all():
                raise InputError(f"Column {name!r} of {what} must hold finite numbers only.")
        return {str(name): column.to_numpy(float) for name, column in point.items()}
    if not isinstance(point, Mapping | pd.Series):
        raise InputError(f"{what} must map parameter labels to numbers, not be {point!r}.")
    return {str(k): np.array([real_number(f"{what}[{k!r}]", v)]) for k, v in point.items()}


def read_points(
    what: str, given: Mapping[str, Array], layout: Layout, defaults: Parameters | None = None
) -> Parameters:
    """The free variables, each (points, *shape).

    One half of a symmetric matrix is enough, and so are all weights but one. Other gaps are
    filled from `defaults`, or refused. Values of derived variables are not needed.
    """
    flat = np.full((max(map(len, given.values()), default=1), layout.size), np.nan)
    for label, values in given.items():
        flat[:, layout.position(label)] = values
    parts = layout.split(flat)
    for name in parts:  # for now: see `recentred`
        if name + CENTRED in parts and np.isnan(parts[name + CENTRED]).all():
            parts[name + CENTRED] = parts[name]
    return {
        v.name: _complete(what, v, parts[v.name], (defaults or {}).get(v.name))
        for v in layout.variables
        if not v.derived
    }


def _complete(what: str, variable: Variable, values: Array, default: Array | None) -> Array:
    if variable.symmetric:
        values = np.where(np.isnan(values), values.swapaxes(-1, -2), values)
    gaps = np.isnan(values)
    if variable.simplex and gaps.any() and not gaps.all():
        count = gaps.sum(axis=-1, keepdims=True)
        share = (1 - np.nansum(values, axis=-1, keepdims=True)) / np.maximum(count, 1)
        values = np.where(gaps & ((count == 1) | (default is not None)), share, values)
    if default is not None:
        values = np.where(np.isnan(values), default, values)
    missing = np.array(variable.labels)[np.isnan(values).any(axis=0).ravel()]
    if len(missing):
        names = ", ".join(missing[:10]).replace(CENTRED, "")
        raise InputError(f"{what} has no value for {names}.")

    if variable.simplex:
        total = values.sum(axis=-1, keepdims=True)
        if (values < 0).any() or not np.allclose(total, 1, rtol=0, atol=ROUNDING):
            raise InputError(f"In {what}, {variable.name} must be 0 or more and sum to 1.")
        values = values / total
    if variable.symmetric:
        diagonal = np.abs(np.diagonal(values, axis1=-1, axis2=-2)) + np.finfo(float).tiny
        scaled = values / np.sqrt(diagonal[..., None]) / np.sqrt(diagonal[..., None, :])
        lopsided = np.abs(scaled - scaled.swapaxes(-1, -2)).max() > ROUNDING
        if lopsided or np.linalg.eigvalsh(scaled).min() <= 0:
            raise InputError(f"In {what}, {variable.name} must be symmetric and positive definite.")
    return values


def recentred(bound: BoundModel, points: Parameters, plain: Parameters) -> Parameters:
    """`points`, with each centred intercept set so that the model has the `plain` intercept."""
    for name in bound.graph.names:
        if name.endswith(CENTRED) and (own := name.removesuffix(CENTRED)) in plain:
            at_zero = bound.derived(points | {name: np.zeros_like(points[name])}, [own])[own]
            points = points | {
                name: np.where(np.isnan(plain[own]), points[name], plain[own] - at_zero)
            }
    return points


def single(points: Parameters) -> Parameters:
    """The first of the points."""
    return {name: values[0] for name, values in points.items()}


def several(point: Parameters) -> Parameters:
    """One point as a stack of one."""
    return {name: np.asarray(value)[None] for name, value in point.items()}
