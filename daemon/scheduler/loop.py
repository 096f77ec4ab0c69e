"""The scheduler's loop: examine the due studies, and supervise each run on a thread."""

import logging
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial

from daemon.catalogue import Catalogue
from daemon.catalogue.audit import add_audit_entry
from daemon.catalogue.database import Transaction
from daemon.catalogue.pending_features import PendingFeatures, due_features
from daemon.catalogue.records import Study
from daemon.catalogue.states import Origin, State
from daemon.catalogue.studies import due_studies, find_study, next_due_at, running_studies, set_state
from daemon.feeds.dicom_reports import read_received_reports
from daemon.intake.verify import Damaged, find_damaged, run_on_intact_files
from daemon.logs import describe_error, log_and_continue
from daemon.scheduler.assemble import build_job
from daemon.scheduler.conclude import give_up, record_damage, record_failure, record_success
from daemon.scheduler.features import compute_features
from daemon.scheduler.plan import Plan, plan_run
from daemon.workers import Workers
from daemon.workers.job import Analysis, Job, RunOutcome
from daemon.workers.process import RunFailed, Stopped
from models.durable import remove_all
from models.errors import TryLater, Unusable

log = logging.getLogger(__name__)

_STUDIES_A_PASS = 200
_READING_SECONDS = 0.3
# A run cannot be interrupted, so none starts for features when a report is this close to being due.
_FEATURES_MARGIN_SECONDS = 10
MOST_RUNS_AT_ONCE = 512


class Scheduler:
    """Starts the runs that are due. Its state is in the catalogue, so a crash loses no work."""

    def __init__(
        self, catalogue: Catalogue, workers: Workers, analysis: Analysis, *, threads: Executor
    ) -> None:
        self._catalogue, self._workers, self._analysis = catalogue, workers, analysis
        self._running: set[int] = set()
        self._computing_features: set[int] = set()
        self._next_due_at: float | None = None
        self._passing = threading.Lock()
        self._stopping = False
        self._threads = threads
        self.last_pass_at = time.monotonic()
        self.postponed: TryLater | None = None

    def tick(self, seconds: float) -> None:
        """Make a pass, and another at each moment before the next tick at which a study becomes due."""
        began_at = looked_at = time.time()
        self.make_pass()
        while (due_at := self._next_due_at) and looked_at < due_at < began_at + seconds:
            time.sleep(min(max(0, due_at - time.time()), seconds))
            looked_at = due_at
            self.make_pass()

    def make_pass(self) -> None:
        """Start what the workers can take: pushed studies, priors, pending features, and then backfill."""
        with self._passing, log_and_continue("A scheduler pass"):
            self.last_pass_at = time.monotonic()
            if self._stopping:
                return
            # A study runs only after its reports are read, so that its first report has their values.
            unread = read_received_reports(self._catalogue, seconds=_READING_SECONDS)
            # With no room, pushed studies are still told why they wait, and start their search for priors.
            wait_reason = None if self._has_room else self._workers.wait_reason
            with self._catalogue.database.read() as db:
                running = running_studies(db)
                due = due_studies(db, limit=_STUDIES_A_PASS, wait_reason=wait_reason)
            for study_id in running - self._running:
                self._examine(study_id)
            due = [study for study in due if study.id not in unread]
            self._examine_due(study for study in due if study.priority < Origin.BACKFILL.priority)
            with self._catalogue.database.read() as db:
                self._next_due_at = next_due_at(db)
            self._start_features()
            self._examine_due(study for study in due if study.priority == Origin.BACKFILL.priority)

    def stop(self) -> None:
        """Start no more runs."""
        with self._passing:
            self._stopping = True

    @property
    def _has_room(self) -> bool:
        busy = len(self._running) + len(self._computing_features)
        return busy < min(self._workers.capacity, MOST_RUNS_AT_ONCE)

    def _examine_due(self, due: Iterable[Study]) -> None:
        for study in due:
            if study.id not in self._running and (self._has_room or study.priority == Origin.PUSHED.priority):
                self._examine(study.id)

    def _start_features(self) -> None:
        due_at = self._next_due_at
        if not self._has_room or (due_at is not None and due_at < time.time() + _FEATURES_MARGIN_SECONDS):
            return
        with self._catalogue.database.read() as db:
            entries = due_features(db, limit=self._workers.capacity)
        for entry in entries:
            if self._has_room and entry.study_id not in self._computing_features:
                self._computing_features.add(entry.study_id)
                self._threads.submit(self._supervise_features, entry)

    def _examine(self, study_id: int) -> None:
        self.last_pass_at = time.monotonic()
        try:
            with self._catalogue.database.write() as db:
                study = find_study(db, study_id)
                if study and study.state == State.RUNNING:
                    set_state(
                        db, study, State.WAITING, "Its run was interrupted, and starts again.", due_at=0
                    )
                    return
                plan = plan_run(db, study, self._catalogue) if study else None
                if not (study and plan):
                    return
                if not self._has_room:
                    set_state(db, study, State.WAITING, self._workers.wait_reason)
                    return
                if plan.retraction:
                    set_state(db, study, State.RUNNING, "Findings are being withdrawn.", due_at=None)
                else:
                    set_state(db, study, State.RUNNING, f"Running {', '.join(plan.names)}.", due_at=None)
                    _audit_use(db, plan)
        except TryLater:
            raise
        except Exception as error:
            # One study that cannot even be examined must not stay first in line for ever.
            with self._catalogue.database.write() as db:
                if study := find_study(db, study_id):
                    log.error("Study %s: %s", study.uid, give_up(db, study, describe_error(error)))
            return
        self._running.add(study_id)
        self._threads.submit(self._supervise, plan)

    def _supervise(self, plan: Plan) -> None:
        # If even the failure cannot be recorded, the next pass finds a running study with no run.
        with log_and_continue("Recording a run"):
            try:
                with self._catalogue.database.read() as db:
                    job = build_job(db, plan, self._catalogue.storage)
                record_success(self._catalogue, plan, self._run_verified(job))
            except Damaged as error:
                record_damage(self._catalogue, plan, error)
            except Stopped:
                return
            except (TryLater, Unusable, RunFailed) as error:
                if isinstance(error, TryLater):
                    self.postponed = TryLater(str(error))
                record_failure(self._catalogue, plan, error)
            except Exception as error:
                record_failure(self._catalogue, plan, RunFailed(f"It crashed: {describe_error(error)}"))
        with self._passing:
            self._running.discard(plan.inputs.study.id)
        self.make_pass()

    def _supervise_features(self, entry: PendingFeatures) -> None:
        with log_and_continue("Recording a run for features"):
            try:
                compute_features(self._catalogue, self._workers, self._analysis, entry)
            finally:
                with self._passing:
                    self._computing_features.discard(entry.study_id)
            # After an attempt that could not be recorded, the next waits for a tick.
            self.make_pass()

    def _run_verified(self, job: Job) -> RunOutcome:
        """Run a job, unless a file that it reads is damaged before or while it runs."""
        inputs, root = job.inputs, self._catalogue.storage.root
        if job.ready:
            # A finished result only takes the patient's details from the files, so it can do without some.
            damaged = {root / file.path for file in find_damaged(self._catalogue, inputs.files)}
            inputs = inputs.model_copy(update={"files": tuple(p for p in inputs.files if p not in damaged)})
            job = job.model_copy(update={"inputs": inputs})
            return self._workers.run(partial(self._analysis.perform, job))
        task, outcomes = partial(self._analysis.perform, job), list[RunOutcome]()
        try:
            run_on_intact_files(self._catalogue, inputs, lambda: outcomes.append(self._workers.run(task)))
        except Damaged:
            # The files may be gone because their patient was erased, so the dropped report goes at once.
            remove_all(outcome.folder for outcome in outcomes if outcome.folder)
            raise
        return outcomes[0]


def _audit_use(db: Transaction, plan: Plan) -> None:
    inputs = plan.inputs
    used = f"{len(inputs.files.paths)} instances, {len(inputs.observations)} clinical values"
    add_audit_entry(
        db,
        "used",
        f"Run of {', '.join(plan.names)} on {used}.",
        study_uid=inputs.study.uid,
        actor="scheduler",
    )
    for prior in inputs.priors:
        add_audit_entry(
            db, "used", f"As a prior of study {inputs.study.uid}.", study_uid=prior.uid, actor="scheduler"
        )
