"""What the MLE promises, and what it does not, seen over many simulated data sets."""

import numpy as np
import pandas as pd
import pymc as pm
from scipy import optimize, special, stats

import pointpost as pp

style = pp.style
RATE = 1.5  # of the simulated waits
Z = 1.96  # 95% of a Normal lies within so many standard deviations of its mean

type Estimates = dict[int, np.ndarray]  # by the number of rows, one from each simulated data set


def the_problem(page: pp.Page) -> tuple[np.ndarray, float]:
    page.section("Five waiting times")
    page.text(r"""
        A help desk waits 0.3, 1.2, 0.1, 0.8 and 0.6 minutes for its next five calls. At what rate
        do calls arrive, and how far should we trust an answer that rests on five numbers?

        When events happen at random at a steady rate $\lambda$ (lambda), the wait for the next one
        has the exponential density $p(y_i \mid \lambda) = \lambda e^{-\lambda y_i}$. Its mean is
        $1 / \lambda$. We follow the recipe of [page 1](likelihood.html), and write $T = \sum_i y_i$
        for the total wait. The likelihood of $n$ i.i.d. waits is $\lambda^n e^{-\lambda T}$, so
        $$\ell(\lambda) = n \log \lambda - \lambda T$$
        $$\ell'(\lambda) = \frac{n}{\lambda} - T$$
        $$\ell''(\lambda) = -\frac{n}{\lambda^2}$$
        The first derivative is zero at $\hat\lambda = n / T$, and the second is always negative. So
        the MLE is the number of calls divided by the time that they took.
    """)
    with page.cell():
        y = np.array([0.3, 1.2, 0.1, 0.8, 0.6])
        rate_hat = len(y) / y.sum()
        print(f"{rate_hat:.3f} calls a minute")
    return y, rate_hat


def repeat(page: pp.Page, repeats: int, seed: int) -> Estimates:
    page.section("Repeating the experiment")
    page.text(f"""
        Five other calls would have given another estimate. An estimator is a function of random
        data, so it is itself random, and it has a distribution. This is called its sampling
        distribution, and we judge the estimator by it. To see it, we choose a true rate of {RATE},
        simulate {repeats:,} data sets of each size, and compute the MLE of every one.
    """)
    with page.cell():
        rng = np.random.default_rng(seed)
        mles = {}
        for n in [5, 20, 100, 1000]:
            waits = rng.exponential(1 / 1.5, size=(repeats, n))
            mles[n] = n / waits.sum(axis=1)
            mean, sd = mles[n].mean(), mles[n].std()
            print(f"n = {n:4}: mean {mean:.2f}, sd {sd:.2f}")
    figure, axes = style.figure(1, 3, size=(8.6, 3), sharex=True)
    for ax, n in zip(axes, [5, 20, 1000], strict=True):
        ax.hist(mles[n], np.linspace(0, 5, 51), color=style.colour("mle"))
        ax.axvline(RATE, lw=1.2, **style.style("truth"))
        ax.set(title=f"n = {n:,}", xlabel="MLE of λ", yticks=[])
    page.figure(figure, "Histograms of the estimates. The dashed line is the true rate.")
    page.text("""
        At n = 5 the estimates are too high on average, and widely scattered. As n grows they gather
        at the truth, and their histogram becomes symmetric. We take these observations in turn.
    """)
    return mles


def bias(page: pp.Page, mles: Estimates, seed: int) -> dict[str, float]:
    page.section("The MLE can be biased")
    page.definition(
        "bias",
        r"""The **bias** of an estimator is its average error over repeated data sets,
        $E[\hat\theta] - \theta$. An estimator is unbiased if this is zero, whatever the true
        $\theta$ may be.""",
    )
    page.text(r"""
        The coin's MLE is unbiased, since $E[k] = n\theta$ gives $E[k / n] = \theta$. The rate's MLE
        is not. A total wait of half its usual length doubles the estimate, while a total that is
        longer by the same amount lowers it by only a third. On average it comes out too high:
        $$E[\hat\lambda] = \frac{n}{n - 1}\, \lambda$$
        The Normal variance of [page 2](normal_mle.html) errs the other way. We found there that
        $$\hat\sigma^2 = \frac{1}{n} \sum_i (y_i - \mu)^2 - (\bar y - \mu)^2$$
        for any $\mu$. Take the true $\mu$. The first term has the expected value $\sigma^2$. The
        expected value of the second is the variance of an average of $n$ independent rows, which is
        $\sigma^2 / n$. So
        $$E[\hat\sigma^2] = \frac{n - 1}{n}\, \sigma^2$$
        Dividing the sum of squares by $n - 1$ in place of $n$ removes this bias.
    """)
    page.folded(
        "The expected value of the rate's MLE",
        r"""
        A sum of $n$ independent exponential waits has the density
        $$p(T) = \frac{\lambda^n T^{n - 1} e^{-\lambda T}}{(n - 1)!}$$
        which is called a Gamma density. Integration by parts, repeated $m$ times, shows that
        $\int_0^\infty T^m e^{-\lambda T}\, dT = m! / \lambda^{m + 1}$. We use it with $m = n - 2$,
        for $n \ge 2$:
        $$E\left[\frac{n}{T}\right] = \frac{n \lambda^n}{(n - 1)!} \cdot
        \frac{(n - 2)!}{\lambda^{n - 1}} = \frac{n}{n - 1}\, \lambda$$
        """,
    )
    rng = np.random.default_rng([seed, 1])
    ratios = {
        "rate": pd.DataFrame(mles) / RATE,
        "variance": pd.DataFrame({n: rng.normal(size=(len(mles[n]), n)).var(axis=1) for n in mles}),
    }
    n = np.geomspace(min(mles), max(mles), 100)
    figure, ax = style.figure(size=(7.6, 3.6))
    for i, (name, theory) in enumerate({"rate": n / (n - 1), "variance": (n - 1) / n}.items()):
        ratio, colour = ratios[name], style.class_colour(i)
        ax.plot(n, theory, color=colour, label=f"MLE of a {name}")
        ax.errorbar(list(mles), ratio.mean(), 2 * ratio.sem(), fmt="o", color=colour)
    ax.axhline(1, lw=1, **style.style("truth"))
    ax.set(xscale="log", xlabel="rows n", ylabel="average MLE / truth")
    ax.legend()
    caption = """The lines are the two formulas. The points are simulated, and their bars reach two
        standard errors to each side."""
    page.figure(figure, caption, cover=True)
    page.text(r"""
        Bias depends on how we write the parameter. Suppose that we want the mean wait
        $\tau = 1 / \lambda$. Relabelling the horizontal axis does not change which model has the
        highest likelihood, so $\hat\tau = 1 / \hat\lambda = \bar y$. In general the MLE of
        $g(\theta)$ is $g(\hat\theta)$, a property called invariance. Yet $\bar y$ is unbiased for
        $\tau$, although $\hat\lambda$ is biased for $\lambda$.
    """)
    return {f"{name}_ratio": ratio[5].mean() for name, ratio in ratios.items()}


def consistency(page: pp.Page) -> None:
    page.section("With enough data, it finds the truth")
    page.definition(
        "consistency",
        """An estimator has **consistency**, or is consistent, if it closes in on the true value as
        the number of rows grows. For any margin, however small, the probability of missing by more
        than that margin tends to zero.""",
    )
    page.text(r"""
        The law of large numbers says that an average of i.i.d. rows tends to its expected value.
        So $\bar y$ tends to $1 / \lambda$, and $\hat\lambda = 1 / \bar y$ tends to $\lambda$. Our
        estimator is consistent, although it is biased at every $n$.

        The MLE is consistent in most models with a fixed number of parameters, provided that the
        data really come from the model. There is one condition that no estimator can do without.
    """)
    page.definition(
        "identifiability",
        """A model has **identifiability**, or is identifiable, if different values of its
        parameters always give different distributions of the data. Otherwise no amount of data can
        tell those values apart.""",
    )
    page.text(r"""
        Suppose that calls come from two towns, at rates $a$ and $b$, and that we do not record
        which town a call is from. The waits are then exponential with the rate $a + b$, and
        $$\ell(a, b) = n \log(a + b) - (a + b)\, T$$
        Every pair with $a + b = n / T$ is a maximum. We can learn the sum as precisely as we like,
        but never how it divides. For such a line of maxima, pointpost's verdict is `not-unique`.
    """)


def information(page: pp.Page, mles: Estimates) -> None:
    page.section("How precise can an estimator be?")
    page.text("""
        Could a cleverer estimator scatter less than the MLE? To answer, we need a measure of how
        much the data can say about the parameter. It is built from the log-likelihood's slope.
    """)
    page.definition(
        "score",
        r"""The **score** is the derivative of the log-likelihood with respect to the parameter,
        $s(\theta) = \ell'(\theta)$. It is zero at the MLE. At the true $\theta$ it varies from one
        data set to another, with a mean of zero.""",
    )
    page.definition(
        "Fisher information",
        r"""The **Fisher information** of a sample of $n$ rows is the variance of the score at the
        true parameter. It equals the expected curvature of the log-likelihood:
        $I_n(\theta) = \mathrm{Var}(s) = -E[\ell''(\theta)]$. For i.i.d. rows it is $n$ times the
        information of one row.""",
    )
    page.folded(
        "Why the score has mean zero, and the two formulas agree",
        r"""
        Write $p$ for $p(y \mid \theta)$, and a prime for a derivative with respect to $\theta$.
        Then $s = p' / p$, so $p' = s\, p$. For every $\theta$ we have $\int p\, dy = 1$, with a sum
        in place of the integral if the data are discrete. Differentiating both sides gives
        $$0 = \int p'\, dy = \int s\, p\, dy = E[s]$$
        Now differentiate $\int s\, p\, dy = 0$, by the product rule:
        $$0 = \int (s'\, p + s^2 p)\, dy = E[\ell''] + E[s^2]$$
        Since $s$ has mean zero, $E[s^2]$ is its variance. Both steps move a derivative inside an
        integral. That needs a smooth model, in which the set of possible data does not depend on
        $\theta$.
        """,
    )
    page.definition(
        "Cramér–Rao bound",
        r"""The **Cramér–Rao bound** says that no unbiased estimator of $\theta$ has a variance
        below $1 / I_n(\theta)$, where $I_n$ is the Fisher information of the sample. It holds for
        smooth models in which the set of possible data does not depend on $\theta$.""",
    )
    page.text(r"""
        The proof is short. Let $t(y)$ be any unbiased estimator, so that
        $\int t(y)\, p(y \mid \theta)\, dy = \theta$. Differentiate both sides with respect to
        $\theta$. The score is the derivative of $\log p$, so $s = p' / p$ by the chain rule. Hence
        the derivative of $p$ is $s\, p$, and we get $E[t\, s] = 1$. Because $s$ has mean zero,
        $E[t\, s]$ is the covariance of $t$ and $s$. A correlation lies between −1 and 1, so a
        squared covariance is at most the product of the two variances:
        $$1 \le \mathrm{Var}(t)\, \mathrm{Var}(s) = \mathrm{Var}(t)\, I_n(\theta)$$
        Dividing by $I_n(\theta)$ gives the bound.

        **The coin.** On [page 1](likelihood.html) we found
        $\ell''(\theta) = -k / \theta^2 - (n - k) / (1 - \theta)^2$. The only random quantity here
        is $k$, and $E[k] = n\theta$. So
        $$I_n(\theta) = \frac{n\theta}{\theta^2} + \frac{n (1 - \theta)}{(1 - \theta)^2} =
        \frac{n}{\theta (1 - \theta)}$$
        The bound is therefore $\theta (1 - \theta) / n$. A binomial count has the variance
        $n\theta (1 - \theta)$, so the variance of $k / n$ is exactly $\theta (1 - \theta) / n$. The
        MLE meets the bound, and no unbiased estimator can do better.

        **The waits.** Here $\ell''(\lambda) = -n / \lambda^2$ does not depend on the data. So
        $I_n(\lambda) = n / \lambda^2$, and the bound is $\lambda^2 / n$. We compare it with the
        variance of our simulated estimates.
    """)
    with page.cell():
        for n in mles:
            bound = 1.5**2 / n
            print(f"n = {n:4}: variance / bound = {mles[n].var() / bound:.2f}")
    page.text("""
        This MLE is biased, so the bound does not strictly apply to it. With few rows it scatters
        much more than the bound, and with many the ratio approaches 1. The next section shows why.
    """)


def normality(page: pp.Page, mles: Estimates) -> dict[str, float]:
    page.section("With enough data, it is Normal")
    page.definition(
        "asymptotic normality",
        r"""**Asymptotic normality** means that, as the number of rows grows, the distribution of
        the MLE over repeated data sets approaches $N(\theta, 1 / I_n(\theta))$, where $I_n$ is the
        Fisher information. It needs a model that is correct, smooth and identifiable, with a true
        $\theta$ that is not on the edge of its range.""",
    )
    page.text(r"""
        To see why, expand the score about the true $\theta$, and use the fact that it is zero at
        the MLE:
        $$0 = \ell'(\hat\theta) \approx \ell'(\theta) + \ell''(\theta) (\hat\theta - \theta)$$
        Solving for the error gives
        $$\hat\theta - \theta \approx \frac{\ell'(\theta)}{-\ell''(\theta)}$$
        The numerator is a sum of $n$ independent terms, one for each row. The central limit theorem
        says that such a sum is nearly Normal, and we know that its mean is 0 and its variance is
        $I_n$. The denominator is a sum too, and by the law of large numbers it is close to its
        expected value $I_n$. So the error is nearly Normal, with the variance
        $I_n / I_n^2 = 1 / I_n$.

        This justifies the standard error of [page 2](normal_mle.html), which uses the observed
        curvature $-\ell''(\hat\theta)$ in place of $I_n$. Since $I_n$ is proportional to $n$, the
        standard error shrinks like $1 / \sqrt{n}$.
        With several parameters the same argument holds, with $I_n$ as the matrix $-E[H]$. Its
        inverse is then the covariance matrix of the MLE.
    """)
    figure, axes = style.figure(1, 3, size=(8.6, 3), sharex=True, sharey=True)
    z, errors = np.linspace(-4, 6, 200), {n: (mles[n] / RATE - 1) * np.sqrt(n) for n in mles}
    for ax, n in zip(axes, [5, 20, 1000], strict=True):
        bins = np.linspace(-4, 6, 26)
        weights = np.full(len(mles[n]), 1 / (len(mles[n]) * (bins[1] - bins[0])))
        ax.hist(errors[n], bins, weights=weights, color=style.colour("mle"), alpha=0.6)
        ax.plot(z, stats.norm.pdf(z), color="black")
        ax.set(title=f"n = {n:,}", xlabel="error × √Iₙ", yticks=[])
    caption = r"""The errors of the rate's MLE, multiplied by $\sqrt{I_n}$, against the density of
        $N(0, 1)$. With few rows, large overestimates are far more common than the curve says."""
    page.figure(figure, caption)
    return {"spread": errors[1000].std(), "skew": [stats.skew(errors[n]) for n in (5, 1000)]}


def intervals(page: pp.Page, y: np.ndarray, rate_hat: float) -> dict[str, object]:
    page.section("Two kinds of interval")
    page.text("""
        We can now attach a range to our estimate. A Normal quantity falls within 1.96 standard
        deviations of its mean 95% of the time, which suggests the following rule.
    """)
    page.definition(
        "Wald interval",
        """The 95% **Wald interval** is the MLE plus or minus 1.96 standard errors. It relies on the
        quadratic approximation of the log-likelihood, so it is always symmetric about the MLE.""",
    )
    page.text(r"""
        At the ends of that interval, the quadratic approximation has fallen by
        $1.96^2 / 2 = 1.92$ from its maximum. A second rule asks where the log-likelihood itself has
        fallen by 1.92. If there are other parameters, we let them adjust as we go.
    """)
    page.definition(
        "profile likelihood",
        """The **profile likelihood** of a parameter is, for each of its values, the highest
        likelihood that can be reached by adjusting all the other parameters. The 95% profile
        interval holds the values at which its logarithm is within 1.92 of the maximum.""",
    )
    page.text("""
        On [page 2](normal_mle.html), for example, the peak of each slice along σ was one point of
        the profile for μ. Our waits have only one parameter, so their profile is the likelihood
        itself. SciPy's function `brentq` finds where a function crosses zero between two given
        points.
    """)
    with page.cell():

        def ell(rate):
            return len(y) * np.log(rate) - rate * y.sum()

        def above_cut(rate):
            return ell(rate) - ell(rate_hat) + 1.96**2 / 2

        error = rate_hat / np.sqrt(len(y))
        wald = [rate_hat - 1.96 * error, rate_hat + 1.96 * error]
        lower = optimize.brentq(above_cut, 0.01, rate_hat)
        upper = optimize.brentq(above_cut, rate_hat, 100)
        print(f"Wald    {wald[0]:.2f} to {wald[1]:.2f}")
        print(f"profile {lower:.2f} to {upper:.2f}")
    rates = np.linspace(0.05, 4.4, 300)
    figure, ax = style.figure(size=(7.6, 3.8))
    exact, parabola = {"color": style.colour("profile")}, {"color": style.colour("mle")}
    ax.plot(rates, ell(rates) - ell(rate_hat), label="exact: profile", **exact)
    ax.plot(rates, -(((rates - rate_hat) / error) ** 2) / 2, "--", label="Wald", **parabola)
    ax.axhline(-(Z**2) / 2, lw=1, color=style.colour("data"))
    ax.plot([lower, upper], [-(Z**2) / 2] * 2, "o", **exact)
    ax.plot(wald, [-(Z**2) / 2] * 2, "s", **parabola)
    ax.set(xlabel="rate λ", ylabel="ℓ minus its maximum", ylim=(-4, 0.3))
    ax.legend(loc="lower center")
    page.figure(figure, "Each interval ends where its curve crosses the line at −1.92.")
    page.text(f"""
        The Wald interval reaches down to {wald[0]:.2f}, although that rate makes our data
        {np.exp(ell(rate_hat) - ell(wald[0])):.0f} times less likely than the MLE does. The profile
        interval follows the lopsided curve. In pointpost, the estimator `mle` reports the Wald
        interval, and `profile` reports the other. As before, the distribution that we give to
        `rate` only tells the MLE that it is positive.
    """)
    with page.cell():
        with pm.Model() as model:
            rate = pm.HalfNormal("rate", 10)
            pm.Exponential("wait", rate, observed=y)

        result = pp.compare(model, estimators=["mle", "profile"])
        columns = ["estimator", "estimate", "sd", "lower", "upper"]
        print(result.table[columns].round(2))
    return {"wald": wald, "profile": [lower, upper], "table": result.table}


def coin_coverage(theta: np.ndarray, n: int) -> dict[str, np.ndarray]:
    """For each θ, the total probability of the counts whose interval holds it."""
    k = np.arange(n + 1)[:, None]
    best, chance = k / n, stats.binom.pmf(k, n, theta)
    drop = special.rel_entr(k, n * theta) + special.rel_entr(n - k, n * (1 - theta))
    holds = {
        "Wald": np.abs(best - theta) <= Z * np.sqrt(best * (1 - best) / n),
        "profile": drop <= Z**2 / 2,
    }
    return {name: (chance * inside).sum(axis=0) for name, inside in holds.items()}


def coverage(page: pp.Page) -> dict[str, float]:
    page.section("Does 95% mean 95%?")
    page.definition(
        "coverage",
        """The **coverage** of a rule for making intervals is the share of repeated data sets whose
        interval contains the true parameter. A rule that aims at a coverage of 95% is said to give
        95% confidence intervals.""",
    )
    page.text("""
        Coverage describes the rule. It does not say that λ lies in our one interval with
        probability 95%, because so far we have treated λ as a fixed number without a distribution.

        Both rules rest on asymptotic normality, so with few rows their coverage may be far from
        95%. For a coin we can compute it exactly. We make the interval for every possible count of
        heads, and add up the probabilities of the counts whose interval contains the true θ.
    """)
    n, rare, theta = 20, 0.05, np.linspace(0.002, 0.998, 997)
    figure, axes = style.figure(1, 2, sharey=True)
    curves = coin_coverage(theta, n)
    for ax, name, look in zip(axes, curves, ["mle", "profile"], strict=True):
        ax.plot(theta, curves[name], lw=1.4, color=style.colour(look))
        ax.axhline(0.95, lw=1, **style.style("truth"))
        ax.set(title=f"The {name} interval", xlabel="true θ", ylim=(0.5, 1.01))
    axes[0].set(ylabel="coverage")
    caption = f"""Exact coverage for {n} tosses. The dashed line is 95%. The curves jump because the
        count of heads is a whole number."""
    page.figure(figure, caption)
    wald, profile = (each[0] for each in coin_coverage(np.array([rare]), n).values())
    page.text(f"""
        At θ = {rare}, the Wald interval covers the truth only {wald:.0%} of the time. Such a coin
        gives no heads at all in {(1 - rare) ** n:.0%} of experiments. The estimate and its standard
        error are then both 0, and the interval shrinks to a point. The profile interval covers
        {profile:.0%} there. It is not perfect either, and dips to {curves["profile"].min():.0%} at
        its worst, but it is the safer choice with few rows or near an edge.
    """)
    return {"wald_covers": wald, "profile_covers": profile}


def exercises(page: pp.Page, repeats: int, replicates: int, seed: int) -> dict[str, object]:
    page.section("Exercises")
    page.exercise(
        r"""**The coin's information and bound, part 1.** Write the coin's score as a multiple of
        $k - n\theta$. Show that its mean is zero, and find the Fisher information from its
        variance. How many tosses give a standard error of 0.01 at $\theta = 0.7$? Which $\theta$
        needs the most?""",
        rf"""Over a common denominator, the score is
        $$s = \frac{{k}}{{\theta}} - \frac{{n - k}}{{1 - \theta}} =
        \frac{{k - n\theta}}{{\theta (1 - \theta)}}$$
        Its mean is zero because $E[k] = n\theta$. Its variance is $n\theta (1 - \theta)$ divided by
        $\theta^2 (1 - \theta)^2$, which is $n / (\theta (1 - \theta))$, as the curvature gave.
        Setting $\theta (1 - \theta) / n = 0.01^2$ gives {0.7 * 0.3 / 0.01**2:,.0f} tosses. A fair
        coin gives the least information, and needs {0.5 * 0.5 / 0.01**2:,.0f}.""",
        "derive",
    )
    with page.solution() as code:
        n, theta = 20, 0.7
        k = np.arange(n + 1)
        chance = stats.binom.pmf(k, n, theta)
        score = k / theta - (n - k) / (1 - theta)
        fisher = np.sum(chance * score**2)
        print(f"information {fisher:.2f}, least sd {fisher**-0.5:.3f}")

        study = pp.converge(
            "bernoulli",
            truth={"theta": theta},
            sizes=[n],
            replicates=replicates,
            estimators=["reference-mle"],
            seed=seed,
            jobs=1,
        )
        print(study.summary[["bias", "rmse", "rmse_mcse"]].round(3))
    page.exercise(
        """**The coin's information and bound, part 2.** For 20 tosses with θ = 0.7, compute the
        variance of the score by summing over all 21 counts. Then check the bound by simulation.
        `pp.converge("bernoulli", truth={"theta": 0.7}, sizes=[20], estimators=["reference-mle"])`
        fits many simulated data sets. Its `summary` has the column `rmse`, the square root of the
        mean squared error, which for an unbiased estimator is its standard deviation.""",
        f"""The sum agrees with 20 / (0.7 × 0.3) = {20 / 0.21:.2f}. The simulated `rmse` is close to
        the least standard deviation that the bound allows. They differ only by the noise of the
        simulation, whose typical size is in the column `rmse_mcse`.""",
        "code",
        code,
    )
    page.exercise(
        r"""**The exponential's MLE, part 3.** [Page 2](normal_mle.html) had the first two parts.
        Now write the log-likelihood in terms of the mean wait $\tau = 1 / \lambda$. Find its MLE
        and its Fisher information. One wait has the variance $\tau^2$. Does the MLE meet the
        Cramér–Rao bound?""",
        r"""We have $\ell(\tau) = -n \log \tau - T / \tau$, so
        $\ell'(\tau) = -n / \tau + T / \tau^2$. This is zero at $\hat\tau = T / n = \bar y$, as
        invariance promised. Next, $\ell''(\tau) = n / \tau^2 - 2T / \tau^3$, and $E[T] = n\tau$
        gives $I_n(\tau) = n / \tau^2$. The average $\bar y$ is unbiased and has the variance
        $\tau^2 / n$, so it meets the bound at every $n$.""",
        "derive",
    )
    with page.solution() as code:
        rng = np.random.default_rng(seed)
        rows = rng.normal(0, 1, size=(10 * repeats, 5))
        squares = 5 * rows.var(axis=1)
        mse = {d: np.mean((squares / d - 1) ** 2) for d in [4, 5, 6]}
        for d in mse:
            print(f"divided by {d}: {mse[d]:.2f}")
    page.exercise(
        """To estimate a Normal variance from 5 rows, we could divide the sum of squares by 4, 5 or
        6. Only the first is unbiased. Predict which has the smallest mean squared error, which is
        the average of (estimate − truth)². Then simulate it with a true variance of 1.""",
        """Dividing by 6 is best, and the unbiased estimator is the worst of the three. The mean
        squared error is the variance plus the square of the bias. A larger divisor adds some bias,
        but here it removes more variance. The exact values are 1/2, 9/25 and 1/3. Many later
        methods accept a little bias for the same reason.""",
        "predict",
        code,
    )
    return {"fisher": fisher, "rmse": study.summary["rmse"].iloc[0], "mse": list(mse.values())}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Murphy, *Probabilistic Machine Learning: An Introduction* (2022), section 4.7, covers
          sampling distributions, confidence intervals, bias and variance.
        - Bishop, *Pattern Recognition and Machine Learning* (2006), section 1.2.4, illustrates the
          bias of the variance.
        - Wasserman, *All of Statistics* (2004), chapter 9, gives the arguments for consistency and
          asymptotic normality in more detail.
    """)


@pp.experiment("What the MLE promises", "Is the most likely value also a good estimate?")
def mle_properties(page: pp.Page, seed: int, quick: bool) -> dict[str, object]:
    repeats, replicates = (4000, 100) if quick else (10_000, 1000)
    y, rate_hat = the_problem(page)
    mles = repeat(page, repeats, seed)
    facts = bias(page, mles, seed)
    consistency(page)
    information(page, mles)
    facts |= normality(page, mles) | intervals(page, y, rate_hat) | coverage(page)
    facts |= exercises(page, repeats, replicates, seed)
    reading(page)
    n = min(mles)
    page.finding(f"""
        With much data it is: the MLE closes in on the truth, and its standard error says how far
        off it tends to be. With little data it can be wrong on average. From {n} rows, the MLE of a
        rate of events is {1 / (n - 1):.0%} too large on average, and that of a variance is
        {1 / n:.0%} too small.
    """)
    return facts


if __name__ == "__main__":
    mle_properties.main()
