"""A wall clock that can be set for chosen processes. The machine's own clock is never touched."""

import struct
import subprocess
from pathlib import Path

from tests.support.needs import program


class Clock:
    """A process that is started with `environment` reads this clock. Its monotonic clock stays true."""

    def __init__(self, folder):
        library, self._offset = folder / "clock.so", folder / "clock-offset"
        source = Path(__file__).with_name("clock.c")
        subprocess.run([program("gcc"), "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        self._offset.write_bytes(bytes(8))
        self.environment = {"LD_PRELOAD": str(library), "CLOCK_OFFSET": str(self._offset)}

    def set(self, seconds_ahead):
        with self._offset.open("r+b") as file:
            file.write(struct.pack("q", seconds_ahead))
