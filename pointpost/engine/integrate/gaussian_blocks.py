"""The exact integral over independent Gaussian blocks, as in a linear mixed model.

The log density is quadratic in u. So differences of any width give its Hessian, one Newton step
reaches its mode, and a step each way along each column of the Gaussian's factor gives the mean of
its gradient. That is so few gradients that Python between them would take most of the time.
"""

from typing import Any

import numpy as np

from pointpost.common.arrays import Array
from pointpost.common.machine import share_out
from pointpost.engine.compile import native
from pointpost.engine.compile.disk_cache import jit
from pointpost.engine.integrate.arrowhead import Arrowhead, block_factors, block_steps
from pointpost.engine.integrate.blocks import EMPTY
from pointpost.engine.integrate.conditional import (
    FAR,
    HALVINGS,
    NOTHING_LEFT,
    RESCALED,
    Conditional,
)


def integrals(
    conditional: Conditional, thetas: Array, u: Array, sd: Array, profiled: bool
) -> tuple[Array, Array, Array, Arrowhead] | None:
    """At each of `thetas`: the joint value at the mode, the integral's gradient, and the Gaussian.

    Their latent entries lie end to end. None if one of them has no mode.
    """
    count, width, joint = len(thetas), conditional.width, conditional.joint
    model = native.log_density.address, joint.plan_address, conditional.in_x, joint.size
    values, gradients, modes = np.empty(count), np.empty(thetas.shape), np.empty((count, len(u)))
    columns, are_peaks = np.empty((width, count, len(u))), np.empty(count, dtype=bool)
    log_volumes = np.zeros(count * conditional.count + 1)
    found = values, gradients, modes, columns, log_volumes, are_peaks

    def batch(part: range) -> None:
        _integrals(model, thetas, u, sd, profiled, part.start, part.stop, found)

    share_out(batch, count, most=count)
    joint.route.raise_failure()
    if not are_peaks.all():
        return None
    end_to_end = columns.reshape(width, -1)
    gaussian = Arrowhead(end_to_end, count * conditional.count, width, log_volumes, is_peak=True)
    return values, gradients, modes.ravel(), gaussian


@jit
def _integrals(
    model: Any, thetas: Any, start: Any, sd: Any, profiled: bool, first: int, stop: int, found: Any
) -> None:
    values, gradients, modes, all_columns, all_volumes, are_peaks = found
    width, size, entries = len(all_columns), thetas.shape[1], len(start)
    blocks = entries // width
    for t in range(first, stop):
        u, columns, log_volumes, is_peak = _mode(model, thetas[t], start.copy(), sd.copy(), width)
        are_peaks[t] = is_peak
        if not is_peak:
            return
        values[t], mean = _mean_gradient(model, thetas[t], u, columns, profiled)
        for i in range(size):
            gradients[t, i] = mean[i]
        for i in range(entries):
            modes[t, i] = u[i]
            for k in range(width):
                all_columns[k, t, i] = columns[k, i]
        for i in range(blocks):
            all_volumes[t * blocks + i] = log_volumes[i]


@jit
def _mode(model: Any, theta: Any, u: Any, sd: Any, width: int) -> Any:
    """It is found again from where it ends, if the step or a change of scale has lost digits."""
    size, entries = len(theta), len(u)
    change, along = np.empty((width, entries)), np.empty(entries)
    for _ in range(HALVINGS):
        here = _joint(model, theta, u, sd, 0.0)[1][size:]
        for k in range(width):
            for i in range(entries):
                along[i] = sd[i] if i % width == k else 0.0
            there = _joint(model, theta, u, along, 1.0)[1][size:]
            for i in range(entries):
                change[k, i] = here[i] - there[i]
        columns = np.zeros((width, entries))
        log_volumes, is_peak = block_factors(change, sd, columns, entries // width, width)
        step, length = block_steps(columns, here, entries // width, width)
        is_precise = length < FAR
        for i in range(entries):
            variance = 0.0
            for k in range(width):
                variance += columns[k, i] ** 2
            is_precise &= variance**0.5 < RESCALED * sd[i]
            u[i], sd[i] = u[i] + step[i], variance**0.5
        if is_precise or not (is_peak and length < np.inf):
            break
    return u, columns, log_volumes, is_peak and is_precise


@jit
def _mean_gradient(model: Any, theta: Any, u: Any, columns: Any, profiled: bool) -> Any:
    """With the value at the mode. What is left of the gradient in u is passed on to θ."""
    size, width = len(theta), len(columns)
    if profiled:
        value, mean = _joint(model, theta, u, u, 0.0)
    else:  # these points have the Gaussian's covariance, and each lies entries / 2 below the mode
        value, mean = len(u) / 2, np.zeros(size + len(u))
        for k in range(2 * width):
            height, slope = _joint(model, theta, u, columns[k // 2], (-1) ** k * width**0.5)
            value += height / (2 * width)
            for i in range(len(mean)):
                mean[i] += slope[i] / (2 * width)
    step, length = block_steps(columns, mean[size:], len(u) // width, width)
    if length >= NOTHING_LEFT:
        ahead = _joint(model, theta, u, step, 1 / length)[1]
        behind = _joint(model, theta, u, step, -1 / length)[1]
        for i in range(size):
            mean[i] += (ahead[i] - behind[i]) * length / 2
    return value, mean


@jit
def _joint(model: Any, theta: Any, u: Any, move: Any, times: float) -> Any:
    """The value, and the gradient in θ and u, at u + times × move. Padding is standard normal."""
    function, plan, in_x, size = model
    work, gradient, padding = np.empty(2 * size + 1), np.empty(len(in_x)), 0.0
    for i in range(len(in_x)):
        j = i - len(theta)
        entry = theta[i] if j < 0 else u[j] + times * move[j]
        if in_x[i] == EMPTY:
            gradient[i], padding = -entry, padding - entry**2 / 2
        else:
            work[in_x[i]] = entry
    x = np.int64(work.ctypes.data)
    native.call_c(function, size, x, x + 8 * size, x + 16 * size, plan)
    for i in range(len(in_x)):
        if in_x[i] != EMPTY:
            gradient[i] = work[size + in_x[i]]
    return work[2 * size] + padding, gradient
