"""R-hat and the effective sample size, for many parameters at once, and k-hat.

These are the definitions of Vehtari et al. (2021, 2024), which ArviZ also follows. It takes one
parameter at a time, which would cost a study more than its sampling.
"""

import math
import warnings
from contextlib import suppress
from functools import cache

import numpy as np
import scipy.fft
from scipy.special import ndtri, softmax
from scipy.stats import rankdata

from pointpost.common.arrays import Array
from pointpost.common.machine import share_out

R_HAT = 1.01
ENOUGH_DRAWS = 400
K_HAT = 0.7
LEAST_LOG_WEIGHT = -700.0  # beside the largest: exp can still follow
EVEN = 1e-6  # log weights this close are equal but for rounding
BOUNDED = 5.0  # the largest of a few distinct weights may be e⁵ times the others, and no harm done
TOGETHER = 16  # parameters. The arrays of more would not stay in the processor's cache.
TIED = 0.005  # a share of the draws. Shorter runs of one value are only a sampler's rejections.


def convergence(draws: Array) -> dict[str, float]:
    """The worst rank-normalised R-hat, bulk ESS and tail ESS of `draws` (chain, draw, size)."""
    chains = _halves(draws)
    chains = chains[np.ptp(chains, axis=(1, 2)) != 0]  # a constant has nothing to converge
    if not len(chains) or not np.isfinite(chains).all():
        return {"r_hat": np.nan, "ess": np.nan, "ess_tail": np.nan}
    figures = np.empty((3, len(chains)))

    def measure(groups: range) -> None:
        for group in groups:
            some = slice(group * TOGETHER, (group + 1) * TOGETHER)
            figures[:, some] = _figures(chains[some])

    share_out(measure, math.ceil(len(chains) / TOGETHER), most=TOGETHER)
    r_hat, ess, ess_tail = figures
    return {
        "r_hat": float(r_hat.max()),
        "ess": float(ess.min()),
        "ess_tail": float(np.nanmin([*ess_tail, np.inf])),
    }


def mean_ess(draws: Array) -> Array:
    """The effective sample size behind each mean of `draws` (chain, draw, size)."""
    chains = _halves(draws)
    chains = chains - chains.mean(axis=(1, 2), keepdims=True)
    return _ess(chains / np.abs(chains).max(axis=(1, 2), keepdims=True))


def pareto_smooth(log_weights: Array) -> tuple[Array, float]:
    """ArviZ's smoothed weights, normalised, and k-hat: the shape of their tail."""
    from arviz_stats.base import array_stats

    if not np.isfinite(log_weights).any():
        return np.full(len(log_weights), 1 / len(log_weights)), np.inf
    log_weights = np.maximum(log_weights - log_weights.max(), LEAST_LOG_WEIGHT)
    tail = np.sort(log_weights)[-int(min(len(log_weights) / 5, 3 * len(log_weights) ** 0.5)) :]
    if tail[0] > -EVEN:  # bounded weights have no tail to fit
        return softmax(log_weights), 0.0
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):  # the caller judges k-hat
        smoothed, k_hat = array_stats.psislw(-log_weights)
        if np.isfinite(k_hat + smoothed.sum()):
            return softmax(smoothed), float(k_hat)
    # The tail is too short to fit, or much of it is one value.
    return softmax(log_weights), 0.0 if tail[0] > -BOUNDED else np.inf


def _figures(chains: Array) -> tuple[Array, Array, Array]:
    """Each parameter's R-hat, bulk ESS and tail ESS."""
    scores, ordered = _normal_scores(chains)
    low, high = (ordered[:, int(q * (ordered.shape[1] - 1)), None, None] for q in (0.05, 0.95))
    middle = ordered.shape[1] // 2
    median = ordered[:, middle - 1 : middle + 1].mean(axis=1)[:, None, None]
    folded = _normal_scores(np.abs(chains - median))[0]
    tails = np.concatenate([chains <= low, chains <= high]).astype(np.float32)
    lower, upper = _ess(tails).reshape(2, -1)
    return np.fmax(_r_hat(scores), _r_hat(folded)), _ess(scores), np.fmin(lower, upper)


def _halves(draws: Array) -> Array:
    """(size, 2 × chain, draw / 2): a drift within a chain then shows as disagreement."""
    half = draws.shape[1] // 2
    split = np.concatenate([draws[:, :half], draws[:, -half:]])
    return np.ascontiguousarray(split.transpose(2, 0, 1))


def _normal_scores(chains: Array) -> tuple[Array, Array]:
    """Each draw's rank as a normal quantile, and the draws in order. Ties share their mean rank."""
    flat = chains.reshape(len(chains), -1)
    order = np.argsort(flat, axis=1) + np.arange(0, flat.size, flat.shape[1])[:, None]
    scores = np.empty(flat.size, dtype=np.float32)
    scores[order] = _quantiles(flat.shape[1])
    scores, ordered = scores.reshape(flat.shape), flat.ravel()[order]
    run = max(1, int(TIED * flat.shape[1]))
    for i in np.flatnonzero((ordered[:, run:] == ordered[:, :-run]).any(axis=1)):
        scores[i] = ndtri((rankdata(flat[i]) - 3 / 8) / (flat.shape[1] + 1 / 4))
    return scores.reshape(chains.shape), ordered


@cache
def _quantiles(count: int) -> Array:
    return np.asarray(ndtri((np.arange(1, count + 1) - 3 / 8) / (count + 1 / 4)), dtype=np.float32)


def _r_hat(chains: Array) -> Array:
    n = chains.shape[2]
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    return np.asarray(np.sqrt((n - 1) / n + chains.mean(axis=2).var(axis=1, ddof=1) / within))


def _ess(chains: Array) -> Array:
    """By Geyer's initial monotone sequence of the chains' pooled autocorrelations."""
    _, count, n = chains.shape
    means = chains.mean(axis=2, keepdims=True)
    length = scipy.fft.next_fast_len(2 * n, real=True)
    spectrum = scipy.fft.rfft(chains - means, length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = scipy.fft.irfft(power, length)[:, :n] / n
    within = covariance[:, :1] * n / (n - 1)
    correlation = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1))
    correlation[:, 0] = 1
    pairs = correlation[:, 0 : n - 1 : 2] + correlation[:, 1:n:2]
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0), axis=1).sum(axis=1) - 1
    return np.asarray(count * n / np.maximum(time, 1 / np.log10(count * n)), dtype=float)
