import os
import signal
from unittest.mock import Mock

import joblib
import psutil
import pytest
import trustme
from pydicom import dcmread

from daemon.catalogue import State
from daemon.demo.pacs import StandInPacs
from daemon.settings import load_settings
from daemon.settings.service import ClusterSettings, WorkerSettings
from daemon.workers.cluster import ClusterWorkers, joblib_backend
from models.errors import TryLater, Unusable
from tests.support.daemon import Daemon, workers_of, write_settings
from tests.support.light import LIGHT, study_uid, write_study
from tests.support.servers import Postgres, dask_cluster


def owner(pid, processes):
    family = {pid, *(parent.pid for parent in psutil.Process(pid).parents())}
    return next((process for process in processes if process.pid in family), None)


def test_a_client_that_closes_while_it_waits_costs_no_attempt(monkeypatch):
    monkeypatch.setattr(ClusterWorkers, "_watch", lambda _: None)
    workers = ClusterWorkers(ClusterSettings(scheduler="tcp://127.0.0.1:1"), WorkerSettings())
    workers._client = Mock(status="running", **{"submit.return_value.result.side_effect": UnboundLocalError})
    with pytest.raises(TryLater, match="was lost"):
        workers.run(os.getpid)


def test_runs_and_folds_go_to_the_cluster_and_killing_a_worker_mid_run_loses_nothing(tmp_path):
    gates = {key: tmp_path / f"gate{key}" for key in "12"}
    with (
        dask_cluster(tmp_path / "dask") as (cluster, (scheduler, *workers)),
        Postgres() as postgres,
        StandInPacs(tmp_path / "pacs") as pacs,
        Daemon(
            tmp_path / "site",
            module=LIGHT,
            peers={"pacs": pacs.peer},
            cluster=cluster,
            storage={"database_url": postgres.new_database()},
            workers={"attempts": 1},
        ) as daemon,
    ):
        with joblib_backend(daemon.settings):
            pids = joblib.Parallel()(joblib.delayed(os.getpid)() for _ in range(4))
        assert {owner(pid, workers) for pid in pids} <= set(workers)

        trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            pem := tmp_path / "x.pem"
        )
        stranger = write_settings(
            tmp_path / "x.toml", cluster={**cluster, "certificate": pem, "private_key": pem}
        )
        with (
            pytest.raises(TryLater, match="certificates do not agree"),
            joblib_backend(load_settings(stranger)),
        ):
            pass

        for key, gate in gates.items():
            options = {"PatientID": key, "StudyDescription": "Hang", "ImageComments": str(gate)}
            pacs.push(write_study(tmp_path / "sent", key, **options), port=daemon.port)
        notes = [gate.with_suffix(".pid") for gate in gates.values()]
        daemon.wait_for(lambda: all(note.exists() and note.read_text() for note in notes))
        busy = [owner(int(note.read_text().split()[0]), workers) for note in notes]
        assert (set(busy), workers_of(daemon.process)) == (set(workers), [])
        os.killpg(workers[0].pid, signal.SIGKILL)
        for gate in gates.values():
            gate.touch()
        daemon.wait_until_idle()
        reports = [found.StudyInstanceUID for found in map(dcmread, pacs.received) if found.Modality == "SR"]
        assert sorted(reports) == sorted(map(study_uid, gates))

        scheduler.kill()
        daemon.wait_for(lambda: "does not answer" in daemon.log)
        pacs.push(write_study(tmp_path / "sent", "3"), port=daemon.port)
        daemon.wait_for(lambda: "does not answer" in daemon.catalogue.status.study(study_uid("3")).reason)
        assert daemon.catalogue.status.study(study_uid("3")).state == State.WAITING
        assert daemon.stop() == 0
    assert "Quixote" not in (tmp_path / "dask" / "dask.log").read_text() + daemon.log


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"scheduler": "tls://127.0.0.1:8786"}, "needs certificate"),
        ({"scheduler": "tcp://127.0.0.1:8786", "trusted": "ca.crt"}, "write tls://"),
        ({"scheduler": "127.0.0.1"}, "expected an address"),
    ],
)
def test_incomplete_tls_settings_are_refused(tmp_path, table, cause):
    with pytest.raises(Unusable, match=cause):
        load_settings(write_settings(tmp_path / "config.toml", cluster=table))
