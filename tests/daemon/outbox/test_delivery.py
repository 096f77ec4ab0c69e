import pytest
from pydicom import dcmread

from daemon.catalogue.peer_queue import reset_retries
from daemon.catalogue.states import Delivery
from daemon.demo.pacs import StandInPacs
from daemon.dicom.sender import StoreResult
from tests.support.light import LightAnalysis, study_uid
from tests.support.site import psa

PEER = {"ae_title": "PACS", "host": "127.0.0.1", "port": 1, "send_results": True}
PACE = {"retry_seconds": 100, "longest_retry_seconds": 400, "give_up_hours": 48}


@pytest.fixture
def wire(site, monkeypatch):
    """A peer whose `answer` to each file the test sets; `got` lists the version and kind of each offer."""

    class Wire:
        answer, got = staticmethod(lambda path: "delivered"), []

    def send(peer, paths, *_):
        Wire.got += [(dcmread(path).SeriesNumber, path.stem) for path in paths]
        return tuple(StoreResult(path, Wire.answer(path), "The cause.") for path in paths)

    monkeypatch.setattr("daemon.outbox.delivery.send", send)
    site.start(peers={"pacs": PEER}, delivery=PACE)
    return Wire


def states(site, key="1"):
    return [
        [sending.state for issued in v.objects for sending in issued.deliveries]
        for v in site.detail(key).versions
    ]


def test_each_peer_gets_its_own_kinds_once_and_a_resend_has_the_same_uids(site, tmp_path):
    with StandInPacs(tmp_path / "a") as one, StandInPacs(tmp_path / "b") as other:
        viewer = other.peer.model_copy(update={"objects": ("seg",)})
        site.start(peers={"pacs": one.peer, "viewer": viewer, "scanner": {**PEER, "send_results": False}})
        site.analysed()
        assert [site.deliver(name) for name in ("pacs", "viewer", "pacs")] == [1, 1, 0]
        assert "2 objects queued" in site.command("resend", "A1", "--peer", "pacs")
        assert [site.deliver(name) for name in ("pacs", "viewer")] == [1, 0]
    uids = [dcmread(path).SOPInstanceUID for path in one.received]
    assert [dcmread(path).Modality for path in (*one.received, *other.received)] == ["SEG", "SR"] * 2 + [
        "SEG"
    ]
    assert uids[:2] == uids[2:]
    assert len(site.catalogue.status.summary().delivery_seconds) == 2


def test_a_peer_that_is_down_is_tried_at_doubling_intervals_not_once_for_each_report(site, wire):
    wire.answer = lambda path: "retry"
    for key in "123":
        site.analysed(key, PatientID=key)
    tried = []
    for _ in range(12):
        tried.append(site.deliver())
        site.advance(101)
    assert tried == [1, 1, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1]
    assert "6 objects pending, 0 failed. Down since" in site.command("status")
    wire.answer = lambda path: "delivered"
    site.advance(86400)
    assert site.deliver() == 3
    assert site.catalogue.status.summary().peers == ()


def test_a_refused_object_fails_at_once_with_its_cause_and_does_not_loop(site, wire):
    wire.answer = lambda path: "refused" if path.stem == "seg" else "delivered"
    site.analysed()
    site.deliver()
    site.advance(86400)
    assert (site.deliver(), states(site)) == (0, [[Delivery.DELIVERED, Delivery.FAILED]])
    assert "failed for pacs (1 attempt). The cause." in site.command("status", "A1")
    wire.answer = lambda path: "delivered"
    site.command("resend", "--failed")
    site.deliver()
    assert wire.got == [(1, "seg"), (1, "sr"), (1, "seg")]


def test_a_transient_failure_becomes_permanent_after_give_up_hours(site, wire):
    wire.answer = lambda path: "retry"
    site.analysed()
    for _ in range(4):
        site.deliver()
        site.advance(86400)
    assert states(site) == [[Delivery.FAILED] * 2]
    assert "Given up after 48 hours. The cause." in site.command("status")


def test_a_report_that_keeps_failing_delays_no_other(site, wire):
    wire.answer = lambda path: "retry" if dcmread(path).AccessionNumber == "A1" else "delivered"
    site.analysed()
    site.analysed("2", PatientID="2")
    for _ in range(2):
        site.deliver()
        site.advance(101)
    assert states(site, "2") == [[Delivery.DELIVERED] * 2]


def test_a_version_superseded_before_delivery_is_never_sent(site, wire):
    site.analysed()
    site.add(psa(6.5))
    site.deliver()
    assert wire.got == [(2, "seg"), (2, "sr")]
    assert states(site) == [[Delivery.CANCELLED] * 2, [Delivery.DELIVERED] * 2]


def test_what_was_queued_for_a_renamed_peer_is_shown_and_resend_takes_it_to_the_new_name(site, wire):
    site.analysed()
    site.start(peers={"archive": PEER})
    reset_retries(site.catalogue)
    assert "no longer send results" in site.command("status")
    site.command("resend", "--failed")
    assert (site.deliver("archive"), site.catalogue.status.summary().peers) == (1, ())


def test_resend_says_why_there_is_nothing_to_send(site, wire):
    site.analysed(StudyDescription="Knee")
    assert "No pipeline applies" in site.command("resend", "A1", expect=1)
    assert 'no peer "other"' in site.command("resend", "A1", "--peer", "other", expect=1)
    assert "No study has the accession" in site.command("resend", "A2", expect=1)


def test_a_version_names_the_one_in_the_pacs_when_those_between_were_never_sent(site, wire, monkeypatch):
    compared, write = [], LightAnalysis.write

    def noting(self, result, inputs, folder, report):
        compared.append(report.previous)
        return write(self, result, inputs, folder, report)

    monkeypatch.setattr(LightAnalysis, "write", noting)
    site.analysed()
    site.deliver()
    site.add(psa(6.5))
    site.add(psa(7.5))
    site.deliver()
    site.add(psa(8.5))
    reports = [dcmread(one.path) for v in site.detail().versions for one in v.objects if one.kind == "sr"]
    named = [[old.SeriesNumber for old in reports if old.SOPInstanceUID in new.TextValue] for new in reports]
    assert named == [[], [1], [1, 2], [3]]
    assert compared[1:] == [site.catalogue.results.reported(study_uid(), version) for version in (1, 1, 3)]
