import errno
import logging
import os
import shutil
import struct
import subprocess
import sys
import zlib
from collections import namedtuple
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import given, strategies
from pydicom import dcmread, uid
from pynetdicom import AE
from pynetdicom.dsutils import encode, split_dataset
from sqlalchemy import select

from daemon.catalogue.schema import instances
from daemon.demo.pacs import StandInPacs
from daemon.dicom.conformance import Status
from daemon.dicom.listener import Listener
from daemon.dicom.listener.negotiation import read_request
from daemon.dicom.listener.transport import PduSocket, ProtocolError
from daemon.intake import Arrival
from daemon.intake.header import read_header
from models.durable import sha256_of
from models.errors import Unusable
from pipelines.records.sop_classes import STORED_CLASSES
from tests.support import needs
from tests.support.dicom_objects import image, saved
from tests.support.dicom_script import ACCEPT, REJECT, Script, data_pdu, request_pdu
from tests.support.dicom_site import listening
from tests.support.orthanc import Orthanc, wait_for


@pytest.fixture
def site(tmp_path):
    with listening(tmp_path, listener={"max_instance_mb": 1}) as site:
        yield site


@pytest.fixture
def sender(site):
    with Script(site.port) as script:
        assert script.associate()[0] == ACCEPT
        yield script


def deflated(content):
    return zlib.compress(content, wbits=-zlib.MAX_WBITS)


def test_orthanc_pushes_a_study_and_the_objects_that_we_ignore_do_not_fail_it(site, tmp_path):
    kept = [image(SOPClassUID=sop_class, StudyInstanceUID="1.2") for sop_class in STORED_CLASSES[:12]]
    others = (uid.SecondaryCaptureImageStorage, uid.EncapsulatedCDAStorage, "1.3.12.2.1107.5.9.1")
    ignored = [image(SOPClassUID=sop_class, StudyInstanceUID="1.2") for sop_class in others]
    with Orthanc(tmp_path / "pacs", knows={"PROSTATED": site.port}) as pacs:
        pacs.rest("/modalities/PROSTATED/echo", {})
        pacs.upload(*saved(tmp_path, *kept, *ignored))
        assert pacs.push()["FailedInstancesCount"] == 0
    assert {one.SOPInstanceUID for one in site.stored()} == {one.SOPInstanceUID for one in kept}


def test_dcmtk_sends_every_transfer_syntax_and_its_pixels_are_stored_untouched(site, tmp_path):
    options = {
        "4.50": "-xy",
        "4.70": "-xs",
        "4.80": "-xt",
        "4.81": "-xu",
        "4.90": "-xv",
        "4.91": "-xw",
        "2.5": "-xr",
    }
    sent = {}
    for path in sorted(needs.data("encodings/ct-syntaxes").glob("[JR]*.dcm")):
        dataset = dcmread(path)
        if option := options.get(".".join(dataset.file_meta.TransferSyntaxUID.split(".")[-2:])):
            dataset.SOPInstanceUID = uid.generate_uid()
            sent[dataset.SOPInstanceUID] = dataset
            call = [needs.program("storescu"), "-R", option, "-aet", "PACS", "-aec", "PROSTATED", "127.0.0.1"]
            subprocess.run([*call, str(site.port), *saved(tmp_path, dataset)], check=True)
    stored = site.stored()
    assert len(stored) == len(sent) == 6
    for dataset in stored:
        assert dataset.file_meta.TransferSyntaxUID == sent[dataset.SOPInstanceUID].file_meta.TransferSyntaxUID
        assert dataset.PixelData == sent[dataset.SOPInstanceUID].PixelData


def test_the_senders_own_bytes_are_on_disk_and_catalogued_before_success(site, sender, monkeypatch):
    synced, fsync = [], os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino) or fsync(descriptor)
    )
    dataset = image(rows=300)
    assert sender.store(dataset) == Status.SUCCESS
    (path,) = (path for path in (site.settings.storage.path / "instances").rglob("*") if path.is_file())
    assert path.read_bytes()[split_dataset(path)[1] :] == encode(dataset, False, True)
    assert {path.stat().st_ino, path.parent.stat().st_ino} <= set(synced)
    assert path.stat().st_mode & 0o077 == 0
    assert site.catalogue.status.detail(dataset.StudyInstanceUID).instances == 1
    assert site.leftovers() == []


def test_a_resend_changes_nothing_and_other_pixels_under_one_uid_overwrite_nothing(site, sender):
    first = image()
    assert [sender.store(first), sender.store(first)] == [0, 0]
    assert len(site.stored()) == 1
    other = image(SOPInstanceUID=first.SOPInstanceUID, StudyInstanceUID=first.StudyInstanceUID, rows=4)
    assert sender.store(other) == 0
    assert sorted(one.Rows for one in site.stored()) == [4, 8]
    assert "kept apart" in site.catalogue.status.detail(first.StudyInstanceUID).warnings[0]


@pytest.mark.parametrize("cut", [1, 128, 134, 140, 300, 10_000])
def test_a_truncated_object_is_refused_and_a_resend_heals_it(site, sender, cut):
    dataset = image()
    assert sender.store(dataset, encode(dataset, False, True)[:-cut]) == Status.CANNOT_UNDERSTAND
    assert site.stored() == site.leftovers() == []
    assert sender.store(dataset) == Status.SUCCESS


def test_an_object_that_is_not_what_was_announced_is_refused(site, sender):
    assert sender.store(image(), b"%PDF-1.4 " * 100) == Status.CANNOT_UNDERSTAND
    assert sender.store(image(), encode(image(), False, True)) == Status.DOES_NOT_MATCH
    assert sender.store(image(StudyInstanceUID="")) == Status.CANNOT_UNDERSTAND
    assert site.stored() == site.leftovers() == []


def test_an_instance_past_the_limit_is_refused_before_its_end_and_leaves_the_disk(site, sender):
    sender.begin("1.2.3")
    for _ in range(3):
        sender.send(data_pdu(bytes(500_000), last=False))
    answer = sender.answer()
    assert (answer.Status, answer.ErrorComment) == (
        Status.TOO_LARGE,
        "It is over 1 MB (listener.max_instance_mb).",
    )
    assert site.leftovers() == []
    sender.send(data_pdu(bytes(500_000)))
    assert sender.store(image()) == Status.SUCCESS


def test_real_senders_read_an_early_refusal_and_go_on(site, tmp_path):
    paths = saved(tmp_path, image(rows=1200), image())
    sent = StandInPacs(tmp_path).push(paths, port=site.port)
    assert [one.outcome for one in sent] == ["refused", "delivered"]
    call = [
        needs.program("storescu"),
        "-d",
        "-nh",
        "-aet",
        "PACS",
        "-aec",
        "PROSTATED",
        "127.0.0.1",
        str(site.port),
    ]
    output = subprocess.run(
        [*call, *paths], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout
    assert "0xc001" in output and "0x0000: Success" in output


def test_a_deflated_instance_counts_at_its_inflated_size(site):
    small, large = image(rows=700), image(rows=2000)
    with Script(site.port) as sender:
        sender.associate(syntax=uid.DeflatedExplicitVRLittleEndian)
        assert sender.store(large, deflated(encode(large, False, True))) == Status.TOO_LARGE
        assert sender.store(small, deflated(encode(small, False, True))[:-9]) == Status.CANNOT_UNDERSTAND
        assert sender.store(small, deflated(encode(small, False, True)) + b"\0") == Status.SUCCESS
    assert [one.PixelData for one in site.stored()] == [small.PixelData]


def test_a_nearly_full_disk_is_out_of_resources_until_there_is_room(site, sender, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
        assert sender.store(image()) == Status.OUT_OF_RESOURCES
    assert sender.store(image()) == Status.SUCCESS


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (OSError(errno.ENOSPC, "No space"), Status.OUT_OF_RESOURCES),
        (KeyError("Secret^Sam"), Status.PROCESSING_FAILURE),
    ],
)
def test_a_failed_write_is_never_answered_with_success(site, sender, monkeypatch, caplog, error, status):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(Arrival, "receive", fail)
    assert sender.store(image()) == status
    assert site.leftovers() == []
    assert "Refused" in caplog.text and "Secret" not in caplog.text


def test_a_sender_that_dies_within_an_instance_leaves_no_file(tmp_path):
    with listening(tmp_path) as site:
        with Script(site.port) as sender:
            sender.associate()
            sender.begin("1.2.3")
            sender.send(data_pdu(bytes(600_000), last=False) * 2)
            wait_for(site.leftovers)
        wait_for(lambda: not site.leftovers())


@pytest.mark.parametrize("rows", [4, 724, 725], ids=["small", "just in memory", "spooled"])
def test_the_checksum_and_header_are_those_of_the_stored_file(tmp_path, rows):
    dataset = image(rows=rows)
    del dataset.SOPClassUID
    dataset.PixelData = dataset.PixelData[: -2000 if rows == 724 else None]
    with listening(tmp_path) as site, Script(site.port) as sender:
        sender.associate()
        assert sender.store(dataset) == Status.SUCCESS
        with site.catalogue.database.read() as db:
            row = db.execute(select(instances)).one()
    path = site.catalogue.storage.root / row.path
    assert path.read_bytes()[split_dataset(path)[1] :] == encode(dataset, False, True)
    assert (row.sha256, row.identity, row.role) == (sha256_of(path), read_header(path).identity, "image")


@pytest.mark.parametrize("piece", [1, 5, 77, 1 << 16])
def test_pdus_are_read_however_the_network_cuts_them(piece):
    pdus = [data_pdu(bytes([size % 251]) * size) for size in (0, 3, 200, 70_000 if piece > 5 else 9, 1)]
    stream = BytesIO(b"".join(pdus))
    connection = Mock(gettimeout=lambda: 60, recv_into=lambda buffer: stream.readinto(buffer[:piece]))
    wire = PduSocket(connection, "")
    assert [bytes(wire.read(60)[1]) for _ in pdus] == pdus
    with pytest.raises(EOFError):
        wire.read(60)


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_uid_never_becomes_a_path(site, sender, tmp_path):
    assert sender.store(image(SOPInstanceUID="../../../evil", StudyInstanceUID="../evil")) == Status.SUCCESS
    assert not list(tmp_path.rglob("*evil*"))


@pytest.mark.parametrize(
    ("source", "titles", "reason", "logged"),
    [
        ("127.0.0.1", {"calling": "STRANGER"}, 3, "no peer in the settings has this AE title"),
        ("127.0.0.2", {}, 3, "neither peers.pacs.host nor in its also_from"),
        ("127.0.0.1", {"called": "SOMEONE"}, 7, "listener.ae_title is 'PROSTATED'"),
    ],
)
def test_only_listed_peers_are_let_in(site, caplog, source, titles, reason, logged):
    with Script(site.port, source=source) as caller:
        assert caller.associate(**titles) == (REJECT, bytes([0, 1, 1, reason]))
    assert logged in caplog.text


def test_a_peer_is_known_by_host_name_and_by_network(tmp_path):
    with listening(
        tmp_path, pacs={"ae_title": "PACS", "host": "localhost", "also_from": ["127.0.1.0/30"]}
    ) as site:
        for source, answer in {"127.0.0.1": ACCEPT, "127.0.1.2": ACCEPT, "127.0.1.4": REJECT}.items():
            with Script(site.port, source=source) as caller:
                assert caller.associate()[0] == answer


def test_negotiation_prefers_lossless_and_declines_what_we_cannot_serve(site):
    entity = AE("PACS")
    entity.add_requested_context(uid.MRImageStorage, [uid.JPEGBaseline8Bit, uid.ImplicitVRLittleEndian])
    entity.add_requested_context(uid.VideoEndoscopicImageStorage, uid.MPEG4HP41)
    entity.add_requested_context(uid.CTImageStorage, uid.MPEG4HP41)
    entity.add_requested_context("1.2.840.10008.1.20.1")
    association = entity.associate("127.0.0.1", site.port, ae_title="PROSTATED")
    association.release()
    assert [c.transfer_syntax[0] for c in association.accepted_contexts] == [
        uid.ImplicitVRLittleEndian,
        uid.MPEG4HP41,
    ]
    assert [context.result for context in association.rejected_contexts] == [4, 3]


def test_a_response_respects_the_sender_s_maximum_pdu_length(site):
    with Script(site.port) as sender:
        sender.associate(max_pdu=32)
        sender.begin("1.2.3")
        sender.send(data_pdu(b""))
        assert len(sender.read()[1]) == 32


@pytest.mark.filterwarnings("ignore:The value length", "ignore:Invalid value")
def test_the_log_names_no_patient_even_at_debug_level(site, tmp_path, caplog):
    paths = saved(tmp_path, image(), image(PatientID="SECRET-42" * 10), image(PatientBirthDate="19570203x"))
    caplog.clear()
    with caplog.at_level(logging.DEBUG):
        StandInPacs(tmp_path).push(paths, port=site.port)
        wait_for(lambda: "Association from pacs was released" in caplog.text)
    assert not any(secret in caplog.text for secret in ("Secret", "SECRET", "19570203"))


def test_a_port_that_is_taken_is_a_clear_error(site):
    with pytest.raises(Unusable, match=f"Cannot listen on 127.0.0.1:{site.port}: address already in use"):
        Listener(site.settings, site.intake).start()


def test_the_receiving_process_loads_nothing_that_computes():
    script = "import sys, daemon.dicom.listener, daemon.priors.fetch; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "SimpleITK", "pandas", "sklearn", "radiomics"} & set(loaded.split())


@pytest.mark.parametrize(
    "stated", [{"SOPClassUID": uid.ParametricMapStorage, "Modality": "OT"}, {"SOPClassUID": ""}, None]
)
def test_a_parametric_map_or_an_image_whose_class_is_only_announced_is_stored_as_an_image(
    site, sender, stated
):
    dataset = image(**stated or {})
    if stated is None:
        del dataset.SOPClassUID
    assert sender.store(dataset, AffectedSOPClassUID=dataset.get("SOPClassUID") or uid.MRImageStorage) == 0
    (stored,) = site.stored()
    assert read_header(Path(stored.filename)).role == "image"


def item(kind, value):
    return struct.pack(">BxH", kind, len(value)) + value


def test_unknown_items_are_skipped_and_ae_titles_may_be_padded_with_nuls(site):
    syntaxes = item(0x30, uid.MRImageStorage.encode() + b"\0") + item(
        0x40, uid.ExplicitVRLittleEndian.encode()
    )
    user = (
        item(0x5F, b"vendor") + item(0x51, struct.pack(">L", 16384)) + item(0x55, b"A name of over 16 bytes")
    )
    body = struct.pack(">Hxx16s16s32x", 1, b"PROSTATED", b"PACS") + item(0x10, b"1.2.840.10008.3.1.1.1")
    body += item(0x20, b"\1\0\0\0" + item(0x3F, b"") + syntaxes) + item(0x6E, b"?") + item(0x50, user)
    with Script(site.port) as script:
        script.send(struct.pack(">BxL", 1, len(body)) + body)
        assert script.read()[0] == ACCEPT
        assert script.store(image()) == 0


@given(strategies.integers(0, len(request_pdu())), strategies.binary(max_size=3), strategies.integers(0, 200))
def test_a_damaged_association_request_is_read_or_is_a_protocol_violation(at, new, removed):
    pdu = request_pdu()
    with suppress(ProtocolError):
        request = read_request(memoryview(pdu[:at] + new + pdu[at + removed :]))
        assert request.contexts and request.calling_ae_title
