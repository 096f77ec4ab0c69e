import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pydicom import dcmread, uid

from daemon.catalogue import State, trash
from models.errors import TryLater, Unusable
from tests.support.light import save, study_uid


def test_file_and_folder_are_synced_before_the_commit(site, monkeypatch):
    events, fsync, write = [], os.fsync, site.catalogue.database.write
    monkeypatch.setattr(
        os, "fsync", lambda fd: events.append(Path(f"/proc/self/fd/{fd}").readlink()) or fsync(fd)
    )
    monkeypatch.setattr(site.catalogue.database, "write", lambda: events.append("commit") or write())
    site.intake.begin("pacs").receive(site.study(images=1)[0])
    (file,) = site.files("instances")
    assert events[-3:] == [file, file.parent, "commit"]
    with site.catalogue.database.read() as db:
        assert db.exec_driver_sql("PRAGMA synchronous").scalar() == 2
        assert db.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_no_uid_or_name_becomes_a_path_and_files_are_private(site):
    sent = site.study(images=1, SOPInstanceUID="../../escaped", PatientID="../x", SeriesInstanceUID="/tmp/y")
    site.push(sent)
    site.settle()
    root = site.catalogue.storage.root
    (file,) = site.files("instances")
    assert file.read_bytes() == sent[0].read_bytes()
    assert not any(word in str(path) for path in site.folder.rglob("*") for word in ("escaped", study_uid()))
    for path in (root, file, file.parent, root / "catalogue.sqlite", *site.files("reports")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_an_identical_resend_changes_no_file(site):
    sent = site.analysed()
    before = site.files("instances")
    assert site.push(sent) == ["duplicate"] * 3
    site.settle()
    assert (site.files("instances"), site.workers.runs, site.status().version) == (before, 1, 1)


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.RLELossless, uid.DeflatedExplicitVRLittleEndian]
)
def test_the_same_pixels_in_another_transfer_syntax_are_a_duplicate(site, tmp_path, syntax):
    sent = site.analysed()
    dataset = dcmread(sent[1])
    if syntax.is_compressed:
        dataset.compress(syntax, generate_instance_uid=False)
    assert site.push([save(dataset, tmp_path / "again.dcm", syntax)]) == ["duplicate"]


@pytest.mark.parametrize("change", [{"pixel": 9}, {"SeriesInstanceUID": "1.2.3"}])
def test_other_pixels_or_another_series_under_one_uid_are_kept_apart_and_reported(site, change):
    sent = site.analysed()
    rival = site.study(images=1, **change)
    assert site.push(rival) == site.push(rival) == ["conflict"]
    site.settle()
    stored = {path.read_bytes() for path in site.files("instances")}
    assert stored == {path.read_bytes() for path in (*sent, *rival)}
    assert (len(site.files("instances")), site.workers.runs) == (4, 1)
    assert "kept apart" in site.command("status", "A1")
    assert "reusing a UID: 1 instance" in site.command("status")


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(path.read_bytes()[:-9]), Path.unlink])
def test_a_resend_replaces_a_stored_file_that_is_damaged(site, damage):
    sent = site.analysed(images=1)
    damage(site.files("instances")[0])
    assert site.push(sent) == ["stored"]
    site.settle()
    assert [path.read_bytes() for path in site.files("instances")] == [sent[0].read_bytes()]
    assert (site.workers.runs, site.status().version) == (1, 1)


def test_a_corrected_weight_replaces_the_file_and_withdraws_nothing(site):
    site.analysed(PatientWeight=8)
    assert site.push(site.study(PatientWeight=80)) == ["corrected"] * 3
    site.settle()
    assert {dcmread(path).PatientWeight for path in site.files("instances")} == {80}
    assert site.workers.runs == 2
    assert [version.withdrawn for version in site.detail().versions] == [False]


def test_our_own_output_starts_no_run_whatever_the_pacs_did_to_its_header(site, tmp_path):
    site.analysed()
    returned = []
    for path in site.files("reports"):
        dataset = dcmread(path)
        dataset.Manufacturer, dataset.PatientName = "The PACS", "Other^Name"
        returned.append(save(dataset, tmp_path / path.name, uid.ImplicitVRLittleEndian))
    assert site.push(returned) == ["own", "own"]
    site.settle()
    assert (site.workers.runs, len(site.files("instances"))) == (1, 3)


def test_the_newest_reader_edit_under_our_uid_is_used(site, tmp_path):
    site.analysed()
    dataset = dcmread(next(path for path in site.files("reports") if path.stem == "seg"))
    for value in (7, 8):
        dataset.PixelData = bytes([value]) * 16
        assert site.push([save(dataset, tmp_path / "edited.dcm")]) == ["stored"]
        site.settle()
    assert site.found()["outlines"] == 1
    assert [
        found.PixelData[0] for found in map(dcmread, site.files("instances")) if found.Modality == "SEG"
    ] == [8]


def test_objects_that_no_pipeline_reads_are_kept_and_start_no_run(site):
    site.analysed()
    assert site.push(site.study(series=2, SOPClassUID=uid.SecondaryCaptureImageStorage)) == ["stored"] * 3
    site.settle()
    assert (site.workers.runs, site.status().state, site.detail().instances) == (1, State.REPORTED, 6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("change", "cause"),
    [({"StudyInstanceUID": ""}, "no StudyInstanceUID"), ({"PatientID": "x" * 5000}, "over 256 characters")],
)
def test_an_instance_that_cannot_be_identified_is_refused(site, change, cause):
    with pytest.raises(Unusable, match=cause):
        site.push(site.study(**change))
    assert not site.files("instances")


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_every_truncation_is_refused_or_read_but_never_crashes_or_names_the_patient(site, tmp_path):
    whole, file = site.study(images=1)[0].read_bytes(), tmp_path / "cut.dcm"
    refusals = set()
    for length in range(0, len(whole), 7):
        file.write_bytes(whole[:length])
        try:
            site.push([file])
        except Unusable as error:
            refusals.add(str(error))
    assert len(refusals) > 1
    assert not any("Quixote" in refusal or "4711" in refusal for refusal in refusals)


def test_eight_senders_of_the_same_study_store_each_instance_once(site):
    sent = site.study(images=20)
    with ThreadPoolExecutor(8) as senders:
        outcomes = [outcome for each in senders.map(site.push, [sent] * 8) for outcome in each]
    assert (outcomes.count("stored"), outcomes.count("duplicate")) == (20, 140)
    assert len(site.files("instances")) == site.detail().instances == 20


def test_a_file_whose_commit_failed_is_not_acknowledged_and_is_swept_later(site, monkeypatch):
    site.analysed()
    kept = site.files("instances") + site.files("reports")

    def unreachable():
        raise TryLater("The catalogue cannot be used.")

    with monkeypatch.context() as patch, pytest.raises(TryLater):
        patch.setattr(site.catalogue.database, "write", unreachable)
        site.push(site.study("2"))
    for seconds, orphans in ((600, 1), (-1, 0)):
        trash.sweep(site.catalogue.database, site.catalogue.storage, older_than_seconds=seconds)
        site.settle()
        assert len(site.files("instances")) == 3 + orphans
    assert site.files("instances") + site.files("reports") == kept
