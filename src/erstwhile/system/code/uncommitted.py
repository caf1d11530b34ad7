"""Finds the files that differ from the commit that is checked out, and keeps the answer while it holds."""

import os
import threading
import time
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from erstwhile.system.background import Task
from erstwhile.system.code.process import Git, split_paths

# Up to about 800 files, all are looked at on each use. Beyond, that would take too long for a search.
_SMALL_INDEX_BYTES = 80_000
# From about 10,000 files, a scan takes too long even for the first search after a commit.
_HUGE_INDEX_BYTES = 1_000_000
_REFRESH_SECONDS = 2
_REFRESH_DELAY_SECONDS = 0.2  # which lets the search that asked finish first
_MAX_NEW_FOLDERS = 100
_UNIGNORED = "--exclude-standard"
# A file's times are coarse, so one that is written twice within this span may keep its stamp.
_TICK_NS = 20_000_000
_path_of: Callable[[bytes], bytes] = itemgetter(slice(len("H "), None))


class Stamp(NamedTuple):
    """What changes when a file does."""

    changed_ns: int
    size: int
    inode: int
    mode: int

    def is_settled_at(self, moment_ns: int) -> bool:
        return self.changed_ns < moment_ns - _TICK_NS


@dataclass(frozen=True, slots=True)
class Scan:
    """The paths that were edited, added, deleted or touched at one moment. No ignored file is among them."""

    commit: str
    started_ns: int
    paths: frozenset[str]
    deleted: frozenset[str]
    untracked: frozenset[str]  # with the folders above them, which end in a slash
    watched: dict[str, Stamp | None]  # if one of these changes, the scan is out of date


def stamp_of(path: str | Path) -> Stamp | None:
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    return Stamp(max(status.st_mtime_ns, status.st_ctime_ns), status.st_size, status.st_ino, status.st_mode)


class Tracked:
    """The files that git tracks: the rows of `ls-files -t -z`, which are a tag and a path, sorted by path."""

    def __init__(self, listing: bytes) -> None:
        self._rows = listing.split(b"\0")[:-1]

    def has_file(self, path: str) -> bool:
        name = os.fsencode(path)
        return _path_of(self._first_from(name)) == name

    def has(self, path: str) -> bool:
        return bool(self._row(path))

    def is_left_out(self, path: str) -> bool:
        """Say whether a sparse checkout leaves a file, or a folder's first file, out of the working tree."""
        return self._row(path).startswith(b"S ")

    def _row(self, path: str) -> bytes:
        """Return the row of a file, or of a folder's first file."""
        name = os.fsencode(path)
        row = self._first_from(name)
        if _path_of(row) == name:
            return row
        row = self._first_from(name + b"/")
        return row if _path_of(row).startswith(name + b"/") else b""

    def _first_from(self, name: bytes) -> bytes:
        place = bisect_left(self._rows, name, key=_path_of)
        return self._rows[place] if place < len(self._rows) else b""


class Uncommitted:
    """One working tree's uncommitted work."""

    def __init__(self, git: Git, git_folder: Path, shared_folder: Path) -> None:
        self._git = git
        self._index_file = git_folder / "index"
        self._exclude_file = shared_folder / "info" / "exclude"
        self._scan: Scan | None = None
        self._scanning = threading.Lock()
        self._refresh: Task | None = None
        self._tracked = lru_cache(1)(self._read_tracked)

    def scan(self, commit: str, since_ns: int) -> Scan:
        """Return a scan that began after a moment. In a big tree, it may lack the edits made since it began.

        In a huge tree it may be of an earlier commit, and then the next is made in the background.
        """
        scan = self._scan
        if not scan or not _holds(scan, scan.commit if self._is_huge() else commit, since_ns):
            return self._rescan(commit, since_ns)
        is_old = scan.commit != commit or time.time_ns() - scan.started_ns > _REFRESH_SECONDS * 1e9
        if is_old and not (self._refresh and self._refresh.is_running):
            self._refresh = Task("working tree scan", lambda: self._scan_soon(commit))
        return scan

    def prepare(self, commit: str) -> None:
        """Make the first scan of a huge tree, so that no search waits for it."""
        if self._is_huge():
            self.tracked()
            self.scan(commit, 0)

    def tracked(self) -> Tracked:
        return self._tracked(stamp_of(self._index_file))

    def is_unignored(self, path: str) -> bool:
        """Say whether git lists a file, or any file of a folder."""
        return bool(self._git.run("ls-files", "-z", "--cached", "--others", _UNIGNORED, "--", path))

    def _is_huge(self) -> bool:
        index = stamp_of(self._index_file)
        return index is not None and index.size > _HUGE_INDEX_BYTES

    def _scan_soon(self, commit: str) -> None:
        asked_ns = time.time_ns()
        time.sleep(_REFRESH_DELAY_SECONDS)
        self._rescan(commit, asked_ns)

    def _read_tracked(self, _index: Stamp | None) -> Tracked:
        return Tracked(self._git.run("ls-files", "-t", "-z"))

    def _rescan(self, commit: str, since_ns: int) -> Scan:
        with self._scanning:
            if self._scan and _holds(self._scan, commit, since_ns):
                return self._scan
            self._scan = self._read_scan(commit)
            return self._scan

    def _read_scan(self, commit: str) -> Scan:
        started_ns = time.time_ns()
        listed: list[bytes] = []
        listing = Task("untracked files", lambda: listed.append(self._list_untracked()))
        changed = self._list_edited(commit)
        listing.wait()
        names = split_paths(listed[0] if listed else self._list_untracked())
        untracked = {path for path in names if not path.endswith("/")}  # the others are repositories of their own
        deleted = frozenset(path for path in changed if not os.path.lexists(f"{self._git.root}/{path}"))
        changed |= untracked
        watched = {path: stamp_of(path) for path in self._to_watch(changed)}
        return Scan(
            commit, started_ns, frozenset(changed), deleted, frozenset(untracked | _folders_of(untracked)), watched
        )

    def _list_untracked(self) -> bytes:
        return self._git.run("ls-files", "-z", "--others", _UNIGNORED)

    def _list_edited(self, commit: str) -> set[str]:
        if not commit:
            return set(split_paths(self._git.run("ls-files", "-z")))
        options = ("--name-only", "-z", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=all")
        return set(split_paths(self._git.run(*self._git.without_filters(), "diff-index", *options, commit, "--")))

    def _to_watch(self, changed: set[str]) -> list[str]:
        """Return the ignore rules that bear on the changed files, and in a small tree every file and folder too."""
        paths = {f"{folder}.gitignore" for folder in _folders_of(changed)}
        watched = [str(self._exclude_file)]
        index = stamp_of(self._index_file)
        if not index or index.size <= _SMALL_INDEX_BYTES:
            listed = split_paths(self._git.run("ls-files", "-z", "--cached", "--others", "--directory", _UNIGNORED))
            files = changed.union(listed)
            paths.update(files, _folders_of(files))
            # A new file in a folder that holds none yet changes only that folder's stamp.
            new_folders = (os.walk(f"{self._git.root}/{path}") for path in listed if path.endswith("/"))
            watched += [folder for folder, _, _ in islice(chain.from_iterable(new_folders), _MAX_NEW_FOLDERS)]
            watched.append(str(self._index_file))
        return watched + [f"{self._git.root}/{path}" for path in paths]


def _holds(scan: Scan, commit: str, since_ns: int) -> bool:
    if scan.commit != commit or scan.started_ns < since_ns:
        return False
    for path, stamp in scan.watched.items():
        if stamp_of(path) != stamp or (stamp and not stamp.is_settled_at(scan.started_ns)):
            return False
    return True


def _folders_of(paths: set[str]) -> set[str]:
    """Return the folders above the paths, each with a closing slash, and "" for the root."""
    folders = {""}
    for path in paths:
        end = path.rfind("/")
        while end >= 0 and path[: end + 1] not in folders:
            folders.add(path[: end + 1])
            end = path.rfind("/", 0, end)
    return folders
