"""Record received instances, and the associations that bring them."""

import datetime
import time
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from daemon.catalogue import Catalogue
from daemon.catalogue.audit import add_audit_entry
from daemon.catalogue.database import Database, insert_row, upsert
from daemon.catalogue.instances import drop_stale_copies, former_identities, is_stale, use_stale_copies
from daemon.catalogue.lookup import patient_lookup
from daemon.catalogue.patients import register_of_study, wake_patient_of, wake_patients
from daemon.catalogue.prepared import change_rows, fetch_rows
from daemon.catalogue.records import PATIENT_COLUMNS, Instance, Study, load, patient_columns, text_digest
from daemon.catalogue.schema import arrivals, instances, objects, requests, studies, unread
from daemon.catalogue.states import INPUT_ROLES, UNUSED_COPIES, AnyRow, Origin, Role, State, increment
from daemon.catalogue.studies import get_study, mark_due
from daemon.catalogue.trash import discard
from daemon.catalogue.withdrawal import withdraw_reports
from daemon.settings.service import ScheduleSettings
from pipelines.records.patient import Patient

# Built once: building a statement costs more than running it, and these run for every instance.
_HELD = select(instances).where(instances.c.uid == bindparam("uid")).order_by(instances.c.id)
_ISSUED = select(objects.c.path).where(objects.c.uid == bindparam("uid"))
_IS_KNOWN = select((_HELD.order_by(None).exists() | _ISSUED.exists()).label("known"))
_NOTED = select(arrivals).where(
    arrivals.c.study_id == studies.c.id, arrivals.c.association == bindparam("token")
)
_STUDY = select(studies, _NOTED.exists().label("noted")).where(studies.c.uid == bindparam("uid"))
_REQUEST = select(requests).where(requests.c.study_uid == bindparam("uid"))
_CHANGE = update(studies).where(studies.c.id == bindparam("study"))
_ADD = insert(instances)
_TIMES = ("last_arrival_at", "last_image_at", "due_at")
_LAG_SECONDS = 0.1


@dataclass(frozen=True)
class Header:
    """`frame_uid` is None where the top level names no frame of reference, as in many structure sets.

    `refers_to` is set for a reader's saved marks alone, and holds the UIDs that they are about.
    `may_hold_report` is set for an SR or a PDF, whatever its role.
    """

    uid: str
    series_uid: str
    study_uid: str
    frame_uid: str | None
    role: Role
    patient: Patient
    name_digest: str
    accession: str
    date: datetime.date | None
    refers_to: tuple[str, ...] | None = None
    may_hold_report: bool = False

    @property
    def identity(self) -> str:
        """A digest of the patient, accession number and study. It changes when one of them is corrected."""
        return text_digest(self.patient.heading, self.name_digest, self.accession, self.study_uid)


class Verdict(Enum):
    """RESTORED brings back a file that retention removed; REPLACES is a repair, or a reader's newer edit."""

    NEW = auto()
    OWN = auto()
    DUPLICATE = auto()
    RESTORED = auto()
    REPLACES = auto()
    CORRECTS = auto()
    STALE = auto()
    CONFLICT = auto()
    KNOWN_CONFLICT = auto()


@dataclass(frozen=True)
class StoredCopies:
    """The stored instances under a UID, and the file that we issued under it."""

    rows: tuple[Instance, ...] = ()
    issued: str | None = None

    @property
    def in_use(self) -> Instance | None:
        return next((row for row in self.rows if row.role not in UNUSED_COPIES), None)


_KEPT_APART = {Verdict.CONFLICT: Role.CONFLICT, Verdict.STALE: Role.STALE}
KEEPS_FILE = (Verdict.NEW, Verdict.RESTORED, Verdict.REPLACES, Verdict.CORRECTS, *_KEPT_APART)
ARRIVING = "Its instances are arriving, or the quiet time has not passed."


@dataclass(frozen=True)
class ReceivedInstance:
    """A file that is safely on disk, with the verdict on it and what the verdict was based on."""

    header: Header
    path: str
    sha256: str
    sender: str
    association: str
    retrieved: bool
    verdict: Verdict = Verdict.NEW
    known: StoredCopies = field(default_factory=StoredCopies)


def record_instance(db: Connection, received: ReceivedInstance, catalogue: Catalogue) -> StoredCopies | None:
    """Apply the verdict. If the stored copies have changed since it was reached, return them instead."""
    header, verdict, now = received.header, received.verdict, time.time()
    this, known = {"uid": header.uid}, StoredCopies()
    if fetch_rows(db, _IS_KNOWN, this)[0].known:
        known = StoredCopies(tuple(load(Instance, db.execute(_HELD, this))), db.scalar(_ISSUED, this))
    if known != received.known:
        return known
    if verdict == Verdict.OWN:
        return None
    if verdict == Verdict.CORRECTS and (stored := known.in_use):
        drop_stale_copies(db, known.rows)
        if is_stale(db, stored, header.identity):
            received = replace(received, verdict=(verdict := Verdict.STALE))
        else:
            use_stale_copies(db, stored, header.identity)
    rows = fetch_rows(db, _STUDY, {"uid": header.study_uid, "token": received.association})
    study = load(Study, rows)[0] if rows else _new_study(db, header, now)
    if not (goes_on := bool(rows and rows[0].noted)):
        _note_association(db, study, received)
    changes = _changes(db, study, received, catalogue.settings.schedule, now)
    if verdict == Verdict.CORRECTS:
        changes |= _correct(db, study, received, catalogue)
    if "patient_id" in changes and not study.patient.matches(header.patient):
        catalogue.documents.doubt_misfiled(db, study, header.patient, actor=received.sender)
    if verdict in KEEPS_FILE:
        _keep(db, study, received, now)
        if header.may_hold_report and verdict not in _KEPT_APART:
            _queue_for_reading(db, received, now)
    if changes.keys() & PATIENT_COLUMNS or (header.role == Role.OUTLINE and verdict in KEEPS_FILE):
        wake_patients(db, [header.patient], catalogue.settings.patients)
    if not (goes_on and verdict == Verdict.NEW and _is_up_to_date(rows[0], changes)):
        change_rows(db, _CHANGE, {"study": study.id, **changes})
    if changes.get("state", study.state) != study.state:
        increment(db, f"studies {study.state}", -1)
        increment(db, f"studies {changes['state']}")
    return None


def end_association(database: Database, token: str, *, released: bool) -> None:
    """Make an association's studies due. A release also ends their wait for transfers that broke off."""
    with database.write() as db:
        held = db.scalars(select(arrivals.c.study_id).filter_by(association=token)).all()
        db.execute(update(arrivals).filter_by(association=token).values(broken_at=time.time()))
        for study_id in held:
            if released:
                db.execute(delete(arrivals).where(arrivals.c.study_id == study_id, arrivals.c.broken_at > 0))
            mark_due(db, studies.c.id == study_id)


def break_off_associations(database: Database) -> None:
    """Mark every open association as broken off, as it is after a restart."""
    with database.write() as db:
        db.execute(update(arrivals).values(broken_at=time.time()))
        db.execute(update(studies).where(studies.c.id.in_(select(arrivals.c.study_id))).values(due_at=0))


def unreleased_associations(db: Connection, study: Study) -> list[float | None]:
    """When each unreleased association of a study broke off; None for one that is still open."""
    return list(db.scalars(select(arrivals.c.broken_at).filter_by(study_id=study.id)))


def drop_associations(db: Connection, study: Study) -> None:
    db.execute(delete(arrivals).filter_by(study_id=study.id))


def _new_study(db: Connection, header: Header, now: float) -> Study:
    row = insert(studies).values(
        uid=header.study_uid,
        origin=Origin.PUSHED,
        priority=Origin.PUSHED.priority,
        state=State.WAITING,
        reason=ARRIVING,
        last_arrival_at=now,
        last_image_at=0,
        has_files=False,
        **_identity(header),
    )
    increment(db, f"studies {State.WAITING}")
    return get_study(db, insert_row(db, row))


def _identity(header: Header | Study) -> dict[str, Any]:
    fields = {"name_digest": header.name_digest, "accession": header.accession, "date": header.date}
    return patient_columns(header.patient) | patient_lookup(header.patient) | fields


def _note_association(db: Connection, study: Study, received: ReceivedInstance) -> None:
    db.execute(insert(arrivals), {"study_id": study.id, "association": received.association})
    how = "Instances were retrieved." if received.retrieved else "Instances arrived."
    add_audit_entry(db, "received", how, study_uid=study.uid, actor=received.sender)


def _changes(
    db: Connection, study: Study, received: ReceivedInstance, schedule: ScheduleSettings, now: float
) -> dict[str, Any]:
    """The columns of the study's row that this instance changes."""
    header, verdict = received.header, received.verdict
    changes: dict[str, Any] = {"last_arrival_at": now, "due_at": now + schedule.quiet_seconds}
    if verdict in KEEPS_FILE:
        changes["has_files"] = True
    if header.role not in INPUT_ROLES or verdict in (*_KEPT_APART, Verdict.KNOWN_CONFLICT):
        return changes
    if header.role == Role.IMAGE:
        changes |= _origin_columns(db, study, received, schedule, now)
        # The images say whose study it is, whatever came before them.
        if not study.last_image_at:
            changes |= _identity(header)
        elif header.patient.matches(study.patient):
            stored = _identity(study)
            changes |= {
                name: value for name, value in _identity(header).items() if value and not stored[name]
            }
        if verdict in KEEPS_FILE:
            changes["last_image_at"] = now
    news = verdict in KEEPS_FILE or changes.get("reportable", study.reportable) != study.reportable
    if study.state == State.FAILED:
        changes["tried_key"] = None
    if study.state == State.FAILED or (news and study.state != State.RUNNING):
        changes |= {"state": State.WAITING, "reason": ARRIVING}
    return changes


def _is_up_to_date(row: AnyRow, changes: dict[str, Any]) -> bool:
    """Whether a study's row has these values, but for a moment's lag in its times.

    Their indexes are a third of what a commit writes. The scheduler also checks each instance's own time.
    """
    return all(
        0 <= value - (getattr(row, name) or 0) < _LAG_SECONDS
        if name in _TIMES
        else value == getattr(row, name)
        for name, value in changes.items()
    )


def _origin_columns(
    db: Connection, study: Study, received: ReceivedInstance, schedule: ScheduleSettings, now: float
) -> dict[str, Any]:
    """The study's origin and priority. Only a pushed image makes a study reportable, and it stays so."""
    if study.reportable:
        return {}
    request = db.execute(_REQUEST, {"uid": study.uid}).first()
    expected = bool(request and request.open_until and request.open_until > now)
    if received.retrieved and expected:
        db.execute(update(requests).where(requests.c.study_uid == study.uid).values(open_until=None))
    if received.retrieved or expected:
        origin = Origin(request.origin) if request else Origin.BACKFILL
        return {} if study.last_image_at else {"origin": origin, "priority": origin.priority}
    date, limit = received.header.date, schedule.report_max_age_days
    too_old = date is not None and limit is not None and (datetime.date.today() - date).days > limit
    priority = (Origin.PRIOR if too_old else Origin.PUSHED).priority
    return {"origin": Origin.PUSHED, "priority": priority, "reportable": not too_old}


def _correct(
    db: Connection, study: Study, received: ReceivedInstance, catalogue: Catalogue
) -> dict[str, Any]:
    header, stored, was = received.header, received.known.in_use, study.patient
    if stored and stored.study_id != study.id:
        # The instance has moved here from another study, which the scheduler must look at again.
        mark_due(db, studies.c.id == stored.study_id, last_arrival_at=time.time())
        left = get_study(db, stored.study_id)
        if stored.role == Role.IMAGE and stored.patient.matches(left.patient):
            catalogue.documents.doubt_misfiled(db, left, header.patient, actor=received.sender)
        return {}
    # A site puts an age or a sex right after an exam; that does not make the study another man's.
    still_his = was.model_copy(update={"sex": None, "birth_year": None}).matches(header.patient)
    if stored and not (was.matches(header.patient) or was.matches(stored.patient)):
        # It was a stranger in this study and stays one, so it says nothing of whose the study is.
        return {}
    if still_his and header.role != Role.IMAGE and study.last_image_at:
        # Workstations spell names and fill in accession numbers in their own ways; the images decide.
        return {}
    reported = register_of_study(db, study, catalogue.settings.patients).reported_as(study.uid)
    # After an HL7 merge, the reports already name the patient whom the PACS now sends.
    follows_merge = reported != was and reported.matches(header.patient)
    if not follows_merge and (header.name_digest != study.name_digest or not still_his):
        withdraw_reports(db, study, catalogue.storage)
        add_audit_entry(
            db, "changed", "The patient was corrected.", study_uid=study.uid, actor=received.sender
        )
    return _identity(header)


def _queue_for_reading(db: Connection, received: ReceivedInstance, now: float) -> None:
    request = db.execute(_REQUEST, {"uid": received.header.study_uid}).first()
    was_asked_for = received.retrieved or bool(request and request.open_until and request.open_until > now)
    historical = was_asked_for and not (request and request.origin == Origin.PRIOR)
    number = db.scalar(select(instances.c.id).filter_by(path=received.path))
    upsert(db, unread, {"instance_id": number}, historical=historical, attempts=0)


def _keep(db: Connection, study: Study, received: ReceivedInstance, now: float) -> None:
    header, verdict, stored = received.header, received.verdict, received.known.in_use
    increment(db, "instances received")
    file: dict[str, Any] = {"path": received.path, "sha256": received.sha256, "damaged_at": None}
    if stored and stored.damaged_at and verdict not in _KEPT_APART:
        # Runs of his other studies may have failed on the damaged file.
        wake_patient_of(db, study.uid)
    repairs = stored and verdict == Verdict.REPLACES and stored.sha256 == received.sha256
    if stored and stored.role == header.role and (repairs or verdict == Verdict.RESTORED):
        # The row keeps its number, so the study's inputs do not count as changed.
        db.execute(update(instances).where(instances.c.id == stored.id), file)
        discard(db, [stored.path])
        return
    if stored and verdict not in _KEPT_APART:
        file["former_identities"] = former_identities(stored, header.identity) or None
        db.execute(delete(instances).where(instances.c.id == stored.id))
        discard(db, [stored.path])
    if verdict == Verdict.CONFLICT:
        increment(db, "instances in conflict")
        detail = f"Instance {header.uid} conflicts with a stored one and is kept apart."
        add_audit_entry(db, "received", detail, study_uid=study.uid, actor=received.sender)
    if verdict == Verdict.STALE:
        detail = f"Instance {header.uid} came again as it was before its correction, and is not used."
        add_audit_entry(db, "received", detail, study_uid=study.uid, actor=received.sender)
    row = {
        "study_id": study.id,
        "uid": header.uid,
        "series_uid": header.series_uid,
        "frame_uid": header.frame_uid,
        "refers_to": header.refers_to,
        "role": _KEPT_APART.get(verdict, header.role),
        "identity": header.identity,
        "sender": received.sender,
        "received_at": now,
    }
    change_rows(db, _ADD, row | file | patient_columns(header.patient))
