"""The facade, which answers each tool. The MCP server and the CLI are both thin layers over it."""

import os
import weakref
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from typing import Self

from erstwhile.app.api import TOOL_NAMES, Arguments, MemoryAPI
from erstwhile.app.session import Session
from erstwhile.app.tools import HANDLERS
from erstwhile.model.errors import ErstwhileError, Refused
from erstwhile.model.records import OFFERED, Author
from erstwhile.model.replies import Reply, ReplyRecord, headline
from erstwhile.model.traces import recording
from erstwhile.recall.traces import Call
from erstwhile.store.storage import storage_of
from erstwhile.system import audit
from erstwhile.system.settings import load_settings
from erstwhile.system.settings.remote import require_local


class Memory(MemoryAPI):
    """An agent's memory. Methods take the arguments of the tool of the same name, and return its reply.

    Whatever is not given here comes from the environment, then from `config.toml`. Safe to share between threads.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        actor: str | None = None,
        mode: str | None = None,
        space: str | Sequence[str] | None = None,
        project: str | None = None,
        vault: str | os.PathLike[str] | None = None,
    ) -> None:
        settings = load_settings(home, actor=actor, mode=mode, space=space, vault=vault)
        require_local(settings, "`Memory`")
        author = Author(settings.actor or "python", "python", "agent")
        self._attach(Session(settings, author, project=project, background=True))

    @classmethod
    def from_session(cls, session: Session) -> Self:
        memory = cls.__new__(cls)
        memory._attach(session)
        return memory

    def _attach(self, session: Session) -> None:
        self.session = session
        self._close = weakref.finalize(self, session.close)

    def call(self, tool: str, arguments: Arguments, *, offered: Collection[str] = TOOL_NAMES) -> Reply:
        """Every call comes through here, to be audited and traced."""
        session = self.session
        name = tool if tool in TOOL_NAMES else "unknown"  # anything else is the caller's text, which no log may hold
        with audit.call(session.settings, session.author, name, arguments):
            routed = copy(self)  # other threads' calls may go to other spaces
            routed.session = session.for_call(tool, arguments)
            return routed._answer(tool, name, arguments, offered)

    def _answer(self, tool: str, name: str, arguments: Arguments, offered: Collection[str]) -> Reply:
        with self._tracing(name, arguments) as call:
            if tool not in offered:
                why = " in this mode" * (tool in OFFERED["direct"])
                raise Refused(f'There is no tool "{headline(tool)}"{why}. The tools are {", ".join(offered)}.')
            result = HANDLERS[tool](self.session, arguments)
            reply = result.as_reply() if isinstance(result, ReplyRecord) else result
            if tool in ("remember", "ingest", "revise") and self.session.route:
                reply = {"space": self.session.route} | reply
            call.reply = reply
            audit.note(reply)
            return reply

    @contextmanager
    def _tracing(self, tool: str, arguments: Arguments) -> Iterator[Call]:
        """The owner's own calls leave no trace."""
        session = self.session
        call = Call(session.settings.traces, session.author, tool, arguments)
        call.is_traced &= session.author.authority == "agent" and session.author.channel != "dashboard"
        try:
            with call.running():
                yield call
        finally:
            if call.is_traced:
                with suppress(ErstwhileError):
                    self._leave_trace(call)

    def _leave_trace(self, call: Call) -> None:
        session = self.session
        if not call.pipeline.visits:  # it was refused before it read anything
            name = session.granted(str(call.arguments.get("space") or ""))
            if name in storage_of(session.settings).names():
                with recording(call.pipeline), session.space(name).view():
                    pass
        for name, pending in call.pending().items():
            if name in session.grants:
                session.usage.traced(session.space(name), pending)

    def close(self) -> None:
        """Finish what runs in the background, and let go of the store. A `with` block does this."""
        self._close()
