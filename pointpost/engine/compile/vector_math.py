"""exp, log and their kin as branch-free arithmetic, which LLVM runs several rows at a time.

The C library's versions are opaque calls that stop a loop from being vectorised, and they are
most of the cost of a classifier's or a mixture's gradient. These agree with NumPy's to a few
units in the last place, special values included.
"""

import math
from typing import Any

import numba
import numpy as np

LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # k * LN2_HIGH is exact
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in a float's lowest bits
ROUNDER_BITS = int(np.float64(ROUNDER).view(np.int64))
ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
SMALLEST_NORMAL = 2.0**-1022
EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
ATANH_SERIES = tuple(2 / k for k in range(21, 1, -2))

# Reordering sums would undo the rounding tricks, so only fused multiply-adds are allowed.
_inline = numba.njit(
    fastmath={"contract"},
    forceinline=True,
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)


@numba.extending.intrinsic
def _recast(_: Any, value: Any) -> Any:
    """The bits of a float as an integer, or the reverse."""
    other = numba.int64 if value == numba.float64 else numba.float64
    return other(value), lambda context, builder, _, args: builder.bitcast(
        args[0], context.get_value_type(other)
    )


@_inline
def _reduced(x: float) -> tuple[float, float, float]:
    """(p, a, b) with exp(x) = (1 + p) a b. Two powers of two reach the subnormal numbers."""
    x = -750.0 if x < -750.0 else x
    x = 750.0 if x > 750.0 else x
    shifted = x * 1.4426950408889634 + ROUNDER
    k = shifted - ROUNDER
    r = x - k * LN2_HIGH - k * LN2_LOW
    series = 0.0
    for coefficient in EXP_SERIES:
        series = series * r + coefficient
    biased = _recast(shifted) - ROUNDER_BITS + 2046
    half = (biased & 0xFFF) >> 1
    return r + r * r * series, _recast(half << 52), _recast((biased - half) << 52)


@_inline
def exp(x: float) -> float:
    p, a, b = _reduced(x)
    return (1.0 + p) * a * b


@_inline
def log(x: float) -> float:
    tiny = x < SMALLEST_NORMAL
    bits = _recast(x * 2.0**54 if tiny else x) - ROOT_HALF_BITS + (1023 << 52)
    k = _recast(((bits >> 52) & 0xFFF) + ROUNDER_BITS) - ROUNDER - (1077.0 if tiny else 1023.0)
    f = _recast((bits & (2**52 - 1)) + ROOT_HALF_BITS) - 1.0  # x = 2^k (1 + f)
    s = f / (2.0 + f)
    series = 0.0
    for coefficient in ATANH_SERIES:
        series = series * (s * s) + coefficient
    result = k * LN2_HIGH + (f - s * (f - s * s * series) + k * LN2_LOW)
    result = result if x < np.inf else x
    result = -np.inf if x == 0.0 else result
    return np.nan if x < 0.0 else result


@_inline
def log1p(x: float) -> float:
    u = 1.0 + x
    return log(u) + ((x - (u - 1.0)) / u if 0.0 < u < np.inf else 0.0)


@_inline
def tanh(x: float) -> float:
    p, a, b = _reduced(-2.0 * abs(x))
    e = p * (a * b) + (a * b - 1.0)  # exp(-2|x|) - 1, with its digits kept near 0
    return math.copysign(e / (2.0 + e), x)
