"""The faults. Each is injected while work is in flight, and returns whether it really met that work."""

import fcntl
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

import psutil
from pydicom import dcmread
from pydicom.errors import InvalidDicomError

from daemon.catalogue import State
from daemon.catalogue.states import Delivery
from tests.support.daemon import workers_of
from tests.support.faults import cluster, pacs

# How long a fault waits for work to meet it.
_CHANCE_SECONDS = 8
_PAST_BUSY_TIMEOUT_SECONDS = 62
_DAY = 86400
_FULL = ("disk is full", "No space left", "disk I/O error", "could not be stored")


@dataclass(frozen=True)
class Fault:
    """`weight` is low for a fault after which a worker spends seconds on imports.

    Two faults of one `part` never overlap. `possible` says whether a site can have the fault.
    """

    name: str
    weight: float
    part: str
    inject: Callable
    possible: Callable = lambda site: True


def _soon(condition, pause=0.05):
    """The condition's first true value, or its last false one."""
    deadline = time.monotonic() + _CHANCE_SECONDS
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
    return value


def _is_running(site):
    return site.ask(lambda status: status.recent(state=State.RUNNING))


def _kill_while_starting(site, _hospital, chance):
    if not _soon(lambda: site.is_ready):
        return False
    site.kill_daemon()
    time.sleep(chance.uniform(0.2, 1.5))
    was_starting = not site.is_ready
    site.kill_daemon()
    return was_starting


def _kill_while_receiving(site, hospital, chance):
    _soon(lambda: site.is_ready and hospital.is_pushing)
    time.sleep(chance.uniform(0.05, 0.4))
    if met := site.is_ready and hospital.is_pushing:
        site.kill_daemon()
    return met


def _kill_while_computing(site, _hospital, chance):
    time.sleep(chance.uniform(0, 1))
    if met := _soon(lambda: site.is_ready and _is_running(site)):
        site.kill_daemon()
    return met


def _kill_while_sending(site, _hospital, _chance):
    killed = threading.Event()
    site.pacs.on_store = lambda: (site.daemon.process.poll() is None and site.kill_daemon(), killed.set())
    killed.wait(_CHANCE_SECONDS)
    site.pacs.on_store = None
    return killed.is_set()


def _busy_workers(site):
    """The processes that are at work on a study, each with the name of its Dask worker if it has one."""
    parents = {None: site.daemon.process}
    if site.cluster:
        parents = {name: site.cluster.processes[name] for name in cluster.WORKERS}
    with suppress(psutil.NoSuchProcess):
        found = ((name, one) for name, parent in parents.items() for one in workers_of(parent))
        return _is_running(site) and [(name, one) for name, one in found if one.status() == "running"]
    return []


def _kill_worker(site, _hospital, chance):
    time.sleep(chance.uniform(0, 1))
    with suppress(psutil.NoSuchProcess):
        if busy := _soon(lambda: _busy_workers(site)):
            busy[0][1].kill()
            return True
    return False


def _kill_dask_worker(site, _hospital, _chance):
    if busy := _soon(lambda: _busy_workers(site)):
        site.cluster.kill(busy[0][0])
    return busy


def _kill_dask_scheduler(site, _hospital, _chance):
    if busy := _soon(lambda: _busy_workers(site)):
        site.cluster.kill(cluster.SCHEDULER)
    return busy


def _pacs_down(site, _hospital, chance):
    site.pacs.__exit__()
    before = site.logged("was not delivered")
    met = _soon(lambda: site.logged("was not delivered") > before)
    time.sleep(chance.uniform(0, 0.5))
    site.pacs.__enter__()
    return met


def _pacs_mood(mood, site, _hospital, chance):
    site.pacs.met.clear()
    site.pacs.mood = mood
    met = site.pacs.met.wait(_CHANCE_SECONDS)
    time.sleep(chance.uniform(0, 0.3))
    site.pacs.mood = None
    return met


def _fill_disk(site, _hospital, chance):
    before = sum(map(site.logged, _FULL))
    if not site.disk.fill(chance.choice((0, chance.randrange(300_000)))):
        return False
    met = _soon(lambda: sum(map(site.logged, _FULL)) > before)
    time.sleep(chance.uniform(0, 1))
    site.disk.free()
    return met


def _lock_sqlite(seconds, site, _hospital, chance):
    def has_waiting_writer():
        # A writer takes this lock before it asks SQLite for its own.
        with (site.storage / "catalogue.lock").open() as turnstile:
            try:
                fcntl.flock(turnstile, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(site.storage / "catalogue.sqlite")) as db,
    ):
        db.execute("BEGIN EXCLUSIVE")
        met = _soon(has_waiting_writer)
        time.sleep(seconds + chance.uniform(0, 1))
        return met
    return False


def _stop_postgres(site, _hospital, chance):
    before = site.logged("catalogue cannot be used")
    site.postgres.stop()
    met = _soon(lambda: site.logged("catalogue cannot be used") > before)
    time.sleep(chance.uniform(0, 1))
    site.postgres.start()
    return met


def _spoil(path, chance):
    """Change a byte of a file, cut it short, or delete it."""
    how, size = chance.choice(("byte", "cut", "delete")), path.stat().st_size
    if how == "delete" or not size:
        path.unlink()
        return
    with path.open("r+b") as file:
        at = file.seek(chance.randrange(size))
        if how == "cut":
            file.truncate()
        else:
            byte = file.read(1)[0]
            file.seek(at)
            file.write(bytes([byte ^ 0x55]))


def _damage_instance(site, hospital, chance):
    with suppress(OSError, InvalidDicomError, AttributeError, IndexError):
        newest = sorted(site.storage.glob("instances/*/*.dcm"), key=lambda path: path.stat().st_mtime)[-150:]
        path = chance.choice([one for one in newest if one not in hospital.spoiled])
        hospital.spoiled[path] = dcmread(path)
        _spoil(path, chance)
        return True
    return False


def _damage_cache(site, _hospital, chance):
    with suppress(OSError, IndexError):
        cached = _soon(lambda: list(site.storage.glob("cache/*/*/*.gz")), 0.2)
        newest = sorted(cached, key=lambda path: path.stat().st_mtime)[-12:]
        _spoil(chance.choice(newest), chance)
        return True
    return False


def _damage_outbox(site, hospital, chance):
    def queued(status):
        return [
            issued.path
            for study in status.undelivered(Delivery.PENDING)
            for version in status.detail(study.uid).versions
            for issued in version.objects
            if any(one.state == Delivery.PENDING for one in issued.deliveries)
            and issued.path not in hospital.spoiled
        ]

    site.pacs.mood = pacs.IS_FULL
    try:
        path = chance.choice(_soon(lambda: site.ask(queued), 0.1) or ())
        hospital.spoiled[path] = dcmread(path)
        _spoil(path, chance)
    except (OSError, IndexError):
        return False
    finally:
        site.pacs.mood = None
    return True


def _jump_clock(direction, site, _hospital, chance):
    """Set the clock wrong while a study is waiting or running, and then right again."""
    if met := _soon(lambda: site.is_ready and site.ask(lambda status: status.outstanding())):
        site.clock.set(direction * chance.choice((90, 3600, 4 * _DAY, 400 * _DAY)))
        time.sleep(chance.uniform(0.5, 3))
        site.clock.set(0)
    return met


def _on_sqlite(site):
    return not site.scaled


def _scaled(site):
    return site.scaled


FAULTS = (
    Fault("daemon killed while starting", 0.7, "daemon", _kill_while_starting),
    Fault("daemon killed while receiving", 1.8, "daemon", _kill_while_receiving),
    Fault("daemon killed while computing", 1.5, "daemon", _kill_while_computing),
    Fault("daemon killed while sending", 1.8, "daemon", _kill_while_sending),
    Fault("worker killed", 2, "daemon", _kill_worker),
    Fault("Dask worker killed", 4, "cluster", _kill_dask_worker, _scaled),
    Fault("Dask scheduler killed", 2.5, "cluster", _kill_dask_scheduler, _scaled),
    Fault("PACS is down", 5, "pacs", _pacs_down),
    *(
        Fault(mood, 4, "pacs", partial(_pacs_mood, mood))
        for mood in (pacs.REJECTS, pacs.IS_FULL, pacs.REFUSES, pacs.DROPS, pacs.FORGETS_TO_ANSWER)
    ),
    Fault("disk full", 12, "disk", _fill_disk, lambda site: site.disk.can_fill),
    Fault("SQLite locked", 12, "database", partial(_lock_sqlite, 0), _on_sqlite),
    Fault(
        "SQLite locked for over a minute",
        0.3,
        "database",
        partial(_lock_sqlite, _PAST_BUSY_TIMEOUT_SECONDS),
        _on_sqlite,
    ),
    Fault("PostgreSQL stopped", 12, "database", _stop_postgres, _scaled),
    Fault("instance damaged", 6, "files", _damage_instance),
    Fault("cache damaged", 5, "files", _damage_cache),
    Fault("queued object damaged", 5, "pacs", _damage_outbox),
    Fault("clock ahead, then right", 7, "clock", partial(_jump_clock, 1)),
    Fault("clock behind, then right", 7, "clock", partial(_jump_clock, -1)),
)
