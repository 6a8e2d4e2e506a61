"""From ten tosses of a coin to the likelihood, its maximum, and a first PyMC model."""

from collections.abc import Callable
from math import comb

import numpy as np
import pandas as pd
import pymc as pm

import pointpost as pp

style = pp.style
THETA = np.linspace(0.001, 0.999, 999)


def the_problem(page: pp.Page) -> np.ndarray:
    page.section("Ten tosses of a bent coin")
    page.text("""
        A coin has been bent, so that it may no longer be fair. We toss it ten times, and get

        H H T H H H T H T H

        What is its probability of landing heads? Seven tosses of the ten were heads, so 0.7 is a
        natural guess. On this page we find the principle behind that guess. The same principle
        will serve later for problems in which no guess comes to mind.

        First we write the data as numbers, with 1 for heads and 0 for tails. Throughout the course
        the data are called $y$. They consist of $n$ rows $y_1, \\dots, y_n$, and here a row is one
        toss. The number of heads is $k$. The code is Python, and NumPy is its library for arrays of
        numbers.
    """)
    with page.cell():
        y = np.array([1, 1, 0, 1, 1, 1, 0, 1, 0, 1])
        n, k = len(y), int(y.sum())
        print(k, "heads in", n, "tosses")
    page.text("Data can tell us about the coin only if we assume something about how they arose.")
    page.definition(
        "model",
        """A **model** is a rule that gives a probability to every data set that we might have
        seen. It usually contains some unknown numbers, which we hope to learn from the data.""",
    )
    page.definition(
        "parameter",
        r"""A **parameter** is an unknown number in a model, such as a coin's probability of heads.
        We write $\theta$ (theta) for the parameter, or for the list of them if there are
        several.""",
    )
    page.text(r"""
        Our model says that a toss is heads with probability $\theta$, and tails with probability
        $1 - \theta$. This is called the Bernoulli distribution. One formula covers both cases:
        $$p(y_i \mid \theta) = \theta^{y_i} (1 - \theta)^{1 - y_i}$$
        Put $y_i = 1$ and then $y_i = 0$ to check it. The bar is read as "given", so the left side
        is the probability of $y_i$ for a given value of $\theta$. To get from one toss to all ten,
        we need one more assumption.
    """)
    page.definition(
        "i.i.d.",
        """Rows are **i.i.d.**, or independent and identically distributed, if they all have the
        same distribution and, for a given value of the parameter, no row tells us anything about
        another. The probability of all the rows is then the product of their probabilities.""",
    )
    page.text(r"""
        That is reasonable for a coin, which neither changes nor remembers. It would be wrong for
        rain on ten days in a row, since wet days come in spells. In the product, each head
        contributes a factor $\theta$ and each tail a factor $1 - \theta$:
        $$p(y \mid \theta) = \prod_{i=1}^n p(y_i \mid \theta) = \theta^k (1 - \theta)^{n - k}$$
    """)
    return y


def the_likelihood(page: pp.Page, n: int, k: int) -> Callable:
    page.section("The likelihood")
    page.text(r"""
        We know $y$, and we do not know $\theta$. So we try several values of $\theta$, and ask of
        each how probable it makes the tosses that we saw.
    """)
    with page.cell():

        def likelihood(theta):
            return theta**k * (1 - theta) ** (n - k)

        for theta in [0.3, 0.5, 0.7, 0.9]:
            print(f"theta = {theta}: {likelihood(theta):.5f}")
    page.definition(
        "likelihood",
        r"""The **likelihood** $L(\theta) = p(y \mid \theta)$ is the probability of the observed
        data, regarded as a function of the parameter while the data stay fixed. It is not a
        probability distribution for $\theta$.""",
    )
    page.text(f"""
        All four numbers are small, because there are {2**n:,} possible sequences of {n} tosses and
        ours is only one of them. What matters is how they compare. A coin with θ = 0.7 produces
        our sequence {likelihood(0.7) / likelihood(0.5):.1f} times as often as a fair coin does, and
        {likelihood(0.7) / likelihood(0.3):.0f} times as often as a coin with θ = 0.3. So the data
        count heavily against 0.3, but only mildly against a fair coin.
    """)
    return likelihood


def two_readings(page: pp.Page, likelihood: Callable, n: int, k: int) -> dict[str, float]:
    page.section("A likelihood is not a probability of θ")
    page.text(r"""
        Suppose that we had recorded only the number of heads. There are $\binom{n}{k}$ sequences
        with $k$ heads, each with the same probability, so
        $$P(k \mid \theta) = \binom{n}{k}\, \theta^k (1 - \theta)^{n - k}$$
        This is the binomial distribution, and it can be read in two ways. If we fix $\theta$ and
        let $k$ vary, it gives the probabilities of the possible counts. If we fix $k$ and let
        $\theta$ vary, it is a likelihood.
    """)
    best = k / n
    over_data = np.array([comb(n, j) * best**j * (1 - best) ** (n - j) for j in range(n + 1)])
    over_theta = comb(n, k) * likelihood(THETA)
    total, area = over_data.sum(), np.trapezoid(over_theta, THETA)

    figure, (bars, curve) = style.figure(1, 2, sharey=True)
    bars.bar(range(n + 1), over_data, color=style.colour("prior"))
    bars.plot(k, over_data[k], **style.marker("mle"))
    bars.set(title=f"Fix θ = {best}: sum {total:.0f}", xlabel="heads k", ylabel="P(k | θ)")
    curve.plot(THETA, over_theta, color=style.colour("likelihood"))
    curve.fill_between(THETA, over_theta, color=style.colour("likelihood"), alpha=0.15)
    curve.plot(best, over_data[k], **style.marker("mle"))
    curve.set(title=f"Fix k = {k}: area {area:.3f}", xlabel="θ")
    caption = f"One formula, read in two ways. Both squares mark the number {over_data[k]:.3f}."
    page.figure(figure, caption)
    page.text(rf"""
        One of the {n + 1} counts must happen, so the bars sum to 1. Nothing of the kind holds along
        θ, where the area is {area:.3f}. The likelihood says how well each θ explains the data. It
        does not say how probable each θ is. That question needs a further ingredient, which
        [page 4](bayes_rule.html) supplies.

        We now have two likelihoods, one for the sequence and one for the count. They differ by
        the factor $\binom{{{n}}}{{{k}}} = {comb(n, k)}$, which does not depend on θ. Such a factor
        changes the height of the curve, but it cancels from every ratio and cannot move the peak.
        We are therefore free to drop it.
    """)
    factors = {"the sequence": 1, "the count": comb(n, k), "scaled to 1": 1 / likelihood(best)}
    ratio, rows = likelihood(best) / likelihood(0.5), {}
    for name, factor in factors.items():
        heights = factor * likelihood(THETA)
        top = heights.max()
        rows[name] = [factor, top, THETA[heights.argmax()], top / (factor * likelihood(0.5))]
    columns = ["factor", "highest value", "reached at θ", f"L({best}) / L(0.5)"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    page.table(table, "One likelihood, multiplied by three positive constants.", digits=3)
    return {"total": total, "area": area, "ratio": ratio}


def logarithms(page: pp.Page, seed: int) -> dict[str, float]:
    page.section("Why we take logarithms")
    page.text("""
        A product of many probabilities is awkward to differentiate, and it soon becomes too small
        for a computer. To see this, we simulate 2,000 tosses of a coin with θ = 0.7, and multiply
        their probabilities together. The `seed` fixes the random numbers, so that a run can be
        repeated.
    """)
    with page.cell():
        rng = np.random.default_rng(seed)
        is_head = rng.random(2000) < 0.7
        each = np.where(is_head, 0.7, 0.3)  # each toss's probability
        print("product:    ", each.prod())
        print("sum of logs:", np.log(each).sum().round(1))
    product, logs = np.cumprod(each), np.cumsum(np.log(each))
    tosses, alive = np.arange(1, len(each) + 1), product > 0
    lost = tosses[~alive][0]
    page.text(rf"""
        A computer's usual numbers cannot hold anything positive much below $10^{{-323}}$.
        At toss {lost:,} of this run the product was rounded to exactly 0, which is called
        underflow. After that it is useless for comparing one θ with another. The logarithm solves
        both problems, because it turns a product into a sum. In this course, log is always the
        natural logarithm.
    """)
    figure, ax = style.figure(size=(7.6, 3.6))
    ax.plot(tosses, logs, label="sum of the logs", color=style.colour("data"))
    look = style.style("mle") | {"lw": 5, "alpha": 0.7}
    ax.plot(tosses[alive], np.log(product[alive]), label="log of the product", **look)
    ax.plot(lost, logs[lost - 1], "X", color="black", ms=11, label="the product becomes 0")
    ax.set(xlabel="tosses", ylabel="log of the probability")
    ax.legend()
    page.figure(figure, "The two calculations agree until the product underflows.")
    page.definition(
        "log-likelihood",
        r"""The **log-likelihood** $\ell(\theta) = \log L(\theta)$ is the natural logarithm of the
        likelihood of the whole sample. For i.i.d. rows it is the sum
        $\sum_i \log p(y_i \mid \theta)$. The logarithm is an increasing function, so $\ell$ and $L$
        are highest at the same $\theta$.""",
    )
    return {"lost": lost}


def the_maximum(page: pp.Page, n: int, k: int) -> dict[str, float]:
    page.section("Finding the maximum")
    page.text("If we must choose one θ, we choose the one that explains the data best.")
    page.definition(
        "argmax",
        r"""The **argmax** of a function is the input at which it is largest, whereas its maximum is
        the value that it has there. For $f(x) = 5 - (x - 2)^2$, the maximum is 5 and the argmax is
        2.""",
    )
    page.definition(
        "maximum likelihood estimate (MLE)",
        r"""The **maximum likelihood estimate (MLE)** is the value of the parameter that makes the
        observed data most probable: $\hat\theta = \arg\max_\theta \ell(\theta)$. The hat marks a
        value that was estimated from data.""",
    )
    page.text(r"""
        There is a recipe in four steps for finding it. We shall use it again and again. Suppose
        for now that we have seen both a head and a tail, so that $0 < k < n$.

        **Step 1. Write down the likelihood.**
        $$L(\theta) = \theta^k (1 - \theta)^{n - k}$$
        **Step 2. Take its logarithm.** The powers come down as factors:
        $$\ell(\theta) = k \log \theta + (n - k) \log(1 - \theta)$$
        **Step 3. Differentiate, and set the derivative to zero.** The minus sign comes from the
        chain rule, applied to $1 - \theta$:
        $$\ell'(\theta) = \frac{k}{\theta} - \frac{n - k}{1 - \theta} = 0$$
        Multiplying by $\theta (1 - \theta)$ gives $k (1 - \theta) - (n - k) \theta = 0$. The two
        terms in $k \theta$ cancel, which leaves $k - n \theta = 0$. So
        $$\hat\theta = \frac{k}{n}$$
        **Step 4. Check the curvature.** A derivative is zero at a minimum too, so we differentiate
        once more:
        $$\ell''(\theta) = -\frac{k}{\theta^2} - \frac{n - k}{(1 - \theta)^2}$$
        This is negative for every $\theta$ between 0 and 1. The curve bends downwards everywhere,
        so $k / n$ is a maximum and there is no other. The natural guess is the MLE.

        We can check the algebra by trying many values of $\theta$, and keeping the best.
    """)
    with page.cell():
        thetas = np.linspace(0.001, 0.999, 999)
        ell = k * np.log(thetas) + (n - k) * np.log(1 - thetas)
        theta_hat = thetas[ell.argmax()]
        print(f"argmax {theta_hat:.3f}, maximum {ell.max():.3f}")
    figure, ax = style.figure(size=(7.6, 3.6))
    ax.plot(thetas, ell, color=style.colour("mle"))
    for at, shift in [(0.3, -0.09), (theta_hat, 0), (0.92, -0.13)]:
        height, slope = np.interp(at, thetas, ell), k / at - (n - k) / (1 - at)
        step = np.array([-0.06, 0.06])
        ax.plot(at + step, height + slope * step, color="black", lw=1.4)
        ax.plot(at, height, "o", color="black", ms=4)
        label = f"slope {round(slope)}".replace("-", "−")
        ax.text(at + shift, height + (0.3 if slope > -1 else -0.6), label, ha="center")
    ax.set(xlabel="θ", ylabel="log-likelihood ℓ(θ)", xlim=(0, 1), ylim=(-14, -5))
    page.figure(figure, "The slope is positive below the MLE, zero at it, and negative above it.")
    page.definition(
        "estimator",
        """An **estimator** is a rule that turns any data set into a value for a parameter, such as
        "divide the heads by the tosses". The number that it gives for one particular data set is an
        estimate. The letters MLE are used for both.""",
    )
    return {"mle": theta_hat, "highest": ell.max()}


def in_pymc(page: pp.Page, y: np.ndarray) -> dict[str, float]:
    page.section("The same model in PyMC")
    page.text("""
        For most models, step 3 gives an equation that nobody can solve by hand. So we describe the
        model to a computer, and let it search for the maximum. PyMC is a Python library for writing
        models down. Here is the coin:
    """)
    with page.cell():  # noqa: SIM117
        with pm.Model() as model:
            theta = pm.Uniform("theta", 0, 1)
            pm.Bernoulli("toss", p=theta, observed=y)
    page.text("""
        Everything inside the `with pm.Model()` block becomes part of the model. The line with
        `pm.Uniform` declares a parameter called `theta`, which lies between 0 and 1. PyMC wants a
        distribution for each parameter, but the MLE uses only its range and ignores its shape. We
        shall find a use for the shape on [page 4](bayes_rule.html). The line with `pm.Bernoulli`
        says that each toss is heads with probability `theta`, and `observed=y` supplies the data.
        From that line, PyMC builds the log-likelihood.

        The library pointpost runs estimators on a PyMC model, and checks what they return. Its
        function `pp.compare` takes the model and a list of estimators. The first call takes some
        seconds, because the model is translated into machine code.
    """)
    with page.cell():
        result = pp.compare(model, estimators=["mle"])
        columns = ["estimator", "parameter", "estimate", "status"]
        print(result.table[columns].round(3))
        print(f"maximum {result.fits['mle'].log_likelihood:.3f}")
    page.text("""
        The search agrees with our algebra. The table is a `DataFrame` of the library pandas, with a
        row for each estimator and parameter. It also has columns `sd`, `lower` and `upper`, which
        say how precise the estimate is, and which [page 2](normal_mle.html) and
        [page 3](mle_properties.html) explain.

        Always read `status` before `estimate`. It is pointpost's verdict on the answer, and the
        column `reason` explains it in a sentence. These are the verdicts that you will meet:

        - `ok`: the answer passed every check.
        - `boundary`: the maximum lies at the edge of the parameter's range.
        - `no-maximum`: the likelihood has no highest point, so there is no estimate.
        - `not-unique`: many values are equally good, and this is one of them.
        - `not-converged`: the calculation did not reach an answer that can be trusted.
        - `not-applicable`: the estimator is not defined for this model.

        Common models are built into pointpost as *lessons*, which you ask for by name. For a
        lesson, the estimator `reference-mle` uses the textbook's formula and needs no search.
    """)
    with page.cell():
        built_in = pp.compare("bernoulli", y, estimators=["reference-mle"])
        print(built_in.table[columns])
    fit = result.fits["mle"]
    return {"searched": fit.estimate[0], "model": fit.log_likelihood}


def exercises(page: pp.Page) -> dict[str, object]:
    page.section("Exercises")
    page.exercise(
        r"""Suppose that you had decided to toss until you saw 3 tails, and that this took 10
        tosses. Write down the probability of needing exactly 10 tosses, as a function of $\theta$.
        Does the MLE differ from ours?""",
        rf"""The last toss was a tail. The other two tails can fall among the first nine tosses in
        $\binom{{9}}{{2}} = {comb(9, 2)}$ ways, so the likelihood is
        ${comb(9, 2)}\,\theta^7 (1 - \theta)^3$. This is our likelihood times a constant, and its
        MLE is 0.7 too. The rule for stopping has no effect on the estimate.""",
        "derive",
    )
    page.exercise(
        r"""The number of misprints on a page is often modelled by the Poisson distribution,
        $p(y_i \mid \theta) = \theta^{y_i} e^{-\theta} / y_i!$, with $\theta > 0$. Follow the four
        steps to find the MLE from $n$ i.i.d. pages, of which at least one has a misprint.""",
        r"""Write $S = \sum_i y_i$. The likelihood is $\theta^S e^{-n\theta}$, divided by factorials
        that do not depend on $\theta$ and can be dropped. So
        $\ell(\theta) = S \log \theta - n\theta$, and $\ell'(\theta) = S / \theta - n$. This is zero
        at $\hat\theta = S / n$, the mean count. It is the maximum, because
        $\ell''(\theta) = -S / \theta^2$ is negative everywhere.""",
        "derive",
    )
    with page.solution() as code:
        thetas = np.linspace(0.001, 0.999, 999)
        widths = []
        for k, n in [(7, 10), (70, 100)]:
            ell = k * np.log(thetas) + (n - k) * np.log(1 - thetas)
            good = thetas[ell > ell.max() - np.log(8)]
            widths.append(good[-1] - good[0])
            print(f"{k} of {n}: from {good[0]:.2f} to {good[-1]:.2f}")
    narrower = widths[0] / widths[1]
    page.exercise(
        """Find the values of θ whose likelihood is at least an eighth of the highest, for 7 heads
        in 10 and for 70 heads in 100. How much narrower does the range become?""",
        f"""Dividing the likelihood by 8 subtracts log 8 from the log-likelihood. Ten times the data
        makes the range {narrower:.1f} times narrower, which is close to √10 = {np.sqrt(10):.1f}.
        The next two pages explain this square root.""",
        "code",
        code,
    )
    with page.solution() as code:
        heads = [1, 1, 1]
        three = pp.compare("bernoulli", heads, estimators=["reference-mle"])
        print(three.table[["estimate", "status"]])
    page.exercise(
        """A coin lands heads three times in three. Predict the MLE and pointpost's verdict, and
        then run `pp.compare`. Which step of the recipe fails?""",
        r"""The log-likelihood is $3 \log \theta$. Its derivative $3 / \theta$ is never zero, so
        step 3 fails. The curve rises all the way to the edge at $\theta = 1$, and the verdict is
        `boundary`. The MLE claims that tails is impossible, which is rash after three tosses.
        [Page 5](coin.html) returns to this.""",
        "predict",
        code,
    )
    return {"narrower": narrower, "three_heads": three.fits["reference-mle"].status}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Deisenroth, Faisal and Ong, *Mathematics for Machine Learning* (2020), section 8.3.1,
          introduces maximum likelihood at the level of this page.
        - Murphy, *Probabilistic Machine Learning: An Introduction* (2022), section 4.2, applies the
          recipe to several models.
        - MacKay, *Information Theory, Inference, and Learning Algorithms* (2003), section 2.3,
          separates likelihood from probability.
    """)


@pp.experiment("Likelihood", "Which value of an unknown number explains the data best?")
def likelihood(page: pp.Page, seed: int, quick: bool) -> dict[str, object]:
    y = the_problem(page)
    n, k = len(y), int(y.sum())
    facts = two_readings(page, the_likelihood(page, n, k), n, k)
    facts |= logarithms(page, seed) | the_maximum(page, n, k) | in_pymc(page, y)
    facts |= exercises(page)
    reading(page)
    page.finding(f"""
        A coin lands heads {k} times in {n}. That result is most probable if its chance of heads, θ,
        is {facts["mle"]:.1f}, and is then {facts["ratio"]:.1f} times as probable as with a fair
        coin. The curve that compares the values of θ is called the likelihood. It does not give
        their probabilities: its area over θ is {facts["area"]:.3f}, and not 1.
    """)
    return facts


if __name__ == "__main__":
    likelihood.main()
