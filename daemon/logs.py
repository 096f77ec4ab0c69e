"""Logging that never quotes patient data."""

import faulthandler
import logging
import os
import sys
import syslog
import threading
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from models.errors import TryLater, Unusable

log = logging.getLogger(__name__)

_STDERR = 2
_last_logged: dict[str, tuple[str, float]] = {}


class _JournalFormatter(logging.Formatter):
    """Starts each entry with its priority, as in sd-daemon(3), so that `journalctl --priority` works."""

    def format(self, record: logging.LogRecord) -> str:
        below_error = syslog.LOG_WARNING if record.levelno >= logging.WARNING else syslog.LOG_INFO
        priority = syslog.LOG_ERR if record.levelno >= logging.ERROR else below_error
        return f"<{priority}>{super().format(record)}"


def _stderr_is_journal() -> bool:
    stream = os.fstat(_STDERR)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def start_logging() -> None:
    """Log to standard error. The journal adds its own times, so they are printed only to a terminal."""
    clock = "%(asctime)s " if sys.stderr.isatty() else ""
    formatter = _JournalFormatter if _stderr_is_journal() else logging.Formatter
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(f"{clock}%(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    # A crash or the watchdog's SIGABRT leaves no core dump. This prints each thread's place, and no values.
    faulthandler.enable(_STDERR)
    logging.getLogger("daemon").setLevel(logging.INFO)
    silence_dicom_libraries()
    threading.excepthook = lambda failure: log.error(
        "A thread stopped: %s", describe_error(failure.exc_value)
    )


def silence_dicom_libraries() -> None:
    """Silence warnings, because pydicom quotes every irregular value, including names and birth dates."""
    warnings.simplefilter("ignore")
    for name in ("pydicom", "highdicom"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def describe_error(error: BaseException | None) -> str:
    """Give our own errors in full. Give only the type and location of others, whose text may quote data."""
    if error is None or isinstance(error, Unusable | TryLater):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(Path(__file__).parents[1])]
    places = dict.fromkeys(
        f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}" for frame in (*ours[-2:], *frames[-1:])
    )
    cause = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
    return f"{type(error).__name__}{cause} at {', '.join(places)}."


@contextmanager
def log_and_continue(task: str) -> Iterator[None]:
    """Log and swallow an error in periodic work. The same error is logged at most once a minute."""
    try:
        yield
    except Exception as error:
        cause, now = describe_error(error), time.monotonic()
        last_cause, last_at = _last_logged.get(task, ("", now))
        if cause != last_cause or now - last_at > 60:
            _last_logged[task] = cause, now
            log.error("%s failed: %s", task, cause)
