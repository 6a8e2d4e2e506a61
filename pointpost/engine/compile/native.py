"""The C function that both Newton's method and nutpie call. It is the same for every model.

It undoes the whitening, and sums a model's kernel over blocks of rows that fit the CPU's cache.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir

from pointpost.engine.compile.disk_cache import c_function

KERNEL_SIGNATURE = numba.float64(numba.int64, numba.int64, numba.int64, numba.int64)

# At the head of a kernel's table: the likelihood, the parameters' prior and their Jacobian, and
# the latent variables' prior and their Jacobian.
SWITCHES = 5

# A plan is an array of integers: these fields, and then one kernel table for each block,
# which ends with the place of that block's first single term.
KERNEL, BLOCKS, TABLE_LENGTH = range(3)
CENTRE, DENSE, STARTS, COLUMNS, ENTRIES, HEAD = range(3, 9)  # a `Frame`, with its sparse rows
ROWS, TABLES = range(9, 11)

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
def call_c(_: Any, *integers: Any) -> Any:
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
    """The value and gradient at the plan's frame of z, or at x = z if it has none.

    This is nutpie's signature. It returns 0 if both are finite.
    """
    work = np.empty(2 * size)
    x, slope, scratch = work[:size], work[size:], np.int64(work.ctypes.data)
    head, is_whitened, is_sparse = plan[HEAD], plan[CENTRE] != 0, plan[STARTS] != 0
    centre = numba.carray(pointer(plan[CENTRE]), (size,), np.float64)
    dense = numba.carray(pointer(plan[DENSE]), (head, size), np.float64)
    starts = numba.carray(pointer(plan[STARTS]), (size + 1,), np.int64)
    columns = numba.carray(pointer(plan[COLUMNS]), (size * size,), np.int64)
    entries = numba.carray(pointer(plan[ENTRIES]), (size * size,), np.float64)
    for i in range(size):
        x[i] = centre[i] if is_whitened else z[i]
        slope[i] = gradient[i] = 0.0
    for j in range(head):
        scale = z[j]
        for i in range(size):
            x[i] += dense[j, i] * scale
    for i in range(size if is_sparse else 0):
        for k in range(starts[i], starts[i + 1]):
            x[i] += entries[k] * z[head + columns[k]]

    total = 0.0
    for block in range(plan[BLOCKS]):
        table = address_in(plan) + 8 * (TABLES + block * plan[TABLE_LENGTH])
        first_term = plan[TABLES + (block + 1) * plan[TABLE_LENGTH] - 1]
        rows = plan[ROWS] + 8 * first_term if plan[ROWS] else 0
        total += call_kernel(plan[KERNEL], scratch, scratch + 8 * size, rows, table)
    value[0] = total

    for j in range(head):
        product = 0.0
        for i in range(size):
            product += dense[j, i] * slope[i]
        gradient[j] = product
    for i in range(size if is_sparse else 0):
        for k in range(starts[i], starts[i + 1]):
            gradient[head + columns[k]] += entries[k] * slope[i]
    for i in range(size):
        if not is_whitened:
            gradient[i] = slope[i]
        total += slope[i]
    return 0 if np.isfinite(total) else REJECT


@c_function(numba.void(*[numba.int64] * 5))
def log_densities(function: int, size: int, count: int, work: int, plan: int) -> None:
    """`log_density`, at the address `function`, for each row (z, gradient, value) of `work`."""
    for i in range(count):
        row = work + 8 * i * (2 * size + 1)
        call_c(function, size, row, row + 8 * size, row + 16 * size, plan)


@c_function(numba.int64(numba.int64, numba.int64, _DOUBLES, _DOUBLES, _INTEGERS))
def keep_draw(size: int, _: int, z: Any, out: Any, plan: Any) -> int:
    """nutpie's `expand` step. Draws are mapped to parameters later, all at once."""
    for i in range(size):
        out[i] = z[i]
    return 0
