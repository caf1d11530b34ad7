"""Rotated log files that several processes can share. No remembered text may be logged."""

import logging
import traceback
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from erstwhile.system.disk import append_line

if TYPE_CHECKING:
    from erstwhile.system.settings import Settings

_SERVER_LOG_BYTES = 1_000_000
_OLD_FILES = 3


def start_log(settings: "Settings", *, command: bool = False) -> None:
    """Send Erstwhile's own logger to the server log, and no library's: those log the messages that they carry.

    Whoever runs a `command` is also told on the terminal of trouble with backups, which no reply would show.
    """
    backups_logger = logging.getLogger("erstwhile.store.backups")
    backups_logger.handlers.clear()
    if command and logging.lastResort:
        backups_logger.addHandler(logging.lastResort)
    handler = _ServerLog(settings.home / "logs" / "server.log")
    handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s"))
    logger = logging.getLogger("erstwhile")
    logger.handlers[:] = [handler]
    logger.setLevel(settings.log_level.upper())
    logger.propagate = False


def append_to_log(path: Path, line: str, most_bytes: int) -> None:
    """Append a line to a log, which is first rotated if it holds over `most_bytes`.

    The file is opened for each line, so that no process goes on writing to one that another has rotated.
    A log that can't be written is no reason to fail a call.
    """
    with suppress(OSError):  # there is no log yet, or another process is rotating it
        if path.stat().st_size > most_bytes:
            _rotate(path, most_bytes)
    with suppress(OSError):
        append_line(path, line)


def without_message(error: BaseException) -> str:
    """Return an exception's type and traceback, without its message, which may quote the caller's text."""
    return "".join([f"{type(error).__name__}\n", *traceback.format_tb(error.__traceback__)]).rstrip()


class _ServerLog(logging.Handler):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(UnicodeError):  # a path that is not text
            append_to_log(self._path, self.format(record), _SERVER_LOG_BYTES)


def _rotate(path: Path, most_bytes: int) -> None:
    """Shift the log's files by one. They are only renamed, so a line that is being written lands in the older file."""
    from filelock import FileLock

    with FileLock(path.with_name(f".{path.stem}.lock"), blocking=False, mode=0o600):
        if path.stat().st_size <= most_bytes:  # another process has just rotated it
            return
        for number in range(_OLD_FILES, 1, -1):
            with suppress(FileNotFoundError):
                Path(f"{path}.{number - 1}").replace(f"{path}.{number}")
        path.replace(f"{path}.1")
