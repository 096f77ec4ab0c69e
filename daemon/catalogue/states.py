"""The states of studies and deliveries, and the counters that let them be totalled without a scan."""

from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, bindparam, insert, update

from daemon.catalogue.prepared import change_rows
from daemon.catalogue.schema import counters

AnyRow = Row[*tuple[Any, ...]]


class State(StrEnum):
    """A study's processing state. A `stored` study is finished and gets no report."""

    WAITING = "waiting"
    RUNNING = "running"
    SCHEDULED = "scheduled"
    REPORTED = "reported"
    STORED = "stored"
    FAILED = "failed"

    @property
    def finished(self) -> bool:
        return self in (State.REPORTED, State.STORED, State.FAILED)


class Origin(StrEnum):
    """How a study came to us, most urgent first."""

    PUSHED = "pushed"
    PRIOR = "prior"
    BACKFILL = "backfill"

    @property
    def priority(self) -> int:
        return list(Origin).index(self)


class Role(StrEnum):
    """What an instance is to a run. Only images and outlines are inputs; readers' marks count as outlines.

    A `report` is an SR or a PDF without marks. Its file is deleted once it has been read for clinical values.
    A `stale` one is a copy that came again under a patient whom the PACS had already corrected.
    """

    IMAGE = "image"
    OUTLINE = "outline"
    REPORT = "report"
    OTHER = "other"
    CONFLICT = "conflict"
    STALE = "stale"


class Delivery(StrEnum):
    """An object's delivery state at one peer. A `cancelled` object was superseded before it was sent."""

    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Milestone(StrEnum):
    """What a clinical value marks for a man on surveillance."""

    PSA = "psa"
    MRI = "mri"
    ENROLMENT = "enrolment"
    TREATMENT = "treatment"


INPUT_ROLES = (Role.IMAGE, Role.OUTLINE)
UNUSED_COPIES = (Role.CONFLICT, Role.STALE)
PRIORITIES = tuple(origin.priority for origin in Origin)

_COUNT = (
    update(counters)
    .where(counters.c.name == bindparam("counter"))
    .values(value=counters.c.value + bindparam("by"))
)


def increment(db: Connection, counter: str, by: int = 1) -> None:
    if not change_rows(db, _COUNT, {"counter": counter, "by": by}):
        db.execute(insert(counters).values(name=counter, value=by))


def back_off(first_seconds: float, longest_seconds: float, failures: int) -> float:
    """The wait after so many failures in a row."""
    return min(first_seconds * 2.0 ** min(failures - 1, 40), max(first_seconds, longest_seconds))
