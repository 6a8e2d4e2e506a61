"""The largest of many noisy differences, without the bias of picking it.

Among forty differences that are truly 0, the largest in a sample is not. So one half of the draws
picks the difference and its sign, and the other half measures it. That errs low where the plain
maximum errs high, and the error bar spans what lies between them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import hadamard

from pointpost.common.arrays import Array

BATCHES = 16  # stretches of the draws, each long enough to be nearly independent of the others
_SPLITS = hadamard(BATCHES)[1:]
HALVES = np.concatenate([_SPLITS > 0, _SPLITS < 0]) / (BATCHES / 2)  # rows that average a half


@dataclass(frozen=True)
class Largest:
    """Each has an entry for each set of differences."""

    value: Array
    error: Array
    place: Array  # within its set


def largest(differences: Array) -> Largest:
    """In absolute value, for each set of `differences` (batches, sets, members)."""
    sets, mean = np.arange(differences.shape[1]), differences.mean(axis=0)
    place, held_out = np.abs(mean).argmax(axis=1), np.zeros(len(sets))
    for half in HALVES:
        picking = np.tensordot(half, differences, 1)
        picked = sets, np.abs(picking).argmax(axis=1)
        held_out += np.sign(picking[picked]) * (2 * mean[picked] - picking[picked]) / len(HALVES)
    value, plain = np.maximum(held_out, 0), np.abs(mean[sets, place])
    noise = differences[:, sets, place].std(axis=0, ddof=1) / np.sqrt(BATCHES)
    is_exact = np.ptp(differences[:, sets, place], axis=0) == 0
    error = np.hypot(noise, (plain - value) / 2)
    return Largest(np.where(is_exact, plain, value), np.where(is_exact, 0.0, error), place)


def batch_of(count: int) -> Array:
    """For each of so many draws in their order. Mirrored pairs stay together."""
    return np.asarray(np.arange(count) // 2 * BATCHES // ((count + 1) // 2))


def batch_means(values: Array, weights: Array) -> Array:
    """(batches, entries), whose mean is the weighted mean of `values` (draws, entries).

    A batch adds its draws' part of the error, and is not normalised alone, which would bias it.
    """
    mean, is_in = weights @ values, batch_of(len(values)) == np.arange(BATCHES)[:, None]
    return np.asarray(mean + BATCHES * (is_in * weights) @ (values - mean))


def batch_probabilities(values: Array, weights: Array, at: Array) -> Array:
    """The same for P(value ≤ each of `at`), from one entry's `values`."""
    cells = batch_of(len(values)) * (len(at) + 1) + np.searchsorted(at, values)
    mass = np.bincount(cells, weights, BATCHES * (len(at) + 1)).reshape(BATCHES, -1).cumsum(axis=1)
    below, whole = mass[:, :-1], mass[:, -1:]
    overall = below.sum(axis=0)
    return np.asarray(overall + BATCHES * (below - overall * whole))
