"""The installation under test: the daemon and everything that it depends on."""

import shutil
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress

from sqlalchemy.exc import SQLAlchemyError

from models.errors import TryLater
from tests.support.daemon import Daemon
from tests.support.faults.clock import Clock
from tests.support.faults.cluster import Cluster
from tests.support.faults.disk import Disk
from tests.support.faults.pacs import MoodyPacs
from tests.support.orthanc import free_port
from tests.support.servers import Postgres

# Few features, so that the cache is used, and no network.
ANALYSIS = {
    "features": {"presets": ["surveillance", "pet"], "resnet": False, "robustness": False},
    "psma": {"totalsegmentator": False},
}


class Site:
    """With `scaled`, the catalogue is on PostgreSQL and the runs are on Dask.

    A thread restarts whatever has ended, as systemd would. `exits` lists the times that the daemon ended by
    itself after it was ready. A fault holds the lock of its part in `parts`.
    """

    def __init__(self, folder, *, scaled):
        self.folder, self.scaled = folder, scaled
        self.port, self.laboratory_port, self.drop_folder = free_port(), free_port(), folder / "clinical"
        self.parts, self.exits = defaultdict(threading.Lock), []
        self.postgres = self.cluster = None
        self._starting, self._closing = threading.RLock(), threading.Event()
        self._started = time.monotonic()

    def __enter__(self):
        with ExitStack() as stack:
            self.pacs = stack.enter_context(MoodyPacs(self.folder / "pacs"))
            self.disk = stack.enter_context(Disk(self.folder / "disk"))
            self.storage, self.clock = self.disk.folder / "data", Clock(self.folder)
            if self.scaled:
                self.postgres = stack.enter_context(Postgres())
                self.cluster = stack.enter_context(Cluster(self.folder))
            self._install()
            stack.callback(lambda: self.daemon.__exit__())
            self._start()
            supervisor = threading.Thread(target=self._supervise, daemon=True)
            supervisor.start()
            stack.callback(supervisor.join)
            stack.callback(self._closing.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def is_ready(self):
        return self.daemon.process.poll() is None and self.logged("Ready.") > self._readies

    def logged(self, text):
        return self.daemon.log.count(text)

    def note(self, text):
        """Add a line to the daemon's log, where it stands among the daemon's own."""
        with (self.folder / "daemon.log").open("a") as log:
            log.write(f"-- {time.monotonic() - self._started:.1f} s: {text}\n")

    def ask(self, question):
        """Call `question` with the catalogue's status. Returns None while the catalogue cannot be read."""
        with suppress(TryLater, SQLAlchemyError, OSError):
            return question(self.daemon.catalogue.status)
        return None

    def kill_daemon(self):
        with self._starting:
            self.daemon.kill()
            self._start()

    def stop(self):
        """Stop the daemon for good, and return its exit status."""
        with self._starting:
            self._closing.set()
            return self.daemon.stop()

    def restore(self, backup, before_start):
        """Lose the storage and the catalogue, and restore a backup in their place."""
        with self._starting:
            self.daemon.__exit__()
            for name in self.cluster.processes if self.cluster else ():
                self.cluster.kill(name)
            shutil.rmtree(self.storage)
            process = self.daemon.process
            self._install()
            self.daemon.process = process
            self.daemon.command("restore", backup)
            before_start()
            self._start()

    def _install(self):
        database = {"database_url": self.postgres.new_database()} if self.postgres else {}
        self.daemon = Daemon(
            self.folder,
            port=self.port,
            environment=self.clock.environment | {"OMP_NUM_THREADS": "1"},
            storage={"path": self.storage, **database},
            peers={"pacs": self.pacs.peer.model_copy(update={"timeout_seconds": 20, "compress": False})},
            schedule={"interrupted_seconds": 2},
            workers={"attempts": 100},
            clinical={"folder": self.drop_folder},
            laboratory={"senders": ["127.0.0.1"], "port": self.laboratory_port},
            **ANALYSIS,
            **({"cluster": {"scheduler": self.cluster.address}} if self.cluster else {}),
        )

    def _start(self):
        self._readies = self.logged("Ready.")
        self.daemon.start(wait=False)

    def _supervise(self):
        while not self._closing.wait(0.2):
            with self._starting:
                if self._closing.is_set():
                    return
                if self.cluster:
                    self.cluster.revive()
                if (status := self.daemon.process.poll()) is not None:
                    if self.logged("Ready.") > self._readies:
                        self.exits.append(status)
                    self.note(f"the daemon ended with status {status}")
                    self._start()
