"""The queue of results whose features are computed after their report. `save_result` adds to it."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from daemon.catalogue.records import load
from daemon.catalogue.results import pack, packed_result, stored_result
from daemon.catalogue.schema import pending_features, results, studies
from daemon.catalogue.states import State
from pipelines.records.findings import NotAssessed
from pipelines.records.result import PipelineResult

_ALL_FEATURES = "Features"

# A study that is about to run again would replace its result, so its features wait.
_STUDY_RESTS = studies.c.state.not_in((State.WAITING, State.RUNNING)) & (
    studies.c.due_at.is_(None) | (studies.c.state == State.SCHEDULED)
)


@dataclass(frozen=True)
class PendingFeatures:
    """One result's entry. It goes when the result is replaced. `due_at` is None after the last attempt."""

    id: int
    study_id: int
    due_at: float | None
    failures: int
    postponements: int
    reason: str


def due_features(db: Connection, *, limit: int | None = None) -> list[PendingFeatures]:
    """The entries that can be worked on now, oldest first."""
    query = select(pending_features).join(studies, studies.c.id == pending_features.c.study_id)
    query = query.where(pending_features.c.due_at <= time.time(), _STUDY_RESTS)
    return load(PendingFeatures, db.execute(query.order_by(pending_features.c.due_at).limit(limit)))


def features_of(db: Connection, study_id: int) -> PendingFeatures | None:
    query = select(pending_features).filter_by(study_id=study_id)
    return next(iter(load(PendingFeatures, db.execute(query))), None)


def any_queued(db: Connection, study_ids: Collection[int]) -> bool:
    """Whether one of these studies lacks features that are still to come, or that have failed."""
    query = select(pending_features.c.id).where(pending_features.c.study_id.in_(study_ids))
    return db.scalar(query.limit(1)) is not None


def select_entries(*, failed: bool) -> ColumnElement[bool]:
    """The condition for entries that have failed for good, or else for those that are still to come."""
    due_at = pending_features.c.due_at
    return due_at.is_(None) if failed else due_at.is_not(None)


def count_features(db: Connection, *, failed: bool) -> int:
    return db.scalar(select(func.count()).where(select_entries(failed=failed))) or 0


def store_features(db: Connection, entry: PendingFeatures, *, before: bytes, after: bytes) -> bool:
    """Store the completed result and take it off the queue, unless it is no longer as it was `before`.

    The caller packs it, because that can take seconds and receiving waits for the write lock.
    """
    if packed_result(db, entry.study_id) != before:
        return False
    db.execute(update(results).filter_by(study_id=entry.study_id).values(body=after))
    db.execute(delete(pending_features).filter_by(id=entry.id))
    return True


def store_failure(db: Connection, entry: PendingFeatures) -> None:
    """Save an entry after a failed attempt. After the last one, the result says why it has no features."""
    db.execute(update(pending_features).filter_by(id=entry.id).values(vars(entry)))
    if entry.due_at is None and (stored := stored_result(db, entry.study_id)):
        missing = (NotAssessed(subject=_ALL_FEATURES, reason=entry.reason),)
        failed = {"features_pending": False, "missing_features": missing}
        parts = tuple(
            one.model_copy(update=failed) if one.features_pending else one for one in stored.results
        )
        body = pack(stored.model_copy(update={"results": parts}))
        db.execute(update(results).filter_by(study_id=entry.study_id).values(body=body))


def pending_again(part: PipelineResult) -> PipelineResult:
    """Undo `store_failure` for a part that goes into a new result, where the failed entry does not follow."""
    if any(one.subject == _ALL_FEATURES for one in part.missing_features):
        return part.model_copy(update={"features_pending": True, "missing_features": ()})
    return part
