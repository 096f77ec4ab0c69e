"""Compute the features that a run left until after its report. No report changes."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from daemon.catalogue import Catalogue
from daemon.catalogue.audit import add_audit_entry
from daemon.catalogue.database import Transaction
from daemon.catalogue.pending_features import (
    PendingFeatures,
    due_features,
    features_of,
    store_failure,
    store_features,
)
from daemon.catalogue.records import Study
from daemon.catalogue.results import pack, packed_result, unpack
from daemon.catalogue.setups import setup_of
from daemon.catalogue.studies import find_study
from daemon.catalogue.study_inputs import load_inputs
from daemon.intake.verify import Damaged, run_on_intact_files
from daemon.logs import describe_error
from daemon.scheduler.assemble import run_input
from daemon.scheduler.conclude import next_attempt_at, reload_after_run
from daemon.workers import Workers, open_workers, require_capacity
from daemon.workers.job import Analysis
from daemon.workers.process import RunFailed, Stopped
from models.errors import TryLater, Unusable
from pipelines.records.inputs import RunInput
from pipelines.records.result import PipelineResult, StudyResult

log = logging.getLogger(__name__)


def compute_features(
    catalogue: Catalogue, workers: Workers, analysis: Analysis, entry: PendingFeatures
) -> None:
    """Make one attempt. Its outcome is dropped if the entry's result has changed meanwhile."""
    with catalogue.database.read() as db:
        study, before = find_study(db, entry.study_id), packed_result(db, entry.study_id)
    if study is None or before is None:
        return
    outcome: bytes | Exception
    try:
        with catalogue.database.read() as db:
            inputs = _inputs_of_result(db, study, catalogue)
        result = unpack(before)
        task = partial(analysis.compute_features, inputs, names := result.features_pending)
        later = run_on_intact_files(catalogue, inputs, lambda: workers.run(task)) if names else ()
        outcome = pack(_complete(result, later))
    except Stopped:
        return
    except Damaged as error:
        # The series may yet be resent, or fetched again.
        outcome = TryLater(str(error))
    except (TryLater, Unusable, RunFailed) as error:
        outcome = error
    except Exception as error:
        outcome = RunFailed(f"It crashed: {describe_error(error)}")
    with catalogue.database.write() as db:
        reload_after_run(db, catalogue, study)
        if features_of(db, study.id) != entry:
            return
        if isinstance(outcome, Exception):
            store_failure(db, failed := _after_failure(entry, outcome, catalogue))
            log.warning("Study %s: %s", study.uid, failed.reason)
        elif store_features(db, entry, before=before, after=outcome):
            add_audit_entry(db, "used", "Its features were computed.", study_uid=study.uid, actor="scheduler")


def compute_pending_features(catalogue: Catalogue, tell: Callable[[str], object]) -> None:
    """For a command that needs every study's features, whether or not the daemon is running."""
    with catalogue.database.read() as db:
        entries = due_features(db)
    if not entries:
        return
    tell(f"Studies whose features are computed first: {len(entries)}.")
    analysis = Analysis()
    with open_workers(catalogue.settings, analysis) as workers:
        threads = ThreadPoolExecutor(require_capacity(workers))
        try:
            list(threads.map(partial(compute_features, catalogue, workers, analysis), entries))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


def _inputs_of_result(db: Transaction, study: Study, catalogue: Catalogue) -> RunInput:
    setup = setup_of(db, study, catalogue.settings)
    inputs = load_inputs(db, study, setup.settings.clinical, catalogue.settings.patients)
    if inputs.own_images_gone or not (inputs.result and inputs.result.files_key == inputs.files.key):
        raise Unusable("The study's images or outlines are no longer those of its result.")
    return run_input(db, inputs, setup, catalogue.storage)


def _complete(result: StudyResult, later: Iterable[PipelineResult]) -> StudyResult:
    by_name = {part.pipeline: part for part in later}
    parts = (
        one.completed_by(by_name[one.pipeline]) if one.features_pending else one for one in result.results
    )
    return result.model_copy(update={"results": tuple(parts)})


def _after_failure(entry: PendingFeatures, error: Exception, catalogue: Catalogue) -> PendingFeatures:
    if isinstance(error, TryLater):
        entry = replace(entry, postponements=(tries := entry.postponements + 1))
    else:
        entry = replace(entry, failures=(tries := entry.failures + 1))
    if (at := next_attempt_at(catalogue.settings.workers, error, tries)) is None:
        reason = f"Attempt {tries} at its features was the last. {error} Use `prostated reprocess`."
    else:
        reason = f"Attempt {tries} at its features did not finish, and it will be tried again. {error}"
    return replace(entry, due_at=at, reason=reason)
