"""The working tree's files as they are now. Only those that git tracks, or would track, are ever opened."""

import os
import stat
import time
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from zlib import crc32

from erstwhile.system.code.objects import MAX_FILE_BYTES, as_text
from erstwhile.system.code.process import CannotTell
from erstwhile.system.code.segments import contains, word_hashes
from erstwhile.system.code.snapshots import CommitSnapshot, Snapshot, is_plain_path
from erstwhile.system.code.uncommitted import Scan, Stamp, Uncommitted, stamp_of
from erstwhile.system.code.word_index import WordIndex

_MAX_CHANGED_FILES = 5000
_MAX_REMEMBERED = 10_000
_MAX_CONTENTS = 200
_MAX_HOLDERS = 100
# A file may become a link or a pipe between the look and the opening.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


@dataclass(slots=True)
class Seen:
    """What earlier snapshots learnt of a working tree. Texts are kept only as hashes."""

    holder: dict[int, str] = field(default_factory=dict)  # the file in which a text last stood
    words: dict[str, tuple[Stamp, "array[int]"]] = field(default_factory=dict)  # of files with uncommitted work
    ignored: dict[int, Stamp] = field(default_factory=dict)

    def trim(self) -> None:
        for kept in (self.holder, self.words, self.ignored):
            if len(kept) > _MAX_REMEMBERED:
                kept.clear()


class WorkingSnapshot(Snapshot):
    """The working tree for the length of one read. It looks at each file once.

    A text is sought first in the files that ever held it. Uncommitted work is scanned only if it is in none of them.
    """

    def __init__(
        self, root: Path, head: CommitSnapshot, index: WordIndex, uncommitted: Uncommitted, seen: Seen, since_ns: int
    ) -> None:
        self._root = str(root)
        self._head = head
        self._index = index
        self._uncommitted = uncommitted
        self._seen = seen
        self._since_ns = since_ns
        self._began_ns = time.time_ns()
        self._scanned: Scan | None = None
        self.rescans = 0
        self._stamps: dict[str, Stamp | None] = {}
        self._contents: dict[str, bytes | None] = {}
        self._tracked = cache(uncommitted.tracked)
        self._versions: dict[str, str] = {}
        seen.trim()

    def has(self, path: str) -> bool:
        return bool(self.version(path))

    def version(self, path: str) -> str:
        if path not in self._versions:
            self._versions[path] = self._read_version(path.rstrip("/"))
        return self._versions[path]

    def content(self, path: str) -> bytes | None:
        if path not in self._contents:
            if len(self._contents) > _MAX_CONTENTS:
                self._contents.clear()
            self._contents[path] = self._read_content(path)
        return self._contents[path]

    def changed_paths(self) -> list[str]:
        """Return the files with uncommitted work, which include those that were deleted or only touched."""
        return sorted(self._scan().paths)

    def work_version(self, watched: list[str]) -> int:
        """Return a number that changes with the commit, the uncommitted work and the watched files."""
        stamps = {path: self._stamp(path) for path in (*self._changed(), *filter(is_plain_path, watched))}
        is_settled = all(stamp.is_settled_at(self._began_ns) for stamp in stamps.values() if stamp)
        return hash((self._head.commit, *stamps.items(), 0 if is_settled else self._began_ns))

    def may_hold(self, text: bytes) -> Iterator[str]:
        hashes = word_hashes(text)
        last_holder = self._seen.holder.get(crc32(text))
        holders = [last_holder] if last_holder else []
        yield from holders
        former_holders = []
        for version in self._index.holding(hashes) if hashes else ():
            former_holders.append(version.path)
            yield version.path
        for path in self._head.may_hold(text):
            holders.append(path)
            yield path
        # If a file that held the text has changed, the text may have gone to a file that the last scan didn't list.
        suspects = holders[:_MAX_HOLDERS] + [path for path in self._changed() if self._may_have_held(path, hashes)]
        if any(self._has_changed_since(self._scan(), path) for path in suspects):
            self._scan_again()
        for path in self._changed():
            words = self._words(path)
            if words and all(contains(words, word) for word in hashes):
                yield path
        if any(map(self._is_too_big, filter(is_plain_path, holders + former_holders))):
            raise CannotTell("A file that held the text has grown too big to read.")

    def may_be_named(self, suffix: str) -> Iterator[str]:
        missing = []
        for path in self._head.may_be_named(suffix):
            yield path
            if not self._stamp(path):
                missing.append(path)
        if any(self._has_changed_since(self._scan(), path) for path in missing[:_MAX_HOLDERS]):
            self._scan_again()
        yield from self._scan().paths

    def _note_holder(self, text: bytes, path: str) -> None:
        self._seen.holder[crc32(text)] = path

    def _scan(self) -> Scan:
        if not self._scanned:
            self._scanned = self._uncommitted.scan(self._head.commit, self._since_ns)
        return self._scanned

    def _changed(self) -> list[str]:
        if len(self._scan().paths) > _MAX_CHANGED_FILES:
            raise CannotTell("Too many files have changed.")
        return self.changed_paths()

    def _may_have_held(self, path: str, hashes: set[int]) -> bool:
        """Say whether a file with uncommitted work had the words when it was last read, or can't be asked any more."""
        known = self._seen.words.get(path)
        return all(contains(known[1], word) for word in hashes) if known else not self._stamp(path)

    def _scan_again(self) -> None:
        if self._scan().started_ns < self._began_ns:
            self._scanned = self._uncommitted.scan(self._head.commit, self._began_ns)
            self.rescans += 1

    def _has_changed_since(self, scan: Scan, path: str) -> bool:
        stamp = self._stamp(path)
        if stamp and stamp.is_settled_at(scan.started_ns):
            return False
        if stamp:
            # What a commit or a switch of branch has written since is no uncommitted work.
            return scan.commit == self._head.commit or self.content(path) != self._head.content(path)
        if path in scan.deleted:
            return False
        return path in scan.paths or (self._head.has(path) and not self._tracked().is_left_out(path))

    def _is_new_work(self, path: str, stamp: Stamp) -> bool:
        """Say whether something that isn't committed is uncommitted work, as opposed to ignored."""
        scan = self._scan()
        if path in scan.untracked or f"{path}/" in scan.untracked:
            return True
        key = crc32(os.fsencode(path))
        if self._seen.ignored.get(key) == stamp:
            return False
        if self._uncommitted.is_unignored(path):
            return True
        self._seen.ignored[key] = stamp
        return False

    def _is_behind_link(self, path: str) -> bool:
        while path := path.rpartition("/")[0]:
            if stamp := self._stamp(path):
                return stat.S_ISLNK(stamp.mode)
        return False

    def _is_too_big(self, path: str) -> bool:
        stamp = self._stamp(path)
        return stamp is not None and stamp.size > MAX_FILE_BYTES

    def _stamp(self, path: str) -> Stamp | None:
        """Return a path's stamp, without following a link on the way to it."""
        if path not in self._stamps:
            folder = path.rpartition("/")[0]
            above = self._stamp(folder) if folder else None
            is_reachable = not folder or (above is not None and stat.S_ISDIR(above.mode))
            self._stamps[path] = stamp_of(f"{self._root}/{path}") if is_reachable else None
        return self._stamps[path]

    def _read_version(self, path: str) -> str:
        if not is_plain_path(path):
            return ""
        stamp = self._stamp(path)
        if not stamp and self._is_behind_link(path):
            raise CannotTell("The path leads through a link.")
        if not stamp and self._tracked().is_left_out(path):
            return self._head.version(path)
        if not stamp or not self._tracked().has(path):
            if self._is_in_submodule(path):
                raise CannotTell("The path is in a submodule.")
            if not stamp or not self._is_new_work(path, stamp):
                return ""
        # A file that was only just written may be written again under the same stamp.
        unsettled = "" if stamp.is_settled_at(self._began_ns) else f"-{self._began_ns}"
        return f"{stamp.changed_ns}-{stamp.size}-{stamp.inode}{unsettled}"

    def _is_in_submodule(self, path: str) -> bool:
        """Say whether a path lies in a folder that git tracks as if it were one file."""
        while path := path.rpartition("/")[0]:
            stamp = self._stamp(path)
            if stamp and stat.S_ISDIR(stamp.mode) and self._tracked().has_file(path):
                return True
        return False

    def _read_content(self, path: str) -> bytes | None:
        if not is_plain_path(path) or self._is_behind_link(path) or not self.has(path):
            return None
        stamp = self._stamp(path)
        if not stamp:
            return self._head.content(path)
        if not stat.S_ISREG(stamp.mode) or stamp.size > MAX_FILE_BYTES:
            return None
        try:
            with os.fdopen(os.open(f"{self._root}/{path}", _OPEN_FLAGS), "rb", buffering=0) as file:
                is_regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
                return as_text(file.readall()) if is_regular else None
        except OSError as error:
            raise CannotTell("A file can't be read.") from error

    def _words(self, path: str) -> "array[int] | None":
        stamp = self._stamp(path)
        if not stamp:
            return None
        known = self._seen.words.get(path)
        if known and known[0] == stamp:
            return known[1]
        content = self.content(path)
        # The zero keeps a file without words apart from one without text.
        words = array("I", sorted({0, *word_hashes(content)}) if content else ())
        if stamp.is_settled_at(self._began_ns):
            self._seen.words[path] = (stamp, words)
        return words
