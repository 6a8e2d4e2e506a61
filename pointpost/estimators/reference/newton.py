"""Newton's method with the textbook gradient and Hessian, for a concave objective."""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dsyevd

from pointpost.core.fit import Fit, Verdict, no_fit, wald
from pointpost.core.solutions import Concave
from pointpost.estimators.shared.modes import history_table
from pointpost.estimators.shared.targets import Target

METHOD = "Newton"
ITERATIONS = 100
DECREMENT = 1e-6  # standard errors: the error after one more step is about its square
SETTLED = 1e-4  # a last step longer than this, in standardised coefficients, is suspect
SINGULAR = 1e-13


def solve(target: Target, objective: Concave) -> Fit:
    """Under separation the gain dies away while the steps do not, which calls for a check."""
    problem = target.problem
    c = np.zeros(objective.basis.shape[1])
    value, gradient, hessian = objective.derivatives(c)
    path, converged = [(value, c)], False
    for _ in range(ITERATIONS):
        eigenvalues, vectors, _ = dsyevd(-hessian)
        usable = eigenvalues > SINGULAR * eigenvalues.max(initial=0)
        root = vectors[:, usable] / np.sqrt(eigenvalues[usable])
        step = root @ (gradient @ root)
        if converged := gradient @ step < DECREMENT**2:
            c = c + step
            break
        while (trial := objective.derivatives(c + step))[0] < value - 1e-12 * abs(value):
            step = step / 2
        c, (value, gradient, hessian) = c + step, trial
        path.append((value, c))

    judged = Verdict("ok", "Newton's method converged, and the objective is concave.")
    if not converged:
        judged = Verdict(
            "not-converged",
            f"Newton's method had not settled after {ITERATIONS} steps. Use the MAP.",
        )
    elif not usable.all():
        judged = Verdict(
            "not-converged",
            "The Hessian is singular to rounding: columns are nearly collinear. Drop one.",
        )
    if not target.prior and (judged.status != "ok" or np.abs(step).max(initial=0) > SETTLED):
        judged = problem.call(problem.lesson.why_no_mle) or judged
    if judged.status == "no-maximum":
        return no_fit(problem.layout, judged, METHOD)

    estimate = objective.basis @ c
    sd = (
        np.linalg.norm(objective.basis @ root, axis=1)
        if judged.status == "ok"
        else np.nan * estimate
    )
    fit = Fit(problem.layout, judged.status, judged.reason, METHOD, wald(estimate, sd))
    heights = np.array([height for height, _ in path])
    likelihoods = heights - [objective.log_prior(point) for _, point in path]
    fit = replace(fit, log_likelihood=float(likelihoods[-1]))
    if not target.effort.history:
        return fit
    columns = {"log_likelihood": likelihoods}
    if target.prior:
        columns["log_posterior"] = heights
    points = np.array([point for _, point in path]) @ objective.basis.T
    return replace(fit, history=history_table(problem.layout, points, columns))
