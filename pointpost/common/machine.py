"""The machine's cores, the process's shared settings, and the cache folder."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_dir
from threadpoolctl import ThreadpoolController

WORTH_THREADS = 0.002  # seconds of work: some ten times what starting them takes
PARTS_A_THREAD = 4  # so that the threads end together

_turn = threading.RLock()
_keeps_to_one_core = ContextVar("keeps_to_one_core", default=False)


@cache
def cores() -> int:
    """How many cores this process may use, a container's quota included."""
    from joblib import cpu_count

    return int(cpu_count())


def share_out(work: Callable[[range], None], count: int, most: int) -> None:
    """Do `count` items of work in machine code, in parts of at `most` so many.

    The first item is timed, to see whether the rest repay starting threads. So no result may
    depend on the parts, and each item writes to a place of its own.
    """
    if not count:
        return
    began = time.perf_counter()
    work(range(1))
    is_heavy = (time.perf_counter() - began) * (count - 1) > WORTH_THREADS
    threads = cores() if is_heavy and not _keeps_to_one_core.get() else 1
    span = most if threads == 1 else min(most, 1 + count // (PARTS_A_THREAD * threads))
    parts = [range(at, min(at + span, count)) for at in range(1, count, span)]
    if threads == 1:
        for part in parts:
            work(part)
        return
    context = copy_context()  # it holds NumPy's rules for overflow
    with ThreadPoolExecutor(threads) as pool:  # Ctrl-C cancels the parts that have not begun
        list(pool.map(lambda part: context.copy().run(work, part), parts))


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
    """`share_out` keeps to one too. A study's `jobs` says how many are used."""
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
