"""One small neural network, trained four ways: MLE, MAP, ADVI and NUTS."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import entr
from sklearn.metrics import log_loss

import pointpost as pp

style = pp.style
COLUMNS, CLASSES, HIDDEN, PRIOR_SD = ["x1", "x2"], 3, 4, 2.0
TITLES = {"mle": "MLE", "map": "MAP", "advi": "ADVI", "nuts": "NUTS"}
NEAR, FAR = (0.3, 2.2), (2.2, 3.0)  # distances from the centre
AXIS = np.linspace(-4.5, 4.5, 70)


def pinwheel(
    each: int, rng: np.random.Generator, reach: tuple[float, float] = NEAR
) -> pd.DataFrame:
    """Three curved, noisy arms, with so many points each."""
    y = np.repeat(np.arange(CLASSES), each)
    radius = rng.uniform(*reach, len(y))
    angle = 2 * np.pi * y / CLASSES + 0.9 * radius
    x = radius * np.array([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.4, (2, len(y)))
    return pd.DataFrame({"x1": x[0], "x2": x[1], "y": y})


def train(data: pd.DataFrame, estimators: dict, seed: int, prior_sd: float = PRIOR_SD) -> pp.Result:
    lesson = pp.lesson("network", hidden=HIDDEN, prior_sd=prior_sd)
    return pp.compare(lesson, data, response="y", estimators=estimators, seed=seed)


def chances(result: pp.Result, name: str, rows: pd.DataFrame) -> np.ndarray:
    """(rows, classes). Flagged fits predict too, and the page gives their verdicts."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return result.predict(rows, name).to_numpy()


def scores(result: pp.Result, name: str, rows: pd.DataFrame) -> np.ndarray:
    """The log of the probability given to each row's own class, kept above underflow."""
    own = chances(result, name, rows)[np.arange(len(rows)), rows["y"]]
    return np.log(np.maximum(own, np.finfo(float).tiny))


def losses(page: pp.Page, result: pp.Result) -> dict[str, float]:
    page.section("The loss is a likelihood, the decay a prior")
    page.text(r"""
        A network turns a row into one score a class, and the softmax turns those into
        probabilities:
        $$s = b_2 + W_2 \tanh(b_1 + W_1 x)$$
        $$P(y = k) = \frac{e^{s_k}}{\sum_j e^{s_j}}$$
        Its usual training loss has two terms, and we have met both:
        $$-\sum_i \log P(y_i \mid x_i, w) + \frac{\lambda}{2} |w|^2$$
        The cross-entropy is minus the log-likelihood. The **weight decay** is minus the log of a
        $N(0, 1/\lambda)$ prior. So ordinary training finds a MAP. Without decay, it seeks an MLE.
    """)
    problem = result.problem
    page.code(problem.source)
    at = result.table.query("estimator == 'map'").set_index("parameter")["estimate"]
    w, data = at[~at.index.str.startswith("probability")], problem.data
    usual = [
        log_loss(data["y"], problem.predict(data, w), normalize=False),
        w @ w / PRIOR_SD**2 / 2,
    ]
    ours = [-problem.log_likelihood(w), problem.log_prior(0 * w) - problem.log_prior(w)]
    table = {"as a training loss": usual, "from the PyMC model": ours}
    caption = f"Both terms at the MAP of the {len(w)} weights, with λ = {PRIOR_SD**-2:g}."
    page.table(pd.DataFrame(table, ["cross-entropy", "weight decay"]), caption, digits=6)
    return {"loss_mismatch": np.abs(np.subtract(usual, ours)).max()}


def maps(page: pp.Page, result: pp.Result) -> dict[str, float]:
    page.section("Four ways to train")
    data = result.problem.data
    page.text(f"""
        We fit {HIDDEN} hidden units to {len(data)} points. The **MAP** is one network. So is the
        **MLE**, whose search we stop early, since its weights keep growing.
        **ADVI** fits an independent Gaussian to every weight, around one peak.
        **NUTS** draws networks from the whole posterior. The last two average their predictions.
        The maps show the doubt that remains, as the entropy of the predicted class.
    """)
    grid = pd.DataFrame([(a, b) for b in AXIS for a in AXIS], columns=COLUMNS)
    figure, axes = style.figure(2, 2, size=(8, 7.2), sharex=True, sharey=True)
    doubt, levels = {}, np.linspace(0, 1.6, 9)
    for ax, (name, title) in zip(axes.flat, TITLES.items(), strict=True):
        bits = entr(chances(result, name, grid)).sum(axis=1).reshape(len(AXIS), -1) / np.log(2)
        shades = ax.contourf(AXIS, AXIS, bits.clip(0), levels, cmap="Greys", alpha=0.7)
        for k, rows in data.groupby("y"):
            look = {"color": style.class_colour(k), "marker": "o^s"[k], "edgecolors": "white"}
            ax.scatter(rows["x1"], rows["x2"], s=30, linewidths=0.5, **look)
        ax.set(title=title, xlabel="x1", ylabel="x2", aspect="equal")
        ax.label_outer()
        doubt[f"{name}_doubt"] = bits.mean()
    figure.colorbar(shades, ax=axes, label="entropy, in bits", shrink=0.6)
    caption = f"White is certainty. A three-way tie has {np.log2(CLASSES):.2f} bits."
    page.figure(figure, caption, cover=True)
    return doubt


def held_out(
    page: pp.Page, result: pp.Result, near: pd.DataFrame, far: pd.DataFrame
) -> dict[str, float]:
    page.section("On unseen rows")
    page.text(rf"""
        Accuracy would ask only which class came first. The **log score**, the mean of
        $\log P(y \mid x)$, also charges for being sure and wrong. Higher is better, and blind
        guessing scores {-np.log(CLASSES):.2f}. We test on {len(near):,} new rows like the training
        data, and on as many from further out, where the arms go on curving.
    """)
    sets = {"training": result.problem.data, "near": near, "far": far}
    table = pd.DataFrame(
        {
            where: [scores(result, name, rows).mean() for name in TITLES]
            for where, rows in sets.items()
        },
        index=list(TITLES),
    )
    shown = table.round(2).assign(verdict=[result.fits[name].status for name in TITLES])
    page.table(shown.rename(index=TITLES), "Log scores.", flagged=shown["verdict"] != "ok")
    page.text(f"""
        The MLE is best on the rows that it was trained on, and pays for it on new ones. Near the
        data, the MAP and NUTS are only {abs(table["near"]["map"] - table["near"]["nuts"]):.2f}
        apart. Further out, no method can know how the arms bend. All do worse, and the surest of
        them pay most.
    """)
    flagged = {name: fit for name, fit in result.fits.items() if fit.status != "ok"}
    if flagged:
        lines = (f"- **{TITLES[name]}.** {fit.reason}" for name, fit in flagged.items())
        page.warning("A tinted row is not a verified answer.\n\n" + "\n".join(lines))
    return {f"{name}_{where}": table[where][name] for name in TITLES for where in ("near", "far")}


def exercises(page: pp.Page, result: pp.Result, test: pd.DataFrame, seed: int) -> None:
    page.section("Exercises")
    problem = result.problem
    at = result.table.query("estimator == 'map'").set_index("parameter")["estimate"]
    w = at[~at.index.str.startswith("probability")]
    flipped = w.mask(w.index.str.contains(r"_in\[0|w_out\[.*, 0\]"), -w)
    heights = [problem.log_likelihood(point) for point in (w, flipped, (w + flipped) / 2)]
    page.exercise(
        """Flip the sign of every weight into and out of one hidden unit. What changes? Why do we
        average predictions, and never weights?""",
        f"""Nothing, since tanh is odd: the log-likelihood is {heights[0]:.2f} before and
        {heights[1]:.2f} after. The mean of those two equally good networks has a dead unit, and a
        log-likelihood of {heights[2]:.2f}.""",
    )
    tight = train(problem.data, {"map": "map"}, seed, prior_sd=0.1)
    page.exercise(
        "Which prior is a weight decay of λ = 100? What will that network predict?",
        f"""A standard deviation of 1/√100 = 0.1. It holds the weights so near zero that no class
        gets more than {chances(tight, "map", test).max():.2f} anywhere in the test rows. The log
        score is {scores(tight, "map", test).mean():.2f}, that of blind guessing.""",
    )


@pp.experiment("A small neural network", "What does a network gain from a prior, and a posterior?")
def network(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    each = 300 if quick else 1000
    data, test, far = pinwheel(20, rng), pinwheel(each, rng), pinwheel(each, rng, FAR)
    estimators = {
        "mle": pp.estimator("mle", steps=30),
        "map": "map",
        "advi": pp.estimator("advi", draws=1000),
        "nuts": pp.estimator("nuts", draws=300 if quick else 1000, target_accept=0.95),
    }
    result = train(data, estimators, seed)
    facts = losses(page, result) | maps(page, result) | held_out(page, result, test, far)
    exercises(page, result, test, seed)
    page.finding(f"""
        Near the data, the prior does the work: weight decay lifts the log score on unseen rows from
        {facts["mle_near"]:.1f} to {facts["map_near"]:.2f}, and the full posterior scores
        {facts["nuts_near"]:.2f}. Far from the data, it pays to know what we do not know: the MAP
        falls to {facts["map_far"]:.2f}, and the posterior only to {facts["nuts_far"]:.2f}.
    """)
    return facts


if __name__ == "__main__":
    network.main()
