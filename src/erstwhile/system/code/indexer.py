"""The word index's long work, in a process of its own: a big commit, the recent history, and trimming the cache."""

import os
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from erstwhile.system.code.objects import FileVersion, Objects
from erstwhile.system.code.process import CannotTell, Git
from erstwhile.system.code.segments import Coverage, write_index_file
from erstwhile.system.code.word_index import BUSY_STATUS, MAX_INDEX_FILES, WordIndex
from erstwhile.system.disk import replacing

MAX_CACHE_BYTES = 1_000_000_000
_MAX_COMMIT_FILES = 400_000
_HISTORY_COMMITS = 5000
_HISTORY_FILES = 20_000
_SMALL_FILE_BYTES = 2_000_000


class Indexer:
    """Adds to one repository's index. Only one runs for a repository at a time."""

    def __init__(self, git: Git, folder: Path, *, yields: bool = False) -> None:
        """With `yields`, the process lowers its priority once the commit itself is indexed."""
        self._yields = yields
        self._git = git
        self._objects = Objects(git)
        self._index = WordIndex(self._objects, git.root, folder)

    def run(self, commit: str) -> None:
        try:
            trim_cache(self._index.folder, MAX_CACHE_BYTES)
            self._index.reload()
            self._cover(commit)
            if self._yields and hasattr(os, "nice"):
                os.nice(10)  # nobody waits for the rest
            self._merge_small_files()
            self._cover_history(commit)
        finally:
            self._objects.close()

    def _cover(self, commit: str) -> None:
        if commit in self._index.covered:
            return
        base = self._index.base_for(commit, "")
        versions = list(self._objects.new_versions(base, commit))
        if len(versions) > _MAX_COMMIT_FILES:
            raise CannotTell("The repository is too big.")
        self._write(versions, [Coverage([base] if base else [], [commit])])

    def _cover_history(self, commit: str) -> None:
        """Cover the latest commits of all branches, nearest first, so that a first look at any of them is quick."""
        listing = self._git.run(
            "rev-list", "--parents", f"-n{_HISTORY_COMMITS}", "--branches", "--remotes", commit, "--"
        )
        neighbours = defaultdict(list)
        for child, *parents in map(str.split, listing.decode().splitlines()):
            for parent in parents:
                neighbours[child].append(parent)
                neighbours[parent].append(child)
        needs = set()
        reached: dict[str, None] = {}
        versions: dict[FileVersion, None] = {}
        for known, other in self._steps_outward(neighbours, commit):
            if known not in reached:
                needs.add(known)
            versions.update(dict.fromkeys(self._objects.new_versions(known, other)))
            reached[other] = None
            if len(versions) > _HISTORY_FILES:
                break
        if reached:
            self._write(list(versions), [Coverage(sorted(needs), list(reached))])

    def _steps_outward(self, neighbours: dict[str, list[str]], start: str) -> Iterator[tuple[str, str]]:
        """Yield each commit that isn't covered, after a neighbour that is covered or was yielded before."""
        seen = {start}
        queue = deque([start])
        while queue:
            known = queue.popleft()
            for other in neighbours[known]:
                if other not in seen:
                    seen.add(other)
                    queue.append(other)
                    if other not in self._index.covered:
                        yield known, other

    def _merge_small_files(self) -> None:
        files = self._index.files
        if len(files) <= MAX_INDEX_FILES:
            return
        small = {name: file for name, file in files.items() if file.size < _SMALL_FILE_BYTES}
        if len(small) < MAX_INDEX_FILES // 2:
            by_size = sorted(files, key=lambda name: files[name].size)
            small = {name: files[name] for name in by_size[: MAX_INDEX_FILES // 2]}
        segments = [segment for file in small.values() for segment in file.segments]
        versions = dict.fromkeys(version for segment in segments for version in segment.holding(()))
        # Where git has pruned many blobs, the files go unmerged, and what they covered is covered anew.
        with suppress(CannotTell):
            self._write(list(versions), [coverage for file in small.values() for coverage in file.coverage])
        for name in small:
            with suppress(OSError):
                (self._index.folder / name).unlink()
        self._index.reload()

    def _write(self, versions: list[FileVersion], coverage: list[Coverage]) -> None:
        with replacing(self._index.new_path()) as draft:
            write_index_file(draft, versions, self._objects.contents, coverage)
        self._index.reload()


def trim_cache(folder: Path, max_bytes: int) -> None:
    """Empty the indexes that were extended longest ago, and `folder`'s own last, until the rest fit."""
    for draft in folder.glob(".*.part"):  # left by an indexer that was killed
        with suppress(OSError):
            draft.unlink()
    with suppress(OSError):
        indexes = {marker.parent for marker in folder.parent.glob("*/*.words*")}
        sizes = {index: sum(file.stat().st_size for file in index.iterdir()) for index in indexes}
        total = sum(sizes.values())
        for index in sorted(indexes, key=lambda index: (index == folder, index.stat().st_mtime)):
            if total <= max_bytes:
                break
            total -= sizes[index]
            for file in index.glob("*.words*"):
                file.unlink()


def main(root: str, folder: str, commit: str) -> int:
    try:
        with FileLock(Path(folder, "indexer.lock"), timeout=0):
            Indexer(Git(Path(root)), Path(folder), yields=True).run(commit)
    except Timeout:
        return BUSY_STATUS
    except (CannotTell, OSError):
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
