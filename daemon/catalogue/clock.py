"""End the waits that were set by a clock that has since been put back."""

import datetime
import math
import time

from sqlalchemy import Column, ColumnElement, Connection, update

from daemon.catalogue.database import Database
from daemon.catalogue.requests import shorten_requests
from daemon.catalogue.schema import arrivals, marks, outages, outbox, pending_features, searches, studies
from daemon.catalogue.states import Delivery, State

_LEAST_STEP_SECONDS = 2


class ClockWatch:
    """Notices that the wall clock has been put back, by comparing it with the monotonic clock."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # The clock may have been put back while the daemon was stopped, so the first look counts as a step.
        self._greatest_lead = math.inf

    def look(self) -> None:
        if (lead := _lead()) > self._greatest_lead - _LEAST_STEP_SECONDS:
            self._greatest_lead = max(self._greatest_lead, lead)
            return
        with self._database.write() as db:
            lead = _lead()
            _end_waits(db, time.time())
        self._greatest_lead = lead


def _lead() -> float:
    return time.time() - time.monotonic()


def _end_waits(db: Connection, now: float) -> None:
    """Bring every time that work waits for back to now. The scheduler sets again those that still hold."""

    def bring_back(column: Column[float], *only: ColumnElement[bool]) -> None:
        db.execute(update(column.table).where(column > now, *only).values({column.name: now}))

    bring_back(studies.c.last_image_at, studies.c.last_arrival_at > now)
    bring_back(studies.c.last_arrival_at)
    bring_back(studies.c.due_at)
    is_waiting = studies.c.state == State.WAITING
    bring_back(studies.c.retry_at, is_waiting)
    # The wait for priors begins again, or a restart would cut it short.
    db.execute(
        update(studies).where(is_waiting, studies.c.priors_deadline > now).values(priors_deadline=None)
    )
    for column in (arrivals.c.broken_at, searches.c.next_at, pending_features.c.due_at, outages.c.retry_at):
        bring_back(column)
    for column in (outbox.c.queued_at, outbox.c.retry_at):
        bring_back(column, outbox.c.state == Delivery.PENDING)
    shorten_requests(db, now)
    # The sweep skips the folders of the days before this mark.
    today = datetime.datetime.fromtimestamp(now, datetime.UTC).date().isoformat()
    db.execute(update(marks).where(marks.c.name == "swept", marks.c.value > today).values(value=""))
