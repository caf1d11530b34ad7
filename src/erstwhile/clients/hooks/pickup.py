"""Pick-up: a running server captures the new turns of clients whose hooks can't, if the person agreed at `setup`."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from erstwhile.model.records import Author
from erstwhile.system import disk
from erstwhile.system.background import Worker
from erstwhile.system.settings import Settings, load_settings, read_toml
from erstwhile.system.settings.remote import link_of
from erstwhile.system.settings.sections import joined

_AUTHOR = Author("", "hook", "import")
_ROUND_SECONDS = 30
_FIRST_SECONDS = 5  # the handshake and the model come first
_QUIET_SECONDS = 20  # a transcript that has changed since is taken to be in the middle of a turn
_RETRY_SECONDS = 600
_OLDEST_SECONDS = 28 * 86_400  # less than the backlog's notes are kept, or old sessions would be read again
_CLOSING_SECONDS = 2


class Agreement(BaseModel):
    """What the person agreed to."""

    space: str | None = None  # if `setup` was given one. The space of the server that picks up never counts.
    since: dict[str, float] = {}  # by client. Sessions that ended before then are left alone.


def agreement(settings: Settings) -> Agreement:
    """Return what was agreed, which is nothing if the file is missing or damaged."""
    try:
        return Agreement.model_validate_json(_file(settings).read_bytes())
    except (OSError, ValueError):
        return Agreement()


def agree(settings: Settings, clients: Sequence[str]) -> None:
    """Have the turns of these clients picked up from now on, and those of no others."""
    if not clients:
        _file(settings).unlink(missing_ok=True)
        return
    before = agreement(settings).since
    since = {client: before.get(client, time.time()) for client in clients}
    is_chosen = "space" in settings.model_fields_set and settings.space != _configured_space(settings)
    space = settings.space if is_chosen else None
    disk.replace_file(_file(settings), Agreement(space=space, since=since).model_dump_json().encode())


@contextmanager
def picking_up(settings: Settings) -> Iterator[None]:
    """Pick up new turns in the background while the block runs."""
    worker = Worker("pick-up", PickUp(settings).take_turn, every=_ROUND_SECONDS, delay=_FIRST_SECONDS)
    worker.wake()
    try:
        yield
    finally:
        worker.close(_CLOSING_SECONDS)


class PickUp:
    """One server's share in the pick-up."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._failed_at: dict[str, float] = {}

    def take_turn(self) -> None:
        """Run a round, unless nothing was agreed, or another server is running one or has just done so."""
        agreed = agreement(self._settings)
        if not agreed.since:
            return
        from filelock import FileLock, Timeout

        stamp = self._settings.home / "hooks" / "last-pick-up"
        with suppress(Timeout), FileLock(self._settings.home / "pick-up.lock", blocking=False, mode=0o600):
            if stamp.exists() and abs(time.time() - stamp.stat().st_mtime) < _ROUND_SECONDS:
                return
            disk.make_file(stamp)
            stamp.touch()
            self._round(agreed)

    def _round(self, agreed: Agreement) -> None:
        from erstwhile.clients.hooks.backlog import PICKED_UP, Backlog
        from erstwhile.clients.hooks.capture import Capture
        from erstwhile.clients.hooks.event import Event

        settings = self._settings_for(agreed)
        link = link_of(settings)
        capture = Capture(settings, link, _AUTHOR, "pick-up", PICKED_UP)
        watched = Backlog(settings, link)
        for path in _finished(agreed):
            event = Event(session_id=str(path), transcript_path=str(path))
            has_just_failed = time.time() - self._failed_at.get(str(path), 0) < _RETRY_SECONDS
            # A session that hooks have seen is theirs: they know its space and all its folders.
            if has_just_failed or watched.lists(event) or not capture.backlog.is_behind(event):
                continue
            if not capture.tries(event):
                self._failed_at[str(path)] = time.time()
        if link:
            from erstwhile.clients.hooks import remote

            remote.send(settings, link)

    def _settings_for(self, agreed: Agreement) -> Settings:
        """Return today's settings, so that a new route counts at once, and without this server's own space."""
        space = agreed.space or _configured_space(self._settings)
        settings = load_settings(self._settings.home, space=space)
        if space:
            return settings
        return Settings.model_validate(settings.model_dump(exclude_unset=True, exclude={"space"}))


def _finished(agreed: Agreement) -> Iterator[Path]:
    """Yield the transcripts that were written to since the agreement, and are quiet now."""
    from erstwhile.files.readers.chats import histories

    now = time.time()
    for client, since in agreed.since.items():
        for path in histories.transcripts(client):
            with suppress(OSError):
                if max(since, now - _OLDEST_SECONDS) <= histories.modified_at(path) <= now - _QUIET_SECONDS:
                    yield path


def _configured_space(settings: Settings) -> str | None:
    config = settings.home / "config.toml"
    space = read_toml(config).get("space") if config.exists() else None
    return str(joined(space)) if space else None


def _file(settings: Settings) -> Path:
    return settings.home / "pick-up.json"
