"""The C function that both Newton's method and nutpie call. It is the same for every model.

It undoes the whitening, and sums a model's kernel over blocks of rows that fit the CPU's cache.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir

from pointpost.engine.compile.disk_cache import c_function

KERNEL_SIGNATURE = numba.float64(numba.int64, numba.int64, numba.int64, numba.int64)

SWITCHES = 3  # at the head of a kernel's table: the likelihood, the prior, the Jacobian

# A plan is an array of integers: these fields, and then one kernel table for each block.
KERNEL, BLOCKS, TABLE_LENGTH, CENTRE, FACTOR, ROWS, TABLES = range(7)

_DOUBLES = numba.types.CPointer(numba.float64)
_INTEGERS = numba.types.CPointer(numba.int64)
REJECT = 3  # a positive code tells nutpie to treat the point as a divergence and carry on


@numba.extending.intrinsic
def pointer(_: Any, address: Any) -> Any:
    """An integer as a void pointer."""
    return numba.types.voidptr(address), lambda context, builder, signature, args: builder.inttoptr(
        args[0], context.get_value_type(signature.return_type)
    )


@numba.extending.intrinsic
def call_kernel(_: Any, *addresses: Any) -> Any:
    """Call the kernel at the first address with the other four. NaN if it raises an error."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function, *rest = numba.core.cgutils.unpack_tuple(builder, args[0])
        types = KERNEL_SIGNATURE.return_type, KERNEL_SIGNATURE.args
        kind = context.call_conv.get_function_type(*types)
        callee = builder.inttoptr(function, kind.as_pointer())
        status, value = context.call_conv.call_function(builder, callee, *types, rest)
        return builder.select(status.is_ok, value, ir.DoubleType()(np.nan))

    return numba.float64(numba.types.StarArgTuple.from_types(addresses)), generate


@numba.extending.intrinsic
def _call_c(_: Any, *integers: Any) -> Any:
    """Call the C function at the first integer with the others."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function, *rest = numba.core.cgutils.unpack_tuple(builder, args[0])
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * len(rest))
        return builder.call(builder.inttoptr(function, kind.as_pointer()), rest)

    return numba.int64(numba.types.StarArgTuple.from_types(integers)), generate


@numba.extending.intrinsic
def address_in(_: Any, place: Any) -> Any:
    """A pointer as an integer."""
    return numba.int64(place), lambda context, builder, signature, args: builder.ptrtoint(
        args[0], ir.IntType(64)
    )


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
def add_to(address: int, values: Any) -> int:
    """Add an array to the memory at `address`, unless that is 0. Returns the next address."""
    if address == 0:
        return 0
    array = np.asarray(values)
    target = numba.carray(pointer(address), (array.size,), np.float64)
    for i, value in enumerate(array.flat):
        target[i] += value
    return int(address + 8 * array.size)


@c_function(numba.int64(numba.int64, _DOUBLES, _DOUBLES, _DOUBLES, _INTEGERS))
def log_density(size: int, z: Any, gradient: Any, value: Any, plan: Any) -> int:
    """The value and gradient at x = centre + factor z, or at x = z if the plan has no factor.

    This is nutpie's signature. It returns 0 if both are finite.
    """
    work = np.empty(2 * size)
    x, slope, scratch = work[:size], work[size:], np.int64(work.ctypes.data)
    centre = numba.carray(pointer(plan[CENTRE]), (size,), np.float64)
    factor = numba.carray(pointer(plan[FACTOR]), (size, size), np.float64)
    whitened = plan[FACTOR] != 0
    for i in range(size):
        shift = 0.0
        for j in range(size if whitened else 0):
            shift += factor[i, j] * z[j]
        x[i] = centre[i] + shift if whitened else z[i]
        slope[i] = gradient[i] = 0.0

    total = 0.0
    for block in range(plan[BLOCKS]):
        table = address_in(plan) + 8 * (TABLES + block * plan[TABLE_LENGTH])
        total += call_kernel(plan[KERNEL], scratch, scratch + 8 * size, plan[ROWS], table)
    value[0] = total

    for i in range(size):
        if whitened:
            for j in range(size):
                gradient[j] += factor[i, j] * slope[i]
        else:
            gradient[i] = slope[i]
        total += slope[i]
    return 0 if np.isfinite(total) else REJECT


@c_function(numba.void(*[numba.int64] * 5))
def log_densities(function: int, size: int, count: int, work: int, plan: int) -> None:
    """`log_density`, at the address `function`, for each row (z, gradient, value) of `work`."""
    for i in range(count):
        row = work + 8 * i * (2 * size + 1)
        _call_c(function, size, row, row + 8 * size, row + 16 * size, plan)


@c_function(numba.int64(numba.int64, numba.int64, _DOUBLES, _DOUBLES, _INTEGERS))
def keep_draw(size: int, _: int, z: Any, out: Any, plan: Any) -> int:
    """nutpie's `expand` step. Draws are mapped to parameters later, all at once."""
    for i in range(size):
        out[i] = z[i]
    return 0
