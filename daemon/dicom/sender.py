"""C-STORE and C-ECHO to a peer."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Literal

from pydicom import dcmread
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info
from pydicom.uid import (
    UID,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    JPEGLSLossless,
    SecondaryCaptureImageStorage,
)
from pynetdicom import build_context
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, STORAGE_SERVICE_CLASS_STATUS, code_to_category

from daemon.dicom.association import NoContextAccepted, associate
from daemon.settings import Settings
from daemon.settings.network import Peer
from models.errors import TryLater, Unusable

Outcome = Literal["delivered", "retry", "refused"]

# dcm4chee gives these in the range for "out of resources", but no retry can change them.
_DCM4CHEE_REFUSALS = {
    0xA770: "it already has this rejection note",
    0xA771: "the object was rejected earlier",
    0xA772: "it does not hold the object to reject",
    0xA773: "the object to reject is of another class",
    0xA774: "the object to reject is already rejected",
    0xA775: "rejection for an expired retention period is not allowed",
    0xA776: "the study's retention period has not ended",
    0xA777: "the object has no patient ID",
    0xA778: "it holds the study under another patient ID",
    0xA779: "it holds other details for this patient",
}
# Out of resources, processing failure and resource limitation: a full disk, or a database that is down.
_TRANSIENT = {*range(0xA700, 0xA800), 0x0110, 0x0213} - _DCM4CHEE_REFUSALS.keys()
_DUPLICATE = 0x0111
_KEY_IMAGE = SecondaryCaptureImageStorage, ExplicitVRLittleEndian


@dataclass(frozen=True)
class StoreResult:
    """The result of one C-STORE. `retry` is a transient failure, and `refused` a permanent one."""

    path: Path
    outcome: Outcome
    reason: str = ""


def echo(peer: Peer, settings: Settings) -> None:
    """Raise TryLater or Unusable, with the cause, unless the peer answers C-ECHO."""
    with associate(peer, [build_context(Verification)], settings) as association:
        status = association.send_c_echo().get("Status")
    if status != 0:
        raise TryLater(f"{peer} opened an association but did not answer C-ECHO with success.")


def send(
    peer: Peer, paths: Sequence[Path], settings: Settings, checksums: Mapping[Path, str | None] | None = None
) -> tuple[StoreResult, ...]:
    """Store files on a peer over one association, each in its own transfer syntax if the peer takes it.

    A key image is compressed without loss if the peer takes that. A file that no longer has its SHA-256 in
    `checksums` ends the association, and it and the rest are to be retried.
    """
    sent: dict[Path, StoreResult] = {}
    encodings: dict[Path, tuple[UID, UID]] = {}
    for path in paths:
        try:
            meta = read_file_meta_info(path)
            encodings[path] = meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID
        except (OSError, InvalidDicomError, AttributeError):
            sent[path] = StoreResult(path, "refused", "The file to send is missing or is not DICOM.")
    rest: tuple[Outcome, str] = "retry", f"{peer} dropped the association."
    try:
        if encodings:
            with associate(peer, _propose_contexts(set(encodings.values()), peer), settings) as association:
                for path, encoding in encodings.items():
                    if association.is_established:
                        content = _read_intact(path, (checksums or {}).get(path))
                        sent[path] = _store(association, peer, path, content, encoding)
    except NoContextAccepted as error:
        rest = "refused", str(error)
    except (TryLater, Unusable) as error:
        # A PACS that is starting or being reconfigured rejects "permanently" too, and that says nothing
        # about these files; an administrator who fixes it should not have to resend every report.
        rest = "retry", str(error)
    return tuple(sent.get(path) or StoreResult(path, *rest) for path in paths)


def classify_status(status: int) -> Outcome:
    """Classify the status of a C-STORE response."""
    if status == _DUPLICATE or code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
        return "delivered"
    return "retry" if status in _TRANSIENT else "refused"


def _propose_contexts(encodings: set[tuple[UID, UID]], peer: Peer) -> list[PresentationContext]:
    """One context for each syntax, so that the peer cannot choose another while it accepts the file's own."""
    plain = (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
    pairs = encodings | {(sop_class, syntax) for sop_class, _ in encodings for syntax in plain}
    if peer.compress and _KEY_IMAGE in encodings:
        pairs.add((SecondaryCaptureImageStorage, JPEGLSLossless))
    own_first = sorted(pairs, key=lambda pair: (pair not in encodings, pair))
    return [build_context(*pair) for pair in own_first[:128]]


def _read_intact(path: Path, sha256: str | None) -> bytes:
    """The bytes that are checked are the bytes that are sent, whatever happens to the file meanwhile."""
    with suppress(OSError):
        content = path.read_bytes()
        if sha256 in (None, hashlib.sha256(content).hexdigest()):
            return content
    raise TryLater("A file to send was damaged during the attempt.")


def _store(
    association: Association, peer: Peer, path: Path, content: bytes, encoding: tuple[UID, UID]
) -> StoreResult:
    sop_class, syntax = encoding
    accepted = {c.transfer_syntax[0] for c in association.accepted_contexts if c.abstract_syntax == sop_class}
    if not accepted:
        return StoreResult(path, "refused", f"{peer} does not accept {sop_class.name}.")
    try:
        dataset = dcmread(BytesIO(content))
        dataset.SOPClassUID = sop_class  # Some files name it only in their header.
        if syntax not in accepted and syntax.is_compressed:
            dataset.decompress(generate_instance_uid=False)
        elif (sop_class, syntax) == _KEY_IMAGE and JPEGLSLossless in accepted:
            # What the codec cannot take goes as it is.
            with suppress(AttributeError, RuntimeError, ValueError):
                dataset.compress(JPEGLSLossless, generate_instance_uid=False)
        status = association.send_c_store(dataset).get("Status")
    except Exception:  # Damaged files and codecs raise anything, in words that may quote the data.
        if not association.is_established:
            return StoreResult(path, "retry", f"{peer} dropped the association.")
        return StoreResult(
            path, "refused", f"The file is damaged, or cannot be recoded from {syntax.name} for {peer}."
        )
    if status is None:
        return StoreResult(path, "retry", f"{peer} dropped the association or did not answer in time.")
    if classify_status(status) == "delivered":
        return StoreResult(path, "delivered")
    # The peer's own error comment is left out, as it may name the patient.
    meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", "unknown status"))[1].lower()
    if status in _DCM4CHEE_REFUSALS:
        meaning = f"in dcm4chee: {_DCM4CHEE_REFUSALS[status]}"
    reason = f"{peer} answered 0x{status:04X} ({meaning}) to {sop_class.name}."
    return StoreResult(path, classify_status(status), reason)
