"""The observed information of a mixture, from EM's own rate of convergence.

Near a fixed point, one step shrinks the remaining distance by a matrix of rates. They are the
shares of the information that is missing with the labels, so the observed information is
(1 − rates) times what complete data would give (Meng and Rubin 1991, "supplemented EM").
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from pointpost.common.arrays import Array, Parameters
from pointpost.estimators.reference.em import EM, Step

NUDGE = 1e-4  # complete-data standard errors: truncation and rounding are then both near 1e-8


@dataclass(frozen=True)
class Information:
    """In directions that are each one complete-data standard error long, and independent."""

    directions: Array  # (entries of the parameters, directions)
    observed: Array  # the share of the information that is left: 0 on a ridge, below at a saddle
    gradient: Array  # of the objective, which is also where one EM step goes
    rounding: float  # how many standard errors the parameters' last digits amount to


def information_at(em: EM, here: Step) -> Information | None:
    """None where a component is too near to collapse for any of this to be finite."""
    centre, errors = flat(here.p), _complete_errors(em, here)
    scale = np.linalg.norm(errors, axis=1)
    if not np.isfinite(scale).all():
        return None
    moving = scale > 0
    to_directions = np.linalg.pinv(errors[moving] / scale[moving, None]) / scale[moving]
    rounding = float(np.finfo(float).eps * np.abs(centre[moving] / scale[moving]).max(initial=0))
    nudge = max(NUDGE, rounding ** (1 / 3))

    def after_step(point: Array) -> Array:
        moved = em.m_step(em.e_step(like(here.p, point)).responsibilities)
        return np.asarray(to_directions @ (flat({n: moved[n] for n in here.p}) - centre)[moving])

    changes = [after_step(centre + nudge * e) - after_step(centre - nudge * e) for e in errors.T]
    rates = np.reshape(changes, (len(changes), len(changes))) / (2 * nudge)
    if not np.isfinite(rates).all():
        return None
    observed, turn = np.linalg.eigh(np.eye(len(rates)) - (rates + rates.T) / 2)
    return Information(errors @ turn, observed, after_step(centre) @ turn, rounding)


def count_of_entries(here: Step) -> int:
    return len(flat(here.p))


def flat(p: Parameters) -> Array:
    return np.concatenate([np.ravel(values) for values in p.values()])


def like(p: Parameters, vector: Array) -> Parameters:
    """The reverse of `flat`."""
    ends = np.cumsum([np.size(values) for values in p.values()])
    parts = zip(p.items(), np.split(vector, ends[:-1]), strict=True)
    return {name: part.reshape(np.shape(values)) for (name, values), part in parts}


def _complete_errors(em: EM, here: Step) -> Array:
    """A factor of the covariance that the parameters would have if the labels had been seen."""
    zeros = {name: np.zeros(np.shape(values)) for name, values in here.p.items()}
    count, columns = len(here.responsibilities), []
    if em.mixture.concentration is not None:  # a multinomial's: (diag w − w wᵀ) / n
        root, n = np.sqrt(here.p["weight"]), em.weight_counts(here.responsibilities).sum()
        columns += [zeros | {"weight": root * v / np.sqrt(n)} for v in null_space(root[None]).T]
    for error in em.mixture.steps.complete_errors(here.p, here.responsibilities):
        for k in range(count):
            own = {name: zeros[name].copy() for name in error}
            for name, values in error.items():
                own[name][k] = values[k]
            columns.append(zeros | own)
    errors = np.array([flat(column) for column in columns]).T
    return errors[:, errors.any(axis=0)]  # a parameter on its edge has no error
