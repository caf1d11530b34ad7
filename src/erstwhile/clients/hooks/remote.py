"""The hooks on a device whose memory is on a server. Being offline is no failure, and goes unmentioned.

Capture on a device: the transcript's new turns are scrubbed, and wait in the outbox.
"""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from erstwhile.clients.hooks.capture import calls_in, tie_of
from erstwhile.clients.hooks.event import PROMPT_CHARS, Event, State, failed_lately, fenced
from erstwhile.clients.relay import upload
from erstwhile.clients.relay.client import Server, Unreachable
from erstwhile.clients.relay.messages import ENCLOSING, TOLD, Delivery, Opening, Prompt, Tie
from erstwhile.clients.relay.outbox import Outbox
from erstwhile.files.importer.find import Finder, Found
from erstwhile.files.importer.report import Report
from erstwhile.files.readers.chats.claude_code import Call
from erstwhile.model.errors import ErstwhileError, Refused
from erstwhile.model.identity import digest
from erstwhile.model.records import new_id
from erstwhile.model.secrets import scrub
from erstwhile.recall.projects import enclosing_projects, other_name
from erstwhile.recall.projects.routes import destination
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer

# Seconds. The user waits for a hook, so a long backlog is worked off over several.
_RECALLING, _SENDING, _SENDING_AFTER_RECALL = 3, 8, 1


def context(name: str, settings: Settings, link: RemoteServer, event: Event) -> str:
    try:
        return _recall(name, settings, link, event)
    except Unreachable:
        return ""


def send(settings: Settings, link: RemoteServer) -> None:
    """Send the turns that wait in the outbox."""
    outbox = Outbox(settings)
    with suppress(Unreachable):
        reasons = outbox.send(link, seconds=_SENDING)
        if reasons:
            raise Refused(f"{reasons[0]} The turns are kept in {outbox.refused_folder}.")


def _recall(name: str, settings: Settings, link: RemoteServer, event: Event) -> str:
    routed, reach = event.routed, link.reach(settings)
    if routed and routed not in link.spaces:  # neither its prompts nor its name may leave
        return ""
    space, state = routed if routed in reach else next(iter(reach)), State(settings, event.session_id)
    if name == "session-start":
        return _opening(settings, link, state, space, event)
    prompt, told = event.prompt.strip()[:PROMPT_CHARS], sorted(state.told())[:TOLD]
    asked = Prompt(
        space=space,
        project=event.project,
        session=scrub(event.session_id).text,
        prompt=prompt,
        told=told,
        enclosing=_enclosing(settings, event),
    )
    return _told(settings, link, state, "prompt", asked)


def _opening(settings: Settings, link: RemoteServer, state: State, space: str, event: Event) -> str:
    if event.source != "resume":
        state.forget_told()
    trouble = failed_lately(capture=state.is_capture_failing() or bool(Outbox(settings).refused()))
    asked = Opening(
        space=space,
        project=event.project,
        trouble=trouble,
        remote=other_name(settings, event.project),
        enclosing=_enclosing(settings, event),
    )
    try:
        briefing = _told(settings, link, state, "opening", asked)
    except Unreachable:
        briefing = ""
    except ErstwhileError:
        return fenced("The Erstwhile server can't be used. `erstwhile doctor` names the cause.", [])
    return briefing or (trouble and fenced(trouble, []))


def _enclosing(settings: Settings, event: Event) -> list[str]:
    """Return the projects around the folder's own, without those whose route leads elsewhere."""
    projects = enclosing_projects(settings, event.cwd)
    return [name for name in projects if destination(settings, project=name) in ("", event.routed)][:ENCLOSING]


def _told(settings: Settings, link: RemoteServer, state: State, route: str, asked: Opening | Prompt) -> str:
    with closing(Server.of(link)) as server:
        reply = server.ask(route, asked, seconds=_RECALLING)
    state.note_told(reply["told"])
    with suppress(ErstwhileError, OSError):  # the context counts for more, and `doctor` tells of the outbox
        Outbox(settings).send(link, seconds=_SENDING_AFTER_RECALL)
    return str(reply["context"])


_TIES_AT_ONCE = 100


def queue(settings: Settings, link: RemoteServer, event: Event) -> None:
    path, default = Path(event.transcript_path), next(iter(link.reach(settings)))
    finder = Finder(settings, Report(), default)
    state, batch, keys = State(settings, event.session_id), new_id(), list[str]()
    queued = state.queued()

    def is_new(*identity: str) -> bool:
        if (key := digest(link.url, link.actor, *identity)) not in queued:
            keys.append(key)
        return key not in queued

    def deliveries(found: Found) -> Iterator[Delivery]:
        material = found.material
        # Whatever the space: after a change of default, what was said under the old one must not follow.
        parts = [part for part in material.parts if is_new(upload.part_key(material, part))]
        for parcel in upload.parcels(replace(found, material=replace(material, parts=parts)), link.max_bytes):
            yield Delivery(batch=batch, parcels=[parcel])

    def takes_ties(call: Call) -> bool:
        return link.spaces.get(finder.routing.space(path, call.directory) or default) == "direct"

    found = [one for one in finder.read(path) if isinstance(one, Found)]
    # Setup has said which spaces take no conversations. Turns for one that the token lacks are set aside, and seen.
    kept = [one for one in found if link.spaces.get(one.space) in ("direct", None)]
    turns = [delivery for one in kept for delivery in deliveries(one)]
    calls = [call for call in calls_in(path, finder.routing).values() if takes_ties(call) and is_new(call.made)]
    Outbox(settings).put([*turns, *_ties(calls, batch)])
    state.note_queued(keys)


def _ties(calls: list[Call], batch: str) -> Iterator[Delivery]:
    for start in range(0, len(calls), _TIES_AT_ONCE):
        yield Delivery(batch=batch, ties=[Tie(made=one.made, **tie_of(one)) for one in calls[start:][:_TIES_AT_ONCE]])
