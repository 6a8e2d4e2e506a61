"""`--predict`: new rows, as every estimator predicts them."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from pointpost import tables
from pointpost.common.errors import InputError
from pointpost.common.machine import exclusively
from pointpost.core.predictions import new_rows
from pointpost.core.problem import Problem
from pointpost.studies import decisions
from pointpost.studies.results import Result, has_estimate
from pointpost.tables import Reading

# `--sheet` names a sheet of the data, and `--missing drop` would put the row numbers out.
READING = ("decimal", "encoding", "header", "totals")


def check(options: Namespace, problem: Problem) -> None:
    """Refuse the new rows or the loss matrix now, and not after the fitting."""
    if options.predict is None:
        if options.loss is not None:
            raise InputError("--loss applies to the rows of --predict.")
        return
    with exclusively():
        outputs = new_rows(problem, options.predict, Reading(**_reading(options))).outputs
    if outputs is not None:
        decisions.loss_matrix(options.loss, outputs)
    elif options.loss is not None:
        raise InputError("--loss is for a classifier or a mixture. A regression has no labels.")


def files(options: Namespace, result: Result) -> dict[str, bytes]:
    """predictions.csv: one block of rows for each estimator that has an estimate."""
    usable = [name for name, fit in result.fits.items() if has_estimate(fit)]
    if options.predict is None or not usable:
        return {}
    blocks = [_block(options, result, name) for name in usable]
    return {"predictions.csv": tables.csv_bytes(pd.concat(blocks, ignore_index=True))}


def _block(options: Namespace, result: Result, name: str) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Predicting from")  # the status column says it
        predicted = result.predict(options.predict, name, **_reading(options))
    if isinstance(predicted, pd.Series):
        columns = {"prediction": predicted}
    elif not decisions.are_probabilities(predicted):
        columns = {f"prediction[{label}]": values for label, values in predicted.items()}
    else:
        columns = {f"P({label})": chances for label, chances in predicted.items()}
        columns["decision"] = decisions.decide(predicted, options.loss)
    rows = np.arange(1, len(predicted) + 1)
    status = result.fits[name].status
    return pd.DataFrame({"estimator": name, "status": status, "row": rows} | columns)


def _reading(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in READING}
