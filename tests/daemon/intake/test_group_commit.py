import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from pydicom import dcmread

from daemon.catalogue.files import file_batches
from daemon.intake import group_commit
from models.errors import TryLater
from tests.support.light import study_uid
from tests.support.orthanc import wait_for
from tests.support.servers import Postgres


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def site(site, request):
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
        site.start(storage={"path": "pg", "database_url": url})
    return site


def send_as_one_group(site, monkeypatch, paths, *, commit=lambda db: None):
    """Queue the files, in order, behind another sender's commit. Returns the outcomes and commits made.

    `commit` is called at the end of each later transaction.
    """
    write, commits = site.catalogue.database.write, []
    held, go = threading.Event(), threading.Event()

    @contextmanager
    def gated():
        with write() as db:
            yield db
            if held.is_set():
                commits.append(db)
                commit(db)
            else:
                held.set()
                assert go.wait(60)

    def send(path):
        return senders.submit(site.intake.begin("pacs").receive, path, copy=True)

    with monkeypatch.context() as patch, ThreadPoolExecutor(len(paths) + 1) as senders:
        patch.setattr(site.catalogue.database, "write", gated)
        first, sent = send(site.study("first", images=1)[0]), []
        assert held.wait(60)
        for path in paths:
            sent.append(send(path))
            wait_for(lambda: len(site.intake._commits._queue) == 1 + len(sent), 30)
        assert not any(one.done() for one in (first, *sent))
        go.set()
    assert first.result() == "stored"
    return [one.exception() or one.result() for one in sent], len(commits)


def stored(site, key="1"):
    batches = file_batches(site.catalogue.database, study_uid=study_uid(key))
    return sorted((site.catalogue.storage.root / file.path).read_bytes() for one in batches for file in one)


def contents(paths):
    return sorted(map(Path.read_bytes, paths))


def test_waiting_senders_share_one_commit(site, monkeypatch):
    ours, theirs = site.study(), site.study("2", PatientID="OTHER")
    assert send_as_one_group(site, monkeypatch, ours + theirs) == (["stored"] * 6, 1)
    assert (stored(site), stored(site, "2")) == (contents(ours), contents(theirs))


@pytest.mark.parametrize("bad", range(3))
def test_an_instance_that_cannot_be_recorded_fails_alone_and_leaves_no_row(site, monkeypatch, bad):
    sent, record = site.study(), group_commit.record_instance

    def record_then_fail(db, received, catalogue):
        answer = record(db, received, catalogue)
        if received.header.uid == dcmread(sent[bad]).SOPInstanceUID:
            db.exec_driver_sql("INSERT INTO trash (path) VALUES (NULL)")
        return answer

    monkeypatch.setattr(group_commit, "record_instance", record_then_fail)
    outcomes, commits = send_as_one_group(site, monkeypatch, sent)
    assert isinstance(outcomes.pop(bad), Exception)
    assert (outcomes, commits) == (["stored"] * 2, 1)
    assert stored(site) == contents(sent[:bad] + sent[bad + 1 :])
    assert site.catalogue.status.summary().totals["instances received"] == 3


@pytest.mark.parametrize(
    ("change", "outcome", "kept"),
    [({}, "duplicate", [0]), ({"pixel": 9}, "conflict", [0, 1]), ({"PatientWeight": 80}, "corrected", [1])],
)
def test_one_uid_twice_in_a_group_is_judged_as_if_sent_in_turn(site, monkeypatch, change, outcome, kept):
    sent = site.study(images=1) + site.study(images=1, **change)
    assert send_as_one_group(site, monkeypatch, sent)[0] == ["stored", outcome]
    assert stored(site) == contents(sent[number] for number in kept)


@pytest.mark.parametrize("took_effect", [False, True])
def test_a_failed_commit_acknowledges_nobody_and_a_resend_is_stored(site, monkeypatch, took_effect):
    def fail(db):
        if took_effect:
            db.commit()
        raise TryLater("The catalogue cannot be used.")

    sent = site.study()
    outcomes, commits = send_as_one_group(site, monkeypatch, sent, commit=fail)
    assert ([type(outcome) for outcome in outcomes], commits) == ([TryLater] * 3, 1)
    assert stored(site) == contents(sent if took_effect else [])
    assert site.push(sent) == ["duplicate" if took_effect else "stored"] * 3
    assert stored(site) == contents(sent)
