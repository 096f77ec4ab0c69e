"""Look up studies, change their state, and find those that are due."""

import time
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import ColumnElement, Connection, bindparam, func, select, update

from daemon.catalogue.database import upsert
from daemon.catalogue.records import Search, Study, load
from daemon.catalogue.schema import searches, studies
from daemon.catalogue.states import PRIORITIES, Origin, State, increment
from models.errors import Unusable

FRESH_START = {"tried_key": None, "failures": 0, "postponements": 0, "retry_at": None}

_BY_ID = select(studies).where(studies.c.id == bindparam("key"))
_BY_UID = select(studies).where(studies.c.uid == bindparam("key"))


def find_study(db: Connection, key: int | str) -> Study | None:
    """The study with this row number or UID, if there is one."""
    return next(
        iter(load(Study, db.execute(_BY_UID if isinstance(key, str) else _BY_ID, {"key": key}))), None
    )


def get_study(db: Connection, key: int | str) -> Study:
    """The study with this row number or UID. Raises Unusable if there is none."""
    if study := find_study(db, key):
        return study
    raise Unusable("The catalogue has no study with that UID.")


def set_state(db: Connection, study: Study, state: State, reason: str, **columns: object) -> None:
    """Change a study's state. The study must have been read in this transaction."""
    db.execute(update(studies).where(studies.c.id == study.id).values(state=state, reason=reason, **columns))
    if state != study.state:
        increment(db, f"studies {study.state}", -1)
        increment(db, f"studies {state}")


def mark_due(db: Connection, *which: ColumnElement[bool], **columns: object) -> None:
    """Have the scheduler examine these studies in its next pass."""
    db.execute(update(studies).where(*which).values(due_at=time.time(), **columns))


def running_studies(db: Connection) -> set[int]:
    return set(db.scalars(select(studies.c.id).where(studies.c.state == State.RUNNING)))


def due_studies(db: Connection, *, limit: int, wait_reason: str | None) -> list[Study]:
    """The studies that are due, most urgent first.

    With a `wait_reason`, only the pushed studies that do not show that reason yet are returned.
    """
    query = select(studies).where(studies.c.due_at <= time.time())
    if wait_reason is None:
        query = query.where(studies.c.priority.in_(PRIORITIES))
    else:
        query = query.where(studies.c.priority == Origin.PUSHED.priority, studies.c.reason != wait_reason)
    return load(Study, db.execute(query.order_by(studies.c.priority, studies.c.due_at).limit(limit)))


def next_due_at(db: Connection) -> float | None:
    """The earliest time at which a pushed study or a prior is due. It may have passed."""
    urgent = studies.c.priority.in_((Origin.PUSHED.priority, Origin.PRIOR.priority))
    due_at: float | None = db.scalar(select(func.min(studies.c.due_at)).where(urgent, studies.c.due_at >= 0))
    return due_at


def raise_priority(db: Connection, awaited: Iterable[Study], priority: int) -> None:
    lower = (studies.c.id.in_([study.id for study in awaited]), studies.c.priority > priority)
    db.execute(update(studies).where(*lower).values(priority=priority))


def save_search(db: Connection, search: Search) -> None:
    upsert(
        db,
        searches,
        {"study_id": search.study_id},
        next_at=search.next_at,
        failures=search.failures,
        caveats=search.caveats,
    )


def next_search(db: Connection, claimed: Collection[int]) -> Search | None:
    """The search for priors that has been due longest, other than those of the `claimed` studies."""
    due = select(searches).where(searches.c.next_at <= time.time(), searches.c.study_id.not_in(claimed))
    return next(iter(load(Search, db.execute(due.order_by(searches.c.next_at).limit(1)))), None)


def finish_search(db: Connection, search: Search, caveats: Sequence[str], next_at: float | None) -> None:
    """Record a search's outcome, unless a patient correction has dropped or restarted it meanwhile."""
    this = update(searches).filter_by(study_id=search.study_id, next_at=search.next_at)
    db.execute(this.values(next_at=next_at, caveats=list(caveats), failures=search.failures + 1))
    mark_due(db, studies.c.id == search.study_id)
