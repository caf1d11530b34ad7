"""One author's reach into a process's spaces: which of them, in which mode, and from which project."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

from erstwhile.app.runtime import Runtime
from erstwhile.app.tools import EVERY_TOOL, Tool
from erstwhile.model.errors import Refused
from erstwhile.model.records import Author
from erstwhile.model.replies import headline
from erstwhile.model.requests.types import read_date
from erstwhile.model.requests.writes import Decision, Write
from erstwhile.recall.caller_code import PATIENCE_SECONDS, SEARCH_PATIENCE_SECONDS, CallerCode, CodeReader
from erstwhile.recall.projects import known_as, other_name, project_of
from erstwhile.recall.projects.routes import IGNORE, Workplace, require_granted, route_of_write, routed_grants
from erstwhile.recall.space import Space
from erstwhile.recall.usage import UsageRecorder
from erstwhile.system.settings import Settings
from erstwhile.writing.commit import ChangeContext
from erstwhile.writing.projects import link_names


class Session:
    """One author's rights and workplace. Handlers get their spaces from it, and so can reach no others."""

    def __init__(
        self,
        settings: Settings,
        author: Author,
        *,
        project: str | None,
        background: bool = True,
        runtime: Runtime | None = None,
        trusts: bool = False,
        remote: str = "",
        checkout: CodeReader | None = None,
        own_runtime: Runtime | None = None,
    ) -> None:
        """Open a session. Those that are given one `runtime` share its spaces and its model, and leave it open.

        With `trusts`, the owner answers for the documents that it brings in. `remote` is another name of the
        project, which a caller from elsewhere knows, and `checkout` answers for such a caller's code. An `own_runtime`
        is one that was opened ahead of the session, which takes it over.
        """
        self.settings = settings
        self.author = author
        self.grants = settings.grants
        # A shared runtime serves callers who work elsewhere, so its own folders say nothing of their project.
        self.workplace = Workplace(named=project or "") if runtime else Workplace.here(project)
        self._remote = remote
        self.route = ""  # set for the length of one call
        self._project = ""  # likewise
        self.is_repeat = False  # its call was just made already, and this answer replaces that one
        self._links_project = runtime is not None  # an owner's command that is no tool adds nothing to a space
        self._trusts = trusts
        self._checkout = checkout
        self.checkout_of: Callable[[str], CodeReader | None] | None = None  # by project, for the dashboard
        self._is_long_lived = background
        self._owns_runtime = runtime is None
        self.runtime = runtime or own_runtime or Runtime(settings, background=background)
        self.embeddings = self.runtime.embeddings

    @property
    def project(self) -> str:
        return self._project or self.workplace.project(self.settings)

    @property
    def enclosing(self) -> list[str]:
        """The other projects whose memory applies where the author works."""
        return self.workplace.enclosing(self.settings)

    @property
    def usage(self) -> UsageRecorder:
        """The recorder of what calls leave behind. From an ignored folder, they leave nothing."""
        if self.route == IGNORE:
            return UsageRecorder(self.runtime.usage_writer, ())
        is_owner = self.author.authority == "owner"
        writable = {name for name, mode in self.grants.items() if is_owner or mode != "read-only"}
        return UsageRecorder(self.runtime.usage_writer, writable, self.is_repeat)

    def code(self, valid_at: str = "", *, waits: bool = True) -> CallerCode | None:
        """Return the author's checkout for one call, or None where there is none to check against.

        A command waits for every check. A server waits a few seconds, or without `waits` only a moment.
        """
        if self.route == IGNORE:
            return None
        patience = None
        if self._is_long_lived:
            patience = PATIENCE_SECONDS if waits else SEARCH_PATIENCE_SECONDS
        moment = read_date(valid_at) if valid_at else None
        if self.checkout_of and self.settings.check_code:
            own = partial(self.checkout_of, self.project)
            return CallerCode(own, lambda: [self.project], patience=patience, moment=moment, others=self.checkout_of)
        if self._checkout and self.settings.check_code:
            names = [self.project, self._remote] if self._remote else [self.project]
            return CallerCode(lambda: self._checkout, lambda: names, patience=patience, moment=moment)
        folder = self.workplace.folder
        # A project that was only named may be another repository's, so the folder answers for its own alone.
        project = project_of(self.settings, folder) if self.workplace.named else self.project
        return CallerCode.in_folder(self.settings, folder, project, patience=patience, moment=moment)

    def for_call(self, tool: Tool | None, arguments: Mapping[str, Any]) -> Self:
        """Return this session as the routes bind one call of a tool. The dashboard acts on the space that it shows."""
        if self.author.channel == "dashboard":
            return self
        write = tool.routed_request if tool else None
        bound = copy(self)
        bound.route = self.workplace.route(self.settings)
        if write:
            bound.route = route_of_write(self.settings, bound.route, write, arguments)
        bound.grants = routed_grants(self.settings, bound.route)
        if write:
            require_granted(bound.route, bound.grants)
        bound._links_project = bound.route != IGNORE
        if self.settings.home.is_dir():  # otherwise it is asked for again, once the home can note the folder
            bound._project = self.project
        return bound

    def _link_project(self, space: Space) -> None:
        """Let the space know the project's other name, so that clones on other machines find the same memory."""
        if self.author.authority != "owner" and self.grants[space.name] != "direct":
            return
        project = self.project
        if self._owns_runtime:
            link_names(space, project, other_name(self.settings, project))
        elif self._remote:
            link_names(space, project, self._remote)
        else:
            link_names(space, known_as(self.settings, project), project, if_used=True)

    def granted(self, name: str = "") -> str:
        """Return the name of a space, or refuse it if it was not granted. The first space is the default."""
        name = name.lower() or next(iter(self.grants))
        if name not in self.grants:
            raise Refused(f'The space "{headline(name)}" was not granted here. Use {", ".join(self.grants)}.')
        return name

    def space(self, name: str = "") -> Space:
        """Return a granted space, opened."""
        space = self.runtime.space(self.granted(name))
        if self._links_project:
            self._link_project(space)
        return space

    def change_context(self, verb: str, request: Write | None = None) -> ChangeContext:
        """Return who makes a change, where and in which mode, and why if the request says so."""
        mode = self.grants[self.granted(request.space if request else "")]
        context = ChangeContext(self.author, verb, self.project, mode=mode, trusts=self._trusts)
        if not isinstance(request, Decision):
            return context
        return replace(context, reason=request.reason, certainty=request.certainty, model=request.model)

    def for_writing(self, tool: str, request: Write) -> Space:
        """Return the space that a request writes to, or refuse if its mode doesn't offer the tool to an agent."""
        name = self.granted(request.space)
        mode = self.grants[name]
        modes = EVERY_TOOL[tool].modes
        if self.author.authority == "agent" and mode not in modes:
            others = [other for other, its_mode in self.grants.items() if its_mode in modes]
            fix = f"Name the `space` {' or '.join(others)}." if others else "Only the owner can change that."
            raise Refused(f"The space {name} is in {mode} mode, which has no `{tool}`. Nothing was changed. {fix}")
        return self.space(name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._owns_runtime:
            self.runtime.close()
