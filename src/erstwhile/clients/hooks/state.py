"""What hooks note between runs, under `hooks/` in the home: ids, paths and times, and never remembered text."""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from erstwhile.model.identity import digest
from erstwhile.system import clock, disk
from erstwhile.system.settings import Settings

_DAY = 86_400
_KEPT_SECONDS = 30 * _DAY
_TURN_SECONDS = 2
_FAILING = 2  # one unfinished capture may be another session's, still running


class State:
    """The notes of one session. Losing them does no harm, so no failure to read or write them is raised."""

    def __init__(self, settings: Settings, session: str, agent: str = "") -> None:
        """A sub-agent has a conversation of its own, and so its own notes of what it was told."""
        self._folder = settings.home / "hooks"
        listener = digest(session, agent) if agent else digest(session)
        self._told = self._folder / "told" / listener
        self._met = self._folder / "met" / listener
        self._since = self._folder / "since" / listener
        self._lock = self._folder / "locks" / listener
        self._queued = self._folder / "queued" / digest(session)
        self._captures = self._folder / "unfinished-captures"

    def told(self) -> set[str]:
        """Return the ids of what this session has been told."""
        return set(_lines(self._told))

    def note_told(self, ids: list[str]) -> None:
        _append(self._told, ids)

    def met(self) -> set[str]:
        """Return hashes of the files and errors that have been looked up for this session."""
        return set(_lines(self._met))

    def note_met(self, keys: list[str]) -> None:
        _append(self._met, keys)

    def since(self) -> int:
        """Return when this session began or was last compacted, or 0 if no hook saw that."""
        return max((int(line) for line in _lines(self._since) if line.isdigit()), default=0)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep this session's other hooks waiting, so that calls made side by side aren't all told the same."""
        from filelock import FileLock

        with ExitStack() as held:
            with suppress(OSError):  # a timeout is one too
                disk.make_folder(self._lock.parent)
                held.enter_context(FileLock(self._lock, timeout=_TURN_SECONDS, mode=0o600))
            yield

    def forget_told(self) -> None:
        """Forget what this session was told, and remove the notes of sessions long over."""
        _append(self._since, [str(clock.now())])
        with suppress(OSError):
            self._told.unlink(missing_ok=True)
            self._met.unlink(missing_ok=True)
            for old in self._folder.glob("*/*"):
                if _age(old) > _KEPT_SECONDS:
                    old.unlink()

    def queued(self) -> set[str]:
        """Return hashes of what this session has put into the outbox. Without them, it is only sent again."""
        return set(_lines(self._queued))

    def note_queued(self, keys: list[str]) -> None:
        _append(self._queued, keys)

    def take_review_turn(self, space: str) -> bool:
        """Tell whether it is time to mention what waits for review, which is at most once a day."""
        path = self._folder / f"review-{space}"
        with suppress(OSError):
            if not path.exists() or _age(path) >= _DAY:
                disk.make_file(path)
                path.touch()
                return True
        return False

    def begin_capture(self) -> None:
        """Note a capture as unfinished. That is done beforehand, since one that runs out of time can note nothing."""
        if not self.is_capture_failing():
            _append(self._captures, [str(int(time.time()))])

    def end_capture(self) -> None:
        with suppress(OSError):
            self._captures.unlink()

    def is_capture_failing(self) -> bool:
        return len(_lines(self._captures)) >= _FAILING


def _append(path: Path, lines: list[str]) -> None:
    if lines:
        with suppress(OSError):
            disk.append_line(path, "\n".join(lines))


def _lines(path: Path) -> list[str]:
    """Return a file's lines, without what a crash or a full disk has left there."""
    try:
        return re.findall(r"(?m)^[0-9a-z]{1,64}$", path.read_text(encoding="ascii", errors="replace"))
    except OSError:
        return []


def _age(path: Path) -> float:
    return abs(time.time() - path.stat().st_mtime)
