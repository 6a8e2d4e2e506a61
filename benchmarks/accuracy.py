"""Accuracy: correct digits of the MLE's worst coefficient, with each tool's defaults.

"wrong" is under 2 digits, or an answer where no single one exists, with no error or warning.
"""

import warnings
from collections.abc import Callable
from fractions import Fraction

import numpy as np
import pandas as pd

import pointpost as pp
from benchmarks import problems
from benchmarks.race import digits, header, row

type Tool = Callable[[str, pd.DataFrame], np.ndarray | None]  # None if it reports a failure


def least_squares(data: pd.DataFrame) -> np.ndarray:
    """Exactly, in rational numbers."""
    table = np.vectorize(Fraction, otypes=[object])(np.column_stack([np.ones(len(data)), data]))
    system = (table.T @ table)[:-1]
    for i in range(len(system)):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    return system[:, -1].astype(float)


def cases() -> dict[str, tuple[str, pd.DataFrame, np.ndarray | None]]:
    rng, frame = np.random.default_rng(0), pd.DataFrame
    a, b, noise = rng.standard_normal((3, 60))
    t = np.linspace(1, 20, 60)
    linear = {
        "Well scaled": frame({"a": a, "b": b, "y": 1 + a - b + noise}),
        "Response in millions": frame({"a": a, "y": 1e6 * (3 + a + noise)}),
        "Columns of 1e-6 and 1e6": frame({"a": 1e-6 * a, "b": 1e6 * b, "y": 1 + a - b + noise}),
        "Calendar years": frame({"year": 2000 + t, "y": t + noise}),
        "Polynomial of degree 7": frame({f"t{k}": t**k for k in range(1, 8)} | {"y": t + noise}),
    }
    two = [1, 0, 0, 0, 0, 1, 1, 1, 1, 0]  # odds of 1/4 in the first five rows, and then of 4
    step = np.log(16)
    return {name: ("ridge", data, least_squares(data)) for name, data in linear.items()} | {
        "Repeated column": ("ridge", frame({"a": a, "b": 2 * a, "y": a + noise}), None),
        "Logistic, calendar years": (
            "logistic",
            frame({"year": np.repeat([2020.0, 2021], 5), "y": two}),
            np.array([-step / 2 - 2020 * step, step]),
        ),
        "Logistic, a column of 1e-7": (
            "logistic",
            frame({"a": np.repeat([0, 1e-7], 5), "y": two}),
            np.array([-step / 2, 1e7 * step]),
        ),
        "Separated": ("logistic", frame({"a": a, "b": b, "y": (a + b > 0) * 1}), None),
        "Partly separated": ("logistic", frame({"a": a > 1, "y": (a > 1) | (b > 0)}) * 1, None),
    }


def pointpost(kind: str, data: pd.DataFrame) -> np.ndarray | None:
    fit = pp.compare(kind, data, response="y", estimators=["mle"]).fits["mle"]
    return fit.estimate[: data.shape[1]] if fit.status == "ok" else None


def find_map(kind: str, data: pd.DataFrame) -> np.ndarray | None:
    import pymc as pm

    model = problems.pymc_model(kind, data, flat=True)
    point, result = pm.find_MAP(model=model, jitter=False, progressbar=False, return_raw=True)
    return np.append(point["intercept"], point["w"]) if result.success else None


def cmdstan(kind: str, data: pd.DataFrame) -> np.ndarray | None:
    try:
        fit = problems.stan_model(kind).optimize(
            problems.stan_data(data, True), seed=0, sig_figs=17
        )
    except RuntimeError:
        return None
    return problems.stan_coefficients(fit)


def statsmodels(kind: str, data: pd.DataFrame) -> np.ndarray | None:
    import statsmodels.api as sm

    x, y = problems.arrays(data)
    if kind == "ridge":
        return sm.OLS(y, sm.add_constant(x)).fit().params
    return sm.Logit(y, sm.add_constant(x)).fit(disp=False).params


def scikit_learn(kind: str, data: pd.DataFrame) -> np.ndarray | None:
    from sklearn.linear_model import LinearRegression, LogisticRegression

    model = LinearRegression() if kind == "ridge" else LogisticRegression(C=np.inf)
    model.fit(*problems.arrays(data))
    return np.append(model.intercept_, model.coef_)


TOOLS: dict[str, Tool] = {
    "pointpost": pointpost,
    "find_MAP": find_map,
    "CmdStan": cmdstan,
    "statsmodels": statsmodels,
    "scikit-learn": scikit_learn,
}


def judge(tool: Tool, kind: str, data: pd.DataFrame, exact: np.ndarray | None) -> str:
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        try:
            answer = tool(kind, data)
        except ImportError:
            return "not run"
    correct = 0 if answer is None or exact is None else digits(answer, exact)
    if correct >= 2:
        return f"{correct:.1f}"
    objected = any(not issubclass(w.category, DeprecationWarning | FutureWarning) for w in heard)
    return "flagged" if answer is None or objected else "**wrong**"


def main() -> None:
    header(["Problem", *TOOLS])
    for name, case in cases().items():
        row(name, *(judge(tool, *case) for tool in TOOLS.values()))
