"""The daemon: its services, started in order and stopped in reverse."""

import logging
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from daemon.catalogue import Catalogue, trash
from daemon.catalogue.clock import ClockWatch
from daemon.catalogue.peer_queue import reset_retries
from daemon.catalogue.retention import remove_old_images
from daemon.catalogue.scrub import scrub
from daemon.dicom.listener import Listener
from daemon.feeds.folder import WatchedFolder
from daemon.feeds.hl7.server import laboratory_listener
from daemon.intake import Intake
from daemon.intake.verify import add_missing_checksums
from daemon.outbox.delivery import OutboxSender
from daemon.outbox.removal import issue_rejection_notes
from daemon.priors.refetch import Refetcher
from daemon.runtime import Daemon, every, notify_systemd, repeating
from daemon.scheduler.loop import MOST_RUNS_AT_ONCE, Scheduler
from daemon.scheduler.searches import Searcher
from daemon.settings import Settings
from daemon.workers import open_workers, require_capacity
from daemon.workers.job import Analysis

log = logging.getLogger(__name__)

Service = Callable[[Daemon], None]

_POLL_SECONDS = 0.5
_STALLED_SECONDS = 300
_SEARCHES_AT_ONCE = 3


def start_listener(daemon: Daemon) -> None:
    daemon.intake.recover()
    listener = daemon.start(Listener(daemon.settings, daemon.intake))
    daemon.checks["listener"] = lambda: listener.alive


def start_scheduler(daemon: Daemon) -> None:
    daemon.checks["scheduler"] = lambda: time.monotonic() - daemon.scheduler.last_pass_at < _STALLED_SECONDS
    daemon.start(every(_POLL_SECONDS, "A scheduler pass", lambda: daemon.scheduler.tick(_POLL_SECONDS)))


def start_delivery(daemon: Daemon) -> None:
    reset_retries(daemon.catalogue)
    for name in daemon.settings.receivers:
        step = OutboxSender(daemon.catalogue, name).deliver_next
        thread = daemon.start(repeating(_POLL_SECONDS, f"Delivery to {name}", step))
        daemon.checks[f"delivery to {name}"] = thread.is_alive


def start_prior_search(daemon: Daemon) -> None:
    if any(peer.query for peer in daemon.settings.peers.values()):
        searcher = Searcher(daemon.intake)
        for _ in range(_SEARCHES_AT_ONCE):
            daemon.start(repeating(2, "The search for priors", searcher.search_next))
        daemon.start(repeating(2, "Fetching damaged series", Refetcher(daemon.intake).refetch))


def start_housekeeping(daemon: Daemon) -> None:
    catalogue = daemon.catalogue

    def finish_erasure() -> None:
        scrub(catalogue.database)

    def hourly() -> None:
        trash.sweep(catalogue.database, catalogue.storage, older_than_seconds=600)
        if studies := remove_old_images(catalogue):
            log.info("Retention removed the images of %d studies.", studies)

    daemon.start(repeating(_POLL_SECONDS, "Watching the clock", ClockWatch(catalogue.database).look))
    daemon.start(repeating(3600, "Retention", hourly))
    daemon.start(repeating(86400, "Adding checksums", lambda: add_missing_checksums(catalogue)))
    daemon.start(repeating(5, "Finishing an erasure", finish_erasure))
    daemon.start(repeating(2, "Deleting files", lambda: trash.empty(catalogue.database, catalogue.storage)))
    daemon.start(
        repeating(5, "Writing rejection notes", lambda: issue_rejection_notes(catalogue, daemon.workers))
    )


def start_clinical_feeds(daemon: Daemon) -> None:
    if folder := daemon.settings.clinical.folder:
        daemon.start(every(2, "Reading the clinical folder", WatchedFolder(daemon.catalogue, folder).look))
    if settings := daemon.settings.laboratory:
        daemon.checks["HL7 listener"] = daemon.start(laboratory_listener(settings, daemon.catalogue)).is_alive


def start_console(daemon: Daemon) -> None:
    # A daemon with no `[console]` table loads none of the web libraries.
    if settings := daemon.settings.console:
        from daemon.console.app import create_app
        from daemon.console.drift import DriftWatch
        from daemon.console.learning import LearningWatch
        from daemon.console.server import serving

        drift, learning = DriftWatch(daemon.catalogue), LearningWatch(daemon.catalogue)
        app = create_app(daemon.catalogue, settings, faults=daemon.faults, drift=drift, learning=learning)
        daemon.checks["console"] = daemon.start(serving(app, settings)).is_alive
        daemon.start(drift.watching())
        daemon.start(learning.watching())


SERVICES: list[Service] = [
    start_listener,
    start_scheduler,
    start_delivery,
    start_prior_search,
    start_housekeeping,
    start_clinical_feeds,
    start_console,
]


@contextmanager
def running(
    settings: Settings, *, services: Sequence[Service] = SERVICES, analysis: Analysis | None = None
) -> Iterator[Daemon]:
    """Run the daemon on background threads while the block lasts. Unfinished runs restart next time."""
    analysis = analysis or Analysis()
    with (
        Catalogue.open(settings) as catalogue,
        catalogue.storage.as_only_daemon(),
        ThreadPoolExecutor(MOST_RUNS_AT_ONCE, thread_name_prefix="run") as threads,
        open_workers(settings, analysis) as workers,
        ExitStack() as stack,
    ):
        scheduler = Scheduler(catalogue, workers, analysis, threads=threads)
        stack.callback(scheduler.stop)
        daemon = Daemon(settings, catalogue, Intake(catalogue), workers, scheduler, stack)
        for service in services:
            service(daemon)
        yield daemon


def serve(settings: Settings, *, analysis: Analysis | None = None) -> None:
    """Run until SIGTERM or SIGINT. Exits with 1 if a service dies, so that systemd restarts it."""
    os.umask(0o077)
    stop: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        # Not an Event: a handler that takes a lock can interrupt the very thread that holds it.
        signal.signal(number, lambda received, _: stop.append(received))
    with running(settings, analysis=analysis) as daemon:
        log.info("Ready.")
        notify_systemd("READY=1")
        while not stop:
            if faults := daemon.faults():
                # Logged here, because a stuck service never stops, and the watchdog then kills the daemon.
                log.error("The daemon stops because its %s no longer works.", " and ".join(faults))
                raise SystemExit(1)
            notify_systemd("WATCHDOG=1")
            time.sleep(_POLL_SECONDS)
        notify_systemd("STOPPING=1")
        log.info("Stopping.")


def run_until_idle(
    settings: Settings, progress: Callable[[], object] | None = None, *, analysis: Analysis | None = None
) -> None:
    """Analyse what is waiting, with no listener and no delivery. Raises TryLater if a run is put off."""
    with running(settings, services=[start_scheduler], analysis=analysis) as daemon:
        require_capacity(daemon.workers)
        while daemon.catalogue.status.outstanding():
            if daemon.scheduler.postponed:
                raise daemon.scheduler.postponed
            if progress:
                progress()
            time.sleep(_POLL_SECONDS)
        if progress:
            progress()
