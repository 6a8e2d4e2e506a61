"""Is the MAP enough: as an estimate, for the uncertainty, and for prediction?"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pointpost.core.fit import SOUND, Fit
from pointpost.core.pointwise import Pointwise
from pointpost.core.records import QUESTIONS, Answer, Finding, Judged, Measure, overall
from pointpost.estimators import REGISTRY, Estimator, exactness
from pointpost.estimators.shared.budget import is_left_out
from pointpost.estimators.shared.fitting import Fitting
from pointpost.studies.finding import coordinates, sentences
from pointpost.studies.finding.conflict import prior_conflict
from pointpost.studies.finding.criteria import Criteria, judged
from pointpost.studies.finding.marginals import Sample
from pointpost.studies.finding.measuring import Measured, Measuring
from pointpost.studies.finding.misfit import misfit

__all__ = ["Criteria", "compiled", "find", "is_exact_posterior", "trusted", "warnings"]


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


def find(fitting: Fitting, fits: Mapping[str, Fit], criteria: Criteria, thorough: bool) -> Finding:
    """The MAP and the Laplace fit are computed here if they are not among `fits`.

    Unless it is `thorough`, a close call goes by its value, and nothing is remarked on.
    """
    stock = [f for f in fits.values() if f.estimator == "find-map" and f.status != "not-applicable"]
    reaches = stock[0].status != "not-converged" if stock else None
    return replace(_find(fitting, fits, criteria, thorough, reaches), find_map_reaches=reaches)


def warnings(fitting: Fitting, fits: Mapping[str, Fit]) -> dict[str, str]:
    """What would make the MAP and the posterior wrong together."""
    if (name := trusted(fits)) is None:
        return {}
    problem, posterior, found = fitting.problem, fits[name], {}
    if posterior.is_joint:
        found["misfit"] = misfit(Pointwise(problem), Sample.of(posterior).draws)
    by_formula = not compiled(fits) and problem.lesson.mle is not None
    mle = fitting.fit(Estimator("reference-mle" if by_formula else "mle"))
    mode = fitting.fit(Estimator(_point(fitting, fits)))
    found["prior-conflict"] = prior_conflict(problem, mle, mode, posterior)
    return {kind: sentence for kind, sentence in found.items() if sentence}


def _find(
    fitting: Fitting,
    fits: Mapping[str, Fit],
    criteria: Criteria,
    thorough: bool,
    reaches: bool | None,
) -> Finding:
    if (name := trusted(fits)) is None:
        tried = [fit.reason for fit in fits.values() if is_exact_posterior(fit)]
        why = tried[0] if tried else "Add nuts to the estimators."
        sentence = f"Undecided: there is no trustworthy posterior to hold the MAP against. {why}"
        return _unmeasured("undecided", sentence, criteria)

    mode = fitting.fit(Estimator(_point(fitting, fits)))
    if mode.status in ("not-converged", "not-applicable"):
        sentence = f"Undecided: the MAP could not be verified. {mode.reason}"
        return _unmeasured("undecided", sentence, criteria)
    if mode.status not in SOUND:
        sentence = f"The MAP is not enough here, since there is no single MAP. {mode.reason}"
        return _unmeasured("not-enough", sentence, criteria)

    laplace = fitting.fit(Estimator("laplace")) if compiled(fits) else None
    drawn = laplace if laplace is not None and laplace.draws is not None else None
    exact = [f for f in fits.values() if f.estimator == "reference-posterior" and f.status == "ok"]
    measuring = Measuring(
        fitting, criteria, fits[name], next(iter(exact), None), mode, drawn, thorough
    )
    found = _measured(measuring, laplace)
    if not thorough:
        return found

    sentence = found.sentence
    if found.answers["estimate"] != "undecided" and not REGISTRY[mode.estimator].is_reference:
        sentence += coordinates.remark(measuring, found.answers["estimate"] == "enough")
    if mode.estimator == "marginal-map":
        joint = fitting.fit(Estimator("map"))
        sentence += sentences.joint_mode(joint, mode, fits[name], fitting.problem.latent)
        reaches = reaches if joint.status in SOUND else None  # there is none to miss
    if reaches is False:
        sentence += sentences.MISSED
    return replace(found, sentence=sentence)


def _point(fitting: Fitting, fits: Mapping[str, Fit]) -> str:
    """The estimator whose MAP is judged."""
    if fitting.problem.latent and not fitting.target("marginal-map").obstacle:
        return "marginal-map"
    if fitting.problem.lesson.map is None:
        return "map"
    return "map" if compiled(fits) and not fitting.target("map").obstacle else "reference-map"


def _unmeasured(answer: Answer, sentence: str, criteria: Criteria) -> Finding:
    measures = {name: Measure(np.nan, np.nan, limit) for name, limit in criteria.thresholds.items()}
    return Finding(answer, sentence, measures, answers=dict.fromkeys(QUESTIONS, answer))


def _measured(measuring: Measuring, laplace: Fit | None) -> Finding:
    layout, thresholds = measuring.problem.layout, measuring.criteria.thresholds
    measures = _unmeasured("undecided", "", measuring.criteria).measures
    measured, loss = measuring.of_parameters(), measuring.plug_in_loss()
    parameters = _parameters(measuring, measured)
    answers: dict[str, Answer] = {}
    replies, failing = {}, {}

    for question, name in QUESTIONS.items():
        if name in measured.parts:
            value, error, worst = measured.parts[name].worst
            measures[name] = Measure(value, error, thresholds[name], parameters[worst].label)
            answers[question] = overall(each.answers[question] for each in parameters)
            failing[question] = sentences.named(layout, parameters, question, "not-enough")
            which = sentences.for_which(layout, parameters, question)
            replies[question] = f"{which} {sentences.evidence(name, measures[name])}"
        elif question == "uncertainty" and laplace is not None and is_left_out(laplace.reason):
            answers[question], replies[question] = (
                "undecided",
                f"Unknown. Laplace: {laplace.reason}",
            )
        elif question == "uncertainty" and laplace is not None:
            answers[question], replies[question] = "not-enough", f"No. {laplace.reason}"
        elif question == "prediction" and loss is not None:
            measures[name] = Measure(*loss, thresholds[name])
            answers[question] = judged(*loss, thresholds[name])
            opening = sentences.OPENINGS[answers[question]]
            replies[question] = f"{opening}. {sentences.evidence(name, measures[name])}"
        if not measuring.thorough and not np.isnan(measures[name].value):
            answers[question] = judged(measures[name].value, 0, thresholds[name])

    # A sound point may still be a vague one, so its interval stands beside it.
    shown = next((p for p in parameters if p.answers["estimate"] == "not-enough"), parameters[0])
    point = "marginal MAP" if measuring.mode.estimator == "marginal-map" else "MAP"
    sentence = f"{sentences.headline(answers, failing, point)} {sentences.interval(shown, point)}"
    return Finding(
        overall(answers.values()),
        sentence,
        measures,
        answers=answers,
        replies=replies,
        parameters=parameters,
    )


def _parameters(measuring: Measuring, measured: Measured) -> tuple[Judged, ...]:
    mode = measuring.marginals.like_posterior(measuring.mode.estimate, measuring.mode.estimate)
    lower, upper = (measuring.exact or measuring.posterior).values[2:]
    answers = {
        question: measured.parts[name].answers(measuring.criteria.thresholds[name])
        for question, name in QUESTIONS.items()
        if name in measured.parts
    }
    return tuple(
        Judged(
            measuring.problem.layout.labels[i],
            float(mode[i]),
            float(lower[i]),
            float(upper[i]),
            {question: each[k] for question, each in answers.items()},
        )
        for k, i in enumerate(measuring.watched)
    )
