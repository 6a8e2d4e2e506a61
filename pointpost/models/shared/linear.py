"""What all lessons with a linear predictor share: the design, and the intercept's settings.

The intercept's prior is placed on the level at `centre`, a typical row, so that it means the
same whether a predictor is near 0 or near 4000.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.common.words import joined
from pointpost.core.fit import Verdict
from pointpost.core.settings import flag, positive, real
from pointpost.models.shared.scales import mean, spread
from pointpost.tables.rows import Rows

SETTINGS = {
    "intercept": flag(True),
    "intercept_mean": real(),
    "intercept_sd": positive(),
    "centre": real(each=True),
}
WIDTH = 2.5  # a default prior's sd, in standardised units, as in rstanarm
DEPENDENT = 1e-13  # a combination of unit-length columns this short is zero but for rounding
INVOLVED = 1e-6  # a column's share of such a combination that is more than rounding


@dataclass(frozen=True)
class Design:
    """[1, x − centre], whose coefficients c are the level at the centre and the weights.

    Without an intercept it is x alone.
    """

    intercept: bool
    centre: Array

    def matrix(self, x: Array) -> Array:
        columns = np.ones((x.shape[1] + int(self.intercept), len(x)))  # stored by column
        if self.intercept:
            np.subtract(x.T, self.centre[:, None], out=columns[1:])
        else:
            columns[:] = x.T
        return columns.T

    @cached_property
    def uncentre(self) -> Array:
        """The matrix from c to the intercept and the weights."""
        basis = np.eye(len(self.centre) + int(self.intercept))
        if self.intercept:
            basis[0, 1:] = -self.centre
        return basis

    def with_intercept(self, first: float, for_weights: Array) -> Array:
        """One number for each coefficient."""
        return np.append(first, for_weights) if self.intercept else for_weights

    def weights(self, c: Array) -> Array:
        return c[..., 1:] if self.intercept else c


def check(data: Rows, intercept: bool) -> None:
    if not (intercept or data.columns):
        raise InputError("With no intercept and no predictor there is nothing to estimate.")


def column_scales(data: Rows, intercept: bool) -> tuple[Array, Array]:
    """The predictors' centre and spread. Without an intercept, the centre is 0."""
    centre = mean(data.x) if intercept else np.zeros(len(data.columns))
    return centre, spread(data.x, centre)


def collinear(data: Rows, intercept: bool) -> Verdict | None:
    """The ridge in the likelihood where some columns are combinations of others."""
    table, names = data.x, list(data.columns)
    if intercept:
        table, names = np.column_stack([np.ones(len(data)), table]), ["the intercept", *names]
    lengths = np.linalg.norm(table, axis=0)
    triangle = np.linalg.qr(table / np.where(lengths, lengths, 1), mode="r")
    _, sizes, directions = np.linalg.svd(triangle)
    rank = int((sizes > DEPENDENT).sum())
    if rank == len(names):
        return None

    involved = np.array(names)[np.abs(directions[rank:]).max(axis=0) > INVOLVED]
    if len(involved) == 1:
        cause = f"{involved[0]} is 0 in every row"
    elif data.n < len(names):
        cause = "there are more coefficients than rows"
    else:
        cause = f"{joined(involved)} cannot be told apart: one is a combination of the others"
    return Verdict(
        "not-unique",
        f"Many coefficients fit equally well, since {cause}. One answer is shown. "
        "Leave a column out, or use the MAP.",
    )
