"""From the sigmoid to a small neural network, trained four ways: MLE, MAP, ADVI and NUTS."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from scipy.special import entr, log_softmax, softmax

import pointpost as pp

style = pp.style
COLUMNS = ["x1", "x2"]
TITLES = {"mle": "MLE, stopped early", "map": "MAP", "advi": "ADVI", "nuts": "NUTS"}
AXIS = np.linspace(-4.5, 4.5, 50)
GRID = pd.DataFrame([(a, b) for b in AXIS for a in AXIS], columns=COLUMNS)
COLOURS = ListedColormap([style.class_colour(k) for k in range(3)])

type Weights = dict[str, np.ndarray]


def scatter(ax: Axes, data: pd.DataFrame, size: float = 30, reach: float = 4.5) -> None:
    for k, rows in data.groupby("y"):
        look = {"color": style.class_colour(k), "marker": "o^s"[k], "edgecolors": "white"}
        ax.scatter(rows["x1"], rows["x2"], s=size, linewidths=0.5, **look)
    ax.set(xlabel="x1", ylabel="x2", xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")


def chances(result: pp.Result, name: str, rows: pd.DataFrame) -> np.ndarray:
    """(rows, classes). Flagged fits predict too, and the page gives their verdicts."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return result.predict(rows, name).to_numpy()


def log_score(result: pp.Result, name: str, rows: pd.DataFrame) -> float:
    """The mean log of the probability given to each row's own class, kept above underflow."""
    own = chances(result, name, rows)[np.arange(len(rows)), rows["y"]]
    return np.log(np.maximum(own, np.finfo(float).tiny)).mean()


def the_problem(page: pp.Page, seed: int) -> tuple:
    page.section("Three classes that no line divides")
    page.text("""
        The points below lie along three curved arms, like those of a toy windmill. Each arm is one
        class, labelled 0, 1 or 2, and each point is pushed off its arm by Gaussian noise. Given 60
        labelled points, we want the probability that a new point belongs to each arm.

        We also make two sets of points to test on. The set `near` covers the same part of the arms
        as the training data. The set `far` lies further out, where the arms go on curving.
    """)
    with page.cell():
        rng = np.random.default_rng(seed)

        def arms(each, inner, outer):
            y = np.repeat([0, 1, 2], each)
            radius = rng.uniform(inner, outer, len(y))
            angle = 2 * np.pi * y / 3 + 0.9 * radius
            noise = rng.normal(0, 0.4, (2, len(y)))
            x1 = radius * np.cos(angle) + noise[0]
            x2 = radius * np.sin(angle) + noise[1]
            return pd.DataFrame({"x1": x1, "x2": x2, "y": y})

        data = arms(20, 0.3, 2.2)
        near, far = arms(400, 0.3, 2.2), arms(400, 2.2, 3.0)
        X, y = data[["x1", "x2"]].to_numpy(), data["y"].to_numpy()
    figure, axes = style.figure(1, 2, size=(8.6, 4.2), sharey=True)
    radius, titles = np.linspace(0.3, 3, 60), ["Training points", "Some far test points"]
    for ax, rows, title in zip(axes, [data, far[::10]], titles, strict=True):
        for k in range(3):
            angle = 2 * np.pi * k / 3 + 0.9 * radius
            ax.plot(radius * np.cos(angle), radius * np.sin(angle), color=COLOURS(k), lw=1.2)
        scatter(ax, rows, reach=4)
        ax.set(title=title)
        ax.label_outer()
    page.figure(figure, "The curves are the true arms, which the classifier is never shown.")
    page.text("""
        The logistic regression of [page 13](logistic.html) falls short in two ways. It knows only
        two classes, and it can divide them only by a straight line. We mend these in turn.
    """)
    return data, near, far, X, y


def the_network(page: pp.Page) -> Callable:
    page.section("From the sigmoid to a network")
    page.text(r"""
        For more classes, we give each class $k$ a score $s_k$ of its own. To turn the scores into
        probabilities, we make them positive with the exponential, and divide by their total.
    """)
    page.definition(
        "softmax",
        r"""The **softmax** turns one score for each class into probabilities that add up to 1:
        $p_k = e^{s_k} / \sum_j e^{s_j}$. The class with the highest score is the most probable.""",
    )
    page.text(r"""
        Adding the same number to every score changes no probability, so the scores are not
        identifiable ([page 3](mle_properties.html)). We therefore fix the first class's score at
        $s_0 = 0$. With two classes, that leaves $p_1 = e^{s_1} / (1 + e^{s_1})$, which is the
        sigmoid again.

        For curves, the scores must not be linear in $x$. So we first compute a few new measurements
        from $x$, and make the scores linear in those.
    """)
    page.definition(
        "hidden unit",
        r"""A **hidden unit** computes $h = \tanh(b + w \cdot x)$ from a row $x$, with weights $w$
        and $b$ of its own. The function $\tanh(a) = 2\sigma(2a) - 1$ is a sigmoid stretched to run
        from −1 to 1, so the unit says, softly, on which side of a line the row lies.""",
    )
    page.definition(
        "neural network",
        r"""A **neural network** is a function made of layers, in which each layer takes weighted
        sums of the outputs of the one before, and passes them through a nonlinear function. The
        simplest has one layer of hidden units between the row and the scores. All its weights are
        fitted together.""",
    )
    page.text(r"""
        Ours has four hidden units, collected in the vector $h$:
        $$h = \tanh(b_{\text{in}} + W_{\text{in}}\, x)$$
        $$s_0 = 0, \qquad (s_1, s_2) = b_{\text{out}} + W_{\text{out}}\, h$$
        The matrix $W_{\text{in}}$ is 4 × 2 and $b_{\text{in}}$ has 4 entries. Because $s_0$ is
        fixed, $W_{\text{out}}$ is 2 × 4 and $b_{\text{out}}$ has 2. That makes
        8 + 4 + 8 + 2 = 22 weights, which together we call $w$.
    """)
    with page.cell():

        def forward(w, X):
            h = np.tanh(w["b_in"] + X @ w["w_in"].T)
            s = w["b_out"] + h @ w["w_out"].T
            return h, np.column_stack([np.zeros(len(X)), s])

    return forward


def training(page: pp.Page, forward: Callable, X: np.ndarray, y: np.ndarray, seed: int) -> tuple:
    page.section("Training finds a MAP")
    page.text(r"""
        Fitting a network is called training it. The loss that is usually minimised has two terms:
        $$L(w) = -\sum_i \log P(y_i \mid x_i, w) + \frac{\lambda}{2} |w|^2$$
        The first is the cross-entropy, summed over the rows as on page 13. It is $-\ell(w)$.
    """)
    page.definition(
        "weight decay",
        r"""**Weight decay** is the penalty $\lambda |w|^2 / 2$ on a network's weights. Up to a
        constant, it is minus the log of a Gaussian prior with mean 0 and variance $1/\lambda$ on
        each weight. So minimising the summed cross-entropy plus weight decay finds a MAP.""",
    )
    page.text(r"""
        We use a prior standard deviation of 2, so $\lambda = 1/4$. For gradient descent we need the
        gradient of $L$, and the chain rule gives it one layer at a time, starting from the scores.
        This is called backpropagation. Take one row, whose label is $y$. Its cross-entropy is
        $-\log p_y = -s_y + \log \sum_j e^{s_j}$. Its derivative with respect to the score $s_k$ is
        $$\delta_k = p_k - t_k$$
        where $t_k$ is 1 if $k = y$ and 0 otherwise. As on page 13, this is the difference between
        the prediction and the label.

        The score $s_k$ depends on the unit $h_j$ through the weight $W_{\text{out},kj}$. So the
        derivative with respect to that weight is $\delta_k h_j$, and with respect to
        $b_{\text{out},k}$ it is $\delta_k$.

        Now we go one layer back. Unit $j$ affects both free scores, and the derivative of $\tanh$
        is $1 - \tanh^2$. So the derivative with respect to the sum inside that unit is
        $$\gamma_j = (1 - h_j^2) \sum_{k=1}^{2} \delta_k W_{\text{out},kj}$$
        The derivative with respect to $W_{\text{in},jm}$ is then $\gamma_j x_m$, and with respect
        to $b_{\text{in},j}$ it is $\gamma_j$. We add these over the rows, and add $\lambda w$ for
        the weight decay. That last term shrinks every weight at each step, which explains the name.
    """)
    with page.cell():

        def loss(w, decay):
            log_p = log_softmax(forward(w, X)[1], axis=1)
            squares = sum(np.sum(v**2) for v in w.values())
            own = log_p[np.arange(len(y)), y]
            return -own.sum() + decay / 2 * squares

        def gradient(w, decay):
            h, s = forward(w, X)
            delta = (softmax(s, axis=1) - np.eye(3)[y])[:, 1:]
            gamma = (1 - h**2) * (delta @ w["w_out"])
            g = {"w_in": gamma.T @ X, "b_in": gamma.sum(0)}
            g |= {"w_out": delta.T @ h, "b_out": delta.sum(0)}
            return {k: g[k] + decay * w[k] for k in w}

        def train(w, decay, steps=3000):
            for _ in range(steps):
                g = gradient(w, decay)
                w = {k: w[k] - 0.01 * g[k] for k in w}
            return w

        rng = np.random.default_rng(seed)
        shapes = {"w_in": (4, 2), "b_in": 4}
        shapes |= {"w_out": (2, 4), "b_out": 2}
        start = {k: rng.normal(0, 0.8, shapes[k]) for k in shapes}
        trained = train(start, decay=0.25)
        print(f"loss at the start {loss(start, 0.25):.3f}")
        print(f"loss when trained {loss(trained, 0.25):.3f}")
    return start, trained, loss, gradient, train


def the_units(page: pp.Page, forward: Callable, trained: Weights, data: pd.DataFrame) -> None:
    h, s = forward(trained, GRID.to_numpy())
    figure, (units, regions) = style.figure(1, 2, size=(8.6, 4.2), sharey=True)
    for unit in h.T:
        if unit.min() < 0 < unit.max():
            units.contour(AXIS, AXIS, unit.reshape(len(AXIS), -1), [0], colors="black")
    for k in range(3):
        lead = (s[:, k] - np.delete(s, k, axis=1).max(axis=1)).reshape(len(AXIS), -1)
        regions.contourf(AXIS, AXIS, lead, [0, np.inf], colors=[COLOURS(k)], alpha=0.2)
    for ax, title in [(units, "Where each unit is 0"), (regions, "The most probable class")]:
        scatter(ax, data)
        ax.set(title=title)
        ax.label_outer()
    page.figure(figure, "Each hidden unit draws one line. The scores blend them into curves.")


def the_model(page: pp.Page, X: np.ndarray, y: np.ndarray, trained: Weights) -> float:
    page.text("""
        Here is the same network in PyMC, where the weight decay is written as a prior. Minus its
        log density should be our loss, once we remove the constants of the 22 Gaussians.
        `pm.Categorical` is the Bernoulli distribution for more than two classes, and it applies the
        softmax to the scores.
    """)
    with page.cell():
        with pm.Model() as model:
            w_in = pm.Normal("w_in", 0, 2, shape=(4, 2))
            b_in = pm.Normal("b_in", 0, 2, shape=4)
            w_out = pm.Normal("w_out", 0, 2, shape=(2, 4))
            b_out = pm.Normal("b_out", 0, 2, shape=2)
            h = pm.math.tanh(b_in + X @ w_in.T)
            both = [np.zeros((len(X), 1)), b_out + h @ w_out.T]
            s = pm.math.concatenate(both, axis=1)
            pm.Categorical("y", logit_p=s, observed=y)

        logp = model.compile_logp(mode="FAST_COMPILE")
        constants = 22 * np.log(2 * np.sqrt(2 * np.pi))
        from_pymc = -logp(trained) - constants
        print(f"loss from PyMC {from_pymc:.3f}")
    return from_pymc


def four_ways(page: pp.Page, data: pd.DataFrame, seed: int, quick: bool) -> tuple:
    page.section("Four ways to train")
    page.text("""
        Once the network is a model, every method of this course applies to it.

        - The **MLE** has no weight decay. A network can nearly separate 60 points, so its weights
          keep growing, as on page 13. We stop the search after 30 steps of pointpost's optimiser.
        - The **MAP** minimises the loss that we have just used. That loss has several local minima,
          so pointpost tries several starts and keeps the best.
        - **ADVI** is PyMC's variational inference ([page 6](computing_posteriors.html)). It fits an
          independent Gaussian to each weight, around one peak of the posterior.
        - **NUTS** draws networks from the whole posterior.

        The first two predict with one network. The last two average the predictions of many.
    """)
    chains, draws, steps = (2, 50, 400) if quick else (4, 700, 2000)
    with page.cell():
        lesson = pp.lesson(
            "network",
            hidden=4,
            prior_sd=2,
            centre=0,  # take x as it is, without rescaling
            scale=1,
        )
        length = {"chains": chains, "draws": draws, "tune": draws}
        estimators = {
            "mle": pp.estimator("mle", steps=30),
            "map": "map",
            "advi": pp.estimator("advi", steps=steps, draws=500),
            "nuts": pp.estimator("nuts", **length),
        }
        result = pp.compare(
            lesson,
            data,
            response="y",
            estimators=estimators,
            seed=seed,
        )
        for name, fit in result.fits.items():
            print(f"{name:5}{fit.status}")
    flagged = {name: fit for name, fit in result.fits.items() if fit.status != "ok"}
    causes = {
        "mle": "we stopped it, and more steps would only make its weights larger",
        "map": "its search did not end at one verified maximum",
        "advi": "independent Gaussians cannot match this posterior, whose weights move together",
        "nuts": "its draws did not pass all the checks of page 6, so a longer run is needed",
    }
    lines = (f"- **{name.upper()}** is flagged because {causes[name]}." for name in flagged)
    page.warning("Only an `ok` fit is a verified answer.\n\n" + "\n".join(lines))
    page.text(r"""
        To picture a classifier's doubt at a point, we use the *entropy* of its three probabilities,
        $-\sum_k p_k \log p_k$. It is 0 when one class is certain, and $\log 3 = 1.10$ nats when all
        three are equally probable.
    """)
    figure, axes = style.figure(2, 2, size=(8, 7.2), sharex=True, sharey=True)
    facts, levels = {}, np.linspace(0, 1.1, 12)
    for ax, (name, title) in zip(axes.flat, TITLES.items(), strict=True):
        doubt = entr(chances(result, name, GRID)).sum(axis=1).reshape(len(AXIS), -1)
        shades = ax.contourf(AXIS, AXIS, doubt.clip(0), levels, cmap="Greys", alpha=0.7)
        scatter(ax, data)
        ax.set(title=title)
        ax.label_outer()
        facts[f"{name}_doubt"] = doubt.mean()
    figure.colorbar(shades, ax=axes, label="entropy, in nats", shrink=0.6)
    caption = "White is certainty. The MLE is sure almost everywhere, even where it has no data."
    page.figure(figure, caption, cover=True)
    return result, facts


def their_loss(page: pp.Page, result: pp.Result, ours: float) -> dict[str, float]:
    at = result.table.query("estimator == 'map'").set_index("parameter")["estimate"]
    w = at[~at.index.str.startswith("probability")]
    theirs = w @ w / 8 - result.fits["map"].log_likelihood
    page.text(f"""
        As a check on our own training, the loss at pointpost's MAP is {theirs:.2f}. Our gradient
        descent reached {ours:.2f}, from a single start and with a fixed number of steps.
    """)
    return {"weights": len(w), "map_loss": theirs}


def held_out(
    page: pp.Page, result: pp.Result, near: pd.DataFrame, far: pd.DataFrame
) -> dict[str, float]:
    page.section("On unseen rows")
    page.text(rf"""
        Counting correct labels would ask only which class came first. We use the *log score*
        instead: the mean, over the test rows, of the log of the probability given to the true
        label. It charges heavily for being sure and wrong. A perfect classifier scores 0, and one
        that always says ⅓ scores {-np.log(3):.2f}.
    """)
    sets = {"training": result.problem.data, "near": near, "far": far}
    table = pd.DataFrame(
        {where: [log_score(result, name, rows) for name in TITLES] for where, rows in sets.items()},
        index=list(TITLES),
    )
    shown = table.round(2).assign(verdict=[result.fits[name].status for name in TITLES])
    caption = "Log scores in this run. Higher is better."
    page.table(shown.rename(index=TITLES), caption, 6, flagged=shown["verdict"] != "ok")
    page.text(f"""
        The MLE is best on the training rows and worst on new ones, which is the overfitting of
        [page 9](overfitting.html). Near the data, the prior removes nearly all of that harm: the
        MAP and NUTS are only {abs(table["near"]["map"] - table["near"]["nuts"]):.2f} apart.

        Further out, no method can know how the arms bend. The MAP extends one guess. The networks
        that NUTS draws extend different guesses, so their average is less sure, and it loses less
        where the guess is wrong. In this run the MAP scores {table["far"]["map"]:.2f} there, and
        NUTS {table["far"]["nuts"]:.2f}. Compare both with the {-np.log(3):.2f} of always saying ⅓.
        Averaging limits the damage, but it cannot supply what the data never showed.
    """)
    return {f"{name}_{where}": table[where][name] for name in TITLES for where in ("near", "far")}


def exercises(
    page: pp.Page,
    X: np.ndarray,
    start: Weights,
    trained: Weights,
    forward: Callable,
    loss: Callable,
    gradient: Callable,
    train: Callable,
) -> dict[str, float]:
    page.section("Exercises")
    page.exercise(
        r"""Remove the $\tanh$, so that $h = b_{\text{in}} + W_{\text{in}}\, x$. Show that the
        network can then divide two classes only by a straight line, however many units it has.""",
        r"""Substituting gives the scores $(b_{\text{out}} + W_{\text{out}} b_{\text{in}}) +
        (W_{\text{out}} W_{\text{in}})\, x$, which are linear in $x$. Two classes are equally
        probable where their scores are equal, and a linear equation in $x$ describes a line.""",
        "derive",
    )
    with page.solution() as code:
        nudged = {k: v.copy() for k, v in start.items()}
        nudged["w_in"][0, 0] += 1e-6
        slope = (loss(nudged, 0.25) - loss(start, 0.25)) / 1e-6
        derived = gradient(start, 0.25)["w_in"][0, 0]
        print(f"{slope:.3f} {derived:.3f}")
    page.exercise(
        """Check the gradient. Add $10^{-6}$ to one weight of `start`, divide the change in `loss`
        by $10^{-6}$, and compare with `gradient`.""",
        "The two agree. This check is worth making whenever you derive a gradient by hand.",
        "code",
        code,
    )
    with page.solution() as code:
        mirror = {k: -v for k, v in trained.items()}
        mirror["b_out"] = trained["b_out"]
        mean = {k: (trained[k] + mirror[k]) / 2 for k in trained}
        losses = [loss(w, 0) for w in (trained, mirror, mean)]
        print(np.round(losses, 2))
    page.exercise(
        """Change the sign of every weight into and out of the hidden units. Predict the
        cross-entropy of this mirror image, and of the average of the two networks' weights. Is the
        posterior mean of the weights a useful network?""",
        r"""Since $\tanh(-a) = -\tanh(a)$, the two changes of sign cancel, and the mirror image
        predicts exactly the same. Their average has only $b_{\text{out}}$ left, and ignores $x$.
        The posterior gives both networks the same density, so its mean is just as useless. This is
        like the label switching of [page 10](gaussian_mixture.html), and it is why we average
        predictions and never weights.""",
        "predict",
        code,
    )
    with page.solution() as code:
        tight = train(start, decay=60, steps=300)
        surest = softmax(forward(tight, X)[1], axis=1).max()
        print(f"highest probability {surest:.2f}")
    page.exercise(
        r"""A library averages the cross-entropy over our 60 rows, and you give it a weight decay
        of 1. Which prior have you chosen? Predict what the network learns, and then train it.""",
        r"""Multiplying its loss by 60 gives ours with $\lambda = 60$, so the prior's standard
        deviation is $1/\sqrt{60} = 0.13$. That holds the weights at zero, and every class gets
        about ⅓. Always check whether a loss is a sum or a mean.""",
        "predict",
        code,
    )
    return {"slope": slope, "derived": derived, "mirrors": losses, "surest": surest}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Bishop, *Pattern Recognition and Machine Learning* (2006), sections 5.1 to 5.3 for
          networks and backpropagation, and 5.7 for their posterior.
        - MacKay, *Information Theory, Inference, and Learning Algorithms* (2003), chapter 44.
        - Deisenroth, Faisal and Ong, *Mathematics for Machine Learning* (2020), section 5.6, for
          backpropagation as the chain rule.
    """)


@pp.experiment("A small neural network", "What does a network gain from a prior, and a posterior?")
def network(page: pp.Page, seed: int, quick: bool) -> dict[str, Any]:
    data, near, far, X, y = the_problem(page, seed)
    forward = the_network(page)
    start, trained, loss, gradient, train = training(page, forward, X, y, seed)
    the_units(page, forward, trained, data)
    from_pymc = the_model(page, X, y, trained)
    result, facts = four_ways(page, data, seed, quick)
    facts |= their_loss(page, result, loss(trained, 0.25)) | held_out(page, result, near, far)
    facts |= exercises(page, X, start, trained, forward, loss, gradient, train)
    reading(page)
    page.finding(f"""
        Training a network in the usual way finds a MAP. Near the data that is enough: the MAP gives
        the true label of a new point a mean log probability of {facts["map_near"]:.2f}, and the
        posterior {facts["nuts_near"]:.2f}. Far from the data the MAP stays too sure. In this run it
        falls to {facts["map_far"]:.2f}, and the posterior only to {facts["nuts_far"]:.2f}.
    """)
    return facts | {"loss": loss(trained, 0.25), "from_pymc": from_pymc}


if __name__ == "__main__":
    network.main()
