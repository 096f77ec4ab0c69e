"""The order of writes and syncs, from a trace of the real daemon and commands."""

import pickle
import re
import sys

import pytest

from tests.support.daemon import REPOSITORY
from tests.support.power_cut.disk import Disk
from tests.support.power_cut.rules import Replay
from tests.support.power_cut.scenario import SENDERS, STORAGES
from tests.support.power_cut.trace import Event, read_events, run_traced
from tests.support.stored_catalogue import unpack_released_site


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    """A function that replays the trace, without the syncs of the paths that match a pattern."""
    folder = tmp_path_factory.mktemp("power").resolve()
    disk = folder / "disk"
    (disk / "drop").mkdir(parents=True)
    unpack_released_site(disk / "released")
    existing = [str(path) for path in (disk, *disk.rglob("*"))]
    files = (disk / storage / "catalogue.sqlite" for storage in STORAGES)
    catalogues = {str(file): file.read_bytes() if file.exists() else b"" for file in files}
    scenario = [sys.executable, "-m", "tests.support.power_cut.scenario", folder]
    run_traced(scenario, folder / "trace", cwd=REPOSITORY)
    events = read_events(folder / "trace", catalogues)
    promises = pickle.loads((folder / "promises").read_bytes())

    def run(without="^$"):
        kept = (event for event in events if not (event.kind == "sync" and re.search(without, event.path)))
        return Replay(str(disk), existing, catalogues, promises).run(kept)

    return run


def test_no_power_cut_loses_what_was_acknowledged_or_brings_back_what_was_erased(replay):
    found = replay()
    assert found.faults == []
    assert found.checked["A C-STORE response"] == 4 * (SENDERS + 4)
    assert found.checked["A report's sending"] > 2 * SENDERS
    kinds = (
        "An HL7 acknowledgement",
        "A table's filing",
        "reference",
        "deletion",
        "erasure",
        "backup",
        "exit",
    )
    assert all(found.checked[kind] for kind in kinds), found.checked


@pytest.mark.parametrize(
    ("without", "faults"),
    [
        (
            "site/data/catalogue.sqlite-wal",
            [
                "A C-STORE response comes before its commit",
                "An HL7 acknowledgement comes before its commit",
                "A table's filing comes before its commit",
                "A report's sending comes before its commit",
                "a delete comes before the commit",
                # A write is laid to its file's last writer, which after some commands is the daemon.
                "-wal is not synced at exit 0",
            ],
        ),
        (r"site/data/(instances|incoming)/.*\.", [r"instances/.*\.dcm is not synced when a commit refers"]),
        (r"site/data/instances/[\d-]+$", [r"\.dcm is not synced when a commit", r"\.dcm can come back"]),
        ("site/data/instances$", [r"instances/.*\.dcm is not synced when a commit refers"]),
        ("disk/site$", ["storage-id is not synced when a commit refers"]),
        (r"reports/.*/sr\.dcm", [r"sr\.dcm is not synced when a commit refers"]),
        ("rejection", [r"rejection-v1\.dcm is not synced when a commit refers"]),
        (r"site/data/reports/[\d-]+$", [r"sr\.dcm is not synced when a commit", "reports/.* can come back"]),
        ("/cache/", ["cache/.* can come back"]),
        (r"bundles/.*\.part", ["/name gets its name before its content"]),
        (r"drop/values\.csv", [r"values\.csv gets its name before its content"]),
        (r"drop/\.reading$", [r"\.reading/.*\.csv is not synced at the daemon's end"]),
        (r"first/instances/.*\.dcm", ["is not synced when backup.json marks"]),
        (r"restored/data/instances/.*\.dcm", ["restored/.* is not synced when a commit refers"]),
        ("released/data/catalogue.sqlite", ["released/.* is not synced at exit 0: status"]),
    ],
)
def test_the_check_fails_when_a_sync_is_left_out(replay, without, faults):
    found = "\n".join(replay(without).faults)
    assert [fault for fault in faults if not re.search(fault, found)] == []


@pytest.mark.parametrize(("began", "kept"), [(1, False), (3, True)])
def test_a_sync_does_not_cover_what_another_thread_did_while_it_ran(began, kept):
    disk = Disk(["/day"])
    disk.apply(Event("create", thread=1, at=2, began=2, path="/day/file"))
    disk.apply(Event("sync", thread=2, at=4, began=began, path="/day"))
    assert disk.keeps("/day/file") == kept
