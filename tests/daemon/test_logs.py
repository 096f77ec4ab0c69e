import os
import subprocess
import sys

import pytest

SCRIPT = """
from daemon.logs import log, start_logging
start_logging()
log.info("a"), log.warning("b"), log.error("c")
"""


@pytest.mark.parametrize(
    ("is_journal", "lines"),
    [(True, ["<6>INFO a", "<4>WARNING b", "<3>ERROR c"]), (False, ["INFO a", "WARNING b", "ERROR c"])],
)
def test_only_the_journal_is_given_priorities(is_journal, lines, tmp_path):
    with (tmp_path / "log").open("w") as log:
        stream = os.fstat(log.fileno()) if is_journal else tmp_path.stat()
        environment = {**os.environ, "JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        subprocess.run([sys.executable, "-c", SCRIPT], stderr=log, env=environment, check=True)
    assert (tmp_path / "log").read_text().splitlines() == lines
