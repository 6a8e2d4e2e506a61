"""One formula, read as a probability of the data and as a likelihood of the parameter."""

from math import comb

import numpy as np
import pandas as pd

import pointpost as pp

style = pp.style
HEADS, TOSSES = 7, 10
BEST = HEADS / TOSSES
THETA = np.linspace(0.001, 0.999, 999)


def log_likelihood(heads: int, tosses: int = TOSSES) -> np.ndarray:
    """Of one particular sequence of tosses, at every THETA."""
    problem = pp.problem("bernoulli", [1] * heads + [0] * (tosses - heads))
    return problem.log_likelihood(pd.DataFrame({"theta": THETA}))


def two_readings(page: pp.Page) -> dict[str, float]:
    page.section("Two readings")
    page.text(r"""
        A coin lands heads with probability $\theta$. The chance of $k$ heads in $n$ tosses is
        $$P(k \mid \theta) = \binom{n}{k}\, \theta^k (1 - \theta)^{n - k}$$
        Before the tosses, fix $\theta$ and let $k$ vary: this is a **probability**. After them,
        $k$ is fixed and $\theta$ is what we do not know: the same formula is now the
        **likelihood** $L(\theta)$. Its highest point is the maximum likelihood estimate, or MLE.
    """)
    counts = np.arange(TOSSES + 1)
    chance = np.array([comb(TOSSES, k) * np.exp(log_likelihood(k)) for k in counts])  # (k, θ)
    over_data, over_theta = chance[:, np.abs(THETA - BEST).argmin()], chance[HEADS]
    total, area = over_data.sum(), np.trapezoid(over_theta, THETA)

    figure, (left, right) = style.figure(1, 2, sharey=True)
    left.bar(counts, over_data, color=style.colour("prior"))
    left.set(title=f"Fix θ = {BEST}: sum {total:.3f}", xlabel="heads k", ylabel="P(k | θ)")
    right.plot(THETA, over_theta, color=style.colour("likelihood"))
    right.fill_between(THETA, over_theta, color=style.colour("likelihood"), alpha=0.15)
    right.set(title=f"Fix k = {HEADS}: area {area:.3f}", xlabel="θ")
    left.plot(HEADS, over_data[HEADS], **style.marker("mle"))
    right.plot(BEST, over_data[HEADS], **style.marker("mle"))
    page.figure(figure, f"The two squares mark the same number, {over_data[HEADS]:.3f}.")
    page.text(f"""
        One of the {TOSSES + 1} counts must happen, so the bars sum to {total:.0f}. Nothing of the
        kind holds along θ, where the area is {area:.4f}, or 1/{1 / area:.0f}. A likelihood says
        how well each θ explains the data. To say how probable each θ is takes a prior.
    """)
    return {"total": total, "area": area}


def constants(page: pp.Page) -> dict[str, float]:
    page.section("Only ratios matter")
    page.text(r"""
        Here is the coin in PyMC. On this page we use its likelihood and ignore its prior. It
        scores one particular *sequence* of tosses, so it lacks the factor $\binom{n}{k}$.
    """)
    page.code(pp.problem("bernoulli").source)
    sequence, fair = np.exp(log_likelihood(HEADS)), np.abs(THETA - 0.5).argmin()
    factors = {
        "the sequence": 1,
        "the count": comb(TOSSES, HEADS),
        "scaled to peak at 1": 1 / sequence.max(),
    }
    rows = {}
    for name, factor in factors.items():
        curve = factor * sequence
        rows[name] = [factor, curve.max(), THETA[curve.argmax()], curve.max() / curve[fair]]
    columns = ["factor", "highest value", "reached at θ", f"L({BEST}) / L(0.5)"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    page.table(table, "One likelihood, times three positive constants.", digits=3)
    ratio = table.iloc[0, -1]
    page.text(f"""
        A positive factor that does not depend on θ changes the height and nothing else. Each
        version says that θ = {BEST} makes these tosses {ratio:.1f} times as probable as a fair
        coin does, which is weak evidence against fairness.
    """)
    return {"mle": table["reached at θ"].iloc[0], "ratio": ratio}


def underflow(page: pp.Page, seed: int) -> dict[str, float]:
    page.section("Why we take logs")
    page.text(r"""
        Independent tosses multiply. The logarithm turns that product into a sum, and since it
        is increasing, it leaves the maximum where it was:
        $$\ell(\theta) = \log L(\theta) = \sum_i \log p(y_i \mid \theta)$$
    """)
    problem = pp.problem("bernoulli", n=2000, truth={"theta": BEST}, seed=seed)
    each = np.where(problem.data["toss"] == 1, BEST, 1 - BEST)
    product, logs, n = np.cumprod(each), np.cumsum(np.log(each)), np.arange(1, len(each) + 1)
    lost = n[product == 0][0]

    figure, ax = style.figure()
    ax.plot(n, logs, label="sum of the logs", color=style.colour("map"))
    alive = product > 0
    ax.plot(
        n[alive], np.log(product[alive]), label="log of the product", lw=5, **style.style("mle")
    )
    ax.plot(lost, logs[lost - 1], "X", color="black", ms=11, label="the product becomes 0")
    ax.set(xlabel="tosses", ylabel=f"log-likelihood at θ = {BEST}")
    ax.legend()
    smallest = np.log10(np.finfo(float).smallest_subnormal)
    page.figure(figure, f"No positive 64-bit number lies much below $10^{{{smallest:.0f}}}$.")
    whole = problem.log_likelihood({"theta": BEST})
    page.text(f"""
        At toss {lost:,} the product rounds to exactly 0. So does that of a worse θ, and the two
        can no longer be compared. The sum goes on: after {len(each):,} tosses it is
        {logs[-1]:.2f}, and the PyMC model gives {whole:.2f}.
    """)
    return {"lost": lost, "sum_of_logs": logs[-1], "model": whole}


def exercises(page: pp.Page) -> None:
    page.section("Exercises")
    tails, sequence = TOSSES - HEADS, np.exp(log_likelihood(HEADS))
    ways = comb(TOSSES - 1, tails - 1)
    page.exercise(
        f"""A friend decided to toss until she had seen {tails} tails, and needed {TOSSES} tosses.
        Write down her likelihood. Does her MLE differ from ours?""",
        rf"""Her last toss was a tail, and the others can be ordered in {ways} ways. So her
        likelihood is ${ways}\,\theta^{HEADS}(1-\theta)^{tails}$: ours, times a constant. It peaks
        at {THETA[(ways * sequence).argmax()]:.1f} too. Her rule for stopping has dropped out.""",
    )
    larger = log_likelihood(10 * HEADS, 10 * TOSSES)
    few, many = (THETA[log > log.max() - np.log(8)] for log in (np.log(sequence), larger))
    page.exercise(
        f"""Which θ have at least an eighth of the highest likelihood? Guess how that range changes
        with {10 * HEADS} heads in {10 * TOSSES}, then compute it.""",
        f"""From {few[0]:.2f} to {few[-1]:.2f}, and then from {many[0]:.2f} to {many[-1]:.2f}.
        Ten times the data makes it {np.ptp(few) / np.ptp(many):.1f} times narrower, close to
        √10 = {np.sqrt(10):.1f}.""",
    )


@pp.experiment("Likelihood is not probability", "What does one formula say, read two ways?")
def likelihood(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    facts = two_readings(page) | constants(page) | underflow(page, seed)
    exercises(page)
    page.finding(f"""
        For {HEADS} heads in {TOSSES}, the formula sums to {facts["total"]:.0f} over the data, but
        its area over θ is {facts["area"]:.3f}. Only its ratios matter, and it peaks at
        θ = {facts["mle"]:.1f}. As a product it underflows at toss {facts["lost"]:,}; as a sum of
        logs it does not.
    """)
    return facts


if __name__ == "__main__":
    likelihood.main()
