"""The full posterior, by nutpie's NUTS, in coordinates whitened by the Laplace approximation."""

from dataclasses import replace

import numpy as np

from pointpost.common import progress
from pointpost.common.arrays import Array
from pointpost.common.machine import cores
from pointpost.core import obstacles
from pointpost.core.fit import Fit, Verdict
from pointpost.core.problem import Problem
from pointpost.engine import nutpie_bridge
from pointpost.engine.diagnostics import ENOUGH_DRAWS, R_HAT, convergence
from pointpost.estimators.shared import budget
from pointpost.estimators.shared.chains import (
    DEEPEST,
    Run,
    cheaper_diagonal,
    plain_frames,
    rewhitened,
    whitened_frames,
)
from pointpost.estimators.shared.gaussian import Modes, from_draws, modes_of, no_posterior
from pointpost.estimators.shared.targets import Target
from pointpost.estimators.shared.visits import wrong_shares

METHOD = "NUTS"
SHORT_TUNE, LONG_TUNE = 100, 500  # a whitened posterior with one mode needs little warm-up
USUAL = 1000, 0.85  # draws a chain, and the target acceptance rate
LARGE = 400, 0.85  # so many rows make the posterior nearly Gaussian, and the draws independent
COSTLY = 2e-4  # seconds a gradient, from which a table is that large
FEW = 10  # coordinates. With more, one of them would fail R-hat by chance in so short a run.
UNIDENTIFIED = 500, 0.95  # trajectories are long, and each draw is nearly independent
LONGER, SLIGHTLY_LONGER = 3, 1.25  # a second run, after poor mixing or after divergences alone
SECOND_ACCEPT, AFTER_DIVERGENCES = 0.9, 0.98

# Leapfrog steps that a draw is expected to take.
WHITENED_STEPS, PLAIN_STEPS, UNIDENTIFIED_STEPS = 7, 31, 255
PATIENCE = 300.0  # seconds. Unidentified weights may take days, even where NUTS is named.
TO_WAIT = "set its draws (--option nuts.draws=1000)"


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
    problem = target.problem
    if flaw := obstacles.to_posterior(problem):
        return target.decline(flaw, METHOD)
    # Where weights are not identified, one mode's curvature says little of the posterior.
    has_modes = problem.layout.identified and not target.obstacle
    if has_modes and (flaw := no_posterior(target)):
        return target.decline(flaw, METHOD)

    modes = modes_of(target) if has_modes else None
    run, steps = _planned(target, modes, chains, whiten)
    run = replace(
        run,
        draws=draws or run.draws,
        tune=tune or run.tune,
        target_accept=target_accept or run.target_accept,
    )
    seconds = np.inf if draws else _allowed(target)
    if (expected := run.seconds(target, steps)) > seconds:
        return target.decline(budget.left_out(expected, TO_WAIT), METHOD)
    return _at_most_twice(target, modes, run, seconds, rng)


def _allowed(target: Target) -> float:
    if target.effort.budgeted:
        return budget.SAMPLING
    return np.inf if target.problem.layout.identified else PATIENCE


def _planned(target: Target, modes: Modes | None, chains: int, whiten: bool) -> tuple[Run, int]:
    """The run, and the steps that each of its draws is expected to take."""
    draws, accept = _usual(target)
    if modes is None or not whiten:
        frames = plain_frames(target, modes, chains)
        steps = PLAIN_STEPS if target.problem.layout.identified else UNIDENTIFIED_STEPS
        return Run(frames, max(chains, len(frames)), draws, LONG_TUNE, accept), steps
    frames = whitened_frames(target, modes)
    is_funnel = bool(target.problem.template.bound.graph.upper_level) and not target.is_marginal
    if len(frames) > 1 or modes.flaw or is_funnel:
        return Run(frames, max(chains, len(frames)), draws, LONG_TUNE, accept), 2 * WHITENED_STEPS
    if diagonal := cheaper_diagonal(target, frames[0]):
        return Run([diagonal], chains, draws, SHORT_TUNE, accept), PLAIN_STEPS
    # Leapfrog's error adds up over many coordinates, unless the Gaussian part is moved exactly.
    is_gaussian = target.joint_space.size > FEW
    return Run(frames, chains, draws, SHORT_TUNE, accept, is_gaussian), WHITENED_STEPS


def _usual(target: Target) -> tuple[int, float]:
    if not target.problem.layout.identified:
        return UNIDENTIFIED
    is_large = target.problem.gradient_cost > COSTLY and target.joint_space.size <= FEW
    return LARGE if is_large else USUAL


def _at_most_twice(
    target: Target, modes: Modes | None, run: Run, seconds: float, rng: np.random.Generator
) -> Fit:
    run = run.within(target, seconds)
    fit, x, steps = _sample(target, modes, run, rng)
    if fit.status == "ok" or x is None:
        return fit
    seconds -= run.seconds(target, steps)
    if len(run.frames) == 1 and run.frames[0].sparse is None:
        run = replace(run, frames=[rewhitened(run.frames[0], x)])
    run = _more_careful(run, fit.diagnostics)
    if run.seconds(target, steps) > seconds:
        if TO_WAIT in fit.reason:
            return fit
        return replace(fit, reason=f"{fit.reason} A longer run was left out. For one, {TO_WAIT}.")
    return _sample(target, modes, run.within(target, seconds), rng)[0]


def _more_careful(run: Run, figures: dict[str, float]) -> Run:
    has_mixed = not _faults(figures | {"divergences": 0})
    accept = AFTER_DIVERGENCES if figures["divergences"] else SECOND_ACCEPT
    return replace(
        run,
        draws=int(run.draws * (SLIGHTLY_LONGER if has_mixed else LONGER)),
        tune=max(run.tune, LONG_TUNE),
        target_accept=max(run.target_accept, accept),
        is_gaussian=False,
    )


def _sample(
    target: Target, modes: Modes | None, run: Run, rng: np.random.Generator
) -> tuple[Fit, Array | None, float]:
    """The fit; its unconstrained draws, if a second run could do better; and a draw's steps."""
    try:
        x, diverging, steps = _chains(target, run, rng)
    except nutpie_bridge.CannotStart:
        reason = "The density is zero all around its mode, so no chain could start. Use importance."
        return target.decline(Verdict("not-converged", reason), METHOD), None, 0
    problem = target.problem
    fit = from_draws(problem, x, Verdict("ok", ""), METHOD, diverging=diverging)
    assert fit.draws is not None
    figures = convergence(fit.draws[..., problem.layout.judged])
    figures["divergences"] = float(diverging.sum())
    fit = replace(fit, diagnostics=figures)

    if modes is not None and len(modes.weighty) > 1:
        if fault := wrong_shares(target, modes, x, rng):
            reason = f"{fault}. Use importance, or rule modes out with the prior."
            is_hopeless = not figures["r_hat"] < 1 + 10 * (R_HAT - 1)
            fit = replace(fit, status="not-converged", reason=reason)
            return fit, None if is_hopeless else x, steps
    if faults := _faults(figures):
        step = _next_step(problem, figures)
        if run.depth < DEEPEST and steps > 2**run.depth / 2:
            step = f"The trajectories were cut short to save time. For whole ones, {TO_WAIT}."
        reason = f"The draws cannot be trusted: {'; '.join(faults)}. {step}"
        return replace(fit, status="not-converged", reason=reason), x, steps
    r_hat, ess = figures["r_hat"], min(figures["ess"], figures["ess_tail"])
    reason = f"R-hat is at most {r_hat:.3f}, ESS at least {ess:,.0f}, and nothing diverged."
    if modes is not None:
        reason += modes.left_out
    elif target.obstacle:
        reason += " The search for other modes was left out."
    return replace(fit, reason=reason), x, steps


def _chains(target: Target, run: Run, rng: np.random.Generator) -> tuple[Array, Array, float]:
    found, draws = [], []
    with progress.stage("sampling", "draws", run.chains * (run.tune + run.draws)) as stage:
        for k, frame in enumerate(run.frames):
            count = len(range(k, run.chains, len(run.frames)))
            chains = nutpie_bridge.sample(
                target.joint_density.whitened(frame),
                chains=count,
                draws=run.draws,
                tune=run.tune,
                target_accept=run.target_accept,
                is_gaussian=run.is_gaussian,
                depth=run.depth,
                seed=int(rng.integers(2**63)),
                cores=min(count, cores()) if target.effort.all_cores else 1,
                stage=stage,
            )
            found.append(chains)
            draws.append(frame.at(chains.z))
    steps = float(np.mean([chains.steps for chains in found]))
    return np.concatenate(draws), np.concatenate([chains.diverging for chains in found]), steps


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
