"""Receiving, beside Orthanc in one run, with both syncing every instance to disk.

    python -m benchmarks.receiving [--instances 2000] [--rounds 3] [--folder DIR]

DCMTK's storescu sends the instances of PROSTATEx-0000 under new UIDs to a real `prostated serve`. Put
`--folder` on the disk that is to be measured. Nothing is deleted until the end, because a file system can be
slow to create files just after many have been deleted.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from itertools import count, islice
from pathlib import Path

import click
import psutil
from pydicom import dcmread
from pydicom.uid import EnhancedMRImageStorage, generate_uid

from daemon.catalogue import Catalogue, State
from daemon.settings import load_settings
from tests.support import needs
from tests.support.dicom_objects import image, saved
from tests.support.orthanc import Orthanc, free_port, wait_for

SETTINGS = """
listener.port = {port}
storage.path = "data"
schedule.quiet_seconds = {quiet}
peers.pacs = {{ ae_title = "SENDER", host = "127.0.0.1" }}
"""
# For each number of senders: the rate against Orthanc's, and the rate while analysing against the idle rate.
TARGETS = {1: (1.3, 0.7), 8: (1.1, 0.5)}


@dataclass(frozen=True)
class Receiver:
    ae_title: str
    port: int
    process: psutil.Process


@dataclass(frozen=True)
class Rate:
    per_second: float
    cpu_ms: float
    worker_cores: float = 0


def copies(folder: Path) -> Iterator[Path]:
    """The real study again and again, each time as another patient's."""
    originals = [dcmread(path) for path in sorted(needs.data("prostatex/ProstateX-0000").rglob("*.dcm"))]
    folder.mkdir()
    series_uids = [dataset.SeriesInstanceUID for dataset in originals]
    for number in count():
        study_uid, renamed = generate_uid(), {uid: generate_uid() for uid in series_uids}
        for index, (dataset, series_uid) in enumerate(zip(originals, series_uids, strict=True)):
            dataset.PatientID, dataset.StudyInstanceUID = f"{folder.name}-{number}", study_uid
            dataset.SeriesInstanceUID, dataset.SOPInstanceUID = renamed[series_uid], generate_uid()
            dataset.save_as(path := folder / f"{number}-{index}.dcm", enforce_file_format=True)
            yield path


def push(receiver: Receiver, paths: Sequence[Path], senders: int) -> Rate:
    command = [needs.program("storescu"), "-R", "-aet", "SENDER", "-aec", receiver.ae_title]
    command += ["127.0.0.1", str(receiver.port)]
    shares = [paths[len(paths) * n // senders : len(paths) * (n + 1) // senders] for n in range(senders)]
    os.sync()
    started, cpu = time.perf_counter(), _cpu_seconds([receiver.process])
    running = [
        subprocess.Popen([*command, *share], env={**os.environ, "TCP_NODELAY": "1"}) for share in shares
    ]
    if sum(sender.wait() != 0 for sender in running):
        raise SystemExit(f"{receiver.ae_title} did not take every instance.")
    seconds, cpu = time.perf_counter() - started, _cpu_seconds([receiver.process]) - cpu
    return Rate(len(paths) / seconds, 1000 * cpu / len(paths))


@contextmanager
def prostated(parent: Path, *, quiet_seconds: int = 3600) -> Iterator[tuple[Receiver, Catalogue]]:
    folder = tempfile.mkdtemp(dir=parent)
    config, port = Path(folder, "config.toml"), free_port()
    config.write_text(SETTINGS.format(port=port, quiet=quiet_seconds))
    with Catalogue.open(load_settings(config)) as catalogue, Path(folder, "log").open("w") as log:
        daemon = psutil.Popen([sys.executable, "-m", "daemon", "serve", "--config", config], stderr=log)
        try:
            wait_for(lambda: "Listening as" in Path(log.name).read_text())
            wait_for(lambda: _is_idle(daemon), 600)
            yield Receiver("PROSTATED", port, daemon), catalogue
        finally:
            daemon.terminate()
            daemon.wait()


def _is_idle(daemon: psutil.Process) -> bool:
    """Whether the workers have finished warming up."""
    processes = [daemon, *daemon.children(recursive=True)]
    before = _cpu_seconds(processes)
    time.sleep(2)
    return _cpu_seconds(processes) - before < 0.1


def _cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def orthanc_rate(parent: Path, paths: Sequence[Path], senders: int) -> Rate:
    options = {"SyncStorageArea": True, "DicomThreadsCount": 8}
    with Orthanc(tempfile.mkdtemp(dir=parent), knows={"SENDER": free_port()}, options=options) as pacs:
        rate = push(Receiver(pacs.ae_title, pacs.port, psutil.Process(pacs.process.pid)), paths, senders)
        assert pacs.rest("/statistics")["CountInstances"] == len(paths)
    return rate


def our_rate(parent: Path, paths: Sequence[Path], senders: int, *, busy_with: Sequence[Path] = ()) -> Rate:
    with prostated(parent, quiet_seconds=1 if busy_with else 3600) as (receiver, catalogue):
        if busy_with:
            push(receiver, busy_with, 1)
            wait_for(lambda: catalogue.status.summary().studies[State.RUNNING], 600)
        workers = receiver.process.children(recursive=True)
        before = _cpu_seconds(workers)
        rate = push(receiver, paths, senders)
        rate = replace(rate, worker_cores=(_cpu_seconds(workers) - before) * rate.per_second / len(paths))
        summary = catalogue.status.summary()
        assert summary.totals["instances received"] == len(paths) + len(busy_with)
        assert not summary.totals["runs failed"]
    return rate


def peak_mb(parent: Path) -> float:
    """The receiving process's peak resident memory, after an instance of 500 MB."""
    frames = {"NumberOfFrames": 1000, "PixelData": bytes(1000 * 512 * 512 * 2)}
    paths = saved(parent, image(rows=512, SOPClassUID=EnhancedMRImageStorage, **frames))
    with prostated(parent) as (receiver, catalogue):
        push(receiver, paths * 2, 1)
        assert catalogue.status.summary().totals["instances received"] == 1
        status = Path(f"/proc/{receiver.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _median(rates: Sequence[Rate]) -> Rate:
    return Rate(*map(statistics.median, zip(*map(astuple, rates), strict=True)))


def _line(name: str, rate: Rate, beside: str = "") -> None:
    print(f"{name:34}{rate.per_second:6.0f} instances/s {rate.cpu_ms:6.2f} CPU ms each  {beside}", flush=True)


@click.command(help=__doc__)
@click.option("--instances", default=2000)
@click.option("--rounds", default=3)
@click.option("--folder", type=click.Path(exists=True, file_okay=False))
def main(instances: int, rounds: int, folder: str | None) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as name:
        parent = Path(name)
        paths, busy_with = (
            list(islice(copies(parent / key), n)) for key, n in (("a", instances), ("b", 500))
        )
        print(f"{len(paths)} instances, {sum(p.stat().st_size for p in paths) >> 20} MB; median of {rounds}")
        for senders, (target, busy_target) in TARGETS.items():
            # The three take turns, because a shared machine's speed drifts from minute to minute.
            turns = [
                (
                    orthanc_rate(parent, paths, senders),
                    our_rate(parent, paths, senders),
                    our_rate(parent, paths, senders, busy_with=busy_with),
                )
                for _ in range(rounds)
            ]
            each = "; ".join(", ".join(f"{rate.per_second:.0f}" for rate in turn) for turn in turns)
            print(f"Each round's rates: {each}")
            theirs, ours, busy = (_median(rates) for rates in zip(*turns, strict=True))
            _line(f"Orthanc, {senders} sending", theirs)
            _line(
                f"prostated, {senders} sending",
                ours,
                f"{ours.per_second / theirs.per_second:.2f}× Orthanc (target {target})",
            )
            _line(
                f"prostated, {senders} sending, analysing",
                busy,
                f"{busy.per_second / ours.per_second:.2f}× idle (target {busy_target}); "
                f"workers used {busy.worker_cores:.2f} cores",
            )
        print(f"Peak memory with a 500 MB instance, sent twice: {peak_mb(parent):.0f} MB (target 300)")


if __name__ == "__main__":
    main()
