"""One peer's part of the outbox: what to send next, and how each attempt ended."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from daemon.catalogue import Catalogue
from daemon.catalogue.audit import add_audit_entry
from daemon.catalogue.files import StoredFile, remake_object
from daemon.catalogue.records import load
from daemon.catalogue.schema import objects, outages, outbox, reports, studies
from daemon.catalogue.states import Delivery, back_off, increment

# Tries before an object can be given up, so that a daemon that was itself off for days still has a go.
_LEAST_ATTEMPTS = 3


@dataclass(frozen=True)
class QueuedObject:
    """An object that waits for one peer. `id` is its row in the outbox."""

    id: int
    kind: str
    uid: str
    path: str
    sha256: str | None
    version: int
    study_uid: str
    attempts: int
    queued_at: float
    delivered_at: float | None


class Attempt(Protocol):
    """The end of one attempt to send an object. `outcome` is delivered, retry or refused."""

    @property
    def outcome(self) -> str: ...
    @property
    def reason(self) -> str: ...


class PeerQueue:
    """The reports that wait for one peer, taken one at a time."""

    def __init__(self, catalogue: Catalogue, name: str) -> None:
        self._database, self._name, self._settings = catalogue.database, name, catalogue.settings.delivery
        self._pending = (outbox.c.state == Delivery.PENDING, outbox.c.peer == name)

    def next_report(self) -> list[QueuedObject]:
        """The pending objects of the report that has waited longest; none while the peer is backed off."""
        with self._database.read() as db:
            return self._next(db)

    def begin_attempt(self, due: Sequence[QueuedObject], damaged: Sequence[StoredFile]) -> list[QueuedObject]:
        """Count an attempt and return the objects to send; none if they changed or a file is damaged."""
        with self._database.write() as db:
            rows = self._next(db)
            if {row.id for row in rows} != {row.id for row in due}:
                return []
            if damaged:
                self._hold_back(db, rows, damaged)
                return []
            # Counted first: from here on the peer may hold the objects, whatever becomes of us.
            these = outbox.c.id.in_([row.id for row in rows])
            db.execute(update(outbox).where(these).values(attempts=outbox.c.attempts + 1))
        return rows

    def end_attempt(self, rows: Sequence[QueuedObject], sent: Sequence[Attempt]) -> None:
        with self._database.write() as db:
            for row, outcome in zip(rows, sent, strict=True):
                self._record(db, row, outcome)
            self._note_outage(db, sent)

    def _next(self, db: Connection) -> list[QueuedObject]:
        now = time.time()
        first = select(outbox.c.object_id).where(*self._pending, outbox.c.retry_at <= now)
        object_id = db.scalar(first.order_by(outbox.c.retry_at).limit(1))
        held_off = select(outages.c.peer).where(outages.c.peer == self._name, outages.c.retry_at > now)
        if object_id is None or db.scalar(held_off):
            return []
        report_id = db.scalar(select(objects.c.report_id).where(objects.c.id == object_id))
        rows = db.execute(
            select(outbox, objects.c.kind, objects.c.uid, objects.c.path, objects.c.sha256)
            .add_columns(reports.c.version, studies.c.uid.label("study_uid"))
            .select_from(objects.join(outbox).join(reports).join(studies))
            .where(objects.c.report_id == report_id)
        )
        # The SR goes last, so that what it refers to is there when a reader opens it.
        ours = (row for row in rows if (row.state, row.peer) == (Delivery.PENDING, self._name))
        return sorted(load(QueuedObject, ours), key=lambda row: (row.kind == "sr", row.id))

    def _hold_back(self, db: Connection, rows: Sequence[QueuedObject], damaged: Sequence[StoredFile]) -> None:
        """Send no part of a report that has a damaged file, and have it made again."""
        reason = "A file of this version was damaged in the storage, so a new version replaces it."
        _fail(db, reason, outbox.c.id.in_([row.id for row in rows if row.kind != "rejection"]))
        for file in damaged:
            remake_object(db, file)

    def _record(self, db: Connection, row: QueuedObject, sent: Attempt) -> None:
        now, this, attempts = time.time(), update(outbox).where(outbox.c.id == row.id), row.attempts + 1
        if sent.outcome == "delivered":
            db.execute(
                this, {"state": Delivery.DELIVERED, "reason": "", "delivered_at": row.delivered_at or now}
            )
            increment(db, "objects delivered")
            detail = f"{row.kind} {row.uid} of version {row.version}, to {self._name}."
            add_audit_entry(db, "sent", detail, study_uid=row.study_uid, actor="outbox")
            return
        # It may have been cancelled while it was being sent.
        this, hours = this.where(*self._pending), self._settings.give_up_hours
        if sent.outcome == "retry" and (now - row.queued_at < hours * 3600 or attempts < _LEAST_ATTEMPTS):
            db.execute(this, {"reason": sent.reason, "retry_at": now + self._wait(attempts)})
            return
        given_up = "" if sent.outcome == "refused" else f"Given up after {hours:g} hours. "
        _fail(db, given_up + sent.reason, outbox.c.id == row.id, *self._pending)

    def _note_outage(self, db: Connection, sent: Sequence[Attempt]) -> None:
        """Back off from a peer if every object must be retried. Any other answer ends its outage."""
        ours, now = outages.c.peer == self._name, time.time()
        before = db.execute(select(outages).where(ours)).first()
        db.execute(delete(outages).where(ours))
        if all(each.outcome == "retry" for each in sent):
            failures = before.failures + 1 if before else 1
            outage = {"since": before.since if before else now, "retry_at": now + self._wait(failures)}
            db.execute(
                insert(outages).values(peer=self._name, failures=failures, reason=sent[0].reason, **outage)
            )

    def _wait(self, failures: int) -> float:
        return back_off(self._settings.retry_seconds, self._settings.longest_retry_seconds, failures)


def reset_retries(catalogue: Catalogue) -> None:
    """At the daemon's start: try every peer at once, and fail what is queued for one no longer listed."""
    pending = update(outbox).where(outbox.c.state == Delivery.PENDING)
    with catalogue.database.write() as db:
        reason = "The settings no longer send results to this peer."
        unlisted = outbox.c.peer.not_in(catalogue.settings.receivers)
        db.execute(pending.where(unlisted), {"state": Delivery.FAILED, "reason": reason})
        db.execute(pending.values(retry_at=outbox.c.queued_at))
        db.execute(update(outages).values(retry_at=0))


def retry_now(catalogue: Catalogue, peer: str) -> None:
    """End the back-off from a peer that answers again. Its outage lasts until it has taken an object."""
    pending = update(outbox).where(outbox.c.state == Delivery.PENDING, outbox.c.peer == peer)
    with catalogue.database.write() as db:
        db.execute(pending.values(retry_at=outbox.c.queued_at))
        db.execute(update(outages).where(outages.c.peer == peer).values(retry_at=time.time()))


def _fail(db: Connection, reason: str, *which: ColumnElement[bool]) -> None:
    failed = db.execute(update(outbox).where(*which).values(state=Delivery.FAILED, reason=reason))
    increment(db, "deliveries failed", failed.rowcount)
