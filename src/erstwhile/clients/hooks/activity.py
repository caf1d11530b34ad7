"""When each client's hooks were set up and last ran, and when its turns were last captured. Each is a file's time."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from erstwhile.system import disk
from erstwhile.system.settings import Settings


def note_setup(settings: Settings, client: str) -> None:
    _touch(_file(settings, "set-up", client))


def note_run(settings: Settings, client: str) -> None:
    _touch(_file(settings, "ran", client))


def note_capture(settings: Settings, client: str) -> None:
    _touch(_file(settings, "captured", client))


def last_setup(settings: Settings, client: str) -> datetime | None:
    return _time_of(_file(settings, "set-up", client))


def last_run(settings: Settings, client: str) -> datetime | None:
    return _time_of(_file(settings, "ran", client))


def last_capture(settings: Settings, client: str) -> datetime | None:
    return _time_of(_file(settings, "captured", client))


def _file(settings: Settings, what: str, client: str) -> Path:
    return settings.home / "activity" / f"{what}-{client}"


def _touch(path: Path) -> None:
    with suppress(OSError):
        disk.make_file(path)
        path.touch()


def _time_of(path: Path) -> datetime | None:
    try:
        return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    except OSError:
        return None
