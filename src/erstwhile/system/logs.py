"""Rotated log files that several servers can share. No remembered text may be logged."""

import logging
import os
import traceback
from contextlib import suppress
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from erstwhile.system.disk import open_to_append
from erstwhile.system.settings import Settings

_BYTES, _OLD_FILES = 1_000_000, 3


class SharedFile(RotatingFileHandler):
    """Opens the file for each line, so that no process goes on writing to one that another has rotated."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, maxBytes=_BYTES, backupCount=_OLD_FILES, encoding="utf-8", delay=True)

    def _open(self) -> TextIOWrapper:
        return os.fdopen(open_to_append(Path(self.baseFilename)), "a", encoding="utf-8")

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        stream, self.stream = self.stream, None
        with suppress(OSError):
            if stream:
                stream.close()

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """A log that can't be written is no reason to fail a call."""


def start_log(settings: Settings, *, command: bool = False) -> None:
    """Only Erstwhile's own logger is attached: libraries log the messages that pass through them.

    Whoever runs a command is also told on the terminal of trouble with backups, which no reply would show.
    """
    logging.getLogger("erstwhile.store.backups").handlers[:] = (
        [logging.lastResort] if command and logging.lastResort else []
    )
    handler = SharedFile(settings.home / "logs" / "server.log")
    handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s"))
    logger = logging.getLogger("erstwhile")
    logger.handlers[:] = [handler]
    logger.setLevel(settings.log_level.upper())
    logger.propagate = False


def without_message(error: BaseException) -> str:
    """Where an exception came from. Its message may quote the caller's text."""
    return "".join([f"{type(error).__name__}\n", *traceback.format_tb(error.__traceback__)]).rstrip()
