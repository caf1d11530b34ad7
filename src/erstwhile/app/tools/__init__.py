"""The declaration of each tool: its arguments, its description, the modes that offer it, and its handler.

A handler is named and not imported, so that a server can shake hands and list its tools without loading the store.
"""

import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args

from erstwhile.model.records import Mode, Toolset
from erstwhile.model.replies import ReplyRecord
from erstwhile.model.requests import server_memory
from erstwhile.model.requests.reads import Brief, Explore, Fetch, Log, Reflect, Search, Status, Timeline
from erstwhile.model.requests.validation import Arguments
from erstwhile.model.requests.writes import Ingest, Remember, ReportUse, Resolve, Revise, Write

if TYPE_CHECKING:
    from erstwhile.app.session import Session

_EVERY_MODE: tuple[Mode, ...] = get_args(Mode)
_WRITING_MODES: tuple[Mode, ...] = ("direct", "inbox")


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    """One thing that a caller can ask of a memory."""

    name: str
    arguments: type[Arguments]
    handler: str  # `module:function` in this package, which takes a session and the validated request
    description: str
    modes: tuple[Mode, ...] = _EVERY_MODE  # those that offer it to an agent
    is_mcp_tool: bool = True
    may_run_unasked: bool = False  # `setup` offers to allow it without a question, which no new tool gets by default
    always_load: bool = False  # a client that defers tools should keep this one in its context
    output: dict[str, Any] | None = None  # the JSON schema of the reply, where clients rely on one
    is_routed: bool = False  # the owner's routes decide which space it writes to
    names_route: bool = False  # its reply names the space that a route chose
    traces_check: bool = False  # its trace counts validation as part of the stage "check"

    @property
    def writes(self) -> bool:
        return issubclass(self.arguments, Write)

    @property
    def routed_request(self) -> type[Write] | None:
        """The model of its request, if the owner's routes decide where that goes."""
        return self.arguments if self.is_routed and issubclass(self.arguments, Write) else None

    def load_handler(self) -> Callable[["Session", Any], ReplyRecord]:
        handler: Callable[[Session, Any], ReplyRecord] = pkgutil.resolve_name(f"{__name__}.{self.handler}")
        return handler


def _object_of_strings(*names: str) -> dict[str, Any]:
    return {"type": "object", "properties": {name: {"type": "string"} for name in names}}


_DECLARED = (
    Tool(
        name="search",
        arguments=Search,
        handler="search:answer_search",
        may_run_unasked=True,
        description=(
            "Find memories and past sessions, in every project, by meaning and keywords: what was said, and the "
            "commands, errors, files, commits and plans. Paste an error to get what fixed it (then). Each hit says "
            "when (at) and by whom; without a status it is current. history is what it replaced, older what it likely "
            "outdates; newer and later may have outdated it. weak: nothing matched well."
        ),
        always_load=True,
        output={
            "type": "object",
            "properties": {"results": {"type": "array", "items": _object_of_strings("id", "title", "url")}},
        },
    ),
    Tool(
        name="fetch",
        arguments=Fetch,
        handler="reads:answer_fetch",
        may_run_unasked=True,
        description=(
            "A record, whole, with its history, evidence and links; a passage with the turns around it; a session (a "
            "hit's source) with its digest. For a citation, status and latest say whether it still stands."
        ),
        output=_object_of_strings("id", "title", "text", "url"),
    ),
    Tool(
        name="brief",
        arguments=Brief,
        handler="search:answer_brief",
        may_run_unasked=True,
        description=(
            "What to know before working on a topic or project: rules, open to-dos and questions, decisions, disputes, "
            "where work stopped. Only this project's and global memories."
        ),
    ),
    Tool(
        name="explore",
        arguments=Explore,
        handler="reads:answer_explore",
        may_run_unasked=True,
        description="The graph: a walk, a path, a topic tree, communities, or an intent frame.",
    ),
    Tool(
        name="timeline",
        arguments=Timeline,
        handler="reads:answer_timeline",
        may_run_unasked=True,
        description=(
            "Sessions, commits and events by when they happened (what did I do last week?), or the memory's changes "
            "by when they were made."
        ),
    ),
    Tool(
        name="reflect",
        arguments=Reflect,
        handler="reads:answer_reflect",
        may_run_unasked=True,
        description="What needs tending: duplicates, conflicts, stale inferences, unread sources. Answer with resolve.",
    ),
    Tool(
        name="status",
        arguments=Status,
        handler="reads:answer_status",
        may_run_unasked=True,
        description="Counts, spaces, worlds, vocabulary and the state of the index.",
    ),
    Tool(
        name="log",
        arguments=Log,
        handler="reads:answer_log",
        description="The latest changes, or those to one record.",
        is_mcp_tool=False,
    ),
    Tool(
        name="remember",
        arguments=Remember,
        handler="writes:answer_remember",
        description=(
            "Store memories, all or none, with any stated dates. Given subject, relation and object or value, a new "
            "value succeeds the old only for lives_in, works_at, job_title, reports_to, married_to, headquartered_in, "
            "runs_on_port, has_version, has_status and relations declared so. Otherwise both stay current: give "
            "replaces, or if the reply lists a similar claim that this outdates, end it at once with revise. "
            "Saying a claim again confirms it. memories[0] names an earlier item."
        ),
        modes=(*_WRITING_MODES, "journal"),
        always_load=True,
        is_routed=True,
        names_route=True,
        traces_check=True,
    ),
    Tool(
        name="ingest",
        arguments=Ingest,
        handler="writes:answer_ingest",
        description="Keep a document or conversation verbatim. Cite its passages as evidence in remember.",
        modes=_WRITING_MODES,
        is_routed=True,
        names_route=True,
    ),
    Tool(
        name="revise",
        arguments=Revise,
        handler="writes:answer_revise",
        description=(
            "Change memories, all or none; history is kept. end: it was true, but no longer. retract: it was never "
            "true. correct: reword. amend: anything else. coexist: both hold. undo: take a change back. "
            "rename_project: id to project."
        ),
        modes=_WRITING_MODES,
        is_routed=True,
        names_route=True,
        traces_check=True,
    ),
    Tool(
        name="resolve",
        arguments=Resolve,
        handler="writes:answer_resolve",
        description="Settle findings, or agree with or dissent from another judge's change.",
        modes=_WRITING_MODES,
        is_routed=True,
    ),
    Tool(
        name="report_use",
        arguments=ReportUse,
        handler="writes:answer_report_use",
        description="Say which results helped.",
        modes=_WRITING_MODES,
    ),
)


def _of_server_memory(name: str, arguments: type[Arguments], description: str) -> Tool:
    """Declare one of the reference memory server's tools, which are offered in place of the twelve."""
    writes = issubclass(arguments, Write)
    return Tool(
        name=name,
        arguments=arguments,
        handler=f"server_memory:{name}",
        description=description,
        modes=_WRITING_MODES if writes else _EVERY_MODE,
        is_mcp_tool=False,
        is_routed=writes,
    )


_SERVER_MEMORY = (
    _of_server_memory(
        "create_entities",
        server_memory.CreateEntities,
        "Add people, projects and other things to the graph, with what is known of each. A known name is skipped.",
    ),
    _of_server_memory(
        "create_relations",
        server_memory.Relations,
        "Join entities by directed relations, each worded as an active verb.",
    ),
    _of_server_memory("add_observations", server_memory.AddObservations, "Note more facts about entities that exist."),
    _of_server_memory(
        "delete_entities", server_memory.DeleteEntities, "Take entities out of the graph, with all that joins them."
    ),
    _of_server_memory("delete_observations", server_memory.DeleteObservations, "Take single facts off entities."),
    _of_server_memory("delete_relations", server_memory.Relations, "Take relations out of the graph. Their ends stay."),
    _of_server_memory("read_graph", server_memory.ReadGraph, "Every entity with its observations, and every relation."),
    _of_server_memory(
        "search_nodes",
        server_memory.SearchNodes,
        "The entities whose name, type or observations contain a text, with their relations.",
    ),
    _of_server_memory("open_nodes", server_memory.OpenNodes, "The entities with these names, with their relations."),
)

TOOLS = {tool.name: tool for tool in _DECLARED}
SERVER_MEMORY_TOOLS = {tool.name: tool for tool in _SERVER_MEMORY}
EVERY_TOOL = TOOLS | SERVER_MEMORY_TOOLS
MCP_TOOLS = {tool.name: tool for tool in _DECLARED if tool.is_mcp_tool}


def offered(modes: Iterable[Mode], toolset: Toolset = "erstwhile") -> list[str]:
    """Return the names of the MCP tools that any of these modes offers. Those that read are always among them."""
    granted = set(modes)
    tools = SERVER_MEMORY_TOOLS if toolset == "server-memory" else MCP_TOOLS
    return [tool.name for tool in tools.values() if not tool.writes or granted.intersection(tool.modes)]
