"""Drawing parameters from a model's prior, and data from its likelihood."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pointpost.common.arrays import Array, Parameters
from pointpost.common.errors import InputError
from pointpost.common.words import joined
from pointpost.core.building import Table
from pointpost.core.points import several, single
from pointpost.core.template import Template
from pointpost.engine.compile.bound import BoundModel
from pointpost.tables.rows import Needs, Rows, Schema

if TYPE_CHECKING:
    from pointpost.core.problem import Problem

PRIOR_ATTEMPTS = 2_000
SIMULATED = "simulated data"  # the source of a lesson's own example


def design(template: Template, n: int, rng: np.random.Generator) -> Table:
    """n rows to simulate responses at: an example's own predictors, or rows of the user's table."""
    table = template.table
    if isinstance(table, Rows) and template.schema.source == SIMULATED:
        assert template.needs is not None
        return example_rows(template.schema, template.needs, n, rng)
    if table is None:
        return None
    if template.ordered:
        return table.take(np.arange(n) % len(table))
    return table.take(rng.integers(len(table), size=n))


def example_rows(schema: Schema, needs: Needs, n: int, rng: np.random.Generator) -> Rows:
    """Standard normal predictors, and zeros where the responses will go."""
    if isinstance(needs.trials, int):
        x = np.full((n, 1), float(needs.trials))
    elif needs.features == "group":
        x = np.zeros((n, 1))
    else:
        x = rng.standard_normal((n, len(schema.columns)))
    return Rows(np.zeros(n), x, schema=schema)


def observed(problem: Problem, truth: Parameters, rng: np.random.Generator) -> list[Array]:
    """New values of the observed variables, at the problem's design."""
    if not _is_all_observed(problem):
        raise InputError(
            "To simulate, the whole likelihood must be observed variables, and any Potential a "
            "declared prior."
        )
    bound = problem.design_model
    if isinstance(problem.design, pd.DataFrame):
        for variable in problem.layout.free.variables:
            if np.shape(truth[variable.name]) != variable.shape:
                raise InputError(
                    f"The shape of {variable.name} changes with the rows, so one truth cannot "
                    "serve every size. Fix its levels outside the function, or with a "
                    "categorical column. To grow by groups, give by=."
                )
    try:
        drawn = bound.draw_observed(truth, rng)
    except (NotImplementedError, ValueError) as error:
        raise InputError(
            f"The model cannot simulate data from these parameters: {error}"
        ) from error
    if not all(np.isfinite(values).all() for values in drawn):
        raise InputError("The model simulates infinite values from these parameters.")
    return drawn


def can_simulate(problem: Problem) -> bool:
    """A `CustomDist` may have no way to draw."""
    bound = problem.template.bound
    if not _is_all_observed(problem):
        return False
    start = single(bound.natural(bound.space.start[None], bound.graph.names))
    try:
        bound.draw_observed(start, np.random.default_rng(0))
    except NotImplementedError, ValueError:
        return False
    return True


def why_no_prior_draws(bound: BoundModel) -> str | None:
    if bound.graph.improper:
        return f"the prior of {joined(bound.graph.improper)} is flat"
    if bound.graph.model.potentials:
        return "a model with a Potential cannot be drawn from"
    try:
        draw_prior(bound, np.random.default_rng(0))
    except NotImplementedError as error:
        return f"that is not possible here ({error})"
    return None


def draw_prior(bound: BoundModel, rng: np.random.Generator) -> Parameters:
    """PyMC's draws ignore constraints such as `ordered`, so one that breaks any is redrawn."""
    for _ in range(PRIOR_ATTEMPTS):
        drawn = bound.draw_prior(rng)
        if not bound.graph.constrained or not np.isnan(bound.inside(several(drawn))).any():
            return drawn
    raise NotImplementedError("almost no draw meets the model's constraints")


def _is_all_observed(problem: Problem) -> bool:
    model, roles = problem.template.bound.graph.model, list(problem.lesson.potentials.values())
    return bool(model.observed_RVs) and roles.count("prior") == len(model.potentials)
