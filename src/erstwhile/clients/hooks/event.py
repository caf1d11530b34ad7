"""What a client tells a hook. Cursor and VS Code run Claude Code's hooks too, each with input of its own."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from erstwhile.model.records import PERSONAL
from erstwhile.model.secrets import scrub
from erstwhile.recall.projects import project_of
from erstwhile.recall.projects.routes import IGNORE, Workplace, routed_grants
from erstwhile.system.settings import Settings

PROMPT_CHARS = 1_000  # how much of a prompt is matched

# Far more, so that a secret which begins in the matched part is still seen whole.
_READ_CHARS = 100_000
_ANSWER_CHARS = 500
_MAX_ROOTS = 100
_SLASH_BEFORE_DRIVE = re.compile(r"\A/(?=[A-Za-z]:)")  # as Cursor writes a root on Windows


@dataclass(frozen=True, slots=True)
class Event:
    """The input of one run of a hook."""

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
        """Return the event for a client's JSON input."""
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
        """Return the space to recall from: the one that this folder is routed to, if agents are granted it."""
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
    """Return where the routes send these folders. With no folder, any might apply, so nothing is recalled or sent."""
    if settings.routes and not folders:
        return IGNORE
    return Workplace(tuple(folders)).route(settings)


def _text(given: Mapping[str, object], name: str) -> str:
    value = given.get(name)
    return _legible(value) if isinstance(value, str) else ""


def _legible(text: str) -> str:
    return text[:_READ_CHARS].replace("\0", " ").encode(errors="replace").decode()
