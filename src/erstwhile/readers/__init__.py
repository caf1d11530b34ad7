"""Readers turn a file into materials and know no store. To add a format, write a module and list it in READERS."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from erstwhile.model.errors import Refused
from erstwhile.model.material import Material
from erstwhile.readers import claude_code, documents
from erstwhile.readers.file import File
from erstwhile.readers.sniffing import other_format
from erstwhile.readers.walking import files_under

__all__ = ["UnknownFormat", "files_under", "read"]


class UnknownFormat(Refused):
    """No reader knows the file."""


class Reader(Protocol):
    """What a reader's module defines."""

    NAME: str

    def recognises(self, file: File) -> bool: ...

    def read(self, file: File) -> Iterator[Material]: ...


# The first reader to recognise a file reads it, so the most general comes last.
READERS: list[Reader] = [
    claude_code,
    documents,
]


def read(path: Path) -> Iterator[Material]:
    """The conversations or documents in a file. Iterating raises `Refused` if it is unreadable or unknown."""
    file = File(Path(os.path.realpath(path)))  # unlike Path.resolve, this leaves a loop of links to fail as OSError
    try:
        _require_regular(file)
        if not file.is_blank:
            yield from _reader_for(file).read(file)
    except OSError as error:
        raise Refused(f"Can't read {file.name}: {error.strerror}. Check the path and its permissions.") from error


def _require_regular(file: File) -> None:
    """Opening a pipe or a device could block for ever."""
    if file.path.is_dir():
        os.scandir(file.path).close()  # gives the cause if the folder can't be listed
    if file.path.exists() and not file.path.is_file():
        raise Refused(f"Can't read {file.name}: it isn't a regular file. Name a file instead.")


def _reader_for(file: File) -> Reader:
    for reader in READERS:
        if reader.recognises(file):
            return reader
    supported = "; ".join(reader.NAME for reader in READERS)
    raise UnknownFormat(
        f"Can't import {file.name}: it looks like {other_format(file)}. Convert it to a supported format: {supported}."
    )
