"""Runs and cross-validation on a Dask cluster that shares the storage."""

import logging
import multiprocessing
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from daemon.settings import Settings
from daemon.settings.service import ClusterSettings, WorkerSettings
from daemon.workers.process import RunFailed, Stopped, WorkerProcess
from models.errors import TryLater, Unusable, missing_extra

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
log = logging.getLogger(__name__)

_POLL_SECONDS = 2
_of_thread = threading.local()


class ClusterWorkers:
    """Runs one task for each thread of the cluster, which may start, stop or change its size at any time."""

    def __init__(self, cluster: ClusterSettings, limits: WorkerSettings) -> None:
        self._cluster, self._limits = cluster, limits
        _security(cluster)
        self.capacity, self.wait_reason = 0, "The Dask cluster has not answered yet."
        self._client: Client | None = None
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="cluster", daemon=True)
        self._watcher.start()

    def run(self, task: Callable[[], T]) -> T:
        from distributed import KilledWorker

        lost = TryLater(f"The connection to the Dask scheduler at {self._cluster.scheduler} was lost.")
        client = self._client
        if client is None or client.status != "running":
            raise lost
        try:
            future = client.submit(_within_limits, _OpaqueTask(task, self._limits), pure=False)
            answer: T | Exception = self._wait(future, client)
        except KilledWorker:
            raise RunFailed("Each Dask worker that took it died.") from None
        except (OSError, CancelledError, RuntimeError, UnboundLocalError):
            # Dask raises the last of these when a client closes while it is waiting for a result.
            raise lost from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()

    def _wait(self, future: Any, client: "Client") -> Any:
        while not self._closing.is_set():
            if client is not self._client:
                raise ConnectionError
            with suppress(TimeoutError):
                return future.result(timeout=_POLL_SECONDS)
        raise Stopped

    def _watch(self) -> None:
        while not self._closing.is_set():
            try:
                self._client = self._client or connect(self._cluster)
                threads = sum(self._client.nthreads(callback_timeout=30).values())
                why = "It is queued for a worker." if threads else "The Dask cluster has no workers."
            except Exception as error:  # A client whose scheduler has gone raises anything.
                self._disconnect()
                threads, why = 0, str(error) if isinstance(error, TryLater) else _unreachable(self._cluster)
            if threads != self.capacity or why != self.wait_reason:
                log.info("%s", f"The Dask cluster can take {threads} runs at once." if threads else why)
            self.capacity, self.wait_reason = threads, why
            self._closing.wait(_POLL_SECONDS)
        self._disconnect()

    def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(Exception):
                client.close(timeout=2)


@contextmanager
def joblib_backend(settings: Settings | None, *, jobs: int | None = None) -> Iterator[None]:
    """Send joblib's work to the cluster if the settings name one, or else to the local cores."""
    import joblib

    if settings is None or settings.cluster is None:
        with joblib.parallel_config(n_jobs=jobs or -1):
            yield
        return
    with connect(settings.cluster) as client:
        if not client.nthreads():
            raise TryLater(f"The Dask cluster at {settings.cluster.scheduler} has no workers.")
        with joblib.parallel_config(backend="dask", client=client, n_jobs=-1):
            yield


def connect(cluster: ClusterSettings) -> "Client":
    security = _security(cluster)
    from distributed import Client

    try:
        return Client(cluster.scheduler, security=security, timeout=10, set_as_default=False)
    except OSError:
        raise TryLater(_unreachable(cluster)) from None


def _unreachable(cluster: ClusterSettings) -> str:
    return f"The Dask scheduler at {cluster.scheduler} does not answer, or the certificates do not agree."


def _security(cluster: ClusterSettings) -> Any:
    """The TLS settings, if any. Every use of Dask starts here, so this also names the missing extra."""
    try:
        from distributed import Security
    except ImportError as error:
        raise missing_extra("[cluster]", "cluster") from error
    if not (cluster.certificate and cluster.private_key and cluster.trusted):
        return None
    security = Security(
        tls_ca_file=str(cluster.trusted),
        tls_client_cert=str(cluster.certificate),
        tls_client_key=str(cluster.private_key),
        require_encryption=True,
    )
    try:
        security.get_connection_args("client")
    except OSError as error:
        raise Unusable(f"The certificates in [cluster] cannot be loaded: {error.strerror}.") from None
    return security


class _OpaqueTask:
    """Hides a task's repr, because Dask prints the arguments of tasks in its logs and dashboard."""

    def __init__(self, task: Callable[[], Any], limits: WorkerSettings) -> None:
        self.task, self.limits = task, limits


def _within_limits(sealed: _OpaqueTask) -> Any:
    """Dask cannot stop a task, so each of its threads keeps a process that can be stopped."""
    # Under a nanny the Dask worker is a daemonic process, which Python forbids to have children.
    multiprocessing.current_process().daemon = False
    if getattr(_of_thread, "limits", None) != sealed.limits:
        if hasattr(_of_thread, "process"):
            _of_thread.process.close()
        _of_thread.process, _of_thread.limits = WorkerProcess(sealed.limits), sealed.limits
    try:
        return _of_thread.process.run(sealed.task)
    except (Unusable, TryLater, RunFailed) as error:
        return type(error)(str(error))
