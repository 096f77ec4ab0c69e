"""Read DICOM attributes, standard and private, as plain values. An empty attribute is an absent one."""

import math
import struct
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue

from models.errors import Unusable


def first_item(holder: Dataset, sequence: str) -> Dataset:
    """The first item of a sequence, or an empty one."""
    items = holder.get(sequence)
    return items[0] if items else Dataset()


def code_value(holder: Dataset, sequence: str) -> str:
    """The value of the first code in a code sequence, or an empty string."""
    code = first_item(holder, sequence)
    return str(code.get("CodeValue") or code.get("LongCodeValue") or "")


def nested_values(holder: Dataset, sequences: tuple[str, ...], *keywords: str) -> frozenset[str]:
    """The values of these attributes, at any depth within the sequences."""
    items = (item for sequence in sequences for item in holder.get(sequence) or ())
    return frozenset(str(one.value) for item in items for one in item.iterall() if one.keyword in keywords)


def text(header: Dataset, keyword: str) -> str:
    return str(header.get(keyword) or "").strip()


def terms(header: Dataset, keyword: str) -> tuple[str, ...]:
    """The values of a code string, in upper case."""
    value = header.get(keyword) or ()
    return tuple(
        str(term).strip().upper()
        for term in (value if isinstance(value, MultiValue | list | tuple) else [value])
    )


def number(header: Dataset, keyword: str) -> float | None:
    try:
        value = header.get(keyword)
        parsed = None if value in (None, "") else float(value)
    except (ValueError, TypeError) as error:
        raise Unusable(f"{keyword} is not a number.") from error
    if parsed is not None and not math.isfinite(parsed):
        raise Unusable(f"{keyword} is not a number.")
    return parsed


def private_value(
    header: Dataset, group: int, creator: str, offset: int, *, vendor: str, usual_block: int = 0x10
) -> Any:
    """Read the element: bytes if the file states no VR, and None if it is absent or unreadable.

    Anonymisers often drop the creator and keep the element, so the usual block is read when it has no creator
    and the manufacturer starts with `vendor`.
    """
    try:
        # Dataset.private_creators sorts the whole header at each call.
        if any(header[tag].value == creator for tag in list(header.keys()) if tag >> 8 == group << 8):
            return header.get_private_item(group, offset, creator).value
        if (group, usual_block) not in header and str(header.get("Manufacturer")).upper().startswith(vendor):
            return header[group, usual_block * 0x100 + offset].value
    except Exception:  # Absent, or mangled on the way: both mean unknown.
        return None
    return None


def private_numbers(
    header: Dataset,
    group: int,
    creator: str,
    offset: int,
    *,
    vendor: str,
    binary: str | None = None,
    usual_block: int = 0x10,
) -> tuple[float, ...]:
    """Read the element's numbers. `binary` is the struct code of an element that is not text."""
    value = private_value(header, group, creator, offset, vendor=vendor, usual_block=usual_block)
    try:
        if isinstance(value, bytes) and binary:
            value = [number for (number,) in struct.iter_unpack(f"<{binary}", value)]
        elif isinstance(value, bytes):
            value = value.rstrip(b"\0").replace(b",", b".").split(b"\\")
        numbers = tuple(map(float, value if isinstance(value, list | MultiValue) else [value]))
    except (TypeError, ValueError, struct.error):
        return ()
    return numbers if all(map(math.isfinite, numbers)) else ()
