"""The one place where bytes become text."""

import codecs
import io
import re
from typing import BinaryIO

# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)

_UTF8 = "utf-8-sig"

# Bytes that aren't UTF-8 arrive as surrogate escapes. Reading only those as cp1252 suits a whole file in that
# encoding, and spares the rest of a UTF-8 file that has one stray byte.
_CP1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}

_SURROGATE = re.compile(r"[\ud800-\udfff]")

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def encoding_of(head: bytes) -> str:
    """Return the encoding that a file's first bytes suggest: UTF-8, unless they look like UTF-16 or UTF-32."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if _are_high_bytes(head[1::2]):
        return "utf-16-le"
    return "utf-16-be" if _are_high_bytes(head[::2]) else _UTF8


def text_stream(stream: BinaryIO, encoding: str) -> io.TextIOWrapper:
    """Return a text stream that ends every line with LF. What is read from it must pass through `repaired`."""
    return io.TextIOWrapper(stream, encoding, errors="surrogateescape" if encoding == _UTF8 else "replace")


def repaired(raw: str) -> str:
    """Return clean text, with the bytes that weren't UTF-8 read as cp1252."""
    if not raw.isascii() and _SURROGATE.search(raw):
        raw = raw.translate(_CP1252)
    return clean(raw)


def clean(text: str) -> str:
    """Return the text without NULs, CRs and lone surrogates, which an escape in JSON or YAML can bring back."""
    if not text.isascii() and _SURROGATE.search(text):
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def is_text(raw: str) -> bool:
    """Return False for binary data, and for legacy encodings of other scripts, which cp1252 would garble."""
    controls = len(_CONTROL.findall(raw))
    strays = len(_SURROGATE.findall(raw))
    return controls <= max(2, len(raw) // 50) and strays <= max(16, len(raw) // 4)


def _are_high_bytes(alternate: bytes) -> bool:
    """Return whether most bytes are below 7, as every other one is in UTF-16 of Latin to Arabic scripts."""
    return sum(map(alternate.count, range(7))) > len(alternate) / 2
