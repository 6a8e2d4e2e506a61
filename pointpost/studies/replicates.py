"""The fits of many data sets, gathered into one table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pointpost.common import limits
from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.core.fit import Fit
from pointpost.core.layout import Layout
from pointpost.core.points import CENTRED
from pointpost.core.problem import Problem
from pointpost.core.records import Method
from pointpost.estimators import Estimator
from pointpost.estimators.shared.fitting import Fitting
from pointpost.estimators.shared.targets import BRIEF

# What one replicate returns: arrays only, so that it can be stored without pickling.
#   fit (fits, 2): the positions of the estimator and of the size
#   values (fits, 4, parameters); words (fits, 3): status, reason and method
type Outcome = dict[str, Array]

USUAL = 40, 10
SCOUTS = 3  # replicates at each size that are searched widely, to see whether the others need it
COLUMNS = ["estimate", "sd", "lower", "upper"]


def usual(problem: Problem) -> tuple[int, int]:
    """Replicates for modes and for posteriors, so that a default study takes seconds."""
    return problem.lesson.example.replicates if problem.lesson.example else USUAL


def needs_scouts(problem: Problem) -> bool:
    """A built-in lesson has one peak, or brings its own starts."""
    return problem.lesson.starts is None and problem.lesson.single_peaked is not True


def has_rivals(part: Problem, chosen: Mapping[str, Estimator]) -> bool:
    return Fitting(part, replace(BRIEF, wide=True)).has_rivals(chosen)


def reported(layout: Layout, left_out: Array) -> Array:
    """The positions that a study reports.

    Unidentified weights mean nothing across data sets, and nor does an intercept at their means.
    """
    counts = [len(variable.labels) for variable in layout.variables]
    comparable = [
        v.identified and not (v.auxiliary and v.name.endswith(CENTRED)) for v in layout.variables
    ]
    return np.flatnonzero(np.repeat(comparable, counts) & ~left_out)


def within_limits(fits: int, parameters: int) -> None:
    if (rows := fits * parameters) > limits.STUDY_ROWS:
        raise InputError(
            f"The study's table would have {rows:,} rows, and the limit is {limits.STUDY_ROWS:,}. "
            "Use fewer replicates, sizes or estimators."
        )


def in_layout(values: Array, own: Layout, layout: Layout) -> Array:
    """`values` (..., own.size) by label in `layout`. A few rows may lack some levels."""
    if own is layout or own == layout:
        return values
    where = pd.Index(own.labels).get_indexer(pd.Index(layout.labels))
    return np.where(where >= 0, values[..., where], np.nan)


def outcome(fits: Sequence[tuple[int, int, Fit, Array]], **more: Any) -> Outcome:
    """From (estimator's position, size's position, fit, its values as they are to be reported)."""
    return {
        "fit": np.array([entry[:2] for entry in fits]),
        "values": np.array([entry[3] for entry in fits]),
        "words": np.array([(fit.status, fit.reason, fit.method) for _, _, fit, _ in fits]),
    } | {name: np.asarray(value) for name, value in more.items()}


def gather(
    outcomes: Sequence[Outcome],
    chosen: Mapping[str, Estimator],
    sizes: Sequence[int],
    labels: Sequence[str],
    **by_fit: Array,
) -> tuple[pd.DataFrame, dict[str, Method]]:
    """The table, by estimator, size and replicate. `by_fit` adds columns (fits, parameters)."""
    (estimator, size), values, words = (
        np.concatenate([o[name] for o in outcomes]).T for name in ("fit", "values", "words")
    )
    replicate = np.repeat(np.arange(len(outcomes)), [len(o["fit"]) for o in outcomes])
    order = np.lexsort((replicate, size, estimator))
    each = np.repeat(order, len(labels))

    def text(names: Any, positions: Array) -> Any:
        return pd.array(list(names), dtype="str").take(positions)

    table = pd.DataFrame(
        {
            "estimator": text(chosen, estimator[each]),
            "parameter": text(labels, np.tile(np.arange(len(labels)), len(order))),
            "n": np.array(sizes, dtype=np.int64)[size[each]],
            "replicate": replicate[each].astype(np.int64),
            **{name: values[:, i, order].T.ravel() for i, name in enumerate(COLUMNS)},
            "truth": np.nan,
            "status": text(words[0], each),
            "reason": text(words[1], each),
            **{name: column[order].ravel() for name, column in by_fit.items()},
        }
    )
    methods = {
        name: Method(e.name, str(words[2][estimator == i][-1]))
        for i, (name, e) in enumerate(chosen.items())
    }
    return table, methods
