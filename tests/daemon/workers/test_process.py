import itertools
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import psutil
import pytest
from threadpoolctl import threadpool_info

from daemon.settings.service import WorkerSettings
from daemon.workers.process import LocalWorkers, RunFailed, Stopped, WorkerProcess
from tests.support.orthanc import wait_for

HOARD = "import time; kept = b'x' * (400 << 20); time.sleep(300)"


def test_a_worker_survives_an_error_and_is_replaced_after_a_crash_or_its_memory_limit():
    with closing(WorkerProcess(WorkerSettings(memory_mb=300))) as worker:
        pids = [worker.run(os.getpid)]
        with pytest.raises(RunFailed, match=r"It crashed: ValueError at") as failure:
            worker.run(partial(int, "Quixote"))
        assert "Quixote" not in str(failure.value)
        assert worker.run(os.getpid) == pids[0]
        for task, cause in ((partial(os._exit, 3), "exit code 3"), (partial(exec, HOARD), "over 300 MB")):
            with pytest.raises(RunFailed, match=cause):
                worker.run(task)
            pids.append(worker.run(os.getpid))
        os.kill(pids[-1], signal.SIGKILL)
        pids.append(worker.run(os.getpid))
    assert len(set(pids)) == 4
    assert not any(map(psutil.pid_exists, pids))


def test_every_thread_of_a_worker_yields_to_the_daemon():
    with closing(WorkerProcess(WorkerSettings())) as worker:
        threads = psutil.Process(worker.run(os.getpid)).threads()
        niceness = {os.getpriority(os.PRIO_PROCESS, thread.id) for thread in threads}
    assert niceness == {min(os.nice(0) + 10, 19)}


def test_a_worker_that_overruns_is_replaced_while_the_other_keeps_its_process():
    with closing(LocalWorkers(WorkerSettings(count=2, timeout_seconds=3))) as workers:
        pids = [worker.run(os.getpid) for worker in workers._all]
        with pytest.raises(RunFailed, match="over 3 s"):
            workers.run(partial(time.sleep, 300))
        assert sorted(map(psutil.pid_exists, pids)) == [False, True]
        assert workers.run(os.getpid) not in pids


def test_putting_the_clock_forward_ends_no_task(monkeypatch):
    days = itertools.count()
    monkeypatch.setattr(time, "time", lambda: 86400.0 * next(days))
    with closing(WorkerProcess(WorkerSettings())) as worker:
        assert worker.run(partial(time.sleep, 0.5)) is None


def test_the_cores_are_divided_among_the_workers(monkeypatch):
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(variable)
    with closing(WorkerProcess(WorkerSettings(count=256))) as worker:
        worker.run(partial(exec, "import numpy"))
        assert {pool["num_threads"] for pool in worker.run(threadpool_info)} == {1}


def test_closing_ends_a_task_at_once(tmp_path):
    worker, started = WorkerProcess(WorkerSettings()), tmp_path / "started"
    with ThreadPoolExecutor(1) as thread:
        hung = thread.submit(
            worker.run, partial(exec, f"import time; open('{started}', 'w'); time.sleep(900)")
        )
        wait_for(started.exists)
        worker.close()
        with pytest.raises(Stopped):
            hung.result()
