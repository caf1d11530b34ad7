"""The files of a Codex thread: its rollouts, and the index that holds its name.

Reverting or forking a thread begins a new rollout. Its `history_base` names the rollout that it goes on from, and the
first record there that it doesn't inherit. The older file stays as it was, with the reverted turns in it.
"""

import os
import re
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from pathlib import Path

from erstwhile.files.readers import archives, json_stream
from erstwhile.files.readers.file import File
from erstwhile.files.readers.json_stream import JsonObject, object_at, text_at, time_at
from erstwhile.model.errors import Refused

_NAME = re.compile(r"rollout-[\dT-]{19}-(?P<thread>[^_.]+)(?:_(?P<rollout>[^_.]+))?\.jsonl(?:\.zst)?")
_FOLDERS = ("sessions", "archived_sessions")
_MESSAGES = ("item_completed", "user_message", "agent_message")


@dataclass(frozen=True, slots=True)
class _Rollout:
    """One file of a thread, with its first record."""

    file: File
    first: JsonObject

    @property
    def meta(self) -> JsonObject:
        return object_at(self.first, "payload")


def records(file: File, skipped: Counter[str]) -> Iterator[JsonObject]:
    """Yield the records of a rollout's thread as it now stands: with what it inherits, without what was reverted."""
    name = _NAME.fullmatch(file.path.name)
    if not name:
        yield from json_stream.records(file, skipped)
        return
    others = _Rollouts(file)
    reverted = [other for other in others.named(name["thread"]) if "_" in other.file.path.name]
    newest = max(reverted, key=_age, default=None) or _opened(file)
    history = _history(newest, others, skipped)
    own = next(rollout for rollout, _ in history if rollout.meta.get("id") == newest.meta.get("id"))
    if len(history) > 1:
        yield own.first  # a fork is its own thread, though it opens with its parent's records
    for rollout, end in history:
        yield from _before(end, rollout, skipped if rollout.file.path == file.path else Counter())
    if all(rollout.file.path != file.path for rollout, _ in history):
        yield from _before(0, _opened(file), skipped)


def name_of(file: File, thread: str) -> str:
    """Return the name that Codex lists a thread under, or ""."""
    place = _place(file)
    home = _home(place.path)
    index = place.beside(home / "session_index.jsonl") if home else None
    if index is None:
        return ""
    with suppress(OSError, Refused):
        names = _names(index) if index.member else _names_on_disk(index.path, index.size, index.modified_at)
        return names.get(thread, "")
    return ""


class _Rollouts:
    """The rollouts in one file's Codex home or, if it was copied out of there, in its folder."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._place = _place(file)

    def named(self, id: str) -> Iterator[_Rollout]:
        """Yield those whose name has this id of a thread or a rollout."""
        if id in self._file.path.name:
            yield _opened(self._file)
        for path in self._paths(id):
            other = self._place.beside(path)
            if other and path != self._place.path:
                yield _opened(other)

    def _paths(self, id: str) -> Iterator[Path]:
        if self._place.member:
            yield from (path for path in self._place.member.siblings if id in path.name and _NAME.fullmatch(path.name))
            return
        home = _home(self._place.path)
        tops = [home / name for name in _FOLDERS] if home else [self._place.path.parent]
        pending = [(str(top), 3 if home else 0) for top in tops]  # a year, a month and a day
        while pending:
            folder, depth = pending.pop()
            with suppress(OSError):
                inner, by_id = _listing(folder, os.stat(folder).st_mtime_ns)  # noqa: PTH116 - once for each day
                yield from (Path(folder, name) for name in by_id.get(id, ()))
                if depth:
                    pending += [(path, depth - 1) for path in inner]


@lru_cache(maxsize=8192)
def _listing(folder: str, _modified: int) -> tuple[list[str], dict[str, list[str]]]:
    """Return a folder's folders, and its rollouts' names by id. Kept, since every file of an import asks."""
    inner = []
    by_id: dict[str, list[str]] = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            name = _NAME.fullmatch(entry.name)
            if name:
                for id in filter(None, name.groups()):
                    by_id.setdefault(id, []).append(entry.name)
            elif entry.name.isdigit():
                inner.append(entry.path)
    return inner, by_id


def _history(newest: _Rollout, others: _Rollouts, skipped: Counter[str]) -> list[tuple[_Rollout, float]]:
    """Return the rollouts that make up a thread, oldest first, each with the ordinal at which its share ends."""
    history: list[tuple[_Rollout, float]] = [(newest, inf)]
    seen = {_id(newest)}
    while base := object_at(history[-1][0].meta, "history_base"):
        id = text_at(base, "thread_id")  # a rollout's id, despite the key
        end = base.get("end_ordinal_exclusive")
        older = next((other for other in others.named(id) if _id(other) == id), None) if id else None
        if older is None or id in seen or not isinstance(end, int):
            skipped["earlier rollouts of a thread that are missing"] += 1
            break
        seen.add(id)
        history.append((older, min(end, history[-1][1])))
    return history[::-1]


def _before(end: float, rollout: _Rollout, skipped: Counter[str]) -> Iterator[JsonObject]:
    """Yield a rollout's records before an ordinal, and count the messages after it."""
    start = object_at(rollout.meta, "history_base").get("end_ordinal_exclusive")
    for place, record in enumerate(_records(rollout.file, skipped), start if isinstance(start, int) else 0):
        ordinal = record.get("ordinal")
        if (ordinal if isinstance(ordinal, int) else place) < end:
            yield record
        elif object_at(record, "payload").get("type") in _MESSAGES:
            skipped["rolled back"] += 1


def _records(file: File, skipped: Counter[str]) -> Generator[JsonObject, None, None]:
    if file.suffix != ".zst":
        yield from json_stream.records(file, skipped)
        return
    with archives.opened(file) as folder:
        for member in folder.files():
            yield from json_stream.records(member, skipped)


def _opened(file: File) -> _Rollout:
    with closing(_records(file, Counter())) as found:
        return _Rollout(file, next(found, {}))


def _id(rollout: _Rollout) -> str:
    name = _NAME.fullmatch(rollout.file.path.name)
    return (name["rollout"] or name["thread"]) if name else ""


def _age(rollout: _Rollout) -> tuple[int, str]:
    """Return what orders a thread's rollouts. The time in a name is local, so it only breaks a tie."""
    return time_at(rollout.first, "timestamp") or 0, rollout.file.path.name


def _place(file: File) -> File:
    """Return the file as it lies among the others, which for a compressed rollout is not its unpacked member."""
    packed = file.path.parent
    return File(packed) if file.member and packed.suffix == ".zst" and _NAME.fullmatch(packed.name) else file


def _home(path: Path) -> Path | None:
    return next((folder.parent for folder in path.parents[:4] if folder.name in _FOLDERS), None)


def _names(index: File) -> dict[str, str]:
    """Return each thread's latest name."""
    return {text_at(line, "id"): text_at(line, "thread_name") for line in json_stream.records(index, Counter())}


@lru_cache(maxsize=1)
def _names_on_disk(path: Path, _size: int, _modified: int) -> dict[str, str]:
    return _names(File(path))
