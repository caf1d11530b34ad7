"""Knows which versions of a repository's files hold a word. It keeps paths and hashes, and no remembered text.

A commit is covered once all its files are indexed, which takes only its difference from one that is. Index files are
written whole and say what they cover, so any number of processes share them without a lock.
"""

import io
import mmap
import os
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from erstwhile.system.background import Task
from erstwhile.system.code.objects import FileVersion, Objects
from erstwhile.system.code.process import CannotTell
from erstwhile.system.code.segments import Coverage, IndexFile, write_index_file
from erstwhile.system.disk import make_folder, replacing

SUFFIX = ".words1"
MAX_INDEX_FILES = 24
BUSY_STATUS = 3
# More files than this are left to the indexer, whose own process outlives a hook and doesn't slow a server.
_INLINE_FILES = 1500
# In a shorter history, each commit is quickly covered when it is asked about.
_LONG_HISTORY = 50
_INDEXER_REST_SECONDS = 600
_INDEXER_WAIT_SECONDS = 600
_RETRY_SECONDS = 300


class WordIndex:
    """The index of one repository, which its worktrees share."""

    def __init__(self, objects: Objects, root: Path, folder: Path) -> None:
        self.folder = folder
        self.files: dict[str, IndexFile] = {}
        self.covered: frozenset[str] = frozenset()
        self._objects = objects
        self._root = root
        self._unsaved: set[str] = set()
        self._failed_at: dict[str, float] = {}
        self._loading = threading.RLock()
        self._covering = threading.Lock()
        self.reload()

    def holding(self, hashes: Collection[int]) -> Iterator[FileVersion]:
        """Yield the indexed versions, of any commit, that may hold all the words."""
        for file in self.files.values():
            for segment in file.segments:
                yield from segment.holding(hashes)

    def cover(self, commit: str, near: str) -> None:
        """Return when a commit's files are all indexed. `near` is a commit that probably differs little from it."""
        if commit in self.covered:
            return
        with self._covering:
            self.reload()
            if commit in self.covered:
                return
            if time.monotonic() < self._failed_at.get(commit, -_RETRY_SECONDS) + _RETRY_SECONDS:
                raise CannotTell("The commit can't be indexed.")
            try:
                self._extend(commit, near)
            except CannotTell:
                self._failed_at[commit] = time.monotonic()
                raise

    def base_for(self, commit: str, near: str) -> str:
        """Return the covered commit from which to reach another, or "" if there is none."""
        for candidate in (*self._objects.commit(commit).parents, near, *islice(self.covered, 5)):
            if candidate in self.covered:
                with suppress(CannotTell):  # git may have pruned it since
                    return self._objects.commit(candidate).id
        return ""

    def reload(self) -> None:
        """Take up the files that other processes have written, and let go of those that they have merged."""
        with self._loading:
            files = {name: self.files[name] for name in self._unsaved}
            with suppress(OSError):
                for path in sorted(self.folder.glob(f"*{SUFFIX}")):
                    if file := self.files.get(path.name) or _open(path):
                        files[path.name] = file
            if files.keys() != self.files.keys():
                self._adopt(files)

    def new_path(self) -> Path:
        return self.folder / f"{time.time_ns():x}-{os.getpid()}{SUFFIX}"

    def _adopt(self, files: dict[str, IndexFile]) -> None:
        covered: set[str] = set()
        waiting = [coverage for file in files.values() for coverage in file.coverage]
        while waiting:
            unmet = []
            for coverage in waiting:
                if covered.issuperset(coverage.needs):
                    covered.update(coverage.commits)
                else:
                    unmet.append(coverage)
            if len(unmet) == len(waiting):
                break
            waiting = unmet
        # In this order, no other thread finds a commit covered whose file isn't there.
        self.covered &= covered
        self.files = files
        self.covered = frozenset(covered)

    def _extend(self, commit: str, near: str) -> None:
        base = self.base_for(commit, near)
        versions = list(islice(self._objects.new_versions(base, commit), _INLINE_FILES + 1))
        if len(versions) > _INLINE_FILES:
            self._wait_for_indexer(commit)
            return
        buffer = io.BytesIO()
        write_index_file(buffer, versions, self._objects.contents, [Coverage([base] if base else [], [commit])])
        self._add(buffer.getvalue())
        if len(self.files) > MAX_INDEX_FILES or self._is_history_due(commit):
            with suppress(CannotTell):
                self._start_indexer(commit)

    def _add(self, content: bytes) -> None:
        """Save a new index file, or keep it in memory where the cache can't be written."""
        path = self.new_path()
        with self._loading:
            try:
                make_folder(self.folder)
                with replacing(path) as draft:
                    draft.write(content)
            except OSError:
                self._unsaved.add(path.name)
            self._adopt({**self.files, path.name: _open(path) or IndexFile(content)})

    def _is_history_due(self, commit: str) -> bool:
        with suppress(OSError):
            if time.time() - (self.folder / "started").stat().st_mtime < _INDEXER_REST_SECONDS:
                return False
        with suppress(CannotTell, IndexError):
            for _ in range(_LONG_HISTORY):
                commit = self._objects.commit(commit).parents[0]
            return True
        return False

    def _wait_for_indexer(self, commit: str) -> None:
        deadline = time.monotonic() + _INDEXER_WAIT_SECONDS
        indexer = self._start_indexer(commit)
        while time.monotonic() < deadline:
            status = indexer.returncode
            time.sleep(2 if status == BUSY_STATUS else 0.05)
            self.reload()
            if commit in self.covered:
                return
            if status == BUSY_STATUS:
                indexer = self._start_indexer(commit)
            elif status is not None:
                break
        raise CannotTell("The commit can't be indexed.")

    def _start_indexer(self, commit: str) -> subprocess.Popen[bytes]:
        try:
            make_folder(self.folder)
            (self.folder / "started").touch(0o600)
            indexer = subprocess.Popen(
                [sys.executable, "-P", "-m", "erstwhile.system.code.indexer", self._root, self.folder, commit],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            raise CannotTell("The indexer can't be started.") from error
        Task("code indexer", indexer.wait)
        return indexer


def _open(path: Path) -> IndexFile | None:
    try:
        with path.open("rb") as file:
            return IndexFile(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError:
        return None
    except ValueError:
        with suppress(OSError):
            path.unlink()
        return None
