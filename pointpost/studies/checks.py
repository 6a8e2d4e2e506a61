"""Checks of one comparison: against the references, the prior and the data."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import softmax

from pointpost.common.arrays import Array
from pointpost.core import obstacles, simulation
from pointpost.core.fit import Fit
from pointpost.core.pointwise import Pointwise
from pointpost.core.problem import Problem
from pointpost.core.records import PredictiveCheck
from pointpost.engine.diagnostics import K_HAT, pareto_smooth
from pointpost.estimators import REGISTRY
from pointpost.estimators.shared.budget import APPROXIMATION

PRIOR_DRAWS, REPLICATED_SETS, CHECKED_COLUMNS, SHOWN_ROWS = 3_000, 30, 4, 2_000
LOO_DRAWS, LOO_ROWS = 1_000, 500
FEWEST = 100  # draws that can be reweighted
SENSITIVITY_DRAWS, SENSITIVITY_SECONDS = (400, 2_000), 0.2
SENSITIVE_PARAMETERS = 12
SENSITIVE = 0.05  # ArviZ's threshold for power scaling
TAIL = 0.05  # the quantile whose effective sample size says how many weights are smoothed


def agreement(problem: Problem, fits: Mapping[str, Fit]) -> pd.DataFrame:
    """How far each PyMC answer is from its reference, in the entry where it is furthest."""
    rows, judged = [], problem.layout.judged
    references = {fit.estimator: name for name, fit in reversed(list(fits.items()))}
    for name, fit in fits.items():
        other = references.get(REGISTRY[fit.estimator].reference or "")
        if other is None:
            continue
        estimate, exact = fit.estimate, fits[other]
        if not np.isfinite(estimate + exact.estimate).all() or exact.status == "not-unique":
            continue
        if problem.components:
            estimate = estimate[problem.components.match(estimate, exact.estimate, exact.sd)]
        estimate = problem.layout.near(estimate, exact.estimate)
        gap, sd = np.abs(estimate - exact.estimate)[judged], exact.sd[judged]
        distances = np.where(gap == 0, 0, gap / sd)
        worst = int(np.nan_to_num(distances, nan=-1).argmax())
        relative = np.nan_to_num(gap / np.fmax(np.abs(exact.estimate[judged]), sd)).max()
        digits = np.nan if fit.draws is not None else np.clip(-np.log10(relative), 0, 16)
        rows.append((name, other, problem.layout.labels[judged[worst]], distances[worst], digits))
    return pd.DataFrame(rows, columns=["estimator", "reference", "parameter", "distance", "digits"])


def prior_draws(problem: Problem, count: int | None = None) -> Array | None:
    bound = problem.working_model[0]
    if simulation.why_no_prior_draws(bound):
        return None
    rng, count = (
        problem.rng("prior"),
        count or max(200, PRIOR_DRAWS // int(problem.layout.size**0.5)),
    )
    draws = [simulation.draw_prior(bound, rng) for _ in range(count)]
    flat = problem.flatten_many({name: np.array([p[name] for p in draws]) for name in draws[0]})
    if problem.components:
        flat = problem.in_ascending_order(flat)
    return flat


def predictive(rows: Pointwise, draws: Array) -> dict[str, PredictiveCheck]:
    """The first few observed columns, beside what the posterior expects of them."""
    problem = rows.problem
    if not rows.can_simulate:
        return {}
    rng = problem.rng("predictive")
    chosen = draws[rng.choice(len(draws), REPLICATED_SETS)]
    sets = [rows.columns(rows.replicate(problem.layout.split(draw), rng)) for draw in chosen]
    checks = {}
    for name, observed in list(rows.columns(rows.bound.observed).items())[:CHECKED_COLUMNS]:
        step = 1 + (len(observed) - 1) // SHOWN_ROWS
        replicated = np.array([columns[name][::step] for columns in sets], dtype=float)
        classes = problem.schema.classes if name == problem.schema.response else ()
        discrete = bool(np.all(replicated % 1 == 0))
        checks[name] = PredictiveCheck(
            observed[::step].astype(float), replicated, discrete, tuple(map(str, classes))
        )
    return checks


def loo(rows: Pointwise, draws: Array) -> dict[str, float]:
    """Leave-one-out by Pareto-smoothed importance sampling, on a sample of a large table."""
    problem = rows.problem
    if rows.rows < 2:
        return {}
    scores = rows.log_likelihood(problem.unconstrained(draws[:: max(1, len(draws) // LOO_DRAWS)])).T
    if len(scores) > LOO_ROWS:
        scores = scores[problem.rng("loo").choice(len(scores), LOO_ROWS, replace=False)]
    if not np.isfinite(scores).all() or scores.shape[1] < FEWEST:
        return {}
    weights, k_hat = (np.array(part) for part in zip(*map(pareto_smooth, -scores), strict=True))
    each = np.logaddexp.reduce(scores + np.log(weights), axis=1)
    fitted = np.logaddexp.reduce(scores, axis=1) - np.log(scores.shape[1])
    return {
        "elpd": float(each.sum()),
        "se": float(np.sqrt(len(each) * each.var())),
        "p_loo": float((fitted - each).sum()),
        "rows": float(len(each)),
        "bad_rows": float((k_hat > K_HAT).sum()),
    }


def sensitivity(problem: Problem, draws: Array) -> pd.DataFrame | None:
    """ArviZ's power scaling: how far each marginal moves as prior or likelihood is tempered."""
    from arviz_stats.base import array_stats

    if (
        obstacles.to_posterior(problem)
        or obstacles.why_no_likelihood(problem)
        or len(draws) < FEWEST
        or SENSITIVITY_DRAWS[0] * problem.gradient_cost > APPROXIMATION
    ):
        return None
    affordable = np.clip(SENSITIVITY_SECONDS / problem.gradient_cost, *SENSITIVITY_DRAWS)
    draws = draws[:: max(1, int(len(draws) / affordable))]
    x = problem.unconstrained(draws)
    terms = {
        # The distribution of latent effects is part of the model, and no prior to be doubted.
        "prior": problem.likelihood.of(likelihood=False, prior=True, effects=False),
        "likelihood": problem.likelihood,
    }
    shown = [i for i in problem.layout.judged if np.ptp(draws[:, i]) > 0][:SENSITIVE_PARAMETERS]
    table = pd.DataFrame({"parameter": [problem.layout.labels[i] for i in shown]})
    lower, upper = 0.99, 1 / 0.99
    for name, density in terms.items():
        values = density.many(x)[0]
        if not np.isfinite(values).all():
            return None
        if np.ptp(values) == 0:
            table[name] = 0.0
            continue
        scaled = [array_stats.power_scale_lw(values, a, prob=TAIL)[0] for a in (lower, upper)]
        weights = [softmax(log_weights)[None] for log_weights in scaled]
        table[name] = [
            float(array_stats.power_scale_sense(draws[None, :, i], *weights, lower, upper))
            for i in shown
        ]
    strong, informative = table["prior"] >= SENSITIVE, table["likelihood"] >= SENSITIVE
    words = np.where(informative, "the prior and the data both matter", "the prior decides")
    return table.assign(diagnosis=np.where(strong, words, "✓"))
