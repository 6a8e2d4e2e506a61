"""Random numbers that depend on what they are for, never on the order of the work."""

from zlib import crc32

import numpy as np


def generator(*parts: int | str) -> np.random.Generator:
    """The generator named by `parts`, such as (seed, "nuts", n, replicate)."""
    return np.random.default_rng([crc32(p.encode()) if isinstance(p, str) else p for p in parts])
