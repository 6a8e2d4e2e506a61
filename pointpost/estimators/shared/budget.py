"""The budget of a default `compare`, which ends in about a minute on two cores.

Each part has a share, in seconds of one core. They are counted from the model's graph and never
timed, so a seed has one result on every machine. An estimator that is named has no budget.
"""

from pointpost.core.fit import Verdict

SEARCH = 10.0  # for each density that is maximised: the likelihood, the MAP's, the posterior's
REFERENCE = 15.0  # for Newton's method or EM, by the textbook
LAST_RESORT = 60.0  # for the reference MAP instead, where all of PyMC's estimators are left out
APPROXIMATION = 4.0  # for Laplace's draws, and as much again to check them
SAMPLING = 30.0  # for NUTS, whose chains share the cores
IMPORTANCE = 12.0  # for importance sampling, where NUTS fails or is left out

HESSIANS = 4  # that a search takes at the least
NEWTON_STEPS, COLUMNS_A_GRADIENT = 8, 6  # BLAS makes so many columns of a Hessian in that time
EM_STEPS, EM_STEPS_A_PARAMETER = 200, 4  # to climb, and to measure the information
STOCK_GRADIENTS = 2_000  # that `pm.find_MAP` may well take
AN_ENTRY = 3e-7  # to map one entry of one draw back, judge it, summarise it and save it


def left_out(seconds: float, how: str = "name it among the estimators") -> Verdict:
    return Verdict(
        "not-applicable",
        f"Left out to save time: it would take about {_duration(seconds)} of one core. To wait "
        f"for it, {how}.",
    )


def is_left_out(reason: str) -> bool:
    return reason.startswith("Left out")


def _duration(seconds: float) -> str:
    for unit, length in [("days", 86_400), ("hours", 3_600), ("minutes", 60)]:
        if seconds >= 2 * length:
            return f"{float(f'{seconds / length:.2g}'):,.0f} {unit}"
    return f"{seconds:.0f} seconds"
