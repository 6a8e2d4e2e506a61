"""The Gaussian of the latent entries, from a Hessian that is block diagonal but for its border.

H = [A, B; Bᵀ, D], where A has one small matrix for each block. With R Rᵀ = A⁻¹ and
S Sᵀ = (D − Bᵀ A⁻¹ B)⁻¹, the covariance H⁻¹ has the factor [R, −A⁻¹ B S; 0, S].

A vector u holds the blocks' entries, block after block, and then the border's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from pointpost.common.arrays import Array
from pointpost.engine.compile.disk_cache import jit

LEAST_PIVOT = 1e-12  # beside the diagonal: less is rounding


@dataclass(frozen=True)
class Arrowhead:
    """`columns[k]` holds column k of every block's R at once. The border's columns follow."""

    columns: Array  # (width + border, entries)
    blocks: int
    width: int
    log_volumes: Array  # of each block, and then of the border: they sum to −½ log det H
    is_peak: bool  # otherwise H has been made positive definite

    @classmethod
    def of(cls, change: Array, steps: Array, blocks: int, width: int) -> Arrowhead:
        """`change` is H times a step: along each block's k-th entry, then along the border's."""
        columns, inner = np.zeros(change.shape), blocks * width
        log_volumes, is_peak = block_factors(change, steps, columns, blocks, width)
        if len(change) == width:
            return cls(columns, blocks, width, log_volumes, is_peak)

        change[width:] /= steps[inner:, None]
        roots = columns[:width, :inner].reshape(width, blocks, width).transpose(1, 0, 2)
        rows = change[width:, :inner].reshape(len(change) - width, blocks, width).transpose(1, 2, 0)
        whitened = roots @ rows  # Rᵀ B
        flat = whitened.reshape(inner, len(change) - width)
        root, is_positive = _inverse_root(change[width:, inner:] - flat.T @ flat)
        columns[width:, inner:] = root.T
        columns[width:, :inner] = -(
            (roots.transpose(0, 2, 1) @ whitened).reshape(flat.shape) @ root
        ).T
        log_volumes[-1] = np.linalg.slogdet(root)[1]
        return cls(columns, blocks, width, log_volumes, is_peak and is_positive)

    def newton_step(self, gradient: Array) -> tuple[Array, float]:
        """H⁻¹ g, and its largest length in standard deviations."""
        step, longest = block_steps(self.columns, gradient, self.blocks, self.width)
        if len(self.columns) > self.width:
            lengths = self.columns[self.width :] @ gradient
            step += lengths @ self.columns[self.width :]
            longest = max(longest, np.abs(lengths).max())
        return step, longest

    def coloured(self, z: Array) -> Array:
        """Standard normal z (m, entries) as deviations from the mode."""
        inner, width = self.blocks * self.width, self.width
        u = z[:, inner:] @ self.columns[width:]
        roots = self.columns[:width, :inner].reshape(width, self.blocks, width)
        by_block = z[:, :inner].reshape(len(z), self.blocks, width)
        u[:, :inner] += np.einsum("mgk,kgi->mgi", by_block, roots).reshape(len(z), inner)
        return np.asarray(u)

    @cached_property
    def sd(self) -> Array:
        return np.asarray(np.sqrt(np.einsum("ki,ki->i", self.columns, self.columns)))


def _inverse_root(hessian: Array) -> tuple[Array, bool]:
    hessian = np.nan_to_num(hessian / 2 + hessian.T / 2)
    try:
        lower = np.linalg.cholesky(hessian)
    except np.linalg.LinAlgError:
        scale = np.sqrt(np.abs(hessian.diagonal())) + np.finfo(float).tiny ** 0.25
        eigenvalues, vectors = np.linalg.eigh(np.clip(hessian / scale / scale[:, None], -1e9, 1e9))
        return vectors / np.sqrt(np.abs(eigenvalues) + LEAST_PIVOT) / scale[:, None], False
    return solve_triangular(lower, np.eye(len(lower)), lower=True, check_finite=False).T, True


@jit
def block_factors(change: Any, steps: Any, columns: Any, blocks: int, width: int) -> Any:
    """Each block's R, by Gram–Schmidt in the inner product that its own matrix defines."""
    log_volumes, is_peak = np.zeros(blocks + 1), True
    own, bent = np.empty((width, width)), np.empty((width, width))
    for first in range(0, blocks * width, max(width, 1)):
        for i in range(width):
            for j in range(width):
                own[i, j] = (
                    change[i, first + j] / steps[first + i]
                    + change[j, first + i] / steps[first + j]
                ) / 2
        volume = 1.0
        for k in range(width):
            columns[k, first + k] = 1.0
            square = own[k, k]
            for j in range(k):
                square -= bent[j, k] ** 2
                for i in range(j + 1):
                    columns[k, first + i] -= bent[j, k] * columns[j, first + i]
            least = LEAST_PIVOT * abs(own[k, k])
            if not square > least:
                square, is_peak = max(abs(square), least) + 1e-200, False
            scale = square**-0.5
            volume *= scale
            for i in range(k + 1):
                columns[k, first + i] *= scale
            for j in range(k + 1, width):
                bent[k, j] = 0.0
                for i in range(k + 1):
                    bent[k, j] += columns[k, first + i] * own[i, j]
        log_volumes[first // width] = np.log(volume)
    return log_volumes, is_peak


@jit
def block_steps(columns: Any, gradient: Any, blocks: int, width: int) -> Any:
    step, longest = np.zeros(len(gradient)), 0.0
    for k in range(width):
        for first in range(0, blocks * width, width):
            length = 0.0
            for i in range(first, first + k + 1):
                length += columns[k, i] * gradient[i]
            longest = max(longest, abs(length))
            for i in range(first, first + k + 1):
                step[i] += length * columns[k, i]
    return step, longest
