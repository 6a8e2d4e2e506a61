"""Replacing many rows by a few weighted ones that have exactly the same likelihood."""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dgeqrf

from pointpost.common.arrays import Array, distinct_rows
from pointpost.models.shared.scales import mean
from pointpost.tables.rows import Rows

BLOCK_ROWS = 2048
NARROW = 1e-8  # a spread this small beside the mean would not survive rounding of the new rows


def count_outcomes(rows: Rows) -> Rows:
    """For tosses: one row of heads and one of tails."""
    counts = np.array([rows.total, rows.n - rows.total])
    return Rows(np.array([1.0, 0.0]), np.empty((2, 0)), counts, rows.schema).take(counts > 0)


def mean_row(rows: Rows) -> Rows:
    """For a log-likelihood that is linear in the response."""
    return Rows(np.array([rows.total / rows.n]), np.empty((1, 0)), np.array([rows.n]), rows.schema)


def repeats(rows: Rows) -> Rows:
    """Each distinct row once, weighted by its count. Rows that seldom repeat are left alone."""
    if (distinct := distinct_rows([rows.y, *rows.x.T])) is None:
        return rows
    order, firsts = distinct
    return replace(rows.take(order[firsts]), weight=np.add.reduceat(rows.counts[order], firsts))


def same_moments(table: Array, counts: Array) -> tuple[Array, Array]:
    """2k weighted points with the mean and covariance of a table of k columns.

    They are mean ± √(k/n) R[j], where R is from the QR decomposition of the centred table.
    """
    k, n = table.shape[1], counts.sum()
    if len(table) <= 2 * k:
        return table, counts
    centre, root, span = mean(table, counts), np.empty((0, k)), max(BLOCK_ROWS, 4 * k)
    for at in range(0, len(table), span):
        block = (table[at : at + span] - centre) * np.sqrt(counts[at : at + span, None])
        root = np.triu(dgeqrf(np.concatenate([root, block]))[0][:k])
    sd = np.sqrt((root**2).sum(axis=0) / n)
    if ((sd > 0) & (sd < NARROW * np.abs(centre))).any():
        return table, counts
    return centre + np.sqrt(k / n) * np.concatenate([root, -root]), np.full(2 * k, n / (2 * k))


def gaussian_response(rows: Rows) -> Rows:
    """For a Gaussian response with constant variance, whose mean is linear in x."""
    table, counts = same_moments(np.column_stack([rows.x, rows.y]), rows.counts)
    return Rows(table[:, -1].copy(), table[:, :-1], counts, rows.schema)


def gaussian_groups(rows: Rows) -> Rows:
    """For x that is Gaussian within each value of y."""
    groups = {
        y: same_moments(rows.x[rows.y == y], rows.counts[rows.y == y]) for y in np.unique(rows.y)
    }
    tables, counts = zip(*groups.values(), strict=True)
    y = np.repeat(list(groups), [len(table) for table in tables])
    return Rows(y, np.concatenate(tables), np.concatenate(counts), rows.schema)


def gaussian_levels(rows: Rows) -> Rows:
    """For a response that is Gaussian within each group: two rows, at its mean ± its sd."""
    groups, first, group = np.unique(rows.x[:, 0], return_index=True, return_inverse=True)
    if len(rows) <= 4 * len(groups):
        return rows
    n, about = np.bincount(group, rows.counts), rows.y[first]  # sums about it keep their digits
    means = about + np.bincount(group, rows.counts * (rows.y - about[group])) / n
    sd = np.sqrt(np.bincount(group, rows.counts * (rows.y - means[group]) ** 2) / n)
    if ((sd > 0) & (sd < NARROW * np.abs(means))).any():
        return rows
    y = np.concatenate([means - sd, means + sd])
    return Rows(y, np.tile(groups, 2)[:, None], np.tile(n / 2, 2), rows.schema)
