"""What the tests of the mathematics share."""

import numpy as np

import pointpost as pp

MLES = ["mle", "reference-mle"]
MAPS = ["map", "reference-map"]


def fit(lesson, data, estimator, **options):
    return pp.compare(lesson, data, estimators=[estimator], **options).fits[estimator]


def values(found, *labels, row=0):
    """A fit's estimates of `labels`, or with `row=1` their standard errors."""
    return np.array([found.values[row, found.layout.labels.index(label)] for label in labels])


def lesson(name):
    """With the settings that a lesson needs before it can read a table."""
    return pp.lesson(name, **({"trials": 10} if name == "coin-mixture" else {}))
