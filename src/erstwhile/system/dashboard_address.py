"""Where a running dashboard can be found. The note holds no token: `status` shows it to agents."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from erstwhile.system.disk import make_file
from erstwhile.system.settings import Settings

if TYPE_CHECKING:
    from filelock import BaseFileLock


@contextmanager
def published(settings: Settings, address: str) -> Iterator[None]:
    """Note a dashboard's address while the block runs. Of several dashboards, the first is the one that is named."""
    note = _note(settings)
    with ExitStack() as held:
        with suppress(OSError):
            held.enter_context(_lock(note, patience=0.2))
            held.callback(note.unlink, missing_ok=True)
            note.unlink(missing_ok=True)
            make_file(note)
            note.write_text(address, encoding="ascii")
        yield


def of_dashboard(settings: Settings) -> str:
    """Return the running dashboard's address, or "". A note whose lock is free was left by one that was killed."""
    note = _note(settings)
    with suppress(OSError, ValueError):
        address = note.read_text(encoding="ascii")
        try:
            with _lock(note, patience=0):
                return ""
        except TimeoutError:
            return address
    return ""


def _note(settings: Settings) -> Path:
    return settings.home / ".dashboard"


def _lock(note: Path, *, patience: float) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(note.with_name(".dashboard.lock"), timeout=patience, mode=0o600)
