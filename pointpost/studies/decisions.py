"""From class probabilities to decisions, under 0/1 loss or a user's loss matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError


def decide(probabilities: Any, loss: Any) -> pd.Series:
    """For each row, the label with the least expected loss."""
    if not are_probabilities(probabilities):
        raise InputError(
            "Only a classifier or a mixture has labels to decide between. Use predict."
        )
    risks = probabilities.to_numpy() @ loss_matrix(loss, list(probabilities.columns))
    return pd.Series(
        probabilities.columns[risks.argmin(axis=1)], probabilities.index, name="decision"
    )


def are_probabilities(predictions: Any) -> bool:
    """Whether each row is shared out among labels. A user's Deterministic may be anything."""
    if not isinstance(predictions, pd.DataFrame):
        return False
    values = predictions.dropna().to_numpy()
    return bool((values >= 0).all() and np.allclose(values.sum(axis=1), 1))


def loss_matrix(loss: Any, classes: Sequence[Any]) -> Array:
    """(true class, decision), in the order of `classes`. A DataFrame is read by its labels."""
    k, names = len(classes), [str(name) for name in classes]
    if loss is None:
        return 1 - np.eye(k)
    if isinstance(loss, pd.DataFrame) and not all(isinstance(a, pd.RangeIndex) for a in loss.axes):
        loss = loss.rename(index=str, columns=str)
        if not sorted(loss.index) == sorted(loss.columns) == sorted(names):
            raise InputError(
                f"The loss matrix's rows and columns must both be the classes: {', '.join(names)}."
            )
        loss = loss.loc[names, names]
    try:
        matrix = np.array(loss, dtype=float)
    except TypeError, ValueError:
        raise InputError(f"The loss matrix must be {k} rows of {k} numbers.") from None
    if matrix.shape != (k, k):
        raise InputError(
            f"The loss matrix has shape {matrix.shape}, and {k} classes ({', '.join(names)}) "
            f"need ({k}, {k})."
        )
    if not np.isfinite(matrix).all():
        raise InputError("The loss matrix must hold finite numbers only.")
    return matrix
