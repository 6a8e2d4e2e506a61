"""What the three jobs return: tables, figures, predictions, and saving."""

import io
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pointpost import models, tables
from pointpost.common.errors import InputError, unknown
from pointpost.core.fit import SOUND, Fit
from pointpost.core.problem import Problem
from pointpost.core.records import Comparison, Finding, Growth, Ranks
from pointpost.core.template import LessonProblem
from pointpost.saving import folders, storage
from pointpost.studies import decisions, problems

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

PREDICTS_BEST = ("reference-posterior", "nuts", "importance", "map", "reference-map")


class _Saved:
    """A result is its record: all that its page shows, and all that is saved."""

    record: Any
    table: pd.DataFrame

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The report's matplotlib figures, by name."""
        from pointpost import reports

        return reports.figures(self.record)

    @property
    def tree(self) -> "xr.DataTree":
        """The record as it is stored in `result.nc`."""
        import xarray as xr

        return xr.load_datatree(io.BytesIO(storage.to_bytes(self.record)), engine="h5netcdf")

    def html(self) -> str:
        """The report, as one self-contained page."""
        from pointpost import reports

        return reports.page(self.record).html()

    def save(
        self,
        folder: str | os.PathLike[str],
        force: bool = False,
        *,
        extra: Mapping[str, bytes] | None = None,
    ) -> Path:
        """Write report.html, estimates.csv, result.nc and finding.json. Return the report's path.

        A folder that holds a different run is refused, unless `force` is set. `extra` gives
        more files by name, which are written in the same step.
        """
        place, identity = Path(folder).expanduser(), self.record.run.identity
        folders.check(place, identity, force)
        files = {
            "report.html": self.html().encode(errors="replace"),
            "result.nc": storage.to_bytes(self.record),
            "estimates.csv": tables.csv_bytes(self.table),
            **(extra or {}),
        }
        if hasattr(self.record, "finding"):
            files["finding.json"] = folders.finding_json(self.record.finding)
        folders.write(place, identity, force, files)
        return place / "report.html"

    def _repr_html_(self) -> str:
        from pointpost import reports

        return reports.summary_html(self.record)

    def __repr__(self) -> str:
        from pointpost import reports

        return reports.summary_text(self.record)


class Result(_Saved):
    """Every estimator on one data set."""

    def __init__(
        self,
        fits: dict[str, Fit],
        problem: Problem | None,
        finding: Callable[[], Finding],
        record: Callable[[], Comparison],
    ) -> None:
        self.fits, self._problem, self._finding, self._record = fits, problem, finding, record

    @cached_property
    def record(self) -> Comparison:
        return self._record()

    @property
    def finding(self) -> Finding:
        """Is the MAP enough here?"""
        return self._finding()

    @property
    def problem(self) -> Problem:
        if self._problem is None:
            raise InputError(
                "A saved result does not hold your model's code. Run compare again to use it."
            )
        return self._problem

    @cached_property
    def table(self) -> pd.DataFrame:  # type: ignore[override]
        """One row for each estimator and parameter."""
        fits = self.fits.values()
        labels, values = next(iter(fits)).layout.labels, np.hstack([fit.values for fit in fits])
        return pd.DataFrame(
            {
                "estimator": [name for name in self.fits for _ in labels],
                "parameter": labels * len(fits),
                **dict(zip(["estimate", "sd", "lower", "upper"], values, strict=True)),
                "status": [fit.status for fit in fits for _ in labels],
                "reason": [fit.reason for fit in fits for _ in labels],
            }
        )

    def predict(self, new_data: Any, estimator: str | None = None, **reading: Any) -> Any:
        """Plug in a mode, or average over a posterior. The default is the best sound posterior.

        Regressions give a Series of means. Classifiers and mixtures give a DataFrame of
        probabilities, one column for each class or component.
        """
        problem = self.problem
        if not isinstance(problem, LessonProblem):
            return problem.predict(new_data, {})
        rows, index = problem.new_rows(new_data, **reading)
        fit, exact = self._usable(estimator), None
        if fit.estimator == "reference-posterior":
            exact = problem.lesson.textbook_predictive(problem.compressed, rows)
        draws = fit.estimate[None] if fit.draws is None else fit.draws.reshape(-1, fit.layout.size)
        if problem.lesson.family == "regression":  # the mean response is linear in the parameters
            draws = fit.estimate[None]
        return problem.label(problem.average(draws, rows) if exact is None else exact, index)

    def decide(
        self, new_data: Any, estimator: str | None = None, loss: Any = None, **reading: Any
    ) -> pd.Series:
        """The labels of least expected loss. Saying j when i is true costs `loss[i][j]`."""
        return decisions.decide(self.predict(new_data, estimator, **reading), loss)

    def _usable(self, name: str | None) -> Fit:
        if name is None:
            name = min(self.fits, key=lambda name: _preference(self.fits[name]))
        if name not in self.fits:
            raise unknown("fit", name, self.fits)
        fit = self.fits[name]
        if np.isnan(fit.estimate).any():
            raise InputError(f"{name} has no estimate to predict with ({fit.status}). {fit.reason}")
        if fit.status not in SOUND:
            warnings.warn(
                f"Predicting from {name}, which is {fit.status}. {fit.reason}", stacklevel=3
            )
        return fit


class Study(_Saved):
    """Every estimator as the data grows."""

    def __init__(self, record: Growth) -> None:
        self.record, self.table, self.summary = record, record.table, record.summary
        self.finding = record.finding


class Calibration(_Saved):
    """Simulation-based calibration of the estimators that draw."""

    def __init__(self, record: Ranks) -> None:
        self.record, self.table, self.summary = record, record.table, record.summary


def load(path: str | os.PathLike[str]) -> Result | Study | Calibration:
    """Open a saved `result.nc`, or the folder that holds it. Nothing is fitted; no code is run."""
    place = Path(path).expanduser()
    record = storage.read(place / "result.nc" if place.is_dir() else place)
    if isinstance(record, Growth):
        return Study(record)
    if isinstance(record, Ranks):
        return Calibration(record)
    return Result(record.fits, _rebuilt(record), lambda: record.finding, lambda: record)


def _rebuilt(record: Comparison) -> Problem | None:
    """A built-in lesson with its data, from its name and settings."""
    run = record.run
    if record.rows is None or run.lesson not in models.REGISTRY:
        return None
    bound = replace(models.named(run.lesson, **run.settings), schema=run.schema)
    truth = None
    if run.truth is not None:
        parts = run.layout.split(run.truth)
        truth = {variable.name: parts[variable.name] for variable in run.layout.free.variables}
    return replace(problems.on_rows(bound, record.rows), key=(run.seed,), true_parameters=truth)


def _preference(fit: Fit) -> tuple[bool, bool, int]:
    """Lower for a fit that is better to predict with."""
    rank = (*PREDICTS_BEST, fit.estimator).index(fit.estimator)
    return bool(np.isnan(fit.estimate).any()), fit.status not in SOUND, rank
