"""EM for three Gaussian clusters, step by step, and three things that go wrong."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import rel_entr
from sklearn.mixture import GaussianMixture

import pointpost as pp

style = pp.style
LESSON = pp.lesson("gaussian-mixture", components=3)
CENTRES, COLUMNS = [(0, 0), (5, 5), (0, 5)], ["x1", "x2"]
SHAPES = [[[0.8, 0.4], [0.4, 0.8]], [[0.6, 0.2], [0.2, 1]], [[0.7, 0], [0, 0.5]]]
RGB = np.array([to_rgb(style.class_colour(k)) for k in range(3)])
AXIS = np.linspace(-4, 9, 130)
GRID = pd.DataFrame([(a, b) for b in AXIS for a in AXIS], columns=COLUMNS)


def circles(means: list, sds: tuple[float, ...] = (1, 1, 1)) -> dict[str, float]:
    """Parameters for three round components of equal weight."""
    at = {}
    for k, ((a, b), sd) in enumerate(zip(means, sds, strict=True)):
        at |= {f"weight[{k}]": 1 / 3, f"mu[{k}, x1]": a, f"mu[{k}, x2]": b}
        at |= {f"cov[{k}, x1, x1]": sd**2, f"cov[{k}, x1, x2]": 0, f"cov[{k}, x2, x2]": sd**2}
    return at


def em(data: pd.DataFrame, start: dict[str, float], steps: int, goal: str = "mle") -> pp.Result:
    plain = pp.estimator(f"reference-{goal}", method="em", start=start, steps=steps)
    return pp.compare(LESSON, data, estimators={"EM": plain})


def draw(ax: Axes, result: pp.Result, step: int) -> None:
    """The points in the colours of their responsibilities, the ellipses and decision regions."""
    problem, at = result.problem, result.fits["EM"].history.filter(like="[").iloc[step]
    winner = problem.predict(GRID, at).to_numpy().argmax(axis=1).reshape(len(AXIS), -1)
    ax.contourf(AXIS, AXIS, winner, [-0.5, 0.5, 1.5, 2.5], cmap=ListedColormap(RGB), alpha=0.13)
    colours = (problem.predict(problem.data, at).to_numpy() @ RGB).clip(0, 1)
    ax.scatter(problem.data["x1"], problem.data["x2"], c=colours, s=7, linewidths=0)
    for k in range(3):
        cov = at.filter(like=f"cov[{k}").to_numpy().reshape(2, 2)
        style.ellipse(ax, at.filter(like=f"mu[{k}"), cov, color=RGB[k] * 0.6)
    ax.set(xlabel="x1", ylabel="x2", xlim=AXIS[[0, -1]], ylim=AXIS[[0, -1]], aspect="equal")


def step_by_step(page: pp.Page, result: pp.Result, quick: bool) -> dict[str, float]:
    page.section("Guess the labels, then refit")
    page.text(r"""
        Each point comes from one of three Gaussians, and we are not told which:
        $$p(x) = \sum_k \pi_k\, N(x \mid \mu_k, \Sigma_k)$$
        The sum inside the log leaves no closed form, so **expectation–maximisation** alternates.
        The **E step** shares each point among the components, by Bayes' rule:
        $$r_{ik} \propto \pi_k\, N(x_i \mid \mu_k, \Sigma_k)$$
        The **M step** refits each Gaussian to the points, weighted by these *responsibilities*:
        $$\begin{aligned} \pi_k &= n_k / n, \quad n_k = \textstyle\sum_i r_{ik} \\
        \mu_k &= \textstyle\sum_i r_{ik}\, x_i / n_k \\
        \Sigma_k &= \textstyle\sum_i r_{ik} (x_i - \mu_k)(x_i - \mu_k)^T / n_k \end{aligned}$$
    """)
    page.code(result.problem.source)
    history = result.fits["EM"].history
    height, bound = history["log_likelihood"], history["lower_bound"]
    last = int(height.index[height > height.iloc[-1] - 0.01][0])

    def frame(step: int) -> Figure:
        figure, (left, right) = style.figure(1, 2, size=(8.6, 4.3))
        draw(left, result, step)
        right.plot(height[1 : last + 1], color=style.colour("mle"), alpha=0.2)
        right.plot(height[1 : step + 1], "o-", color=style.colour("mle"), label="log-likelihood")
        right.plot(bound[1 : step + 1], "_", color="black", ms=9, label="bound after M step")
        right.vlines(range(1, step + 1), bound[1 : step + 1], height[1 : step + 1], "black", lw=1)
        right.set(title=f"ℓ = {height[step]:,.1f}".replace("-", "−"), xlabel="step")
        right.set(ylim=(bound[1] - 40, height[last] + 40))
        right.locator_params(axis="x", integer=True)
        right.legend(loc="lower right", handlelength=1)
        return figure

    shown = np.unique(np.linspace(0, last, 4 if quick else 16).round().astype(int))
    caption = """A point's colour mixes its responsibilities, and the background shows the largest.
        On the right, each upright line is an E step, which lifts the bound to the likelihood."""
    page.slider("EM step", ((i, frame(i)) for i in shown), caption, start=-1, cover=True)
    rows = history.iloc[last].filter(regex="weight|mu").to_numpy()
    table = pd.DataFrame(np.column_stack([rows[:3], rows[3:].reshape(3, 2)]).round(2))
    table = table.set_axis(["weight", "mean x1", "mean x2"], axis=1).rename_axis("component")
    page.table(table, f"EM's answer. The truth is a third each at {str(CENTRES)[1:-1]}.")
    miss = max(np.linalg.norm(rows[3:].reshape(3, 2) - c, axis=1).min() for c in CENTRES)
    return {"steps": last, "least_gain": height.diff().min(), "miss": miss}


def lower_bound(page: pp.Page, result: pp.Result) -> dict[str, float]:
    page.section("Why it never goes down")
    page.text(r"""
        For any responsibilities $r$, there is a lower bound $B$ on the log-likelihood:
        $$B(r, \theta) = \ell(\theta) - \sum_i \mathrm{KL}\left(r_i \,\|\, p(k \mid x_i,
        \theta)\right)$$
        The E step makes the KL divergence zero, so the bound *touches* $\ell$ at the current
        $\theta$. The M step climbs the bound, and $\ell$, which lies above it, must rise at least
        as much.
    """)
    problem, history = result.problem, result.fits["EM"].history
    now, then = history.filter(like="[").iloc[1], history.filter(like="[").iloc[2]
    shares = problem.predict(problem.data, now).to_numpy()

    def bound(at: pd.Series) -> float:
        gap = rel_entr(shares, problem.predict(problem.data, at).to_numpy()).sum()
        return problem.log_likelihood(at) - gap

    moved = (then - now).filter(like="mu")
    t = np.linspace(-2, 4, 31)
    line = [now.add(share * moved, fill_value=0) for share in t]
    figure, ax = style.figure(size=(7.6, 3.6))
    ax.plot(t, [problem.log_likelihood(at) for at in line], color=style.colour("mle"), label="ℓ")
    ax.plot(t, [bound(at) for at in line], "--", color="black", label="the bound B")
    for place, step in [(0, "E step: they touch"), (1, "M step: the top of B")]:
        ax.plot(place, bound(now.add(place * moved, fill_value=0)), "so"[place], ms=9, label=step)
    ax.set(xlabel="movement of the means, in M steps", ylabel="log-likelihood")
    ax.legend()
    page.figure(figure, "A slice through step 2, along the line on which the means move.")
    return {"bound_error": abs(bound(then) - history["lower_bound"][2])}


def trapped(data: pd.DataFrame, best: float) -> pp.Result:
    """Start two components in one cluster, moving one until EM comes to rest below `best`."""
    for turn in range(60):
        centre, other = [((5, 5), (0, 2.5)), ((0, 0), (2.5, 5))][turn % 2]
        nudge = np.array([np.cos(turn), np.sin(turn)]) * (1 + turn % 3 / 2)
        run = em(data, circles([centre + nudge, centre, other], (0.2, 0.8, 2)), 1000)
        height = run.fits["EM"].history["log_likelihood"]
        if height.iloc[-1] < best - 1 and height.diff().iloc[-1] < 1e-9:
            break
    return run


def bad_starts(page: pp.Page, data: pd.DataFrame, best: float) -> dict[str, float | str]:
    page.section("Local optima and collapse")
    stuck = trapped(data, best)
    few = data.iloc[::20]
    lonely = few.iloc[np.linalg.norm(few - few.mean(), axis=1).argmax()]
    spike = [lonely.tolist(), (0, 2.5), (5, 5)]
    runs = {goal: em(few, circles(spike, (0.05, 2, 1)), 200, goal) for goal in ("mle", "map")}
    problem, sds = runs["mle"].problem, np.geomspace(1e-6, 1, 40)
    points = pd.DataFrame([circles(spike, (sd, 2, 1)) for sd in sds])
    height = problem.log_likelihood(points)
    figure, (left, right) = style.figure(1, 2, size=(8.6, 4.3))
    draw(left, stuck, -1)
    left.set(title="A local optimum")
    priors = {"mle": 0 * sds, "prior": stats.halfnorm.logpdf(sds), "map": problem.log_prior(points)}
    labels = ["no prior", "half-normal on σ", "inverse-Wishart"]
    for (name, prior), label in zip(priors.items(), labels, strict=True):
        right.plot(sds, height + prior - (height + prior)[-1], label=label, **style.style(name))
    right.set(title="A spike", xscale="log", xlabel="σ of one component", ylim=(-45, 35))
    right.set(ylabel="gain in log-likelihood + log prior")
    right.legend(loc="lower left", handlelength=1.5)
    page.figure(figure, f"Right: {len(few)} of the points, with one component centred on just one.")
    smallest = runs["map"].fits["EM"].history.iloc[-1].filter(regex="x1, x1|x2, x2").min()
    shortfall = best - stuck.fits["EM"].log_likelihood
    page.text(f"""
        **EM only climbs the hill it starts on.** From a poor start, it comes to rest
        {shortfall:.0f} below the best log-likelihood. So run it from many starts.

        **The highest point does not exist.** As a component shrinks onto one point, the
        likelihood grows without limit; "the MLE" means the best *interior* maximum. A half-normal
        prior on σ is no cure, since it stays positive at 0. An inverse-gamma prior on the variance,
        or its matrix form the inverse-Wishart, falls to zero faster than the likelihood grows.
        From the same narrow start, plain EM's verdict is `{runs["mle"].fits["EM"].status}`. With
        that prior, the smallest variance ends at {smallest:.2f}.
    """)
    return {"shortfall": shortfall, "mle": runs["mle"].fits["EM"].status, "smallest": smallest}


def label_switching(page: pp.Page, data: pd.DataFrame, seed: int, quick: bool) -> dict[str, float]:
    page.section("Label switching")
    nuts = pp.estimator("nuts", whiten=False, chains=6, draws=200 if quick else 600, tune=200)
    fit = pp.compare(LESSON, data, estimators=[nuts], seed=seed).fits["nuts"]
    figure, axes = style.figure(1, 2, sharey=True)
    spread = {}
    for ax, group in zip(axes, ["raw_posterior", "posterior"], strict=True):
        mu = fit.posterior[group]["mu"].to_numpy()  # (chain, draw, component, column)
        for chain, k in np.ndindex(len(mu), 3):
            along = chain + np.linspace(0.6, 1.4, mu.shape[1])
            ax.plot(along, mu[chain, :, k].sum(axis=1), color=RGB[k], lw=1.2, rasterized=True)
        ax.set(xlabel="chain")
        spread[group] = mu.std(axis=(0, 1)).max()
    axes[0].set(title="As drawn", ylabel="mean x1 + mean x2")
    axes[1].set(title="Relabelled")
    page.figure(figure, f"NUTS draws, one colour a component. After relabelling: {fit.reason}")
    page.text(f"""
        Renumbering the components changes no density, so the posterior has 3! = 6 copies of every
        peak, and each chain settles in one of them. Pooled as drawn, the means have standard
        deviations of up to {spread["raw_posterior"]:.2f}. Once whole components are matched across
        draws, the largest is {spread["posterior"]:.2f}. Relabel first, and only then average.
    """)
    return {"raw_sd": spread["raw_posterior"], "relabelled_sd": spread["posterior"]}


def exercises(page: pp.Page, result: pp.Result, seed: int) -> None:
    page.section("Exercises")
    far = pd.DataFrame([(60, 60)], columns=COLUMNS)
    logs = np.array([stats.multivariate_normal(c).logpdf(far) for c in CENTRES])
    shares = result.problem.predict(far, circles(CENTRES)).iloc[0]
    page.exercise(
        """Put round components with σ = 1 at the true centres. Compute the responsibilities of an
        outlier at (60, 60), straight from the E step's formula. What happens?""",
        f"""The largest log density is {logs.max():,.0f}, so the densities sum to
        {np.exp(logs).sum():g} in floating point, and the formula gives 0/0. Subtract the largest
        log before exponentiating. Then the component at {CENTRES[shares.idxmax()]} gets
        {shares.max():.0f}.""",
    )
    small, unit = result.problem.data / 10_000, 10_000**2
    padded = GaussianMixture(3, reg_covar=1e-6, random_state=seed).fit(small).covariances_[:, 0, 0]
    table = pp.compare(LESSON, small, estimators="reference-map", seed=seed).table
    ours = table.set_index("parameter")["estimate"].filter(like="x1, x1")
    page.exercise(
        """Many libraries prevent collapse by adding $10^{-6}$ to every variance. What does that do
        if the same data come in units 10,000 times as large?""",
        f"""It swamps them. Converted back, scikit-learn's variances of x1 then reach
        {unit * padded.max():.0f}, where the truth is at most {np.max(SHAPES, axis=0)[0, 0]}. A
        prior that follows the scale of the data gives at most {unit * ours.max():.2f}.""",
    )


@pp.experiment("A mixture of Gaussians", "How does EM find clusters, and when does it fail?")
def gaussian_mixture(page: pp.Page, seed: int, quick: bool) -> dict[str, float | str]:
    rng = np.random.default_rng(seed)
    clusters = [rng.multivariate_normal(*pair, 300) for pair in zip(CENTRES, SHAPES, strict=True)]
    data = pd.DataFrame(np.vstack(clusters), columns=COLUMNS)
    result = em(data, circles([(3, -1), (5, 1), (3, 2)], (2, 2, 2)), 200)
    facts = step_by_step(page, result, quick) | lower_bound(page, result)
    facts |= bad_starts(page, data, result.fits["EM"].log_likelihood)
    facts |= label_switching(page, data, seed, quick)
    exercises(page, result, seed)
    page.finding(f"""
        In {facts["steps"]} steps, none of them downhill, EM puts all three means within
        {facts["miss"]:.2f} of the truth. From another start it ends {facts["shortfall"]:.0f} lower
        in log-likelihood. From a third, a component collapses onto one point, which a prior on
        the covariances prevents.
    """)
    return facts


if __name__ == "__main__":
    gaussian_mixture.main()
