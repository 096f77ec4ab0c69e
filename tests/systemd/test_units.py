"""The units under a running systemd. Some tests wait out the unit's real time limits."""

import json
import re
import time
import uuid

import pytest
import trustme
from werkzeug.security import generate_password_hash

from pipelines.reporting.text import render
from tests.support.container import Unit
from tests.support.installed_site import CONFIG, HOME, PYTHON, documented

pytestmark = [pytest.mark.systemd, pytest.mark.timeout(1500)]

ACCESSION, PATIENT, T2 = "2037145102504919", "ProstateX-0000", "4.*"
REPORTED = "of its report is current"
PAST_WATCHDOG_SECONDS = 70
NO_FEATURES = {"presets": [], "resnet": False}
AT_ONCE = "[Timer]\nOnActiveSec=1\nAccuracySec=1\nRandomizedDelaySec=0\n"
LOCK = f"flock {HOME}/data/catalogue.lock"

# A site's segmenter. It notes what it can reach, waits while ~/hold exists, and draws a ball of 33.5 mL.
SEGMENTER = """
import json, os, pathlib, sys, time
import numpy, SimpleITK as sitk
home = pathlib.Path.home()
def writable(folder):
    try:
        pathlib.Path(folder, "left-behind").touch()
    except OSError:
        return False
    return True
(home / "reached.json").write_text(json.dumps(dict(
    writable=list(filter(writable, sys.argv[3:])),
    devices=os.listdir("/dev"),
    sees_home=os.path.exists("/home/staff"),
    sees_init=os.path.exists("/proc/1"),
)))
(home / "held").touch()
while (home / "hold").exists():
    time.sleep(0.2)
image = sitk.ReadImage(sys.argv[1])
axes = [(numpy.arange(n) - n / 2) * mm for n, mm in zip(image.GetSize(), image.GetSpacing())]
z, y, x = numpy.ix_(*axes[::-1])
ball = sitk.GetImageFromArray((x * x + y * y + z * z < 400).astype("uint8"))
ball.CopyInformation(image)
sitk.WriteImage(ball, sys.argv[2] + "/gland.nii.gz")
"""
FOLDERS = [HOME, "/tmp", "/var/tmp", "/dev/shm", "/srv/open", "/run/lock", "/home/staff"]


def start_held_run(site, **tables):
    """Start the service, and return once its worker waits in the site's segmenter."""
    site.container.write("/opt/segmenter.py", SEGMENTER)
    site.run(f"touch {HOME}/hold")
    command = [PYTHON, "/opt/segmenter.py", "{t2}", "{output}", *FOLDERS]
    segmenter = {"command": command, "labels": {"gland": 1}, "version": uuid.uuid4().hex[:8]}
    site.start(segmenters={"ball": segmenter}, features=NO_FEATURES, **tables)
    site.push(T2)
    site.run(f"prostated reprocess {ACCESSION}")
    site.service.wait_for(site.path(f"{HOME}/held").exists)


def finish_held_run(site):
    site.run(f"rm {HOME}/hold")
    site.service.wait_for_line(REPORTED)
    site.service.wait_for_line("was delivered to pacs")
    assert "Site network ball" in render(site.reports()[-1])


def workers(site):
    return [pid for pid, command in site.service.processes().items() if "spawn_main" in command]


def assert_never_restarted(site):
    assert (site.service["ActiveState"], site.service["NRestarts"]) == ("active", "0"), site.service.journal()


def test_a_real_study_is_reported_and_the_commands_work_beside_the_service(site):
    site.start(schedule={"quiet_seconds": 5})
    site.push()
    site.service.wait_for_line("was delivered to pacs")
    assert 40 < float(re.search(r"Gland volume (\S+) mL", render(site.reports()[-1]))[1]) < 50
    assert {"SG", "SC"} <= {path.name[:2] for path in site.path("/srv/pacs").iterdir()}

    # `export` would compute pending features itself, outside the sandbox.
    while "Features are still" in site.run("prostated status"):
        time.sleep(10)
    site.run("prostated export --features resnet50 --out /tmp/features.csv")
    assert "resnet50_2047" in site.path("/tmp/features.csv").read_text()
    assert site.service.journal("--priority warning") == ""

    assert "The daemon is running" in site.run("prostated status")
    assert "warning" not in site.run("prostated check")
    assert "belongs to user" in site.run(f"/opt/prostated/bin/prostated status --config {CONFIG}", expect=1)
    assert "prostated has no access to /x.csv" in site.run("prostated export --out x.csv", expect=1)
    assert "Backed up 1 study" in site.run(documented("administration.md", "/var/backups"))
    site.run(f"prostated reprocess {ACCESSION}")
    site.service.wait_for(lambda: site.service.journal().count(REPORTED) > 1)
    assert "Erased 1 study" in site.run(f"prostated forget --yes {PATIENT}")
    assert site.run(f"find {HOME} /var/backups/prostated ! -user prostated") == ""
    assert site.run(f"find {HOME}/data /var/backups/prostated/* -maxdepth 0 -perm /077") == ""
    assert PATIENT not in site.service.journal()
    assert_never_restarted(site)


def test_the_console_hl7_and_the_watched_folder(site):
    site.run("groupadd --force urology; id nurse || useradd --groups urology nurse")
    site.run(documented("administration.md", "setfacl"))
    folder, users = "/srv/prostated-clinical", {"ann": generate_password_hash("secret")}
    site.configure(clinical={"folder": folder}, console={"users": users})
    site.run("systemctl start prostated", expect=1)
    assert "Read-only file system" in site.service.journal()
    site.add_to_unit(f"ReadWritePaths={folder}")
    site.run("systemctl restart prostated")

    for name, psa in (("good", "6.5"), ("bad", "high")):
        table = f"patient_id,date,psa\nDROP-1,2025-05-01,{psa}\n"
        site.run(f"sudo -u nurse tee {folder}/{name}.csv", input=table)
    site.service.wait_for_line("A clinical table was imported")
    site.service.wait_for(lambda: list(site.path(folder).glob("rejected/*.csv")))
    assert "high" in site.run(f"sudo -u nurse sh -c 'cat {folder}/rejected/*.log'")
    assert "was rejected" in site.service.journal("--priority warning")

    assert "MSA|AA" in site.send_psa("LAB-1")

    curl = "curl --silent --show-error --fail --cookie jar --cookie-jar jar --location http://127.0.0.1:8642"
    site.run(f"{curl}/healthz; {curl}/metrics")
    token = re.search(r'name="csrf_token" value="(.*?)"', site.run(f"{curl}/login"))[1]
    assert "Log out" in site.run(f"{curl}/login -d name=ann -d password=secret -d csrf_token={token}")


def test_a_segmenter_runs_in_the_sandbox_for_longer_than_the_watchdog_waits(site):
    site.run("install -d -m 777 /srv/open /home/staff; mknod -m 666 /dev/nvidia0 c 1 3")
    start_held_run(site)
    reached = json.loads(site.path(f"{HOME}/reached.json").read_text())
    assert reached["writable"] == [HOME, "/tmp", "/var/tmp", "/dev/shm"]
    assert site.run("find /tmp /var/tmp /dev/shm -maxdepth 1 -name left-behind") == ""
    assert not (reached["sees_home"] or reached["sees_init"] or "nvidia0" in reached["devices"])
    niceness = site.run(f"ps -L -o nice= -p {workers(site)[0]}").split()
    assert min(map(int, niceness)) > 0, "The sandbox keeps the worker from lowering its priority."
    site.run("systemd-analyze security --threshold=20 prostated")
    time.sleep(PAST_WATCHDOG_SECONDS)
    finish_held_run(site)
    assert_never_restarted(site)


def test_the_documented_exceptions_open_port_104_and_the_gpus_device_files(site):
    """The device files are copies of /dev/null, so this says nothing of CUDA itself."""
    devices = [f"/dev/nvidia{name}" for name in ("ctl", "0", "-uvm")]
    site.run("".join(f"test -e {path} || mknod -m 666 {path} c 1 3\n" for path in devices))
    site.add_to_unit(
        "AmbientCapabilities=CAP_NET_BIND_SERVICE",
        "CapabilityBoundingSet=CAP_NET_BIND_SERVICE",
        "PrivateDevices=no",
        "DevicePolicy=closed",
        *(f"DeviceAllow={path}" for path in devices),
        *(f"ExecStartPre=/usr/bin/tee {path}" for path in devices),
    )
    site.start(listener={"port": 104})
    site.run("echoscu -aet PACS -aec PROSTATED 127.0.0.1 104")
    assert "FAILED" not in site.run("prostated check")


def test_a_run_survives_a_stop_a_killed_worker_and_a_killed_daemon(site):
    def wait_for_next_attempt():
        site.service.wait_for(site.path(f"{HOME}/held").exists)
        site.run(f"rm {HOME}/held")

    start_held_run(site)
    wait_for_next_attempt()
    site.run("systemctl stop prostated")
    assert (site.service["Result"], site.service.processes()) == ("success", {}), site.service.journal()
    site.run("systemctl start prostated")
    wait_for_next_attempt()

    site.run(f"kill -KILL {workers(site)[0]}")
    wait_for_next_attempt()
    assert "Its worker died" in site.service.journal("--priority warning")
    assert_never_restarted(site)

    before = site.service.processes()
    site.run(f"kill -KILL {site.service['MainPID']}")
    wait_for_next_attempt()
    assert site.service["NRestarts"] == "1"
    assert not [pid for pid in before if site.path(f"/proc/{pid}").exists()]
    assert site.run("find /dev/shm -user prostated") == ""
    finish_held_run(site)


def test_a_worker_that_needs_too_much_memory_is_replaced(site):
    site.start(workers={"memory_mb": 64, "attempts": 1})
    site.push(T2)
    site.run(f"prostated reprocess {ACCESSION}")
    site.service.wait_for_line("workers.memory_mb")
    site.service.wait_for(lambda: len(workers(site)) == 1)
    assert_never_restarted(site)


@pytest.mark.parametrize("said", ['listener.port is "eleven"', "does not exist"])
def test_wrong_or_missing_settings_are_named_once(site, said):
    site.configure(listener={"port": "eleven"})
    if said == "does not exist":
        site.add_to_unit("ExecStart=", "ExecStart=/opt/prostated/bin/prostated serve --config /etc/none.toml")
    site.run("systemctl start prostated", expect=1)
    assert (site.service["SubState"], site.service["NRestarts"]) == ("failed", "0")
    assert site.service.journal("--priority warning").count(said) == 1


def test_a_slow_start_is_waited_for_and_a_frozen_daemon_is_replaced(site):
    """The catalogue's lock holds up the start, as a long migration does."""
    site.configure()
    site.run(f"systemd-run {LOCK} sleep {PAST_WATCHDOG_SECONDS + 30}; systemctl start --no-block prostated")
    time.sleep(PAST_WATCHDOG_SECONDS + 25)
    assert site.service["ActiveState"] == "activating"
    site.service.wait_for_line("Ready.")
    site.service.wait_for(lambda: site.service["ActiveState"] == "active")
    assert_never_restarted(site)

    site.run(f"kill -STOP {site.service['MainPID']}")
    site.service.wait_for(lambda: site.service.journal().count("Ready.") == 2)
    assert "Failed with result 'watchdog'" in site.service.journal()


def test_a_stuck_scheduler_is_named_and_replaced(site):
    site.start(schedule={"quiet_seconds": 20}, features=NO_FEATURES)
    site.push(T2)
    site.send_psa(PATIENT)
    # The pass that finds the study due waits for this lock.
    site.run(f"systemd-run --unit lock {LOCK} sleep 900")
    try:
        site.service.wait_for_line("Failed with result 'watchdog'")
    finally:
        site.run("systemctl stop lock")
    assert "its scheduler no longer works" in site.service.journal("--priority err")
    assert "in make_pass" in site.service.journal()
    site.service.wait_for(lambda: site.service.journal().count("Ready.") == 2)


def test_the_timer_trains_a_model_on_a_synthetic_archive(site):
    site.configure(storage={"path": f"{HOME}/archive"})
    fill = f"""
from pathlib import Path
from daemon.catalogue import Catalogue
from daemon.settings import load_settings
from tests.support.archive import store_biopsied
store_biopsied(Catalogue.open(load_settings(Path("{CONFIG}"))), range(60))
"""
    site.run("mkdir -p /opt/support; cp -r /root/prostated/tests /opt/support")
    site.run(f"cd /opt/support; sudo -Hu prostated {PYTHON} -", input=fill)
    site.run("cd /root/prostated\n" + documented("learning.md", ".timer"))
    assert site.run("systemctl list-timers --no-legend 'prostated-*'").count("prostated-train@") == 4

    for pipeline, said in (("nodes", "New outcomes: 0 of the 25"), ("grading", "runs in shadow")):
        timer, training = f"prostated-train@{pipeline}.timer", f"prostated-train@{pipeline}.service"
        unit = Unit(site.container, training)
        site.container.write(f"/etc/systemd/system/{timer}.d/now.conf", AT_ONCE)
        site.run(f"systemctl daemon-reload; systemctl restart {timer}")
        unit.wait_for(lambda unit=unit: re.search("Finished|Failed", unit.journal()))
        assert (unit["Result"], said in unit.journal()) == ("success", True), unit.journal()
        assert "blob data" not in site.run(f"journalctl --unit {training}; systemctl stop {timer}")

    # A command's own worker processes start too, although it is run from root's folder.
    assert "grading-2" in site.run("prostated train grading --set quick=true --jobs 2")


def test_postgresql_may_stop_and_a_dask_worker_runs_the_study(site):
    site.run("""
        sudo -iu postgres createuser prostated
        sudo -iu postgres createdb --owner prostated prostated
        install -d -o prostated /srv/prostated
        install -d -g prostated -m 750 /etc/prostated/tls
        install -m 644 /root/prostated/systemd/prostated-worker.service /etc/systemd/system/""")
    authority, tls = trustme.CA(), "/etc/prostated/tls"
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(site.path(f"{tls}/dask-ca.crt"))
    certificate.cert_chain_pems[0].write_to_path(site.path(f"{tls}/dask.crt"))
    certificate.private_key_pem.write_to_path(site.path(f"{tls}/dask.key"))
    script = "from dask.__main__ import main\nif __name__ == '__main__': main()\n"
    site.container.write("/opt/prostated/bin/dask", f"#!{PYTHON}\n{script}")
    site.run("chmod +x /opt/prostated/bin/dask")
    for path, word in (("/opt/scheduler.sh", "dask scheduler"), ("/etc/prostated/worker.env", "SCHEDULER=")):
        site.container.write(path, documented("scaling.md", word).replace("dask.example.org", "127.0.0.1"))
    site.run(f"systemd-run --unit prostated-scheduler --working-directory {tls} sh /opt/scheduler.sh")
    site.run("systemctl enable --now prostated-worker")

    site.add_to_unit("ReadWritePaths=/srv/prostated")
    files = {"certificate": "tls/dask.crt", "private_key": "tls/dask.key", "trusted": "tls/dask-ca.crt"}
    start_held_run(
        site,
        storage={"path": "/srv/prostated/data", "database_url": "postgresql:///prostated"},
        cluster={"scheduler": "tls://127.0.0.1:8786", **files},
    )
    worker = Unit(site.container, "prostated-worker.service")
    assert any("segmenter.py" in command for command in worker.processes().values())
    site.run("systemctl stop postgresql@15-main")
    time.sleep(PAST_WATCHDOG_SECONDS)
    assert "The catalogue cannot be used" in site.service.journal("--priority err")
    site.run("systemctl start postgresql@15-main")
    finish_held_run(site)
    assert_never_restarted(site)
