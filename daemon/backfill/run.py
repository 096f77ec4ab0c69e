"""Import a plan's studies, and wait for their analysis."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tqdm import tqdm

from daemon.backfill.plan import PlannedStudy
from daemon.catalogue import Catalogue, State
from daemon.feeds.dicom_reports import read_received_reports
from daemon.service import run_until_idle
from models.errors import TryLater, Unusable

PAUSE_SECONDS = 2.0
_OUTAGES_IN_A_ROW = 3


@dataclass
class ImportCounts:
    """Counts of a plan's studies. `untried` were left because of an outage."""

    new: int = 0
    already_here: int = 0
    untried: int = 0
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = f"Taken in: {self.new}. Already here: {self.already_here}. Failed: {len(self.problems)}."
        stopped = (
            [f"Stopped with {self.untried} not tried. The same command resumes."] if self.untried else []
        )
        return "\n".join([*self.problems, counts, *stopped])


def import_studies(entries: Sequence[PlannedStudy], catalogue: Catalogue) -> ImportCounts:
    """Import the studies one by one, pausing while the daemon has a pushed study to work on."""
    imported, outages = ImportCounts(), 0
    with tqdm(entries, desc="Taking in", unit=" studies", disable=None) as progress:
        for done, entry in enumerate(progress, start=1):
            while catalogue.status.pushed_waiting() and catalogue.storage.daemon_running():
                progress.set_postfix_str("a new study goes first")
                time.sleep(PAUSE_SECONDS)
            progress.set_postfix_str("", refresh=False)
            try:
                new = entry.run()
            except (TryLater, Unusable) as error:
                imported.problems.append(f"{entry.label}: {error}")
                outages = outages + 1 if isinstance(error, TryLater) else 0
                if outages == _OUTAGES_IN_A_ROW:
                    imported.untried = len(entries) - done
                    break
            else:
                outages = 0
                imported.new += new
                imported.already_here += not new
            if progress.disable:
                tqdm.write(f"Taking in: {done} of {len(entries)} studies")
    if not catalogue.storage.daemon_running():
        read_received_reports(catalogue)
    return imported


def analyse(entries: Sequence[PlannedStudy], catalogue: Catalogue) -> int:
    """Wait for the daemon to analyse the studies, or do it here when none is running; count the failures."""
    uids = [entry.study_uid for entry in entries]
    with tqdm(
        total=len(catalogue.status.states(uids)), desc="Analysing", unit=" studies", disable=None
    ) as progress:
        left = _watcher(uids, catalogue, progress)
        while left():
            if not catalogue.storage.daemon_running():
                run_until_idle(catalogue.settings, progress=left)
                break
            time.sleep(PAUSE_SECONDS)
        left()
    return sum(state is State.FAILED for state in catalogue.status.states(uids).values())


def summarise_states(entries: Sequence[PlannedStudy], catalogue: Catalogue) -> str:
    """Summarise the studies' states, with the cause of each failure."""
    states = catalogue.status.states(entry.study_uid for entry in entries)
    failed = [entry for entry in entries if states.get(entry.study_uid) is State.FAILED]
    lines = [f"{entry.label}: {catalogue.status.study(entry.study_uid).reason}" for entry in failed]
    waiting = sum(not state.finished for state in states.values())
    lines.append(
        f"Analysed: {len(states) - waiting - len(failed)}. Failed: {len(failed)}. Waiting: {waiting}."
    )
    if waiting:
        when = (
            "The daemon will analyse them"
            if catalogue.storage.daemon_running()
            else "Start `prostated serve` to have them analysed"
        )
        lines.append(f"{when}; `prostated status` shows how far it is.")
    return "\n".join(lines)


def _watcher(uids: Sequence[str], catalogue: Catalogue, progress: tqdm) -> Callable[[], int]:
    """A function that shows the progress, and counts the studies that lack a result or its features."""
    shown = None

    def left() -> int:
        nonlocal shown
        states = catalogue.status.states(uids)
        pending = {study.uid for study in catalogue.status.without_features(failed=False)}
        at_rest = {uid for uid, state in states.items() if state.finished or state is State.SCHEDULED}
        done = len(at_rest - pending)
        progress.update(done - progress.n)
        if progress.disable and done != shown:
            tqdm.write(f"Analysing: {done} of {len(states)} studies")
        shown = done
        return len(states) - done

    return left
