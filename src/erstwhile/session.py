"""One author's reach into a process's spaces: which of them, in which mode, and from which project."""

from dataclasses import replace
from typing import Self

from erstwhile.host import Host
from erstwhile.model.changes import OFFERED, Author
from erstwhile.model.errors import Refused
from erstwhile.model.records import GLOBAL
from erstwhile.model.replies import headline
from erstwhile.model.writes import Decision, Write
from erstwhile.projects import local_project
from erstwhile.recall.space import Space
from erstwhile.settings import Settings
from erstwhile.writing.commit import Intent


class Session:
    def __init__(
        self,
        settings: Settings,
        author: Author,
        *,
        project: str | None,
        background: bool = True,
        host: Host | None = None,
        trusts: bool = False,
    ) -> None:
        """Sessions that are given one `host` share its spaces and its model, and leave it open.

        With `trusts`, the owner answers for the documents that it brings in.
        """
        self.settings = settings
        self.author = author
        self.grants = settings.grants
        # A shared host serves callers who work elsewhere, so its own folders say nothing of their project.
        self.project = (project or GLOBAL) if host else local_project(settings, project)
        self._trusts = trusts
        self._owns_host = host is None
        self.host = host or Host(settings, background=background)
        self.meaning = self.host.meaning

    def granted(self, name: str = "") -> str:
        """The first space is the default."""
        name = name.lower() or next(iter(self.grants))
        if name not in self.grants:
            raise Refused(f'The space "{headline(name)}" was not granted here. Use {", ".join(self.grants)}.')
        return name

    def space(self, name: str = "") -> Space:
        return self.host.space(self.granted(name))

    def intent(self, verb: str, request: Write | None = None) -> Intent:
        mode = self.grants[self.granted(request.space if request else "")]
        intent = Intent(self.author, verb, self.project, mode=mode, trusts=self._trusts)
        if not isinstance(request, Decision):
            return intent
        return replace(intent, reason=request.reason, certainty=request.certainty, model=request.model)

    def for_writing(self, tool: str, request: Write) -> Space:
        name = self.granted(request.space)
        if self.author.authority == "agent" and tool not in OFFERED[mode := self.grants[name]]:
            others = [other for other, its_mode in self.grants.items() if tool in OFFERED[its_mode]]
            fix = f"Name the `space` {' or '.join(others)}." if others else "Only the owner can change that."
            raise Refused(f"The space {name} is in {mode} mode, which has no `{tool}`. Nothing was changed. {fix}")
        return self.space(name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._owns_host:
            self.host.close()
