"""A storage that release 0.1.0 made with its real pipelines, from two MRI phantoms and a PET phantom."""

import json
import sqlite3
import zlib
from contextlib import closing

import pytest
from pydicom import dcmread

from daemon.catalogue import State
from daemon.dicom.sender import StoreResult
from models.durable import sha256_of
from pipelines.records.builder import ResultBuilder
from pipelines.surveillance.changes import add_changes
from pipelines.tracking.timeline import Timeline
from tests.support.daemon import run_command, write_settings
from tests.support.stored_catalogue import unpack_released_site
from tests.support.timepoints import cases

PACS = {"ae_title": "PACS", "host": "127.0.0.1", "port": 1, "send_results": True, "objects": ["sr", "seg"]}
SAME_ROWS = ("studies", "instances", "observations", "results", "reports", "objects", "outbox")


def query(root, sql):
    with closing(sqlite3.connect(root / "catalogue.sqlite")) as db:
        return db.execute(sql).fetchall()


@pytest.fixture
def root(site):
    return unpack_released_site(site.folder / "released")


def upgrade(site, root):
    site.start(storage={"path": root}, peers={"pacs": PACS})
    site.settle()
    return site.catalogue


def test_an_upgrade_keeps_every_row_and_file_and_reopens_no_study(site, root):
    def contents():
        files = {path: path.read_bytes() for path in root.glob("*/*/**/*") if path.is_file()}
        return files, {table: query(root, f"SELECT count(*) FROM {table}") for table in SAME_ROWS}

    before = contents()
    catalogue = upgrade(site, root)
    assert contents() == before
    assert site.workers.runs == 0
    assert {(one.accession, one.state, one.version) for one in catalogue.status.recent()} == {
        ("DEMO-S001-1", State.REPORTED, 1),
        ("DEMO-S001-2", State.REPORTED, 2),
        ("DEMO-P001", State.REPORTED, 1),
    }
    assert "7.7" in site.command("clinical", "show", "PHANTOM-S001")


def test_an_upgrade_keeps_every_finding_feature_and_region(site, root):
    stored = query(root, "SELECT uid, body FROM results JOIN studies ON studies.id = study_id")
    catalogue = upgrade(site, root)
    assert len(stored) == 3
    for uid, body in stored:
        old = json.loads(zlib.decompress(body[1:]))
        for before, after in zip(old["results"], catalogue.results.get(uid).results, strict=True):
            findings = [one for group in before["groups"] for one in group["findings"]]
            assert [(one.name, one.value) for group in after.groups for one in group.findings] == [
                (one["name"], one["value"]) for one in findings
            ]
            features = [json.loads(one.model_dump_json())["values"] for one in after.features]
            assert features == [one["values"] for one in before["features"]]
            assert len(after.regions) == len(before["regions"])


def test_an_upgraded_registration_gives_the_trend_that_was_reported(site, root):
    catalogue = upgrade(site, root)
    *_, case = cases(*catalogue.results.all(patient_id="PHANTOM-S001"))
    builder = ResultBuilder("surveillance")
    add_changes(Timeline.of(case), builder)
    assert len(case.result.registrations) == 1
    assert not any(name.startswith("registration") for name in case.result.model_inputs)
    assert "was registered rigidly" in builder.notes[0] and builder.notes[0] in case.result.notes
    now, reported = (
        [
            (one.name, one.value, one.unit)
            for group in groups
            if group.title == "Lesion 1 since baseline"
            for one in group.findings
        ]
        for groups in (builder.groups, case.result.groups)
    )
    assert len(now) == 7 and now == reported


def test_its_reports_can_be_resent_and_its_features_exported(site, root, monkeypatch):
    sent = []

    def send(_, paths, *__):
        sent.extend(dcmread(path).SOPInstanceUID for path in paths)
        return [StoreResult(path, "delivered") for path in paths]

    monkeypatch.setattr("daemon.outbox.delivery.send", send)
    latest = query(
        root,
        "SELECT uid FROM objects JOIN reports ON reports.id = report_id "
        "WHERE version = 2 AND kind IN ('sr', 'seg')",
    )
    upgrade(site, root)
    site.command("resend", "DEMO-S001-2")
    site.deliver()
    assert sorted(sent) == sorted(uid for (uid,) in latest)
    site.command("export", "--out", site.folder / "features.csv")
    assert len((site.folder / "features.csv").read_text().splitlines()) == 1 + 3


def test_it_can_be_backed_up_and_restored(site, root):
    upgrade(site, root)
    site.command("backup", site.folder / "backup")
    restored = write_settings(site.folder / "restored.toml", storage={"path": "restored"})
    run_command(restored, "restore", site.folder / "backup")
    assert "3 reported" in run_command(restored, "status")


def test_a_backup_from_before_the_upgrade_is_restored(site, root):
    """A backup is a storage's files, with a list of their checksums."""
    files = [path for path in root.rglob("*") if path.is_file()]
    sha256 = {path.relative_to(root).as_posix(): sha256_of(path) for path in files}
    manifest = {"format": 1, "made_at": "2026-01-01T12:00:00Z", "studies": 3, "sha256": sha256, "missing": []}
    (root / "backup.json").write_text(json.dumps(manifest))
    run_command(write_settings(site.folder / "new.toml", storage={"path": "restored"}), "restore", root)
    upgrade(site, restored := site.folder / "restored")
    assert (site.workers.runs, query(restored, "SELECT count(patient_name) FROM studies")) == (0, [(3,)])
    assert "0 damaged" in site.command("verify")


def test_an_upgrade_reads_names_from_the_images_that_are_left(site, root):
    gone = "SELECT path FROM instances JOIN studies ON studies.id = study_id WHERE accession = 'DEMO-P001'"
    for (path,) in query(root, gone):
        (root / path).unlink()
    upgrade(site, root)
    name = "Phantom^Serial"
    assert query(root, "SELECT accession, patient_name, sex FROM studies ORDER BY accession") == [
        ("DEMO-P001", None, None),
        ("DEMO-S001-1", name, "M"),
        ("DEMO-S001-2", name, "M"),
    ]
    assert query(root, "SELECT priors FROM reports WHERE version = 2") != [(None,)]


def test_after_an_upgrade_a_resent_study_is_a_duplicate_and_no_input_has_changed(site, root):
    stored = [root / path for (path,) in query(root, "SELECT path FROM instances WHERE role = 'image'")]
    upgrade(site, root)
    assert set(site.push(stored[::10])) == {"duplicate"}
    site.advance(60)
    site.settle()
    assert site.workers.runs == 0


def test_a_correction_made_before_the_upgrade_is_guarded_against_a_stale_instance(site, root):
    with closing(sqlite3.connect(root / "catalogue.sqlite")) as db, db:
        db.execute(
            "UPDATE reports SET patient_id = 'WRONG', withdrawn_at = 1 "
            "WHERE accession = 'DEMO-S001-2' AND version = 1"
        )
    images = "SELECT path FROM instances JOIN studies ON studies.id = study_id WHERE role = 'image'"
    stale = dcmread(root / query(root, f"{images} AND accession = 'DEMO-S001-2'")[0][0])
    stale.PatientID = "WRONG"
    stale.save_as(site.folder / "stale.dcm")
    catalogue = upgrade(site, root)
    site.push([site.folder / "stale.dcm"])
    versions = catalogue.status.detail(stale.StudyInstanceUID).versions
    assert [version.withdrawn for version in versions] == [True, False]
