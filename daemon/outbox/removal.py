"""Write rejection notes for reports that went out under a patient who has since been corrected."""

import datetime
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from daemon.catalogue import Catalogue
from daemon.catalogue.deliveries import reports_to_reject
from daemon.catalogue.outbox import destinations, queue_objects, report_objects
from daemon.catalogue.results import unpack
from daemon.intake.verify import find_damaged
from daemon.logs import log_and_continue
from daemon.workers import Workers
from models.durable import protect_and_fsync
from pipelines.records.objects import ReportObject
from pipelines.records.result import StudyInfo
from pipelines.settings import ReportSettings


def issue_rejection_notes(catalogue: Catalogue, workers: Workers) -> None:
    """Write a note for each withdrawn report that was sent to a peer that takes such notes."""
    peers = destinations(catalogue.settings, "rejection")
    if not (peers and workers.capacity):
        return
    with catalogue.database.read() as db:
        work = [
            (report, report_objects(db, report, catalogue.storage), uids, to)
            for report, uids, to in reports_to_reject(db, peers)
        ]
    for report, objects, uids, sent_to in work:
        rejected = [one for one in objects if one.sop_instance_uid in uids]
        folder = catalogue.storage.root / report.path
        with log_and_continue("Writing a rejection note"):
            # The note takes the patient from an intact object, or else from the report's result.
            damaged = {file.uid for file in find_damaged(catalogue, (each.path for each in rejected))}
            sources = [
                each.model_copy(update={"path": Path()}) if each.sop_instance_uid in damaged else each
                for each in rejected
            ]
            settings, study = catalogue.settings.report, unpack(report.body).study
            written = workers.run(partial(_write_note, sources, folder, settings, report.version, study))
            with catalogue.database.write() as db:
                queue_objects(db, report.id, [written], catalogue, only_to=sent_to)


def _write_note(
    rejected: Sequence[ReportObject], folder: Path, settings: ReportSettings, version: int, study: StudyInfo
) -> ReportObject:
    from pipelines.reporting.rejection import write_rejection_note

    now = datetime.datetime.now().astimezone()
    written = write_rejection_note(rejected, folder, settings, created=now, version=version, study=study)
    protect_and_fsync(folder)
    return written
