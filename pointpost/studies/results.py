"""What the three jobs return: tables, figures, predictions, and saving."""

import io
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pointpost import models, tables
from pointpost.common import progress
from pointpost.common.arrays import Array
from pointpost.common.errors import InputError, unknown
from pointpost.common.machine import exclusively, one_thread
from pointpost.core.fit import SOUND, Fit, Groups
from pointpost.core.records import Comparison, Finding, Growth, Ranks
from pointpost.estimators import REGISTRY, exactness
from pointpost.saving import folders, storage
from pointpost.studies import decisions

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from pointpost.core.problem import Problem


class _Saved:
    """A result is its record: all that its page shows, and all that is saved."""

    record: Any
    table: pd.DataFrame

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's matplotlib figures, by name."""
        from pointpost import reports

        with exclusively():
            return reports.figures(self.record)

    @property
    def tree(self) -> xr.DataTree:
        """The record as it is stored in `result.nc`."""
        import xarray as xr

        return xr.load_datatree(io.BytesIO(storage.to_bytes(self.record)), engine="h5netcdf")

    def html(self) -> str:
        """The report, as one self-contained page."""
        from pointpost import reports

        with exclusively(), progress.shown(), progress.stage("drawing the report"):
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
        problem: Callable[[], Problem],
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
        return self._problem()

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

        One number a row gives a Series. Classifiers and mixtures give a DataFrame of
        probabilities, one column for each class or component.
        """
        from pointpost.core.predictions import new_rows
        from pointpost.studies.problems import reading_options

        with one_thread():
            problem = self.problem
            new, fit = (
                new_rows(problem, new_data, reading_options(reading)),
                self._usable(estimator),
            )
            is_formula = REGISTRY[fit.estimator].is_reference and fit.draws is not None
            if is_formula and problem.lesson.exact_prediction:
                return new.labelled(problem.call(problem.lesson.exact_prediction, new.rows))
            if fit.draws is None or problem.lesson.family == "regression":  # which is linear
                return new.labelled(new.each(fit.layout.split(fit.estimate[None]))[0])
            draws = fit.draws.reshape(-1, fit.layout.size)
            return new.labelled(new.average(fit.layout.split(draws)))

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
        if not fit.is_joint:
            raise InputError(
                f"{name} gives each parameter's marginal, and a prediction needs them together. "
                "Use nuts."
            )
        if not has_estimate(fit):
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
    return _reopened(record)


def _reopened(record: Comparison) -> Result:
    """Its model is built only when something needs it."""
    problem = cache(lambda: _rebuilt(record))

    def more_groups(draws: Array) -> Groups:
        from pointpost.core import pointwise

        return pointwise.more_groups(problem(), draws)

    if record.rows is not None:
        fits = {name: replace(fit, more_groups=more_groups) for name, fit in record.fits.items()}
        record = replace(record, fits=fits)
    return Result(record.fits, problem, lambda: record.finding, lambda: record)


def has_estimate(fit: Fit) -> bool:
    return fit.is_joint and not np.isnan(fit.estimate[~fit.layout.derived]).any()


@exclusively()
def _rebuilt(record: Comparison) -> Problem:
    """A built-in lesson with its data, from its name and settings."""
    from pointpost.core.problem import Problem
    from pointpost.core.template import Template

    run = record.run
    if record.rows is None or run.lesson not in models.REGISTRY:
        raise InputError(
            "A saved result does not hold your model's code. Run compare again to use it."
        )
    rows = replace(record.rows, schema=run.schema)
    template = Template(models.named(run.lesson, **run.settings), rows, run.schema)
    truth = None
    if run.truth is not None:
        parts = run.layout.split(run.truth)
        truth = {variable.name: parts[variable.name] for variable in run.layout.free.variables}
    return Problem(template, rows, true_parameters=truth, key=(run.seed,))


def _preference(fit: Fit) -> tuple[Any, ...]:
    """Lower for a fit that is better to predict with: a posterior, and then a MAP."""
    entry = REGISTRY[fit.estimator]
    aim = ("posterior", "map", "mle").index(entry.aims_at) if entry.exact else 2
    rank = exactness(fit.estimator) if entry.draws else (False, entry.rank)
    return not has_estimate(fit), fit.status not in SOUND, aim, rank
