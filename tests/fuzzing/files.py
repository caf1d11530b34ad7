"""Targets that read files. One input is a whole folder: each file is a separator, its name on a line, and its bytes."""

import bz2
import gzip
import io
import json
import lzma
import re
import tarfile
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import zstandard

from erstwhile.files import readers
from erstwhile.files.importer.run import Import
from erstwhile.files.readers.chats.claude_code import remember_calls
from erstwhile.files.readers.file import File
from erstwhile.model.errors import Refused
from erstwhile.model.imports import ForeignMemory, Keep, SourceText
from erstwhile.model.records import Author
from erstwhile.model.time.dates import iso
from erstwhile.recall.projects import project_of
from erstwhile.system.settings import Settings, load_settings
from erstwhile.writing.commit import ChangeContext
from tests.fuzzing import samples, sessions
from tests.fuzzing.targets import target

_SEPARATOR = b"\n\x1e"
_NAME = re.compile(rb"(?:[\w-]{1,40}/){0,4}\.?\w[\w. -]{0,40}")


def joined(folder):
    return _SEPARATOR.join(name.encode() + b"\n" + _bytes(content) for name, content in folder.items())


def _bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def _split(data):
    files = (file.partition(b"\n") for file in data.split(_SEPARATOR)[:20])
    return {name.decode() if _NAME.fullmatch(name) else "file": content for name, _, content in files}


@contextmanager
def written(files):
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            with suppress(OSError):  # one name may be a file's and a folder's
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(_bytes(content))
        yield Path(folder)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return packed.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            (info := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue().rstrip(b"\0") + bytes(1024)


def read_all(files):
    """Every item of every file, each checked to be fit for storing."""
    with written(files) as folder:
        return [item for path in readers.files_under(folder) for item in _items(path)]


def _items(path):
    try:
        for found in readers.read(path):
            for item in found.entries if isinstance(found, ForeignMemory) else [found]:
                if isinstance(item, SourceText | Keep):
                    _check_storable(getattr(item, "source_text", item))
                elif getattr(item, "at", None) is not None:
                    iso(item.at)
                yield item
    except Refused as error:
        yield error


def _check_storable(material):
    texts = [material.origin, material.title, material.publisher, material.directory, *material.tags]
    texts += [text for part in material.parts for text in (part.text, part.locator, part.speaker, part.origin)]
    assert b"\0" not in "".join(texts).encode()
    json.dumps(material.fields, ensure_ascii=False, allow_nan=False).encode()
    for at in {material.at, *(part.at for part in material.parts)} - {None}:
        iso(at)


@target([*map(joined, samples.CHATS)], quick=150)
def chats(data):
    read_all(files := _split(data))
    with written({"a": next(iter(files.values()))}) as folder:
        list(remember_calls(File(folder / "a")))


@target(lambda: [*map(joined, sessions.every_format("/harbour").values())], quick=150)
def clients(data):
    read_all(_split(data))


@target([*map(joined, samples.DOCUMENTS)], quick=200)
def documents(data):
    read_all(_split(data))


@target([*map(joined, samples.MEMORIES)], quick=150)
def memories(data):
    read_all(_split(data))


@target([*map(joined, samples.CHATS + samples.DOCUMENTS + samples.MEMORIES)], quick=30)
def packed(data):
    """A zip and a tar of the same files give the same."""
    files = _split(data)
    zips, tars = (read_all({"a": pack(files)}) for pack in (zipped, lambda files: gzip.compress(tarred(files), 1)))
    assert [*map(_said, zips)] == [*map(_said, tars)]


def _said(item):
    return [part.text for part in item.parts] if isinstance(item, SourceText) else type(item)


def _archives():
    files = {"a.md": b"Otters swim.", f"{'é' * 60}/b.txt": b"Badgers dig."}
    compressed = [pack(tarred(files)) for pack in (bz2.compress, lzma.compress, zstandard.compress)]
    nested = zipped({"a.gz": gzip.compress(b"Words", mtime=0), "b.zip": zipped(files)}, zipfile.ZIP_STORED)
    return [zipped(files), zipped(samples.EPUB, zipfile.ZIP_STORED), tarred(files), nested, *compressed]


@target(_archives, quick=150)
def archives(data):
    read_all({"a": _with_tar_checksums(data)})


def _with_tar_checksums(data):
    """Else a changed header would never get past its checksum."""
    blocks = [bytearray(data[start : start + 512]) for start in range(0, len(data), 512)]
    for block in blocks:
        if block[257:262] == b"ustar":
            block[148:156] = b"%06o\0 " % (sum(block[:148]) + 256 + sum(block[156:]))
    return b"".join(blocks)


@target([*map(joined, samples.CHATS + samples.DOCUMENTS + samples.MEMORIES * 3)], quick=10)
def imports(data):
    """Into a real space. Whatever is wrong with a file is in the report, and a second import adds nothing."""
    with written(_split(data)) as folder, TemporaryDirectory() as home:
        intent = ChangeContext(Author("ana", "cli", "owner"), "import")
        for _ in range(2):
            Path(home, "imported.jsonl").unlink(missing_ok=True)
            try:
                reply = Import(Settings(home=Path(home)), intent, "").run([folder]).as_reply()
            except Refused as error:
                raise AssertionError("one file ended the whole import") from error
            json.dumps(reply, ensure_ascii=False).encode()
        assert not reply["passages"] and not reply.get("memories")


_GIT_CONFIG = '[core]\n\tbare = false\n[remote "origin"]\n\tfetch = a\n\turl = {} # mine\n'


@target([_GIT_CONFIG.format(url) for url in ("https://ana:pw@example.org:1/a/b.git", '"git@example.org:a/b"')], 50)
def projects(data):
    with written({".git/config": data}) as folder:
        assert b"\0" not in project_of(load_settings(), str(folder)).encode()
