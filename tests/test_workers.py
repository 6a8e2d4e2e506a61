"""Where a replicate runs, and whether its study was interrupted, never changes the table."""

import errno
import io
import os
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import pointpost as pp
from pointpost.cli import main
from pointpost.common.machine import share_out
from pointpost.studies import checkpoint, problems
from pointpost.studies.converge import ConvergePlan
from pointpost.studies.parallel import Workers

STUDY = {"sizes": [5, 40], "replicates": 24, "estimators": ["map", "nuts"], "seed": 3}
COMMAND = "converge bernoulli --sizes 5,40 --replicates 24 --estimators map,nuts --seed 3"
PATIENCE = 240  # seconds, on a busy machine


@pytest.fixture(autouse=True)
def unfinished(tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("POINTPOST_CACHE", str(cache))
    return cache / "unfinished"


@pytest.fixture(scope="module")
def alone():
    return pp.converge("bernoulli", jobs=1, **STUDY).table


def assert_same(table, other):
    pd.testing.assert_frame_equal(table, other, check_exact=True)


def watched(log, lose_a_worker=False):
    """A plan for `STUDY` that leaves a file for each process and compiled graph that serves it.

    The study cannot end before a second process has joined. The class is local, so that it
    reaches the workers whole, as a function in a user's script does.
    """
    here = os.getpid()

    class Watched(ConvergePlan):
        def __call__(self, replicate):
            outcome = super().__call__(replicate)
            graph = vars(self.problem.template).setdefault("seen_as", uuid.uuid4().hex)
            (log / f"{os.getpid()} {graph}").touch()
            deadline = time.monotonic() + PATIENCE
            while replicate and len(list(log.glob("* *"))) < 2 and time.monotonic() < deadline:
                time.sleep(0.05)
            midway = replicate >= 8 and os.getpid() != here
            if lose_a_worker and midway:
                try:
                    (log / "lost").mkdir()
                except FileExistsError:
                    return outcome
                os._exit(1)
            if replicate and os.getpid() == here and not (log / "lost").exists():
                time.sleep(0.1)  # leave the others some work
            return outcome

    base = problems.prepare("bernoulli", None, None, None, None, STUDY["seed"], {}, {})
    return Watched.of(base, STUDY["estimators"], STUDY["sizes"], 24, None, None, None, None)


def assert_each_compiled_once(log):
    processes = [path.name.split()[0] for path in log.glob("* *")]
    assert len(processes) == len(set(processes)) == 2


@pytest.mark.parametrize("lose_a_worker", [False, True])
def test_other_processes_give_the_same_table(lose_a_worker, alone, tmp_path):
    assert_same(watched(tmp_path, lose_a_worker).run(Workers.of(2, None)).table, alone)
    assert_each_compiled_once(tmp_path)
    assert (tmp_path / "lost").exists() == lose_a_worker


SCRIPT = """
import os, pathlib, time
import pandas as pd, pymc as pm, pointpost as pp

print("started")
HERE, waiting = os.getpid(), False

def average(data):
    global calls
    calls += 1
    if os.getpid() != HERE:
        pathlib.Path("helped").touch()
    elif waiting and calls > 12:  # past the first replicate, until the other process has joined
        while not pathlib.Path("helped").exists():
            time.sleep(0.05)
    return {"rate": data["count"].mean()}

def build(data):
    with pm.Model() as model:
        pm.Poisson("count", pm.Gamma("rate", 2, 1), observed=data["count"])
    return model

data, tables = pd.DataFrame({"count": range(20)}), []
for jobs in (1, 2):
    calls, waiting = 0, jobs == 2
    study = pp.converge(
        pp.lesson(build, mle=average), data, sizes=[5], replicates=30,
        estimators=["map", "reference-mle"], jobs=jobs,
    )
    tables.append(study.table)
print(tables[0].equals(tables[1]), len(tables[1]))
"""


def test_a_script_s_own_function_needs_no_main_guard(tmp_path):
    (tmp_path / "homework.py").write_text(SCRIPT)
    run = subprocess.run(
        [sys.executable, "homework.py"], cwd=tmp_path, capture_output=True, timeout=PATIENCE
    )
    assert (run.stdout.split(), run.stderr) == ([b"started", b"True", b"60"], b"")
    assert (tmp_path / "helped").exists()


@contextmanager
def dask_processes(folder, workers):
    """A client of a scheduler and workers, each its own process on the loopback address."""
    shared = ["--scheduler-file", "scheduler.json", "--host", "127.0.0.1", "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", "."]
    with ExitStack() as stack:
        processes = []
        for role in (["scheduler", "--port", "0"], *[worker] * workers):
            command = [sys.executable, "-m", "dask", *role, *shared]
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            processes.append(process)
        file = str(folder / "scheduler.json")
        with Client(scheduler_file=file, timeout=PATIENCE, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, timeout=PATIENCE)
            yield client, processes[0]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_processes(tmp_path_factory.mktemp("cluster"), workers=2) as (client, _):
        yield client


def test_a_lost_scheduler_is_named(tmp_path):
    with dask_processes(tmp_path, workers=0) as (client, scheduler):
        threading.Timer(2, scheduler.kill).start()
        with pytest.raises(ConnectionError, match="scheduler was lost"):
            pp.converge("bernoulli", scheduler=client.scheduler.address, **STUDY)


def test_the_command_runs_on_a_cluster(cluster, alone, tmp_path):
    address = cluster.scheduler.address
    assert main([*COMMAND.split(), "--scheduler", address, "--out", str(tmp_path)]) == 0
    assert_same(pp.load(tmp_path).table, alone)


def test_calibration_runs_on_a_cluster(cluster):
    settings = {"replicates": 10, "estimators": ["reference-posterior"]}
    there = pp.calibrate("normal", scheduler=cluster, **settings)
    assert_same(there.table, pp.calibrate("normal", jobs=1, **settings).table)
    assert cluster.status == "running"  # the user's client is left open


def test_a_cluster_loses_nothing_with_a_worker(cluster, alone, tmp_path):
    study = watched(tmp_path, lose_a_worker=True).run(Workers.of(None, cluster))
    assert_same(study.table, alone)
    assert_each_compiled_once(tmp_path)
    assert len(cluster.nthreads()) == 1


def test_a_wrong_scheduler_is_named():
    with pytest.raises(pp.InputError, match="No Dask scheduler answers at nonsense"):
        pp.converge("bernoulli", scheduler="nonsense://127.0.0.1:1", **STUDY)
    with pytest.raises(pp.InputError, match="address or a"):
        pp.converge("bernoulli", scheduler=8786, **STUDY)


@pytest.fixture
def fitted(monkeypatch):
    """The replicates fitted so far. The first attempt at replicate 10 meets Ctrl-C."""
    seen, fit = [], ConvergePlan.__call__

    def call(plan, replicate):
        seen.append(replicate)
        if seen.count(10) == 1 and replicate == 10:
            raise KeyboardInterrupt
        return fit(plan, replicate)

    monkeypatch.setattr(ConvergePlan, "__call__", call)
    return seen


def test_an_interrupted_study_resumes(alone, fitted, unfinished):
    with pytest.raises(KeyboardInterrupt):
        pp.converge("bernoulli", jobs=1, **STUDY)
    next(unfinished.iterdir()).joinpath("torn.npz").write_bytes(b"PK\x03\x04")
    assert_same(pp.converge("bernoulli", jobs=1, **STUDY).table, alone)
    assert fitted == [*range(11), *range(10, 24)]
    assert not list(unfinished.iterdir())


def test_another_study_takes_nothing_from_an_interrupted_one(fitted):
    with pytest.raises(KeyboardInterrupt):
        pp.converge("bernoulli", jobs=1, **STUDY)
    pp.converge(pp.lesson("bernoulli", alpha=3), jobs=1, **STUDY)
    assert fitted == [*range(11), *range(24)]


def test_the_command_keeps_its_replicates_until_they_are_saved(
    alone, fitted, unfinished, tmp_path, monkeypatch, capsys
):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    command = [*COMMAND.split(), "--jobs", "1", "--out", str(tmp_path)]
    assert main(command) == 130
    assert "same command resumes" in capsys.readouterr().err
    with monkeypatch.context() as patch:
        patch.setattr(pp.Study, "save", full)
        assert main(command) == 1
    assert main(command) == 0
    assert fitted == [*range(11), *range(10, 24)]
    assert_same(pp.load(tmp_path).table, alone)
    assert not list(unfinished.iterdir())


def test_replicates_reach_the_disk_on_the_way(monkeypatch):
    monkeypatch.setattr(checkpoint, "EVERY_SECONDS", -1)

    def job(_):
        return {"on disk": np.array(len(checkpoint.Checkpoint("study").outcomes))}

    assert [int(o["on disk"]) for o in Workers(1).map(job, 4, "study")] == [0, 1, 2, 3]


def test_a_study_given_up_long_ago_is_cleared_away(unfinished):
    for name, age in [("old", 2 * checkpoint.KEPT_SECONDS), ("recent", 3600)]:
        (unfinished / name).mkdir(parents=True)
        os.utime(unfinished / name, (time.time() - age,) * 2)
    checkpoint.forget("study")
    assert [path.name for path in unfinished.iterdir()] == ["recent"]


def test_a_terminal_shows_progress_and_a_log_does_not(monkeypatch):
    for terminal in (True, False):
        stream = io.StringIO()
        stream.isatty = lambda terminal=terminal: terminal
        monkeypatch.setattr(sys, "stderr", stream)
        monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
        Workers(1).map(lambda _: time.sleep(0.1) or {}, 7, "study")
        assert ("/7" in stream.getvalue()) == terminal


def test_a_study_leaves_no_traceback_at_exit(tmp_path):
    script = "import pointpost as pp\nstudy = pp.converge('bernoulli', replicates=30, jobs=2)\n"
    (tmp_path / "test_it.py").write_text(script + "def test_it(): assert len(study.table)\n")
    words = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_one_job_keeps_to_one_core():
    threads = set()

    def part(_):
        threads.add(threading.get_ident())
        time.sleep(0.01)

    Workers(1).map(lambda _: share_out(part, 8, most=1) or {}, 1, "study")
    assert len(threads) == 1
