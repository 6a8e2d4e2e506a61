"""A mixture's best interior maximum by accelerated EM from many starts, with its verdict."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from pointpost.core.fit import Fit, Verdict, no_fit, wald
from pointpost.core.layout import Parameters
from pointpost.core.solutions import EMSteps
from pointpost.core.template import LessonProblem
from pointpost.estimators.reference.em_loop import Loop, Step
from pointpost.estimators.reference.newton import history
from pointpost.tables.rows import Array

LEAPS = 500
SCREENING_GAIN = 1e-5  # restarts are compared once a leap gains less than this
CONTENDER = 0.5  # and those this close to the best are finished
FINISHES = 40
NUDGE = 1e-5  # relative, for the derivatives of the EM map
RIDGE = 1e-7  # a share of the complete-data information: less is no information
DISTANCE = 1e-7  # to the fixed point, in standard errors
CURVED_SUMS = 1_500  # with more sums than this, the curvature costs too much to measure

VERDICTS = {
    "ok": "EM reached a point where the {} falls in every direction.",
    "boundary": "The {} is highest with a parameter at the edge of its range.",
    "not-unique": "The {} has a ridge: the data cannot tell the components apart. "
    "One point of the ridge is shown.",
    "no-maximum": "From every start a component closed in on a few points, where the {} grows "
    "without limit.",
    "not-converged": "EM was still moving across a plateau of the {} when it stopped.",
}


@dataclass(frozen=True)
class Ending:
    status: str
    path: list[Step]
    state: Parameters  # the last one, moved exactly onto any edge
    sd: Array | None = None


def solve(problem: LessonProblem, steps: EMSteps, prior: bool) -> Fit:
    """Restart on a sample of the rows if there are many, and finish on them all."""
    loop, pilot = Loop(steps, problem.compressed), problem.pilot()
    scout = Loop(steps, pilot.compressed) if pilot else loop
    starts = (pilot or problem).random_starts()
    paths = [_run(scout, [scout.at(steps.inward(start))], SCREENING_GAIN) for start in starts]
    endings: list[Ending] = []
    tried: list[float] = []
    for path in sorted(paths, key=lambda path: -path[-1].objective):
        height = path[-1].objective
        sound = [e for e in endings if e.status not in ("no-maximum", "not-converged")]
        if height == -np.inf or (
            sound and height < tried[endings.index(sound[0])] - CONTENDER * (10 if pilot else 1)
        ):
            break
        if not any(abs(height - other) < 1e-3 for other in tried) or (not sound and len(tried) < 4):
            tried.append(height)
            endings.append(finish(problem, loop, [loop.at(path[-1].state)] if pilot else path))
    interior = [e for e in endings if e.status != "no-maximum"]
    if not interior:
        return as_fit(problem, Ending("no-maximum", [], {}), steps, prior)
    height = max(e.path[-1].objective for e in interior)
    level = [e for e in interior if e.path[-1].objective > height - 1e-6]
    best = min(
        level, key=lambda e: ["not-unique", "ok", "boundary", "not-converged"].index(e.status)
    )
    fit = as_fit(problem, best, steps, prior)
    assert problem.components is not None
    return replace(fit, values=fit.values[:, problem.components.ascending(fit.estimate)])


def as_fit(problem: LessonProblem, ending: Ending, steps: EMSteps, prior: bool) -> Fit:
    """In the start's order of components."""
    method, density = ("MAP-EM", "posterior density") if prior else ("EM", "likelihood")
    judged = Verdict(ending.status, VERDICTS[ending.status].format(density))  # type: ignore[arg-type]
    fit, path = (
        no_fit(problem.layout, judged, method),
        [s for s in ending.path if s.objective > -np.inf],
    )
    if path and not problem.in_study:
        columns = {
            "log_likelihood": [s.log_likelihood for s in path],
            "lower_bound": [s.lower_bound for s in path],
        }
        columns |= {"log_posterior": [s.objective for s in path]} if prior else {}
        points = np.array([problem.flatten(steps.outward(s.state)) for s in path])
        fit = replace(fit, history=history(problem, points, **columns))
    if ending.status == "no-maximum":
        return fit
    estimate = problem.flatten(steps.outward(ending.state))
    sd = np.nan * estimate if ending.sd is None else ending.sd
    return replace(fit, values=wald(estimate, sd), log_likelihood=path[-1].log_likelihood)


def finish(problem: LessonProblem, loop: Loop, path: list[Step]) -> Ending:
    """A small gain proves nothing on a plateau, so measure the distance that remains."""
    for _ in range(FINISHES):
        path = _run(loop, path, 1e-10)
        here = path[-1]
        if here.objective == -np.inf:
            return Ending("no-maximum", path, here.state)
        edge = loop.steps.on_edge(here.state)
        if here.sums.size > CURVED_SUMS:
            still = loop.leap(here).objective - here.objective < 1e-10
            return Ending("ok" if still else "not-converged", path, here.state)
        information, moves, spread, pull = _curvature(problem, loop, here)
        if not np.isfinite(information).all():
            return Ending("no-maximum", path, here.state)
        curved = np.abs(information) > RIDGE
        newton = np.where(curved, pull / np.abs(information), 0)
        saddle = information[0] < -1e3 * RIDGE
        if newton @ pull < DISTANCE**2 and not saddle:
            if not curved.all() or information[0] < 0 or (here.sums[:, 0].min() < 1e-6 and edge):
                return Ending("not-unique", path, edge or here.state)
            if edge:
                return Ending("boundary", path, edge)
            return Ending("ok", path, here.state, np.sqrt(spread**2 @ (1 / information)))
        newton[0] += saddle * np.copysign(0.5, pull[0]) / np.sqrt(np.abs(information[0]) + RIDGE)
        for share in 0.25 ** np.arange(6):
            sums = here.sums + share * (moves @ newton).reshape(here.sums.shape)
            trial = loop.at(loop.steps.maximise(sums))
            if trial.objective >= here.objective - 1e-13 * abs(here.objective):
                path = [*path, loop.step(trial)]
                break
    return Ending("not-converged", path, path[-1].state)


def _run(loop: Loop, path: list[Step], gain: float) -> list[Step]:
    path = list(path)
    for _ in range(LEAPS):
        if path[-1].objective == -np.inf:
            break
        path.append(loop.leap(path[-1]))
        if path[-1].objective - path[-2].objective < gain + 1e-15 * abs(path[-2].objective):
            break
    return path


def _curvature(problem: LessonProblem, loop: Loop, here: Step) -> tuple[Array, Array, Array, Array]:
    """The observed information as complete minus missing, from nudging the M step's input.

    In directions that make the complete-data information the identity and the observed one
    diagonal, this gives: that diagonal, ascending; the change in the sums and in the parameters
    along each direction; and the objective's slope along each.
    """
    steps, (count, width) = loop.steps, here.sums.shape
    nudges = block_diag(*steps.nudges(here.state, here.sums))

    def after(nudge: Array) -> Array:
        step = loop.at(steps.maximise(here.sums + nudge.reshape(count, width)))
        flat = problem.flatten(steps.outward(step.state))
        return np.concatenate([step.coefficients.ravel(), step.sums.ravel(), flat])

    slopes = np.array([after(NUDGE * n) - after(-NUDGE * n) for n in nudges]) / (2 * NUDGE)
    coefficients, sums, parameters = np.split(slopes, [len(nudges), 2 * len(nudges)], axis=1)
    if not np.isfinite(slopes).all():
        return (np.array([np.nan]),) * 4
    complete, missing = coefficients @ nudges.T, coefficients @ sums.T
    scale = np.where(complete.diagonal() > 1e-9, complete.diagonal(), np.inf) ** -0.5
    sizes, vectors = np.linalg.eigh((complete + complete.T) / 2 * scale * scale[:, None])
    root = scale[:, None] * vectors[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])
    rates, turn = np.linalg.eigh(root.T @ (missing + missing.T) @ root / 2)
    directions = (root @ turn)[:, ::-1]
    pull = directions.T @ coefficients @ (loop.step(here).sums - here.sums).ravel()
    return 1 - rates[::-1], nudges.T @ directions, parameters.T @ directions, pull
