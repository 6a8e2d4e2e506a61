"""Three ways in which the highest point of a posterior is a poor summary of it."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import pointpost as pp

style = pp.style
DIMENSIONS = 20


def typical_set(page: pp.Page, seed: int) -> dict[str, float]:
    page.section("No draw is near the mode")
    page.text(r"""
        You have fitted a regression with 20 weights, and a colleague asks for one plausible set of
        weights to use in a simulation. The MAP seems the obvious choice, since no point has a
        higher density. But does it look like a draw from the posterior?

        Take the simplest posterior: $D$ independent parameters, each Gaussian with mean 0 and
        standard deviation 1. Its mode is at the origin. We draw from it, and measure how far each
        draw lies from the mode.
    """)
    with page.cell():
        rng = np.random.default_rng(seed)
        for D in (1, 5, 20):
            r = np.linalg.norm(rng.normal(size=(4000, D)), axis=1)
            print(f"D={D:2}: least {r.min():.2f}, mean {r.mean():.2f}")
    page.text(r"""
        In 20 dimensions, not one draw comes close. The reason is that probability is density times
        volume. At a distance $r$ from the mode, the density is proportional to $e^{-r^2/2}$. The
        points at that distance form a circle in two dimensions, whose length grows like $r$, and a
        sphere in three, whose area grows like $r^2$. In $D$ dimensions the factor is $r^{D-1}$. So
        the density of the distance is
        $$p(r) \propto r^{D - 1}\, e^{-r^2 / 2}$$
        To find its peak, we take the logarithm and differentiate:
        $$\frac{D - 1}{r} - r = 0 \quad\Rightarrow\quad r = \sqrt{D - 1}$$
        Nearer to the mode there is too little volume, and further away too little density.
    """)
    page.definition(
        "typical set",
        r"""The **typical set** of a distribution is the region in which the log density is close to
        its average value, and where nearly all draws fall. For a standard Gaussian in many
        dimensions $D$, it is a shell at a distance of about $\sqrt{D}$ from the mode, and does not
        contain the mode.""",
    )
    page.text("""
        The same holds for a real posterior. Ridge regression with a known noise
        ([page 8](regularisation.html)) has an exactly Gaussian one. Its weights are correlated, so
        we use the Mahalanobis distance of [page 15](bayes_classifier.html). Given `n` and no data,
        `pp.compare` simulates that many rows.
    """)
    with page.cell():

        def distances(D):
            fits = pp.compare(
                pp.lesson("ridge", sigma=1, intercept=False),
                features=[f"x{j}" for j in range(D)],
                estimators=["reference-map", "reference-posterior"],
                n=100,
                seed=seed,
            ).fits
            draws = fits["reference-posterior"].draws.reshape(-1, D)
            gaps = draws - fits["reference-map"].estimate
            cov = gaps.T @ gaps / len(gaps)
            squares = gaps @ np.linalg.inv(cov) * gaps
            return np.sqrt(squares.sum(axis=1))

        found = distances(20)
        print(f"least {found.min():.2f}, mean {found.mean():.2f}")
    figure, ax = style.figure(size=(7.6, 3.8))
    r = np.linspace(0, 7.5, 200)
    for i, (D, each) in enumerate([(1, distances(1)), (5, distances(5)), (DIMENSIONS, found)]):
        ax.hist(each, r[::4], density=True, color=style.class_colour(i), alpha=0.35)
        ax.plot(r, stats.chi.pdf(r, D), color=style.class_colour(i), label=f"D = {D}")
    ax.set(xlabel="distance from the mode, in standard deviations", ylabel="density")
    ax.legend()
    page.figure(figure, "Three regressions. Bars are posterior draws, and lines are the formula.")
    page.text("""
        The mode of this posterior is also its mean, and is a fine estimate of each weight. But in a
        typical draw, some weights are a standard deviation or two away from their estimates, and at
        the mode none is. Anything that depends on those departures, such as the largest weight or
        the sum of their squares, is misjudged by the plug-in. Give your colleague a draw.
    """)
    return {"nearest": found.min(), "median": np.median(found), "draws": len(found)}


def funnel(page: pp.Page) -> tuple[np.ndarray, np.ndarray, pm.Model]:
    page.section("A peak that holds no probability")
    page.text(r"""
        Eight schools each tested whether coaching raises exam scores (Rubin, 1981). School $j$
        measured an effect $y_j$, with a known standard error $s_j$. How much do the schools' true
        effects $\theta_j$ differ? We use a hierarchical model, as on [page 16](pooling.html), in
        which the answer is the spread $\tau$:
        $$\theta_j \sim N(\mu, \tau^2), \qquad y_j \sim N(\theta_j, s_j^2)$$
        The schools take the place of the trees. It is usual in this example to write $\theta_j$
        for what page 16 called $z_j$, and we shall need the letter $z$ for something else.
    """)
    with page.cell():
        y = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
        s = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

        with pm.Model() as centred:
            mu = pm.Normal("mu", 0, 10)
            tau = pm.HalfNormal("tau", 10)
            theta = pm.Normal("theta", mu, tau, shape=8)
            pm.Normal("y", theta, s, observed=y)
    page.text(r"""
        Page 16 showed that such a model has no joint mode. With every $\theta_j$ at $\mu$, each of
        the eight Gaussians contributes a factor $1 / \tau$, so the density grows like $\tau^{-8}$
        as $\tau$ shrinks. We can now say how much probability that spike holds, by counting its
        volume. To keep that density, each of the eight effects must stay within about
        $\tau$ of $\mu$, which leaves a volume proportional to $\tau^8$. The two powers cancel, and
        the infinite peak earns no extra probability.
    """)
    page.definition(
        "funnel",
        """A **funnel** is the shape of a posterior in which one parameter sets the spread of
        others. Where that spread is large, the posterior is wide and low. Where it is small, the
        posterior narrows to a neck with a high density and little volume.""",
    )
    page.text(r"""
        To see where the probability is, we integrate the effects out, as on page 16. Each $y_j$ is
        $\mu$ plus two independent Gaussian terms, with the variances $\tau^2$ and $s_j^2$. The
        prior makes $\mu$ Gaussian too, with the variance 100, and all the schools share it. So,
        given $\tau$ alone, $y$ is Gaussian with mean 0. Its covariance matrix has 100 in every
        entry, plus $\tau^2 + s_j^2$ on the diagonal. One parameter remains, and a grid will do.
    """)
    return y, s, centred


def exact_spread(page: pp.Page, y: np.ndarray, s: np.ndarray) -> tuple:
    with page.cell():

        def marginal(tau, y):
            cov = 100 + np.diag(tau**2 + s**2)
            likelihood = stats.multivariate_normal.pdf(y, cov=cov)
            return likelihood * stats.halfnorm.pdf(tau, scale=10)

        taus = np.arange(0.05, 50, 0.1)  # midpoints of the cells
        weight = np.array([marginal(tau, y) for tau in taus])
        weight /= weight.sum()
        print(f"posterior mean of tau {weight @ taus:.2f}")
        print(f"P(tau > 1) = {weight[taus > 1].sum():.1%}")
    figure, (joint, alone) = style.figure(1, 2)
    small, mu = np.geomspace(1e-3, 30, 100), 7.0
    rest = stats.norm.logpdf(y, mu, s).sum() + stats.norm.logpdf(mu, 0, 10)
    height = rest + 8 * stats.norm.logpdf(0, 0, small) + stats.halfnorm.logpdf(small, scale=10)
    joint.plot(small, height, **style.style("map"))
    joint.set(title="The joint density", xscale="log", xlabel="τ", ylabel="log density")
    density, above = weight / 0.1, weight[taus > 1].sum()
    alone.plot(taus, density, **style.style("posterior"))
    shade = {"color": style.colour("nuts"), "alpha": 0.25, "lw": 0}
    alone.fill_between(taus, density, where=taus > 1, label=f"τ > 1: {above:.1%}", **shade)
    alone.axvline(weight @ taus, color="black", lw=1.2, label=f"mean {weight @ taus:.1f}")
    alone.set(title="The posterior of τ alone", xlabel="τ", ylabel="density")
    alone.set(xlim=(0, 22), ylim=(0, None))
    alone.legend()
    caption = "The joint density is drawn with μ and every effect at 7."
    page.figure(figure, caption, cover=True)
    page.text(f"""
        Integrating has removed the infinite peak, but on these data the density of τ is still
        highest at 0, and falls from there. So even this mode says that the schools are identical,
        while {above:.1%} of the probability lies above τ = 1. The data do not show that the spread
        is 0. They are only too noisy to rule it out.
    """)
    facts = {"tau": weight @ taus, "above": above, "falls": bool((np.diff(weight) < 0).all())}
    return marginal, taus, facts


def two_forms(
    page: pp.Page, y: np.ndarray, s: np.ndarray, centred: pm.Model, seed: int
) -> tuple[pp.Result, dict[str, Any]]:
    page.section("The same model in other coordinates")
    page.text(r"""
        A funnel troubles NUTS as well. A step that suits the wide part is too long for the neck,
        and causes the divergences of [page 6](computing_posteriors.html). The cure is to measure
        each effect in units of the spread, as $z_j = (\theta_j - \mu) / \tau$.
        In the code below, `target_accept=0.95` also asks NUTS for shorter time steps than usual,
        and `marginal-map` finds the mode after integrating the effects out.
    """)
    page.definition(
        "non-centred form",
        r"""The **non-centred form** of a hierarchical model replaces each effect
        $\theta_j \sim N(\mu, \tau^2)$ by $\mu + \tau z_j$, with $z_j \sim N(0, 1)$. It is the same
        model as the original, centred form. But the prior of $z_j$ does not depend on $\tau$, so
        the funnel disappears wherever the data say little about each effect.""",
    )
    with page.cell():
        with pm.Model() as non_centred:
            mu = pm.Normal("mu", 0, 10)
            tau = pm.HalfNormal("tau", 10)
            z = pm.Normal("z", 0, 1, shape=8)
            pm.Normal("y", mu + tau * z, s, observed=y)

        first = pp.compare(centred, estimators=["map"], seed=seed)
        nuts = pp.estimator("nuts", target_accept=0.95)
        second = pp.compare(
            non_centred,
            estimators=["map", "marginal-map", nuts],
            seed=seed,
        )
    rows = {
        "joint mode, centred": (first, "map"),
        "joint mode, non-centred": (second, "map"),
        "mode with the effects integrated out": (second, "marginal-map"),
        "posterior mean, by NUTS": (second, "nuts"),
    }
    table = pd.DataFrame(
        result.table.set_index(["estimator", "parameter"]).loc[name, "tau"]
        for result, name in rows.values()
    ).set_axis(list(rows))
    table = table[["estimate", "status"]].set_axis(["τ", "verdict"], axis=1)
    page.table(table, "Four answers from one model.", 3, flagged=table["verdict"] != "ok")
    _, other, integrated, sampled = table["τ"]
    page.text(rf"""
        NUTS agrees with our grid. The joint mode, which did not exist, is now at τ = {other:.1f}.
        Rewriting the model changed no probability, so why did the mode move? Changing from each
        $\theta_j$ to $z_j$ multiplies the density by a Jacobian ([page 5](coin.html)) of $\tau$,
        and the eight together cancel the $\tau^{{-8}}$. A joint mode depends on how we happened to
        write the model. The last two rows of the table are the same in either form.
    """)
    draws = second.fits["nuts"].posterior["posterior"]
    spread = draws["tau"].to_numpy().ravel()[::2]
    unit = draws["z"].to_numpy().reshape(-1, len(y))[::2, 0]
    figure, axes = style.figure(1, 2, size=(8.6, 3.9), sharey=True)
    panels = [("Centred", "θ₁ − μ", spread * unit), ("Non-centred", "z₁", unit)]
    for ax, (title, label, values) in zip(axes, panels, strict=True):
        ax.scatter(values, spread, s=6, color=style.colour("nuts"), alpha=0.4, linewidths=0)
        ax.set(title=title, xlabel=label, yscale="log", ylim=(0.02, 40))
    axes[0].set(ylabel="τ")
    page.figure(figure, "The same draws for the first school, in both coordinates.")
    facts = {"centred": first.fits["map"].status, "marginal": second.fits["marginal-map"].status}
    return second, facts | {"other_mode": other, "integrated": integrated, "sampled": sampled}


def units(page: pp.Page) -> dict[str, float]:
    page.section("A mode that was never reached")
    page.text(r"""
        The last trouble is a practical one: the point that an optimiser returns need not be the
        mode. Here are five salaries, with a Gaussian model and flat priors: `Flat` is constant over
        all numbers, and `HalfFlat` over the positive ones. The MAP is then the
        MLE, so by [page 2](normal_mle.html) the answer for $\mu$ is the mean, 30,000. We ask PyMC's
        own `find_MAP`, and then pointpost.
    """)
    with page.cell():
        pay = np.array([10.0, 20, 30, 40, 50]) * 1000
        with pm.Model():
            mu = pm.Flat("mu")
            sigma = pm.HalfFlat("sigma")
            pm.Normal("pay", mu, sigma, observed=pay)
            stock = pm.find_MAP(
                jitter=False,  # begin at the model's default point
                return_inferencedata=True,
                progressbar=False,
                compile_kwargs={"mode": "FAST_COMPILE"},
            ).posterior

        fit = pp.compare("normal", pay, estimators=["mle"]).fits["mle"]
        print(f"find_MAP  {stock['mu'].item():,.4f}")
        print(f"pointpost {fit.estimate[0]:,.4f}")
    mu, sigma = stock["mu"].item(), stock["sigma"].item()
    slope = len(pay) * (pay.mean() - mu) / sigma**2
    page.text(rf"""
        `find_MAP` is wrong, and gives no warning. It starts at $\mu = 0$ and $\sigma = 1$, and
        first explains the large salaries by raising $\sigma$ to {sigma:,.0f}. The slope in $\mu$ is
        then $n (\bar y - \mu) / \sigma^2 = {slope:.5f}$. Its steps gain almost nothing, and
        so it stops.

        But whether a slope is small depends on the units. In thousands, the same slope would be
        {1000 * slope:.2f}. pointpost instead uses the curvature to estimate how far away the peak
        still is, and goes on until that is a tiny fraction of a standard error. This test is the
        same in any units. With other optimisers, rescale your data to be near 1, and try several
        starts.

        We used flat priors here only to find a mode. They have an infinite area, and an exercise
        on [page 4](bayes_rule.html) shows that the posterior may then not exist. Before you sample,
        give every parameter a prior whose area is 1.
    """)
    return {"mean": pay.mean(), "stock": mu, "verified": fit.estimate[0]}


def exercises(
    page: pp.Page, y: np.ndarray, marginal: Any, taus: np.ndarray, second: pp.Result
) -> dict[str, float]:
    page.section("Exercises")
    page.exercise(
        r"""For a standard Gaussian in $D$ dimensions, find the mean of $r^2$. By how much does the
        log density at the mode exceed its average over the draws?""",
        rf"""The squared distance is a sum of $D$ squares, each with the mean 1, so its mean is $D$.
        The log density is its value at the mode minus $r^2/2$, so on average it is $D/2$ lower. For
        $D = 20$, the density at the mode is $e^{{10}}$, or about {round(np.exp(10), -3):,.0f},
        times that at a typical draw.""",
        "derive",
    )
    with page.solution() as code:
        for D in (1, 5, 20):  # r squared is called chi-squared
            print(f"D={D:2}: {stats.chi2.cdf(2**2, D):.3%}")
    page.exercise(
        """In one dimension, 95% of a Gaussian lies within a distance of 2 from its mode. Guess the
        share in 5 and in 20 dimensions, and then compute it.""",
        "It falls very quickly, because the typical set moves outwards past 2.",
        "predict",
        code,
    )
    with page.solution() as code:
        draws = second.fits["nuts"].posterior["posterior"]
        theta = draws["mu"] + draws["tau"] * draws["z"]
        theta = theta.to_numpy().reshape(-1, 8)
        best = np.mean(theta.argmax(axis=1) == 0)
        print(f"{best:.0%}")
    page.exercise(
        """The first school measured the highest effect. Use the draws of NUTS to find the
        probability that its true effect is the highest.""",
        """We count the draws in which it comes first. It is more likely than the 1 in 8 of a blind
        guess, but far from certain. No single point could answer this question.""",
        "code",
        code,
    )
    with page.solution() as code:
        wider = np.array([marginal(tau, 3 * y) for tau in taus])
        wider /= wider.sum()
        mode, mean = taus[wider.argmax()], wider @ taus
        print(f"mode {mode:.1f}, mean {mean:.1f}")
    page.exercise(
        """Triple every measured effect, and keep the standard errors. Predict what happens to the
        posterior of τ, and to the centred model's joint mode.""",
        """The schools now differ by more than their noise can explain. The posterior of τ moves
        away from 0, and its mode becomes a fair summary. The centred joint density is still
        unbounded, since our argument for that never used the data.""",
        "predict",
        code,
    )
    return {"best": best, "wider_mode": mode, "wider_mean": mean}


def reading(page: pp.Page) -> None:
    page.section("Reading")
    page.text("""
        - Gelman and others, *Bayesian Data Analysis* (third edition, 2013), sections 5.4 and 5.5,
          for the eight schools. The data are from Rubin, "Estimation in parallel randomized
          experiments", *Journal of Educational Statistics* 6 (1981).
        - McElreath, *Statistical Rethinking* (second edition, 2020), section 13.4, for funnels and
          the non-centred form.
        - MacKay, *Information Theory, Inference, and Learning Algorithms* (2003), section 4.4, for
          typical sets.
    """)


@pp.experiment("When the mode misleads", "Is the most probable point a good summary?")
def when_the_mode_misleads(page: pp.Page, seed: int, quick: bool) -> dict[str, Any]:
    facts = typical_set(page, seed)
    y, s, centred = funnel(page)
    marginal, taus, exact = exact_spread(page, y, s)
    second, forms = two_forms(page, y, s, centred, seed)
    facts |= exact | forms | units(page) | exercises(page, y, marginal, taus, second)
    reading(page)
    page.finding(f"""
        Not always. In {DIMENSIONS} dimensions, none of {facts["draws"]:,} posterior draws comes
        near the mode. In a hierarchy of eight schools, the density is highest at a spread of 0,
        yet {facts["above"]:.1%} of the probability lies above 1, and the posterior mean is
        {facts["tau"]:.1f}. And on data with a mean of {facts["mean"]:,.0f}, a standard optimiser
        estimates that mean as {facts["stock"]:,.4f}.
    """)
    return facts


if __name__ == "__main__":
    when_the_mode_misleads.main()
