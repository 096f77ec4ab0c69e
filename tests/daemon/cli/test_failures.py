"""How a command ends when it is run from the wrong place, or on wrong settings."""

import errno
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.daemon import REPOSITORY, SERVE, write_settings


def test_wrong_settings_give_an_exit_status_that_the_unit_does_not_restart(tmp_path):
    unit = (REPOSITORY / "systemd" / "prostated.service").read_text()
    final = [int(status) for status in re.search(r"RestartPreventExitStatus=(.*)", unit)[1].split()]
    wrong = write_settings(tmp_path / "config.toml", listener={"port": "eleven"})
    for config, said in ((wrong, 'listener.port is "eleven"'), (tmp_path / "none.toml", "does not exist")):
        done = subprocess.run([sys.executable, "-m", *SERVE, config], capture_output=True, text=True)
        assert done.returncode in final and said in done.stderr


def test_a_file_that_the_user_may_not_write_is_named(site, monkeypatch, tmp_path):
    def deny(_catalogue, path, **_):
        raise PermissionError(errno.EACCES, "Permission denied", path)

    monkeypatch.setattr("daemon.training.export.export_features", deny)
    monkeypatch.chdir(tmp_path)
    assert f"has no access to {tmp_path}/x.csv." in site.command("export", "--out", "x.csv", expect=1)


def test_a_command_leaves_only_a_folder_that_its_workers_could_not_enter(site, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    site.command("status")
    assert Path.cwd() == tmp_path
    monkeypatch.setattr(os, "access", lambda path, _mode: path != os.curdir)
    site.command("status")
    assert Path.cwd() == Path("/")
