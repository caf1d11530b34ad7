"""Turns one of the owner's files into the note that stands for it, with its secrets redacted."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from erstwhile.files.readers import decoding
from erstwhile.files.readers.documents.note import parse_note
from erstwhile.files.readers.file import printable
from erstwhile.files.vault import conflicts
from erstwhile.files.vault.disk import Content
from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.records import Record
from erstwhile.model.replies import headline
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.store.vault import VAULT_ORIGIN
from erstwhile.writing.records import with_names


def origin_of(path: str) -> str:
    return VAULT_ORIGIN + scrub(printable(path)).text


def path_of(note: Record) -> str:
    return note.origin.removeprefix(VAULT_ORIGIN)


def read_note(root: Path, path: str, content: Content, on_encoding: Callable[[str], None] = lambda _: None) -> Record:
    """Return the note that a file stands for, or refuse a file that is unfit to be read.

    `on_encoding` is told the encoding of a file that is not Unicode.
    """
    encoding = decoding.encoding_of(content.data)
    if encoding is None:
        raise Refused("It is not text, and was skipped. Save it as UTF-8.")
    note = parse_note(_checked(encoding.decode(content.data)), root / path)
    if encoding.reported_as:
        on_encoding(encoding.reported_as)
    text = scrub(note.header + note.body).text
    name = scrub(printable(PurePosixPath(path).stem)).text
    title = headline(scrub(note.title).text, 300) or name
    aliases = [scrub(alias).text for alias in note.aliases]
    if name != title:
        aliases.insert(0, name)
    return Record(
        kind="note",
        type="note",
        title=title,
        text=text if text.strip() else title,
        fields=scrub_value(note.fields)[0] | {"path": scrub(printable(root / path)).text},
        tags=with_names((), [scrub(tag).text for tag in note.tags]),
        aliases=with_names((), aliases)[: limits.LIST],
        origin=origin_of(path),
        at=saved_at(content) if note.at is None else note.at,
    )


def saved_at(content: Content) -> int:
    """Return a file's time, which is the time of a note that states no date."""
    return max(content.stamp.mtime_ns // 1000, 0)


def _checked(decoded: str) -> str:
    """Return a note's clean text, or refuse one that is half-written, too long or half-merged."""
    raw = re.sub(r"\r\n?", "\n", decoded)  # not yet cleaned, since NULs are a sign of a crash
    if conflicts.is_unfinished(raw):
        raise Refused(conflicts.UNFINISHED)
    if len(raw) > limits.NOTE_CHARS:
        raise Refused(f"It has over {limits.NOTE_CHARS:,} characters, and was skipped. Split it.")
    if conflicts.has_markers(raw):
        raise Refused(conflicts.MARKERS)
    return decoding.clean(raw)
