"""Finds the owner's notes on disk, and leaves out what their rules leave out.

What is remembered of each of the owner's files. Names are kept as digests, so erasing a note leaves none here.

Tells a file that was renamed from one that was deleted and another that is new.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Self

from erstwhile.files.readers.ignore import RULE_FILES, Ignoring, spec_of
from erstwhile.files.vault import disk
from erstwhile.files.vault.disk import NOTE_BYTES, Run
from erstwhile.files.vault.notes.parse import last_name, path_of
from erstwhile.files.vault.pages import is_generated_folder
from erstwhile.model.identity import digest
from erstwhile.model.replies import without_empty
from erstwhile.recall.projects import project_of
from erstwhile.recall.projects.routes import destination
from erstwhile.store.vault import KnownFile, Stamp, VaultFiles

UNSEEN = Stamp(-1, 0, 0)

_GONE = '{"gone": true'
_UNLINKED = '"unlinked": true'
_SECOND = 10**9


def slot_of(name: str) -> str:
    return hashlib.blake2b(os.fsencode(name), digest_size=12).hexdigest()


def settled(stamp: Stamp) -> Stamp:
    """A second write within one tick of the disk's clock would leave the stamp as it is, so it can't be relied on."""
    tick = _SECOND // 50 if stamp.mtime_ns % _SECOND else 2 * _SECOND
    return stamp._replace(size=-1) if abs(time.time_ns() - stamp.mtime_ns) < tick else stamp


# These two spare a sync the decoding of every row.
def is_gone(row: KnownFile) -> bool:
    return row.detail.startswith(_GONE)


def is_unlinked(row: KnownFile) -> bool:
    return _UNLINKED in row.detail


@dataclass(frozen=True, slots=True)
class Entry:
    slot: str
    stamp: Stamp = UNSEEN
    hash: str = ""
    note: str = ""
    gone: bool = False
    unlinked: bool = False  # its links are still to be resolved
    proposal: str = ""  # the one that would archive it
    links: dict[str, str] = field(default_factory=dict)  # where each led when it was last resolved
    copy_of: str = ""  # the note whose earlier revision it repeats
    erased: str = ""  # "note" where the owner erased all of it, "text" where the file holds some erased text

    @classmethod
    def of(cls, row: KnownFile) -> Self:
        return cls(row.path, row.stamp, row.hash, row.key, **json.loads(row.detail))

    @classmethod
    def load(cls, table: VaultFiles, slot: str) -> Self:
        row = table.at([slot]).get(slot)
        return cls.of(row) if row else cls(slot)

    def save(self, table: VaultFiles) -> None:
        detail = {"gone": self.gone, "unlinked": self.unlinked, "proposal": self.proposal, "links": self.links}
        detail |= without_empty(copy_of=self.copy_of, erased=self.erased)
        table.put([KnownFile(self.slot, self.stamp, self.hash, self.note, False, json.dumps(detail))])


RULES_STATE = "notes.rules"


@dataclass(slots=True)
class Scan:
    known: dict[str, KnownFile]  # by slot
    stamps: dict[str, Stamp] = field(default_factory=dict)  # by path
    changed: list[str] = field(default_factory=list)
    missing: dict[str, KnownFile] = field(default_factory=dict)  # by slot
    unreadable: list[str] = field(default_factory=list)  # folders
    new_rules: str = ""  # their digest, where they are not those of the last sync


def scan(run: Run, known: dict[str, KnownFile]) -> Scan:
    """An unchanged file under unchanged rules costs one `stat`."""
    rules, found = _Rules(run), Scan(known)

    def failed(folder: str, error: OSError) -> None:
        found.unreadable.append(folder)
        run.failed(folder or ".", error)

    files = dict(run.files.walk(enters=rules.enters, on_error=failed))
    with run.space.database.reading() as connection:
        table = VaultFiles(connection)
        generated = table.at(files)
        found.new_rules = "" if table.state(RULES_STATE) == rules.digest() else rules.digest()
    found.missing = {slot: row for slot, row in known.items() if not is_gone(row)}
    for path, stamp in files.items():
        row = found.missing.get(slot := slot_of(path))
        if path in generated or ((not row or found.new_rules) and rules.leave_out(path)):
            continue
        if not row and disk.is_copy(path):
            run.problems[path] = disk.COPY
            continue
        found.stamps[path] = stamp
        found.missing.pop(slot, None)
        if not row or row.stamp != stamp or found.new_rules:
            found.changed.append(path)
    return found


def is_untrusted(run: Run, path: str) -> bool:
    folders = (folder.strip("/").removeprefix("./").casefold() for folder in run.settings.vault.untrusted)
    return any(folder in ("", ".") or path.casefold().startswith(f"{folder}/") for folder in folders)


class _Rules:
    def __init__(self, run: Run) -> None:
        self._run, self._root = run, run.files.root
        self._ignoring = Ignoring(self._root)
        self._excluded = _excluded_in_obsidian(run)
        self._patterns = spec_of(run.settings.vault.ignore)
        self._project = project_of(run.settings, str(self._root)) if run.settings.routes else ""
        self._rule_files: list[str] = []
        self._note_rule_files("")

    def enters(self, folder: str) -> bool:
        place = self._root / folder
        if is_generated_folder(place) or self._ignoring.ignores(place, is_folder=True):
            return False
        self._note_rule_files(folder)
        return True

    def leave_out(self, path: str) -> bool:
        place = self._root / path
        return (
            path.startswith(self._excluded)
            or bool(self._patterns and self._patterns.match_file(path))
            or self._ignoring.ignores(place)
            or destination(self._run.settings, place, project=self._project) not in ("", self._run.space.name)
        )

    def digest(self) -> str:
        vault, routed = self._run.settings.vault, self._run.settings.routes
        return digest(repr((vault.ignore, vault.untrusted, routed, self._excluded)), *sorted(self._rule_files))

    def _note_rule_files(self, folder: str) -> None:
        for name in RULE_FILES:
            with suppress(OSError):
                status = os.lstat(f"{self._root}/{folder}/{name}")
                self._rule_files.append(f"{folder}/{name} {status.st_size} {status.st_mtime_ns}")


def _excluded_in_obsidian(run: Run) -> tuple[str, ...]:
    """The paths in its setting "Excluded files"."""
    try:
        content = run.files.read(".obsidian/app.json")
        filters = json.loads(content.data)["userIgnoreFilters"] if content else []
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return ()
    return tuple(path for path in filters if path and isinstance(path, str)) if isinstance(filters, list) else ()


_SHARED_WORDS = 0.6
_SHORTEST_TELLING = 20  # bytes; many files hold nothing, or the same word


def find_moves(run: Run, scan: Scan) -> dict[str, KnownFile]:
    """By its new path, what was known of each file that moved. A copy is no move: its original is still there."""
    moves = _same_files(scan)
    taken = {row.path for row in moves.values()}
    left = [row for slot, row in scan.missing.items() if slot not in taken]
    new = [path for path in scan.changed if path not in moves and slot_of(path) not in scan.known]
    return moves | _rewritten(run, scan, left, new) if left and new else moves


def _same_files(scan: Scan) -> dict[str, KnownFile]:
    """A rename keeps a file's inode and time, also where another file has taken its old name."""

    def identity(stamp: Stamp) -> Hashable:
        return stamp.inode and (stamp.inode, stamp.mtime_ns)

    replaced = [
        row
        for path in scan.changed
        if (row := scan.known.get(slot_of(path))) and row.stamp.inode != scan.stamps[path].inode
    ]
    away = [*scan.missing.values(), *replaced, *filter(is_gone, scan.known.values())]
    rows = list({row.path: row for row in away}.values())
    pairs = _pairs(rows, scan.changed, lambda row: identity(row.stamp), lambda path: identity(scan.stamps[path]))
    moves = {path: row for path, row in pairs if row.path != slot_of(path)}
    # One that took the place of a note which went nowhere is that note's new text: editors save that way.
    occupied = {row.path for row in replaced if not is_gone(row)}
    while True:
        staying = occupied - {row.path for row in moves.values()}
        if not (lost := [path for path in moves if slot_of(path) in staying]):
            return moves
        moves = {path: moves[path] for path in moves.keys() - lost}


def _rewritten(run: Run, scan: Scan, left: list[KnownFile], new: list[str]) -> dict[str, KnownFile]:
    """Git and sync services move a file by writing it anew, and a person may have edited it as well."""

    def data(path: str) -> tuple[bytes, str]:
        with suppress(OSError):
            if content := run.files.read(path, most=NOTE_BYTES):
                return content.data, content.hash
        return b"", ""

    hash_of = cache(lambda path: data(path)[1])
    with run.space.view() as view:
        notes = {note.id: note for note in view.records(id=[row.key for row in left])}

    def name_of(row: KnownFile) -> str:
        return last_name(path_of(notes[row.key])) if row.key in notes else ""

    def is_telling(path: str) -> bool:
        return scan.stamps[path].size >= _SHORTEST_TELLING

    def is_alike(path: str, row: KnownFile) -> bool:
        """A freed inode goes to the next new file, and folders share names, so the text must agree too."""
        old = set(notes[row.key].text.split()) if row.key in notes else set()
        now = set(data(path)[0].decode(errors="replace").split())
        return hash_of(path) == row.hash or len(old & now) > _SHARED_WORDS * max(len(old), len(now) / 3)

    signs: list[tuple[Callable[[KnownFile], Hashable], Callable[[str], Hashable]]] = [
        (lambda row: (row.hash, name_of(row)), lambda path: (hash_of(path), last_name(path))),
        (lambda row: row.hash, lambda path: is_telling(path) and hash_of(path)),
        (name_of, last_name),
        (lambda row: row.stamp.inode, lambda path: is_telling(path) and scan.stamps[path].inode),
    ]
    moves: dict[str, KnownFile] = {}
    for of_row, of_path in signs:
        moves |= {path: row for path, row in _pairs(left, new, of_row, of_path) if is_alike(path, row)}
        taken = {row.path for row in moves.values()}
        left, new = [row for row in left if row.path not in taken], [path for path in new if path not in moves]
    return moves


def _pairs(
    rows: list[KnownFile],
    paths: list[str],
    of_row: Callable[[KnownFile], Hashable],
    of_path: Callable[[str], Hashable],
) -> Iterator[tuple[str, KnownFile]]:
    """Only where one row and one path, and no others, have a sign in common."""
    groups: dict[Hashable, tuple[list[KnownFile], list[str]]] = {}
    for row in rows:
        groups.setdefault(of_row(row), ([], []))[0].append(row)
    for path in paths if rows else ():
        groups.get(of_path(path), ([], []))[1].append(path)
    return ((new[0], old[0]) for sign, (old, new) in groups.items() if sign and len(old) == len(new) == 1)
