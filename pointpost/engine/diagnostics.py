"""R-hat, effective sample size and k-hat, for all parameters at once.

These are the definitions of Vehtari et al. (2021, 2024), which ArviZ also follows. It takes one
parameter at a time, which would cost a study more than its sampling.
"""

from functools import cache

import numpy as np
import scipy.fft
from scipy.special import ndtri

from pointpost.tables.rows import Array

R_HAT = 1.01
ENOUGH_DRAWS = 400
K_HAT = 0.7


def convergence(draws: Array) -> dict[str, float]:
    """The worst rank-normalised R-hat, bulk ESS and tail ESS of `draws` (chain, draw, size)."""
    chains = _halves(draws)
    chains = chains[np.ptp(chains, axis=(1, 2)) != 0]  # a constant has nothing to converge
    if not len(chains) or not np.isfinite(chains).all():
        return {"r_hat": np.nan, "ess": np.nan, "ess_tail": np.nan}
    scores, ordered = _normal_scores(chains)
    low, median, high = (
        ordered[:, int(q * (ordered.shape[1] - 1)), None, None] for q in (0.05, 0.5, 0.95)
    )
    folded = _normal_scores(np.abs(chains - median))[0]
    tails = np.concatenate([chains <= low, chains <= high]).astype(np.float32)
    return {
        "r_hat": float(np.max([_r_hat(scores), _r_hat(folded)])),
        "ess": float(_ess(scores).min()),
        "ess_tail": float(np.nanmin([*_ess(tails), np.inf])),
    }


def mean_ess(draws: Array) -> Array:
    """The effective sample size behind each mean of `draws` (chain, draw, size)."""
    chains = _halves(draws)
    chains = chains - chains.mean(axis=(1, 2), keepdims=True)
    return _ess(chains / np.abs(chains).max(axis=(1, 2), keepdims=True))


def pareto_smooth(log_weights: Array) -> tuple[Array, float]:
    """Normalised weights, their tail replaced by a fitted generalised Pareto, and its shape."""
    weights = np.exp(log_weights - log_weights.max())
    count = int(np.ceil(min(len(weights) / 5, 3 * len(weights) ** 0.5)))
    order = np.argsort(weights)
    cutoff, tail = weights[order[-count - 1]], order[-count:]
    excess = weights[tail] - cutoff
    if excess[-1] < 1e-6:  # even weights: the proposal is the posterior
        return weights / weights.sum(), 0.0
    if not excess[int(count / 4 + 0.5) - 1] > 0:
        return np.nan_to_num(weights / weights.sum(), nan=1 / len(weights)), np.inf
    shape, scale = _fit_pareto(excess)
    quantiles = scale * np.expm1(-shape * np.log1p(-(np.arange(count) + 0.5) / count)) / shape
    weights[tail] = np.minimum(cutoff + quantiles, 1)
    return weights / weights.sum(), shape


def _fit_pareto(excess: Array) -> tuple[float, float]:
    """Zhang and Stephens' (2009) estimate, with the shape drawn slightly towards 0.5."""
    n = len(excess)
    points = 30 + int(n**0.5)
    grid = 1 - np.sqrt(points / (np.arange(1, points + 1) - 0.5))
    grid = grid / (3 * excess[int(n / 4 + 0.5) - 1]) + 1 / excess[-1]
    shapes = np.log1p(-grid[:, None] * excess).mean(axis=1)
    fits = n * (np.log(-grid / shapes) - shapes - 1)
    rate = np.average(grid, weights=np.exp(fits - fits.max()))
    shape = np.log1p(-rate * excess).mean()
    return float((n * shape + 5) / (n + 10)), float(-shape / rate)


def _halves(draws: Array) -> Array:
    """(size, 2 × chain, draw / 2): a drift within a chain then shows as disagreement."""
    half = draws.shape[1] // 2
    split = np.concatenate([draws[:, :half], draws[:, -half:]])
    return np.ascontiguousarray(split.transpose(2, 0, 1))


def _normal_scores(chains: Array) -> tuple[Array, Array]:
    """Each draw's rank as a normal quantile, and the draws in order."""
    flat = chains.reshape(len(chains), -1)
    order = np.argsort(flat, axis=1) + np.arange(0, flat.size, flat.shape[1])[:, None]
    scores = np.empty(flat.size, dtype=np.float32)
    scores[order] = _quantiles(flat.shape[1])
    return scores.reshape(chains.shape), flat.ravel()[order]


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
