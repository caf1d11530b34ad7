"""Hands an event to its hook. No `Session` is opened, since that would also back up, embed and follow the vault."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from erstwhile.clients.hooks.activity import note_run
from erstwhile.clients.hooks.agents import CAPTURING, Agent, agent_of
from erstwhile.clients.hooks.backlog import Backlog
from erstwhile.clients.hooks.context import HookContext, fits
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.hooks.invocation import Answer, Invocation
from erstwhile.clients.hooks.resources import Resources
from erstwhile.clients.hooks.state import State
from erstwhile.model.errors import ErstwhileError, Unavailable
from erstwhile.model.records import Author
from erstwhile.recall.projects.routes import IGNORE
from erstwhile.system import audit
from erstwhile.system.background import Task
from erstwhile.system.deadline import in_time
from erstwhile.system.settings import Settings, load_settings
from erstwhile.system.settings.remote import RemoteServer, link_of

if TYPE_CHECKING:
    from erstwhile.recall.traces import Call

_PATIENCE_SECONDS = 0.1
_NAMING_SECONDS = 4
_CATCH_UP_SECONDS = 1.5  # before a brief, which the user waits for
_IDLE_SECONDS = 600  # until then, another session's turn may still be under way


def answer(invocation: Invocation) -> Answer:
    """Run a hook in this process. Any failure is one line for standard error."""
    try:
        settings = load_settings(space=invocation.space)
    except Exception as error:  # noqa: BLE001 - a hook never fails its host
        return _failure(invocation, error)
    return answer_with(Resources(settings), invocation)


def answer_with(resources: Resources, invocation: Invocation) -> Answer:
    """Run a hook under the settings of `resources`, in its own process or in a server's."""
    agent = agent_of(invocation.client, invocation.given, invocation.variables)
    try:
        return Answer(agent.output(invocation.name, _handle(resources, invocation, agent)))
    except Exception as error:  # noqa: BLE001 - a hook never fails its host
        return _failure(invocation, error)


def _handle(resources: Resources, invocation: Invocation, agent: Agent) -> str:
    """Do what the event calls for, and return the text to add to the conversation."""
    settings = resources.settings
    name = invocation.name
    event = _event(settings, invocation, agent)
    link = link_of(settings)
    note_run(settings, event.client)
    if event.routed != IGNORE:
        Backlog(settings, link).watch(event)
    if name == "pre-compact":  # some clients start no session afterwards
        State(settings, event.session_id, event.agent_id).forget_told()
    if name in CAPTURING:
        _capture(name, settings, link, event)
        return ""
    if event.routed == IGNORE:
        return ""
    text = _recall(name, resources, link, event)
    return text if fits(text, settings.hook_chars) else ""


def _author(event: Event) -> Author:
    return Author(event.client, "hook", "import")


def _failure(invocation: Invocation, error: Exception) -> Answer:
    return Answer(problem=f"erstwhile hook {invocation.name}: {_cause(error)}")


def _event(settings: Settings, invocation: Invocation, agent: Agent) -> Event:
    """Return the event, in good time.

    Naming a folder for the first time reads the spaces, which an erasure or a restore may hold for minutes.
    """
    folder = invocation.variables.get("CLAUDE_PROJECT_DIR", "")
    try:
        return in_time(partial(Event.of, settings, invocation.given, agent.id, folder), _NAMING_SECONDS)
    except TimeoutError:
        raise Unavailable("The memory is busy. The next capture keeps this session's turns too.") from None


def _cause(error: Exception) -> str:
    """Return an error in words. Another library's message is left out, since it may quote the conversation."""
    if isinstance(error, ErstwhileError):
        return str(error)
    return f"It failed ({getattr(error, 'strerror', '') or type(error).__name__})."


def _capture(name: str, settings: Settings, link: RemoteServer | None, event: Event) -> None:
    from erstwhile.clients.hooks.capture import Capture

    capture = Capture(settings, link, _author(event), name)
    backlog = Backlog(settings, link)
    try:
        if name == "session-end":
            capture.rest(event)
        else:
            capture.turns(event)
            capture.catch_up(backlog.grown(_IDLE_SECONDS))
    finally:  # also when the outbox is full
        if link:
            from erstwhile.clients.hooks import remote

            remote.send(settings, link)


def _recall(name: str, resources: Resources, link: RemoteServer | None, event: Event) -> str:
    settings = resources.settings
    if name == "session-start":
        _catch_up(settings, link, event)
    if link:
        from erstwhile.clients.hooks import remote

        return remote.context(name, settings, link, event)
    return _recall_here(name, resources, event)


def _catch_up(settings: Settings, link: RemoteServer | None, event: Event) -> None:
    """Capture what earlier sessions left, so that the brief has it. What takes too long waits for a `stop`."""
    missed = Backlog(settings, link).grown()
    if missed:
        from erstwhile.clients.hooks.capture import Capture

        with suppress(TimeoutError):
            in_time(
                partial(Capture(settings, link, _author(event), "session-start").catch_up, missed), _CATCH_UP_SECONDS
            )


def _recall_here(name: str, resources: Resources, event: Event) -> str:
    from erstwhile.recall import traces

    settings = resources.settings
    call = traces.Call(
        settings.traces, _author(event), f"hook {name}", {"prompt": event.prompt} if name == "prompt" else {}
    )
    with audit.call(settings, _author(event), f"hook {name}", {}), call.running():
        context = _context(name, resources, event)
        call.reply = context.text
        call.shown = context.items
    # A trace holds the prompt, which mustn't stay in another space than its folder's.
    if context.text and event.routed in ("", event.space(settings)):
        Task("traces", partial(_leave_trace, resources, call)).wait(_PATIENCE_SECONDS)
    return context.text


def _leave_trace(resources: Resources, call: "Call") -> None:
    from erstwhile.recall import traces

    settings = resources.settings
    for name, pending in call.pending().items():
        if settings.grants.get(name, settings.mode) != "read-only":
            with resources.space(name) as space:
                traces.keep(space, settings.traces, [pending])


def _context(name: str, resources: Resources, event: Event) -> HookContext:
    if name == "session-start":
        from erstwhile.clients.hooks.session_start import opening

        return opening(resources.settings, event, resources)
    if name == "prompt":
        from erstwhile.clients.hooks.prompt import remind

        return remind(resources.settings, event, resources)
    from erstwhile.clients.hooks.need import advise

    return advise(name, resources, event)
