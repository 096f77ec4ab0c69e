"""What was read from radiology and pathology reports, and the clinical values that follow from it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from daemon.catalogue.database import Database
from daemon.catalogue.observations import Observations
from daemon.catalogue.patients import links_of, register_of
from daemon.catalogue.records import Study, patient_columns, patient_in, text_digest
from daemon.catalogue.schema import documents, instances
from pipelines.clinical.reports.document import Document, Entry
from pipelines.clinical.reports.versions import (
    SameMan,
    Statement,
    are_versions,
    is_replaced,
    statements,
    sure_values,
)
from pipelines.records.patient import Patient
from pipelines.settings.patients import PatientSettings


@dataclass(frozen=True)
class PatientDocuments:
    """A working copy of the documents under one patient ID, by number."""

    held: dict[int, Document]
    same_man: SameMan

    @property
    def standing(self) -> list[Statement]:
        return statements(list(self.held.values()), self.same_man)


class Documents:
    """Stores reports as they are read. A write is durable when it returns."""

    def __init__(self, database: Database, observations: Observations, patients: PatientSettings) -> None:
        self._database, self._observations, self._patients = database, observations, patients

    def add(self, new: Iterable[Document], *, actor: str = "") -> None:
        """Store all the documents or none, and bring their patients' values up to date."""
        with self._database.write() as db:
            for document in new:
                self.add_in(db, document, actor=actor)

    def add_in(self, db: Connection, new: Document, *, historical: bool = False, actor: str = "") -> None:
        """Like `add`, in the caller's transaction. A historical document reopens no study."""
        if self._patients.is_placeholder(new.patient.id):
            return
        same_number = load_documents(db, documents.c.identity == new.identity) if new.identity else []
        his = documents_of(db, new.patient.id)
        # A second SR or PDF under one UID takes the first one's place, whichever patient it names.
        copies = [old for old in same_number if old.is_dicom and new.is_dicom]
        if any(_is_resent(new, old) for old in his) or any(_is_older(new, old) for old in copies):
            return
        db.execute(delete(documents).where(documents.c.id.in_([old.number for old in copies])))
        moved = [old for old in same_number if old not in his and _may_be_moved(old, new)]
        for old in moved:
            notice = {"kind": "other", "partial": True, "casts_doubt": True, "patient": old.patient}
            _insert(db, new.model_copy(update=notice).with_entries())
        if new.entries or new.identity or new.replaces:
            _insert(db, _with_decisions(new, his))
        concerned = {one.patient.id: one.patient for one in (*copies, *moved) if one.kind != "other"}
        if new.kind != "other" or any(are_versions(new, old) for old in his):
            concerned[new.patient.id] = new.patient
        for patient in concerned.values():
            with self.editing(db, patient, historical=historical, actor=actor):
                pass

    def doubt_misfiled(self, db: Connection, study: Study, images: Patient, *, actor: str = "") -> None:
        """Make unsure what was read for another patient than the one whom a study's images now name.

        That is the study's SRs and PDFs, and the radiology report with its accession number.
        """
        his = [one for one in documents_of(db, study.patient.id) if one.patient.matches(study.patient)]
        for one in _reports_on(db, study, among=his):
            if one != one.misfiled() and self.are_strangers(db, one.patient, images):
                with self.editing(db, one.patient, actor=actor) as working:
                    if one.number in working.held:
                        working.held[one.number] = working.held[one.number].misfiled()

    def are_strangers(self, db: Connection, one: Patient, other: Patient) -> bool:
        """Whether two records contradict each other, even as joins and merges have them read."""
        if one.matches(other):
            return False
        register = register_of(db, [one.id, other.id], self._patients, only_studies=())
        return not register.of(one).matches(register.of(other))

    @contextmanager
    def editing(
        self, db: Connection, patient: Patient, *, historical: bool = False, actor: str = ""
    ) -> Iterator[PatientDocuments]:
        """Change a patient's documents. His values follow, and replaced documents lose their sentences."""
        stored = {one.number: one for one in documents_of(db, patient.id)}
        with self._observations.editing_in(db, patient, historical=historical, actor=actor) as values:
            yield (working := PatientDocuments(dict(stored), values.same_man))
            standing, held = working.standing, list(working.held.values())
            values.set_read(sure_values(standing), historical=historical)
            for one in held:
                is_gone = one.entries and is_replaced(one, held, values.same_man)
                if (kept := one.with_entries() if is_gone else one) != stored[one.number]:
                    db.execute(update(documents).filter_by(id=one.number).values(body=_body(kept)))
        waiting = {one.document.number for one in standing if one.doubt}
        his = update(documents).where(documents.c.id.in_(stored))
        db.execute(his.values(awaits_review=documents.c.id.in_(waiting)))


def documents_of(db: Connection, patient_id: str) -> list[Document]:
    """The documents under an ID and the IDs linked to it, with the nameless ones that bear on them."""
    ids, _ = links_of(db, [patient_id])
    named = load_documents(db, documents.c.patient_id.in_(ids))
    nameless = load_documents(db, documents.c.patient_id.in_(map(nameless_id, ids))) if named else []
    return named + [one for one in nameless if any(are_versions(one, other) for other in named)]


def erase_misfiled(db: Connection, study: Study) -> None:
    """Delete a study's reports that await review under the patient whom it was first filed under."""
    found = _reports_on(db, study, among=load_documents(db, documents.c.awaits_review))
    misfiled = [one.number for one in found if one.entries and one == one.misfiled()]
    db.execute(delete(documents).where(documents.c.id.in_(misfiled)))


def _reports_on(db: Connection, study: Study, *, among: Iterable[Document]) -> list[Document]:
    """The study's SRs and PDFs, and those of `among` that are radiology reports with its accession number."""
    its = select(instances.c.uid).where(instances.c.study_id == study.id)
    return load_documents(db, documents.c.identity.in_(its)) + [
        one
        for one in among
        if (one.kind == "mri" or one.is_dicom)
        and study.accession.casefold() in map(str.casefold, one.order_numbers)
    ]


def load_documents(db: Connection, *which: ColumnElement[bool]) -> list[Document]:
    return [
        Document.model_validate_json(row.body).model_copy(
            update={"patient": patient_in(row), "number": row.id}
        )
        for row in db.execute(select(documents).where(*which).order_by(documents.c.id))
    ]


def nameless_id(patient_id: str) -> str:
    """What stands for the patient of a correction or cancellation that does not show what it is about.

    It must be remembered, because the report that it concerns may still be on its way.
    """
    return f"#{text_digest(patient_id)}"


def _insert(db: Connection, new: Document) -> None:
    patient = Patient(id=nameless_id(new.patient.id)) if new.kind == "other" else new.patient
    columns = {"identity": new.identity, "awaits_review": False, "body": _body(new)}
    db.execute(insert(documents).values(patient_columns(patient) | columns))


def _body(document: Document) -> str:
    """The patient is kept in the row's columns alone."""
    nameless = document.model_copy(update={"patient": Patient(id=""), "number": 0})
    return nameless.model_dump_json(exclude_defaults=True)


def _is_resent(new: Document, old: Document) -> bool:
    digests = [[entry.digest for entry in one.entries] for one in (new, old)]
    is_his = new.kind == "other" or new.patient == old.patient
    return is_his and digests[0] == digests[1] and _body(new.with_entries()) == _body(old.with_entries())


def _is_older(new: Document, old: Document) -> bool:
    return bool(new.issued_at and old.issued_at and new.issued_at < old.issued_at)


def _may_be_moved(old: Document, new: Document) -> bool:
    """Whether a correction seems to file another patient's report under the right one."""
    is_alike = (old.kind, old.collected_on) == (new.kind, new.collected_on)
    return new.status == "corrected" and not new.is_dicom and bool(old.entries) and is_alike


def _with_decisions(new: Document, stored: Sequence[Document]) -> Document:
    """A person's decision holds in a new version of the report that has the same sentence and day."""
    decided: dict[str, Entry] = {
        entry.digest: entry
        for old in stored
        if are_versions(old, new) and old.collected_on == new.collected_on
        for entry in old.entries
        if entry.state in ("checked", "dismissed")
    }
    return new.with_entries(*(decided.get(entry.digest, entry) for entry in new.entries))
