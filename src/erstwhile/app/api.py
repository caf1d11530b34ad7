"""One method for each tool. A memory in this process and one on a server differ only in how they take a call."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

from erstwhile.app.tools import TOOLS
from erstwhile.model.replies import Reply


class MemoryAPI(ABC):
    """What every edge can ask of a memory, whether that is in this process or on a server."""

    @abstractmethod
    def call(self, tool: str, arguments: Mapping[str, Any], *, offered: Collection[str] = TOOLS) -> Reply:
        """Return the reply to one call of a tool. A tool that is not `offered` is refused."""

    @abstractmethod
    def close(self) -> None:
        """Let go of whatever the memory has open."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def search(self, query: str = "", **arguments: Any) -> Reply:
        """Rank by keywords and meaning, or list the newest records when there is no query."""
        return self.call("search", {"query": query, **arguments})

    def fetch(self, id: str = "", **arguments: Any) -> Reply:
        """Return a record or passage by id, citation or name, with its history and evidence; or several `ids`."""
        return self.call("fetch", {"id": id, **arguments})

    def brief(self, query: str = "", **arguments: Any) -> Reply:
        """Return what an agent should know about a topic, an entity or a project, within a budget."""
        return self.call("brief", {"query": query, **arguments})

    def explore(self, id: str = "", **arguments: Any) -> Reply:
        """Return a walk, a path, a tree, the communities or an intent frame of the graph."""
        return self.call("explore", {"id": id, **arguments})

    def timeline(self, **arguments: Any) -> Reply:
        """List events in content time, or changes in record time."""
        return self.call("timeline", arguments)

    def reflect(self, **arguments: Any) -> Reply:
        """List what may need tending: duplicates, conflicts, stale inferences, unread sources and more."""
        return self.call("reflect", arguments)

    def status(self, **arguments: Any) -> Reply:
        """Return counts, and the state of the index."""
        return self.call("status", arguments)

    def log(self, id: str = "", **arguments: Any) -> Reply:
        """List the latest changes, or those to one record. It is the command `log`, and no MCP tool."""
        return self.call("log", {"id": id, **arguments})

    def remember(self, memories: Sequence[Mapping[str, Any]], **arguments: Any) -> Reply:
        """Store records, all in one change or none."""
        return self.call("remember", {"memories": memories, **arguments})

    def ingest(self, **arguments: Any) -> Reply:
        """Keep a document or a conversation verbatim, or append to one."""
        return self.call("ingest", arguments)

    def revise(self, revisions: Sequence[Mapping[str, Any]], **arguments: Any) -> Reply:
        """Change records or undo changes, all in one change or none."""
        return self.call("revise", {"revisions": revisions, **arguments})

    def resolve(self, verdicts: Sequence[Mapping[str, Any]], **arguments: Any) -> Reply:
        """Give verdicts on findings, and on other judges' decisions."""
        return self.call("resolve", {"verdicts": verdicts, **arguments})

    def report_use(self, ids: Sequence[str], **arguments: Any) -> Reply:
        """Say which results helped."""
        return self.call("report_use", {"ids": ids, **arguments})
