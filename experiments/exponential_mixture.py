"""EM for two kinds of waiting time: its steps, its accuracy and its speed."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats
from scipy.special import expit

import pointpost as pp

style = pp.style
NAMES = {"weight[0]": "slow share", "rate[0]": "slow rate", "rate[1]": "fast rate"}
STARTS = [
    *[(0.5, 0.2, 3.0), (0.5, 1.0, 2.0), (0.8, 0.3, 10.0), (0.2, 0.1, 1.0)],
    *[(0.5, 2.0, 8.0), (0.9, 1.0, 4.0), (0.1, 0.5, 2.0)],
]
CLOSE = 1e-3  # of log-likelihood still to gain
MOST_STEPS = 20_000


def the_problem(page: pp.Page, seed: int) -> np.ndarray:
    page.section("Slow calls and fast calls")
    page.text(r"""
        A help desk gets two kinds of call. Some are real faults, which take minutes, and the others
        are forgotten passwords, which take seconds. The telephone system logs only how long each
        call lasted. What share of the calls are slow, and how long does each kind take?

        We model each kind's duration by the exponential density $\lambda e^{-\lambda y}$ of
        [page 3](mle_properties.html), whose mean is $1 / \lambda$. A call is slow with the
        probability $\pi$, and then has the rate $\lambda_0$. Otherwise it has the larger rate
        $\lambda_1$. The kind is a latent variable, so the durations follow a mixture:
        $$p(y \mid \theta) = \pi \lambda_0 e^{-\lambda_0 y}
        + (1 - \pi) \lambda_1 e^{-\lambda_1 y}$$
        The parameters are $\theta = (\pi, \lambda_0, \lambda_1)$, and
        $\ell(\theta) = \sum_i \log p(y_i \mid \theta)$. The clusters of
        [page 10](gaussian_mixture.html) could be told apart by eye. These two cannot, since both
        densities are highest at zero. We simulate 2,000 calls, of which 40% are slow, with rates of
        0.5 and 5 a minute.
    """)
    with page.cell():
        rng = np.random.default_rng(seed)
        is_slow = rng.random(2000) < 0.4  # EM never sees this
        y = rng.exponential(1 / np.where(is_slow, 0.5, 5.0))
        print(f"mean {y.mean():.2f}, standard deviation {y.std():.2f}")
    page.text("""
        One exponential has a standard deviation equal to its mean. These calls vary much more than
        that, which is a first sign of a mixture.
    """)
    return y


def two_steps(page: pp.Page, y: np.ndarray) -> tuple[Callable, Callable, Callable, np.ndarray]:
    page.section("The two steps, derived")
    page.text(r"""
        **The E step** finds the responsibility $r_i$ of the slow kind for call $i$. By Bayes'
        theorem, it is the slow kind's part of the density:
        $$r_i = \frac{\pi \lambda_0 e^{-\lambda_0 y_i}}{p(y_i \mid \theta)}$$
        Its log odds are simpler. Dividing $r_i$ by $1 - r_i$ cancels the denominator, and leaves
        $$\log \frac{r_i}{1 - r_i} = \log \frac{\pi \lambda_0}{(1 - \pi) \lambda_1}
        + (\lambda_1 - \lambda_0)\, y_i$$
        So each further minute adds the same amount to the log odds that a call is slow. SciPy's
        `expit` turns log odds back into a probability, and never meets 0/0.

        **The M step** holds the $r_i$ fixed. It maximises the part of the ELBO that depends on
        $\theta$, which is the log density of each call and its kind, weighted by responsibility:
        $$Q = \sum_i r_i (\log \pi + \log \lambda_0 - \lambda_0 y_i)
        + \sum_i {(1 - r_i)} {(\log (1 - \pi) + \log \lambda_1 - \lambda_1 y_i)}$$
        Write $R = \sum_i r_i$ for the expected number of slow calls. The derivatives are
        $$\frac{\partial Q}{\partial \pi} = \frac{R}{\pi} - \frac{n - R}{1 - \pi}$$
        $$\frac{\partial Q}{\partial \lambda_0} = \frac{R}{\lambda_0} - \sum_i r_i\, y_i$$
        and likewise for $\lambda_1$. Setting each to zero gives
        $$\pi = \frac{R}{n}$$
        $$\lambda_0 = \frac{R}{\sum_i r_i\, y_i}$$
        $$\lambda_1 = \frac{n - R}{\sum_i (1 - r_i)\, y_i}$$
        Each derivative falls as its own parameter grows, and holds no other parameter, so this is
        the maximum. A rate is a number of calls divided by their total time, just as for one
        exponential. The only change is that each call counts in part for both kinds.
    """)
    with page.cell():

        def e_step(y, theta):
            pi, slow, fast = theta
            at_zero = np.log(pi * slow / ((1 - pi) * fast))
            return expit(at_zero + (fast - slow) * y)

        def em_step(y, theta):
            r = e_step(y, theta)
            slow = r.sum() / (r @ y)
            fast = (1 - r).sum() / ((1 - r) @ y)
            return np.array([r.mean(), slow, fast])

        def log_likelihood(y, theta):
            pi, slow, fast = theta
            first = pi * slow * np.exp(-slow * y)
            second = (1 - pi) * fast * np.exp(-fast * y)
            return np.log(first + second).sum()

        theta = np.array([0.5, 0.2, 3.0])
        for step in range(201):
            if step in (0, 1, 2, 5, 10, 20, 50, 200):
                height = log_likelihood(y, theta)
                print(f"step {step:3}: {theta.round(3)} {height:.3f}")
            theta = em_step(y, theta)
    pi, slow, fast = theta
    page.text(f"""
        Each line shows the slow share, the two rates and the log-likelihood. EM finds that
        {pi:.0%} of the calls are slow, with a mean of {1 / slow:.1f} minutes, and that the others
        have a mean of {60 / fast:.0f} seconds. The truth is 40%, 2 minutes and 12 seconds.
    """)
    return e_step, em_step, log_likelihood, theta


def the_fit(page: pp.Page, y: np.ndarray, theta: np.ndarray, e_step: Callable) -> None:
    (pi, slow, fast), t = theta, np.linspace(0, 6, 400)
    figure, (fit, shares) = style.figure(1, 2)
    counts, edges = np.histogram(y, np.linspace(0, 6, 31))
    density = counts / len(y) / np.diff(edges)
    fit.stairs(density, edges, fill=True, color=style.colour("prior"), alpha=0.3)
    parts = [pi * slow * np.exp(-slow * t), (1 - pi) * fast * np.exp(-fast * t)]
    fit.plot(t, sum(parts), color="black", label="mixture")
    r = e_step(t, theta)
    for j, (name, share) in enumerate({"slow": r, "fast": 1 - r}.items()):
        fit.plot(t, parts[j], "--", color=style.class_colour(j), label=name)
        shares.plot(t, share, color=style.class_colour(j), label=name)
    fit.set(title="The fit", xlabel="minutes", ylabel="density", yscale="log", ylim=(3e-3, 5))
    shares.set(title="Responsibilities", xlabel="minutes", ylabel="probability", xlim=(0, 3))
    fit.legend()
    shares.legend()
    caption = """On a log scale one exponential is a straight line, so the bend in the histogram
        shows that there are two. A long call is surely slow, but a short one may be of either
        kind."""
    page.figure(figure, caption)


def the_checks(page: pp.Page, y: np.ndarray, theta: np.ndarray) -> tuple[Any, dict]:
    page.section("The same model in PyMC and pointpost")
    page.text("""
        PyMC should give the same log-likelihood at our answer. Each rate gets the Gamma prior of
        [page 7](which_point.html), which plays no part until the exercises.
    """)
    with page.cell():
        with pm.Model() as model:
            pi = pm.Beta("pi", 2, 2)
            rate = pm.Gamma("rate", 2, 1, shape=2)
            kinds = pm.Exponential.dist(rate)
            pm.Mixture("y", [pi, 1 - pi], kinds, observed=y)

        at = {pi: theta[0], rate: theta[1:]}
        log_p = pm.logp(model["y"], y).sum()
        by_pymc = log_p.eval(at, mode="FAST_COMPILE")
        print(f"log-likelihood {by_pymc:.3f}")
    page.text("""
        pointpost's lesson should find the same estimates from its own starts. It adds their
        standard errors, in the column `sd`, which EM alone does not give.
    """)
    with page.cell():
        lesson = pp.lesson("exponential-mixture")
        result = pp.compare(lesson, y, estimators=["reference-mle"])
        print(result.table[["parameter", "estimate", "sd"]].round(3))
    table = result.table.set_index("parameter")
    labelled = theta[2] / np.sqrt(len(y) * (1 - theta[0]))
    page.text(f"""
        The missing labels have a price. With them, the fast rate's standard error would be the rate
        divided by the square root of the number of fast calls, or {labelled:.2f}. Without them it
        is {table["sd"]["rate[1]"]:.2f}.
    """)
    facts = {"by_pymc": float(by_pymc), "by_pointpost": table["estimate"][list(NAMES)].to_numpy()}
    return lesson, facts | {"price": table["sd"]["rate[1]"] / labelled}


def recovery(page: pp.Page, lesson: Any, seed: int, quick: bool) -> dict:
    page.section("More calls, better estimates")
    page.text("""
        Is the MLE still consistent without the labels? `pp.converge` simulates many data sets of
        each size from a truth that we choose, and fits every one.
    """)
    sizes, count = ([100, 1000, 10_000], 6) if quick else ([100, 300, 1000, 3000, 10_000], 40)
    with page.cell():
        truth = {"weight[0]": 0.4, "rate[0]": 0.5, "rate[1]": 5.0}
        study = pp.converge(
            lesson,
            truth=truth,
            sizes=sizes,
            replicates=count,
            estimators=["reference-mle"],
            seed=seed,
            jobs=1,
        )
        fits = study.table
        error = abs(fits["estimate"] / fits["truth"] - 1)
        errors = error.groupby(fits["n"]).median()
        for n, median in errors.items():
            print(f"{n:6} calls: median relative error {median:.1%}")
    figure, axes = style.figure(1, 3, size=(8.8, 3.3))
    for ax, (label, name) in zip(axes, NAMES.items(), strict=True):
        rows = fits[fits["parameter"] == label]
        ax.plot(rows["n"], rows["estimate"], **style.marker("mle") | {"markersize": 4}, alpha=0.3)
        ax.axhline(truth[label], lw=1.2, **style.style("truth"))
        ax.set(title=name, xscale="log", xlabel="calls", ylim=(0, 2.2 * truth[label]))
    caption = f"""The MLEs of {count} data sets at each size. The line is the truth. An estimate
        above 2.2 times the truth would be out of view."""
    page.figure(figure, caption)
    page.text(r"""
        The estimates close in on the truth. Their error falls roughly as $1 / \sqrt{n}$, so a
        hundred times as many calls make it about ten times smaller.
    """)
    return {"error_few": errors.iloc[0], "error_many": errors.iloc[-1], "most_calls": sizes[-1]}


def the_factor(page: pp.Page, lesson: Any, em_step: Callable) -> dict:
    page.section("Close rates make EM slow")
    page.text(r"""
        How many steps does EM need? One step is a function $M$ that takes $\theta$ to the next
        $\theta$, and it leaves the MLE where it is: $M(\hat\theta) = \hat\theta$. Near the MLE we
        can replace $M$ by its tangent:
        $$M(\theta) - \hat\theta \approx D\, (\theta - \hat\theta)$$
        Here $D$ is the matrix of the derivatives of $M$ at $\hat\theta$. So each step multiplies
        the error by $D$. After a while the error lies along the direction that shrinks most slowly,
        and each step multiplies it by the largest eigenvalue of $D$. Call that factor $f$. One more
        correct decimal takes $t$ steps, where $f^t = 1/10$, so $t = \log 10 / \log (1/f)$.

        Dempster, Laird and Rubin showed what $f$ means. With one parameter, it is
        $$f = 1 - \frac{\text{information without labels}}{\text{information with labels}}$$
        where information is minus the second derivative of the log-likelihood at its peak, like the
        Fisher information of page 3. So $f$ is the share of
        the information that went missing with the labels. With several parameters it is that share
        in the worst direction. The closer the two rates are, the less a duration says about its
        kind, and the nearer $f$ is to 1.

        We measure $f$ for three ratios of the rates. To keep the luck of a sample out of the
        comparison, these data are not random. They are *quantiles* of each exponential: values that
        divide its probability evenly.
    """)
    with page.cell():

        def evenly(n, rate):
            return stats.expon.ppf((np.arange(n) + 0.5) / n) / rate

        cases = {}
        for ratio in (10, 4, 2):
            calls = np.r_[evenly(800, 0.5), evenly(1200, 0.5 * ratio)]
            run = pp.compare(lesson, calls, estimators=["reference-mle"])
            estimate = run.table.set_index("parameter")["estimate"]
            top = estimate[["weight[0]", "rate[0]", "rate[1]"]].to_numpy()
            nudged = [em_step(calls, top + h) for h in 1e-6 * np.eye(3)]
            D = (nudged - em_step(calls, top)).T / 1e-6
            f = abs(np.linalg.eigvals(D)).max()
            t = np.log(10) / np.log(1 / f)
            print(f"1 : {ratio:2}  f = {f:.4f}, {t:.0f} steps a decimal")
            cases[ratio] = calls, top, f
    return cases


def speed(
    page: pp.Page, cases: dict, em_step: Callable, log_likelihood: Callable, quick: bool
) -> dict:
    def climb(calls: np.ndarray, theta: tuple, goal: float) -> tuple[np.ndarray, list]:
        """What is still to gain at each step until that is under CLOSE, and the slow shares."""
        gaps, shares = [goal - log_likelihood(calls, theta)], [theta[0]]
        while gaps[-1] > CLOSE and len(gaps) < MOST_STEPS:
            theta = em_step(calls, theta)
            gaps.append(goal - log_likelihood(calls, theta))
            shares.append(theta[0])
        return np.array(gaps), shares

    starts = STARTS[:3] if quick else STARTS
    figure, ax = style.figure()
    steps, runs = {}, {}
    for position, (ratio, (calls, top, _)) in enumerate(cases.items()):
        runs[ratio] = [climb(calls, start, log_likelihood(calls, top)) for start in starts]
        steps[ratio] = [len(gaps) - 1 for gaps, _ in runs[ratio]]
        for gaps, _ in runs[ratio]:
            (line,) = ax.plot(range(1, len(gaps)), gaps[1:], color=style.class_colour(position))
            line.set(linewidth=1.4)
        line.set(label=f"rates 1 : {ratio}")
    ax.set(xscale="log", yscale="log", xlabel="EM step", ylabel="log-likelihood still to gain")
    ax.set_ylim(bottom=CLOSE)
    ax.legend(loc="upper right")
    caption = f"EM from the same {len(starts)} starts, until less than {CLOSE} is left to gain."
    page.figure(figure, caption, cover=True)
    columns = {f"steps at 1:{ratio}": counts for ratio, counts in steps.items()}
    table = pd.DataFrame(columns, index=[str(start) for start in starts])
    page.table(table.rename_axis("start"), "A start is a slow share and two rates.", digits=5)
    lucky, *others = sorted(steps[10])
    page.text(f"""
        The start matters too. At 1 : 10, one start happens to leave almost no error in the slowest
        direction, and needs only {lucky} steps. The others need {others[0]} to {others[-1]}. So
        never judge a method's speed from one start. But the overlap matters far more: at 1 : 2,
        these starts need {min(steps[2]):,} to {max(steps[2]):,} steps.
    """)
    gaps, shares = runs[2][1]
    hasty = 1 + int(np.argmax(-np.diff(gaps) < CLOSE))
    best = cases[2][1][0]
    page.warning(f"""
        A small gain does not mean that EM has arrived. Many programs stop at the first step that
        gains less than some tolerance, such as {CLOSE}. At 1 : 2, from the start {starts[1]}, that
        rule stops after {hasty} steps with a slow share of {shares[hasty]:.2f}. The maximum has
        {best:.2f}. The likelihood is nearly flat between the two, so the data hardly determine the
        share: slow EM is also a warning of wide error bars.
    """)
    return {"steps": steps, "hasty": shares[hasty], "best": best}


def three_parts(page: pp.Page, y: np.ndarray) -> dict:
    page.exercise(
        r"""Give each rate the prior density proportional to
        $\lambda^{\alpha - 1} e^{-\beta \lambda}$, which is the Gamma distribution with the shape
        $\alpha$ and the rate $\beta$. Give $\pi$ a Beta(2, 2) prior.
         Derive EM for the MAP. Which step changes?""",
        r"""The E step is the posterior of the labels given $\theta$, so it does not change. The M
        step maximises $Q$ plus the log prior. For the slow rate, that adds
        $(\alpha - 1) \log \lambda_0 - \beta \lambda_0$, and the derivative becomes
        $(R + \alpha - 1) / \lambda_0 - \sum_i r_i\, y_i - \beta$. So
        $$\lambda_0 = \frac{R + \alpha - 1}{\sum_i r_i\, y_i + \beta}$$
        and likewise for $\lambda_1$. The prior acts as $\alpha - 1$ more calls that lasted $\beta$
        minutes in all. For the share, it adds $\log \pi + \log (1 - \pi)$, which gives
        $\pi = (R + 1) / (n + 2)$.""",
        "derive",
    )
    with page.solution() as code:
        few = y[:50]
        pi, rate = 0.5, np.array([0.2, 3.0])
        for _ in range(500):
            parts = [pi, 1 - pi] * rate * np.exp(-np.outer(few, rate))
            r = parts / parts.sum(axis=1, keepdims=True)
            pi = (r[:, 0].sum() + 1) / (len(few) + 2)
            rate = (r.sum(axis=0) + 1) / (few @ r + 1)
        print(f"slow share {pi:.3f}, rates {rate.round(3)}")
    page.exercise(
        r"""Code the steps of exercise 1 with $\alpha = 2$ and $\beta = 1$, which are the priors of
        our PyMC model. Run them on the first 50 calls.""",
        """Each sum of the M step gains one imagined call, and each total time one minute. What must
        now rise at every step is the log posterior. The log-likelihood alone may fall.""",
        "code",
        code,
    )
    with page.solution() as code:
        priors = pp.lesson("exponential-mixture", alpha=2, beta=1)
        both = ["reference-mle", "reference-map"]
        table = pp.compare(priors, y[:50], estimators=both).table
        print(table[["estimator", "parameter", "estimate"]].round(3))
    estimates = table.set_index(["estimator", "parameter"])["estimate"]
    page.exercise(
        "Check exercise 2 with pointpost's `reference-map`. How far is the MAP from the MLE?",
        f"""The MAP agrees with ours. In this run the prior moves the fast rate from
        {estimates["reference-mle", "rate[1]"]:.2f} to {estimates["reference-map", "rate[1]"]:.2f}.
        With all 2,000 calls, one imagined call would hardly be noticed.""",
        "check",
        code,
    )
    return {"map_error": abs(estimates["reference-map"][list(NAMES)] - [pi, *rate]).max()}


def exercises(page: pp.Page, y: np.ndarray, em_step: Callable) -> dict:
    page.section("Exercises")
    facts = three_parts(page, y)
    even = np.log(0.6 * 5 / (0.4 * 0.5)) / (5 - 0.5)
    page.exercise(
        "Under the true parameters, which duration is equally likely to be a slow or a fast call?",
        rf"""Set the log odds of the E step to zero:
        $$y = \frac{{1}}{{\lambda_1 - \lambda_0}}
        \log \frac{{(1 - \pi) \lambda_1}}{{\pi \lambda_0}}$$
        This is log(15) / 4.5 = {even:.3f} minutes, or {60 * even:.0f} seconds.""",
        "derive",
    )
    with page.solution() as code:
        pi, slow, fast = em_step(y, (0.9, 0.01, 40.0))
        mean = pi / slow + (1 - pi) / fast
        print(f"mixture {mean:.6f}, data {y.mean():.6f}")
    page.exercise(
        r"""Take one EM step from the absurd start (0.9, 0.01, 40). How near will the mixture's
        mean, $\pi / \lambda_0 + (1 - \pi) / \lambda_1$, then be to the mean of the data?""",
        r"""They are exactly equal, after any M step from any start. The M step gives
        $\pi / \lambda_0 = \sum_i r_i\, y_i / n$ and
        $(1 - \pi) / \lambda_1 = \sum_i (1 - r_i)\, y_i / n$, and these add up to the mean of the
        data. EM gets the mean right at once, and spends its other steps on how to divide it.""",
        "predict",
        code,
    )
    return facts | {"mean_error": abs(mean - y.mean())}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Dempster, Laird and Rubin, "Maximum likelihood from incomplete data via the EM algorithm",
          *Journal of the Royal Statistical Society B* 39 (1977), 1–38: section 3 derives the speed
          of EM, and section 4.3 treats mixtures.
        - Bishop, *Pattern Recognition and Machine Learning* (2006): sections 9.3 and 9.4 give EM
          for any latent variable, and for the MAP.
        - Varadhan and Roland, "Simple and globally convergent methods for accelerating the
          convergence of any EM algorithm", *Scandinavian Journal of Statistics* 35 (2008), 335–353,
          describe the method by which pointpost skips most of the slow steps.
    """)


@pp.experiment("A mixture of waiting times", "Can EM separate two rates, and how fast?")
def exponential_mixture(page: pp.Page, seed: int, quick: bool) -> dict:
    y = the_problem(page, seed)
    e_step, em_step, log_likelihood, theta = two_steps(page, y)
    the_fit(page, y, theta, e_step)
    lesson, facts = the_checks(page, y, theta)
    facts |= recovery(page, lesson, seed, quick)
    cases = the_factor(page, lesson, em_step)
    facts |= speed(page, cases, em_step, log_likelihood, quick) | exercises(page, y, em_step)
    reading(page)
    apart, close = facts["steps"][10], facts["steps"][2]
    page.finding(f"""
        From {facts["most_calls"]:,} unlabelled waiting times, EM recovers two rates and their
        shares with a median error of {facts["error_many"]:.1%}. Its speed depends on their overlap.
        From {len(apart)} starts, it needs {min(apart)} to {max(apart)} steps when one rate is ten
        times the other, and {min(close):,} to {max(close):,} when it is twice the other.
    """)
    return facts | {"y": y, "theta": theta, "case": cases[4]}


if __name__ == "__main__":
    exponential_mixture.main()
