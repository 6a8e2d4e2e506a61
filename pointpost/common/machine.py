"""The machine's cores and cache folder."""

import os
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_dir
from threadpoolctl import ThreadpoolController


@cache
def cores() -> int:
    """How many cores this process may use, a container's quota included."""
    from joblib import cpu_count

    return int(cpu_count())


def one_thread() -> AbstractContextManager[Any]:
    """Keep BLAS to one thread: chains and workers use the cores, and results stay identical."""
    limiter: AbstractContextManager[Any] = _pools().limit(limits=1)
    return limiter


def cache_folder() -> Path:
    """A private folder for unfinished studies and locks. POINTPOST_CACHE moves it."""
    folder = Path(os.environ.get("POINTPOST_CACHE") or user_cache_dir("pointpost"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@cache
def _pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)

    return ThreadpoolController()
