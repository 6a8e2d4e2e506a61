"""EM for two kinds of waiting time: its steps, its accuracy and its speed."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import entr

import pointpost as pp

style = pp.style
LESSON = "exponential-mixture"
TRUTH = {"weight[0]": 0.4, "rate[0]": 0.5, "rate[1]": 5.0}
START = {"weight[0]": 0.5, "rate[0]": 1.0, "rate[1]": 2.0}
NAMES = {"weight[0]": "slow share", "rate[0]": "slow rate", "rate[1]": "fast rate"}
N, STEPS, CLOSE = 2000, 5000, 1e-3


def em(data: pd.DataFrame | np.ndarray, steps: int, start: dict[str, float] = START) -> pp.Result:
    plain = pp.estimator("reference-mle", method="em", start=start, steps=steps)
    return pp.compare(LESSON, data, estimators={"EM": plain})


def the_steps(page: pp.Page, seed: int) -> dict[str, float]:
    page.section("The two steps")
    page.text(r"""
        A help desk gets slow calls and fast ones, and logs only how long each took:
        $$p(y) = \sum_k \pi_k\, \lambda_k e^{-\lambda_k y}$$
        If we knew each call's kind, a rate would be a count divided by a total time. The E step
        supplies the kinds as probabilities, and the M step uses them as fractional counts:
        $$r_{ik} \propto \pi_k \lambda_k e^{-\lambda_k y_i}$$
        $$\pi_k \leftarrow \frac{\sum_i r_{ik}}{n} \qquad
        \lambda_k \leftarrow \frac{\sum_i r_{ik}}{\sum_i r_{ik}\, y_i}$$
    """)
    problem = pp.problem(LESSON, n=N, truth=TRUTH, seed=seed)
    page.code(problem.source)
    y, history = problem.data["wait"].to_numpy(), em(problem.data, 200).fits["EM"].history
    shares = problem.predict(y, START).to_numpy()  # the E step
    by_hand = shares.sum(axis=0) / (y @ shares)  # the M step's rates
    table = history.loc[[0, 1, 2, 5, 10, 20, 50, 200], [*NAMES, "log_likelihood"]]
    table = table.round(3).rename(columns=NAMES | {"log_likelihood": "log-likelihood"})
    truth = ", ".join(f"{NAMES[label]} {value:g}" for label, value in TRUTH.items())
    page.table(table.rename_axis("step"), f"EM on {N:,} calls. The truth: {truth}.", digits=5)

    end, t = history.filter(like="[").iloc[-1], np.linspace(0, 6, 200)
    figure, (left, right) = style.figure(1, 2)
    counts, edges = np.histogram(y, np.linspace(0, 6, 31))
    left.stairs(
        counts / N / np.diff(edges), edges, fill=True, color=style.colour("prior"), alpha=0.3
    )
    parts = [end[f"weight[{k}]"] * stats.expon.pdf(t, scale=1 / end[f"rate[{k}]"]) for k in (0, 1)]
    left.plot(t, sum(parts), color="black", label="mixture")
    for k, name in enumerate(["slow", "fast"]):
        left.plot(t, parts[k], "--", color=style.class_colour(k), label=name)
        right.plot(t, problem.predict(t, end)[k], color=style.class_colour(k), label=name)
    left.set(title="The fit", xlabel="wait", ylabel="density", yscale="log", ylim=(3e-3, 5))
    right.set(title="Responsibilities", xlabel="wait", ylabel="probability", xlim=(0, 3))
    left.legend()
    right.legend()
    caption = "On a log scale one exponential is a straight line. The bend gives the second away."
    page.figure(figure, caption)
    return {"step_error": np.abs(by_hand - history.loc[1, ["rate[0]", "rate[1]"]]).max()}


def recovery(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    page.section("Recovering the truth")
    sizes, count = ([100, 1000, 10_000], 8) if quick else ([100, 300, 1000, 3000, 10_000], 60)
    study = pp.converge(
        LESSON, truth=TRUTH, estimators="reference-mle", sizes=sizes, replicates=count, seed=seed
    )
    figure, axes = style.figure(1, 3, size=(8.8, 3.3))
    for ax, (label, name) in zip(axes, NAMES.items(), strict=True):
        fits = study.table[study.table["parameter"] == label]
        ax.plot(fits["n"], fits["estimate"], **style.marker("mle") | {"markersize": 4}, alpha=0.3)
        ax.axhline(TRUTH[label], lw=1.2, **style.style("truth"))
        ax.set(title=name, xscale="log", xlabel="calls", ylim=(0, 2.2 * TRUTH[label]))
    page.figure(figure, f"The MLEs of {count} data sets at each size. The line is the truth.")
    errors = (study.table["estimate"] / study.table["truth"] - 1).abs().groupby(study.table["n"])
    few, many = errors.median().iloc[[0, -1]]
    page.text(f"""
        No call ever comes with a label, and still the estimates close in. The median relative
        error is {few:.0%} with {sizes[0]} calls, and {many:.1%} with {sizes[-1]:,}.
    """)
    return {"error_few": few, "error_many": many, "most_calls": sizes[-1]}


def speed(page: pp.Page) -> dict[str, float]:
    page.section("Close rates make EM slow")
    page.text(r"""
        Near the top, each EM step shrinks the remaining error by a constant factor: the share of
        the information that is *missing* with the labels. When the rates are close, a wait says
        little about its kind, and that factor is nearly 1. To keep luck out of the comparison,
        these data are evenly spaced quantiles of each exponential.
    """)
    figure, ax = style.figure()
    rows = {}
    for ratio in (10, 4, 2):
        slow, fast = (stats.expon.ppf((np.arange(n) + 0.5) / n) for n in (800, 1200))
        result = em(np.concatenate([slow / 0.5, fast / (0.5 * ratio)]), STEPS)
        history = result.fits["EM"].history
        gap = history["log_likelihood"].iloc[-1] - history["log_likelihood"]
        ax.plot(gap[1:][gap > 1e-7], label=f"rates 1 : {ratio}")
        shares = result.problem.predict(result.problem.data, history.filter(like="[").iloc[-1])
        hasty = int((gap.diff().abs() < CLOSE).idxmax())
        rows[f"1 : {ratio}"] = {
            "doubt about a label, in bits": entr(shares.to_numpy()).sum(axis=1).mean() / np.log(2),
            f"steps to come within {CLOSE}": int((gap < CLOSE).idxmax()),
            f"first step to gain under {CLOSE}": hasty,
            "slow share there": history.loc[hasty, "weight[0]"],
            "at the top": history["weight[0]"].iloc[-1],
        }
    ax.set(xscale="log", yscale="log", xlabel="EM step", ylabel="log-likelihood still to gain")
    ax.set_ylim(bottom=1e-6)
    ax.legend()
    page.figure(figure, "The same start and the same number of calls.", cover=True)
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("rates")
    page.table(table, "How long EM takes, and where a common stopping rule would leave it.", 2)
    _, steps, stops, there, top = zip(*table.itertuples(index=False), strict=True)
    page.warning(f"""
        A small gain does not mean that EM has arrived. At 1 : 2, stopping at the first gain under
        {CLOSE} ends after {stops[-1]} steps with a slow share of {there[-1]:.2f}. The maximum has
        {top[-1]:.2f}.
    """)
    return {"steps_apart": steps[0], "steps_close": steps[-1]}


def exercises(page: pp.Page, seed: int) -> None:
    page.section("Exercises")
    problem = pp.problem(LESSON, n=N, truth=TRUTH, seed=seed)
    share, slow, fast = TRUTH.values()
    even = np.log((1 - share) * fast / (share * slow)) / (fast - slow)
    page.exercise(
        "Under the true parameters, which wait is equally likely to be a slow call or a fast one?",
        rf"""Set $\pi_0 \lambda_0 e^{{-\lambda_0 y}} = \pi_1 \lambda_1 e^{{-\lambda_1 y}}$ and take
        logs: y = {even:.3f}. The model's responsibility there is
        {problem.predict(np.array([even]), TRUTH).iloc[0, 0]:.2f}.""",
    )
    first = em(problem.data, 1).fits["EM"].history.iloc[1]
    mean = sum(first[f"weight[{k}]"] / first[f"rate[{k}]"] for k in (0, 1))
    page.exercise(
        "Show that after any M step, the mixture's mean equals the mean of the data.",
        rf"""The M step gives $\pi_k / \lambda_k = \sum_i r_{{ik}}\, y_i / n$, and each call's
        responsibilities sum to 1. After the first step above, the mixture's mean is {mean:.5f},
        and the data's is {problem.data["wait"].mean():.5f}.""",
    )


@pp.experiment("A mixture of waiting times", "Can EM separate two rates, and how fast?")
def exponential_mixture(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    facts = the_steps(page, seed) | recovery(page, seed, quick) | speed(page)
    exercises(page, seed)
    page.finding(f"""
        From {facts["most_calls"]:,} unlabelled waits, EM recovers the rates and their shares with
        a median error of {facts["error_many"]:.1%}. Its speed depends on the overlap: it needs
        {facts["steps_apart"]} steps when one rate is ten times the other, and
        {facts["steps_close"]:,} when it is twice the other.
    """)
    return facts


if __name__ == "__main__":
    exponential_mixture.main()
