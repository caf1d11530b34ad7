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
from erstwhile.system.logs import without_message
from erstwhile.system.settings import Settings, user_name

_TICK = 0.25  # seconds
_LONGEST_DELAY = 0.75  # for a burst of changes to end
_ROUND = 60  # periods begin and end with no change, and network disks send no events
_RETRY = 5
_LULL, _CHEAP, _SHARE_OF_TIME = 1.0, 0.05, 0.02
_POLLED_FILES = 300  # up to here, looking costs less than loading a library to be told
_CLOSING_PATIENCE = 5

# A process may have a vault open several times over. One of them watches, and the others stand by.
_turns: dict[tuple[Path, Path, str], threading.Lock] = {}

logger = logging.getLogger(__name__)


def pulse(space: Space) -> tuple[int, int]:
    """Moves whenever any process changes what the vault should show."""
    with space.view() as view:
        return view.position, sum(view.tables.proposals.count_waiting(view.now).values())


def _is_ours(settings: Settings, space: Space) -> bool:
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
        """What there is no time for waits for the next sync."""
        settings, space = self._settings, self._space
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
    """Whether it took place. The log gets no names or texts: they may be erased later."""
    try:
        from erstwhile.files.vault.sync import sync

        owner = Author(user_name(), "", "owner")
        reply = sync(space, settings, owner, wait=wait, with_notes=notes, with_pages=pages, is_stopping=is_stopping)
    except ErstwhileError as error:
        logger.info("vault sync put off: %s", type(error).__name__)
        return False
    except Exception as error:  # noqa: BLE001 - the ledger has the write, so the vault must not fail it
        logger.warning("vault sync failed: %s", without_message(error))
        return False
    if "problems" in reply or "warning" in reply:
        logger.info("the vault needs a look: `erstwhile sync` says why")
    return True


class _Pacing:
    """Rendering a large page slows the calls beside it. While changes keep coming, it gets little of the time."""

    def __init__(self) -> None:
        self.is_behind = False
        self._moved = self._rested = 0.0

    def note(self, now: float, *, has_moved: bool) -> None:
        if has_moved:
            self.is_behind, self._moved = True, now

    def may_write(self, now: float) -> bool:
        return now >= self._rested or now - self._moved >= _LULL

    def written(self, cost: float) -> None:
        self.is_behind = False
        self._rested = time.monotonic() + min(max(cost - _CHEAP, 0) / _SHARE_OF_TIME, _ROUND)


class Watcher:
    def __init__(self, settings: Settings, space: Callable[[], Space]) -> None:
        self._settings = settings
        self._space = space
        self._name = next(iter(settings.grants))
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="vault", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        if self._thread is not threading.current_thread():  # the collector may close a session from any thread
            self._thread.join()

    def _work(self) -> None:
        turn = _turns.setdefault((self._settings.home, self._settings.vault_folder, self._name), threading.Lock())
        while not self._stopping.wait(_TICK):
            if not turn.acquire(blocking=False):
                continue
            try:
                if ownership.may_serve(self._settings, self._name) and _is_ours(self._settings, self._space()):
                    self._watch(self._space())
                else:
                    self._stopping.wait(_RETRY)
            except (ErstwhileError, OSError) as error:
                logger.info("vault watch put off: %s", type(error).__name__)
                self._stopping.wait(_RETRY)
            finally:
                turn.release()

    def _watch(self, space: Space) -> None:
        seen, synced = None, time.monotonic()
        noticed: float | None = synced - _LONGEST_DELAY
        on_disk, pages = True, _Pacing()
        with closing(self._ticks()) as ticks:
            for touched in ticks:
                now, latest = time.monotonic(), pulse(space)
                is_astir = touched or latest != seen
                pages.note(now, has_moved=latest != seen)
                seen, on_disk = latest, on_disk or touched or now - synced > _ROUND
                if noticed is None and (on_disk or pages.is_behind):
                    noticed = now
                may_write = pages.may_write(now)
                if noticed is None or (is_astir and now - noticed < _LONGEST_DELAY) or not (on_disk or may_write):
                    continue
                started = time.thread_time()
                if _sync(space, self._settings, self._stopping.is_set, wait=_TICK, notes=on_disk, pages=may_write):
                    if may_write and pages.is_behind:
                        pages.written(time.thread_time() - started)
                    synced = time.monotonic() if on_disk else synced
                    noticed, on_disk = None, False
                elif _is_ours(self._settings, space):
                    self._stopping.wait(_LONGEST_DELAY)
                else:
                    return

    def _ticks(self) -> Generator[bool, None, None]:
        """Says at each tick whether files changed since the one before. It starts to look before it first yields."""
        files, before = Files(self._settings.vault_folder), None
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

    def _events(self, root: Path) -> Generator[bool, None, None]:
        """Ends when the folder is replaced, since a watch stays with the old one."""
        from watchfiles import watch

        logging.getLogger("watchfiles").setLevel(logging.WARNING)  # or it would log file names
        inode, real, is_first = root.stat().st_ino, root.resolve(), True

        def matters(_: object, path: str) -> bool:
            return "/." not in "/" + Path(path).as_posix().removeprefix(real.as_posix()).lstrip("/")

        for changes in watch(
            real,
            watch_filter=matters,
            debounce=int(_TICK * 1000),
            rust_timeout=int(_TICK * 1000),
            yield_on_timeout=True,
            stop_event=self._stopping,
            ignore_permission_denied=True,
        ):
            yield is_first or bool(changes)
            is_first = False
            if root.stat().st_ino != inode:
                return
