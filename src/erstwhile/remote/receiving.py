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

from erstwhile import audit
from erstwhile.guests import Guests, discreetly
from erstwhile.hooks.event import Event
from erstwhile.hooks.opening import briefing
from erstwhile.hooks.reminding import reminder
from erstwhile.logs import without_message
from erstwhile.mcp.tools import offered
from erstwhile.memory import Memory
from erstwhile.methods import TOOL_NAMES
from erstwhile.model.changes import Author, lesser
from erstwhile.model.errors import ErstwhileError, NotFound, Refused
from erstwhile.model.grants import Grant
from erstwhile.model.intake import check_size, parse
from erstwhile.model.replies import Reply
from erstwhile.model.secrets import scrub
from erstwhile.relay.messages import VERSION, VERSION_HEADER, Delivery, Hello, Message, Opening, Prompt, ToolCall
from erstwhile.remote import deliveries
from erstwhile.remote.turns import Turns
from erstwhile.session import Session

M = TypeVar("M", bound=Message)

_NO_DEVICE = "This token is an agent's. On the server, run `erstwhile tokens create NAME --user USER --device`."

logger = logging.getLogger(__name__)


def routes(guests: Guests, turns: Turns) -> list[Route]:
    def route(name: str, model: type[M], handle: Callable[[Guests, Grant, M], Reply]) -> Route:
        return Route(f"/{name}", _endpoint(guests, turns, model, handle), methods=["POST"])

    return [
        route("hello", Hello, _hello),
        route("call", ToolCall, _call),
        route("opening", Opening, _opening),
        route("prompt", Prompt, _prompt),
        route("deliver", Delivery, deliveries.keep),
    ]


def _endpoint(
    guests: Guests, turns: Turns, model: type[M], handle: Callable[[Guests, Grant, M], Reply]
) -> Callable[[Request], Awaitable[Response]]:
    def work(grant: Grant, body: bytes) -> Response:
        try:
            return _answer(200, handle(guests, grant, _message(model, body)))
        except ErstwhileError as error:
            status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, Refused) else 503
            return _problem(status, discreetly(error))
        except Exception as error:  # noqa: BLE001 - the web server would log the message, which may hold text
            logger.error("relaying failed: %s", without_message(error))
            said = "If this was a write, check whether it was kept. logs/server.log on the server has the details."
            return _problem(500, f"The server failed with {type(error).__name__}. {said}")

    async def answer(request: Request) -> Response:
        if request.headers.get(VERSION_HEADER) != VERSION:
            return _problem(409, "Erstwhile on the device and on the server differ too much. Upgrade the older.")
        if not (grant := request.scope["grant"]).is_device:
            return _problem(403, _NO_DEVICE)
        async with turns.turn():
            return await anyio.to_thread.run_sync(work, grant, await request.body())

    return answer


def _message(model: type[M], body: bytes) -> M:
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


def _hello(guests: Guests, grant: Grant, _: Hello) -> Reply:
    return {"actor": grant.actor, "spaces": dict(grant.spaces), "max_bytes": guests.settings.http.max_bytes}


def _call(guests: Guests, grant: Grant, call: ToolCall) -> Reply:
    # Without its default space, a write would land in another.
    _reader(guests, grant, "").granted(next(iter(call.spaces)) or "?")
    spaces = {name: lesser(mode, grant.spaces[name]) for name, mode in call.spaces.items() if name in grant.spaces}
    grant, project = replace(grant, spaces=spaces), scrub(call.project).text
    session = guests.session(grant, Author(grant.actor, call.channel, "agent"), project, scrub(call.remote).text)
    if (call.tool, call.channel) == ("revise", "cli") and _undoes_own_import(session, call.arguments):
        session = guests.session(grant, Author(grant.actor, deliveries.CHANNEL, "import"), project)
    tools = TOOL_NAMES if call.channel == "cli" else offered(spaces.values())
    return Memory._over(session)._call(call.tool, call.arguments, offered=tools)


def _undoes_own_import(session: Session, arguments: Mapping[str, Any]) -> bool:
    """An agent's undo of an import waits for the owner. The person who made it may take it back at once."""
    match arguments.get("revisions"):
        case [{"id": str(id), "action": "undo", **others}] if id and not (others or arguments.get("space")):
            with session.space().view() as view:
                changes = view.ledger.changes(id=id) or view.ledger.changes(batch=id)
            is_own = bool(changes) and all(deliveries.is_from(change, session.author.actor) for change in changes)
            return is_own and session.grants[session.granted()] == "direct"
    return False


def _opening(guests: Guests, grant: Grant, asked: Opening) -> Reply:
    session = _reader(guests, grant, asked.project, asked.remote)
    with audit.call(session.settings, session.author, "hook session-start", {"space": asked.space}):
        space = session.space(asked.space)
        context, told = briefing(space, session.project, asked.trouble, enclosing=asked.enclosing)
    return {"context": context, "told": told}


def _prompt(guests: Guests, grant: Grant, asked: Prompt) -> Reply:
    session = _reader(guests, grant, asked.project)
    event = Event(asked.session, prompt=scrub(asked.prompt).text, project=session.project)
    with audit.call(session.settings, session.author, "hook prompt", {"space": asked.space}):
        space = session.space(asked.space)
        context, told = reminder(space, session.meaning.model, event, set(asked.told), asked.enclosing)
    return {"context": context, "told": told}


def _reader(guests: Guests, grant: Grant, project: str, remote: str = "") -> Session:
    return guests.session(grant, Author(grant.actor, "hook", "agent"), scrub(project).text, scrub(remote).text)
