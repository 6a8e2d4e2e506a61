"""The data, and the same models as each tool's own users write them."""

import logging
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pointpost as pp
from pointpost.common.machine import cache_folder

SD, A, B = 5.0, 2.0, 2.0  # coefficients ~ Normal(0, SD), sigma² ~ InverseGamma(A, B)


def table(kind: str, n: int, columns: int, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, columns))
    if kind == "gaussian-mixture":
        return pd.DataFrame(x + np.array([[0, 0], [5, 5], [0, 5]])[np.arange(n) % 3]).add_prefix(
            "x"
        )
    score = 0.5 + x @ np.linspace(-1, 1.2, columns)
    y = rng.normal(score) if kind == "ridge" else (rng.logistic(score) > 0).astype(int)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def arrays(data: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return data.drop(columns="y").to_numpy(float), data["y"].to_numpy()


def ours(kind: str, data: pd.DataFrame) -> Any:
    if kind == "gaussian-mixture":
        return pp.problem(pp.lesson(kind, components=3), data)
    priors = {"prior_sd": SD, "intercept_sd": SD, "intercept_mean": 0, "centre": 0}
    noise = {"a": A, "b": B} if kind == "ridge" else {}
    return pp.problem(pp.lesson(kind, **priors, **noise), data, response="y")


def pymc_model(kind: str, data: pd.DataFrame, flat: bool = False) -> Any:
    import pymc as pm

    logging.getLogger("pymc").setLevel(logging.ERROR)
    if kind == "gaussian-mixture":
        from benchmarks.plain.mixture import build

        return build(data.to_numpy())
    x, y = arrays(data)
    with pm.Model() as model:
        if flat:
            level, w = pm.Flat("intercept"), pm.Flat("w", shape=x.shape[1])
        else:
            level, w = pm.Normal("intercept", 0, SD), pm.Normal("w", 0, SD, shape=x.shape[1])
        if kind == "logistic":
            pm.Bernoulli("y", logit_p=level + x @ w, observed=y)
        else:
            sigma = pm.HalfFlat("sigma")
            if not flat:
                pm.Potential("noise", -(2 * A + 1) * pm.math.log(sigma) - B / sigma**2)
            pm.Normal("y", level + x @ w, sigma, observed=y)
    return model


def stan_model(kind: str) -> Any:
    """Compiled in the cache folder, with Stan's own optimisations."""
    import cmdstanpy

    try:
        cmdstanpy.cmdstan_path()
    except ValueError:
        raise ImportError("set CMDSTAN to a CmdStan installation") from None
    cmdstanpy.disable_logging()
    source = Path(__file__).with_name("stan") / f"{kind}.stan"
    copy = shutil.copy2(source, cache_folder())
    return cmdstanpy.CmdStanModel(
        stan_file=copy, stanc_options={"O1": True}, cpp_options={"STAN_NO_RANGE_CHECKS": True}
    )


def stan_data(data: pd.DataFrame, flat: bool = False) -> dict[str, Any]:
    x, y = arrays(data)
    return {
        "N": len(x),
        "K": x.shape[1],
        "x": x,
        "y": y,
        "s": SD,
        "a": A,
        "b": B,
        "flat": int(flat),
    }


def stan_coefficients(fit: Any) -> np.ndarray:
    return np.append(fit.stan_variable("intercept"), fit.stan_variable("w"))
