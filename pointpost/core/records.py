"""What a result holds. Pages are drawn from these records, and `result.nc` stores them.

They hold numbers and text only. Their field names are part of the saved format.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from pointpost.common.arrays import Array
from pointpost.core.fit import Fit
from pointpost.core.layout import Layout
from pointpost.tables.rows import Rows, Schema

type Family = Literal["sample", "regression", "classifier", "gaussian", "mixture", "groups", "own"]
type Answer = Literal["enough", "not-enough", "undecided"]

QUESTIONS = {"estimate": "mode_shift", "uncertainty": "laplace_gap", "prediction": "plug_in_loss"}


@dataclass(frozen=True, eq=False)
class Run:
    """What was asked, of which model and data."""

    lesson: str  # the registry's name, or the name of the user's model or function
    title: str  # "A coin", "Ridge regression"
    family: Family  # "own" for a user's model
    settings: dict[str, Any]  # the values used, with unset priors filled in
    priors: tuple[str, ...]  # "theta ~ Beta(2, 2)", one line a variable
    source: str  # of the PyMC model
    coordinates: str  # the variables in which the MAP is a mode: "mu, variance"
    layout: Layout
    schema: Schema
    n: int  # rows in the data; in a study, the largest size
    truth: Array | None  # (layout.size,), where it is known
    notes: tuple[str, ...]  # sentences for the page, beside `schema.notes`
    seed: int
    versions: dict[str, str]
    identity: str  # a digest of all that decides the numbers
    by: str | None = None  # in a study, the column whose groups the sizes count


@dataclass(frozen=True)
class Measure:
    """One way in which the MAP differs from full Bayes. It matters above `threshold`."""

    value: float  # NaN where it cannot be measured
    mcse: float  # its Monte Carlo error
    threshold: float
    parameter: str | None = None  # the one that differs most


@dataclass(frozen=True)
class Judged:
    """One parameter: its MAP, the posterior's 95% interval, and the answers that are its own."""

    label: str
    mode: float
    lower: float
    upper: float
    answers: dict[str, Answer]


@dataclass(frozen=True)
class Tally:
    """For how many of a study's data sets of one size the MAP is enough, of those `judged`."""

    n: int
    question: str
    enough: int
    judged: int


@dataclass(frozen=True)
class Finding:
    """Is the MAP enough? Each question has a measure:

    estimate     mode_shift    from the mode to the posterior mean, in posterior standard deviations
    uncertainty  laplace_gap   largest difference in probability between the posterior and Laplace
    prediction   plug_in_loss  log score lost on each unseen row by plugging in the MAP, in nats

    One that was saved in format 1 has nothing from `answers` on.
    """

    answer: Answer
    sentence: str
    measures: dict[str, Measure]  # in a study, their means at the largest size
    find_map_reaches: bool | None = None  # None where stock find_MAP was not run
    from_n: int | None = None  # in a study
    answers: dict[str, Answer] = field(default_factory=dict)  # of the questions that apply
    replies: dict[str, str] = field(default_factory=dict)  # the same in sentences, if measured
    warnings: dict[str, str] = field(default_factory=dict)  # "misfit", "prior-conflict"
    parameters: tuple[Judged, ...] = ()
    tallies: tuple[Tally, ...] = ()  # in a study

    @property
    def shares(self) -> pd.DataFrame:
        """By size and question: the share of a study's data sets for which the MAP is enough."""
        shares: dict[str, dict[int, float]] = {}
        for tally in self.tallies:
            share = tally.enough / tally.judged if tally.judged else math.nan
            shares.setdefault(tally.question, {})[tally.n] = share
        return pd.DataFrame(shares).rename_axis("n")


def overall(answers: Iterable[Answer]) -> Answer:
    """Any "not-enough" decides, and then any "undecided"."""
    order: list[Answer] = ["enough", "undecided", "not-enough"]
    return max(answers, key=order.index)


@dataclass(frozen=True, eq=False)
class Scene:
    """Predictions on a grid over one or two columns, the others held at their means.

    The dicts are keyed by fit. A grid has the shape (len(axes[0]),) or
    (len(axes[0]), len(axes[1])), and the last axis of a prediction runs over `outputs`.
    """

    columns: tuple[str, ...]
    axes: tuple[Array, ...]
    outputs: tuple[str, ...]  # the response's name, the classes or the components
    points: Array  # (m, len(columns)): at most 2,000 rows of the data
    # (m,): a class's position, or the response less the effect of the columns not shown
    response: Array
    mean: dict[str, Array]  # the fitted line, class probabilities or responsibilities
    lower: dict[str, Array]  # 95% band of the same, for posteriors
    upper: dict[str, Array]
    membership: dict[str, Array]  # mixtures: (m, components) responsibilities of `points`
    density: dict[str, Array]  # mixtures of one column: (grid, components), weights included


@dataclass(frozen=True, eq=False)
class PredictiveCheck:
    """One observed column beside data sets drawn from the posterior."""

    observed: Array  # (m,), at most 2,000 rows
    replicated: Array  # (sets, m)
    discrete: bool
    classes: tuple[str, ...] = ()  # names of the values 0, 1, ... where they are labels


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every estimator on one data set."""

    run: Run
    rows: Rows | None  # None for a user's model
    fits: dict[str, Fit]
    finding: Finding
    # estimator, reference, parameter (the worst), distance (in the reference's sd),
    # digits (of agreement; NaN for methods that draw)
    agreement: pd.DataFrame
    posterior: str | None = None  # the fit that the checks below are made from
    prior_draws: Array | None = None  # (draws, layout.size); None under an improper prior
    predictive: dict[str, PredictiveCheck] = field(default_factory=dict)  # by column
    # elpd, se, p_loo, rows (checked), bad_rows (Pareto k above 0.7); empty where it does not apply
    loo: dict[str, float] = field(default_factory=dict)
    sensitivity: pd.DataFrame | None = None  # parameter, prior, likelihood, diagnosis
    scene: Scene | None = None
    unpooled: Array | None = None  # (layout.size,): each group's effects from its own rows alone


@dataclass(frozen=True)
class Method:
    """How a study's estimator works: `Fit.estimator` and `Fit.method`."""

    estimator: str
    method: str


@dataclass(frozen=True, eq=False)
class Growth:
    """Every estimator on growing data, with replicates."""

    run: Run
    methods: dict[str, Method]
    # estimator, parameter, n, replicate, estimate, sd, lower, upper, truth, status, reason
    table: pd.DataFrame
    # estimator, parameter, n, fits, failed, bias, bias_mcse, rmse, rmse_mcse,
    # coverage, coverage_mcse
    summary: pd.DataFrame
    finding: Finding
    # n, measure, value (the mean over replicates), mcse, threshold, answer (for that size)
    measures: pd.DataFrame
    # With real data there is no truth: each estimator's fit to the whole table, (layout.size,)
    full_fit: dict[str, Array]
    posterior: str | None = None  # the estimator behind `draws`
    draws: dict[str, Array] = field(default_factory=dict)  # by str(n): (draws, size), replicate 0
    exact_cdfs: dict[str, Array] = field(default_factory=dict)  # the same, as `Fit.exact_cdf`
    # `summary` over the replicates that the estimators share, and how many they are
    shared_summary: pd.DataFrame | None = None
    shared_replicates: int | None = None


@dataclass(frozen=True, eq=False)
class Ranks:
    """Simulation-based calibration: where each truth falls among its posterior's draws."""

    run: Run
    methods: dict[str, Method]
    # `Growth.table`'s columns, then rank (0 to draws, NaN without draws), draws, and
    # pit (the rank spread evenly over its share of 0 to 1)
    table: pd.DataFrame
    # estimator, parameter, p_value, fits (with draws), flagged (not `ok`), reason (of the first
    # such fit; not in format 1), and
    # passed (p_value is above 0.01 divided by the number of parameters)
    summary: pd.DataFrame
