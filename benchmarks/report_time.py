"""The time from ProstateX-0000 being due to its report being queued, against `whole_study`'s stock chain.

A real daemon with no active model takes the study by C-STORE. Its settings are the defaults but for a shorter
quiet time, which ends before the clock starts. The first round warms the worker, and the patient is erased
after each round, so nothing is cached. `--ours` leaves out the stock chain, which takes minutes.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import func, select

from benchmarks.whole_study import CASE, run_ours, run_stock
from daemon.catalogue.forget import forget
from daemon.catalogue.schema import instances, outbox
from daemon.demo.pacs import StandInPacs
from pipelines.imaging.scan import scan_folder
from tests.support.daemon import Daemon
from tests.support.needs import data

ROUNDS, QUIET_SECONDS, TARGET = 5, 3, 20


def one_round(daemon, pacs, uid, files):
    """The seconds from due until the last outbox row, and until the features are stored."""
    catalogue = daemon.catalogue
    assert all(sent.outcome == "delivered" for sent in pacs.push(files, port=daemon.port))
    with catalogue.database.read() as db:
        due_at = db.scalar(select(func.max(instances.c.received_at))) + QUIET_SECONDS
    while catalogue.status.outstanding():
        assert time.time() < due_at + 600, daemon.log
        time.sleep(0.25)
    daemon.wait_until_idle()
    with catalogue.database.read() as db:
        queued_at = db.scalar(select(func.max(outbox.c.queued_at)))
    stored = [one for one in catalogue.audit.entries(study_uid=uid) if "features" in one.detail][-1]
    assert catalogue.status.study(uid).version == 1 and catalogue.results.get(uid).of("nodes").features
    forget(catalogue, uid)
    return queued_at - due_at, stored.at.timestamp() - due_at


def time_daemon(folder):
    (study,) = scan_folder(data(f"prostatex/{CASE}")).studies
    files = [instance.path for series in study.series for instance in series.instances]
    with (
        StandInPacs(folder / "pacs") as pacs,
        Daemon(
            folder / "site", peers={"pacs": pacs.peer}, schedule={"quiet_seconds": QUIET_SECONDS}
        ) as daemon,
    ):
        _, *rounds = (one_round(daemon, pacs, study.uid, files) for _ in range(1 + ROUNDS))
    to_report, to_features = map(statistics.median, zip(*rounds, strict=True))
    each = ", ".join(f"{seconds:.2f}" for seconds, _ in rounds)
    print(f"From due to report queued: {to_report:.2f} s ({each}); to features stored: {to_features:.1f} s")
    return to_report


def main():
    stock = [0.0, 0.0]
    with tempfile.TemporaryDirectory() as name:
        seconds = time_daemon(Path(name))
        if "--ours" in sys.argv:
            return
        run_stock(Path(name), *run_ours(Path(name), [0.0, 0.0]), stock)
    print(f"{stock[1] / seconds:.1f}× faster than the stock chain by the clock (target {TARGET}×)")
    raise SystemExit(stock[1] / seconds < TARGET)


if __name__ == "__main__":
    main()
