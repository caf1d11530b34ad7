"""The clients that run hooks, each as one description: its events, its tools and the form of its files and output.

Every hook's process loads this first, so it imports only light parts of the standard library.
"""

import json
from collections.abc import Mapping
from typing import Literal, NamedTuple

HOOKS = ("session-start", "prompt", "stop", "pre-compact", "session-end", "file", "failure", "subagent-start")
CAPTURING = ("stop", "pre-compact", "session-end")


class Trigger(NamedTuple):
    """One of a client's events, and the hook that it runs."""

    hook: str
    event: str
    seconds: int = 30  # some clients' default would let a stuck hook hold a session for ten minutes


class Agent(NamedTuple):
    """A client that runs hooks."""

    id: str  # the author of what its hooks do
    triggers: tuple[Trigger, ...]
    reads: tuple[str, ...] = ()  # its tools, by the names that its hooks see
    edits: tuple[str, ...] = ()
    shells: tuple[str, ...] = ()
    reads_by_shell: bool = False
    tells_failure: bool = True  # if not, only a command's output shows that it failed
    runs_claude_hooks: bool = False
    # How its hooks are listed: in groups under a matcher, one by one, or in a plugin's code.
    layout: Literal["grouped", "flat", "plugin"] = "grouped"
    matcher: str = "{}"  # the pattern around tools' names; empty if it takes none
    ticks_per_second: int = 1  # the unit of its timeouts
    file_version: int | None = None
    context_key: str = ""  # where its output holds the context, if not where Claude Code's does

    def tools(self, hook: str) -> tuple[str, ...]:
        """Return the tools after which a hook runs. A hook that follows no tool has none."""
        if hook == "failure":
            return self.shells
        if hook != "file":
            return ()
        return (*self.reads, *self.edits, *(self.shells if self.reads_by_shell else ()))

    def output(self, hook: str, context: str) -> str:
        """Return what to print so that the client adds the context. It never holds a decision about a call."""
        events = [trigger.event for trigger in self.triggers if trigger.hook == hook]
        if not context or not events or hook in CAPTURING:
            return ""
        if self.context_key:
            return json.dumps({self.context_key: context})
        return json.dumps({"hookSpecificOutput": {"hookEventName": events[0], "additionalContext": context}})


_CLAUDE_EVENTS = (
    Trigger("session-start", "SessionStart"),
    Trigger("prompt", "UserPromptSubmit"),
    Trigger("stop", "Stop"),
    Trigger("pre-compact", "PreCompact"),
    Trigger("file", "PostToolUse"),
    Trigger("subagent-start", "SubagentStart"),
)

CLAUDE_CODE = Agent(
    "claude-code",
    (*_CLAUDE_EVENTS, Trigger("failure", "PostToolUseFailure"), Trigger("session-end", "SessionEnd")),
    reads=("Read",),
    edits=("Edit", "MultiEdit", "Write", "NotebookEdit"),
    shells=("Bash", "PowerShell"),
)

CODEX = Agent(
    "codex",
    # It warns of a longer timeout at a session's end.
    (*_CLAUDE_EVENTS, Trigger("failure", "PostToolUse"), Trigger("session-end", "SessionEnd", seconds=3)),
    edits=("apply_patch",),
    shells=("Bash",),
    reads_by_shell=True,
    tells_failure=False,
)

CURSOR = Agent(
    "cursor",
    # A hook can only allow or deny a sub-agent's start.
    (
        Trigger("session-start", "sessionStart"),
        Trigger("prompt", "beforeSubmitPrompt"),
        Trigger("stop", "stop"),
        Trigger("pre-compact", "preCompact"),
        Trigger("session-end", "sessionEnd"),
        Trigger("file", "postToolUse"),
        Trigger("failure", "postToolUse"),
        Trigger("failure", "postToolUseFailure"),
    ),
    reads=("Read",),
    edits=("Write",),
    shells=("Shell",),
    runs_claude_hooks=True,
    layout="flat",
    file_version=1,
    context_key="additional_context",
)

VS_CODE = Agent(
    "vscode",
    (*_CLAUDE_EVENTS, Trigger("failure", "PostToolUse")),
    reads=("read_file",),
    edits=(
        "create_file",
        "replace_string_in_file",
        "multi_replace_string_in_file",
        "insert_edit_into_file",
        "edit_notebook_file",
        "apply_patch",
        "editFiles",
    ),
    shells=("run_in_terminal",),
    tells_failure=False,
    runs_claude_hooks=True,
    layout="flat",
    matcher="",
)

GEMINI_CLI = Agent(
    "gemini-cli",
    # Its PreCompress comes before every request to the model, whether or not anything is compressed.
    (
        Trigger("session-start", "SessionStart"),
        Trigger("prompt", "BeforeAgent"),
        Trigger("stop", "AfterAgent"),
        Trigger("session-end", "SessionEnd"),
        Trigger("file", "AfterTool"),
        Trigger("failure", "AfterTool"),
    ),
    reads=("read_file",),
    edits=("replace", "write_file"),
    shells=("run_shell_command",),
    matcher="^({})$",
    ticks_per_second=1000,
)

OPENCODE = Agent(
    "opencode",
    (
        Trigger("session-start", "experimental.chat.system.transform"),
        Trigger("subagent-start", "experimental.chat.system.transform"),
        Trigger("prompt", "chat.message"),
        Trigger("stop", "event"),
        Trigger("pre-compact", "experimental.session.compacting"),
        Trigger("file", "tool.execute.after"),
        Trigger("failure", "tool.execute.after"),
    ),
    reads=("read",),
    edits=("edit", "multiedit", "write", "apply_patch"),
    shells=("bash",),
    layout="plugin",
    context_key="context",
)

# It reads VS Code's file of hooks too, but its tools and output are its own, so every hook stays silent there.
_COPILOT_CLI = Agent("copilot", ())

AGENTS = {agent.id: agent for agent in (CLAUDE_CODE, CODEX, CURSOR, VS_CODE, GEMINI_CLI, OPENCODE)}


def agent_of(named: str, given: Mapping[str, object], environ: Mapping[str, str]) -> Agent:
    """Return the client that runs a hook. Claude Code's hooks name none, as others run them too; the input tells."""
    if named == VS_CODE.id and environ.get("COPILOT_CLI"):
        return _COPILOT_CLI
    if named in AGENTS:
        return AGENTS[named]
    if "cursor_version" in given or "conversation_id" in given:
        return CURSOR
    # A variable may be inherited from another client, so it counts only if it names this very session.
    for variable, agent in (("CLAUDE_CODE_SESSION_ID", CLAUDE_CODE), ("GEMINI_SESSION_ID", GEMINI_CLI)):
        if variable in environ and environ[variable] == given.get("session_id"):
            return agent
    if "timestamp" in given or "sessionId" in given:
        return VS_CODE
    return CLAUDE_CODE
