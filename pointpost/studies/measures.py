"""What a study's replicates add up to, each figure with its Monte Carlo error."""

import numpy as np
import pandas as pd

from pointpost.core.fit import SOUND

KEYS = ["estimator", "parameter", "n"]


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """Over the sound fits. One at a boundary has no interval, and so misses the truth."""
    sound = table["status"].isin(SOUND) & table["estimate"].notna()
    error = (table["estimate"] - table["truth"]).where(sound)
    gives_intervals = (
        (table["lower"].notna() | (table["status"] == "boundary"))
        .groupby(table["estimator"])
        .transform("any")
    )
    covered = table["truth"].between(table["lower"], table["upper"]).astype(float)
    parts = {
        "fits": sound,
        "failed": ~sound,
        "error": error,
        "square": error**2,
        "covered": covered.where(error.notna() & gives_intervals),
    }
    groups = table[KEYS].assign(**parts).groupby(KEYS, sort=False)
    counts, means, errors = (
        groups[["fits", "failed"]].sum(),
        groups.mean(),
        groups[["error", "square"]].sem(),
    )
    rmse, coverage = np.sqrt(means["square"]), means["covered"]
    shrunk = (coverage * counts["fits"] + 0.5) / (counts["fits"] + 1)  # 20 of 20 has an error too
    return counts.assign(
        bias=means["error"],
        bias_mcse=errors["error"],
        rmse=rmse,
        rmse_mcse=(errors["square"] / (2 * rmse)).where(rmse != 0, 0.0),
        coverage=coverage,
        coverage_mcse=np.sqrt(shrunk * (1 - shrunk) / counts["fits"]),
    ).reset_index()
