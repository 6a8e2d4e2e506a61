"""The MAP, the posterior and ArviZ's pictures of them."""

from pathlib import Path

import arviz as az
import pymc as pm


def report(model: pm.Model, names: list[str], folder: Path) -> None:
    with model:
        mode = pm.find_MAP(progressbar=False)
        tree = pm.sample(chains=4, random_seed=0, progressbar=False)
        pm.sample_posterior_predictive(tree, extend_inferencedata=True, progressbar=False)
    folder.mkdir(exist_ok=True)
    (folder / "estimates.txt").write_text(f"{mode}\n{az.summary(tree, var_names=names)}")
    for plot in (az.plot_dist, az.plot_trace, az.plot_rank):
        plot(tree, var_names=names).savefig(folder / f"{plot.__name__}.png")
    az.plot_ppc_dist(tree).savefig(folder / "predictive.png")
