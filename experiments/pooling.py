"""Fifteen apple trees: partial pooling, and three ways to choose a hierarchy's spread."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.figure import Figure
from scipy import stats

import pointpost as pp

style = pp.style
SPREADS = (0, 2, 4, 6, 8, 10, 12, 15, 20, 30, 60)
FEW_SPREADS = (0, 4, 10, 60)


def the_problem(page: pp.Page, seed: int) -> tuple:
    page.section("Fifteen trees, and few apples")
    page.text("""
        A grower wants to know which of her 15 trees bear the heaviest apples. She has weighed 20
        apples from one tree, but only two each from several others. What is her best estimate of
        each tree's true mean weight? We simulate the orchard, so that we know the answer.
    """)
    with page.cell():

        def orchard(rng):
            """The true means, and each apple's tree and weight."""
            counts = [2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8, 12, 20]
            z = rng.normal(150, 10, size=15)  # in grams
            tree = np.repeat(np.arange(15), counts)
            return z, tree, rng.normal(z[tree], 15)

        def summarise(tree, y):
            n = np.bincount(tree)  # each tree's number of apples
            ybar = np.bincount(tree, y) / n
            return n, ybar, ((y - ybar[tree]) ** 2).sum()

        truth, tree, y = orchard(np.random.default_rng(seed))
        data = summarise(tree, y)
        ybar = data[1]
        print(f"{len(y)} apples, with a mean of {y.mean():.0f} g")
        print(f"tree averages from {ybar.min():.0f} to {ybar.max():.0f} g")
    page.text(r"""
        Write $y_{ij}$ for apple $i$ of tree $j$. There are $J = 15$ trees and $n$ apples. Tree $j$
        has $n_j$ of them, with the average $\bar y_j$. We shall also need
        $S = \sum_j \sum_i (y_{ij} - \bar y_j)^2$, which measures the scatter within the trees.

        Two answers come to mind. *No pooling* gives each tree its own average, which is its MLE.
        But two apples may both be heavy by luck. *Complete pooling* gives every tree the average of
        all the apples. That is steady, but it denies that trees differ. We want something between
        the two: the trees are different, and yet alike. We can say exactly that in a model with two
        levels, where $z_j$ is the true mean of tree $j$:
        $$z_j \sim N(\mu, \tau^2)$$
        $$y_{ij} \sim N(z_j, \sigma^2)$$
        Here $\mu$ is the orchard's mean, $\tau$ is the *spread* between trees, and $\sigma$ is the
        noise between the apples of one tree. The $z_j$ are latent variables, like the labels of
        [page 10](gaussian_mixture.html), and the parameters are $\theta = (\mu, \tau, \sigma)$. Our
        simulation has $\theta = (150, 10, 15)$.
    """)
    page.definition(
        "hierarchical model",
        """In a **hierarchical model**, each group of rows has unknowns of its own, and these are
        drawn from one shared distribution whose parameters are unknown too. That distribution acts
        as a prior for each group, and is itself learnt from all the groups.""",
    )
    return orchard, summarise, data, truth, tree, y


def one_tree(page: pp.Page, data: tuple, truth: np.ndarray, quick: bool) -> Callable:
    page.section("Each tree borrows from the others")
    page.text(r"""
        Suppose for now that we know $\theta$. Then $z_j$ has a Gaussian prior, and the average of
        its $n_j$ apples has the variance $\sigma^2 / n_j$. Up to a constant, its log posterior is
        $$-\frac{n_j (\bar y_j - z_j)^2}{2 \sigma^2} - \frac{(z_j - \mu)^2}{2 \tau^2}$$
        This is a quadratic in $z_j$, so the posterior is Gaussian. Its variance $v_j$ is one over
        the curvature, and its mean $m_j$ is where the derivative is zero:
        $$\frac{1}{v_j} = \frac{n_j}{\sigma^2} + \frac{1}{\tau^2}$$
        $$\frac{n_j (\bar y_j - m_j)}{\sigma^2} = \frac{m_j - \mu}{\tau^2}$$
        Solving the second equation shows that $m_j$ is a weighted average of the tree's own average
        and the orchard's mean:
        $$m_j = w_j\, \bar y_j + (1 - w_j)\, \mu$$
        $$w_j = \frac{\tau^2}{\tau^2 + \sigma^2 / n_j}$$
        The variance can then be written $v_j = (1 - w_j)\, \tau^2$. With $\tau = 10$ and
        $\sigma = 15$, a tree with two apples has $w_j = 0.47$, so it trusts its own average about
        as much as the orchard's mean. A tree with twenty has $w_j = 0.90$.
    """)
    page.definition(
        "partial pooling",
        """**Partial pooling** estimates each group by a compromise between its own data and the
        data of all the groups. The fewer rows a group has, and the more alike the groups are, the
        more it relies on the others.""",
    )
    page.definition(
        "shrinkage",
        """**Shrinkage** is the movement of an estimate away from what its own data say, towards a
        common value such as the mean of all groups. It accepts some bias in return for less
        variance.""",
    )
    with page.cell():

        def e_step(data, mu, tau, sigma):
            """The posterior mean and variance of each tree."""
            n, ybar, _ = data
            w = tau**2 / (tau**2 + sigma**2 / n)
            return w * ybar + (1 - w) * mu, (1 - w) * tau**2

    n, ybar, _ = data
    place, dense = np.arange(1, len(n) + 1), np.linspace(0, 60, 241)

    def error(tau: float) -> float:
        return np.sqrt(np.mean((e_step(data, 150, tau, 15)[0] - truth) ** 2))

    errors = [error(tau) for tau in dense]

    def frame(tau: int) -> Figure:
        figure, (trees, curve) = style.figure(1, 2, size=(8.8, 4.2), width_ratios=[1.7, 1])
        m = e_step(data, 150, tau, 15)[0]
        trees.axhline(150, color=style.colour("prior"), lw=1)
        trees.vlines(place, ybar, m, color=style.colour("prior"), lw=1.5)
        trees.plot(place, ybar, "o", color=style.colour("data"), mfc="white", label="own average")
        trees.plot(place, m, "o", color=style.colour("posterior"), label="estimate")
        trees.plot(place, truth, "x", color="black", ms=5, label="truth")
        low, high = min(*ybar, *truth), max(*ybar, *truth)
        trees.set(title=f"The trees at τ = {tau}", xlabel="apples weighed", ylabel="grams")
        trees.set(ylim=(low - 3, high + 0.22 * (high - low)))
        trees.set_xticks(place, n)
        trees.legend(loc="upper center", ncols=3, handlelength=0.8, columnspacing=0.8)
        curve.plot(dense, errors, color=style.colour("posterior"))
        curve.plot(tau, error(tau), "o", color="black")
        curve.set(title=f"Error: {error(tau):.1f} g", xlabel="spread τ", ylabel="grams")
        return figure

    spreads = FEW_SPREADS if quick else SPREADS
    caption = """This orchard's estimates, with μ and σ held at their true values. The error is the
        root of the mean squared distance from the truth."""
    frames = ((tau, frame(tau)) for tau in spreads)
    page.slider(r"Spread $\tau$", frames, caption, start=spreads.index(10))
    page.text(r"""
        Move the slider. At $\tau = 0$ the pooling is complete, and at a large $\tau$ there is
        almost none. In between, the fewer apples a tree has, the more of the way it moves towards
        the orchard's mean. This is the ridge
        regression of [page 8](regularisation.html), with the penalty $\lambda = \sigma^2 / \tau^2$
        pulling each tree towards $\mu$. The grower cannot see the error curve, so she must learn
        $\tau$ from the apples. We shall try three ways.
    """)
    return e_step


def joint_mode(page: pp.Page, tree: np.ndarray, y: np.ndarray) -> dict:
    page.section("First way: maximise over everything")
    page.text("""
        The obvious plan is to give the three parameters priors, and to look for the MAP of all 18
        unknowns at once. The two standard deviations get half-normal priors, which are Gaussians
        cut off at zero. PyMC's own optimiser, `pm.find_MAP`, then does what we ask.
    """)
    page.definition(
        "joint mode",
        """The **joint mode** of a hierarchical model is the highest point of the posterior density
        over the parameters and the latent variables together. It often does not exist, and where it
        does, it can be far from the values that the posterior makes probable.""",
    )
    with page.cell():
        with pm.Model() as model:
            mu = pm.Normal("mu", 150, 50)
            tau = pm.HalfNormal("tau", 20)
            sigma = pm.HalfNormal("sigma", 30)
            z = pm.Normal("z", mu, tau, shape=15)
            pm.Normal("y", z[tree], sigma, observed=y)

        found = pm.find_MAP(
            model=model,
            jitter=False,  # no random start
            progressbar=False,
            return_inferencedata=True,
            compile_kwargs={"mode": "FAST_COMPILE"},
        ).posterior
        stock_tau, means = found["tau"].item(), found["z"].to_numpy()
        print(f"tau = {stock_tau:.2g}")
        print(f"trees from {means.min():.1f} to {means.max():.1f} g")
    page.text(r"""
        It reports no error, but its answer is absurd: the spread is all but zero, and every tree is
        the same. The optimiser is not at fault. The log
        density of the tree means is, up to a constant,
        $$-J \log \tau - \frac{1}{2 \tau^2} \sum_j (z_j - \mu)^2$$
        Put every $z_j$ exactly at $\mu$. The second term is then zero, and the first grows without
        limit as $\tau$ shrinks. The apples fit somewhat worse, but that cost is fixed. This is the
        collapsing component of [page 10](gaussian_mixture.html) again, and we can watch it in
        PyMC's own density.
    """)
    with page.cell():
        log_p = model.compile_logp(jacobian=False, mode="FAST_COMPILE")
        heights = []
        for small in (1e-3, 1e-6, 1e-9):
            point = {"mu": y.mean(), "z": np.full(15, y.mean())}
            point["tau_log__"] = np.log(small)  # PyMC stores the logs
            point["sigma_log__"] = np.log(y.std())
            heights.append(log_p(point))
            print(f"tau = {small:.0e}: log density {heights[-1]:.1f}")
    page.text("""
        So the density has no highest point, whatever the apples weigh, and `find_MAP` merely gave
        up somewhere on the way. With more apples it might have come to rest at a local maximum, but
        the spike would still be there.
    """)
    return {"stock_tau": stock_tau, "gains": np.diff(heights)}


def marginal(page: pp.Page, data: tuple, e_step: Callable) -> tuple:
    page.section("Second way: average over the trees")
    page.text(r"""
        The spike is very high, but it is also very narrow: it needs all 15 means to agree almost
        exactly. Probability is height times width, and maximising looks only at the height. For a
        mixture we did not maximise over the labels. We summed over them. Here the latent variables
        are continuous, so the sum becomes an integral:
        $$p(y \mid \theta) = \int p(y \mid z, \theta)\, p(z \mid \theta)\, dz$$
    """)
    page.definition(
        "marginal likelihood",
        """The **marginal likelihood** of a model's parameters is the density of the data with the
        latent variables integrated out, that is, averaged over their distribution. It is the
        evidence in Bayes' theorem for those variables, seen as a function of the parameters.""",
    )
    page.text(r"""
        We can do this integral by reasoning. A tree's average is $\mu$, plus the tree's own
        departure with the variance $\tau^2$, plus noise with the variance $\sigma^2 / n_j$.
        Independent Gaussians add up to a Gaussian, and their variances add. So $\bar y_j$ has the
        mean $\mu$ and the variance $V_j = \tau^2 + \sigma^2 / n_j$. The scatter within the trees
        depends on $\sigma$ alone. Together they give
        $$\ell(\theta) = \sum_j \log N(\bar y_j \mid \mu, V_j)
        - \frac{n - J}{2} \log (2 \pi \sigma^2) - \frac{S}{2 \sigma^2}
        - \frac12 \sum_j \log n_j$$
        Nothing here blows up at $\tau = 0$, since $V_j$ never falls below $\sigma^2 / n_j$.
    """)
    page.folded(
        "The integral, step by step",
        r"""
        The trees are independent given $\theta$, so take one, and let
        $S_j = \sum_i (y_{ij} - \bar y_j)^2$. Expanding the square shows that
        $$\sum_i (y_{ij} - z_j)^2 = S_j + n_j (\bar y_j - z_j)^2$$
        The density of this tree's apples is therefore
        $$(2 \pi \sigma^2)^{-n_j / 2}\, e^{-S_j / (2 \sigma^2)}\,
        e^{-n_j (\bar y_j - z_j)^2 / (2 \sigma^2)}$$
        The last factor equals $\sqrt{2 \pi \sigma^2 / n_j}$ times the density
        $N(\bar y_j \mid z_j, \sigma^2 / n_j)$, and only this holds $z_j$. Multiply it by
        $N(z_j \mid \mu, \tau^2)$ and integrate. The result is the density of a sum of two
        independent Gaussians, $N(\bar y_j \mid \mu, V_j)$. So the tree contributes
        $$n_j^{-1/2}\, (2 \pi \sigma^2)^{-(n_j - 1) / 2}\, e^{-S_j / (2 \sigma^2)}\,
        N(\bar y_j \mid \mu, V_j)$$
        Take logarithms and add up the trees to get $\ell$.
        """,
    )
    page.text(r"""
        Choosing a prior by maximising this is the empirical Bayes of [page 9](overfitting.html).
        And since it is a likelihood with latent variables, EM can climb it. We already have the
        **E step**: $z_j$ has the posterior $N(m_j, v_j)$. The **M step** maximises the average,
        over that posterior, of
        $$\log p(y, z \mid \theta) = \sum_j \log N(z_j \mid \mu, \tau^2)
        + \sum_j \sum_i \log N(y_{ij} \mid z_j, \sigma^2)$$
        If we knew the $z_j$, these would be two Gaussian fits as on [page 2](normal_mle.html),
        whose answers are a mean and two mean squares. The $z_j$ appear only in squares, and the
        average of $(z_j - c)^2$ is $(m_j - c)^2 + v_j$ for any number $c$. So the M step is
        $$\mu = \frac1J \sum_j m_j$$
        $$\tau^2 = \frac1J \sum_j \left( (m_j - \mu)^2 + v_j \right)$$
        $$\sigma^2 = \frac{S}{n} + \frac1n \sum_j n_j \left( (\bar y_j - m_j)^2 + v_j \right)$$
        The $v_j$ are what the joint mode forgets. Shrunken estimates are less spread out than the
        true means, and adding their uncertainty makes up for that.
    """)
    with page.cell():

        def log_marginal(data, mu, tau, sigma):
            n, ybar, S = data
            total = -(n - 1).sum() / 2 * np.log(2 * np.pi * sigma**2)
            total = total - S / (2 * sigma**2) - np.log(n).sum() / 2
            for n_j, ybar_j in zip(n, ybar, strict=True):
                sd = np.sqrt(tau**2 + sigma**2 / n_j)
                total = total + stats.norm.logpdf(ybar_j, mu, sd)
            return total

        def em(data, steps):
            n, ybar, S = data
            mu, tau, sigma = ybar.mean(), ybar.std(), ybar.std()
            for _ in range(steps):
                m, v = e_step(data, mu, tau, sigma)
                mu = m.mean()
                tau = np.sqrt(np.mean((m - mu) ** 2 + v))
                squares = S + n @ ((ybar - m) ** 2 + v)
                sigma = np.sqrt(squares / n.sum())
            return np.array([mu, tau, sigma])

        for steps in (0, 1, 2, 5, 20, 1000):
            theta = em(data, steps)
            height = log_marginal(data, *theta)
            print(f"step {steps:4}: {theta.round(2)} {height:.3f}")
    page.text("Each line shows μ, τ and σ, and then the log of the marginal likelihood.")
    if log_marginal(data, theta[0], 0, theta[2]) > height:
        page.warning("""
            In this run the trees' averages happen to vary no more than noise would make them. So
            the maximum is at τ = 0, and EM is still creeping towards it. Exercise 1 explains this.
        """)
    return log_marginal, em, theta


def two_curves(
    page: pp.Page, data: tuple, theta: np.ndarray, e_step: Callable, log_marginal: Callable
) -> None:
    mu, best, sigma = theta
    taus = np.geomspace(0.03, 60, 300)
    averaged = log_marginal(data, mu, taus, sigma)
    variances = e_step(data, mu, taus[:, None], sigma)[1]
    joint = averaged - np.log(2 * np.pi * variances).sum(axis=1) / 2  # an integral over its width
    figure, (first, second) = style.figure(1, 2, sharex=True)
    first.plot(taus, joint, **style.style("map"))
    first.set(title="Maximised over the trees", ylabel="log p(y, z | θ) at the best z")
    second.plot(taus, averaged, **style.style("mle"))
    second.plot(best, log_marginal(data, *theta), **style.marker("mle"), label=f"τ = {best:.1f}")
    second.set(title="Averaged over the trees", ylabel="log marginal likelihood")
    second.legend(loc="lower left")
    for ax in (first, second):
        ax.set(xscale="log", xlabel="spread τ", xlim=taus[[0, -1]])
        ax.set_xticks([0.1, 1, 10], ["0.1", "1", "10"])
    caption = """The same model and apples, with μ and σ at EM's estimates. As τ shrinks, the joint
        density rises for ever, while the marginal likelihood levels off."""
    page.figure(figure, caption, cover=True)


def the_posterior(
    page: pp.Page, data: tuple, theta: np.ndarray, e_step: Callable, log_marginal: Callable
) -> dict:
    page.section("Third way: average over the spread too")
    page.text(r"""
        Empirical Bayes plugs in one value of $\tau$, as though 15 trees could settle it. The full
        posterior keeps the doubt. With the trees integrated out, only three unknowns remain, so the
        grid approximation of [page 6](computing_posteriors.html) is enough:
        $$p(\theta \mid y) \propto p(y \mid \theta)\, p(\theta)$$
        A tree's posterior is then a mixture of the Gaussians $N(m_j, v_j)$, one for each point of
        the grid, weighted by that point's probability. Its variance is the average of the $v_j$,
        plus the variance of the $m_j$ from point to point. We use the priors of the PyMC model.
    """)
    with page.cell():
        axes = np.arange(120, 181, 2.0), np.arange(0.25, 50, 0.5)
        grid = np.meshgrid(*axes, np.arange(8.0, 26), indexing="ij")
        mus, taus, sigmas = (g.ravel() for g in grid)
        log_post = log_marginal(data, mus, taus, sigmas)
        log_post += stats.norm.logpdf(mus, 150, 50)
        log_post += stats.halfnorm.logpdf(taus, scale=20)
        log_post += stats.halfnorm.logpdf(sigmas, scale=30)
        post = np.exp(log_post - log_post.max())
        post /= post.sum()

        m, v = e_step(data, *(g.reshape(-1, 1) for g in grid))
        mean = post @ m
        sd = np.sqrt(post @ (v + (m - mean) ** 2))
        print(f"posterior mean of tau {post @ taus:.1f}")
    plug_m, plug_v = e_step(data, *theta)
    j = int(np.argmax(abs(data[1] - theta[0])[:5]))  # the first five trees have two apples each
    mass = post.reshape(grid[0].shape).sum(axis=(0, 2))
    low, high = np.interp([0.025, 0.975], [0, *mass.cumsum()], [0, *(axes[1] + 0.25)])
    figure, (spread, single) = style.figure(1, 2, size=(8.6, 3.8))
    spread.plot(axes[1], mass / 0.5, label="posterior", **style.style("posterior"))
    spread.plot(axes[1], stats.halfnorm.pdf(axes[1], 0, 20), label="prior", **style.style("prior"))
    spread.axvline(theta[1], label="EM", **style.style("mle"))
    spread.set(title="The spread", xlabel="τ", ylabel="density", xlim=(0, 30), ylim=(0, None))
    spread.legend(loc="upper right", handlelength=1.5)
    z, kept = mean[j] + sd[j] * np.linspace(-4, 5.5, 150), post > 1e-7
    density = stats.norm.pdf(z[:, None], m[kept, j], np.sqrt(v[kept, j])) @ post[kept]
    plugged = stats.norm.pdf(z, plug_m[j], np.sqrt(plug_v[j]))
    single.plot(z, density, label="posterior", **style.style("posterior"))
    single.plot(z, plugged, label="plug-in", **style.style("mle"))
    single.set(title="A tree with two apples", xlabel="its true mean, in grams", ylabel="density")
    single.set(ylim=(0, None))
    single.legend(loc="upper right", handlelength=1.5)
    page.figure(figure, "Of the trees with two apples, this one's average is furthest from μ.")
    page.text(f"""
        In this run the 95% credible interval for τ runs from {low:.1f} to {high:.1f}, around EM's
        {theta[1]:.1f}. The tree in the figure has an average of {data[1][j]:.0f} g. Plugging in
        EM's estimates gives it {plug_m[j]:.1f} g with a standard deviation of
        {np.sqrt(plug_v[j]):.1f}. The full posterior gives {mean[j]:.1f} g, with {sd[j]:.1f}. The
        plug-in is more certain, because it ignores the doubt about μ and τ.
    """)
    widening = sd[j] / np.sqrt(plug_v[j])
    return {"low": low, "high": high, "mean_tau": post @ taus, "widening": widening}


def the_check(page: pp.Page, tree: np.ndarray, y: np.ndarray, seed: int) -> dict:
    page.section("The three ways in pointpost")
    page.text("""
        pointpost has this model as the lesson `random-effects`, which is another name for the
        departures of the groups from the mean. We give it our priors, and ask for all three
        answers. `map` looks for the joint mode, `reference-mle` is EM, and `importance` finds the
        posterior by importance sampling.
    """)
    with page.cell():
        priors = {"m0": 150, "s0": 50, "tau_scale": 20, "sigma_scale": 30}
        lesson = pp.lesson("random-effects", **priors)
        apples = pd.DataFrame({"group": tree, "y": y})
        result = pp.compare(
            lesson,
            apples,
            response="y",
            estimators=["map", "reference-mle", "importance"],
            seed=seed,
        )
        rows = result.table.query("parameter == 'tau'")
        for row in rows.dropna(subset="estimate").itertuples():
            print(f"{row.estimator}: tau = {row.estimate:.1f}, {row.status}")
        print("map:", result.fits["map"].status)
    page.text("""
        The first line is the maximum that our EM climbs to. The second is the posterior mean, which
        matches our grid up to Monte Carlo error. For the joint mode, pointpost gives no number,
        and says that there is no maximum. NUTS can sample this posterior
        too, but the narrow spike at small τ can trouble it, which is a subject of
        [page 17](when_the_mode_misleads.html).
    """)
    return {"pointpost": rows.set_index("estimator"), "fit": result.fits["reference-mle"]}


def many_orchards(
    page: pp.Page,
    orchard: Callable,
    summarise: Callable,
    e_step: Callable,
    em: Callable,
    seed: int,
    quick: bool,
) -> dict:
    page.section("Does pooling pay?")
    page.text("""
        One orchard could be luck. So we simulate many, estimate θ by EM in each, and measure how
        far the three kinds of estimate are from the true means of the trees.
    """)
    count = 100 if quick else 500
    with page.cell():
        rng, squares, covered = np.random.default_rng(seed), [], []
        for _ in range(count):
            true, trees, weights = orchard(rng)
            seen = summarise(trees, weights)
            m, v = e_step(seen, *em(seen, steps=100))
            guesses = seen[1], weights.mean(), m
            squares.append([np.mean((g - true) ** 2) for g in guesses])
            covered.append(abs(m - true) < 1.96 * np.sqrt(v))
        none, complete, partial = np.sqrt(np.mean(squares, axis=0))
        print(f"no pooling        {none:.1f} g")
        print(f"complete pooling  {complete:.1f} g")
        print(f"partial pooling   {partial:.1f} g")
        print(f"coverage of its 95% intervals {np.mean(covered):.0%}")
    page.text(f"""
        Partial pooling beats both extremes on average, though it was never told τ. It does not win
        for every tree: one that really is exceptional is pulled too far in. And the plug-in's 95%
        intervals hold the truth only {np.mean(covered):.0%} of the time. So maximising the
        marginal likelihood gives good estimates, but with few groups its error bars are too narrow.
        The full posterior widens them by the doubt about θ.
    """)
    errors = {"none": none, "complete": complete, "partial": partial}
    return errors | {"coverage": np.mean(covered), "orchards": count}


def exercises(page: pp.Page, data: tuple, e_step: Callable, em: Callable) -> dict:
    page.section("Exercises")
    page.exercise(
        r"""Suppose that every tree has the same number $c$ of apples, and that $\sigma$ is known.
        Find the $\mu$ and $\tau$ that maximise the marginal likelihood. When is $\hat\tau = 0$?""",
        r"""The averages are then i.i.d. Gaussians with the variance $V = \tau^2 + \sigma^2 / c$. So
        $\hat\mu$ is their mean, and the best $V$ is their mean squared distance from it, $s^2$. But
        $V$ cannot be below $\sigma^2 / c$, and the likelihood falls as $V$ rises past $s^2$. Hence
        $$\hat\tau^2 = \max (0,\ s^2 - \sigma^2 / c)$$
        The estimate is zero whenever the averages vary no more than noise alone would make them.
        The plug-in then claims to know that all the trees are equal. The posterior does not.""",
        "derive",
    )
    page.exercise(
        r"""How many apples must a tree have before its own average gets half of the weight? And
        what is the estimate for a sixteenth tree, from which no apple was weighed?""",
        r"""The weight can be written $w_j = n_j / (n_j + \sigma^2 / \tau^2)$, so it is a half at
        $n_j = \sigma^2 / \tau^2$. With the true values that is 2.25: the rest of the orchard is
        worth about two apples. With no apples $w_j = 0$, so the new tree has $N(\mu, \tau^2)$.""",
        "derive",
    )
    with page.solution() as code:
        mu, tau, sigma = em(data, steps=1000)
        tau = tau / 2
        for step in range(1, 6):
            m, _ = e_step(data, mu, tau, sigma)
            tau = np.sqrt(np.mean((m - mu) ** 2))  # without v
            print(f"step {step}: tau = {tau:.2g}")
    page.exercise(
        r"""Leave $v_j$ out of the M step for $\tau$, and hold $\mu$ and $\sigma$ at EM's estimates.
        Start from half of EM's $\tau$. Where will the steps lead?""",
        r"""To zero. A small $\tau$ shrinks the estimates together, their small spread gives a still
        smaller $\tau$, and so on. Without $v_j$, the two steps maximise the joint density in turn
        over $z$ and over $\tau$, so they climb into its spike.""",
        "predict",
        code,
    )
    facts = {"without_v": tau}
    with page.solution() as code:
        m, v = e_step(data, *em(data, steps=1000))
        rng = np.random.default_rng(0)
        draws = rng.normal(m, np.sqrt(v), size=(10_000, 15))
        chance = np.bincount(draws.argmax(axis=1), minlength=15) / 10_000
        n, ybar, _ = data
        for j in np.argsort(-ybar)[:4]:
            print(f"{n[j]:2} apples, average {ybar[j]:.0f}: {chance[j]:.0%}")
    page.exercise(
        """Answer the grower's question. With EM's estimates plugged in, draw 10,000 sets of tree
        means from their posteriors, and count how often each tree is the heaviest. List the four
        trees with the highest averages.""",
        f"""In this run the likeliest tree has a chance of {chance.max():.0%}. A high average counts
        for more when it rests on more apples, so the order of the chances need not be the order of
        the averages.""",
        "code",
        code,
    )
    return facts


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - McElreath, *Statistical Rethinking* (second edition, 2020): chapter 13 introduces partial
          pooling, with simulations like ours.
        - Gelman and others, *Bayesian Data Analysis* (third edition, 2013): chapter 5, and
          especially section 5.4, derives this model's posterior.
        - Bishop, *Pattern Recognition and Machine Learning* (2006): section 3.5 maximises a
          marginal likelihood, and section 9.3.4 does so by EM.
        - MacKay, *Information Theory, Inference, and Learning Algorithms* (2003): chapter 28
          explains the evidence as a height times a width.
    """)


@pp.experiment("Partial pooling", "How much should a small group borrow from the others?")
def pooling(page: pp.Page, seed: int, quick: bool) -> dict:
    orchard, summarise, data, truth, tree, y = the_problem(page, seed)
    e_step = one_tree(page, data, truth, quick)
    facts = joint_mode(page, tree, y)
    log_marginal, em, theta = marginal(page, data, e_step)
    two_curves(page, data, theta, e_step, log_marginal)
    facts |= the_posterior(page, data, theta, e_step, log_marginal)
    facts |= the_check(page, tree, y, seed)
    facts |= many_orchards(page, orchard, summarise, e_step, em, seed, quick)
    facts |= exercises(page, data, e_step, em)
    reading(page)
    page.finding(f"""
        We estimate each tree's mean apple weight from a few apples. Over {facts["orchards"]}
        simulated orchards, pulling each tree towards the others cuts the error from
        {facts["none"]:.1f} g to {facts["partial"]:.1f} g. How far to pull depends on the spread τ
        between trees, which is truly 10 g. Maximising the posterior over τ and the trees together
        fails, because it grows without limit as τ nears zero. If we
        average over the trees first, EM gives τ = {theta[1]:.1f} g in our orchard.
    """)
    return facts | {"theta": theta, "height": log_marginal(data, *theta), "tree": tree, "y": y}


if __name__ == "__main__":
    pooling.main()
