"""The storage folder. Names in it are dates, random or digests: nothing that a sender chose."""

import datetime
import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from models.durable import make_folder
from models.errors import Unusable


class Storage:
    """The folder of instances, reports, bundles and caches. Only the service's user may read it."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.incoming = self.root / "incoming"
        self._synced_days: set[str] = set()

    def prepare(self) -> None:
        """Create the folder, or check that this user may work in it."""
        try:
            make_folder(self.root)
            found = self.root.stat()
            # What another user wrote here, root above all, the daemon could neither read nor delete.
            if found.st_uid != os.geteuid():
                raise Unusable(
                    f"{self.root} belongs to user {found.st_uid}. Run this command as that user "
                    "(sudo -u), or change the folder's owner."
                )
            if found.st_mode & 0o077:
                self.root.chmod(0o700)
            make_folder(self.incoming)
        except OSError as error:
            raise Unusable(f"storage.path {self.root} cannot be used: {error.strerror}.") from error

    def new_name(self, kind: str) -> str:
        """An unused relative path in today's folder of `instances`, `reports` or `bundles`."""
        day = f"{kind}/{datetime.datetime.now(datetime.UTC).date()}"
        if not (day in self._synced_days and (self.root / day).is_dir()):
            make_folder(self.root / kind)
            make_folder(self.root / day)
            self._synced_days.add(day)
        return f"{day}/{uuid.uuid4().hex}"

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def cache_name(self, patient_id: str, study_uid: str = "") -> str:
        """The relative path of a patient's cache; a study with no patient ID has its own."""
        digest = hashlib.sha256((patient_id or study_uid).encode()).hexdigest()
        return f"cache/{digest[:2]}/{digest[2:32]}"

    def lock(self, name: str) -> FileLock:
        return FileLock(self.root / f"{name}.lock", mode=0o600, thread_local=False)

    @contextmanager
    def as_only_daemon(self) -> Iterator[None]:
        """Lock the storage against a second daemon until the block or the process ends."""
        lock = self.lock("daemon")
        try:
            # A moment's patience, because `daemon_running` takes the lock to test it.
            lock.acquire(timeout=1)
        except Timeout:
            raise Unusable(f"Another daemon is running on {self.root}. Stop it first.") from None
        try:
            yield
        finally:
            lock.release()

    def daemon_running(self) -> bool:
        try:
            with self.lock("daemon").acquire(timeout=0.1):
                return False
        except Timeout:
            return True
