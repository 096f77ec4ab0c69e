"""A PACS that misbehaves on request, and from which objects can be deleted."""

import socket
import threading
from contextlib import suppress

from pydicom import dcmread
from pynetdicom import evt
from pynetdicom.pdu import P_DATA_TF

from daemon.demo.pacs import StandInPacs

REJECTS = "PACS rejects the association"
IS_FULL = "PACS is out of resources"
REFUSES = "PACS refuses an object"
DROPS = "PACS drops the connection in mid-object"
FORGETS_TO_ANSWER = "PACS stores an object and drops the connection"
_STATUS = {IS_FULL: 0xA700, REFUSES: 0xC000}


class MoodyPacs(StandInPacs):
    """`met` is set when a sender meets the `mood`. `on_store` is called once, before an object's answer."""

    def __init__(self, folder):
        super().__init__(folder)
        self.mood, self.on_store, self.met = None, None, threading.Event()
        self._objects, self._deleted = {}, set()

    def __enter__(self):
        super().__enter__()
        (server,) = self._entity._servers
        server.bind(evt.EVT_REQUESTED, self._requested)
        server.bind(evt.EVT_PDU_RECV, self._pdu_received)
        return self

    @property
    def ever_received(self):
        """The object of each C-STORE, in order of arrival."""
        return [self._read(path) for path in self.received]

    @property
    def held(self):
        return [self._read(path) for path in self.received if path not in self._deleted]

    def delete(self, is_doomed):
        self._deleted |= {path for path in self.received if is_doomed(self._read(path))}

    def _read(self, path):
        if path not in self._objects:
            self._objects[path] = dcmread(path, stop_before_pixels=True)
        return self._objects[path]

    def _requested(self, event):
        if self.mood == REJECTS:
            self.met.set()
            event.assoc.acse.send_reject(0x01, 0x01, 0x01)
            event.assoc.kill()

    def _pdu_received(self, event):
        fragments = event.pdu.presentation_data_value_items if isinstance(event.pdu, P_DATA_TF) else ()
        # The low bits of a fragment's first byte are 0 for a part of the data set that is not its last.
        if self.mood == DROPS and any(fragment.data[0] & 3 == 0 for fragment in fragments):
            self._hang_up(event)

    def _store(self, event):
        if status := _STATUS.get(self.mood):
            self.met.set()
            return status
        status = super()._store(event)
        on_store, self.on_store = self.on_store, None
        if on_store:
            on_store()
        if self.mood == FORGETS_TO_ANSWER:
            self._hang_up(event)
        return status

    def _hang_up(self, event):
        self.met.set()
        with suppress(OSError, AttributeError):
            event.assoc.dul.socket.socket.shutdown(socket.SHUT_RDWR)
