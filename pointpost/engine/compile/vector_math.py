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
SHIFT = 10  # from here Stirling's series is exact to rounding
BERNOULLI = {14: 7 / 6, 12: -691 / 2730, 10: 5 / 66, 8: -1 / 30, 6: 1 / 42, 4: -1 / 30, 2: 1 / 6}
GAMMALN_SERIES = tuple(b / (k * (k - 1)) for k, b in BERNOULLI.items())
DIGAMMA_SERIES = tuple(b / k for k, b in BERNOULLI.items())
LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2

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
def expm1(x: float) -> float:
    p, a, b = _reduced(x)
    return (1.0 + p) * a * b if x > 50.0 else p * (a * b) + (a * b - 1.0)


@_inline
def tanh(x: float) -> float:
    e = expm1(-2.0 * abs(x))
    return math.copysign(e / (2.0 + e), x)


@_inline
def _shifted(x: float) -> tuple[float, float, float]:
    """z ≥ SHIFT, with the product x (x + 1) … (z − 1) and its derivative."""
    product, slope = 1.0, 0.0
    for k in range(SHIFT):
        product, slope = product * (x + k), slope * (x + k) + product
    return (x + SHIFT, product, slope) if x < SHIFT else (x, 1.0, 0.0)


@_inline
def gammaln(x: float) -> float:
    """For x > 0. Near its zeros, at 1 and 2, the error is absolute: about 10⁻¹⁴."""
    z, product, _ = _shifted(x)
    series, inverse = 0.0, 1.0 / z
    for coefficient in GAMMALN_SERIES:
        series = series * (inverse * inverse) + coefficient
    return (z - 0.5) * (log(z) - 1.0) + (LOG_ROOT_TWO_PI - 0.5) + series * inverse - log(product)


@_inline
def digamma(x: float) -> float:
    """Likewise."""
    z, product, slope = _shifted(x)
    series, inverse = 0.0, 1.0 / z
    for coefficient in DIGAMMA_SERIES:
        series = (series + coefficient) * (inverse * inverse)
    return log(z) - 0.5 * inverse - series - slope / product


@_inline
def _reflected_gammaln(x: float) -> float:
    return math.lgamma(x)


@_inline
def _reflected_digamma(x: float) -> float:
    if x == np.floor(x):
        return -np.inf if x == 0.0 else np.nan
    return float(digamma(1.0 - x) - np.pi / math.tan(np.pi * x))


REFLECTED: dict[str, Any] = {"gammaln": _reflected_gammaln, "digamma": _reflected_digamma}  # x ≤ 0
