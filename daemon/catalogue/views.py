"""The records that status queries return. None of them names a patient."""

from datetime import date, datetime
from pathlib import Path

from daemon.catalogue.states import Delivery, Origin, State
from models.record import Record
from pipelines.records.result import Decision


class StudyStatus(Record):
    """A study, its state and the reason for it. `version` is 0 until there is a report."""

    uid: str
    accession: str
    date: date | None
    origin: Origin
    state: State
    reason: str
    last_arrival_at: datetime
    version: int


class ObjectDelivery(Record):
    """The delivery state of one object at one peer."""

    peer: str
    state: Delivery
    reason: str
    attempts: int
    delivered_at: datetime | None


class IssuedObject(Record):
    """One DICOM object of a report."""

    kind: str
    uid: str
    series_uid: str
    path: Path
    deliveries: tuple[ObjectDelivery, ...]


class Version(Record):
    """One version of a study's report; `withdrawn` if it was made under another patient's identity."""

    number: int
    made_at: datetime
    withdrawn: bool
    objects: tuple[IssuedObject, ...]


class StudyDetail(Record):
    """One study's status, selected series and report versions.

    `warnings` concern unused instances and missing features.
    """

    status: StudyStatus
    instances: int
    warnings: tuple[str, ...]
    decisions: tuple[Decision, ...]
    versions: tuple[Version, ...]
    features_pending: bool


class PeerStatus(Record):
    """A peer with objects still to be delivered. `reason` is the cause of its outage or of a failure."""

    name: str
    pending: int
    failed: int
    reason: str = ""
    down_since: datetime | None = None
    retry_at: datetime | None = None


class Removal(Record):
    """An object that went, or may have gone, to a peer under an identity that has since been corrected."""

    study_uid: str
    accession: str
    version: int
    peer: str
    kind: str
    series_uid: str
    uid: str
    rejection_sent: bool


class DamagedSeries(Record):
    """A series to send again, and how many of its stored instances are damaged or missing."""

    study_uid: str
    accession: str
    series_uid: str
    instances: int


class Activity(Record):
    """The studies that have arrived since some time, by state, and the SRs that peers have taken since."""

    studies: dict[State, int]
    reports_delivered: int
    last_arrival_at: datetime | None


class Summary(Record):
    """The daemon at a glance. `totals` only grow; `delivery_seconds` are of the latest first reports."""

    studies: dict[State, int]
    totals: dict[str, int]
    peers: tuple[PeerStatus, ...]
    removals: int
    features_pending: int
    features_failed: int
    damaged: tuple[DamagedSeries, ...]
    erasure_pending: bool
    delivery_seconds: tuple[float, ...]
    free_bytes: int
