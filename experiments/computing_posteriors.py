"""Six ways to compute one posterior that has no formula, each held against a fine grid."""

from collections.abc import Callable

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import optimize, stats

import pointpost as pp

style = pp.style
LOG_ODDS = "log odds φ"
GOOD_STEP, TINY_STEP, HUGE_STEP = 3.0, 0.1, 100.0

type Facts = dict[str, float]
type Summaries = dict[str, tuple[float, float, float]]  # mean, sd and P(θ > 0.9), by method


def draw_posterior(ax: Axes, grid: np.ndarray, density: np.ndarray) -> None:
    ax.plot(grid, density, label="posterior", **style.style("posterior"))
    ax.set(xlabel=LOG_ODDS, ylabel="density", xlim=(-1.5, 7.5), ylim=(0, 0.5))


def of_gaussian(mean: float, sd: float, cut: float) -> tuple[float, float, float]:
    return mean, sd, stats.norm.sf(cut, mean, sd)


def of_draws(draws: np.ndarray, cut: float) -> tuple[float, float, float]:
    return draws.mean(), draws.std(), (draws > cut).mean()


def the_problem(page: pp.Page) -> tuple[int, int, float, Callable]:
    page.section("A posterior without a formula")
    page.text(r"""
        A new treatment works for $k = 9$ of $n = 10$ patients. Its maker claims that its success
        rate $\theta$ is above 0.9. How probable is that claim?

        This is the coin of [page 5](coin.html) again, with one change. Medical studies often
        put their prior on the log odds $\phi = \log(\theta / (1 - \theta))$, so we take a Gaussian
        prior for $\phi$, with mean 0 and standard deviation 3. The claim $\theta > 0.9$ becomes
        $\phi > \log 9$.

        Solving for $\theta$ gives $\theta = e^\phi / (1 + e^\phi)$ and
        $1 - \theta = 1 / (1 + e^\phi)$. The likelihood $\theta^k (1 - \theta)^{n - k}$ is
        therefore $e^{k \phi} / (1 + e^\phi)^n$. Write $f(\phi)$ for the likelihood times the prior,
        without their constant factors. Then
        $$\log f(\phi) = k \phi - n \log(1 + e^\phi) - \frac{\phi^2}{2 \cdot 3^2}$$
    """)
    with page.cell():
        k, n = 9, 10
        cut = np.log(9)  # the log odds of 0.9

        def log_f(phi):
            return k * phi - n * np.logaddexp(0, phi) - phi**2 / 18

    page.text(r"""
        (`np.logaddexp(0, phi)` is $\log(1 + e^\phi)$, computed without overflow.) By Bayes'
        theorem from [page 4](bayes_rule.html), the posterior is
        $$p(\phi \mid y) = \frac{f(\phi)}{Z} \qquad Z = \int f(\phi)\, d\phi$$
        Apart from the constants that we dropped, $Z$ is the evidence. This prior is not conjugate,
        and there is no formula for $Z$. Nearly every real model is like this. We can evaluate $f$
        at any point we like, but the things we want, such as means and probabilities, are
        integrals. This page shows six ways to get them.
    """)
    return k, n, cut, log_f


def on_a_grid(page: pp.Page, log_f: Callable, cut: float, found: Summaries) -> tuple:
    page.section("A grid")
    page.definition(
        "grid approximation",
        """A **grid approximation** evaluates the likelihood times the prior at evenly spaced values
        of the parameter, and divides each result by their sum. Integrals over the posterior then
        become sums over the grid.""",
    )
    page.text("""
        We subtract the largest logarithm before taking exponentials. That constant cancels in the
        division, and it keeps the numbers from rounding to zero when there are many rows.
    """)
    with page.cell():
        grid = np.linspace(-10, 20, 30_001)
        mass = np.exp(log_f(grid) - log_f(grid).max())
        mass /= mass.sum()

        mean = mass @ grid
        sd = np.sqrt(mass @ (grid - mean) ** 2)
        claim = mass[grid > cut].sum()
        print(f"mean {mean:.3f}, sd {sd:.3f}, P(claim) {claim:.3f}")
    page.text(rf"""
        The claim has a probability of {claim:.2f}. A grid this fine is accurate to about the last
        digit shown, so we shall judge the other methods by it.

        Why do we need other methods? With 100 values for each parameter, a model of $d$ parameters
        needs $100^d$ evaluations. For ten parameters that is $10^{{20}}$, which takes about 3,000
        years at a thousand million evaluations a second.
    """)
    found["grid"] = mean, sd, claim
    return grid, mass / (grid[1] - grid[0])


def laplace(page: pp.Page, k: int, n: int, cut: float, curve: tuple, found: Summaries) -> tuple:
    page.section("A Gaussian at the peak")
    page.text(r"""
        [Page 2](normal_mle.html) replaced a log-likelihood by a quadratic approximation. Do the
        same to $\log f$ around its mode $m$. The first derivative is zero there, so Taylor's
        formula leaves
        $$\log f(\phi) \approx \log f(m) - \frac{(\phi - m)^2}{2 s^2}$$
        where $1 / s^2$ is minus the second derivative of $\log f$ at $m$. The exponential of the
        right-hand side is a constant times the density of a Gaussian with mean $m$ and standard
        deviation $s$.
    """)
    page.definition(
        "Laplace approximation",
        """The **Laplace approximation** replaces a posterior by the Gaussian that has the same mode
        and the same curvature there. Its covariance matrix is the inverse of minus the Hessian of
        the log posterior at the mode.""",
    )
    page.text(r"""
        The derivative of $\log(1 + e^\phi)$ is $\theta$, and that of $\theta$ is
        $\theta (1 - \theta)$. So
        $$\begin{aligned} (\log f)' &= k - n \theta - \phi / 9 \\
        (\log f)'' &= -n \theta (1 - \theta) - 1 / 9 \end{aligned}$$
        The second derivative is negative everywhere, so there is one peak. As on
        [page 3](mle_properties.html), `brentq` finds where the first derivative is zero. SciPy's
        `sf(x)` is the area above `x`.
    """)
    with page.cell():

        def gradient(phi):
            return k - n / (1 + np.exp(-phi)) - phi / 9

        m = optimize.brentq(gradient, -10, 10)
        theta = 1 / (1 + np.exp(-m))
        s = (n * theta * (1 - theta) + 1 / 9) ** -0.5
        print(f"mode {m:.3f}, sd {s:.3f}")
        print(f"P(claim) {stats.norm.sf(cut, m, s):.3f}")

    found["Laplace"] = of_gaussian(m, s, cut)
    grid, density = curve
    figure, ax = style.figure(size=(7.6, 3.6))
    draw_posterior(ax, grid, density)
    ax.plot(grid, stats.norm.pdf(grid, m, s), label="Laplace", **style.style("laplace"))
    beyond = grid[grid > cut][::50], density[grid > cut][::50]
    ax.fill_between(*beyond, color=style.colour("posterior"), alpha=0.15, label="θ > 0.9")
    ax.legend()
    page.figure(figure, "The shaded area is the probability of the maker's claim.")
    page.text(f"""
        This needs only one maximisation, so it works for thousands of parameters. But a Gaussian
        is symmetric, and this posterior is not: one failure in ten rules out low success rates
        more firmly than high ones. The approximation misses the long tail, and gives the claim
        {found["Laplace"][2]:.2f} instead of {found["grid"][2]:.2f}.

        A Gaussian also spreads over the whole real line. So software first moves a bounded
        parameter to an unbounded scale, taking the log odds of a probability or the logarithm of a
        positive number, with the Jacobian of page 5. It fits the Gaussian on that scale.
    """)
    return gradient, m, s


def weighted(
    page: pp.Page, log_f: Callable, m: float, s: float, cut: float, seed: int, found: Summaries
) -> None:
    page.section("Averages of random draws")
    page.text(r"""
        Suppose that we had $S$ independent random values $\phi_1, \ldots, \phi_S$ from the
        posterior, called *draws*. Their average would estimate the posterior mean, and the share
        of them above $\log 9$ would estimate the probability of the claim. For any function $g$,
        $$\int g(\phi)\, p(\phi \mid y)\, d\phi \approx \frac{1}{S} \sum_{j=1}^S g(\phi_j)$$
    """)
    page.definition(
        "Monte Carlo",
        r"""A **Monte Carlo** method estimates an expected value by an average over random draws.
        With $S$ independent draws, the estimate's standard deviation, called its Monte Carlo error,
        is that of the averaged quantity divided by $\sqrt{S}$.""",
    )
    page.text(r"""
        The number of parameters does not appear in that rule, and this is why draws succeed where
        grids fail. The difficulty is to get them. One way is to draw from an easy density $q$
        instead, and to correct for the difference. Multiply and divide by $q$, and write
        $w = f / q$:
        $$\int g\, \frac{f}{Z}\, d\phi = \frac{\int g\, w\, q\, d\phi}{\int w\, q\, d\phi}
        \approx \frac{\sum_j g(\phi_j)\, w(\phi_j)}{\sum_j w(\phi_j)}$$
        Both integrals in the middle are expected values under $q$, so draws from $q$ estimate
        them. The one in the denominator is the unknown $Z$.
    """)
    page.definition(
        "importance sampling",
        """**Importance sampling** draws from an easy distribution, and weights each draw by the
        ratio of the posterior's density to the easy one's. Weighted averages of the draws then
        estimate averages over the posterior.""",
    )
    page.text("""
        For $q$ we take the centre and width of the Laplace approximation, but give them to a
        Student-t distribution, which is a bell curve with heavier tails than a Gaussian's. A
        smaller `df` makes them heavier, and `rvs` makes the draws.
    """)
    with page.cell():
        q = stats.t(df=4, loc=m, scale=s)
        tries = q.rvs(10_000, random_state=seed)
        weight = np.exp(log_f(tries) - q.logpdf(tries))
        weight /= weight.sum()
        print(f"mean {weight @ tries:.2f}")
        print(f"P(claim) {weight[tries > cut].sum():.2f}")
    mean = weight @ tries
    spread = np.sqrt(weight @ (tries - mean) ** 2)
    found["importance sampling"] = mean, spread, weight[tries > cut].sum()
    page.text("""
        The weights have restored the missing tail. The method fails when $q$ seldom visits a
        region that the posterior favours, because a few rare draws then carry nearly all of the
        weight. With many parameters, a $q$ that avoids this is hard to find.
    """)


def random_walk(page: pp.Page, log_f: Callable, cut: float, seed: int, found: Summaries) -> tuple:
    page.section("Metropolis in ten lines")
    page.text("Instead of guessing the whole posterior in advance, we can explore it step by step.")
    page.definition(
        "Markov chain",
        """A **Markov chain** is a sequence of random values in which the distribution of the next
        value depends only on the present one. Markov chain Monte Carlo (MCMC) builds a chain that,
        in the long run, visits each region in proportion to its posterior probability.""",
    )
    page.definition(
        "Metropolis",
        """The **Metropolis** algorithm makes a Markov chain by proposing a symmetric random step
        from the present value. If the posterior density is higher there, it moves. If not, it moves
        with a probability equal to the new density divided by the present one, and otherwise
        records the present value again.""",
    )
    page.text(r"""
        Only a ratio of two densities is needed, so $Z$ cancels. In the code, a move is accepted
        when a uniform random number falls below that ratio, and both sides are in logarithms.
    """)
    with page.cell():

        def metropolis(step, seed, start=0.0, length=10_000):
            rng = np.random.default_rng(seed)
            phi, chain = start, []
            for _ in range(length):
                proposal = phi + step * rng.normal()
                log_ratio = log_f(proposal) - log_f(phi)
                if np.log(rng.random()) < log_ratio:
                    phi = proposal
                chain.append(phi)
            return np.array(chain)

        chain = metropolis(3.0, seed)
        print(f"mean {chain.mean():.2f}")
        print(f"P(claim) {np.mean(chain > cut):.2f}")

    found["Metropolis"] = of_draws(chain, cut)
    page.text(r"""
        Why does this work? Imagine a crowd of such chains, already spread out according to the
        posterior $p$. Take two points $a$ and $b$, and let $r$ be the density of proposing $b$
        from $a$. The steps are symmetric, so $r$ is also the density of proposing $a$ from $b$.
        The flow from $a$ to $b$ is the share of chains at $a$, times $r$, times the probability
        of accepting:
        $$p(a)\, r\, \min(1, p(b) / p(a)) = r \min(p(a), p(b))$$
        The right-hand side does not change when $a$ and $b$ swap places, so the flow back is
        exactly as large. Every pair of points is in balance, and the crowd stays distributed as
        the posterior. A further theorem, which we do not prove, says that a chain like this one,
        which can reach every region, approaches that distribution from any start. The early
        steps still depend on the start, so in practice they are discarded as *warm-up*.
    """)
    return metropolis, chain


def step_size(
    page: pp.Page, metropolis: Callable, chain: np.ndarray, curve: tuple, seed: int, quick: bool
) -> Facts:
    page.section("How long should a step be?")
    page.text(r"""
        Each value of a chain is close to the one before, so it tells us less than an independent
        draw would. Let $\rho_t$ be the correlation between values $t$ steps apart, and $v$ the
        posterior's variance. The variance of a sum includes all the covariances. In a long chain
        of $S$ values, about $2S$ ordered pairs are $t$ steps apart, so the average has the variance
        $$\frac{v}{S} (1 + 2 \rho_1 + 2 \rho_2 + \cdots)$$
        Independent draws would give $v / S$. The bracket says how many steps are worth one draw.
    """)
    page.definition(
        "effective sample size (ESS)",
        r"""The **effective sample size (ESS)** of a chain is the number of independent draws that
        would estimate a mean just as precisely. The Monte Carlo error of a posterior mean is the
        posterior's standard deviation divided by $\sqrt{\mathrm{ESS}}$.""",
    )
    with page.cell():

        def ess(chain):
            z = (chain - chain.mean()) / chain.std()
            bracket = 1.0
            for t in range(1, len(z)):
                rho = z[t:] @ z[:-t] / len(z)
                if rho < 0:  # from here on, it is mostly noise
                    break
                bracket += 2 * rho
            return len(z) / bracket

        print(f"{len(chain):,} steps are worth {ess(chain):,.0f}")

    steps = [TINY_STEP, 0.3, 1.0, GOOD_STEP, 10.0, 30.0, HUGE_STEP]
    steps = steps[::3] if quick else steps
    chains = {step: metropolis(step, seed) for step in steps}
    worth = {step: ess(values) for step, values in chains.items()}
    moved = {step: np.mean(np.diff(values) != 0) for step, values in chains.items()}

    def frame(step: float) -> Figure:
        figure, (trace, counts) = style.figure(1, 2)
        trace.plot(chains[step][:400], color=style.colour("data"), lw=1.1)
        trace.set(title=f"The walk: {moved[step]:.0%} accepted", ylim=(-1.5, 7.5))
        trace.set(xlabel="step", ylabel=LOG_ODDS)
        heights, edges = np.histogram(chains[step], np.arange(-3, 12, 0.25), density=True)
        counts.stairs(heights, edges, fill=True, color=style.colour("data"), alpha=0.35)
        draw_posterior(counts, *curve)
        counts.set(title=f"The draws: worth {worth[step]:,.0f}", ylim=(0, 0.65))
        return figure

    caption = f"""The first 400 steps, and a histogram of all {len(chain):,} under the posterior's
        density. The histogram's title gives the ESS."""
    frames = ((f"{step:g}", frame(step)) for step in steps)
    page.slider("Step size", frames, caption, start=steps.index(GOOD_STEP), cover=True)
    page.text(f"""
        Move the slider. With a step size of {TINY_STEP:g}, the chain accepts
        {moved[TINY_STEP]:.0%} of its proposals but hardly gets anywhere, and its ESS in this run is
        {worth[TINY_STEP]:,.0f}. With {HUGE_STEP:g}, nearly every proposal lands where the density
        is tiny, so the chain stands still for long stretches, and its ESS is
        {worth[HUGE_STEP]:,.0f}. For one parameter, the best step is two to three posterior standard
        deviations long, and a little under half of its proposals are accepted.
    """)
    return {
        "steps": len(chain),
        "ess_good": worth[GOOD_STEP],
        "ess_tiny": worth[TINY_STEP],
        "ess_huge": worth[HUGE_STEP],
        "ess_by_arviz": float(az.ess(chain[None], method="mean")),
        "accepted": moved[GOOD_STEP],
    }


def agreement(page: pp.Page, metropolis: Callable, seed: int) -> Facts:
    page.section("Has the chain settled?")
    page.text(r"""
        In real work there is no grid to compare with. So we run several chains from scattered
        starts, and ask whether they agree. Let $W$ be the average variance within a chain, and $B$
        the variance of the chains' means. All the draws together have a variance of about $W + B$.
        If every chain has explored the whole posterior, their means coincide and $B$ is near 0.
    """)
    page.definition(
        "R-hat",
        """**R-hat** is the standard deviation of several Markov chains taken together, divided by
        the standard deviation within one chain. It approaches 1 as the chains come to agree. A
        value above 1.01 warns that their draws should not yet be trusted.""",
    )
    with page.cell():
        runs, r_hat = {}, {}
        for step in [0.05, 3.0]:
            chains = [
                metropolis(step, [seed, i], start, length=2000)
                for i, start in enumerate([-4, 0, 6, 12])
            ]
            runs[step] = np.array(chains)
            kept = runs[step][:, 500:]  # without the warm-up
            within = kept.var(axis=1, ddof=1).mean()
            between = kept.mean(axis=1).var(ddof=1)
            r_hat[step] = np.sqrt((within + between) / within)
            print(f"step {step}: R-hat {r_hat[step]:.3f}")
    figure, axes = style.figure(1, 2, sharey=True)
    for ax, (size, run) in zip(axes, runs.items(), strict=True):
        ax.plot(np.arange(0, 2000, 5), run[:, ::5].T, lw=0.9)
        ax.axvspan(0, 500, color=style.colour("prior"), alpha=0.15, lw=0)
        ax.set(title=f"Step size {size:g}: R-hat {r_hat[size]:.2f}", xlabel="step")
    axes[0].set(ylabel=LOG_ODDS)
    page.figure(figure, "Four chains from four starts, at every fifth step. The warm-up is shaded.")
    page.text("""
        Libraries refine this formula, for example by splitting each chain in half so as to notice a
        drift. No version can prove that the draws are right: if every chain misses the same distant
        peak, they all agree.
    """)
    return {"r_hat_slow": r_hat[0.05], "r_hat_good": r_hat[3.0]}


def gliding(page: pp.Page, log_f: Callable, gradient: Callable, m: float) -> Facts:
    page.section("Following the gradient: NUTS")
    page.text(r"""
        With many parameters, almost every random direction leads away from the posterior.
        Metropolis must then take tiny steps, and we have seen what those cost. *Hamiltonian Monte
        Carlo* uses the gradient to propose distant points that are still likely to be accepted.

        Picture $-\log f$ as a bowl, and $\phi$ as the position of a puck that slides in it without
        friction. Give the puck a random Gaussian velocity $u$, let it slide for a while, and
        propose the place that it reaches. Its energy, for which we borrow the letter $E$ in this
        section, is its height plus the energy of its motion:
        $$E = -\log f(\phi) + u^2 / 2$$
        The proposal is accepted by Metropolis's rule, with the ratio
        $\exp(E_{\text{start}} - E_{\text{end}})$. Sliding without friction conserves energy, so an
        exact slide would always be accepted. A computer has to follow the slide in short steps of
        time, in which the gradient changes the velocity and the velocity changes the position.
    """)
    with page.cell():

        def slide(phi, u, dt, steps=12):
            energy = [u**2 / 2 - log_f(phi)]
            for _ in range(steps):
                u += dt / 2 * gradient(phi)
                phi += dt * u
                u += dt / 2 * gradient(phi)
                energy.append(u**2 / 2 - log_f(phi))
            return np.abs(np.array(energy) - energy[0]).max()

        for dt in [0.1, 0.5, 3.0]:
            error = slide(m, 1.0, dt)
            print(f"time step {dt}: energy is off by {error:,.3f}")

    page.text("""
        Short time steps keep the energy almost constant. When they are too long for the bowl's
        curvature, the simulated puck overshoots, and gains energy that a real one could not have.
    """)
    page.definition(
        "divergence",
        """A **divergence** is a simulated path of Hamiltonian Monte Carlo whose energy goes far
        wrong, because the posterior curves too sharply there for the time step. The sampler may
        be missing that region, so even a few divergences put its draws in doubt.""",
    )
    page.definition(
        "NUTS",
        """**NUTS**, the No-U-Turn Sampler, is a form of Hamiltonian Monte Carlo, which follows the
        gradient of the log posterior along a simulated path. It tunes its time step during the
        warm-up, and ends each path when that starts to turn back. It is PyMC's usual sampler.""",
    )
    return {"energy_short": slide(m, 1.0, 0.1), "energy_long": error}


def in_pymc(page: pp.Page, k: int, n: int, cut: float, seed: int, found: Summaries) -> pm.Model:
    page.text("""
        In PyMC we only state the model, in which `logit_p` gives a probability by its log odds.
        PyMC works out the log posterior and its gradient, and `pm.sample` runs NUTS. The ArviZ
        library, imported as `az`, computes the checks.
    """)
    with page.cell():
        with pm.Model() as model:
            phi = pm.Normal("phi", 0, 3)
            pm.Binomial("cured", n=n, logit_p=phi, observed=k)
            trace = pm.sample(chains=4, random_seed=seed, quiet=True)

        draws = trace.posterior["phi"].to_numpy()  # 4 by 1,000
        diverged = int(trace.sample_stats["diverging"].sum())
        print(f"mean {draws.mean():.2f}")
        print(f"P(claim) {np.mean(draws > cut):.2f}")
        print(f"R-hat {az.rhat(draws):.3f}, ESS {az.ess(draws):,.0f}")
        print(f"{diverged} divergences")
    found["NUTS"] = of_draws(draws, cut)
    page.text(f"""
        Read these three checks before any result. The usual demands are an R-hat of at most 1.01,
        an ESS of at least 400, and no divergence. An ESS of 400 makes the Monte Carlo error of a
        mean one twentieth of the posterior's standard deviation. Here {draws.size:,} draws are
        worth {az.ess(draws):,.0f}, and nobody had to choose a step size.
    """)
    return model


def variational(page: pp.Page, log_f: Callable, cut: float, found: Summaries) -> None:
    page.section("The best-fitting Gaussian")
    page.text(r"""
        Sampling can be too slow for a very large model. The last method returns to a Gaussian $q$,
        but fits it to the whole posterior instead of the peak. It chooses the mean $\mu$ and the
        standard deviation $\sigma$ that maximise
        $$\int q(\phi) \log f(\phi)\, d\phi + \log \sigma$$
        The first term rewards $q$ for lying where the posterior is high. Alone, it would squeeze
        $q$ on to the mode. The second term rewards width. [Page 10](gaussian_mixture.html) shows
        why such a sum measures how close $q$ is to the posterior.
    """)
    page.definition(
        "variational inference",
        """**Variational inference** chooses a family of simple distributions, such as the
        Gaussians, and searches it for the member that is closest to the posterior. It replaces
        integration by optimisation, and can be no more accurate than its family allows.""",
    )
    page.text(r"""
        The integral is an average over $\phi = \mu + \sigma z$, where $z$ is a standard Gaussian.
        We represent $z$ by 2,000 values that divide its probability evenly.
    """)
    with page.cell():
        z = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)

        def badness(guess):
            mu, log_sigma = guess
            average = log_f(mu + np.exp(log_sigma) * z).mean()
            return -(average + log_sigma)

        mu, log_sigma = optimize.minimize(badness, [0, 0]).x
        print(f"mean {mu:.2f}, sd {np.exp(log_sigma):.2f}")
    found["variational"] = of_gaussian(mu, np.exp(log_sigma), cut)
    page.text(f"""
        Its mean is much closer to the grid's {found["grid"][0]:.2f} than Laplace's was. Its
        standard deviation falls short of the grid's {found["grid"][1]:.2f}, and that is typical.
        The shortfall can be severe when parameters are correlated and $q$ treats them as
        independent, as it does in ADVI, PyMC's default method of variational inference.
    """)


def side_by_side(page: pp.Page, model: pm.Model, seed: int, found: Summaries) -> Facts:
    page.section("The six methods side by side")
    table = pd.DataFrame(found, ["mean of φ", "sd of φ", "P(θ > 0.9)"]).T
    page.table(
        table.map("{:.2f}".format),
        """One posterior, six ways. Importance sampling, Metropolis and NUTS are random, so their
        last digit changes with the seed.""",
    )
    page.text("""
        The errors are of two kinds. Those of the three random methods fall towards zero as we
        take more draws. Those of the two Gaussians stay, however long we compute.

        pointpost runs several of these methods on the same PyMC model, and applies the checks for
        us. A run of NUTS that fails any of the three is marked `not-converged`.
    """)
    with page.cell():
        methods = ["laplace", "importance", "nuts"]
        result = pp.compare(model, estimators=methods, seed=seed)
        columns = ["estimator", "estimate", "sd", "status"]
        print(result.table[columns].round(2).to_string(index=False))
    page.text("""
        For these methods, `estimate` is the mean. An `ok` for `laplace` says only that the
        approximation is not far off. [Page 7](which_point.html) measures how far off it is, and
        asks whether that matters.
    """)
    return {f"pointpost_{name}": float(fit.estimate[0]) for name, fit in result.fits.items()}


def exercises(page: pp.Page, metropolis: Callable, seed: int, found: Summaries) -> Facts:
    page.section("Exercises")
    page.exercise(
        r"""A coin has the posterior $\mathrm{Beta}(a, b)$, with $a, b > 1$. Derive the Laplace
        approximation in $\theta$ itself. What is wrong with it for $\mathrm{Beta}(10, 2)$?""",
        rf"""Up to a constant, the log density is $(a - 1) \log \theta + (b - 1) \log(1 - \theta)$.
        Its derivative, $(a - 1) / \theta - (b - 1) / (1 - \theta)$, is zero at
        $m = (a - 1) / (a + b - 2)$. Minus the second derivative there is
        $$\frac{{a - 1}}{{m^2}} + \frac{{b - 1}}{{(1 - m)^2}} = \frac{{a + b - 2}}{{m (1 - m)}}$$
        so $s^2 = m (1 - m) / (a + b - 2)$. For $\mathrm{{Beta}}(10, 2)$ we get $m = 0.9$ and
        $s^2 = 0.009$. That Gaussian gives {stats.norm.sf(1, 0.9, 0.009**0.5):.0%} to the impossible
        values above 1, which is a good reason to work in log odds.""",
        "derive",
    )
    with page.solution() as code:
        phi = metropolis(3.0, seed)[500:]
        theta = 1 / (1 + np.exp(-phi))
        low, high = np.quantile(theta, [0.025, 0.975])
        print(f"next patient {theta.mean():.2f}")
        print(f"interval {low:.2f} to {high:.3f}")
    page.exercise(
        r"""Use `metropolis` to find the posterior predictive probability that the treatment works
        for the next patient, and a 95% credible interval for $\theta$.""",
        r"""Turn each draw of $\phi$ into a draw of $\theta$. No Jacobian is needed, because we are
        moving draws and not a density. The predictive probability is their mean.""",
        "code",
        code,
    )
    with page.solution() as code:
        long = metropolis(3.0, seed, length=40_000)
        moves = long[1:][np.diff(long) != 0]
        for name, kept in [("all", long), ("moves only", moves)]:
            print(f"{name}: sd {kept.std():.2f}")
    page.exercise(
        """A friend thinks that the repeated values in a Metropolis chain are a waste, and keeps a
        value only when the chain has moved. Will the standard deviation of those values be right,
        too small or too large? Decide, and then try it.""",
        f"""It will be too large. The chain rejects most often near the peak, where nearly every
        proposal leads downhill. Those repeats are what gives the peak its proper weight, so
        removing them favours the tails. The grid's value is {found["grid"][1]:.2f}.""",
        "predict",
        code,
    )
    page.exercise(
        r"""A chain estimates a probability near 0.5. What ESS makes the Monte Carlo error 0.01?
        What ESS makes it 0.001?""",
        r"""The quantity averaged is 1 or 0, each about half of the time, so its standard deviation
        is 0.5. Solving $0.5 / \sqrt{\mathrm{ESS}} = 0.01$ gives 2,500, and an error of 0.001 needs
        250,000. Each further digit costs a hundred times the work.""",
        "derive",
    )
    return {"next_patient": theta.mean(), "sd_all": long.std(), "sd_moves": moves.std()}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - MacKay (2003), *Information Theory, Inference, and Learning Algorithms*: chapter 27 on
          Laplace's method, 29 on importance sampling and Metropolis, 30 on Hamiltonian Monte
          Carlo, and 33 on variational methods.
        - Bishop (2006), *Pattern Recognition and Machine Learning*: sections 4.4, 10.1 and 11.2.
        - Hoffman and Gelman (2014), "The No-U-Turn Sampler", *Journal of Machine Learning
          Research* 15.
        - Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), "Rank-normalization, folding, and
          localization", *Bayesian Analysis* 16, for the R-hat and ESS that ArviZ computes.
    """)


@pp.experiment("Computing a posterior", "How do we get a posterior when there is no formula?")
def computing_posteriors(page: pp.Page, seed: int, quick: bool) -> dict:
    found: Summaries = {}
    k, n, cut, log_f = the_problem(page)
    curve = on_a_grid(page, log_f, cut, found)
    gradient, m, s = laplace(page, k, n, cut, curve, found)
    weighted(page, log_f, m, s, cut, seed, found)
    metropolis, chain = random_walk(page, log_f, cut, seed, found)
    facts = step_size(page, metropolis, chain, curve, seed, quick)
    facts |= agreement(page, metropolis, seed) | gliding(page, log_f, gradient, m)
    model = in_pymc(page, k, n, cut, seed, found)
    variational(page, log_f, cut, found)
    facts |= side_by_side(page, model, seed, found) | exercises(page, metropolis, seed, found)
    reading(page)
    page.finding(f"""
        A random walk of ten lines can draw from a posterior that has no formula. It gives a claim
        the probability {found["Metropolis"][2]:.2f}, where the exact answer is
        {found["grid"][2]:.2f} and a Gaussian fitted at the peak says {found["Laplace"][2]:.2f}. Its
        step size matters: in this run, {facts["steps"]:,} well-sized steps are worth
        {facts["ess_good"]:,.0f} independent draws, and as many tiny ones are worth
        {facts["ess_tiny"]:,.0f}.
    """)
    return facts | found


if __name__ == "__main__":
    computing_posteriors.main()
