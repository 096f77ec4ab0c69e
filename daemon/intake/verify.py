"""Verify stored files against the checksums that were taken when they were stored."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from daemon.catalogue import Catalogue
from daemon.catalogue.files import StoredFile, describe_damage, file_batches, files_at, record_checksums
from daemon.intake.header import read_header
from models.durable import sha256_if_readable
from models.errors import Unusable
from pipelines.records.inputs import RunInput

T = TypeVar("T")

_SERIES_NAMED = 5


class Damaged(Unusable):
    """Stored files are damaged or missing. The message names the series to resend.

    With no `files`, they have been replaced already.
    """

    def __init__(self, files: Sequence[StoredFile]) -> None:
        messages = list(dict.fromkeys(map(describe_damage, files)))
        more = ["`prostated status` lists the other series."] if messages[_SERIES_NAMED:] else []
        super().__init__(" ".join(messages[:_SERIES_NAMED] + more) or "Its files were replaced meanwhile.")
        self.files = files


def verify(catalogue: Catalogue, files: Iterable[StoredFile]) -> list[StoredFile]:
    """Read the files, record what is found, and return those that are damaged or missing."""
    found = {file: _checksum(catalogue.storage.root / file.path, file) for file in files}
    return record_checksums(catalogue.database, found)


def find_damaged(catalogue: Catalogue, paths: Iterable[Path]) -> list[StoredFile]:
    """Verify the stored files at these absolute paths."""
    return verify(catalogue, files_at(catalogue.database, set(map(catalogue.storage.relative, paths))))


def require_intact(catalogue: Catalogue, paths: Iterable[Path]) -> None:
    """Raise Damaged unless every file is what was stored, and is still the copy in use."""
    names = set(map(catalogue.storage.relative, paths))
    recorded = files_at(catalogue.database, names)
    # A resend repairs a damaged file under a new name, and leaves no checksum for the old one.
    if (damaged := verify(catalogue, recorded)) or names - {file.path for file in recorded}:
        raise Damaged(damaged)


def run_on_intact_files(catalogue: Catalogue, inputs: RunInput, run: Callable[[], T]) -> T:
    """Call `run`. Raise Damaged if a file of its inputs is damaged before or while it runs."""
    paths = [*inputs.files, *(path for prior in inputs.priors for path in prior.files)]
    require_intact(catalogue, paths)
    try:
        outcome = run()
    except Exception:
        require_intact(catalogue, paths)
        raise
    require_intact(catalogue, paths)
    return outcome


def add_missing_checksums(catalogue: Catalogue) -> None:
    """Give a checksum to each file that was stored before checksums were kept."""
    for batch in file_batches(catalogue.database, without_checksum=True):
        verify(catalogue, batch)


def _checksum(path: Path, file: StoredFile) -> str | None:
    """A file with no recorded checksum must at least be complete and hold the instance it is listed as."""
    sha256 = sha256_if_readable(path)
    if sha256 is None or file.sha256:
        return sha256
    try:
        header = read_header(path)
    except Unusable:
        return None
    return sha256 if header and header.uid == file.uid else None
