"""Turns one of the owner's files into the note that stands for it, with its secrets redacted."""

import io
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from erstwhile.files.readers import decoding
from erstwhile.files.readers.documents import front_matter
from erstwhile.files.readers.file import HEAD_BYTES, printable
from erstwhile.files.vault import conflicts
from erstwhile.files.vault.disk import Content
from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.records import Record
from erstwhile.model.replies import headline
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.text.private import without_private
from erstwhile.model.time.dates import parse_moment
from erstwhile.store.vault import VAULT_ORIGIN
from erstwhile.writing.records import with_names

if TYPE_CHECKING:
    pass

_DATED_BY = ("date", "created")


def origin_of(path: str) -> str:
    return VAULT_ORIGIN + scrub(printable(path)).text


def path_of(note: Record) -> str:
    return note.origin.removeprefix(VAULT_ORIGIN)


def read_note(root: Path, path: str, content: Content) -> Record:
    """Return the note that a file stands for, or refuse a file that is unfit to be read."""
    header, body = front_matter.split(without_private(_text(content.data)))
    properties = front_matter.properties(header)
    # The header is kept as text where it can't be parsed, or is all that the note says.
    text = scrub(header + body if properties is None or not body.strip() else body).text
    fields = scrub_value(properties or {})[0]
    name = scrub(printable(PurePosixPath(path).stem)).text
    title = headline(" ".join(_take(fields, "title")), 300) or name
    tags = [tag.lstrip("#") for tag in _take(fields, "tags", "tag", divider=r"[,\s]")]
    aliases = _take(fields, "aliases", "alias", divider=",")
    if name != title:
        aliases.insert(0, name)
    return Record(
        kind="note",
        type="note",
        title=title,
        text=text if text.strip() else title,
        fields=fields | {"path": scrub(printable(root / path)).text},
        tags=with_names((), tags),
        aliases=with_names((), aliases)[: limits.LIST],
        origin=origin_of(path),
        at=_written_at(fields, content),
    )


def _text(data: bytes) -> str:
    raw = decoding.text_stream(io.BytesIO(data), decoding.encoding_of(data[:HEAD_BYTES])).read()
    if not decoding.is_text(raw[:HEAD_BYTES]):
        raise Refused("It is not text, and was skipped. Save it as UTF-8.")
    if conflicts.is_unfinished(raw):
        raise Refused(conflicts.UNFINISHED)
    if len(raw) > limits.NOTE_CHARS:
        raise Refused(f"It has over {limits.NOTE_CHARS:,} characters, and was skipped. Split it.")
    if conflicts.has_markers(raw):
        raise Refused(conflicts.MARKERS)
    return decoding.repaired(raw)


def _take(fields: dict[str, Any], *names: str, divider: str = "\n") -> list[str]:
    """Take out one of Obsidian's own properties, which is a list or, in an old vault, one divided line."""
    items: list[Any] = []
    for value in [fields.pop(key) for key in list(fields) if key.casefold() in names]:
        if isinstance(value, list):
            items += value
        elif isinstance(value, str):
            items += re.split(divider, value)
        else:
            items.append(value)
    words = (str(item).strip() for item in items if type(item) in (str, int, float))
    return [word[: limits.NAME_CHARS] for word in words if word]


def _written_at(fields: dict[str, Any], content: Content) -> int:
    """Return the date that a note's properties give, or else its file's time."""
    for key, value in fields.items():
        if key.casefold() in _DATED_BY and re.match(r"\d{4}", str(value)):
            with suppress(Refused):
                return parse_moment(str(value)).earliest
    return max(content.stamp.mtime_ns // 1000, 0)
