"""Record a run's success or failure."""

import logging
import time

from daemon.catalogue import Catalogue
from daemon.catalogue.database import Transaction
from daemon.catalogue.files import still_damaged
from daemon.catalogue.outbox import add_report, queue_objects, shareable_objects
from daemon.catalogue.patients import wake_patient_of
from daemon.catalogue.records import Study
from daemon.catalogue.results import pack, save_result
from daemon.catalogue.setups import save_setup
from daemon.catalogue.states import State, back_off, increment
from daemon.catalogue.studies import FRESH_START, find_study, set_state
from daemon.catalogue.study_inputs import load_inputs
from daemon.catalogue.trash import discard
from daemon.intake.verify import Damaged
from daemon.scheduler.plan import Plan, final_state, mark_idle
from daemon.scheduler.retract import remove_findings
from daemon.settings.service import WorkerSettings
from daemon.workers.job import RunOutcome
from models.errors import TryLater, Unusable
from pipelines.records.result import StudyResult

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 900
# At the longest wait, a little over three days.
_MOST_POSTPONEMENTS = 300


def record_success(catalogue: Catalogue, plan: Plan, outcome: RunOutcome) -> None:
    """Commit the result, the report and its outbox rows together, unless the inputs have changed."""
    result, folder = outcome.result, catalogue.storage.relative(outcome.folder) if outcome.folder else None
    body, said = pack(result), pack(_as_reported(result)) if folder else b""
    with catalogue.database.write() as db:
        study = _if_current(db, catalogue, plan)
        if study is None:
            discard(db, [folder])
            return
        if not set(outcome.shared) <= set(shareable_objects(db, study, catalogue.storage)):
            discard(db, [folder])
            reason = "Its last report was withdrawn or found damaged while it ran, so it runs again."
            set_state(db, study, State.WAITING, reason, due_at=time.time())
            return
        if plan.retraction:
            remove_findings(db, study.id, plan.retraction)
        else:
            save_result(
                db,
                study.id,
                result,
                body,
                key=plan.inputs.key,
                files_key=plan.inputs.files.key,
                priors=[prior.id for prior in plan.inputs.priors],
                deferred=plan.deferred,
            )
            increment(db, "runs completed")
            # An earlier study may have been given a reading that is now known to be this one's.
            wake_patient_of(db, study.uid)
        version = study.last_version + bool(folder)
        if folder:
            report_id = add_report(
                db,
                study,
                plan.inputs,
                version=version,
                fingerprint=outcome.fingerprint,
                path=folder,
                body=said,
            )
            queue_objects(db, report_id, outcome.objects, catalogue)
        state, reason = final_state(study, applies=bool(result.reported), version=version)
        columns = {
            "last_version": version,
            "setup": save_setup(db, plan.setup) if version else None,
            **FRESH_START,
        }
        if plan.deferred:
            mark_idle(db, study, State.SCHEDULED, "Some pipelines wait for their time.", due_at=0, **columns)
        else:
            # After a retraction, the next look has the study say what it still lacks.
            mark_idle(db, study, state, reason, due_at=0 if plan.retraction else None, **columns)
    log.info("Study %s: %s", study.uid, reason)


def record_failure(catalogue: Catalogue, plan: Plan, error: Exception) -> None:
    """Schedule a retry, or fail the study: at once for Unusable, or else after the last attempt."""
    with catalogue.database.write() as db:
        study = _if_current(db, catalogue, plan)
        if study is None:
            return
        again = study.tried_key == plan.inputs.key
        counter = "postponements" if isinstance(error, TryLater) else "failures"
        tries = (getattr(study, counter) if again else 0) + 1
        columns = {**({} if again else FRESH_START), "tried_key": plan.inputs.key, counter: tries}
        if counter == "failures":
            increment(db, "runs failed")
        at = next_attempt_at(catalogue.settings.workers, error, tries)
        if at is None:
            reason = give_up(db, study, f"Attempt {tries} was the last. {error}", **columns)
        else:
            reason = f"Attempt {tries} did not finish, and it will be tried again. {error}"
            set_state(db, study, State.WAITING, reason, **{**columns, "retry_at": at, "due_at": at})
    log.warning("Study %s: %s", study.uid, reason)


def next_attempt_at(limits: WorkerSettings, error: Exception, tries: int) -> float | None:
    """When to try again after so many errors of this kind, or None if that was the last attempt."""
    most = _MOST_POSTPONEMENTS if isinstance(error, TryLater) else limits.attempts
    if tries >= most or isinstance(error, Unusable):
        return None
    return time.time() + back_off(max(limits.retry_seconds, 0.01), _LONGEST_WAIT_SECONDS, tries)


def record_damage(catalogue: Catalogue, plan: Plan, error: Damaged) -> None:
    """Show the study as failed until the damaged files are replaced. Its last report stands."""
    with catalogue.database.write() as db:
        study = _if_current(db, catalogue, plan)
        if study is None:
            return
        if not still_damaged(db, error.files):
            set_state(db, study, State.WAITING, "Its files were replaced while it ran.", due_at=time.time())
            return
        increment(db, "runs failed")
        # With no `tried_key`, the study runs again when a repair marks its patient as changed.
        mark_idle(db, study, State.FAILED, str(error), **FRESH_START)
    log.warning("Study %s: %s", study.uid, error)


def give_up(db: Transaction, study: Study, cause: str, **columns: object) -> str:
    reason = f"{cause} Resend the study or use `prostated reprocess`."
    mark_idle(db, study, State.FAILED, reason, **columns)
    return reason


def reload_after_run(db: Transaction, catalogue: Catalogue, before: Study) -> Study | None:
    """Reload a study, and drop the cache that the run refilled if its patient was erased or corrected."""
    study = find_study(db, before.id)
    if study is None or study.patient.id != before.patient.id:
        discard(db, [catalogue.storage.cache_name(before.patient.id, before.uid)])
    return study


def _if_current(db: Transaction, catalogue: Catalogue, plan: Plan) -> Study | None:
    """Reload the study. If the run's inputs have changed, queue it again and return None."""
    study = reload_after_run(db, catalogue, plan.inputs.study)
    if study is None:
        return None
    if (
        load_inputs(db, study, plan.setup.settings.clinical, catalogue.settings.patients).key
        == plan.inputs.key
    ):
        return study
    set_state(
        db, study, State.WAITING, "Its inputs changed while it ran, so it runs again.", due_at=time.time()
    )
    return None


def _as_reported(result: StudyResult) -> StudyResult:
    unsaid = {"features": (), "features_pending": False, "missing_features": (), "pictures": ()}
    slim = tuple(each.model_copy(update=unsaid) for each in result.results)
    return result.model_copy(update={"results": slim})
