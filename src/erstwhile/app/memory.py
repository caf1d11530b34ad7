"""A memory in this process. Every call of a tool comes through `LocalMemory`, whichever edge it came from."""

import os
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, Literal, cast

from erstwhile.app.api import MemoryAPI
from erstwhile.app.session import Session
from erstwhile.app.tools import EVERY_TOOL, TOOLS, Tool
from erstwhile.model.errors import ErstwhileError, Refused
from erstwhile.model.records import Author
from erstwhile.model.replies import Reply, ReplyRecord, headline
from erstwhile.model.requests.reads import ReadHits
from erstwhile.model.requests.validation import validate_request
from erstwhile.model.time.zones import callers_zone, current_zone, in_zone
from erstwhile.model.traces import recording, stage
from erstwhile.recall.caller_code import start_indexing
from erstwhile.recall.traces import Call
from erstwhile.store.storage import storage_of
from erstwhile.system import audit
from erstwhile.system.background import CALLS
from erstwhile.system.settings import load_settings
from erstwhile.system.settings.remote import require_local

if TYPE_CHECKING:
    from erstwhile.writing.replies import WriteReply


class LocalMemory(MemoryAPI):
    """The tools as one session may use them. The server and the CLI each make a session of their own for it."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._zone: tzinfo | None = None  # without one, the process's
        self._close_session = weakref.finalize(self, session.close)

    def call(self, tool: str, arguments: Mapping[str, Any], *, offered: Collection[str] = TOOLS) -> Reply:
        """Answer one call of a tool, and audit and trace it. A tool that is not `offered` is refused."""
        _, reply = self._run(tool, arguments, offered)
        return reply

    def write(self, tool: Literal["revise", "resolve"], **arguments: Any) -> "WriteReply":
        """Answer a call as `call` does, but return the record, for a caller in this process that acts on it."""
        result, _ = self._run(tool, arguments, TOOLS)
        return cast("WriteReply", result)

    def close(self) -> None:
        """Finish what runs in the background, and let go of the store. A `with` block does this."""
        self._close_session()

    def _run(self, tool: str, arguments: Mapping[str, Any], offered: Collection[str]) -> tuple[ReplyRecord, Reply]:
        """Return a call's result, and the JSON that is made from it."""
        logged_name = tool if tool in EVERY_TOOL else "unknown"  # no log may hold the caller's own text
        zone = callers_zone() or self._zone
        with (
            CALLS.running(),
            in_zone(zone),
            audit.call(self.session.settings, self.session.author, logged_name, arguments),
        ):
            session = self.session.for_call(EVERY_TOOL.get(tool), arguments)
            with _traced(session, logged_name, arguments) as call:
                _require_offered(tool, offered)
                result, reply = _answer(session, EVERY_TOOL[tool], arguments)
                if session.route and EVERY_TOOL[tool].names_route:
                    reply = {"space": session.route} | reply
                call.shown = [result]
                call.reply = reply
                audit.note(reply)
                return result, reply


class Memory(LocalMemory):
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
        timezone: str | None = None,
    ) -> None:
        settings = load_settings(home, actor=actor, mode=mode, space=space, vault=vault, timezone=timezone)
        require_local(settings, "`Memory`")
        author = Author(settings.actor or "python", "python", "agent")
        super().__init__(Session(settings, author, project=project, background=True))
        self._zone = current_zone()  # the process may go on to open a home with other settings
        start_indexing(settings, self.session.workplace)


def _require_offered(name: str, offered: Collection[str]) -> None:
    if name in offered:
        return
    where = " in this mode" if name in EVERY_TOOL and EVERY_TOOL[name].writes else ""
    raise Refused(f'There is no tool "{headline(name)}"{where}. The tools are {", ".join(offered)}.')


def _answer(session: Session, tool: Tool, arguments: Mapping[str, Any]) -> tuple[ReplyRecord, Reply]:
    """Validate the arguments, and return the handler's result with its JSON, in the detail that was asked for."""
    handler = tool.load_handler()
    with stage("check") if tool.traces_check else nullcontext():
        request = validate_request(tool.arguments, arguments)
    result = handler(session, request)
    detail = request.detail if isinstance(request, ReadHits) else "full"
    return result, result.as_reply(detail)


@contextmanager
def _traced(session: Session, tool: str, arguments: Mapping[str, Any]) -> Iterator[Call]:
    """Trace the block as an agent's call. The owner's own calls, and the dashboard's, leave no trace."""
    call = Call(session.settings.traces, session.author, tool, arguments)
    if session.author.authority != "agent" or session.author.channel == "dashboard":
        call.is_traced = False
    try:
        with call.running():
            yield call
    finally:
        if call.is_traced:
            with suppress(ErstwhileError):
                _leave_trace(session, call)


def _leave_trace(session: Session, call: Call) -> None:
    if not call.pipeline.visits:  # it was refused before it read anything
        name = session.granted(str(call.arguments.get("space") or ""))
        if name in storage_of(session.settings).names():
            with recording(call.pipeline), session.space(name).view():
                pass  # opening the view notes the space's position
    for name, pending in call.pending().items():
        if name in session.grants:
            session.usage.traced(session.space(name), pending)
