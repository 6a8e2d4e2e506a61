"""Ridge and lasso are MAP estimates: a penalty is minus the log of a prior."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, Ridge

import pointpost as pp

style = pp.style
COLOURS = {"ridge": style.class_colour(0), "lasso": style.class_colour(2)}
CHOSEN = 2000  # the λ at which the lasso's mode is held against its posterior


def fit(
    name: str, data: pd.DataFrame, sigma: float, penalty: float, *estimators: str, seed: int = 0
) -> pp.Result:
    """Regression with known noise, under the prior that matches the penalty λ."""
    width = sigma**2 / penalty
    prior = {"prior_sd": np.sqrt(width)} if name == "ridge" else {"prior_scale": width}
    lesson = pp.lesson(name, sigma=sigma, **prior)
    estimators = estimators or ("reference-map",)
    return pp.compare(lesson, data, response="y", estimators=estimators, seed=seed)


def mode(name: str, data: pd.DataFrame, sigma: float, penalty: float) -> np.ndarray:
    """The MAP: the intercept, then the weights."""
    return fit(name, data, sigma, penalty).fits["reference-map"].estimate


def priors(page: pp.Page) -> None:
    page.section("A prior is a penalty")
    page.text(r"""
        Let $y = w_0 + x \cdot w$ plus Normal noise of **known** variance $\sigma^2$. The MAP
        minimises minus the log posterior. Multiply that by $\sigma^2$, and a prior
        $w_j \sim N(0, \sigma_w^2)$ leaves **ridge regression**:
        $$\frac{\mathrm{RSS}}{2} + \frac{\lambda}{2} \sum_j w_j^2 \qquad
        \lambda = \frac{\sigma^2}{\sigma_w^2}$$
        RSS is the residual sum of squares. A prior $w_j \sim \mathrm{Laplace}(0, b)$ leaves the
        **lasso**:
        $$\frac{\mathrm{RSS}}{2} + \lambda \sum_j |w_j| \qquad \lambda = \frac{\sigma^2}{b}$$
    """)
    w = np.linspace(-3, 3, 301)
    figure, axes = style.figure(1, 3, size=(8.8, 3.2))
    for name, prior in {"ridge": stats.norm(), "lasso": stats.laplace(scale=0.5**0.5)}.items():
        views = [prior.pdf(w), prior.logpdf(w), prior.logpdf(0) - prior.logpdf(w)]
        for ax, view, title in zip(axes, views, ["Density", "Its log", "Penalty"], strict=True):
            ax.plot(w, view, color=COLOURS[name], label=name)
            ax.set(title=title, xlabel="w")
    axes[-1].legend(loc="upper center", handlelength=1.2)
    page.figure(figure, "A Gaussian and a Laplace prior of equal variance. Note the corner at 0.")
    page.text("The two models differ in one line, the prior on `w`. This is the lasso:")
    page.code(pp.problem("lasso").source)


def one_slope(page: pp.Page, seed: int) -> dict[str, float]:
    page.section("One slope")
    n, penalty, rng = 20, 10, np.random.default_rng(seed)
    x = stats.zscore(rng.normal(size=n))
    data = pd.DataFrame({"x": x, "y": 1 + 1.2 * x + rng.normal(size=n)})
    slope, level = np.polyfit(x, data["y"], 1)
    figure, (left, right) = style.figure(1, 2)
    left.plot(x, data["y"], **style.marker("data"), alpha=0.5)
    left.axline((0, level), slope=slope, label="MLE", **style.style("mle"))
    slopes, table = np.linspace(-1.5, 1.5, 13), {}
    right.plot(slopes, slopes, **style.style("mle"))
    for name, rival in {"ridge": Ridge(alpha=penalty), "lasso": Lasso(alpha=penalty / n)}.items():
        intercept, w = mode(name, data, 1, penalty)
        left.axline((0, intercept), slope=w, label=name, color=COLOURS[name], lw=2.2)
        tilted = [data.assign(y=data["y"] + (s - slope) * x) for s in slopes]
        right.plot(slopes, [mode(name, d, 1, penalty)[1] for d in tilted], color=COLOURS[name])
        table[name] = [intercept, slope, w, rival.fit(data[["x"]], data["y"]).coef_[0]]
    left.set(title="Three lines", xlabel="x", ylabel="y")
    right.set(title="Shrink, or cut to zero", xlabel="MLE slope", ylabel="MAP slope")
    left.legend(handlelength=1.5)
    page.figure(
        figure, "Ridge scales a slope down. The lasso subtracts a constant, and stops at 0."
    )
    rows = ["intercept", "MLE slope", "MAP slope", "scikit-learn's slope"]
    page.table(pd.DataFrame(table, rows), f"n = {n}, σ = 1, λ = {penalty}.", digits=5)
    page.warning("""
        Libraries scale the penalty differently. In scikit-learn, `Ridge(alpha)` takes λ, but
        `Lasso(alpha)` takes λ/n. Neither shrinks the intercept. And if σ is estimated along with
        the weights, the prior no longer fixes λ in advance.
    """)
    return {"against_sklearn": max(abs(column[2] - column[3]) for column in table.values())}


def paths(page: pp.Page, data: pd.DataFrame, sigma: float, quick: bool) -> None:
    page.section("The path")
    names = data.columns.drop("y")
    page.text(f"""
        The diabetes data (Efron, Hastie, Johnstone and Tibshirani, 2004) relate the progress of
        the disease in {len(data)} patients to {len(names)} measurements, standardised here. We fix
        σ at {sigma:.1f}, the noise that least squares leaves, and tighten the prior.
    """)
    stops = [10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 15_000, 25_000]
    penalties = np.union1d(stops, np.geomspace(10, 25_000, 10 if quick else 50))
    path = {
        name: pd.DataFrame([mode(name, data, sigma, p)[1:] for p in penalties], penalties, names)
        for name in COLOURS
    }

    def frame(penalty: int) -> Figure:
        figure, (left, right) = style.figure(1, 2, size=(8.6, 4.2))
        lasso, ridge = path["lasso"].loc[penalty], path["ridge"].loc[penalty]
        left.plot(path["lasso"], lw=1.8)
        left.axvline(penalty, color="black", lw=1.2)
        left.set(title="The lasso path", xscale="log", xlabel="λ", ylabel="weight")
        right.barh(names, lasso, color=[style.class_colour(i) for i in range(len(names))])
        right.plot(ridge, names, "o", color="black", fillstyle="none")
        right.axvline(0, color="black", lw=0.8)
        title = f"{(lasso == 0).sum()} of {len(names)} are exactly 0"
        right.set(title=title, xlabel="weight", xlim=(-36, 38), ylim=(len(names) - 0.4, -0.6))
        return figure

    shown = stops[1::3] if quick else stops
    frames = ((f"{penalty:,}", frame(penalty)) for penalty in shown)
    caption = "Bars are the lasso's weights. Rings are ridge's, at the same λ."
    page.slider("Penalty $\\lambda$", frames, caption, start=shown.index(CHOSEN), cover=True)
    figure, ax = style.figure(size=(7.6, 3.6))
    ax.plot(path["ridge"], lw=1.8, label=names)
    ax.set(title="The ridge path", xscale="log", xlabel="λ", ylabel="weight")
    figure.legend(loc="outside right center", handlelength=1.2)
    page.figure(figure, "Ridge weights fade together. Some cross zero, and none stays there.")


def posterior(page: pp.Page, data: pd.DataFrame, sigma: float, seed: int) -> dict[str, float]:
    page.section("The mode is sparse, the posterior is not")
    result = fit("lasso", data, sigma, CHOSEN, "map", "nuts", seed=seed)
    table = result.table.query("parameter != 'intercept'").set_index("estimator")
    best, full, names = table.loc["map"], table.loc["nuts"], data.columns.drop("y")
    draws = result.fits["nuts"].posterior["posterior"]["w"].to_numpy().reshape(-1, len(names))
    zero = best["estimate"].to_numpy() == 0
    figure, ax = style.figure()
    ax.hlines(names, full["lower"], full["upper"], color=style.colour("nuts"), lw=3, alpha=0.5)
    ax.plot(full["estimate"], names, label="posterior mean and 95%", **style.marker("nuts"))
    ax.plot(best["estimate"], names, label="MAP", **style.marker("map"))
    ax.axvline(0, color="black", lw=0.8, zorder=0)
    ax.set(xlabel="weight", ylim=(len(names) - 0.4, -0.6))
    ax.legend(loc="upper right", handlelength=1)
    page.figure(figure, f"The lasso at λ = {CHOSEN:,}. NUTS: {result.fits['nuts'].reason}")
    positive = (draws > 0).mean(axis=0)
    surest = np.where(zero, np.abs(positive - 0.5), 0).argmax()
    page.text(f"""
        The corner of the prior catches the *peak*, but a single point holds no probability. Take
        `{names[surest]}`. Its MAP is exactly 0, while the posterior gives {positive[surest]:.0%}
        to its being positive. A zero from the lasso does not show that an effect is absent.
    """)
    return {"zeros": zero.sum(), "draws": len(draws), "zeros_drawn": (draws == 0).sum()}


def exercises(page: pp.Page, data: pd.DataFrame, sigma: float) -> None:
    page.section("Exercises")
    pull = (data.drop(columns="y").T @ (data["y"] - data["y"].mean())).abs()
    kept = [np.count_nonzero(mode("lasso", data, sigma, c * pull.max())[1:]) for c in (0.99, 1.01)]
    page.exercise(
        "From which λ on is every lasso weight zero? Compare the slopes of the two terms at w = 0.",
        rf"""Weight $j$ stays at 0 while $|x_j \cdot (y - \bar y)| \le \lambda$. The largest is
        {pull.max():,.0f}, for `{pull.idxmax()}`. At 1% below that the MAP keeps {kept[0]} weight,
        and at 1% above it keeps {kept[1]}.""",
    )
    ridge = fit("ridge", data, sigma, CHOSEN, "reference-map", "reference-posterior")
    bmi = ridge.table.query("parameter == 'w[bmi]'")["estimate"].to_numpy()
    page.exercise(
        "The lasso's MAP and posterior mean differ. With σ known, do those of ridge?",
        f"""No. A Gaussian prior times a Gaussian likelihood is Gaussian, and its peak is its mean.
        At λ = {CHOSEN:,}, the weight of `bmi` is {bmi[0]:.4f} by one and {bmi[1]:.4f} by the
        other.""",
    )


@pp.experiment("Ridge and lasso are priors", "What do we assume when we penalise the weights?")
def regularisation(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    x, y = load_diabetes(return_X_y=True, as_frame=True)
    data = ((x - x.mean()) / x.std(ddof=0)).assign(y=y)
    sigma = pp.compare("ridge", data, response="y", estimators="reference-mle").table.iloc[-1][
        "estimate"
    ]
    priors(page)
    facts = one_slope(page, seed)
    paths(page, data, sigma, quick)
    facts |= posterior(page, data, sigma, seed)
    exercises(page, data, sigma)
    page.finding(f"""
        Ridge is the MAP under a Gaussian prior, and the lasso under a Laplace prior. On the
        diabetes data, the lasso's MAP sets {facts["zeros"]} of {x.shape[1]} weights to exactly
        zero. Its {facts["draws"]:,} posterior draws hold {facts["zeros_drawn"]} zeros: sparsity
        belongs to the mode, and not to the posterior.
    """)
    return facts


if __name__ == "__main__":
    regularisation.main()
