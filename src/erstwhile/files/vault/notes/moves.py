"""Tells a file that was renamed from one that was deleted and another that is new."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import cache

from erstwhile.files.readers.documents.markdown import last_name
from erstwhile.files.vault.disk import NOTE_BYTES
from erstwhile.files.vault.notes.parse import path_of
from erstwhile.files.vault.notes.scan import Scan, is_gone, slot_of
from erstwhile.files.vault.run import Run
from erstwhile.store.vault import KnownFile, Stamp

_SHARED_WORDS = 0.6

_SHORTEST_TELLING = 20  # bytes; many files hold nothing, or the same word


def find_moves(run: Run, scan: Scan) -> dict[str, KnownFile]:
    """Return what was known of each file that moved, by its new path. A copy, whose original stays, is no move."""
    moves = _same_files(scan)
    taken = {row.path for row in moves.values()}
    left = [row for slot, row in scan.missing.items() if slot not in taken]
    new = [path for path in scan.changed if path not in moves and slot_of(path) not in scan.known]
    if left and new:
        moves |= _rewritten(run, scan, left, new)
    return moves


def _same_files(scan: Scan) -> dict[str, KnownFile]:
    """Find the moves that kept a file's inode and time, also where another file has taken its old name."""

    def identity(stamp: Stamp) -> Hashable:
        return (stamp.inode, stamp.mtime_ns) if stamp.inode else None

    replaced = []
    for path in scan.changed:
        row = scan.known.get(slot_of(path))
        if row and row.stamp.inode != scan.stamps[path].inode:
            replaced.append(row)
    away = [*scan.missing.values(), *replaced, *filter(is_gone, scan.known.values())]
    rows = list({row.path: row for row in away}.values())
    pairs = _pairs(rows, scan.changed, lambda row: identity(row.stamp), lambda path: identity(scan.stamps[path]))
    moves = {path: row for path, row in pairs if row.path != slot_of(path)}
    # One that took the place of a note which went nowhere is that note's new text: editors save that way.
    occupied = {row.path for row in replaced if not is_gone(row)}
    while True:
        staying = occupied - {row.path for row in moves.values()}
        lost = [path for path in moves if slot_of(path) in staying]
        if not lost:
            return moves
        moves = {path: moves[path] for path in moves.keys() - lost}


def _rewritten(run: Run, scan: Scan, left: list[KnownFile], new: list[str]) -> dict[str, KnownFile]:
    """Find the moves that only a file's content or name gives away.

    Git and sync services move a file by writing it anew, and a person may have edited it as well.
    """

    def data(path: str) -> tuple[bytes, str]:
        with suppress(OSError):
            content = run.files.read(path, most=NOTE_BYTES)
            if content:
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
        """Compare the texts too, since a freed inode goes to the next new file, and folders share names."""
        old = set(notes[row.key].text.split()) if row.key in notes else set()
        now = set(data(path)[0].decode(errors="replace").split())
        return hash_of(path) == row.hash or len(old & now) > _SHARED_WORDS * max(len(old), len(now) / 3)

    signs: list[tuple[Callable[[KnownFile], Hashable], Callable[[str], Hashable]]] = [
        (lambda row: (row.hash, name_of(row)), lambda path: (hash_of(path), last_name(path))),
        (lambda row: row.hash, lambda path: hash_of(path) if is_telling(path) else None),
        (name_of, last_name),
        (lambda row: row.stamp.inode, lambda path: scan.stamps[path].inode if is_telling(path) else None),
    ]
    moves: dict[str, KnownFile] = {}
    for of_row, of_path in signs:
        moves |= {path: row for path, row in _pairs(left, new, of_row, of_path) if is_alike(path, row)}
        taken = {row.path for row in moves.values()}
        left = [row for row in left if row.path not in taken]
        new = [path for path in new if path not in moves]
    return moves


def _pairs(
    rows: list[KnownFile],
    paths: list[str],
    of_row: Callable[[KnownFile], Hashable],
    of_path: Callable[[str], Hashable],
) -> Iterator[tuple[str, KnownFile]]:
    """Yield a path with a row wherever these two, and no others, have a sign in common."""
    if not rows:
        return
    rows_by_sign: dict[Hashable, list[KnownFile]] = {}
    for row in rows:
        rows_by_sign.setdefault(of_row(row), []).append(row)
    paths_by_sign: dict[Hashable, list[str]] = {}
    for path in paths:
        paths_by_sign.setdefault(of_path(path), []).append(path)
    for sign, old in rows_by_sign.items():
        new = paths_by_sign.get(sign, [])
        if sign and len(old) == len(new) == 1:
            yield new[0], old[0]
