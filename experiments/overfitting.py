"""A polynomial by MLE, MAP and posterior, and its penalty by cross-validation and the evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

import pointpost as pp

style = pp.style
DEGREE = 9
REPEATS = 1000  # data sets, which one matrix of responses holds at once

type Facts = dict[str, Any]


@dataclass(frozen=True)
class Sample:
    """The twelve points, and the curve that they came from."""

    x: np.ndarray
    y: np.ndarray
    sigma: float
    grid: np.ndarray
    truth: np.ndarray

    def draw(self, ax: Axes, title: str = "") -> None:
        ax.plot(self.grid, self.truth, label="true curve", lw=1.2, **style.style("truth"))
        ax.plot(self.x, self.y, zorder=5, **style.marker("data") | {"markersize": 5})
        ax.set(title=title, xlabel="x", ylabel="y", ylim=(-2.5, 2.5))


def the_problem(page: pp.Page, seed: int) -> tuple[Sample, Callable]:
    page.section("Twelve points and a curve")
    page.text(r"""
        We have measured a quantity $y$ at twelve settings $x$, and want to predict it at other
        settings, including those in a gap where we have no measurements. We do not know the shape
        of the curve. How flexible should our model be?

        So that we can mark our own answers, we simulate the data. The true curve is
        $\sin(\pi x)$, and the noise is Gaussian with a known $\sigma = 0.2$. The model is a
        polynomial of degree $M$:
        $$y_i \sim N(w_0 + w_1 x_i + \cdots + w_M x_i^M,\; \sigma^2)$$
        This is curved in $x$, but it is a weighted sum of the predictors $1, x, \ldots, x^M$. So it
        is a linear regression, and all of [page 8](regularisation.html) applies. Row $i$ of the
        matrix $X$ holds the powers of $x_i$.
    """)
    with page.cell():
        rng = np.random.default_rng(seed)
        sigma = 0.2
        x = np.append(np.linspace(-1, 0.3, 10), [0.9, 1.0])
        y = np.sin(np.pi * x) + rng.normal(0, sigma, len(x))

        grid = np.linspace(-1, 1, 201)  # where we shall predict
        truth = np.sin(np.pi * grid)

        def powers(x, degree=9):
            return np.vander(x, degree + 1, increasing=True)

    return Sample(x, y, sigma, grid, truth), powers


def by_degree(page: pp.Page, sample: Sample, powers: Callable, quick: bool) -> tuple:
    x, y, sigma, grid, truth = sample.x, sample.y, sample.sigma, sample.grid, sample.truth
    page.section("The MLE fits the noise")
    page.text(r"""
        The MLE is least squares, which the function `np.linalg.lstsq` computes for us. We judge it
        by two errors, each the square root of a mean squared residual. The *training error* is
        measured on the twelve points that we fitted. The *test error* is measured on new points,
        spread evenly from −1 to 1. A new point misses our curve by its own noise plus the curve's
        error. These are independent, so their mean squares add, and the test error can never fall
        below $\sigma$.
    """)
    with page.cell():

        def test_error(curve):
            return np.sqrt(sigma**2 + np.mean((curve - truth) ** 2))

        curves, errors = {}, {}
        for degree in range(12):
            w = np.linalg.lstsq(powers(x, degree), y)[0]
            residuals = y - powers(x, degree) @ w
            curves[degree] = powers(grid, degree) @ w
            errors[degree] = {
                "training": np.sqrt(np.mean(residuals**2)),
                "test": test_error(curves[degree]),
            }
        errors = pd.DataFrame(errors).T.rename_axis("degree")
        print(errors.loc[[1, 3, 9, 11]].round(2))

    def frame(degree: int) -> Figure:
        figure, (fit, scores) = style.figure(1, 2)
        sample.draw(fit, f"The MLE of degree {degree}")
        fit.plot(grid, curves[degree], **style.style("mle"))
        draw_errors(scores, errors, degree, sigma)
        scores.set(xlabel="degree", xticks=range(0, 12, 3))
        return figure

    degrees = [1, 3, DEGREE] if quick else list(range(12))
    caption = "The thin dashed curve is the truth. An error above 1 runs off the chart."
    page.slider("Degree $M$", ((d, frame(d)) for d in degrees), caption, degrees.index(DEGREE))
    page.text(f"""
        Move the slider from the lowest degree to the highest. A straight line is too stiff, and
        both of its errors are large. Each further degree lowers the training error, because the
        larger model can do all that the smaller one could. At degree 11, twelve weights take the
        curve through all twelve points. But in this run the test error is lowest at degree
        {errors["test"].idxmin()}. The highest degrees bend to follow the noise, and swing widely
        between the points.
    """)
    page.definition(
        "overfitting",
        """**Overfitting** is fitting the noise in a sample as though it were a pattern. An
        overfitted model matches its own data better than a simpler one would, and predicts new data
        worse.""",
    )
    return test_error, errors, curves[DEGREE]


def draw_errors(ax: Axes, errors: pd.DataFrame, at: float, sigma: float) -> None:
    for position, name in enumerate(errors):
        look = {"color": style.class_colour(position), "linestyle": ["dashed", "solid"][position]}
        ax.plot(errors[name], label=name, **look)
    ax.axhline(sigma, label="noise σ", color=style.colour("prior"), lw=1)
    ax.axvline(at, color="black", lw=1.2)
    ax.set(title=f"Test error {errors.loc[at, 'test']:.2f}", ylabel="error", ylim=(0, 1))
    ax.legend(loc="upper center", handlelength=1.4, frameon=True, framealpha=0.9, edgecolor="none")


def by_penalty(
    page: pp.Page, sample: Sample, powers: Callable, test_error: Callable, quick: bool
) -> tuple:
    x, y, grid = sample.x, sample.y, sample.grid
    page.section("A prior restrains the curve")
    page.text(r"""
        Wide swings need large weights that nearly cancel at the data. So instead of lowering the
        degree, we can keep $M = 9$ and give all ten weights the prior $N(0, \sigma_w^2)$. By page
        8, the MAP is ridge regression with $\lambda = \sigma^2 / \sigma_w^2$.
    """)
    with page.cell():
        X = powers(x)

        def ridge(X, y, lam):
            identity = np.eye(X.shape[1])
            return np.linalg.solve(X.T @ X + lam * identity, X.T @ y)

        for lam in [0, 0.001, 0.01, 10]:
            w = ridge(X, y, lam)
            largest = np.abs(w).max()
            error = test_error(powers(grid) @ w)
            print(f"λ = {lam}: largest weight {largest:.1f}", end=", ")
            print(f"test error {error:.2f}")

    exponents = np.arange(-8, 2.25, 0.25)
    weights = {e: ridge(X, y, 10**e) for e in exponents}
    training = {e: np.sqrt(np.mean((y - X @ w) ** 2)) for e, w in weights.items()}
    test = {e: test_error(powers(grid) @ w) for e, w in weights.items()}
    errors = pd.DataFrame({"training": training, "test": test})

    def frame(exponent: int) -> Figure:
        figure, (fit, scores) = style.figure(1, 2)
        sample.draw(fit, f"The MAP of degree {DEGREE}")
        fit.plot(grid, powers(grid) @ weights[exponent], **style.style("map"))
        draw_errors(scores, errors, exponent, sample.sigma)
        scores.set(xlabel="log₁₀ λ")
        return figure

    shown = [-7, -2, 1] if quick else list(range(-8, 3))
    frames = ((f"{10.0**e:.{max(-e, 0)}f}", frame(e)) for e in shown)
    caption = "The degree stays at 9. Only the prior changes."
    page.slider(r"Penalty $\lambda$", frames, caption, shown.index(-2))
    page.text(r"""
        A tiny $\lambda$ gives the MLE again. A large one flattens the curve towards zero. Between
        them lies a range in which ten weights predict well from twelve points.
    """)
    return X, ridge


def cross_validation(page: pp.Page, X: np.ndarray, y: np.ndarray, ridge: Callable) -> tuple:
    page.section("Choosing the penalty by cross-validation")
    page.text(r"""
        With real data we cannot compute the test error, since we do not know the true curve. The
        training error is no substitute, because it always prefers $\lambda = 0$. But we can hide
        some of our own points from the fit, and use them as new ones.
    """)
    page.definition(
        "cross-validation",
        """**Cross-validation** estimates how well a method predicts new data. It splits the rows
        into groups, predicts each group from a fit to all the others, and averages the errors. In
        leave-one-out cross-validation, each group is a single row.""",
    )
    with page.cell():

        def left_out_error(y, lam):
            misses = []
            for i in range(len(y)):
                others = np.arange(len(y)) != i
                w = ridge(X[others], y[others], lam)
                misses.append(y[i] - X[i] @ w)
            return np.sqrt(np.mean(np.square(misses), axis=0))

        lams = np.logspace(-6, 2, 33)
        left_out = [left_out_error(y, lam) for lam in lams]
        print(f"best λ {lams[np.argmin(left_out)]:.2g}")

    page.text("""
        This needs no probabilities, and works for any method of prediction. Its price is one more
        fit for every row, and with so few rows its verdict is noisy.
    """)
    return lams, left_out_error


def evidence(page: pp.Page, X: np.ndarray, y: np.ndarray, sigma: float, lams: np.ndarray) -> tuple:
    page.section("Choosing the penalty by the evidence")
    page.text(r"""
        Bayes' theorem offers another way. The evidence of [page 4](bayes_rule.html) is the
        probability density of the data, averaged over the prior. Our prior depends on $\lambda$,
        and so the evidence does too:
        $$p(y \mid \lambda) = \int p(y \mid w)\, p(w \mid \lambda)\, dw$$
        This is a likelihood for $\lambda$, and we can maximise it like any other.
    """)
    page.definition(
        "empirical Bayes",
        """**Empirical Bayes** chooses the settings of a prior, such as its width, by maximising the
        evidence of the observed data. It then proceeds as though that prior had been known.""",
    )
    page.text(r"""
        We can avoid the integral. Under the prior, $y$ is $X w$ plus noise, where both $w$ and the
        noise are Gaussian with mean zero. A linear combination of independent Gaussians is
        Gaussian, so $y$ is too. The covariance matrix of $X w$ is
        $E[X w w^\top X^\top] = \sigma_w^2 X X^\top$, and the noise adds $\sigma^2 I$. With
        $\sigma_w^2 = \sigma^2 / \lambda$,
        $$y \mid \lambda \sim N(0,\; \sigma^2 (I + X X^\top / \lambda))$$
    """)
    with page.cell():

        def log_evidence(y, lam):
            cov = sigma**2 * (np.eye(len(X)) + X @ X.T / lam)
            return stats.multivariate_normal(cov=cov).logpdf(y)

        chosen = max(lams, key=lambda lam: log_evidence(y, lam))
        print(f"best λ {chosen:.2g}")

    page.text(r"""
        Why does the evidence not simply favour the most flexible model? It is a density over all
        possible data sets, so it integrates to 1. A very wide prior spreads it over a vast range of
        wild curves, and leaves little for the data that we saw. A very narrow prior puts it all on
        nearly flat curves, which our data are not. The best $\lambda$ lies between.
    """)
    return log_evidence, chosen


def draw_choices(page: pp.Page, lams: np.ndarray, left_out: list, evidences: list) -> None:
    figure, axes = style.figure(1, 2)
    views = [
        ("Cross-validation", "left-out error", left_out, np.argmin(left_out)),
        ("Evidence", "log evidence", evidences, np.argmax(evidences)),
    ]
    for ax, (title, label, values, best) in zip(axes, views, strict=True):
        ax.plot(np.log10(lams), values, color=style.colour("data"))
        ax.plot(np.log10(lams[best]), values[best], **style.marker("map"))
        ax.set(title=f"{title}: λ = {lams[best]:.2g}", xlabel="log₁₀ λ", ylabel=label)
    axes[0].set(ylim=(0, 3 * left_out[-1]))
    page.figure(figure, "Both criteria use only the twelve points. A marker shows each one's best.")


def bands(
    page: pp.Page, sample: Sample, X: np.ndarray, powers: Callable, chosen: float, mle: np.ndarray
) -> tuple:
    y, sigma, grid, truth = sample.y, sample.sigma, sample.grid, sample.truth
    page.section("How sure is the curve?")
    page.text(r"""
        The MAP is a single curve, and it looks as sure of itself in the gap as among the points.
        For the uncertainty we need the whole posterior. Its logarithm is a quadratic in $w$, so it
        is a Gaussian, with the mean $m$ and the covariance matrix $S$ given by
        $$m = (X^\top X + \lambda I)^{-1} X^\top y$$
        $$S = \sigma^2 (X^\top X + \lambda I)^{-1}$$
    """)
    page.folded(
        "Completing the square",
        r"""Write $A = X^\top X + \lambda I$. From page 8, and up to a constant,
        $$-2 \sigma^2 \log p(w \mid y) = (y - X w)^\top (y - X w) + \lambda w^\top w$$
        Multiplying out, and dropping $y^\top y$, leaves $w^\top A w - 2 w^\top X^\top y$. Define
        $m$ by $A m = X^\top y$. Then
        $$w^\top A w - 2 w^\top A m = (w - m)^\top A (w - m) - m^\top A m$$
        The last term is another constant. So the posterior is proportional to
        $\exp(-(w - m)^\top A (w - m) / (2 \sigma^2))$, which is the Gaussian density with the mean
        $m$ and the covariance matrix $\sigma^2 A^{-1}$.""",
    )
    page.text(r"""
        The mean is the ridge solution, so here the MAP and the posterior mean are the same curve.
        Now let $v$ hold the powers of a new $x$. The curve's height there, $v \cdot w$, has the
        posterior mean $v \cdot m$ and the variance $v^\top S v$. A new measurement $\tilde y$ adds
        its own noise, so the posterior predictive is
        $$\tilde y \mid y \sim N(v \cdot m,\; \sigma^2 + v^\top S v)$$
        The plug-in has the same centre, but leaves out $v^\top S v$.
    """)
    page.definition(
        "predictive band",
        """A 95% **predictive band** shows, at each value of the predictor, an interval that holds a
        new observation with a probability of 95%. One made from the posterior predictive allows
        both for the noise and for the uncertainty in the parameters.""",
    )
    with page.cell():
        S = sigma**2 * np.linalg.inv(X.T @ X + chosen * np.eye(10))
        m = S @ X.T @ y / sigma**2

        V = powers(grid)  # a row v for each new x
        centre = V @ m
        sd = np.sqrt(sigma**2 + np.sum(V @ S * V, axis=1))
        low, high = centre - 1.96 * sd, centre + 1.96 * sd
        print(f"predictive sd from {sd.min():.2f} to {sd.max():.2f}")

    def off(curve: np.ndarray) -> float:
        return np.sqrt(sigma**2 + np.mean((curve - truth) ** 2))

    figure, axes = style.figure(1, 3, size=(9.6, 3.5), sharey=True)
    views = [
        ("mle", f"MLE: error {off(mle):.2f}", mle, mle - 1.96 * sigma, mle + 1.96 * sigma),
        (
            "map",
            f"MAP: error {off(centre):.2f}",
            centre,
            centre - 1.96 * sigma,
            centre + 1.96 * sigma,
        ),
        ("posterior", "Posterior", centre, low, high),
    ]
    for ax, (name, title, curve, lower, upper) in zip(axes, views, strict=True):
        sample.draw(ax, title)
        ax.fill_between(grid, lower, upper, color=style.colour(name), alpha=0.2, lw=0)
        ax.plot(grid, curve, **style.style(name))
        ax.label_outer()
    caption = f"""Three 95% predictive bands of degree {DEGREE}, with test errors. The MLE and the
        MAP are plugged in. The prior has the evidence's λ = {chosen:.2g}."""
    page.figure(figure, caption, cover=True)
    page.text(f"""
        A plug-in band has the same height everywhere. The posterior's is wider throughout, by
        {sd.min() / sigma - 1:.0%} where the points are dense, and by
        {np.interp(0.6, grid, sd) / sigma - 1:.0%} in the middle of the gap. It also widens at the
        two ends, where the curve has neighbouring points on one side only.
    """)
    return m, S, {"mle_error": off(mle), "map_error": off(centre), "sd": sd, "centre": centre}


def in_pymc(
    page: pp.Page,
    sample: Sample,
    X: np.ndarray,
    chosen: float,
    m: np.ndarray,
    S: np.ndarray,
    log_evidence: Callable,
    seed: int,
) -> Facts:
    y, sigma = sample.y, sample.sigma
    page.section("Checking the algebra")
    page.text("""
        Bayes' theorem says that the likelihood times the prior equals the evidence times the
        posterior, at every $w$. PyMC computes the logarithm of the first product from the model
        alone. That checks our formulas for the evidence and the posterior together.
    """)
    with page.cell():
        prior_sd = sigma / np.sqrt(chosen)
        with pm.Model() as model:
            w = pm.Normal("w", 0, prior_sd, shape=10)
            pm.Normal("y", X @ w, sigma, observed=y)

        by_pymc = model.compile_logp(mode="FAST_COMPILE")({"w": m})
        log_posterior = stats.multivariate_normal(m, S).logpdf(m)
        by_hand = log_evidence(y, chosen) + log_posterior
        print(f"PyMC {by_pymc:.4f}, by hand {by_hand:.4f}")
    page.text("""
        pointpost's `ridge` lesson is the same model. It checks our mean and standard deviations,
        and answers the questions of [page 7](which_point.html).
    """)
    with page.cell():
        data = pd.DataFrame(X).add_prefix("power").assign(y=y)
        known = {"sigma": sigma, "intercept": False}
        result = pp.compare(
            pp.lesson("ridge", prior_sd=prior_sd, **known),
            data,
            response="y",
            estimators=["reference-map", "reference-posterior"],
            seed=seed,
        )
        exact = result.fits["reference-posterior"]
        print("same mean:", np.allclose(exact.estimate, m))
        print("same sd:", np.allclose(exact.sd, np.diag(S) ** 0.5))
        for question, answer in result.finding.answers.items():
            print(f"{question}: {answer}")
    page.text(f"""
        The mode shift is zero here, since the MAP equals the posterior mean. The MAP is still not
        enough for prediction: its band is too narrow, and its plug-in loss is about
        {result.finding.measures["plug_in_loss"].value:.2f} nats. pointpost skips the question about
        the uncertainty when it runs only formulas, but we know the answer. This posterior is a
        Gaussian, so its Laplace approximation is exact.
    """)
    return {
        "by_pymc": float(by_pymc),
        "by_hand": by_hand,
        "mean_apart": np.abs(exact.estimate - m).max(),
        "sd_apart": np.abs(exact.sd - np.diag(S) ** 0.5).max(),
        "answers": result.finding.answers,
        "plug_in_loss": result.finding.measures["plug_in_loss"],
    }


def repeated(
    page: pp.Page,
    sample: Sample,
    powers: Callable,
    ridge: Callable,
    lams: np.ndarray,
    left_out_error: Callable,
    log_evidence: Callable,
    seed: int,
) -> Facts:
    page.section("Was it luck?")
    X, V, sigma = powers(sample.x), powers(sample.grid), sample.sigma
    noise = np.random.default_rng([seed, 1]).normal(0, sigma, (len(X), REPEATS))
    Y = np.sin(np.pi * sample.x)[:, None] + noise
    by_evidence = lams[np.argmax([log_evidence(Y.T, lam) for lam in lams], axis=0)]
    by_leaving_out = lams[np.argmin([left_out_error(Y, lam) for lam in lams], axis=0)]

    def scores(penalties: np.ndarray, averaged: bool = False) -> list[float]:
        """The median test error, its 90th percentile, and the share of new points in the band."""
        errors, held = [], []
        for lam in np.unique(penalties):
            miss = V @ ridge(X, Y[:, penalties == lam], lam) - sample.truth[:, None]
            leverage = np.sum(V @ np.linalg.inv(X.T @ X + lam * np.eye(DEGREE + 1)) * V, axis=1)
            reach = 1.96 * np.sqrt(1 + leverage[:, None]) if averaged else 1.96
            inside = stats.norm.cdf(miss / sigma + reach) - stats.norm.cdf(miss / sigma - reach)
            errors.extend(np.sqrt(sigma**2 + np.mean(miss**2, axis=0)))
            held.extend(inside.mean(axis=0))
        return [*np.quantile(errors, [0.5, 0.9]), np.mean(held)]

    found = {
        "MLE": scores(np.zeros(REPEATS)),
        "MAP, by cross-validation": scores(by_leaving_out),
        "MAP, by the evidence": scores(by_evidence),
        "Posterior, by the evidence": scores(by_evidence, averaged=True),
    }
    page.text(f"""
        One data set can flatter a method. So we repeat everything on {REPEATS:,} data sets with
        fresh noise, at degree {DEGREE}, and choose λ anew for each.
    """)
    shown = {name: [f"{a:.2f}", f"{b:.2f}", f"{c:.0%}"] for name, (a, b, c) in found.items()}
    columns = ["median test error", "one in ten is above", "new points in the 95% band"]
    page.table(pd.DataFrame(shown, columns).T, f"No test error can be below σ = {sigma}.")
    page.text("""
        Either way of choosing the penalty beats the MLE. Here the evidence is the steadier of the
        two. Leaving out an end point forces the curve to reach beyond its data, and that one large
        miss can sway cross-validation. On the other hand, the evidence relies on the model and the
        form of the prior being reasonable, which cross-validation does not.

        Only the posterior's band comes close to holding as many new points as it promises. It falls
        a little short, because it treats the chosen λ as certain, and our prior is only a rough
        description of a sine.
    """)
    return {"repeated": found}


def exercises(page: pp.Page, sample: Sample, powers: Callable, S: np.ndarray) -> Facts:
    x, y, sigma = sample.x, sample.y, sample.sigma
    page.section("Exercises")
    page.exercise(
        r"""Take a polynomial of degree 0, which is a constant $w_0$. Find $m$, $S$ and the variance
        of the posterior predictive after $n$ points. What becomes of the band as $n$ grows?""",
        r"""$X$ is a column of ones, so $X^\top X = n$ and $X^\top y = n \bar{y}$. Therefore
        $m = n \bar{y} / (n + \lambda)$ and $S = \sigma^2 / (n + \lambda)$. With $v = 1$, the
        predictive variance is $\sigma^2 + \sigma^2 / (n + \lambda)$. The second term fades as $n$
        grows, and the first does not. The band narrows to the plug-in's, and never to a line.""",
        "derive",
    )
    page.exercise(
        r"""Now suppose that there is only one point, $y_1$, and the degree is still 0. Which prior
        variance $\sigma_w^2$ does empirical Bayes choose?""",
        r"""The evidence is the density of $N(0, u)$ at $y_1$, where $u = \sigma^2 + \sigma_w^2$.
        Its logarithm is $-(\log u) / 2 - y_1^2 / (2 u)$ plus a constant. The derivative,
        $(y_1^2 - u) / (2 u^2)$, is positive until $u = y_1^2$ and negative after it. A variance
        cannot be negative, so $\sigma_w^2 = \max(y_1^2 - \sigma^2, 0)$. If noise alone can explain
        the point, empirical Bayes becomes certain that $w_0 = 0$. That is the danger of treating an
        estimated prior as known when there is little data.""",
        "derive",
    )
    with page.solution() as code:
        by_degree = {}
        for degree in range(12):
            P = powers(x, degree)
            cov = sigma**2 * np.eye(len(x)) + 3**2 * P @ P.T
            by_degree[degree] = stats.multivariate_normal(cov=cov).logpdf(y)
        print(pd.Series(by_degree).round(1).to_string())
    page.exercise(
        r"""The evidence can compare degrees too. Fix $\sigma_w = 3$, and compute the log evidence
        of each degree from 0 to 11. Does it keep rising, as the likelihood at the MLE does?""",
        f"""No. It leaps at degree 3, the first that can make the shape of an S, and in this run it
        is highest at degree {max(by_degree, key=by_degree.__getitem__)}. It changes only slowly
        among the high degrees, since the prior keeps their extra weights from doing much harm.""",
        "code",
        code,
    )
    with page.solution() as code:
        beyond = {}
        for new in [0.9, 1.2, 1.5]:
            v = powers(np.array([new]))[0]
            beyond[new] = np.sqrt(sigma**2 + v @ S @ v)
            print(f"x = {new}: predictive sd {beyond[new]:.2f}")
    page.exercise(
        """The data end at $x = 1$. At $x = 1.5$, will the posterior predictive's standard deviation
        be about twice the plug-in's, about ten times, or more? Decide, and then compute it.""",
        f"""More: it is about {beyond[1.5] / sigma:.0f} times the plug-in's. The data say little
        about the weights of the high powers, and $1.5^9$ is about {1.5**9:.0f}. The posterior
        reports that it knows almost nothing there, while the plug-in still claims {sigma}.""",
        "predict",
        code,
    )
    return {"evidence_by_degree": by_degree, "beyond": beyond[1.5] / sigma}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Bishop (2006), *Pattern Recognition and Machine Learning*: section 1.1 on fitting a
          polynomial, 1.3 on cross-validation, 3.3 on the posterior and 3.5 on the evidence.
        - Deisenroth, Faisal and Ong (2020), *Mathematics for Machine Learning*: sections 8.6, 9.2
          and 9.3.
        - MacKay (2003), *Information Theory, Inference, and Learning Algorithms*: chapter 28, on
          why the evidence prefers simple models.
    """)


@pp.experiment("Overfitting", "How can a flexible model learn from only a few points?")
def overfitting(page: pp.Page, seed: int, quick: bool) -> Facts:
    sample, powers = the_problem(page, seed)
    test_error, errors, mle = by_degree(page, sample, powers, quick)
    X, ridge = by_penalty(page, sample, powers, test_error, quick)
    lams, left_out_error = cross_validation(page, X, sample.y, ridge)
    log_evidence, chosen = evidence(page, X, sample.y, sample.sigma, lams)
    left_out = [left_out_error(sample.y, lam) for lam in lams]
    draw_choices(page, lams, left_out, [log_evidence(sample.y, lam) for lam in lams])
    m, S, facts = bands(page, sample, X, powers, chosen, mle)
    facts |= in_pymc(page, sample, X, chosen, m, S, log_evidence, seed)
    facts |= repeated(page, sample, powers, ridge, lams, left_out_error, log_evidence, seed)
    facts |= exercises(page, sample, powers, S)
    reading(page)
    held = {name: scores[-1] for name, scores in facts["repeated"].items()}
    page.finding(f"""
        A polynomial with ten weights is fitted to twelve noisy points. In this run the MLE misses
        new points by {facts["mle_error"]:.2f}, and the MAP by {facts["map_error"]:.2f}, where the
        noise alone accounts for {sample.sigma}. Over {REPEATS:,} such data sets, a band meant to
        hold 95% of new points holds {held["MLE"]:.0%} if it comes from the MLE,
        {held["MAP, by the evidence"]:.0%} from the MAP and
        {held["Posterior, by the evidence"]:.0%} from the posterior.
    """)
    return facts | {
        "sample": sample,
        "errors": errors,
        "chosen": chosen,
        "left_out": dict(zip(lams, left_out, strict=True)),
    }


if __name__ == "__main__":
    overfitting.main()
