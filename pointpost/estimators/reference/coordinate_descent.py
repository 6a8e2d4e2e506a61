"""The lasso by coordinate descent, checked by its optimality conditions."""

import numpy as np

from pointpost.common.arrays import Array
from pointpost.core.fit import Verdict
from pointpost.core.solutions import ClosedForm, L1Penalised

METHOD = "coordinate descent"
SWEEPS = 20_000
ROUNDS = 500
SLACK = 1e-9  # of the penalty, in the optimality conditions


def solve(problem: L1Penalised) -> ClosedForm:
    """With the noise variance free, alternate between it and the weights."""
    gram, pull = problem.x.T @ problem.x, problem.x.T @ problem.y
    ends = []
    # The joint density can have two hills: one where all is noise, one where little is.
    for w in (np.zeros(len(pull)), np.linalg.lstsq(problem.x, problem.y)[0]):
        variance, w, solved = problem.variance(w), np.zeros(len(pull)), False
        for _ in range(ROUNDS):
            w, solved = _descend(
                gram + np.diag(variance * problem.precision), pull, variance * problem.penalty, w
            )
            previous, variance = variance, problem.variance(w)
            if abs(variance - previous) <= 1e-12 * variance:
                break
        else:
            solved = False
        ends.append((problem.objective(w), solved, w, variance))
    _, solved, w, variance = max(ends, key=lambda end: end[0])

    judged = Verdict("ok", "Every weight meets the lasso's optimality conditions.")
    tight = np.abs(pull - gram @ w) > variance * problem.penalty * (1 - 1e3 * SLACK)
    tight &= problem.precision == 0
    lengths = np.sqrt(gram.diagonal()[tight])
    if not solved:
        judged = Verdict("not-converged", "The optimality conditions were not met in time.")
    elif tight.any() and np.linalg.matrix_rank(problem.x[:, tight] / lengths) < tight.sum():
        reason = "Some columns can stand in for others at the same penalty. One answer is shown."
        judged = Verdict("not-unique", reason)
    return ClosedForm(*problem.finish(w), judged, METHOD)


def _descend(gram: Array, pull: Array, penalty: Array, w: Array) -> tuple[Array, bool]:
    """Soft-threshold one weight at a time. Once the signs settle, solve for the rest exactly."""
    w, squares = w.copy(), gram.diagonal()
    for _ in range(SWEEPS):
        left, signs = pull - gram @ w, np.sign(w * penalty)
        for j in np.flatnonzero((w != 0) | (np.abs(left) > penalty)):
            z = left[j] + squares[j] * w[j]
            new = np.sign(z) * max(abs(z) - penalty[j] * (1 + SLACK / 10), 0) / squares[j] + 0.0
            left -= gram[j] * (new - w[j])
            w[j] = new
        if np.array_equal(signs, np.sign(w * penalty)):
            on = (w != 0) | (penalty == 0)
            scale = squares[on] ** -0.5
            inner = gram[np.ix_(on, on)] * scale * scale[:, None]
            target = scale * (pull - gram @ w - penalty * signs)[on]
            exact = w.copy()
            exact[on] += scale * np.linalg.lstsq(inner, target, rcond=1e-14)[0]
            left = pull - gram @ exact
            rounding = 1e-14 * (
                np.abs(pull) + np.sqrt(squares) * (np.sqrt(squares) @ np.abs(exact))
            )
            off = np.where(on, np.abs(left - penalty * signs), np.abs(left) - penalty)
            if np.array_equal(signs, np.sign(exact * penalty)):
                w = exact
                if (off <= SLACK * penalty + rounding).all():
                    return w, True
    return w, False
