"""Record the instances of all waiting senders in one transaction, so that they share one disk flush."""

import threading
from dataclasses import dataclass

from daemon.catalogue import Catalogue
from daemon.catalogue.receiving import ReceivedInstance, StoredCopies, record_instance


@dataclass(eq=False)
class _Waiting:
    received: ReceivedInstance
    answer: StoredCopies | None = None
    error: BaseException | None = None
    done: bool = False


class GroupCommit:
    """The first thread to find no commit under way commits for all that wait."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._changed = threading.Condition()
        self._queue: list[_Waiting] = []
        self._committing = False

    def record(self, received: ReceivedInstance) -> StoredCopies | None:
        """Run `record_instance`, and return its answer once the transaction is on the disk."""
        own = _Waiting(received)
        if group := self._join(own):
            try:
                self._commit(group)
            finally:
                self._finish(group)
        if own.error:
            raise own.error
        return own.answer

    def _join(self, own: _Waiting) -> list[_Waiting]:
        """Wait for a turn. Returns the group to commit, which is empty if another thread has done that."""
        with self._changed:
            self._queue.append(own)
            self._changed.wait_for(lambda: own.done or not self._committing)
            if own.done:
                return []
            group, self._queue, self._committing = self._queue, [], True
            return group

    def _finish(self, group: list[_Waiting]) -> None:
        with self._changed:
            for waiting in group:
                waiting.done = True
            self._committing = False
            self._changed.notify_all()

    def _commit(self, group: list[_Waiting]) -> None:
        """An instance that cannot be recorded fails alone, and the transaction is made again without it.

        A failed COMMIT fails them all. It may have taken effect, so it is never repeated.
        """
        while group:
            to_blame = group
            try:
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
