"""An experiment: a function that fills one page, and the command line that every script shares."""

import inspect
import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any
from urllib.parse import quote

from threadpoolctl import threadpool_limits

from pointpost.common.errors import InputError, whole_number
from pointpost.common.output import write_files
from pointpost.course.contents import course_of
from pointpost.course.wheels import write_wheel
from pointpost.reports.page import Page
from pointpost.reports.page_html import Link

type Facts = Mapping[str, Any]
type Writer = Callable[[Page, int, bool], Facts | None]

LARGEST_SEED = 2**32 - 1  # all that scikit-learn's random_state takes
INDEX = Link("Contents", "index.html")
GLOSSARY = Link("Glossary", "glossary.html")


@dataclass(frozen=True)
class Experiment:
    """One question and the function that answers it. Made by `@pp.experiment`."""

    name: str
    title: str
    question: str
    write: Writer

    @property
    def script(self) -> Path:
        return Path(inspect.getfile(self.write))

    def run(
        self,
        *,
        seed: int = 0,
        quick: bool = False,
        answers: bool = True,
        notebook_figures: bool = False,
    ) -> tuple[Page, Facts]:
        """The page, and the numbers behind its finding. Nothing is saved."""
        page = Page(self.title, self.question, answers, notebook_figures)
        facts = self.write(page, checked_seed(seed), quick) or {}
        page.text(f"*Computed in a {'quick ' * quick}run with seed {seed}.*")
        return page, facts

    def publish(
        self,
        folder: Path,
        course: Sequence[str] = (),
        *,
        whole: bool = False,
        seed: int = 0,
        quick: bool = False,
        answers: bool = True,
    ) -> Page:
        """Run, and save `NAME.html` and `NAME.ipynb`.

        `course` names the scripts among which this one stands. Unless the `whole` course is being
        written, the page links only to files that the folder already has.
        """
        with threadpool_limits(1):  # or sums would depend on how many workers share the cores
            page, _ = self.run(seed=seed, quick=quick, answers=answers, notebook_figures=True)
        if course:
            page.number = course.index(self.name) + 1
            links = [*self._neighbours(course), INDEX, GLOSSARY]
            page.links = [link for link in links if whole or (folder / link.address).exists()]
        page.links.append(Link("Notebook", quote(f"{self.name}.ipynb")))
        texts = {f"{self.name}.html": page.html(), f"{self.name}.ipynb": page.notebook()}
        write_files({folder / name: text.encode(errors="replace") for name, text in texts.items()})
        return page

    def main(self, argv: Sequence[str] | None = None) -> None:
        """Read the flags, and save the page, its notebook and a wheel. Bad input exits with 2."""
        parser = ArgumentParser(description=f"{self.title}. {self.question}")
        add = parser.add_argument
        add("--out", type=Path, default=Path("reports"), metavar="DIR", help="default: reports")
        add("--seed", type=int, default=0, help="of the simulations (default: 0)")
        add("--quick", action="store_true", help="fewer replicates and slider frames")
        add("--no-answers", action="store_true", help="leave out the exercises' answers")
        flags = parser.parse_args(argv)
        for stream in (sys.stdout, sys.stderr):  # a Windows console may lack a folder's alphabet
            getattr(stream, "reconfigure", dict)(errors="backslashreplace")
        try:
            folder = checked_folder(flags.out)
            course, answers = course_of(self.script), not flags.no_answers
            self.publish(folder, course, seed=flags.seed, quick=flags.quick, answers=answers)
            write_wheel(folder, answers)
            print(f"Page: {folder / f'{self.name}.html'}")
        except InputError as error:
            parser.exit(2, f"{self.name}: {error}\n")
        except OSError as error:
            parser.exit(1, f"{self.name}: {error}\n")

    def _neighbours(self, course: Sequence[str]) -> list[Link]:
        here, links = course.index(self.name), []
        for place, relation in ((here - 1, "prev"), (here + 1, "next")):
            if 0 <= place < len(course):
                title = read_script(self.script.with_name(f"{course[place]}.py")).title
                links.append(Link(f"{place + 1}. {title}", f"{course[place]}.html", relation))
        return links


def experiment(title: str, question: str) -> Callable[[Writer], Experiment]:
    """Turn a function `(page, seed, quick)` into an `Experiment`, named after its file.

    The function fills the page. It may return the numbers behind its finding, for tests.
    """

    def wrap(write: Writer) -> Experiment:
        return Experiment(Path(inspect.getfile(write)).stem, title, question, write)

    return wrap


def read_script(path: Path) -> Experiment:
    """The experiment that a script defines."""
    spec = spec_from_file_location(f"experiments.{path.stem}", path)
    assert spec is not None
    assert spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return next(value for value in vars(module).values() if isinstance(value, Experiment))


def checked_seed(seed: int) -> int:
    return whole_number("seed", seed, least=0, most=LARGEST_SEED)


def checked_folder(out: Path) -> Path:
    """Refuse a place that cannot hold pages, before any work is done."""
    folder = out.expanduser()
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"Pages go into a folder, and {nearest} is a file.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"The folder {nearest} cannot be written to.")
    return folder
