"""Whether the model fits the data, by leave-one-out probability integral transforms (LOO-PIT).

A row's PIT is the probability that the other rows give to a value below its own. If the model is
right, the PITs are uniform, whatever a row's predictors are.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import eval_legendre, ndtr, softmax
from scipy.stats import rankdata

from pointpost.common.arrays import Array
from pointpost.core.pointwise import Pointwise
from pointpost.tables.rows import Rows

DRAWS, FEWEST_DRAWS = 400, 100
FEWEST_ROWS = 15
MOST_COLUMNS, MOST_PREDICTORS = 10, 20
FALSE_ALARMS = 0.005  # for each of the two checks, over all its columns
SLIGHT = 0.02  # in probability: a smaller departure from uniform misleads nobody
LEFT_IN = 0.1  # more, for each parameter a row: weights leave such a row out only in part
WEAK = 0.1  # a pattern with a smaller correlation misleads nobody either
TRUSTED, UNTRUSTED_ROWS = 0.1, 0.1  # a row's effective share of the draws; the share with less
FLEXIBLE = 0.1  # parameters a row, from which the rows' PITs depend too much on one another
FAR = 0.05  # in either tail
VARYING = 4.0  # the variance of the fitted values, in units of their Monte Carlo variance
HEAVY_TAILS = "the values have a sharper peak and longer tails than it predicts"
CLUSTERS = "too few values lie in the middle or far out, as when they form two clusters"


def misfit(rows: Pointwise, draws: Array) -> str | None:
    """A sentence, if it does not. `draws` (count, layout.size) are of the posterior."""
    problem, draws = rows.problem, draws[:: max(1, len(draws) // DRAWS)]
    if rows.rows < FEWEST_ROWS or len(draws) < FEWEST_DRAWS:
        return None
    scores = rows.log_likelihood(problem.unconstrained(draws))
    weights = softmax(-scores, axis=0)  # dividing by a row's likelihood leaves it out
    worth = 1 / (weights**2).sum(axis=0)
    if not np.mean(~(worth > TRUSTED * len(draws))) < UNTRUSTED_ROWS:
        return None

    rng = problem.rng("misfit")
    sets = [rows.replicate(problem.layout.split(draw), rng) for draw in draws]
    columns = list(_columns(rows, sets))[:MOST_COLUMNS]
    flexibility = np.minimum(scores.var(axis=0), 1).mean()
    is_rigid, slight = flexibility < FLEXIBLE, SLIGHT + LEFT_IN * flexibility
    for name, observed, replicated, span in columns:
        pit = _pit(observed, replicated, weights[:, span], worth[span], rng)
        predictors = _predictors(rows) | _fitted(replicated)
        pattern = _pattern(pit, predictors, FALSE_ALARMS / len(columns)) if is_rigid else None
        is_uniform = _is_uniform(pit, FALSE_ALARMS / len(columns), slight)
        fault = pattern if is_uniform else _how_not(pit, pattern)
        if fault:
            return (
                f"The model does not fit {name}: {fault}. The MAP and the posterior may then both "
                "mislead, however well they agree."
            )
    return None


def _columns(rows: Pointwise, sets: list[list[Array]]) -> Iterator[tuple[str, Array, Array, slice]]:
    """Each column's name, values (m,), replicates (draws, m) and rows of the likelihood."""
    replicates = [rows.columns(each) for each in sets]
    for (name, observed), span in zip(
        rows.columns(rows.bound.observed).items(), rows.spans, strict=True
    ):
        count = span.stop - span.start
        values = observed.reshape(count, -1).astype(float)
        drawn = np.array([each[name] for each in replicates], float).reshape(len(sets), count, -1)
        for j in range(values.shape[1] if count >= FEWEST_ROWS else 0):
            yield name, values[:, j], drawn[..., j], span


def _pit(
    observed: Array, replicated: Array, weights: Array, worth: Array, rng: np.random.Generator
) -> Array:
    """Ties, and the steps between draws, are broken at random, so that counts give uniforms too."""
    below = (weights * (replicated < observed)).sum(axis=0)
    tied = (weights * (replicated == observed)).sum(axis=0)
    pit = (worth * below + rng.random(len(observed)) * (worth * tied + 1)) / (worth + 1)
    return np.asarray(np.where(np.isnan(pit), rng.random(len(pit)), pit))


def _is_uniform(pit: Array, level: float, slight: float) -> bool:
    """By ArviZ's test, which allows for the dependence between PITs."""
    from arviz_stats.base import array_stats

    departure = np.abs(np.sort(pit) - (np.arange(len(pit)) + 0.5) / len(pit)).max()
    return bool(departure < slight or not array_stats.uniformity_test(pit)[0] < level)


def _how_not(pit: Array, pattern: str | None) -> str:
    outside = np.mean((pit < FAR) | (pit > 1 - FAR))
    if outside > 4 * FAR:
        return f"{outside:.0%} of the values fall outside their 90% prediction intervals"
    return pattern or "the values are spread in another shape than it predicts"


def _pattern(pit: Array, predictors: dict[str, Array], level: float) -> str | None:
    """Score tests: of the shape (Neyman 1937), and of a bend or a widening along a predictor."""
    errors = 2 * pit - 1
    skew, tails = (math.sqrt(2 * k + 1) * eval_legendre(k, errors).sum() for k in (3, 4))
    found = {"the values are more lopsided than it predicts": skew}
    found[HEAVY_TAILS if tails > 0 else CLUSTERS] = tails
    for name, values in predictors.items():
        line = _standardised(rankdata(values))
        bend = _standardised(line**2 - line * np.mean(line**3))
        found[f"its errors follow a curve along {name}"] = _standardised(errors) @ bend
        found[f"the size of its errors changes with {name}"] = _standardised(errors**2) @ line
    words, total = max(found.items(), key=lambda each: abs(each[1]))
    chance = 2 * ndtr(-abs(total) / math.sqrt(len(pit))) * len(found)
    return words if chance < level and abs(total) / len(pit) > WEAK else None


def _predictors(rows: Pointwise) -> dict[str, Array]:
    """The columns of a lesson's table that its response is regressed on."""
    table = rows.problem.table
    if isinstance(table, Rows) and "x" not in rows.problem.template.observed_columns:
        return dict(zip(table.columns[:MOST_PREDICTORS], table.x[rows.index].T, strict=False))
    return {}


def _fitted(replicated: Array) -> dict[str, Array]:
    """The rows' fitted values, if they differ."""
    fitted, noise = replicated.mean(axis=0), replicated.var(axis=0).mean() / len(replicated)
    return {"its fitted value": fitted} if fitted.var() > VARYING * noise else {}


def _standardised(values: Array) -> Array:
    """0 throughout, if they vary only by rounding."""
    sd = values.std()
    return np.asarray((values - values.mean()) / sd) if sd > 1e-9 else np.zeros(len(values))
