"""The daemon as a process."""

import json
import socket
import subprocess
import sys

import psutil
import pytest
from pydicom import dcmread

from daemon.catalogue import State
from daemon.demo.pacs import StandInPacs
from daemon.service import run_until_idle
from models.errors import TryLater, Unusable
from pipelines.records.patient import Patient
from pipelines.reporting.text import render
from tests.support.daemon import REPOSITORY, Daemon, workers_of
from tests.support.light import BIRTH_DATE, LIGHT, LightAnalysis, study_uid, write_study
from tests.support.needs import data, program
from tests.support.orthanc import Orthanc, free_port, wait_for
from tests.support.site import psa
from tests.support.stored_catalogue import unpack_released_site
from tests.support.validators import assert_valid


def test_a_real_mri_pushed_by_orthanc_comes_back_as_a_report_in_the_same_study(tmp_path):
    """The daemon starts on the storage of release 0.1.0, whose three studies must stay as they are."""
    port = free_port()
    unpack_released_site(tmp_path / "site")
    with Orthanc(tmp_path / "pacs", knows={"PROSTATED": port}) as pacs:
        (study,) = pacs.upload(data("prostatex/ProstateX-0000"))
        with Daemon(tmp_path / "site", port=port, peers={"pacs": pacs.peer(send_results=True)}) as daemon:
            old, runs = (
                daemon.catalogue.status.recent(),
                daemon.catalogue.status.summary().totals["runs completed"],
            )
            pacs.push()
            daemon.wait_until_idle()
            (status,) = (one for one in daemon.catalogue.status.recent() if one not in old)
            assert status.state == State.REPORTED, daemon.log
            (version,) = daemon.catalogue.status.detail(status.uid).versions
            sent = {issued.uid: issued.kind for issued in version.objects if issued.deliveries}
            assert (set(sent.values()), pacs.rest("/studies")) == ({"key_image", "seg", "sr"}, [study])
            for uid in sent:
                (returned,) = pacs.datasets(SOPInstanceUID=uid)
                assert (returned.StudyInstanceUID, returned.PatientID) == (status.uid, "ProstateX-0000")
                returned.save_as(tmp_path / "returned.dcm")
                assert_valid(tmp_path / "returned.dcm")
            found = {f.name: f.value for f in daemon.catalogue.results.get(status.uid).of("gland").findings}
            assert found["gland_volume"] == pytest.approx(44.3, rel=0.2)

            # The study again, now with our own objects in it.
            pacs.push()
            daemon.wait_until_idle()
            assert daemon.catalogue.status.summary().totals["runs completed"] == runs + 1

            value = psa(13.0, date=status.date, patient=Patient(id="ProstateX-0000"))
            daemon.catalogue.observations.add([value])
            daemon.wait_until_idle()
            daemon.catalogue.observations.cancel(value.patient, value.date, "psa")
            daemon.wait_until_idle()
            first, second, third = sorted(pacs.datasets(Modality="SR"), key=lambda sr: sr.SeriesNumber)
            assert first.SOPInstanceUID in str(second.PredecessorDocumentsSequence[0])
            assert ["withdrawn" in render(sr).lower() for sr in (second, third)] == [False, True]
            mapped = " ".join(region.path for region in psutil.Process(daemon.process.pid).memory_maps())
            assert not [
                name for name in ("/torch/", "/SimpleITK/", "/pandas/", "/sklearn/") if name in mapped
            ]
            assert daemon.stop() == 0
    assert "ProstateX-0000" not in daemon.log


def test_it_tells_systemd_refuses_a_second_daemon_and_stops_cleanly_in_mid_run(tmp_path):
    gate = tmp_path / "gate"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, StandInPacs(tmp_path / "pacs") as pacs:
        systemd.bind("")
        systemd.settimeout(120)
        environment = {"NOTIFY_SOCKET": "@" + systemd.getsockname()[1:].decode()}
        with Daemon(
            tmp_path / "site", module=LIGHT, peers={"pacs": pacs.peer}, environment=environment
        ) as daemon:
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            with pytest.raises(Unusable, match="Another daemon is running"):
                run_until_idle(daemon.settings)
            sent = write_study(tmp_path / "sent", StudyDescription="Hang", ImageComments=str(gate))
            pacs.push(sent, port=daemon.port)
            # Nobody reads the socket from here on, which must not hold the daemon up.
            daemon.wait_for(gate.with_suffix(".pid").exists)
            assert json.loads(daemon.command("status", "--json"))["daemon_running"]
            (worker,) = workers_of(daemon.process)
            assert (daemon.stop(), worker.is_running()) == (0, False)
            assert "not running" in daemon.command("status", "A1")
            gate.touch()
            daemon.start()
            daemon.wait_until_idle()
            (worker,) = workers_of(daemon.process)
            daemon.process.kill()
            wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert [dcmread(path).Modality for path in pacs.received] == ["SEG", "SR"]


def test_a_silent_peer_and_a_deadly_study_hold_up_nothing_and_the_log_names_nobody(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent, StandInPacs(tmp_path / "pacs") as pacs:
        dead = {
            "ae_title": "DEAD",
            "host": "127.0.0.1",
            "port": silent.getsockname()[1],
            "send_results": True,
        }
        peers = {"dead": {**dead, "timeout_seconds": 900}, "pacs": pacs.peer}
        with Daemon(tmp_path / "site", module=LIGHT, peers=peers, workers={"attempts": 2}) as daemon:
            with pytest.warns(UserWarning, match="exceeds"):
                for key, how in (("1", "Die"), ("2", "Raise"), ("3", "Prostate"), ("4", "Prostate")):
                    odd = {"PatientID": f"Quixote{key}" * 10, "StudyDescription": how}
                    pacs.push(write_study(tmp_path / "sent", key, **odd), port=daemon.port)
            daemon.wait_for(lambda: len(pacs.received) == 4 and not daemon.catalogue.status.outstanding())
            failed = daemon.catalogue.status.study(study_uid("1"))
            assert (failed.state, "Its worker died" in failed.reason) == (State.FAILED, True)
            assert "Peer dead: 4 objects pending" in daemon.command("status")
            assert daemon.stop() == 0
            told = daemon.log + daemon.command("audit") + daemon.command("status", "A2")
    assert "Quixote" not in told and BIRTH_DATE not in told


def test_stored_studies_are_analysed_with_no_daemon_and_get_no_report(site):
    site.push(site.study() + site.study("2", PatientID="2"), retrieved=True)
    run_until_idle(site.catalogue.settings, analysis=LightAnalysis())
    assert site.catalogue.status.summary().studies[State.STORED] == 2
    assert site.catalogue.results.get(study_uid()) and site.files("reports") == []
    site.push(site.study("3", StudyDescription="Later"), retrieved=True)
    with pytest.raises(TryLater, match="weights are missing"):
        run_until_idle(site.catalogue.settings, analysis=LightAnalysis())


@pytest.mark.parametrize("name", ["prostated.service", "prostated-worker.service"])
def test_the_units_pass_systemds_own_checks(tmp_path, name):
    unit = tmp_path / name
    unit.write_text((REPOSITORY / "systemd" / name).read_text().replace("/opt/prostated", sys.prefix))
    for check in (["verify"], ["security", "--offline=true", "--threshold=20"]):
        ended = subprocess.run([program("systemd-analyze"), *check, unit], capture_output=True, text=True)
        assert (ended.returncode, name in ended.stderr) == (0, False), ended.stdout + ended.stderr
