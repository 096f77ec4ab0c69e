import logging
import tarfile

import pytest
from pydicom import dcmread
from sqlalchemy import update

from daemon.catalogue import State
from daemon.catalogue.retention import remove_old_images
from daemon.catalogue.schema import instances, objects
from daemon.check.storage import check_stored_files
from daemon.console.monitoring import _work_metrics
from daemon.demo.pacs import StandInPacs
from daemon.dicom.sender import StoreResult, send
from daemon.intake.verify import add_missing_checksums
from daemon.outbox.delivery import OutboxSender
from models.errors import Unusable
from tests.support.daemon import run_command, write_settings
from tests.support.site import psa
from tests.support.stored_catalogue import FOLDER

PEERS = {"pacs": {"ae_title": "PACS", "host": "127.0.0.1", "port": 1, "send_results": True}}


def overwrite(path):
    path.write_bytes(path.read_bytes()[:-4] + b"\xff" * 4)


def truncate(path):
    path.write_bytes(path.read_bytes()[:-9])


def delete(path):
    path.unlink()


every_damage = pytest.mark.parametrize("damage", [overwrite, truncate, delete])


def stored_copy(site, sent):
    return next(path for path in site.files("instances") if path.read_bytes() == sent.read_bytes())


def series_of(path):
    return dcmread(path).SeriesInstanceUID


def drop_checksums(site):
    with site.catalogue.database.write() as db:
        for table in (instances, objects):
            db.execute(update(table).values(sha256=None))


@pytest.fixture
def received(site, monkeypatch):
    """The data sets that reach the PACS."""
    datasets = []

    def send(_, paths, *__):
        datasets.extend(map(dcmread, paths))
        return [StoreResult(path, "delivered") for path in paths]

    monkeypatch.setattr("daemon.outbox.delivery.send", send)
    site.start(peers=PEERS)
    return datasets


@every_damage
@pytest.mark.parametrize("victim", ["image", "outline", "prior"])
def test_a_damaged_input_fails_the_run_and_a_resend_repairs_it(site, damage, victim):
    sent = {
        "prior": site.analysed("old", StudyDate="20240101"),
        "image": site.study(),
        "outline": site.outline(),
    }
    site.push(sent["image"] + sent["outline"])
    site.settle()
    before, runs = site.found(), site.workers.runs
    damage(stored_copy(site, sent[victim][0]))
    site.add(psa(6.5))
    assert (site.status().state, site.status().version, site.workers.runs) == (State.FAILED, 1, runs)
    assert series_of(sent[victim][0]) in site.status().reason
    assert "conflict" not in site.push(sent[victim])
    site.settle()
    assert (site.status().state, site.found()) == (State.REPORTED, before | {"psa": 6.5})
    assert (site.status("old").version, site.catalogue.status.damaged()) == (1, ())
    assert len(site.files("instances")) == 7


def test_status_check_the_log_and_the_metrics_name_the_series(site, caplog):
    sent = site.analysed()
    assert "5 files verified" in check_stored_files(site.catalogue.settings)
    overwrite(stored_copy(site, sent[1]))
    series = series_of(sent[1])
    with caplog.at_level(logging.ERROR), pytest.raises(Unusable, match=series):
        check_stored_files(site.catalogue.settings)
    for told in (caplog.text, site.command("status"), site.command("status", "A1")):
        assert series in told
    assert series in site.command("verify", "A1", expect=1)
    samples = {metric.name: metric.samples for metric in _work_metrics(site.catalogue.status.summary())}
    assert [(s.labels, s.value) for s in samples["prostated_damaged_instances"]] == [
        ({"series_uid": series}, 1)
    ]
    assert samples["prostated_damaged_series"][0].value == 1


def test_damage_during_a_run_discards_its_result(site):
    sent = site.analysed()
    site.workers.meanwhile.append(lambda: overwrite(stored_copy(site, sent[0])))
    site.add(psa(6.5))
    assert (site.status().state, site.status().version) == (State.FAILED, 1)


def test_a_run_is_discarded_if_its_file_was_damaged_and_repaired_while_it_ran(site):
    sent = site.analysed()
    site.workers.meanwhile += [lambda: site.push(sent), lambda: overwrite(stored_copy(site, sent[0]))]
    runs = site.workers.runs
    site.add(psa(6.5))
    assert (site.workers.runs - runs, site.status().version, site.found()["psa"]) == (2, 2, 6.5)


def test_a_crash_on_a_file_that_was_damaged_meanwhile_is_shown_as_damage(site):
    sent = site.analysed()
    site.workers.meanwhile += [lambda: 1 / 0, lambda: truncate(stored_copy(site, sent[0]))]
    site.start(workers={"attempts": 1})
    site.add(psa(6.5))
    assert "damaged or missing" in site.status().reason


def test_a_resend_in_another_encoding_repairs_it_too(site):
    sent = site.analysed()
    overwrite(stored_copy(site, sent[0]))
    site.add(psa(6.5))
    assert site.push(site.study(InstitutionName="Added by the PACS")) == ["stored", "duplicate", "duplicate"]
    site.settle()
    assert (site.status().state, site.found()["psa"]) == (State.REPORTED, 6.5)


def test_a_file_that_is_put_back_by_hand_is_used_after_verify(site):
    sent = site.analysed()
    delete(file := stored_copy(site, sent[0]))
    site.add(psa(6.5))
    file.write_bytes(sent[0].read_bytes())
    assert "0 damaged" in site.command("verify")
    site.settle()
    assert site.found()["psa"] == 6.5


@every_damage
@pytest.mark.parametrize("kind", ["sr", "seg"])
def test_a_damaged_queued_report_is_not_sent_but_made_again(site, received, damage, kind):
    site.analysed()
    damage(next(path for path in site.files("reports") if path.stem == kind))
    site.deliver()
    assert received == []
    site.settle()
    site.deliver()
    assert [(one.Modality, one.SeriesNumber) for one in received] == [("SEG", 2), ("SR", 2)]
    assert site.catalogue.status.summary().peers == ()


@pytest.mark.parametrize("damage", [overwrite, truncate])
def test_a_report_that_is_damaged_after_its_check_is_not_sent_either(site, monkeypatch, damage):
    def damage_and_send(peer, paths, *more):
        damage(paths[-1])
        return send(peer, paths, *more)

    with StandInPacs(site.folder / "pacs") as pacs:
        site.start(peers={"pacs": pacs.peer})
        site.analysed()
        with monkeypatch.context() as patch:
            patch.setattr("daemon.outbox.delivery.send", damage_and_send)
            OutboxSender(site.catalogue, "pacs").deliver_next()
        site.advance(1)
        site.deliver()
        site.settle()
        site.deliver()
    assert [one.SeriesNumber for one in map(dcmread, pacs.received) if one.Modality == "SR"] == [2]


def test_a_damaged_report_is_made_again_after_retention_has_removed_the_images(site, received):
    site.start(peers=PEERS, retention={"image_days": 1}).analysed()
    site.deliver()
    site.advance(2 * 86400)
    remove_old_images(site.catalogue)
    before = site.found()
    truncate(next(path for path in site.files("reports") if path.stem == "sr"))
    site.command("resend", "A1")
    site.deliver()
    site.settle()
    site.deliver()
    assert ([one.SeriesNumber for one in received], site.found()) == ([1, 1, 2, 2], before)


def test_a_backup_leaves_damaged_files_out_and_the_restored_site_knows(site, tmp_path):
    sent = site.analysed()
    overwrite(file := stored_copy(site, sent[0]))
    assert series_of(sent[0]) in site.command("backup", tmp_path / "saved", expect=1)
    assert not list((tmp_path / "saved").rglob(file.name))
    restored = write_settings(site.folder / "restored.toml", storage={"path": "restored"})
    run_command(restored, "restore", tmp_path / "saved")
    assert series_of(sent[0]) in run_command(restored, "status")


def test_only_the_first_backup_complains_of_a_damaged_old_report(site, tmp_path):
    site.analysed()
    overwrite(site.files("reports")[0])
    site.command("backup", tmp_path / "first", expect=1)
    site.command("backup", tmp_path / "second")


def test_without_a_checksum_a_truncated_or_swapped_file_is_still_found(site):
    sent = site.analysed()
    drop_checksums(site)
    first, second, _ = (stored_copy(site, path) for path in sent)
    truncate(first)
    second.write_bytes(sent[2].read_bytes())
    site.add(psa(6.5))
    assert (site.status().state, site.catalogue.status.damaged()[0].instances) == (State.FAILED, 2)


def test_the_first_releases_files_get_checksums(site):
    with tarfile.open(FOLDER / "site-0001.tar.xz") as archive:
        archive.extractall(site.folder / "released", filter="data")
    add_missing_checksums(site.start(storage={"path": "released/data"}).catalogue)
    assert site.catalogue.status.damaged() == ()
    overwrite(site.files("instances")[0])
    overwrite(site.files("reports")[0])
    assert "2 damaged" in site.command("verify", expect=1)


def test_repeating_a_backfill_repairs_its_files(site):
    sent = site.study()
    site.command("backfill", "--no-wait", site.folder / "sent")
    overwrite(site.files("instances")[0])
    site.command("verify", expect=1)
    site.command("backfill", "--no-wait", site.folder / "sent")
    assert f"Verified {len(sent)} files: 0 damaged" in site.command("verify")


def test_abandoning_a_priors_lost_series_lets_his_later_study_be_reported(site):
    delete(stored_copy(site, site.analysed("old", StudyDate="20240101")[0]))
    site.analysed()
    assert (site.status().state, site.status().version) == (State.FAILED, 0)
    assert "1 series removed" in site.command("verify", "--abandon", "Aold")
    site.settle()
    assert site.found().items() >= {"priors": 1, "priors_with_images": 0}.items()
    assert (site.status("old").version, site.catalogue.status.damaged()) == (1, ())
