"""Normal measurements."""

import sys
from pathlib import Path

import pandas as pd
import pymc as pm

from benchmarks.plain.report import report

if __name__ == "__main__":
    y = pd.read_csv(sys.argv[1])["y"].to_numpy()
    with pm.Model() as model:
        sigma = pm.math.sqrt(pm.InverseGamma("variance", 2, 2 * y.var()))
        pm.Normal("y", pm.Normal("mu", y.mean(), 10 * sigma), sigma, observed=y)
    report(model, ["mu", "variance"], Path(sys.argv[2]))
