"""Bayes' theorem, first for three coins and then for every θ between 0 and 1."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.figure import Figure
from scipy import optimize, special, stats

import pointpost as pp

style = pp.style
THETA = np.linspace(0, 1, 401)

type Distribution = Any  # one of SciPy's, with its parameters filled in


def the_problem(page: pp.Page) -> tuple[np.ndarray, int, int, np.ndarray, np.ndarray]:
    page.section("Which coin is it?")
    page.text(r"""
        A box holds ten coins that look alike. Eight are fair. One lands heads with probability 0.3,
        and one with probability 0.7. We take a coin at random, toss it ten times, and get the same
        7 heads and 3 tails as on [page 1](likelihood.html). Which kind of coin are we holding?

        The MLE says $\theta = 0.7$. But it ignores something that we know, namely that fair coins
        are eight times as common. We would like to combine that knowledge with the tosses, and to
        end with a probability for each kind of coin. So we give $\theta$ a distribution, both
        before and after we see the data.
    """)
    page.definition(
        "prior",
        r"""The **prior** $p(\theta)$ is a probability distribution for the parameter. It says how
        plausible each value is before the data are seen.""",
    )
    page.definition(
        "posterior",
        r"""The **posterior** $p(\theta \mid y)$ is the probability distribution of the parameter
        given the data. It says how plausible each value is after the data have been seen.""",
    )
    with page.cell():
        y = np.array([1, 1, 0, 1, 1, 1, 0, 1, 0, 1])
        n, k = len(y), int(y.sum())
        coins = np.array([0.3, 0.5, 0.7])
        shares = np.array([0.1, 0.8, 0.1])  # the prior
    return y, n, k, coins, shares


def theorem(
    page: pp.Page, n: int, k: int, coins: np.ndarray, shares: np.ndarray
) -> dict[str, float]:
    page.section("Bayes' theorem")
    page.text(r"""
        The probability that two things both happen is the probability of one, times the probability
        of the other given the first. We can apply this to "the coin is $\theta$ and the tosses are
        $y$" in either order:
        $$p(\theta)\, p(y \mid \theta) = p(y)\, p(\theta \mid y)$$
        Dividing by $p(y)$ leaves the posterior on its own:
        $$p(\theta \mid y) = \frac{p(y \mid \theta)\, p(\theta)}{p(y)}$$
    """)
    page.definition(
        "Bayes' theorem",
        r"""**Bayes' theorem**, or Bayes' rule, says that the posterior is the likelihood times the
        prior, divided by the overall probability of the data:
        $p(\theta \mid y) = p(y \mid \theta)\, p(\theta) / p(y)$.""",
    )
    page.text(r"""
        We still need the denominator. The tosses must have come from one of the three kinds of
        coin, so we add up the three ways in which they could have arisen.
    """)
    page.definition(
        "evidence",
        r"""The **evidence** $p(y)$ is the probability of the data under the model as a whole. It is
        the likelihood averaged over the prior, $\sum_\theta p(y \mid \theta)\, p(\theta)$, with an
        integral in place of the sum if $\theta$ is continuous. Dividing by it makes the posterior's
        total probability 1.""",
    )
    with page.cell():
        likelihood = coins**k * (1 - coins) ** (n - k)
        product = likelihood * shares
        updated = product / product.sum()  # the posterior
        print(f"evidence {product.sum():.5f}")
        print("posterior", updated.round(3))
    columns = {"prior": shares, "likelihood": likelihood, "product": product, "posterior": updated}
    table = pd.DataFrame(columns, index=[f"θ = {coin}" for coin in coins])
    for column, places in {"likelihood": 6, "product": 6, "posterior": 3}.items():
        table[column] = [f"{value:.{places}f}" for value in table[column]]
    page.table(table, "Multiply along each row, and then divide by the sum of the products.")
    page.text(rf"""
        The tosses have raised the probability of the 0.7 coin from {shares[2]:.0%} to
        {updated[2]:.0%}. Even so, the coin is probably fair, with probability {updated[1]:.0%}. The
        likelihood favours 0.7 by a factor of {likelihood[2] / likelihood[1]:.1f}, which is not
        enough to overcome the prior's factor of {shares[1] / shares[2]:.0f}.

        The evidence is the same for every $\theta$. So we often leave it out, and use the sign
        $\propto$, which means "is proportional to":
        $$p(\theta \mid y) \propto p(y \mid \theta)\, p(\theta)$$
    """)
    return {"fair": updated[1]}


def beta_prior(page: pp.Page) -> None:
    page.section("A prior for every θ between 0 and 1")
    page.text(r"""
        The bent coin of [page 1](likelihood.html) did not come from a box, and its $\theta$ could
        be any number from 0 to 1. Its prior must then be a density. This density does not count
        coins. It expresses our uncertainty about one fixed coin, and it is an assumption that we
        choose and state, just as we do the rest of the model. One family of densities is especially
        convenient.
    """)
    page.definition(
        "Beta distribution",
        r"""The **Beta distribution** $\mathrm{Beta}(\alpha, \beta)$ describes a number between 0
        and 1. Its density is
        $\theta^{\alpha - 1} (1 - \theta)^{\beta - 1} / B(\alpha, \beta)$, where $\alpha$ and
        $\beta$ are positive, and the constant $B(\alpha, \beta)$ makes the area 1. Its mean is
        $\alpha / (\alpha + \beta)$, and for a given mean it narrows as $\alpha + \beta$ grows.""",
    )
    page.text(r"""
        The constant is called the Beta function. It is the area under the numerator, and for whole
        numbers, repeated integration by parts gives it in factorials:
        $$B(\alpha, \beta) = \int_0^1 \theta^{\alpha - 1} (1 - \theta)^{\beta - 1}\, d\theta =
        \frac{(\alpha - 1)!\, (\beta - 1)!}{(\alpha + \beta - 1)!}$$
    """)
    figure, ax = style.figure(size=(7.6, 3.6))
    shapes = {(1, 1): ":", (2, 2): "-", (20, 20): "--", (2, 6): "-."}
    for i, ((a, b), line) in enumerate(shapes.items()):
        density = stats.beta.pdf(THETA, a, b)
        ax.plot(THETA, density, line, color=style.class_colour(i), label=f"Beta({a}, {b})")
    ax.set(xlabel="θ", ylabel="density", xlim=(0, 1))
    ax.legend()
    caption = """Beta(1, 1) is flat, and Beta(2, 2) mildly prefers the middle. Beta(20, 20) says
        that the coin is nearly fair, and Beta(2, 6) that it probably favours tails."""
    page.figure(figure, caption)
    page.text("""
        We shall use Beta(2, 2), whose density is 6θ(1 − θ). It says that a bent coin may well be
        unfair, but is unlikely to land on the same side nearly every time.
    """)


def prior_predictive(page: pp.Page, n: int, seed: int) -> tuple[int, int, np.ndarray]:
    page.section("What does the prior expect?")
    page.text("It is easier to judge a prior by the data that it predicts than by its curve.")
    page.definition(
        "prior predictive",
        r"""The **prior predictive** distribution is the distribution of the data before any are
        seen, averaged over the prior. To simulate from it, draw $\theta$ from the prior, and then
        draw a data set with that $\theta$. Its value at the observed data is the evidence.""",
    )
    with page.cell():
        alpha, beta = 2, 2
        rng = np.random.default_rng(seed)
        thetas = rng.beta(alpha, beta, size=20_000)
        heads = rng.binomial(n, thetas)  # one count for each theta
        print(f"all heads or all tails: {np.isin(heads, [0, n]).mean():.3f}")
    counts = np.arange(n + 1)
    simulated = np.bincount(heads, minlength=n + 1) / len(heads)
    exact, fair = stats.betabinom.pmf(counts, n, alpha, beta), stats.binom.pmf(counts, n, 0.5)
    figure, ax = style.figure(size=(7.6, 3.6))
    ax.bar(counts, simulated, color=style.colour("prior"), alpha=0.6, label="simulated")
    ax.plot(counts, exact, label="exact", **style.marker("data"))
    ax.plot(counts, fair, ".:", lw=1.2, color="black", label="a fair coin")
    ax.set(xlabel=f"heads in {n} tosses", ylabel="probability", xticks=counts)
    ax.legend(loc="upper left", handlelength=1.4)
    caption = "The prior predictive of Beta(2, 2), beside the counts of a coin known to be fair."
    page.figure(figure, caption)
    page.text(f"""
        The exact probability of all heads or all tails is {2 * exact[0]:.1%} under this prior,
        against {2 * fair[0]:.1%} for a fair coin. That is believable for a bent coin. For a coin
        fresh from the mint it would be absurd, and we would choose a much narrower prior.
    """)
    return alpha, beta, simulated


def conjugacy(page: pp.Page, n: int, k: int, alpha: int, beta: int) -> tuple[Distribution, float]:
    page.section("From the prior to the posterior")
    page.text(r"""
        Bayes' theorem holds for densities too. We multiply the likelihood of $k$ heads in $n$
        tosses by the Beta prior, and leave out every factor that does not contain $\theta$:
        $$p(\theta \mid y) \propto \theta^k (1 - \theta)^{n - k} \cdot
        \theta^{\alpha - 1} (1 - \theta)^{\beta - 1}$$
        Powers of the same number combine by adding their exponents:
        $$p(\theta \mid y) \propto \theta^{\alpha + k - 1} (1 - \theta)^{\beta + n - k - 1}$$
        This has the shape of a Beta density. Only one constant can make its area 1, so it is that
        Beta density. With the sign $\sim$ for "is distributed as",
        $$\theta \mid y \sim \mathrm{Beta}(\alpha + k,\; \beta + n - k)$$
        To update the prior, we add the heads to $\alpha$ and the tails to $\beta$. The evidence is
        the integral of the likelihood times the prior, with the prior's constant put back. That
        integral is another Beta function:
        $$p(y) = \frac{B(\alpha + k,\; \beta + n - k)}{B(\alpha, \beta)}$$
    """)
    page.definition(
        "conjugate prior",
        """A **conjugate prior** for a likelihood is a prior whose posterior belongs to the same
        family of distributions, so that updating only changes a few numbers. The Beta distribution
        is conjugate for the tosses of a coin.""",
    )
    with page.cell():
        a, b = alpha + k, beta + n - k
        posterior = stats.beta(a, b)
        evidence = special.beta(a, b) / special.beta(alpha, beta)
        print(f"posterior Beta({a}, {b}), evidence {evidence:.6f}")
    page.text("""
        Most models have no conjugate prior, and their evidence is an integral that cannot be done
        by hand. [Page 6](computing_posteriors.html) shows what to do then.
    """)
    return posterior, evidence


def toss_by_toss(page: pp.Page, y: np.ndarray, alpha: int, beta: int, quick: bool) -> None:
    page.section("One toss at a time")
    page.text(r"""
        We need not wait for all the data. The posterior after one toss can serve as the prior for
        the next. A head multiplies the curve by $\theta$, which moves it towards 1. A tail
        multiplies it by $1 - \theta$, which moves it towards 0. After each toss the curve is
        rescaled to an area of 1. Before each move of the slider, guess what the next toss will do.
    """)

    def after(count: int) -> tuple[int, int]:
        return alpha + y[:count].sum(), beta + count - y[:count].sum()

    def frame(count: int) -> Figure:
        figure, ax = style.figure(size=(7.6, 3.8))
        (a, b), name = after(count), "posterior" if count else "prior"
        if count:
            before = stats.beta.pdf(THETA, *after(count - 1))
            ax.plot(THETA, before, label="before this toss", **style.style("prior"))
        density = stats.beta.pdf(THETA, a, b)
        ax.plot(THETA, density, label=f"Beta({a}, {b})", **style.style(name))
        ax.fill_between(THETA, density, color=style.colour(name), alpha=0.12)
        title = " ".join("TH"[toss] for toss in y[:count]) or "No tosses yet"
        ax.set(title=title, xlabel="θ", ylabel="density", xlim=(0, 1), ylim=(0, 4))
        ax.legend(loc="upper left")
        return figure

    counts = [0, 1, len(y)] if quick else range(len(y) + 1)
    caption = "The tosses are H H T H H H T H T H. Each head adds 1 to α, and each tail 1 to β."
    page.slider("Tosses seen", ((count, frame(count)) for count in counts), caption)
    page.text("""
        The last curve is the one that we found in a single step. Multiplication can be done in any
        order, so the order of the tosses makes no difference to it.
    """)


def summaries(page: pp.Page, posterior: Distribution, prior: Distribution) -> dict[str, object]:
    page.section("Reading the posterior")
    page.text("""
        The posterior is the full answer, and any probability that we want is an area under it. To
        report it briefly, we usually give a range and a single value.
    """)
    page.definition(
        "credible interval",
        """A 95% **credible interval** is a range that contains the parameter with posterior
        probability 95%. This course uses the central one, which leaves 2.5% on each side.""",
    )
    page.definition(
        "mode",
        """A **mode** of a distribution is a value at which its density has a peak. If there are
        several peaks, *the* mode is the position of the highest.""",
    )
    page.definition(
        "maximum a posteriori (MAP)",
        r"""The **maximum a posteriori (MAP)** estimate is the mode of the posterior,
        $\arg\max_\theta p(y \mid \theta)\, p(\theta)$. The Latin means "from what comes after",
        here after the data. It does not need the evidence, which is the same for every
        $\theta$.""",
    )
    page.text("""
        In SciPy, `cdf(x)` is the area below `x`, and `ppf(q)` is the value that has the area `q`
        below it. The density is `pdf`, and we find its peak by minimising its negative.
    """)
    with page.cell():
        favours_heads = 1 - posterior.cdf(0.5)
        lower, upper = posterior.ppf([0.025, 0.975])
        peak = optimize.minimize_scalar(
            lambda theta: -posterior.pdf(theta),
            bounds=(0, 1),
        )
        print(f"P(theta > 0.5) = {favours_heads:.3f}")
        print(f"95% interval {lower:.3f} to {upper:.3f}, MAP {peak.x:.3f}")
    figure, ax = style.figure()
    inside, colour = np.linspace(lower, upper, 200), style.colour("posterior")
    ax.plot(THETA, prior.pdf(THETA), label="prior", **style.style("prior"))
    ax.plot(THETA, posterior.pdf(THETA), label="posterior", **style.style("posterior"))
    label = f"95%: {lower:.2f} to {upper:.2f}"
    ax.fill_between(inside, posterior.pdf(inside), color=colour, alpha=0.15, label=label)
    ax.axvline(peak.x, label=f"MAP {peak.x:.2f}", **style.style("map"))
    ax.set(xlabel="θ", ylabel="density", xlim=(0, 1), ylim=(0, 4))
    ax.legend(loc="upper left", handlelength=1.5)
    page.figure(figure, "The posterior after 7 heads in 10, from a Beta(2, 2) prior.", cover=True)
    page.text(f"""
        The coin favours heads with probability {favours_heads:.0%}. The likelihood alone could not
        have told us that. The MAP, {peak.x:.2f}, lies between the prior's mode at 0.5 and the MLE
        at 0.7. [Page 5](coin.html) derives a formula for it.

        A credible interval makes a different claim from the confidence intervals of
        [page 3](mle_properties.html). There the 95% was the success rate of a rule over repeated
        data sets. Here it is the probability that θ lies in this very interval, given these tosses.
        That is a more direct statement, but it depends on the prior that we chose.
    """)
    return {"favours_heads": favours_heads, "interval": [lower, upper], "map": peak.x}


def in_pymc(
    page: pp.Page, y: np.ndarray, alpha: int, beta: int, posterior: Distribution, evidence: float
) -> dict[str, object]:
    page.section("The check in PyMC")
    page.text("""
        We can now say why PyMC wants a distribution for each parameter: that distribution is the
        prior. A PyMC model is the numerator of Bayes' theorem, and `compile_logp` returns a
        function for its logarithm. If we divide by our evidence, we should get the Beta density.
    """)
    with page.cell():
        with pm.Model() as model:
            theta = pm.Beta("theta", alpha, beta, default_transform=None)
            pm.Bernoulli("toss", p=theta, observed=y)

        log_numerator = model.compile_logp(mode="FAST_COMPILE")
        density = np.exp(log_numerator({"theta": 0.6})) / evidence
        print(f"PyMC {density:.4f}, by hand {posterior.pdf(0.6):.4f}")
    page.text("""
        The option `default_transform=None` keeps θ on its own scale, where PyMC would otherwise use
        one that [page 5](coin.html) explains, and `FAST_COMPILE` skips the translation into machine
        code. pointpost's lesson has the same model, and its reference estimators use exact
        formulas. For a posterior, the columns `lower` and `upper` hold the credible interval.
    """)
    with page.cell():
        lesson = pp.lesson("bernoulli", alpha=alpha, beta=beta)
        names = ["reference-map", "reference-posterior"]
        result = pp.compare(lesson, y, estimators=names)
        table = result.table.set_index("estimator")
        print(f"MAP {table.estimate['reference-map']:.3f}")
        ends = table.loc["reference-posterior", ["lower", "upper"]]
        print(f"95% interval {ends.lower:.3f} to {ends.upper:.3f}")
    return {"pymc_density": density, "table": table}


def exercises(
    page: pp.Page, posterior: Distribution, evidence: float, seed: int
) -> dict[str, float]:
    page.section("Exercises")
    page.exercise(
        r"""Show that under the flat prior $\mathrm{Beta}(1, 1)$, every count of heads from 0 to $n$
        has the same prior predictive probability. Where did this number appear on
        [page 1](likelihood.html)?""",
        r"""There are $\binom{n}{k}$ sequences with $k$ heads. Since $B(1, 1) = 1$, each has the
        evidence $B(k + 1, n - k + 1) = k!\, (n - k)! / (n + 1)!$. Multiplying by
        $\binom{n}{k} = n! / (k!\, (n - k)!)$ leaves $1 / (n + 1)$. For ten tosses this is 1/11, or
        0.091, which was the area under the likelihood on [page 1](likelihood.html).""",
        "derive",
    )
    with page.solution() as code:
        rng = np.random.default_rng(seed)
        thetas = rng.beta(2, 2, size=200_000)
        kept = thetas[rng.binomial(10, thetas) == 7]
        print("kept ", np.quantile(kept, [0.025, 0.975]).round(2))
        print("exact", posterior.ppf([0.025, 0.975]).round(2))
    page.exercise(
        """Find the posterior without any algebra. Draw 200,000 values of θ from the prior, toss
        each of these coins ten times, and keep only those that gave 7 heads. Compare the central
        95% of the values that you kept with the credible interval.""",
        """A value is drawn in proportion to its prior, and kept in proportion to its likelihood. So
        the values that remain are draws from the posterior. The method is wasteful with more data,
        because hardly any simulation then matches what was seen.""",
        "code",
        code,
    )
    with page.solution() as code:
        fair_evidence = 0.5**10
        print(f"fair {fair_evidence:.6f}, bent {evidence:.6f}")
    page.exercise(
        """One model says that the coin is exactly fair. Another says that it is bent, with our
        Beta(2, 2) prior. Predict which gives our sequence of 7 heads and 3 tails the higher
        evidence, and then compute both.""",
        f"""The fair model wins narrowly, by a factor of {fair_evidence / evidence:.2f}. The bent
        model includes θ = 0.7, which fits better than 0.5. But the evidence is an average over the
        prior, and the bent model also includes many values that fit much worse. A more flexible
        model does not always have the higher evidence.""",
        "predict",
        code,
    )
    page.exercise(
        r"""A flat prior on an infinite range cannot have an area of 1, and is called *improper*.
        Put such priors on $\mu$ and $\sigma$ in the Normal model of [page 2](normal_mle.html), with
        the two measurements −1 and 1. The MLE exists. Does the posterior? You may use
        $\int e^{-\mu^2 / \sigma^2} d\mu = \sigma \sqrt{\pi}$.""",
        r"""The sum of squares is $2 + 2\mu^2$, so the likelihood is proportional to
        $\sigma^{-2} e^{-1 / \sigma^2} e^{-\mu^2 / \sigma^2}$. Integrating over $\mu$ leaves a
        multiple of $e^{-1 / \sigma^2} / \sigma$. For large $\sigma$ this behaves like $1 / \sigma$,
        whose integral is infinite. So the evidence is infinite, and there is no posterior, although
        the MLE is simply $\mu = 0$, $\sigma = 1$. A computer may still return numbers for such a
        model, but they mean nothing. Priors with an area of 1 avoid this trouble.""",
        "derive",
    )
    return {"kept": np.quantile(kept, [0.025, 0.975]), "fair_over_bent": fair_evidence / evidence}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - MacKay, *Information Theory, Inference, and Learning Algorithms* (2003), sections 2.3 and
          3.2, works through Bayes' theorem and the bent coin.
        - Deisenroth, Faisal and Ong, *Mathematics for Machine Learning* (2020), sections 6.3 and
          6.6.1, covers the theorem and conjugacy.
        - Murphy, *Probabilistic Machine Learning: An Introduction* (2022), section 4.6, has more
          conjugate priors, and credible intervals.
    """)


@pp.experiment("Bayes' rule", "How probable is each value of the parameter, given the data?")
def bayes_rule(page: pp.Page, seed: int, quick: bool) -> dict[str, object]:
    y, n, k, coins, shares = the_problem(page)
    facts = theorem(page, n, k, coins, shares)
    beta_prior(page)
    alpha, beta, facts["predictive"] = prior_predictive(page, n, seed)
    posterior, evidence = conjugacy(page, n, k, alpha, beta)
    toss_by_toss(page, y, alpha, beta, quick)
    facts |= summaries(page, posterior, stats.beta(alpha, beta))
    facts |= in_pymc(page, y, alpha, beta, posterior, evidence)
    facts |= exercises(page, posterior, evidence, seed)
    reading(page)
    lower, upper = facts["interval"]
    page.finding(f"""
        If we say beforehand how plausible each θ is, the likelihood turns that into probabilities
        that take the data into account. We start with a mild preference for a fair coin, and see
        {k} heads in {n}. Then θ lies between {lower:.2f} and {upper:.2f} with probability 95%, and
        its most plausible value is {facts["map"]:.2f}.
    """)
    return facts | {"evidence": evidence}


if __name__ == "__main__":
    bayes_rule.main()
