"""The few attributes of an instance that the catalogue keeps."""

import mmap
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset, uid
from pydicom.charset import default_encoding
from pydicom.dataelem import RawDataElement
from pydicom.filereader import data_element_generator, read_preamble, read_sequence
from pydicom.tag import Tag

from daemon.catalogue.receiving import Header
from daemon.catalogue.records import text_digest
from daemon.catalogue.states import Role
from daemon.intake.elements import locate_elements
from models.errors import Unusable
from pipelines.imaging.dicom_file import read_instance
from pipelines.imaging.identity import IDENTIFYING, patient_of, study_date
from pipelines.records.sop_classes import DOCUMENT_CLASSES, IMAGE_CLASSES, MARK_CLASSES, OUTLINE_CLASSES

_ROLES = dict.fromkeys(IMAGE_CLASSES, Role.IMAGE) | dict.fromkeys(OUTLINE_CLASSES, Role.OUTLINE)
_UIDS = ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")
_OTHERS = ("SOPClassUID", "AccessionNumber", "FrameOfReferenceUID")
HEADER_TAGS = frozenset(int(Tag(keyword)) for keyword in (*_UIDS, *_OTHERS, *IDENTIFYING))
_QUALIFIERS = int(Tag("IssuerOfPatientIDQualifiersSequence"))
_SOP_CLASS, _INSTANCE_UID = 0x00080016, 0x00080018
_META_SOP_CLASS, _TRANSFER_SYNTAX = 0x00020002, 0x00020010
# Four times what DICOM allows any of these attributes.
_LONGEST = 256
_LARGEST_INFLATED_MB = 512
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


def read_header(path: Path) -> Header | None:
    """The header of a Part 10 file, or None for an object that belongs to no study, such as a palette."""
    with path.open("rb") as file, _refusing_damage():
        values = _file_values(file)
        header = _decode(values)
    if header.role == Role.OTHER and header.uid and not (header.series_uid and header.study_uid):
        return None
    _check(header)
    sop_class = values[_SOP_CLASS].strip(b" \0").decode("latin-1")
    if sop_class in DOCUMENT_CLASSES:
        header = replace(header, role=Role.REPORT, may_hold_report=True)
    return _with_marks(header, path) if sop_class in MARK_CLASSES else header


def image_header(data: bytes, places: Mapping[int, slice], syntax: uid.UID, sop_class: str) -> Header:
    """The header of an image in which `locate_elements` has already found the HEADER_TAGS."""
    with _refusing_damage():
        header = _decode(_raw_values(data, places, syntax, sop_class.encode()))
    _check(header)
    return header


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except Unusable:
        raise
    except Exception:  # A damaged file raises anything, in words that may quote the patient's name.
        raise Unusable("The file is not DICOM, or its header is damaged.") from None


def _decode(values: Mapping[int, bytes]) -> Header:
    shared = tuple(item for item in values.items() if item[0] != _INSTANCE_UID)
    return replace(_series_header(shared), uid=values.get(_INSTANCE_UID, b"").strip(b" \0").decode("latin-1"))


def _check(header: Header) -> None:
    uids = (header.uid, header.series_uid, header.study_uid)
    for keyword, value in zip(_UIDS, uids, strict=True):
        if not value:
            raise Unusable(f"The instance has no {keyword}.")
    texts = (*uids, header.frame_uid, header.accession, header.patient.id, *header.patient.authority)
    if any(text and (len(text) > _LONGEST or _CONTROL_CHARACTER.search(text)) for text in texts):
        raise Unusable(
            f"A UID, accession number or patient ID has a control character, or over {_LONGEST} characters."
        )


def _with_marks(header: Header, path: Path) -> Header:
    """A presentation state or an SR is an input only if it bears on marks."""
    try:
        references = read_instance(path).mark_references
    except Unusable:
        return header
    if references is None:
        return header
    return replace(header, role=Role.OUTLINE, refers_to=tuple(sorted(references)))


def _file_values(file: BinaryIO) -> dict[int, bytes]:
    """Read the wanted values by their offsets. Parsing the header would cost more than storing the file."""
    read_preamble(file, force=False)
    meta = {
        raw.tag: raw.value
        for raw in data_element_generator(file, False, True, lambda tag, *_: tag.group != 2)
    }
    syntax = uid.UID((meta[Tag(_TRANSFER_SYNTAX)] or b"").strip(b" \0").decode())
    if not syntax.is_transfer_syntax:
        syntax = uid.ExplicitVRLittleEndian
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        data, start = (_inflated(mapped[file.tell() :]), 0) if syntax.is_deflated else (mapped, file.tell())
        places = locate_elements(data, start, syntax, HEADER_TAGS)
        return _raw_values(data, places, syntax, meta.get(Tag(_META_SOP_CLASS)) or b"")


def _raw_values(
    data: bytes | mmap.mmap, places: Mapping[int, slice], syntax: uid.UID, announced_class: bytes
) -> dict[int, bytes]:
    # Cut one past the limit, in the widest character set, so that too long a value is still refused.
    values = {
        tag: data[at.start : min(at.stop, at.start + 4 * (_LONGEST + 1))]
        for tag, at in places.items()
        if tag in HEADER_TAGS
    }
    if sequence := values.get(_QUALIFIERS):
        # The sequence stands for the one value of it that is kept.
        encoding = (syntax.is_implicit_VR, syntax.is_little_endian)
        values[_QUALIFIERS] = b""
        # A malformed qualifier must not cost the instance.
        with suppress(Exception):
            first, *_ = read_sequence(BytesIO(sequence), *encoding, len(sequence), default_encoding)
            values[_QUALIFIERS] = str(first.UniversalEntityID).encode()
    if not values.get(_SOP_CLASS, b"").strip(b" \0"):
        values[_SOP_CLASS] = announced_class
    return values


def _inflated(deflated: bytes) -> bytes:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    data = inflater.decompress(deflated, _LARGEST_INFLATED_MB << 20)
    if not inflater.eof:
        raise Unusable(f"It is cut short, or over {_LARGEST_INFLATED_MB} MB once inflated.")
    return data


@lru_cache(maxsize=64)
def _series_header(values: tuple[tuple[int, bytes], ...]) -> Header:
    """Decode the header without its instance UID. A series shares the rest, so it is decoded once."""
    dataset = Dataset(
        {Tag(tag): RawDataElement(Tag(tag), None, len(value), value, 0, True, True) for tag, value in values}
    )
    if _QUALIFIERS in dataset:
        qualifier = Dataset()
        qualifier.UniversalEntityID = dict(values)[_QUALIFIERS].decode()
        dataset.add_new(_QUALIFIERS, "SQ", [qualifier])

    def text(keyword: str) -> str:
        return str(dataset.get(keyword) or "").strip(" \x00")

    # Systems pad and capitalise one name differently.
    name = re.sub(r"[\^ ]+(?==|$)", "", text("PatientName")).rstrip("=").casefold()
    return Header(
        uid="",
        series_uid=text("SeriesInstanceUID"),
        study_uid=text("StudyInstanceUID"),
        frame_uid=text("FrameOfReferenceUID") or None,
        role=_ROLES.get(dataset.get("SOPClassUID"), Role.OTHER),
        patient=patient_of(dataset),
        name_digest=text_digest(name),
        accession=text("AccessionNumber"),
        date=study_date(dataset),
    )
