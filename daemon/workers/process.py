"""Warm worker processes on this machine, with limits on the time and memory of each task."""

import errno
import multiprocessing
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from queue import LifoQueue
from typing import Any, TypeVar

import psutil
from pebble import ProcessExpired, ProcessPool
from threadpoolctl import threadpool_limits

from daemon.logs import describe_error, silence_dicom_libraries
from daemon.settings.service import WorkerSettings
from models.errors import TryLater, Unusable

T = TypeVar("T")

_WARM_UP_SECONDS = 600
_WATCH_SECONDS = 0.25
# A worker keeps a tenth of a core that another process wants too. With less, runs could time out.
_NICENESS = 10


class RunFailed(Exception):
    """A task crashed, overran or took its process down. Another attempt may succeed."""


class Stopped(Exception):
    """The workers were closed before the task was done."""


class WorkerProcess:
    """Runs one task at a time. A pool of its own lets it be replaced without disturbing any other."""

    def __init__(self, limits: WorkerSettings, warm_up: Callable[[], None] | None = None) -> None:
        self._limits, self._warm_up = limits, warm_up
        self._closed = False
        self._replacing = threading.Lock()
        self._start()

    def run(self, task: Callable[[], T]) -> T:
        try:
            process = self._ready()
            future = self._pool.schedule(_guarded, [task])
            result: T = self._watch(future, self._limits.timeout_seconds, process)
        except TimeoutError:
            cause = f"It ran for over {self._limits.timeout_seconds:g} s (workers.timeout_seconds)."
        except MemoryError:
            cause = f"It needed over {self._limits.memory_mb} MB of memory (workers.memory_mb)."
        except ProcessExpired as error:
            cause = f"Its worker died (exit code {error.exitcode})."
        except (RuntimeError, psutil.NoSuchProcess):
            cause = "Its worker died."
        else:
            return result
        self._replace()
        raise RunFailed(cause)

    def close(self) -> None:
        with self._replacing:
            self._closed = True
            self._stop()

    def _start(self) -> None:
        threads = max(1, (os.cpu_count() or 1) // self._limits.count)
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPool(1, initializer=_initialise_worker, initargs=[threads], context=context)
        if self._warm_up:
            # Its failure is not looked at: the first task meets the same one, and is shown with it.
            self._pool.schedule(_guarded, [self._warm_up])

    def _stop(self) -> None:
        self._pool.stop()  # type: ignore[no-untyped-call]
        self._pool.join()

    def _replace(self) -> None:
        with self._replacing:
            if self._closed:
                raise Stopped
            self._stop()
            self._start()

    def _ready(self) -> psutil.Process:
        """Wait for the warm-up. A process that died while idle is replaced, and no task fails for it."""
        try:
            return psutil.Process(self._watch(self._pool.schedule(os.getpid), _WARM_UP_SECONDS))
        except (RuntimeError, ProcessExpired, BrokenProcessPool, TimeoutError):
            self._replace()
            return psutil.Process(self._watch(self._pool.schedule(os.getpid), _WARM_UP_SECONDS))

    def _watch(self, future: Future[Any], seconds: float, process: psutil.Process | None = None) -> Any:
        # The pool's own time limit follows the wall clock, so putting that forward would end the task.
        deadline = time.monotonic() + seconds
        # An address-space limit would count what torch and CUDA reserve and never touch.
        while not wait([future], _WATCH_SECONDS).done:
            if self._closed:
                raise Stopped
            if not self._pool.active:
                raise BrokenProcessPool
            if time.monotonic() > deadline:
                raise TimeoutError
            with suppress(psutil.NoSuchProcess):
                if process and process.memory_info().rss > self._limits.memory_mb << 20:
                    process.kill()
                    raise MemoryError
        return future.result()


def _initialise_worker(threads: int) -> None:
    os.umask(0o077)
    _lower_priority()
    for variable in ("OMP_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"):
        os.environ.setdefault(variable, str(threads))
    # NumPy is loaded before this runs, and its idle threads would spin on the other workers' cores.
    threadpool_limits(threads)
    silence_dicom_libraries()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _lower_priority() -> None:
    """Let receiving come before computing. Each thread has its own priority, and NumPy has started some."""
    niceness = os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS
    for thread in psutil.Process().threads():
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, thread.id, niceness)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _guarded(task: Callable[[], T]) -> T:
    """Run a task, raising only base error classes. Unpickling a subclass would import it in the daemon."""
    try:
        return task()
    except TryLater as error:
        failure: Exception = TryLater(str(error))
    except Unusable as error:
        failure = Unusable(str(error))
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            failure = TryLater("The disk is full.")
        else:
            failure = RunFailed(f"It crashed: {describe_error(error)}")
    raise failure


class LocalWorkers:
    """`workers.count` processes, started and warmed at once."""

    wait_reason = "It is queued for a worker."

    def __init__(self, limits: WorkerSettings, warm_up: Callable[[], None] | None = None) -> None:
        self.capacity = limits.count
        self._all = [WorkerProcess(limits, warm_up) for _ in range(limits.count)]
        self._idle: LifoQueue[WorkerProcess] = LifoQueue()
        for worker in self._all:
            self._idle.put(worker)

    def run(self, task: Callable[[], T]) -> T:
        worker = self._idle.get()
        try:
            return worker.run(task)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        for worker in self._all:
            worker.close()
