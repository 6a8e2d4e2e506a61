"""A coin with a prior: the MLE, the MAP and the posterior mean, and when they part."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import logit

import pointpost as pp

style = pp.style
THETA = np.linspace(0.0005, 0.9995, 1000)
BY_FORMULA = {"mle": "reference-mle", "map": "reference-map", "posterior": "reference-posterior"}
LABELS = {"mle": "MLE", "map": "MAP", "posterior": "posterior mean"}


def toss(heads: int, n: int, a: float = 2, estimators: dict[str, str] = BY_FORMULA) -> pp.Result:
    """So many heads in n tosses, under a Beta(a, a) prior."""
    lesson = pp.lesson("bernoulli", alpha=a, beta=a)
    return pp.compare(lesson, [1] * heads + [0] * (n - heads), estimators=estimators)


def estimates(result: pp.Result) -> pd.Series:
    return result.table.set_index("estimator")["estimate"]


def curves(result: pp.Result, theta: np.ndarray = THETA) -> dict[str, np.ndarray]:
    """The model's prior, likelihood and their product, each scaled to an area of 1."""
    at = pd.DataFrame({"theta": theta})
    logs = {"prior": result.problem.log_prior(at), "likelihood": result.problem.log_likelihood(at)}
    logs["posterior"] = logs["prior"] + logs["likelihood"]
    heights = {name: np.exp(log - log.max()) for name, log in logs.items()}
    return {name: height / np.trapezoid(height, theta) for name, height in heights.items()}


def draw(ax: Axes, result: pp.Result) -> None:
    densities = curves(result)
    for name, density in reversed(densities.items()):
        ax.plot(THETA, density, label=name, **style.style(name))
    ax.fill_between(THETA, densities["posterior"], color=style.colour("posterior"), alpha=0.12)
    ax.set(xlabel="θ", ylabel="density", xlim=(0, 1))


def update(page: pp.Page) -> dict[str, float]:
    page.section("Prior times likelihood")
    page.text(r"""
        A $\mathrm{Beta}(\alpha, \beta)$ prior has the shape of a coin's likelihood. So after $k$
        heads in $n$ tosses, Bayes' rule only adds the counts:
        $$\theta \mid k \sim \mathrm{Beta}(k + \alpha,\; n - k + \beta)$$
        The MLE ignores the prior, the **MAP** is the posterior's peak, and the posterior mean is
        its centre of mass:
        $$\begin{aligned} \text{MLE} &= k / n \\ \text{MAP} &= (k + \alpha - 1) / (n + \alpha +
        \beta - 2) \\ \text{mean} &= (k + \alpha) / (n + \alpha + \beta) \end{aligned}$$
    """)
    page.code(pp.problem("bernoulli").source)
    figure, axes = style.figure(1, 2)
    table, coarse = {}, np.linspace(0.01, 0.99, 100)
    for ax, (heads, n) in zip(axes, [(8, 10), (800, 1000)], strict=True):
        result = toss(heads, n, estimators=BY_FORMULA | {"MAP, by PyMC": "map"})
        draw(ax, result)
        ax.set(title=f"{heads} heads in {n:,}")
        best = coarse[curves(result, coarse)["posterior"].argmax()]
        table[f"{heads} of {n:,}"] = {**estimates(result).rename(LABELS), "best on a grid": best}
    axes[0].legend(loc="upper left", handlelength=1.5)
    page.figure(figure, "The prior is Beta(2, 2). The likelihood is scaled to an area of 1.")
    page.table(pd.DataFrame(table), "The same share of heads, in little data and in much.")
    few, many = table.values()
    page.warning(f"""
        The highest point of a plotted curve is not the MAP. The best of {len(coarse)} grid points
        gives {few["best on a grid"]:.4f} and {many["best on a grid"]:.4f}. The second is on the
        wrong side of the MLE: this prior can only pull towards ½.
    """)
    return {"mle": few["MLE"], "map": few["MAP, by PyMC"], "map_of_many": many["MAP, by PyMC"]}


def strength(page: pp.Page, quick: bool) -> None:
    page.section("Prior against data")
    page.text(r"""
        For the MAP, $\mathrm{Beta}(a, a)$ is worth $a - 1$ imagined heads and as many tails. So
        the MAP is a weighted average of the MLE and ½, and the side with more tosses wins.
    """)

    def frame(a: float) -> Figure:
        figure, ax = style.figure()
        draw(ax, result := toss(8, 10, a))
        for name, value in estimates(result).items():
            label = f"{LABELS[name]} {value:.3f}"
            ax.plot(value, 0, label=label, clip_on=False, zorder=5, **style.marker(name))
        ax.set(ylim=(0, 8))
        ax.legend(loc="upper left")
        return figure

    strengths = [1, 2, 5, 20] if quick else [1, 1.5, 2, 3, 4, 5, 7, 10, 14, 20, 28, 40]
    frames = ((a, frame(a)) for a in strengths)
    caption = "8 heads in 10. At $a = 1$ the prior is flat, and the MAP is the MLE."
    page.slider("Prior strength $a$", frames, caption, start=strengths.index(5), cover=True)

    sizes = [5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000]
    figure, axes = style.figure(1, 2, sharey=True)
    for ax, a in zip(axes, [2, 20], strict=True):
        path = pd.DataFrame([estimates(toss(4 * n // 5, n, a)) for n in sizes])
        for name, label in LABELS.items():
            ax.plot(sizes, path[name], label=label, **style.style(name))
        ax.set(title=f"Beta({a}, {a})", xscale="log", xlabel="tosses")
    axes[0].set(ylabel="estimate of θ")
    axes[0].legend()
    page.figure(figure, "Four tosses in five are heads. A stronger prior only delays the meeting.")


def all_heads(page: pp.Page) -> dict[str, float]:
    page.section("Three heads in a row")
    tails = 1 - estimates(toss(3, 3))
    page.text(rf"""
        To predict, we can *plug in* one estimate, or average over the posterior:
        $$P(\text{{tails}} \mid k) = \int (1 - \theta)\, p(\theta \mid k)\, d\theta$$
        After three heads, the MLE gives tails a probability of {tails["mle"]:.0f}. It would bet
        anything on a fourth head. Under Beta(2, 2) the MAP gives {tails["map"]:.3f}, and the
        average gives {tails["posterior"]:.3f}: it counts every coin that the data still allow.
    """)
    return {"tails_by_mle": tails["mle"], "tails_by_posterior": tails["posterior"]}


def coordinates(page: pp.Page) -> dict[str, float]:
    page.section("Flat in which coordinates?")
    page.text(r"""
        A density changes when its axis is stretched. In log odds, $\phi = \log(\theta / (1 -
        \theta))$, the same beliefs have the density
        $$p(\phi \mid k) = p(\theta \mid k)\; \theta (1 - \theta)$$
    """)
    densities, stretch = curves(toss(8, 10, a=1)), THETA * (1 - THETA)
    figure, axes = style.figure(1, 2)
    views, modes = [("θ", THETA, 1), ("log odds φ", logit(THETA), stretch)], []
    for ax, (name, x, factor) in zip(axes, views, strict=True):
        for curve in ("prior", "posterior"):
            ax.plot(x, densities[curve] * factor, label=curve, **style.style(curve))
        top = (densities["posterior"] * factor).argmax()
        modes.append(THETA[top])
        ax.axvline(x[top], **style.style("map"))
        ax.set(title=f"Peak at θ = {THETA[top]:.2f}", xlabel=name, ylabel="density")
    axes[0].legend(handlelength=1.5)
    page.figure(figure, "One prior and one posterior, for 8 heads in 10, on two axes.")
    page.text(f"""
        The prior that is flat in θ is a bump in φ, so there the peak is at φ =
        {logit(modes[1]):.2f}, or θ = {modes[1]:.2f}. "A flat prior makes the MAP the
        MLE" holds only in the coordinates where it is flat. Probabilities, such as that of
        θ > ½, are the same on both axes.
    """)
    return {"mode_in_theta": modes[0], "mode_in_log_odds": modes[1]}


def exercises(page: pp.Page) -> None:
    page.section("Exercises")
    n = next(n for n in range(5, 10_000, 5) if 0.3 * 38 / (n + 38) < 0.01)
    page.exercise(
        """Under Beta(20, 20), with four heads in every five tosses, about how many tosses bring
        the MAP within 0.01 of the MLE?""",
        f"""The gap is 0.3 × 38 / (n + 38), which falls like 1/n. At n = {n:,} the MAP is
        {estimates(toss(4 * n // 5, n, 20))["map"]:.4f}.""",
    )
    result = toss(8, 10)
    averaged = np.trapezoid(THETA**20 * curves(result)["posterior"], THETA)
    plugged = estimates(result)["map"] ** 20
    page.exercise(
        """After 8 heads in 10, under Beta(2, 2), what is the chance of 20 more heads in a row?
        Plug in the MAP, then average over the posterior.""",
        f"""The MAP gives {plugged:.4f}. The mean of θ²⁰ is {averaged:.4f}, which is
        {averaged / plugged:.1f} times as much. Long runs come mostly from the coins near θ = 1,
        and the plug-in has thrown those away.""",
    )


@pp.experiment("A coin and a prior", "How much does a prior change the answer, and for how long?")
def coin(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    facts = update(page)
    strength(page, quick)
    facts |= all_heads(page) | coordinates(page)
    exercises(page)
    page.finding(f"""
        With 8 heads in 10, a Beta(2, 2) prior moves the estimate from {facts["mle"]:.2f} to
        {facts["map"]:.2f}. With 800 in 1,000, it moves it only to {facts["map_of_many"]:.4f}.
        After three heads in a row, the MLE calls tails impossible, and the posterior gives it
        {facts["tails_by_posterior"]:.0%}.
    """)
    return facts


if __name__ == "__main__":
    coin.main()
