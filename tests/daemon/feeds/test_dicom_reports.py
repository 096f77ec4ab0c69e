"""Reports as text SRs and encapsulated PDFs. All of them are synthetic."""

import shutil

import pytest
from pydicom import Dataset, dcmread

from daemon.catalogue.instances import known_instances
from daemon.feeds import dicom_reports
from pipelines.imaging.scan import scan_folder
from pipelines.records.patient import Patient
from pipelines.runner.reports import values_in_reports
from tests.support.light import study_uid
from tests.support.site import PATIENT
from tests.support.source_reports import PRIVATE, biopsy, is_stored, mri, oru, send, values, write_report

DATED_PSA = "Clinical history: PSA 6.1 ng/mL on 20 May 2025.\nImpression: Overall PI-RADS 4."


@pytest.fixture
def report(tmp_path):
    return lambda text, **options: write_report(tmp_path / "reports", text, **options)


def push(site, *paths, **options):
    site.push(paths, **options)
    site.settle()


@pytest.mark.parametrize("as_pdf", [False, True])
def test_a_report_is_read_after_a_restart_and_its_file_is_then_deleted(site, report, as_pdf):
    assert site.push([report(mri(), as_pdf=as_pdf)]) == ["stored"]
    assert (values(site), len(site.files("instances"))) == ({}, 1)
    site.start().settle()
    assert (values(site), site.files("instances")) == ({"pirads": 4}, [])
    assert not is_stored(site, PRIVATE)
    assert [one.on_disk for one in known_instances(site.catalogue.database, study_uid())] == [True]


def test_a_report_that_comes_with_its_study_is_in_the_first_version_and_a_resend_changes_nothing(
    site, report
):
    files = [*site.study(), report(DATED_PSA)]
    push(site, *files)
    push(site, *files)
    assert (site.found()["psa"], site.status().version, site.workers.runs) == (6.1, 1, 1)
    assert site.command("verify")


@pytest.mark.parametrize("step", [1, -1])
def test_a_correction_replaces_its_predecessor_in_either_order_and_is_no_readers_mark(site, report, step):
    site.analysed()
    first = report(mri(4))
    for path in (first, report(mri(2), replaces=dcmread(first).SOPInstanceUID))[::step]:
        push(site, path)
    assert (values(site), site.found()["outlines"]) == ({"pirads": 2}, 0)
    assert not is_stored(site, PRIVATE)


def test_an_sr_that_also_holds_marks_is_read_and_stays(site, report):
    marked = dcmread(path := report(mri()))
    marked.ContentSequence.append(ruler := Dataset())
    ruler.ValueType, ruler.GraphicType, ruler.GraphicData = "SCOORD", "POLYLINE", [0, 0, 3, 3]
    marked.save_as(path)
    push(site, path)
    assert (values(site), len(site.files("instances"))) == ({"pirads": 4}, 1)


def test_a_correction_by_hl7_replaces_the_copy_that_came_as_an_sr(site, report):
    send(site, oru(mri(4)))
    push(site, report(mri(4)))
    assert values(site) == {"pirads": 4}
    send(site, oru(mri(3), status="C"))
    assert [one.value for one in site.catalogue.observations.under_id("PAT-4711")] == [3]


def test_a_report_that_the_pacs_files_under_another_patient_takes_its_values_along(site, report):
    for patient_id in ("PAT-4711", "RIGHT"):
        push(site, report(mri(), SOPInstanceUID="1.2.3", SeriesInstanceUID="1.2", PatientID=patient_id))
    assert (values(site), values(site, "RIGHT")) == ({}, {"pirads": 4})


@pytest.mark.parametrize("order", ["wrong report right", "wrong right report", "report right"])
def test_a_report_is_unsure_while_the_images_of_its_study_name_another_patient(site, report, order):
    ids = {"SOPInstanceUID": "1.2.3", "SeriesInstanceUID": "1.2"}
    first = report(DATED_PSA, **ids)
    for step in order.split():
        patient_id = "RIGHT" if step == "right" else PATIENT.id
        push(site, *([first] if step == "report" else site.study(PatientID=patient_id)))
    push(site, first)
    waiting = {one.name: one.reason for one in site.catalogue.review.waiting()}
    assert (values(site), set(waiting), "another patient" in waiting["psa"]) == ({}, {"psa", "pirads"}, True)
    push(site, report(DATED_PSA, **ids, PatientID="RIGHT"))
    assert (values(site), site.found()["psa"], site.catalogue.review.waiting()) == ({}, 6.1, [])


@pytest.mark.parametrize("moved", [{}, {"StudyInstanceUID": "1.2.9"}])
def test_a_corrected_study_leaves_its_radiology_report_unsure_and_other_reports_alone(site, moved):
    site.analysed()
    send(site, oru(mri(4)), oru(mri(2), order="A2", day="20240101"))
    site.analysed(PatientID="RIGHT", **moved)
    assert (values(site), [one.proposed for one in site.catalogue.review.waiting()]) == ({"pirads": 2}, [4])


def test_forgetting_the_right_patient_erases_what_was_read_under_the_wrong_one(site, report):
    push(site, *site.study(), report(DATED_PSA))
    site.analysed(PatientID="RIGHT")
    site.command("forget", "RIGHT", "--yes")
    assert (site.catalogue.review.waiting(), is_stored(site, "Overall PI-RADS")) == ([], False)


@pytest.mark.parametrize("moved", [{}, {"StudyInstanceUID": "1.2.9"}])
def test_forgetting_the_right_patient_erases_his_hl7_report_and_leaves_the_other_mans(site, moved):
    site.analysed()
    send(site, oru(mri(4)), oru(mri(2), order="A2", day="20240101"))
    site.analysed(PatientID="RIGHT", **moved)
    site.command("forget", "RIGHT", "--yes")
    assert (site.catalogue.review.waiting(), values(site)) == ([], {"pirads": 2})
    assert (is_stored(site, "PI-RADS 4"), is_stored(site, "PI-RADS 2")) == (False, True)


def test_a_report_stays_sure_when_the_pacs_follows_a_merge(site, report):
    push(site, *site.study(), report(DATED_PSA))
    site.catalogue.patients.merge(PATIENT, Patient(id="RIGHT"))
    site.analysed(PatientID="RIGHT")
    assert (site.found()["psa"], site.catalogue.review.waiting()) == (6.1, [])


def test_a_folder_gives_no_value_from_a_report_among_another_patients_images(site, report):
    folder = report(DATED_PSA).parent
    for path in site.study(PatientID="RIGHT"):
        shutil.copy(path, folder)
    assert values_in_reports(scan_folder(folder).studies, site.catalogue.settings, print) == []


@pytest.mark.parametrize(
    "options",
    [
        {"VerificationFlag": "UNVERIFIED"},
        {"PreliminaryFlag": "PRELIMINARY"},
        {"text": f"{PRIVATE}. The lungs are clear.", "StudyDescription": "CT chest"},
        {"text": "", "as_pdf": True},
    ],
)
def test_what_is_no_source_leaves_nothing_behind(site, report, options):
    push(site, report(**{"text": mri()} | options))
    assert not any(is_stored(site, text) for text in (PRIVATE, "PI-RADS", "PAT-4711", "Quixote"))


def test_a_biopsy_report_that_is_filed_with_the_mri_is_not_dated_by_it(site, report):
    push(site, report(biopsy()))
    assert (values(site), {one.date for one in site.catalogue.review.waiting()}) == ({}, {None})


def test_a_backfilled_report_is_read_and_reopens_no_study(site, report):
    site.analysed()
    site.command("backfill", report(DATED_PSA).parent)
    site.settle()
    assert (values(site)["psa"], site.workers.runs) == (6.1, 1)


def test_a_report_that_brings_the_daemon_down_is_given_up(site, report, monkeypatch):
    def die(*_):
        raise SystemExit

    monkeypatch.setattr(dicom_reports, "read_dicom_document", die)
    site.push([*site.study(), report(mri())])
    for _ in range(dicom_reports.MAX_ATTEMPTS):
        with pytest.raises(SystemExit):
            dicom_reports.read_received_reports(site.catalogue)
    site.settle()
    assert site.status().version == 1
    assert "broke off 3 times" in site.command("audit", "A1")


def test_a_folder_gives_the_values_that_the_daemon_stores(site, report):
    first = report(mri(4))
    report(DATED_PSA, replaces=dcmread(first).SOPInstanceUID)
    report(biopsy(), key="2", as_pdf=True, StudyDescription="Prostate biopsy", StudyDate="20250620")
    report(biopsy(4, 4), key="3", StudyDescription="Prostate biopsy", StudyDate="")
    for path in site.study():
        shutil.copy(path, first.parent)
    push(site, *first.parent.iterdir())
    logged = []
    found = values_in_reports(scan_folder(first.parent).studies, site.catalogue.settings, logged.append)
    assert set(found) == set(site.catalogue.observations.under_id("PAT-4711"))
    assert (len(found), len(logged), len(site.catalogue.review.waiting())) == (6, 4, 4)
