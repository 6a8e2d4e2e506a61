"""A study's finding: at each size, the share of data sets for which the MAP is enough."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pointpost.common.arrays import Array
from pointpost.common.words import joined
from pointpost.core.records import QUESTIONS, Answer, Finding, Measure, Tally, overall
from pointpost.studies.finding.sentences import PURPOSES

MOST = 0.9  # of the data sets: nine in ten
DECIDING = 0.5  # of them must have a trustworthy posterior
CODES: dict[Answer | None, float] = {"enough": 1, "not-enough": 0, "undecided": -1, None: np.nan}


def as_numbers(found: Finding) -> Array:
    """(questions, 3): the answer's code, and its measure's value and error."""
    return np.array(
        [
            (
                CODES[found.answers.get(question)],
                found.measures[name].value,
                found.measures[name].mcse,
            )
            for question, name in QUESTIONS.items()
        ]
    )


def across_sizes(
    found: Array,
    sizes: Sequence[int],
    thresholds: Mapping[str, float],
    reaches: bool | None,
    unit: str,
) -> tuple[Finding, pd.DataFrame]:
    """The finding and the mean measures, from `as_numbers` of each replicate and size.

    `unit` follows a size in a sentence.
    """
    # A data set without a MAP or a posterior has an answer even to a question that does not apply.
    applies = ~np.isnan(found[..., 0]).any(axis=(0, 1)) | ~np.isnan(found[..., 1]).all(axis=(0, 1))
    questions = {question: k for k, question in enumerate(QUESTIONS) if applies[k]}
    tallies, rows, by_size = list[Tally](), [], {}
    for j, n in enumerate(sizes):
        codes = found[:, j, :, 0]
        latest = {
            question: Tally(
                n, question, int((codes[:, k] == 1).sum()), int((codes[:, k] >= 0).sum())
            )
            for question, k in questions.items()
        }
        answers = {question: _answer(tally, len(found)) for question, tally in latest.items()}
        measures = {
            name: _mean(found[:, j, k], thresholds[name])
            for k, name in enumerate(QUESTIONS.values())
        }
        by_size[n] = answers
        tallies += latest.values()
        answer = overall(answers.values())
        rows += [(n, name, m.value, m.mcse, m.threshold, answer) for name, m in measures.items()]

    from_n = _from(by_size, list(questions))
    starts = {question: _from(by_size, [question]) for question in questions}
    sentence = _sentence(answers, starts, from_n, sizes, unit)
    if reaches is False:
        sentence += " Stock find_MAP misses the mode at some sizes."
    replies = {q: _reply(starts[q], answers[q], latest[q], sizes, unit) for q in questions}
    finding = Finding(
        answer, sentence, measures, reaches, from_n, answers, replies, tallies=tuple(tallies)
    )
    return finding, pd.DataFrame(
        rows, columns=["n", "measure", "value", "mcse", "threshold", "answer"]
    )


def _answer(tally: Tally, replicates: int) -> Answer:
    if tally.judged < DECIDING * replicates:
        return "undecided"
    return "enough" if tally.enough / tally.judged >= MOST else "not-enough"


def _mean(numbers: Array, threshold: float) -> Measure:
    """Over the data sets that have the measure. One alone has only its own error."""
    values, errors = numbers[~np.isnan(numbers[:, 1]), 1:].T
    if len(values) < 2:
        return Measure(
            float(next(iter(values), np.nan)), float(next(iter(errors), np.nan)), threshold
        )
    with np.errstate(invalid="ignore"):
        error = values.std(ddof=1) / np.sqrt(len(values))
    return Measure(float(values.mean()), float(error), threshold)


def _from(by_size: Mapping[int, Mapping[str, Answer]], questions: Sequence[str]) -> int | None:
    """The size from which each of these questions has the answer "enough"."""
    start = None
    for n in reversed(list(by_size)):
        if any(by_size[n][question] != "enough" for question in questions):
            break
        start = n
    return start


def _sentence(
    answers: Mapping[str, Answer],
    starts: Mapping[str, int | None],
    from_n: int | None,
    sizes: Sequence[int],
    unit: str,
) -> str:
    largest = f"n = {sizes[-1]:,}{unit}"
    if from_n is not None:
        sentence = (
            f"The MAP is enough from n = {from_n:,}{unit}, for at least nine data sets in ten."
        )
        if from_n == sizes[0]:
            return f"{sentence} That is merely the smallest size tried, so a smaller one may do."
    elif failing := [PURPOSES[q] for q, answer in answers.items() if answer == "not-enough"]:
        sentence = (
            f"The MAP is not enough {joined(failing, last='or')}, not by {largest}. "
            "There it still fails on more than one data set in ten."
        )
    else:
        return f"Undecided: at {largest}, most data sets have no trustworthy posterior."
    sooner = [
        f"{PURPOSES[question]} from n = {start:,}"
        + " (the smallest size tried)" * (start == sizes[0])
        for question, start in starts.items()
        if start is not None and start != from_n
    ]
    return f"{sentence} It is enough {joined(sooner)}." if sooner else sentence


def _reply(start: int | None, answer: Answer, last: Tally, sizes: Sequence[int], unit: str) -> str:
    if answer == "undecided":
        return f"Undecided. At n = {last.n:,}{unit}, only {last.judged} could be judged."
    count = f"At n = {last.n:,}{unit}, it is enough for {last.enough} of {last.judged} data sets."
    if start is None:
        return f"No. {count}"
    smallest = ", which is merely the smallest size tried" * (start == sizes[0])
    return f"Yes from n = {start:,}{smallest}. {count}"
