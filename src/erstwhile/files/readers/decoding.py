"""The one place where bytes become text. What isn't plainly Unicode is left to chardet."""

import codecs
import json
import re
import unicodedata
from dataclasses import dataclass

HEAD_BYTES = 16_384

_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
# With all that chardet knows, a short Western file is often taken for a DOS or mainframe code page.
_IN_USE = (
    *("utf-8", "utf-8-sig"),
    *("cp874", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("cp932", "cp949", "gb18030", "big5hkscs", "euc_jis_2004", "iso2022_jp_2"),
    *("iso8859-2", "koi8-r", "koi8-u", "mac-roman"),
)
_HEAD_START = {"Windows-1252": 0.02}  # one or two accents fit many code pages, and this is by far the commonest

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_ISO_2022 = b"\x1b$"  # its shift out of ASCII
_CONTEXT = 40
_LONG_ASCII = re.compile(rb"(?<![\x00-\x7f])[\x00-\x7f]{%d,}" % (2 * _CONTEXT))
_DECLARATION = re.compile(rb"<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=", re.IGNORECASE)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Encoding:
    """How some bytes are read."""

    codec: str
    reported_as: str = ""  # empty for sound Unicode, which needs no second look

    @classmethod
    def named(cls, name: str) -> "Encoding":
        """Return the encoding that Python knows by this name."""
        return cls(name, "" if codecs.lookup(name).name.startswith(("utf", "ascii")) else name)

    def decode(self, data: bytes) -> str:
        """Return the text, with U+FFFD for bytes that don't fit. It has yet to pass through `clean`."""
        return data.decode(self.codec, "replace")


UTF8 = Encoding("utf-8-sig")
_DAMAGED_UTF8 = Encoding("utf-8-sig", "UTF-8 with damaged bytes")


def encoding_of(data: bytes, *, is_whole: bool = True) -> Encoding | None:
    """Return the encoding of some bytes, or None if they aren't text."""
    head = data[:HEAD_BYTES]
    if head.startswith(_WIDE_MARKS):
        return Encoding(json.detect_encoding(head))
    if _is_binary(head):
        wide = _detected(data, _WIDE)
        return wide if wide and _is_writing(wide.decode(head)) else None
    if _ISO_2022 in head and data.isascii():
        return _detected(data, _IN_USE) or UTF8
    candidates = None if _DECLARATION.search(head) else _IN_USE  # a page may declare any encoding
    return _as_utf8(data, is_whole) or _detected(_telling_part(data), candidates)


def decode(data: bytes) -> str | None:
    """Return the clean text of some bytes, or None if they aren't text."""
    encoding = encoding_of(data)
    return clean(encoding.decode(data)) if encoding else None


def clean(text: str) -> str:
    """Return the text without NULs, CRs and lone surrogates, which an escape in JSON or YAML can bring back."""
    if not text.isascii() and _SURROGATE.search(text):
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def _is_binary(head: bytes) -> bool:
    """Return whether there are more control characters than a text has."""
    return len(_CONTROL.findall(head)) > max(2, len(head) // 50)


def _is_writing(text: str) -> bool:
    """Return whether a text is of characters that people use. Nearly any bytes, even a zip's, decode as UTF-16."""
    unused = sum(letter == "\ufffd" or unicodedata.category(letter) in ("Co", "Cn") for letter in text)
    return unused <= len(text) // 100 and not _is_binary(text.encode())


def _detected(sample: bytes, candidates: tuple[str, ...] | None) -> Encoding | None:
    """Return the candidate that chardet finds likeliest, or None if none fits."""
    import chardet

    guesses = chardet.detect_all(
        sample, ignore_threshold=True, prefer_superset=True, include_encodings=candidates, no_match_encoding=None
    )
    best = max(guesses, key=lambda guess: guess["confidence"] + _HEAD_START.get(guess["encoding"] or "", 0))
    return Encoding.named(best["encoding"]) if best["encoding"] else None


def _as_utf8(data: bytes, is_whole: bool) -> Encoding | None:
    """Return UTF-8 if the bytes are that, or nearly: for one stray byte, chardet would garble all the rest."""
    text, length = codecs.utf_8_decode(data, "ignore", is_whole)
    damaged = length - len(text.encode())
    if not damaged:
        return UTF8
    sound = len(text) - len(text.encode("ascii", "ignore"))
    return _DAMAGED_UTF8 if sound >= 2 * damaged else None


def _telling_part(data: bytes) -> bytes:
    """Return the bytes without long stretches of ASCII, which would outweigh the few that tell the encoding."""

    def shortened(stretch: re.Match[bytes]) -> bytes:
        text = stretch[0]
        return text[:HEAD_BYTES] if _DECLARATION.search(text, 0, HEAD_BYTES) else text[:_CONTEXT] + text[-_CONTEXT:]

    return _CONTROL.sub(b"", _LONG_ASCII.sub(shortened, data)).translate(None, b"\x1a\x1b")
