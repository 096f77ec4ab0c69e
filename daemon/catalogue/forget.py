"""Erase one patient."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, Table, delete, func, or_, select, update

from daemon.catalogue import Catalogue, trash
from daemon.catalogue.audit import add_audit_entry
from daemon.catalogue.database import batched
from daemon.catalogue.deliveries import keep_removals
from daemon.catalogue.documents import erase_misfiled, nameless_id
from daemon.catalogue.links import add_links, remove_links
from daemon.catalogue.patients import register_of, wake_patients
from daemon.catalogue.records import Study, load, patient_in
from daemon.catalogue.retention import latest_first
from daemon.catalogue.schema import (
    documents,
    instances,
    objects,
    observations,
    outbox,
    reports,
    requests,
    studies,
)
from daemon.catalogue.scrub import request_scrub, scrub
from daemon.catalogue.states import AnyRow, increment
from daemon.catalogue.studies import get_study, mark_due
from daemon.catalogue.trash import discard_instances
from models.bundles.manifest import read_manifest
from models.errors import Unusable
from pipelines.records.observation import Observation
from pipelines.records.patient import ALONE, Patient, study_key
from pipelines.records.register import Link, Register


@dataclass(frozen=True)
class Erasure:
    """Counts of what is erased. `peers` still hold his reports, and `bundles` were trained on him.

    `unsure` counts the studies and values that are left because they may be a namesake's.
    """

    studies: int
    instances: int
    reports: int
    clinical_values: int
    unsure: int
    peers: tuple[str, ...]
    bundles: tuple[str, ...]


@dataclass(frozen=True)
class _Rows:
    studies: list[AnyRow]
    instances: list[AnyRow]
    reports: list[AnyRow]
    observations: list[AnyRow]
    links: list[Link]
    unsure_studies: list[AnyRow]
    unsure_values: list[AnyRow]
    documents: list[AnyRow]
    unsure_documents: list[AnyRow]

    @property
    def patients(self) -> set[Patient]:
        return set(map(patient_in, self.studies + self.instances + self.reports + self.observations))


def preview_erasure(catalogue: Catalogue, patient: Patient | str) -> Erasure:
    """Count what `forget` would erase, and change nothing."""
    with catalogue.database.read() as db:
        return _erasure(db, _rows_of(db, patient, catalogue), catalogue)


def forget(catalogue: Catalogue, patient: Patient | str, *, actor: str = "") -> Erasure:
    """Erase the patient's files, caches, results, reports and values. The audit trail keeps study UIDs.

    `patient` is a record, or the UID of one of his studies.
    """
    storage = catalogue.storage
    with catalogue.database.read() as db:
        rows = _rows_of(db, patient, catalogue)
        erasure = _erasure(db, rows, catalogue)
    # Receiving waits for each transaction, so the many instances go first, a study at a time.
    for one in latest_first(load(Study, rows.studies)):
        with catalogue.database.write() as db:
            _erase_files(db, one)
    with catalogue.database.write() as db:
        rows = _rows_of(db, patient, catalogue)
        caches = {storage.cache_name(one.id) for one in rows.patients if one.id}
        caches |= {storage.cache_name(study.patient_id, study.uid) for study in rows.studies}
        trash.discard(db, [*(row.path for row in rows.instances + rows.reports), *caches])
        keep_removals(db, [row.id for row in rows.reports])
        remove_links(db, rows.links)
        _set_apart(db, rows)
        for table, gone in (
            (instances, rows.instances),
            (reports, rows.reports),
            (observations, rows.observations),
            (documents, rows.documents),
            (studies, rows.studies),
        ):
            for batch in batched(gone, 500):
                db.execute(delete(table).where(table.c.id.in_([row.id for row in batch])))
        for study in rows.studies:
            db.execute(delete(requests).where(requests.c.study_uid == study.uid))
            increment(db, f"studies {study.state}", -1)
            add_audit_entry(
                db, "erased", "The study was erased with its patient.", study_uid=study.uid, actor=actor
            )
        # A study of somebody else may have held some of his instances, or have had his ID.
        mark_due(db, studies.c.id.in_({row.study_id for row in rows.instances}))
        wake_patients(db, rows.patients, catalogue.settings.patients)
        told = f"A patient was erased: {erasure.studies} studies, {erasure.clinical_values} clinical values."
        add_audit_entry(db, "erased", told, actor=actor)
        request_scrub(db)
    trash.empty(catalogue.database, storage, wait=True)
    scrub(catalogue.database, seconds=2)
    return erasure


def _erase_files(db: Connection, study: Study) -> None:
    """Leave a study as retention would, so that it gets no new report if the erasure is interrupted."""
    if get_study(db, study.uid).patient != study.patient:
        # It has been corrected to another patient since it was read.
        return
    erase_misfiled(db, study)
    its = instances.c.study_id == study.id
    discard_instances(db, its)
    # One row of each kind is enough to show that the study had images, and whose they were.
    samples = select(func.min(instances.c.id)).where(its).group_by(instances.c.identity, instances.c.role)
    db.execute(delete(instances).where(its, instances.c.id.not_in(db.scalars(samples).all())))
    db.execute(update(instances).where(its).values(path=None))


def _rows_of(db: Connection, patient: Patient | str, catalogue: Catalogue) -> _Rows:
    patient_id = get_study(db, patient).patient.id if isinstance(patient, str) else patient.id
    register = register_of(db, [patient_id], catalogue.settings.patients)
    ids = register.ids | {patient_id}
    man = register.of_study(patient) if isinstance(patient, str) else _man_named(register, patient)
    # Under a placeholder ID, what the command names outright is erased although it joins nothing.
    outright = patient if isinstance(patient, Patient) and register.is_placeholder(patient) else None

    def named(table: Table, *also: ColumnElement[bool]) -> list[AnyRow]:
        columns = (column for column in table.c if column.name != "body")
        return list(db.execute(select(*columns).where(or_(table.c.patient_id.in_(ids), *also))))

    def is_his(record: Patient) -> bool:
        return register.same(register.of(record), man) or bool(outright and outright.matches(record))

    def may_be_his(record: Patient) -> bool:
        return not register.is_placeholder(man) and register.of(record).tagged(None).matches(man.tagged(None))

    all_studies, all_values = named(studies), named(observations)
    uids = {study.uid for study in register.studies_of(man)}
    own = [row for row in all_studies if row.uid in uids]
    values = [row for row in all_values if is_his(patient_in(row))]
    left_studies = [row for row in all_studies if row.uid not in uids]
    left_values = [row for row in all_values if not is_his(patient_in(row))]
    unsure_studies = [
        row for row in left_studies if register.of_study(row.uid).is_alone and may_be_his(patient_in(row))
    ]
    unsure_values = [
        row for row in left_values if (row.tag or ALONE) == ALONE and may_be_his(patient_in(row))
    ]
    all_read = named(documents)
    read = [row for row in all_read if is_his(patient_in(row))]
    unsure_read = [
        row
        for row in all_read
        if row not in read and (row.tag or ALONE) == ALONE and may_be_his(patient_in(row))
    ]
    if not man.is_alone and (unsure_studies, unsure_values) == (left_studies, left_values):
        # No other man is left whose they could be.
        own, values, unsure_studies, unsure_values = all_studies, all_values, [], []
        read, unsure_read = read + unsure_read, []
    numbers = {row.id for row in own}
    hosts = {row.id: patient_in(row) for row in all_studies}

    def is_erased(row: AnyRow) -> bool:
        # A namesake's study keeps the instances that name its own patient.
        stays = row.study_id in hosts and patient_in(row).matches(hosts[row.study_id])
        return row.study_id in numbers or (not stays and is_his(patient_in(row)))

    files, made = (list(filter(is_erased, named(t, t.c.study_id.in_(numbers)))) for t in (instances, reports))
    links = [link for link in register.links if is_his(link.read_as)]
    if not (own or files or made or values or read or links):
        raise Unusable("Nothing is stored of this patient. Check the ID, with any leading zeros.")
    if man.is_alone:
        unsure_studies, unsure_values, unsure_read = [], [], []
    if len(read) == len(all_read):
        read += db.execute(select(documents.c.id).where(documents.c.patient_id.in_(map(nameless_id, ids))))
    return _Rows(own, files, made, values, links, unsure_studies, unsure_values, read, unsure_read)


def _man_named(register: Register, patient: Patient) -> Patient:
    man = register.of(patient)
    if register.is_placeholder(man):
        men = [
            register.of_study(one.uid) for one in register.studies.values() if one.patient.matches(patient)
        ]
        if all(register.same(other, men[0]) for other in men[1:]):
            return men[0] if men else man
    elif not register.is_ambiguous(man):
        return register.described(man)
    raise Unusable(
        "More than one patient has this ID. Give the issuer, birth date or name too, or name one of his "
        "studies with --study."
    )


def _set_apart(db: Connection, rows: _Rows) -> None:
    """Tag the records that may be the erased patient's, so that they never join a remaining namesake."""
    for row in rows.unsure_studies:
        alone = (record := patient_in(row)).tagged(ALONE + row.uid)
        add_links(db, [Link(record=record, read_as=alone, study_uid=row.uid)])
    db.execute(
        update(documents)
        .where(documents.c.id.in_([row.id for row in rows.unsure_documents]))
        .values(tag=ALONE)
    )
    for row in rows.unsure_values:
        this = observations.c.id == row.id
        value = Observation.model_validate_json(
            db.execute(select(observations.c.body).where(this)).scalar_one()
        )
        value = value.model_copy(update={"patient": value.patient.tagged(ALONE)})
        db.execute(update(observations).where(this).values(tag=ALONE, body=value.model_dump_json()))


def _erasure(db: Connection, rows: _Rows, catalogue: Catalogue) -> Erasure:
    keys = {patient.id for patient in rows.patients} | {study_key(row.uid) for row in rows.studies}
    sent = (
        select(outbox.c.peer).join(objects).where(objects.c.report_id.in_([row.id for row in rows.reports]))
    )
    return Erasure(
        studies=len(rows.studies),
        instances=sum(row.path is not None for row in rows.instances),
        reports=len(rows.reports),
        clinical_values=len(rows.observations),
        unsure=len(rows.unsure_studies + rows.unsure_values),
        peers=tuple(sorted(set(db.scalars(sent.where(outbox.c.attempts > 0))))),
        bundles=tuple(bundle.name for bundle in catalogue.bundles.all() if _may_hold(bundle.path, keys)),
    )


def _may_hold(bundle: Path, keys: set[str]) -> bool:
    try:
        return any(map(read_manifest(bundle).trained_on, keys))
    except Unusable:
        return True
