"""A space's backups, and the register of copies that were written elsewhere."""

import json
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.records import new_id
from erstwhile.model.time.dates import SECOND
from erstwhile.store import formats
from erstwhile.store.sqlite import files
from erstwhile.store.storage import storage_of
from erstwhile.system import clock
from erstwhile.system.disk import append_line, make_folder, obstacle, writing_in
from erstwhile.system.settings import Settings

_NAME = re.compile(r"([a-z0-9_-]+)\.(\d{4}-\d\d-\d\dT\d{6}\.\d{6}Z)(?:\.before-(migration|restore|delete))?\.db")
_PATIENCE_SECONDS = 600

logger = logging.getLogger(__name__)


class Label(NamedTuple):
    """What a backup's name says. A file with any other name is never listed or rotated."""

    space: str
    at: datetime
    before: str


def label_of(path: Path) -> Label | None:
    """Return what a file's name says, or None if it is not a backup's name."""
    match = _NAME.fullmatch(path.name)
    if match:
        with suppress(ValueError):
            return Label(match[1], datetime.strptime(match[2], files.TIME).replace(tzinfo=UTC), match[3] or "")
    return None


def stamped(space: str, after: Iterable[Label] = ()) -> str:
    """Return the stem of a new backup's name, with a time later than all of `after`.

    Names give the order of backups, so like commit times they never go back, even if the clock does.
    """
    at = max([_now(), *(label.at + timedelta.resolution for label in after)])
    return f"{space}.{at:{files.TIME}}"


def taken_at(path: Path, label: Label) -> datetime:
    """Return when a backup was taken.

    A name that is ahead of the clock tells only the order.
    """
    with suppress(OSError):
        if label.at > _now():
            return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return label.at


def _now() -> datetime:
    return datetime.fromtimestamp(clock.now() / SECOND, UTC)


def list_backups(settings: Settings, space: str) -> list[Path]:
    """Return the backups in the backup folder and under the home, newest first. Each is a plain SQLite file."""
    found = (path for folder in _folders(settings) for path in _labelled(folder, space))
    return sorted(found, key=lambda path: path.name, reverse=True)


def _folders(settings: Settings) -> list[Path]:
    return list({folder.resolve(): folder for folder in (settings.backup_folder, settings.home / "backups")}.values())


def _labelled(folder: Path, space: str) -> dict[Path, Label]:
    """Return a space's backups in one folder with their labels, newest first."""
    return {path: label for path in sorted(folder.glob(f"{space}.*.db"), reverse=True) if (label := label_of(path))}


def note_copy(settings: Settings, space: str, path: Path) -> None:
    """Record where an export or a backup went, so that `erase` can name it.

    A failure only warns: a failing home is just when a copy is needed.
    """
    try:
        with writing_in(settings.home):
            append_line(settings.home / "copies.jsonl", json.dumps({"space": space, "path": str(path.absolute())}))
    except Unavailable as error:
        logger.warning("`erstwhile erase` won't know of the copy %s. %s", path, error)


def known_copies(settings: Settings, space: str) -> list[Path]:
    """Return the noted copies that are not in `list_backups`. One on a disk that is out of reach counts too."""
    noted: list[Path] = []
    with suppress(FileNotFoundError):
        for line in (settings.home / "copies.jsonl").read_bytes().splitlines():
            with suppress(ValueError, KeyError, TypeError):
                row = json.loads(line)
                path = Path(row["path"])
                if row["space"] == space:
                    noted.append(path)
    listed = set(list_backups(settings, space))
    exists = os.path.exists  # Path's raises without access
    return [path for path in dict.fromkeys(noted) if path not in listed and (exists(path) or not exists(path.parent))]


@contextmanager
def locked(settings: Settings, space: str, *, wait: float = _PATIENCE_SECONDS) -> Iterator[None]:
    """Hold the space's backup lock, so that no other backup is in flight and none lies half written.

    A thread may take it again. Take it before the space's write transaction, never inside.
    """
    from filelock import FileLock, Timeout

    path = settings.spaces_folder / f".{space}.backup.lock"
    lock = FileLock(path, mode=0o600, is_singleton=True)
    with writing_in(path.parent):
        make_folder(path.parent)
        try:
            lock.acquire(timeout=wait)
        except Timeout:
            raise Busy(f"Another process is backing up, restoring or erasing in {space}. Try again later.") from None
    try:
        if lock.lock_counter == 1:
            for folder in (*_folders(settings), path.parent):
                _clear_drafts(folder, space)
        yield
    finally:
        lock.release()


class Busy(Unavailable):
    """Another process holds the lock."""


def _clear_drafts(folder: Path, space: str) -> None:
    """Delete the half-written backups that a killed process left."""
    with writing_in(folder):
        for draft in folder.glob(f".{space}.*.partial*"):
            draft.unlink(missing_ok=True)


@contextmanager
def drafted(copy: Callable[[Path], None], folder: Path, space: str) -> Iterator[Path]:
    """Yield what `copy` writes under a hidden name, and delete it afterwards unless it was moved.

    The caller holds the lock.
    """
    draft = folder / f".{space}.{new_id()}.partial"
    with writing_in(folder):
        make_folder(folder)
        try:
            copy(draft)
            yield draft
        finally:
            files.discard(draft)


def back_up(settings: Settings, space: str, *, before: str = "") -> Path:
    """Back a space up into the backup folder. Older backups go only once this one has proved sound."""
    with locked(settings, space):
        earlier = _labelled(settings.backup_folder, space)
        occasion = f".before-{before}" if before else ""
        path = settings.backup_folder / f"{stamped(space, earlier.values())}{occasion}.db"
        back_up_to(settings, space, path)
        # Each occasion has its own count, so that daily backups never push out the last one of a deleted space.
        others = [old for old, label in earlier.items() if label.before == before]
        with writing_in(path.parent):
            _rotate([path, *others], settings.backup.keep, before)
    return path


def _rotate(paths: list[Path], keep: int, before: str) -> None:
    """Delete the backups past the newest `keep` of one memory, each only if another holds all that it does.

    `paths` are newest first, and the first was just verified.
    """
    memory = _first_change(paths[0])
    ours = [path for path in paths if _first_change(path) in (memory, "")]
    recent = ours[:keep]
    older = ours[keep:]
    # The state before the first of many restores keeps the name that its restore gave for undoing it.
    holders = list(older) if before == "restore" else recent + older
    is_sound = cache(lambda path: path == paths[0] or _is_sound(path))
    for old in older:
        if any(holder != old and _file_holds(holder, old) and is_sound(holder) for holder in holders):
            files.discard(old)
            holders.remove(old)


def _first_change(backup: Path) -> str | None:
    """Return the id that all copies of one memory share, or None for a file that can't be read."""
    with suppress(Unavailable):
        return files.summarise(backup).first_change
    return None


def _is_sound(backup: Path) -> bool:
    with suppress(Unavailable):
        files.verify(backup)
        return True
    return False


def _file_holds(holder: Path, backup: Path) -> bool:
    with suppress(Unavailable), files.snapshot(holder) as ours, files.snapshot(backup) as theirs:
        return files.holds_all(ours, theirs)
    return False


def is_earlier_state(settings: Settings, space: str, backup: Path) -> bool:
    """Return whether the space grew from this backup.

    One from another home, or from before a restore, protects none of it.
    """
    with suppress(Unavailable), storage_of(settings).snapshot(space) as ours, files.snapshot(backup) as theirs:
        return files.holds_all(ours, theirs)
    return False


def back_up_to(settings: Settings, space: str, path: Path) -> None:
    """Write a verified backup of a space to `path`."""
    if path.parent.resolve() == settings.spaces_folder.resolve():
        raise Refused(f"{settings.spaces_folder} holds the spaces themselves. Choose another folder for the backup.")
    # From a home that can't be written, a copy must still get out.
    with nullcontext() if obstacle(settings.spaces_folder) else locked(settings, space):
        _clear_drafts(path.parent, space)
        with drafted(partial(storage_of(settings).copy, space), path.parent, space) as draft:
            if path.parent != settings.home / "backups" or not label_of(path):
                note_copy(settings, space, path)
            files.move(draft, path)


def is_due(settings: Settings, space: str) -> bool:
    """Return whether a day has passed since the last backup, and the space holds anything that it lacks."""
    if not settings.backup.daily:
        return False
    storage = storage_of(settings)
    if space not in storage.names():
        return False
    present = storage.summarise(space)
    for path, label in _labelled(settings.backup_folder, space).items():
        if not label.before and is_earlier_state(settings, space, path):
            is_recent = abs(_now() - taken_at(path, label)) < timedelta(days=1)
            if is_recent or _holds(path, present):
                return False
    return not present.is_empty


def _holds(backup: Path | None, present: files.Summary) -> bool:
    with suppress(Unavailable):
        return backup is not None and files.summarise(backup) == present
    return False


def back_up_if_due(settings: Settings, space: str) -> None:
    with suppress(Busy), locked(settings, space, wait=0):
        if is_due(settings, space):
            back_up(settings, space)


def before_migration(settings: Settings, space: str) -> None:
    """Back up an outdated space: once, however many servers start together or however often a migration fails."""
    with locked(settings, space):
        present = storage_of(settings).summarise(space)
        taken = (
            path for path, label in _labelled(settings.backup_folder, space).items() if label.before == "migration"
        )
        if present.format != formats.SPACE.current and not _holds(next(taken, None), present):
            back_up(settings, space, before="migration")
