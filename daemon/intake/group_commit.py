"""Record the instances of all waiting senders in one transaction, so that they share its disk flushes."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue

from daemon.catalogue import Catalogue
from daemon.catalogue.receiving import ReceivedInstance, StoredCopies, record_instance
from models.durable import fsync_path


@dataclass(eq=False)
class _Waiting:
    received: ReceivedInstance
    folder: Path
    answer: StoredCopies | None = None
    error: BaseException | None = None
    # Gets True when it is this thread's turn to commit, or False when another thread has done that.
    leads: SimpleQueue[bool] = field(default_factory=SimpleQueue)


class GroupCommit:
    """The thread at the head of the queue commits for all that are in it, and then wakes the next head."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._lock = threading.Lock()
        self._queue: list[_Waiting] = []

    def record(self, received: ReceivedInstance) -> StoredCopies | None:
        """Run `record_instance` for a synced file. Its name and its row are on the disk when this returns."""
        own = _Waiting(received, (self._catalogue.storage.root / received.path).parent)
        with self._lock:
            self._queue.append(own)
            is_head = len(self._queue) == 1
        if is_head or own.leads.get():
            self._lead()
        if own.error:
            raise own.error
        return own.answer

    def _lead(self) -> None:
        group = self._queue.copy()
        self._commit(group)
        with self._lock:
            del self._queue[: len(group)]
            if self._queue:
                self._queue[0].leads.put(True)
        for waiting in group[1:]:
            waiting.leads.put(False)

    def _commit(self, group: list[_Waiting]) -> None:
        """An instance that cannot be recorded fails alone, and the transaction is made again without it.

        A failed COMMIT fails them all. It may have taken effect, so it is never repeated.
        """
        while group:
            to_blame = group
            try:
                for folder in {waiting.folder for waiting in group}:
                    fsync_path(folder)
                with self._catalogue.database.write() as db:
                    for waiting in group:
                        to_blame = [waiting]
                        waiting.answer = record_instance(db, waiting.received, self._catalogue)
                    to_blame = group
                return
            except BaseException as error:
                for waiting in to_blame:
                    waiting.error = error
                group = [waiting for waiting in group if waiting not in to_blame]
