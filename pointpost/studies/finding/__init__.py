"""Is the MAP enough here? Three measures of what it misses, each with a threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError, real_number, unknown
from pointpost.core.fit import SOUND, Fit
from pointpost.core.layout import Layout
from pointpost.core.pointwise import Pointwise
from pointpost.core.problem import Problem
from pointpost.core.records import Finding, Measure
from pointpost.engine.diagnostics import mean_ess
from pointpost.estimators import REGISTRY, Estimator, exactness
from pointpost.estimators.shared.fitting import Fitting

# A quarter of a standard deviation moves a Gaussian's probabilities by at most 0.1, so the first
# two thresholds are equally strict. The third is a hundredth of each prediction's probability.
THRESHOLDS = {"mode_shift": 0.25, "laplace_gap": 0.1, "plug_in_loss": 0.01}
UNSEEN_ROWS, UNSEEN_SETS, AVERAGED_DRAWS = 1_000, (4, 40), 200


@dataclass(frozen=True)
class Criteria:
    """The thresholds, and the positions in the layout of the parameters that matter."""

    thresholds: dict[str, float]
    watched: tuple[int, ...]

    @classmethod
    def of(
        cls,
        problem: Problem,
        thresholds: Mapping[str, float] | None,
        parameters: Sequence[str] | None,
    ) -> "Criteria":
        if not isinstance(thresholds, Mapping | None):
            raise InputError(f"thresholds must map any of {', '.join(THRESHOLDS)} to numbers.")
        limits, layout = dict(THRESHOLDS), problem.layout
        for name, value in (thresholds or {}).items():
            if name not in limits:
                raise unknown("threshold", name, limits)
            limits[name] = real_number(name, value, above=0)
        watched: list[int] = []
        for name in [parameters] if isinstance(parameters, str) else parameters or ():
            if name in layout.slices:
                watched += range(layout.size)[layout.slices[name]]
            else:
                watched.append(layout.position(str(name)))
        return cls(limits, tuple(watched or layout.population.tolist()))

    def within(self, layout: Layout, other: Layout) -> "Criteria":
        """The same, for a data set whose model may lack some of the parameters of `layout`."""
        if other is layout or other == layout:
            return self
        labels = {layout.labels[i] for i in self.watched}
        watched = [i for i, label in enumerate(other.labels) if label in labels]
        return Criteria(self.thresholds, tuple(watched or other.population.tolist()))


def is_exact_posterior(fit: Fit) -> bool:
    entry = REGISTRY[fit.estimator]
    return entry.draws and entry.exact


def trusted(fits: Mapping[str, Fit]) -> str | None:
    """The name of the most exact sound posterior. A joint one comes before marginals alone."""
    sound = [name for name, fit in fits.items() if is_exact_posterior(fit) and fit.status == "ok"]
    return min(
        sound, key=lambda n: (not fits[n].is_joint, exactness(fits[n].estimator)), default=None
    )


def compiled(fits: Mapping[str, Fit]) -> bool:
    """Whether the PyMC model was compiled. A run of references alone never waits for that."""
    return any(
        not REGISTRY[fit.estimator].is_reference and fit.status != "not-applicable"
        for fit in fits.values()
    )


def find(fitting: Fitting, fits: Mapping[str, Fit], criteria: Criteria) -> Finding:
    """The MAP and the Laplace fit are computed here if they are not among `fits`."""
    stock = [
        fit
        for fit in fits.values()
        if fit.estimator == "find-map" and fit.status != "not-applicable"
    ]
    reaches = stock[0].status != "not-converged" if stock else None
    blank = {name: Measure(np.nan, np.nan, limit) for name, limit in criteria.thresholds.items()}
    if (name := trusted(fits)) is None:
        tried = [fit.reason for fit in fits.values() if is_exact_posterior(fit)]
        why = tried[-1] if tried else "Add nuts to the estimators."
        return Finding(
            "undecided",
            f"Undecided: there is no trustworthy posterior to hold the MAP against. {why}",
            blank,
            reaches,
        )

    problem, posterior = fitting.problem, fits[name]
    point = "map" if compiled(fits) or problem.lesson.map is None else "reference-map"
    if problem.latent and not fitting.target("marginal-map").obstacle:
        point = "marginal-map"
    mode = fitting.fit(Estimator(point))
    if mode.status == "not-converged":
        return Finding(
            "undecided", f"Undecided: the MAP could not be verified. {mode.reason}", blank, reaches
        )
    if mode.status not in SOUND:
        return Finding(
            "not-enough",
            f"The MAP is not enough here, since there is no single MAP. {mode.reason}",
            blank,
            reaches,
        )

    laplace = fitting.fit(Estimator("laplace")) if compiled(fits) else None
    measured = _measure(problem, criteria, posterior, mode, laplace)
    measures = blank | {
        k: Measure(float(v), float(e), criteria.thresholds[k], p)
        for k, (v, e, p) in measured.items()
    }
    enough = not any(m.value > m.threshold for m in measures.values())
    sentence = f"The MAP is {'enough' if enough else 'not enough'} here: {explain(measures)}"
    if reaches is not None:
        sentence += f" Stock find_MAP {'reaches' if reaches else 'does not reach'} that mode."
    return Finding("enough" if enough else "not-enough", sentence, measures, reaches)


def explain(measures: Mapping[str, Measure]) -> str:
    """The measures that pass their thresholds or, if none does, all of them."""
    known = {name: m for name, m in measures.items() if not np.isnan(m.value)}
    over = {name: m for name, m in known.items() if m.value > m.threshold}
    phrases = [_phrase(name, m) for name, m in (over or known).items()]
    close = [abs(m.value - m.threshold) < 2 * m.mcse for m in (over or known).values()]
    caveat = (
        " This is within Monte Carlo error of a threshold." if (all if over else any)(close) else ""
    )
    return f"{', and '.join(filter(None, [', '.join(phrases[:-1]), phrases[-1]]))}.{caveat}"


def _phrase(name: str, m: Measure) -> str:
    over = m.value > m.threshold
    of = f" of {m.parameter}" if m.parameter and over else ""
    if name == "mode_shift":
        distance = f"{'' if over else 'at most '}{m.value:.2f} posterior standard deviations"
        return f"the mode{of} lies {distance} from the mean"
    if name == "laplace_gap":
        gap = f"{'up to' if over else 'at most'} {m.value:.2f}"
        return f"the Laplace fit{of} is off by {gap} in probability"
    if np.isinf(m.value):
        return "plugging in the MAP calls some unseen rows impossible"
    loss = "under 0.001" if m.value < 0.001 else f"{m.value:.2g}"
    return f"plugging in the MAP loses {loss} nats on each unseen row"


def _measure(
    problem: Problem, criteria: Criteria, posterior: Fit, mode: Fit, laplace: Fit | None
) -> dict[str, tuple[float, float, str | None]]:
    assert posterior.draws is not None
    labels, centre, sd = problem.layout.labels, posterior.estimate, posterior.sd
    draws = posterior.draws.reshape(-1, len(centre))
    if not np.isfinite(centre + sd).all():  # a moment that does not exist: use the draws' own
        centre, sd = draws.mean(axis=0), draws.std(axis=0)
    watched = [i for i in criteria.watched if sd[i] > 0] or list(criteria.watched)

    def aligned(fit: Fit) -> Array | slice:
        return (
            problem.components.match(fit.estimate, centre, sd)
            if problem.components
            else slice(None)
        )

    def worth(i: int) -> float:
        """How many independent draws the posterior's are worth."""
        assert posterior.draws is not None
        if posterior.estimator == "nuts":
            return float(mean_ess(posterior.draws[..., [i]])[0])
        return posterior.diagnostics.get("ess", len(draws))

    shifts = np.nan_to_num(
        np.abs(problem.layout.near(mode.estimate[aligned(mode)], centre) - centre)[watched]
        / sd[watched]
    )
    worst, shift = watched[int(shifts.argmax())], shifts.max()
    error = (
        0.0
        if posterior.estimator == "reference-posterior"
        else np.sqrt((1 + shift**2 / 2) / worth(worst))
    )
    found: dict[str, tuple[float, float, str | None]] = {
        "mode_shift": (shift, error, labels[worst])
    }
    if laplace is not None and laplace.draws is not None:
        gaps, levels = _largest_gaps(
            draws[:, watched],
            problem.layout.near(laplace.draws[0][:, aligned(laplace)], centre)[:, watched],
        )
        worst, level = watched[int(gaps.argmax())], levels[gaps.argmax()]
        error = np.sqrt(level * (1 - level) * (1 / worth(worst) + 1 / laplace.draws.shape[1]))
        found["laplace_gap"] = (gaps.max(), error, labels[worst])
    if posterior.is_joint and (loss := _plug_in_loss(problem, draws, mode.estimate)) is not None:
        found["plug_in_loss"] = (*loss, None)
    return found


def _largest_gaps(one: Array, other: Array) -> tuple[Array, Array]:
    """For each column, the largest difference between two samples' CDFs, and at what level."""
    levels = np.linspace(0.01, 0.99, 99)
    points = np.sort(one.T, axis=1)[:, (levels * len(one)).astype(int)]
    below = np.array(
        [np.searchsorted(np.sort(column), at) for column, at in zip(other.T, points, strict=True)]
    )
    gaps = np.abs(below / len(other) - levels) * (points[:, :1] < points[:, -1:])
    return gaps.max(axis=1), levels[gaps.argmax(axis=1)]


def _plug_in_loss(problem: Problem, draws: Array, mode: Array) -> tuple[float, float] | None:
    """The mean log score of the posterior predictive less the plug-in's, and its error.

    The unseen rows are drawn from the posterior predictive, at the data's own predictors. With
    r the ratio of the plug-in's density to the predictive's, E[r] = 1. So r − 1 − log r has the
    same mean as −log r, and far less noise.
    """
    rows = Pointwise(problem)
    if not rows.rows:
        return None
    rng = problem.rng("unseen rows")
    losses = []
    for _ in range(np.clip(UNSEEN_ROWS // rows.rows, *UNSEEN_SETS)):
        sample = draws[rng.choice(len(draws), min(AVERAGED_DRAWS, len(draws)), replace=False)]
        unseen = rows.replicate(problem.layout.split(sample[0]), rng)
        scores = rows.log_likelihood(
            problem.unconstrained(np.concatenate([mode[None], sample])), unseen
        )
        top = scores[1:].max(axis=0)
        log_ratio = scores[0] - top - np.log(np.exp(scores[1:] - top).mean(axis=0))
        losses.append(np.mean(np.expm1(log_ratio) - log_ratio))
    return float(np.mean(losses)), float(np.std(losses, ddof=1) / np.sqrt(len(losses)))
