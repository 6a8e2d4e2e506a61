"""The best possible classifier, its shape for Gaussian classes, and the cost of learning it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.colors import ListedColormap
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import expit, rel_entr
from sklearn.datasets import load_digits

import pointpost as pp

style = pp.style
COLUMNS = ["x1", "x2"]
AXIS = np.linspace(-4.5, 4.5, 91)
GRID = pd.DataFrame([(a, b) for b in AXIS for a in AXIS], columns=COLUMNS)
COLOURS = ListedColormap([style.class_colour(0), style.class_colour(1)])
COARSE, SPAN = 0.2, 7  # the step and the reach of the grid on which fitted rules are scored


class Judge:
    """Scores a fitted classifier against the true classes, by a sum over a grid."""

    def __init__(self, joint: Callable, bayes_risk: float) -> None:
        axis = np.arange(-SPAN, SPAN, COARSE)
        self.rows = pd.DataFrame([(a, b) for b in axis for a in axis], columns=COLUMNS)
        self.mass = joint(self.rows.to_numpy()) * COARSE**2
        self.bayes_risk = bayes_risk

    def __call__(self, result: pp.Result) -> dict[str, float]:
        said, mass = result.predict(self.rows).to_numpy(), self.mass
        # Only the errors beyond the best rule's are summed, since most of the grid's error cancels.
        extra = mass.max(axis=1) - mass[np.arange(len(mass)), said.argmax(axis=1)]
        excess = rel_entr(mass, (said * mass.sum(axis=1, keepdims=True)).clip(1e-300))
        return {"risk": self.bayes_risk + extra.sum(), "excess": excess.sum()}


def learn(data: pd.DataFrame, covariance: str, estimator: str = "reference-mle") -> pp.Result:
    lesson = pp.lesson("gaussian-classifier", covariance=covariance)
    return pp.compare(lesson, data, response="y", estimators=[estimator])


def the_problem(page: pp.Page, seed: int) -> tuple:
    page.section("Sound or faulty?")
    page.text(r"""
        An engineer takes two readings $x = (x_1, x_2)$ from a pump, and must say whether it is
        sound (class 0) or faulty (class 1). Of all pumps, 60% are sound. The readings of each class
        follow a Gaussian, and those of faulty pumps vary more. The two Gaussians overlap, so every
        rule will sometimes be wrong. Which rule is wrong least often, and can we learn it from 300
        pumps whose condition is known?
    """)
    with page.cell():
        shares = np.array([0.6, 0.4])
        means = np.array([[-0.6, 0.0], [0.6, 0.0]])
        sound = [[0.4, 0.3], [0.3, 0.5]]
        faulty = [[2.5, 0.8], [0.8, 1.5]]
        covs = np.array([sound, faulty])

        def simulate(n, rng):
            counts = (n * shares).round().astype(int)
            draw = rng.multivariate_normal
            x = [draw(means[k], covs[k], counts[k]) for k in (0, 1)]
            rows = pd.DataFrame(np.vstack(x), columns=["x1", "x2"])
            return rows.assign(y=np.repeat([0, 1], counts))

        data = simulate(300, np.random.default_rng(seed))
        X, y = data[["x1", "x2"]].to_numpy(), data["y"].to_numpy()
    page.text("""
        This is the mixture of [page 10](gaussian_mixture.html), with one difference. There the
        class of each row was a latent variable. Here it is recorded. As on
        [page 13](logistic.html), we call it $y$, and the readings $x$.
    """)
    page.definition(
        "supervised learning",
        """In **supervised learning** every training row comes with its label, and the task is to
        predict the labels of new rows. Regression and classification are examples.""",
    )
    page.definition(
        "unsupervised learning",
        """In **unsupervised learning** the rows have no labels, and the task is to find structure
        in them. Fitting a mixture to discover clusters is an example.""",
    )
    return shares, means, covs, simulate, data, X, y


def the_rule(page: pp.Page, shares: np.ndarray, means: np.ndarray, covs: np.ndarray) -> tuple:
    page.section("The best possible rule")
    page.text(r"""
        Suppose first that we know the share $\pi_k$ of each class $k$, and the density
        $p(x \mid k)$ of its readings. Bayes' theorem ([page 4](bayes_rule.html)) gives the
        probability of each class once we have seen $x$:
        $$P(k \mid x) = \frac{\pi_k\, p(x \mid k)}{\sum_j \pi_j\, p(x \mid j)}$$
        As on [page 7](which_point.html), a decision needs a loss function. Let $L_{kj}$ be the loss
        from saying $j$ when the class is $k$. The expected loss of saying $j$ is
        $$R(j \mid x) = \sum_k L_{kj}\, P(k \mid x)$$
        The overall expected loss of a rule is the average of this over $x$. What we say at one $x$
        does not restrict what we say at another, so the average is least if we make $R$ least at
        every $x$ separately.
    """)
    page.definition(
        "Bayes classifier",
        """The **Bayes classifier** is the rule that gives each row the class with the least
        expected loss, computed from the true probabilities of the classes given that row. If all
        errors cost the same, it chooses the most probable class.""",
    )
    page.text(r"""
        To check that last sentence, take the 0/1 loss: $L_{kj}$ is 0 if $k = j$, and 1 otherwise.
        Then
        $$R(j \mid x) = \sum_{k \ne j} P(k \mid x) = 1 - P(j \mid x)$$
        which is least for the most probable class. That is a MAP estimate of the label. The
        denominator in Bayes' theorem is the same for every class, so we may as well choose the
        largest $\pi_k\, p(x \mid k)$, or the largest logarithm of it.
    """)
    page.definition(
        "Bayes risk",
        """The **Bayes risk** is the expected loss of the Bayes classifier, averaged over all rows.
        Under the 0/1 loss, it is the lowest error rate that any rule can have with the same
        measurements.""",
    )
    page.text(r"""
        With two classes, the rule is wrong whenever the pump belongs to the less probable one. So
        the Bayes risk is the integral of the smaller of $\pi_0\, p(x \mid 0)$ and
        $\pi_1\, p(x \mid 1)$, which we can add up on a fine grid. The array `mass` holds the
        probability of each small cell of the grid, for each class.
    """)
    with page.cell():

        def joint(x):  # one column for each class
            pdf = stats.multivariate_normal.pdf
            both = [pdf(x, means[k], covs[k]) for k in (0, 1)]
            return shares * np.column_stack(both)

        step = 0.03
        axis = np.arange(-8, 8, step)
        grid = np.dstack(np.meshgrid(axis, axis)).reshape(-1, 2)
        mass = joint(grid) * step**2
        bayes_risk = mass.min(axis=1).sum()
        print(f"Bayes risk {bayes_risk:.2%}")
    page.text("No amount of data can beat this. Only a more informative reading could.")
    return joint, mass, bayes_risk


def estimates(page: pp.Page, data: pd.DataFrame, X: np.ndarray, y: np.ndarray) -> tuple:
    page.section("Estimating the classes")
    page.text(r"""
        In practice we must estimate the shares, means and covariance matrices. A labelled row has
        the density $\pi_{y_i}\, N(x_i \mid \mu_{y_i}, \Sigma_{y_i})$. If class $k$ has $n_k$ rows,
        we can collect the terms of the log-likelihood by class:
        $$\ell = \sum_k n_k \log \pi_k
        + \sum_k \sum_{i:\, y_i = k} \log N(x_i \mid \mu_k, \Sigma_k)$$
        The first sum is a coin's log-likelihood ([page 1](likelihood.html)). The rest is one
        Gaussian log-likelihood for each class ([page 2](normal_mle.html)). They have no parameters
        in common, so we maximise each alone:
        $$\hat\pi_k = \frac{n_k}{n}, \qquad \hat\mu_k = \frac{1}{n_k} \sum_{i:\, y_i = k} x_i$$
        $$\hat\Sigma_k = \frac{1}{n_k} \sum_{i:\, y_i = k} (x_i - \hat\mu_k)(x_i - \hat\mu_k)^\top$$
        This is EM's M step with every responsibility equal to 0 or 1, so nothing needs repeating.
    """)
    with page.cell():
        groups = [X[y == k] for k in (0, 1)]
        pi_hat = np.array([len(g) / len(X) for g in groups])
        mu_hat = np.array([g.mean(axis=0) for g in groups])
        cov_hat = np.array([np.cov(g.T, ddof=0) for g in groups])
        print("shares", pi_hat)
        print("means", *mu_hat.round(2))
    page.text("""
        In PyMC, we build each covariance matrix from two standard deviations and a correlation.
        PyMC normally works with their logs and log odds, and `remove_value_transforms` lets us give
        the values themselves. The log-likelihood at our estimates should be the maximum that
        pointpost's lesson reports.
    """)
    with page.cell():
        with pm.Model() as model:
            share = pm.Beta("share", 2, 2)
            mu = pm.Normal("mu", 0, 10, shape=(2, 2))
            sd = pm.HalfNormal("sd", 5, shape=(2, 2))
            rho = pm.Uniform("rho", -1, 1, shape=2)
            pm.Bernoulli("y", share, observed=y)
            for k in (0, 1):
                corr = pm.math.where(np.eye(2), 1, rho[k])
                cov = corr * sd[k][:, None] * sd[k]
                pm.MvNormal(f"x{k}", mu[k], cov, observed=groups[k])

        plain = remove_value_transforms(model)
        seen = plain.observed_RVs
        logp = plain.compile_logp(seen, mode="FAST_COMPILE")
        at = {"share": pi_hat[1], "mu": mu_hat}
        at["sd"] = np.array([g.std(axis=0) for g in groups])
        at["rho"] = cov_hat[:, 0, 1] / at["sd"].prod(axis=1)
        print(f"PyMC      {logp(at):.3f}")

        result = pp.compare(
            pp.lesson("gaussian-classifier", covariance="separate"),
            data,
            response="y",
            estimators=["reference-mle"],
        )
        best = result.fits["reference-mle"].log_likelihood
        print(f"pointpost {best:.3f}")
    return pi_hat, mu_hat, cov_hat, result, {"logp": float(logp(at)), "best": best}


def curved(
    page: pp.Page,
    pi_hat: np.ndarray,
    mu_hat: np.ndarray,
    cov_hat: np.ndarray,
    result: pp.Result,
) -> float:
    page.section("The shape of the boundary")
    page.definition(
        "decision boundary",
        """A classifier's **decision boundary** is the set of points at which its decision changes
        from one class to another. Under the 0/1 loss with two classes, it is where each has the
        probability ½.""",
    )
    page.text(r"""
        To find it, take the log of $\pi_k$ times the Gaussian density in $D$ dimensions, and
        multiply by $-2$. The result is $d_k^2 + \alpha_k$, where
        $$d_k^2 = (x - \mu_k)^\top \Sigma_k^{-1} (x - \mu_k)$$
        $$\alpha_k = \log\left((2\pi)^D |\Sigma_k|\right) - 2 \log \pi_k$$
        Here $|\Sigma_k|$ is short for $\det \Sigma_k$, and the $\pi$ without a subscript is 3.14….
        (Page 2 called the dimension $d$, a letter that we now need for a distance.) The number
        $d_k$ is the *Mahalanobis distance*: the distance from $x$ to the class's mean, measured in
        that class's standard deviations. The offset $\alpha_k$ is larger for a class that is rare
        or widely spread. The class with the smallest sum wins.

        Since $\pi_k\, p(x \mid k) = e^{-(d_k^2 + \alpha_k)/2}$, we can put this into Bayes' theorem
        and divide above and below by the numerator:
        $$P(0 \mid x) = \frac{1}{1 + e^{(d_0^2 - d_1^2 + \alpha_0 - \alpha_1)/2}}$$
        This is a sigmoid of a quadratic function of $x$, so the boundary is in general a curve.
    """)
    with page.cell():

        def total(x, k):  # d squared plus alpha
            gap, cov = x - mu_hat[k], cov_hat[k]
            d2 = gap @ np.linalg.solve(cov, gap)
            spread = np.log(np.linalg.det(2 * np.pi * cov))
            return d2 + spread - 2 * np.log(pi_hat[k])

        pump = np.array([0.5, 0.5])
        by_hand = expit((total(pump, 1) - total(pump, 0)) / 2)
        theirs = result.predict({"x1": [0.5], "x2": [0.5]})[0][0]
        print(f"P(sound): {by_hand:.4f}, pointpost {theirs:.4f}")
    return abs(by_hand - theirs)


def straight(
    page: pp.Page, data: pd.DataFrame, pi_hat: np.ndarray, mu_hat: np.ndarray, cov_hat: np.ndarray
) -> float:
    page.text(r"""
        Now assume that the classes **share** one covariance matrix $\Sigma$. Expanding the square,
        $$d_k^2 = x^\top \Sigma^{-1} x - 2 \mu_k^\top \Sigma^{-1} x + \mu_k^\top \Sigma^{-1} \mu_k$$
        The first term is the same for both classes, and so is the determinant. They cancel in the
        log odds of class 1, which become linear in $x$:
        $$\log \frac{P(1 \mid x)}{P(0 \mid x)} = w \cdot (x - x_0)$$
        $$w = \Sigma^{-1} (\mu_1 - \mu_0)$$
        $$x_0 = \frac{\mu_0 + \mu_1}{2} - \frac{\log(\pi_1 / \pi_0)}{w \cdot (\mu_1 - \mu_0)}\,
        (\mu_1 - \mu_0)$$
        The boundary passes through $x_0$ at right angles to $w$. It is a line for two readings, and
        in general a flat surface called a *hyperplane*. For equally common classes, $x_0$ is midway
        between the means. Otherwise it moves towards the rarer class.
    """)
    page.folded(
        "The algebra for $w$ and $x_0$",
        r"""
        The log odds of class 1 are $(d_0^2 - d_1^2 + \alpha_0 - \alpha_1)/2$. After the
        cancellations, this is
        $$(\mu_1 - \mu_0)^\top \Sigma^{-1} x - \frac{1}{2} \mu_1^\top \Sigma^{-1} \mu_1
        + \frac{1}{2} \mu_0^\top \Sigma^{-1} \mu_0 + \log \frac{\pi_1}{\pi_0}$$
        The first term is $w \cdot x$. Because $\Sigma^{-1}$ is symmetric, the next two factorise
        like a difference of two squares, into $-w \cdot (\mu_0 + \mu_1)/2$. So we need a point with
        $$w \cdot x_0 = w \cdot \frac{\mu_0 + \mu_1}{2} - \log \frac{\pi_1}{\pi_0}$$
        We look for it on the line through the means, as
        $x_0 = (\mu_0 + \mu_1)/2 - c\,(\mu_1 - \mu_0)$. Substituting gives
        $c\, w \cdot (\mu_1 - \mu_0) = \log(\pi_1 / \pi_0)$, which fixes $c$.
        """,
    )
    page.text(r"""
        To find the MLE of the shared matrix, subtract each row's class mean from it. All $n$
        differences then come from one Gaussian, so by page 2 we average their products. That gives
        $\sum_k \hat\pi_k \hat\Sigma_k$, the classes' own matrices weighted by their shares.
    """)
    with page.cell():
        shared = pi_hat[0] * cov_hat[0] + pi_hat[1] * cov_hat[1]
        gap = mu_hat[1] - mu_hat[0]
        w = np.linalg.solve(shared, gap)
        log_odds = np.log(pi_hat[1] / pi_hat[0])
        x0 = mu_hat.mean(axis=0) - log_odds / (w @ gap) * gap
        print("w", w.round(2), " x0", x0.round(2))
    page.text("""
        Linear log odds are exactly what logistic regression assumed on [page 13](logistic.html).
        The difference lies in the fitting. There we modelled only the label given the readings.
        Here we model the readings as well, which makes better use of few rows if the Gaussians are
        right, and misleads us if they are wrong.
    """)
    theirs = learn(data, "shared").predict(GRID)[1]
    return np.abs(theirs - expit((GRID.to_numpy() - x0) @ w)).max()


def boundaries(page: pp.Page, data: pd.DataFrame, judge: Judge) -> dict[str, float]:
    figure, axes = style.figure(2, 3, size=(8.8, 5.6), sharey="row", height_ratios=[3, 2])
    line, risks = pd.DataFrame({"x1": AXIS, "x2": 0.0}), {}
    for (top, bottom), covariance in zip(axes.T, ["separate", "shared", "identity"], strict=True):
        result = learn(data, covariance)
        risks[covariance] = judge(result)["risk"]
        chance = result.predict(GRID)[1].to_numpy().reshape(len(AXIS), -1)
        top.contourf(AXIS, AXIS, chance, [-1, 0.5, 2], cmap=COLOURS, alpha=0.15)
        top.contour(AXIS, AXIS, chance, [0.5], colors="black")
        top.scatter(data["x1"], data["x2"], c=data["y"], cmap=COLOURS, s=7, linewidths=0)
        top.plot(line["x1"], line["x2"], ":", color="black", lw=1)
        top.set(title=f"{covariance}: {risks[covariance]:.1%}", aspect="equal")
        top.set(xlim=AXIS[[0, -1]], ylim=AXIS[[0, -1]])
        bottom.plot(AXIS, result.predict(line)[1], color=style.class_colour(1))
        bottom.set(xlabel="x1", xlim=AXIS[[0, -1]])
    axes[0, 0].set(ylabel="x2")
    axes[1, 0].set(ylabel="P(faulty), dotted line")
    caption = """Three assumptions about the covariance matrices, each with its error rate on new
        pumps. Sound pumps are blue. "Identity" sets both matrices to the identity matrix. Under
        each map is the probability of a fault along its dotted line."""
    page.figure(figure, caption, cover=True)
    return risks


def templates(page: pp.Page, seed: int) -> dict[str, float]:
    page.section("Templates and nearest neighbours")
    page.text("""
        If every covariance matrix is the identity and the classes are equally common, the offsets
        are equal and $d_k$ is the ordinary distance. The rule is then to choose the nearest mean.
        This is called *template matching*, since each mean serves as a template of its class.

        A rival is the *nearest neighbour* rule, which has no model at all. It keeps every training
        row, and gives a new row the label of the closest one. We try both on handwritten digits
        (Alpaydin and Kaynak, 1998), where a row is the 64 pixels of an 8 × 8 image. SciPy's
        `cdist` gives the distance from every row of one table to every row of another.
    """)
    with page.cell():
        images, digit = load_digits(return_X_y=True)
        order = np.random.default_rng(seed).permutation(len(digit))
        known, unseen = order[:1000], order[1000:]
        A, a = images[known], digit[known]
        B, b = images[unseen], digit[unseen]

        templates = [A[a == k].mean(axis=0) for k in range(10)]
        by_template = cdist(B, templates).argmin(axis=1)
        by_neighbour = a[cdist(B, A).argmin(axis=1)]
        print(f"templates         {np.mean(by_template == b):.1%}")
        print(f"nearest neighbour {np.mean(by_neighbour == b):.1%}")
    figure, axes = style.figure(1, 10, size=(8.6, 1))
    for ax, image in zip(axes, templates, strict=True):
        ax.imshow(image.reshape(8, 8), cmap="Greys")
        ax.set_axis_off()
    page.figure(figure, "The ten templates. Each is the mean of about 100 images.")
    page.text(f"""
        The printed figures are the shares of the {len(b)} unseen images that were read correctly.
        The nearest neighbour wins because people write a digit in several ways, and one mean
        blurs them together. Its price is that it stores and searches 1,000 images where the
        templates need 10, and that it gives no probabilities.
    """)
    return {"templates": np.mean(by_template == b), "neighbour": np.mean(by_neighbour == b)}


def learning(
    page: pp.Page, simulate: Callable, judge: Judge, seed: int, quick: bool
) -> dict[str, float]:
    page.section("The cost of not knowing")
    page.text("""
        Back at the pumps, a fitted classifier can fall short of the Bayes classifier for two
        reasons: too few rows, or a wrong model. To tell them apart, we fit three classifiers to
        training sets of growing size. One plugs in the MAP of the right model, under the lesson's
        weak default priors. One uses that model's posterior predictive. The third uses the
        posterior predictive of the model with a shared covariance matrix, which is wrong here.
    """)
    rng, rows = np.random.default_rng(seed + 1), []
    sizes, count = ([10, 100, 1000], 6) if quick else ([10, 20, 50, 100, 300, 1000], 30)
    methods = {
        "MAP plug-in": ("separate", "reference-map", "map"),
        "posterior predictive": ("separate", "reference-posterior", "posterior"),
        "wrong model: shared": ("shared", "reference-posterior", "prior"),
    }
    for n in np.repeat(sizes, count):
        data = simulate(n, rng)
        for name, (covariance, estimator, _) in methods.items():
            rows.append({"method": name, "n": n} | judge(learn(data, covariance, estimator)))
    mean = pd.DataFrame(rows).groupby(["method", "n"]).mean()
    figure, (errors, losses) = style.figure(1, 2, size=(8.6, 4))
    for name, (*_, look) in methods.items():
        errors.plot(mean.loc[name, "risk"], "o", label=name, **style.style(look))
        losses.plot(mean.loc[name, "excess"], "o", **style.style(look))
    errors.axhline(judge.bayes_risk, label="Bayes risk", lw=1.2, **style.style("truth"))
    errors.set(title="Decisions", xscale="log", xlabel="training rows", ylabel="error rate")
    losses.set(title="Probabilities", xscale="log", yscale="log", xlabel="training rows")
    losses.set(ylabel="log score lost, in nats")
    figure.legend(loc="outside lower center", ncols=2)
    caption = "The log score of [page 14](network.html) is compared with that of the true classes."
    page.figure(figure, f"Means over {count} training sets of each size. {caption}")
    plug_in, averaged, wrong = (mean.loc[name] for name in methods)
    page.text(f"""
        With {sizes[0]} rows, the plug-in errs {plug_in["risk"].iloc[0]:.0%} of the time in this
        run, and the predictive {averaged["risk"].iloc[0]:.0%}. They differ more in how sure they
        are: the plug-in loses {plug_in["excess"].iloc[0]:.2f} nats a row, and the predictive
        {averaged["excess"].iloc[0]:.2f}. With 1,000 rows the two agree, and err
        {plug_in["risk"].iloc[-1]:.1%} of the time. The wrong model stays at
        {wrong["risk"].iloc[-1]:.1%}. A posterior accounts for doubt about a model's parameters, but
        not for doubt about the model.
    """)
    facts = {"right_risk": plug_in["risk"].iloc[-1], "wrong_risk": wrong["risk"].iloc[-1]}
    return facts | {"plug_in_loss": plug_in["excess"].iloc[0], "loss": averaged["excess"].iloc[0]}


def exercises(page: pp.Page, mass: np.ndarray) -> dict[str, float]:
    page.section("Exercises")
    page.exercise(
        """Missing a faulty pump costs 5, and a false alarm costs 1. Above which probability $p$ of
        a fault should the engineer say "faulty"?""",
        """Saying "sound" has the expected loss $5p$, and saying "faulty" has $1 - p$. The second is
        smaller when $p > 1/6$.""",
        "derive",
    )
    with page.solution() as code:
        p = mass[:, 1] / mass.sum(axis=1)
        for limit in (1 / 2, 1 / 6):
            missed = mass[p <= limit, 1].sum()
            alarms = mass[p > limit, 0].sum()
            errors, cost = missed + alarms, 5 * missed + alarms
            print(f"{limit:.2f}: {errors:.1%} wrong, loss {cost:.2f}")
    page.exercise(
        """Use `mass` to find the error rate and the expected loss of that rule, and of the rule
        that chooses the more probable class.""",
        """The cautious rule makes more errors and loses less, since more of its errors are of the
        cheap kind. In pointpost, `result.decide(rows, loss=[[0, 1], [5, 0]])` applies it.""",
        "code",
        code,
    )
    page.exercise(
        r"""Two equally common classes have one reading each, with the means 0 and $m > 0$ and the
        same standard deviation $\sigma$. Find the boundary and the Bayes risk.""",
        rf"""Here $w = m / \sigma^2$ and $x_0 = m/2$. A row of either class is misread when its
        noise carries it more than $m/2$ towards the other mean. So the Bayes risk is the
        probability that a standard Gaussian exceeds $m / (2\sigma)$. For means that are two
        standard deviations apart, that is {stats.norm.sf(1):.1%}.""",
        "derive",
    )
    with page.solution() as code:
        print(f"{expit(2 * np.log(0.8 / 0.2)):.0%}")
    page.exercise(
        r"""Someone forgets to halve the exponent in $P(0 \mid x)$. Predict what becomes of the
        error rate, and of a pump whose true probability is 80%.""",
        """The exponent is still 0 at the same points, so the boundary and the error rate do not
        change. But the log odds double, and every probability is too extreme. Counting errors would
        never reveal this mistake, whereas the log score would.""",
        "predict",
        code,
    )
    return {"cautious_errors": errors, "cautious_cost": cost}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Bishop, *Pattern Recognition and Machine Learning* (2006), section 1.5 for decisions, 4.2
          for Gaussian classes, and 2.5.2 for nearest neighbours.
        - Murphy, *Probabilistic Machine Learning: An Introduction* (2022), sections 5.1 and 9.2.
        - Duda, Hart and Stork, *Pattern Classification* (second edition, 2001), chapter 2.
    """)


@pp.experiment("The Bayes classifier", "What is the best possible classifier, and can we learn it?")
def bayes_classifier(page: pp.Page, seed: int, quick: bool) -> dict[str, Any]:
    shares, means, covs, simulate, data, X, y = the_problem(page, seed)
    joint, mass, bayes_risk = the_rule(page, shares, means, covs)
    judge = Judge(joint, bayes_risk)
    pi_hat, mu_hat, cov_hat, result, facts = estimates(page, data, X, y)
    facts["formula_error"] = curved(page, pi_hat, mu_hat, cov_hat, result)
    facts["hyperplane_error"] = straight(page, data, pi_hat, mu_hat, cov_hat)
    facts |= boundaries(page, data, judge) | templates(page, seed)
    facts |= learning(page, simulate, judge, seed, quick) | exercises(page, mass)
    reading(page)
    page.finding(f"""
        For two overlapping Gaussian classes, no rule errs less than {bayes_risk:.2%} of the time.
        Fitted to 300 rows, the right model errs {facts["separate"]:.1%} of the time. One that
        wrongly gives both classes the same covariance matrix errs {facts["shared"]:.1%} of the
        time, and neither more data nor a full posterior rescues it.
    """)
    return facts | {"bayes_risk": bayes_risk}


if __name__ == "__main__":
    bayes_classifier.main()
