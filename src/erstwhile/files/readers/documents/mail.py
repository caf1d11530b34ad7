"""Mail as .eml and mbox files. markitdown reads only Outlook's format, and Python reads these by itself."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from erstwhile.files.readers.decoding import UTF8, Encoding, clean, decode, encoding_of
from erstwhile.files.readers.documents import html
from erstwhile.files.readers.documents.outline import document
from erstwhile.files.readers.file import File
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.replies import shorten
from erstwhile.model.time.dates import microseconds, stored_time

if TYPE_CHECKING:
    from email.message import EmailMessage

NAME = "mail"

MAX_HEADER = 5_000  # characters; the library takes quadratic time in them

_LONE_CR = re.compile(rb"\r(?!\n)")  # ends the lines of old Macs' mailboxes
_HEADERS = re.compile(rb"(?:From .*\n)?((?:[\w-]++:.*\n(?:[ \t].*\n)*+)++)")
_FIELD = re.compile(rb"^([\w-]++):", re.MULTILINE)
_OF_MAIL = {b"from", b"to", b"subject", b"date", b"message-id", b"mime-version", b"received", b"return-path"}
_SEPARATOR = re.compile(rb"^From \S++ (?=.*\d\d:\d\d).*+\n", re.MULTILINE)
_MALFORMED = (RecursionError, ValueError, LookupError, AttributeError, TypeError, OverflowError)  # as the library fails


def recognises(file: File) -> bool:
    headers = _raw_headers(file) or _HEADERS.match((file.head or "").encode())
    if headers is None or file.suffix == ".md":
        return False
    names = _FIELD.findall(headers[1].lower())
    return len(_OF_MAIL.intersection(names)) > 2


def read(file: File) -> Iterator[SourceText | Refused]:
    # An editor may have saved it again with a byte order mark, or as UTF-16.
    content = _LONE_CR.sub(b"\n", file.content()) if _raw_headers(file) else file.text().encode()
    is_mailbox = _SEPARATOR.match(content)
    messages = _SEPARATOR.split(content)[1:] if is_mailbox else [content]
    for number, raw in enumerate(messages, 1):
        try:
            source = _source(file, raw)
        except _MALFORMED:
            yield Refused(f"Can't import message {number} of {file.name}: it is malformed. Save it again.")
            continue
        if is_mailbox:
            source = replace(source, origin=f"{source.origin}#{digest(source.parts[0].text)[:16]}")
        yield source


def _raw_headers(file: File) -> re.Match[bytes] | None:
    return _HEADERS.match(_LONE_CR.sub(b"\n", file.head_bytes))


def _source(file: File, raw: bytes) -> SourceText:
    from email import message_from_bytes, policy

    message = message_from_bytes(raw, policy=policy.default.clone(header_factory=_header_reader()))
    fields = {name: clean(str(message[name] or "")) for name in ("From", "To", "Cc", "Date", "Subject")}
    header = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
    sent = getattr(message["Date"], "datetime", None)
    at = stored_time(microseconds(sent)) if sent else None
    source = document(file, [Part(f"{header}\n{_body(file, message)}")], fields["Subject"], at, fields["From"])
    attachments = sum(1 for _ in message.iter_attachments())
    return replace(source, skipped={"mail attachments": attachments} if attachments else {})


def _header_reader() -> Any:
    """Return a caching header factory: the library reads a header anew each time, such as for each part."""
    from email import policy

    def header(name: str, value: str) -> Any:
        raw = shorten(value, MAX_HEADER).encode(errors="surrogateescape")  # some programs send 8-bit headers
        return policy.default.header_factory(name, decode(raw) or "")

    return lru_cache(64)(header)


def _body(file: File, message: "EmailMessage") -> str:
    body = message.get_body(("plain", "html"))
    if body is None:
        return ""
    payload = body.get_payload(decode=True)
    data = payload if isinstance(payload, bytes) else b""
    encoding = _encoding(data, body.get_content_charset("utf-8"))
    text = clean(file.using(encoding).decode(data))
    if body.get_content_subtype() == "html":
        return "\n\n".join(block.text for block in html.parse(text, file.name).blocks)
    return text


def _encoding(data: bytes, declared: str) -> Encoding:
    """Return the encoding that a part declares, unless that is unknown or doesn't fit its bytes."""
    try:
        text = data.decode(declared)
    except (LookupError, ValueError):
        return encoding_of(data) or UTF8
    return UTF8 if text.isascii() and len(text) == len(data) else Encoding.named(declared)
