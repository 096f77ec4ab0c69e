"""One seeded run: events on one thread, faults on others, and then the oracle."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from daemon.catalogue import State, trash
from daemon.catalogue.backup import back_up
from tests.support.faults import oracle
from tests.support.faults.events import WEIGHTS, Events
from tests.support.faults.hospital import Hospital, Stuck
from tests.support.faults.injection import FAULTS
from tests.support.faults.model import Model
from tests.support.faults.site import Site

_FAULTS_AT_ONCE = 3
_MOST_TRIES = 40
_PACE_SECONDS = 8
_SETTLING_SECONDS = 150


@dataclass
class Outcome:
    """`faults` counts only those that met work in flight."""

    faults: Counter = field(default_factory=Counter)
    events: Counter = field(default_factory=Counter)
    totals: Counter = field(default_factory=Counter)
    violations: list[str] = field(default_factory=list)


def run_faults(folder, *, seed, count=0, kinds=(), script=(), scaled=False):
    """Inject `count` faults, and one of each of `kinds` that the site can have.

    The events in `script` come first. The seed decides the order of the events and of the faults.
    Their timing is the machine's.
    """
    outcome, chance = Outcome(), random.Random(f"events {seed}")
    (folder / "hospital").mkdir(parents=True)
    model = Model(folder / "hospital", chance)
    with Site(folder, scaled=scaled) as site:
        hospital = Hospital(site, model)
        events = Events(hospital, model, chance)
        possible = [fault for fault in FAULTS if fault.possible(site)]
        planned = random.Random(seed).choices(possible, [fault.weight for fault in possible], k=count)
        planned += [fault for fault in possible if fault.name in kinds]
        try:
            _work_under_faults(site, hospital, events, planned, script, seed, outcome)
            site.note("the faults are over")
            events.finish()
            _settle(site, hospital)
        except Stuck as error:
            outcome.violations.append(str(error))
        else:
            outcome.violations += _judge(site, hospital, model)
        outcome.violations += [f"The daemon ended by itself, with status {status}." for status in site.exits]
        reports = {one.SOPInstanceUID for one in site.pacs.ever_received if one.Modality == "SR"}
    outcome.totals.update(
        {
            "men": len(model.men),
            "studies": len(model.studies),
            "studies compared with process": len(model.present_studies),
            "instances acknowledged": hospital.acknowledged,
            "reports delivered": len(reports),
        }
    )
    return outcome


def _work_under_faults(site, hospital, events, planned, script, seed, outcome):
    over, counting, done = threading.Event(), threading.Lock(), []
    site.parts.update({fault.part: threading.Lock() for fault in FAULTS})

    def inject(number, fault):
        chance = random.Random(f"fault {seed} {number}")
        # There are at least as many events as faults.
        while len(done) <= number and not over.wait(0.1):
            pass
        for _ in range(_MOST_TRIES):
            with site.parts[fault.part]:
                if over.is_set():
                    return
                site.note(f"fault {number} begins: {fault.name}")
                met = fault.inject(site, hospital, chance)
                site.note(f"fault {number} {'ends' if met else 'met no work'}: {fault.name}")
            time.sleep(chance.uniform(0, 1))
            if met:
                with counting:
                    outcome.faults[fault.name] += 1
                return

    def happen():
        done.append(name := events.happen(script[len(done) :][:1] or WEIGHTS))
        outcome.events[name] += 1
        site.note(f"event {len(done)} was {name}")

    happen()
    with ThreadPoolExecutor(_FAULTS_AT_ONCE) as threads:
        try:
            injected = [threads.submit(inject, *numbered) for numbered in enumerate(planned)]
            while len(done) < len(script) or not all(one.done() for one in injected):
                happen()
                # The hospital keeps the worker busy, but does not run far ahead of it.
                deadline, runs = time.monotonic() + _PACE_SECONDS, site.logged(" Study ")
                while time.monotonic() < deadline and site.ask(_backlog) not in (0, 1):
                    if site.logged(" Study ") > runs:
                        break
                    time.sleep(0.2)
        finally:
            over.set()
    for one in injected:
        one.result()


def _backlog(status):
    return len(status.recent(state=State.WAITING) + status.recent(state=State.RUNNING))


def _settle(site, hospital):
    """Wait until the daemon has nothing left to do, and neither has its administrator."""

    def is_idle(status):
        summary = status.summary()
        deliveries = sum(one.pending for one in summary.peers)
        features = 0 if summary.damaged else summary.features_pending
        return not (status.outstanding() or features or deliveries or summary.erasure_pending)

    for _ in range(3):
        hospital.tidy()
        deadline, last = time.monotonic() + _SETTLING_SECONDS, None
        while not (site.is_ready and site.ask(is_idle)):
            if (runs := site.logged("INFO Study")) != last:
                deadline, last = time.monotonic() + _SETTLING_SECONDS, runs
            if time.monotonic() > deadline:
                raise Stuck(f"The daemon does not come to rest.\n{site.daemon.command('status')}")
            time.sleep(0.2)
        if not site.ask(lambda status: status.summary().peers or status.damaged()):
            break
    hospital.tidy()


def _judge(site, hospital, model):
    daemon, pacs = site.daemon, site.pacs
    if status := site.stop():
        yield f"The daemon stopped with status {status}."
    # The site allows many attempts, which must not hide a fault that is taken for a crash.
    yield from (line for line in daemon.log.splitlines() if "It crashed" in line)
    for study in daemon.catalogue.status.recent(limit=None):
        if study.uid not in {one.uid for one in model.present_studies}:
            yield f"{study.accession} should not be in the catalogue."
        elif study.state != State.REPORTED:
            yield f"{study.accession} is {study.state}: {study.reason}"
    # The daemon's hourly sweep takes the files that a kill left between their writing and their commit.
    trash.sweep(daemon.catalogue.database, daemon.catalogue.storage, older_than_seconds=0)
    trash.empty(daemon.catalogue.database, daemon.catalogue.storage)
    processed = oracle.process_final_inputs(model, site.folder / "process", daemon.config)
    yield from oracle.wrong_reports(model, pacs.held, processed)
    yield from oracle.wrong_features(daemon.catalogue.results.all(), processed)
    yield from oracle.damaged_deliveries(pacs.received, hospital.spoiled.values())
    yield from oracle.foreign_data(model, pacs.ever_received, pacs.held)
    yield from oracle.lost_instances(model, site.storage)
    yield from oracle.lost_values(model, lambda patient_id: daemon.command("clinical", "show", patient_id))
    # A backup has the rows of either kind of catalogue in a file.
    back_up(daemon.catalogue, site.folder / "rows")
    daemon.catalogue.close()
    yield from oracle.traces_of_forgotten(model, [site.storage, site.folder / "rows"])
