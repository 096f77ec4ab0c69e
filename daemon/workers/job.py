"""A worker's job for one study: run the pipelines, and write a report if the result has changed."""

import datetime
import hashlib
import uuid
from collections.abc import Sequence
from pathlib import Path

from models.durable import make_folder, protect_and_fsync
from models.record import Record
from pipelines.records.inputs import RunInput
from pipelines.records.objects import ReportObject
from pipelines.records.result import PipelineResult, StudyResult


class NextReport(Record):
    """What is needed to write a report's next version, and to compare it with the current one.

    `heading` changes with the patient's name or the accession number, which a report shows beside the result.
    `previous` is the last result that was sent, and `current` that of the current version, sent or not.
    `shareable` are the current version's objects that the next may keep if they are unchanged.
    """

    folder: Path
    version: int
    heading: str
    replaces: tuple[ReportObject, ...] = ()
    previous: StudyResult | None = None
    current: StudyResult | None = None
    current_fingerprint: str | None = None
    shareable: tuple[ReportObject, ...] = ()


class Job(Record):
    """The inputs of a run and the names of the pipelines to run on them.

    `earlier` holds what other pipelines found on the same inputs. With no `report`, none is written.
    A result that is `ready` is reported as it is, and nothing is analysed.
    """

    inputs: RunInput
    names: tuple[str, ...]
    earlier: tuple[PipelineResult, ...] = ()
    report: NextReport | None = None
    ready: StudyResult | None = None


class RunOutcome(Record):
    """A result and, if it differs from the current report, the files of the next version."""

    result: StudyResult
    fingerprint: str = ""
    folder: Path | None = None
    objects: tuple[ReportObject, ...] = ()

    @property
    def shared(self) -> tuple[ReportObject, ...]:
        """The objects that were written for an earlier version."""
        return tuple(each for each in self.objects if each.path.parent != self.folder)


class Analysis:
    """Calls the pipelines and the report writer. They are imported in the worker, never in the daemon."""

    def warm_up(self) -> None:
        import pipelines.reporting.write  # noqa: F401
        from pipelines.runner.run import warm_up

        warm_up()

    def analyse(self, inputs: RunInput, names: Sequence[str]) -> StudyResult:
        from pipelines.runner.run import run_pipelines

        return run_pipelines(inputs, names)

    def compute_features(self, inputs: RunInput, names: Sequence[str]) -> tuple[PipelineResult, ...]:
        from pipelines.runner.run import compute_features

        return compute_features(inputs, names)

    def write(
        self, result: StudyResult, inputs: RunInput, folder: Path, report: NextReport
    ) -> tuple[ReportObject, ...]:
        from pipelines.reporting.write import write_report

        return write_report(
            result,
            inputs.files,
            folder,
            inputs.settings.report,
            version=report.version,
            created=datetime.datetime.now().astimezone(),
            replaces=report.replaces,
            previous=report.previous,
            shareable=report.shareable,
        )

    def perform(self, job: Job) -> RunOutcome:
        result = job.ready or self.analyse(job.inputs, job.names).with_results(job.earlier)
        report = job.report
        # A study that no longer gives any result still needs a report, to withdraw the standing one.
        if report is None or not (result.reported or report.current):
            return RunOutcome(result=result)
        fingerprint = hashlib.sha256(f"{result.content_fingerprint()} {report.heading}".encode()).hexdigest()
        # A longer history is no reason for a new version, but the PDF must not keep a corrected value.
        corrected = report.current and not set(report.current.history) <= set(result.history)
        if fingerprint == report.current_fingerprint and not corrected:
            return RunOutcome(result=result)
        # Named here, because a cluster may give one job to a second worker while the first is still writing.
        folder = report.folder / uuid.uuid4().hex
        make_folder(folder)
        objects = self.write(result, job.inputs, folder, report)
        protect_and_fsync(folder)
        return RunOutcome(result=result, fingerprint=fingerprint, folder=folder, objects=objects)
