"""The Normal log-likelihood as a hill: its slices, its gradient and its curvature."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

import pointpost as pp

style = pp.style
FIVE = [10, 20, 30, 40, 50]
MU, SIGMA, N = 5, 2, 100


def height(result: pp.Result, mu: ArrayLike, sigma: ArrayLike) -> np.ndarray:
    """The model's log-likelihood, for arrays of any shape."""
    mu, sigma = np.broadcast_arrays(mu, sigma)
    points = pd.DataFrame({"mu": mu.ravel(), "sigma": sigma.ravel()})
    return result.problem.log_likelihood(points).reshape(mu.shape)


def derivatives(result: pp.Result, mu: float, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """In (μ, σ). The model declares the variance, so the chain rule is needed."""
    gradient, hessian = map(np.array, result.problem.derivatives({"mu": mu, "sigma": sigma}))
    chain = np.array([1, 2 * sigma])
    return chain * gradient, np.outer(chain, chain) * hessian + np.diag([0, 2 * gradient[1]])


def five_numbers(page: pp.Page) -> dict[str, float]:
    page.section("Five numbers")
    page.text(r"""
        For $n$ independent Normal measurements, the log-likelihood is, up to a constant,
        $$\ell(\mu, \sigma) = -n \log \sigma - \frac{1}{2\sigma^2} \sum_i (y_i - \mu)^2$$
        Setting both derivatives to zero gives the MLE. Its variance divides by $n$, not $n - 1$:
        $$\hat\mu = \bar y \qquad \hat\sigma^2 = \frac{1}{n} \sum_i (y_i - \bar y)^2$$
        A computer needs neither formula. It can climb the likelihood of this model instead:
    """)
    result = pp.compare("normal", FIVE, estimators={"climbed": "mle", "formula": "reference-mle"})
    page.code(result.problem.source)
    table = result.table.pivot(index="parameter", columns="estimator", values="estimate")
    page.table(table, f"The MLE of {', '.join(map(str, FIVE))}, with the priors switched off.", 6)
    mu, variance, sigma = result.fits["climbed"].estimate
    mus, sigmas, top = np.linspace(5, 55, 300), np.linspace(3, 55, 300), height(result, mu, sigma)
    figure, (left, right) = style.figure(1, 2, sharey=True)
    left.plot(mus, np.exp(height(result, mus, sigma) - top), color=style.colour("mle"))
    right.plot(sigmas, np.exp(height(result, mu, sigmas) - top), color=style.colour("mle"))
    left.set(title="A bell along μ", xlabel=f"μ, at σ = {sigma:.2f}", ylabel="likelihood / highest")
    right.set(title="No bell along σ", xlabel=f"σ, at μ = {mu:.0f}")
    page.figure(figure, "Too small a σ is ruled out at once. Too large a σ fades only slowly.")
    return {"five_mu": mu, "five_variance": variance}


def hill(page: pp.Page, result: pp.Result) -> dict[str, float]:
    page.section("The hill")
    y, (mu, _, sigma) = result.problem.data["y"], result.fits["mle"].estimate
    page.text(rf"""
        Now take {N} draws from $N({MU}, {SIGMA}^2)$. At any point, the gradient points uphill:
        $$\frac{{\partial \ell}}{{\partial \mu}} = \frac{{n(\bar y - \mu)}}{{\sigma^2}}$$
        $$\frac{{\partial \ell}}{{\partial \sigma}} = \frac{{\sum_i (y_i - \mu)^2}}{{\sigma^3}} -
        \frac{{n}}{{\sigma}}$$
    """)
    mus, sigmas = np.linspace(3.5, 6.5, 121), np.linspace(1.2, 3.4, 121)
    figure, (left, right) = style.figure(1, 2, size=(8.6, 4))
    drop = height(result, mu, sigma) - height(result, *np.meshgrid(mus, sigmas))
    left.contourf(mus, sigmas, np.log1p(drop), levels=10, cmap="Oranges_r", alpha=0.6)
    for at in ((m, s) for m in mus[10::20] for s in sigmas[10::20]):
        slope = derivatives(result, *at)[0]
        left.quiver(*at, *slope / np.linalg.norm(slope), angles="xy", scale=14, width=0.006)
    left.plot(MU, SIGMA, **style.marker("truth"))
    left.plot(mu, sigma, **style.marker("mle"), markeredgecolor="white")
    left.set(title="Log-likelihood", xlabel="μ", ylabel="σ", aspect="equal")
    x = np.linspace(MU - 4 * SIGMA, MU + 4 * SIGMA, 200)
    right.hist(y, bins=14, density=True, color=style.colour("prior"), alpha=0.4)
    right.plot(x, stats.norm.pdf(x, MU, SIGMA), label="truth", **style.style("truth"))
    right.plot(x, stats.norm.pdf(x, mu, sigma), label="MLE", color=style.colour("mle"))
    right.set(title="The fitted density", xlabel="y", ylabel="density")
    right.legend(handlelength=1.4)
    caption = "Arrows give the gradient's direction. The square is the MLE, the star the truth."
    page.figure(figure, caption, cover=True)

    figure, (left, right) = style.figure(1, 2, sharey=True)
    left.plot(mus, height(result, mus, sigma), color=style.colour("mle"))
    left.plot(mu, height(result, mu, sigma), **style.marker("mle"))
    left.set(xlabel=f"μ, at σ = {sigma:.2f}", ylabel="log-likelihood")
    for held, name in [(mu, "mle"), (MU, "truth"), (MU + 1, "prior")]:
        right.plot(
            sigmas, height(result, held, sigmas), label=f"μ = {held:.2f}", **style.style(name)
        )
        peak = np.sqrt(np.mean((y - held) ** 2))
        right.plot(peak, height(result, held, peak), **style.marker(name))
    right.set(xlabel="σ")
    right.legend()
    page.figure(figure, "Slices through the hill. The peak along σ depends on where μ is held.")
    at_truth = np.sqrt(np.mean((y - MU) ** 2))
    page.warning(rf"""
        A slice along σ peaks at $\sqrt{{\hat\sigma^2 + (\bar y - \mu)^2}}$. That is the MLE,
        {sigma:.4f}, only when μ is held at *its* MLE. At the true μ it is {at_truth:.4f}.
    """)
    return {"mu": mu, "sigma": sigma, "peak_at_true_mu": at_truth}


def curvature(page: pp.Page, result: pp.Result) -> dict[str, float]:
    page.section("Is it a maximum?")
    page.text(r"""
        The gradient is zero at a summit, in a valley and on a pass. The eigenvalues of the
        Hessian, the matrix of second derivatives, give the curvature along each principal axis.
    """)
    x, y = np.meshgrid(*[np.linspace(-1, 1, 41)] * 2)
    figure, axes = style.figure(1, 3, size=(8.6, 3.3))
    shapes = {"Maximum": (-1, -1), "Minimum": (1, 1), "Saddle": (1, -1)}
    for ax, (name, (a, b)) in zip(axes, shapes.items(), strict=True):
        ax.contourf(x, y, a * x**2 + b * y**2, levels=np.linspace(-2, 2, 17), cmap="RdBu_r")
        ax.plot(0, 0, "o", color="black")
        label = f"eigenvalues {2 * a:+} and {2 * b:+}".replace("-", "−")
        ax.set(title=name, xlabel=label, xticks=[], yticks=[], aspect="equal")
    page.figure(figure, "The surfaces $\\pm x^2 \\pm y^2$. Red is above the centre, blue below.")
    page.text(r"""
        Eigenvalues of one sign are enough for an extremum, but are not needed. If some are zero
        and the rest agree, nothing is decided: $-x^2 - y^4$ has a maximum and $-x^2 + y^4$ a
        saddle, with the same Hessian.

        At the Normal MLE, in $(\mu, \sigma)$, it is
        $$H = -\frac{n}{\hat\sigma^2} \begin{pmatrix} 1 & 0 \\ 0 & 2 \end{pmatrix}$$
    """)
    mu, _, sigma = result.fits["mle"].estimate
    eigenvalues = np.linalg.eigvalsh(derivatives(result, mu, sigma)[1])[::-1]
    table = {
        "eigenvalue, from the model": eigenvalues,
        "from the formula": -N / sigma**2 * np.array([1, 2]),
        "standard error": (-eigenvalues) ** -0.5,
    }
    caption = "A sharper peak is a surer estimate: the standard error is 1/√(−eigenvalue)."
    page.table(pd.DataFrame(table, index=["along μ", "along σ"]), caption)
    return {"along_mu": eigenvalues[0], "along_sigma": eigenvalues[1]}


def exercises(page: pp.Page) -> None:
    page.section("Exercises")
    one = pp.compare("normal", FIVE[:1], estimators=["reference-mle"])
    heights = height(one, FIVE[0], [1, 1e-3, 1e-6])
    page.exercise(
        f"What is the MLE if the only measurement is {FIVE[0]}?",
        f"""There is none. With μ = {FIVE[0]} and σ = 1, 0.001 and 0.000001, the log-likelihood is
        {heights[0]:.1f}, {heights[1]:.1f} and {heights[2]:.1f}, and it rises for ever. The
        verdict on this fit is `{one.fits["reference-mle"].status}`.""",
    )
    two = pp.compare("normal", FIVE[:2], estimators=["reference-mle"])
    (mu, _, sigma), sigmas = two.fits["reference-mle"].estimate, np.geomspace(0.1, 1e9, 2001)
    over_mu = np.exp(height(two, mu, sigmas)) * sigmas * np.sqrt(np.pi)  # the bell's area
    areas = [np.trapezoid(over_mu[sigmas <= end], sigmas[sigmas <= end]) for end in (1e3, 1e6, 1e9)]
    page.exercise(
        f"""Two measurements, {FIVE[0]} and {FIVE[1]}, do have an MLE. Under flat priors on μ and
        σ the posterior would be the likelihood divided by its volume. What goes wrong?""",
        f"""The MLE is μ = {mu:.0f}, σ = {sigma:.0f}. But with μ integrated out, the likelihood
        falls only like 1/σ. Up to σ = a thousand, a million and a billion, the volume is
        {areas[0]:.2f}, {areas[1]:.2f} and {areas[2]:.2f}: it has no limit. This posterior is
        *improper*, and whatever a sampler returns for it means nothing.""",
    )


@pp.experiment(
    "The Normal MLE", "Where is the top of the likelihood, and how do we know it is one?"
)
def normal_mle(page: pp.Page, seed: int, quick: bool) -> dict[str, float]:
    truth = {"mu": MU, "sigma": SIGMA}
    result = pp.compare("normal", n=N, truth=truth, estimators=["mle"], seed=seed)
    facts = five_numbers(page) | hill(page, result) | curvature(page, result)
    exercises(page)
    page.finding(f"""
        For {N} draws from N({MU}, {SIGMA}²), the gradient vanishes at μ = {facts["mu"]:.2f} and
        σ = {facts["sigma"]:.2f}. The Hessian's eigenvalues there, {facts["along_mu"]:.1f} and
        {facts["along_sigma"]:.1f}, are both negative. So it is a maximum, curved
        {facts["along_sigma"] / facts["along_mu"]:.1f} times as sharply along σ as along μ.
    """)
    return facts


if __name__ == "__main__":
    normal_mle.main()
