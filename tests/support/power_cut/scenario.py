"""A day in a site's life, to be traced: `python -m tests.support.power_cut.scenario FOLDER`.

The daemon is a process of its own, with the token analysis. The commands run in this process. What is
checked lies in FOLDER/disk, and the promises that were made are left in FOLDER/promises.
"""

import os
import pickle
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hl7.client import MLLPClient
from pydicom import dcmread

from daemon.demo.pacs import StandInPacs
from models.durable import write_file
from tests.support.daemon import Daemon, run_command, write_settings
from tests.support.light import LIGHT, write_study
from tests.support.orthanc import free_port
from tests.support.power_cut.rules import EXIT, Promise

SENDERS = 4
#: The storages, in FOLDER/disk. The first is the daemon's, and the last is one that release 0.1.0 made.
STORAGES = ("site/data", "restored/data", "released/data")
# The Command Field element of a DIMSE message.
_STORE_REQUEST, _STORE_RESPONSE = (struct.pack("<HHLH", 0, 0x0100, 2, field) for field in (0x0001, 0x8001))
# A table's values take effect with a commit of their own, which advances this counter.
_LAST_IMPORT = "SELECT value FROM counters WHERE name = 'imports finished'"


class Scenario:
    def __init__(self, folder, pacs, daemon):
        self.folder, self.disk, self.pacs, self.daemon = folder, folder / "disk", pacs, daemon
        self.promises, self._reports_seen = [], 0

    def play(self):
        # A daemon that was killed may have made today's folder and not synced it.
        (self.daemon.catalogue.storage.root / "instances").mkdir()
        self.daemon.start()
        with ThreadPoolExecutor(SENDERS) as senders:
            # What this thread writes counts as a command's work, and the dropped table is the hospital's.
            table = senders.submit(self.table, self.disk / "drop" / "values.csv", "DROPPED").result()
            list(senders.map(lambda key: self.push(key, PatientID=f"P{key}"), range(SENDERS)))
        # Large instances take another way to the disk, through the spool's temporary file.
        self.push("large", PatientID="LARGE", ICCProfile=bytes(1_100_000))
        self.send_psa("P0")
        self.collect_reports()
        # A resend, a correction and a conflict.
        self.push(0, PatientID="P0")
        self.push(1, PatientID="RIGHT", PatientName="Panza^Sancho")
        self.push(2, PatientID="P2", pixel=9)
        self.command("conflicts", "--take", "A2")
        self.command("clinical", "import", self.table(self.folder / "values.csv", "P3"))
        write_study(self.folder / "old", "old", PatientID="OLD")
        self.command("backfill", self.folder / "old", "--no-wait")
        self.change_bundles()
        self.daemon.wait_for(lambda: not table.exists() and any(self.disk.glob("drop/imported/*.csv")))
        self.promise("A table's filing", [b"/imported/", b".csv\0"], _values_of("DROPPED"))
        self.daemon.wait_for(lambda: any(dcmread(path).Modality == "KO" for path in self.pacs.received))
        self.collect_reports()
        self.command("backup", self.disk / "backups" / "first")
        self.command("forget", "P0", "--yes")
        assert self.daemon.stop() == 0
        self.command("restore", self.disk / "backups" / "first", storage=STORAGES[1])
        self.command("status", storage=STORAGES[2])

    def promise(self, what, marks, query):
        with self.daemon.catalogue.database.read() as db:
            rows = frozenset(map(tuple, db.exec_driver_sql(query)))
        assert rows, query
        self.promises.append(Promise(what, tuple(marks), query, rows))

    def push(self, key, **attributes):
        for sent in self.pacs.push(
            write_study(self.folder / "sent", str(key), images=4, **attributes), port=self.daemon.port
        ):
            assert sent.outcome == "delivered", sent
            uid = dcmread(sent.path).SOPInstanceUID
            query = f"SELECT path FROM instances WHERE uid = '{uid}'"
            self.promise("A C-STORE response", [_STORE_RESPONSE, uid.encode()], query)

    def send_psa(self, patient_id):
        with MLLPClient("127.0.0.1", self.daemon.settings.laboratory.port) as client:
            assert b"MSA|AA|M1" in client.send_message(psa_message(patient_id))
        self.promise("An HL7 acknowledgement", [b"MSA|AA|M1"], _values_of(patient_id))

    def collect_reports(self):
        self.daemon.wait_until_idle()
        for path in self.pacs.received[self._reports_seen :]:
            self._reports_seen += 1
            uid = dcmread(path).SOPInstanceUID
            query = f"SELECT path FROM objects WHERE uid = '{uid}'"
            self.promise("A report's sending", [_STORE_REQUEST, uid.encode()], query)

    def change_bundles(self):
        """What `train`, `models validate` and `models remove` do to the storage, with a token bundle."""
        (draft := self.folder / "bundle").mkdir()
        (draft / "name").write_text("token")
        for _ in range(2):
            bundle = self.daemon.catalogue.bundles.register(draft, model="token")
        write_file(bundle.path / "name", b"validated")
        _exit("train and validate")
        self.command("models", "remove", "token-1")

    def table(self, path, patient_id):
        path.write_text(f"patient_id,date,psa\n{patient_id},2025-05-01,12.5\n")
        return path

    def command(self, *arguments, storage=STORAGES[0]):
        config = write_settings(self.folder / "command.toml", storage={"path": self.disk / storage})
        run_command(config, *arguments)
        _exit(arguments[0])


def psa_message(patient_id):
    return "\r".join(
        [
            "MSH|^~\\&|LAB|HOSP|PROSTATED|HOSP|202505201200||ORU^R01|M1|P|2.5",
            f"PID|1||{patient_id}",
            "OBR|1||L1|PANEL|||202505200830",
            "OBX|1|NM|2857-1^PSA^LN||6.5|ng/mL|||||F",
        ]
    )


def _values_of(patient_id):
    return f"SELECT body, added_by <= ({_LAST_IMPORT}) FROM observations WHERE patient_id = '{patient_id}'"


def _exit(command):
    Path(os.devnull).write_bytes(EXIT + command.encode())


def main(folder):
    with StandInPacs(folder / "pacs") as pacs:
        daemon = Daemon(
            folder / "settings",
            module=LIGHT,
            storage={"path": folder / "disk" / STORAGES[0]},
            peers={"pacs": pacs.peer.model_copy(update={"objects": ("sr", "seg", "rejection")})},
            clinical={"folder": folder / "disk" / "drop"},
            laboratory={"senders": ["127.0.0.1"], "port": free_port()},
        )
        scenario = Scenario(folder, pacs, daemon)
        try:
            scenario.play()
        finally:
            daemon.kill()
    (folder / "promises").write_bytes(pickle.dumps(scenario.promises))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
