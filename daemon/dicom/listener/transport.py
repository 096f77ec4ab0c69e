"""Read and write PDUs on one socket, each within a deadline and a size limit."""

import math
import socket
import ssl
import struct
import time
from contextlib import suppress
from enum import IntEnum

from daemon.dicom.conformance import MAX_PDU_BYTES

_HEADER = struct.Struct(">BxL")
_TLS_HANDSHAKE = b"\x16"
_READ_AHEAD_BYTES = 64 << 10


class PduType(IntEnum):
    """The PDUs that an acceptor may be sent (PS3.8 9.3)."""

    ASSOCIATE = 1
    DATA = 4
    RELEASE = 5
    ABORT = 7


_PDU_TYPES = frozenset(PduType)


class ProtocolError(Exception):
    """The other side broke the protocol; the message says how, and quotes none of its data."""


class PduSocket:
    """One connection. Its own thread reads and writes; any thread may shut it down."""

    def __init__(self, connection: socket.socket, address: str) -> None:
        self.connection = connection
        self.address = address
        self.waiting_since: float | None = time.monotonic()
        # TLS takes over the socket object, so cutting needs a handle of its own.
        self._handle = connection.dup()
        self._buffer = self._unread = memoryview(bytearray())

    def secure_if_offered(self, context: ssl.SSLContext | None, seconds: float) -> None:
        """Shake hands if the caller opens with TLS, whose first byte is no PDU's."""
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection.settimeout(seconds)
        if self.connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
            if context is None:
                raise ProtocolError("it opened with TLS, and the settings have no [tls] table")
            self.connection = context.wrap_socket(self.connection, server_side=True)

    def read(self, seconds: float) -> tuple[PduType, memoryview]:
        """The next PDU, header included, valid until the next read.

        The deadline covers the whole PDU, so a sender gains nothing by dripping bytes.
        """
        self.waiting_since = time.monotonic()
        deadline = self.waiting_since + seconds
        self._fill(_HEADER.size, deadline)
        kind, length = _HEADER.unpack_from(self._unread)
        if kind not in _PDU_TYPES:
            raise ProtocolError("it sent something that is not DICOM")
        if length > MAX_PDU_BYTES:
            raise ProtocolError(f"it announced a PDU of {length} bytes; the limit is {MAX_PDU_BYTES}")
        end = _HEADER.size + length
        self._fill(end, deadline)
        pdu, self._unread = self._unread[:end], self._unread[end:]
        self.waiting_since = None
        return PduType(kind), pdu

    def write(self, pdu: bytes, seconds: float) -> None:
        """Send a PDU; a caller that does not read is as stalled as one that does not write."""
        self.waiting_since = time.monotonic()
        self._set_timeout(seconds)
        self.connection.sendall(pdu)
        self.waiting_since = None

    def cut(self) -> None:
        """End the connection, which wakes its thread."""
        with suppress(OSError):
            self._handle.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.connection.close()
        self._handle.close()

    def _set_timeout(self, seconds: float) -> None:
        """Setting a timeout is a system call, so one that is within a hundredth of it is left as it is."""
        if not math.isclose(self.connection.gettimeout() or 0, seconds, rel_tol=0.01):
            self.connection.settimeout(seconds)

    def _fill(self, size: int, deadline: float) -> None:
        """Receive until `size` bytes are unread. Reading ahead saves system calls, and waits for the GIL."""
        held = len(self._unread)
        if held >= size:
            return
        if size > len(self._buffer):
            self._buffer = memoryview(bytearray(size + _READ_AHEAD_BYTES))
        self._buffer[:held] = self._unread
        while held < size:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self._set_timeout(left)
            if not (count := self.connection.recv_into(self._buffer[held:])):
                raise EOFError
            held += count
        self._unread = self._buffer[:held]
