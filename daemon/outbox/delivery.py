"""Deliver the outbox to one peer. Each peer has its own thread, so one that is down delays no other."""

import logging

from daemon.catalogue import Catalogue
from daemon.catalogue.peer_queue import PeerQueue
from daemon.dicom.sender import send
from daemon.intake.verify import find_damaged

log = logging.getLogger(__name__)


class OutboxSender:
    """Sends one report at a time. An object that was sent but not recorded is resent with the same UIDs."""

    def __init__(self, catalogue: Catalogue, name: str) -> None:
        self._catalogue, self._name = catalogue, name
        self._queue = PeerQueue(catalogue, name)

    def deliver_next(self) -> bool:
        """Try the report that has waited longest; returns whether there was one to try."""
        root, settings = self._catalogue.storage.root, self._catalogue.settings
        due = self._queue.next_report()
        if not due:
            return False
        rows = self._queue.begin_attempt(due, find_damaged(self._catalogue, (root / row.path for row in due)))
        if not rows:
            return True
        checksums = {root / row.path: row.sha256 for row in rows}
        sent = send(settings.peers[self._name], list(checksums), settings, checksums)
        self._queue.end_attempt(rows, sent)
        problems = dict.fromkeys(each.reason for each in sent if each.outcome != "delivered")
        subject = f"Version {rows[0].version} of study {rows[0].study_uid}"
        if problems:
            log.warning("%s was not delivered to %s in full: %s", subject, self._name, " ".join(problems))
        else:
            log.info("%s was delivered to %s.", subject, self._name)
        return True
