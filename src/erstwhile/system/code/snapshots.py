"""A repository's files at one moment, and the questions that can be put to them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, filterfalse, islice

from erstwhile.system.code.objects import Objects
from erstwhile.system.code.process import CannotTell, Git, split_paths
from erstwhile.system.code.segments import UNREAD, holds, name_hashes, word_hashes
from erstwhile.system.code.word_index import WordIndex

_MAX_FILES_READ = 5000
_MAX_DEPTH = 200
_SPECIAL_NAMES = frozenset({"", ".", "..", ".git"})


class Snapshot(ABC):
    """The files of a commit, or of the working tree. Paths are relative to the root, with forward slashes."""

    @abstractmethod
    def has(self, path: str) -> bool:
        """Say whether a file or a folder stands at a path."""

    @abstractmethod
    def version(self, path: str) -> str:
        """Return a text that changes when the file does, or "" if there is none."""

    @abstractmethod
    def content(self, path: str) -> bytes | None:
        """Return a text file's bytes, with plain line ends. None if it is absent, binary, too big or a link."""

    @abstractmethod
    def may_hold(self, text: bytes) -> Iterator[str]:
        """Yield paths, among which are all that hold a text."""

    @abstractmethod
    def may_be_named(self, suffix: str) -> Iterator[str]:
        """Yield files' paths, among which are all that have each of the suffix's names in them."""

    def read(self, path: str) -> str | None:
        content = self.content(path)
        return None if content is None else content.decode("utf-8-sig", errors="replace")

    def files_with(self, text: str, limit: int = 20, near: Sequence[str] = ()) -> list[str]:
        """Return files in which a text stands exactly, and not as a part of longer words. `near` is tried first."""
        return list(islice(self.holders(text, near), limit))

    def holders(
        self, text: str, near: Sequence[str] = (), skips: Callable[[str], bool] = lambda path: False
    ) -> Iterator[str]:
        """Yield the files of `files_with` as each is found. Those that it `skips` aren't read."""
        wanted = text.replace("\r\n", "\n").encode(errors="replace")
        if wanted.strip() and b"\0" not in wanted:
            yield from self._holders(wanted, filterfalse(skips, chain(near, self.may_hold(wanted))))

    def paths_ending(self, suffix: str, limit: int = 200) -> list[str]:
        """Return files and folders whose paths end in these whole names."""
        suffix = suffix.strip("/")
        if not is_plain_path(suffix):
            return []
        return sorted(islice(filter(self.has, self._ending(suffix)), limit))

    def _ending(self, suffix: str) -> Iterator[str]:
        seen = set()
        for path in self.may_be_named(suffix):
            padded = f"/{path}/"
            start = padded.find(f"/{suffix}/")
            while start >= 0:
                found = path[: start + len(suffix)]
                if found not in seen:
                    seen.add(found)
                    yield found
                start = padded.find(f"/{suffix}/", start + 1)

    def _holders(self, text: bytes, paths: Iterable[str]) -> Iterator[str]:
        seen: set[str] = set()
        for path in paths:
            if path in seen:
                continue
            seen.add(path)
            if len(seen) > _MAX_FILES_READ:
                raise CannotTell("Too many files may hold the text.")
            if holds(self.content(path) or b"", text):
                self._note_holder(text, path)
                yield path

    def _note_holder(self, text: bytes, path: str) -> None:  # noqa: B027 - only the working tree's files change
        """Learn that a file holds a text."""


class CommitSnapshot(Snapshot):
    """The files of one commit."""

    def __init__(self, git: Git, objects: Objects, index: WordIndex, commit: str, near: str) -> None:
        self.commit = commit
        self._git = git
        self._objects = objects
        self._index = index
        self._near = near
        self._versions: dict[str, str] = {}

    def has(self, path: str) -> bool:
        return bool(self.version(path))

    def version(self, path: str) -> str:
        if path not in self._versions:
            entry = self._objects.entry(self.commit, path.rstrip("/")) if self.commit else None
            self._versions[path] = entry.id if entry else ""
        return self._versions[path]

    def content(self, path: str) -> bytes | None:
        entry = self._objects.entry(self.commit, path) if self.commit else None
        return self._objects.content(entry.id) if entry and entry.is_file else None

    def may_hold(self, text: bytes) -> Iterator[str]:
        if not self.commit:
            return
        hashes = word_hashes(text)
        if not hashes:
            yield from _grep(self._git, self._objects.commit(self.commit).id, text)
            return
        # What is indexed already often answers, and then the commit needn't be covered.
        was_covered = self.commit in self._index.covered
        yield from self._indexed(hashes)
        if not was_covered:
            self._index.cover(self.commit, self._near)
            yield from self._indexed(hashes)
        yield from self._indexed({UNREAD})  # these may hold anything, so with one there is no saying that none does

    def may_be_named(self, suffix: str) -> Iterator[str]:
        if self.commit:
            self._index.cover(self.commit, self._near)
            yield from (version.path for version in self._index.holding(name_hashes(suffix)))

    def _indexed(self, hashes: set[int]) -> Iterator[str]:
        for version in self._index.holding(hashes):
            if self.version(version.path) == version.blob:
                yield version.path


def is_plain_path(path: str) -> bool:
    """Say whether a text can be a path inside a working tree, and outside git's own folder."""
    if "\0" in path or path.count("/") > _MAX_DEPTH or (os.name == "nt" and ("\\" in path or ":" in path)):
        return False
    try:
        os.fsencode(path)
    except UnicodeError:
        return False
    return _SPECIAL_NAMES.isdisjoint(path.lower().split("/"))


def _grep(git: Git, commit: str, text: bytes) -> list[str]:
    """Return a commit's files that hold the longest line of a text which has no word that the index knows."""
    line = os.fsdecode(max(text.split(b"\n"), key=len))
    options = ("--fixed-strings", "--files-with-matches", "-z", "-I", "--no-textconv", "--no-color")
    found = git.run("grep", *options, "-e", line, commit, "--", may_find_nothing=True)
    return [path.removeprefix(f"{commit}:") for path in split_paths(found)]
