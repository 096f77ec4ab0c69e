"""The catalogue's rows as typed records. `schema.py` explains the columns."""

import datetime
import hashlib
import inspect
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from daemon.catalogue.states import AnyRow, Origin, Role, State
from pipelines.records.patient import Patient

R = TypeVar("R")

# Each column that holds part of a patient's record, with its field.
PATIENT_COLUMNS = {
    "patient_id": "id",
    "issuer": "issuer",
    "birth_date": "birth_date",
    "issuer_oid": "issuer_oid",
    "patient_name": "name",
    "sex": "sex",
    "birth_year": "birth_year",
    "tag": "tag",
}
_ENUMS = {"state": State, "origin": Origin, "role": Role}


@dataclass(frozen=True)
class Study:
    """A study and its progress. `patient` is as its images state it, before any join or merge."""

    id: int
    uid: str
    patient: Patient
    name_digest: str
    accession: str
    date: datetime.date | None
    origin: Origin
    reportable: bool
    state: State
    reason: str
    priority: int
    due_at: float | None
    last_arrival_at: float
    last_image_at: float
    has_files: bool
    files_removed_at: float | None
    reprocessed: int
    setup: str | None
    last_version: int
    tried_key: str | None
    failures: int
    postponements: int
    retry_at: float | None
    priors_deadline: float | None


@dataclass(frozen=True)
class Instance:
    """A received instance. `path` is None once retention has removed its file."""

    id: int
    study_id: int
    uid: str
    series_uid: str
    frame_uid: str | None
    role: Role
    patient: Patient
    identity: str
    former_identities: list[str] | None
    refers_to: list[str] | None
    path: str | None
    received_at: float
    sha256: str | None
    damaged_at: float | None


@dataclass(frozen=True)
class ResultInfo:
    """A study's stored result, without its findings."""

    study_id: int
    key: str
    files_key: str
    applies: bool
    pipelines: list[str]
    deferred: list[str]
    series_used: list[str]
    priors: list[int]
    made_at: float


@dataclass(frozen=True)
class Report:
    """One version of a study's report. `body` is the packed result that it states."""

    id: int
    version: int
    patient: Patient
    name_digest: str
    fingerprint: str
    path: str
    withdrawn_at: float | None
    body: bytes


@dataclass(frozen=True)
class Search:
    """The search of the PACS for a study's priors. `next_at` is None once it is over."""

    study_id: int
    next_at: float | None
    failures: int
    caveats: list[str]


def load(kind: type[R], rows: Iterable[AnyRow]) -> list[R]:
    """Make a record of each row. A field takes the column of its name."""
    names = inspect.get_annotations(kind)
    return [kind(**_fields(dict(zip(row._fields, row, strict=True)), names)) for row in rows]


def _fields(columns: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    if "patient" in names:
        columns["patient"] = patient_from(tuple(columns[name] for name in PATIENT_COLUMNS))
    return {name: _ENUMS[name](columns[name]) if name in _ENUMS else columns[name] for name in names}


def patient_in(row: AnyRow) -> Patient:
    return patient_from(tuple(getattr(row, name) for name in PATIENT_COLUMNS))


def patient_columns(patient: Patient) -> dict[str, Any]:
    return {column: getattr(patient, field) for column, field in PATIENT_COLUMNS.items()}


def text_digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:24]


@lru_cache(maxsize=4096)
def patient_from(values: tuple[Any, ...]) -> Patient:
    """The patient of these values, which are in the order of PATIENT_COLUMNS."""
    return Patient(**dict(zip(PATIENT_COLUMNS.values(), values, strict=True)))
