"""Ridge and lasso are MAP estimates: a penalty is minus the log of a prior."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.figure import Figure
from scipy import optimize, stats
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, Ridge

import pointpost as pp

style = pp.style
COLOURS = {"ridge": style.class_colour(0), "lasso": style.class_colour(2)}

type Facts = dict[str, Any]


def the_problem(page: pp.Page) -> tuple:
    page.section("Ten measurements, one prediction")
    page.text("""
        Doctors took ten measurements from each of 442 patients with diabetes: age, sex, body mass
        index (`bmi`), blood pressure (`bp`) and six blood tests (`s1` to `s6`). A year later they
        scored how far the disease had progressed. Which measurements predict that score, and how
        strongly? The data are from Efron, Hastie, Johnstone and Tibshirani (2004).

        The quantity to be predicted is called the *response*, and the measurements that we predict
        it from are the *predictors*.
    """)
    page.definition(
        "linear regression",
        r"""**Linear regression** models each response $y_i$ as a weighted sum of that row's
        predictors $x_i$, plus independent Gaussian noise: $y_i \sim N(x_i \cdot w, \sigma^2)$. Its
        parameters are the weights $w$, one for each predictor, and the noise's standard deviation
        $\sigma$.""",
    )
    page.text(r"""
        We stack the rows $x_i$ into a matrix $X$, so that $X w$ holds all the predictions. We give
        each column a mean of 0 and a standard deviation of 1, which makes the weights comparable.
        We also subtract the mean from $y$, so that the model needs no constant term, or
        *intercept*. The data come with scikit-learn (`sklearn`), a library for machine learning.
    """)
    with page.cell():
        table, score = load_diabetes(return_X_y=True, as_frame=True)
        names = list(table.columns)
        X = stats.zscore(table.to_numpy())
        y = score.to_numpy() - score.mean()
        n, d = X.shape
    return names, X, y, n, d


def least_squares(page: pp.Page, names: list, X: np.ndarray, y: np.ndarray, n: int) -> float:
    page.section("The MLE is least squares")
    page.definition(
        "residual",
        r"""A **residual** is an observed response minus the model's prediction of it,
        $y_i - x_i \cdot w$. The sum of the squared residuals is written $\mathrm{RSS}$.""",
    )
    page.text(r"""
        Adding the logarithms of $n$ Gaussian densities, as on [page 2](normal_mle.html), gives
        $$\ell(w) = -\frac{n}{2} \log(2 \pi \sigma^2) - \frac{\mathrm{RSS}(w)}{2 \sigma^2}$$
        Only the last term contains $w$, so the likelihood is highest where RSS is lowest.
    """)
    page.definition(
        "least squares",
        """**Least squares** chooses the weights that minimise the sum of the squared residuals.
        Under Gaussian noise of constant variance, it gives the maximum likelihood estimate.""",
    )
    page.text(r"""
        The derivative of $\mathrm{RSS} / 2$ with respect to $w_j$ is
        $-\sum_i X_{ij} (y_i - x_i \cdot w)$. Together these derivatives form the gradient
        $-X^\top (y - X w)$. Setting it to zero leaves a system of linear equations:
        $$X^\top X\, \hat{w} = X^\top y$$
        As on page 2, the MLE of $\sigma^2$ is the mean squared residual.
    """)
    with page.cell():
        w_mle = np.linalg.solve(X.T @ X, X.T @ y)
        sigma = np.sqrt(np.sum((y - X @ w_mle) ** 2) / n)
        print(pd.Series(w_mle, names).round(1).to_string())
        print(f"sigma {sigma:.1f}")
    errors = sigma * np.sqrt(np.diag(np.linalg.inv(X.T @ X)))
    s1, s2 = names.index("s1"), names.index("s2")
    page.text(rf"""
        Look at `s1` and `s2`. They measure two kinds of cholesterol, and have a correlation of
        {X[:, s1] @ X[:, s2] / n:.2f}. Yet one has the weight {w_mle[s1]:.0f} and the other
        {w_mle[s2]:.0f}. When two columns are nearly equal, raising one weight and lowering the
        other hardly changes the predictions, so the data cannot settle them. Their standard errors
        are {errors[s1]:.0f} and {errors[s2]:.0f}, where that of `bmi` is
        {errors[names.index("bmi")]:.0f}. We would like to tell the model that large weights are
        implausible, and a prior does just that. From here on we treat $\sigma$ as known, and fix it
        at {sigma:.1f}.
    """)
    return sigma


def priors(page: pp.Page) -> None:
    page.section("A prior is a penalty")
    page.text(r"""
        As on [page 5](coin.html), the log posterior is the log-likelihood plus the log prior, plus
        a constant. Give each weight an independent Gaussian prior, $w_j \sim N(0, \sigma_w^2)$.
        Gathering everything without $w$ into the constant,
        $$\log p(w \mid y) = -\frac{\mathrm{RSS}}{2 \sigma^2} - \frac{1}{2 \sigma_w^2} \sum_j w_j^2
        + \text{constant}$$
        Multiplying by $-\sigma^2$ turns the maximum into a minimum, and does not move it. So the
        MAP minimises
        $$\frac{\mathrm{RSS}}{2} + \frac{\lambda}{2} \sum_j w_j^2 \qquad
        \lambda = \frac{\sigma^2}{\sigma_w^2}$$
        The second term is a *penalty* on large weights. Its strength is by custom called $\lambda$,
        and has nothing to do with the rate on earlier pages. It is high when the data are noisy or
        the prior is narrow.
    """)
    page.definition(
        "regularisation",
        """**Regularisation** adds a penalty on the parameters to the measure of misfit that is
        minimised. When the misfit is minus a log-likelihood and the penalty is minus a log prior,
        the result is the MAP.""",
    )
    page.definition(
        "ridge regression",
        """**Ridge regression** is least squares with a penalty on the sum of the squared weights.
        It is the MAP of a linear regression with known noise, under a Gaussian prior on the
        weights.""",
    )
    page.text("""
        Another prior gives another penalty. Suppose that we expect most measurements to matter very
        little, and a few to matter a lot.
    """)
    page.definition(
        "Laplace prior",
        r"""A **Laplace prior** with the scale $b$ has the density $e^{-|w| / b} / (2 b)$. It has a
        sharp corner at 0, and heavier tails than a Gaussian. It shares only its name with the
        Laplace approximation.""",
    )
    page.text(r"""
        Its logarithm is $-|w| / b$ plus a constant, so now
        $$\log p(w \mid y) = -\frac{\mathrm{RSS}}{2 \sigma^2} - \frac{1}{b} \sum_j |w_j|
        + \text{constant}$$
        Multiply by $-\sigma^2$ again. The MAP minimises
        $$\frac{\mathrm{RSS}}{2} + \lambda \sum_j |w_j| \qquad \lambda = \frac{\sigma^2}{b}$$
    """)
    page.definition(
        "lasso",
        """The **lasso** is least squares with a penalty on the sum of the weights' absolute values.
        It is the MAP of a linear regression with known noise, under a Laplace prior on the weights,
        and it can set weights to exactly zero.""",
    )
    w = np.linspace(-3, 3, 301)
    figure, axes = style.figure(1, 3, size=(8.8, 3.2))
    for name, prior in {"ridge": stats.norm(), "lasso": stats.laplace(scale=0.5**0.5)}.items():
        views = [prior.pdf(w), prior.logpdf(w), prior.logpdf(0) - prior.logpdf(w)]
        for ax, view, title in zip(axes, views, ["Density", "Its log", "Penalty"], strict=True):
            ax.plot(w, view, color=COLOURS[name], label=name)
            ax.set(title=title, xlabel="w")
    axes[-1].legend(loc="upper center", handlelength=1.2)
    page.figure(figure, "A Gaussian and a Laplace prior of equal variance. Note the corner at 0.")


def one_weight(page: pp.Page) -> None:
    page.section("Why the lasso gives zeros")
    page.text(r"""
        Start with a single predictor, a column $x$. Write $s = x \cdot x$ and $z = x \cdot y$.
        Expanding the squares gives $\mathrm{RSS} / 2 = s w^2 / 2 - z w$ plus a constant, whose
        derivative is $s w - z$. So the MLE is $z / s$.

        Ridge's penalty adds $\lambda w$ to the derivative, which is then zero at
        $$w_{\text{ridge}} = \frac{z}{s + \lambda}$$
        This is a fixed fraction of the MLE, so it is zero only if the MLE is.

        The lasso's penalty adds $\lambda$ to the derivative where $w > 0$, and $-\lambda$ where
        $w < 0$. There are three cases.

        - If $z > \lambda$, the derivative is zero at the positive value $w = (z - \lambda) / s$.
        - If $z < -\lambda$, it is zero at the negative value $w = (z + \lambda) / s$.
        - Otherwise it is negative for every $w < 0$ and positive for every $w > 0$. The minimum is
          then at the corner, $w = 0$.

        One formula covers all three, and is known as *soft thresholding*:
        $$w_{\text{lasso}} = \frac{\mathrm{sign}(z) \max(|z| - \lambda, 0)}{s}$$
    """)
    z = np.linspace(-3, 3, 13)
    figure, ax = style.figure(size=(6.4, 3.6))
    ax.plot(z, z, label="no penalty", **style.style("mle"))
    ax.plot(z, z / 2, label="ridge", color=COLOURS["ridge"])
    ax.plot(z, z - z.clip(-1, 1), label="lasso", color=COLOURS["lasso"])
    ax.set(xlabel="MLE of the weight", ylabel="MAP of the weight")
    ax.legend()
    caption = r"""With $s = \lambda = 1$. Ridge scales a weight down. The lasso moves it towards 0
        by a constant, and stops there."""
    page.figure(figure, caption)


def circle_and_diamond(page: pp.Page) -> Facts:
    page.text(r"""
        With two weights we can draw the reason. Among all points with the same penalty as the MAP,
        the MAP must have the lowest RSS. The points of equal penalty form a circle for ridge, and a
        diamond for the lasso. The points of equal RSS form ellipses around the MLE. So the MAP is
        where a growing ellipse first touches the circle or the diamond. The diamond's corners stick
        out, and are often touched first. At a corner, one weight is zero.
    """)
    mle, curvature = np.array([0.7, 2.0]), np.array([[1.0, 0.3], [0.3, 1.0]])
    angle = np.linspace(0, 2 * np.pi, 2001)
    circle = np.column_stack([np.cos(angle), np.sin(angle)]).round(12)
    shapes = {"ridge": circle, "lasso": circle / np.abs(circle).sum(axis=1, keepdims=True)}
    figure, axes = style.figure(1, 2, size=(8, 4.4))
    touched = {}
    for ax, (name, edge) in zip(axes, shapes.items(), strict=True):
        distance = np.sqrt(((edge - mle) @ curvature * (edge - mle)).sum(axis=1))
        touched[name] = edge[distance.argmin()]
        ax.fill(*edge[::10].T, color=COLOURS[name], alpha=0.3)
        for sds in distance.min() * np.array([1 / 3, 2 / 3, 1]):
            style.ellipse(ax, mle, np.linalg.inv(curvature), sds, color=style.colour("data"), lw=1)
        ax.axhline(0, color="black", lw=0.6)
        ax.axvline(0, color="black", lw=0.6)
        ax.plot(*mle, label="MLE", **style.marker("mle"))
        ax.plot(*touched[name], label="MAP", **style.marker("map"))
        ax.set(title=f"{name.capitalize()}: w₁ = {touched[name][0]:.2g}", aspect="equal")
        ax.set(xlabel="w₁", ylabel="w₂", xlim=(-1.6, 2.6), ylim=(-1.2, 3.5))
    axes[0].legend(loc="lower right", handlelength=1)
    page.figure(figure, "An invented pair of weights. The same ellipses meet two penalties.")
    return {"touched": touched}


def by_hand(page: pp.Page, names: list, X: np.ndarray, y: np.ndarray, n: int, d: int) -> tuple:
    page.section("Both fits by hand")
    page.text(r"""
        With many weights, ridge adds $\lambda w$ to the gradient $-X^\top (y - X w)$. With $I$ for
        the identity matrix, the gradient is zero when
        $$(X^\top X + \lambda I)\, w = X^\top y$$
        The lasso has no such formula, but we can improve one weight at a time. Hold the others
        fixed, and subtract their part of the prediction from $y$. What remains is a problem with a
        single predictor, which soft thresholding solves. We sweep through the weights until none
        changes. This method is called *coordinate descent*.
    """)
    with page.cell():

        def ridge(lam):
            return np.linalg.solve(X.T @ X + lam * np.eye(d), X.T @ y)

        def lasso(lam):
            w, before = np.zeros(d), np.ones(d)
            while np.abs(w - before).max() > 1e-9:
                before = w.copy()
                for j, x in enumerate(X.T):
                    rest = y - X @ w + x * w[j]
                    z = x @ rest
                    w[j] = (z - np.clip(z, -lam, lam)) / (x @ x)
            return w

        lam = 2000
        fits = {"ridge": ridge(lam), "lasso": lasso(lam)}
        print(pd.DataFrame(fits, names).round(2))

    page.text("""
        The line with `np.clip` is soft thresholding, written another way. Both penalties have
        removed the large opposite weights of `s1` and `s2`. Only the lasso has dropped measurements
        altogether. A set of weights with many zeros is called *sparse*. scikit-learn gives the same
        answers:
    """)
    with page.cell():
        rivals = {"ridge": Ridge(lam), "lasso": Lasso(lam / n, tol=1e-12)}
        for name, rival in rivals.items():
            print(name, np.allclose(rival.fit(X, y).coef_, fits[name]))
    page.warning(r"""
        Libraries scale the penalty differently. In scikit-learn, `Ridge(alpha)` takes $\lambda$,
        but `Lasso(alpha)` takes $\lambda / n$. Neither penalises the intercept. And our two
        formulas for $\lambda$ need a known $\sigma$. If that is estimated along with the weights,
        the prior no longer fixes $\lambda$ in advance.
    """)
    apart = max(np.abs(rival.coef_ - fits[name]).max() for name, rival in rivals.items())
    return ridge, lasso, lam, apart


def paths(
    page: pp.Page, names: list, ridge: Callable, lasso: Callable, lam: int, quick: bool
) -> None:
    page.section("Tightening the prior")
    page.text(r"""
        The *path* of a weight is its value as a function of $\lambda$. Near $\lambda = 0$ both
        methods give least squares. Move the slider to narrow the prior, and watch which
        measurements the lasso keeps longest. [Page 9](overfitting.html) shows how to choose
        $\lambda$.
    """)
    stops = [10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 15_000, 25_000]
    penalties = np.union1d(stops, np.geomspace(10, 25_000, 10 if quick else 50))
    lassos, ridges = (pd.DataFrame(map(fit, penalties), penalties, names) for fit in (lasso, ridge))

    def frame(penalty: int) -> Figure:
        figure, (path, bars) = style.figure(1, 2, size=(8.6, 4.2))
        weights = lassos.loc[penalty]
        path.plot(lassos, lw=1.8)
        path.axvline(penalty, color="black", lw=1.2)
        path.set(title="The lasso path", xscale="log", xlabel="λ", ylabel="weight")
        bars.barh(names, weights, color=[style.class_colour(i) for i in range(len(names))])
        bars.plot(ridges.loc[penalty], names, "o", color="black", fillstyle="none")
        bars.axvline(0, color="black", lw=0.8)
        title = f"{(weights == 0).sum()} of {len(names)} are exactly 0"
        bars.set(title=title, xlabel="weight", xlim=(-36, 38), ylim=(len(names) - 0.4, -0.6))
        return figure

    shown = stops[4::3] if quick else stops
    frames = ((f"{penalty:,}", frame(penalty)) for penalty in shown)
    caption = "Bars are the lasso's weights. Rings are ridge's, at the same λ."
    page.slider(r"Penalty $\lambda$", frames, caption, start=shown.index(lam), cover=True)
    figure, ax = style.figure(size=(7.6, 3.6))
    ax.plot(ridges, lw=1.8, label=names)
    ax.set(title="The ridge path", xscale="log", xlabel="λ", ylabel="weight")
    figure.legend(loc="outside right center", handlelength=1.2)
    page.figure(figure, "Ridge weights fade together. Some cross zero, and none stays there.")


def in_pymc(
    page: pp.Page, names: list, X: np.ndarray, y: np.ndarray, sigma: float, lam: int, seed: int
) -> tuple:
    page.section("The lasso in PyMC")
    page.text(r"""
        In PyMC we state the prior, with $b = \sigma^2 / \lambda$, and never write a penalty. The
        options `coords` and `dims` make one weight for each name. For ridge, only the line for `w`
        would change. `pm.find_MAP` is PyMC's own search for the MAP. We run it beside pointpost's.
    """)
    with page.cell():
        with pm.Model(coords={"feature": names}) as model:
            w = pm.Laplace("w", 0, sigma**2 / lam, dims="feature")
            pm.Normal("y", X @ w, sigma, observed=y)
            found = pm.find_MAP(
                jitter=False,
                progressbar=False,
                return_inferencedata=True,
            )
        stock = found.posterior["w"].to_numpy().ravel()

        result = pp.compare(model, estimators=["map", "nuts"], seed=seed)
        mode = result.fits["map"].estimate
        both = pd.DataFrame({"find_MAP": stock, "pointpost": mode}, names)
        print(both.to_string(float_format="{:.4g}".format))
    page.text(f"""
        pointpost agrees with our coordinate descent, and has {(mode == 0).sum()} exact zeros.
        `pm.find_MAP` has {(stock == 0).sum() or "none"}. It follows the gradient and assumes that
        the log posterior is smooth, so it steps to and fro across each corner and stops nearby.
        That hardly changes the predictions, but it loses the list of dropped measurements.
    """)
    return result, mode, stock


def posterior(page: pp.Page, names: list, result: pp.Result, mode: np.ndarray, lam: int) -> Facts:
    page.section("The mode is sparse, the posterior is not")
    page.text("""
        Has the lasso shown that the dropped measurements have no effect? The draws from NUTS, the
        sampler of [page 6](computing_posteriors.html), show what the same model believes.
    """)
    with page.cell():
        trace = result.fits["nuts"].posterior
        draws = trace.posterior["w"].to_numpy().reshape(-1, len(names))
        print(f"{len(draws):,} draws hold {np.sum(draws == 0)} zeros")
        print("The MAP as an estimate:", result.finding.answers["estimate"])
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    figure, ax = style.figure()
    ax.hlines(names, low, high, color=style.colour("nuts"), lw=3, alpha=0.5)
    ax.plot(draws.mean(axis=0), names, label="posterior mean", **style.marker("nuts"))
    ax.plot(mode, names, label="MAP", **style.marker("map"))
    ax.axvline(0, color="black", lw=0.8, zorder=0)
    ax.set(xlabel="weight", ylim=(len(names) - 0.4, -0.6))
    ax.legend(loc="upper right", handlelength=1)
    page.figure(figure, f"The lasso's model at λ = {lam:,}. Lines are 95% credible intervals.")
    positive = (draws > 0).mean(axis=0)
    surest = np.where(mode == 0, np.abs(positive - 0.5), 0).argmax()
    sign = "positive" if positive[surest] > 0.5 else "negative"
    share = max(positive[surest], 1 - positive[surest])
    page.text(f"""
        The prior's corner catches the peak of the density. But probability is area under a density,
        and a single point has no area. Take `{names[surest]}`. Its MAP is exactly 0, while the
        posterior gives about {share:.0%} to its being {sign}. A zero from the lasso does
        not show that an effect is absent. The largest mode shift, the measure of
        [page 7](which_point.html), is {result.finding.measures["mode_shift"].value:.1f}, well above
        the threshold of 0.25.
    """)
    return {
        "zeros": (mode == 0).sum(),
        "draws": len(draws),
        "zeros_drawn": (draws == 0).sum(),
        "nuts": result.fits["nuts"].status,
        "answer": result.finding.answers["estimate"],
    }


def running_problem(page: pp.Page) -> Facts:
    page.section("Exercises")
    page.text(r"""
        The first four exercises follow one small regression under two priors. Its five rows have
        $x = (-2, -1, 0, 1, 2)$ and $y = (-1.6, -1.1, 0.3, 0.4, 2.0)$. The model is
        $y_i \sim N(w x_i, \sigma^2)$, with $\sigma = 2$.
    """)
    with page.cell():
        small = pd.DataFrame({"x": [-2, -1, 0, 1, 2]})
        small["y"] = [-1.6, -1.1, 0.3, 0.4, 2.0]
    page.exercise(
        r"""Write the log posterior under a $N(0, 1)$ prior, and under a Laplace prior with $b = 1$.
        Find $\lambda$ and the MAP for each, and compare them with the MLE.""",
        r"""Here $s = x \cdot x = 10$ and $z = x \cdot y = 8.7$, so the MLE is 0.87. Up to a
        constant, the log-likelihood is $-(5 w^2 - 8.7 w) / 4$.

        The Gaussian prior adds $-w^2 / 2$, and has $\lambda = 2^2 / 1^2 = 4$. The derivative
        $-(10 w - 8.7) / 4 - w$ is zero at $w = 8.7 / 14 \approx 0.621$.

        The Laplace prior adds $-|w|$, and has $\lambda = 2^2 / 1 = 4$. For $w > 0$ the derivative
        is $-(10 w - 8.7) / 4 - 1$, which is zero at $w = 4.7 / 10 = 0.47$. That is positive, as we
        assumed, so it is the MAP.""",
        "derive",
    )
    with page.solution() as code:

        def badness(w, prior):
            rows = stats.norm.logpdf(small["y"], w * small["x"], 2)
            return -rows.sum() - prior.logpdf(w)

        searched = []
        for prior in [stats.norm(0, 1), stats.laplace(0, 1)]:
            best = optimize.minimize_scalar(badness, args=(prior,))
            searched.append(best.x)
            print(f"{prior.dist.name}: {best.x:.3f}")

    page.exercise(
        """Find both MAPs without any algebra. Build minus the log posterior from the `logpdf`
        methods of `scipy.stats`, and minimise it with `scipy.optimize.minimize_scalar`.""",
        "The code never mentions λ, and it reaches the same two values.",
        "code",
        code,
    )
    with page.solution() as code:
        known = {"sigma": 2, "intercept": False}
        checked = []
        for lesson in [
            pp.lesson("ridge", prior_sd=1, **known),
            pp.lesson("lasso", prior_scale=1, **known),
        ]:
            fit = pp.compare(
                lesson,
                small,
                response="y",
                estimators=["reference-map"],
            ).fits["reference-map"]
            checked.append(fit.estimate[0])
        print("pointpost", np.round(checked, 3))

        for rival in [Ridge(alpha=4), Lasso(alpha=4 / 5)]:
            slope = rival.fit(small[["x"]], small["y"]).coef_[0]
            print(f"{rival}: {slope:.3f}")
    page.exercise(
        """Check both with pointpost's lessons `ridge` and `lasso`, which take the settings `sigma`,
        `intercept`, and `prior_sd` or `prior_scale`. Then check them with scikit-learn. Which
        `alpha` does each of its two models need?""",
        r"`Ridge` needs $\lambda = 4$, and `Lasso` needs $\lambda / n = 0.8$.",
        "check",
        code,
    )
    with page.solution() as code:
        w = np.linspace(-5, 5, 10_001)
        log_likelihood = -(5 * w**2 - 8.7 * w) / 4
        log_priors = {
            "Gaussian": -((w / 0.4) ** 2) / 2,
            "Laplace": -np.abs(w) / 0.4,
        }
        narrow = {}
        for name, log_prior in log_priors.items():
            mass = np.exp(log_likelihood + log_prior)
            top, mean = w[mass.argmax()], mass @ w / mass.sum()
            narrow[name] = top, mean
            print(f"{name}: mode {top:.2f}, mean {mean:.2f}")
    page.exercise(
        r"""Narrow both priors, to $\sigma_w = 0.4$ and $b = 0.4$. Under each, will the MAP be zero?
        Will the posterior mean equal the MAP? Decide, and then try it on a grid.""",
        r"""Ridge's MAP is $8.7 / (10 + 25)$, which is not zero. Its log posterior is a quadratic in
        $w$, so the posterior is Gaussian, and its mean is its mode. The lasso has $\lambda = 10$,
        which exceeds $z = 8.7$, so its MAP is 0. But the likelihood favours positive weights, so
        its posterior leans that way, and its mean is positive.""",
        "predict",
        code,
    )
    return {"searched": searched, "checked": checked, "narrow": narrow}


def when_zero(page: pp.Page, names: list, X: np.ndarray, y: np.ndarray, lasso: Callable) -> Facts:
    with page.solution() as code:
        largest = np.abs(X.T @ y).max()
        kept = []
        for penalty in [0.99 * largest, 1.01 * largest]:
            kept.append(np.count_nonzero(lasso(penalty)))
            print(f"λ = {penalty:,.0f} keeps {kept[-1]}")

        w = lasso(2000)
        products = {"with y": X.T @ y, "with r": X.T @ (y - X @ w)}
        print(pd.DataFrame(products, names).round().astype(int))
    misled = (np.abs(products["with y"]) > 2000) & (w == 0)
    page.exercise(
        r"""Return to the diabetes data. Under what condition does the lasso leave weight $j$ at
        zero? From which $\lambda$ on are all the weights zero?""",
        rf"""Let $X_j$ be column $j$, and $r = y - X w$ the residuals of the fit. When $w_j = 0$,
        what the other weights leave of $y$ is $r$. Soft thresholding therefore keeps $w_j$ at zero
        as long as $|X_j \cdot r| \le \lambda$.

        Only when all the weights are zero is $r = y$. So all are zero once $\lambda$ reaches the
        largest $|X_j \cdot y|$, which is {largest:,.0f}. Below that, we must use the residuals. At
        $\lambda = 2000$, {misled.sum()} weights are zero although $|X_j \cdot y| > \lambda$,
        because other columns already explain what theirs could.""",
        "derive",
        code,
    )
    return {"kept": kept, "misled": misled.sum(), "with_residuals": products["with r"], "lasso": w}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Murphy (2022), *Probabilistic Machine Learning: An Introduction*: sections 11.2 to 11.4,
          on least squares, ridge and the lasso.
        - Bishop (2006), *Pattern Recognition and Machine Learning*: sections 3.1.1 and 3.1.4.
        - Deisenroth, Faisal and Ong (2020), *Mathematics for Machine Learning*: section 9.2.
        - Tibshirani (1996), "Regression shrinkage and selection via the lasso", *Journal of the
          Royal Statistical Society B* 58.
        - Efron, Hastie, Johnstone and Tibshirani (2004), "Least angle regression", *Annals of
          Statistics* 32, for the data.
    """)


@pp.experiment("Ridge and lasso are priors", "What do we assume when we penalise the weights?")
def regularisation(page: pp.Page, seed: int, quick: bool) -> Facts:
    names, X, y, n, d = the_problem(page)
    sigma = least_squares(page, names, X, y, n)
    priors(page)
    one_weight(page)
    facts = circle_and_diamond(page)
    ridge, lasso, lam, facts["against_sklearn"] = by_hand(page, names, X, y, n, d)
    paths(page, names, ridge, lasso, lam, quick)
    result, mode, stock = in_pymc(page, names, X, y, sigma, lam, seed)
    facts |= posterior(page, names, result, mode, lam)
    facts |= running_problem(page) | when_zero(page, names, X, y, lasso)
    reading(page)
    page.finding(f"""
        When we predict by a weighted sum, a penalty on large weights amounts to a prior. A
        penalty on their squares (ridge) is a Gaussian prior. One on their sizes (the lasso) is a
        prior with a sharp peak, and on the diabetes data its MAP sets {facts["zeros"]} of {d}
        weights to exactly zero. Yet {facts["draws"]:,} posterior draws hold
        {facts["zeros_drawn"] or "no"} zeros. The zeros belong to the mode, and not to the
        posterior.
    """)
    return facts | {"map": mode, "find_map": stock}


if __name__ == "__main__":
    regularisation.main()
