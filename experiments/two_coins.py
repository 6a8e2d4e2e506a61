"""Two coins and no labels: EM always gives an answer, even when the data hold none."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import pointpost as pp

style = pp.style
SINGLE = [1, 0, 0, 1, 1]  # H T T H H
OF_TEN = [5, 9, 8, 4, 7]  # heads in ten tosses (Do and Batzoglou, 2008)
STARTS = [(0.6, 0.5), (0.9, 0.1), (0.3, 0.05), (0.1, 0.6), (0.75, 0.95)]
COINS = ["theta[0]", "theta[1]"]
AXIS = np.linspace(0.005, 0.995, 100)


def fit(heads: list[int], trials: int, seed: int) -> pp.Result:
    """Plain EM from every start, and the posterior under flat priors."""
    lesson = pp.lesson("coin-mixture", trials=trials, equal_weights=True, alpha=1, beta=1)
    estimators = {"nuts": pp.estimator("nuts", whiten=False, draws=10_000)}
    for start in STARTS:
        at = dict(zip(COINS, start, strict=True))
        estimators[str(start)] = pp.estimator("reference-mle", method="em", start=at, steps=100)
    return pp.compare(lesson, heads, estimators=estimators, seed=seed)


def square(ax: Axes, title: str) -> None:
    ax.set(title=title, xlabel="θ of coin A", ylabel="θ of coin B", xlim=(0, 1), ylim=(0, 1))
    ax.set_aspect("equal")


def show(
    page: pp.Page, result: pp.Result, caption: str, ridge: float | None = None
) -> tuple[pd.DataFrame, np.ndarray]:
    """Add the figure and the table. Returns that table, and the posterior's draws (draws, coin)."""
    a, b = np.meshgrid(AXIS, AXIS)
    height = result.problem.log_likelihood(pd.DataFrame(np.c_[a.flat, b.flat], columns=COINS))
    figure, (left, right) = style.figure(1, 2, size=(8.6, 4.4))
    relative = np.exp(height - height.max()).reshape(a.shape)
    left.contourf(a, b, relative, np.linspace(0, 1, 11), cmap="Oranges", alpha=0.75)
    rows = {}
    for start in map(str, STARTS):
        run = result.fits[start]
        path = run.history[COINS].to_numpy()
        left.plot(*path.T, color="black", lw=1.4)
        left.plot(*path[0], "o", color="black", markerfacecolor="white", ms=7)
        left.plot(*path[-1], "s", color="black", ms=7)
        rows[start] = [*path[-1].round(3), path[-1].sum().round(3), run.log_likelihood, run.status]
    draws = result.fits["nuts"].posterior["raw_posterior"]["theta"].to_numpy().reshape(-1, 2)
    right.hist2d(*draws.T, np.linspace(0, 1, 21), cmap="Greens")
    for ax in (left, right) if ridge else ():
        ax.axline((ridge, 0), slope=-1, color="black", ls="--", lw=1.2)
    square(left, "Likelihood, and EM's paths")
    square(right, "Posterior, under flat priors")
    page.figure(figure, f"{caption} EM runs from each ring to a square.")
    columns = ["θ of A", "θ of B", "sum", "log-likelihood", "verdict"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("start")
    page.table(table, "Where EM ends.")
    return table, draws


def model(page: pp.Page, result: pp.Result) -> None:
    page.section("The model")
    page.text(r"""
        For each trial, someone picks coin A or coin B with equal chance, tosses it $m$ times, and
        tells us only the number of heads $h$:
        $$P(h) = \tfrac12 \mathrm{Bin}(h \mid \theta_A) + \tfrac12 \mathrm{Bin}(h \mid \theta_B)$$
        The E step finds the probability $r_i$ that trial $i$ used coin A. The M step counts heads
        as usual, giving A the share $r_i$ of each trial and B the rest:
        $$r_i = \frac{\mathrm{Bin}(h_i \mid \theta_A)}{2 P(h_i)} \qquad
        \theta_A \leftarrow \frac{\sum_i r_i h_i}{\sum_i r_i m}$$
    """)
    page.code(result.problem.source)


def one_toss(page: pp.Page, result: pp.Result) -> dict[str, float]:
    page.section("One toss a trial")
    page.text(r"""
        Five single tosses give H T T H H. The chance of a head is $(\theta_A + \theta_B)/2$, so
        the likelihood depends on the two coins *only through their sum*. They are not
        **identified**.
    """)
    table, draws = show(
        page, result, "The likelihood has a ridge, and no peak.", 2 * np.mean(SINGLE)
    )
    total, apart = draws.sum(axis=1), np.abs(draws[:, 0] - draws[:, 1])
    page.text(f"""
        Every run ends on the ridge (dashed), with the same log-likelihood.
        Where on the ridge depends on the start alone, and one run would never tell you so. The
        posterior does: its draws spread along the ridge, with a correlation of
        {np.corrcoef(draws.T)[0, 1]:.2f}. They put the sum at {total.mean():.2f} ±
        {total.std():.2f}, and the gap between the coins anywhere from
        {np.quantile(apart, 0.025):.2f} to {np.quantile(apart, 0.975):.2f}.
    """)
    return {
        "lowest_sum": table["sum"].min(),
        "highest_sum": table["sum"].max(),
        "lowest_a": table["θ of A"].min(),
        "highest_a": table["θ of A"].max(),
        "correlation": np.corrcoef(draws.T)[0, 1],
    }


def ten_tosses(page: pp.Page, result: pp.Result) -> dict[str, float]:
    page.section("Ten tosses a trial")
    history = result.fits[str(STARTS[0])].history[COINS]
    heads = np.array(OF_TEN)
    share = result.problem.predict(heads, history.iloc[0])[0].to_numpy()
    page.text(f"""
        Tosses of the *same* coin carry new information: unequal coins spread the counts more
        widely than equal ones. Here is the example of Do and Batzoglou (2008), and its first E
        step from {STARTS[0]}.
    """)
    table = {"heads": heads, "r": share, "A's heads": share * heads, "A's tosses": share * 10}
    page.table(pd.DataFrame(table).round(2))
    page.text(f"""
        The M step then gives coin A {share @ heads:.2f} / {10 * share.sum():.2f} =
        {history.iloc[1, 0]:.2f}, and likewise coin B {history.iloc[1, 1]:.2f}. And so on.
    """)
    ends, draws = show(page, result, "Two peaks, which are one answer with the names swapped.")
    low, high = np.quantile(draws.min(axis=1), [0.025, 0.975])
    page.text(f"""
        Now the start decides only which coin is called A. But five trials are few, and the
        posterior is far wider than a point suggests: its 95% interval for the coin with fewer
        heads runs from {low:.2f} to {high:.2f}.
    """)
    larger = ends[["θ of A", "θ of B"]].max(axis=1)
    return {"a": history.iloc[-1, 0], "b": history.iloc[-1, 1], "disagreement": np.ptp(larger)}


def exercises(page: pp.Page, ten: pp.Result) -> None:
    page.section("Exercises")
    lesson = pp.lesson("coin-mixture", trials=1, equal_weights=True)
    many = pp.compare(lesson, SINGLE * 10_000, estimators="reference-mle")
    pairs = pd.DataFrame([(0.6, 0.6), (0.9, 0.3)], columns=COINS)
    equal, unequal = many.problem.log_likelihood(pairs)
    page.exercise(
        f"Would {len(many.problem.data):,} single tosses, 60% of them heads, tell the coins apart?",
        f"""No. The pair (0.6, 0.6) has a log-likelihood of {equal:,.2f}, and (0.9, 0.3) of
        {unequal:,.2f}. The ridge gets thinner and no shorter, and the verdict is still
        `{many.fits["reference-mle"].status}`. It takes another experiment, not a longer one.""",
    )
    even = pp.estimator("reference-mle", method="em", start=dict.fromkeys(COINS, 0.5))
    lesson = pp.lesson("coin-mixture", trials=10, equal_weights=True)
    run = pp.compare(lesson, OF_TEN, estimators={"EM": even}).fits["EM"]
    page.exercise(
        "With ten tosses a trial, start EM with both coins at 0.5. Where does it go?",
        f"""Every responsibility is ½, so both coins become the overall share of heads,
        {run.estimate[0]:.2f}, and never part. That is a saddle: its log-likelihood is
        {run.log_likelihood:.2f}, against {ten.fits[str(STARTS[0])].log_likelihood:.2f} at the
        peaks. A start must break the symmetry.""",
    )


@pp.experiment("Two coins", "If EM converges, has it found the answer?")
def two_coins(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    one, ten = fit(SINGLE, 1, seed), fit(OF_TEN, 10, seed)
    model(page, one)
    facts = one_toss(page, one) | ten_tosses(page, ten)
    exercises(page, ten)
    page.finding(f"""
        Not always. With one toss a trial, EM puts coin A anywhere from {facts["lowest_a"]:.2f} to
        {facts["highest_a"]:.2f}, according to its start: the data fix only the sum of the two
        biases, {facts["highest_sum"]:.1f}. With ten tosses a trial, all {len(STARTS)} starts lead
        to {facts["a"]:.2f} and {facts["b"]:.2f}.
    """)
    return facts


if __name__ == "__main__":
    two_coins.main()
