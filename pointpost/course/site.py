"""Building the course: the scripts of `experiments/`, in order, and their index."""

import sys
import time
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from pointpost.common.errors import unknown
from pointpost.course.experiment import Experiment, checked_folder, checked_seed
from pointpost.reports.page import Page

PARTS = {
    "Maximum likelihood": ("likelihood", "normal_mle", "mle_properties"),
    "Adding a prior": ("bayes_rule", "coin", "computing_posteriors", "which_point"),
    "Regression": ("regularisation", "overfitting"),
    "Hidden variables and EM": ("gaussian_mixture", "two_coins", "exponential_mixture"),
    "Classifiers": ("logistic", "network", "bayes_classifier"),
    "Is the MAP enough?": ("pooling", "when_the_mode_misleads", "growing_data"),
}
NAMES = tuple(name for names in PARTS.values() for name in names)

INTRODUCTION = r"""
    A model and some data give three answers. The **MLE** is the parameter that makes the data
    most probable. The **MAP** weighs that against a prior. The **posterior** keeps every
    parameter, each with its probability:

    $$p(\theta \mid y) \propto p(y \mid \theta)\, p(\theta)$$

    Each page puts one question to a PyMC model, answers it by running it, and ends with two
    exercises. To run a page on other simulated data, use `pointpost course NAME --seed 1`.
"""


def build(out: Path, name: str | None, *, seed: int, quick: bool, answers: bool) -> Path:
    """Write one page or, without a name, all of them and `index.html`. Returns the one to open."""
    chosen = [load(each) for each in (NAMES if name is None else [name])]
    folder, seed, pages = checked_folder(out), checked_seed(seed), {}
    print(f"Writing into {folder}. Each model is compiled on its first use.", file=sys.stderr)
    for number, each in enumerate(chosen, start=1):
        began = time.perf_counter()
        pages[each.name], _ = each.run(seed=seed, quick=quick, answers=answers)
        saved = pages[each.name].save(folder / f"{each.name}.html")
        took = time.perf_counter() - began
        print(f"{number:2}/{len(chosen)} {each.name:24}{took:6.1f} s", file=sys.stderr)
    return index(pages).save(folder / "index.html") if name is None else saved


def index(pages: dict[str, Page]) -> Page:
    """Each page's question, finding and picture, in the order of the course."""
    contents = Page("MAP against full Bayes", "When is one best guess as good as the posterior?")
    contents.text(INTRODUCTION)
    for part, names in PARTS.items():
        contents.section(part)
        for name in names:
            page = pages[name]
            title = f"{NAMES.index(name) + 1}. {page.title}"
            contents.link_card(f"{name}.html", title, page.question, page.finding_text, page.cover)
    return contents


def load(name: str) -> Experiment:
    """The experiment that the script of this name defines."""
    if name not in NAMES:
        raise unknown("experiment", name, NAMES)
    spec = spec_from_file_location(f"experiments.{name}", scripts() / f"{name}.py")
    assert spec is not None
    assert spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return next(value for value in vars(module).values() if isinstance(value, Experiment))


def scripts() -> Path:
    """The scripts' folder: inside the package once installed, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    inside = package / "experiments"
    return inside if inside.is_dir() else package.parent / "experiments"
