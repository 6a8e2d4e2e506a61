"""The mean, the median and the mode answer three losses. Then: when is the MAP enough?"""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy import integrate, stats

import pointpost as pp

style = pp.style
RATE = "θ, calls an hour"
LOOKS = {
    "mode": style.style("map"),
    "median": {"color": style.class_colour(2), "linestyle": "dotted"},
    "mean": style.style("posterior"),
}
THRESHOLDS = {"Mode shift": 0.25, "Laplace gap": 0.1, "Plug-in loss": 0.01}

type Facts = dict[str, Any]


def the_problem(page: pp.Page) -> tuple:
    page.section("One number for the manager")
    page.text(r"""
        A new help line has waited 0.8, 2.1 and 0.4 hours for its first three calls. The manager
        asks for the rate of calls, and wants one number. Which one should we give?

        As on [page 3](mle_properties.html), we model the waits as exponential. Here we call the
        rate $\theta$, so each wait has the density $\theta e^{-\theta y}$. For $n$ waits with the
        total $T$, the likelihood is $\theta^n e^{-\theta T}$. A prior is convenient if it has the
        same form, a power times an exponential. The *Gamma distribution* with the shape $a$ and the
        rate $b$ has the density
        $$p(\theta) \propto \theta^{a - 1} e^{-b \theta} \qquad \theta > 0$$
        Its mean is $a / b$, and its standard deviation is $\sqrt{a} / b$. Setting the derivative of
        its logarithm, $(a - 1) / \theta - b$, to zero gives the mode $(a - 1) / b$.

        We take the prior $\mathrm{Gamma}(2, 1)$, which expects about two calls an hour but is far
        from sure. Multiplying it by the likelihood adds the exponents, so this prior is conjugate,
        and the posterior is a Gamma distribution with $a = 2 + n$ and $b = 1 + T$.
    """)
    page.definition(
        "posterior median",
        """The **posterior median** of a parameter is the value that has half of the posterior
        probability below it, and half above it.""",
    )
    with page.cell():
        waits = np.array([0.8, 2.1, 0.4])
        a, b = 2 + len(waits), 1 + waits.sum()
        posterior = stats.gamma(a, scale=1 / b)

        mode = (a - 1) / b
        print(f"mode (the MAP) {mode:.3f}")
        print(f"median         {posterior.median():.3f}")
        print(f"mean           {posterior.mean():.3f}")
    points = {"mode": mode, "median": posterior.median(), "mean": posterior.mean()}
    theta = np.linspace(0, 3.2, 300)
    figure, ax = style.figure(size=(7.6, 3.8))
    ax.fill_between(theta, posterior.pdf(theta), color=style.colour("posterior"), alpha=0.15, lw=0)
    for name, point in points.items():
        ax.plot([point] * 2, [0, posterior.pdf(point)], label=f"{name} {point:.2f}", **LOOKS[name])
    ax.set(xlabel=RATE, ylabel="posterior density", xlim=(0, 3.2), ylim=(0, None))
    ax.legend()
    caption = "The long tail of high rates puts the median above the mode, and the mean above both."
    page.figure(figure, caption, cover=True)
    return waits, a, b, mode, posterior, points


def three_losses(page: pp.Page) -> None:
    page.section("What does a mistake cost?")
    page.text("""
        All three numbers describe the same posterior, and probability alone cannot choose between
        them. We must also say what it costs to be wrong.
    """)
    page.definition(
        "loss function",
        r"""A **loss function** $L(c, \theta)$ is the cost of choosing $c$ when the truth is
        $\theta$. The choice may be an estimate, or any other decision. This $L$ is not the
        likelihood.""",
    )
    page.definition(
        "expected loss",
        r"""The **expected loss** of a choice $c$ is its loss averaged over the posterior,
        $R(c) = \int L(c, \theta)\, p(\theta \mid y)\, d\theta$. The best choice is the one with the
        smallest expected loss.""",
    )
    page.text(r"""
        **Squared loss leads to the mean.** Let $L = (c - \theta)^2$, so that an error twice as
        large costs four times as much. Call the posterior mean $\mu$, write
        $c - \theta = (c - \mu) + (\mu - \theta)$, and expand the square. With $E$ for an average
        over the posterior,
        $$R(c) = (c - \mu)^2 + 2 (c - \mu)\, E[\mu - \theta] + E[(\mu - \theta)^2]$$
        The middle term is zero, since $E[\theta] = \mu$. The last is the posterior's variance,
        which does not depend on $c$. So $R$ is smallest at $c = \mu$.

        **Absolute loss leads to the median.** Let $L = |c - \theta|$, so that cost is proportional
        to error. Raise $c$ by a tiny amount. The loss grows by that amount for every $\theta$ below
        $c$, and falls by that amount for every $\theta$ above it. Therefore
        $$\frac{dR}{dc} = P(\theta < c \mid y) - P(\theta > c \mid y)$$
        This is negative below the median and positive above it, so $R$ is smallest at the median.

        **All-or-nothing loss leads to the mode.** Let $L = 0$ if $c$ is within a small distance
        $\varepsilon$ of $\theta$, and $L = 1$ otherwise. Then $R$ is the probability of missing.
        The density hardly changes across so narrow a window, so
        $$R(c) \approx 1 - 2 \varepsilon\, p(c \mid y)$$
        This is smallest where the density is highest, which is the MAP.
    """)


def by_brute_force(page: pp.Page, posterior: Any, points: dict[str, float]) -> Facts:
    page.text("""
        We can check all three with the grid approximation of [page 6](computing_posteriors.html).
        Try every choice, in steps of 0.005, and average its loss over the grid. For the last loss,
        a choice within about 0.05 counts as a hit.
    """)
    with page.cell():
        theta = np.linspace(0, 6, 1201)
        mass = posterior.pdf(theta) / posterior.pdf(theta).sum()
        error = theta[:, None] - theta  # a row for each choice
        losses = {
            "squared": error**2,
            "absolute": np.abs(error),
            "all-or-nothing": np.abs(error) > 0.052,
        }
        best = {}
        for name, loss in losses.items():
            best[name] = theta[np.argmin(loss @ mass)]
            print(f"{name} loss: choose {best[name]:.3f}")
    figure, axes = style.figure(1, 3, size=(9.2, 3.2))
    shown = (theta >= 0.4) & (theta <= 1.8)
    for ax, (name, loss), point in zip(axes, losses.items(), reversed(points), strict=True):
        ax.plot(theta[shown], (loss @ mass)[shown], color=style.colour("data"))
        ax.axvline(points[point], **LOOKS[point])
        ax.text(points[point] + 0.04, 0.92, point, transform=ax.get_xaxis_transform())
        ax.set(title=name.capitalize(), xlabel="choice c", ylabel="expected loss")
    page.figure(figure, "Each expected loss is lowest at a different summary of the posterior.")
    page.text(r"""
        So the MAP is the best answer when a near miss is as bad as a wild one. Few real costs are
        like that. The MAP also depends on the coordinates, as [page 5](coin.html) showed, and so
        does the mean. The median does not: if half of the probability lies below $c$, then half of
        that of $\log \theta$ lies below $\log c$.

        Why use the MAP at all, then? It needs only a maximisation, while the mean and the median
        need integrals. The practical question is whether this cheap answer is close enough. That
        depends on what it is for, so pointpost asks three separate questions.
    """)
    return best


def as_an_estimate(page: pp.Page, mode: float, posterior: Any) -> float:
    page.section("Is the MAP enough as an estimate?")
    page.text("""
        A difference between two estimates matters only if it is large beside our uncertainty. So we
        measure it in units of that uncertainty.
    """)
    page.definition(
        "mode shift",
        """The **mode shift** is the distance from the MAP to the posterior mean, divided by the
        posterior's standard deviation. pointpost calls the MAP enough as an estimate when the shift
        is at most 0.25.""",
    )
    with page.cell():
        shift = abs(posterior.mean() - mode) / posterior.std()
        print(f"mode shift {shift:.3f}")
    page.text(rf"""
        The formula for squared loss gives the threshold a meaning. It says that reporting the MAP
        instead of the mean multiplies the expected loss by $1 + \text{{shift}}^2$. A shift of 0.25
        adds {0.25**2:.0%}. Ours adds {shift**2:.0%}, so the answer here is no.
    """)
    return shift


def for_the_uncertainty(page: pp.Page, a: int, b: float, posterior: Any) -> float:
    page.section("Is it enough for the uncertainty?")
    page.text(r"""
        A point says nothing about uncertainty, but a peak together with its curvature does: that is
        the Laplace approximation of page 6. To judge it we compare *distribution functions*. A
        distribution function gives, for each value $c$, the probability that $\theta \le c$.
    """)
    page.definition(
        "Laplace gap",
        """The **Laplace gap** is the largest difference between a parameter's posterior
        distribution function and that of its Laplace approximation. pointpost calls the mode with
        its curvature enough for the uncertainty when the gap is at most 0.1.""",
    )
    page.text(r"""
        A rate is positive, so the Gaussian is fitted to $u = \log \theta$. The Jacobian is
        $d\theta / du = \theta$, which turns $\theta^{a - 1} e^{-b \theta}$ into
        $\theta^a e^{-b \theta}$. So $u$ has the log density $a u - b e^u$, plus a constant.
        Its derivative, $a - b e^u$, is zero at $u = \log(a / b)$, and its second derivative there
        is $-a$. The Gaussian therefore has the mean $\log(a / b)$ and the variance $1 / a$.
        Its centre is the mode on the logarithmic scale, which is not the logarithm of our MAP.
    """)
    with page.cell():
        gaussian = stats.norm(np.log(a / b), a**-0.5)
        c = np.linspace(0.01, 3.2, 2000)
        gaps = np.abs(posterior.cdf(c) - gaussian.cdf(np.log(c)))
        print(f"Laplace gap {gaps.max():.3f}")
    page.text(f"""
        For any statement such as "the rate is below 1", the approximation's probability is wrong by
        at most {gaps.max():.3f}, so the answer here is yes. The two thresholds are equally strict:
        moving a Gaussian by 0.25 standard deviations changes its distribution function by up to
        {2 * stats.norm.cdf(0.125) - 1:.2f}.
    """)
    worst = c[gaps.argmax()]
    figure, ax = style.figure(size=(7.6, 3.6))
    ax.plot(c, posterior.cdf(c), label="posterior", **style.style("posterior"))
    ax.plot(c, gaussian.cdf(np.log(c)), label="Laplace", **style.style("laplace"))
    ends = [posterior.cdf(worst), gaussian.cdf(np.log(worst))]
    ax.plot([worst] * 2, ends, color="black", label=f"gap {gaps.max():.3f}", solid_capstyle="butt")
    ax.set(xlabel="c, calls an hour", ylabel="P(θ ≤ c)")
    ax.legend(loc="lower right")
    page.figure(figure, "The Laplace gap is the longest vertical line between the two curves.")
    return gaps.max()


def for_prediction(page: pp.Page, a: int, b: float, mode: float) -> float:
    page.section("Is it enough for prediction?")
    page.text(r"""
        Page 5 gave two ways to predict. For the next wait $t$, the plug-in is an exponential
        density whose rate is the MAP. The posterior predictive averages over all rates:
        $$p(t \mid y) = \int \theta e^{-\theta t}\, p(\theta \mid y)\, d\theta
        = \frac{a\, b^a}{(b + t)^{a + 1}}$$
    """)
    page.folded(
        "The integral",
        r"""With its constant, the Gamma density is $b^a \theta^{a - 1} e^{-b \theta} / (a - 1)!$
        for a whole number $a$. So we need
        $$\frac{b^a}{(a - 1)!} \int_0^\infty \theta^a e^{-(b + t) \theta}\, d\theta$$
        The integrand is a Gamma density with the shape $a + 1$ and the rate $b + t$, without its
        constant. A density integrates to 1, so the integral is one over that constant, which makes
        it $a! / (b + t)^{a + 1}$. Finally, $a! / (a - 1)! = a$.""",
    )
    page.text("""
        We score a prediction as we scored a parameter on [page 1](likelihood.html), by the
        logarithm of the probability or density that it gave to what then happened.
    """)
    page.definition(
        "nat",
        """A **nat** is the unit of a difference between natural logarithms of probabilities. A
        prediction that is worse by 0.01 nats gave about 1% less probability to what happened.""",
    )
    page.definition(
        "plug-in loss",
        """The **plug-in loss** is the log of the posterior predictive density minus the log of the
        plug-in's, averaged over a new row drawn from the posterior predictive. pointpost calls the
        MAP enough for prediction when this is at most 0.01 nats.""",
    )
    with page.cell():

        def predictive(t):
            return a * b**a / (b + t) ** (a + 1)

        def weighted_difference(t):
            log_plug_in = np.log(mode) - mode * t
            return predictive(t) * (np.log(predictive(t)) - log_plug_in)

        lost = integrate.quad(weighted_difference, 0, np.inf)[0]
        print(f"plug-in loss {lost:.3f} nats")

    t = np.linspace(0, 12, 200)
    figure, ax = style.figure(size=(7.6, 3.6))
    ax.plot(t, predictive(t), label="posterior predictive", **style.style("posterior"))
    ax.plot(t, mode * np.exp(-mode * t), label="plug-in", **style.style("map"))
    ax.set(xlabel="next wait t, hours", ylabel="density", yscale="log")
    ax.legend()
    page.figure(figure, "Two predictions of the next wait, on a logarithmic scale.")
    page.text(f"""
        The loss is {lost:.3f} nats, so the answer here is no. The two agree fairly well on short
        waits. But the plug-in forgets that the rate may be low, and a wait of over ten hours is
        {(b / (b + 10)) ** a / np.exp(-10 * mode):.0f} times as probable as it says.
    """)
    return lost


def by_pointpost(page: pp.Page, waits: np.ndarray, exact: list[float], seed: int) -> Facts:
    page.section("The three answers from pointpost")
    page.text("""
        Most posteriors have no formula, so pointpost estimates the three measures from draws. It
        needs only the PyMC model, where a Gamma's shape and rate are called `alpha` and `beta`. The
        answers are in the result's `finding`.
    """)
    with page.cell():
        with pm.Model() as model:
            rate = pm.Gamma("rate", alpha=2, beta=1)
            pm.Exponential("wait", rate, observed=waits)

        methods = ["map", "laplace", "nuts"]
        finding = pp.compare(model, estimators=methods, seed=seed).finding
        for question, answer in finding.answers.items():
            print(f"{question}: {answer}")
    measures = finding.measures.values()
    table = {
        "exact": exact,
        "pointpost": [each.value for each in measures],
        "its Monte Carlo error": [each.mcse for each in measures],
        "threshold": [each.threshold for each in measures],
    }
    page.table(
        pd.DataFrame(table, list(THRESHOLDS)).map("{:.3f}".format),
        "Our exact values beside this run's estimates, which are in `finding.measures`.",
    )
    page.text("""
        When a measure lies within three Monte Carlo errors of its threshold, pointpost draws more.
        If it is still that close, the answer is `undecided`. With several parameters, the first
        two measures are those of the worst one.
    """)
    page.warning("""
        "Enough" means that the full posterior would tell you nearly the same. It does not mean that
        the estimate is precise, or that the model is right. The thresholds are conventions, too. If
        your costs call for others, pass them, as in `thresholds={"plug_in_loss": 0.05}`.
    """)
    return {"answers": finding.answers, "measures": finding.measures}


def measures_after(n: int) -> list[float]:
    """The three exact measures after n waits. None depends on b, so that is set to 1."""
    a = n + 2
    c = stats.gamma.ppf(np.linspace(0.01, 0.99, 199), a)
    gap = np.abs(stats.gamma.cdf(c, a) - stats.norm.cdf(np.log(c / a) * a**0.5)).max()
    return [a**-0.5, gap, np.log(a / (a - 1)) - 1 / a]


def with_more_data(page: pp.Page) -> Facts:
    page.section("How much data is enough?")
    sizes = [*range(1, 21), 30, 50, 100, 200]
    table = pd.DataFrame(map(measures_after, sizes), sizes, list(THRESHOLDS))
    first = (table <= pd.Series(THRESHOLDS)).idxmax()
    figure, axes = style.figure(1, 3, size=(9.2, 3.2))
    for ax, (name, threshold) in zip(axes, THRESHOLDS.items(), strict=True):
        ax.plot(table[name], **style.style("map"))
        ax.axhline(threshold, color="black", lw=1)
        ax.axhspan(0, threshold, color=style.colour("prior"), alpha=0.15, lw=0)
        ax.set(
            title=name,
            xscale="log",
            xlabel="waits n",
            ylim=(0, 1.25 * max(threshold, table[name].max())),
        )
        ax.set_xticks([1, 10, 100], ["1", "10", "100"])
    page.figure(figure, "The exact measures. In the shaded zone, the MAP is enough.")
    page.text(f"""
        In this model the three measures depend on the number of waits, and not on their lengths.
        The Laplace gap is small enough from the start. The MAP becomes enough for prediction at
        {first["Plug-in loss"]} waits, and enough as an estimate at {first["Mode shift"]}. More data
        makes the posterior narrower and more symmetric, so the choice of a point matters less and
        less. Later pages meet models where it goes on mattering.
    """)
    return {"from_n": first.to_dict(), "curves_at_3": list(table.loc[3])}


def exercises(page: pp.Page, posterior: Any, seed: int) -> Facts:
    page.section("Exercises")
    page.exercise(
        r"""Show that the mode shift of a $\mathrm{Gamma}(a, b)$ posterior is $1 / \sqrt{a}$. Under
        our prior, how many waits bring it down to 0.25?""",
        r"""The mean minus the mode is $a / b - (a - 1) / b = 1 / b$. Dividing by the standard
        deviation $\sqrt{a} / b$ leaves $1 / \sqrt{a}$. This is 0.25 at $a = 16$, and $a = 2 + n$,
        so it takes 14 waits.""",
        "derive",
    )
    page.exercise(
        """Too few staff is worse than too many. Suppose that each unit by which we underestimate
        the rate costs 4, and each unit by which we overestimate it costs 1. Which point of the
        posterior is best now?""",
        r"""Argue as for the median. Raising $c$ adds to the loss at the rate 1 for every $\theta$
        below it, and takes from it at the rate 4 for every $\theta$ above it. With
        $F = P(\theta < c \mid y)$, the slope of $R$ is $F - 4 (1 - F)$, which is zero at
        $F = 0.8$. The best choice has 80% of the posterior below it.""",
        "derive",
    )
    with page.solution() as code:
        draws = posterior.rvs(10_000, random_state=seed)

        def expected_loss(c):
            too_low = np.maximum(draws - c, 0)
            too_high = np.maximum(c - draws, 0)
            return np.mean(4 * too_low + too_high)

        choice = min(np.arange(0.5, 2.5, 0.01), key=expected_loss)
        print(f"by Monte Carlo {choice:.2f}")
        print(f"exactly        {posterior.ppf(0.8):.2f}")

    page.exercise(
        """Check your last answer by Monte Carlo. Take 10,000 draws with `posterior.rvs`, and search
        for the choice with the smallest average loss over them.""",
        """The best choice is well above the mode, the median and the mean. We could not have
        found it from any one of them, but one set of draws serves for any loss.""",
        "code",
        code,
    )
    with page.solution() as code:
        coin = pp.lesson("bernoulli", alpha=1, beta=1)
        exactly = ["reference-map", "reference-posterior"]
        result = pp.compare(coin, [1, 0], estimators=exactly)
        shift = result.finding.measures["mode_shift"].value
        low, high = result.table.iloc[-1][["lower", "upper"]]
        print(f"mode shift {shift:.2f}")
        print(f"95% credible interval {low:.2f} to {high:.2f}")
    page.exercise(
        """A coin with a flat prior shows one head and one tail. Will pointpost call the MAP enough
        as an estimate, after only two tosses? Decide, and then try it.""",
        r"""Yes. The posterior is $\mathrm{Beta}(2, 2)$, which is symmetric, so its mode is its mean
        and the shift is 0. We still know very little about the coin, as the interval shows.""",
        "predict",
        code,
    )
    return {"cautious_choice": choice, "coin_shift": shift}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Murphy (2022), *Probabilistic Machine Learning: An Introduction*: section 5.1, on Bayesian
          decision theory.
        - Bishop (2006), *Pattern Recognition and Machine Learning*: section 1.5, and 1.5.5 for the
          losses that lead to the mean, the median and the mode.
        - MacKay (2003), *Information Theory, Inference, and Learning Algorithms*: chapter 36.
    """)


@pp.experiment("Which point?", "Mode, median or mean, and when is the MAP enough?")
def which_point(page: pp.Page, seed: int, quick: bool) -> Facts:
    waits, a, b, mode, posterior, points = the_problem(page)
    three_losses(page)
    facts = points | by_brute_force(page, posterior, points)
    exact = [
        as_an_estimate(page, mode, posterior),
        for_the_uncertainty(page, a, b, posterior),
        for_prediction(page, a, b, mode),
    ]
    facts |= by_pointpost(page, waits, exact, seed) | with_more_data(page)
    facts |= exercises(page, posterior, seed)
    reading(page)
    page.finding(f"""
        After three calls to a help line, the posterior of their rate has its mode at {mode:.2f} an
        hour, its median at {points["median"]:.2f} and its mean at {points["mean"]:.2f}. Each is the
        best answer under a different cost of being wrong. It takes {facts["from_n"]["Mode shift"]}
        calls to bring the mode within a quarter of a standard deviation of the mean.
    """)
    return facts | {"exact": exact}


if __name__ == "__main__":
    which_point.main()
