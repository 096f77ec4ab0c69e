"""The hospital's systems and its administrator. Each repeats what it does until that is acknowledged."""

import shutil
import socket
import sqlite3
import time
from contextlib import ExitStack, closing
from functools import partial, wraps

from click.testing import CliRunner
from pydicom import dcmread

from daemon.cli import main

_PATIENCE_SECONDS = 400


class Stuck(Exception):
    """The daemon does not get on, although no fault lasts that long."""


def _journalled(action):
    """Record an action, to be repeated if a backup from before it is restored."""

    @wraps(action)
    def act(hospital, *arguments, **options):
        hospital.journal.append(partial(action, hospital, *arguments, **options))
        action(hospital, *arguments, **options)

    return act


class Hospital:
    """`refusals` counts the attempts that were not acknowledged, and `acknowledged` the instances that were.

    `spoiled` maps each stored file that a fault has damaged to the data set that it held.
    """

    def __init__(self, site, model):
        self._site, self._model = site, model
        self.journal, self.spoiled, self.backup = [], {}, None
        self.refusals = self.acknowledged = 0
        self.is_pushing = False

    @_journalled
    def push(self, paths):
        left = list(paths)

        def attempt():
            self.is_pushing = True
            results = self._site.pacs.push(left, port=self._site.port)
            self.is_pushing = False
            refused = [one for one in results if one.outcome != "delivered"]
            self.acknowledged += len(left) - len(refused)
            left[:] = [one.path for one in refused]
            return refused[0].reason if refused else None

        self._insist(attempt)

    @_journalled
    def send_hl7(self, message):
        def attempt():
            with socket.create_connection(("127.0.0.1", self._site.laboratory_port), timeout=120) as channel:
                channel.sendall(b"\x0b" + message.encode() + b"\x1c\r")
                answer = b""
                while b"\x1c" not in answer and (more := channel.recv(4096)):
                    answer += more
            if b"MSA|AE" in answer:
                raise Stuck(f"A sound message was refused for good: {answer}")
            return None if b"MSA|AA" in answer else f"HL7: {answer[-70:]}"

        self._insist(attempt)

    @_journalled
    def drop(self, table):
        """Put a table into the watched folder. It is acknowledged by being moved to `imported`."""
        folder = self._site.drop_folder
        before = set(folder.glob(f"imported/*{table.name}"))
        self._wait(folder.exists, "The clinical folder was not made.")
        shutil.copy(table, folder)
        self._wait(lambda: set(folder.glob(f"*ed/*{table.name}")) - before, "A dropped table was not read.")
        if rejected := list(folder.glob("rejected/*.log")):
            raise Stuck(f"A sound table was rejected: {rejected[0].read_text()}")

    @_journalled
    def order(self, *words, or_says=()):
        """Run a command that changes what the daemon knows."""
        self.command(*words, or_says=or_says)

    def command(self, *words, or_says=(), before=lambda: None):
        """Run a command until it succeeds, or prints one of `or_says`."""

        def attempt():
            before()
            result = CliRunner().invoke(main, [*map(str, words), "--config", str(self._site.daemon.config)])
            if result.exit_code and not any(text in result.output for text in or_says):
                return f"{words[0]}: {result.output.strip()[-200:] or repr(result.exception)}"
            return None

        self._insist(attempt)

    def back_up(self):
        folder = self._model.new_path("-backup")
        clear = partial(shutil.rmtree, folder, ignore_errors=True)
        self.command("backup", folder, or_says=["The rest can be restored"], before=clear)
        if self.backup:
            shutil.rmtree(self.backup)
        self.backup, self.journal = folder, []

    def restore(self):
        """Restore the last backup, and do what the manual says to do afterwards."""
        with closing(sqlite3.connect(self.backup / "catalogue.sqlite")) as backup:
            older = {uid for (uid,) in backup.execute("SELECT uid FROM objects")}
        with ExitStack() as no_faults:
            for _, lock in sorted(self._site.parts.items()):
                no_faults.enter_context(lock)
            delete_newer = partial(self._site.pacs.delete, lambda one: one.SOPInstanceUID not in older)
            self._site.restore(self.backup, before_start=delete_newer)
        for action in self.journal:
            action()

    def tidy(self):
        """The administrator's round: repair damaged series, resend refused objects, delete withdrawn ones."""
        self.command("verify", or_says=["damaged or missing"])
        named = {one.series_uid for one in self._site.ask(lambda status: status.damaged()) or ()}
        # Only what a fault damaged is sent again, so that a file that the daemon itself lost stays lost.
        paths = (path for study in self._model.present_studies for path in study.sent) if named else ()
        headers = {path: dcmread(path, stop_before_pixels=True) for path in paths}
        damaged = {one.SOPInstanceUID for one in list(self.spoiled.values())}
        if repairs := [
            path
            for path, header in headers.items()
            if header.SOPInstanceUID in damaged and header.SeriesInstanceUID in named
        ]:
            self.push(repairs)
        self.command("resend", "--failed")
        removals = self._site.ask(lambda status: status.removals()) or ()
        self._site.pacs.delete(lambda one: one.SOPInstanceUID in {listed.uid for listed in removals})

    def _insist(self, attempt):
        """Repeat an attempt, which returns None or the reason why it failed."""
        deadline, reason = time.monotonic() + _PATIENCE_SECONDS, None
        while time.monotonic() < deadline:
            last = reason
            try:
                reason = attempt()
            except OSError as error:
                reason = repr(error)
            if reason is None:
                return
            self.refusals += 1
            if reason != last:
                self._site.note(f"not acknowledged: {reason}")
            time.sleep(0.3)
        raise Stuck(f"The hospital gave up: {reason}")

    def _wait(self, condition, complaint):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise Stuck(complaint)
            time.sleep(0.1)
