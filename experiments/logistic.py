"""Logistic regression: its loss is a likelihood, and clean data can leave it with no maximum."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import pointpost as pp

style = pp.style
COLUMNS, WEIGHTS = ["x1", "x2"], ["w[x1]", "w[x2]"]
FAR = 9  # the reach of the map of predictions
SHADES = LinearSegmentedColormap.from_list(
    "", [style.class_colour(0), "white", style.class_colour(1)]
)


def scatter(ax: Axes, data: pd.DataFrame, reach: float, size: float = 22) -> None:
    for label, rows in data.groupby("y"):
        look = {"color": style.class_colour(label), "marker": "o^"[label], "linewidths": 0.4}
        ax.scatter(rows["x1"], rows["x2"], s=size, edgecolors="black", **look)
    ax.set(xlabel="x1", ylabel="x2", xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")


def the_problem(page: pp.Page, seed: int) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    page.section("Predicting yes or no")
    page.text(r"""
        A workshop measures the length $x_1$ and the width $x_2$ of each part that it makes, as
        departures from the design. Later the part either fails a test ($y = 1$) or passes it
        ($y = 0$). Given the records of 200 parts, what is the probability that the next one fails?

        The outcome $y$ is called the *label*, its two values are the *classes*, and a rule that
        predicts it is a *classifier*. Each label is like a toss of the coin on
        [page 1](likelihood.html), except that every part has its own probability $p_i$. As on
        [page 8](regularisation.html), we combine the measurements into one number, which we call
        the part's *score* (the word has nothing to do with the score of page 3):
        $$s_i = w_0 + w_1 x_{i1} + w_2 x_{i2}$$
        If we put a 1 in front of each row, so that $x_i = (1, x_{i1}, x_{i2})$, this is just
        $s_i = x_i \cdot w$. The weights $w$ are the parameter of this page, and $w_0$ is the
        intercept.

        A score can be any real number, so it cannot be the probability itself. But the log odds of
        [page 5](coin.html) can also be any real number, so we let the score be the log odds, and
        solve for the probability:
        $$\log \frac{p}{1 - p} = s \quad\Rightarrow\quad p = (1 - p)\, e^s
        \quad\Rightarrow\quad p = \frac{1}{1 + e^{-s}}$$
    """)
    page.definition(
        "sigmoid",
        r"""The **sigmoid** is the function $\sigma(s) = 1 / (1 + e^{-s})$, which turns log odds
        into a probability. It rises from 0 to 1 as $s$ grows, and $\sigma(0) = 1/2$.""",
    )
    page.definition(
        "logistic regression",
        r"""**Logistic regression** is the model in which the labels $y_i$ are independent, each 0
        or 1, and $P(y_i = 1) = \sigma(x_i \cdot w)$, where $\sigma$ is the sigmoid. So the log odds
        are a linear function of the row $x_i$.""",
    )
    page.text("""
        The letter σ is traditional for the sigmoid, and here it is not a standard deviation. SciPy
        calls the function `expit`. We simulate the records, so that we know the true weights.
    """)
    with page.cell():
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(200, 2))
        X = np.column_stack([np.ones(200), x])
        y = rng.binomial(1, expit(X @ [0.5, 1.5, -1.0]))
        parts = pd.DataFrame(x, columns=["x1", "x2"]).assign(y=y)
        print(parts.head(4).round(2))
    figure, (curve, rows) = style.figure(1, 2, size=(8.6, 4))
    s = np.linspace(-6, 6, 200)
    curve.plot(s, expit(s), color="black")
    curve.set(title="The sigmoid", xlabel="score s", ylabel="probability σ(s)")
    scatter(rows, parts, 3.4)
    rows.set(title="The parts")
    page.figure(figure, "Orange triangles failed, and blue circles passed. The classes overlap.")
    return X, y, parts


def the_gradient(page: pp.Page, X: np.ndarray, y: np.ndarray, parts: pd.DataFrame) -> tuple:
    page.section("The likelihood and its gradient")
    page.text(r"""
        Row $i$ has the probability $p_i$ if $y_i = 1$, and $1 - p_i$ if $y_i = 0$. One expression
        covers both cases: $p_i^{y_i} (1 - p_i)^{1 - y_i}$. The rows are independent, so their
        logarithms add:
        $$\ell(w) = \sum_i y_i \log p_i + \sum_i \left(1 - y_i\right) \log\left(1 - p_i\right)$$
    """)
    page.definition(
        "cross-entropy",
        r"""The **cross-entropy** of a classifier is minus its log-likelihood: the sum, over the
        rows, of minus the log of the probability that it gave to the row's true label. Minimising
        it is the same as finding the MLE. Some software divides this sum by $n$.""",
    )
    page.text(r"""
        We differentiate in three steps. First, the sigmoid's derivative can be written in terms of
        the sigmoid itself:
        $$\frac{dp}{ds} = \frac{e^{-s}}{(1 + e^{-s})^2} = p\,(1 - p)$$
        Second, the derivative of $\ell$ with respect to one row's probability is
        $$\frac{\partial \ell}{\partial p_i} = \frac{y_i}{p_i} - \frac{1 - y_i}{1 - p_i}
        = \frac{y_i - p_i}{p_i (1 - p_i)}$$
        Third, the gradient of $s_i = x_i \cdot w$ with respect to $w$ is $x_i$. The chain rule
        multiplies these three, and $p_i (1 - p_i)$ cancels:
        $$\nabla \ell(w) = \sum_i (y_i - p_i)\, x_i$$
        So each row contributes its residual, $y_i - p_i$, times its measurements. No formula solves
        $\nabla \ell = 0$, because $w$ is inside every $p_i$. We must search for the maximum.
    """)
    page.definition(
        "gradient ascent",
        r"""**Gradient ascent** searches for a maximum of a function $f$ by repeating the step
        $w \leftarrow w + \eta\, \nabla f(w)$. The gradient points uphill, so $f$ rises if the step
        size $\eta$ is small enough. Stepping the other way, to minimise a loss, is called gradient
        descent.""",
    )
    page.text(r"""
        Our gradient is a sum of $n$ terms, so we take $\eta = 1/n$, and start from $w = 0$. To
        compute the loss safely, we put $p = \sigma(s)$ into a row's term and simplify it to
        $\log(1 + e^s) - y s$, which never takes the log of a rounded 0. In the code, `rate`
        multiplies the step size.
    """)
    with page.cell():

        def cross_entropy(w, X, y):
            s = X @ w
            return np.sum(np.logaddexp(0, s) - y * s)

        def ascend(X, y, steps, rate=1.0):
            path = [np.zeros(X.shape[1])]
            for _ in range(steps):
                w = path[-1]
                gradient = X.T @ (y - expit(X @ w))
                path.append(w + rate / len(y) * gradient)
            return np.array(path)

        path = ascend(X, y, steps=500)
        w_hat = path[-1]
        print("weights", w_hat.round(3))
        print(f"cross-entropy {cross_entropy(w_hat, X, y):.3f}")
    figure, (loss, line) = style.figure(1, 2, size=(8.6, 4))
    loss.plot([cross_entropy(w, X, y) for w in path[:61]], color=style.colour("mle"))
    loss.set(title="The first 60 steps", xlabel="step", ylabel="cross-entropy")
    scatter(line, parts, 3.4)
    level, a, b = w_hat
    line.axline((-level / a, 0), (-(level + b) / a, 1), color="black", lw=2)
    line.set(title="The line where p = ½")
    caption = (
        f"At $w = 0$ every row gets ½, so the loss starts at 200 log 2 = {200 * np.log(2):.1f}."
    )
    page.figure(figure, f"{caption} The fitted probability is ½ where the score is 0, on a line.")
    page.text(r"""
        Could the search have stopped at a poor local maximum, as EM did on
        [page 10](gaussian_mixture.html)? Differentiating again gives the Hessian:
        $$H = -\sum_i p_i (1 - p_i)\, x_i x_i^\top$$
        For any direction $v$, the curvature $v^\top H v = -\sum_i p_i (1 - p_i) (x_i \cdot v)^2$ is
        never positive. So $\ell$ bends downwards everywhere, and any point with a zero gradient is
        a highest point.
    """)
    return w_hat, cross_entropy, ascend


def the_model(
    page: pp.Page, X: np.ndarray, y: np.ndarray, parts: pd.DataFrame, w_hat: np.ndarray
) -> tuple[Any, dict[str, Any]]:
    page.section("The same model in PyMC")
    page.text("""
        In PyMC, `logit_p` takes the log odds. We give each weight a Gaussian prior with a standard
        deviation of 2.5, which the MLE ignores. PyMC's log-likelihood at our weights should be
        minus our cross-entropy.
    """)
    with page.cell():
        with pm.Model() as model:
            w = pm.Normal("w", 0, 2.5, shape=3)
            label = pm.Bernoulli("y", logit_p=X @ w, observed=y)

        logp = model.compile_logp([label], mode="FAST_COMPILE")
        print(f"log-likelihood {logp({'w': w_hat}):.3f}")
    page.text("""
        pointpost's `logistic` lesson is this model, with $w_0$ named `intercept`. We give it our
        priors, and `centre=0` leaves the measurements unshifted. At each step, its reference jumps
        to the top of the quadratic that has the present gradient and Hessian. This is called
        Newton's method. It finds the same weights, and gives their standard errors.
    """)
    with page.cell():
        lesson = pp.lesson(
            "logistic",
            prior_sd=2.5,
            intercept_sd=2.5,
            intercept_mean=0,
            centre=0,
        )
        table = pp.compare(
            lesson,
            parts,
            response="y",
            estimators=["reference-mle"],
        ).table
        print(table[["parameter", "estimate", "sd"]].round(3))
    page.text(f"""
        The true weights were 0.5, 1.5 and −1. To read a weight, recall that it adds to the log
        odds: one more unit of length multiplies the fitted odds of failing by
        $e^{{{w_hat[1]:.2f}}} = {np.exp(w_hat[1]):.1f}$.
    """)
    return lesson, {"newton": table["estimate"].to_numpy(), "logp": float(logp({"w": w_hat}))}


def separation(page: pp.Page, lesson: Any, seed: int, quick: bool) -> tuple:
    page.section("When no MLE exists")
    page.text("""
        Suppose now that the test has no luck in it: a part fails exactly when $x_1 + x_2 > 0$. We
        have 40 such parts. Clean labels sound easier to learn from, but they break the MLE.
    """)
    page.definition(
        "separation",
        r"""Data show **separation** when some weights $w$ give a positive score $x_i \cdot w$ to
        every row of one class and a negative score to every row of the other. Logistic regression
        then has no MLE.""",
    )
    page.text(r"""
        To see why, take such a $w$ and double it. Every score doubles and keeps its sign, so every
        row's true label becomes more probable, and $\ell$ rises. We can double again for ever. The
        likelihood approaches 1, and no finite $w$ reaches it.

        The prior cures this, by adding the penalty of ridge regression. Give each weight the
        standard deviation $\sigma_w$, as on page 8, and write $|w|^2$ for the sum of the squared
        weights. Up to a constant, the log posterior is
        $$\ell(w) - \frac{\lambda}{2} |w|^2, \qquad \lambda = 1 / \sigma_w^2$$
        (Page 8 had the noise's variance in place of the 1, because it had multiplied through by
        that.) The gradient is $\nabla \ell(w) - \lambda w$.
        Since $\ell$ can never exceed 0 while the
        penalty grows without limit, the MAP is finite. We let pointpost run gradient ascent on both
        functions.
    """)
    steps = 3000 if quick else 10_000
    with page.cell():
        x = np.random.default_rng(seed).normal(size=(40, 2))
        clean = pd.DataFrame(x, columns=["x1", "x2"])
        clean["y"] = (x.sum(axis=1) > 0).astype(int)

        plain = {"method": "gradient", "steps": steps, "rate": 1.0}
        ascents = {
            "mle": pp.estimator("reference-mle", **plain),
            "map": pp.estimator("reference-map", **plain),
        }
        fits = pp.compare(
            lesson,
            clean,
            response="y",
            estimators=ascents,
        ).fits
        for name, fit in fits.items():
            print(name, fit.status)
    figure, (size, loss) = style.figure(1, 2)
    length = {}
    for name, fit in fits.items():
        length[name] = np.hypot(*fit.history[WEIGHTS].T.to_numpy())
        look = {"label": style.label(name), **style.style(name)}
        size.plot(range(1, steps + 1), length[name][1:], **look)
        loss.plot(-fit.history["log_likelihood"][1:], **look)
    size.set(title="The weights", xscale="log", xlabel="step", ylabel="length of (w₁, w₂)")
    loss.set(title="The loss", xscale="log", xlabel="step", ylabel="cross-entropy", ylim=(0, None))
    size.legend()
    page.figure(figure, "Gradient ascent on 40 separated rows, with and without the prior.")
    early, late, settled = length["mle"][steps // 100], length["mle"][-1], length["map"][-1]
    page.text(f"""
        Without the prior, the length of $(w_1, w_2)$ is {early:.1f} after {steps // 100} steps and
        {late:.1f} after {steps:,}. It tells us only how long we searched, which is why the verdict
        is `{fits["mle"].status}`. With the prior, it settles at {settled:.1f}.
    """)
    facts = {"early": early, "late": late, "map_length": settled}
    return clean, facts | {name: fit.status for name, fit in fits.items()}


def far_away(page: pp.Page, lesson: Any, clean: pd.DataFrame, seed: int) -> dict[str, Any]:
    page.section("Far from the data")
    page.text(r"""
        The MAP is one line, but many lines separate these 40 parts. They agree near the data, and
        fan out beyond it. The posterior predictive of [page 5](coin.html) takes all of them into
        account. For a new row $x$,
        $$P(\text{fails} \mid x, y) = \int \sigma(x \cdot w)\, p(w \mid y)\, dw$$
        The integral has no formula, so we take draws of $w$ by NUTS
        ([page 6](computing_posteriors.html)) and average $\sigma(x \cdot w)$ over them.
    """)
    with page.cell():
        result = pp.compare(
            lesson,
            clean,
            response="y",
            estimators=["map", "nuts"],
            seed=seed,
        )
        mode = result.fits["map"].estimate
        draws = result.fits["nuts"].draws.reshape(-1, 3)
        print("NUTS:", result.fits["nuts"].status)
    level, *w = mode
    along = np.array([-w[1], w[0]]) / np.hypot(*w)
    probe = FAR * along + (logit(0.99) - level) * np.array(w) / np.dot(w, w)
    new_part = [1.0, *probe.round(2).tolist()]
    page.text("""
        We ask about an unusual part, far from all the records, that the MAP is 99% sure will fail.
    """)
    with page.cell():
        plug_in = expit(mode @ new_part)
        predictive = expit(draws @ new_part).mean()
        print(f"plug-in {plug_in:.2f}, predictive {predictive:.2f}")
    axis = np.linspace(-FAR, FAR, 45)
    grid = pd.DataFrame([(a, b) for b in axis for a in axis], columns=COLUMNS)
    figure, axes = style.figure(1, 2, size=(8.8, 4.1), sharey=True)
    titles = {"map": f"Plug-in: {plug_in:.0%} at ✖", "nuts": f"Predictive: {predictive:.0%} at ✖"}
    for ax, (name, title) in zip(axes, titles.items(), strict=True):
        chance = result.predict(grid, name)[1].to_numpy().reshape(len(axis), -1)
        levels = [0, 0.02, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.98, 1]
        shades = ax.contourf(axis, axis, chance.clip(0, 1), levels, cmap=SHADES, alpha=0.6)
        scatter(ax, clean, FAR, size=16)
        ax.plot(*probe, "X", color="black", ms=10)
        ax.set(title=title)
        ax.label_outer()
    figure.colorbar(shades, ax=axes, label="P(fails)", shrink=0.85)
    caption = "The plug-in's band of doubt has one width everywhere. The predictive's widens."
    page.figure(figure, caption, cover=True)
    page.text(f"""
        In {np.mean(draws @ new_part < 0):.0%} of the draws, the marked part lies on the passing
        side of the line. The plug-in cannot express that doubt, since it has only one line. So the
        MAP is a good guide to which label is more likely, and a poor guide to how sure we may be
        where we have no data.
    """)
    return {"plug_in": plug_in, "predictive": predictive, "new_part": new_part, "clean": clean}


def exercises(
    page: pp.Page,
    X: np.ndarray,
    y: np.ndarray,
    clean: pd.DataFrame,
    lesson: Any,
    cross_entropy: Callable,
    ascend: Callable,
) -> dict[str, Any]:
    page.section("Exercises")
    page.exercise(
        r"""Show that at the MLE the fitted probabilities add up to the number of parts that
        failed. What is the MLE of $w_0$ in a model with no measurements, if $k$ of $n$ fail?""",
        r"""The first entry of every $x_i$ is 1, so the first entry of $\nabla \ell = 0$ reads
        $\sum_i (y_i - p_i) = 0$, which is $\sum_i p_i = k$. With no measurements every $p_i$ is
        $\sigma(w_0)$, so $\sigma(w_0) = k/n$ and $w_0 = \log(k / (n - k))$. This is the coin's MLE,
        written as log odds.""",
        "derive",
    )
    with page.solution() as code:
        for rate in (1, 5, 50):
            w = ascend(X, y, steps=500, rate=rate)[-1]
            print(f"rate {rate:2}: {cross_entropy(w, X, y):.1f}")
    page.exercise(
        """Run `ascend` on the 200 parts with `rate` set to 1, 5 and 50, and print the final
        cross-entropy. Explain what you see.""",
        """The two smaller rates reach the minimum. The gradient describes the surface only nearby,
        so at the rate of 50 each step jumps over the best point and lands on the far slope. The
        weights swing to and fro, and never settle.""",
        "code",
        code,
    )
    with page.solution() as code:
        middle = clean[clean["y"] == 1].mean()
        odd = pd.DataFrame([middle]).assign(y=0)
        fit = pp.compare(
            lesson,
            pd.concat([clean, odd]),
            response="y",
            estimators=["reference-mle"],
        ).fits["reference-mle"]
        print(fit.status, fit.estimate.round(1))
    page.exercise(
        """Add one part to the 40 separated ones. It lies at the mean of those that failed, but it
        passed. Predict the verdict on the MLE, and then run it.""",
        """The MLE now exists. A line with all the failed parts on one side has their mean on that
        side too, so no line separates the classes. Scaling up any weights now makes some row's loss
        grow without limit.""",
        "predict",
        code,
    )
    with page.solution() as code:
        rows = clean[["x1", "x2"]]
        theirs = LogisticRegression(tol=1e-8).fit(rows, clean["y"])
        ours = pp.compare(
            pp.lesson("logistic", prior_sd=1, intercept_sd=1000),
            clean,
            response="y",
            estimators=["reference-map"],
        ).fits["reference-map"]
        print(theirs.coef_[0].round(3), ours.estimate[1:].round(3))
    page.exercise(
        """scikit-learn's `LogisticRegression()` returns finite weights for the separated parts,
        although there is no MLE. Find the prior whose MAP it is reporting.""",
        r"""It is penalised by default, with $\lambda = 1$. That is a Gaussian prior
        with a standard deviation of 1 on each weight, and a flat prior on the intercept.""",
        "code",
        code,
    )
    return {"odd": fit.status, "against_sklearn": np.abs(theirs.coef_[0] - ours.estimate[1:]).max()}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Bishop, *Pattern Recognition and Machine Learning* (2006), sections 4.3.2 and 4.3.3 for
          the gradient and Newton's method, and 4.5 for the posterior predictive.
        - Murphy, *Probabilistic Machine Learning: An Introduction* (2022), chapter 10.
        - MacKay, *Information Theory, Inference, and Learning Algorithms* (2003), chapters 39 and
          41, which treat this model as a single neuron.
    """)


@pp.experiment("Logistic regression", "What does a classifier learn from perfectly clean labels?")
def logistic(page: pp.Page, seed: int, quick: bool) -> dict[str, Any]:
    X, y, parts = the_problem(page, seed)
    w_hat, cross_entropy, ascend = the_gradient(page, X, y, parts)
    lesson, facts = the_model(page, X, y, parts, w_hat)
    clean, separated = separation(page, lesson, seed, quick)
    facts |= separated | far_away(page, lesson, clean, seed)
    facts |= exercises(page, X, y, clean, lesson, cross_entropy, ascend)
    reading(page)
    page.finding(f"""
        When a straight line splits the yeses from the noes, there is no MLE: the weights grow for
        as long as we search. A prior gives a finite MAP, but that is too sure far from the data.
        Where the MAP says {facts["plug_in"]:.0%}, the posterior predictive says
        {facts["predictive"]:.0%}.
    """)
    return facts | {"parts": parts, "w_hat": w_hat, "loss": cross_entropy(w_hat, X, y)}


if __name__ == "__main__":
    logistic.main()
