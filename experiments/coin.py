"""A coin with a prior: the MLE, the MAP and the posterior mean, and when they part."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special, stats

import pointpost as pp

style = pp.style
THETA = np.linspace(0.0005, 0.9995, 1000)
LOOKS = {"MLE": "mle", "MAP": "map", "mean": "posterior"}


def draw(ax: Axes, k: int, n: int, a: float) -> None:
    """The Beta(a, a) prior, the likelihood scaled to an area of 1, and the posterior."""
    shapes = {"prior": (a, a), "likelihood": (k + 1, n - k + 1), "posterior": (k + a, n - k + a)}
    densities = {name: stats.beta.pdf(THETA, *shape) for name, shape in shapes.items()}
    for name, density in reversed(densities.items()):
        ax.plot(THETA, density, label=name, **style.style(name))
    ax.fill_between(THETA, densities["posterior"], color=style.colour("posterior"), alpha=0.12)
    ax.set(xlabel="θ", ylabel="density", xlim=(0, 1))


def the_map(page: pp.Page) -> None:
    page.section("One number for a coin")
    page.text(r"""
        A new coin lands heads 8 times in 10, and we are asked for one number, its probability of
        heads. The MLE is 0.8. On [page 4](bayes_rule.html) we met a rival, the MAP, which also
        takes a prior into account. How far apart are the two? Would they still differ after 800
        heads in 1,000? And which should we use to bet on the next toss?

        To answer, we need a formula for the MAP. We find it with the recipe that gave us the MLE,
        and so we begin by taking the logarithm of Bayes' theorem.
    """)
    page.definition(
        "log posterior",
        r"""The **log posterior** is the logarithm of the posterior density,
        $\log p(\theta \mid y) = \ell(\theta) + \log p(\theta) - \log p(y)$. The last term does not
        depend on $\theta$, so the MAP maximises the log-likelihood plus the log of the prior.""",
    )
    page.text(r"""
        For $k$ heads in $n$ tosses and a $\mathrm{Beta}(\alpha, \beta)$ prior, the two parts are
        $$\ell(\theta) = k \log \theta + (n - k) \log(1 - \theta)$$
        $$\log p(\theta) = (\alpha - 1) \log \theta + (\beta - 1) \log(1 - \theta) + \text{const}$$
        We add them, and collect the terms. With $h = k + \alpha - 1$ and $t = n - k + \beta - 1$,
        $$\log p(\theta \mid y) = h \log \theta + t \log(1 - \theta) + \text{const}$$
        Next we set the derivative to zero:
        $$\frac{h}{\theta} - \frac{t}{1 - \theta} = 0$$
        This gives $h (1 - \theta) = t \theta$, and so $\theta = h / (h + t)$. Written out,
        $$\theta_{\text{MAP}} = \frac{k + \alpha - 1}{n + \alpha + \beta - 2}$$
        The second derivative is $-h / \theta^2 - t / (1 - \theta)^2$. If $h$ and $t$ are positive,
        it is negative everywhere, and we have found the only maximum. Otherwise the posterior is
        highest at an edge, or it is flat.

        Apart from its constant, the log posterior is the log-likelihood of $h$ heads and $t$ tails.
        So the MAP
        is the MLE that we would get after adding $\alpha - 1$ imagined heads and $\beta - 1$
        imagined tails to the data. The flat prior $\mathrm{Beta}(1, 1)$ adds none, and its MAP is
        the MLE.
    """)


def the_mean(page: pp.Page) -> Callable:
    page.section("The posterior mean")
    page.text("The peak is not the only way to sum up a distribution in one number.")
    page.definition(
        "posterior mean",
        r"""The **posterior mean** is the average of the parameter over its posterior,
        $E[\theta \mid y] = \int \theta\, p(\theta \mid y)\, d\theta$. The MAP depends only on where
        the posterior peaks, whereas the mean depends on its whole shape.""",
    )
    page.text(r"""
        Multiplying a $\mathrm{Beta}(a, b)$ density by $\theta$ raises the first exponent by one.
        The integral is then another Beta function, so the mean is $B(a + 1, b) / B(a, b)$, and
        cancelling the factorials of [page 4](bayes_rule.html) leaves $a / (a + b)$. Our posterior
        has $a = k + \alpha$ and $b = n - k + \beta$. Therefore
        $$E[\theta \mid y] = \frac{k + \alpha}{n + \alpha + \beta}$$
        Here are all three estimates, under a $\mathrm{Beta}(2, 2)$ prior.
    """)
    with page.cell():

        def estimates(k, n, alpha=2, beta=2):
            return {
                "MLE": k / n,
                "MAP": (k + alpha - 1) / (n + alpha + beta - 2),
                "mean": (k + alpha) / (n + alpha + beta),
            }

        few, many = estimates(8, 10), estimates(800, 1000)
        table = pd.DataFrame([few, many], ["8 of 10", "800 of 1000"])
        print(table.round(4))
    figure, axes = style.figure(1, 2)
    for ax, (k, n) in zip(axes, [(8, 10), (800, 1000)], strict=True):
        draw(ax, k, n, a=2)
        ax.set(title=f"{k} heads in {n:,}")
    axes[0].legend(loc="upper left", handlelength=1.5)
    caption = """The likelihood is scaled to an area of 1. After 1,000 tosses, it and the posterior
        can hardly be told apart."""
    page.figure(figure, caption)
    page.text(f"""
        After ten tosses, the prior moves the estimate from {few["MLE"]:.2f} to {few["MAP"]:.2f}.
        The mean is lower still, at {few["mean"]:.3f}, because the posterior has a longer tail
        towards 0 than towards 1. After a thousand tosses, all three lie within
        {many["MLE"] - many["mean"]:.4f} of one another.
    """)
    return estimates


def in_pymc(page: pp.Page) -> dict[str, object]:
    page.section("The MAP in PyMC")
    page.text("""
        PyMC's function `find_MAP` climbs the log posterior from a starting point, and returns the
        point at which it stops. It files that one point under the name `posterior`.
    """)
    with page.cell():
        y = np.array([1] * 8 + [0] * 2)
        with pm.Model() as model:
            theta = pm.Beta("theta", 2, 2)
            pm.Bernoulli("toss", p=theta, observed=y)

        found = pm.find_MAP(
            model=model,
            jitter=False,  # no random shift of the starting point
            return_inferencedata=True,
            progressbar=False,
        )
        theta_map = found.posterior["theta"].item()
        print(f"MAP {theta_map:.4f}")
    page.text("""
        It agrees with our formula. A search can stop in the wrong place in harder models, so
        pointpost's estimator `map` also checks the gradient and the curvature, and gives a verdict.
        We run it on the built-in lesson, beside the exact formulas. In the row of a posterior,
        `estimate` is its mean.
    """)
    with page.cell():
        lesson = pp.lesson("bernoulli", alpha=2, beta=2)
        names = ["map", "reference-map", "reference-posterior"]
        result = pp.compare(lesson, y, estimators=names)
        print(result.table[["estimator", "estimate", "status"]].round(4))
    coarse = np.linspace(0.01, 0.99, 100)
    best = [coarse[stats.beta.pdf(coarse, k + 2, k // 4 + 2).argmax()] for k in (8, 800)]
    page.warning(f"""
        Do not read the MAP off the points of a plotted curve. The best of {len(coarse)} evenly
        spaced values from 0.01 to 0.99 is {best[0]:.4f} for ten tosses, and {best[1]:.4f} for a
        thousand. The second is even on the wrong side of the MLE, since this prior can only pull
        the estimate towards ½.
    """)
    return {"find_map": theta_map, "table": result.table, "best_of_points": best}


def strength(page: pp.Page, estimates: Callable, quick: bool) -> None:
    page.section("The prior against the data")
    page.text(r"""
        Take a symmetric prior $\mathrm{Beta}(\alpha, \alpha)$ with $\alpha \ge 1$, and let
        $m = 2\alpha - 2$ be its number of imagined tosses, half of which are heads. We can split
        the MAP into two terms:
        $$\theta_{\text{MAP}} = \frac{k + m / 2}{n + m} =
        \frac{n}{n + m} \cdot \frac{k}{n} + \frac{m}{n + m} \cdot \frac{1}{2}$$
        The MAP is a weighted average of the MLE and the prior's mode, and each has a weight in
        proportion to its number of tosses. Use the slider to find the $\alpha$ that puts the MAP
        halfway between 0.8 and 0.5, and check it against the formula.
    """)

    def frame(a: float) -> Figure:
        figure, ax = style.figure()
        draw(ax, 8, 10, a)
        for name, value in estimates(8, 10, a, a).items():
            look = style.marker(LOOKS[name])
            ax.plot(value, 0, label=f"{name} {value:.3f}", clip_on=False, zorder=5, **look)
        ax.set(title=f"8 heads in 10, Beta({a}, {a}) prior", ylim=(0, 7))
        ax.legend(loc="upper left", handlelength=1.5)
        return figure

    strengths = [1, 2, 6] if quick else [1, 1.5, 2, 3, 4, 5, 6, 8, 10, 14, 20, 28]
    frames = ((a, frame(a)) for a in strengths)
    caption = r"At $\alpha = 1$ the prior is flat, and the MAP is the MLE."
    page.slider(r"Prior strength $\alpha$", frames, caption, start=strengths.index(2), cover=True)
    page.text("""
        Now keep the prior fixed and let the data grow. The prior's weight $m / (n + m)$ falls to
        zero, however large $m$ is.
    """)
    sizes = np.geomspace(5, 5000, 100)
    figure, axes = style.figure(1, 2, sharey=True)
    for ax, a in zip(axes, [2, 20], strict=True):
        for name, path in estimates(0.8 * sizes, sizes, a, a).items():
            ax.plot(sizes, path, label=name, **style.style(LOOKS[name]))
        ax.set(title=f"Beta({a}, {a})", xscale="log", xlabel="tosses")
    axes[0].set(ylabel="estimate of θ")
    axes[0].legend()
    caption = "Four tosses in five are heads. A stronger prior takes more tosses to overcome."
    page.figure(figure, caption)


def predicting(page: pp.Page, estimates: Callable) -> dict[str, float]:
    page.section("Predicting the next toss")
    page.text(r"""
        Suppose that another coin has been tossed three times, and has landed heads each time. What
        is the probability that the next toss is a tail? There are two ways to predict a new
        observation $\tilde y$.
    """)
    page.definition(
        "plug-in",
        r"""A **plug-in** prediction puts one estimate, such as the MLE or the MAP, into the model
        as if it were the true parameter. For a new observation $\tilde y$ and the MAP, it is
        $p(\tilde y \mid \theta_{\text{MAP}})$. It ignores our uncertainty about $\theta$.""",
    )
    page.definition(
        "posterior predictive",
        r"""The **posterior predictive** distribution of a new observation $\tilde y$ averages the
        model's prediction over the posterior:
        $p(\tilde y \mid y) = \int p(\tilde y \mid \theta)\, p(\theta \mid y)\, d\theta$. Every
        value of $\theta$ contributes, in proportion to how plausible it is.""",
    )
    page.text(r"""
        For a given $\theta$, a tail has the probability $1 - \theta$. Its average is
        $$\int_0^1 (1 - \theta)\, p(\theta \mid y)\, d\theta = 1 - E[\theta \mid y]$$
        So for one toss, the posterior predictive is the same as plugging in the posterior mean.
    """)
    with page.cell():
        tails = {name: 1 - p for name, p in estimates(3, 3).items()}
        for name in tails:
            print(f"{name:4} P(tail) = {tails[name]:.3f}")
    page.text(rf"""
        The MLE calls a tail impossible, and would accept a bet against it at any odds. The MAP
        gives it {tails["MAP"]:.0%}, thanks to the prior's one imagined tail. The posterior
        predictive gives it {tails["mean"]:.0%}, because it also counts the many fairer coins that
        could have produced three heads. If we believe the model and the prior, this is the
        probability to bet by.

        Plugging in the mean worked only because $1 - \theta$ is a straight line in $\theta$. Two
        more heads have the probability $\theta^2$, and
        $$E[\theta^2 \mid y] = E[\theta \mid y]^2 + \mathrm{{Var}}(\theta \mid y)$$
        Plugging in the mean loses the second term. In general, no single estimate reproduces all
        the predictions of the posterior.
    """)
    return {"tails_by_mle": tails["MLE"], "tails_by_posterior": tails["mean"]}


def coordinates(page: pp.Page) -> dict[str, float]:
    page.section("The MAP depends on the scale")
    page.text("""
        On [page 3](mle_properties.html) we saw that the MLE picks the same model however we write
        its parameter. The MAP does not. To show this, we describe the coin on another scale.
    """)
    page.definition(
        "log odds",
        r"""The **log odds** of a probability $\theta$ are $\phi = \log(\theta / (1 - \theta))$.
        They stretch the range from 0 to 1 over the whole number line, with $\theta = 1/2$ at
        $\phi = 0$. The way back is $\theta = 1 / (1 + e^{-\phi})$.""",
    )
    page.text(r"""
        A short stretch of width $d\theta$ corresponds to a stretch of width $d\phi$. Both describe
        the same coins, so they must hold the same probability, which is density times width:
        $$p(\phi \mid y)\, d\phi = p(\theta \mid y)\, d\theta$$
        Where the new scale spreads the values out, the density must therefore be lower.
    """)
    page.definition(
        "Jacobian",
        r"""The **Jacobian** is the factor $|d\theta / d\phi|$ by which a density is multiplied when
        its variable is changed from $\theta$ to $\phi$. It keeps all probabilities the same. With
        several parameters, it is the absolute determinant of the matrix of such derivatives.""",
    )
    page.text(r"""
        Differentiating $\phi = \log \theta - \log(1 - \theta)$ gives
        $$\frac{d\phi}{d\theta} = \frac{1}{\theta} + \frac{1}{1 - \theta} =
        \frac{1}{\theta (1 - \theta)}$$
        The Jacobian is the reciprocal of this, and so
        $$p(\phi \mid y) = p(\theta \mid y)\; \theta (1 - \theta)$$
        The extra factor acts like one more head and one more tail. So the density of $\phi$ peaks
        at the coin with $\theta = (k + \alpha) / (n + \alpha + \beta)$, which is not the MAP that
        we found before. We check this for 8 heads in 10 and a flat prior, whose posterior is
        $\mathrm{Beta}(9, 3)$. The points are close enough together for three decimal places.
    """)
    with page.cell():
        thetas = np.linspace(0.0001, 0.9999, 9999)
        in_theta = stats.beta.pdf(thetas, 9, 3)
        in_phi = in_theta * thetas * (1 - thetas)
        modes = thetas[[in_theta.argmax(), in_phi.argmax()]]
        print(f"the density of theta peaks at theta = {modes[0]:.3f}")
        print(f"the density of phi peaks at theta = {modes[1]:.3f}")
    figure, axes = style.figure(1, 2)
    views = [("θ", lambda theta: theta, 1), ("log odds φ", special.logit, THETA * (1 - THETA))]
    for ax, (name, scale, jacobian), mode in zip(axes, views, modes, strict=True):
        for curve, shape in {"prior": (1, 1), "posterior": (9, 3)}.items():
            density = stats.beta.pdf(THETA, *shape) * jacobian
            ax.plot(scale(THETA), density, label=curve, **style.style(curve))
        ax.axvline(scale(mode), **style.style("map"))
        ax.set(title=f"Peak at θ = {mode:.2f}", xlabel=name, ylabel="density")
    axes[0].legend(handlelength=1.5)
    page.figure(figure, "One prior and one posterior, for 8 heads in 10, on two scales.")
    page.text("""
        The prior that is flat in θ is a bump in φ. So the rule that a flat prior makes the MAP
        equal to the MLE holds only on the scale where the prior is flat. The likelihood needs no
        Jacobian, because it is not a density of θ. Posterior probabilities, such as that of θ > ½,
        and the posterior predictive are the same on both scales. That is a reason to prefer them
        to a single estimate.

        PyMC works with the log odds internally, so that a search can never step outside the range
        from 0 to 1. Its `find_MAP` leaves the Jacobian out, and so it returns the mode on the scale
        on which you wrote the prior.
    """)
    return {"mode_in_theta": modes[0], "mode_in_log_odds": modes[1]}


def exercises(page: pp.Page, estimates: Callable) -> dict[str, float]:
    page.section("Exercises")
    page.exercise(
        r"""Waiting times have the log-likelihood $n \log \lambda - \lambda T$, as on
        [page 3](mle_properties.html). Give the rate a Gamma prior, whose density is proportional to
        $\lambda^{\alpha - 1} e^{-\beta \lambda}$, with $\alpha \ge 1$. Derive the MAP. What
        imagined data does this prior stand for?""",
        r"""Up to a constant, the log posterior is
        $(n + \alpha - 1) \log \lambda - (T + \beta) \lambda$. Its derivative is zero at
        $\lambda = (n + \alpha - 1) / (T + \beta)$, and its second derivative is negative. The prior
        acts like $\alpha - 1$ more events, seen in $\beta$ more units of time.""",
        "derive",
    )
    with page.solution() as code:
        n = 5
        while 0.8 - estimates(0.8 * n, n, 20, 20)["MAP"] >= 0.01:
            n += 5
        print(n, "tosses")
    page.exercise(
        """The prior is Beta(20, 20), and four tosses in every five are heads. Write a loop that
        adds five tosses at a time, until the MAP is within 0.01 of the MLE. Check the result
        against the weighted average.""",
        f"""The prior holds 38 imagined tosses, so the gap is (0.8 − 0.5) × 38 / (n + 38). It is
        below 0.01 once n exceeds {0.3 * 38 / 0.01 - 38:,.0f}, and the loop stops at the next
        multiple of five.""",
        "code",
        code,
    )
    with page.solution() as code:
        plugged = estimates(8, 10)["MAP"] ** 20
        averaged = special.beta(10 + 20, 4) / special.beta(10, 4)
        print(f"plug-in {plugged:.4f}, predictive {averaged:.4f}")
    page.exercise(
        """After 8 heads in 10, under Beta(2, 2), we want the probability of 20 more heads in a row.
        The posterior mean is below the MAP. Predict whether the posterior predictive gives less or
        more than the MAP's plug-in, and then compute both.""",
        rf"""It gives {averaged / plugged:.1f} times as much. The posterior is Beta(10, 4), so the
        average of $\theta^{{20}}$ is $B(30, 4) / B(10, 4)$. Long runs come mostly from coins with
        $\theta$ near 1. The posterior still allows for those coins, and the plug-in does not.""",
        "predict",
        code,
    )
    return {"needed": n, "run_plugged": plugged, "run_averaged": averaged}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Murphy, *Probabilistic Machine Learning: An Introduction* (2022), sections 4.5.1 and
          4.6.2, treats the coin's MAP and its posterior predictive.
        - Bishop, *Pattern Recognition and Machine Learning* (2006), section 2.1, reads the Beta
          prior as imagined tosses. Section 1.2.1 shows how a density changes with its variable.
        - Deisenroth, Faisal and Ong, *Mathematics for Machine Learning* (2020), section 6.7,
          derives the Jacobian, and section 8.3.2 introduces the MAP.
    """)


@pp.experiment("A coin and a prior", "How much does a prior change the answer, and for how long?")
def coin(page: pp.Page, seed: int, quick: bool) -> dict[str, object]:
    the_map(page)
    estimates = the_mean(page)
    facts = in_pymc(page)
    strength(page, estimates, quick)
    facts |= predicting(page, estimates) | coordinates(page) | exercises(page, estimates)
    reading(page)
    few, many = estimates(8, 10), estimates(800, 1000)
    page.finding(f"""
        With 8 heads in 10, a Beta(2, 2) prior moves the estimate from {few["MLE"]:.2f} to
        {few["MAP"]:.2f}. With 800 in 1,000, it moves it only to {many["MAP"]:.4f}. After three
        heads in a row, the MLE calls a tail impossible, while an average over the posterior gives
        it a probability of {facts["tails_by_posterior"]:.0%}.
    """)
    return facts | {"few": few, "many": many}


if __name__ == "__main__":
    coin.main()
