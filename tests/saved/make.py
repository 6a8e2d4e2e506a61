"""Saves one small result of each kind in the current format: `python tests/saved/make.py`.

Run it when the format's version rises, and keep the older files: every version must open them.
"""

from pathlib import Path

import pandas as pd
import pymc as pm

import pointpost as pp
from pointpost.saving import storage

BRIEF = {"map": "map", "nuts": pp.estimator("nuts", draws=300)}
DOSES = {
    "dose": [1, 2, 3, 4, 5, 6, 7, 8],
    "cured": ["no", "no", "yes", "no", "yes", "no", "yes", "yes"],
}


def results():
    yield "lesson", pp.compare("logistic", pd.DataFrame(DOSES), response="cured", estimators=BRIEF)
    with pm.Model() as model:
        pm.Poisson("count", pm.Gamma("rate", 2, 1), observed=[3, 1, 4, 1, 5])
    yield "own", pp.compare(model, estimators=BRIEF)
    small = {"sizes": [5, 50], "replicates": 4, "posterior_replicates": 2, "jobs": 1}
    yield "converge", pp.converge("bernoulli", **small)
    yield "calibrate", pp.calibrate("bernoulli", n=5, replicates=30, jobs=1)


if __name__ == "__main__":
    for kind, result in results():
        path = Path(__file__).with_name(f"{kind}-{storage.FORMAT}.nc")
        if not path.exists():
            path.write_bytes(storage.to_bytes(result.record))
