"""Features that are computed after the report."""

import time
from contextlib import nullcontext

import pytest

from daemon.catalogue import State, results, schema
from daemon.catalogue.backup import back_up, restore
from daemon.catalogue.forget import forget
from daemon.catalogue.retention import remove_old_images
from daemon.scheduler.loop import Scheduler
from daemon.settings import load_settings
from daemon.training.cases import missing_features_warning
from models.errors import Unusable
from pipelines.records.result import FeatureSet, StudyResult
from tests.support.daemon import write_settings
from tests.support.light import LightAnalysis, study_uid
from tests.support.site import psa

DAY = 86400


class Deferring(LightAnalysis):
    """Its one feature is the number of files. `calls` lists each run's kind and study."""

    def __init__(self):
        self.calls, self.error, self.differences = [], None, {}

    def analyse(self, inputs, names):
        self.calls.append(("report", inputs.study_uid))
        result = super().analyse(inputs, names)
        change = {"features_pending": True} if inputs.defer_features else {"features": features(inputs)}
        parts = tuple(part.model_copy(update=change) for part in result.results)
        return result.model_copy(update={"results": parts})

    def compute_features(self, inputs, names):
        self.calls.append(("features", inputs.study_uid))
        if self.error:
            raise self.error
        parts = super().analyse(inputs, names).results
        change = {"features": features(inputs), **self.differences}
        return tuple(part.model_copy(update=change) for part in parts)


def features(inputs):
    named = {"region": "gland", "role": "t2", "series_uid": "1", "extractor": "default", "settings": {}}
    return (FeatureSet(**named, values={"files": len(inputs.files)}),)


def start(site, **tables):
    site.start(
        peers={"pacs": {"ae_title": "PACS", "host": "127.0.0.1", "port": 1, "send_results": True}}, **tables
    )
    site.scheduler = Scheduler(site.catalogue, site.workers, analysis := Deferring(), threads=site.workers)
    return analysis


def run_next(site):
    site.scheduler.make_pass()
    function, arguments = site.workers.queued.pop(0)
    function(*arguments)


def report_only(site, **options):
    site.push(paths := site.study(**options))
    run_next(site)
    assert site.status().version == 1 and stored(site) is None
    return paths


def stored(site, key="1"):
    found = site.catalogue.results.get(study_uid(key)).of("gland").features
    return found[0].values["files"] if found else None


def test_the_report_is_queued_first_and_the_features_follow_with_no_new_version(site):
    start(site)
    report_only(site)
    status = site.catalogue.status
    assert status.summary().peers[0].pending == 2 and status.outstanding() == 1
    assert "still to be computed for 1 study" in site.command("status")
    assert "Its features are still to be computed." in site.command("status", "A1")
    assert "still to be computed: 1" in missing_features_warning(site.catalogue)
    site.settle()
    assert (stored(site), site.status().version, site.status().state) == (3, 1, State.REPORTED)
    assert not (status.outstanding() or missing_features_warning(site.catalogue))


def test_features_come_after_every_waiting_report_and_before_backfill(site):
    analysis = start(site)
    site.catalogue.requests.ask(study_uid("old"), "backfill")
    site.push(site.study("old", PatientID="old"), retrieved=True)
    for key in "12":
        site.push(site.study(key, PatientID=key))
    site.settle()
    order = [("report", "1"), ("report", "2"), ("features", "1"), ("features", "2"), ("report", "old")]
    assert analysis.calls == [(kind, study_uid(key)) for kind, key in order]
    assert stored(site, "old") == 3


def test_features_do_not_take_the_worker_just_before_a_report_is_due(site):
    analysis = start(site, schedule={"quiet_seconds": 8})
    site.push(site.study("1"))
    site.advance(4)
    site.push(site.study("2", PatientID="2"))
    for _ in range(2):
        site.advance(4)
        site.settle()
    assert [kind for kind, _ in analysis.calls] == ["report", "report", "features", "features"]


def test_a_tick_starts_a_study_at_the_moment_it_is_due(site, monkeypatch):
    start(site, schedule={"quiet_seconds": 30})
    site.push(site.study())
    monkeypatch.setattr(time, "sleep", site.advance)
    site.scheduler.tick(60)
    assert site.status().state is State.RUNNING


def test_a_restart_between_the_two_runs_loses_nothing(site):
    start(site)
    report_only(site)
    analysis = start(site)
    site.settle()
    assert stored(site) == 3 and [kind for kind, _ in analysis.calls] == ["features"]


def test_a_backup_between_the_two_runs_loses_nothing(site, tmp_path):
    start(site)
    report_only(site)
    back_up(site.catalogue, tmp_path / "backup")
    site.folder = tmp_path / "restored"
    restore(load_settings(write_settings(site.folder / "config.toml")), tmp_path / "backup")
    start(site)
    site.settle()
    assert (stored(site), site.status().version) == (3, 1)


def test_features_that_always_fail_are_given_up_and_shown_and_reprocess_tries_again(site):
    analysis = start(site, retention={"image_days": 1})
    report_only(site)
    analysis.error = ValueError("Quixote")
    for _ in range(5):
        site.settle()
        site.advance(DAY)
    assert [kind for kind, _ in analysis.calls] == ["report", *["features"] * 3]
    assert (site.status().state, site.status().version) == (State.REPORTED, 1)
    assert not site.catalogue.status.outstanding() and not remove_old_images(site.catalogue)
    assert "Features failed" in site.command("status")
    said = site.command("status", "A1")
    assert "Attempt 3 at its features was the last" in said and "Quixote" not in said
    analysis.error = None
    site.command("reprocess", "--failed")
    site.settle()
    assert (stored(site), site.status().version) == (3, 1) and "Features" not in site.command("status")


def test_failed_features_are_not_forgotten_when_a_cron_pipeline_adds_to_the_result(site):
    analysis = start(site, schedule={"quiet_seconds": 0, "cron": {"nodes": "0 2 * * *"}})
    report_only(site)
    analysis.error = Unusable("No.")
    site.settle()
    assert site.catalogue.status.summary().features_failed == 1
    analysis.error = None
    site.advance(DAY)
    site.settle()
    assert (stored(site), site.status().version) == (3, 2)


def test_retention_waits_for_the_features(site):
    start(site, retention={"image_days": 1})
    report_only(site)
    with site.catalogue.database.write() as db:
        db.exec_driver_sql("UPDATE outbox SET state = 'delivered'")
    site.advance(2 * DAY)
    assert remove_old_images(site.catalogue) == 0
    site.settle()
    assert remove_old_images(site.catalogue) == 1 and stored(site) == 3


def test_features_wait_for_damaged_files_to_be_resent(site):
    start(site)
    paths = report_only(site)
    site.files("instances")[0].write_bytes(b"damaged")
    for _ in range(5):
        site.settle()
        site.advance(1000)
    assert stored(site) is None
    site.push(paths)
    site.settle()
    assert (stored(site), site.status().version) == (3, 1)


@pytest.mark.parametrize("while_they_run", [False, True])
def test_the_stored_features_are_those_of_the_latest_inputs(site, while_they_run):
    start(site)
    report_only(site)
    site.workers.meanwhile.append(lambda: site.push(site.outline()))
    if not while_they_run:
        site.workers.meanwhile.pop()()
    site.settle()
    site.add(psa(6.5))
    assert (stored(site), site.status().version) == (4, 3)
    assert site.catalogue.status.summary().features_failed == 0


def test_features_of_a_result_that_was_replaced_meanwhile_are_dropped(site):
    site.workers.capacity = 2
    start(site)
    report_only(site)
    site.workers.meanwhile.append(lambda: (site.push(site.outline()), run_next(site)))
    run_next(site)
    assert site.status().version == 2 and stored(site) is None
    site.settle()
    assert stored(site) == 4


@pytest.mark.parametrize("differences", [{"revision": 99}, {"series": ()}, {"model_inputs": {"lesions": 2}}])
def test_features_of_other_measurements_are_never_stored_beside_the_reported_ones(site, differences):
    analysis = start(site)
    report_only(site)
    analysis.differences = differences
    site.settle()
    assert stored(site) is None and "did not repeat the measurements" in site.command("status", "A1")


def test_features_are_packed_before_the_write_lock_is_taken(site, monkeypatch):
    start(site)
    report_only(site)
    writing, locked, write, dump = [], [], site.catalogue.database.write, StudyResult.model_dump_json
    monkeypatch.setattr(site.catalogue.database, "write", lambda: writing.append(True) or write())
    monkeypatch.setattr(StudyResult, "model_dump_json", lambda one: locked.append(any(writing)) or dump(one))
    site.workers.meanwhile.append(writing.clear)
    run_next(site)
    assert stored(site) == 3 and locked == [False]


def test_a_result_that_changes_while_its_features_are_computed_keeps_the_change(site):
    start(site)
    report_only(site)

    def change():
        result = site.catalogue.results.get(study_uid())
        parts = tuple(part.model_copy(update={"notes": ("Changed.",)}) for part in result.results)
        with site.catalogue.database.write() as db:
            body = results.pack(result.model_copy(update={"results": parts}))
            db.execute(schema.results.update().values(body=body))

    site.workers.meanwhile.append(change)
    site.settle()
    assert stored(site) == 3 and site.catalogue.results.get(study_uid()).of("gland").notes == ("Changed.",)


def test_a_patient_who_is_erased_while_his_features_are_computed_leaves_nothing(site):
    analysis = start(site)
    report_only(site)

    def erase_and_refill():
        (mask,) = site.files("cache")
        forget(site.catalogue, study_uid())
        mask.parent.mkdir(parents=True)
        mask.write_text("features")

    site.workers.meanwhile.append(erase_and_refill)
    site.settle()
    assert len(analysis.calls) == 2 and not site.files("cache")
    assert not (list(site.catalogue.results.all()) or site.catalogue.status.outstanding())


def test_a_correction_drops_the_pending_features_with_the_result(site):
    analysis = start(site)
    report_only(site)
    site.analysed(PatientID="OTHER")
    assert [kind for kind, _ in analysis.calls] == ["report", "report", "features"]
    assert site.catalogue.results.get(study_uid()).study.patient.id == "OTHER" and stored(site) == 3


def test_export_computes_pending_features_first(site, monkeypatch):
    start(site)
    report_only(site)
    monkeypatch.setattr("daemon.scheduler.features.Analysis", Deferring)
    monkeypatch.setattr("daemon.scheduler.features.open_workers", lambda *_: nullcontext(site.workers))
    said = site.command("export", "--out", site.folder / "all.csv")
    assert "computed first: 1." in said and "Warning: studies whose" not in said and stored(site) == 3
