"""Record our retrievals from a PACS. A retrieved study gets no report unless it is later pushed."""

import time
from collections.abc import Iterable
from typing import Literal

from sqlalchemy import Connection, select, update

from daemon.catalogue.database import Database, upsert
from daemon.catalogue.schema import requests

_OPEN_SECONDS = 3600
_LATE_SECONDS = 24 * 3600


class Requests:
    """A request is recorded before the retrieval begins, and closed when it ends."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def ask(self, study_uid: str, origin: Literal["prior", "backfill"]) -> None:
        """Until the request is closed, or an hour has passed, what arrives of this study is not a push.

        This is for a PACS that does not name the originator of a C-MOVE. Once one instance has named us,
        those that do not are pushes again.
        """
        open_until = time.time() + _OPEN_SECONDS
        with self._database.write() as db:
            upsert(
                db, requests, {"study_uid": study_uid}, origin=origin, open_until=open_until, complete=False
            )

    def expect_late(self, study_uid: str) -> None:
        """Keep the request open for a day: the PACS accepted a C-MOVE, and still owes instances."""
        with self._database.write() as db:
            this = update(requests).where(requests.c.study_uid == study_uid)
            db.execute(this, {"open_until": time.time() + _LATE_SECONDS})

    def seconds_late(self, study_uid: str) -> float | None:
        """The time since `expect_late`, or None unless that request is still open."""
        with self._database.read() as db:
            open_until = db.scalar(select(requests.c.open_until).where(requests.c.study_uid == study_uid))
        left = (open_until or 0) - time.time()
        return _LATE_SECONDS - left if left > _OPEN_SECONDS else None

    def close(self, study_uid: str, complete: bool) -> None:
        with self._database.write() as db:
            db.execute(
                update(requests).where(requests.c.study_uid == study_uid),
                {"open_until": None, "complete": complete},
            )

    def complete(self, study_uids: Iterable[str]) -> set[str]:
        """Return those of the studies whose last retrieval was complete."""
        with self._database.read() as db:
            return set(db.scalars(select(requests.c.study_uid).where(requests.c.complete))) & set(study_uids)


def shorten_requests(db: Connection, now: float) -> None:
    """Close within the hour each request that a wrong clock has left open for longer than any is."""
    too_long = requests.c.open_until > now + _LATE_SECONDS
    db.execute(update(requests).where(too_long).values(open_until=now + _OPEN_SECONDS))
