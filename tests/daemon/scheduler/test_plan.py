"""When a study runs."""

import datetime
import time

import pytest
from sqlalchemy import event

from daemon.catalogue import State
from pipelines.settings.pipeline_names import pipeline_names
from tests.support.light import study_uid
from tests.support.site import psa


def test_a_study_waits_for_the_quiet_time_which_each_instance_renews(site):
    site.start(schedule={"quiet_seconds": 100})
    for series in (1, 2):
        site.analysed(series=series)
        site.advance(70)
        site.settle()
        assert site.workers.runs == 0
    assert "quiet time" in site.status().reason
    site.advance(31)
    site.settle()
    assert (site.workers.runs, site.found()["images"]) == (1, 6)


def test_the_quiet_time_counts_from_the_last_of_instances_that_follow_closely(site, monkeypatch):
    site.start(schedule={"quiet_seconds": 100})
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    with site.intake.begin("pacs") as arrival:
        for path, pause in zip(site.study(), (0, 50, 0.05), strict=True):
            now[0] += pause
            arrival.receive(path, copy=True)
    assert now[0] - site.status().last_arrival_at.timestamp() < 0.1
    for seconds, runs in ((99.98, 0), (0.04, 1)):
        now[0] += seconds
        site.settle()
        assert site.workers.runs == runs


def test_a_study_waits_while_an_association_for_it_is_open_but_others_do_not(site):
    arrival = site.intake.begin("pacs")
    arrival.receive(site.study()[0], copy=True)
    site.analysed("2", PatientID="other")
    site.advance(600)
    site.settle()
    assert "still open" in site.status().reason
    assert site.status("2").state == State.REPORTED
    arrival.close(True)
    site.settle()
    assert site.status().state == State.REPORTED


def test_an_association_that_never_closes_holds_a_study_only_until_its_deadline(site):
    site.intake.begin("pacs").receive(site.study()[0], copy=True)
    site.advance(1801)
    site.settle()
    assert site.status().state == State.REPORTED


@pytest.mark.parametrize("how", ["abort", "restart"])
def test_a_transfer_that_broke_off_is_awaited_so_the_retry_gives_one_report(site, how):
    sent, arrival = site.study(), site.intake.begin("pacs")
    arrival.receive(sent[0], copy=True)
    arrival.close(False) if how == "abort" else site.start()
    site.settle()
    assert "broke off" in site.status().reason
    site.push(sent)
    site.settle()
    assert (site.status().version, site.found()["images"]) == (1, 3)


def test_a_transfer_that_is_never_resumed_is_analysed_as_it_is(site):
    site.push(site.study(), released=False)
    site.advance(121)
    site.settle()
    assert site.status().state == State.REPORTED


def test_an_exam_of_another_kind_gets_no_report(site):
    site.analysed(StudyDescription="Knee")
    assert (site.status().state, site.files("reports")) == (State.STORED, [])
    assert list(site.catalogue.results.all()) == []


@pytest.mark.parametrize("tagged", [True, False])
def test_a_study_that_we_asked_for_is_reported_only_once_it_is_pushed(site, tagged):
    site.catalogue.requests.ask(study_uid(), "prior")
    sent = site.analysed(retrieved=tagged)
    site.catalogue.requests.close(study_uid(), True)
    site.push(site.outline())
    site.settle()
    assert (site.status().state, site.status().version) == (State.STORED, 0)
    assert site.catalogue.results.get(study_uid()).reported
    site.push(sent)
    site.settle()
    assert (site.status().state, site.status().version) == (State.REPORTED, 1)


def test_a_push_during_our_own_retrieval_counts_as_a_push(site):
    site.catalogue.requests.ask(study_uid(), "backfill")
    sent = site.analysed(retrieved=True)
    site.push(sent)
    site.settle()
    assert site.status().state == State.REPORTED


def test_pushed_studies_run_before_priors_and_priors_before_backfill(site):
    for key, origin in (("1", "backfill"), ("2", "prior")):
        site.catalogue.requests.ask(study_uid(key), origin)
        site.push(site.study(key, PatientID=key), retrieved=True)
    site.push(site.study("3", PatientID="3"))
    site.settle()
    order = [entry.study_uid for entry in site.catalogue.audit.entries() if entry.action == "used"]
    assert order == [study_uid(key) for key in "321"]


def test_a_study_older_than_the_limit_serves_as_a_prior_but_is_not_reported(site):
    site.start(schedule={"report_max_age_days": 30})
    site.push(site.study("2", StudyDate=f"{datetime.date.today():%Y%m%d}") + site.study(StudyDate="20200101"))
    site.settle()
    assert (site.status().version, site.status("2").version, site.found("2")["priors"]) == (0, 1, 1)
    assert "report_max_age_days" in site.status().reason


def test_a_cron_pipeline_joins_the_report_at_its_time_even_if_the_daemon_was_off_then(site):
    schedule = {"cron": {"nodes": f"0 {(datetime.datetime.now().hour + 12) % 24} * * *"}}
    site.start(schedule=schedule)
    site.analysed()

    def pipelines():
        return {
            each.pipeline
            for each in site.catalogue.results.reported(study_uid(), site.status().version).results
        }

    assert (site.status().state, pipelines()) == (State.SCHEDULED, set(pipeline_names()) - {"nodes"})
    assert "nodes" in site.status().reason
    site.advance(20 * 3600)
    site.start(schedule=schedule).settle()
    assert (site.status().state, site.status().version, pipelines()) == (
        State.REPORTED,
        2,
        set(pipeline_names()),
    )
    site.add(psa(5.0))
    nodes = site.catalogue.results.reported(study_uid(), 3).of("nodes")
    assert {finding.name: finding.value for finding in nodes.findings}["psa"] == 5.0


def test_with_every_pipeline_on_cron_nothing_runs_before_its_time(site):
    line = f"0 {(datetime.datetime.now().hour + 12) % 24} * * *"
    site.start(schedule={"cron": dict.fromkeys(pipeline_names(), line)})
    site.analysed()
    assert (site.status().state, site.workers.runs) == (State.SCHEDULED, 0)
    site.advance(86400)
    site.settle()
    assert (site.status().state, site.workers.runs) == (State.REPORTED, 1)


def test_a_pass_over_unchanged_patients_writes_nothing_and_scans_no_table(site):
    site.analysed()
    statements = []
    engine = site.catalogue.database.engine
    event.listen(engine, "before_cursor_execute", lambda *call: statements.append(call[2:4]))
    site.scheduler.make_pass()
    assert not any("IMMEDIATE" in text for text, _ in statements)
    site.command("status")
    site.catalogue.observations.add([psa(4.0)])
    site.scheduler.make_pass()
    assert site.workers.queued
    queries = [
        (text, values) for text, values in statements if text.startswith(("SELECT", "UPDATE", "DELETE"))
    ]
    with site.catalogue.database.read() as db:
        plans = {
            row[3]
            for text, values in queries
            for row in db.exec_driver_sql(f"EXPLAIN QUERY PLAN {text}", values)
        }
    # The list of the latest studies walks this index, and stops at its limit.
    plans.discard("SCAN studies USING INDEX ix_studies_last_arrival_at")
    small = (
        "bundles",
        "counters",
        "outages",
        "erased_removals",
        "unread",
        "CONSTANT",
        "anon",
        "(subquery",
        "sqlite_",
    )
    assert [plan for plan in plans if plan.startswith("SCAN") and not plan[5:].startswith(small)] == []
