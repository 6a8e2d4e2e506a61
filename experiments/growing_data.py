"""The MLE, the MAP and the posterior meet as the data grows, and the close of the course."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import pointpost as pp

style = pp.style
# A network's weights are not identified, and random effects grow by groups.
LESSONS = [name for name in pp.lessons() if name not in ("network", "random-effects")]
QUICK_LESSONS = ["bernoulli", "normal", "exponential", "ridge"]
SIZES = [100, 1000, 10_000]
MODES = {"mle": "reference-mle", "map": "reference-map"}


def slope(values: pd.Series) -> float:
    """The power of n, which is the index."""
    return np.polyfit(np.log(values.index), np.log(values), 1)[0]


def the_problem(page: pp.Page, seed: int) -> tuple[np.ndarray, Callable]:
    page.section("Three answers, and more and more data")
    page.text(r"""
        A help desk records the waits between its calls, to estimate the rate $\theta$ at which
        calls arrive. One analyst reports the MLE, one the MAP, and one the whole posterior. After
        two calls they disagree. How many calls does it take before the choice no longer matters?

        The waits are exponential, as on [page 3](mle_properties.html). If $n$ of them add up to
        $T$, the likelihood is $\theta^n e^{-\theta T}$, and the MLE is $n / T$. For the prior we
        take the Gamma distribution of [page 7](which_point.html). Like PyMC, we now call its shape
        $\alpha$ and its rate $\beta$, so that its density is proportional to
        $\theta^{\alpha - 1} e^{-\beta \theta}$. Multiplying the two gives
        $$p(\theta \mid y) \propto \theta^{\alpha + n - 1}\, e^{-(\beta + T) \theta}$$
        So the prior is conjugate, and the posterior is Gamma($\alpha + n$, $\beta + T$). Its mode
        is $(\alpha + n - 1) / (\beta + T)$, its mean is $(\alpha + n) / (\beta + T)$, and its
        standard deviation is $\sqrt{\alpha + n} / (\beta + T)$. We use $\alpha = \beta = 2$, and
        simulate calls at a true rate of 1.5.
    """)
    with page.cell():
        rng = np.random.default_rng(seed)
        waits = rng.exponential(1 / 1.5, size=1000)

        def answers(n):
            T = waits[:n].sum()
            posterior = stats.gamma(2 + n, scale=1 / (2 + T))
            return n / T, (n + 1) / (2 + T), posterior

        print("    n    MLE    MAP   mean     sd")
        for n in (2, 20, 1000):
            mle, mode, posterior = answers(n)
            row = [mle, mode, posterior.mean(), posterior.std()]
            print(f"{n:5}", *(f"{value:6.3f}" for value in row))
    return waits, answers


def the_model(page: pp.Page, waits: np.ndarray, answers: Callable) -> float:
    page.text("""
        Here is the model in PyMC, for the first 20 waits. Its log density is the log of prior times
        likelihood, so it should differ from our log posterior by the same constant at every rate.
        That constant is the log of the evidence. PyMC stores a positive parameter by its logarithm,
        under the name `rate_log__`.
    """)
    with page.cell():
        with pm.Model() as model:
            rate = pm.Gamma("rate", alpha=2, beta=2)
            pm.Exponential("wait", rate, observed=waits[:20])

        logp = model.compile_logp(jacobian=False, mode="FAST_COMPILE")
        posterior, constants = answers(20)[2], []
        for theta in (0.5, 1.0, 2.0):
            theirs = logp({"rate_log__": np.log(theta)})
            constants.append(theirs - posterior.logpdf(theta))
        print(np.round(constants, 4))
    return np.ptp(constants)


def the_theorem(page: pp.Page, answers: Callable) -> dict[str, float]:
    page.section("The posterior turns Gaussian")
    page.text(r"""
        The three answers draw together, and the reason has nothing to do with waiting times. The
        log posterior is $\ell(\theta) + \log p(\theta)$, plus a constant. Expand $\ell$ around the
        MLE $\hat\theta$, where its slope is 0:
        $$\ell(\theta) \approx \ell(\hat\theta)
        + \frac{1}{2}\, \ell''(\hat\theta)\, (\theta - \hat\theta)^2$$
        The second derivative is a sum of $n$ terms, one for each row. Their average approaches
        $-I$, where $I$ is the Fisher information of one row, so that page 3's $I_n$ is $n I$. Hence
        $$\ell(\theta) \approx \ell(\hat\theta) - \frac{n I}{2}\, (\theta - \hat\theta)^2$$
        The likelihood is therefore negligible unless $\theta - \hat\theta$ is of the size
        $1 / \sqrt{n}$. Across so narrow a range, what we have left out fades away:

        - The next term of the expansion is about $n (\theta - \hat\theta)^3$, which is of the size
          $1 / \sqrt{n}$.
        - The log prior does not grow with $n$. It changes by its slope times
          $\theta - \hat\theta$, which is also of the size $1 / \sqrt{n}$.

        Only the quadratic term remains, and it is the log density of a Gaussian.
    """)
    page.definition(
        "Bernstein–von Mises theorem",
        r"""The **Bernstein–von Mises theorem** says that, as the number $n$ of i.i.d. rows grows,
        the posterior approaches a Gaussian centred on the MLE, with the variance $1 / (n I)$, where
        $I$ is the Fisher information of one row. It needs a smooth, correct and identifiable model
        with a fixed number of parameters, a true value that is not on the edge of their range, and
        a prior that is continuous and positive there.""",
    )
    page.text(r"""
        For the waits, $\ell'' = -n / \theta^2$, so the Gaussian has the mean $\hat\theta$ and the
        standard deviation $\hat\theta / \sqrt{n}$. The prior appears in neither.
    """)
    figure, axes = style.figure(1, 3, size=(8.8, 3.6))
    gaps = {}
    for ax, n in zip(axes, [2, 20, 1000], strict=True):
        mle, mode, exact = answers(n)
        limit = stats.norm(mle, mle / np.sqrt(n))
        ends = [*exact.ppf([5e-4, 0.9995]), *limit.ppf([0.005, 0.995])]
        x = np.linspace(min(ends), max(ends), 300)
        ax.plot(x, exact.pdf(x), label="posterior", **style.style("posterior"))
        ax.plot(x, limit.pdf(x), label="Gaussian", **style.style("laplace"))
        for name, value in [("mle", mle), ("map", mode)]:
            ax.axvline(value, label=style.label(name), lw=1.5, **style.style(name))
        ax.set(title=f"n = {n:,}", xlabel="rate", yticks=[], ylim=(0, None))
        gaps[n] = np.abs(exact.cdf(x) - limit.cdf(x)).max()
    axes[0].set(ylabel="density")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    caption = f"""Each panel has its own scale. The probability below a given rate differs between
        the curves by up to {gaps[2]:.2f} with 2 waits, and {gaps[1000]:.2f} with 1,000."""
    page.figure(figure, caption)
    page.text("""
        Compare this with the asymptotic normality of page 3. That result describes how the MLE
        varies from one data set to another. This one describes our uncertainty about θ, given one
        data set. The two Gaussians have the same width, so with enough data a Wald interval and a
        credible interval coincide.
    """)
    return {"gap_few": gaps[2], "gap_many": gaps[1000]}


def how_soon(page: pp.Page, seed: int, quick: bool) -> dict[str, Any]:
    page.section("How much data is enough?")
    page.text("""
        The theorem does not say how large $n$ must be, and one data set may be lucky. `pp.converge`
        simulates many data sets, and at each size asks the three questions of
        [page 7](which_point.html). Is the MAP enough as an estimate? Is it enough, with its
        curvature, for the uncertainty? Is it enough for prediction? The table gives the share of
        the data sets for which the answer is yes.
    """)
    count = 10 if quick else 60
    with page.cell():
        study = pp.converge(
            pp.lesson("exponential", alpha=2, beta=2),
            truth={"rate": 1.5},
            estimators=["map", "laplace", "reference-posterior"],
            sizes=[2, 5, 20, 100],
            replicates=count,
            posterior_replicates=count,
            seed=seed,
            jobs=1,
        )
        print(study.finding.shares.round(2))
    page.text(f"""
        pointpost calls a size enough when every share, there and beyond, is at least nine in ten.
        Among the sizes that we tried, that holds from n = {study.finding.from_n}. This number
        belongs to this model and prior. More parameters, or a stronger prior, need more data.

        The uncertainty passes even with two waits, although the Gaussian for n = 2 above was poor.
        That is because the Laplace approximation takes the prior into account, and is fitted to the
        logarithm of the rate, whose posterior is much less skewed.
    """)
    return {"from_n": study.finding.from_n, "shares": study.finding.shares}


def measure(name: str, seed: int, quick: bool) -> pd.DataFrame:
    """One lesson's errors and gaps at each size, each a median over parameters and data sets."""
    count = 8 if "mixture" in name else 25 if quick else 40
    options = {"sizes": SIZES, "replicates": count, "seed": seed, "jobs": 1}
    table = pp.converge(name, estimators=MODES, **options).table
    sound = table[table["status"] == "ok"].set_index(["estimator", "n", "replicate", "parameter"])
    mle, mode = sound.loc["mle"], sound.loc["map"]
    unit = mle["sd"].loc[SIZES[-1]].groupby("parameter").median() * np.sqrt(SIZES[-1])
    gaps = {"error": mle["estimate"] - mle["truth"], "gap": mode["estimate"] - mle["estimate"]}
    found = {name: gap.abs().div(unit, level="parameter") for name, gap in gaps.items()}
    found = {name: gap.groupby("n").median() for name, gap in found.items()}
    found["coverage"] = mle["truth"].between(mle["lower"], mle["upper"]).groupby("n").mean()
    return pd.DataFrame(found).assign(failed=(table["status"] != "ok").groupby(table["n"]).mean())


def two_speeds(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    page.section("Two speeds")
    lessons = QUICK_LESSONS if quick else LESSONS
    page.text(r"""
        The MLE misses the truth by about one standard error, $1 / \sqrt{n I}$. How far is the MAP
        from the MLE? At the MAP, the slope of the log posterior is 0. Write $g$ for the slope of
        the log prior near $\hat\theta$, and take the slope of $\ell$ from the quadratic above:
        $$-n I\, (\hat\theta_{\text{MAP}} - \hat\theta) + g \approx 0$$
        $$\hat\theta_{\text{MAP}} - \hat\theta \approx \frac{g}{n I}$$
        So the error falls like $1 / \sqrt{n}$, but the gap between the estimators falls like $1/n$.
        On logarithmic axes these are straight lines, with the slopes −½ and −1.
    """)
    page.text(f"We test this by running `pp.converge` on {len(lessons)} of pointpost's lessons.")
    found = {name: measure(name, seed, quick) for name in lessons}
    table = pd.DataFrame(
        {
            "slope of the error": slope(each["error"]),
            "slope of the gap": slope(each["gap"]),
            "coverage": each["coverage"][SIZES[-1]],
        }
        for each in found.values()
    ).set_axis(lessons)
    middle = dict(zip(["error", "gap", "coverage"], table.median(), strict=True))
    figure, axes = style.figure(1, 2, size=(8.6, 4.2), sharey=True)
    panels = {"error": ("MLE to truth", "mle", 0.5), "gap": ("MAP to MLE", "map", 1)}
    for ax, (column, (title, look, power)) in zip(axes, panels.items(), strict=True):
        for each in found.values():
            ax.loglog(each[column], color=style.colour(look), alpha=0.55, lw=1.5)
        guide = 2 * max(each[column].iloc[0] for each in found.values())
        label = "1/n" if power == 1 else "1/√n"
        ax.plot(SIZES, guide * (SIZES[0] / np.array(SIZES)) ** power, "k--", lw=1.5, label=label)
        ax.set(title=f"{title}: slope −{-middle[column]:.2f}", xlabel="n")
        ax.legend()
    axes[0].set(ylabel="median distance")
    caption = r"""Each line is one model, and each title has the median slope. To put the models on
        one scale, a parameter's distance is divided by its standard error times $\sqrt{n}$."""
    page.figure(figure, caption, cover=True)
    failed = np.mean([each["failed"].mean() for each in found.values()])
    caption = f"""Each model's slopes, and the coverage of its Wald intervals at n = {SIZES[-1]:,}.
        Both are rough, being from few data sets. Only `ok` fits count: {1 - failed:.1%} of all."""
    page.table(table.round(2), caption, folded=True)
    page.text("""
        The estimators agree with each other long before they agree with the truth. But we have met
        models that break the theorem's conditions. The weights of the network on
        [page 14](network.html) are not identifiable. A hierarchy gains an unknown with every new
        group, so more groups do not mend the joint mode of [page 16](pooling.html). And a true
        spread of 0, which [page 17](when_the_mode_misleads.html) could not rule out, is on the edge
        of its range.
    """)
    powers = {"error_power": middle["error"], "gap_power": middle["gap"]}
    return powers | {"models": len(lessons), "coverage": middle["coverage"]}


def coverage_of_wald(page: pp.Page) -> dict[str, float]:
    page.section("Can the intervals be trusted?")
    page.text(r"""
        With little data, we should test an interval before we trust it. One test is the coverage of
        page 3: fix the truth, and ask how often the interval contains it. The Wald interval relies
        on the MLE's asymptotic normality, so it may fail when $n$ is small. For a coin we can
        compute its coverage exactly, by adding up the probabilities of those numbers of heads $k$
        whose interval contains $\theta$.
    """)
    with page.cell():

        def coverage(n, theta=0.9):
            k = np.arange(n + 1)
            error = np.sqrt(k / n * (1 - k / n) / n)
            holds = np.abs(k / n - theta) <= 1.96 * error
            return stats.binom.pmf(k, n, theta)[holds].sum()

        for n in (5, 20, 1000):
            print(f"{n:4} tosses: {coverage(n):.1%}")
    figure, ax = style.figure(size=(7.6, 3.4))
    sizes = np.unique(np.geomspace(5, 1000, 250).round().astype(int))
    ax.plot(sizes, [coverage(n) for n in sizes], lw=1.5, color=style.colour("mle"))
    ax.axhline(0.95, lw=1.2, label="95%", **style.style("truth"))
    ax.set(xscale="log", xlabel="tosses", ylabel="coverage")
    ax.legend(loc="lower right")
    caption = "It is jagged because the number of heads is a whole number."
    page.figure(figure, f"The exact coverage of the 95% Wald interval, for θ = 0.9. {caption}")
    page.text(f"""
        Five tosses of this coin are all heads {0.9**5:.0%} of the time. The standard error is then
        0, and the interval is the single point 1, which misses the truth.
    """)
    return {"covers_few": coverage(5), "covers_many": coverage(1000)}


def calibration(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    page.text(r"""
        A posterior makes a different promise, which holds at every $n$. Draw a true $\theta$ from
        the prior, and then data from that $\theta$. Among all the times that these data arise, the
        true values are distributed as $p(\theta \mid y)$, for that is what Bayes' theorem says. So
        the truth behaves like one more draw from the posterior. If we sort it among 99 such draws,
        it is equally likely to take each of the 100 places.
    """)
    page.definition(
        "calibration",
        """A method of computing posteriors has **calibration** if, when the truth is drawn from the
        prior and the data from the model, the truth's rank among the posterior's draws is uniformly
        distributed. Its 95% credible intervals then contain the truth 95% of the time, on average
        over the prior.""",
    )
    page.text("""
        `pp.calibrate` runs this test. We give it a hard case, with a single wait and a very skewed
        prior, and test both the exact posterior and the Laplace approximation of
        [page 6](computing_posteriors.html).
    """)
    count = 300 if quick else 1500
    with page.cell():
        check = pp.calibrate(
            pp.lesson("exponential", alpha=0.3, beta=1),
            n=1,
            estimators=["reference-posterior", "laplace"],
            replicates=count,
            seed=seed,
            jobs=1,
        )
        for row in check.summary.itertuples():
            print(f"{row.estimator}: p = {row.p_value:.2g}")
    figure, axes = style.figure(1, 2, size=(8.6, 3.2), sharey=True)
    panels = {"reference-posterior": ("Exact", "posterior"), "laplace": ("Laplace", "laplace")}
    for ax, (name, (title, look)) in zip(axes, panels.items(), strict=True):
        ranks = check.table.loc[check.table["estimator"] == name, "rank"]
        ax.hist(ranks, np.arange(0, 101, 10), color=style.colour(look), rwidth=0.92)
        ax.axhline(count / 10, lw=1.2, **style.style("truth"))
        ax.set(title=title, xlabel="draws below the truth")
    axes[0].set(ylabel="data sets")
    page.figure(
        figure, f"Ranks in {count:,} data sets. Uniform ranks would follow the dashed line."
    )
    page.text("""
        The printed $p$ measures how often uniform ranks would look at least this uneven by chance,
        so a tiny value is evidence of a fault. Under the Laplace approximation, the truth is too
        often below nearly all the draws. The posterior of the log rate has a long tail towards
        small rates, which a Gaussian cuts off.

        Calibration tests the computation. It cannot tell you whether the model and the prior suit
        your real data, since it simulates from them.
    """)
    p_value = check.summary.set_index("estimator")["p_value"]
    return {"posterior_p": p_value["reference-posterior"], "laplace_p": p_value["laplace"]}


def closing(page: pp.Page) -> None:
    page.section("So, is the MAP enough?")
    page.text("""
        The course began with one formula, the likelihood. Its peak is the MLE. Multiplying it by a
        prior moves the peak to the MAP, and keeping the whole product gives the posterior. Least
        squares, ridge regression, the lasso, EM and the training of a network all turned out to be
        searches for one of those peaks.

        A peak, with its curvature, is enough when the posterior is close to one narrow Gaussian.
        This page has shown why that is usual when there are many rows for each parameter. We have
        also seen when to expect otherwise:

        - **Few rows.** The posterior is skewed, and the plug-in is too sure
          ([page 5](coin.html), [page 7](which_point.html)).
        - **Many weights, or predictions far from the data.** Many parameter values fit, and they
          predict different things ([page 9](overfitting.html), [page 13](logistic.html),
          [page 14](network.html)).
        - **Several peaks, or a ridge.** The answer depends on where the search began
          ([page 10](gaussian_mixture.html), [page 11](two_coins.html)).
        - **A hierarchy.** The highest density may be where there is almost no probability
          ([page 16](pooling.html), [page 17](when_the_mode_misleads.html)).

        For a problem of your own, write the model in PyMC, and simulate from its prior to see that
        it makes sense. Give it to `pp.compare`, and read the verdicts before the numbers. Decide
        whether you need an estimate, its uncertainty or a prediction, since the MAP may be enough
        for one and not for another. Finally, test the predictions on rows that the model has not
        seen. As [page 15](bayes_classifier.html) showed, no estimator repairs a wrong model.
    """)


def exercises(page: pp.Page, seed: int) -> dict[str, float]:
    page.section("Exercises")
    page.exercise(
        r"""Find the mode shift of the posterior Gamma($\alpha + n$, $\beta + T$): the distance from
        its mode to its mean, in standard deviations. With $\alpha = 2$, from which $n$ is it at
        most 0.25? Compare with the study's column `estimate`.""",
        r"""The mean exceeds the mode by $1 / (\beta + T)$. Dividing by the standard deviation gives
        $1 / \sqrt{\alpha + n}$, which is at most 0.25 from $n = 14$. It does not depend on the
        waits, which is why the share jumps from 0 to 1 between the sizes 5 and 20.""",
        "derive",
    )
    with page.solution() as code:
        rng = np.random.default_rng(seed)
        truth = rng.gamma(2, 1 / 2, size=20_000)
        wait = rng.exponential(1 / truth)
        posterior = stats.gamma(2 + 1, scale=1 / (2 + wait))
        lower, upper = posterior.interval(0.95)
        held = np.mean((lower < truth) & (truth < upper))
        print(f"{held:.1%}")
    page.exercise(
        """Check calibration by hand. Draw 20,000 rates from the Gamma(2, 2) prior, and one wait for
        each. How often does the 95% credible interval contain its rate?""",
        """It does so 95% of the time, up to Monte Carlo error, even with a single wait. For one
        fixed rate far out in the prior's tail, the share would be much lower.""",
        "code",
        code,
    )
    with page.solution() as code:
        for n in (100, 10_000, 1_000_000):
            mode = (0.9 * n + 999) / (n + 1998)
            error = np.sqrt(0.9 * 0.1 / n)
            gap = (0.9 - mode) / error
            print(f"{n:9,}: MAP {mode:.3f}, {gap:4.1f} errors away")
    page.exercise(
        """Nine tosses in ten are heads, but the prior is Beta(1000, 1000). Predict whether 10,000
        tosses bring the MAP within one standard error of the MLE. Do a million?""",
        """Neither does. The prior is worth about 2,000 tosses, and the gap falls like $1/n$ only
        once the data outweigh it. Meanwhile the standard error shrinks too. The theorem holds, but
        a confident and wrong prior makes it very slow to take effect.""",
        "predict",
        code,
    )
    return {"held": held, "stubborn_gap": gap}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Gelman and others, *Bayesian Data Analysis* (third edition, 2013), chapter 4, for large
          samples and the cases in which the theorem fails. It is also a good book to read next.
        - van der Vaart, *Asymptotic Statistics* (1998), section 10.2, for the theorem's proof.
        - Brown, Cai and DasGupta, "Interval estimation for a binomial proportion", *Statistical
          Science* 16 (2001), for the jagged coverage.
        - Talts, Betancourt, Simpson, Vehtari and Gelman, "Validating Bayesian inference algorithms
          with simulation-based calibration" (2018), arXiv:1804.06788.
    """)


@pp.experiment("As the data grows", "When do the MLE, the MAP and the posterior agree?")
def growing_data(page: pp.Page, seed: int, quick: bool) -> dict[str, Any]:
    waits, answers = the_problem(page, seed)
    facts = {"mismatch": the_model(page, waits, answers)} | the_theorem(page, answers)
    facts |= how_soon(page, seed, quick) | two_speeds(page, seed, quick)
    facts |= coverage_of_wald(page) | calibration(page, seed, quick)
    closing(page)
    facts |= exercises(page, seed)
    reading(page)
    page.finding(f"""
        Across {facts["models"]} models, the MLE's error typically falls like
        $n^{{{facts["error_power"]:.2f}}}$, and the gap between MAP and MLE like
        $n^{{{facts["gap_power"]:.2f}}}$. So the estimators agree with each other long before they
        agree with the truth. With little data, beware: after five tosses of a biased coin, a 95%
        Wald interval contains the truth only {facts["covers_few"]:.0%} of the time.
    """)
    return facts


if __name__ == "__main__":
    growing_data.main()
