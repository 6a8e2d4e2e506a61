"""Running a study's replicates: in this process, in others on this machine, or on a cluster.

Every replicate has its own seeds, so where it runs, and when, cannot change its result.
"""

import os
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

import cloudpickle
import numpy as np

from pointpost.core.errors import InputError, whole_number
from pointpost.core.machine import cores, one_thread
from pointpost.studies.checkpoint import Checkpoint
from pointpost.studies.replicates import Outcome
from pointpost.studies.runs import progress

type Job = Callable[[int], Outcome]
type Finished = Iterator[dict[int, Outcome]]

WORTH_WORKERS = 3.0  # seconds of work left: a new process takes about two to import PyMC
BATCH_SECONDS = 0.25  # long enough to hide the cost of sending it
CLUSTER_BATCHES = 8  # for each worker, so that a lost one costs little
CONNECT_SECONDS = 10
MOST_JOBS = 1024

_unpacked: dict[str, Job] = {}
_one_at_a_time = threading.Lock()  # a Dask worker may have several threads


@dataclass(frozen=True)
class Workers:
    """`jobs` processes, this one included, or else a Dask `scheduler`: an address or a Client."""

    jobs: int
    scheduler: Any = None
    insist: bool = False  # start the processes however small the study

    @classmethod
    def of(cls, jobs: int | None, scheduler: Any) -> "Workers":
        if not (scheduler is None or isinstance(scheduler, str) or hasattr(scheduler, "submit")):
            raise InputError(
                f"scheduler must be an address or a distributed.Client, not {scheduler!r}."
            )
        if jobs is None:
            return cls(cores(), scheduler)
        return cls(whole_number("jobs", jobs, most=MOST_JOBS), scheduler, insist=True)

    def map(self, job: Job, count: int, identity: str) -> list[Outcome]:
        """`job` of each replicate. What an interrupted run finished is not done again."""
        with Checkpoint(identity) as done, progress(count, "replicate", len(done.outcomes)) as bar:
            todo = deque(i for i in range(count) if i not in done.outcomes)
            source = (
                self._here(job, todo) if self.scheduler is None else self._on_cluster(job, todo)
            )
            with closing(source), one_thread():  # type: ignore[type-var]
                for batch in source:
                    done.add(batch)
                    bar.update(len(batch))
        return [done.outcomes[i] for i in range(count)]

    def _here(self, job: Job, todo: deque[int]) -> Finished:
        """This process works too, so a small study ends before any other has started."""
        helpers: _Helpers | None = None
        pace = None  # unknown until a replicate has run without compiling
        try:
            while todo or (helpers and helpers.busy):
                if batch := _claim(todo, 1):
                    began = time.perf_counter()
                    yield _fit(job, batch)
                    pace = 0.0 if pace is None else time.perf_counter() - began
                    if helpers:
                        helpers.pace = pace
                    elif (
                        self.jobs > 1 and todo and (self.insist or pace * len(todo) > WORTH_WORKERS)
                    ):
                        helpers = _Helpers(job, todo, min(self.jobs - 1, len(todo)))
                if helpers:
                    yield from helpers.finished(wait=not todo)
        except BaseException:
            todo.clear()
            if helpers:
                helpers.pool.shutdown(wait=False, kill_workers=True)
            raise

    def _on_cluster(self, job: Job, todo: deque[int]) -> Finished:
        try:
            import distributed
        except ImportError:
            raise InputError(
                "A cluster needs Dask: install pointpost with its `cluster` extra."
            ) from None
        with ExitStack() as stack:
            client = self.scheduler
            if isinstance(client, str):
                try:
                    client = stack.enter_context(
                        distributed.Client(client, timeout=CONNECT_SECONDS, set_as_default=False)
                    )
                except (OSError, ValueError) as error:
                    raise InputError(f"No Dask scheduler answers at {client}: {error}") from None
            # As a task, and not scattered data, the job survives the loss of the worker holding it.
            packed, token = (
                client.submit(bytes, cloudpickle.dumps(job), pure=False),
                uuid.uuid4().hex,
            )
            count = min(
                len(todo), max(len(todo) // 20, CLUSTER_BATCHES * max(1, len(client.nthreads())))
            )
            futures = [
                client.submit(_work, token, packed, list(todo)[i::count], pure=False)
                for i in range(count)
            ]
            stack.callback(client.cancel, futures)
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()


class _Helpers:
    """Other processes, which take batches from the same queue as this one."""

    def __init__(self, job: Job, todo: deque[int], count: int) -> None:
        from joblib.externals import loky  # spawns without importing the user's script again

        self.todo, self.pace, self.busy = todo, BATCH_SECONDS, 0
        self.packed, self.token, self.count = cloudpickle.dumps(job), uuid.uuid4().hex, count
        self.results: SimpleQueue[tuple[list[int], Future[Any]]] = SimpleQueue()
        self.lock = threading.RLock()
        threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
        self.pool = loky.get_reusable_executor(count, timeout=30, env=threads)
        for _ in range(count):
            self.pool.submit(_wake).add_done_callback(self._feed)

    def finished(self, wait: bool) -> Finished:
        """A batch that failed elsewhere is fitted here, where its error can be seen."""
        while self.busy and (wait or not self.results.empty()):
            batch, future = self.results.get()
            with self.lock:
                self.busy -= 1
            if future.exception():
                self.todo.extend(batch)
                return
            yield future.result()

    def _feed(self, last: "Future[Any]") -> None:
        if last.cancelled() or last.exception():
            return
        with self.lock:
            self.busy += 1  # before the claim, so that the study is never seen as done too early
            size = min(BATCH_SECONDS / max(self.pace, 1e-4), len(self.todo) / (2 * self.count + 2))
            batch = _claim(self.todo, max(1, int(size)))
        future: Future[Any] = Future()
        try:
            if batch:
                future = self.pool.submit(_work, self.token, self.packed, batch)
            else:
                future.set_result({})
        except RuntimeError as error:  # the pool has lost a process
            future.set_exception(error)
        future.add_done_callback(lambda done: self.results.put((batch, done)))
        if batch:
            future.add_done_callback(self._feed)


def _claim(todo: deque[int], most: int) -> list[int]:
    batch = []
    try:
        while len(batch) < most:
            batch.append(todo.popleft())
    except IndexError:
        pass
    return batch


def _wake() -> int:
    import pointpost.core.graphs.model  # noqa: F401  (the slow imports)

    return os.getpid()


def _work(token: str, packed: bytes, batch: list[int]) -> dict[int, Outcome]:
    """The job is kept between batches, so that each worker builds its model once."""
    with _one_at_a_time, one_thread():
        if token not in _unpacked:
            _unpacked.clear()
            _unpacked[token] = cloudpickle.loads(packed)
        return _fit(_unpacked[token], batch)


def _fit(job: Job, batch: list[int]) -> dict[int, Outcome]:
    with np.errstate(all="ignore"):
        return {replicate: job(replicate) for replicate in batch}
