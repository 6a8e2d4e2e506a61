"""EM for three Gaussian clusters: its steps, why they climb, and three things that go wrong."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import entr, logsumexp, rel_entr
from sklearn.mixture import GaussianMixture

import pointpost as pp

type Theta = tuple[np.ndarray, np.ndarray, np.ndarray]  # weights, means, covariances

style = pp.style
CENTRES = [(0, 0), (5, 5), (0, 5)]
RGB = np.array([to_rgb(style.class_colour(j)) for j in range(3)])
AXIS = np.linspace(-5, 10, 130)
GRID = np.array([(a, b) for b in AXIS for a in AXIS])
ARRIVED = 0.01  # of log-likelihood still to gain
PLANE = {"xlabel": "dye 1", "ylabel": "dye 2", "xlim": (-5, 10), "ylim": (-5, 10), "aspect": 1}


def circles(means: list, sds: tuple[float, ...]) -> dict[str, float]:
    """Three round components of equal weight, under pointpost's labels."""
    at = {}
    for j, ((a, b), sd) in enumerate(zip(means, sds, strict=True)):
        at |= {f"weight[{j}]": 1 / 3, f"mu[{j}, x1]": a, f"mu[{j}, x2]": b}
        at |= {f"cov[{j}, x1, x1]": sd**2, f"cov[{j}, x1, x2]": 0, f"cov[{j}, x2, x2]": sd**2}
    return at


def plain_em(y: np.ndarray, start: dict[str, float], steps: int, goal: str = "mle") -> Any:
    """pointpost's EM from one start, which also judges where it ends."""
    plain = pp.estimator(f"reference-{goal}", method="em", start=start, steps=steps)
    lesson, data = pp.lesson("gaussian-mixture", components=3), pd.DataFrame(y, None, ["x1", "x2"])
    return pp.compare(lesson, data, estimators={"EM": plain}).fits["EM"]


def last_step(fit: Any) -> Theta:
    at = fit.history.iloc[-1]
    weight, mean, cov = (at.filter(like=f"{name}[").to_numpy() for name in ("weight", "mu", "cov"))
    return weight, mean.reshape(3, 2), cov.reshape(3, 2, 2)


def draw(ax: Axes, y: np.ndarray, theta: Theta, e_step: Callable) -> None:
    """The points in the colours of their responsibilities, the ellipses and decision regions."""
    winner = e_step(GRID, theta)[0].argmax(axis=1).reshape(len(AXIS), -1)
    ax.contourf(AXIS, AXIS, winner, [-0.5, 0.5, 1.5, 2.5], cmap=ListedColormap(RGB), alpha=0.13)
    ax.scatter(*y.T, c=(e_step(y, theta)[0] @ RGB).clip(0, 1), s=7, linewidths=0)
    for mean, cov, colour in zip(*theta[1:], RGB, strict=True):
        style.ellipse(ax, mean, cov, color=colour * 0.6)
    ax.set(**PLANE)


def titled(height: float) -> str:
    return f"ℓ = {height:,.1f}".replace("-", "−")


def the_problem(page: pp.Page, seed: int) -> np.ndarray:
    page.section("Three kinds of blood cell, and no labels")
    page.text("""
        A laboratory stains 900 blood cells with two dyes, and measures how brightly each cell
        glows with each dye, on a log scale. The sample holds three kinds of cell, which form three
        clusters of points. But no row has a *label* that says which kind it is. How common is each
        kind, and what does it look like? We simulate the measurements, so that we can check our
        answer against the truth.
    """)
    with page.cell():
        rng = np.random.default_rng(seed)
        normal = rng.multivariate_normal
        first = normal([0, 0], [[0.8, 0.4], [0.4, 0.8]], 300)
        second = normal([5, 5], [[0.6, 0.2], [0.2, 1.0]], 300)
        third = normal([0, 5], [[0.7, 0.0], [0.0, 0.5]], 300)
        y = np.vstack([first, second, third])  # a row for each cell
    figure, ax = style.figure(size=(4.8, 4))
    ax.scatter(*y.T, color=style.colour("data"), s=6, linewidths=0)
    ax.set(**PLANE)
    page.figure(figure, "The data. One Gaussian would put its peak where there are few cells.")
    page.text(r"""
        Imagine that each row is made in two stages. First a kind $z_i$ is drawn, which is $j$ with
        probability $\pi_j$. Then $y_i$ is drawn from that kind's own Gaussian, with the mean
        $\mu_j$ and the covariance matrix $\Sigma_j$ of [page 2](normal_mle.html). We see $y_i$,
        and never $z_i$.
    """)
    page.definition(
        "latent variable",
        """A **latent variable** is a random quantity in a model that helps to produce the data but
        is never observed, such as the cluster that a row came from.""",
    )
    page.text(r"""
        To get the density of what we do see, we add up the three ways in which it can arise:
        $$p(y_i \mid \theta) = \sum_j p(y_i, z_i = j \mid \theta)
        = \sum_j {\pi_j\, N(y_i \mid \mu_j, \Sigma_j)}$$
        Here $N$ is the Gaussian density, and $\theta$ stands for all the $\pi_j$, $\mu_j$ and
        $\Sigma_j$ together.
    """)
    page.definition(
        "mixture",
        """A **mixture** is a distribution whose density is a weighted sum of other densities,
        called its *components*. The *weights* are positive and add up to 1. To draw from it, pick a
        component with the weights as probabilities, and then draw from that component.""",
    )
    page.text(r"""
        The rows are independent, so the log-likelihood is
        $$\ell(\theta) = \sum_i \log \sum_j \pi_j\, N(y_i \mid \mu_j, \Sigma_j)$$
        With one Gaussian, the logarithm cancelled the exponential, and we could solve for the point
        where the gradient is zero. Now a sum stands between the two. Every parameter appears in
        every equation, and no formula gives the solution.
    """)
    return y


def two_steps(page: pp.Page) -> tuple[Callable, Callable, Callable]:
    page.section("Guess the labels, then refit")
    page.text(r"""
        The problem has two halves, and each would be easy if we had the answer to the other.
        **If we knew the parameters**, Bayes' theorem from [page 4](bayes_rule.html) would tell us
        about the labels. The weight $\pi_j$ is the prior, and the Gaussian is the likelihood:
        $$r_{ij} = P(z_i = j \mid y_i, \theta)
        = \frac{\pi_j\, N(y_i \mid \mu_j, \Sigma_j)}{p(y_i \mid \theta)}$$
    """)
    page.definition(
        "responsibility",
        """The **responsibility** of a mixture's component for a row is the posterior probability
        that this component produced that row, given the present values of the parameters. A row's
        responsibilities add up to 1.""",
    )
    page.text(r"""
        **If we knew the labels**, we would sort the rows into three heaps, and take the share, the
        mean and the covariance of each heap. We have only responsibilities, so we let row $i$ count
        as the fraction $r_{ij}$ of a row in heap $j$. That heap then holds $n_j = \sum_i r_{ij}$
        rows, and its estimates are
        $$\pi_j = \frac{n_j}{n}$$
        $$\mu_j = \frac{1}{n_j} \sum_i r_{ij}\, y_i$$
        $$\Sigma_j = \frac{1}{n_j} \sum_i r_{ij}\, (y_i - \mu_j)(y_i - \mu_j)^\top$$
        So we guess the parameters, and then solve the two halves in turn. For now this is only a
        plausible recipe. We shall prove below that it climbs the likelihood.
    """)
    page.definition(
        "EM algorithm",
        """The **EM algorithm** (expectation–maximisation) climbs the likelihood of a model with
        latent variables by repeating two steps. The *E step* finds the posterior of the latent
        variables under the present parameters. The *M step* averages the log density of the data
        and the latent variables over that posterior, and moves to the parameters that maximise this
        average. No step lowers the likelihood.""",
    )
    page.text("""
        Here is EM in twenty lines. The E step works with logarithms, since densities can be too
        small for a computer to hold. `logsumexp` gives the log of a sum from the logs of its terms.
        With `aweights` and `bias=True`, `np.cov` is our formula for a weighted covariance matrix.
    """)
    with page.cell():

        def e_step(y, theta):
            """The responsibilities, and the log-likelihood."""
            logs = np.empty((len(y), len(theta[0])))
            for j, (w, m, c) in enumerate(zip(*theta, strict=True)):
                gaussian = stats.multivariate_normal(m, c)
                logs[:, j] = np.log(w) + gaussian.logpdf(y)
            log_p = logsumexp(logs, axis=1, keepdims=True)
            return np.exp(logs - log_p), log_p.sum()

        def m_step(y, r):
            """The new theta: weights, means and covariances."""
            size = r.sum(axis=0)
            mean = r.T @ y / size[:, None]
            cov = [np.cov(y.T, aweights=a, bias=True) for a in r.T]
            return size / len(y), mean, np.array(cov)

        def em(y, start, steps):
            path = [start]
            for _ in range(steps):
                r, _ = e_step(y, path[-1])
                path.append(m_step(y, r))
            return path

    return e_step, m_step, em


def step_by_step(
    page: pp.Page, y: np.ndarray, e_step: Callable, em: Callable, quick: bool
) -> tuple[list[Theta], dict]:
    page.section("EM, step by step")
    page.text("We start from a poor guess on purpose: three wide circles, all in the wrong place.")
    with page.cell():
        guess = np.array([[3.0, -1.0], [5.0, 1.0], [3.0, 2.0]])
        start = np.ones(3) / 3, guess, np.array([4 * np.eye(2)] * 3)
        path = em(y, start, steps=60)
        height = np.array([e_step(y, theta)[1] for theta in path])
        for step in (0, 1, 2, 5, 10, 20, 60):
            print(f"step {step:2}: log-likelihood {height[step]:.2f}")
    last = int(np.argmax(height > height[-1] - ARRIVED))

    def frame(step: int) -> Figure:
        figure, (plane, climb) = style.figure(1, 2, size=(8.6, 4.3))
        draw(plane, y, path[step], e_step)
        plane.set(title=f"The components at step {step}")
        climb.plot(height[: last + 1], color=style.colour("mle"), alpha=0.25)
        climb.plot(height[: step + 1], "o-", color=style.colour("mle"))
        climb.set(title=titled(height[step]), xlabel="step", ylabel="log-likelihood")
        climb.locator_params(axis="x", integer=True)
        return figure

    spaced = np.linspace(1, last, 3 if quick else 15).round().astype(int)
    caption = """Move the slider to run EM. A point's colour mixes its responsibilities, and the
        background shows which is largest. Each ellipse is two standard deviations from its mean."""
    page.slider("EM step", ((i, frame(i)) for i in np.unique([0, *spaced])), caption)
    weight, mean, _ = path[-1]
    miss = max(np.linalg.norm(path[last][1] - centre, axis=1).min() for centre in CENTRES)
    page.text(f"""
        The first step moves all three Gaussians onto the data, and gains
        {height[1] - height[0]:,.0f} in log-likelihood. After that they divide the points among
        themselves. A component that is a little better at one cluster gets more responsibility for
        it, moves towards it, and so becomes better still. After {last} steps, less than {ARRIVED}
        is left to gain, and each true centre has a fitted mean within {miss:.2f} of it.
    """)
    columns = ["weight", "mean of dye 1", "mean of dye 2"]
    table = pd.DataFrame(np.column_stack([weight, mean]).round(2), columns=columns)
    caption = f"EM's answer. The truth is a third each at {str(CENTRES)[1:-1]}."
    page.table(table.rename_axis("component"), caption)
    return path, {"steps": last, "height": height, "miss": miss}


def the_proof(page: pp.Page) -> None:
    page.section("Why no step goes down")
    page.text(r"""
        The log of a sum is hard to maximise, and a sum of logs is easy. We shall build a sum of
        logs that lies below $\ell$ everywhere and touches it at the present parameters. Climbing
        that function must then push $\ell$ up too. The tool is an inequality about averages.
    """)
    page.definition(
        "Jensen's inequality",
        r"""**Jensen's inequality** says that for a concave function, one that curves downwards, the
        function of an average is at least the average of the function. For the logarithm,
        $\log \sum_j q_j a_j \ge \sum_j q_j \log a_j$, where the $a_j$ are positive and the $q_j$
        are probabilities that add up to 1. The two sides agree if all the $a_j$ are equal.""",
    )
    page.text(r"""
        For example, the average of 1 and 100 is 50.5, whose log is 3.92, while the average of their
        logs is only 2.30. To see why it always holds, call the average $\bar a$. The logarithm lies
        below its tangent there, so $\log a_j \le \log \bar a + (a_j - \bar a) / \bar a$. Multiply
        by $q_j$ and add up over $j$. The last terms cancel, and the inequality remains.

        **First, build the bound.** For each row, choose any probabilities $q_{ij}$ for its label.
        Write $p_{ij} = \pi_j\, N(y_i \mid \mu_j, \Sigma_j)$ for short. Multiplying and dividing by
        $q_{ij}$ turns the sum into an average, to which Jensen's inequality applies:
        $$\log p(y_i \mid \theta) = \log \sum_j q_{ij} \frac{p_{ij}}{q_{ij}}
        \ge \sum_j q_{ij} \log \frac{p_{ij}}{q_{ij}}$$
        Adding up the rows gives a lower bound on the whole log-likelihood:
        $$\ell(\theta) \ge B(q, \theta) = \sum_i \sum_j q_{ij} \log \frac{p_{ij}}{q_{ij}}$$
    """)
    page.definition(
        "ELBO",
        r"""The **ELBO**, or evidence lower bound, is the average of
        $\log p(y, z \mid \theta) - \log q(z)$ over any distribution $q$ for the latent variables
        $z$. It is never above $\log p(y \mid \theta)$, and equals it when $q$ is the posterior of
        $z$. It has this name because $p(y \mid \theta)$ is the evidence in Bayes' theorem for
        $z$.""",
    )
    page.text(r"""
        **Second, measure the gap.** By the formula for the responsibilities,
        $p_{ij} = r_{ij}\, p(y_i \mid \theta)$. Put this into the ELBO $B$, split the logarithm, and
        use $\sum_j q_{ij} = 1$:
        $$B(q, \theta) = \sum_i \log p(y_i \mid \theta)
        - \sum_i \sum_j q_{ij} \log \frac{q_{ij}}{r_{ij}}$$
        The first term is $\ell(\theta)$. The second measures how far our $q$ is from the
        responsibilities.
    """)
    page.definition(
        "KL divergence",
        r"""The **KL divergence** (Kullback–Leibler divergence) between two distributions is
        $\mathrm{KL}(q \,\|\, r) = \sum_j q_j \log (q_j / r_j)$, in nats, with an integral in place
        of the sum for densities. It is zero when $q = r$ and positive otherwise. It is not a
        distance, since swapping $q$ and $r$ usually changes it.""",
    )
    page.text(r"""
        (It has nothing to do with the divergences of NUTS.) So we have found that
        $$\ell(\theta) = B(q, \theta) + \sum_i \mathrm{KL}(q_i \,\|\, r_i)$$

        **Third, climb.** The E step sets $q$ to the responsibilities under the present $\theta$.
        That makes every KL divergence zero, so the bound touches $\ell$. The M step keeps this $q$
        and moves to the $\theta_{\text{new}}$ at which the bound is highest. Therefore
        $$\ell(\theta_{\text{new}}) \ge B(q, \theta_{\text{new}})
        \ge B(q, \theta) = \ell(\theta)$$
        The first relation holds because $B$ is a lower bound, the second because of the M step, and
        the third because of the E step. It remains to show that the weighted averages of our recipe
        are indeed the top of the bound.
    """)
    page.folded(
        "The M step's three formulas, derived",
        r"""
        Hold $q_{ij} = r_{ij}$ fixed. The terms $-r_{ij} \log r_{ij}$ of $B$ are then constant, and
        what is left to maximise is
        $$Q(\theta) = \sum_j n_j \log \pi_j
        + \sum_j \sum_i r_{ij} \log N(y_i \mid \mu_j, \Sigma_j)$$
        The weights and each of the Gaussians have terms of their own, so we can treat them apart.

        **The weights.** Let $s_j = n_j / n$. Then
        $\sum_j n_j \log \pi_j = n \sum_j s_j \log s_j - n\, \mathrm{KL}(s \,\|\, \pi)$. This is
        largest when the KL divergence is zero, that is at $\pi_j = n_j / n$.

        **A mean.** Write $d_i = y_i - \mu_j$ and $A = \Sigma_j^{-1}$. Up to a constant, the terms
        of component $j$ are
        $$\frac{n_j}{2} \log \det A - \frac12 \sum_i r_{ij}\, d_i^\top A\, d_i$$
        The gradient in $\mu_j$ is $A \sum_i r_{ij} (y_i - \mu_j)$, which is zero at
        $\mu_j = \sum_i r_{ij}\, y_i / n_j$. The Hessian is $-n_j A$, so this is a maximum.

        **A covariance.** Differentiate with respect to each entry of $A$. The derivatives of
        $\log \det A$ form the matrix $A^{-1} = \Sigma_j$, and those of $d^\top A\, d$ form
        $d\, d^\top$, as on page 2. So we need
        $$\frac{n_j}{2} \Sigma_j - \frac12 \sum_i r_{ij}\, d_i\, d_i^\top = 0$$
        which gives $\Sigma_j = \sum_i r_{ij}\, d_i\, d_i^\top / n_j$. The function is concave in
        $A$, so this too is a maximum.
        """,
    )


def the_bound(page: pp.Page, y: np.ndarray, path: list[Theta], e_step: Callable) -> dict:
    page.text("""
        We can watch the chain of inequalities hold in EM's second step. SciPy's `rel_entr` gives
        the terms of a KL divergence.
    """)
    with page.cell():

        def elbo(q, theta):
            r, log_likelihood = e_step(y, theta)
            return log_likelihood - rel_entr(q, r).sum()  # minus KL

        old, new = path[1], path[2]
        q, before = e_step(y, old)
        print(f"old log-likelihood  {before:.2f}")
        print(f"bound after E step  {elbo(q, old):.2f}")
        print(f"bound after M step  {elbo(q, new):.2f}")
        print(f"new log-likelihood  {e_step(y, new)[1]:.2f}")

    def moved(share: float) -> Theta:
        return old[0], old[1] + share * (new[1] - old[1]), old[2]

    t = np.linspace(-2, 4, 31)
    figure, ax = style.figure(size=(7.6, 3.8))
    heights = [e_step(y, moved(share))[1] for share in t]
    ax.plot(t, heights, color=style.colour("mle"), label="the log-likelihood ℓ")
    ax.plot(t, [elbo(q, moved(share)) for share in t], "--", color="black", label="the ELBO B")
    for place, step in [(0, "E step: they touch"), (1, "M step: the top of B")]:
        ax.plot(place, elbo(q, moved(place)), "so"[place], ms=9, label=step)
    ax.set(xlabel="movement of the means, in M steps", ylabel="log-likelihood")
    ax.legend()
    caption = """A slice through step 2. Only the means move here, so the gain is smaller than that
        of the whole step."""
    page.figure(figure, caption)
    page.text(r"""
        Nothing in the three stages used the Gaussian's formula, so the proof holds for any latent
        variable. It also gives the MAP: add the log prior to both $\ell$ and $B$, and only the M
        step changes.

        The same identity explains the variational inference of [page 6](computing_posteriors.html).
        Put that page's parameter $\phi$ in the place of $z$. With $f$ for the likelihood times the
        prior, and $Z$ for its integral,
        $$\log Z = B + \mathrm{KL}(q \,\|\, \text{posterior})$$
        $$B = \int q \log f\, d\phi - \int q \log q\, d\phi$$
        For a Gaussian $q$ with the standard deviation $\sigma$, the average of $-\log q$ is
        $\log \sigma$ plus a constant. So $B$ is the sum that we maximised there. Since $Z$ does not
        depend on $q$, raising $B$ lowers the KL divergence from the posterior by just as much.
    """)
    weight, mean, cov = new
    logs = [stats.multivariate_normal(m, c).logpdf(y) for m, c in zip(mean, cov, strict=True)]
    defined = (q * (np.log(weight) + np.transpose(logs)) + entr(q)).sum()
    return {"bound": elbo(q, new), "bound_by_definition": defined}


def the_checks(page: pp.Page, y: np.ndarray, path: list[Theta]) -> tuple:
    page.section("The same model in PyMC and pointpost")
    page.text("""
        In PyMC, `pm.Mixture` does the sum over the labels, and `.dist` makes a component without
        adding a variable to the model. `MvNormal` is the multivariate Normal. The weights get a
        Dirichlet prior, which extends the Beta distribution to more than two shares. Each
        covariance matrix is built from two standard deviations and a correlation, `rho`.
        The inverse-gamma prior keeps each standard deviation away from zero, for a reason that we
        give further down. For now we ask
        only for the log-likelihood, in which the priors play no part. `pm.logp` builds its formula,
        and `eval` works that out at EM's answer.
    """)
    with page.cell():
        with pm.Model() as model:
            pi = pm.Dirichlet("pi", np.ones(3))
            mu = pm.Normal("mu", 0, 10, shape=(3, 2))
            sd = pm.InverseGamma("sd", 3, 2, shape=(3, 2))
            rho = pm.Uniform("rho", -1, 1, shape=3)
            parts = []
            for j in range(3):
                correlation = np.eye(2) + rho[j] * (1 - np.eye(2))
                matrix = correlation * sd[j] * sd[j][:, None]
                parts.append(pm.MvNormal.dist(mu[j], matrix))
            pm.Mixture("y", pi, parts, observed=y)

        weight, mean, cov = path[-1]
        sds = np.sqrt(cov.diagonal(axis1=1, axis2=2))
        rhos = cov[:, 0, 1] / sds.prod(axis=1)
        at = {pi: weight, mu: mean, sd: sds, rho: rhos}
        log_p = pm.logp(model["y"], y).sum()
        by_pymc = log_p.eval(at, mode="FAST_COMPILE")
        print(f"log-likelihood {by_pymc:.2f}")
    page.text("""
        pointpost has this mixture as a built-in lesson. Its `reference-mle` runs EM from many
        starts and keeps the best end. It reaches the same height as our twenty lines.
    """)
    with page.cell():
        lesson = pp.lesson("gaussian-mixture", components=3)
        data = pd.DataFrame(y, columns=["x1", "x2"])
        result = pp.compare(lesson, data, estimators=["reference-mle"])
        fit = result.fits["reference-mle"]
        print(f"{fit.status}: log-likelihood {fit.log_likelihood:.2f}")
    return lesson, data, {"by_pymc": float(by_pymc), "by_pointpost": fit.log_likelihood}


def trapped(y: np.ndarray, best: float) -> Theta:
    """Start two components in one cluster, moving one until EM comes to rest below `best`."""
    for turn in range(60):
        centre, other = [((5, 5), (0, 2.5)), ((0, 0), (2.5, 5))][turn % 2]
        nudge = np.array([np.cos(turn), np.sin(turn)]) * (1 + turn % 3 / 2)
        fit = plain_em(y, circles([centre + nudge, centre, other], (0.2, 0.8, 2)), 1000)
        height = fit.history["log_likelihood"]
        if height.iloc[-1] < best - 1 and height.diff().iloc[-1] < 1e-9:
            break
    return last_step(fit)


def local_maxima(page: pp.Page, y: np.ndarray, best: Theta, e_step: Callable) -> dict:
    page.section("EM can stop on the wrong hill")
    page.text("""
        We proved that EM never goes down. We did not prove that it reaches the highest point, and
        it need not. It stops wherever the gradient is zero.
    """)
    page.definition(
        "local maximum",
        """A **local maximum** of a function is a point that is at least as high as all the points
        near it. The highest point of all is the *global* maximum. A method that only climbs can end
        at any local maximum, depending on where it starts.""",
    )
    top = e_step(y, best)[1]
    stuck = trapped(y, top)
    low = e_step(y, stuck)[1]
    figure, axes = style.figure(1, 2, size=(8.6, 4.4))
    for ax, theta, name, height in zip(
        axes, (best, stuck), ("Best", "Stuck"), (top, low), strict=True
    ):
        draw(ax, y, theta, e_step)
        ax.set(title=f"{name}: {titled(height)}")
    page.figure(figure, "Where EM comes to rest on the same data, from two starts.", cover=True)
    page.text(f"""
        For the panel "Stuck" we searched for a bad start, with two components in one cluster. The
        third has to stretch over the other two clusters. To repair this, a component would have to
        cross empty space, and the likelihood would fall on the way. So EM stays {top - low:.0f}
        below the best log-likelihood. The remedy is to run it from many starts, and to compare the
        heights at which they end.
    """)
    return {"shortfall": top - low}


def collapse(page: pp.Page, y: np.ndarray, e_step: Callable) -> dict:
    page.section("The highest point does not exist")
    page.text(r"""
        Centre one component exactly on one row, and give it the covariance $\sigma^2 I$. Its
        density at that row is $1 / (2 \pi \sigma^2)$, where $\pi$ is now 3.14…, and this grows
        without limit as $\sigma$ shrinks. A single Gaussian would pay for that at all the other
        rows. In a mixture the other components look after them. We try it on every twentieth row.
    """)
    with page.cell():
        few = y[::20]
        far = np.linalg.norm(few - few.mean(axis=0), axis=1).argmax()
        centres = np.array([few[far], [0, 2.5], [5, 5]])

        def spike(sigma):
            cov = [s**2 * np.eye(2) for s in (sigma, 2, 1)]
            return e_step(few, (np.ones(3) / 3, centres, cov))[1]

        for sigma in (1e-2, 1e-3, 1e-4, 1e-50):
            print(f"sigma {sigma:.0e}: log-likelihood {spike(sigma):.1f}")
    page.text(r"""
        Each tenfold shrinking adds $2 \log 10 \approx 4.6$, for ever. So the likelihood has no
        global maximum, and "the MLE" of a Gaussian mixture means the best local maximum at which no
        component has collapsed like this.

        A prior can remove the spikes, but only if its density falls to zero as fast as the
        likelihood grows. A half-normal prior on $\sigma$, which is the positive half of a Gaussian
        centred on zero, does not fall there at all. The *inverse-gamma* prior on the variance
        $v = \sigma^2$ has a density proportional to $v^{-a-1} e^{-b/v}$, for positive $a$ and $b$.
        Its factor $e^{-b/v}$ shrinks faster than any power of $v$ can grow.
    """)
    sds = np.geomspace(1e-6, 1, 80)
    height = np.array([spike(sd) for sd in sds])
    priors = [
        ("mle", "no prior", 0 * sds),
        ("prior", "half-normal on σ", stats.halfnorm.logpdf(sds)),
        ("map", "inverse-gamma on σ²", stats.invgamma.logpdf(sds**2, 2, scale=0.5)),
    ]
    figure, ax = style.figure(size=(7.6, 3.6))
    for name, label, prior in priors:
        ax.plot(sds, height + prior - (height + prior)[-1], label=label, **style.style(name))
    ax.set(xscale="log", xlabel="σ of one component", ylabel="gain over σ = 1", ylim=(-45, 35))
    ax.legend(loc="lower left")
    page.figure(figure, "Log-likelihood plus log prior. The inverse-gamma has a = 2 and b = 0.5.")
    narrow = circles(centres.tolist(), (0.05, 2, 1))
    mle, with_prior = (plain_em(few, narrow, 200, goal) for goal in ("mle", "map"))
    smallest = last_step(with_prior)[2].diagonal(axis1=1, axis2=2).min()
    page.text(f"""
        Started at σ = 0.05, pointpost's EM for the MLE falls into the spike, and gives the verdict
        `{mle.status}`. Its EM for the MAP uses the inverse-gamma's form for matrices, the
        *inverse-Wishart*. From the same start, the smallest variance ends at {smallest:.2f}.
    """)
    return {"mle": mle.status, "smallest": smallest, "tenfold": spike(1e-4) - spike(1e-3)}


def label_switching(page: pp.Page, lesson: Any, data: pd.DataFrame, seed: int, quick: bool) -> dict:
    page.section("The components have no names")
    page.definition(
        "label switching",
        """Renumbering the components of a mixture leaves its density unchanged. So the likelihood
        has a copy of each peak for every order of the components, and different runs or chains may
        give the same cluster different numbers. This is **label switching**.""",
    )
    page.text("""
        Three components can be ordered in 3! = 6 ways. That does EM no harm, since any copy will
        do. It matters when we average draws from the posterior. Here are six chains of NUTS.
        With `whiten=False`, each sets out from a start of its own.
    """)
    draws = 400 if quick else 600  # fewer tend to fail R-hat, which repeats the run
    with page.cell():
        effort = {"chains": 6, "tune": 150, "draws": draws}
        nuts = pp.estimator("nuts", whiten=False, **effort)
        run = pp.compare(lesson, data, estimators=[nuts], seed=seed)
        posterior = run.fits["nuts"].posterior
        for group in ("raw_posterior", "posterior"):
            means = posterior[group]["mu"].mean(["chain", "draw"])
            print(group, means.to_numpy().round(1).tolist())
    figure, axes = style.figure(1, 2, sharey=True)
    spread = {}
    for ax, group in zip(axes, ["raw_posterior", "posterior"], strict=True):
        mu = posterior[group]["mu"].to_numpy()  # (chain, draw, component, column)
        for chain, j in np.ndindex(len(mu), 3):
            along = chain + np.linspace(0.6, 1.4, mu.shape[1])
            ax.plot(along, mu[chain, :, j].sum(axis=1), color=RGB[j], lw=1.2, rasterized=True)
        ax.set(xlabel="chain", xticks=range(1, 7))
        spread[group] = mu.std(axis=(0, 1)).max()
    axes[0].set(title="As drawn", ylabel="sum of a mean's two entries")
    axes[1].set(title="Relabelled")
    page.figure(figure, "The draws of the three means, with one colour for each component.")
    page.text(f"""
        Each chain settles in one copy of the peak. Averaging the draws as they come, in
        `raw_posterior`, therefore blends different clusters. In this run the means then have
        standard deviations of up to {spread["raw_posterior"]:.2f}. In `posterior`, pointpost has
        renumbered the components of each draw so that they match, and the largest is
        {spread["posterior"]:.2f}. Always relabel before you average.
    """)
    return {"raw_sd": spread["raw_posterior"], "relabelled_sd": spread["posterior"]}


def exercises(
    page: pp.Page, y: np.ndarray, path: list[Theta], e_step: Callable, m_step: Callable, seed: int
) -> dict:
    page.section("Exercises")
    page.exercise(
        r"""Use Jensen's inequality to prove that $\mathrm{KL}(q \,\|\, r) \ge 0$. Then work it out
        both ways round for the distributions (0.5, 0.5) and (0.9, 0.1).""",
        r"""Take $a_j = r_j / q_j$. Then
        $$-\mathrm{KL}(q \,\|\, r) = \sum_j q_j \log \frac{r_j}{q_j} \le \log \sum_j r_j = 0$$
        With the even distribution as $q$, it is 0.5 log(0.5/0.9) + 0.5 log(0.5/0.1) = 0.51. The
        other way round it is 0.9 log(0.9/0.5) + 0.1 log(0.1/0.5) = 0.37.""",
        "derive",
    )
    page.exercise(
        r"""Fix equal weights, and fix every covariance at $\sigma^2 I$. What do the E step and the
        M step become as $\sigma$ goes to zero?""",
        r"""The responsibility $r_{ij}$ is proportional to
        $\exp(-|y_i - \mu_j|^2 / (2\sigma^2))$. As
        $\sigma$ shrinks, the term with the smallest distance outweighs the others by an ever larger
        factor. So the E step gives each row wholly to its nearest mean, and the M step moves each
        mean to the average of its own rows. This method of clustering is called *k-means*.""",
        "derive",
    )
    with page.solution() as code:
        outlier = np.array([[60.0, 60.0]])
        pairs = zip(*path[-1][1:], strict=True)
        gaussians = [stats.multivariate_normal(*p) for p in pairs]
        print("densities", np.array([g.pdf(outlier) for g in gaussians]))
        shares, log_density = e_step(outlier, path[-1])
        print("responsibilities", shares.round(3))
    page.exercise(
        """A faulty measurement lands at (60, 60). What will happen if you compute its
        responsibilities straight from the densities, without logarithms? Predict, and then try.""",
        f"""The mixture's log density there is {log_density:,.0f}, and a computer rounds the
        exponential of anything below about -745 to zero. So the formula gives 0/0, and the next M
        step spreads that to every parameter. Our `e_step` subtracts the logs first.""",
        "predict",
        code,
    )
    with page.solution() as code:
        few = y[::20]
        theta = path[-1]
        theta = theta[0], few[[0, 15, 30]], 1e-6 * theta[2]
        for _ in range(30):
            weight, mean, cov = m_step(few, e_step(few, theta)[0])
            size = len(few) * weight[:, None, None]
            cov = (size * cov + np.eye(2)) / (size + 1)
            theta = weight, mean, cov
        least = np.linalg.eigvalsh(cov).min()
        print(f"smallest variance in any direction {least:.2f}")
    page.exercise(
        r"""A prior on a covariance acts like extra rows. Change the M step to
        $\Sigma_j = (n_j S_j + I) / (n_j + 1)$, where $S_j$ is the present answer. Run it on
        `y[::20]`, from very narrow components centred on three of the rows. Can one collapse?""",
        rf"""No. In every direction the variance is now at least $1 / (n_j + 1)$, and so at least
        1/{len(few) + 1}, wherever EM starts.""",
        "code",
        code,
    )
    with page.solution() as code:
        library = GaussianMixture(3, random_state=seed)
        for unit in (1, 10_000):
            cov = library.fit(y / unit).covariances_ * unit**2
            print(f"largest variance {cov[:, 0, 0].max():.1f}")
    page.exercise(
        """scikit-learn's `GaussianMixture` prevents collapse by adding $10^{-6}$ to every variance.
        What will it find if the same data come in units 10,000 times as large?""",
        """The true variances are then about $10^{-8}$, so the addition swamps them. Converted back,
        it adds 100 to each variance, and the clusters blur into one. A safeguard has to follow the
        scale of the data, as the default priors of pointpost do.""",
        "predict",
        code,
    )
    return {"least_with_prior": least, "padded": cov[:, 0, 0].max()}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Bishop, *Pattern Recognition and Machine Learning* (2006): section 9.2 for this mixture,
          9.4 for the bound, and 1.6.1 for Jensen's inequality and the KL divergence.
        - Deisenroth, Faisal and Ong, *Mathematics for Machine Learning* (2020): chapter 11 works
          through the derivatives slowly.
        - MacKay, *Information Theory, Inference, and Learning Algorithms* (2003): chapter 20 for
          k-means, and chapter 22 for mixtures and their collapse.
        - Dempster, Laird and Rubin, "Maximum likelihood from incomplete data via the EM algorithm",
          *Journal of the Royal Statistical Society B* 39 (1977), 1–38, gave the method its name.
    """)


@pp.experiment("A mixture of Gaussians", "How can we find clusters when no row has a label?")
def gaussian_mixture(page: pp.Page, seed: int, quick: bool) -> dict:
    y = the_problem(page, seed)
    e_step, m_step, em = two_steps(page)
    path, facts = step_by_step(page, y, e_step, em, quick)
    the_proof(page)
    facts |= the_bound(page, y, path, e_step)
    lesson, data, checked = the_checks(page, y, path)
    facts |= checked | local_maxima(page, y, path[-1], e_step) | collapse(page, y, e_step)
    facts |= label_switching(page, lesson, data, seed, quick)
    facts |= exercises(page, y, path, e_step, m_step, seed)
    reading(page)
    page.finding(f"""
        Guess which cluster each row belongs to, refit the clusters, and repeat: this is the EM
        algorithm. In {facts["steps"]} steps, none of them downhill, it puts all three means within
        {facts["miss"]:.2f} of the truth. But from another start it gets stuck
        {facts["shortfall"]:.0f} lower in log-likelihood. A cluster can also shrink onto one
        point, which a prior on the covariances prevents.
    """)
    return facts


if __name__ == "__main__":
    gaussian_mixture.main()
