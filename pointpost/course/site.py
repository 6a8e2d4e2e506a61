"""Building the course: the scripts of `experiments/`, their index and their glossary."""

import sys
import time
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from joblib import Parallel, delayed

from pointpost.common.errors import InputError, unknown
from pointpost.common.machine import cores
from pointpost.course import contents
from pointpost.course.experiment import (
    GLOSSARY,
    INDEX,
    Experiment,
    checked_folder,
    checked_seed,
    read_script,
)
from pointpost.course.wheels import write_wheel
from pointpost.reports.page import Page
from pointpost.reports.page_html import anchor

MOST_WORKERS = 4  # each holds PyMC and compiles its own models, so memory runs out before cores do

INTRODUCTION = """
    You toss a coin ten times and see seven heads. What is its chance of heads, and how sure can
    you be? One kind of answer is a single best guess. Another says how probable every possible
    value is, and is called *full Bayes*. The *MAP* of the title is one such best guess: the most
    probable value. This course teaches you to work out both kinds of answer, and to tell when
    the single guess is enough.

    You need calculus, basic probability, a little linear algebra and some Python. Read the pages
    in order. Each starts from a problem, defines its terms and derives its result, and then
    computes it, by hand in NumPy and with the library PyMC. Try each exercise before you open its
    answer. When you have forgotten a term, the [glossary](glossary.html) leads you back to it.

    Below is what each page finds. You are not expected to follow these findings yet.
"""
NOTEBOOKS = """
    Every page is also a notebook, with the same text and code, and a cell for your answer to each
    exercise. Open it in Jupyter, or upload it to Colab, and run the cells from the top.
"""


@dataclass(frozen=True)
class Entry:
    """What the index and the glossary need of a page."""

    name: str
    heading: str
    question: str | None
    finding: str | None
    cover: bytes | None
    terms: Mapping[str, str]
    seconds: float


def build(
    out: Path, name: str | None, *, seed: int, quick: bool, answers: bool, jobs: int | None = None
) -> Path:
    """Write one page or, without a name, the whole site. Returns the page to open."""
    names = contents.NAMES
    scripts = [script(each) for each in (names if name is None else [name])]
    folder, seed = checked_folder(out), checked_seed(seed)
    print(f"Writing into {folder}. Each model is compiled on its first use.", file=sys.stderr)
    wheel = write_wheel(folder, answers)

    workers = min(jobs or min(cores(), MOST_WORKERS), len(scripts))
    # The last pages are the slowest. Begun first, they leave no worker alone at the end.
    tasks = (
        delayed(_write)(path, folder.absolute(), names, name is None, seed, quick, answers)
        for path in reversed(scripts)
    )
    entries = {}
    for entry in Parallel(workers, batch_size=1, return_as="generator_unordered")(tasks):
        entries[entry.name] = entry
        done = f"{len(entries):2}/{len(scripts)}"
        print(f"{done} {entry.name:24}{entry.seconds:6.1f} s", file=sys.stderr)
    if name is not None:
        return folder / f"{name}.html"
    ordered = {each: entries[each] for each in names}
    glossary(ordered).save(folder / GLOSSARY.address)
    return index(ordered, wheel).save(folder / INDEX.address)


def index(entries: Mapping[str, Entry], wheel: Path | None) -> Page:
    """Each page's question, finding and picture, in the order of the course."""
    page = Page("MAP against full Bayes", "When is one best guess enough?")
    page.text(INTRODUCTION)
    for part, names in contents.PARTS.items():
        page.section(part)
        for entry in (entries[name] for name in names):
            link = f"{entry.name}.html"
            page.link_card(link, entry.heading, entry.question, entry.finding, entry.cover)
    page.section("Notebooks").text(NOTEBOOKS)
    if wheel is not None:
        page.text(f"They install pointpost from [this file]({wheel.name}), so download it too.")
    links = (f"- [{Page.plain(entry.heading)}]({entry.name}.ipynb)" for entry in entries.values())
    return page.text("\n".join(links))


def glossary(entries: Mapping[str, Entry]) -> Page:
    """Every term in alphabetical order, with its definition and a link to where that stands."""
    page = Page("Glossary", "What does each term mean, and where is it taught?")
    page.links = [INDEX]
    terms = [(term, entry) for entry in entries.values() for term in entry.terms]
    terms.sort(key=lambda pair: _alphabetical(pair[0]))
    for letter, group in groupby(terms, key=lambda pair: _alphabetical(pair[0])[:1]):
        page.section(letter.upper())
        for term, entry in group:
            link = f"{entry.name}.html#{anchor(term)}"
            page.text(f"### [{Page.plain(term)}]({link})\n\n{entry.terms[term]}")
            page.text(f"*Page {Page.plain(entry.heading)}*")
    return page


def load(name: str) -> Experiment:
    """The experiment that the script of this name defines."""
    return read_script(script(name))


def script(name: str) -> Path:
    if name not in contents.NAMES:
        raise unknown("experiment", name, contents.NAMES)
    path = contents.scripts() / f"{name}.py"
    if not path.exists():
        raise InputError(f"This copy of pointpost came without the course's script {path.name}.")
    return path


def _write(
    path: Path,
    folder: Path,
    course: tuple[str, ...],
    whole: bool,
    seed: int,
    quick: bool,
    answers: bool,
) -> Entry:
    """One worker's task. A page stays there, since its cells' values may not pickle."""
    began = time.perf_counter()
    page = read_script(path).publish(
        folder, course, whole=whole, seed=seed, quick=quick, answers=answers
    )
    took = time.perf_counter() - began
    return Entry(
        path.stem, page.heading, page.question, page.finding_text, page.cover, page.terms, took
    )


def _alphabetical(term: str) -> str:
    """Without case, accents or punctuation."""
    letters = unicodedata.normalize("NFKD", term.casefold())
    return "".join(letter for letter in letters if letter.isalnum() or letter == " ")
