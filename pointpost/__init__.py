"""pointpost: the MLE, the MAP and the full posterior from one PyMC model, each with a verdict.

The names below are imported on first use, so that `import pointpost` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pointpost.common.errors import InputError
    from pointpost.course.experiment import Experiment, experiment
    from pointpost.estimators import estimator
    from pointpost.reports import style
    from pointpost.reports.page import Page
    from pointpost.studies.calibrate import calibrate
    from pointpost.studies.compare import compare
    from pointpost.studies.converge import converge
    from pointpost.studies.problems import lesson, lessons, problem
    from pointpost.studies.results import Calibration, Result, Study, load

__version__ = "0.1.0"
__all__ = [
    "Calibration",
    "Experiment",
    "InputError",
    "Page",
    "Result",
    "Study",
    "calibrate",
    "compare",
    "converge",
    "estimator",
    "experiment",
    "lesson",
    "lessons",
    "load",
    "problem",
    "style",
]

_HOMES = {
    "common.errors": ["InputError"],
    "estimators": ["estimator"],
    "reports.page": ["Page"],
    "studies.calibrate": ["calibrate"],
    "studies.compare": ["compare"],
    "studies.converge": ["converge"],
    "course.experiment": ["Experiment", "experiment"],
    "studies.problems": ["lesson", "lessons", "problem"],
    "studies.results": ["Calibration", "Result", "Study", "load"],
}


def __getattr__(name: str) -> Any:
    if name == "style":
        return import_module("pointpost.reports.style")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"pointpost.{home}"), name)
    raise AttributeError(f"module 'pointpost' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
