"""The Normal log-likelihood: its gradient, its Hessian, and the standard errors that follow."""

from collections.abc import Callable

import numpy as np
import pymc as pm
from scipy import optimize, stats

import pointpost as pp

style = pp.style
MU, SIGMA = 5, 2  # of the simulated measurements


def the_problem(page: pp.Page) -> Callable:
    page.section("Five measurements")
    page.text(r"""
        Five journeys along the same route took 10, 20, 30, 40 and 50 minutes. How long does the
        journey take on average, how much does it vary, and how sure can we be of either answer?

        Two things are new since [page 1](likelihood.html). There are two unknowns, a centre and a
        spread. Also, a time can be any number in a range, so the probability of exactly 20.000…
        minutes is zero, and we need something to take the place of that probability.
    """)
    page.definition(
        "density",
        r"""A **density** $p(y)$ describes a continuous quantity. The probability that the quantity
        falls between $a$ and $b$ is the area $\int_a^b p(y)\, dy$, and the total area is 1. A
        density is a probability per unit of $y$, so it can be greater than 1.""",
    )
    page.text(r"""
        A measurement that is rounded to a small step $\delta$ has a probability of about
        $p(y_i \mid \theta)\, \delta$. The factor $\delta$ does not depend on $\theta$, so we may
        drop it. For continuous data, the likelihood is therefore a product of densities.

        We model the times as i.i.d. draws from the Normal, or Gaussian, distribution
        $N(\mu, \sigma^2)$. Its density is a bell with mean $\mu$ and standard deviation $\sigma$:
        $$p(y_i \mid \mu, \sigma) = \frac{1}{\sigma \sqrt{2\pi}}
        \exp\left(-\frac{(y_i - \mu)^2}{2\sigma^2}\right)$$
        The first two steps of the recipe are to multiply the densities and to take the logarithm.
        One row contributes $-\log \sigma - \frac{1}{2} \log 2\pi - (y_i - \mu)^2 / (2\sigma^2)$,
        and adding up $n$ rows gives
        $$\ell(\mu, \sigma) = -n \log \sigma - \frac{n}{2} \log 2\pi -
        \frac{1}{2\sigma^2} \sum_i (y_i - \mu)^2$$
    """)
    with page.cell():

        def log_likelihood(y, mu, sigma):
            squares = sum((row - mu) ** 2 for row in y)
            scale = np.log(sigma) + np.log(2 * np.pi) / 2
            return -len(y) * scale - squares / (2 * sigma**2)

    return log_likelihood


def solving(page: pp.Page, log_likelihood: Callable) -> tuple[dict[str, float], Callable]:
    page.section("Two derivatives, two equations")
    page.text(r"""
        With two parameters, $\ell$ is a surface over the $(\mu, \sigma)$ plane. At its top it must
        be level in both directions. The partial derivative $\partial \ell / \partial \mu$ is the
        slope in the direction of $\mu$. We find it by differentiating as if $\sigma$ were constant.
    """)
    page.definition(
        "gradient",
        r"""The **gradient** $\nabla \ell$ of a function $\ell$ is the vector of its partial
        derivatives, one for each parameter. It points in the direction in which the function rises
        fastest, and it is zero at any smooth maximum that is not on an edge.""",
    )
    page.text(r"""
        **The mean.** Only the last term of $\ell$ contains $\mu$, and the derivative of
        $(y_i - \mu)^2$ is $-2 (y_i - \mu)$. Writing $\bar y$ for the average of the rows,
        $$\frac{\partial \ell}{\partial \mu} = \frac{1}{\sigma^2} \sum_i (y_i - \mu) =
        \frac{n (\bar y - \mu)}{\sigma^2}$$
        Whatever $\sigma$ may be, this is zero only at $\hat\mu = \bar y$.

        **The spread.** The derivative of $\log \sigma$ is $1 / \sigma$, and that of $1 / \sigma^2$
        is $-2 / \sigma^3$. So
        $$\frac{\partial \ell}{\partial \sigma} = -\frac{n}{\sigma} +
        \frac{1}{\sigma^3} \sum_i (y_i - \mu)^2$$
        Set this to zero and multiply by $\sigma^3$, to get $n \sigma^2 = \sum_i (y_i - \mu)^2$.
        Both equations must hold at once, so we put in $\mu = \bar y$:
        $$\hat\sigma^2 = \frac{1}{n} \sum_i (y_i - \bar y)^2$$
        The MLE divides by $n$. You may have met a formula that divides by $n - 1$, and
        [page 3](mle_properties.html) explains the difference.
    """)
    with page.cell():

        def mle(y):
            mu = y.mean()
            return mu, np.sqrt(np.mean((y - mu) ** 2))

        times = np.array([10, 20, 30, 40, 50])
        mu_hat, sigma_hat = mle(times)
        print(f"mu {mu_hat:.2f}, sigma {sigma_hat:.2f}")
    mus, sigmas = np.linspace(5, 55, 300), np.linspace(3, 55, 300)
    top, colour = log_likelihood(times, mu_hat, sigma_hat), style.colour("mle")
    figure, (centre, spread) = style.figure(1, 2, sharey=True)
    centre.plot(mus, np.exp(log_likelihood(times, mus, sigma_hat) - top), color=colour)
    centre.set(title="A bell along μ", xlabel=f"μ, at σ = {sigma_hat:.2f}")
    centre.set(ylabel="likelihood / highest")
    spread.plot(sigmas, np.exp(log_likelihood(times, mu_hat, sigmas) - top), color=colour)
    spread.set(title="Lopsided along σ", xlabel=f"σ, at μ = {mu_hat:.0f}")
    page.figure(figure, "The likelihood of the five journeys, along each parameter in turn.")
    page.text("""
        The curve along μ is a bell, but the curve along σ is lopsided. A small σ makes the journeys
        of 10 and 50 minutes almost impossible, so the likelihood falls steeply. A large σ only
        spreads the density more thinly, so on that side it falls slowly.
    """)
    return {"five_mu": mu_hat, "five_variance": sigma_hat**2}, mle


def surface(
    page: pp.Page, log_likelihood: Callable, mle: Callable, seed: int
) -> tuple[np.ndarray, float, float]:
    page.section("The whole surface")
    page.text(f"""
        To see whether the method works, we need data whose true parameters we know. So we now
        use 100 simulated measurements, with μ = {MU} and σ = {SIGMA}.
    """)
    with page.cell():
        rng = np.random.default_rng(seed)
        y = rng.normal(5, 2, size=100)
        mu_hat, sigma_hat = mle(y)
        print(f"mu {mu_hat:.3f}, sigma {sigma_hat:.3f}")
    mus, sigmas = np.linspace(3.5, 6.5, 121), np.linspace(1.2, 3.4, 121)
    drop = log_likelihood(y, mu_hat, sigma_hat) - log_likelihood(y, *np.meshgrid(mus, sigmas))
    mu, sigma = np.meshgrid(mus[10::20], sigmas[10::20])
    squares = sigma_hat**2 + (mu_hat - mu) ** 2
    slope = np.array([(mu_hat - mu) / sigma**2, squares / sigma**3 - 1 / sigma])

    figure, (hill, fit) = style.figure(1, 2, size=(8.6, 4))
    hill.contourf(mus, sigmas, np.log1p(drop), levels=10, cmap="Oranges_r", alpha=0.6)
    hill.quiver(mu, sigma, *slope / np.hypot(*slope), angles="xy", scale=14, width=0.006)
    hill.plot(MU, SIGMA, **style.marker("truth"))
    hill.plot(mu_hat, sigma_hat, **style.marker("mle"), markeredgecolor="white")
    hill.set(title="The log-likelihood", xlabel="μ", ylabel="σ", aspect="equal")
    x = np.linspace(MU - 4 * SIGMA, MU + 4 * SIGMA, 200)
    fit.hist(y, bins=14, density=True, color=style.colour("prior"), alpha=0.4)
    fit.plot(x, stats.norm.pdf(x, MU, SIGMA), label="truth", **style.style("truth"))
    fit.plot(x, stats.norm.pdf(x, mu_hat, sigma_hat), label="MLE", color=style.colour("mle"))
    fit.set(title="The fitted density", xlabel="y", ylabel="density")
    fit.legend(handlelength=1.4)
    caption = """Darker is higher, and the arrows give the gradient's direction. The square is the
        MLE, and the star is the truth. The grey bars are a histogram of the data."""
    page.figure(figure, caption, cover=True)
    page.text(r"""
        A computer finds the MLE by following such arrows uphill until the gradient vanishes. It
        has to adjust both parameters, because the best $\sigma$ depends on $\mu$. We found that
        for a fixed $\mu$, the best $\sigma^2$ is the average of $(y_i - \mu)^2$. Write
        $y_i - \mu = (y_i - \bar y) + (\bar y - \mu)$ and expand the square. The cross terms sum to
        zero, which leaves
        $$\frac{1}{n} \sum_i (y_i - \mu)^2 = \hat\sigma^2 + (\bar y - \mu)^2$$
    """)
    figure, ax = style.figure(size=(7.6, 3.6))
    for held, name in [(mu_hat, "mle"), (mu_hat + 1, "data"), (mu_hat + 2, "prior")]:
        label = f"μ = {held:.2f}"
        ax.plot(sigmas, log_likelihood(y, held, sigmas), label=label, **style.style(name))
        peak = np.hypot(sigma_hat, mu_hat - held)
        ax.plot(peak, log_likelihood(y, held, peak), **style.marker(name))
    top = log_likelihood(y, mu_hat, sigma_hat)
    ax.set(xlabel="σ", ylabel="log-likelihood", ylim=(top - 60, top + 3))
    ax.legend(loc="lower right", ncols=3, handlelength=1.2, columnspacing=1)
    page.figure(figure, "Slices along σ, with their peaks. The highest holds μ at its MLE.")
    page.text(f"""
        So a slice along σ peaks at the MLE, {sigma_hat:.4f}, only when μ is held at its own MLE.
        Even with μ held at its true value, the peak is elsewhere, at
        {np.sqrt(np.mean((y - MU) ** 2)):.4f}.
    """)
    return y, mu_hat, sigma_hat


def curvature(page: pp.Page, y: np.ndarray, sigma_hat: float) -> np.ndarray:
    page.section("Is it a maximum?")
    page.text("""
        The last step of the recipe is to check the curvature. A surface can be level at a maximum,
        at a minimum, or at a saddle, where it rises in one direction and falls in another. To tell
        them apart we need all the second derivatives.
    """)
    page.definition(
        "Hessian",
        r"""The **Hessian** $H$ of a function $\ell$ is the symmetric matrix of its second
        derivatives, $H_{jk} = \partial^2 \ell / \partial \theta_j \partial \theta_k$. A point with
        zero gradient is a peak if all the eigenvalues of $H$ are negative there.""",
    )
    page.text(r"""
        Here is the reason. If we walk along a unit vector $v$, the chain rule gives the second
        derivative along our path as $\sum_{j,k} v_j H_{jk} v_k$. In matrix form this is
        $v^\top H v$, where $\top$ marks a transpose. When $v$ is an eigenvector of $H$, this equals
        its eigenvalue. In any other direction it is a weighted average of the eigenvalues. So if
        all of them are negative, the surface bends downwards in every direction. Such a matrix is
        called negative definite.
    """)
    u, v = np.meshgrid(*[np.linspace(-1, 1, 41)] * 2)
    figure, axes = style.figure(1, 3, size=(8.6, 3.3))
    shapes = {"Maximum": (-1, -1), "Minimum": (1, 1), "Saddle": (1, -1)}
    for ax, (name, (a, b)) in zip(axes, shapes.items(), strict=True):
        ax.contourf(u, v, a * u**2 + b * v**2, levels=np.linspace(-2, 2, 17), cmap="RdBu_r")
        ax.plot(0, 0, "o", color="black")
        label = f"{2 * a:+} and {2 * b:+}".replace("-", "−")
        ax.set(title=name, xlabel=label, xticks=[], yticks=[], aspect="equal")
    caption = r"""The surfaces $\pm u^2 \pm v^2$, with the eigenvalues of their Hessians. Red is
        higher than the centre, and blue is lower."""
    page.figure(figure, caption)
    page.text(r"""
        The test is sufficient for a maximum, but it is not necessary. If one eigenvalue is zero and
        the others are negative, it decides nothing: at the origin $-u^2 - v^4$ has a maximum and
        $-u^2 + v^4$ has a saddle, and their Hessians there are the same.

        For the Normal model, we differentiate the two first derivatives again:
        $$\frac{\partial^2 \ell}{\partial \mu^2} = -\frac{n}{\sigma^2}$$
        $$\frac{\partial^2 \ell}{\partial \mu \partial \sigma} =
        -\frac{2 n (\bar y - \mu)}{\sigma^3}$$
        $$\frac{\partial^2 \ell}{\partial \sigma^2} = \frac{n}{\sigma^2} -
        \frac{3}{\sigma^4} \sum_i (y_i - \mu)^2$$
        At the MLE, $\mu = \bar y$ makes the mixed derivative zero. The sum of squares there is
        $n \hat\sigma^2$, so the last line becomes $(n - 3n) / \hat\sigma^2$. Hence
        $$H = -\frac{n}{\hat\sigma^2} \begin{pmatrix} 1 & 0 \\ 0 & 2 \end{pmatrix}$$
    """)
    with page.cell():
        hessian = -len(y) / sigma_hat**2 * np.diag([1, 2])
        print("eigenvalues", np.linalg.eigvalsh(hessian).round(1))
    page.text("Both eigenvalues are negative, so our solution is a maximum.")
    return hessian


def several_columns(page: pp.Page, seed: int) -> dict[str, np.ndarray]:
    page.section("Rows with several measurements")
    page.text(r"""
        Often each row holds $d$ measurements, such as the length and the width of a leaf. Then
        $y_i$ is a vector, and so is the mean $\mu$. To describe the spread, we must also say how
        the measurements vary together.
    """)
    page.definition(
        "covariance matrix",
        r"""The **covariance matrix** $\Sigma$ of a random vector $x$ with mean $\mu$ has the
        entries $\Sigma_{jk} = E[(x_j - \mu_j)(x_k - \mu_k)]$, where $E$ is the expected value. Its
        diagonal holds the variances. Any other entry is positive if the two quantities tend to be
        high together, and negative if one tends to be high when the other is low.""",
    )
    page.text(r"""
        The multivariate Normal distribution $N(\mu, \Sigma)$ has the log density
        $$\log p(y_i \mid \mu, \Sigma) = -\frac{1}{2} (y_i - \mu)^\top \Sigma^{-1} (y_i - \mu) -
        \frac{1}{2} \log \det \Sigma - \frac{d}{2} \log 2\pi$$
        With $d = 1$ and $\Sigma = \sigma^2$, this is the formula that we had before. The MLE keeps
        its form too, with a product of two vectors in place of the square:
        $$\hat\mu = \bar y$$
        $$\hat\Sigma = \frac{1}{n} \sum_i (y_i - \bar y)(y_i - \bar y)^\top$$
    """)
    page.folded(
        "The derivation of the multivariate MLE",
        r"""
        It is easier to work with $A = \Sigma^{-1}$, for which $\log \det \Sigma = -\log \det A$.
        Summing over the rows and dropping the constant gives
        $$\ell(\mu, A) = \frac{n}{2} \log \det A -
        \frac{1}{2} \sum_i (y_i - \mu)^\top A (y_i - \mu)$$
        For a symmetric $A$, the gradient of $v^\top A v$ with respect to $v$ is $2 A v$. So the
        gradient of $\ell$ with respect to $\mu$ is $A \sum_i (y_i - \mu) = n A (\bar y - \mu)$.
        Since $A$ is invertible, this is zero only at $\mu = \bar y$.

        Next we differentiate with respect to each entry $A_{jk}$, using two facts. First,
        $v^\top A v = \sum_{j,k} v_j A_{jk} v_k$ has the derivative $v_j v_k$, which is an entry of
        $v v^\top$. Second, the derivative of $\det A$ is the cofactor of $A_{jk}$, and a cofactor
        divided by the determinant is an entry of the inverse. So at a symmetric $A$, the
        derivatives of $\log \det A$ form the matrix $A^{-1} = \Sigma$. Together,
        $$\frac{\partial \ell}{\partial A} = \frac{n}{2} \Sigma -
        \frac{1}{2} \sum_i (y_i - \bar y)(y_i - \bar y)^\top$$
        Setting this to zero gives $\hat\Sigma$. The result must be invertible, which takes at least
        $d + 1$ rows.
        """,
    )
    page.text("""
        We try the formulas on 200 simulated leaves, whose true parameters we know. In NumPy, `@`
        multiplies matrices or vectors, and `.T` transposes.
    """)
    with page.cell():
        true_cov = [[4.0, 1.5], [1.5, 1.0]]
        rng = np.random.default_rng(seed)
        leaves = rng.multivariate_normal([10, 5], true_cov, size=200)
        centred = leaves - leaves.mean(axis=0)
        cov_hat = centred.T @ centred / len(leaves)
        print("mean", leaves.mean(axis=0).round(2))
        print(cov_hat.round(2))
    figure, ax = style.figure(size=(6.4, 3.8))
    ax.plot(*leaves.T, ".", color=style.colour("data"), alpha=0.5)
    style.ellipse(ax, [10, 5], true_cov, label="truth", **style.style("truth"))
    style.ellipse(ax, leaves.mean(axis=0), cov_hat, label="MLE", color=style.colour("mle"))
    ax.set(xlabel="length", ylabel="width")
    ax.legend(loc="upper left")
    caption = """Simulated leaves. A multivariate Normal density is constant along ellipses, drawn
        here at two standard deviations. The positive covariance tilts them upwards."""
    page.figure(figure, caption)
    return {"leaves": leaves, "cov_hat": cov_hat}


def standard_errors(
    page: pp.Page, log_likelihood: Callable, mle: Callable, y: np.ndarray, hessian: np.ndarray
) -> np.ndarray:
    page.section("How precise is the estimate?")
    page.text("""
        We return to the 100 measurements. If the peak of the log-likelihood is sharp, then values a
        little way from the MLE explain the data much worse, and the estimate is precise. The
        Hessian measures that sharpness, as Taylor's theorem shows.
    """)
    page.definition(
        "quadratic approximation",
        r"""The **quadratic approximation** of a log-likelihood is its Taylor series about the MLE,
        up to the second order: $\ell(\theta) \approx \ell(\hat\theta) + \frac{1}{2}
        (\theta - \hat\theta)^\top H (\theta - \hat\theta)$, where $H$ is the Hessian at the MLE.
        There is no first-order term, because the gradient is zero there.""",
    )
    figure, axes = style.figure(1, 2, sharey=True)
    z = np.linspace(-3, 3, 200)
    for ax, rows in zip(axes, [y[:5], y], strict=True):
        mu, sigma = mle(rows)
        sigmas = sigma * (1 + z / np.sqrt(2 * len(rows)))
        drop = log_likelihood(rows, mu, sigmas) - log_likelihood(rows, mu, sigma)
        ax.plot(sigmas, drop, label="exact", color=style.colour("mle"))
        ax.plot(sigmas, -(z**2) / 2, "--", label="quadratic", color=style.colour("data"))
        ax.set(title=f"From {len(rows)} rows", xlabel="σ", ylim=(-4.5, 0.3))
    axes[0].set(ylabel="ℓ minus its maximum")
    axes[1].legend(loc="lower center")
    caption = "The log-likelihood along σ. With more rows it is more like a parabola."
    page.figure(figure, caption)
    page.text(r"""
        Compare the quadratic approximation with the log density of the multivariate Normal. They
        have the same form, with $-H$ in the place of $\Sigma^{-1}$. So near its peak, the
        likelihood has the shape of a Normal density with the covariance matrix $-H^{-1}$.
        [Page 3](mle_properties.html) shows that, given enough rows, the same matrix describes how
        the MLE would vary if we collected the data again.
    """)
    page.definition(
        "standard error",
        r"""The **standard error** of an estimate is its standard deviation over repeated data sets.
        For an MLE it is estimated from the Hessian $H$ of the log-likelihood: that of parameter $j$
        is $\sqrt{(-H^{-1})_{jj}}$. Invert the matrix first, and then take its diagonal.""",
    )
    page.text(r"""
        Our Hessian is diagonal, so it is easy to invert. The standard error of $\hat\mu$ is
        $\hat\sigma / \sqrt{n}$, and that of $\hat\sigma$ is $\hat\sigma / \sqrt{2n}$. To halve
        either of them takes four times as much data. Do not confuse them with $\sigma$ itself,
        which is the spread of single measurements and does not shrink as $n$ grows.
    """)
    with page.cell():
        errors = np.sqrt(np.diag(np.linalg.inv(-hessian)))
        print("standard errors", errors.round(3))
    mu, sigma = mle(np.array([10, 20, 30, 40, 50]))
    page.text(f"""
        For the five journeys, the same formulas give a mean of {mu:.0f} ± {sigma / np.sqrt(5):.1f}
        minutes and a spread of {sigma:.1f} ± {sigma / np.sqrt(10):.1f}. With so few rows the
        parabola fits poorly, so these standard errors are only a rough guide.
    """)
    return errors


def in_pymc(page: pp.Page, y: np.ndarray) -> pp.Result:
    page.section("The check in PyMC")
    page.text("""
        As before, PyMC wants a distribution for each parameter, and the MLE uses only its range.
        A `Normal` lets `mu` be any number, and a `HalfNormal`, which is the positive half of a
        bell, keeps `sigma` positive. Note that `pm.Normal` takes the standard deviation, whereas
        our notation N(μ, σ²) shows the variance. pointpost knows none of our formulas for this
        model. It climbs the surface, and computes the Hessian at the top.
    """)
    with page.cell():
        with pm.Model() as model:
            mu = pm.Normal("mu", 0, 10)
            sigma = pm.HalfNormal("sigma", 10)
            pm.Normal("y", mu, sigma, observed=y)

        result = pp.compare(model, estimators=["mle"])
        columns = ["parameter", "estimate", "sd", "status"]
        print(result.table[columns].round(3))
    page.text("""
        The column `sd` holds the standard errors. They agree with those that we worked out by hand,
        and so do the estimates.
    """)
    return result


def exercises(page: pp.Page, log_likelihood: Callable) -> dict[str, object]:
    page.section("Exercises")
    page.exercise(
        r"""**The exponential's MLE, part 1.** A waiting time $y_i \ge 0$ is often given the
        exponential density $\lambda e^{-\lambda y_i}$, where $\lambda$ is the rate of events. For
        $n$ i.i.d. waits, derive the log-likelihood, the MLE and its standard error.""",
        r"""Let $T = \sum_i y_i$. The likelihood is $\lambda^n e^{-\lambda T}$, so
        $\ell(\lambda) = n \log \lambda - \lambda T$. The derivative $n / \lambda - T$ is zero at
        $\hat\lambda = n / T$. The second derivative $-n / \lambda^2$ is negative, so this is the
        maximum. With one parameter the Hessian is that single number, and the standard error is
        $\sqrt{\hat\lambda^2 / n} = \hat\lambda / \sqrt{n}$.""",
        "derive",
    )
    with page.solution() as code:
        waits = np.array([0.3, 1.2, 0.1, 0.8, 0.6])

        def minus_ell(rate):
            return -np.sum(np.log(rate) - rate * waits)

        rate = optimize.minimize_scalar(minus_ell, bounds=(0.01, 50)).x
        h = 0.001
        sides = minus_ell(rate + h) + minus_ell(rate - h)
        error = ((sides - 2 * minus_ell(rate)) / h**2) ** -0.5
        print(f"search    {rate:.3f} ± {error:.3f}")

        check = pp.compare("exponential", waits, estimators=["reference-mle"])
        fit = check.fits["reference-mle"]
        print(f"pointpost {fit.estimate[0]:.3f} ± {fit.sd[0]:.3f}")
    page.exercise(
        r"""**The exponential's MLE, part 2.** Take the waits 0.3, 1.2, 0.1, 0.8 and 0.6. Find the
        MLE without your formula, by minimising $-\ell$ with `optimize.minimize_scalar` from SciPy,
        a library of numerical methods. Get its standard error from
        $f''(x) \approx (f(x + h) - 2 f(x) + f(x - h)) / h^2$, for a small $h$. Check both against
        part 1, and against pointpost's lesson `"exponential"`.""",
        f"""The waits sum to {waits.sum():.0f}, so the formulas give {5 / waits.sum():.3f} and
        {np.sqrt(5) / waits.sum():.3f}. The search and the lesson agree with them.""",
        "code",
        code,
    )
    with page.solution() as code:
        for sigma in [1, 1e-3, 1e-6]:
            print(f"sigma {sigma}: {log_likelihood([10], 10, sigma):.1f}")
        one = pp.compare("normal", [10], estimators=["reference-mle"])
        print(one.fits["reference-mle"].status)
    page.exercise(
        """There is only one measurement, and it is 10. Predict what the log-likelihood does as σ
        shrinks with μ = 10, and what verdict pointpost's lesson `"normal"` gives. Then run it.""",
        r"""The sum of squares is zero, so $\ell = -\log \sigma$ plus a constant. This rises without
        limit as $\sigma$ shrinks, since a density can be as high as we like. There is no MLE.""",
        "predict",
        code,
    )
    tilted = np.array([[-5, -4], [-4, -5]])
    right = np.sqrt(np.linalg.inv(-tilted)[0, 0])
    page.exercise(
        r"""Another model has the Hessian
        $$H = \begin{pmatrix} -5 & -4 \\ -4 & -5 \end{pmatrix}$$
        at its MLE. Find the standard error of the first parameter. Compare it with
        $1 / \sqrt{-H_{11}}$, and with $1 / \sqrt{-e}$ for each eigenvalue $e$.""",
        rf"""The determinant is 9, so both diagonal entries of $-H^{{-1}}$ are 5/9, and the standard
        error is {right:.2f}. The shortcut $1 / \sqrt{{5}} = {5**-0.5:.2f}$ is too small. It would
        be right if the second parameter were known, but here a rise in one parameter can be partly
        offset by a fall in the other. The eigenvalues −9 and −1 give 0.33 and 1. Those are the
        standard errors along the two eigenvectors, and belong to neither parameter. The three
        calculations agree only when $H$ is diagonal.""",
        "derive",
    )
    return {"rate": rate, "rate_error": error, "one_row": one.fits["reference-mle"].status}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Deisenroth, Faisal and Ong, *Mathematics for Machine Learning* (2020), sections 5.2, 5.7
          and 5.8, covers gradients, Hessians and Taylor series. Section 6.5 covers the Normal.
        - Bishop, *Pattern Recognition and Machine Learning* (2006), sections 1.2.4 and 2.3.4, gives
          the MLE in one dimension and in several.
        - MacKay, *Information Theory, Inference, and Learning Algorithms* (2003), section 22.1,
          finds standard errors from the curvature.
    """)


@pp.experiment("The Normal MLE", "How do we estimate two unknowns at once, and how precisely?")
def normal_mle(page: pp.Page, seed: int, quick: bool) -> dict[str, object]:
    log_likelihood = the_problem(page)
    facts, mle = solving(page, log_likelihood)
    y, mu_hat, sigma_hat = surface(page, log_likelihood, mle, seed)
    hessian = curvature(page, y, sigma_hat)
    facts |= several_columns(page, seed)
    errors = standard_errors(page, log_likelihood, mle, y, hessian)
    result = in_pymc(page, y)
    facts |= exercises(page, log_likelihood)
    reading(page)
    page.finding(f"""
        We simulate {len(y)} measurements with mean μ = {MU} and standard deviation σ = {SIGMA}.
        Their log-likelihood is highest at μ = {mu_hat:.2f} and σ = {sigma_hat:.2f}. How sharply it
        bends there tells us how precise these estimates are: their typical errors are
        {errors[0]:.2f} and {errors[1]:.2f}.
    """)
    estimate = [mu_hat, sigma_hat]
    return facts | {"estimate": estimate, "hessian": hessian, "errors": errors, "result": result}


if __name__ == "__main__":
    normal_mle.main()
