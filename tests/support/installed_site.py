"""prostated as a service in a container, with DCMTK as its PACS."""

import re

from pydicom import dcmread

from tests.support.container import Unit
from tests.support.daemon import REPOSITORY, write_settings

CONFIG, HOME, PYTHON = "/etc/prostated/config.toml", "/var/lib/prostated", "/opt/prostated/bin/python"

_OVERRIDE = "/etc/systemd/system/prostated.service.d/override.conf"
_PSA = (
    "MSH|^~\\&|LIS|NORTH|PROSTATED|NORTH|201107011100||ORU^R01|{patient}|P|2.5.1\r"
    "PID|1||{patient}\r"
    "OBR|1|P1|{patient}|2857-1^PSA^LN|||201107010830\r"
    "OBX|1|NM|2857-1^PSA^LN||6.5|ng/mL|||||F\r"
)


def documented(page, word):
    """The one block of commands in a page of the manual that has this word."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (REPOSITORY / "docs" / page).read_text(), re.S | re.M)
    (block,) = (block for block in blocks if word in block)
    return block


class InstalledSite:
    """The installed service. Each test gives it settings of its own, and the storage is kept."""

    def __init__(self, container):
        self.container, self.run = container, container.run
        self.service = Unit(container, "prostated.service")

    def configure(self, **tables):
        usual = {
            "storage": {"path": f"{HOME}/data"},
            "peers": {"pacs": {"ae_title": "PACS", "host": "127.0.0.1", "port": 4242, "send_results": True}},
            "laboratory": {"senders": ["127.0.0.1"], "port": 2575},
        }
        write_settings(self.path(CONFIG), **usual | tables)

    def start(self, **tables):
        self.configure(**tables)
        self.run("systemctl start prostated")

    def add_to_unit(self, *lines):
        """What `systemctl edit` does."""
        self.container.write(_OVERRIDE, "\n".join(["[Service]", *lines]))
        self.run("systemctl daemon-reload")

    def push(self, series="*"):
        self.run(f"storescu +sd -aet PACS -aec PROSTATED 127.0.0.1 11112 /mnt/study/{series}")

    def send_psa(self, patient):
        """The answer to one HL7 message."""
        talk = "exec 3<>/dev/tcp/127.0.0.1/2575; cat >&3; read -r -t 60 -d $'\\x1c' -u 3; echo \"$REPLY\""
        return self.run(talk, input=f"\x0b{_PSA.format(patient=patient)}\x1c\r")

    def reports(self):
        """The SRs that the PACS holds, oldest first."""
        paths = sorted(self.path("/srv/pacs").glob("SR*"), key=lambda path: path.stat().st_mtime)
        return [dcmread(path) for path in paths]

    def path(self, name):
        """A path in the container, as this process sees it."""
        return self.container.files / name.lstrip("/")
