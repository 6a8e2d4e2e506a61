"""A finding in a student's words."""

from collections.abc import Mapping, Sequence

import numpy as np

from pointpost.common.digits import number, within
from pointpost.common.words import joined
from pointpost.core.fit import SOUND, Fit
from pointpost.core.layout import Layout
from pointpost.core.records import Answer, Judged, Measure

MOST_NAMED = 3
PURPOSES = {
    "estimate": "as an estimate",
    "uncertainty": "for the uncertainty",
    "prediction": "for prediction",
}
OPENINGS: dict[Answer, str] = {
    "enough": "Yes",
    "not-enough": "No",
    "undecided": "Too close to call",
}
MISSED = " Stock find_MAP does not reach that mode."


def headline(answers: Mapping[str, Answer], failing: Mapping[str, str], point: str) -> str:
    """`point` is the MAP's name. `failing` names the parameters that a question's "no" is about."""

    yes, no, close = (
        [question for question in answers if answers[question] == answer] for answer in OPENINGS
    )
    sentences = []
    if no:
        purposes = [PURPOSES[q] + (f" (of {failing[q]})" if q in failing else "") for q in no]
        sentences.append(f"The {point} is not enough {joined(purposes, last='or')}.")
    if yes:
        sentences.append(
            f"{'It' if no else f'The {point}'} is enough {joined(PURPOSES[q] for q in yes)}."
        )
    if close:
        subject, purposes = "it" if sentences else f"the {point}", [PURPOSES[q] for q in close]
        sentences.append(f"Whether {subject} is enough {joined(purposes)} is too close to call.")
    return " ".join(sentences)


def named(layout: Layout, parameters: Sequence[Judged], question: str, answer: Answer) -> str:
    """The parameters with that answer. A variable whose entries all have it is named whole."""
    answers = {each.label: each.answers.get(question) for each in parameters}
    names = []
    for variable in layout.variables:
        own = [label for label in variable.labels if label in answers]
        matching = [label for label in own if answers[label] == answer]
        is_whole = len(matching) == variable.distinct.sum()
        names += [variable.name] if is_whole else matching
    return joined(names, MOST_NAMED)


def for_which(layout: Layout, parameters: Sequence[Judged], question: str) -> str:
    found = {answer: named(layout, parameters, question, answer) for answer in OPENINGS}
    return " ".join(f"{OPENINGS[answer]} for {names}." for answer, names in found.items() if names)


def interval(parameter: Judged, point: str) -> str:
    error = (parameter.upper - parameter.lower) / 20
    mode, lower, upper = (
        within(v, error) for v in (parameter.mode, parameter.lower, parameter.upper)
    )
    return (
        f"The {point} of {parameter.label} is {mode}, and the posterior's 95% interval runs from "
        f"{lower} to {upper}."
    )


def evidence(name: str, measure: Measure) -> str:
    """What one measure says, of its worst parameter."""
    value, is_over = measure.value, measure.value > measure.threshold
    if name == "mode_shift":
        if np.isinf(value):
            return f"The posterior of {measure.parameter} has so long a tail that it has no mean."
        distance = f"{value:.2f} posterior standard deviations from the posterior's mean"
        if is_over:
            return f"The mode of {measure.parameter} lies {distance}."
        return f"The mode lies at most {distance}."
    if name == "laplace_gap":
        gaussian = "A Gaussian with the mode's curvature (the Laplace fit)"
        gap = number(value, 2) if value > 0.001 else "0.001"
        if is_over:
            return f"{gaussian} gets probabilities about {measure.parameter} wrong by up to {gap}."
        return f"{gaussian} gets each parameter's probabilities right to within {gap}."
    if np.isinf(value):
        return "Plugging in the MAP calls some unseen rows impossible, and the posterior does not."
    lost = -np.expm1(-value)
    share = "less than 0.1%" if lost < 0.001 else f"{number(100 * lost, 2)}%"
    return (
        f"Plugging in the MAP makes a typical unseen row {share} less probable than averaging "
        "over the posterior does."
    )


def joint_mode(joint: Fit, marginal: Fit, posterior: Fit, latent: Sequence[str]) -> str:
    """What `find_MAP` would have done, which maximises over the latent effects too."""
    opening = f" That is with {joined(latent)} integrated out. The joint mode that find_MAP seeks"
    if joint.status == "no-maximum":
        return f"{opening} does not exist, since that density grows without limit."
    if joint.status not in SOUND:
        return f"{opening} is not a single, verified point."
    population = [i for i in posterior.layout.population if posterior.sd[i] > 0]
    distances = np.abs(joint.estimate - marginal.estimate)[population] / posterior.sd[population]
    worst = int(population[np.nan_to_num(distances).argmax()])
    there, here = (within(f.estimate[worst], posterior.sd[worst] / 3) for f in (joint, marginal))
    if there == here:
        return f"{opening} is nearly the same."
    return f"{opening} would put {posterior.layout.labels[worst]} at {there}, and not at {here}."
