"""A clock that was wrong, and is put right."""

import pytest

from daemon.catalogue import State, trash
from daemon.catalogue.clock import ClockWatch
from daemon.dicom.sender import StoreResult
from tests.support.site import psa

YEAR = 365 * 86400


@pytest.fixture(params=["while running", "while stopped"])
def put_right(site, request):
    """The clock is a year ahead until this is called."""
    site.start(
        schedule={"quiet_seconds": 30},
        peers={"pacs": {"ae_title": "PACS", "host": "127.0.0.1", "port": 1, "send_results": True}},
    )
    watch = ClockWatch(site.catalogue.database)
    watch.look()
    site.advance(YEAR)
    watch.look()

    def call():
        site.advance(-YEAR)
        (watch if request.param == "while running" else ClockWatch(site.catalogue.database)).look()

    return call


@pytest.mark.parametrize("released", [True, False])
def test_what_arrived_while_the_clock_was_ahead_runs_after_the_usual_wait(site, put_right, released):
    site.push(site.study(), released=released)
    site.add(psa(6.5))
    put_right()
    site.settle()
    assert site.status().state == State.WAITING
    site.advance(121)
    site.settle()
    assert site.found()["psa"] == 6.5


def test_a_delivery_that_failed_while_the_clock_was_ahead_is_tried_again(site, put_right, monkeypatch):
    def send(_peer, paths, *_):
        return tuple(StoreResult(path, "retry", "It is down.") for path in paths)

    monkeypatch.setattr("daemon.outbox.delivery.send", send)
    site.push(site.study())
    site.advance(31)
    site.settle()
    assert site.deliver() == 1
    put_right()
    assert site.deliver() == 1


def test_a_clock_that_is_ahead_of_the_storage_s_sweeps_no_file_that_awaits_its_commit(site):
    storage = site.catalogue.storage
    (path := storage.root / f"{storage.new_name('instances')}.dcm").touch()
    site.advance(3600)
    trash.sweep(site.catalogue.database, storage, older_than_seconds=600)
    site.settle()
    assert path.exists()
