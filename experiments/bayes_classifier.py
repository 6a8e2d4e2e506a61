"""The best possible classifier, its shape for Gaussian classes, and the cost of learning it."""

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from scipy import stats
from scipy.special import expit, rel_entr
from sklearn.datasets import load_digits

import pointpost as pp

style = pp.style
COLUMNS, CLASSES, SHARES = ["x1", "x2"], ["a", "b"], np.array([0.6, 0.4])
MEANS = np.array([[-0.6, 0], [0.6, 0]])
COVS = np.array([[[0.4, 0.3], [0.3, 0.5]], [[2.5, 0.8], [0.8, 1.5]]])
GAUSSIANS = [stats.multivariate_normal(*pair) for pair in zip(MEANS, COVS, strict=True)]
LOSS = np.array([[0, 1], [5, 0]])  # LOSS[truth, decision]: missing a "b" costs five false alarms
AXIS = np.linspace(-4.5, 4.5, 120)
GRID = pd.DataFrame([(a, b) for b in AXIS for a in AXIS], columns=COLUMNS)


def simulate(n: int, rng: np.random.Generator) -> pd.DataFrame:
    counts = (n * SHARES).round().astype(int)
    x = np.vstack([g.rvs(count, rng) for g, count in zip(GAUSSIANS, counts, strict=True)])
    return pd.DataFrame(x, columns=COLUMNS).assign(y=np.repeat(CLASSES, counts))


def true_posterior(rows: pd.DataFrame) -> np.ndarray:
    joint = SHARES * np.column_stack([g.pdf(rows[COLUMNS]) for g in GAUSSIANS])
    return joint / joint.sum(axis=1, keepdims=True)


def learn(data: pd.DataFrame, covariance: str, *estimators: str) -> pp.Result:
    lesson = pp.lesson("gaussian-classifier", covariance=covariance)
    return pp.compare(lesson, data, response="y", estimators=estimators or "reference-mle")


def risk(page: pp.Page, test: pd.DataFrame) -> dict[str, float]:
    page.section("Decide by risk")
    page.text(r"""
        Let $L_{kj}$ be the cost of saying $j$ when the class is $k$. The **Bayes classifier** makes
        the decision with the least expected cost, or **risk**:
        $$\hat y(x) = \underset{j}{\mathrm{argmin}} \sum_k L_{kj}\, P(k \mid x)$$
        If every error costs 1, that is the most probable class. Since $P(k \mid x) \propto P(k)\,
        p(x \mid k)$, we may as well maximise this joint density, or its log.
    """)
    logs = np.log(SHARES) + np.column_stack([g.logpdf(test[COLUMNS]) for g in GAUSSIANS])
    chance = true_posterior(test)
    rules = {
        "highest posterior": chance.argmax(axis=1),
        "highest joint": np.exp(logs).argmax(axis=1),
        "highest log joint": logs.argmax(axis=1),
        "least risk, if a miss costs 5": (chance @ LOSS).argmin(axis=1),
    }
    rows = np.arange(len(test))
    table = pd.DataFrame(
        {
            "says b": said.sum(),
            "error rate": (1 - chance[rows, said]).mean(),
            "risk, if a miss costs 5": (chance @ LOSS)[rows, said].mean(),
        }
        for said in rules.values()
    ).set_axis(list(rules))
    page.table(table, f"Four rules that know the true Gaussians, on {len(test):,} rows.", digits=3)
    page.text(f"""
        The first three are one rule, and none can beat its error rate of {table.iloc[0, 1]:.1%},
        the **Bayes risk**. If missing a *b* costs 5, it pays to make more errors of the cheap kind.
    """)
    return {"bayes_risk": table.iloc[0, 1], "rules_differ": np.ptp(table.iloc[:3, 0])}


def shapes(page: pp.Page, data: pd.DataFrame) -> dict[str, float]:
    page.section("Distance plus an offset")
    page.text(r"""
        For Gaussian classes, $-2$ times the log joint is a squared **Mahalanobis distance** plus a
        constant for the class. The smallest sum wins:
        $$\begin{aligned} d_k^2 &= (x - \mu_k)^T \Sigma_k^{-1} (x - \mu_k) \\
        \alpha_k &= \log\left((2\pi)^D |\Sigma_k|\right) - 2 \log P(k) \end{aligned}$$
        With two classes, the posterior follows from the difference. Mind the division by 2:
        $$P(a \mid x) = \frac{1}{1 + e^{(d_a^2 - d_b^2 + \alpha_a - \alpha_b)/2}}$$
        If the classes **share** a covariance, the squares of $x$ cancel. The boundary is then a
        hyperplane, and the posterior a sigmoid of a linear function, as in logistic regression.
    """)
    figure, axes = style.figure(2, 3, size=(8.8, 5.6), sharey="row", height_ratios=[3, 2])
    line = pd.DataFrame({"x1": AXIS, "x2": 0.0})
    colours = ListedColormap([style.class_colour(0), style.class_colour(1)])
    for (top, bottom), covariance in zip(axes.T, ["separate", "shared", "identity"], strict=True):
        result = learn(data, covariance)
        chance = result.predict(GRID)["b"].to_numpy().reshape(len(AXIS), -1)
        top.contourf(AXIS, AXIS, chance, [-1, 0.5, 2], cmap=colours, alpha=0.15)
        top.contour(AXIS, AXIS, chance, [0.5], colors="black")
        top.scatter(data["x1"], data["x2"], c=data["y"] == "b", cmap=colours, s=7, linewidths=0)
        top.plot(line["x1"], line["x2"], ":", color="black", lw=1)
        top.set(title=covariance, xlim=AXIS[[0, -1]], ylim=AXIS[[0, -1]], aspect="equal")
        bottom.plot(AXIS, result.predict(line)["b"], color=style.class_colour(1))
        bottom.set(xlabel="x1", xlim=AXIS[[0, -1]])
    axes[0, 0].set(ylabel="x2")
    axes[1, 0].set(ylabel="P(b) on the dotted line")
    caption = "Three assumptions about the covariances, fitted to rows of *a* (blue) and *b*."
    page.figure(figure, f"{caption} Separate ones give no hyperplane, and no sigmoid.", cover=True)
    page.code(result.problem.source)

    sums = []  # d² + α for each class, from the formulas
    for _, rows in data.groupby("y"):
        gap, cov = (GRID - rows[COLUMNS].mean()).to_numpy(), rows[COLUMNS].cov(ddof=0)
        offset = np.log(np.linalg.det(2 * np.pi * cov)) - 2 * np.log(len(rows) / len(data))
        sums.append((gap @ np.linalg.inv(cov) * gap).sum(axis=1) + offset)
    by_model = learn(data, "separate").predict(GRID)["a"]
    return {"formula_error": (by_model - expit((sums[1] - sums[0]) / 2)).abs().max()}


def templates(page: pp.Page, seed: int) -> dict[str, float]:
    page.section("Template matching")
    x, y = load_digits(return_X_y=True, as_frame=True)
    known = x.assign(y=y).groupby("y").sample(100, random_state=seed)
    result, unseen = learn(known, "identity"), x.drop(known.index)
    means = result.table.query("parameter.str.startswith('mu')")["estimate"].to_numpy()
    accuracy = (result.decide(unseen) == y[unseen.index]).mean()
    page.text(f"""
        With identity covariances and equally common classes, the offsets cancel and the distance
        is Euclidean: choose the nearest mean. For handwritten digits (Alpaydin and Kaynak, 1998),
        each mean is a picture. Learnt from {len(known):,} images, these ten templates read
        {accuracy:.0%} of the other {len(unseen)} correctly.
    """)
    figure, axes = style.figure(1, 10, size=(8.6, 1))
    for ax, image in zip(axes, means.reshape(10, 8, 8), strict=True):
        ax.imshow(image, cmap="Greys")
        ax.set_axis_off()
    page.figure(figure, "The fitted mean of each class, 8 × 8 pixels.")
    return {"digits": accuracy}


def learning(page: pp.Page, test: pd.DataFrame, seed: int, quick: bool) -> dict[str, float]:
    page.section("The cost of not knowing")
    page.text("""
        In practice the Gaussians are estimated. We can plug in their MAP, or use the posterior
        predictive, which has heavier tails. Or we can fit a model that is wrong for these data.
    """)
    rng, chance, rows = np.random.default_rng(seed), true_posterior(test), []
    sizes, count = ([10, 100, 1000], 8) if quick else ([10, 20, 50, 100, 300, 1000], 60)
    methods = {
        "MAP plug-in": ("separate", "reference-map", "map"),
        "posterior predictive": ("separate", "reference-posterior", "posterior"),
        "wrong model: shared": ("shared", "reference-posterior", "prior"),
    }
    for n in np.repeat(sizes, count):
        data = simulate(n, rng)
        for name, (covariance, estimator, _) in methods.items():
            said = learn(data, covariance, estimator).predict(test[COLUMNS]).to_numpy()
            errors = 1 - chance[np.arange(len(test)), said.argmax(axis=1)]
            excess = rel_entr(chance, said.clip(1e-300)).sum(axis=1)
            rows.append({"method": name, "n": n, "risk": errors.mean(), "excess": excess.mean()})
    mean, bayes = pd.DataFrame(rows).groupby(["method", "n"]).mean(), chance.min(axis=1).mean()
    figure, (left, right) = style.figure(1, 2, size=(8.6, 4))
    for name, (*_, look) in methods.items():
        left.plot(mean.loc[name, "risk"], "o", label=name, **style.style(look))
        right.plot(mean.loc[name, "excess"], "o", **style.style(look))
    left.axhline(bayes, label="Bayes risk", lw=1.2, **style.style("truth"))
    left.set(title="Decisions", xscale="log", xlabel="training rows", ylabel="error rate")
    right.set(title="Probabilities", xscale="log", yscale="log", xlabel="training rows")
    right.set(ylabel="log loss above the truth's")
    figure.legend(loc="outside lower center", ncols=2)
    page.figure(figure, f"Means over {count} training sets of each size.")
    plug_in, averaged, wrong = (mean.loc[name] for name in methods)
    page.text(f"""
        With {sizes[0]} rows, the plug-in errs {plug_in["risk"].iloc[0]:.1%} of the time and the
        predictive {averaged["risk"].iloc[0]:.1%}. They differ more in how sure they are: the
        excess log loss is {plug_in["excess"].iloc[0]:.2f} against {averaged["excess"].iloc[0]:.2f}.
        More data closes that gap. It does nothing for a straight boundary where a curve is needed.
    """)
    facts = {"right_risk": plug_in["risk"].iloc[-1], "wrong_risk": wrong["risk"].iloc[-1]}
    return facts | {"plug_in_loss": plug_in["excess"].iloc[0], "loss": averaged["excess"].iloc[0]}


def exercises(page: pp.Page, data: pd.DataFrame) -> None:
    page.section("Exercises")
    result = learn(data, "separate")
    lowest = result.predict(GRID)["b"][result.decide(GRID, loss=LOSS) == "b"].min()
    page.exercise(
        "Missing a *b* costs 5 and a false alarm costs 1. From which P(b) should we say *b*?",
        f"""Say *b* when 1 − p < 5p, so from p = 1/6. On the grid of the pictures above, the lowest
        P(b) at which `decide` says *b* is {lowest:.3f}.""",
    )
    page.exercise(
        "Someone forgets to halve the exponent. What becomes of the boundary, and of a true 80%?",
        f"""The boundary stays, since the exponent is still 0 there. But the log odds double, so 80%
        is reported as {expit(2 * np.log(0.8 / 0.2)):.0%}. Accuracy would never show this bug.""",
    )


@pp.experiment("The Bayes classifier", "What is the best possible classifier, and can we learn it?")
def bayes_classifier(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    data, test = simulate(300, rng), simulate(4000, rng)
    facts = risk(page, test) | shapes(page, data) | templates(page, seed)
    facts |= learning(page, test, seed + 1, quick)
    exercises(page, data)
    page.finding(f"""
        On these two classes no rule errs less than {facts["bayes_risk"]:.1%} of the time. Fitted
        to 1,000 rows, the right model reaches {facts["right_risk"]:.1%}. One that wrongly shares a
        covariance stays at {facts["wrong_risk"]:.1%}, and full Bayes does not rescue it.
    """)
    return facts


if __name__ == "__main__":
    bayes_classifier.main()
