"""Which of many units each entry of a result depends on, found with few evaluations.

Half of the units are moved at a time, by one binary digit of their numbers. An entry that depends
on a single unit changes for exactly one of the two halves, and so spells out that unit's number.
"""

from collections.abc import Callable

import numpy as np

from pointpost.common.arrays import Array

NONE, SEVERAL = -1, -2


def owners(changed: Callable[[Array], Array], units: int) -> Array:
    """For each entry, its unit's number, `NONE` or `SEVERAL`.

    `changed` takes a mask of the units to move, and gives a mask of the entries that change.
    """
    numbers, found = np.arange(units), np.array(0)
    any_digit, both = np.array(False), np.array(False)
    for digit in range(max(1, (units - 1).bit_length())):
        is_one = (numbers >> digit) & 1 == 1
        for_one, for_zero = changed(is_one), changed(~is_one)
        found = found + (for_one.astype(np.int64) << digit)
        any_digit, both = any_digit | for_one | for_zero, both | (for_one & for_zero)
    return np.where(both, SEVERAL, np.where(any_digit, found, NONE))


def differs(one: Array, other: Array) -> Array:
    return np.asarray((one != other) & ~(np.isnan(one) & np.isnan(other)))
