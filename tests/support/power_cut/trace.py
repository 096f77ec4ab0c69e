"""Run a program under strace, and read what it did to files and sockets, in order."""

import os
import re
import sqlite3
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tests.support.needs import program

# The calls that write, and which of their descriptors is written to.
_WRITES = {
    **dict.fromkeys(("write", "writev", "pwrite64", "pwritev", "pwritev2", "sendto", "sendmsg"), 0),
    **{"ftruncate": 0, "fallocate": 0, "sendfile": 0, "copy_file_range": 1, "splice": 1},
}
_ON_NAMES = {
    **dict.fromkeys(("open", "openat"), "open"),
    **dict.fromkeys(("mkdir", "mkdirat"), "create"),
    **dict.fromkeys(("link", "linkat"), "link"),
    **dict.fromkeys(("rename", "renameat", "renameat2"), "rename"),
    **dict.fromkeys(("unlink", "unlinkat", "rmdir"), "delete"),
}
_SYNCS = ("fsync", "fdatasync")
_LINE = re.compile(r"(\d+) +(?:<\.\.\. \w+ resumed>|(\w+)\()(.*)")
_DESCRIPTOR_OR_STRING = re.compile(r'([<"])([\\x0-9a-f]*)[>"]')
_FRAME_HEADER_BYTES, _PAGE_BYTES = 24, 4096


@dataclass(frozen=True)
class Event:
    """One effect of a system call. `at` and `began` are line numbers of the trace.

    `data` is a message that was sent, or for a commit the whole database as that commit leaves it.
    """

    kind: Literal["create", "write", "rename", "delete", "sync", "commit", "send"]
    thread: int
    at: int
    began: int
    path: str
    target: str | None = None
    data: bytes = b""


def run_traced(command, output, **options):
    calls = ",".join(f"?{name}" for name in (*_WRITES, *_ON_NAMES, *_SYNCS))
    strace = [program("strace"), "-f", "--seccomp-bpf", "-qq", "-y", "-xx", "-s", str(_PAGE_BYTES)]
    # A slow disk gives the other threads time to overtake a sync.
    slow = f"inject={','.join(_SYNCS)}:delay_enter=2ms"
    subprocess.run([*strace, "-e", calls, "-e", slow, "-o", output, *command], check=True, **options)


def read_events(output, databases):
    """The trace's events. `databases` gives each followed SQLite file's bytes from before the trace."""
    logs = {f"{path}-wal": _WriteAheadLog(image) for path, image in databases.items()}
    events = []
    for thread, name, arguments, began, ended in _successful_calls(output):
        found = [
            (mark, bytes.fromhex(text.replace("\\x", "")))
            for mark, text in _DESCRIPTOR_OR_STRING.findall(arguments)
        ]
        descriptors = [value.decode() for mark, value in found if mark == "<"]
        strings = [value for mark, value in found if mark == '"']
        if name in _SYNCS:
            events.append(Event("sync", thread, ended, began, descriptors[0]))
        elif name in _WRITES:
            path, data = descriptors[_WRITES[name]], b"".join(strings)
            if path.startswith("socket:") or path == os.devnull:
                events.append(Event("send", thread, began, began, path, data=data))
                continue
            events.append(Event("write", thread, ended, began, path))
            if path in logs and (image := logs[path].write(data)):
                events.append(Event("commit", thread, ended, began, path, data=image))
        else:
            folders = descriptors or [""] * len(strings)
            paths = [str(Path(folder, text.decode())) for folder, text in zip(folders, strings, strict=True)]
            for kind in _effects(_ON_NAMES[name], arguments):
                # Another thread can see a new name before strace prints the end of the call.
                at = began if kind == "create" else ended
                events.append(Event(kind, thread, at, began, *(paths if kind == "rename" else paths[-1:])))
    return sorted(events, key=lambda event: event.at)


def open_image(image):
    """A database in memory. Bytes 18 and 19 are set to say that it has no write-ahead log."""
    database = sqlite3.connect(":memory:")
    database.deserialize(image[:18] + b"\1\1" + image[20:])
    return database


def _effects(call, arguments):
    if call == "open":
        return [kind for flag, kind in (("O_CREAT", "create"), ("O_TRUNC", "write")) if flag in arguments]
    return ["create", "write"] if call == "link" else [call]


def _successful_calls(output):
    """strace prints a call in two halves if another thread makes one meanwhile."""
    unfinished = {}
    with output.open() as lines:
        for number, line in enumerate(lines):
            if not (match := _LINE.match(line)):
                continue
            thread, name, rest = match.groups()
            if rest.endswith(" <unfinished ...>"):
                unfinished[thread] = (name, rest, number)
                continue
            name, first_half, began = (name, "", number) if name else unfinished.pop(thread)
            arguments, _, result = (first_half + rest).rpartition(" = ")
            if result[:1].isdigit():
                yield int(thread), name, arguments, began, number


class _WriteAheadLog:
    """Rebuilds a database from its log. SQLite writes a frame's header and then its page."""

    def __init__(self, image):
        self._image, self._header, self._pages = bytearray(image), None, {}

    def write(self, data):
        """The database's bytes if this write completes a commit."""
        header, self._header = self._header, data if len(data) == _FRAME_HEADER_BYTES else None
        if not header:
            return None
        assert len(data) == _PAGE_BYTES
        page, pages_after_commit = struct.unpack_from(">II", header)
        self._pages[page] = data
        if not pages_after_commit:
            return None
        self._image = self._image.ljust(pages_after_commit * _PAGE_BYTES, b"\0")
        while self._pages:
            page, data = self._pages.popitem()
            self._image[(page - 1) * _PAGE_BYTES : page * _PAGE_BYTES] = data
        return bytes(self._image)
