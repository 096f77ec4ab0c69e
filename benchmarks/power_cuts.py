"""Cut the power of a file system under a busy daemon: nothing that it acknowledged may be lost.

It needs root. The storage lies on an ext4 or XFS file system of its own, in an image file. A cut kills the
daemon and shuts that file system down without flushing its cache or journal. The studies are synthetic and
the analysis a token.
"""

import fcntl
import itertools
import os
import random
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import click
from hl7.client import MLLPClient
from pydicom import dcmread
from pynetdicom.dsutils import split_dataset
from tqdm import tqdm

from daemon.catalogue import Catalogue, State
from daemon.catalogue.files import StoredFile, file_batches
from daemon.catalogue.forget import forget
from daemon.demo.pacs import StandInPacs
from models.durable import sha256_if_readable, write_file
from pipelines.records.patient import Patient
from tests.support.daemon import Daemon
from tests.support.light import LIGHT, study_uid, write_study
from tests.support.orthanc import free_port, wait_for
from tests.support.power_cut.scenario import psa_message

SENDERS, IMAGES = 4, 8
_UNSHARED = "POWER_CUTS_UNSHARED"
# The kernel's FS_IOC_SHUTDOWN, and its flag FS_SHUTDOWN_FLAGS_NOLOGFLUSH.
_SHUTDOWN, _NO_FLUSH = 0x8004587D, struct.pack("I", 2)


class LoopDisk:
    """A new file system in an image file."""

    def __init__(self, folder: Path, kind: str) -> None:
        self.image, self.mount_point, self._device = folder / "image", folder / "disk", ""
        self.mount_point.mkdir()
        with self.image.open("wb") as file:
            file.truncate(2 << 30)
        _run(f"mkfs.{kind}", "-q", self.image)

    @contextmanager
    def mounted(self) -> Iterator[None]:
        self._device = _run("losetup", "--find", "--show", self.image)
        try:
            _run("mount", self._device, self.mount_point)
            try:
                yield
            finally:
                # The killed workers take a moment to let go of their files.
                wait_for(
                    lambda: not subprocess.run(["umount", self.mount_point], capture_output=True).returncode
                )
        finally:
            _run("losetup", "--detach", self._device)

    def cut(self, process_group: int) -> None:
        """Stop the processes and this file system together. Any other file system is refused."""
        descriptor = os.open(self.mount_point, os.O_RDONLY | os.O_DIRECTORY)
        try:
            backing = Path("/sys/block", Path(self._device).name, "loop/backing_file").read_text().strip()
            if (
                os.fstat(descriptor).st_dev != Path(self._device).stat().st_rdev
                or Path(backing) != self.image
            ):
                raise click.ClickException(f"{self.mount_point} is not the image's file system.")
            os.killpg(process_group, signal.SIGKILL)
            fcntl.ioctl(descriptor, _SHUTDOWN, _NO_FLUSH)
        finally:
            os.close(descriptor)


class Hospital:
    """Sends studies, PSA values and tables, and remembers what the daemon has acknowledged."""

    def __init__(self, folder: Path, drop: Path, pacs: StandInPacs) -> None:
        self._folder, self._drop, self._pacs, self._numbers = folder, drop, pacs, itertools.count()
        self.instances: dict[str, Path] = {}
        self.values: set[str] = set()
        self.tables: set[Path] = set()
        self.erased: set[Path] = set()
        self.complete: set[str] = set()
        self.unsent: dict[str, list[Path]] = {}
        self.faults: defaultdict[str, set[object]] = defaultdict(set)
        self._forgotten: set[str] = set()

    def push_study(self, daemon: Daemon) -> None:
        """Like a PACS, it first sends again what was not acknowledged."""
        try:
            key, paths = self.unsent.popitem()
        except KeyError:
            key = str(next(self._numbers))
            ballast = random.Random(key).randbytes(30_000)
            paths = write_study(self._folder, key, images=IMAGES, PatientID=f"P{key}", ICCProfile=ballast)
        for sent in self._pacs.push(paths, port=daemon.port):
            if sent.outcome == "delivered":
                self.instances[dcmread(sent.path).SOPInstanceUID] = sent.path
                paths.remove(sent.path)
        if paths:
            self.unsent[key] = paths
        else:
            self.complete.add(key)

    def send_value(self, daemon: Daemon) -> None:
        patient_id = f"L{next(self._numbers)}"
        with suppress(OSError), MLLPClient("127.0.0.1", daemon.settings.laboratory.port) as client:
            if b"MSA|AA" in client.send_message(psa_message(patient_id)):
                self.values.add(patient_id)
        with suppress(OSError):
            self.tables.update(self._drop.glob("imported/*.csv"))

    def drop_table(self) -> None:
        patient_id = f"T{next(self._numbers)}"
        write_file(
            self._drop / f"{patient_id}.csv", f"patient_id,date,psa\n{patient_id},2025-05-01,6.5".encode()
        )

    def erase_patient(self, catalogue: Catalogue) -> None:
        if key := min(self.complete, default=None):
            files = [file for file in _stored(catalogue) if file.study_uid == study_uid(key)]
            forget(catalogue, Patient(id=f"P{key}"))
            self.complete.remove(key)
            self._forgotten.add(study_uid(key))
            for file in files:
                self.erased.add(catalogue.storage.root / file.path)
                self.instances.pop(file.uid, None)

    def check(self, catalogue: Catalogue) -> None:
        """Compare what the disk holds after a cut with all that was acknowledged or sent before it."""
        root, stored = catalogue.storage.root, {file.uid: file for file in _stored(catalogue)}
        with catalogue.database.read() as db:
            self.faults["catalogue errors"] |= set(db.exec_driver_sql("PRAGMA integrity_check").scalars()) - {
                "ok"
            }
        self.faults["catalogued files damaged"] |= {
            uid for uid, file in stored.items() if sha256_if_readable(root / file.path) != file.sha256
        }
        self.faults["acknowledged instances lost"] |= {
            uid
            for uid, sent in self.instances.items()
            if not (uid in stored and _holds(root / stored[uid].path, sent))
        }
        imports = Counter(table.stem.split()[-1] for table in self.tables)
        self.faults["tables imported again"] |= {name for name, times in imports.items() if times > 1}
        self.faults["acknowledged values lost"] |= {
            patient_id
            for patient_id in self.values | set(imports)
            if [one.value for one in catalogue.observations.of(Patient(id=patient_id))] != [6.5]
        }
        self.faults["erased files back"] |= set(filter(Path.exists, self.erased))
        self.faults["sent objects unknown"] |= {
            uid for uid, study, *_ in self._reports() if uid not in stored and study not in self._forgotten
        }

    def check_reports(self, catalogue: Catalogue) -> None:
        """Once the daemon is idle, each study has a report of all its images, and no version came twice."""
        uids, newest = defaultdict(set), {}
        for uid, study, version, modality, findings in sorted(self._reports(), key=lambda one: one[2]):
            uids[study, version, modality].add(uid)
            newest[study] = findings
        self.faults["reports doubled"] |= {version for version, found in uids.items() if len(found) > 1}
        self.faults["reports missing or wrong"] |= {
            study
            for study in map(study_uid, self.complete)
            if catalogue.status.study(study).state != State.REPORTED
            or not newest.get(study, "").startswith(f"images={IMAGES} ")
        }

    def _reports(self) -> list[tuple[str, str, int, str, str]]:
        return [
            (one.SOPInstanceUID, one.StudyInstanceUID, one.SeriesNumber, one.Modality, one.ImageComments)
            for one in (dcmread(path, stop_before_pixels=True) for path in self._pacs.received)
        ]


def _stored(catalogue: Catalogue) -> list[StoredFile]:
    return [file for batch in file_batches(catalogue.database) for file in batch]


def _holds(stored: Path, sent: Path) -> bool:
    return stored.is_file() and stored.read_bytes().endswith(sent.read_bytes()[split_dataset(sent)[1] :])


def _run(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True).strip()


@contextmanager
def _traffic(hospital: Hospital, daemon: Daemon) -> Iterator[None]:
    stop = threading.Event()

    def repeat(send: Callable[[Daemon], None]) -> None:
        while not stop.wait(0.05):
            send(daemon)

    with ThreadPoolExecutor(SENDERS + 1) as threads:
        running = [
            threads.submit(repeat, send) for send in (hospital.send_value, *[hospital.push_study] * SENDERS)
        ]
        try:
            yield
        finally:
            stop.set()
    for one in running:
        one.result()


@click.command(help=__doc__)
@click.option("--cuts", default=40, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--file-system", type=click.Choice(["ext4", "xfs"]), default="ext4", show_default=True)
@click.option("--without-syncs", is_flag=True, help="The control: the daemon syncs only its catalogue.")
def main(cuts: int, seed: int, file_system: str, without_syncs: bool) -> None:
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as name, StandInPacs(Path(name) / "pacs") as pacs:
        folder = Path(name).resolve()
        disk = LoopDisk(folder, file_system)
        hospital = Hospital(folder / "sent", disk.mount_point / "drop", pacs)
        (folder / "sitecustomize.py").write_text("import os; os.fsync = lambda descriptor: None")
        site = {
            "module": LIGHT,
            "environment": {"PYTHONPATH": str(folder)} if without_syncs else {},
            "storage": {"path": disk.mount_point / "data"},
            "peers": {"pacs": pacs.peer},
            "clinical": {"folder": disk.mount_point / "drop"},
            "laboratory": {"senders": ["127.0.0.1"], "port": free_port()},
            "workers": {"attempts": 100},
            "schedule": {"interrupted_seconds": 0},
        }
        for cut in tqdm(range(cuts), unit="cut"):
            with disk.mounted(), Daemon(folder / "site", **site) as daemon:
                hospital.check(daemon.catalogue)
                hospital.drop_table()
                with _traffic(hospital, daemon):
                    time.sleep(chance.uniform(0.1, 5))
                    if cut % 3 == 2:
                        hospital.erase_patient(daemon.catalogue)
                    disk.cut(daemon.process.pid)
        with disk.mounted(), Daemon(folder / "site", **site) as daemon:
            hospital.check(daemon.catalogue)
            for _ in range(len(hospital.unsent)):
                hospital.push_study(daemon)
            daemon.wait_until_idle()
            hospital.check_reports(daemon.catalogue)
        counts = {
            "cuts": cuts,
            "acknowledged instances": len(hospital.instances),
            "acknowledged HL7 values": len(hospital.values),
            "imported tables": len(hospital.tables),
            "erased files": len(hospital.erased),
            "objects sent": len(pacs.received),
            **{fault: len(found) for fault, found in hospital.faults.items()},
        }
    for what, count in counts.items():
        click.echo(f"{count:6}  {what}")
    if any(hospital.faults.values()):
        raise SystemExit(1)


if __name__ == "__main__":
    # In a mount namespace of its own, no container can copy the mount and keep it busy.
    if not os.environ.get(_UNSHARED):
        os.execvpe(
            "unshare",
            ["unshare", "--mount", sys.executable, *sys.orig_argv[1:]],
            {**os.environ, _UNSHARED: "1"},
        )
    main()
