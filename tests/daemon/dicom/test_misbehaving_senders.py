import random
import struct
import threading
import tracemalloc
from contextlib import ExitStack, suppress

import pytest
from pydicom import uid
from pynetdicom.dsutils import encode

from daemon.dicom.listener import access
from tests.support.dicom_objects import image
from tests.support.dicom_script import ABORT, ACCEPT, REJECT, Script, data_pdu, request_pdu, store_command
from tests.support.dicom_site import listening
from tests.support.orthanc import wait_for


def stores(site):
    with Script(site.port) as sender:
        return sender.associate()[0] == ACCEPT and sender.store(image()) == 0


def attendants():
    return sum(thread.name == "dicom" for thread in threading.enumerate())


def test_stalled_associations_are_closed_to_admit_a_working_sender(tmp_path, monkeypatch):
    monkeypatch.setattr(access, "STALLED_SECONDS", 0.05)
    with (
        listening(tmp_path, listener={"max_associations": 10, "timeout_seconds": 3600}) as site,
        ExitStack() as stack,
    ):
        stalled = [stack.enter_context(Script(site.port)) for _ in range(10)]
        for sender in stalled:
            assert sender.associate()[0] == ACCEPT
            sender.send(data_pdu(bytes(100))[:50])
        wait_for(lambda: stores(site))


def test_one_association_too_many_is_told_to_try_later(tmp_path, monkeypatch):
    monkeypatch.setattr(access, "STALLED_SECONDS", 3600)
    with listening(tmp_path, listener={"max_associations": 1}) as site, Script(site.port) as first:
        first.associate()
        with Script(site.port) as second:
            assert second.associate() == (REJECT, bytes([0, 2, 3, 2]))
        assert first.store(image()) == 0
        first.release()
        wait_for(lambda: stores(site))


def test_half_open_connections_are_bounded_and_lock_nobody_out(tmp_path):
    with listening(tmp_path, listener={"max_associations": 1}) as site, ExitStack() as stack:
        early = stack.enter_context(Script(site.port))
        for _ in range(3 * access.MAX_CALLERS):
            stack.enter_context(Script(site.port, source="127.0.0.2")).send(b"\x01\x00\x00")
        wait_for(lambda: attendants() <= access.MAX_CALLERS)
        assert early.associate()[0] == ACCEPT
        assert early.store(image()) == 0


@pytest.mark.parametrize(
    "said", [b"", request_pdu()[:30], request_pdu(), request_pdu() + b"\x04\x00"], ids=len
)
def test_a_silent_sender_is_dropped(tmp_path, said):
    with listening(tmp_path, listener={"timeout_seconds": 0.1}) as site, Script(site.port) as sender:
        sender.send(said)
        while (kind := sender.read()[0]) is not None:
            assert kind == ACCEPT


def test_port_probes_leave_no_thread_no_memory_and_no_noise(tmp_path, caplog):
    def probe(times):
        for _ in range(times):
            Script(site.port).close()
        with Script(site.port) as last:
            last.associate()
            last.release()
        wait_for(lambda: not attendants())
        return tracemalloc.get_traced_memory()[0]

    with listening(tmp_path) as site:
        tracemalloc.start()
        try:
            before, after = probe(100), probe(500)
        finally:
            tracemalloc.stop()
    assert after - before < 500_000
    assert not caplog.records


@pytest.mark.parametrize(
    "violation",
    [
        b"GET / HTTP/1.1\r\n\r\n"[:6],
        struct.pack(">BxL", 4, 0xFFFFFFF0),
        data_pdu(b"data before any command"),
        data_pdu(b"not a command", command=True),
        data_pdu(bytes(5000), command=True, last=False),
        data_pdu(store_command("1.2"), command=True, context=3),
        data_pdu(store_command("1.2", CommandField=0x20), command=True),
        data_pdu(store_command("1.2"), command=True) * 2,
        request_pdu(),
    ],
    ids=range(9),
)
def test_a_broken_protocol_is_aborted_and_the_listener_goes_on(tmp_path, violation):
    with listening(tmp_path) as site, Script(site.port) as sender:
        sender.associate()
        sender.send(violation)
        assert sender.read()[0] == ABORT
        assert stores(site)


@pytest.mark.filterwarnings("ignore")
def test_no_corrupted_pdu_causes_an_internal_error(tmp_path, caplog):
    dataset, dice = image(SOPInstanceUID=uid.UID("1.2.3")), random.Random(0)
    whole = (
        request_pdu()
        + data_pdu(store_command("1.2.3"), command=True)
        + data_pdu(encode(dataset, False, True))
    )
    with listening(tmp_path) as site:
        for _ in range(100):
            damaged = bytearray(whole)
            damaged[dice.randrange(len(whole))] = dice.randrange(256)
            with Script(site.port) as sender, suppress(OSError):
                sender.send(damaged)
                sender.socket.shutdown(1)
                while sender.read()[0]:
                    pass
        assert stores(site)
    assert "failed with" not in caplog.text
    assert site.leftovers() == []


def test_stopping_ends_open_associations_and_removes_their_files(tmp_path):
    with ExitStack() as stack:
        with listening(tmp_path, listener={"timeout_seconds": 3600}) as site:
            sender = stack.enter_context(Script(site.port))
            sender.associate()
            sender.begin("1.2.3")
            sender.send(data_pdu(bytes(600_000), last=False) * 2)
            wait_for(site.leftovers)
        assert sender.read()[0] is None
    assert site.leftovers() == []
    assert not attendants()
