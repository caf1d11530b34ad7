"""The routes under /relay, for a person's own devices: tools, the hooks' recall, and deliveries of what they read."""

import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import anyio
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from erstwhile.app.guests import RemoteSessions, public_message
from erstwhile.app.memory import LocalMemory
from erstwhile.app.session import Session
from erstwhile.app.tools import EVERY_TOOL, SERVER_MEMORY_TOOLS, TOOLS, offered
from erstwhile.clients.hooks.advice import advice
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.hooks.need import Need
from erstwhile.clients.hooks.prompt import reminder
from erstwhile.clients.hooks.session_start import briefing
from erstwhile.clients.relay.checking import RefusedForNow
from erstwhile.clients.relay.messages import (
    VERSION,
    VERSION_HEADER,
    CodeReport,
    Delivery,
    Hello,
    Message,
    Moment,
    Opening,
    Prompt,
    ToolCall,
)
from erstwhile.model.errors import ErstwhileError, NotFound, Refused
from erstwhile.model.records import Author, Grant, Toolset, lesser
from erstwhile.model.replies import Reply
from erstwhile.model.requests.validation import check_size, parse
from erstwhile.model.secrets import scrub
from erstwhile.recall.search.sentence_judge import SentenceJudge
from erstwhile.server.http.deliveries import CHANNEL, is_import_by, keep_delivery
from erstwhile.server.http.device_checkout import DeviceCheckout
from erstwhile.server.http.middleware import Turns
from erstwhile.system import audit
from erstwhile.system.logs import without_message

M = TypeVar("M", bound=Message)

_NO_DEVICE = "This token is an agent's. On the server, run `erstwhile tokens create NAME --user USER --device`."

logger = logging.getLogger(__name__)


def routes(sessions: RemoteSessions, turns: Turns) -> list[Route]:
    def route(name: str, model: type[M], handle: Callable[[RemoteSessions, Grant, M], Reply]) -> Route:
        return Route(f"/{name}", _endpoint(sessions, turns, model, handle), methods=["POST"])

    return [
        route("hello", Hello, _hello),
        route("call", ToolCall, _call),
        route("opening", Opening, _opening),
        route("prompt", Prompt, _prompt),
        route("moment", Moment, _moment),
        route("deliver", Delivery, keep_delivery),
    ]


def _endpoint(
    sessions: RemoteSessions, turns: Turns, model: type[M], handle: Callable[[RemoteSessions, Grant, M], Reply]
) -> Callable[[Request], Awaitable[Response]]:
    """Return an endpoint that admits only a device of this version, and runs `handle` in a thread."""

    def work(grant: Grant, body: bytes) -> Response:
        try:
            return _answer(200, handle(sessions, grant, _message(model, body)))
        except RefusedForNow as error:
            return _answer(400, {"error_description": str(error), "consulted": error.consulted})
        except ErstwhileError as error:
            return _problem(_status_of(error), public_message(error))
        except Exception as error:  # noqa: BLE001 - the web server would log the message, which may hold text
            logger.error("relaying failed: %s", without_message(error))
            advice = "If this was a write, check whether it was kept. logs/server.log on the server has the details."
            return _problem(500, f"The server failed with {type(error).__name__}. {advice}")

    async def answer(request: Request) -> Response:
        if request.headers.get(VERSION_HEADER) != VERSION:
            return _problem(409, "Erstwhile on the device and on the server differ too much. Upgrade the older.")
        grant = request.scope["grant"]
        if not grant.is_device:
            return _problem(403, _NO_DEVICE)
        async with turns.turn():
            return await anyio.to_thread.run_sync(work, grant, await request.body())

    return answer


def _status_of(error: ErstwhileError) -> int:
    if isinstance(error, NotFound):
        return 404
    return 400 if isinstance(error, Refused) else 503


def _message(model: type[M], body: bytes) -> M:
    """Return a request's body as a message, or refuse it."""
    try:
        given = json.loads(body)
    except (ValueError, RecursionError):
        raise Refused("The request is not JSON.") from None
    if model is Delivery and isinstance(given, dict):  # each parcel has the allowance of a call
        check_size(given | {"parcels": []})
    else:
        check_size(given)
    return parse(model, given)


def _answer(status: int, reply: Reply) -> Response:
    return JSONResponse(reply, status, {VERSION_HEADER: VERSION})


def _problem(status: int, cause: str) -> Response:
    return _answer(status, {"error_description": cause})


def _hello(sessions: RemoteSessions, grant: Grant, _: Hello) -> Reply:
    return {"actor": grant.actor, "spaces": dict(grant.spaces), "max_bytes": sessions.settings.http.max_bytes}


def _call(sessions: RemoteSessions, grant: Grant, call: ToolCall) -> Reply:
    """Answer a device's call of a tool, with no more rights than both it asks for and its token grants."""
    # Without its default space, a write would land in another.
    _hook_session(sessions, grant, "").granted(next(iter(call.spaces)) or "?")
    spaces = {name: lesser(mode, grant.spaces[name]) for name, mode in call.spaces.items() if name in grant.spaces}
    grant = replace(grant, spaces=spaces)
    project = scrub(call.project).text
    checkout = _checkout(call.code, call.arguments)
    author = Author(grant.actor, call.channel, "agent")
    session = sessions.session(grant, author, project, scrub(call.remote).text, checkout)
    session.is_repeat = bool(call.code and call.code.is_repeat)
    if call.tool == "revise" and call.channel == "cli" and _undoes_own_import(session, call.arguments):
        session = sessions.session(grant, Author(grant.actor, CHANNEL, "import"), project)
    toolset: Toolset = "server-memory" if call.tool in SERVER_MEMORY_TOOLS else "erstwhile"
    tools = TOOLS if call.channel == "cli" else offered(spaces.values(), toolset)
    try:
        reply = LocalMemory(session).call(call.tool, call.arguments, offered=tools)
    except Refused as error:
        if checkout and checkout.was_consulted and EVERY_TOOL[call.tool].writes:
            raise RefusedForNow(str(error), checkout.consulted()) from None
        raise
    return _with_consulted(reply, checkout)


def _checkout(report: CodeReport | None, arguments: object = None) -> DeviceCheckout | None:
    return DeviceCheckout(report, arguments) if report else None


def _with_consulted(reply: Reply, checkout: DeviceCheckout | None) -> Reply:
    """Add to an answer the statements about code that it rests on, for the device to check."""
    return reply | {"consulted": checkout.consulted()} if checkout and checkout.was_consulted else reply


def _undoes_own_import(session: Session, arguments: Mapping[str, Any]) -> bool:
    """Tell whether a `revise` only undoes an import that this device's person made.

    An agent's undo of an import waits for the owner. The person who made it may take it back at once.
    """
    match arguments.get("revisions"):
        case [{"id": str(id), "action": "undo", **others}] if id and not (others or arguments.get("space")):
            with session.space().view() as view:
                changes = view.ledger.changes(id=id) or view.ledger.changes(batch=id)
            is_own = bool(changes) and all(is_import_by(change, session.author.actor) for change in changes)
            return is_own and session.grants[session.granted()] == "direct"
    return False


def _opening(sessions: RemoteSessions, grant: Grant, asked: Opening) -> Reply:
    """Answer the hook at the start of a session."""
    checkout = _checkout(asked.code)
    session = _hook_session(sessions, grant, asked.project, asked.remote, checkout)
    with audit.call(session.settings, session.author, "hook session-start", {"space": asked.space}):
        space = session.space(asked.space)
        context = briefing(
            space,
            session.project,
            asked.trouble,
            enclosing=asked.enclosing,
            code=session.code(),
            max_chars=asked.max_chars,
        )
    return _with_consulted({"context": context.text, "told": context.told}, checkout)


def _prompt(sessions: RemoteSessions, grant: Grant, asked: Prompt) -> Reply:
    """Answer the hook that runs on each prompt."""
    checkout = _checkout(asked.code)
    session = _hook_session(sessions, grant, asked.project, checkout=checkout)
    event = Event(asked.session, prompt=scrub(asked.prompt).text, project=session.project)
    with audit.call(session.settings, session.author, "hook prompt", {"space": asked.space}):
        space = session.space(asked.space)
        judge = SentenceJudge(session.embeddings.judging.model)
        told = set(asked.told)
        context = reminder(
            space,
            session.embeddings.model,
            event,
            told,
            asked.enclosing,
            session.code(),
            judge,
            max_chars=asked.max_chars,
        )
        session.usage.judged(space, judge)
    return _with_consulted({"context": context.text, "told": context.told}, checkout)


def _moment(sessions: RemoteSessions, grant: Grant, asked: Moment) -> Reply:
    """Answer the hook for a file, a failed command or a sub-agent's start."""
    checkout = _checkout(asked.code)
    session = _hook_session(sessions, grant, asked.project, checkout=checkout)
    short_names = {file.path: file.short_names for file in asked.files if file.path.strip("./")}
    need = Need(
        paths=tuple(short_names),
        short_names=short_names.__getitem__,
        command=asked.command,
        errors=tuple(asked.errors),
        session=asked.session,
        since=asked.since,
        is_edit=asked.is_edit,
    )
    with audit.call(session.settings, session.author, f"hook {need.hook}", {"space": asked.space}):
        space = session.space(asked.space)
        told = set(asked.told)
        context = advice(space, session.project, need, told, asked.max_chars, asked.enclosing, session.code())
    return _with_consulted({"context": context.text, "told": context.told}, checkout)


def _hook_session(
    sessions: RemoteSessions, grant: Grant, project: str, remote: str = "", checkout: DeviceCheckout | None = None
) -> Session:
    author = Author(grant.actor, "hook", "agent")
    return sessions.session(grant, author, scrub(project).text, scrub(remote).text, checkout)
