"""Collect an incoming instance, and check it before it is stored."""

import hashlib
import mmap
import os
import shutil
import struct
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from pydicom.uid import UID, DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian

from daemon.dicom.conformance import IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION, Status
from daemon.intake import Arrival, ImageInMemory, Outcome
from daemon.intake.elements import locate_elements
from daemon.intake.header import HEADER_TAGS, image_header
from daemon.logs import describe_error
from daemon.settings.network import ListenerSettings
from models.errors import TryLater, Unusable
from pipelines.records.sop_classes import IMAGE_CLASSES

_MB = 1 << 20
_MOST_IN_MEMORY = _MB
_BYTES_BETWEEN_DISK_CHECKS = 16 * _MB
_SOP_CLASS, _SOP_INSTANCE = 0x00080016, 0x00080018
_PIXELS = frozenset({0x7FE00008, 0x7FE00009, 0x7FE00010})
_LOOKED_FOR = _PIXELS | HEADER_TAGS


class StoreRefused(Exception):
    """An instance is refused. The reason names no patient, and `status` goes into the C-STORE response."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Spool:
    """A Part 10 file of the sender's own bytes. Every method may raise StoreRefused.

    An image of up to 1 MB stays in memory until it is stored. Anything else goes to a temporary file.
    A deflated data set is inflated on the way, so that the size limit holds for what will be read.
    """

    def __init__(
        self, folder: Path, sop_class: str, sop_instance: str, syntax: UID, limits: ListenerSettings
    ) -> None:
        self._folder, self._limits = folder, limits
        self._sop_class, self._sop_instance = sop_class, sop_instance
        deflated = syntax == DeflatedExplicitVRLittleEndian
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS) if deflated else None
        self._syntax = ExplicitVRLittleEndian if deflated else syntax
        self._unwritten = bytearray(_preamble_and_meta(sop_class, sop_instance, self._syntax))
        self._start = len(self._unwritten)
        self._checksum = hashlib.sha256()
        self._size = self._next_disk_check = 0
        self._file: BinaryIO | None = None
        self._path: Path | None = None

    def write(self, fragment: bytes | memoryview) -> None:
        if self._inflater is None:
            self._append(fragment)
            return
        try:
            # The inflater would hoard whatever follows the end of its stream.
            while not self._inflater.eof and (inflated := self._inflater.decompress(fragment, _MB)):
                self._append(inflated)
                fragment = self._inflater.unconsumed_tail
        except zlib.error as error:
            raise StoreRefused(Status.CANNOT_UNDERSTAND, "Its deflated data is damaged.") from error

    def store(self, arrival: Arrival, *, retrieved: bool) -> Outcome:
        """Have the intake store the instance; it is durable once this returns."""
        if not self._size or (self._inflater and not self._inflater.eof):
            raise StoreRefused(Status.CANNOT_UNDERSTAND, "Its data set is empty or cut short.")
        try:
            if self._file is None or self._path is None:
                data = bytes(self._unwritten)
                header = image_header(data, self._check(data), self._syntax, self._sop_class)
                return arrival.receive(ImageInMemory(data, header), retrieved=retrieved)
            self._file.flush()
            with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                self._check(mapped)
            return arrival.receive(self._path, retrieved=retrieved, sha256=self._checksum.hexdigest())
        except StoreRefused:
            raise
        except Unusable as error:
            raise StoreRefused(Status.CANNOT_UNDERSTAND, str(error)) from error
        except TryLater as error:
            raise StoreRefused(Status.OUT_OF_RESOURCES, str(error)) from error
        except OSError as error:
            raise _disk_refusal(error) from error
        except Exception as error:
            raise StoreRefused(
                Status.PROCESSING_FAILURE, f"Storing it failed with {describe_error(error)}"
            ) from error

    def close(self) -> None:
        """Remove the temporary file, unless the intake has taken it."""
        if self._file is not None and self._path is not None:
            with suppress(OSError):
                self._file.close()
            self._path.unlink(missing_ok=True)

    def _check(self, data: bytes | mmap.mmap) -> dict[int, slice]:
        """Check that the data set is complete and matches the request, and return where its header is."""
        found = locate_elements(data, self._start, self._syntax, _LOOKED_FOR)
        places = (found.get(tag, slice(0, 0)) for tag in (_SOP_CLASS, _SOP_INSTANCE))
        sop_class, sop_instance = (
            data[at.start : min(at.stop, at.start + 128)].strip(b"\0 ") for at in places
        )
        if not sop_instance:
            raise StoreRefused(Status.CANNOT_UNDERSTAND, "It has no SOP instance UID.")
        # A data set that states no SOP class has the announced one, which the file meta information keeps.
        if sop_class not in (b"", self._sop_class.encode()) or sop_instance != self._sop_instance.encode():
            raise StoreRefused(
                Status.DOES_NOT_MATCH, "Its SOP class or instance UID is not the one announced."
            )
        if self._sop_class in IMAGE_CLASSES and _PIXELS.isdisjoint(found):
            raise StoreRefused(Status.CANNOT_UNDERSTAND, "It is an image with no pixel data.")
        return found

    def _append(self, data: bytes | memoryview) -> None:
        self._size += len(data)
        if self._size > self._limits.max_instance_mb * _MB:
            reason = f"It is over {self._limits.max_instance_mb} MB (listener.max_instance_mb)."
            raise StoreRefused(Status.TOO_LARGE, reason)
        try:
            if self._size >= self._next_disk_check:
                self._next_disk_check = self._size + _BYTES_BETWEEN_DISK_CHECKS
                if shutil.disk_usage(self._folder).free < self._limits.min_free_mb * _MB:
                    reason = f"Under {self._limits.min_free_mb} MB of disk is free (listener.min_free_mb)."
                    raise StoreRefused(Status.OUT_OF_RESOURCES, reason)
            self._unwritten += data
            if self._size <= _MOST_IN_MEMORY and self._sop_class in IMAGE_CLASSES:
                return
            if self._file is None:
                descriptor, name = tempfile.mkstemp(".part", dir=self._folder)
                self._file, self._path = os.fdopen(descriptor, "w+b"), Path(name)
            self._file.write(self._unwritten)
            self._checksum.update(self._unwritten)
            self._unwritten.clear()
        except OSError as error:
            raise _disk_refusal(error) from error


def _disk_refusal(error: OSError) -> StoreRefused:
    return StoreRefused(Status.OUT_OF_RESOURCES, f"It cannot be written: {error.strerror}.")


def _preamble_and_meta(sop_class: str, sop_instance: str, syntax: str) -> bytes:
    """Packed directly: through a pydicom data set this would cost as much as receiving the instance."""
    texts = (
        (0x02, b"UI", sop_class),
        (0x03, b"UI", sop_instance),
        (0x10, b"UI", syntax),
        (0x12, b"UI", IMPLEMENTATION_CLASS_UID),
        (0x13, b"SH", IMPLEMENTATION_VERSION),
    )
    meta = struct.pack("<HH2sxxL2s", 2, 0x01, b"OB", 2, b"\0\1")
    for element, vr, text in texts:
        value = text.encode() + (b"\0" if vr == b"UI" else b" ") * (len(text) % 2)
        meta += struct.pack("<HH2sH", 2, element, vr, len(value)) + value
    return bytes(128) + b"DICM" + struct.pack("<HH2sHL", 2, 0x00, b"UL", 4, len(meta)) + meta
