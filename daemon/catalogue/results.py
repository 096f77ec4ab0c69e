"""Store and load results. They outlive the images, for follow-up, training and export."""

import time
import zlib
from collections.abc import Collection, Iterator

from sqlalchemy import Connection, delete, insert, select, update

from daemon.catalogue.database import Database
from daemon.catalogue.lookup import result_lookup
from daemon.catalogue.records import Study, load
from daemon.catalogue.schema import pending_features, reports, results, studies
from daemon.catalogue.scores import add_scores
from models.errors import Unusable
from pipelines.records.result import StudyResult
from pipelines.records.upgrade import from_format_1

# The first byte of a stored result. A change to the records that old rows do not satisfy takes the next
# number, and `unpack` then converts the old ones.
_FORMAT = 2


class Results:
    """The latest result of each study, and what each version of its report said."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, study_uid: str) -> StudyResult | None:
        with self._database.read() as db:
            body = db.scalar(select(results.c.body).join(studies).where(studies.c.uid == study_uid))
        return unpack(body) if body else None

    def reported(self, study_uid: str, version: int) -> StudyResult | None:
        """The result as one version of the report gave it, without features and pictures."""
        with self._database.read() as db:
            query = select(reports.c.body).join(studies)
            body = db.scalar(query.where(studies.c.uid == study_uid, reports.c.version == version))
        return unpack(body) if body else None

    def all(self, *, newest_first: bool = False, patient_id: str | None = None) -> Iterator[StudyResult]:
        """The results of prostate studies in order of arrival, read one at a time."""
        order = studies.c.id.desc() if newest_first else studies.c.id
        query = select(studies.c.uid).join(results).where(results.c.applies).order_by(order)
        with self._database.read() as db:
            uids = db.scalars(query.where(studies.c.patient_id == patient_id) if patient_id else query).all()
        return (result for uid in uids if (result := self.get(uid)))

    def latest_studies(self, limit: int) -> list[Study]:
        """The prostate studies that have a result, a patient ID and a date; latest date first."""
        known = (results.c.applies, studies.c.date.is_not(None), studies.c.patient_id != "")
        query = (
            select(studies).join(results).where(*known).order_by(studies.c.date.desc(), studies.c.id.desc())
        )
        with self._database.read() as db:
            return load(Study, db.execute(query.limit(limit)))


def save_result(
    db: Connection,
    study_id: int,
    result: StudyResult,
    body: bytes,
    *,
    key: str,
    files_key: str,
    priors: Collection[int] = (),
    deferred: Collection[str] = (),
) -> None:
    """Make this the study's result, and queue its pending features.

    `body` is the result, packed outside the transaction.
    """
    db.execute(delete(results).where(results.c.study_id == study_id))
    db.execute(update(studies).filter_by(id=study_id).values(result_lookup(result)))
    add_scores(db, study_id, result)
    db.execute(
        insert(results).values(
            study_id=study_id,
            key=key,
            files_key=files_key,
            applies=bool(result.reported),
            pipelines=[each.pipeline for each in result.results],
            priors=sorted(priors),
            deferred=sorted(deferred),
            series_used=sorted({series.uid for each in result.results for series in each.series}),
            made_at=time.time(),
            body=body,
        )
    )
    if result.features_pending:
        db.execute(insert(pending_features).values(study_id=study_id, due_at=time.time()))


def stored_result(db: Connection, study_id: int) -> StudyResult | None:
    body = packed_result(db, study_id)
    return unpack(body) if body else None


def packed_result(db: Connection, study_id: int) -> bytes | None:
    body: bytes | None = db.scalar(select(results.c.body).filter_by(study_id=study_id))
    return body


def replace_result(db: Connection, study_id: int, result: StudyResult) -> None:
    """Overwrite a result. It gets a key that no inputs have, so the study runs again when it can."""
    db.execute(update(results).filter_by(study_id=study_id).values(key="", body=pack(result)))
    db.execute(update(studies).filter_by(id=study_id).values(result_lookup(result)))


def pack(result: StudyResult) -> bytes:
    return bytes([_FORMAT]) + zlib.compress(result.model_dump_json().encode(), 3)


def unpack(body: bytes) -> StudyResult:
    if body[0] > _FORMAT:
        raise Unusable(
            f"A stored result has format {body[0]}, which is a newer release's. Upgrade prostated."
        )
    result = StudyResult.model_validate_json(zlib.decompress(body[1:]))
    return from_format_1(result) if body[0] == 1 else result
