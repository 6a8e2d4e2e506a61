"""The full posterior, by nutpie's NUTS, in coordinates whitened by the Laplace approximation."""

from dataclasses import dataclass, replace

import numpy as np

from pointpost.common import limits
from pointpost.common.arrays import Array
from pointpost.common.machine import cores
from pointpost.core.fit import Fit, Verdict
from pointpost.core.problem import Problem
from pointpost.engine import nutpie_bridge
from pointpost.engine.compile.density import Frame
from pointpost.engine.diagnostics import ENOUGH_DRAWS, R_HAT, convergence
from pointpost.estimators.shared.gaussian import Modes, from_draws, modes_of, no_posterior
from pointpost.estimators.shared.targets import Target
from pointpost.estimators.shared.visits import wrong_shares

METHOD = "NUTS"
SHORT_TUNE, LONG_TUNE = 100, 500  # a whitened posterior with one mode needs little warm-up
USUAL = 1000, 0.85  # draws a chain, and the target acceptance rate
LARGE = 400, 0.85  # so many rows make the posterior nearly Gaussian, and the draws independent
COSTLY = 2e-4  # seconds a gradient, from which a table is that large
UNIDENTIFIED = 500, 0.95  # trajectories are long, and each draw is nearly independent
LONGER, SLIGHTLY_LONGER = 3, 1.25  # a second run, after poor mixing or after divergences alone
SECOND_ACCEPT, AFTER_DIVERGENCES = 0.9, 0.98
MOST_CHAINS = 12  # one for each mode, up to so many
DRAWS_A_COORDINATE = 20  # with so many, a run's covariance is trusted by half


@dataclass(frozen=True)
class Run:
    """Each of `frames` whitens its share of the chains, which set out near its centre."""

    frames: list[Frame]
    chains: int
    draws: int
    tune: int
    target_accept: float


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
    """`ok` needs R-hat ≤ 1.01, ESS ≥ 400, no divergence, and each mode visited in its share.

    A poor run is repeated once. Without `whiten`, the chains move in PyMC's own coordinates.
    """
    problem, identified = target.problem, target.problem.layout.identified
    if flaw := target.obstacle or (None if draws else _too_long(problem)):
        return target.decline(flaw, METHOD)
    if identified and (flaw := no_posterior(target)):
        return target.decline(flaw, METHOD)

    # Where weights are not identified, one mode's curvature says little of the posterior.
    modes = modes_of(target) if identified else None
    if modes is not None and whiten:
        frames = [target.frame(mode.centre, mode.factor) for mode in modes.weighty[:MOST_CHAINS]]
    else:
        centres = [mode.centre for mode in modes.weighty] if modes else []
        centres = centres if len(centres) > 1 else target.starts[:chains]
        joint = [target.joint_points(centre[None], centre)[0] for centre in centres[:MOST_CHAINS]]
        if target.problem.latent and len(joint) == 1:
            joint = [target.joint_space.start]
        frames = [Frame.diagonal(centre, 1.0) for centre in joint]
    is_easy = modes is not None and whiten and len(frames) == 1 and not modes.flaw
    is_easy = is_easy and not (problem.latent or problem.template.bound.graph.upper_level)
    usual_draws, usual_accept = _usual(problem)
    run = Run(
        frames,
        max(chains, len(frames)),
        draws or usual_draws,
        tune or (SHORT_TUNE if is_easy else LONG_TUNE),
        target_accept or usual_accept,
    )

    fit, x = _sample(target, modes, run, rng)
    if fit.status == "ok" or x is None:
        return fit
    if len(frames) == 1 and frames[0].sparse is None:
        run = replace(run, frames=[_rewhitened(frames[0], x)])
    return _sample(target, modes, _more_careful(run, fit.diagnostics), rng)[0]


def _usual(problem: Problem) -> tuple[int, float]:
    if not problem.layout.identified:
        return UNIDENTIFIED
    return LARGE if problem.gradient_cost > COSTLY else USUAL


def _too_long(problem: Problem) -> Verdict | None:
    if problem.layout.identified or len(problem) * problem.layout.size <= limits.UNIDENTIFIED_CELLS:
        return None
    return Verdict(
        "not-applicable",
        f"Sampling weights that are not identified from {len(problem):,} rows takes from minutes "
        "to days. To wait for it, set the number of draws (--option nuts.draws=500).",
    )


def _more_careful(run: Run, figures: dict[str, float]) -> Run:
    has_mixed = not _faults(figures | {"divergences": 0})
    accept = AFTER_DIVERGENCES if figures["divergences"] else SECOND_ACCEPT
    return replace(
        run,
        draws=int(run.draws * (SLIGHTLY_LONGER if has_mixed else LONGER)),
        tune=max(run.tune, LONG_TUNE),
        target_accept=max(run.target_accept, accept),
    )


def _sample(
    target: Target, modes: Modes | None, run: Run, rng: np.random.Generator
) -> tuple[Fit, Array | None]:
    """The fit, and its unconstrained draws if a second run could do better."""
    problem = target.problem
    try:
        x, diverging = _chains(target, run, rng)
    except nutpie_bridge.CannotStart:
        reason = "The density is zero all around its mode, so no chain could start. Use importance."
        return target.decline(Verdict("not-converged", reason), METHOD), None
    fit = from_draws(problem, x, Verdict("ok", ""), METHOD, diverging=diverging)
    assert fit.draws is not None
    figures = convergence(fit.draws[..., problem.layout.judged])
    figures["divergences"] = float(diverging.sum())
    fit = replace(fit, diagnostics=figures)

    if modes is not None and len(modes.weighty) > 1:
        if fault := wrong_shares(target, modes, x, rng):
            reason = f"{fault}. Use importance, or rule modes out with the prior."
            is_hopeless = not figures["r_hat"] < 1 + 10 * (R_HAT - 1)
            return replace(fit, status="not-converged", reason=reason), None if is_hopeless else x
    if faults := _faults(figures):
        reason = f"The draws cannot be trusted: {'; '.join(faults)}. {_next_step(problem, figures)}"
        return replace(fit, status="not-converged", reason=reason), x
    r_hat, ess = figures["r_hat"], min(figures["ess"], figures["ess_tail"])
    reason = f"R-hat is at most {r_hat:.3f}, ESS at least {ess:,.0f}, and nothing diverged."
    return replace(fit, reason=reason + (modes.left_out if modes else "")), x


def _chains(target: Target, run: Run, rng: np.random.Generator) -> tuple[Array, Array]:
    draws, diverging = [], []
    for k, frame in enumerate(run.frames):
        count = len(range(k, run.chains, len(run.frames)))
        z, diverged = nutpie_bridge.sample(
            target.joint_density.whitened(frame),
            chains=count,
            draws=run.draws,
            tune=run.tune,
            target_accept=run.target_accept,
            seed=int(rng.integers(2**63)),
            cores=min(count, cores()) if target.effort.all_cores else 1,
        )
        draws.append(frame.at(z))
        diverging.append(diverged)
    return np.concatenate(draws), np.concatenate(diverging)


def _faults(figures: dict[str, float]) -> list[str]:
    r_hat, ess, found = figures["r_hat"], min(figures["ess"], figures["ess_tail"]), []
    if not r_hat <= R_HAT:
        found.append(f"the chains disagree (R-hat {r_hat:.3f}, above {R_HAT})")
    if not ess >= ENOUGH_DRAWS:
        found.append(f"the draws are worth only {ess:,.0f} independent ones")
    if figures["divergences"]:
        found.append(f"{figures['divergences']:,.0f} of the trajectories diverged")
    return found


def _next_step(problem: Problem, figures: dict[str, float]) -> str:
    if problem.template.bound.graph.upper_level:
        return "A hierarchy's funnel is the likely cause: try the non-centred form, or importance."
    if figures["divergences"]:
        return "The density has a wall or a narrow neck: use importance, or tighter priors."
    return "Ask for more draws (--option nuts.draws=10000), or use tighter priors."


def _rewhitened(frame: Frame, x: Array) -> Frame:
    """The frame refitted to a first run's draws, which know the posterior better than its mode."""
    within = (x - x.mean(axis=1, keepdims=True)).reshape(-1, x.shape[-1])
    spread = within.std(axis=0)
    if not (spread > 0).all():
        return frame
    # Work in the better of two bases: the old frame, or each coordinate on its own scale.
    bases = [frame.dense, np.diag(spread)]
    covariances = [np.atleast_2d(np.cov(np.linalg.solve(basis, within.T))) for basis in bases]
    basis, covariance = min(
        zip(bases, covariances, strict=True), key=lambda pair: np.linalg.cond(pair[1])
    )
    trust = 1 / (1 + DRAWS_A_COORDINATE * x.shape[-1] / len(within))
    shrunk = trust * covariance + (1 - trust) * np.diag(covariance.diagonal())
    return Frame(np.median(x[0], axis=0), basis @ np.linalg.cholesky(shrunk))
