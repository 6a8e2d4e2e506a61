"""What a study's replicates add up to, each figure with its Monte Carlo error."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pointpost.common.arrays import Array
from pointpost.core.fit import SOUND
from pointpost.core.records import Finding, Measure
from pointpost.studies.finding import explain

KEYS = ["estimator", "parameter", "n"]
ANSWERS = ("enough", "not-enough", "undecided")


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


def as_numbers(found: Finding) -> list[float]:
    """The answer's position, then each measure's value, then each one's error."""
    each = found.measures.values()
    return [ANSWERS.index(found.answer), *(m.value for m in each), *(m.mcse for m in each)]


def across_sizes(
    found: Array, sizes: Sequence[int], thresholds: Mapping[str, float], reaches: bool | None
) -> tuple[Finding, pd.DataFrame]:
    """The finding, from `as_numbers` of each replicate and size (replicates, sizes, numbers).

    At each size the measures are averaged over replicates. It takes half of them to decide.
    """
    rows, answers, latest = [], [], {}
    for j, n in enumerate(sizes):
        frame = pd.DataFrame(found[:, j])
        decided = frame[frame[0] != ANSWERS.index("undecided")]
        for k, (name, limit) in enumerate(thresholds.items(), 1):
            values, own_errors = decided[k].dropna(), decided[k + len(thresholds)]
            with np.errstate(invalid="ignore"):
                error = values.sem() if len(values) > 1 else own_errors.mean()
            latest[name] = Measure(float(values.mean()), float(error), limit)  # type: ignore[arg-type]
        without_map = decided[1].isna().mean() >= 0.5
        over = without_map or any(m.value > m.threshold for m in latest.values())
        answers.append(
            "undecided" if 2 * len(decided) < len(frame) else "not-enough" if over else "enough"
        )
        rows += [(n, name, m.value, m.mcse, m.threshold, answers[-1]) for name, m in latest.items()]

    enough_from = [n for j, n in enumerate(sizes) if set(answers[j:]) == {"enough"}]
    detail = "there is no single MAP." if np.isnan(latest["mode_shift"].value) else explain(latest)
    if enough_from:
        sentence = f"The MAP is enough from n = {enough_from[0]:,}. At n = {sizes[-1]:,}, {detail}"
    elif answers[-1] == "not-enough":
        sentence = f"The MAP is not enough, not by n = {sizes[-1]:,}. There, {detail}"
    else:
        sentence = f"Undecided: at n = {sizes[-1]:,} there is no trustworthy posterior."
    if reaches is not None:
        fares = "reaches the mode at every size" if reaches else "misses the mode at some sizes"
        sentence += f" Stock find_MAP {fares}."
    table = pd.DataFrame(rows, columns=["n", "measure", "value", "mcse", "threshold", "answer"])
    return Finding(answers[-1], sentence, latest, reaches, min(enough_from, default=None)), table  # type: ignore[arg-type]
