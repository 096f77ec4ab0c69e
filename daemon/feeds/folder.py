"""The watched folder. A table dropped there moves to `imported` or `rejected`, with a note beside it."""

import datetime
import logging
from pathlib import Path

from daemon.catalogue import Catalogue
from daemon.feeds.tables import import_table
from models.durable import fsync_path, move, write_file
from models.errors import Unusable

log = logging.getLogger(__name__)

SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"}


class WatchedFolder:
    """Call `look` every few seconds. File names stay out of the log, since they may name a patient."""

    def __init__(self, catalogue: Catalogue, folder: Path) -> None:
        self._catalogue, self._folder = catalogue, folder
        # A table is moved here first, so that a newer one of the same name is never filed away unread.
        self._reading = folder / ".reading"
        self._seen: dict[Path, tuple[int, int]] = {}
        try:
            self._reading.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Unusable(f"clinical.folder {folder} cannot be written to: {error.strerror}.") from error

    def look(self) -> None:
        """Import the tables that have not changed since the last look, oldest first."""
        found = {
            path: (stat.st_mtime_ns, stat.st_size) for path in self._tables() if (stat := path.stat()).st_size
        }
        settled = [
            path for path in sorted(found, key=found.__getitem__) if self._seen.get(path) == found[path]
        ]
        self._seen = found
        for path in settled:
            stamp = f"{datetime.datetime.now():%Y%m%d-%H%M%S-%f}"
            # Unless it is synced, a power cut could leave a part of the table, to be read as the whole.
            move(path, self._reading / f"{stamp} {path.name[-100:]}")
        for path in sorted(self._reading.iterdir()):
            self._import(path)

    def _tables(self) -> list[Path]:
        # Office programs keep lock files that start with ~$ or a dot.
        visible = (path for path in self._folder.iterdir() if not path.name.startswith((".", "~")))
        return [path for path in visible if path.suffix.lower() in SUFFIXES and path.is_file()]

    def _import(self, path: Path) -> None:
        try:
            told, verdict = import_table(self._catalogue, path, actor="watched folder"), "imported"
            log.info("A clinical table was imported. %s", told[0])
        except Unusable as error:
            told, verdict = [str(error), "Nothing of this table was stored."], "rejected"
            log.warning(
                "A clinical table was rejected; the cause is beside it in %s.", self._folder / verdict
            )
        filed = self._folder / verdict / path.name
        filed.parent.mkdir(exist_ok=True)
        fsync_path(self._folder)
        write_file(filed.with_name(f"{path.name}.log"), "\n".join([*told, ""]).encode())
        # A table that came back after a power cut would undo later corrections and erasures.
        move(path, filed)
