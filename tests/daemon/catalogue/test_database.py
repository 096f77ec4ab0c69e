import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, create_engine, insert, select

from daemon.catalogue import State, migrations
from daemon.catalogue.database import Database
from daemon.catalogue.retention import remove_old_images
from daemon.catalogue.schema import REVISION, metadata
from daemon.catalogue.setups import setup_of
from daemon.catalogue.studies import get_study
from daemon.dicom.sender import StoreResult
from models.errors import TryLater, Unusable
from pipelines.records.patient import Patient
from tests.support.daemon import run_command, write_settings
from tests.support.light import study_uid
from tests.support.servers import Postgres
from tests.support.site import PATIENT, psa
from tests.support.source_reports import biopsy, mri, oru, pathology, send, values, write_report
from tests.support.stored_catalogue import FOLDER, unpack_released_site

# One for each format, written by tests.support.stored_catalogue. Once a format is released, its file stays.
STORED = sorted(FOLDER.glob("*.sql"))
PEERS = {"pacs": {"ae_title": "PACS", "host": "127.0.0.1", "port": 1, "send_results": True}}


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


def differences(catalogue):
    with catalogue.database.read() as db:
        return compare_metadata(MigrationContext.configure(db), metadata)


def test_the_newest_migration_is_the_schemas_and_has_a_stored_catalogue():
    assert ScriptDirectory(migrations.__path__[0]).get_current_head() == REVISION == STORED[-1].stem


@pytest.mark.parametrize("dump", STORED, ids=lambda path: path.stem)
def test_a_stored_catalogue_opens_matches_the_schema_and_is_understood(site, dump):
    (root := site.folder / "old").mkdir()
    with closing(sqlite3.connect(root / "catalogue.sqlite")) as db:
        db.executescript(dump.read_text())
        (root / "storage-id").write_text(
            db.execute("SELECT value FROM marks WHERE name = 'storage'").fetchone()[0]
        )
    catalogue = site.start(storage={"path": "old"}).catalogue
    assert differences(catalogue) == []
    assert (site.status().state, site.found()["psa"]) == (State.REPORTED, 6.5)
    assert catalogue.observations.of(PATIENT) == (psa(6.5),)
    with catalogue.database.read() as db:
        assert (
            setup_of(db, get_study(db, study_uid()), catalogue.settings).settings.report.institution == "Old"
        )
    # The key of its inputs must mean the same to this release, or an upgrade would reopen it.
    site.add(psa(9.0, date="2026-06-01"))
    assert (site.workers.runs, site.status().state) == (0, State.REPORTED)


@pytest.mark.parametrize(("server", "ours"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_a_commit_waits_for_the_disk_however_postgresql_is_set(postgres, server, ours):
    url = f"{postgres.new_database()}?options=-csynchronous_commit%3D{server}"
    with closing(Database.postgresql(url)) as database:
        with database.read() as db:
            assert db.exec_driver_sql("SHOW synchronous_commit").scalar() == server
        with database.write() as db:
            assert db.exec_driver_sql("SHOW synchronous_commit").scalar() == ours


def test_a_log_that_a_killed_process_left_is_synced_before_its_commits_are_relied_on(tmp_path, monkeypatch):
    synced, log = [], tmp_path / "catalogue.sqlite-wal"
    log.write_bytes(b"a commit")
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    Database.sqlite(tmp_path / "catalogue.sqlite").close()
    assert synced == [log.stat().st_ino]


def test_a_new_catalogue_matches_the_schema(site, postgres):
    assert differences(site.catalogue) == []
    assert (
        differences(site.start(storage={"path": "pg", "database_url": postgres.new_database()}).catalogue)
        == []
    )


def test_the_released_site_is_upgraded_on_postgresql_as_on_sqlite(site, postgres):
    root, url = unpack_released_site(site.folder / "released"), postgres.new_database()
    old, new = (
        create_engine(f"sqlite:///{root}/catalogue.sqlite"),
        create_engine(url.replace(":", "+psycopg:", 1)),
    )
    with old.connect() as source, new.begin() as target:
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", migrations.__path__[0])
        command.upgrade(config, "0001")
        (tables := MetaData()).reflect(source, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            if rows := source.execute(select(table)).mappings().all():
                target.execute(insert(table), [dict(row) for row in rows])
    old.dispose(), new.dispose()

    def upgraded(**storage):
        catalogue = site.start(storage={"path": root, **storage}).catalogue
        assert differences(catalogue) == []
        with catalogue.database.read() as db:
            return {
                table.name: sorted(map(repr, db.execute(select(table)))) for table in metadata.sorted_tables
            }

    rows = upgraded(database_url=url)
    assert (rows, len(rows["studies"])) == (upgraded(), 3)


def test_on_postgresql_an_import_counts_whole_or_not_at_all(site, postgres):
    stored = site.start(
        storage={"path": "pg", "database_url": postgres.new_database()}
    ).catalogue.observations

    def table(value, *, breaks_off=False):
        yield from ([psa(value, patient=Patient(id=f"M{number}"))] for number in range(300))
        if breaks_off:
            raise Unusable("Row 301 is wrong.")

    assert (stored.add_groups(table(5.0)).added, stored.add_groups(table(6.0)).replaced) == (300, 300)
    with pytest.raises(Unusable, match="Row 301"):
        stored.add_groups(table(7.0, breaks_off=True))
    assert [one.value for one in stored.under_id("M0")] == [6.0]


def test_a_newer_releases_catalogue_or_a_damaged_one_is_refused(site):
    with site.catalogue.database.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert "format 9999" in site.command("status", expect=1)
    site.close()
    (site.catalogue.storage.root / "catalogue.sqlite").write_bytes(b"not a database" * 100)
    assert "Restore a backup" in site.command("status", expect=1)


def test_files_are_never_paired_with_another_catalogue(site, postgres):
    site.analysed()
    with pytest.raises(Unusable, match="not that of the files"):
        site.start(storage={"database_url": postgres.new_database()})
    site.start(storage={"path": "pg", "database_url": (url := postgres.new_database())})
    with pytest.raises(Unusable, match="not that of the files"):
        site.start(storage={"path": "elsewhere", "database_url": url})


def test_a_catalogue_moves_to_postgresql_does_all_its_work_there_and_moves_back(site, postgres, monkeypatch):
    monkeypatch.setattr(
        "daemon.outbox.delivery.send", lambda _, paths, *__: [StoreResult(p, "delivered") for p in paths]
    )
    site.start(peers=PEERS).analysed("old", StudyDate="20240101")
    site.command("backup", site.folder / "first")
    storage = {"path": "pg", "database_url": postgres.new_database()}
    run_command(write_settings(site.folder / "pg.toml", storage=storage), "restore", site.folder / "first")
    site.start(storage=storage, peers=PEERS, retention={"image_days": 1})
    with ThreadPoolExecutor(4) as senders:
        outcomes = [one for each in senders.map(site.push, [site.study()] * 4) for one in each]
    site.add(psa(6.5))
    assert (outcomes.count("stored"), site.found()["psa"], site.found()["priors"], site.deliver()) == (
        3,
        6.5,
        1,
        2,
    )
    site.push([write_report(site.folder, mri(), key="report")])
    send(site, pathology(biopsy(), day=""), oru("", status="X", title=""))
    site.settle()
    site.catalogue.review.accept([site.catalogue.review.waiting()[0].key], date=psa(1).date)
    assert values(site) == {"psa": 6.5, "pirads": 4, "biopsy": "cancer"}
    site.analysed(PatientID="RIGHT")
    assert "Sent under a corrected patient: 2 objects" in site.command("status")
    site.analysed("namesake", PatientBirthDate="", PatientAge="040Y")
    assert "Anamesake" in site.command("patients", "list")
    site.command("patients", "join", "Anamesake", "Aold")
    for words in (("resend", "A1"), ("reprocess", "A1"), ("audit", "A1"), ("forget", PATIENT.id, "--yes")):
        site.command(*words)
    site.settle()
    site.deliver()
    site.advance(2 * 86400)
    assert remove_old_images(site.catalogue) == 1
    site.command("backup", site.folder / "second")
    run_command(
        write_settings(site.folder / "b.toml", storage={"path": "back"}), "restore", site.folder / "second"
    )
    site.start(storage={"path": "back"})
    assert [(study.accession, study.version) for study in site.catalogue.status.recent()] == [("A1", 2)]


def test_while_postgresql_is_down_nothing_is_acknowledged_and_afterwards_all_goes_on(site, postgres):
    url = postgres.new_database().replace("prostated@", "prostated:secret@")
    site.start(storage={"path": "pg", "database_url": url})
    site.workers.meanwhile.append(postgres.stop)
    site.push(site.study())
    site.scheduler.make_pass()
    function, arguments = site.workers.queued.pop()
    function(*arguments)
    with pytest.raises(TryLater, match="The catalogue cannot be used") as failure:
        site.push(site.study("2"))
    assert "secret" not in str(failure.value)
    postgres.start()
    site.settle()
    assert (site.status().state, site.status().version) == (State.REPORTED, 1)
