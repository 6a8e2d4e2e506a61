"""Logistic regression: its loss is a likelihood, and clean data can leave it with no maximum."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import pointpost as pp

style = pp.style
COLUMNS, WEIGHTS = ["x1", "x2"], ["w[x1]", "w[x2]"]
PRIOR_SD, RATE, FAR = 2.5, 1.0, 9
SHADES = LinearSegmentedColormap.from_list(
    "", [style.class_colour(0), "white", style.class_colour(1)]
)
LESSON = pp.lesson("logistic", prior_sd=PRIOR_SD)


def scatter(ax: Axes, data: pd.DataFrame, reach: float, size: float = 22) -> None:
    for label, rows in data.groupby("y"):
        look = {"color": style.class_colour(label), "marker": "o^"[label], "linewidths": 0.4}
        ax.scatter(rows["x1"], rows["x2"], s=size, edgecolors="black", **look)
    ax.set(xlabel="x1", ylabel="x2", xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")


def climbing(page: pp.Page, seed: int) -> dict[str, float]:
    page.section("Cross-entropy is a likelihood")
    page.text(r"""
        Each label is a coin toss, with a bias that depends on the row:
        $$p_i = P(y_i = 1) = \frac{1}{1 + e^{-(w_0 + x_i \cdot w)}}$$
        Minus the Bernoulli log-likelihood, divided by $n$, is the **cross-entropy** loss:
        $$-\frac1n \sum_i \left[ y_i \log p_i + (1 - y_i) \log(1 - p_i) \right]$$
        No formula gives its minimum. But the gradient is just errors times inputs, so we climb:
        $$w \leftarrow w + \frac{\eta}{n} \sum_i (y_i - p_i)\, x_i$$
    """)
    ascent = pp.estimator("reference-mle", method="gradient", steps=500, rate=RATE)
    estimators = {"ascent": ascent, "Newton": "reference-mle"}
    result = pp.compare(LESSON, n=200, estimators=estimators, seed=seed)
    problem, data, history = result.problem, result.problem.data, result.fits["ascent"].history
    page.code(problem.source)
    loss, end = -history["log_likelihood"] / len(data), history[["intercept", *WEIGHTS]].iloc[-1]
    figure, (left, right) = style.figure(1, 2, size=(8.6, 4))
    left.plot(loss[:61], color=style.colour("mle"))
    left.set(title="The loss", xlabel="epoch", ylabel="cross-entropy")
    scatter(right, data, 3.2)
    level, a, b = end
    right.axline((-level / a, 0), (-(level + b) / a, 1), color="black", lw=2)
    right.set(title="The boundary, p = ½")
    page.figure(
        figure, f"Gradient ascent with η = {RATE:g}, on {len(data)} rows with noisy labels."
    )
    table = result.table.pivot(index="parameter", columns="estimator", values="estimate")
    page.table(table.assign(truth=pd.Series(problem.truth)), "Two ways up the same hill.")
    theirs = log_loss(data["y"], problem.predict(data, end))
    page.text(f"""
        After {len(loss) - 1} epochs, minus the log-likelihood per row is {loss.iloc[-1]:.6f}.
        scikit-learn's `log_loss` of the same predictions is {theirs:.6f}.
    """)
    return {"loss": loss.iloc[-1], "log_loss": theirs}


def separation(page: pp.Page, data: pd.DataFrame, epochs: int) -> dict[str, float | str]:
    page.section("When no MLE exists")
    page.text(r"""
        Now label each row without noise, by whether $x_1 + x_2 > 0$. Once a line separates the
        classes, doubling the weights keeps the line and makes every prediction surer. The
        likelihood creeps towards 1 and never arrives. A Gaussian prior charges
        $|w|^2 / 2\sigma_w^2$ for that, which soon outweighs the gain.
    """)
    estimators = {
        goal: pp.estimator(f"reference-{goal}", method="gradient", steps=epochs, rate=RATE)
        for goal in ("mle", "map")
    }
    result = pp.compare(LESSON, data, response="y", estimators=estimators)
    figure, (left, right) = style.figure(1, 2)
    length = {}
    for name, fit in result.fits.items():
        length[name] = np.hypot(*fit.history[WEIGHTS].T.to_numpy())
        look = {"label": style.label(name), **style.style(name)}
        left.plot(range(1, epochs + 1), length[name][1:], **look)
        right.plot(-fit.history["log_likelihood"][1:] / len(data), **look)
    left.set(xscale="log", xlabel="epoch", ylabel="length of w")
    right.set(xscale="log", xlabel="epoch", ylabel="cross-entropy", ylim=(0, None))
    left.legend()
    page.figure(figure, f"{len(data)} separable rows. The prior is N(0, {PRIOR_SD}²).")
    marks = [epochs // 100, epochs // 10, epochs]
    table = pd.DataFrame({style.label(name): length[name][marks] for name in length}, marks)
    page.table(table.rename_axis("epochs"), "The length of w.", digits=3)
    page.text(f"""
        Without a prior, the weights only record how long we trained. The fit's verdict is
        `{result.fits["mle"].status}`: "{result.fits["mle"].reason}"
    """)
    early, _, late = length["mle"][marks]
    verdicts = {name: fit.status for name, fit in result.fits.items()}
    return {"early": early, "late": late, "map_length": length["map"][-1]} | verdicts


def far_away(page: pp.Page, result: pp.Result) -> dict[str, float]:
    page.section("Far from the data")
    page.text(r"""
        The MAP picks one line, and is as sure of it far away as nearby. The **posterior
        predictive** averages the predictions of every line that fits:
        $$P(y \mid x) = \int P(y \mid x, w)\, p(w \mid \text{data})\, dw$$
    """)
    level, *w = result.fits["map"].estimate
    along = np.array([-w[1], w[0]]) / np.hypot(*w)
    probe = FAR * along + (logit(0.99) - level) * np.array(w) / np.dot(w, w)
    axis = np.linspace(-FAR, FAR, 61)
    grid = pd.DataFrame([(a, b) for b in axis for a in axis], columns=COLUMNS)
    figure, axes = style.figure(1, 2, size=(8.8, 4.1), sharey=True)
    at_probe = {}
    for ax, name, title in zip(axes, ["map", "nuts"], ["MAP plugged in", "Averaged"], strict=True):
        chance = result.predict(grid, name)[1].to_numpy().reshape(len(axis), -1)
        levels = [0, 0.02, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.98, 1]
        shades = ax.contourf(axis, axis, chance.clip(0, 1), levels, cmap=SHADES, alpha=0.6)
        scatter(ax, result.problem.data, FAR, size=16)
        ax.plot(*probe, "X", color="black", ms=10)
        at_probe[name] = result.predict(pd.DataFrame([probe], columns=COLUMNS), name).iloc[0, 1]
        ax.set(title=f"{title}: {at_probe[name]:.0%} at ✖")
        ax.label_outer()
    figure.colorbar(shades, ax=axes, label="P(y = 1)", shrink=0.85)
    caption = "Lines that agree on the data fan out beyond it, and so does the doubt."
    page.figure(figure, f"{caption} NUTS: {result.fits['nuts'].reason}", cover=True)
    return {"plug_in": at_probe["map"], "predictive": at_probe["nuts"]}


def exercises(page: pp.Page, data: pd.DataFrame) -> None:
    page.section("Exercises")
    theirs = LogisticRegression(tol=1e-8).fit(data[COLUMNS], data["y"]).coef_[0]
    lesson = pp.lesson("logistic", prior_sd=1, intercept_sd=1000)
    ours = pp.compare(lesson, data, response="y", estimators="reference-map").table["estimate"]
    page.exercise(
        "scikit-learn's `LogisticRegression()` returns finite weights on the separable rows. How?",
        f"""It is penalised by default. `C=1` is a N(0, 1) prior on each weight, with none on the
        intercept. It gives ({theirs[0]:.3f}, {theirs[1]:.3f}), and the MAP under that prior is
        ({ours[1]:.3f}, {ours[2]:.3f}).""",
    )
    ones = data[data["y"] == 1]
    odd = pd.concat([data, ones[COLUMNS].mean().to_frame().T.assign(y=0)], ignore_index=True)
    fit = pp.compare(LESSON, odd, response="y", estimators="reference-mle").fits["reference-mle"]
    page.exercise(
        "Add one row at the centre of class 1, with the label 0. What happens to the MLE?",
        f"""It exists now, with the verdict `{fit.status}` and a length of
        {np.hypot(*fit.estimate[1:]):.1f}. No line separates the classes, and the loss of the odd
        row grows with the weights. One wrong label does what the prior did.""",
    )


@pp.experiment("Logistic regression", "What does a classifier learn from perfectly clean labels?")
def logistic(page: pp.Page, seed: int, quick: bool) -> dict[str, float | str]:
    data = pd.DataFrame(np.random.default_rng(seed).normal(size=(40, 2)), columns=COLUMNS)
    data["y"] = (data["x1"] + data["x2"] > 0).astype(int)
    result = pp.compare(LESSON, data, response="y", estimators=["map", "nuts"], seed=seed)
    facts = climbing(page, seed) | separation(page, data, 10_000) | far_away(page, result)
    exercises(page, data)
    page.finding(f"""
        On separable data there is no MLE: a hundred times the training takes the length of the
        weights from {facts["early"]:.1f} to {facts["late"]:.1f}. The MAP stops at
        {facts["map_length"]:.1f}, but is too sure far from the data. Where it says
        {facts["plug_in"]:.0%}, the posterior predictive says {facts["predictive"]:.0%}.
    """)
    return facts


if __name__ == "__main__":
    logistic.main()
