"""A Debian root booted with systemd-nspawn. Its only network is its own loopback."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.needs import program
from tests.support.orthanc import wait_for

_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "LANG": "C.UTF-8"}


class Container:
    """Root's shell in the container. `profile` runs before each script."""

    def __init__(self, init_pid):
        self._enter = [program("nsenter"), "--all", "--target", str(init_pid)]
        self.files = Path(f"/proc/{init_pid}/root")
        self.profile = ""

    def run(self, script, *, expect=0, input=""):
        """The script's output and errors. With `expect=None`, any exit status will do."""
        done = subprocess.run(
            [*self._enter, "bash", "-eo", "pipefail", "-O", "expand_aliases", "-c", self.profile + script],
            env=_ENVIRONMENT,
            input=input,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert expect in (None, done.returncode), f"{script}\nexited with {done.returncode}:\n{done.stdout}"
        return done.stdout.strip()

    def write(self, path, text):
        self.run(f"mkdir -p {Path(path).parent}; cat > {path}", input=text)


class Unit:
    """One unit in the container. Its journal is read from the moment that this object was made."""

    def __init__(self, container, name):
        self._container, self.name = container, name
        self._since = time.time()

    def __getitem__(self, key):
        return self._container.run(f"systemctl show --value --property {key} {self.name}")

    def journal(self, options=""):
        read = f"journalctl --unit {self.name} --since @{self._since:.3f} --output cat {options}"
        return self._container.run(f"journalctl --sync; {read}")

    def processes(self):
        """The command line of each of the unit's processes, by process ID."""
        rows = (
            line.split(None, 2) for line in self._container.run("ps -eww -o pid,unit:80,args").split("\n")
        )
        return {int(pid): command for pid, unit, command in rows if unit == self.name}

    def wait_for(self, condition, seconds=600):
        """The condition's first true value. A failure shows the journal."""
        try:
            return wait_for(condition, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.journal()}") from None

    def wait_for_line(self, text, seconds=600):
        self.wait_for(lambda: text in self.journal(), seconds)


@contextmanager
def booted(root, binds):
    """Boot a throwaway copy of `root`. `binds` maps paths in it to this machine's, which are read-only."""
    command = [
        program("systemd-nspawn"),
        f"--directory={root}",
        "--ephemeral",
        "--boot",
        "--private-network",
        "--register=no",
        "--link-journal=no",
        "--console=pipe",
        # Where systemd does not run the machine itself, nothing could make a scope for the container.
        *([] if Path("/run/systemd/system").is_dir() else ["--keep-unit"]),
        *(f"--bind-ro={source}:{target}" for target, source in binds.items()),
    ]
    environment = {**os.environ, "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"}
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment) as nspawn:

        def init():
            assert nspawn.poll() is None, "systemd-nspawn could not boot the root."
            return next(
                (one for one in psutil.Process(nspawn.pid).children() if one.name() == "systemd"), None
            )

        try:
            container = Container(wait_for(init, 300).pid)
            wait_for(lambda: container.run("systemctl is-system-running", expect=None) == "running")
            yield container
        finally:
            nspawn.terminate()
