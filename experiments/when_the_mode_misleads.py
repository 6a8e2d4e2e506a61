"""Three ways in which the highest point of a posterior is a poor summary of it."""

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import pointpost as pp

style = pp.style
DIMENSIONS = 20
# The effect of coaching on test scores in eight schools, and its standard error (Rubin, 1981).
SCHOOLS = pd.DataFrame(
    {"effect": [28.0, 8, -3, 7, -1, 1, 18, 12], "error": [15.0, 10, 16, 11, 9, 11, 10, 18]}
)


def centred(data: pd.DataFrame) -> pm.Model:
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 10)
        tau = pm.HalfNormal("tau", 10)
        theta = pm.Normal("theta", mu, tau, shape=len(data))
        pm.Normal("effect", theta, data["error"].to_numpy(), observed=data["effect"])
    return model


def non_centred(data: pd.DataFrame) -> pm.Model:
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 10)
        tau = pm.HalfNormal("tau", 10)
        z = pm.Normal("z", 0, 1, shape=len(data))  # theta = mu + tau * z
        pm.Normal("effect", mu + tau * z, data["error"].to_numpy(), observed=data["effect"])
    return model


def distances(dimensions: int, seed: int) -> np.ndarray:
    """From a regression's posterior mode to each draw, in standard deviations (Mahalanobis)."""
    result = pp.compare(
        pp.lesson("ridge", sigma=1, intercept=False),
        features=[f"x{i + 1}" for i in range(dimensions)],
        estimators=["reference-map", "reference-posterior"],
        n=100,
        seed=seed,
    )
    draws = result.fits["reference-posterior"].posterior["posterior"]["w"].to_numpy()[0]
    gaps = draws - result.fits["reference-map"].estimate
    return np.sqrt((gaps @ np.linalg.inv(np.atleast_2d(np.cov(draws.T))) * gaps).sum(axis=1))


def shell(page: pp.Page, seed: int) -> dict[str, float]:
    page.section("No draw is near the mode")
    page.text(r"""
        Probability is density *times volume*. The density is highest at the mode, but in $D$
        dimensions the volume at a distance $r$ from it grows like $r^{D-1}$. For a Gaussian,
        $$p(r) \propto r^{D - 1}\, e^{-r^2 / 2}$$
        which peaks at $\sqrt{D - 1}$. Here are exact posterior draws for three regressions.
    """)
    figure, ax = style.figure(size=(7.6, 3.8))
    r = np.linspace(0, 7.5, 200)
    for i, dimensions in enumerate([1, 5, DIMENSIONS]):
        found, colour = distances(dimensions, seed), style.class_colour(i)
        ax.hist(found, r[::4], density=True, color=colour, alpha=0.35)
        ax.plot(r, stats.chi.pdf(r, dimensions), color=colour, label=f"D = {dimensions}")
    ax.set(xlabel="distance from the mode, in standard deviations", ylabel="density")
    ax.legend()
    page.figure(figure, "Bars are draws, and lines the formula.")
    page.text(f"""
        With {DIMENSIONS} weights, the nearest of {len(found):,} draws is {found.min():.1f} away,
        and the median one {np.median(found):.1f}. The mode of this posterior is also its mean, and
        a fine estimate of each weight. But it is not a *typical* set of weights, so anything
        nonlinear that is computed from it can be far off.
    """)
    return {"nearest": found.min(), "median": np.median(found), "draws": len(found)}


def hierarchy(page: pp.Page, seed: int) -> dict[str, float | str]:
    page.section("A mode that collapses")
    page.text(r"""
        Eight schools each measured the effect of coaching, with a known error (Rubin, 1981). Their
        true effects $\theta_j$ come from one population, with an unknown spread $\tau$:
        $$\theta_j \sim N(\mu, \tau^2) \qquad y_j \sim N(\theta_j, s_j^2)$$
    """)
    first = pp.compare(centred, SCHOOLS, estimators="map", seed=seed)
    page.code(first.problem.source)
    page.text(r"""
        Set every $\theta_j = \mu$ and shrink $\tau$. The density grows like $\tau^{-8}$, without
        limit, on a needle too thin to hold any probability. We can write the same model so that
        it has no needle, which is also how to sample it:
    """)
    nuts = pp.estimator("nuts", target_accept=0.95)
    second = pp.compare(non_centred, SCHOOLS, estimators=["map", nuts], seed=seed)
    page.code(second.problem.source)
    taus = np.geomspace(1e-3, 30, 100)
    needle = pd.DataFrame({"mu": 7.0, "tau": taus} | {f"theta[{j}]": 7.0 for j in range(8)})
    height = first.problem.log_likelihood(needle) + first.problem.log_prior(needle)
    draws = second.fits["nuts"].posterior["posterior"]["tau"].to_numpy().ravel()
    rows = {"MAP, centred": (first, "map"), "MAP, non-centred": (second, "map")}
    rows["posterior mean"] = (second, "nuts")
    table = pd.DataFrame(
        result.table.set_index(["estimator", "parameter"]).loc[name, "tau"]
        for result, name in rows.values()
    ).set_axis(list(rows))
    figure, (left, right) = style.figure(1, 2)
    left.plot(taus, height, **style.style("map"))
    left.set(title="Density along the needle", xscale="log", xlabel="τ", ylabel="log density")
    right.hist(draws, np.arange(26), density=True, color=style.colour("nuts"), alpha=0.6)
    right.set(title="Where the probability is", xlabel="τ", ylabel="posterior density")
    page.figure(figure, "The joint density soars as τ shrinks. The posterior of τ alone does not.")
    table = table[["estimate", "status"]].set_axis(["τ", "verdict"], axis=1)
    page.table(table, "Three answers from one model.", 3, flagged=table["verdict"] != "ok")
    page.text(f"""
        The posterior puts {np.mean(draws > 1):.0%} of its probability above τ = 1. And rewriting
        the model, which changed no probability, gave a different mode: a MAP belongs to its
        coordinates.
    """)
    return {
        "centred": first.fits["map"].status,
        "tau": draws.mean(),
        "other_mode": table.iloc[1, 0],
    }


def measurements(data: pd.DataFrame) -> pm.Model:
    with pm.Model() as model:
        mu = pm.Flat("mu")
        sigma = pm.HalfFlat("sigma")
        pm.Normal("y", mu, sigma, observed=data["y"])
    return model


def units(page: pp.Page, seed: int) -> dict[str, float]:
    page.section("A mode that was never reached")
    page.text("""
        An optimiser stops when its steps or its gradient look small, and "small" depends on the
        units. Take the numbers 10, 20, 30, 40, 50 in ever smaller units. Under flat priors, the MAP
        of μ is their mean.
    """)
    rows = []
    for scale in (1, 10, 100, 1000):
        data = pd.DataFrame({"y": scale * np.arange(10.0, 51, 10)})
        result = pp.compare(measurements, data, estimators=["find-map", "map"], seed=seed)
        stock, verified = result.fits["find-map"], result.fits["map"]
        rows.append([data["y"].mean(), stock.estimate[0], verified.estimate[0], stock.status])
    page.code(result.problem.source)
    table = pd.DataFrame(rows, columns=["mean", "find_MAP's μ", "verified μ", "find_MAP's verdict"])
    missed = table["find_MAP's verdict"] != "ok"
    page.table(table, "`pm.find_MAP` with its defaults, beside the verified MAP.", flagged=missed)
    page.text(f"""
        The default search misses in {missed.sum()} of the {len(table)} units. The verified MAP goes
        on with Newton's method until the step that remains is tiny *in standard errors*, a test
        that has no units.
    """)
    return dict(zip(["mean", "stock", "verified"], rows[-1], strict=False))


def exercises(page: pp.Page, seed: int) -> None:
    page.section("Exercises")
    page.exercise(
        f"""What share of a Gaussian posterior lies within 2 standard deviations of its mode, in 1,
        5 and {DIMENSIONS} dimensions?""",
        f"""The squared distance is chi-squared, with D degrees of freedom. That gives
        {stats.chi2.cdf(4, 1):.0%}, {stats.chi2.cdf(4, 5):.0%} and
        {stats.chi2.cdf(4, DIMENSIONS):.3%}.""",
    )
    result = pp.compare(non_centred, SCHOOLS, estimators="nuts", seed=seed)
    draws = result.fits["nuts"].posterior["posterior"]
    theta = (draws["mu"] + draws["tau"] * draws["z"]).to_numpy().reshape(-1, len(SCHOOLS))
    page.exercise(
        f"""The first school measured an effect of {SCHOOLS["effect"][0]:.0f}, the highest of all.
        On the needle all schools are equal. What is the probability that it really is the best?""",
        f"""Count the draws in which it comes first: {np.mean(theta.argmax(axis=1) == 0):.0%}. Its
        effect shrinks to {theta[:, 0].mean():.0f} ± {theta[:, 0].std():.0f}. No single point can
        answer such a question.""",
    )


@pp.experiment("When the mode misleads", "Is the most probable point a good summary?")
def when_the_mode_misleads(page: pp.Page, seed: int, quick: bool) -> dict[str, float | str]:
    facts = shell(page, seed) | hierarchy(page, seed) | units(page, seed)
    exercises(page, seed)
    page.finding(f"""
        Not always. In {DIMENSIONS} dimensions, none of {facts["draws"]:,} draws comes nearer to the
        mode than {facts["nearest"]:.1f} standard deviations. In a hierarchy, the mode runs off to a
        spread of 0 while the posterior mean is {facts["tau"]:.1f}. And on data with a mean of
        {facts["mean"]:,.0f}, a default optimiser returns {facts["stock"]:,.2g}.
    """)
    return facts


if __name__ == "__main__":
    when_the_mode_misleads.main()
