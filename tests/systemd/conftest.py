"""A container in which prostated is installed by the commands of docs/administration.md."""

import os
import sys
from pathlib import Path
from subprocess import run

import numpy
import pytest

from pipelines.features.weights import weights_file
from pipelines.settings import FeatureSettings
from tests.support.container import booted
from tests.support.daemon import REPOSITORY
from tests.support.installed_site import CONFIG, InstalledSite, documented
from tests.support.needs import data

ROOT = Path(os.environ.get("PROSTATED_DEBIAN_ROOT", REPOSITORY / ".venv" / "debian"))

_PIP = "/opt/prostated/bin/pip install --constraint constraints.txt ."
# The container has no network. It gets the wheel, and borrows the other packages from this environment.
_INSTALL = """/opt/prostated/bin/pip install --no-index --no-deps /mnt/wheel/*.whl
echo /mnt/packages > /opt/prostated/lib/python3.11/site-packages/borrowed.pth"""
_FETCH_WEIGHTS = """
sudo -u prostated mkdir -p /var/lib/prostated/.cache/huggingface/hub
cp -rL /mnt/weights/* /var/lib/prostated/.cache/huggingface/hub
chown -R prostated: /var/lib/prostated/.cache
"""


@pytest.fixture(scope="session")
def container(tmp_path_factory):
    if os.geteuid() or not ROOT.is_dir():
        pytest.fail("These tests need root and a Debian root folder. Run `make test-systemd` as root.")
    wheel, weights = tmp_path_factory.mktemp("wheel"), weights_file(FeatureSettings(), fetch=True).parents[2]
    run([sys.executable, "-m", "build", "--wheel", "--outdir", wheel, REPOSITORY], check=True)
    binds = {
        "/root/prostated": REPOSITORY,
        "/mnt/wheel": wheel,
        "/mnt/packages": Path(numpy.__file__).parents[1],
        f"/mnt/weights/{weights.name}": weights,
        "/mnt/study": data("prostatex/ProstateX-0000").resolve(),
    }
    with booted(ROOT, binds) as container:
        container.run('echo "127.0.1.1 $HOSTNAME" >> /etc/hosts')
        install = documented("administration.md", "useradd")
        assert _PIP in install
        container.run("cd /root/prostated\n" + install.replace(_PIP, _INSTALL) + _FETCH_WEIGHTS)
        container.run(f"sed -i 's|^path = .*|path = \"/var/lib/prostated/data\"|' {CONFIG}")
        container.run("mkdir /srv/pacs; systemd-run --unit pacs storescp +xa -od /srv/pacs 4242")
        alias, *start, _follow_journal = documented("administration.md", "alias").splitlines()
        # The service's user may not even enter root's folder.
        container.profile = f"cd /root; {alias}\n"
        container.run("\n".join(start))
        yield container


@pytest.fixture
def site(container):
    """The service, stopped and with the unit as it is shipped."""
    container.run("""
        systemctl stop prostated 'prostated-*'
        rm -rf /etc/systemd/system/prostated*.d /var/lib/prostated/{hold,held}
        systemctl daemon-reload
        systemctl reset-failed""")
    return InstalledSite(container)
