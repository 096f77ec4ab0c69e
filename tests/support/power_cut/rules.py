"""Replay a trace on the model of a disk, and list every moment at which a power cut would do harm."""

import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import cache

from tests.support.power_cut.disk import Disk, folder_of, is_within
from tests.support.power_cut.trace import open_image

#: A command's exit status of 0, as the scenario writes it to /dev/null.
EXIT = b"exit 0: "
# Locks, SQLite's own logs, files in transit, and caches, whose files carry a checksum.
_EXPENDABLE = re.compile(r"(\.lock|\.queue|-shm|-journal)$|/(incoming|cache)(/|$)")


@dataclass(frozen=True)
class Promise:
    """A message that holds all of `marks` tells its reader that `query` gives `rows`, whatever happens.

    Promises with the same marks belong to successive messages. A rename's message is the new path and a NUL.
    """

    what: str
    marks: tuple[bytes, ...]
    query: str
    rows: frozenset


@dataclass(frozen=True)
class _Commit:
    at: int
    image: bytes
    files: frozenset
    trash: frozenset


class Replay:
    """`catalogues` gives each storage's catalogue from before the trace. Promises concern the first one."""

    def __init__(self, folder, existing, catalogues, promises):
        self._folder, self._disk, self._promises = folder, Disk(existing), list(promises)
        # What a power cut could leave of each catalogue: the last synced commit, or any later one.
        self._possible = {
            folder_of(path): [_Commit(-1, image, *_references(folder_of(path), image))]
            for path, image in catalogues.items()
        }
        # The files that each of a catalogue's paths stood for when it was committed. A bundle has several.
        self._files_of = {}
        self.faults, self.checked = [], Counter()

    def run(self, events):
        for event in events:
            if event.kind == "send":
                self._check_message(event.data, event.thread)
            elif any(is_within(path or "", self._folder) for path in (event.path, event.target)):
                self._check(event)
                self._disk.apply(event)
                if event.kind == "sync":
                    self._settle_commits(event)
        self._check_nothing_unsynced("the daemon's end")
        self.faults += [f"{promise.what} is not in the trace" for promise in self._promises]
        return self

    def _check(self, event):
        if event.kind == "commit":
            self._check_commit(event)
        elif event.kind in ("write", "rename", "delete") and not event.path.endswith("-wal"):
            self._check_unused(event)
        if event.kind == "rename":
            self._check_rename(event)
            self._check_message(event.target.encode() + b"\0", event.thread)
        if (event.target or event.path).endswith("/backup.json") and event.kind in ("create", "rename"):
            held = set(self._disk.within(folder_of(event.target or event.path))) - {event.path}
            self._require_kept("backup", "backup.json marks the backup as whole", held)

    def _check_commit(self, event):
        """A commit can reach the disk as soon as it is written, so all that it relies on comes first."""
        root = folder_of(event.path)
        before, commit = (
            self._possible[root][-1],
            _Commit(event.at, event.data, *_references(root, event.data)),
        )
        for path in commit.files - before.files:
            self._files_of[path] = self._disk.within(path) or [path]
            self._require_kept("reference", "a commit refers to it", self._files_of[path])
        for _, path in before.trash - commit.trash:
            self.checked["erasure"] += 1
            # A run may have made the patient's cache anew.
            if not (self._disk.keeps_deleted(path) or ("/cache/" in path and path in self._disk.existing)):
                self.faults.append(f"{path} can come back after the trash has forgotten it")
        self._possible[root].append(commit)

    def _settle_commits(self, sync):
        for root, commits in self._possible.items():
            log = f"{root}/catalogue.sqlite-wal"
            if sync.path == log and self._disk.keeps_name(log):
                synced = [number for number, commit in enumerate(commits) if commit.at < sync.began]
                # A sync that began later may have ended first, and settled them all.
                del commits[: max(synced, default=0)]

    def _check_unused(self, event):
        self.checked["deletion"] += event.kind == "delete"
        if self._is_in_use(event.path):
            self.faults.append(f"{event.path}: a {event.kind} comes before the commit that lets go of it")

    def _check_rename(self, event):
        """A file that is read without a checksum must never be found in part."""
        if self._is_in_use(event.target) or "/.reading/" in event.target:
            self.checked["replacement"] += 1
            if event.path in self._disk.unsynced_content:
                self.faults.append(f"{event.target} gets its name before its content is synced")

    def _is_in_use(self, path):
        return any(
            name in commit.files and path in self._files_of.get(name, [name])
            for commits in self._possible.values()
            for commit in commits
            for name in (path, folder_of(path), folder_of(folder_of(path)))
        )

    def _check_message(self, message, thread):
        if message.startswith(EXIT):
            self._check_nothing_unsynced(message.decode(), thread)
        elif promise := next((p for p in self._promises if all(m in message for m in p.marks)), None):
            self._promises.remove(promise)
            self.checked[promise.what] += 1
            safe = next(iter(self._possible.values()))[0]
            if not promise.rows <= _rows(safe.image, promise.query):
                self.faults.append(f"{promise.what} comes before its commit is synced: {promise.query}")

    def _check_nothing_unsynced(self, moment, thread=None):
        """Within a storage, a file that comes back is the trash's business, or else the sweep's."""
        self.checked["exit"] += 1
        disk = self._disk
        names = {
            path: change
            for path, change in disk.unsynced_names.items()
            if not path.endswith("-wal")
            and (path in disk.existing or not any(is_within(path, root) for root in self._possible))
        }
        # While its log exists, SQLite may leave the database's own file unsynced.
        content = {
            path: one for path, one in disk.unsynced_content.items() if f"{path}-wal" not in disk.existing
        }
        for path, change in (*names.items(), *content.items()):
            if thread in (None, change.thread) and not _EXPENDABLE.search(path):
                self.faults.append(f"{path} is not synced at {moment}")

    def _require_kept(self, kind, reason, paths):
        for path in paths:
            self.checked[kind] += 1
            if not (self._disk.keeps(path) or _EXPENDABLE.search(path)):
                self.faults.append(f"{path} is not synced when {reason}")


@cache
def _references(root, image):
    """The paths that a catalogue refers to, and the rows of its trash."""
    queries = [
        f"SELECT path FROM {table} WHERE path NOT NULL" for table in ("instances", "objects", "bundles")
    ]
    queries.append("SELECT 'storage-id' FROM marks WHERE name = 'storage'")
    files = frozenset(f"{root}/{path}" for (path,) in _rows(image, " UNION ".join(queries)))
    return files, frozenset(
        (row, f"{root}/{path}") for row, path in _rows(image, "SELECT id, path FROM trash")
    )


@cache
def _rows(image, query):
    if not image:
        return frozenset()
    with closing(open_image(image)) as database:
        return frozenset(database.execute(query))
