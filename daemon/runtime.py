"""The state and timers that the daemon's services share, and systemd notification."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from daemon.catalogue import Catalogue
from daemon.intake import Intake
from daemon.logs import log_and_continue
from daemon.scheduler.loop import Scheduler
from daemon.settings import Settings
from daemon.workers import Workers

T = TypeVar("T")


@dataclass(frozen=True)
class Daemon:
    """What the services share. `checks` are the conditions that must hold for the daemon to be healthy."""

    settings: Settings
    catalogue: Catalogue
    intake: Intake
    workers: Workers
    scheduler: Scheduler
    services: ExitStack
    checks: dict[str, Callable[[], bool]] = field(default_factory=dict)

    def start(self, service: AbstractContextManager[T]) -> T:
        """Enter a service. It is left when the daemon stops, before those that started earlier."""
        return self.services.enter_context(service)

    def faults(self) -> list[str]:
        """The names of the checks that fail."""
        return [name for name, check in list(self.checks.items()) if not check()]


def every(seconds: float, name: str, task: Callable[[], None]) -> AbstractContextManager[threading.Thread]:
    """Call a short task at once and then after each pause. Leaving the block waits for a call under way."""
    return repeating(seconds, name, task, parting_seconds=None)


@contextmanager
def repeating(
    seconds: float, name: str, step: Callable[[], object], *, parting_seconds: float | None = 2
) -> Iterator[threading.Thread]:
    """Call a step for as long as it returns true, pausing whenever it does not.

    A step may block for long and be cut off at any point: leaving the block waits only briefly for one.
    The pauses follow the monotonic clock, so setting the machine's clock neither stalls nor hurries them.
    """
    stopping = threading.Event()

    def repeat() -> None:
        while not stopping.is_set():
            with log_and_continue(name):
                if step():
                    continue
            stopping.wait(seconds)

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        stopping.set()
        thread.join(parting_seconds)


def notify_systemd(message: str) -> None:
    """sd_notify(3); nothing happens outside a unit that listens."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(message.encode(), f"\0{address[1:]}" if address.startswith("@") else address)
