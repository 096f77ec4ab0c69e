"""Record reports and their objects, and queue them for delivery."""

import time
from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, Connection, insert, select, update

from daemon.catalogue import Catalogue
from daemon.catalogue.audit import add_audit_entry
from daemon.catalogue.database import insert_row, upsert
from daemon.catalogue.records import Report, Study, load, patient_columns
from daemon.catalogue.schema import objects, outages, outbox, reports
from daemon.catalogue.states import Delivery, increment
from daemon.catalogue.storage import Storage
from daemon.catalogue.studies import get_study
from daemon.catalogue.study_inputs import StudyInputs
from daemon.catalogue.withdrawal import cancel_unsent
from daemon.settings import Settings
from models.durable import sha256_of
from models.errors import Unusable
from pipelines.records.objects import ReportObject


def destinations(settings: Settings, kind: str) -> set[str]:
    """The peers that are sent objects of this kind."""
    return {name for name, peer in settings.peers.items() if peer.send_results and kind in peer.objects}


def queue_objects(
    db: Connection,
    report_id: int,
    made: Iterable[ReportObject],
    catalogue: Catalogue,
    *,
    only_to: Collection[str] | None = None,
) -> None:
    """Record objects as ours, and queue each for the peers that take its kind and do not have it.

    An object that versions share belongs to the latest of them, so it is resent or withdrawn with that one.
    Its file stays where it was written.
    """
    if not db.scalar(select(reports.c.id).filter_by(id=report_id)):
        # The report was erased while its rejection note was being written.
        return
    for each in made:
        if object_id := db.scalar(select(objects.c.id).filter_by(uid=each.sop_instance_uid)):
            db.execute(update(objects).filter_by(id=object_id).values(report_id=report_id))
        else:
            row = insert(objects).values(
                report_id=report_id,
                kind=each.kind,
                uid=each.sop_instance_uid,
                sop_class_uid=each.sop_class_uid,
                series_uid=each.series_uid,
                path=catalogue.storage.relative(each.path),
                sha256=sha256_of(each.path),
            )
            object_id = insert_row(db, row)
        holders = db.scalars(select(outbox.c.peer).filter_by(object_id=object_id, state=Delivery.DELIVERED))
        for peer in sorted(destinations(catalogue.settings, each.kind) - set(holders)):
            if only_to is None or peer in only_to:
                _queue(db, object_id, peer)


def add_report(
    db: Connection,
    study: Study,
    inputs: StudyInputs,
    *,
    version: int,
    fingerprint: str | None,
    path: str,
    body: bytes,
) -> int:
    """Record a new version of a report, cancel the unsent older ones, and return its row number."""
    cancel_unsent(db, study.id, f"Version {version} replaced it before it was delivered.")
    increment(db, "reports made")
    row = insert(reports).values(
        study_id=study.id,
        version=version,
        name_digest=study.name_digest,
        accession=study.accession,
        fingerprint=fingerprint,
        path=path,
        last_image_at=study.last_image_at,
        made_at=time.time(),
        body=body,
        priors=[prior.id for prior in inputs.priors],
        **patient_columns(inputs.patient),
    )
    return insert_row(db, row)


def reports_of(db: Connection, study: Study) -> list[Report]:
    """The versions of a study's report, oldest first."""
    return load(Report, db.execute(select(reports).filter_by(study_id=study.id).order_by(reports.c.version)))


def report_objects(
    db: Connection, report: Report, storage: Storage, *only: ColumnElement[bool]
) -> tuple[ReportObject, ...]:
    """The objects of one version of a report."""
    query = select(objects).where(objects.c.report_id == report.id, objects.c.kind != "rejection", *only)
    return tuple(
        ReportObject(
            kind=row.kind,
            path=storage.root / row.path,
            sop_class_uid=row.sop_class_uid,
            sop_instance_uid=row.uid,
            series_uid=row.series_uid,
        )
        for row in db.execute(query.order_by(objects.c.id))
    )


def shareable_objects(db: Connection, study: Study, storage: Storage) -> tuple[ReportObject, ...]:
    """The current version's objects that the next may keep. A withdrawn or damaged one is never kept."""
    query = select(reports).filter_by(study_id=study.id, version=study.last_version, withdrawn_at=None)
    sound = (objects.c.kind.in_(("seg", "key_image", "rtstruct")), objects.c.damaged_at.is_(None))
    return tuple(
        each
        for report in load(Report, db.execute(query))
        for each in report_objects(db, report, storage, *sound)
    )


def sr_delivered(db: Connection, report: Report) -> list[bool]:
    """Whether a version's SR has reached each peer that it was queued for."""
    sendings = select(outbox.c.delivered_at.is_not(None)).join(objects)
    return list(db.scalars(sendings.where(objects.c.report_id == report.id, objects.c.kind == "sr")))


def resend(
    catalogue: Catalogue,
    study_uid: str,
    *,
    peer: str | None = None,
    failed_only: bool = False,
    actor: str = "",
) -> int:
    """Queue a study's current report again, under the same UIDs; returns how many objects were queued.

    Today's settings say who gets what. What has failed and they no longer ask for is cancelled.
    """
    settings = catalogue.settings
    if peer and peer not in settings.receivers:
        raise Unusable(f'There is no peer "{peer}" with send_results = true.')
    with catalogue.database.write() as db:
        study = get_study(db, study_uid)
        of_study = select(objects, reports.c.version, reports.c.withdrawn_at).join(reports)
        queued, found = 0, False
        for row in db.execute(of_study.where(reports.c.study_id == study.id)).all():
            standing = row.version == study.last_version and row.withdrawn_at is None
            found |= standing
            sendings = db.execute(select(outbox).where(outbox.c.object_id == row.id)).all()
            failed = {sending.peer for sending in sendings if sending.state == Delivery.FAILED}
            wanted = destinations(settings, row.kind)
            db.execute(
                update(outbox).where(outbox.c.object_id == row.id, outbox.c.peer.in_(failed - wanted)),
                {"state": Delivery.CANCELLED, "reason": "The settings no longer ask for it."},
            )
            # A peer that has been added or renamed has had nothing yet, which is as good as a failure.
            untried = (
                wanted - {sending.peer for sending in sendings} if standing and failed - wanted else set()
            )
            for name in wanted if standing and not failed_only else wanted & failed | untried:
                if peer in (None, name):
                    _queue(db, row.id, name)
                    # The back-off starts afresh. The outage lasts until the peer takes an object.
                    db.execute(update(outages).filter_by(peer=name).values(retry_at=time.time(), failures=0))
                    queued += 1
        if not (found or queued or failed_only):
            raise Unusable(f"The study has no report to send. {study.reason}")
        if queued:
            add_audit_entry(
                db, "changed", f"{queued} objects were queued again.", study_uid=study.uid, actor=actor
            )
    return queued


def _queue(db: Connection, object_id: int, peer: str) -> None:
    now, key = time.time(), {"object_id": object_id, "peer": peer}
    upsert(db, outbox, key, state=Delivery.PENDING, reason="", queued_at=now, retry_at=now)
