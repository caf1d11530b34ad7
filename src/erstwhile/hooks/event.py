"""What Claude Code tells a hook."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from erstwhile.model.records import GLOBAL
from erstwhile.projects import current_project, project_of
from erstwhile.routes import destination
from erstwhile.settings import Settings

PROMPT_CHARS = 1_000  # what is matched of one

# Far more, so that a secret which begins in the matched part is still seen whole.
_READ_CHARS = 100_000
_GIVEN = ("session_id", "transcript_path", "cwd", "source", "prompt")


@dataclass(frozen=True, slots=True)
class Event:
    session_id: str = ""
    transcript_path: str = ""
    cwd: str = ""
    source: str = ""
    prompt: str = ""
    project: str = GLOBAL
    origin: str = ""  # of the source that holds this conversation

    @classmethod
    def of(cls, settings: Settings, given: Mapping[str, object]) -> Self:
        event = cls(**{name: _legible(text) for name in _GIVEN if isinstance(text := given.get(name), str)})
        project = project_of(settings, event.cwd) if event.cwd else current_project(settings)
        return replace(event, project=project, origin=origin_of(event.session_id))

    def space(self, settings: Settings) -> str:
        """Where to recall from: the space that this folder is routed to, if agents are granted it."""
        routed = destination(settings, self.cwd, project=self.project)
        return routed if routed in settings.grants else next(iter(settings.grants))


def origin_of(session: str) -> str:
    return f"claude-code:{session}"


def _legible(text: str) -> str:
    return text[:_READ_CHARS].replace("\0", " ").encode(errors="replace").decode()
