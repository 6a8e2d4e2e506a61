"""Impossible requests are refused by name, before anything is compiled."""

import numpy as np
import pytest

import pointpost as pp
from pointpost.engine.compile import routes


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: pp.lesson("rigde"), "ridge"),
        (lambda: pp.lesson("ridge", prior=1), "prior_sd"),
        (lambda: pp.lesson("bernoulli", alpha=-1), "alpha"),
        (lambda: pp.lesson("gaussian-mixture", components=21), "limit is 20"),
        (lambda: pp.lesson("gaussian-classifier", covariance="full"), "separate"),
        (lambda: pp.estimator("nuts", draw=10), "draws"),
        (lambda: pp.estimator("nuts", target_accept=1), "target_accept"),
        (lambda: pp.estimator("reference-mle", steps=3), "method"),
        (lambda: pp.compare("normal", estimators=["mcmc"]), "nuts"),
        (lambda: pp.compare("normal", n=0), "n must"),
        (lambda: pp.compare("normal", n=10**9), "limit"),
        (lambda: pp.compare("normal", truth={"variance": -1}), "variance"),
        (lambda: pp.compare("normal", truth={"mean": 1}), "mu"),
        (lambda: pp.compare("normal", thresholds={"shift": 1}), "mode_shift"),
        (lambda: pp.compare("logistic", {"x": [1, 2], "y": [1, 1]}, response="y"), "'y'"),
        (lambda: pp.compare(pp.lesson("exponential-mixture", components=4), [1, 2]), "2 rows"),
        (lambda: pp.compare(pp.lesson("coin-mixture", trials=5), [1, 6, 2]), "6"),
        (lambda: pp.compare("coin-mixture", [1, 6, 2]), "trials"),
        (lambda: pp.compare(pp.lesson("mvnormal", nu=0.5), np.eye(3)), "nu"),
        (lambda: pp.converge("normal", [1, 2, 3], sizes=[5]), "3 rows"),
        (lambda: pp.converge("ridge", replicates=100_000, sizes=range(1, 100)), "limit"),
        (lambda: pp.calibrate("normal", estimators=["map"]), "draws"),
    ],
)
def test_refused_by_name(call, named, monkeypatch):
    monkeypatch.setattr(routes, "kernel", lambda *_, **__: pytest.fail("It compiled."))
    with pytest.raises(pp.InputError, match=named):
        call()
