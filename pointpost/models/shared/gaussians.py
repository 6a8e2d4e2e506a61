"""Multivariate Gaussians in NumPy. Every function takes stacks of matrices."""

import numpy as np

from pointpost.common.arrays import Array


def cholesky(matrices: Array) -> Array:
    """Lower triangular roots, NaN for the matrices that are not positive definite."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if matrices.ndim == 2:
            return np.full_like(matrices, np.nan)
        return np.array([cholesky(matrix) for matrix in matrices])


def precision_root(cov: Array) -> Array:
    """The lower triangular U with U Uᵀ = cov⁻¹."""
    upper = cholesky(cov[..., ::-1, ::-1])[..., ::-1, ::-1]
    return np.asarray(_invert_triangles(upper.swapaxes(-1, -2)))


def from_precision_root(root: Array) -> Array:
    inverse = _invert_triangles(root)
    return np.asarray(inverse.swapaxes(-1, -2) @ inverse)


def diagonal(matrices: Array) -> Array:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def outer(vectors: Array) -> Array:
    return np.asarray(vectors[..., :, None] * vectors[..., None, :])


def draw_normal(mu: Array, cov: Array, rng: np.random.Generator) -> Array:
    shape = np.broadcast_shapes(mu.shape, cov.shape[:-1])
    return np.asarray(mu + (cholesky(cov) @ rng.standard_normal((*shape, 1)))[..., 0])


def draw_rows(mu: Array, cov: Array, groups: Array, rng: np.random.Generator) -> Array:
    """One row from the Gaussian of each of `groups`. `cov` is (groups or 1, d, d)."""
    x = rng.standard_normal((len(groups), mu.shape[1]))
    for k, root in enumerate(np.broadcast_to(cholesky(cov), (len(mu), *cov.shape[-2:]))):
        x[groups == k] = mu[k] + x[groups == k] @ root.T
    return x


def draw_inverse_wishart(nu: Array | float, scale: Array, rng: np.random.Generator) -> Array:
    """By Bartlett's decomposition of the inverse."""
    d = scale.shape[-1]
    freedom = np.broadcast_to(np.asarray(nu)[..., None] - np.arange(d), scale.shape[:-1])
    bartlett = np.tril(rng.standard_normal(scale.shape), -1)
    bartlett += np.sqrt(rng.chisquare(freedom))[..., None] * np.eye(d)
    return from_precision_root(precision_root(scale) @ bartlett)


def _invert_triangles(lower: Array) -> Array:
    """Scaled to a unit diagonal first, so that columns in very different units do no harm."""
    pivots = diagonal(lower)[..., None]
    unit = lower / pivots
    usable = np.isfinite(unit).all(axis=(-1, -2), keepdims=True)
    upper = np.where(usable, unit, np.eye(lower.shape[-1])).swapaxes(-1, -2)
    return np.where(usable, (np.linalg.inv(upper) / pivots).swapaxes(-1, -2), np.nan)
