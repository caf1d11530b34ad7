"""What a client tells a hook. Cursor and VS Code run Claude Code's hooks too, each with input of its own.

What hooks note between runs, under `hooks/` in the home: ids, paths and times, and never remembered text.

Sets remembered text apart from the conversation that it is added to.
"""

import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from erstwhile.model.identity import digest
from erstwhile.model.records import PERSONAL
from erstwhile.model.replies import REFERENCE, Reply, compact
from erstwhile.model.secrets import scrub
from erstwhile.recall.projects import project_of
from erstwhile.recall.projects.routes import IGNORE, Workplace, routed_grants
from erstwhile.system import disk
from erstwhile.system.settings import Settings

PROMPT_CHARS = 1_000  # what is matched of one

# Far more, so that a secret which begins in the matched part is still seen whole.
_READ_CHARS = 100_000
_ANSWER_CHARS = 500
_MAX_ROOTS = 100
_SLASH_BEFORE_DRIVE = re.compile(r"\A/(?=[A-Za-z]:)")  # as Cursor writes a root on Windows


@dataclass(frozen=True, slots=True)
class Event:
    session_id: str = ""
    transcript_path: str = ""
    cwd: str = ""
    source: str = ""
    prompt: str = ""  # without secrets and private text
    project: str = PERSONAL
    answer_end: str = ""  # how the answer ends that the transcript is about to hold
    routed: str = ""  # the space that a route sends the folder to, or IGNORE

    @classmethod
    def of(cls, settings: Settings, given: Mapping[str, object]) -> Self:
        folders = _folders(given)
        cwd = folders[0] if folders else ""
        session = _text(given, "session_id") or _text(given, "sessionId") or _text(given, "conversation_id")
        answer = given.get("last_assistant_message")
        return cls(
            session_id=session,
            transcript_path=_text(given, "transcript_path"),
            cwd=cwd,
            source=_text(given, "source"),
            prompt=scrub(_text(given, "prompt")).text,
            project=project_of(settings, cwd),
            answer_end=answer[-_ANSWER_CHARS:] if isinstance(answer, str) else "",
            routed=_route(settings, folders),
        )

    def space(self, settings: Settings) -> str:
        """Where to recall from: the space that this folder is routed to, if agents are granted it."""
        return next(iter(routed_grants(settings, self.routed)))


def _folders(given: Mapping[str, object]) -> list[str]:
    """Return the folders that the session works in, the main one first."""
    named = [_text(given, "cwd")]
    roots = given.get("workspace_roots")
    if isinstance(roots, list):
        named += [_SLASH_BEFORE_DRIVE.sub("", _legible(root)) for root in roots[:_MAX_ROOTS] if isinstance(root, str)]
    if not any(named):
        named = [os.environ.get("CLAUDE_PROJECT_DIR", "")]
    return [folder for folder in named if folder]


def _route(settings: Settings, folders: list[str]) -> str:
    """With no folder at all, any route might be the one, so nothing is recalled or sent."""
    if settings.routes and not folders:
        return IGNORE
    return Workplace(tuple(folders)).route(settings)


def _text(given: Mapping[str, object], name: str) -> str:
    value = given.get(name)
    return _legible(value) if isinstance(value, str) else ""


def _legible(text: str) -> str:
    return text[:_READ_CHARS].replace("\0", " ").encode(errors="replace").decode()


_DAY = 86_400
_KEPT = 30 * _DAY
_FAILING = 2  # one unfinished capture may be another session's, still running


class State:
    def __init__(self, settings: Settings, session: str) -> None:
        self._folder = settings.home / "hooks"
        self._told = self._folder / "told" / digest(session)
        self._queued = self._folder / "queued" / digest(session)
        self._captures = self._folder / "unfinished-captures"

    def told(self) -> set[str]:
        return set(_lines(self._told))

    def note_told(self, ids: list[str]) -> None:
        _append(self._told, ids)

    def forget_told(self) -> None:
        """This session's, and those of sessions long over."""
        with suppress(OSError):
            self._told.unlink(missing_ok=True)
            for old in self._folder.glob("*/*"):
                if _age(old) > _KEPT:
                    old.unlink()

    def queued(self) -> set[str]:
        """Hashes of what this session has put into the outbox. Without them, it is only sent again."""
        return set(_lines(self._queued))

    def note_queued(self, keys: list[str]) -> None:
        _append(self._queued, keys)

    def take_review_turn(self, space: str) -> bool:
        """True at most once a day."""
        path = self._folder / f"review-{space}"
        with suppress(OSError):
            if not path.exists() or _age(path) >= _DAY:
                disk.make_file(path)
                path.touch()
                return True
        return False

    def begin_capture(self) -> None:
        """Noted beforehand, since a capture that runs out of time can note nothing."""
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
    """Without what a crash or a full disk has left there."""
    try:
        return re.findall(r"(?m)^[0-9a-z]{1,64}$", path.read_text(encoding="ascii", errors="replace"))
    except OSError:
        return []


def _age(path: Path) -> float:
    return abs(time.time() - path.stat().st_mtime)


# The transcript reader leaves out whatever stands in a tag that ends in `-hook`.
_TAG = "erstwhile-hook"


def fenced(lead: str, items: list[Reply]) -> str:
    """Each item is a line of JSON, in which no tag can close."""
    lines = (compact(item).replace("</", "<\\/") for item in items)
    return "\n".join([f"<{_TAG}>", f"{lead} {REFERENCE}" if items else lead, *lines, f"</{_TAG}>"])


def failed_lately(*, capture: bool, dream: bool = False) -> str:
    failing = ["capture of conversations"] * capture + ["`dream`"] * dream
    return f"Erstwhile's {' and '.join(failing)} failed lately. `erstwhile doctor` checks the set-up." * bool(failing)
