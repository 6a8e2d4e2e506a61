"""Checks of one comparison: against the references, the prior and the data."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from pointpost.core.fit import Fit
from pointpost.core.problem import Problem
from pointpost.core.records import PredictiveCheck
from pointpost.engine.diagnostics import K_HAT
from pointpost.tables.rows import Array

REFERENCE_OF = {"mle": "reference-mle", "map": "reference-map", "find-map": "reference-map"}
PRIOR_DRAWS, REPLICATED_SETS, CHECKED_COLUMNS, SHOWN_ROWS = 3_000, 30, 4, 2_000
LOO_DRAWS, LOO_ROWS = 1_000, 500
SENSITIVE_PARAMETERS = 12
SENSITIVE = 0.05  # ArviZ's threshold for power scaling


def agreement(problem: Problem, fits: Mapping[str, Fit]) -> pd.DataFrame:
    """How far each PyMC answer is from its reference, in the entry where it is furthest."""
    rows, judged = [], problem.layout.judged
    references = {fit.estimator: name for name, fit in reversed(list(fits.items()))}
    for name, fit in fits.items():
        other = references.get(REFERENCE_OF.get(fit.estimator, "reference-posterior"))
        if other is None or fit.estimator.startswith("reference"):
            continue
        estimate, exact = fit.estimate, fits[other]
        if not np.isfinite(estimate + exact.estimate).all() or exact.status == "not-unique":
            continue
        if problem.components:
            estimate = estimate[problem.components.match(estimate, exact.estimate, exact.sd)]
        gap, sd = np.abs(estimate - exact.estimate)[judged], exact.sd[judged]
        distances = np.where(gap == 0, 0, gap / sd)
        worst = int(np.nan_to_num(distances, nan=-1).argmax())
        relative = np.nan_to_num(gap / np.fmax(np.abs(exact.estimate[judged]), sd)).max()
        digits = np.nan if fit.draws is not None else np.clip(-np.log10(relative), 0, 16)
        rows.append((name, other, problem.layout.labels[judged[worst]], distances[worst], digits))
    return pd.DataFrame(rows, columns=["estimator", "reference", "parameter", "distance", "digits"])


def prior_draws(problem: Problem) -> Array | None:
    if problem.why_no_prior_draws() or problem.obstacle(prior=True):
        return None
    rng, count = problem.rng("prior"), max(200, PRIOR_DRAWS // int(problem.layout.size**0.5))
    draws = [problem.draw_prior(rng) for _ in range(count)]
    flat = problem.flatten_many({name: np.array([p[name] for p in draws]) for name in draws[0]})
    if problem.components:
        flat = np.take_along_axis(flat, problem.components.ascending(flat), axis=1)
    return flat


def predictive(problem: Problem, draws: Array) -> dict[str, PredictiveCheck]:
    """The first few observed columns, beside what the posterior expects of them."""
    if not problem.can_simulate:
        return {}
    rng = problem.rng("predictive")
    chosen = draws[rng.choice(len(draws), REPLICATED_SETS)]
    sets = [problem.replicate(problem.layout.split(draw), rng) for draw in chosen]
    checks = {}
    for name, observed in list(problem.observed().items())[:CHECKED_COLUMNS]:
        step = 1 + (len(observed) - 1) // SHOWN_ROWS
        replicated = np.array([columns[name][::step] for columns in sets], dtype=float)
        classes = problem.schema.classes if name == problem.schema.response else ()
        discrete = bool(np.all(replicated % 1 == 0))
        checks[name] = PredictiveCheck(
            observed[::step].astype(float), replicated, discrete, tuple(map(str, classes))
        )
    return checks


def loo(problem: Problem, draws: Array) -> dict[str, float]:
    """Leave-one-out by Pareto-smoothed importance sampling, on a sample of a large table."""
    from arviz_stats.base import array_stats

    if problem.pointwise_rows < 2:
        return {}
    scores = problem.by_row(draws[:: max(1, len(draws) // LOO_DRAWS)]).T
    if len(scores) > LOO_ROWS:
        scores = scores[problem.rng("loo").choice(len(scores), LOO_ROWS, replace=False)]
    if not np.isfinite(scores).all() or scores.shape[1] < 100 or not np.ptp(scores, axis=1).all():
        return {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # rows with a high k are counted below
        log_weights, k_hat = array_stats.psislw(scores, axis=-1)
    each = np.logaddexp.reduce(scores + log_weights, axis=1)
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
        problem.obstacle(prior=True)
        or problem.obstacle(prior=False, potentials_only=True)
        or len(draws) < 100
    ):
        return None
    draws = draws[:: max(1, len(draws) // (400 if problem.is_large else 2000))]
    x = problem.graph.unconstrained(problem.layout.split(draws))
    terms = {
        "prior": problem.likelihood.of(likelihood=False, prior=True),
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
        weights = [
            np.exp(array_stats.power_scale_lw(values, alpha=alpha)) for alpha in (lower, upper)
        ]
        weights = [w[None] / w.sum() for w in weights]
        table[name] = [
            float(array_stats.power_scale_sense(draws[None, :, i], *weights, lower, upper))
            for i in shown
        ]
    strong, informative = table["prior"] >= SENSITIVE, table["likelihood"] >= SENSITIVE
    words = np.where(
        informative, "potential prior-data conflict", "potential strong prior / weak likelihood"
    )
    return table.assign(diagnosis=np.where(strong, words, "✓"))
