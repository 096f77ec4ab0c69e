"""Fit report text to the study's character set and to the length limit of each VR."""

import re
from collections.abc import Iterable, Sequence

from pydicom import Dataset
from pydicom.charset import custom_encoders, python_encoding
from pydicom.dataelem import DataElement

_UTF_8 = "ISO_IR 192"
_LATIN_1 = "ISO_IR 100"
_ASCII = ("", "ISO_IR 6", "ISO 2022 IR 6")

_ASCII_SPELLINGS = {
    **dict.fromkeys("µμ", "u"),
    **dict.fromkeys("–—−·", "-"),
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("“”", '"'),
    **dict.fromkeys("\u00a0\u2009\u202f", " "),
    **{"²": "2", "³": "3", "×": "x", "÷": "/", "±": "+/-", "≥": ">=", "≤": "<=", "→": "->", "…": "..."},
    **{"°": " degrees", "≈": "about "},
    **dict(zip("⁻⁰¹⁴⁵⁶⁷⁸⁹", "-01456789", strict=True)),
}
_EXPONENT = re.compile("(?<=[0-9])[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_MAX_BYTES = {"SH": 16, "LO": 64, "ST": 1024, "LT": 10240, "UT": None}


def fit_text(dataset: Dataset, wanted: Sequence[str]) -> list[str]:
    """Make the dataset's text writable, and return the character set to declare.

    That is the study's own, `wanted`, because some archives match patients on the bytes of the name. Signs
    that it lacks are spelled plainly, such as `um2/s`. Only letters that it lacks make it UTF-8.
    """
    texts = [(element, _clean(element)) for element in dataset.iterall() if element.VR in _MAX_BYTES]
    signs = {sign for _, text in texts for sign in text}
    terms = character_set_for(signs - _ASCII_SPELLINGS.keys(), wanted)
    lacking = {sign for sign in signs if not _can_encode(terms, sign)}
    for element, text in texts:
        element.value = truncate(_transliterate(text, lacking), _MAX_BYTES[element.VR])
    return terms


def character_set_for(text: Iterable[str], wanted: Sequence[str]) -> list[str]:
    """The set `wanted` if it can hold the text as it is, and otherwise UTF-8."""
    terms = list(wanted) if set(wanted) - set(_ASCII) else [_LATIN_1]
    fits = all(term in python_encoding for term in terms) and all(_can_encode(terms, sign) for sign in text)
    return terms if fits else [_UTF_8]


def one_line(text: str, max_bytes: int = 64) -> str:
    """Text for a field such as a code's meaning, where a backslash would start a second value."""
    return truncate(" ".join(text.replace("\\", "/").split()), max_bytes)


def _clean(element: DataElement) -> str:
    return re.sub(r"[\x00-\x09\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]", " ", str(element.value or ""))


def _transliterate(text: str, lacking: set[str]) -> str:
    def power(match: re.Match[str]) -> str:
        # Without the caret, 10³ would read as 103.
        spelled = "^" + "".join(map(_ASCII_SPELLINGS.__getitem__, match[0]))
        return spelled if lacking & set(match[0]) else match[0]

    return _EXPONENT.sub(power, text).translate({ord(sign): _ASCII_SPELLINGS[sign] for sign in lacking})


def truncate(text: str, max_bytes: int | None) -> str:
    """The text, cut short with an ellipsis where its UTF-8 is longer than that."""
    encoded = text.encode(errors="replace")
    if max_bytes is None or len(encoded) <= max_bytes:
        return text
    return encoded[: max_bytes - 3].decode(errors="ignore") + "..."


def _can_encode(terms: Sequence[str], sign: str) -> bool:
    if sign.isascii():
        return True
    # With code extensions pydicom writes Latin-1 signs without the escape that they need.
    if len(terms) > 1 and (sign in _ASCII_SPELLINGS or (ord(sign) < 256 and terms[0] in _ASCII)):
        return False
    # Nor can it mix katakana with Roman letters in ISO_IR 13 alone.
    if len(terms) == 1 and python_encoding[terms[0]] in custom_encoders:
        return False
    return any(_encodes(python_encoding[term], sign) for term in terms if term not in _ASCII)


def _encodes(encoding: str, sign: str) -> bool:
    try:
        custom_encoders[encoding](sign) if encoding in custom_encoders else sign.encode(encoding)
    except UnicodeError:
        return False
    return True
