"""Reads commits, trees and files by their ids, through one `git cat-file` that ends when it is idle."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, NamedTuple

from erstwhile.system.background import Task
from erstwhile.system.code.process import CannotTell, Git

MAX_FILE_BYTES = 1_000_000
_MAX_OBJECT_BYTES = 64_000_000
_IDLE_SECONDS = 60
_BATCH = 60  # their ids fit in the smallest pipe, so asking never blocks
_ID = re.compile(r"[0-9a-f]{40}(?:[0-9a-f]{24})?")
_COMMIT_SECONDS = re.compile(rb"^committer .*> (-?\d+) ", re.M)
_AUTHOR_SECONDS = re.compile(rb"^author .*> (-?\d+) ", re.M)
_PARENT = re.compile(rb"^parent (\w+)$", re.M)


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    tree: str
    parents: tuple[str, ...]
    at: int
    authored_at: int  # a rebase keeps this one
    subject: str


class Entry(NamedTuple):
    """What a tree holds under one name."""

    mode: bytes
    id: str

    @property
    def is_folder(self) -> bool:
        return self.mode.lstrip(b"0") == b"40000"

    @property
    def is_file(self) -> bool:
        return self.mode.startswith(b"100")

    @property
    def is_submodule(self) -> bool:
        return self.mode == b"160000"


class FileVersion(NamedTuple):
    """One content at one path. A symbolic link and a submodule have no blob."""

    path: str
    blob: str


class Objects:
    """A repository's objects. They never change, so the latest that were read are kept."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = threading.Event()
        self._used_at = 0.0
        self._too_big: set[str] = set()
        self.commit = lru_cache(4096)(self._read_commit)
        self._tree = lru_cache(2048)(self._read_tree)
        self.content = lru_cache(256)(self._read_content)

    def _read_content(self, blob: str) -> bytes | None:
        """Return a text file's content, or None for one that is binary or too big."""
        return next(self.contents([blob]))

    def contents(self, blobs: Sequence[str]) -> Iterator[bytes | None]:
        """Yield the content of each blob. Git is asked for several at a time, which spares most of the waiting."""
        done = 0
        while done < len(blobs):
            for content in self._read_some(blobs[done : done + _BATCH], b"blob", MAX_FILE_BYTES):
                done += 1
                yield None if content is None else as_text(content)

    def entry(self, commit: str, path: str) -> Entry | None:
        """Return what stands at a path in a commit."""
        entry: Entry | None = Entry(b"40000", self.commit(commit).tree)
        for name in path.split("/"):
            if entry and entry.is_submodule:
                raise CannotTell("The path is in a submodule.")
            if not entry or not entry.is_folder:
                return None
            entry = self._tree(entry.id).get(name)
        return entry

    def new_versions(self, old: str, new: str) -> Iterator[FileVersion]:
        """Yield the files of one commit that another doesn't have as they are. Without `old`, that is all of them."""
        old_tree = self.commit(old).tree if old else ""
        return self._new_in_tree(old_tree, self.commit(new).tree)

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _new_in_tree(self, old_root: str, new_root: str) -> Iterator[FileVersion]:
        folders = [("", old_root, new_root)]
        while folders:
            prefix, old_tree, new_tree = folders.pop()
            before = self._tree(old_tree) if old_tree else {}
            for name, entry in self._tree(new_tree).items():
                earlier = before.get(name)
                if entry == earlier:
                    continue
                if entry.is_folder:
                    folders.append((f"{prefix}{name}/", earlier.id if earlier and earlier.is_folder else "", entry.id))
                else:
                    yield FileVersion(prefix + name, entry.id if entry.is_file else "")

    def _read_commit(self, commit: str) -> Commit:
        head, _, message = (self._read(commit, b"commit", _MAX_OBJECT_BYTES) or b"").partition(b"\n\n")
        seconds = _COMMIT_SECONDS.search(head)
        if not seconds:
            raise CannotTell("A commit has no time.")
        return Commit(
            id=commit,
            tree=head[len("tree ") : len("tree ") + len(commit)].decode(),
            parents=tuple(parent.decode() for parent in _PARENT.findall(head)),
            at=int(seconds[1]) * 1_000_000,
            authored_at=int((_AUTHOR_SECONDS.search(head) or seconds)[1]) * 1_000_000,
            subject=message[:200].partition(b"\n")[0].decode(errors="replace"),
        )

    def _read_tree(self, tree: str) -> dict[str, Entry]:
        content = self._read(tree, b"tree", _MAX_OBJECT_BYTES)
        if content is None:
            raise CannotTell("A folder is too big.")
        rows = re.findall(rb"(\d+) ([^\0]+)\0(.{%d})" % (len(tree) // 2), content, re.S)
        return dict(map(_named_entry, rows))

    def _read(self, object_id: str, kind: bytes, max_bytes: int) -> bytes | None:
        return self._read_some([object_id], kind, max_bytes)[0]

    def _read_some(self, ids: Sequence[str], kind: bytes, max_bytes: int) -> list[bytes | None]:
        """Return objects' bytes, ending with None at the first that has too many. No expression is ever sent."""
        if not all(map(_ID.fullmatch, ids)):
            raise CannotTell("That is no object's id.")
        if ids[0] in self._too_big:
            return [None]
        with self._lock:
            self._used_at = time.monotonic()
            try:
                return self._ask(ids, kind, max_bytes)
            except BaseException as error:
                if len(ids) > 1 or not isinstance(error, CannotTell):
                    self._stop()  # answers may be left in the pipe
                if isinstance(error, OSError | EOFError):
                    raise CannotTell("Git stopped answering.") from error
                raise

    def _ask(self, ids: Sequence[str], kind: bytes, max_bytes: int) -> list[bytes | None]:
        process = self._process or self._start()
        assert process.stdin and process.stdout
        process.stdin.write("".join(f"{object_id}\n" for object_id in ids).encode())
        process.stdin.flush()
        answers = []
        for object_id in ids:
            answers.append(_answer(process.stdout, kind, max_bytes))
            if answers[-1] is None:
                self._too_big.add(object_id)
                self._stop()
                break
        return answers

    def _start(self) -> subprocess.Popen[bytes]:
        self._process = self._git.start("cat-file", "--batch")
        stopped = self._stopped = threading.Event()
        Task("git objects", lambda: self._stop_when_idle(stopped))
        return self._process

    def _stop_when_idle(self, stopped: threading.Event) -> None:
        while not stopped.wait(_IDLE_SECONDS):
            if time.monotonic() - self._used_at > _IDLE_SECONDS:
                self.close()
                self._tree.cache_clear()
                self.content.cache_clear()

    def _stop(self) -> None:
        process, self._process = self._process, None
        self._stopped.set()
        if process:
            with suppress(OSError), process:
                process.kill()


@lru_cache(20_000)
def _named_entry(row: tuple[bytes, bytes, bytes]) -> tuple[str, Entry]:
    """A folder's versions have most of their rows in common."""
    mode, name, raw_id = row
    return os.fsdecode(name), Entry(mode, raw_id.hex())


def _answer(output: IO[bytes], kind: bytes, max_bytes: int) -> bytes | None:
    header = output.readline().split()
    if not header:
        raise EOFError
    if len(header) != 3:
        raise CannotTell("This clone lacks an object.")
    size = int(header[2])
    if size > max_bytes:
        return None
    content = output.read(size)
    if output.read(1) != b"\n":
        raise EOFError
    if header[1] != kind:
        raise CannotTell("An object is of another kind.")
    return content


def as_text(content: bytes) -> bytes | None:
    """Return a file's content with plain line ends, or None if it is binary, by git's own test."""
    if b"\0" in content[:8000]:
        return None
    return content.replace(b"\r\n", b"\n") if b"\r" in content else content
