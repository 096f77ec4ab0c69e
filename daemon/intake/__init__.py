"""Store received files: on the disk first, then in the catalogue. Only then are they acknowledged."""

import hashlib
import logging
import shutil
import uuid
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from daemon.catalogue import Catalogue
from daemon.catalogue.receiving import (
    KEEPS_FILE,
    Header,
    ReceivedInstance,
    StoredCopies,
    Verdict,
    break_off_associations,
    end_association,
)
from daemon.intake.group_commit import GroupCommit
from daemon.intake.header import read_header
from daemon.intake.verdict import classify_instance
from models.durable import fsync_path, remove, sha256_of, write_direct

log = logging.getLogger(__name__)

# Every outcome may be answered with success.
Outcome = Literal["stored", "duplicate", "corrected", "conflict", "own", "ignored"]
_OUTCOMES: dict[Verdict, Outcome] = {
    Verdict.OWN: "own",
    Verdict.DUPLICATE: "duplicate",
    Verdict.CORRECTS: "corrected",
    Verdict.CONFLICT: "conflict",
    Verdict.KNOWN_CONFLICT: "conflict",
}


@dataclass(frozen=True)
class ImageInMemory:
    """The bytes of a Part 10 file that is not on the disk yet, and its header."""

    data: bytes
    header: Header


class Intake:
    """Stores received instances. Any number of threads and processes may use it at once."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.incoming = catalogue.storage.incoming
        self._commits = GroupCommit(catalogue)

    def begin(self, sender: str) -> "Arrival":
        """Start an association, or any other batch of files. Its studies wait until it is closed."""
        return Arrival(self, sender)

    def recover(self) -> None:
        """At the daemon's start, delete partial files and mark open associations as broken off."""
        for path in self.incoming.iterdir():
            remove(path)
        break_off_associations(self.catalogue.database)

    def commit(self, received: ReceivedInstance) -> StoredCopies | None:
        """Record an instance, or return its stored copies if they are not what its verdict was based on."""
        return self._commits.record(received)


class Arrival:
    """The files of one association. An exception that leaves its `with` block counts as breaking off."""

    def __init__(self, intake: Intake, sender: str) -> None:
        self._intake, self._sender, self._token = intake, sender, uuid.uuid4().hex
        self._holds_studies = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.close(released=error_type is None)

    def receive(
        self,
        source: Path | ImageInMemory,
        *,
        retrieved: bool = False,
        copy: bool = False,
        sha256: str | None = None,
        supersede: bool = False,
    ) -> Outcome:
        """Take a Part 10 file, which is moved unless `copy` is set. It is durable when this returns.

        `retrieved` marks what we asked for. `sha256` is the file's checksum, if the caller has it. With
        `supersede`, the file replaces a stored instance that it conflicts with. Raises Unusable for a file
        that cannot be identified, and OSError or TryLater when the disk or the catalogue fails.
        """
        if isinstance(source, ImageInMemory):
            header, sha256 = source.header, hashlib.sha256(source.data).hexdigest()
        elif found := read_header(source):
            header, sha256 = found, sha256 or sha256_of(source)
        else:
            if not copy:
                source.unlink()
            return "ignored"
        storage = self._intake.catalogue.storage
        name = f"{storage.new_name('instances')}.dcm"
        received = ReceivedInstance(header, name, sha256, self._sender, self._token, retrieved)
        file = storage.root / received.path
        _place(source, file, copy=copy)
        self._holds_studies = True
        # If a commit fails, whether it took effect is unknown, so the file is left for the sweep to judge.
        while (known := self._intake.commit(received)) is not None:
            verdict = classify_instance(header, file, known, storage.root, supersede=supersede)
            received = replace(received, known=known, verdict=verdict)
        if received.verdict not in KEEPS_FILE:
            file.unlink()
        if received.verdict == Verdict.CONFLICT:
            log.warning("Instance %s of study %s conflicts with a stored one.", header.uid, header.study_uid)
        return _OUTCOMES.get(received.verdict, "stored")

    def close(self, released: bool = True) -> None:
        """End the association. After one that broke off, its studies wait a while for the sender's retry."""
        if self._holds_studies:
            end_association(self._intake.catalogue.database, self._token, released=released)
        self._holds_studies = False


def _place(source: Path | ImageInMemory, file: Path, *, copy: bool) -> None:
    """Put an instance under its final name, and sync the file. Its folder is synced before the commit."""
    try:
        if isinstance(source, ImageInMemory):
            write_direct(file, source.data)
        else:
            if copy:
                shutil.copyfile(source, file)
            else:
                source.rename(file)
            file.chmod(0o600)
            fsync_path(file)
    except OSError:
        file.unlink(missing_ok=True)
        raise
