"""The replicates of a study on which its estimators can be set against one another.

A sampler fits fewer data sets than a mode does. Each on its own, they would differ by the luck of
those data sets. A study in format 1 does not say which are shared, and shows them all.
"""

import pandas as pd

from pointpost.core.records import Growth


def summary(record: Growth) -> pd.DataFrame:
    """`Growth.summary` over those replicates."""
    return record.summary if record.shared_summary is None else record.shared_summary


def table(record: Growth) -> pd.DataFrame:
    """Their rows of `Growth.table`."""
    if record.shared_replicates is None:
        return record.table
    return record.table[record.table["replicate"] < record.shared_replicates]


def note(record: Growth) -> str:
    """A sentence for a caption, where some replicates are left out."""
    count, total = record.shared_replicates, record.table["replicate"].nunique()
    if count is None or count >= total:
        return ""
    return f" Estimators are compared on the {count:,} of {total:,} replicates that they share."
