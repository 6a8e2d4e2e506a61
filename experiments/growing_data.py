"""The MLE, the MAP and the posterior meet as the data grows, in every model of the course."""

import numpy as np
import pandas as pd
from scipy import stats

import pointpost as pp

style = pp.style
EXACT = ["bernoulli", "normal", "exponential", "ridge", "mvnormal", "gaussian-classifier"]
# A network's weights are not identified, and random effects grow by groups.
LESSONS = [name for name in pp.lessons() if name not in ("network", "random-effects")]
SIZES = [100, 1000, 10_000]
RATE, WAITS = 1.5, [2, 5, 20, 100, 1000]
MODES = {"mle": "reference-mle", "map": "reference-map"}


def slope(values: pd.Series) -> float:
    """The power of n, which is the index."""
    return np.polyfit(np.log(values.index), np.log(values), 1)[0]


def one_model(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    page.section("The posterior turns Gaussian")
    page.text(r"""
        The log posterior is a sum of $n$ terms from the data and one from the prior. As $n$ grows,
        the prior is outvoted, and the peak gets so narrow that only its curvature matters. This is
        the **Bernstein–von Mises theorem**:
        $$p(\theta \mid y) \approx N\left(\hat\theta,\; \frac{1}{n I(\theta)}\right)$$
        A Gaussian fitted to the peak is the **Laplace approximation**. We watch it happen for
        waiting times, where the fit is made to the log of the rate.
    """)
    lesson = pp.lesson("exponential", alpha=2, beta=2)
    page.code(pp.problem(lesson).source)
    estimators = MODES | {"posterior": "reference-posterior", "laplace": "laplace"}
    count = 20 if quick else 100
    study = pp.converge(
        lesson,
        truth={"rate": RATE},
        estimators=estimators,
        sizes=WAITS,
        replicates=count,
        posterior_replicates=count,
        seed=seed,
    )
    waits = pp.problem(lesson, n=WAITS[-1], truth={"rate": RATE}, seed=seed).data
    figure, axes = style.figure(1, 3, size=(8.8, 3.6))
    gaps = {}
    for ax, n in zip(axes, [WAITS[0], WAITS[2], WAITS[-1]], strict=True):
        fits = pp.compare(lesson, waits[:n], estimators=estimators, seed=seed).fits
        exact = stats.gamma(2 + n, scale=1 / (2 + waits["wait"][:n].sum()))
        logs, x = np.log(fits["laplace"].draws), np.linspace(*exact.ppf([1e-4, 0.9995]), 300)
        fitted = stats.lognorm(logs.std(), scale=np.exp(logs.mean()))
        ax.plot(x, exact.pdf(x), label="posterior", **style.style("posterior"))
        ax.plot(x, fitted.pdf(x), label="Laplace", **style.style("laplace"))
        for name in MODES:
            ax.axvline(fits[name].estimate[0], label=style.label(name), lw=1.5, **style.style(name))
        ax.set(title=f"n = {n:,}", xlabel="rate", yticks=[])
        gaps[n] = np.abs(exact.cdf(x) - fitted.cdf(x)).max()
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    caption = f"Note the scales. The two curves' probabilities differ by up to {gaps[WAITS[0]]:.2f}"
    page.figure(figure, f"{caption} on the left, and {gaps[WAITS[-1]]:.2f} on the right.")
    page.text(f"""
        One data set may be lucky, so we repeat this {count} times and ask at each size whether the
        MAP is enough. {study.finding.sentence}
    """)
    return {"laplace_few": gaps[WAITS[0]], "laplace_many": gaps[WAITS[-1]]}


def measure(name: str, seed: int, quick: bool) -> pd.DataFrame:
    """One lesson's errors and gaps at each size, each a median over parameters and data sets."""
    estimators, sizes = dict(MODES), SIZES
    if name in EXACT or not quick:
        estimators["mean"] = "reference-posterior" if name in EXACT else "nuts"
    count = (10 if "mixture" in name else 30) * (1 if quick else 4)
    table = pp.converge(
        name,
        estimators=estimators,
        sizes=sizes,
        replicates=count,
        posterior_replicates=1,
        seed=seed,
    ).table
    sound = table[table["status"] == "ok"].set_index(["estimator", "n", "replicate", "parameter"])
    mle, mode = sound.loc["mle"], sound.loc["map"]
    unit = mle["sd"].loc[sizes[-1]].groupby("parameter").median() * np.sqrt(sizes[-1])
    gaps = {"error": mle["estimate"] - mle["truth"], "gap": mode["estimate"] - mle["estimate"]}
    found = {name: gap.abs().div(unit, level="parameter") for name, gap in gaps.items()}
    found = {name: gap.groupby("n").median() for name, gap in found.items()}
    if "mean" in sound.index:
        full = sound.loc["mean"]
        found["shift"] = (
            ((mode["estimate"] - full["estimate"]) / full["sd"]).abs().groupby("n").max()
        )
    found["coverage"] = mle["truth"].between(mle["lower"], mle["upper"]).groupby("n").mean()
    return pd.DataFrame(found).assign(failed=(table["status"] != "ok").groupby(table["n"]).mean())


def every_model(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    page.section("Two speeds")
    page.text(r"""
        The MLE's error is noise, and averages away like $1/\sqrt n$. The prior's pull is a fixed
        force against a curvature that grows like $n$, so it fades faster:
        $$\hat\theta_{\text{MAP}} - \hat\theta_{\text{MLE}} \approx
        \frac{1}{n}\, I^{-1}\, \nabla \log p(\theta)$$
        So the choice of estimator stops mattering long before the estimate is exact.
    """)
    found = {name: measure(name, seed, quick) for name in LESSONS}
    figure, axes = style.figure(1, 2, size=(8.6, 4.2), sharey=True)
    panels = {"error": ("MLE to truth", "mle", 0.5), "gap": ("MAP to MLE", "map", 1)}
    for ax, (column, (title, look, power)) in zip(axes, panels.items(), strict=True):
        for each in found.values():
            ax.loglog(each[column], color=style.colour(look), alpha=0.55, lw=1.5)
        guide = 2 * max(each[column].iloc[0] for each in found.values())
        label = "1/n" if power == 1 else "1/√n"
        ax.plot(SIZES, guide * (SIZES[0] / np.array(SIZES)) ** power, "k--", lw=1.5, label=label)
        ax.set(title=title, xlabel="n")
        ax.legend()
    axes[0].set(ylabel="median distance")
    caption = "One line a model. The unit is each parameter's standard error, scaled to one row."
    page.figure(figure, caption, cover=True)
    few, many = SIZES[0], SIZES[-1]
    table = pd.DataFrame(
        {
            "error, power": slope(each["error"]),
            "gap, power": slope(each["gap"]),
            f"shift at {few}": each.get("shift", {}).get(few, np.nan),
            f"shift at {many:,}": each.get("shift", {}).get(many, np.nan),
            "coverage": each["coverage"][many],
        }
        for each in found.values()
    ).set_axis(LESSONS)
    page.table(
        table.round(2),
        f"""The fitted powers of n. The shift is the largest distance from the MAP to the posterior
        mean in one data set, in posterior standard deviations (a dash: no sound posterior was
        drawn). Coverage is the share of the MLE's 95% intervals that hold the truth, at
        n = {many:,}.""",
    )
    failed = pd.Series({name: each["failed"].mean() for name, each in found.items()})
    page.text(f"""
        Only fits with the verdict `ok` are counted, and that is {1 - failed.mean():.1%} of them.
        The theorem needs identified parameters, a fixed number of them, and a truth inside the
        prior's support. The two coins, the network and the eight schools each lack one of these.
    """)
    middle = table.median()
    return {"error_power": middle.iloc[0], "gap_power": middle.iloc[1], "coverage": middle.iloc[4]}


def intervals(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    page.section("Can the intervals be trusted?")
    page.text("""
        There are two tests. **Coverage** fixes the truth, and counts how often a 95% interval
        holds it. **Calibration** draws the truth from the prior, and asks where it ranks among the
        posterior's draws: for a correct posterior every rank is equally likely, at any n.
    """)
    count, sizes = 500 if quick else 2000, [5, 20, 100, 1000]
    options = {"sizes": sizes, "replicates": count, "posterior_replicates": 1, "seed": seed}
    study = pp.converge("bernoulli", truth={"theta": 0.9}, estimators="reference-mle", **options)
    vague = pp.lesson("exponential", alpha=0.3, beta=1)
    estimators = {"posterior": "reference-posterior", "laplace": "laplace"}
    check = pp.calibrate(vague, n=1, estimators=estimators, replicates=count, seed=seed)
    figure, (left, right) = style.figure(1, 2)
    rows = study.summary
    left.errorbar(rows["n"], rows["coverage"], 2 * rows["coverage_mcse"], **style.style("mle"))
    left.axhline(0.95, lw=1.2, **style.style("truth"))
    left.set(title="Coverage", xscale="log", xlabel="tosses", ylabel="share of intervals")
    for name, ranks in check.table.groupby("estimator")["pit"]:
        look = {"histtype": "step", "lw": 2.2, "label": name, "color": style.colour(name)}
        right.hist(ranks, np.linspace(0, 1, 11), density=True, **look)
    right.axhline(1, lw=1.2, **style.style("truth"))
    right.set(title="Calibration", xlabel="rank of the truth", ylabel="density")
    right.legend(loc="lower center")
    caption = "Left: the MLE ± 1.96 standard errors, for a coin with θ = 0.9."
    page.figure(figure, f"{caption} Right: one wait, under a Gamma(0.3, 1) prior.")
    p_value = check.summary.set_index("estimator")["p_value"]
    first, last = rows["coverage"].iloc[[0, -1]]
    page.text(f"""
        The MLE's interval leans on the theorem. With {sizes[0]} tosses it covers {first:.0%} of the
        time, since a run of heads leaves it no width; with {sizes[-1]:,} it covers {last:.0%}. A
        test of uniform ranks gives p = {p_value["posterior"]:.2g} for the exact posterior, and
        about $10^{{{np.log10(p_value["laplace"]):.0f}}}$ for the Laplace fit to a single wait.
        By chance alone, p falls below 0.01 in one run of a hundred.
    """)
    return {"covers_few": first, "covers_many": last} | p_value.add_suffix("_p").to_dict()


def exercises(page: pp.Page, facts: dict[str, float]) -> None:
    page.section("Exercises")
    page.exercise(
        "You collect 100 times as much data. How much do the error and the MAP–MLE gap shrink?",
        f"""In theory by 10 and by 100. The powers measured above give
        {100 ** -facts["error_power"]:.0f} and {100 ** -facts["gap_power"]:.0f}.""",
    )
    stubborn = pp.lesson("bernoulli", alpha=1000, beta=1000)
    sizes = [100, 10_000, 1_000_000]
    tosses = (np.arange(n) % 10 < 9 for n in sizes)
    modes = [
        pp.compare(stubborn, y, estimators="reference-map").table["estimate"][0] for y in tosses
    ]
    page.exercise(
        "Nine tosses in ten are heads, but the prior is Beta(1000, 1000). Is 10,000 a large n?",
        f"""Not here. With 100, 10,000 and a million tosses, the MAP is {modes[0]:.3f},
        {modes[1]:.3f} and {modes[2]:.3f}. The gap falls like 1/n only once the data outweigh the
        prior, which is worth about 2,000 tosses. "Large" depends on the model, so check it.""",
    )


@pp.experiment("As the data grows", "When do the MLE, the MAP and the posterior agree?")
def growing_data(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    facts = one_model(page, seed, quick) | every_model(page, seed, quick)
    facts |= intervals(page, seed, quick)
    exercises(page, facts)
    page.finding(f"""
        Across {len(LESSONS)} models, the MLE's error typically falls like
        $n^{{{facts["error_power"]:.2f}}}$, and the gap between MAP and MLE like
        $n^{{{facts["gap_power"]:.2f}}}$. So the estimators agree with each other long before they
        agree with the truth. With little data, beware: a 95% interval around the MLE can
        cover only {facts["covers_few"]:.0%} of the time.
    """)
    return facts


if __name__ == "__main__":
    growing_data.main()
