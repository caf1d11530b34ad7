"""Keeps the vault in step while a server runs, from a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from pathlib import Path

from erstwhile.files.vault import ownership
from erstwhile.files.vault.disk import Files
from erstwhile.model.errors import ErstwhileError
from erstwhile.model.records import Author
from erstwhile.recall.space import Space
from erstwhile.store.vault import VaultFiles
from erstwhile.system.background import CALLS, Worker, log_failure
from erstwhile.system.settings import Settings, user_name

_TICK = 0.25  # seconds
_LONGEST_DELAY = 0.75  # for a burst of changes to end
_ROUND = 60  # periods begin and end with no change, and network disks send no events
_RETRY = 5
_GIVES_WAY = 5  # to calls that never pause, before it looks at the files or the space
_LULL = 1.0  # without a change, after which pages are written however costly they are
_CHEAP = 0.05  # a writing of pages that needs no rest after it
_SHARE_OF_TIME = 0.02  # that costlier ones may take
_POLLED_FILES = 300  # up to here, looking costs less than loading a library to be told
_CLOSING_PATIENCE = 5

# A process may have a vault open several times over. One of them watches, and the others stand by.
_turns: dict[tuple[Path, Path, str], threading.Lock] = {}

logger = logging.getLogger(__name__)


def pulse(space: Space) -> tuple[int, int]:
    """Return a pair of numbers that moves whenever any process changes what the vault should show."""
    with space.view() as view:
        return view.position, sum(view.tables.proposals.count_waiting(view.now).values())


def _is_ours(settings: Settings, space: Space) -> bool:
    """Tell whether this home keeps the space's vault, and not another that shares the database."""
    with space.database.reading() as connection:
        return not ownership.is_kept_elsewhere(settings, VaultFiles(connection))


class VaultWatcher:
    """The vault's share in a session: it is watched meanwhile, if there is a background, and written at the end."""

    def __init__(self, settings: Settings, space: Space, *, background: bool) -> None:
        self._settings = settings
        self._space = space
        self._pulse = pulse(space)
        self._watcher = Watcher(settings, lambda: space) if background else None

    def close(self) -> None:
        """Stop watching, and write the pages that are behind. What there is no time for waits for the next sync."""
        settings = self._settings
        space = self._space
        if self._watcher:
            self._watcher.close()
        with suppress(ErstwhileError):  # the space may have been deleted
            is_behind = settings.vault.folder and pulse(space) != self._pulse
            if is_behind and ownership.may_serve(settings, space.name) and _is_ours(settings, space):
                deadline = time.monotonic() + _CLOSING_PATIENCE
                _sync(
                    space,
                    settings,
                    lambda: time.monotonic() > deadline,
                    wait=_CLOSING_PATIENCE,
                    notes=False,
                    pages=True,
                )


def _sync(
    space: Space, settings: Settings, is_stopping: Callable[[], bool], *, wait: float, notes: bool, pages: bool
) -> bool:
    """Sync the vault, and tell whether that took place. The log gets no names or texts: they may be erased later."""
    try:
        from erstwhile.files.vault.sync import sync

        owner = Author(user_name(), "", "owner")
        reply = sync(space, settings, owner, wait=wait, with_notes=notes, with_pages=pages, is_stopping=is_stopping)
    except Exception as error:  # noqa: BLE001 - the ledger has the write, so the vault must not fail it
        log_failure("vault sync", error)
        return False
    if "problems" in reply or "warning" in reply:
        logger.info("the vault needs a look: `erstwhile sync` says why")
    return True


class _Pacing:
    """Decides when pages may be written. A large one slows the calls beside it, so it waits while changes come."""

    def __init__(self) -> None:
        self.is_behind = False
        self._moved_at = 0.0
        self._rested_at = 0.0

    def note(self, now: float, *, has_moved: bool) -> None:
        if has_moved:
            self.is_behind = True
            self._moved_at = now

    def may_write(self, now: float) -> bool:
        return now >= self._rested_at or now - self._moved_at >= _LULL

    def written(self, cost: float) -> None:
        self.is_behind = False
        rest = max(cost - _CHEAP, 0) / _SHARE_OF_TIME
        self._rested_at = time.monotonic() + min(rest, _ROUND)


class Watcher:
    """Syncs the vault whenever its files or its space change, until it is closed."""

    def __init__(self, settings: Settings, space: Callable[[], Space]) -> None:
        self._settings = settings
        self._space = space
        self._name = next(iter(settings.grants))
        self._worker = Worker("vault watch", self._take_turn, every=0, delay=_TICK)
        self._stopping = self._worker.closing
        self._worker.wake()

    def close(self) -> None:
        self._worker.close()

    def _take_turn(self) -> None:
        """Watch the vault, unless another watcher of this process does, or it is not ours to keep."""
        turn = _turns.setdefault((self._settings.home, self._settings.vault_folder, self._name), threading.Lock())
        if not turn.acquire(blocking=False):
            return
        try:
            if ownership.may_serve(self._settings, self._name) and _is_ours(self._settings, self._space()):
                self._watch(self._space())
            else:
                self._stopping.wait(_RETRY)
        except Exception as error:  # noqa: BLE001 - whatever it was, the next try must not come at once
            log_failure("vault watch", error)
            self._stopping.wait(_RETRY)
        finally:
            turn.release()

    def _watch(self, space: Space) -> None:
        """Sync after each burst of changes, until the watcher is closed or another home takes the vault over."""
        last_pulse = None
        notes_read_at = time.monotonic()
        noticed_at: float | None = notes_read_at - _LONGEST_DELAY  # when a sync first became due
        notes_are_due = True
        pages = _Pacing()
        with closing(self._ticks()) as ticks:
            for files_changed in ticks:
                now = time.monotonic()
                new_pulse = pulse(space)
                space_changed = new_pulse != last_pulse
                last_pulse = new_pulse
                pages.note(now, has_moved=space_changed)
                if files_changed or now - notes_read_at > _ROUND:
                    notes_are_due = True
                if noticed_at is None and (notes_are_due or pages.is_behind):
                    noticed_at = now
                if noticed_at is None:
                    continue
                is_in_burst = (files_changed or space_changed) and now - noticed_at < _LONGEST_DELAY
                if is_in_burst or not (notes_are_due or pages.may_write(now)):
                    continue
                if self._sync_paced(space, pages, now, notes=notes_are_due):
                    if notes_are_due:
                        notes_read_at = time.monotonic()
                    noticed_at = None
                    notes_are_due = False
                elif _is_ours(self._settings, space):
                    self._stopping.wait(_LONGEST_DELAY)
                else:
                    return

    def _sync_paced(self, space: Space, pages: _Pacing, now: float, *, notes: bool) -> bool:
        """Sync, with the pages if their pacing allows it, and tell whether that took place."""
        may_write = pages.may_write(now)
        started = time.thread_time()
        is_synced = _sync(space, self._settings, self._stopping.is_set, wait=_TICK, notes=notes, pages=may_write)
        if is_synced and may_write and pages.is_behind:
            pages.written(time.thread_time() - started)
        return is_synced

    def _ticks(self) -> Generator[bool, None, None]:
        """Yield at each tick whether files changed since the one before. It starts to look before it first yields."""
        files = Files(self._settings.vault_folder)
        before = None
        while not self._stopping.is_set():
            start = time.monotonic()
            stamps = dict(files.walk(on_error=lambda *_: None))
            if len(stamps) > _POLLED_FILES:
                with suppress(OSError, RuntimeError):  # the system is out of watches, or the folder went away
                    yield from self._events(files.root)
            cost = min(time.monotonic() - start, 1)
            yield stamps != before
            before = stamps
            self._stopping.wait(max(_TICK, 10 * cost))
            CALLS.wait_for_lull(self._stopping, _GIVES_WAY)

    def _events(self, root: Path) -> Generator[bool, None, None]:
        """Yield ticks from the system's events, until the folder is replaced: a watch stays with the old one."""
        from watchfiles import watch

        logging.getLogger("watchfiles").setLevel(logging.WARNING)  # or it would log file names
        inode = root.stat().st_ino
        real = root.resolve()
        is_first = True

        def is_visible(_: object, path: str) -> bool:
            inside = Path(path).as_posix().removeprefix(real.as_posix())
            return not any(name.startswith(".") for name in inside.split("/"))

        for changes in watch(
            real,
            watch_filter=is_visible,
            debounce=int(_TICK * 1000),
            rust_timeout=int(_TICK * 1000),
            yield_on_timeout=True,
            stop_event=self._stopping,
            ignore_permission_denied=True,
        ):
            CALLS.wait_for_lull(self._stopping, _GIVES_WAY)
            yield is_first or bool(changes)
            is_first = False
            if root.stat().st_ino != inode:
                return
