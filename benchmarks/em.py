"""EM: 50 plain steps on 100,000 rows from a given start, set-up included, on one core."""

import numpy as np
import pandas as pd

import pointpost as pp
from benchmarks.race import Run, header, race
from pointpost.estimators.reference.em import EM

STEPS, ROWS = 50, 100_000


def pointpost(x: np.ndarray, start: dict[str, np.ndarray]) -> Run:
    lesson = pp.lesson("gaussian-mixture", components=len(start["mu"]))
    problem = pp.problem(lesson, pd.DataFrame(x).add_prefix("x"))

    def run(_: int) -> np.ndarray:
        em = EM(problem.call(lesson.mle), counts=None)
        here = em.start(start)
        for _ in range(STEPS):
            here = em.step(here)
        return here.p["mu"]

    return run


def scikit_learn(x: np.ndarray, start: dict[str, np.ndarray]) -> Run:
    from sklearn.mixture import GaussianMixture

    model = GaussianMixture(
        len(start["mu"]),
        tol=0,
        reg_covar=0,
        max_iter=STEPS,
        weights_init=start["weight"],
        means_init=start["mu"],
        precisions_init=np.linalg.inv(start["cov"]),
    )
    return lambda _: model.fit(x).means_


def main() -> None:
    header()
    rng = np.random.default_rng(0)
    for k, d in [(3, 2), (5, 10)]:
        means = rng.normal(0, 2, (k, d))
        x = means[rng.integers(k, size=ROWS)] + rng.standard_normal((ROWS, d))
        start = {
            "weight": np.full(k, 1 / k),
            "mu": means + 0.5,
            "cov": np.tile(np.eye(d), (k, 1, 1)),
        }
        peers = {"pointpost": pointpost, "scikit-learn": scikit_learn}
        race(f"{k} in {d}-D", peers, x, start, runs=5, exact=scikit_learn(x, start)(0))
