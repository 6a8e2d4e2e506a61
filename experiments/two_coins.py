"""Two coins and no labels: EM always gives an answer, even when the data hold none."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import pointpost as pp

style = pp.style
STARTS = [(0.6, 0.5), (0.9, 0.1), (0.3, 0.05), (0.1, 0.6), (0.75, 0.95)]


def show(
    page: pp.Page, paths: list[np.ndarray], post: np.ndarray, caption: str, ridge: float = 0
) -> None:
    """EM's paths over the likelihood, and coin A's posterior. `post` is a grid, (A, B)."""
    axis = (np.arange(len(post)) + 0.5) / len(post)
    figure, (plane, margin) = style.figure(1, 2, size=(8.6, 4.4))
    levels = np.linspace(0, 1, 11)
    plane.contourf(axis, axis, post.T / post.max(), levels, cmap="Oranges", alpha=0.75)
    for path in paths:
        plane.plot(*path.T, color="black", lw=1.4)
        plane.plot(*path[0], "o", color="black", markerfacecolor="white", ms=7)
        plane.plot(*path[-1], "s", color="black", ms=7)
    if ridge:
        plane.axline((ridge, 0), slope=-1, color="black", ls="--", lw=1.2)
    plane.set(title="Likelihood, and EM's paths", xlabel="θ of coin A", ylabel="θ of coin B")
    plane.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    margin.plot(axis, post.sum(axis=1) * len(post), label="posterior", **style.style("posterior"))
    margin.axhline(1, label="flat prior", **style.style("prior"))
    ends = [path[-1, 0] for path in paths]
    margin.plot(ends, [0] * len(ends), "s", color="black", clip_on=False, label="where EM ends")
    margin.set(title="Posterior of coin A", xlabel="θ of coin A", ylabel="density")
    margin.set(xlim=(0, 1), ylim=(0, 3))
    margin.legend(loc="upper left")
    caption += " Darker is more likely, and EM runs from each ring to a square."
    page.figure(figure, caption, cover=bool(ridge))


def the_problem(page: pp.Page) -> None:
    page.section("Which coin was tossed?")
    page.text(r"""
        A bag holds two bent coins, A and B, which land heads with the unknown probabilities
        $\theta_A$ and $\theta_B$. In each *trial*, someone takes one of them at random, tosses it
        $m = 10$ times, tells us the number of heads, and puts it back. Five trials give 5, 9, 8, 4
        and 7 heads. (The example is from Do and Batzoglou, 2008.) What are the two probabilities?

        Write $y_i$ for the heads in trial $i$. If we knew that a trial used a coin with the
        probability $\theta$, its count would be binomial:
        $$\mathrm{Bin}(y \mid \theta) = \binom{m}{y} \theta^y (1 - \theta)^{m - y}$$
        But the choice of coin is a latent variable. So each count comes from a mixture, as on
        [page 10](gaussian_mixture.html), this time with weights that we know to be a half:
        $$\ell(\theta_A, \theta_B) = \sum_i \log \left( \frac{\mathrm{Bin}(y_i \mid \theta_A)
        + \mathrm{Bin}(y_i \mid \theta_B)}{2} \right)$$
        The problem is small enough to run EM with a pocket calculator, and with only two parameters
        we can draw the whole likelihood.
    """)


def two_steps(page: pp.Page) -> tuple[np.ndarray, Callable, Callable]:
    page.section("The two steps, derived")
    page.text(r"""
        **The E step** finds the responsibility $r_i$ of coin A for trial $i$, by Bayes' theorem.
        Both coins have the prior probability ½, which cancels:
        $$r_i = \frac{\mathrm{Bin}(y_i \mid \theta_A)}
        {\mathrm{Bin}(y_i \mid \theta_A) + \mathrm{Bin}(y_i \mid \theta_B)}$$
        Coin B has the rest, $1 - r_i$.

        **The M step** holds the $r_i$ fixed and maximises the ELBO. The part of the ELBO that
        depends on the parameters is each coin's log probability, weighted by its responsibility:
        $$Q = \sum_i r_i \log \mathrm{Bin}(y_i \mid \theta_A)
        + \sum_i {(1 - r_i)} \log \mathrm{Bin}(y_i \mid \theta_B)$$
        Only the first sum holds $\theta_A$. Write $H = \sum_i r_i\, y_i$ for the heads that are
        credited to coin A, and $T = \sum_i r_i (m - y_i)$ for its tails. Taking the logarithm of
        the binomial turns that sum into
        $$H \log \theta_A + T \log (1 - \theta_A) + \text{constant}$$
        This is the log-likelihood of one coin from [page 1](likelihood.html), except that the
        counts need not be whole numbers. Its derivative is $H / \theta_A - T / (1 - \theta_A)$,
        which is zero at
        $$\theta_A = \frac{H}{H + T} = \frac{\sum_i r_i\, y_i}{m \sum_i r_i}$$
        The second derivative, $-H / \theta_A^2 - T / (1 - \theta_A)^2$, is negative, so this is the
        maximum. Coin B has the same formula, with $1 - r_i$ in place of $r_i$.
    """)
    with page.cell():

        def e_step(y, m, theta):
            a = stats.binom.pmf(y, m, theta[0])
            b = stats.binom.pmf(y, m, theta[1])
            return a / (a + b)

        def m_step(y, m, r):
            return [w @ y / (m * w.sum()) for w in (r, 1 - r)]

        def em(y, m, start, steps=50):
            path = [start]
            for _ in range(steps):
                path.append(m_step(y, m, e_step(y, m, path[-1])))
            return np.array(path)

        def log_likelihood(y, m, a, b):
            pmf = stats.binom.pmf
            rows = [(pmf(k, m, a) + pmf(k, m, b)) / 2 for k in y]
            return np.log(rows).sum(axis=0)

        y = np.array([5, 9, 8, 4, 7])
        path = em(y, 10, start=(0.6, 0.5))
        for step in (0, 1, 2, 5, 10, 50):
            height = log_likelihood(y, 10, *path[step])
            print(f"step {step:2}: {path[step].round(3)} {height:.3f}")
    r = e_step(y, 10, path[0])
    a, b = stats.binom.pmf(y[1], 10, path[0])
    page.text(f"""
        Each line shows the two coins and the log-likelihood. Let us follow the first step by hand.
        Nine heads have the probability {a:.4f} under a coin of 0.6, and {b:.4f} under a coin of
        0.5. So coin A's responsibility for that trial is {a:.4f} / {a + b:.4f} = {r[1]:.2f}. It is
        credited with this share of the trial's nine heads, and of its ten tosses.
    """)
    table = {"heads": y, "responsibility of A": r, "A's heads": r * y, "A's tosses": r * 10}
    page.table(pd.DataFrame(table).round(2), "The first E step.")
    page.text(f"""
        The M step adds up the last two columns, and gives coin A {r @ y:.2f} / {10 * r.sum():.2f} =
        {path[1, 0]:.3f}. What is left over gives coin B {(1 - r) @ y:.2f} /
        {10 * (1 - r).sum():.2f} = {path[1, 1]:.3f}. In the end the coins settle at
        {path[-1, 0]:.2f} and {path[-1, 1]:.2f}.
    """)
    return y, em, log_likelihood


def the_checks(page: pp.Page, y: np.ndarray, em: Callable) -> tuple[Callable, dict]:
    page.section("The same model in PyMC and pointpost")
    page.text("""
        In PyMC the model is a `pm.Mixture` of two binomials. Its log-likelihood at our answer
        should match the last line above.
    """)
    with page.cell():
        with pm.Model() as model:
            theta = pm.Beta("theta", 1, 1, shape=2)  # flat priors
            coins = pm.Binomial.dist(10, theta)
            pm.Mixture("y", [0.5, 0.5], coins, observed=y)

        answer = em(y, 10, start=(0.6, 0.5))[-1]
        log_p = pm.logp(model["y"], y).sum()
        by_pymc = log_p.eval({theta: answer}, mode="FAST_COMPILE")
        print(f"log-likelihood {by_pymc:.3f}")
    page.text("""
        pointpost's lesson runs EM from many starts, and then examines the curvature at the best
        end. It lists the coin with fewer heads first.
    """)
    with page.cell():

        def check(y, m):
            bag = pp.lesson("coin-mixture", trials=m, equal_weights=True)
            result = pp.compare(bag, y, estimators=["reference-mle"])
            return result.fits["reference-mle"]

        fit = check(y, 10)
        print(fit.status, fit.estimate.round(3))
    return check, {"answer": answer, "by_pymc": float(by_pymc), "by_pointpost": fit.estimate}


def ten_tosses(
    page: pp.Page, y: np.ndarray, em: Callable, log_likelihood: Callable
) -> tuple[Callable, list, dict]:
    page.section("Other starts, and the whole posterior")
    page.text("""
        EM only climbs, so we should try other starts. With two parameters we can also afford the
        grid approximation of [page 6](computing_posteriors.html). Under flat priors the posterior
        is the likelihood, scaled so that it adds up to 1.
    """)
    starts = STARTS
    with page.cell():

        def posterior(y, m):
            axis = (np.arange(205) + 0.5) / 205  # midpoints
            a, b = np.meshgrid(axis, axis, indexing="ij")
            post = np.exp(log_likelihood(y, m, a, b))
            return a, b, post / post.sum()

        paths = [em(y, 10, start) for start in starts]
        for path in paths:
            print(path[0], "ends at", path[-1].round(3))

        a, b, post = posterior(y, 10)
        close = post[abs(a - b) < 0.1].sum()
        print(f"P(the coins differ by under 0.1) = {close:.2f}")
    show(page, paths, post, "Ten tosses a trial.")
    low, high = np.quantile(np.minimum(a, b), [0.025, 0.975], weights=post, method="inverted_cdf")
    page.text(f"""
        The likelihood has two peaks, which are one answer with the names swapped. This is label
        switching, and the start decides only which coin is called A.

        But five trials are few, and the posterior is far wider than EM's three decimals suggest.
        The 95% credible interval for the coin with fewer heads runs from {low:.2f} to {high:.2f}.
        There is even a probability of {close:.2f} that the coins are within 0.1 of each
        other. That EM has stopped moving tells us where a peak is, and not how narrow it is.
    """)
    larger = [path[-1].max() for path in paths]
    return posterior, starts, {"disagreement": np.ptp(larger), "close": close}


def one_toss(
    page: pp.Page,
    starts: list,
    em: Callable,
    log_likelihood: Callable,
    posterior: Callable,
    check: Callable,
) -> dict:
    page.section("One toss a trial")
    page.text("""
        Now change the experiment, so that the chosen coin is tossed only once. Five trials give
        heads, tails, tails, heads, heads. The same code runs, and it converges from every start.
    """)
    with page.cell():
        single = np.array([1, 0, 0, 1, 1])
        paths = [em(single, 1, start) for start in starts]
        for path in paths:
            height = log_likelihood(single, 1, *path[-1])
            print(path[0], "ends at", path[-1].round(3), f"{height:.3f}")
        verdict = check(single, 1).status
        print("pointpost says", verdict)
    page.text(r"""
        Every start gives another answer, and all have the same log-likelihood. To see why, work out
        the probability of a head:
        $$s = \tfrac12 \theta_A + \tfrac12 \theta_B$$
        With $k$ heads in $n$ trials, the log-likelihood is $k \log s + (n - k) \log (1 - s)$. It
        depends on the coins only through $s$, and is highest when $s = k/n = 3/5$. So every pair
        with $\theta_A + \theta_B = 1.2$ is an MLE. Different parameters give exactly the same
        distribution of the data, and so the model lacks the identifiability of
        [page 3](mle_properties.html). Such a line of equal maxima is called a *ridge*, as on a
        hill. (It is not the ridge regression of page 8.)
    """)
    a, b, post = posterior(single, 1)
    caption = "One toss a trial. The likelihood has a ridge (dashed) in place of a peak."
    show(page, paths, post, caption, ridge=2 * single.mean())
    cov = np.cov([a.ravel(), b.ravel()], aweights=post.ravel(), bias=True)
    mean, correlation = (post * a).sum(), cov[0, 1] / cov[0, 0]
    page.text(f"""
        One run of EM would never reveal this. Several starts do, and so does pointpost's verdict,
        `{verdict}`, because the Hessian has no curvature along the ridge. The posterior shows it
        too. Coin A has a posterior mean of {mean:.2f} and a standard deviation of
        {np.sqrt(cov[0, 0]):.2f}, hardly less than the flat prior's {np.sqrt(1 / 12):.2f}. The two
        coins have a correlation of {correlation:.2f}: if one gives more heads, the other must give
        fewer.

        Why did ten tosses help? Tosses in one trial share a coin. If the coins differ, some trials
        have many heads and others few, so the counts spread more widely than one coin's would. A
        single toss has no room to show that.
    """)
    ends = np.array([path[-1] for path in paths])
    return {"ends": ends, "verdict": verdict, "mean": mean, "correlation": correlation}


def unknown_weights(page: pp.Page, y: np.ndarray) -> dict:
    page.exercise(
        r"""Suppose that coin A is picked with an unknown probability $\pi$, in place of a half.
        Write down the log-likelihood, and derive the E step and the M step.""",
        r"""Write $a_i = \mathrm{Bin}(y_i \mid \theta_A)$ and
        $b_i = \mathrm{Bin}(y_i \mid \theta_B)$. The log-likelihood is
        $\ell = \sum_i \log (\pi a_i + (1 - \pi) b_i)$. In the E step the priors no longer cancel:
        $$r_i = \frac{\pi a_i}{\pi a_i + (1 - \pi) b_i}$$
        The function $Q$ gains the terms $R \log \pi + (n - R) \log (1 - \pi)$, where
        $R = \sum_i r_i$. Their derivative $R / \pi - (n - R) / (1 - \pi)$ is zero at $\pi = R / n$,
        the average responsibility. The new terms hold neither $\theta_A$ nor $\theta_B$, so the
        formulas for those two stay as they were.""",
        "derive",
    )
    with page.solution() as code:
        pi, theta, heights = 0.5, np.array([0.6, 0.5]), []
        for _ in range(300):
            parts = stats.binom.pmf(y[:, None], 10, theta) * [pi, 1 - pi]
            heights.append(np.log(parts.sum(axis=1)).sum())
            r = parts / parts.sum(axis=1, keepdims=True)
            pi, theta = r[:, 0].mean(), y @ r / (10 * r.sum(axis=0))
        print(f"pi {pi:.3f}, coins {theta.round(3)}")
        print(f"log-likelihood {heights[-1]:.3f}")
        print("never falls:", np.diff(heights).min() > -1e-12)
    page.exercise(
        """Code the steps of exercise 1, and run them on the five trials of ten tosses. Record the
        log-likelihood at each step, and confirm that it never falls.""",
        f"""The estimate of π is {pi:.2f}, so the coins hardly move. A log-likelihood that falls by
        more than a rounding error always means a bug, which makes this the best test of any EM
        program.""",
        "code",
        code,
    )
    with page.solution() as code:
        bag = pp.lesson("coin-mixture", trials=10)
        result = pp.compare(bag, y, estimators=["reference-mle"])
        print(result.table[["parameter", "estimate", "sd"]].round(3))
    sd = result.table.set_index("parameter")["sd"]["weight[1]"]
    page.exercise(
        """Check your answer to exercise 2 with pointpost, whose lesson estimates the weights unless
        you set `equal_weights`. How well do five trials determine π?""",
        f"""The estimates agree, with coin A listed second. The standard error of its weight is
        {sd:.2f}, so five trials say almost nothing about π.""",
        "check",
        code,
    )
    ours = {"weight[1]": pi, "theta[1]": theta[0], "theta[0]": theta[1]}
    theirs = result.table.set_index("parameter")["estimate"]
    return {"free_error": max(abs(theirs[label] - value) for label, value in ours.items())}


def exercises(
    page: pp.Page, y: np.ndarray, em: Callable, log_likelihood: Callable, check: Callable
) -> dict:
    page.section("Exercises")
    facts = unknown_weights(page, y)
    with page.solution() as code:
        for start in [(0.5, 0.5), (0.501, 0.5)]:
            end = em(y, 10, start, steps=100)[-1]
            print(end.round(3), f"{log_likelihood(y, 10, *end):.3f}")
    page.exercise(
        """With ten tosses a trial and equal weights, start EM with both coins at 0.5. Where will it
        go? What if coin A starts at 0.501?""",
        f"""Equal coins make every responsibility ½. So both become the overall share of heads,
        {y.mean() / 10:.2f}, and never part. The gradient is zero there, but the point is a
        *saddle*: the likelihood falls if the coins move together, and rises if they move apart. The
        smallest difference grows at each step, and leads to a peak.""",
        "predict",
        code,
    )
    with page.solution() as code:
        many = np.tile([1, 0, 0, 1, 1], 10_000)
        verdict = check(many, 1).status
        print(verdict)
    page.exercise(
        "Would 50,000 single tosses, 60% of them heads, tell the two coins apart?",
        """No. The pairs (0.6, 0.6) and (0.9, 0.3) still give every toss the same probability. More
        data make the ridge thinner, but no shorter. Only a different experiment can help.""",
        "predict",
        code,
    )
    page.exercise(
        r"""Show that two tosses a trial are enough to identify the coins, apart from their names,
        when the weights are equal. Start from $s$, the probability of a head, and $t$, the
        probability of two heads in one trial.""",
        r"""We have $s = (\theta_A + \theta_B)/2$ and $t = (\theta_A^2 + \theta_B^2)/2$. Then
        $t - s^2 = (\theta_A - \theta_B)^2 / 4$, so the two coins are $s \pm \sqrt{t - s^2}$. The
        distribution of the data fixes $s$ and $t$, and therefore the pair of coins.""",
        "derive",
    )
    return facts | {"verdict_of_many": verdict, "saddle": em(y, 10, (0.5, 0.5))[-1]}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Do and Batzoglou, "What is the expectation maximization algorithm?", *Nature
          Biotechnology* 26 (2008), 897–899, is the source of the five trials.
        - Bishop, *Pattern Recognition and Machine Learning* (2006): section 9.3.3 extends these
          steps to rows of many different coins, the pixels of handwritten digits.
        - Murphy, *Probabilistic Machine Learning: An Introduction* (2022): section 8.7 treats EM as
          one of a family of methods that climb a bound.
    """)


@pp.experiment("Two coins", "If EM converges, has it found the answer?")
def two_coins(page: pp.Page, seed: int, quick: bool) -> dict:
    the_problem(page)
    y, em, log_likelihood = two_steps(page)
    check, facts = the_checks(page, y, em)
    posterior, starts, found = ten_tosses(page, y, em, log_likelihood)
    facts |= found | one_toss(page, starts, em, log_likelihood, posterior, check)
    facts |= exercises(page, y, em, log_likelihood, check)
    reading(page)
    (a, b), ends = facts["answer"], facts["ends"]
    page.finding(f"""
        Not always. One of two coins is picked unseen and tossed, and we want each coin's chance of
        heads. With one toss a pick, EM puts coin A anywhere from {ends[:, 0].min():.2f} to
        {ends[:, 0].max():.2f}, according to its start: the data fix only the sum of the two
        chances, {ends[0].sum():.1f}. With ten tosses a pick, all {len(starts)} starts lead to
        {a:.2f} and {b:.2f}.
    """)
    return facts


if __name__ == "__main__":
    two_coins.main()
