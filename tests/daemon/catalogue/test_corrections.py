"""Stale copies after a correction, and what must then be removed from the PACS."""

import pytest

from daemon.dicom.sender import StoreResult
from tests.support.light import study_uid
from tests.support.site import PATIENT

RIGHT = {"PatientID": "RIGHT", "PatientName": "Panza^Sancho"}
PEERS = {"pacs": {"ae_title": "PACS", "host": "127.0.0.1", "port": 1, "send_results": True}}


@pytest.mark.parametrize(
    ("correction", "key"),
    [
        (RIGHT, "1"),
        ({"PatientName": "Panza^Sancho"}, "1"),
        (RIGHT | {"StudyInstanceUID": study_uid("2")}, "2"),
    ],
)
def test_a_stale_instance_does_not_undo_a_correction(site, correction, key):
    stale = site.analysed()
    site.analysed(**correction)
    before = site.detail(key).versions
    for _ in range(3):
        site.push(stale[:1])
        site.settle()
    assert site.detail(key).versions == before
    assert "before its correction" in site.command("status", study_uid())
    assert len(site.files("instances")) == 4


def test_resending_the_whole_study_as_it_was_undoes_a_correction_and_guards_that_too(site):
    original = site.analysed()
    corrected = site.analysed(**RIGHT)
    site.push(original)
    site.settle()
    site.push(corrected[:1])
    site.settle()
    assert [version.withdrawn for version in site.detail().versions] == [True, True, False]
    assert site.catalogue.results.get(study_uid()).study.patient.id == PATIENT.id
    assert site.found()["images"] == 3


def test_a_corrected_age_or_sex_withdraws_nothing(site):
    site.analysed(PatientAge="077Y", PatientSex="F")
    site.analysed(PatientAge="067Y", PatientSex="M")
    assert not any(version.withdrawn for version in site.detail().versions)
    assert (site.found()["images"], site.said().notes) == (3, ())


def test_removals_list_a_report_that_had_the_misfiled_baseline_and_outlast_forget(site, monkeypatch):
    monkeypatch.setattr(
        "daemon.outbox.delivery.send", lambda _, paths, *__: [StoreResult(p, "delivered") for p in paths]
    )
    site.start(peers=PEERS).analysed()
    site.analysed("later", StudyDate="20260101")
    site.deliver()
    site.analysed(**RIGHT)
    site.deliver()
    listed = site.catalogue.status.removals()
    assert {(one.accession, one.version) for one in listed} == {("A1", 1), ("Alater", 1)}
    assert (site.status("later").version, site.found("later")["priors"]) == (2, 0)
    for patient_id in (PATIENT.id, "RIGHT"):
        site.command("forget", patient_id, "--yes")
    assert set(site.catalogue.status.removals()) == set(listed)
    assert "1 report taken off" in site.command("removals", "--done", "A1")
    site.command("removals", "--done", study_uid("later"))
    assert site.catalogue.status.removals() == ()


def test_a_copy_is_stale_even_if_the_instance_first_came_after_the_correction(site):
    site.push(site.study()[:2])
    site.analysed(PatientID="RIGHT")
    site.push(site.study()[2:])
    site.settle()
    assert [one.withdrawn for one in site.detail().versions] == [False]
    site.push(site.study()[:2])
    site.settle()
    assert [one.withdrawn for one in site.detail().versions] == [True, False]
    assert len(site.files("instances")) == 3
