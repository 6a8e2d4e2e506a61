"""Posteriors with several modes, or on a circle."""

import numpy as np
import pymc as pm
from scipy import special

from benchmarks.hard import Kind, Posterior


def two_modes(rng):
    y = np.concatenate(
        [rng.normal(0, 1, 4), rng.normal(rng.uniform(10, 150), 1, rng.integers(4, 6))]
    )
    with pm.Model() as model:
        pm.Cauchy("y", pm.Normal("centre", 0, 100), 1, observed=y)
    grid = np.linspace(-50, 200, 25_001)
    height = -np.log1p((y - grid[:, None]) ** 2).sum(axis=1) - grid**2 / 2e4
    return Posterior(model, "centre", grid, special.softmax(height))


def faint_wave(rng):
    t = np.sort(rng.uniform(0, 10, 60))
    y = 0.8 * np.sin(rng.uniform(2, 18) * t) + rng.normal(size=len(t))
    with pm.Model() as model:
        pm.Normal("y", 0.8 * pm.math.sin(pm.Uniform("speed", 0, 20) * t), 1, observed=y)
    grid = np.linspace(0, 20, 20_001)
    height = -((y - 0.8 * np.sin(grid[:, None] * t)) ** 2).sum(axis=1) / 2
    return Posterior(model, "speed", grid, special.softmax(height))


def direction(rng):
    y = rng.vonmises(np.pi + rng.normal(0, 0.1), 4, rng.integers(8, 60))
    with pm.Model() as model:
        pm.VonMises("y", pm.VonMises("direction", 0, 0.1), 4, observed=y)
    grid = np.linspace(0, 2 * np.pi, 10_001)
    height = 4 * np.cos(y - grid[:, None]).sum(axis=1) + 0.1 * np.cos(grid)
    return Posterior(model, "direction", grid, special.softmax(height), is_angle=True)


KINDS: dict[str, Kind] = {
    "Posterior: two far modes": two_modes,
    "Posterior: a faint wave": faint_wave,
    "Posterior: a direction near half a turn": direction,
}
