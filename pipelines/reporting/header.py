"""The patient, study, series and equipment attributes that all report objects share."""

import copy
import datetime
import re
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from pipelines.records.objects import ObjectKind, ReportObject
from pipelines.records.result import StudyInfo
from pipelines.reporting.characters import character_set_for, fit_text
from pipelines.reporting.document import SOFTWARE, SOFTWARE_VERSION
from pipelines.reporting.references import dataset_of
from pipelines.reporting.unchanged import find_same
from pipelines.settings import ReportSettings

_ALWAYS = ("PatientName", "PatientID", "StudyID", "AccessionNumber", "ReferringPhysicianName")
_WHERE_GIVEN = (
    "SpecificCharacterSet",
    "IssuerOfPatientID",
    "IssuerOfPatientIDQualifiersSequence",
    "IssuerOfAccessionNumberSequence",
    "StudyDescription",
)
_DATE = r"\d{4}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
# A malformed one of these would make our object invalid too, so it is left empty.
_WHERE_WELL_FORMED = {
    "PatientBirthDate": _DATE,
    "PatientSex": "[MFO]",
    "StudyDate": _DATE,
    "StudyTime": r"\d\d(\d\d(\d\d(\.\d{1,6})?)?)?",
}
_SERIES_PER_VERSION = 10
_SERIES_OFFSETS: dict[ObjectKind, int] = {
    "sr": 0,
    "key_image": 1,
    "pdf": 2,
    "rtstruct": 3,
    "seg": 4,
    "rejection": 9,
}


def new_uid() -> str:
    """A UUID-derived UID, which needs no registered root."""
    return str(generate_uid(prefix=None))


def identity_from(source: Dataset) -> Dataset:
    """The patient and study attributes of a file, with those that must be present added empty."""
    identity = Dataset()
    identity.StudyInstanceUID = source.StudyInstanceUID
    for keyword in (*_ALWAYS, *_WHERE_GIVEN):
        if source.get(keyword):
            identity.add(copy.deepcopy(source[keyword]))
        elif keyword in _ALWAYS:
            setattr(identity, keyword, "")
    for keyword, form in _WHERE_WELL_FORMED.items():
        value = str(source.get(keyword) or "").strip()
        setattr(identity, keyword, value if re.fullmatch(form, value) else "")
    return identity


def identity_without_files(study: StudyInfo, of_study: Dataset | None = None) -> Dataset:
    """The patient and study as the result has them. Only attributes of the study come from `of_study`."""
    source = Dataset()
    source.StudyInstanceUID, source.AccessionNumber = study.uid, study.accession
    source.PatientID, source.IssuerOfPatientID = study.patient.id, study.patient.issuer
    source.PatientName, source.PatientSex = study.patient.name, study.patient.sex
    if study.patient.issuer_oid:
        qualifier = dataset_of(UniversalEntityID=study.patient.issuer_oid, UniversalEntityIDType="ISO")
        source.IssuerOfPatientIDQualifiersSequence = [qualifier]
    if of_study is not None:
        for keyword in ("StudyTime", "StudyID", "StudyDescription", "ReferringPhysicianName"):
            setattr(source, keyword, str(of_study.get(keyword) or ""))
    for keyword, day in (("PatientBirthDate", study.patient.birth_date), ("StudyDate", study.date)):
        setattr(source, keyword, f"{day:%Y%m%d}" if day else "")
    text = "".join(str(element.value or "") for element in source.iterall() if element.VR != "SQ")
    source.SpecificCharacterSet = character_set_for(text, _character_set(of_study or Dataset()))
    return identity_from(source)


def _character_set(dataset: Dataset) -> list[str]:
    terms = dataset.get("SpecificCharacterSet") or []
    return [terms] if isinstance(terms, str) else list(terms)


@dataclass(frozen=True, eq=False)
class ReportVersion:
    """One version of one study's report, being written to a folder.

    `shareable` are objects of the last version that may stand for new ones with the same content.
    """

    identity: Dataset
    folder: Path
    settings: ReportSettings
    version: int
    created: datetime.datetime
    demonstration: bool = False
    shareable: tuple[ReportObject, ...] = ()

    def new_series(self, kind: ObjectKind, sop_class_uid: str, modality: str, description: str) -> Dataset:
        """Create the first instance of a new series."""
        dataset = Dataset()
        dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.InstanceNumber = sop_class_uid, new_uid(), 1
        dataset.StudyInstanceUID = self.identity.StudyInstanceUID
        dataset.Modality, dataset.SeriesInstanceUID = modality, new_uid()
        first = self.settings.first_series_number + _SERIES_PER_VERSION * (self.version - 1)
        dataset.SeriesNumber = first + _SERIES_OFFSETS[kind]
        # Viewers cut a description short, so what tells the series apart comes first.
        mark = "DEMO " if self.demonstration else ""
        dataset.SeriesDescription = f"{mark}{description} v{self.version} ({SOFTWARE}, unverified)"
        # DICOM times are the hospital's wall clock.
        local = self.created.astimezone()
        dataset.SeriesDate = dataset.InstanceCreationDate = f"{local:%Y%m%d}"
        dataset.SeriesTime = dataset.InstanceCreationTime = f"{local:%H%M%S}"
        if kind != "rtstruct":
            dataset.ContentDate, dataset.ContentTime = dataset.SeriesDate, dataset.SeriesTime
        dataset.Manufacturer = dataset.ManufacturerModelName = SOFTWARE
        dataset.SoftwareVersions, dataset.DeviceSerialNumber = SOFTWARE_VERSION, "1"
        dataset.ContentQualification = "RESEARCH"
        if self.settings.institution:
            dataset.InstitutionName = self.settings.institution
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        return dataset

    def save(self, kind: ObjectKind, dataset: Dataset, name: str) -> ReportObject:
        """Add the patient and study, and write the file `name`.dcm, unless an earlier object is the same."""
        character_set = fit_text(dataset, _character_set(self.identity))
        dataset.update(copy.deepcopy(self.identity))
        dataset.SpecificCharacterSet = character_set
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{name}.dcm"
        # pydicom would replace the error of a full disk with one that cannot be told from bad data.
        dataset.save_as(encoded := BytesIO(), enforce_file_format=True)
        path.write_bytes(encoded.getbuffer())
        if same := find_same(path, [old for old in self.shareable if old.kind == kind]):
            path.unlink()
            return same
        return ReportObject(
            kind=kind,
            path=path,
            sop_class_uid=str(dataset.SOPClassUID),
            sop_instance_uid=str(dataset.SOPInstanceUID),
            series_uid=str(dataset.SeriesInstanceUID),
        )
