"""Three Gaussians with full covariances, started from k-means."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
from scipy.cluster.vq import kmeans2

from benchmarks.plain.report import report


def build(x: np.ndarray, k: int = 3) -> pm.Model:
    d, centres = x.shape[1], kmeans2(x, k, minit="++", seed=0)[0]
    with pm.Model() as model:
        mu = pm.Normal("mu", x.mean(axis=0), 10, shape=(k, d), initval=centres)
        roots = [
            pm.LKJCholeskyCov(
                f"root{j}", n=d, eta=2, sd_dist=pm.LogNormal.dist(), store_in_trace=False
            )[0]
            for j in range(k)
        ]
        components = [pm.MvNormal.dist(mu[j], chol=roots[j]) for j in range(k)]
        pm.Mixture("x", pm.Dirichlet("weight", np.full(k, 2)), components, observed=x)
    return model


if __name__ == "__main__":
    report(build(pd.read_csv(sys.argv[1]).to_numpy()), ["mu", "weight"], Path(sys.argv[2]))
