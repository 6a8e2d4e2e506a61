"""An experiment: a function that fills one page, and the command line that every script shares."""

import inspect
import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pointpost.common.errors import InputError, whole_number
from pointpost.reports.page import Page

type Facts = Mapping[str, Any]
type Writer = Callable[[Page, int, bool], Facts | None]

LARGEST_SEED = 2**32 - 1  # all that scikit-learn's random_state takes


@dataclass(frozen=True)
class Experiment:
    """One question and the function that answers it. Made by `@pp.experiment`."""

    name: str
    title: str
    question: str
    write: Writer

    def run(
        self, *, seed: int = 0, quick: bool = False, answers: bool = True
    ) -> tuple[Page, Facts]:
        """The page, and the numbers behind its finding. Nothing is saved."""
        page = Page(self.title, self.question, answers)
        facts = self.write(page, checked_seed(seed), quick) or {}
        page.text(f"*Computed in a {'quick ' * quick}run with seed {seed}.*")
        return page, facts

    def main(self, argv: Sequence[str] | None = None) -> None:
        """Read the flags, run, and save `NAME.html`. Bad input exits with 2."""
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
            page, _ = self.run(seed=flags.seed, quick=flags.quick, answers=not flags.no_answers)
            print(f"Page: {page.save(folder / f'{self.name}.html')}")
        except InputError as error:
            parser.exit(2, f"{self.name}: {error}\n")
        except OSError as error:
            parser.exit(1, f"{self.name}: {error}\n")


def experiment(title: str, question: str) -> Callable[[Writer], Experiment]:
    """Turn a function `(page, seed, quick)` into an `Experiment`, named after its file.

    The function fills the page. It may return the numbers behind its finding, for tests.
    """

    def wrap(write: Writer) -> Experiment:
        return Experiment(Path(inspect.getfile(write)).stem, title, question, write)

    return wrap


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
