"""The hooks on a device whose memory is on a server. Being offline is no failure, and goes unmentioned."""

from contextlib import closing, suppress

from erstwhile.hooks.event import PROMPT_CHARS, Event
from erstwhile.hooks.fencing import failed_lately, fenced
from erstwhile.hooks.state import State
from erstwhile.link import Link
from erstwhile.model.errors import ErstwhileError, Refused
from erstwhile.model.secrets import scrub
from erstwhile.projects import enclosing_projects, other_name
from erstwhile.relay.calling import Server, Unreachable
from erstwhile.relay.messages import ENCLOSING, TOLD, Opening, Prompt
from erstwhile.relay.outbox import Outbox
from erstwhile.routes import destination
from erstwhile.settings import Settings

# Seconds. The user waits for a hook, so a long backlog is worked off over several.
_RECALLING, _SENDING, _SENDING_AFTER_RECALL = 3, 8, 1


def context(name: str, settings: Settings, link: Link, event: Event) -> str:
    try:
        return _recall(name, settings, link, event)
    except Unreachable:
        return ""


def send(settings: Settings, link: Link) -> None:
    """Send the turns that wait in the outbox."""
    outbox = Outbox(settings)
    with suppress(Unreachable):
        reasons = outbox.send(link, seconds=_SENDING)
        if reasons:
            raise Refused(f"{reasons[0]} The turns are kept in {outbox.refused_folder}.")


def _recall(name: str, settings: Settings, link: Link, event: Event) -> str:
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


def _opening(settings: Settings, link: Link, state: State, space: str, event: Event) -> str:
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


def _told(settings: Settings, link: Link, state: State, route: str, asked: Opening | Prompt) -> str:
    with closing(Server.of(link)) as server:
        reply = server.ask(route, asked, seconds=_RECALLING)
    state.note_told(reply["told"])
    with suppress(ErstwhileError, OSError):  # the context counts for more, and `doctor` tells of the outbox
        Outbox(settings).send(link, seconds=_SENDING_AFTER_RECALL)
    return str(reply["context"])
