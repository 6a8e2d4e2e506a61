"""Running a study's replicates: in this process, in others on this machine, or on a cluster.

Every replicate has its own seeds, so where it runs, and when, cannot change its result.
"""

import atexit
import signal
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from queue import SimpleQueue
from typing import Any

import cloudpickle

from pointpost.common import progress
from pointpost.common.errors import InputError, whole_number
from pointpost.common.machine import cores, exclusively, one_core
from pointpost.studies import checkpoint
from pointpost.studies.replicates import Outcome

type Job = Callable[[int], Outcome]
type Finished = Generator[dict[int, Outcome]]

WORTH_WORKERS = 3.0  # seconds of work left: a new process takes about two to import PyMC
BATCH_SECONDS = 0.25  # long enough to hide the cost of sending it
CLUSTER_BATCHES = 8  # for each worker, so that a lost one costs little
LARGEST_BATCH = 20  # replicates, on a cluster
CONNECT_SECONDS, IDLE_SECONDS = 10, 30
MOST_JOBS = 1024

_unpacked: dict[str, Job] = {}


@dataclass(frozen=True)
class Workers:
    """`jobs` processes, this one included, or else a Dask `scheduler`: an address or a Client."""

    jobs: int
    scheduler: Any = None
    insist: bool = False  # start the processes however small the study
    keep: bool = False  # leave the checkpoint for the caller to forget, once the result is safe

    @classmethod
    def of(cls, jobs: int | None, scheduler: Any) -> Workers:
        if not (scheduler is None or isinstance(scheduler, str) or hasattr(scheduler, "submit")):
            raise InputError(
                f"scheduler must be an address or a distributed.Client, not {scheduler!r}."
            )
        if jobs is None:
            return cls(cores(), scheduler)
        return cls(whole_number("jobs", jobs, most=MOST_JOBS), scheduler, insist=True)

    @contextmanager
    def connected(self) -> Iterator[Workers]:
        """The same workers, with a scheduler's address turned into an open Client."""
        if isinstance(self.scheduler, str):
            with _connect(self.scheduler) as client:
                yield replace(self, scheduler=client)
        else:
            yield self

    def map(self, job: Job, count: int, identity: str) -> list[Outcome]:
        """`job` of each replicate. What an interrupted run finished is not done again."""
        with (
            self.connected() as workers,
            checkpoint.Checkpoint(identity) as done,
            progress.shown(),
            progress.stage("fitting", "replicates", count, len(done.outcomes)) as stage,
        ):
            todo = deque(i for i in range(count) if i not in done.outcomes)
            run = workers._here if workers.scheduler is None else workers._on_cluster
            with closing(run(job, todo)) as batches:
                for batch in batches:
                    done.add(batch)
                    stage.done += len(batch)
        if not self.keep:
            checkpoint.forget(identity)
        return [done.outcomes[i] for i in range(count)]

    def _here(self, job: Job, todo: deque[int]) -> Finished:
        """This process works too, so a small study ends before any other has started."""
        yield _fit(job, _claim(todo, 1))  # it compiles, and leaves the code on disk for the others
        helpers: _Helpers | None = None
        pace = 0.0  # seconds a replicate
        try:
            while todo or (helpers and helpers.busy):
                wanted = self.insist or pace * len(todo) > WORTH_WORKERS
                if helpers is None and self.jobs > 1 and wanted:
                    helpers = _Helpers(job, todo, min(self.jobs - 1, len(todo)))
                if batch := _claim(todo, 1):
                    began = time.perf_counter()
                    fitted = _fit(job, batch)
                    pace = time.perf_counter() - began
                    yield fitted
                if helpers:
                    helpers.pace = pace
                    yield from helpers.finished(wait=not todo)
        except BaseException:
            todo.clear()
            if helpers:
                helpers.stop()
            raise

    def _on_cluster(self, job: Job, todo: deque[int]) -> Finished:
        """Dask gives the batches of a lost worker to the others."""
        from distributed import as_completed
        from distributed.comm import CommClosedError

        client, token, replicates = self.scheduler, uuid.uuid4().hex, list(todo)
        # As a task, and not as scattered data, the job survives the loss of the worker holding it.
        packed = client.submit(bytes, cloudpickle.dumps(job), pure=False)
        count = max(len(todo) // LARGEST_BATCH, CLUSTER_BATCHES * max(1, len(client.nthreads())))
        futures = [
            client.submit(_work, token, packed, replicates[i::count], pure=False)
            for i in range(min(count, len(todo)))
        ]
        try:
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
        except (CancelledError, CommClosedError) as error:
            raise ConnectionError(
                "The Dask scheduler was lost. The finished replicates are kept, and the same call "
                "resumes the study"
            ) from error
        finally:
            if client.status == "running":
                client.cancel([packed, *futures])


class _Helpers:
    """Other processes, which take batches from the same queue as this one."""

    def __init__(self, job: Job, todo: deque[int], count: int) -> None:
        self.todo, self.count = todo, count
        self.packed, self.token = cloudpickle.dumps(job), uuid.uuid4().hex
        self.pace = BATCH_SECONDS  # seconds a replicate, as measured in this process
        self.busy = 0  # batches that were sent out, and are not yet collected
        self.results: SimpleQueue[tuple[list[int], Future[Any]]] = SimpleQueue()
        self.lock = threading.Lock()
        try:
            self._start()
        except RuntimeError:  # the pool lost a process in an earlier study
            _pool.cache_clear()
            self._start()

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

    def stop(self) -> None:
        self.pool.shutdown(kill_workers=True)
        _pool.cache_clear()

    def _start(self) -> None:
        self.pool = _pool(self.count)
        for _ in range(self.count):
            self.pool.submit(_wake).add_done_callback(self._feed)

    def _feed(self, last: Future[Any]) -> None:
        """Give the next batch to a process that has become free. Batches shrink towards the end."""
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


@lru_cache(maxsize=1)
def _pool(count: int) -> Any:
    """Processes that stay a while for the next study, and leave Ctrl-C to this one."""
    from joblib.externals import loky  # spawns without importing the user's script again

    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    pool = loky.ProcessPoolExecutor(
        count,
        timeout=IDLE_SECONDS,
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
        env=threads,
    )
    atexit.register(_release, [pool])
    return pool


def _release(pools: list[Any]) -> None:
    """A pool that outlives Python's modules prints a traceback as it goes."""
    _pool.cache_clear()
    pools.pop().shutdown(kill_workers=True)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A cluster needs Dask: install pointpost's `cluster` extra.") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


def _claim(todo: deque[int], most: int) -> list[int]:
    """Take replicates off the queue, which another thread may be emptying too."""
    batch: list[int] = []
    with suppress(IndexError):
        while len(batch) < most:
            batch.append(todo.popleft())
    return batch


def _wake() -> None:
    """Make the slow imports before taking any work, so that no replicate waits for them."""
    import pointpost.estimators.shared.fitting  # noqa: F401


def _work(token: str, packed: bytes, batch: list[int]) -> dict[int, Outcome]:
    """The job is kept between batches, so that each worker builds its model once."""
    with exclusively():  # a Dask worker may have several threads
        if token not in _unpacked:
            _unpacked.clear()
            _unpacked[token] = cloudpickle.loads(packed)
        return _fit(_unpacked[token], batch)


def _fit(job: Job, batch: list[int]) -> dict[int, Outcome]:
    with one_core():
        return {replicate: job(replicate) for replicate in batch}
