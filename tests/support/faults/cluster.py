"""A Dask cluster on loopback whose processes are started again when they end, as systemd would."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support.daemon import REPOSITORY
from tests.support.orthanc import free_port

SCHEDULER, WORKERS = "scheduler", ("worker 1", "worker 2")


class Cluster:
    def __init__(self, folder):
        self._log, self.address = folder / "dask.log", f"tcp://127.0.0.1:{free_port()}"
        worker = ["worker", self.address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"]
        self._commands = dict.fromkeys(WORKERS, (*worker, "--local-directory", folder))
        self._commands[SCHEDULER] = ["scheduler", "--host", self.address]
        self.processes = {}

    def __enter__(self):
        self.revive()
        return self

    def __exit__(self, *_):
        for name in self.processes:
            self.kill(name)

    def revive(self):
        environment = {**os.environ, "PYTHONPATH": str(REPOSITORY), "OMP_NUM_THREADS": "1"}
        for name, words in self._commands.items():
            if name not in self.processes or self.processes[name].poll() is not None:
                dask = Path(sys.executable).with_name("dask")
                command = [dask, *words, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
                with self._log.open("a") as log:
                    self.processes[name] = subprocess.Popen(
                        command, stdout=log, stderr=log, env=environment, start_new_session=True
                    )

    def kill(self, name):
        """kill -9 of a process and its children."""
        process = self.processes[name]
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
