"""A real daemon in a process of its own.

with StandInPacs(tmp_path / "pacs") as pacs, Daemon(tmp_path / "site", peers={"pacs": pacs.peer}) as daemon:
    pacs.push(files, port=daemon.port)
    daemon.wait_until_idle()
    daemon.command("status", "A123")
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from click.testing import CliRunner
from pydantic_core import to_jsonable_python

from daemon.catalogue import Catalogue
from daemon.cli import main
from daemon.settings import load_settings
from tests.support.orthanc import free_port, wait_for

REPOSITORY = Path(__file__).parents[2]
SERVE = ("daemon", "serve", "--config")
# With no waits worth the name, and room for a disk that is nearly full.
QUICK = {
    "listener": {"min_free_mb": 0},
    "storage": {"path": "data"},
    "schedule": {"quiet_seconds": 0.2},
    "workers": {"retry_seconds": 0},
    "delivery": {"retry_seconds": 0.1, "longest_retry_seconds": 0.5},
}


def write_settings(path, **tables):
    """A settings file of these tables, which may hold records, laid over QUICK."""
    given = to_jsonable_python(tables, exclude_none=True)
    merged = {name: {**QUICK.get(name, {}), **given.get(name, {})} for name in QUICK | given}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{name} = {_toml(table)}\n" for name, table in merged.items()))
    return path


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


class Daemon:
    """`prostated serve` on settings made of `tables`. `module` follows `python -m`."""

    def __init__(self, folder, *, port=None, module=SERVE, environment=None, **tables):
        self.folder, self.port = Path(folder), port or free_port()
        self.module, self.environment = module, environment or {}
        tables["listener"] = {"port": self.port, **tables.get("listener", {})}
        self.config = write_settings(self.folder / "config.toml", **tables)
        self.settings = load_settings(self.config)
        self.catalogue = Catalogue.open(self.settings)
        self.process = None
        self._log = self.folder / "daemon.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.catalogue.close()

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def start(self, *, wait=True):
        starts = self.log.count("Ready.")
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", *self.module, self.config],
                cwd=REPOSITORY,
                stdout=log,
                stderr=log,
                env={**os.environ, **self.environment},
                start_new_session=True,
            )
        try:
            if wait:
                self.wait_for(lambda: self.log.count("Ready.") > starts)
        except BaseException:
            self.kill()
            raise

    def stop(self):
        """SIGTERM; returns the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """kill -9 of the daemon and its workers."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def wait_for(self, condition, seconds=400):
        """The condition's first true value. A daemon that exits meanwhile fails the test with its log."""

        def met():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_for(met, seconds)

    def wait_until_idle(self):
        """Until no study is waiting or running, and no delivery is pending."""
        status = self.catalogue.status
        self.wait_for(lambda: not (status.outstanding() or any(p.pending for p in status.summary().peers)))

    def command(self, *arguments, expect=0):
        """The output of a command run on this daemon's settings."""
        return run_command(self.config, *arguments, expect=expect)


def workers_of(process):
    """The worker processes of a daemon's process, or of a Dask worker's."""
    found = []
    for child in psutil.Process(process.pid).children():
        with suppress(psutil.NoSuchProcess):
            found += [child] if "--multiprocessing-fork" in child.cmdline() else []
    return found


def run_command(config, *arguments, expect=0, input=None):
    words = [*map(str, arguments), "--config", str(config)]
    result = CliRunner().invoke(main, words, input=input, catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result.output
