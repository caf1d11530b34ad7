"""The hooks on a device whose memory is on a server.

New turns are scrubbed and wait in the outbox. Being offline is no failure, and goes unmentioned.
"""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from erstwhile.clients.hooks.capture import calls_in, tie_of
from erstwhile.clients.hooks.context import HookContext, failed_lately, fenced
from erstwhile.clients.hooks.event import PROMPT_CHARS, Event
from erstwhile.clients.hooks.need import Need, answered
from erstwhile.clients.hooks.state import State
from erstwhile.clients.relay import upload
from erstwhile.clients.relay.checking import CodeChecks
from erstwhile.clients.relay.client import Server, Unreachable
from erstwhile.clients.relay.messages import (
    ENCLOSING,
    SHORT_NAMES,
    TOLD,
    CodeReport,
    Delivery,
    Moment,
    Opening,
    Prompt,
    SentFile,
    Tie,
)
from erstwhile.clients.relay.outbox import Outbox
from erstwhile.files.importer.find import Finder, Found
from erstwhile.files.importer.report import Report
from erstwhile.files.readers.chats.claude_code import Call
from erstwhile.model.errors import ErstwhileError, Refused
from erstwhile.model.identity import digest
from erstwhile.model.records import new_id
from erstwhile.model.replies import Reply
from erstwhile.model.secrets import scrub
from erstwhile.recall.caller_code import CallerCode
from erstwhile.recall.projects import enclosing_projects, other_name
from erstwhile.recall.projects.routes import destination
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer

# The user waits for a hook, so a long backlog is worked off over several.
_RECALL_SECONDS = 3
_CODE_WAIT_SECONDS = 2.0
_SEND_SECONDS = 8
_SEND_AFTER_RECALL_SECONDS = 1
_TIES_AT_ONCE = 100
_ROUTES = {Opening: "opening", Prompt: "prompt", Moment: "moment"}


def context(name: str, settings: Settings, link: RemoteServer, event: Event) -> str:
    """Return what the server gives the hook `name` to add to the conversation."""
    try:
        return _recall(name, settings, link, event)
    except Unreachable:
        return ""


def send(settings: Settings, link: RemoteServer) -> None:
    """Send the turns that wait in the outbox."""
    outbox = Outbox(settings)
    with suppress(Unreachable):
        reasons = outbox.send(link, seconds=_SEND_SECONDS)
        if reasons:
            raise Refused(f"{reasons[0]} The turns are kept in {outbox.refused_folder}.")


def queue(settings: Settings, link: RemoteServer, event: Event) -> None:
    """Put the transcript's turns and ties that were not queued before into the outbox."""
    path = Path(event.transcript_path)
    default = next(iter(link.reach(settings)))
    finder = Finder(link.for_reading(settings), Report(), default)
    state = State(settings, event.session_id)
    batch = new_id()
    keys: list[str] = []
    queued = state.queued()

    def is_new(*identity: str) -> bool:
        key = digest(link.url, link.actor, *identity)
        if key in queued:
            return False
        keys.append(key)
        return True

    def deliveries(found: Found) -> Iterator[Delivery]:
        source_text = found.source_text
        # Whatever the space: after a change of default, what was said under the old one must not follow.
        parts = [part for part in source_text.parts if is_new(upload.part_key(source_text, part))]
        for parcel in upload.parcels(replace(found, source_text=replace(source_text, parts=parts)), link.max_bytes):
            yield Delivery(batch=batch, parcels=[parcel])

    def takes_ties(call: Call) -> bool:
        return link.spaces.get(finder.routing.space(path, call.directory) or default) == "direct"

    sources = [found for found in finder.read(path) if isinstance(found, Found)]
    # Setup has said which spaces take no conversations. Turns for one that the token lacks are set aside, and seen.
    kept = [found for found in sources if link.spaces.get(found.space) in ("direct", None)]
    turns = [delivery for found in kept for delivery in deliveries(found)]
    calls = [call for call in calls_in(path, finder.routing).values() if takes_ties(call) and is_new(call.made)]
    Outbox(settings).put([*turns, *_ties(calls, batch)])
    state.note_queued(keys)


def _recall(name: str, settings: Settings, link: RemoteServer, event: Event) -> str:
    routed = event.routed
    reach = link.reach(settings)
    if routed and routed not in link.spaces:  # neither its prompts nor its name may leave
        return ""
    space = routed if routed in reach else next(iter(reach))
    state = State(settings, event.session_id)
    if name == "session-start":
        return _opening(settings, link, state, space, event)
    if name != "prompt":
        return answered(name, settings, event, partial(_advice, settings, link, space, event)).text
    asked = Prompt(
        space=space,
        project=event.project,
        session=scrub(event.session_id).text,
        prompt=event.prompt.strip()[:PROMPT_CHARS],
        told=sorted(state.told())[:TOLD],
        max_chars=settings.hook_chars,
        enclosing=_enclosing(settings, event),
    )
    return _ask_server(settings, link, state, event, asked)


def _advice(
    settings: Settings, link: RemoteServer, space: str, event: Event, need: Need, told: set[str]
) -> HookContext:
    files = [SentFile(path=path, short_names=list(need.short_names(path))[:SHORT_NAMES]) for path in need.paths]
    asked = Moment(
        space=space,
        project=event.project,
        told=sorted(told)[:TOLD],
        files=files,
        command=scrub(need.command).text,
        errors=[scrub(error).text for error in need.errors],
        session=scrub(need.session).text,
        since=need.since,
        is_edit=need.is_edit,
        max_chars=settings.hook_chars,
        enclosing=_enclosing(settings, event),
    )
    return _answer_to(settings, link, event, asked)


def _opening(settings: Settings, link: RemoteServer, state: State, space: str, event: Event) -> str:
    if event.source != "resume":
        state.forget_told()
    trouble = failed_lately(capture=state.is_capture_failing() or bool(Outbox(settings).refused()))
    asked = Opening(
        space=space,
        project=event.project,
        trouble=trouble,
        max_chars=settings.hook_chars,
        remote=other_name(settings, event.project),
        enclosing=_enclosing(settings, event),
    )
    try:
        briefing = _ask_server(settings, link, state, event, asked)
    except Unreachable:
        briefing = ""
    except ErstwhileError:
        return fenced("The Erstwhile server can't be used. `erstwhile doctor` names the cause.")
    if trouble and not briefing:
        return fenced(trouble)
    return briefing


def _enclosing(settings: Settings, event: Event) -> list[str]:
    """Return the projects around the folder's own, without those whose route leads elsewhere."""
    projects = enclosing_projects(settings, event.cwd)
    return [name for name in projects if destination(settings, project=name) in ("", event.routed)][:ENCLOSING]


def _ask_server(settings: Settings, link: RemoteServer, state: State, event: Event, asked: Opening | Prompt) -> str:
    answer = _answer_to(settings, link, event, asked)
    state.note_told(answer.told)
    with suppress(ErstwhileError, OSError):  # the context counts for more, and `doctor` tells of the outbox
        Outbox(settings).send(link, seconds=_SEND_AFTER_RECALL_SECONDS)
    return answer.text


def _answer_to(settings: Settings, link: RemoteServer, event: Event, asked: Opening | Prompt | Moment) -> HookContext:
    code = CallerCode.in_folder(settings, event.cwd, event.project, patience=_CODE_WAIT_SECONDS)
    deadline = time.monotonic() + _RECALL_SECONDS + _CODE_WAIT_SECONDS

    def ask(report: CodeReport | None) -> Reply:
        seconds = min(deadline - time.monotonic(), _RECALL_SECONDS)
        if seconds <= 0:
            raise Unreachable(f"{link.url} is too slow for a hook.")
        return server.ask(_ROUTES[type(asked)], asked.model_copy(update={"code": report}), seconds=seconds)

    with closing(Server.of(link)) as server:
        reply = CodeChecks(link.max_bytes).read(code, ask)
    return HookContext(str(reply["context"]), reply["told"])


def _ties(calls: list[Call], batch: str) -> Iterator[Delivery]:
    for start in range(0, len(calls), _TIES_AT_ONCE):
        ties = [Tie(made=call.made, **tie_of(call)) for call in calls[start : start + _TIES_AT_ONCE]]
        yield Delivery(batch=batch, ties=ties)
