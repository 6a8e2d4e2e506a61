"""What the MLE promises, and what it does not, seen over many simulated data sets."""

import numpy as np
import pandas as pd
from scipy import optimize, stats

import pointpost as pp

style = pp.style
THETA, MU, VARIANCE, RATE = 0.7, 5.0, 4.0, 1.5
TRUTHS = {
    "bernoulli": {"theta": THETA},
    "normal": {"mu": MU, "variance": VARIANCE},
    "exponential": {"rate": RATE},
}
INFORMATION = {  # of one observation, by the textbook
    "theta": ("1 / θ(1 − θ)", 1 / (THETA * (1 - THETA))),
    "mu": ("1 / σ²", 1 / VARIANCE),
    "variance": ("1 / 2σ⁴", 1 / (2 * VARIANCE**2)),
    "rate": ("1 / λ²", 1 / RATE**2),
}
SIZES = [5, 20, 100, 1000]
SMALL, LARGE = SIZES[0], SIZES[-1]


def simulate(replicates: int, seed: int) -> pd.DataFrame:
    """The MLEs: a row for each size and data set, and a column for each parameter."""
    options = {"sizes": SIZES, "replicates": replicates, "posterior_replicates": 1, "seed": seed}
    table = pd.concat(
        pp.converge(name, truth=truth, estimators=["reference-mle"], **options).table
        for name, truth in TRUTHS.items()
    )
    return table.pivot(index=["n", "replicate"], columns="parameter", values="estimate")


def consistency(page: pp.Page, mles: pd.DataFrame) -> dict[str, float]:
    page.section("Consistent, and Normal in the end")
    page.text(rf"""
        An estimate depends on the data, so it is itself random. To see its distribution, we
        simulate {len(mles.loc[SMALL]):,} data sets of each size and fit every one. Take waiting
        times with rate $\lambda = {RATE}$, whose MLE is $\hat\lambda = n / \sum_i y_i$.
    """)
    page.code(pp.problem("exponential").source)
    page.text(r"""
        If the model is right and smooth, and the truth is not on an edge, theory makes two
        promises. The MLE closes in on the truth: it is **consistent**. And its error, magnified
        by $\sqrt n$, becomes Normal, with a variance set by the Fisher information $I$:
        $$\sqrt{n}\,(\hat\theta - \theta) \to N(0,\, 1 / I(\theta))$$
    """)
    figure, axes = style.figure(2, 3, size=(8.6, 5.4), sharex="row")
    z, skew = np.linspace(-4, 6, 200), {}
    for (top, bottom), n in zip(axes.T, [SMALL, SIZES[1], LARGE], strict=True):
        rate = mles.loc[n, "rate"]
        errors, skew[n] = np.sqrt(n * INFORMATION["rate"][1]) * (rate - RATE), stats.skew(rate)
        top.hist(rate, np.linspace(0, 5, 51), color=style.colour("mle"))
        top.axvline(RATE, lw=1.2, **style.style("truth"))
        top.set(title=f"n = {n:,}", xlabel="MLE of λ", yticks=[])
        bottom.hist(errors, z[::10], density=True, color=style.colour("mle"), alpha=0.6)
        bottom.plot(z, stats.norm.pdf(z), color="black")
        bottom.set(xlabel="error × √(n I)", yticks=[], ylim=(0, 0.55))
    caption = "Above, the estimates gather at the truth. Below, their errors against N(0, 1)."
    page.figure(figure, caption)
    page.text(f"""
        Both are promises about large n. The skewness, which is 0 for a Normal, is
        {skew[SMALL]:.1f} at n = {SMALL} and {skew[LARGE]:.1f} at n = {LARGE:,}.
    """)
    return {"skew_small": skew[SMALL], "skew_large": skew[LARGE]}


def efficiency(page: pp.Page, mles: pd.DataFrame, seed: int) -> dict[str, float]:
    page.section("Information and the Cramér–Rao bound")
    page.text(r"""
        The **Fisher information** is the expected curvature of one observation's log-likelihood.
        It limits how well any unbiased estimator can do, by the **Cramér–Rao bound**:
        $$I(\theta) = -E\left[\frac{\partial^2 \ell}{\partial \theta^2}\right] \qquad
        \mathrm{Var}(\hat\theta) \ge \frac{1}{n I(\theta)}$$
        We can measure it with no algebra: simulate many rows, and average the model's Hessian.
    """)
    rows, many = {}, 200_000
    for name, truth in TRUTHS.items():
        _, hessian = pp.problem(name, n=many, truth=truth, seed=seed).derivatives(truth)
        for label in truth:
            formula, exact = INFORMATION[label]
            ratios = [mles.loc[n, label].var() * n * exact for n in (SMALL, LARGE)]
            rows[label] = [formula, exact, -hessian.loc[label, label] / many, *ratios]
    ratio_names = [f"Var / bound, n = {n:,}" for n in (SMALL, LARGE)]
    columns = ["I", "its value", "the model's curvature", *ratio_names]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    noise = np.sqrt(2 / len(mles.loc[LARGE]))
    caption = f"A coin, a Normal and waiting times. A ratio near 1 is good to about ±{noise:.2f}."
    page.table(table, caption, digits=3)
    page.text(r"""
        The coin's $k/n$ is unbiased with variance $\theta(1 - \theta)/n$, so it meets the bound at
        every size, as the Normal mean does. The other two meet it only in the limit. The MLE of
        the variance can even fall below it, because the bound is for *unbiased* estimators.
    """)
    misfit = (table["the model's curvature"] / table["its value"] - 1).abs().max()
    return {"coin_ratio": table.loc["theta", ratio_names[0]], "curvature_misfit": misfit}


def bias(page: pp.Page, mles: pd.DataFrame) -> dict[str, float]:
    page.section("Not unbiased")
    page.text(r"""
        The data lie closer to their own mean than to the true one, so the variance comes out too
        small. A few short waits make the rate far too large, and long ones cannot make up for it:
        $$E[\hat\sigma^2] = \frac{n - 1}{n}\,\sigma^2 \qquad
        E[\hat\lambda] = \frac{n}{n - 1}\,\lambda$$
    """)
    ratios = (mles[["variance", "rate"]] / [VARIANCE, RATE]).groupby("n")
    mean, error, n = ratios.mean(), ratios.sem(), np.geomspace(SMALL, LARGE, 100)
    figure, ax = style.figure()
    for i, (label, theory) in enumerate({"rate": n / (n - 1), "variance": (n - 1) / n}.items()):
        ax.plot(n, theory, color=style.class_colour(i), label=label)
        ax.errorbar(SIZES, mean[label], 2 * error[label], fmt="o", color=style.class_colour(i))
    ax.axhline(1, lw=1, **style.style("truth"))
    ax.set(xscale="log", xlabel="n", ylabel="mean MLE / truth")
    ax.legend()
    page.figure(figure, "Lines are the formulas. Points are simulated, ± 2 Monte Carlo errors.")
    return {"variance_ratio": mean.loc[SMALL, "variance"], "rate_ratio": mean.loc[SMALL, "rate"]}


def invariance(page: pp.Page, mles: pd.DataFrame, seed: int) -> dict[str, float]:
    page.section("Invariant")
    result = pp.compare("exponential", n=SMALL, truth={"rate": RATE}, estimators="mle", seed=seed)
    rate, problem = result.fits["mle"].estimate[0], result.problem
    wait = optimize.minimize_scalar(
        lambda wait: -problem.log_likelihood({"rate": 1 / wait}), bounds=(1e-3, 100)
    ).x
    waits = 1 / mles.loc[SMALL, "rate"]
    page.text(rf"""
        Renaming the points of a hill does not move its top, so the MLE of $g(\theta)$ is
        $g(\hat\theta)$. For one set of {SMALL} waits, the best rate is {rate:.4f}. A separate
        search for the best *mean wait* finds {wait:.4f}, and 1/{rate:.4f} = {1 / rate:.4f}.

        Unbiasedness does not carry over like this. The rate is biased, yet its reciprocal averages
        {waits.mean():.3f} ± {waits.sem():.3f} at n = {SMALL}, where the truth is {1 / RATE:.3f}.
    """)
    return {"rate_times_wait": rate * wait}


def exercises(page: pp.Page, mles: pd.DataFrame) -> None:
    page.section("Exercises")
    squares = SMALL * mles.loc[SMALL, "variance"]
    errors = [((squares / (SMALL + extra) - VARIANCE) ** 2).mean() for extra in (-1, 0, 1)]
    page.exercise(
        f"""Dividing the sum of squares by n − 1 removes the variance's bias. At n = {SMALL}, does
        it bring the estimate closer to the truth, in mean squared error?""",
        f"""No. Dividing by n − 1, n and n + 1 gives mean squared errors of {errors[0]:.1f},
        {errors[1]:.1f} and {errors[2]:.1f} in these simulations. A little bias buys a larger fall
        in variance. A prior makes the same trade.""",
    )
    needed = 1 / (INFORMATION["theta"][1] * 0.01**2)
    page.exercise(
        f"How many tosses estimate θ = {THETA} with a standard error of 0.01? Which θ needs most?",
        f"""Solve 1/(n I) = 0.01², with I = {INFORMATION["theta"][1]:.2f}: n = {needed:,.0f}. A fair
        coin has the least information, and needs {0.5 * 0.5 / 0.01**2:,.0f}.""",
    )


@pp.experiment("What the MLE promises", "Is the most likely value also a good estimate?")
def mle_properties(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    mles = simulate(400 if quick else 4000, seed)
    facts = consistency(page, mles) | efficiency(page, mles, seed)
    facts |= bias(page, mles) | invariance(page, mles, seed)
    exercises(page, mles)
    spread = mles.loc[LARGE, "rate"].std() * np.sqrt(LARGE * INFORMATION["rate"][1])
    page.finding(f"""
        With much data, yes: at n = {LARGE:,} the MLE of a rate is nearly Normal, and scatters
        {spread:.2f} times as widely as the Cramér–Rao bound. With little, it can be biased: at
        n = {SMALL} a variance comes out {1 - facts["variance_ratio"]:.0%} too small on average,
        and a rate {facts["rate_ratio"] - 1:.0%} too large.
    """)
    return facts | {"spread": spread}


if __name__ == "__main__":
    mle_properties.main()
