import socket

from pydicom import dcmread

from daemon.catalogue import State
from daemon.demo.pacs import StandInPacs
from tests.support import light
from tests.support.daemon import Daemon
from tests.support.dicom_script import Script, data_pdu
from tests.support.orthanc import wait_for


def test_a_slow_sender_holds_its_study_open_and_a_kill_leaves_no_temporary_file(tmp_path):
    first, second = map(dcmread, light.write_study(tmp_path, "slow", images=2))
    with (
        StandInPacs(tmp_path / "pacs") as pacs,
        Daemon(tmp_path, module=light.LIGHT, peers={"pacs": pacs.peer}) as daemon,
        Script(daemon.port) as slow,
        Script(daemon.port) as cut_off,
    ):

        def state(key):
            return daemon.catalogue.status.study(light.study_uid(key)).state

        slow.associate()
        assert slow.store(first) == 0
        pacs.push(light.write_study(tmp_path, "later", PatientID="OTHER"), port=daemon.port)
        daemon.wait_for(lambda: state("later") is State.REPORTED)
        assert state("slow") is State.WAITING
        assert slow.store(second) == 0
        slow.release()
        daemon.wait_for(lambda: state("slow") is State.REPORTED)
        assert daemon.catalogue.status.study(light.study_uid("slow")).version == 1

        incoming = daemon.catalogue.storage.incoming
        cut_off.associate()
        cut_off.begin("1.2.3")
        cut_off.send(data_pdu(bytes(600_000), last=False) * 2)
        wait_for(lambda: any(incoming.iterdir()))
        daemon.kill()
        daemon.start()
        assert not any(incoming.iterdir())


def test_a_pacs_that_never_answers_a_query_delays_only_the_comparison_and_not_the_stop(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent, StandInPacs(tmp_path / "pacs") as pacs:
        archive = {"port": silent.getsockname()[1], "query": True, "timeout_seconds": 3600}
        peers = {"pacs": pacs.peer, "archive": {"ae_title": "ARCHIVE", "host": "127.0.0.1", **archive}}
        with Daemon(tmp_path, module=light.LIGHT, peers=peers, priors={"wait_seconds": 0.5}) as daemon:
            pacs.push(light.write_study(tmp_path), port=daemon.port)
            silent.settimeout(120)
            with silent.accept()[0]:
                wait_for(lambda: pacs.received)
                assert daemon.stop() == 0
