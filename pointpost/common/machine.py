"""The machine's cores, the process's shared settings, and the cache folder."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_dir
from threadpoolctl import ThreadpoolController

_turn = threading.RLock()
_keeps_to_one_core = ContextVar("keeps_to_one_core", default=False)


@cache
def cores() -> int:
    """How many cores this process may use, a container's quota included."""
    from joblib import cpu_count

    return int(cpu_count())


def on_all_cores[T](work: Callable[[T], None], parts: Iterable[T]) -> None:
    """For work in machine code, whose parts write to different places."""
    with ThreadPoolExecutor(1 if _keeps_to_one_core.get() else cores()) as pool:
        list(pool.map(work, parts))  # Ctrl-C cancels those that have not begun


@contextmanager
def exclusively() -> Iterator[None]:
    """Work that other threads must wait for. It also serves as a decorator.

    PyTensor, BLAS, matplotlib and `warnings` each have one set of settings for the process. Two
    threads that change and restore them in turn would leave them changed.

    Overflow is silent here, since a search meets it and handles it.
    """
    with _turn, np.errstate(all="ignore"):
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS to one thread: chains and workers use the cores, and results stay identical."""
    with exclusively(), _pools().limit(limits=1):
        yield


@contextmanager
def one_core() -> Iterator[None]:
    """`on_all_cores` keeps to one too. A study's `jobs` says how many are used."""
    with one_thread(), _keeps_to_one_core.set(True):
        yield


def cache_folder() -> Path:
    """A private folder for unfinished studies and locks. POINTPOST_CACHE moves it.

    It may be impossible to write to, and nothing in it is worth losing a result for.
    """
    folder = Path(os.environ.get("POINTPOST_CACHE") or user_cache_dir("pointpost"))
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@cache
def _pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)

    return ThreadpoolController()
