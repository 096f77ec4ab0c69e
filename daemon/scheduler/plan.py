"""Decide whether a study runs now, waits or is finished, and queue one that is to be reprocessed."""

import datetime
import logging
import time
from dataclasses import dataclass, replace

from daemon.catalogue import Catalogue
from daemon.catalogue.audit import add_audit_entry
from daemon.catalogue.database import Transaction
from daemon.catalogue.patients import flag_shared_id, wake_patient_of
from daemon.catalogue.receiving import ARRIVING, drop_associations, unreleased_associations
from daemon.catalogue.records import Search, Study
from daemon.catalogue.setups import Setup, setup_of
from daemon.catalogue.states import Origin, State
from daemon.catalogue.studies import FRESH_START, get_study, raise_priority, save_search, set_state
from daemon.catalogue.study_inputs import StudyInputs, load_inputs
from daemon.catalogue.withdrawal import withdraw_comparisons, withdraw_reports
from daemon.scheduler.retract import build_retraction
from daemon.settings import Settings
from daemon.settings.cron import next_time
from daemon.settings.service import ScheduleSettings
from models.errors import Unusable
from pipelines.records.result import StudyResult
from pipelines.settings.pipeline_names import pipeline_names

log = logging.getLogger(__name__)

_SEARCH_UNFINISHED = "The search of the PACS for earlier studies had not finished; priors may be missing."
_VALUES_ARRIVING = "Its clinical values have just changed. It runs once the quiet time has passed."
_IMAGES_GONE = (
    "Its inputs have changed, but retention has removed images that it needs, so it cannot run again. "
    "Resend the study and its priors from the PACS."
)


@dataclass(frozen=True)
class Plan:
    """A run that is due. It `adds` to the stored result when only cron pipelines are left to run.

    With a `retraction`, nothing is analysed and that is reported instead.
    """

    inputs: StudyInputs
    setup: Setup
    names: tuple[str, ...]
    deferred: tuple[str, ...]
    adds: bool
    retraction: StudyResult | None = None


def plan_run(db: Transaction, study: Study, catalogue: Catalogue) -> Plan | None:
    """Return the run to start now. If there is none, set the study's state and when it is next due."""
    settings, now = catalogue.settings, time.time()
    until, why = _arrival_wait(db, study, settings.schedule)
    if until > now:
        set_state(db, study, study.state, why if study.state == State.WAITING else study.reason, due_at=until)
        return None
    drop_associations(db, study)
    setup = setup_of(db, study, settings)
    inputs = load_inputs(db, study, setup.settings.clinical, settings.patients)
    if study.last_version and withdraw_comparisons(db, study.id, inputs.his):
        inputs = load_inputs(db, study, setup.settings.clinical, settings.patients)
    flag_shared_id(db, inputs.register, inputs.register.of_study(study.uid))
    if not inputs.files.has_images:
        _without_images(db, inputs, catalogue)
        return None
    times = _cron_times(inputs, settings.schedule)
    deferred = tuple(name for name, at in times.items() if at > now)
    names = tuple(name for name in (times if inputs.current else pipeline_names()) if name not in deferred)
    if study.state == State.FAILED and study.tried_key == inputs.key:
        mark_idle(db, study, State.FAILED, study.reason)
    elif not names and deferred:
        planned = ", ".join(f"{name} at {_clock(times[name])}" for name in deferred)
        so_far = f"Version {study.last_version} is made. " if study.last_version else ""
        mark_idle(db, study, State.SCHEDULED, f"{so_far}Still to run: {planned}.", due_at=min(times.values()))
    elif not names:
        mark_idle(db, study, *final_state(study, applies=bool(inputs.result and inputs.result.applies)))
    elif inputs.own_images_gone or inputs.prior_images_gone:
        if retracted := build_retraction(db, inputs, setup.settings.clinical):
            return Plan(inputs, setup, names=(), deferred=(), adds=False, retraction=retracted)
        if study.reason != _IMAGES_GONE:
            log.warning("Study %s: %s", study.uid, _IMAGES_GONE)
        mark_idle(db, study, State.REPORTED if study.last_version else State.STORED, _IMAGES_GONE)
    elif not _waits(db, inputs, settings, now):
        return Plan(inputs, setup, names, deferred, adds=inputs.current)
    return None


def mark_idle(db: Transaction, study: Study, state: State, reason: str, **columns: object) -> None:
    """Put a study into a resting state, and wake the patient's later studies, which may be waiting for it."""
    set_state(db, study, state, reason, **{"due_at": None, "priors_deadline": None, **columns})
    if study.date:
        wake_patient_of(db, study.uid, after=study.date)


def final_state(study: Study, *, applies: bool, version: int | None = None) -> tuple[State, str]:
    """The state and reason of a study whose result is current."""
    if version := version or study.last_version:
        return State.REPORTED, f"Version {version} of its report is current."
    if not applies:
        return State.STORED, "No pipeline applies to this exam, so it gets no report."
    if study.origin == Origin.PUSHED:
        return State.STORED, "It is older than schedule.report_max_age_days, so it gets no report."
    asked = "as a prior" if study.origin == Origin.PRIOR else "by backfill"
    return State.STORED, f"It was taken in {asked}, so it gets no report unless it is pushed."


def _arrival_wait(db: Transaction, study: Study, schedule: ScheduleSettings) -> tuple[float, str]:
    waits = [(study.last_arrival_at + schedule.quiet_seconds, ARRIVING)]
    for broken_at in unreleased_associations(db, study):
        if broken_at is None:
            until = study.last_arrival_at + schedule.open_association_seconds
            waits.append((until, "An association that brought part of it is still open."))
        else:
            until = broken_at + schedule.interrupted_seconds
            waits.append((until, f"Its transfer broke off; the rest is awaited until {_clock(until)}."))
    return max(waits)


def _without_images(db: Transaction, inputs: StudyInputs, catalogue: Catalogue) -> None:
    study = inputs.study
    if inputs.result and not study.last_image_at:
        mark_idle(db, study, State.STORED, "It was imported from image files, so it gets no report.")
        return
    if inputs.result:
        withdraw_reports(db, study, catalogue.storage)
    if inputs.has_any_image:
        reason = "Its patient was corrected, but not in any image. Resend the whole study."
    else:
        reason = "It has no MR, CT or PET images. Any outlines serve the study they lie on."
    mark_idle(db, study, State.FAILED if inputs.has_any_image else State.STORED, reason)


def _cron_times(inputs: StudyInputs, schedule: ScheduleSettings) -> dict[str, float]:
    """The earliest time for each pipeline that has not yet run on the study.

    One that has run goes again with the rest whenever inputs change, or the next report would either lack
    its findings or carry stale ones.
    """
    if inputs.current and inputs.result:
        names = [name for name in inputs.result.deferred if name in pipeline_names()]
    else:
        names = [name for name in schedule.cron if not (inputs.result and name in inputs.result.pipelines)]
    arrived = inputs.study.last_image_at
    return {name: next_time(schedule.cron[name], arrived) if name in schedule.cron else 0 for name in names}


def _waits(db: Transaction, inputs: StudyInputs, settings: Settings, now: float) -> bool:
    """Make the study wait, if it should: for its next attempt, for more outlines or values, or for priors."""
    study = inputs.study
    if study.tried_key == inputs.key and study.retry_at and study.retry_at > now:
        set_state(db, study, State.WAITING, study.reason, due_at=study.retry_at)
        return True
    changes = (
        (ARRIVING, [row.received_at for row in inputs.files.rows]),
        (_VALUES_ARRIVING, inputs.values_changed_at),
    )
    for reason, times in changes:
        # A time in the future is from a clock that has since been put back.
        last = max((at for at in times if at < now + 1), default=0)
        if (quiet_at := last + settings.schedule.quiet_seconds) > now:
            set_state(db, study, State.WAITING, reason, due_at=quiet_at)
            return True
    searching = _is_searching(db, inputs, settings, now)
    if not (searching or inputs.awaited):
        return False
    deadline = study.priors_deadline or now + settings.priors.wait_seconds
    if not study.reportable:
        # Nobody is waiting for this one, and each earlier study wakes it on reaching an end state.
        deadline = now + 3600
    if deadline <= now:
        return False
    raise_priority(db, inputs.awaited, study.priority)
    what = "The PACS is being searched for priors" if searching else "Earlier studies are being analysed"
    reason = f"{what}; it waits until {_clock(deadline)} at most." if study.reportable else f"{what}."
    kept = deadline if study.reportable else None
    set_state(db, study, State.WAITING, reason, due_at=deadline, priors_deadline=kept)
    return True


def _is_searching(db: Transaction, inputs: StudyInputs, settings: Settings, now: float) -> bool:
    """Whether a first report awaits the search for priors, which this starts if need be."""
    study = inputs.study
    if not study.reportable or (inputs.result and study.last_version):
        return False
    if not any(peer.query for peer in settings.peers.values()):
        return False
    if inputs.search:
        return inputs.search.next_at is not None
    save_search(db, Search(study.id, next_at=now, failures=0, caveats=[_SEARCH_UNFINISHED]))
    return True


def _clock(at: float) -> str:
    return f"{datetime.datetime.fromtimestamp(at):%Y-%m-%d %H:%M}"


def reprocess(catalogue: Catalogue, study_uid: str, *, actor: str = "") -> None:
    """Queue a run with today's settings, bundles and clinical values. A report follows if it would differ."""
    with catalogue.database.write() as db:
        study = get_study(db, study_uid)
        inputs = load_inputs(db, study, catalogue.settings.clinical, catalogue.settings.patients)
        if inputs.own_images_gone:
            raise Unusable("The study's images are not in the storage. Resend it from the PACS.")
        if inputs.search and inputs.search.caveats and inputs.search.next_at is None:
            save_search(db, replace(inputs.search, next_at=time.time()))
        columns = {"reprocessed": study.reprocessed + 1, "setup": None, "due_at": time.time(), **FRESH_START}
        state = State.RUNNING if study.state == State.RUNNING else State.WAITING
        set_state(db, study, state, "It is to be reprocessed.", **columns)
        add_audit_entry(db, "changed", "Reprocessing was asked for.", study_uid=study.uid, actor=actor)
