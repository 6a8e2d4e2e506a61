"""One of the users' models, by its name."""

import sys
from pathlib import Path

import pandas as pd

from benchmarks.plain.report import report
from benchmarks.users import in_pymc

if __name__ == "__main__":
    model = getattr(in_pymc, sys.argv[3])(pd.read_csv(sys.argv[1]))
    report(model, [rv.name for rv in model.free_RVs if rv.name != "z"], Path(sys.argv[2]))
