"""What all lessons with a linear predictor share: the design, and the intercept's prior.

The intercept's prior is placed on the level at `centre`, a typical row, so that it means the
same whether a predictor is near 0 or near 4000.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pointpost.common.errors import InputError
from pointpost.core.fit import Verdict
from pointpost.core.lesson import Lesson
from pointpost.core.settings import flag, positive, real
from pointpost.models.shared.scales import mean, shown, spread
from pointpost.tables.rows import Array, Rows

WIDTH = 2.5  # a default prior's sd, in standardised units, as in rstanarm
DEPENDENT = 1e-13  # a combination of unit-length columns this short is zero but for rounding


@dataclass(frozen=True)
class Linear(Lesson):
    intercept: bool = flag(True)
    intercept_mean: float = real()
    intercept_sd: float = positive()
    centre: Any = real(each=True)

    def check(self, rows: Rows) -> None:
        if not (self.intercept or self.schema.columns):
            raise InputError("With no intercept and no predictor there is nothing to estimate.")

    def column_scales(self, rows: Rows | None) -> tuple[Array, Array]:
        """The predictors' centre and spread. Without an intercept, the centre is 0."""
        zeros = np.zeros(len(self.schema.columns))
        if rows is None:
            return zeros, zeros + 1
        centre = mean(rows.x) if self.intercept else zeros
        return centre, spread(rows.x, centre)

    def intercept_prior(self) -> list[str]:
        at = f" + {shown(self.centre)}·w" if np.any(self.centre) else ""
        line = f"intercept{at} ~ Normal({self.intercept_mean:.6g}, {self.intercept_sd:.6g})"
        return [line] * self.intercept

    def design(self, x: Array) -> Array:
        """[1, x − centre], whose coefficients are the level at the centre and the weights."""
        design = np.empty((x.shape[1] + self.intercept, len(x)))  # stored by column
        design[: self.intercept], design[self.intercept :] = 1, x.T
        design[self.intercept :] -= self.intercept * self.by_column("centre")[:, None]
        return design.T

    def uncentre(self) -> Array:
        """The matrix from those coefficients to the intercept and the weights."""
        basis = np.eye(len(self.schema.columns) + self.intercept)
        if self.intercept:
            basis[0, 1:] = -self.by_column("centre")
        return basis

    def collinear(self, rows: Rows) -> Verdict | None:
        """The ridge in the likelihood where some columns are combinations of others."""
        table = np.column_stack([np.ones((len(rows), int(self.intercept))), rows.x])
        lengths = np.linalg.norm(table, axis=0)
        _, sizes, directions = np.linalg.svd(
            np.linalg.qr(table / np.where(lengths, lengths, 1), mode="r")
        )
        rank = int((sizes > DEPENDENT).sum())
        if rank == table.shape[1]:
            return None
        names = np.array(["the intercept"] * self.intercept + list(self.schema.columns))
        involved = names[np.abs(directions[rank:]).max(axis=0) > 1e-6]
        cause = f"{listed(involved)} cannot be told apart: one is a combination of the others"
        if len(involved) == 1:
            cause = f"{involved[0]} is 0 in every row"
        elif len(rows) < table.shape[1] and rows.counts.sum() < table.shape[1]:
            cause = "there are more coefficients than rows"
        return Verdict(
            "not-unique", f"Many coefficients fit equally well, since {cause}. One answer is shown."
        )


def listed(names: Any) -> str:
    names = [str(name) for name in names]
    if len(names) > 8:
        return f"{', '.join(names[:8])} and {len(names) - 8} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
