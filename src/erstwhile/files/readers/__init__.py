"""Readers turn a file into sources or memories, and know no store.

To add a format, write a module and list it in READERS.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from erstwhile.files.readers import commits
from erstwhile.files.readers.archives import Allowance, TooLarge, is_archive, opened
from erstwhile.files.readers.chats import (
    chatgpt,
    claude_ai,
    claude_code,
    claude_code_memories,
    cline,
    codex,
    copilot,
    cursor,
    export_extras,
    gemini,
    memory_lines,
    opencode,
    opencode_stores,
    qwen,
    unknown,
    vscode,
)
from erstwhile.files.readers.detect import other_format
from erstwhile.files.readers.documents import epub, html, images, json, mail, office, subtitles, tables, text, xml
from erstwhile.files.readers.file import File, UnknownFormat
from erstwhile.files.readers.folder import Folder
from erstwhile.files.readers.ignore import walk
from erstwhile.files.readers.memories import (
    basic_memory,
    claude_mem,
    e3d,
    engrams,
    epimemer,
    esim,
    graph_memory,
    mem0,
    mem0_history,
    mempalace,
    outcomes,
    server_memory,
)
from erstwhile.model.errors import Refused
from erstwhile.model.imports import ForeignMemory, SourceText

__all__ = ["UnknownFormat", "files_under", "read"]

# A reader yields a refusal for one bad conversation or member, and goes on. It raises one to give up the file.
Found = SourceText | ForeignMemory | Refused

# Takes each file that a reader has finished with.
Finished = Callable[[File], None]

_DEEPEST_CLAIM = 8


class Reader(Protocol):
    """The interface of a module that reads one format of file."""

    NAME: str

    def recognises(self, file: File) -> bool: ...

    def read(self, file: File) -> Iterator[Found]: ...


class FolderReader(Protocol):
    """The interface of a module that takes a whole folder. `claims` is asked of every folder, so it is quick."""

    NAME: str

    def claims(self, folder: Folder) -> bool: ...

    def read_folder(self, folder: Folder) -> Iterator[Found]: ...


# The first reader to recognise a file reads it, so the most general comes last.
READERS: list[Reader] = [
    export_extras,
    esim,
    outcomes,
    server_memory,
    graph_memory,
    mem0,
    mem0_history,
    claude_mem,
    mempalace,
    engrams,
    basic_memory,
    qwen,  # whose records would pass for Claude Code's
    claude_code,
    claude_code_memories,
    codex,
    gemini,
    opencode,
    cursor,
    copilot,
    vscode,
    cline,
    claude_ai,
    chatgpt,
    memory_lines,
    office,
    images,
    html,
    xml,
    subtitles,
    mail,
    tables,
    text,
    json,
]

# Every folder, on disk or in an archive, is offered to these first. Its files then go to no other reader.
FOLDER_READERS: list[FolderReader] = [
    claude_mem,
    mempalace,
    epimemer,
    e3d,
    epub,
    office,
]


def files_under(path: Path, wanted: Callable[[Path], bool] = lambda _: True) -> Iterator[Path]:
    """Yield what to `read` at a path: files, and folders that a reader takes whole.

    A repository's commits are read only if the path itself is its `.git`, and never because a walk came across it.
    The same goes for the XML of builds and apps.
    """
    if commits.is_repository(path):
        return iter([path])
    found = walk(path, wanted, lambda folder: _folder_reader_for(Folder(folder)) is not None)
    return (file for file in found if file == path or not xml.is_for_tools(File(file)))


def read(
    path: Path, wanted: Callable[[Path], bool] = lambda _: True, finished: Finished = lambda _: None
) -> Iterator[Found]:
    """Yield what a file, an archive or a claimed folder holds. Raise `Refused` if it is unreadable or unknown."""
    if commits.is_repository(path):
        yield from commits.read(path)
        return
    if opencode_stores.is_session(path):
        yield from opencode.read_session(path)
        return
    file = File(Path(os.path.realpath(path)))  # unlike Path.resolve, this leaves a loop of links to fail as OSError
    try:
        folder = Folder(file.path, wanted=wanted)
        reader = _folder_reader_for(folder) if file.path.is_dir() else None
        if reader:
            yield from reader.read_folder(folder)
        else:
            _require_regular(file)
            yield from _read_file(file, Allowance(file), finished)
    except OSError as error:
        raise Refused(f"Can't read {file.name}: {error.strerror}. Check the path and its permissions.") from error


def _require_regular(file: File) -> None:
    """Refuse anything but a regular file, since opening a pipe or a device could block for ever."""
    if file.path.is_dir():
        os.scandir(file.path).close()  # gives the cause if the folder can't be listed
    if file.path.exists() and not file.path.is_file():
        raise Refused(f"Can't read {file.name}: it isn't a regular file. Name a file instead.")


def _folder_reader_for(folder: Folder) -> FolderReader | None:
    try:
        return next((reader for reader in FOLDER_READERS if reader.claims(folder)), None)
    except TooLarge:
        raise
    except (OSError, Refused):  # the file that is at fault is reported when it is read by itself
        return None


def _read_file(file: File, allowance: Allowance, finished: Finished) -> Iterator[Found]:
    if file.is_blank:
        return
    if not is_archive(file):
        yield from _reader_for(file).read(file)
        finished(file)
        return
    with opened(file, allowance) as folder:  # first, so that the limit also holds for an office document
        folder_reader = _folder_reader_for(folder)
        if folder_reader:
            yield from folder_reader.read_folder(folder)
        elif reader := next((reader for reader in READERS if reader.recognises(file)), None):
            yield from reader.read(file)
        else:
            yield from _read_archive(folder, allowance, finished)


def _read_archive(archive: Folder, allowance: Allowance, finished: Finished) -> Iterator[Found]:
    """Yield what each member holds, or its refusal. Refuse the archive if no member has a known format."""
    known = False
    for items in _readings(archive, allowance, finished):
        try:
            yield from items
            known = True
        except TooLarge:
            raise
        except Refused as error:
            known = known or not isinstance(error, UnknownFormat)
            yield error
    if not known:
        raise _unknown(archive.name, "an archive without a file of a known format")


def _readings(archive: Folder, allowance: Allowance, finished: Finished) -> Iterator[Iterator[Found]]:
    """Yield an iterator for each file of an archive, or for each folder that a reader takes whole."""
    claimed: dict[Path, bool] = {}
    for file in archive.files():
        names = file.path.relative_to(archive.path).parts
        for depth in range(1, min(len(names), _DEEPEST_CLAIM)):
            path = archive.path.joinpath(*names[:depth])
            if path not in claimed:
                folder = Folder(path, archive.members)
                reader = _folder_reader_for(folder)
                claimed[path] = reader is not None
                if reader:
                    yield reader.read_folder(folder)
            if claimed[path]:
                break
        else:
            yield _read_file(file, allowance, finished)


def _reader_for(file: File) -> Reader:
    reader = next((reader for reader in READERS if reader.recognises(file)), None)
    if reader in (None, text, json) and unknown.recognises(file):
        raise unknown.refusal(file, _supported())
    if reader is None:
        raise _unknown(file.name, other_format(file))
    return reader


def _supported() -> str:
    return "; ".join(sorted({reader.NAME for reader in READERS} | {reader.NAME for reader in FOLDER_READERS}))


def _unknown(name: str, looks: str | None) -> UnknownFormat:
    supported = _supported()
    return UnknownFormat(f"Can't import {name}: it looks like {looks}. Convert it to a supported format: {supported}.")
