"""The full posterior, by nutpie's NUTS, in coordinates whitened by the Laplace approximation."""

from dataclasses import replace

import numpy as np

from pointpost.common import limits
from pointpost.common.arrays import Array
from pointpost.common.machine import cores
from pointpost.core.fit import Fit, Verdict
from pointpost.core.problem import Problem
from pointpost.engine import nutpie_bridge
from pointpost.engine.diagnostics import ENOUGH_DRAWS, R_HAT, convergence
from pointpost.estimators.shared.gaussian import Gaussian, from_draws, gaussian, no_posterior
from pointpost.estimators.shared.targets import Target

METHOD = "NUTS"
SHORT_TUNE, LONG_TUNE = 100, 500  # a whitened posterior with one mode needs little warm-up
USUAL = 1000, 0.85  # draws a chain, and the target acceptance rate
LARGE = 400, 0.85  # so many rows make the posterior nearly Gaussian, and the draws independent
UNIDENTIFIED = 500, 0.95  # trajectories are long, and each draw is nearly independent
LONGER, SLIGHTLY_LONGER = 3, 1.25  # a second run, after poor mixing or after divergences alone
SECOND_ACCEPT = 0.98


def nuts(
    target: Target,
    rng: np.random.Generator,
    *,
    draws: int | None = None,
    tune: int | None = None,
    chains: int = 4,
    target_accept: float | None = None,
    whiten: bool = True,
) -> Fit:
    """`ok` needs R-hat ≤ 1.01, ESS ≥ 400 and no divergence. A poor run is repeated once.

    Without `whiten`, chains set out from the problem's scattered starts, as in plain PyMC.
    """
    problem = target.problem
    identified = problem.layout.identified
    if flaw := no_posterior(target) or (None if identified or draws else _too_long(problem)):
        return target.decline(flaw, METHOD)
    usual_draws, usual_accept = (
        (LARGE if problem.gradient_cost > 2e-4 else USUAL) if identified else UNIDENTIFIED
    )
    draws, target_accept = draws or usual_draws, target_accept or usual_accept
    whiten = whiten and identified  # otherwise one mode's curvature says little of the posterior
    if whiten:
        frame = gaussian(target)
    else:
        starts = target.starts
        frame = Gaussian(starts[0], np.eye(len(starts[0])), starts[1:])
    easy = whiten and not (frame.flaw or frame.rivals or problem.template.bound.graph.upper_level)
    tune = tune or (SHORT_TUNE if easy else LONG_TUNE)
    fit, x = _run(target, rng, frame, chains, draws, tune, target_accept)
    if fit.status == "ok" or x is None:
        return fit
    accept = max(target_accept, SECOND_ACCEPT if fit.diagnostics["divergences"] else 0.9)
    frame = _rewhitened(frame, x) if whiten else frame
    mixed = _judge(fit.diagnostics | {"divergences": 0}).status == "ok"
    draws = int(draws * (SLIGHTLY_LONGER if mixed else LONGER))
    return _run(target, rng, frame, chains, draws, max(tune, LONG_TUNE), accept)[0]


def _too_long(problem: Problem) -> Verdict | None:
    if len(problem) * problem.layout.size <= limits.UNIDENTIFIED_CELLS:
        return None
    return Verdict(
        "not-applicable",
        f"Sampling weights that are not identified from {len(problem):,} rows takes from minutes "
        "to days. To wait for it, set the number of draws (--option nuts.draws=500).",
    )


def _run(
    target: Target,
    rng: np.random.Generator,
    frame: Gaussian,
    chains: int,
    draws: int,
    tune: int,
    target_accept: float,
) -> tuple[Fit, Array | None]:
    problem, density = target.problem, target.density
    modes = np.array([frame.centre, *frame.rivals])
    starts = np.linalg.solve(frame.factor, (modes - frame.centre).T).T
    try:
        z, diverging = nutpie_bridge.sample(
            density.whitened(frame.centre, frame.factor),
            starts,
            chains=chains,
            draws=draws,
            tune=tune,
            target_accept=target_accept,
            seed=int(rng.integers(2**63)),
            cores=min(chains, cores()) if target.effort.all_cores else 1,
        )
    except RuntimeError as error:
        failure = Verdict(
            "not-converged", f"The sampler could not start: {str(error).splitlines()[0]}"
        )
        return target.decline(failure, METHOD), None
    x = frame.at(z)
    fit = from_draws(target.problem, x, Verdict("ok", ""), METHOD, diverging=diverging)
    assert fit.draws is not None
    figures = convergence(fit.draws[..., problem.layout.judged])
    figures["divergences"] = float(diverging.sum())
    judged = _judge(figures)
    if judged.status == "ok" and not target.symmetric and _missed(starts, z):
        judged = Verdict(
            "not-converged", "The posterior has several modes, and the chains missed one."
        )
    return replace(fit, status=judged.status, reason=judged.reason, diagnostics=figures), x


def _judge(figures: dict[str, float]) -> Verdict:
    r_hat, ess = figures["r_hat"], min(figures["ess"], figures["ess_tail"])
    faults = {
        f"the chains disagree (R-hat {r_hat:.3f}, above {R_HAT})": not r_hat <= R_HAT,
        f"the draws are worth only {ess:,.0f} independent ones": not ess >= ENOUGH_DRAWS,
        f"{figures['divergences']:.0f} trajectories diverged": figures["divergences"] > 0,
    }
    if found := [words for words, failed in faults.items() if failed]:
        return Verdict("not-converged", f"The draws cannot be trusted: {'; '.join(found)}.")
    return Verdict(
        "ok", f"R-hat is at most {r_hat:.3f}, ESS at least {ess:,.0f}, and nothing diverged."
    )


def _missed(modes: Array, z: Array) -> bool:
    """Whether any of the modes has no draw nearest to it."""
    flat = z.reshape(-1, z.shape[-1])
    nearest = np.argmin([((flat - point) ** 2).sum(axis=1) for point in modes], axis=0)
    return len(set(nearest.tolist())) < len(modes)


def _rewhitened(frame: Gaussian, x: Array) -> Gaussian:
    """The frame refitted to a first run's draws, which know the posterior better than its mode."""
    within = (x - x.mean(axis=1, keepdims=True)).reshape(-1, x.shape[-1])
    spread = within.std(axis=0)
    if not (spread > 0).all():
        return frame
    # Work in the better of two bases: the old frame, or each coordinate on its own scale.
    bases = [frame.factor, np.diag(spread)]
    covariances = [np.atleast_2d(np.cov(np.linalg.solve(basis, within.T))) for basis in bases]
    basis, covariance = min(
        zip(bases, covariances, strict=True), key=lambda pair: np.linalg.cond(pair[1])
    )
    trust = 1 / (1 + 20 * x.shape[-1] / len(within))
    shrunk = trust * covariance + (1 - trust) * np.diag(covariance.diagonal())
    centre = frame.centre if frame.rivals else np.median(x[0], axis=0)
    return replace(frame, centre=centre, factor=basis @ np.linalg.cholesky(shrunk))
