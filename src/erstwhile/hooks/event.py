"""What Claude Code tells a hook."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

from erstwhile.projects import current_project, project_of
from erstwhile.routes import destination
from erstwhile.settings import Settings


@dataclass(frozen=True, slots=True)
class Event:
    session_id: str
    transcript_path: str
    cwd: str
    source: str
    prompt: str

    @classmethod
    def of(cls, given: Mapping[str, object]) -> Self:
        values = (given.get(field.name) for field in fields(cls))
        return cls(*(value.encode(errors="replace").decode() if isinstance(value, str) else "" for value in values))

    @property
    def project(self) -> str:
        return project_of(self.cwd) if self.cwd else current_project()

    def space(self, settings: Settings) -> str:
        """Where to recall from: the space that this folder is routed to, if agents are granted it."""
        routed = destination(settings, self.cwd, project=self.project)
        return routed if routed in settings.grants else next(iter(settings.grants))
