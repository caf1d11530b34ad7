"""What a client tells a hook, in one form for all clients."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from erstwhile.clients.hooks.agents import AGENTS, CLAUDE_CODE
from erstwhile.clients.hooks.tool_calls import tool_call
from erstwhile.model.records import PERSONAL
from erstwhile.model.secrets import scrub
from erstwhile.recall.projects import project_of
from erstwhile.recall.projects.routes import IGNORE, Workplace, routed_grants
from erstwhile.system.settings import Settings

PROMPT_CHARS = 1_000  # how much of a prompt is matched

# Far more, so that a secret which begins in the matched part is still seen whole.
_READ_CHARS = 100_000
_ANSWER_CHARS = 500
_MAX_ROOTS = 100
_SLASH_BEFORE_DRIVE = re.compile(r"\A/(?=[A-Za-z]:)")  # as Cursor writes a root on Windows
# Without a terminal, Gemini CLI puts what hooks said at the start before the prompt.
_HOOK_CONTEXT = re.compile(r"\A<hook_context>.*?</hook_context>\s*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Event:
    """The input of one run of a hook."""

    session_id: str = ""
    transcript_path: str = ""
    cwd: str = ""
    source: str = ""
    prompt: str = ""  # without secrets and private text
    project: str = PERSONAL
    answer_end: str = ""  # how the answer ends that the transcript is about to hold
    routed: str = ""  # the space that a route sends the folder to, or IGNORE
    client: str = CLAUDE_CODE.id
    agent_id: str = ""  # set inside a sub-agent
    agent_type: str = ""
    tool: str = ""  # read, edit or shell
    paths: tuple[str, ...] = ()  # the files that the tool read or edited
    command: str = ""  # without secrets, as is the error
    error: str = ""  # the output of a command that failed

    @classmethod
    def of(
        cls, settings: Settings, given: Mapping[str, object], client: str = CLAUDE_CODE.id, folder: str = ""
    ) -> Self:
        """Return the event for a client's JSON input. `folder` counts where the input names none."""
        folders = _folders(given, folder)
        cwd = folders[0] if folders else ""
        session = _text(given, "session_id") or _text(given, "sessionId") or _text(given, "conversation_id")
        answer = given.get("last_assistant_message", given.get("prompt_response"))
        call = tool_call(AGENTS[client], given, cwd)
        return cls(
            session_id=session,
            transcript_path=_text(given, "transcript_path"),
            cwd=cwd,
            source=_text(given, "source"),
            prompt=scrub(_HOOK_CONTEXT.sub("", _text(given, "prompt"))).text,
            project=project_of(settings, cwd),
            answer_end=answer[-_ANSWER_CHARS:] if isinstance(answer, str) else "",
            routed=_route(settings, folders),
            client=client,
            agent_id=_text(given, "agent_id"),
            agent_type=_text(given, "agent_type"),
            tool=call.tool,
            paths=tuple(map(_legible, call.paths)),
            command=scrub(_legible(call.command)).text,
            error=scrub(_legible(_ends(call.error))).text,
        )

    def space(self, settings: Settings) -> str:
        """Return the space to recall from: the one that this folder is routed to, if agents are granted it."""
        return next(iter(routed_grants(settings, self.routed)))


def _folders(given: Mapping[str, object], otherwise: str) -> list[str]:
    """Return the folders that the session works in, the main one first."""
    named = [_text(given, "cwd")]
    roots = given.get("workspace_roots")
    if isinstance(roots, list):
        named += [_SLASH_BEFORE_DRIVE.sub("", _legible(root)) for root in roots[:_MAX_ROOTS] if isinstance(root, str)]
    if not any(named):
        named = [otherwise]
    return [folder for folder in named if folder]


def _route(settings: Settings, folders: list[str]) -> str:
    """Return where the routes send these folders. With no folder, any might apply, so nothing is recalled or sent."""
    if settings.routes and not folders:
        return IGNORE
    return Workplace(tuple(folders)).route(settings)


def _text(given: Mapping[str, object], name: str) -> str:
    value = given.get(name)
    return _legible(value) if isinstance(value, str) else ""


def _ends(output: str) -> str:
    """Return the first and last lines of a long output, where its errors are."""
    if len(output) <= _READ_CHARS:
        return output
    half = _READ_CHARS // 2
    return output[:half].rpartition("\n")[0] + "\n" + output[-half:].partition("\n")[2]


def _legible(text: str) -> str:
    return text[:_READ_CHARS].replace("\0", " ").encode(errors="replace").decode()
