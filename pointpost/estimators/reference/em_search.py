"""A mixture's best interior maximum by accelerated EM from many starts, with its verdict."""

from dataclasses import dataclass, replace

import numpy as np

from pointpost.common.arrays import Array, Parameters
from pointpost.core.fit import Fit, Status, Verdict, wald
from pointpost.core.points import Point
from pointpost.core.solutions import Mixture
from pointpost.estimators.reference.em import EM, Step, lower_bound
from pointpost.estimators.reference.em_information import (
    Information,
    count_of_entries,
    flat,
    information_at,
    like,
)
from pointpost.estimators.shared.modes import history_table
from pointpost.estimators.shared.reasons import SPIKES, led_by
from pointpost.estimators.shared.spikes import is_spurious
from pointpost.estimators.shared.targets import Target

MOST_STEPS = 500  # of SQUAREM, in one run
SCREENING_GAIN = 1e-5  # restarts are compared once a step gains less than this
FINAL_GAIN = 1e-10  # and the distance that remains is measured after this
CONTENDER = 0.5  # runs that end this near the best one's log density are finished too
PILOT_CONTENDER = 5.0  # a sample of the rows ranks them less surely
SAME_HEIGHT = 1e-3  # two screened runs that end this near each other found one maximum
TIE = 1e-6
ATTEMPTS = 4  # to finish runs of one height, while none has a sound verdict
FINISHES = 40
RIDGE = 1e-7  # a share of the complete-data information: less is no information
SADDLE = -1e-4  # a share below this is more than the error of the differences
DISTANCE = 1e-7  # to the fixed point, in standard errors
EMPTY = 1e-6  # rows' worth of responsibility
MOST_ENTRIES = 3_000  # with more parameters than this, the information costs too much to measure
ARRIVED = 0.01  # standard errors from the fixed point, for plain EM

VERDICTS: dict[Status, str] = {
    "ok": "EM reached a point where the {} falls in every direction.",
    "boundary": "The {} is highest with a parameter at the edge of its range. For an interval, "
    "use the posterior.",
    "not-unique": "The {} has a ridge: the data cannot tell the components apart. One point of "
    "the ridge is shown. Try fewer components.",
    "no-maximum": "From every start a component closed in on a few points, where the {} has a "
    "spike. Try fewer components, or the MAP.",
    "not-converged": "EM was still moving across a plateau of the {} when it stopped. Try fewer "
    "components.",
}
# Of equally high ends, one that shows a ridge knows more than one that does not.
PRECEDENCE: list[Status] = ["not-unique", "ok", "boundary", "not-converged"]


@dataclass(frozen=True)
class Run:
    """EM's latest step, and for each one so far: p, log-likelihood, lower bound, objective."""

    here: Step
    path: tuple[tuple[Parameters, float, float, float], ...]

    @classmethod
    def at(cls, here: Step) -> Run:
        return cls(here, ((here.p, here.log_likelihood, here.log_likelihood, here.objective),))

    def then(self, step: Step, keep: bool) -> Run:
        if not keep or step.collapsed:
            return Run(step, self.path)
        row = step.p, step.log_likelihood, lower_bound(self.here, step), step.objective
        return Run(step, (*self.path, row))


@dataclass(frozen=True)
class Ending:
    status: Status
    run: Run
    p: Parameters  # the last point, moved exactly onto any edge
    sd: Parameters | None = None
    remark: str = ""  # for the reason

    @property
    def height(self) -> float:
        return self.run.here.objective


def solve(target: Target, mixture: Mixture) -> Fit:
    """Restart on a sample of the rows if there are many, and finish on them all."""
    return as_fit(target, best_ending(target, mixture))


def plain(target: Target, mixture: Mixture, start: Point | None, steps: int) -> Fit:
    """Plain EM from a chosen start, with every step kept, judged by where it is heading."""
    em = EM(mixture, target.problem.compressed.weight)
    run = Run.at(em.start(target.read_start(start or {})))
    while len(run.path) <= steps and not run.here.collapsed:
        run = run.then(em.step(run.here), keep=True)
    limit = finish(em, run, keep=False)
    status = limit.status
    if status == "no-maximum" and not run.here.collapsed:
        status = "not-converged"
    fit = as_fit(target, Ending(status, run, run.here.p, limit.sd))
    fit = replace(fit, method=f"plain {fit.method}", reason=fit.reason.replace("every", "this"))
    if run.here.collapsed:
        return fit
    if not limit.height - run.here.objective < ARRIVED**2 / 2 or limit.status == "no-maximum":
        return _short(fit, f"After {steps} steps EM is still climbing. Give it more steps.")
    gap = best_ending(target, mixture).height - run.here.objective
    if gap > SAME_HEIGHT:
        return _short(fit, f"EM stopped at a local optimum. Another start ends {gap:.3g} higher.")
    return fit


def best_ending(target: Target, mixture: Mixture) -> Ending:
    em, keep = EM(mixture, target.problem.compressed.weight), target.effort.history
    scout, scouted, margin = em, target, CONTENDER
    if target.pilot is not None:
        scouted, margin, lesson = target.pilot, PILOT_CONTENDER, target.problem.lesson
        few = scouted.problem.call(lesson.map if target.prior else lesson.mle)
        scout = EM(few, scouted.problem.compressed.weight)
    runs = [
        climb(scout, Run.at(scout.start(p)), SCREENING_GAIN, keep and scout is em)
        for p in scouted.lesson_starts
    ]
    runs.sort(key=lambda run: -run.here.objective)

    endings: list[Ending] = []
    tried: list[float] = []
    best_sound = -np.inf
    for run in runs:
        height = run.here.objective
        if run.here.collapsed or height < best_sound - margin:
            break
        is_new = all(abs(height - other) > SAME_HEIGHT for other in tried)
        if is_new or (best_sound == -np.inf and len(tried) < ATTEMPTS):
            tried.append(height)
            whole = run if scout is em else Run.at(em.start(run.here.p))
            endings.append(_unless_spurious(target, em, finish(em, whole, keep)))
            if endings[-1].status not in ("no-maximum", "not-converged"):
                best_sound = max(best_sound, height)

    for lead in target.leads:
        start = Run.at(em.start(target.problem.layout.split(lead.point)))
        ending = _unless_spurious(target, em, finish(em, start, keep))
        endings.append(replace(ending, remark=led_by(lead.estimator)))

    interior = [ending for ending in endings if ending.status != "no-maximum"]
    if not interior:
        return Ending("no-maximum", Run(runs[-1].here, ()), {})
    top = max(ending.height for ending in interior)
    level = [ending for ending in interior if ending.height > top - TIE]
    best = min(level, key=lambda ending: PRECEDENCE.index(ending.status))
    if len(interior) < len(endings) or runs[-1].here.collapsed:
        return replace(best, remark=SPIKES + best.remark)
    return best


def climb(em: EM, run: Run, gain: float, keep: bool) -> Run:
    """Accelerated steps, until one gains less than `gain`."""
    for _ in range(MOST_STEPS):
        before = run.here.objective
        if run.here.collapsed:
            break
        run = run.then(em.squarem_step(run.here), keep)
        if run.here.objective - before < gain + 1e-15 * abs(before):
            break
    return run


def finish(em: EM, run: Run, keep: bool) -> Ending:
    """A small gain proves nothing on a plateau, so measure the distance that remains."""
    for _ in range(FINISHES):
        run = climb(em, run, FINAL_GAIN, keep)
        here = run.here
        if here.collapsed:
            break
        edge = em.mixture.steps.on_edge(here.p)
        if here.responsibilities.sum(axis=1).min() < EMPTY:
            return Ending("not-unique", run, edge or here.p)
        if count_of_entries(here) > MOST_ENTRIES:
            still = em.squarem_step(here).objective - here.objective < FINAL_GAIN
            return Ending("ok" if still else "not-converged", run, here.p)
        information = information_at(em, here)
        if information is None:
            break
        step = _newton_step(information)
        moved = _moved(em, run, information.directions @ step, keep)
        if step @ information.gradient < (DISTANCE + 10 * information.rounding) ** 2:
            return _at_fixed_point(moved, information, em.mixture.steps.on_edge(moved.here.p))
        run = moved
    else:
        return Ending("not-converged", run, run.here.p)
    return Ending("no-maximum", run, run.here.p)


def as_fit(target: Target, ending: Ending) -> Fit:
    """The history keeps the start's order of components."""
    problem, method = target.problem, "MAP-EM" if target.prior else "EM"
    fit = target.decline(
        Verdict(ending.status, VERDICTS[ending.status].format(target.name) + ending.remark), method
    )
    if ending.run.path and target.effort.history:
        points, likelihood, bound, objective = zip(*ending.run.path, strict=True)
        columns = {"log_likelihood": np.array(likelihood), "lower_bound": np.array(bound)}
        if target.prior:
            columns["log_posterior"] = np.array(objective)
        flats = np.array([problem.layout.join(p) for p in points])
        fit = replace(fit, history=history_table(problem.layout, flats, columns))
    if ending.status == "no-maximum":
        return fit
    estimate = problem.layout.join(ending.p)
    sd = np.nan * estimate if ending.sd is None else problem.layout.join(ending.sd)
    assert problem.components is not None
    order = problem.components.numbering(estimate, sd, problem.pivot)
    values = wald(estimate, np.where(sd > 0, sd, np.nan))[:, order]
    return replace(fit, values=values, log_likelihood=ending.run.here.log_likelihood)


def _unless_spurious(target: Target, em: EM, ending: Ending) -> Ending:
    here, columns = ending.run.here, len(target.problem.schema.columns)
    if target.prior or here.collapsed or not em.mixture.steps.has_spikes:
        return ending
    if is_spurious(here.log_joint, em.counts, columns):
        return replace(ending, status="no-maximum")
    return ending


def _newton_step(information: Information) -> Array:
    """To the fixed point. From a saddle, it also leaves along the upward curve."""
    observed, gradient = information.observed, information.gradient
    step = np.where(np.abs(observed) > RIDGE, gradient / np.abs(observed), 0)
    if len(observed) and observed[0] < SADDLE - np.sqrt(information.rounding):
        step[0] += np.copysign(0.5, gradient[0]) / np.sqrt(-observed[0])
    return step


def _at_fixed_point(run: Run, information: Information, edge: Parameters | None) -> Ending:
    p = run.here.p
    if (information.observed < RIDGE).any():
        return Ending("not-unique", run, edge or p)
    sd = like(p, np.sqrt(information.directions**2 @ (1 / information.observed)))
    return Ending("boundary", run, edge, sd) if edge else Ending("ok", run, p, sd)


def _moved(em: EM, run: Run, step: Array, keep: bool) -> Run:
    """As much of `step` as loses no height, and one plain step after it."""
    here = run.here
    for share in 0.25 ** np.arange(6):
        trial = em.e_step(like(here.p, flat(here.p) + share * step))
        if trial.objective >= here.objective - 1e-13 * abs(here.objective):
            return run.then(em.step(trial), keep)
    return run


def _short(fit: Fit, reason: str) -> Fit:
    values = wald(fit.estimate, np.nan * fit.sd)
    return replace(fit, status="not-converged", reason=reason, values=values)
