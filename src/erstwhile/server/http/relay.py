"""The routes under /relay, for a person's own devices: tools, the hooks' recall, and deliveries of what they read.

Keeps what a device has read, as an import under the device's name. Nothing that it says is taken on trust.
"""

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
from erstwhile.app.tools import TOOLS, offered
from erstwhile.clients.hooks.capture import tie_in
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.hooks.prompt import reminder
from erstwhile.clients.hooks.session_start import briefing
from erstwhile.clients.relay.messages import (
    VERSION,
    VERSION_HEADER,
    Delivery,
    Hello,
    Message,
    Opening,
    Parcel,
    Prompt,
    ToolCall,
)
from erstwhile.files.importer.report import Report
from erstwhile.files.importer.save import Keeper
from erstwhile.model import limits
from erstwhile.model.errors import ErstwhileError, NotFound, Refused
from erstwhile.model.identity import digest, origin_facet
from erstwhile.model.imports import SourceText
from erstwhile.model.records import PERSONAL, Author, Change, Grant, Passage, lesser
from erstwhile.model.replies import Reply, compact, without_empty
from erstwhile.model.requests.validation import check_size, parse, validate_request
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.recall.view import View
from erstwhile.server.http.middleware import Turns
from erstwhile.system import audit
from erstwhile.system.logs import without_message
from erstwhile.writing.commit import ChangeContext
from erstwhile.writing.tombstones import is_erased_source

CHANNEL = "device"


def owned(actor: str, origin: str) -> str:
    """Two people's files may have one path, and anyone could name another's session. Neither reaches the other's."""
    return origin and f"device:{digest(actor, origin)}"


def is_from(change: Change, actor: str) -> bool:
    return (change.actor, change.channel, change.verb) == (actor, CHANNEL, "import")


def keep(guests: RemoteSessions, grant: Grant, delivery: Delivery) -> Reply:
    session = guests.session(grant, Author(grant.actor, CHANNEL, "import"), None)
    intent = ChangeContext(session.author, "import", batch=delivery.batch, trusts=delivery.trusts)
    outcomes = []
    for given in delivery.parcels:
        try:
            with audit.call(session.settings, session.author, "import", given):
                outcomes.append(_keep(session, intent, validate_request(Parcel, given), dry_run=delivery.dry_run))
        except Refused as error:
            outcomes.append({"error": scrub(str(error)).text})
    if delivery.ties and not delivery.dry_run:
        _tie(session, delivery)
    session.embeddings.wake()
    return {"parcels": outcomes}


def _keep(session: Session, intent: ChangeContext, parcel: Parcel, *, dry_run: bool) -> Reply:
    name, actor = session.granted(parcel.space), session.author.actor
    # An import is no agent's change, so the policy wouldn't hold it to the mode.
    if (mode := session.grants[name]) != "direct":
        raise Refused(f"This device has the space {name} in {mode} mode, which takes no imports or conversations.")
    if len(compact(parcel.fields)) > limits.FIELDS_CHARS:
        raise Refused(f"Its fields hold over {limits.FIELDS_CHARS:,} characters. Shorten them.")
    space, report = session.space(name), Report()
    with space.view() as view:
        _check_batch(view, intent.batch, actor)
        material = _without_held(view, parcel.material())
    if material.parts:
        parts = [replace(part, origin=owned(actor, part.origin)) for part in material.parts]
        material = replace(material, origin=owned(actor, material.origin), parts=parts)
        project = scrub(parcel.project).text.strip() or PERSONAL
        Keeper(intent, report, session.embeddings.cutter, dry_run).material(
            space, material, project, redacted=parcel.redacted
        )
    return report.reply()


def _check_batch(view: View, batch: str, actor: str) -> None:
    """Or the owner's undo of their own import would take this along."""
    earlier = view.ledger.changes(batch=batch, limit=1)
    if view.ledger.change(id=batch) or (earlier and not is_from(earlier[0], actor)):
        raise Refused("That batch is someone else's. Import it again.")


def _without_held(view: View, material: SourceText) -> SourceText:
    """A space that was moved here holds much of this already, from when the device imported it by itself."""
    source = next(iter(view.with_facet(origin_facet(material.origin))), None)
    if (source and source.status != "active") or is_erased_source(view, material.origin):
        return replace(material, parts=[])
    if material.type != "conversation":
        held = [word for passage in view.passages(source.id) for word in passage.text.split()] if source else []
        is_same = "".join(held) == "".join(word for part in material.parts for word in part.text.split())
        return replace(material, parts=[]) if is_same else material
    origins = [part.origin for part in material.parts if part.origin]
    known = {passage.origin for passage in view.ledger.rows(Passage, view.position, origin=origins)}
    return replace(material, parts=[part for part in material.parts if part.origin not in known])


def _tie(session: Session, delivery: Delivery) -> None:
    actor = session.author.actor
    values = {
        tie.made: scrub_value(without_empty(session=tie.session, branch=tie.branch))[0]
        | without_empty(turn=owned(actor, tie.turn), commit=tie.commit)
        for tie in reversed(delivery.ties)
    }
    for name, mode in session.grants.items():
        if mode == "direct":
            tie_in(session.space(name), ChangeContext(session.author, "tie"), values, of=actor)


M = TypeVar("M", bound=Message)

_NO_DEVICE = "This token is an agent's. On the server, run `erstwhile tokens create NAME --user USER --device`."

logger = logging.getLogger(__name__)


def routes(guests: RemoteSessions, turns: Turns) -> list[Route]:
    def route(name: str, model: type[M], handle: Callable[[RemoteSessions, Grant, M], Reply]) -> Route:
        return Route(f"/{name}", _endpoint(guests, turns, model, handle), methods=["POST"])

    return [
        route("hello", Hello, _hello),
        route("call", ToolCall, _call),
        route("opening", Opening, _opening),
        route("prompt", Prompt, _prompt),
        route("deliver", Delivery, keep),
    ]


def _endpoint(
    guests: RemoteSessions, turns: Turns, model: type[M], handle: Callable[[RemoteSessions, Grant, M], Reply]
) -> Callable[[Request], Awaitable[Response]]:
    def work(grant: Grant, body: bytes) -> Response:
        try:
            return _answer(200, handle(guests, grant, _message(model, body)))
        except ErstwhileError as error:
            status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, Refused) else 503
            return _problem(status, public_message(error))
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


def _hello(guests: RemoteSessions, grant: Grant, _: Hello) -> Reply:
    return {"actor": grant.actor, "spaces": dict(grant.spaces), "max_bytes": guests.settings.http.max_bytes}


def _call(guests: RemoteSessions, grant: Grant, call: ToolCall) -> Reply:
    # Without its default space, a write would land in another.
    _reader(guests, grant, "").granted(next(iter(call.spaces)) or "?")
    spaces = {name: lesser(mode, grant.spaces[name]) for name, mode in call.spaces.items() if name in grant.spaces}
    grant, project = replace(grant, spaces=spaces), scrub(call.project).text
    session = guests.session(grant, Author(grant.actor, call.channel, "agent"), project, scrub(call.remote).text)
    if (call.tool, call.channel) == ("revise", "cli") and _undoes_own_import(session, call.arguments):
        session = guests.session(grant, Author(grant.actor, CHANNEL, "import"), project)
    tools = TOOLS if call.channel == "cli" else offered(spaces.values())
    return LocalMemory(session).call(call.tool, call.arguments, offered=tools)


def _undoes_own_import(session: Session, arguments: Mapping[str, Any]) -> bool:
    """An agent's undo of an import waits for the owner. The person who made it may take it back at once."""
    match arguments.get("revisions"):
        case [{"id": str(id), "action": "undo", **others}] if id and not (others or arguments.get("space")):
            with session.space().view() as view:
                changes = view.ledger.changes(id=id) or view.ledger.changes(batch=id)
            is_own = bool(changes) and all(is_from(change, session.author.actor) for change in changes)
            return is_own and session.grants[session.granted()] == "direct"
    return False


def _opening(guests: RemoteSessions, grant: Grant, asked: Opening) -> Reply:
    session = _reader(guests, grant, asked.project, asked.remote)
    with audit.call(session.settings, session.author, "hook session-start", {"space": asked.space}):
        space = session.space(asked.space)
        context, told = briefing(space, session.project, asked.trouble, enclosing=asked.enclosing)
    return {"context": context, "told": told}


def _prompt(guests: RemoteSessions, grant: Grant, asked: Prompt) -> Reply:
    session = _reader(guests, grant, asked.project)
    event = Event(asked.session, prompt=scrub(asked.prompt).text, project=session.project)
    with audit.call(session.settings, session.author, "hook prompt", {"space": asked.space}):
        space = session.space(asked.space)
        context, told = reminder(space, session.embeddings.model, event, set(asked.told), asked.enclosing)
    return {"context": context, "told": told}


def _reader(guests: RemoteSessions, grant: Grant, project: str, remote: str = "") -> Session:
    return guests.session(grant, Author(grant.actor, "hook", "agent"), scrub(project).text, scrub(remote).text)
