"""Status queries on studies and deliveries. Their cost does not grow with the number of finished studies."""

import shutil
import time
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import Connection, func, or_, select

from daemon.catalogue import deliveries
from daemon.catalogue.database import Database, batched
from daemon.catalogue.files import damaged_series
from daemon.catalogue.patients import register_of_study
from daemon.catalogue.pending_features import PendingFeatures, count_features, features_of, select_entries
from daemon.catalogue.records import PATIENT_COLUMNS, Study, patient_in
from daemon.catalogue.results import stored_result
from daemon.catalogue.schema import counters, instances, objects, outbox, pending_features, reports, studies
from daemon.catalogue.scrub import scrub_requested
from daemon.catalogue.states import PRIORITIES, AnyRow, Delivery, Origin, Role, State
from daemon.catalogue.storage import Storage
from daemon.catalogue.studies import get_study
from daemon.catalogue.views import (
    Activity,
    DamagedSeries,
    IssuedObject,
    ObjectDelivery,
    Removal,
    StudyDetail,
    StudyStatus,
    Summary,
    Version,
)
from models.errors import Unusable
from pipelines.records.patient import Patient
from pipelines.records.result import StudyResult
from pipelines.settings.patients import PatientSettings

TOTALS = (
    "instances received",
    "instances in conflict",
    "runs completed",
    "runs failed",
    "reports made",
    "objects delivered",
    "deliveries failed",
)


class Status:
    """Read-only views for the command line, the console and metrics."""

    def __init__(self, database: Database, storage: Storage, patients: PatientSettings) -> None:
        self._database, self._storage, self._patients = database, storage, patients

    def summary(self) -> Summary:
        with self._database.read() as db:
            counts = {row.name: row.value for row in db.execute(select(counters))}
            return Summary(
                studies={state: counts.get(f"studies {state}", 0) for state in State},
                totals={name: counts.get(name, 0) for name in TOTALS},
                peers=deliveries.peer_backlogs(db),
                removals=len(deliveries.removals(db)),
                features_pending=count_features(db, failed=False),
                features_failed=count_features(db, failed=True),
                damaged=damaged_series(db),
                erasure_pending=bool(scrub_requested(db)),
                delivery_seconds=deliveries.delivery_seconds(db),
                free_bytes=shutil.disk_usage(self._storage.root).free,
            )

    def activity(self, *, since: float) -> Activity:
        arrived = select(func.count()).where(studies.c.last_arrival_at >= since)
        # With a join, SQLite would read every object.
        sent = objects.c.id.in_(select(outbox.c.object_id).where(outbox.c.delivered_at >= since))
        with self._database.read() as db:
            return Activity(
                studies={state: db.scalar(arrived.where(studies.c.state == state)) or 0 for state in State},
                reports_delivered=db.scalar(select(func.count()).where(sent, objects.c.kind == "sr")) or 0,
                last_arrival_at=db.scalar(select(func.max(studies.c.last_arrival_at))),
            )

    def recent(
        self, *, state: State | None = None, limit: int | None = 20, offset: int = 0
    ) -> tuple[StudyStatus, ...]:
        """Studies by their last arrival, newest first."""
        query = select(studies).order_by(studies.c.last_arrival_at.desc()).limit(limit).offset(offset)
        with self._database.read() as db:
            return tuple(
                map(status_of, db.execute(query.where(studies.c.state == state) if state else query))
            )

    def undelivered(self, state: Delivery, *, limit: int | None = 20) -> tuple[StudyStatus, ...]:
        """Studies with a delivery that is pending, or that has failed."""
        stuck = select(reports.c.study_id).select_from(outbox.join(objects).join(reports))
        query = select(studies).where(studies.c.id.in_(stuck.where(outbox.c.state == state)))
        with self._database.read() as db:
            return tuple(map(status_of, db.execute(query.order_by(studies.c.id.desc()).limit(limit))))

    def without_features(self, *, failed: bool, limit: int | None = None) -> tuple[StudyStatus, ...]:
        """Studies whose features have failed for good, or else those whose features are still to come."""
        queued = select(pending_features.c.study_id).where(select_entries(failed=failed))
        query = select(studies).where(studies.c.id.in_(queued)).order_by(studies.c.id.desc()).limit(limit)
        with self._database.read() as db:
            return tuple(map(status_of, db.execute(query)))

    def find(self, text: str) -> tuple[StudyStatus, ...]:
        """The studies with this accession number or study UID."""
        text = text.strip()
        query = select(studies).where(or_(studies.c.accession == text, studies.c.uid == text))
        with self._database.read() as db:
            return tuple(map(status_of, db.execute(query))) if text and text.isprintable() else ()

    def named(self, text: str) -> tuple[StudyStatus, ...]:
        """Like `find`, but raise Unusable if there is no such study."""
        if found := self.find(text):
            return found
        raise Unusable(
            f'No study has the accession number or UID "{text}". If the PACS has sent it, the daemon\'s log '
            "says why it was refused."
        )

    def only(self, text: str) -> StudyStatus:
        """Like `find`, but raise Unusable unless there is exactly one study."""
        first, *others = self.named(text)
        if others:
            raise Unusable(
                f'{len(others) + 1} studies have the accession number "{text}". Give the study UID.'
            )
        return first

    def study(self, uid: str) -> StudyStatus:
        with self._database.read() as db:
            return status_of(get_study(db, uid))

    def detail(self, uid: str) -> StudyDetail:
        with self._database.read() as db:
            study = get_study(db, uid)
            held = db.execute(select(instances).where(instances.c.study_id == study.id)).all()
            result = stored_result(db, study.id)
            made = select(reports).filter_by(study_id=study.id).order_by(reports.c.version)
            register = register_of_study(db, study, self._patients)
            queued = features_of(db, study.id)
            return StudyDetail(
                status=status_of(study),
                instances=sum(row.path is not None for row in held),
                warnings=(
                    *_warnings(study, held),
                    *register.kept_apart(uid),
                    *_feature_warnings(result, queued),
                ),
                decisions=result.decisions if result else (),
                versions=tuple(self._version(db, report) for report in db.execute(made).all()),
                features_pending=bool(result and result.features_pending),
            )

    def patients(self) -> set[Patient]:
        """The patients of all studies. Unlike the other queries, this reads every study."""
        query = select(*(studies.c[name] for name in PATIENT_COLUMNS)).distinct()
        with self._database.read() as db:
            return set(map(patient_in, db.execute(query)))

    def damaged(self) -> tuple[DamagedSeries, ...]:
        with self._database.read() as db:
            return damaged_series(db)

    def removals(self) -> tuple[Removal, ...]:
        with self._database.read() as db:
            return deliveries.removals(db)

    def states(self, study_uids: Iterable[str]) -> dict[str, State]:
        """The state of each of these studies that has arrived."""
        query = select(studies.c.uid, studies.c.state)
        with self._database.read() as db:
            found = (db.execute(query.where(studies.c.uid.in_(uids))) for uids in batched(study_uids, 500))
            return {row.uid: State(row.state) for rows in found for row in rows}

    def pushed_waiting(self) -> int:
        """How many pushed studies are running or could run now."""
        with self._database.read() as db:
            return _active(db, (Origin.PUSHED.priority,), time.time())

    def outstanding(self) -> int:
        """Count the runs that are under way or due, for reports and for features.

        Pipelines that wait for a cron time do not count, nor do features that have been put off.
        """
        with self._database.read() as db:
            later = select(func.count()).where(
                studies.c.state == State.WAITING, studies.c.due_at > (now := time.time())
            )
            due_at, never_put_off = pending_features.c.due_at, pending_features.c.postponements == 0
            features = select(func.count()).where((due_at <= now) | (due_at.is_not(None) & never_put_off))
            return _active(db, PRIORITIES, now) + (db.scalar(later) or 0) + (db.scalar(features) or 0)

    def _version(self, db: Connection, report: AnyRow) -> Version:
        issued = []
        for row in db.execute(select(objects).filter_by(report_id=report.id).order_by(objects.c.id)).all():
            queued = db.execute(select(outbox).filter_by(object_id=row.id).order_by(outbox.c.peer))
            sent = tuple(ObjectDelivery.model_validate(one, from_attributes=True) for one in queued)
            path = self._storage.root / row.path
            issued.append(
                IssuedObject(
                    kind=row.kind, uid=row.uid, series_uid=row.series_uid, path=path, deliveries=sent
                )
            )
        withdrawn = report.withdrawn_at is not None
        return Version(
            number=report.version, made_at=report.made_at, withdrawn=withdrawn, objects=tuple(issued)
        )


def status_of(row: AnyRow | Study) -> StudyStatus:
    fields = {name: getattr(row, name) for name in StudyStatus.model_fields.keys() - {"version"}}
    return StudyStatus(version=row.last_version, **fields)


def _active(db: Connection, priorities: tuple[int, ...], now: float) -> int:
    due = select(studies.c.id).where(studies.c.priority.in_(priorities), studies.c.due_at <= now)
    running = db.execute(select(studies.c.id, studies.c.priority).where(studies.c.state == State.RUNNING))
    return len({row.id for row in running if row.priority in priorities} | set(db.scalars(due)))


def _feature_warnings(result: StudyResult | None, queued: PendingFeatures | None) -> list[str]:
    if queued and queued.reason:
        return [queued.reason]
    missing = (one for part in (result.results if result else ()) for one in part.missing_features)
    return list(dict.fromkeys(f"{one.subject} could not be computed. {one.reason}" for one in missing))


def _warnings(study: Study, held: Sequence[AnyRow]) -> Iterator[str]:
    patient, strangers = study.patient, 0
    for row in held:
        if row.role == Role.CONFLICT:
            yield (
                f"Instance {row.uid} came again from {row.sender} with other content or in another series. "
                "The first is used; the second is kept apart. See `prostated conflicts`."
            )
        elif row.role == Role.STALE:
            yield (
                f"Instance {row.uid} came again from {row.sender} as it was before its correction, and is "
                "not used. To undo the correction, resend the whole study."
            )
        elif row.path and not patient_in(row).matches(patient):
            strangers += 1
    for series_uid in dict.fromkeys(row.series_uid for row in held if row.damaged_at and row.path):
        yield f"Stored files of series {series_uid} are damaged or missing. Resend that series from the PACS."
    if strangers:
        yield f"Instances that name another patient are left out ({strangers}). Resend the whole study."
